"""Checks torch, torch_npu and the device, in another process: a broken one of them can end the one that loads it."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Iterator
from typing import Any

from backend_cce.toolchain.npu_toolchain import SET_UP
from pypto_pro import emulation
from pypto_pro.runtime.target import is_ascend_950
from pypto_pro.tools.doctor import child
from pypto_pro.tools.doctor.check import Check, describe

_SECONDS = 180
_INSTALL_NPU = "for an NPU, install the CPU build of the torch that goes with your CANN, and then that torch-npu"
_DRIVER = "`npu-smi info` should list the device; check the driver, and ASCEND_RT_VISIBLE_DEVICES"
_AFTER_A_CRASH = {
    "torch": "install torch again, in a new environment if need be",
    "emulated npu": "kernels still run on numpy arrays",
    "torch_npu": f"{SET_UP}; torch_npu needs the CPU build of torch, of its own version, and must suit CANN",
    "device": _DRIVER,
}


def checks() -> Iterator[Check]:
    with child.running(_load, variables={"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}) as receive:
        lost = ""
        for subject, advice in _AFTER_A_CRASH.items():
            try:
                yield Check(subject, "missing", f"not checked, for want of {lost}") if lost else receive(_SECONDS)
            except child.Lost as loss:
                lost = subject
                yield Check(
                    subject, "problem", "\n".join([f"{loss} while loading it", *loss.output.splitlines()[-3:]]), advice
                )


def _load() -> Iterator[Check]:
    if emulation.has_real_torch_npu():
        advice = "install the CPU build of the torch that has the version of your torch-npu"
    else:
        wanted = f"pip install 'torch>={emulation.TORCH_VERSION}'"
        advice = f"kernels run on numpy arrays without it; for torch programs on the CPU target: {wanted}"
    torch, check = _import("torch", advice)
    yield check
    if torch is None:
        yield Check("emulated npu", "missing", "needs torch")
    elif problem := emulation.too_old(torch):
        yield Check("emulated npu", "missing", problem, "only `pypto-pro run` and PYPTO_PRO_TARGET=cpu need it")
    else:
        yield Check("emulated npu", "ok", "this torch supports it")
    torch_npu, check = _import("torch_npu", _INSTALL_NPU)
    yield check
    yield _device(torch) if torch and torch_npu else Check("device", "missing", "not checked, for want of torch_npu")


def _import(name: str, how_to_get: str) -> tuple[Any, Check]:
    try:
        if importlib.util.find_spec(name) is None:
            return None, Check(name, "missing", "not installed", how_to_get)
        module = importlib.import_module(name)
        return module, Check(name, "ok", str(module.__version__))
    except Exception as failure:
        advice = _AFTER_A_CRASH[name]
        if name == "torch_npu":
            advice += ". Without CANN, `pip uninstall torch-npu`: it makes `import torch` fail"
        return None, Check(name, "problem", f"cannot be imported: {describe(failure)}", advice)


def _device(torch: Any) -> Check:
    try:
        count = torch.npu.device_count()
        if not count:
            return Check("device", "missing", "torch_npu sees none", _DRIVER)
        chip = torch.npu.get_device_properties(0)
        found = f"npu:0 of {count} is an {chip.name}"
        if not is_ascend_950(chip.name):
            advice = "kernels are compiled only for the Ascend 950; ASCEND_RT_VISIBLE_DEVICES chooses among devices"
            return Check("device", "problem", found, advice)
        return Check("device", "ok", f"{found}, with {chip.cube_core_num} cube and {chip.vector_core_num} vector cores")
    except Exception as failure:
        return Check("device", "problem", describe(failure), _DRIVER)
