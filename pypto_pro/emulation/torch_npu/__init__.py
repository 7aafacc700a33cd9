"""What `import torch_npu` gives on the emulated device."""

from __future__ import annotations

import importlib
from typing import Any

import torch

from pypto_pro.emulation import npu
from pypto_pro.emulation.torch_npu import contrib
from pypto_pro.emulation.torch_npu.attention import npu_fusion_attention
from pypto_pro.emulation.torch_npu.conversions import (
    SHARED_WITH_TORCH,
    Format,
    empty_with_format,
    float4_e1m2fn_x2,
    float4_e2m1fn_x2,
    get_npu_format,
    hifloat8,
    int4,
    npu_dtype_cast,
    npu_format_cast,
    npu_trans_quant_param,
)
from pypto_pro.emulation.torch_npu.fused import npu_rms_norm, npu_rotary_mul, npu_swiglu

__all__ = [
    "Format",
    "contrib",
    "empty_with_format",
    "float4_e1m2fn_x2",
    "float4_e2m1fn_x2",
    "get_npu_format",
    "hifloat8",
    "int4",
    "npu",
    "npu_dtype_cast",
    "npu_format_cast",
    "npu_fusion_attention",
    "npu_rms_norm",
    "npu_rotary_mul",
    "npu_swiglu",
    "npu_trans_quant_param",
]
__version__ = f"{torch.__version__.partition('+')[0]}+emulated"


def __getattr__(name: str) -> Any:
    if name == "profiler":  # on demand, since it imports the runtime
        return importlib.import_module(f"{__name__}.profiler")
    for number, dtype in SHARED_WITH_TORCH.items():
        if name == dtype:
            return number
    raise AttributeError(f"torch_npu.{name} is not part of pypto_pro's emulated npu device")


def _autoload() -> None:
    """torch calls this if a real torch_npu is installed as well."""
