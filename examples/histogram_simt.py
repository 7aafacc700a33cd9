"""A histogram of bytes, by threads: each block counts in a tile with atomics, then adds its counts to the result."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl

BINS = 256
THREADS = 512


@pl.vector_function(mode="simt", max_threads=THREADS)
def count_bytes(data, counts, histogram):
    thread = pl.simt.thread_idx().x
    if thread < BINS:
        counts[0, thread] = 0
    pl.simt.syncthreads()  # nobody counts until every bin is cleared

    # Neighbouring threads read neighbouring bytes.
    first = pl.simt.block_idx().x * THREADS + thread
    for i in pl.range(first, data.shape[0], pl.simt.grid_dim().x * THREADS):
        pl.simt.atomic_add(counts[0, data[i]], 1)
    pl.simt.syncthreads()  # nobody reads a bin until all have counted

    if thread < BINS:
        pl.simt.atomic_add(histogram[thread], counts[0, thread])


@pl.jit
def histogram_kernel(data: pl.Tensor[[pl.DYNAMIC], pl.DT_UINT8], histogram: pl.Tensor[[BINS], pl.DT_INT32]):
    counts = pl.make_tile(pl.TileType(shape=[1, BINS], dtype=pl.DT_INT32))
    with pl.section_vector():
        count_bytes[THREADS](data, counts, histogram)


def main():
    torch.manual_seed(0)
    data = (torch.randn(100_003) * 40 + 128).clamp(0, BINS - 1).to(torch.uint8)
    histogram = torch.zeros(BINS, dtype=torch.int32, device="npu:0")

    histogram_kernel[None, 8](data.to("npu:0"), histogram)

    torch.testing.assert_close(histogram.cpu(), torch.bincount(data, minlength=BINS).int())
    print("the histogram matches torch")


if __name__ == "__main__":
    main()
