"""pl.autotune: by estimates on the CPU target, and by measuring on a stand-in for the device."""

import itertools
import runpy
import time

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from pypto_pro import timing, torch_ops
from pypto_pro._errors import PyptoProError
from pypto_pro.runtime import measuring
from pypto_pro.runtime.cpu import CpuLauncher
from pypto_pro.runtime.npu import NpuLauncher
from pypto_pro.runtime.report import collect
from pypto_pro.timing import recording
from pypto_pro.tuning import trials
from tests import stand_ins
from tests.command import pypto_pro
from tests.manual import ROOT
from tests.support import cpu_only, error_of

pytestmark = cpu_only
N = pl.Dim("N")
Vector = pl.Tensor[[N], pl.DT_FP32]
SMALL, LARGE, TOO_LARGE = {"SIZE": 64}, {"SIZE": 4096}, {"SIZE": 65536}
FACTOR = 2.0


@pl.jit
def scale(x: Vector, y: Vector, SIZE: pl.constexpr):
    with pl.section_vector():
        for start in pl.range(pl.get_block_idx() * 8192, x.shape[0], pl.get_block_num() * 8192):
            for src, dst in pl.stream(x[start : start + 8192], out=y[start : start + 8192], size=SIZE):
                pl.mul(dst, src, FACTOR)


@pl.jit
def accumulate(x: Vector, total: Vector, SIZE: pl.constexpr, SPOILT: pl.constexpr = False):
    tile = pl.make_tile(pl.TileType([1, SIZE], pl.DT_FP32))
    with pl.section_vector():
        for start in pl.range(0, x.shape[0], SIZE):
            if not SPOILT:
                pl.load(tile, x, [start])
            pl.store(total, tile, [start], atomic=pl.AtomicType.AtomicAdd)


@pytest.fixture(autouse=True)
def no_earlier_choices(monkeypatch, tmp_path):
    """The builds stay in the cache, which is shared between runs of the tests."""
    monkeypatch.setattr(trials, "_VERSION", f"{tmp_path} {time.time_ns()}")


def numbers(count=8192):
    return np.arange(count, dtype=np.float32)


def tuned_scale(*configs, **options):
    return pl.autotune(configs=configs or [SMALL, LARGE], **options)(scale)


def test_the_fastest_that_fits_is_chosen_and_progress_is_shown(capsys):
    kernel = tuned_scale(SMALL, TOO_LARGE, pl.Config(LARGE))
    y = np.zeros(8192, np.float32)

    with timing.record() as launches:
        kernel[1](numbers(), y)

    np.testing.assert_array_equal(y, 2 * numbers())
    assert kernel.best_config == pl.Config(LARGE)
    assert [launch.microseconds for launch in launches] == [kernel.configs_timings[kernel.best_config]]
    progress = capsys.readouterr().err
    for line in ["by estimates for the 950PR_9579", "skipped SIZE=65536: ", "1/2 SIZE=64: ", "chose SIZE=4096"]:
        assert line in progress


def softmax_problem():
    x = np.random.default_rng(0).normal(size=(224, 500)).astype(np.float32)
    expected = torch.softmax(torch.from_numpy(x), dim=1).numpy()
    configs = [{"ROWS": rows, "WIDTH": 512, "DEPTH": depth} for rows, depth in [(1, 1), (1, 2), (4, 2), (64, 2)]]
    return [x], expected, configs, (2, 14)


def matmul_problem():
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 256, 256)).astype(np.float16)
    expected = (a.astype(np.float32) @ b.astype(np.float32)).astype(np.float16)
    tiles = [(32, 32, 1), (64, 64, 2), (128, 128, 2), (256, 256, 2)]
    configs = [{"TILE_M": side, "TILE_N": side, "TILE_K": k, "DEPTH": depth} for side, k, depth in tiles]
    return [a, b], expected, configs, (1, 16)


@pytest.mark.parametrize(("name", "problem"), [("softmax", softmax_problem), ("matmul", matmul_problem)])
def test_the_examples_are_tuned_as_by_an_exhaustive_search_of_the_estimates(name, problem):
    inputs, expected, values, counts = problem()
    plain = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))[f"{name}_kernel"]
    configs = [pl.Config(*pair) for pair in itertools.product(values, counts)]
    estimates = {}
    for config in configs[: -len(counts)]:  # the last values do not fit
        with timing.record() as launches:
            plain[config.blocks](*inputs, np.zeros_like(expected), **config.kwargs)
        estimates[config] = launches[0].microseconds
    kernel, out = pl.autotune(configs)(plain), np.zeros_like(expected)

    kernel(*inputs, out)

    np.testing.assert_allclose(out, expected, rtol=1e-5)
    assert kernel.configs_timings == estimates
    assert kernel.best_config == min(estimates, key=estimates.get)
    assert estimates[kernel.best_config] < estimates[configs[0]] / 3


def test_a_configuration_too_long_to_estimate_is_skipped(monkeypatch, capsys):
    monkeypatch.setattr(recording, "MOST_STEPS", 500)
    kernel = tuned_scale(SMALL, LARGE)
    y = np.zeros(8192, np.float32)

    kernel[1](numbers(), y)

    np.testing.assert_array_equal(y, 2 * numbers())
    assert list(kernel.configs_timings) == [pl.Config(LARGE)]
    assert "SIZE=64: skipped, as too long to estimate" in capsys.readouterr().err


def test_a_launch_too_long_to_estimate_in_every_configuration_is_refused(monkeypatch):
    monkeypatch.setattr(recording, "MOST_STEPS", 1)
    y = np.zeros(8192, np.float32)

    found = error_of(tuned_scale()[1], numbers(), y)

    assert (found.kind, "in every configuration" in found.message, y.any()) == ("too-large", True, False)


@pl.jit(mode="simt", max_threads=64)
def add_by_threads(x: Vector, total: Vector, SYNCS: pl.constexpr = False):
    grid = pl.simt.this_grid()
    for i in pl.range(grid.thread_rank(), x.shape[0], grid.size()):
        pl.simt.atomic_add(total[i], x[i])
    if SYNCS:
        grid.sync()


@pytest.mark.parametrize("brackets", [(4, 64), (None, (2, 2), 32), lambda _: 4], ids=["flat", "square", "function"])
def test_a_simt_kernel_is_tuned_with_its_grid_and_threads(brackets):
    kernel = pl.autotune([{"SYNCS": True}, {"SYNCS": False}])(add_by_threads)
    total = np.zeros(1024, np.float32)

    kernel[brackets](numbers(1024), total)

    np.testing.assert_array_equal(total, numbers(1024))
    assert (kernel.best_config, len(kernel.configs_timings)) == (pl.Config({"SYNCS": False}), 2)


def test_the_block_count_of_a_simt_kernel_is_tuned():
    kernel = pl.autotune([{"blocks": 1}, {"blocks": 8}])(add_by_threads)
    total = np.zeros(32768, np.float32)

    kernel(numbers(32768), total)

    np.testing.assert_array_equal(total, numbers(32768))
    assert kernel.best_config.blocks == 8


def test_an_assertion_on_constants_rules_a_configuration_out():
    @pl.autotune([{"VALUE": 1}, {"VALUE": 2}])
    @pl.jit
    def put(out: pl.Tensor[[1], pl.DT_INT64], VALUE: pl.constexpr):
        assert VALUE % 2 == 0
        with pl.section_vector():
            out[0] = VALUE

    put(np.zeros(1, np.int64))

    assert list(put.configs_timings) == [pl.Config({"VALUE": 2})]


def test_only_the_launch_itself_prints(capsys):
    @pl.autotune([{"VALUE": 1}, {"VALUE": 2}])
    @pl.jit
    def talk(n: pl.DT_INT32, VALUE: pl.constexpr):
        with pl.section_vector():
            pl.printf("%d\n", n)
            print(n + 1)

    talk(7)

    assert capsys.readouterr().out == "7\n8\n"


def test_a_configuration_chooses_the_block_count():
    kernel = tuned_scale({**LARGE, "blocks": 1}, pl.Config(LARGE, blocks=8))
    x, y = numbers(8 * 8192), np.zeros(8 * 8192, np.float32)

    with timing.record() as launches:
        kernel[None, None](x, y)

    assert [launch.blocks for launch in launches] == [8]
    np.testing.assert_array_equal(y, 2 * x)
    assert "choose the block count" in error_of(kernel[4], x, y).message


def test_a_function_gives_the_block_count_from_the_arguments_and_the_configuration():
    with timing.record() as launches:
        tuned_scale(LARGE)[lambda meta: (len(meta["x"]) // meta["SIZE"],)](numbers(), numbers())

    assert launches[0].blocks == 2


def test_fewer_blocks_cannot_win_by_leaving_work_undone():
    kernel = pl.autotune([{**LARGE, "blocks": 1}, {**LARGE, "blocks": 2}])(accumulate)

    assert "never reads pl.get_block_num()" in error_of(kernel, numbers(), numbers()).message


@pytest.mark.parametrize(("key", "searches"), [(None, 2), (["N"], 2), (["x"], 2), ([], 1)])
def test_it_searches_again_only_for_a_new_key(monkeypatch, key, searches):
    kernel = tuned_scale(key=key)
    requests, choose = [], trials.choose
    monkeypatch.setattr(trials, "choose", lambda *args: requests.append(args) or choose(*args))

    for count in (8192, 8192, 16384, 8192):
        kernel[1](numbers(count), numbers(count))

    assert len(requests) == searches


def test_the_cache_keeps_a_choice_until_the_code_the_sizes_or_the_chip_change(capsys, monkeypatch):
    def searches(kernel, count=8192, chip="950PR_9579"):
        y = np.zeros(count, np.float32)
        with timing.record(chip):
            kernel[1](numbers(count), y)
        np.testing.assert_array_equal(y, FACTOR * numbers(count))
        return "chose" in capsys.readouterr().err

    kernel = tuned_scale(key=[])

    assert searches(kernel)
    assert not searches(tuned_scale(key=[]))
    assert searches(tuned_scale(key=[]), count=16384)
    assert searches(kernel, chip="950DT_9581")
    monkeypatch.setitem(globals(), "FACTOR", 3.0)
    assert searches(kernel)


def test_trials_leave_no_trace_in_place_or_through_atomics():
    x, total = numbers(), np.ones(8192, np.float32)

    tuned_scale()[1](x, x)
    pl.autotune([SMALL, LARGE])(accumulate)(x, total)

    np.testing.assert_array_equal(x, 2 * numbers())
    np.testing.assert_array_equal(total, 2 * numbers() + 1)


def test_arguments_that_overlap_do_so_in_the_trials_too():
    memory = numbers(8192 + 64)

    found = error_of(tuned_scale()[1], memory[:8192], memory[64:])

    assert (found.kind, found.notes[-1].message) == ("race", "autotune was trying SIZE=64")
    np.testing.assert_array_equal(memory, numbers(8192 + 64))


def test_a_kernel_that_writes_through_a_list_of_tensors_is_refused(device):
    @pl.autotune([{"VALUE": 1}, {"VALUE": 2}])
    @pl.jit
    def put(items: pl.Ptr[pl.DT_INT64], VALUE: pl.constexpr):
        with pl.section_vector():
            first = pl.make_tensor(pl.dynamic_input_ptr(items, 0), [1])
            first[0] = VALUE

    x = torch.zeros(1, dtype=torch.int64, device=device)

    found = error_of(put, pl.make_list_tensor_desc([x.data_ptr()]).to(device))

    assert ("list of tensors" in found.message, x.item()) == (True, 0)


def test_an_interrupted_search_changes_nothing_and_is_not_remembered(monkeypatch):
    kernel, x = tuned_scale(), numbers()
    run_now = CpuLauncher.run_now

    def interrupted(*args):
        run_now(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CpuLauncher, "run_now", interrupted)
        kernel[1](x, x)
    np.testing.assert_array_equal(x, numbers())

    kernel[1](x, x)
    assert len(kernel.configs_timings) == 2


@pytest.mark.parametrize("mode", ["fast", "checked"])
def test_a_configuration_with_a_mistake_is_refused_even_where_mistakes_go_unseen(monkeypatch, mode):
    monkeypatch.setenv("PYPTO_PRO_MODE", mode)
    kernel, total = pl.autotune([LARGE, {**LARGE, "SPOILT": True}])(accumulate), numbers()

    with collect():
        found = error_of(kernel, numbers(), total)

    assert (found.kind, found.notes[-1].message) == ("undefined-data", "autotune was trying SIZE=4096, SPOILT=True")
    np.testing.assert_array_equal(total, numbers())


def test_it_is_an_error_if_nothing_fits():
    found = error_of(tuned_scale(TOO_LARGE), numbers(), numbers())

    assert (found.kind, found.message.startswith("no configuration of scale fits")) == ("memory-overflow", True)


@pytest.mark.parametrize(
    ("action", "said"),
    [
        (lambda: pl.autotune([SMALL])(lambda x: x), "put @pl.autotune above @pl.jit"),
        (lambda: pl.autotune(scale), "configs must be a list"),
        (lambda: pl.autotune([])(scale), "at least one configuration"),
        (lambda: tuned_scale({"SIZ": 1}), "did you mean SIZE?"),
        (lambda: tuned_scale(SMALL, {}), "has no value for SIZE"),
        (lambda: tuned_scale({"SIZE": {}}), "SIZE is a pl.constexpr, so it cannot be"),
        (lambda: tuned_scale(key=["M"]), "no parameter or pl.Dim"),
        (lambda: tuned_scale(key="N"), "key must be a list"),
        (lambda: tuned_scale(restore_value=["x"]), "trials run on copies"),
        (lambda: pl.Config(SMALL, num_warps=4), "blocks= sets the number of blocks"),
        (lambda: pl.Config(SMALL, blocks=0), "blocks must be an int"),
        (lambda: tuned_scale()(numbers(), numbers(), SIZE=64), "choose SIZE"),
        (lambda: tuned_scale()(numbers(), numbers(), 64), "choose SIZE"),
        (lambda: tuned_scale()(numbers()), "missing a required argument: 'y'"),
        (lambda: tuned_scale()[lambda meta: 0.5](numbers(), numbers()), "must be an int"),
        (lambda: torch_ops.register("t::a", tuned_scale({**SMALL, "blocks": 1}), blocks=2), "leave out blocks="),
    ],
)
def test_bad_use_is_refused_on_the_users_line(action, said):
    found = error_of(action)

    assert (said in str(found), found.span.file) == (True, __file__)


def test_a_graph_captures_a_kernel_only_once_it_is_tuned(device):
    kernel = tuned_scale()
    x, y = torch.ones(8192, device=device), torch.zeros(8192, device=device)
    with pytest.raises(PyptoProError, match="launch it once before"), torch.npu.graph(torch.npu.NPUGraph()):
        kernel[1](x, y)
    kernel[1](x, y)
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        kernel[1](x, y)

    x.fill_(5)
    graph.replay()

    assert y.cpu().tolist() == [10] * 8192


def test_an_operator_tunes_its_forward_and_its_backward(device):
    @pl.autotune([{**SMALL, "blocks": 1}, {**LARGE, "blocks": 1}])
    @pl.jit
    def backward(grad_y: Vector, grad_x: Vector, SIZE: pl.constexpr):
        with pl.section_vector():
            for src, dst in pl.stream(grad_y, out=grad_x, size=SIZE):
                pl.mul(dst, src, 2.0)

    forward = tuned_scale({**SMALL, "blocks": 1}, {**LARGE, "blocks": 2})
    double = torch_ops.register("tuned::double", forward, outputs={"y": "x"}, backward=backward)
    x = torch.arange(16384.0, device=device, requires_grad=True)

    y = double(x)
    y.sum().backward()

    assert torch.equal(y, 2 * x) and torch.equal(x.grad, torch.full_like(x, 2))
    assert (forward.best_config.blocks, backward.best_config.kwargs) == (2, LARGE)


def test_commands_that_launch_nothing_take_the_first_configuration_and_say_so(tmp_path, capsys):
    (tmp_path / "k.py").write_text("""import pypto_pro.language as pl
@pl.autotune([{"VALUE": 111}, {"VALUE": 222}])
@pl.jit
def put(out: pl.Tensor[[1], pl.DT_INT64], VALUE: pl.constexpr):
    with pl.section_vector():
        out[0] = VALUE
""")

    first = pypto_pro(capsys, "dump", tmp_path / "k.py", "--ir")
    other = pypto_pro(capsys, "dump", tmp_path / "k.py", "--ir", "--constexpr", "VALUE=333")

    assert (first.status, first.out.count('kernel "put"'), "111" in first.out) == (0, 1, True)
    assert "only a launch tunes put, so it gets VALUE=111" in first.err
    assert (other.status, "333" in other.out, other.err) == (0, True, "")


@pytest.fixture
def contrary_device(device, tmp_path, monkeypatch):
    """Computes as the model does, but its clock finds small tiles faster, which no estimate does."""
    clock = []

    def launch(self, blocks, stream, arguments):
        CpuLauncher(self._source).launch(blocks, stream, arguments)
        clock.append(0.007 if "4096" in self._source.text else 0.003)

    stand_ins.install_cann(tmp_path / "cann", monkeypatch)
    monkeypatch.delenv("PYPTO_PRO_TARGET")
    monkeypatch.setattr(torch.npu, "is_emulated", False)
    monkeypatch.setattr(NpuLauncher, "__init__", lambda self, source, timeout: setattr(self, "_source", source))
    monkeypatch.setattr(NpuLauncher, "launch", launch)
    monkeypatch.setattr(torch.npu.Event, "record", lambda self, stream: setattr(self, "at", sum(clock)))
    monkeypatch.setattr(torch.npu.Event, "elapsed_time", lambda self, end: end.at - self.at)
    monkeypatch.setattr(measuring, "_FLUSH_BYTES", 1024)
    return device


def test_on_an_npu_it_measures_on_copies(contrary_device, capsys):
    memory = torch.arange(9000.0, device=contrary_device)
    x = memory[520 : 520 + 8192]
    kernel = tuned_scale()

    kernel[1](x, x)

    expected = numbers(9000)
    expected[520 : 520 + 8192] *= 2
    np.testing.assert_array_equal(memory.cpu().numpy(), expected)
    assert kernel.configs_timings == pytest.approx({pl.Config(SMALL): 3, pl.Config(LARGE): 7})
    assert kernel.best_config == pl.Config(SMALL)
    assert "tuning scale by measuring" in capsys.readouterr().err
