"""What the declarations say that an operation reads and writes is what the model really touches."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro import ir
from pypto_pro.analysis.accesses import accesses_in
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.analysis.tiles import placed_tiles
from pypto_pro.language import Vf as vf
from pypto_pro.schema import Role
from tests.support import NUMPY, cpu_only, warnings_of

pytestmark = cpu_only
BYTES = 2048
POOL = {
    **{name: ([8, 64], pl.DT_FP32) for name in "abcd"},
    **{name: ([8, 64], pl.DT_INT32) for name in "ijkl"},
    **{name: ([1, 256], pl.DT_FP32) for name in ("p", "q", "r")},
    "long": ([1, 512], pl.DT_FP32),
    "row": ([1, 64], pl.DT_FP32),
    "index": ([1, 64], pl.DT_UINT32),
    "column": ([8, 1], pl.DT_FP32),
    "position": ([8, 1], pl.DT_INT32),
    "turned": ([64, 8], pl.DT_FP32),
    "half": ([8, 64], pl.DT_FP16),
    "bytes": ([8, 64], pl.DT_INT8),
    "mask": ([8, 32], pl.DT_UINT8),
}


@pl.vector_function
def aligned(dst, src):
    every = vf.create_mask()
    even, odd = vf.load_align(src, 0)
    vf.store_align(dst, even, every)
    vf.store_align(dst, even, odd, every, 64)


@pl.vector_function
def by_blocks(dst, src):
    every, mode = vf.create_mask(), pl.DataCopyMode.DATA_BLOCK_COPY
    value = vf.load_align(src, every, data_copy_mode=mode, block_stride=2)
    vf.store_align(dst, value, every, data_copy_mode=mode, block_stride=2)


@pl.vector_function
def of_masks(dst, src):
    vf.store_align(dst, vf.load_align(src, is_reg=False))


@pl.vector_function
def unaligned(dst, src):
    carry = vf.unalign_reg_for_store()
    vf.store_unalign(dst, vf.load(src + 1), carry, 21, post_update=True)
    vf.store_unalign_post(dst, carry)


@pl.vector_function
def squeezed(dst, src):
    carry = vf.unalign_reg_for_store()
    vf.clear_spr()
    vf.squeeze_store_unalign(dst, vf.squeeze(vf.load_align(src, 0), vf.update_mask(21)), carry)
    vf.squeeze_store_unalign_post(dst, carry)


@pl.vector_function
def indexed(dst, src):
    every, lanes = vf.create_mask(), vf.arange(0, pl.DT_INT32)
    vf.scatter(dst, vf.gather(src, lanes, every), lanes, every)


@pl.vector_function(mode="simt", max_threads=8)
def threads(dst, total, src):
    i = pl.simt.linear_thread_idx()
    dst[0, i] = src[0, i]
    pl.simt.atomic_add(total[0, i], 1.5)


def launch_threads(dst, total, src):
    threads[8](dst, total, src)


def element(dst, src):
    dst[0, 0] = src[0, 1]


def cases(names, operands, **options):
    """An operand is the name of a tile in the pool, or a number."""
    functions = [getattr(pl, name) for name in names.split()] if isinstance(names, str) else names
    return [(function, operands, options) for function in functions]


CASES = [
    *cases("add sub mul div rem maximum minimum partadd partmul partmax partmin", ("a", "b", "c")),
    *cases("neg exp log sqrt rsqrt recip abs relu move", ("a", "b")),
    *cases("and_ or_", ("i", "j", "k")),
    *cases("shl shr", ("i", "j", 1)),
    *cases("not_", ("i", "j")),
    *cases("xor", ("i", "j", "k", "l")),
    *cases("axpy", ("a", "b", 2.0)),
    *cases("mul_add_dst fused_mul_add add_relu", ("a", "b", "c")),
    *cases("expands", ("a", 2.0)),
    *cases("fill_index", ("index", 1000)),
    *cases("lt le gt ge", ("mask", "a", "b")),
    *cases("select", ("a", "mask", "b", "c", "d")),
    *cases("sum maximum minimum", ("column", "a", "b"), dim=0),
    *cases("sum prod maximum minimum", ("row", "a", "b"), dim=1),
    *cases("argmax argmin", ("position", "a", "b")),
    *cases("expand_add expand_sub expand_mul expand_div expand_expdif", ("a", "b", "column")),
    *cases("expand_max expand_min", ("a", "b", "row"), dim=1),
    *cases("row_expand", ("a", "column")),
    *cases("col_expand", ("a", "row")),
    *cases("cast", ("half", "a")),
    *cases("quant", ("bytes", "a", "column")),
    *cases("transpose", ("turned", "a")),
    *cases("gather", ("a", "b", "i", "j")),
    *cases("scatter", ("a", "b", "i")),
    *cases("gathermask", ("a", "b"), pattern_mode=1),
    *cases("sort32", ("p", "row", "index")),
    *cases("mrgsort", ("p", "q"), block_len=64),
    *cases("mrgsort2", ("p", "q", "r", "long")),
    *cases([aligned, by_blocks, of_masks, unaligned, squeezed, indexed, element], ("a", "b")),
    *cases([launch_threads], ("a", "b", "c")),
]


def run_if(is_chosen, tiles, function, operands, options):
    if is_chosen:
        function(*[tiles[list(POOL).index(each)] if each in POOL else each for each in operands], **options)


@pl.jit
def kernel(memory: pl.Tensor[[len(POOL), BYTES], pl.DT_UINT8], chosen: pl.DT_INT64):
    with pl.section_vector():
        slots = [pl.make_tile(pl.TileType([1, BYTES], pl.DT_UINT8), addr=n * BYTES) for n in range(len(POOL))]
        tiles = [pl.make_tile(pl.TileType(*type), addr=n * BYTES) for n, type in enumerate(POOL.values())]
        [pl.load(slot, memory, [n, 0]) for n, slot in enumerate(slots)]
        pl.system.bar_all()
        [run_if(chosen == n, tiles, *case) for n, case in enumerate(CASES)]
        pl.system.bar_all()
        [pl.store(memory, slot, [n, 0]) for n, slot in enumerate(slots)]


@pytest.fixture(scope="module")
def declared():
    """For each case, the roles of each tile of the pool."""
    (function,) = kernel.compile_for().ir.functions
    aliases, rows = Aliases(function.body), {tile.name: tile.start // BYTES for tile in placed_tiles(function)}
    found = []
    for branch in (statement for statement in function.body if isinstance(statement, ir.If)):
        roles = {}
        for access in accesses_in([branch]):
            for root in aliases.roots(access.target) if isinstance(access.target, ir.Var) else ():
                roles.setdefault(rows[root.name], set()).add(access.role)
        found.append(roles)
    assert len(found) == len(CASES)
    return found


def random_memory(seed):
    rng = np.random.default_rng(seed)
    rows = []
    for _, dtype in POOL.values():
        count = BYTES // dtype.size
        values = rng.uniform(1, 9, count) if dtype.is_float() else rng.integers(0, 127, count)
        rows.append(values.astype(NUMPY[dtype]).view(np.uint8))
    return np.stack(rows)


def after(case, before):
    memory = before.copy()
    warnings_of(kernel, memory, case)  # what a scratch tile is left with is undefined
    return memory


@pytest.mark.parametrize("case", range(len(CASES)), ids=[function.__name__ for function, _, _ in CASES])
def test_an_operation_touches_what_its_roles_say(declared, case):
    roles, before, other = declared[case], random_memory(0), random_memory(1)
    scratch = {row for row in roles if Role.SCRATCH in roles[row]}
    writes = {row for row in roles if any(role.writes for role in roles[row])} - scratch
    reads = {row for row in roles if any(role.reads for role in roles[row])}
    result = after(case, before)

    changed = set(np.flatnonzero((result != before).any(1)))
    assert changed - scratch == writes
    for row in roles:
        varied = before.copy()
        varied[row] = other[row]
        outcome = after(case, varied)
        is_written = (result != before) | (outcome != varied)
        matters = ((outcome != result) & is_written)[sorted(writes)].any()
        assert matters == (row in reads), list(POOL)[row]
