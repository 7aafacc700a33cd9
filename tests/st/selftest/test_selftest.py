"""`pypto-pro selftest`, with stand-ins for bisheng and for the device."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from pypto_pro.tools.selftest import examples, findings, on_device, steps
from pypto_pro.tools.selftest.questions import PROBES
from pypto_pro.tools.selftest.results import ExampleRun, Failure, Result
from tests import stand_ins
from tests.command import pypto_pro
from tests.support import cpu_only

pytestmark = cpu_only


@pytest.fixture
def selftest(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_ins.install_cann(tmp_path / "cann", monkeypatch)

    def run(*flags, only=(), device=False):
        if device:
            monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "device"), prepend=os.pathsep)
        else:
            stand_ins.install_modules(tmp_path / "modules", monkeypatch, torch=None, torch_npu=None)
            monkeypatch.setenv("PYPTO_PRO_CACHE", str(tmp_path / "cache"))
            monkeypatch.setenv("CXX", "absent++")
        done = pypto_pro(capsys, "selftest", *flags, *(word for name in only for word in ("--only", name)))
        report = tmp_path / "pypto-pro-selftest.md"
        done.report = report.read_text() if report.exists() else None
        return done

    return run


def test_without_a_device_every_example_and_probe_is_compiled(selftest):
    done = selftest()

    assert done.status == 0, done.out
    assert {"matmul", "train"} <= examples.shipped().keys()
    assert all(f"| {name} | compiled " in done.report for name in [*examples.shipped(), *PROBES])
    assert "| train | compiled 2 kernels | not run |" in done.report
    assert "Nothing was run; see torch, torch_npu and device." in done.report


def test_an_example_that_bisheng_rejects_fails_the_test_at_its_python_line(selftest, monkeypatch):
    monkeypatch.setenv("REJECTED", "vexpdif(")

    done = selftest(only=["exp_sub", "signed-zeros"])

    assert (done.status, "Result: FAILED: exp_sub." in done.report) == (1, True)
    assert "result = vf.exp_sub(" in done.report
    assert "| signed-zeros | compiled 1 kernel |" in done.report


def test_without_cann_nothing_is_claimed(selftest, monkeypatch):
    monkeypatch.delenv("ASCEND_HOME_PATH")

    done = selftest()

    assert (done.status, "Result: Nothing was compiled or run; see CANN" in done.report) == (1, True)


def test_a_file_that_is_no_report_is_not_replaced(selftest, tmp_path):
    (tmp_path / "pypto-pro-selftest.md").write_text("mine")

    done = selftest()

    assert (done.status, done.report, "is not a report" in done.err) == (1, "mine", True)


def test_a_device_that_disagrees_and_crashes_is_reported_beside_the_model(selftest, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_very_secret")
    monkeypatch.setenv("UNRELATED", "none of our business")

    done = selftest(only=["exp_sub", "exact-bits", "signed-zeros", "division-by-zero", "event-ids"], device=True)

    assert done.status == 0, done.out + done.err
    for line in [
        "| exp_sub | compiled 1 kernel | passed, with 1 values that differ a little from the model's |",
        "| exact-bits | compiled 1 kernel | DIFFERS from the model in 1 of 16384 results |",
        "**exp, fp32: 1 of 2048 differ, by at most 1 steps**",
        "| 0xc1100000 (-9.0) | 0x39016791 (0.0001234098) | 0x39016790 (0.00012340979) | differs |",
        "| signed-zeros | compiled 1 kernel | as in the model |",
        "| division-by-zero | compiled 1 kernel | the process died of Aborted |",
        "    aicore exception, seen with [removed] in ~/log",
        "| event-ids | compiled 1 kernel | yes: the data came through |",
        "Result: No example failed. No result from division-by-zero.",
    ]:
        assert line in done.report.splitlines()
    assert re.search(r"\| exp_sub_kernel \| \d+ \| [\d.]+ \| [\d.]+ \| [-+]\d+% \| 950PR_9579 \|", done.report)
    assert "very_secret" not in done.report
    assert "our business" not in done.report


@pytest.mark.parametrize(
    ("is_mute", "said"), [("", "yes: the data came through"), ("1", "no: the device did not print 'pypto-pro prints")]
)
def test_the_printing_probe_reads_what_the_device_printed(selftest, monkeypatch, is_mute, said):
    monkeypatch.setenv("MUTE_DEVICE", is_mute)

    done = selftest(only=["printing"], device=True)

    assert f"| printing | compiled 1 kernel | {said}" in done.report


def test_a_hang_costs_one_probe_and_two_in_a_row_end_the_test(monkeypatch):
    monkeypatch.setattr(on_device, "work", stand_ins.moody_device)
    monkeypatch.setenv("HANGS", "nan-payloads left-shift signed-zeros")
    names = ["exact-bits", "nan-payloads", "host-saturation", "mask-bits", "left-shift", "signed-zeros", "event-ids"]

    seen = {result.name: result.device for result in steps.use_device(list(map(Result, names)), True, 3)}

    assert seen["nan-payloads"] == Failure("no answer in 3 s", "waiting for nan-payloads")
    assert "may need a reset" in seen["event-ids"].summary
    processes = {seen[name][0] for name in ("exact-bits", "host-saturation", "mask-bits")}
    assert len(processes) == 3
    assert not any(Path(f"/proc/{process}").exists() for process in processes)


@pytest.mark.parametrize(
    ("model", "device", "said"),
    [
        ([1.0, float("nan"), float("inf")], [1.0, float("nan"), float("inf")], "passed, equal to the model"),
        ([1.0, 1e-9], [1.0000001, 2e-9], "passed, with 2 values that differ a little"),
        ([1.0, 2.0], [1.001, 2.0], "FAILED: 1 values are far"),
        ([1.0, float("inf")], [float("nan"), 1e30], "FAILED: 2 values are far"),
        ([10**6, 0], [10**6 + 1, 1], "FAILED: 2 values are far"),
    ],
)
def test_an_example_fails_if_the_device_is_far_from_the_model(model, device, said):
    comparison = on_device._comparison("k", "out", torch.tensor(model), torch.tensor(device))

    assert findings.running(Result("matmul", device=ExampleRun([comparison], []))).startswith(said)


def floats(*numbers):
    return np.float16(numbers).view(np.uint16).tolist()


# The first results of each probe's first trial, from the rules in docs/model.md.
MODEL = {
    "exact-bits": np.exp(np.float32(np.linspace(-9, 10, 2048)).astype(float)).astype(np.float32).view(np.uint32),
    "nan-payloads": [0x7FFFFFFF] * 6,
    "float-saturation": floats(65504, -65504, 65504, 65504, -65504, 0),
    "fp16-arithmetic": floats(np.inf, -np.inf, np.inf),
    "truncate-saturation": floats(65504, -65504, 0),
    "matmul-saturation": [0x7F7FFFFF, 0xFF7FFFFF, 0x7F7FFFFF],
    "ctrl-at-entry": [8, 0x10010000],
    "fp16-to-int16": [32768, 40000, -40000 % 2**16, 65504],
    "directed-overflow": floats(65504, -np.inf, 65504, -np.inf),
    "mask-bits": [0x111, 0, 0, 0, 0, 0, 0, 0],
    "left-shift": [0x80000000, 0xFFFFFFFE, 0, 0],
    "hybrid-rounding": [0x08, 0x41],
    "arange-ties": floats(*range(2048, 2056)),
    "signed-zeros": [0x80000000, 0x80000000, 0],
    "division-by-zero": [0xFFFFFFFF] * 4 + [-3 % 2**32],
    "host-saturation": [8, 0x10010000],
    "scalar-overflow": [0, 1],
    "simt-library": np.exp2(np.linspace(-4, 3.875, 64)).astype(np.float32).view(np.uint32),
    **dict.fromkeys(
        ["printing", "tiling-object", "simt-high-tiles", "sync-all", "sync-all-mixed"],
        np.arange(64) * 0x01010101 + 0x10203040,
    ),
    "spill-reserve": "error[outside-memory]",
    "event-ids": "error[bad-sync]",
}


@pytest.mark.parametrize("name", PROBES)
def test_each_probe_gets_the_models_documented_answer(name):
    (result,) = steps.ask_model([Result(name)])

    if isinstance(MODEL[name], str):
        assert result.model.summary.startswith(MODEL[name])
    else:
        np.testing.assert_array_equal(result.model[0][: len(MODEL[name])], MODEL[name])
