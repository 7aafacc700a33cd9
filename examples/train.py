"""Trains a small model whose activation, x * sigmoid(x), is a pair of kernels.

One process:    pypto-pro run examples/train.py
Two processes:  PYPTO_PRO_TARGET=cpu torchrun --nproc-per-node=2 --master-addr=127.0.0.1 examples/train.py
"""

import os

import torch
import torch.distributed as dist
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro import torch_ops
from pypto_pro.language import Vf as vf

WIDTH = 64
Rows = pl.Tensor[[pl.Dim("rows"), WIDTH], pl.DT_FP32]


@pl.jit
def swish_forward(x: Rows, y: Rows):
    with pl.section_vector():
        for row in pl.share(x.shape[0]):
            for src, dst in pl.stream(x[row, :], out=y[row, :], size=WIDTH):
                with pl.vector_scope():
                    for at in vf.lanes(src):
                        vf.store_as(dst, vf.silu(vf.load_as(src, at)), at)


@pl.jit
def swish_backward(x: Rows, grad_y: Rows, grad_x: Rows):
    with pl.section_vector():
        for row in pl.share(x.shape[0]):
            for src, grads, dst in pl.stream(x[row, :], grad_y[row, :], out=grad_x[row, :], size=WIDTH):
                with pl.vector_scope():
                    for at in vf.lanes(src):
                        value = vf.load_as(src, at)
                        sigmoid = vf.sigmoid(value)
                        slope = sigmoid * (1.0 + value * (1.0 - sigmoid))
                        vf.store_as(dst, slope * vf.load_as(grads, at), at)


swish = torch_ops.register("example::swish", swish_forward, outputs={"y": "x"}, blocks=4, backward=swish_backward)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.last = torch.nn.Linear(2, WIDTH), torch.nn.Linear(WIDTH, 1)

    def forward(self, points):
        return self.last(swish(self.hidden(points))).squeeze(1)


def average_gradients(model):
    """Through the host, since gloo is what every machine has."""
    for parameter in model.parameters():
        gradient = parameter.grad.cpu()
        dist.all_reduce(gradient)
        parameter.grad.copy_(gradient / dist.get_world_size())


def main():
    distributed = "RANK" in os.environ
    if distributed:
        dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = Model().to("npu:0")
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)

    torch.manual_seed(1 + (dist.get_rank() if distributed else 0))  # each process learns from its own points
    points = torch.randn(128, 2).to("npu:0")
    losses = []
    for _ in range(40):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(points), points[:, 0] * points[:, 1])
        loss.backward()
        if distributed:
            average_gradients(model)
        optimizer.step()
        losses.append(loss.item())

    assert losses[-1] < losses[0] / 10
    checksum = sum(parameter.sum().item() for parameter in model.parameters())
    print(f"loss {losses[0]:.3f} -> {losses[-1]:.3f}, weights {checksum:.6f}\n", end="", flush=True)
    if distributed:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
