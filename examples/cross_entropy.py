"""Cross-entropy of BF16 logits and its gradient, for a vocabulary of any size. The cores take rows in turn."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

PIECE = 16384
LOWEST = -3e38  # -inf would give NaN in a piece whose logits are all -inf
Logits = pl.Tensor[[pl.Dim("rows"), pl.Dim("classes")], pl.DT_BF16]
Targets = pl.Tensor[[pl.Dim("rows")], pl.DT_INT64]
PerRow = pl.Tensor[[pl.Dim("rows")], pl.DT_FP32]


@pl.jit
def forward_kernel(logits: Logits, targets: Targets, losses: PerRow, log_sums: PerRow):
    with pl.section_vector():
        for row in pl.share(logits.shape[0]):
            target = targets[row]
            assert 0 <= target < logits.shape[1], "a target must be one of the classes"
            results = losses[row : row + 1], log_sums[row : row + 1]
            for chosen, loss, log_sum in pl.stream(logits[row, target : target + 1], out=results, size=64):
                # log_sum is ln(sum(exp(logit))) over the pieces so far, so that each is read only once.
                pl.expands(log_sum, LOWEST)
                for piece in pl.stream(logits[row, :], size=PIECE, depth=6):
                    with pl.vector_scope():
                        peak = before = vf.full(vf.load_as(log_sum, 0))
                        for at in vf.lanes(piece):
                            peak = vf.max(peak, vf.load_as(piece, at, pl.DT_FP32))
                        peak, total = vf.amax(peak), vf.full(0.0)
                        for at in vf.lanes(piece):
                            total += vf.exp_sub(vf.load_as(piece, at, pl.DT_FP32), peak)
                        after = peak + vf.ln(vf.sum(total) + vf.exp_sub(before, peak))
                        vf.store_as(log_sum, after, 0)
                        vf.store_as(loss, after - vf.load_as(chosen, 0, pl.DT_FP32), 0)


@pl.jit
def backward_kernel(logits: Logits, targets: Targets, log_sums: PerRow, grad_losses: PerRow, grad_logits: Logits):
    with pl.section_vector():
        for row in pl.share(logits.shape[0]):
            target, log_sum, scale = targets[row], log_sums[row], grad_losses[row]
            for src, dst in pl.stream(logits[row, :], out=grad_logits[row, :], size=PIECE, depth=3):
                with pl.vector_scope():
                    for at in vf.lanes(src):
                        chance = vf.exp(vf.load_as(src, at, pl.DT_FP32) - log_sum)
                        is_target = vf.arange(at, pl.DT_INT32) == target
                        vf.store_as(dst, vf.where(is_target, chance - 1.0, chance) * scale, at)
                target -= PIECE  # it counts from the start of the piece


class CrossEntropy(torch.autograd.Function):
    """The loss of each row, in FP32."""

    @staticmethod
    def forward(ctx, logits, targets):
        losses = torch.empty(len(logits), device=logits.device)
        log_sums = torch.empty_like(losses)
        forward_kernel(logits, targets, losses, log_sums)
        ctx.save_for_backward(logits, targets, log_sums)
        return losses

    @staticmethod
    def backward(ctx, grad_losses):
        logits, targets, log_sums = ctx.saved_tensors
        grad_logits = torch.empty_like(logits)
        backward_kernel(logits, targets, log_sums, grad_losses.contiguous(), grad_logits)
        return grad_logits, None


def cross_entropy(logits, targets):
    return CrossEntropy.apply(logits, targets)


def main():
    torch.manual_seed(0)
    rows, classes = 5, 50257
    logits = (4 * torch.randn(rows, classes, device="npu:0")).bfloat16().requires_grad_()
    targets = torch.randint(classes, [rows], device="npu:0")

    losses = cross_entropy(logits, targets)
    expected = torch.nn.functional.cross_entropy(logits.float(), targets, reduction="none")

    torch.testing.assert_close(losses, expected)
    torch.testing.assert_close(torch.autograd.grad(losses.sum(), logits), torch.autograd.grad(expected.sum(), logits))
    print("cross_entropy matches torch")


if __name__ == "__main__":
    main()
