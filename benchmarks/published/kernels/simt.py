"""Kernels of threads, and the cost of a launch."""

from functools import partial

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.kernels.program import Operand, Program, given


def in_threads(function, threads):
    def body(*tensors):
        with pl.section_vector():
            function[threads](*tensors)

    return body


def first_element(threads):
    return pl.simt.block_idx().x * threads + pl.simt.thread_idx().x


def empty(blocks, *, small):
    @pl.vector_function(mode="simt", max_threads=2048)
    def nothing():
        pass

    return Program(in_threads(nothing, 2048), [], None, min(blocks, 2) if small else blocks)


def gather(count, blocks, *, small):
    table_size = 2_100_000
    threads = min(2048, count // blocks)
    if small:
        count, blocks, table_size = 5000, 2, 1000

    @pl.vector_function(mode="simt", max_threads=threads)
    def look_up(table, indices, out):
        for i in pl.range(first_element(threads), count, blocks * threads):
            out[i] = table[indices[i]]

    def expected(table, indices):
        return table[indices.astype(int)]

    indices = np.random.default_rng(0).integers(table_size, size=count, dtype=np.uint32)
    operands = [given((table_size,)), Operand((count,), pl.DT_UINT32, values=indices), Operand((count,))]
    assumes = f"Uniformly random indices; {threads} threads a block."
    return Program(in_threads(look_up, threads), operands, expected, blocks, assumes)


def half_at(word, shift):
    bits = pl.simt.cast((word >> shift) & 0xFFFF, pl.DT_UINT16)
    return pl.simt.bitcast(bits, pl.DT_FP16)


def sum_at(x, y, shift):
    bits = pl.simt.bitcast(half_at(x, shift) + half_at(y, shift), pl.DT_UINT16)
    return pl.simt.cast(bits, pl.DT_UINT32) << shift


def add(in_pairs, *, small):
    count, blocks = (8192, 2) if small else (2**24, 64)
    threads = 1024

    @pl.vector_function(mode="simt", max_threads=threads)
    def add_halves(x, y, out):
        for i in pl.range(first_element(threads), count, blocks * threads):
            out[i] = x[i] + y[i]

    @pl.vector_function(mode="simt", max_threads=threads)
    def add_words(x, y, out):
        for i in pl.range(first_element(threads), count // 2, blocks * threads):
            left, right = x[i], y[i]
            out[i] = pl.simt.cast(sum_at(left, right, 0) | sum_at(left, right, 16), pl.DT_UINT32)

    def by_pairs(*tensors):
        words = [pl.make_tensor(tensor, [count // 2], dtype=pl.DT_UINT32) for tensor in tensors]
        with pl.section_vector():
            add_words[threads](*words)

    addend = given((count,), pl.DT_FP16)
    operands = [addend, addend, Operand((count,), pl.DT_FP16)]
    if in_pairs:
        assumes = "The language has no half2. The accesses are the same, but the halves are added apart."
        return Program(by_pairs, operands, np.add, blocks, assumes)
    return Program(in_threads(add_halves, threads), operands, np.add, blocks)


BUILDERS = {
    **{f"kernel-empty-{blocks}": partial(empty, blocks) for blocks in (1, 32, 64, 128, 1024)},
    **{
        f"kernel-simt-gather-{count}-{blocks}": partial(gather, count, blocks)
        for count, block_counts in [(2097152, (32, 64, 1024)), (16384, (4, 16, 32, 64))]
        for blocks in block_counts
    },
    "kernel-simt-add-half": partial(add, False),
    "kernel-simt-add-half2": partial(add, True),
}
