"""The calls of torch_npu that prepare a kernel's arguments: formats, dtypes and quantisation parameters."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import torch

from pypto_pro.emulation import fallback, formats, memory

# torch_npu names a dtype by CANN's number for it, plus 256.
int4, hifloat8, float4_e2m1fn_x2, float4_e1m2fn_x2 = 285, 290, 296, 297
SHARED_WITH_TORCH = {
    256: "float32", 257: "float16", 258: "int8", 259: "int32", 260: "uint8", 262: "int16", 263: "uint16",
    264: "uint32", 265: "int64", 266: "uint64", 267: "float64", 268: "bool", 272: "complex64", 273: "complex128",
    283: "bfloat16", 291: "float8_e5m2", 292: "float8_e4m3fn", 293: "float8_e8m0fnu",
}  # fmt: skip
_FP4 = {float4_e2m1fn_x2: formats.E2M1, float4_e1m2fn_x2: formats.E1M2, torch.float4_e2m1fn_x2: formats.E2M1}


class Format(enum.IntEnum):
    ND = 2
    FRACTAL_NZ = 29


def get_npu_format(tensor: torch.Tensor) -> Format:
    require_npu("get_npu_format", tensor)
    return Format.FRACTAL_NZ if memory.is_nz(tensor) else Format.ND


def npu_format_cast(tensor: torch.Tensor, acl_format: int) -> torch.Tensor:
    """The same values in another format. torch's operators still see rows; a kernel sees the memory as it is."""
    _check_format(acl_format)
    if acl_format == get_npu_format(tensor):
        return tensor
    return _FormatCast.apply(tensor, acl_format)  # type: ignore[no-any-return,no-untyped-call]


def empty_with_format(
    size: Sequence[int], *, dtype: torch.dtype | None = None, device: Any = None, acl_format: int = Format.ND
) -> torch.Tensor:
    """As `torch.empty`. The storage of a FRACTAL_NZ tensor is padded to whole boxes."""
    _check_format(acl_format)
    tensor = torch.empty(size, dtype=dtype, device="npu" if device is None else device)
    require_npu("empty_with_format", tensor)
    if acl_format == Format.FRACTAL_NZ:
        storage = tensor.untyped_storage()
        memory.make_nz(storage, memory.Fractal.of(tensor))
        memory.fill_with_garbage(storage, tensor.dtype)
    return tensor


def _check_format(acl_format: int) -> None:
    if acl_format not in list(Format):
        raise NotImplementedError(f"the emulated npu device has formats 2 (ND) and 29 (FRACTAL_NZ), not {acl_format}")


class _FormatCast(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor, acl_format: int) -> torch.Tensor:
        copy: torch.Tensor = fallback.run(torch.ops.aten.clone.default, tensor, memory_format=torch.contiguous_format)
        if acl_format == Format.FRACTAL_NZ:
            memory.make_nz(copy.untyped_storage(), memory.Fractal.of(copy))
        return copy

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient, None


def npu_dtype_cast(
    input: torch.Tensor, dtype: torch.dtype | int, input_dtype: torch.dtype | int | None = None
) -> torch.Tensor:
    """Convert. HiF8 and FP4 are held in uint8 tensors, so reading one needs `input_dtype`."""
    require_npu("npu_dtype_cast", input)
    if input_dtype == hifloat8 or input_dtype in _FP4:
        codes = input.cpu().view(torch.uint8).numpy()
        values = formats.decode_hif8(codes) if input_dtype == hifloat8 else formats.decode_fp4(codes, _FP4[input_dtype])
        input = torch.tensor(values, device=input.device)
    elif input_dtype is not None:
        input = input.view(_torch_dtype(input_dtype))
    if dtype != hifloat8 and dtype not in _FP4:
        return input.to(input.device, _torch_dtype(dtype))
    values = input.detach().cpu().double().numpy()
    if dtype == hifloat8:
        return torch.tensor(formats.encode_hif8(values), device=input.device)
    if not values.ndim or values.shape[-1] % 2:
        raise ValueError(f"FP4 packs two values to a byte, so the last dimension must be even; got {values.shape}")
    packed = torch.tensor(formats.encode_fp4(values, _FP4[dtype]), device=input.device)
    return packed.view(dtype) if isinstance(dtype, torch.dtype) else packed


def npu_trans_quant_param(scale: torch.Tensor, offset: torch.Tensor | None = None, round_mode: int = 0) -> torch.Tensor:
    """Pack each FP32 scale as the fixpipe reads it: its top 19 bits, a 9-bit offset at bit 37, and bit 46 set.

    Round mode 0 drops the scale's other bits; 1 rounds them, to even.
    """
    for tensor in (scale,) if offset is None else (scale, offset):
        require_npu("npu_trans_quant_param", tensor)
        if tensor.dtype != torch.float32:
            raise TypeError(f"npu_trans_quant_param takes float32 tensors, not {tensor.dtype}")
    if round_mode not in (0, 1):
        raise ValueError(f"round_mode must be 0 or 1, not {round_mode}")
    bits = scale.view(torch.int32).long()
    if round_mode:
        bits += 0xFFF + (bits >> 13 & 1)
    packed = bits & 0xFFFFE000 | 1 << 46
    return packed if offset is None else packed | (offset.round().clamp(-256, 255).long() & 0x1FF) << 37


def _torch_dtype(dtype: torch.dtype | int) -> torch.dtype:
    found = getattr(torch, SHARED_WITH_TORCH.get(dtype, ""), None) if isinstance(dtype, int) else dtype
    if not isinstance(found, torch.dtype):
        raise NotImplementedError(f"the emulated npu device cannot convert dtype {dtype!r}")
    return found


def require_npu(function: str, tensor: torch.Tensor) -> None:
    if tensor.device.type != "npu":
        raise RuntimeError(f"{function} needs a tensor on the npu device, and this one is on {tensor.device}")
