"""`torch_npu.profiler` on the emulated device."""

import csv
import json

import pytest
import torch

from pypto_pro import timing
from pypto_pro.timing import recording
from tests.st.test_core_limits import on_both, on_cube
from tests.st.test_graphs import scale
from tests.support import cpu_only

pytestmark = cpu_only


@pytest.fixture
def profiler(device):
    import torch_npu.profiler

    return torch_npu.profiler


@pytest.fixture
def run_scale(device):
    x, y = torch.ones(1, 64, device=device), torch.zeros(1, 64, device=device)
    return lambda: scale(x, y, 2.0)


def tables(folder, name="kernel_details.csv"):
    return [list(csv.DictReader(path.read_text().splitlines())) for path in sorted(folder.rglob(name))]


def test_a_launch_too_long_to_estimate_is_left_out_with_a_warning(profiler, run_scale, monkeypatch):
    monkeypatch.setattr(recording, "MOST_STEPS", 1)

    with pytest.warns(RuntimeWarning, match="leaves out a launch of scale"), profiler.profile() as profile:
        run_scale()

    assert profile.tasks == []


def test_the_table_has_each_launchs_estimate_and_says_that_it_is_one(profiler, run_scale, tmp_path):
    with timing.record() as estimates:
        run_scale()
    count = torch.zeros(16, dtype=torch.int32, device="npu")

    with profiler.profile(
        activities=[profiler.ProfilerActivity.NPU],
        on_trace_ready=profiler.tensorboard_trace_handler(str(tmp_path)),
        experimental_config=profiler._ExperimentalConfig(aic_metrics=profiler.AiCMetrics.PipeUtilization),
    ):
        run_scale()
        on_cube[3](count)
        on_both[2](count)
        run_scale()

    (rows,) = tables(tmp_path)
    assert [(row["Name"], row["Accelerator Core"], row["Block Num"]) for row in rows[:3]] == [
        ("scale", "AI_VECTOR_CORE", "1"),
        ("on_cube", "AI_CORE", "3"),
        ("on_both", "MIX_AIC", "2"),
    ]
    first = rows[0]
    assert float(first["Duration(us)"]) == pytest.approx(estimates[0].microseconds, abs=1e-3)
    assert rows[1]["Start Time(us)"] == first["Duration(us)"]
    assert 0 < float(first["aiv_mte2_ratio"]) <= 1
    assert float(first["aic_mac_ratio"]) == 0
    assert all("estimate" in row["Source"] for row in rows)
    (statistics,) = tables(tmp_path, "op_statistic.csv")
    assert {row["OP Type"]: row["Count"] for row in statistics} == {"scale": "2", "on_cube": "1", "on_both": "1"}


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"wait": 0, "active": 1, "repeat": 1, "skip_first": 5}, [["5"]]),
        ({"wait": 0, "warmup": 1, "active": 2}, [["1", "2"], ["4", "5"]]),
        ({"wait": 0, "active": 3}, [["0", "1", "2"], ["3", "4", "5"]]),
        ({"wait": 4, "active": 9}, [["4", "5"]]),
    ],
)
def test_a_schedule_chooses_the_steps_of_each_table(profiler, run_scale, tmp_path, options, steps):
    handler = profiler.tensorboard_trace_handler(str(tmp_path))
    with profiler.profile(schedule=profiler.schedule(**options), on_trace_ready=handler) as running:
        for _ in range(6):
            run_scale()
            running.step()

    assert [[row["Step Id"] for row in rows] for rows in tables(tmp_path)] == steps


def test_a_trace_has_the_replays_of_a_graph_and_not_its_capture(profiler, run_scale, tmp_path):
    graph = torch.npu.NPUGraph()
    with profiler.profile() as running:
        with torch.npu.graph(graph):
            run_scale()
        graph.replay()
        graph.replay()
    run_scale()
    running.export_chrome_trace(str(tmp_path / "trace.json"))

    events = json.loads((tmp_path / "trace.json").read_text())
    assert [event["name"] for event in events if event["ph"] == "X"] == ["scale", "scale"]
