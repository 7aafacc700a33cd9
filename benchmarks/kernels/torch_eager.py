"""torch's own operators on whole tensors, on one thread, with `out=` wherever they have it.

FP16 inputs are widened before the timing, since torch is far faster in FP32 on most CPUs.
"""

import torch

torch.set_num_threads(1)


def softmax(x):
    out = torch.full_like(x, torch.nan)
    return lambda: torch.softmax(x, 1, out=out)


short_softmax = softmax


def exp_sub(a, b):
    out = torch.full_like(a, torch.nan)
    return lambda: torch.sub(a, b, out=out).exp_()


def matmul(a, b):
    a, b = a.float(), b.float()
    out = torch.full((a.shape[0], b.shape[1]), torch.nan)
    return lambda: torch.mm(a, b, out=out)


def attention(q, k, v):
    q, k, v = (x.float()[None] for x in (q, k, v))  # only with four axes does it take its fused kernel
    return lambda: torch.nn.functional.scaled_dot_product_attention(q, k, v)[0]
