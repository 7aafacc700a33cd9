"""torch_npu's fused operators, in plain torch. Each computes in FP32 and rounds once."""

from __future__ import annotations

import torch

from pypto_pro.emulation.autocast import without_autocast
from pypto_pro.emulation.torch_npu.conversions import require_npu

_FLOATS = (torch.float16, torch.bfloat16, torch.float32)


def require_floats(function: str, *tensors: torch.Tensor) -> None:
    for tensor in tensors:
        require_npu(function, tensor)
        if tensor.dtype not in _FLOATS:
            raise TypeError(f"{function} takes float16, bfloat16 and float32 tensors, not {tensor.dtype}")


@without_autocast
def npu_rms_norm(self: torch.Tensor, gamma: torch.Tensor, epsilon: float = 1e-6) -> tuple[torch.Tensor, torch.Tensor]:
    """Normalise over the axes that `gamma` has. Gives the result, and the reciprocal of the RMS in FP32."""
    require_floats("npu_rms_norm", self, gamma)
    if gamma.dtype not in (self.dtype, torch.float32):
        raise TypeError(f"gamma must be float32 or have the input's dtype, {self.dtype}, not {gamma.dtype}")
    if not gamma.dim() or gamma.shape != self.shape[-gamma.dim() :]:
        raise ValueError(f"gamma has shape {list(gamma.shape)}, which {list(self.shape)} does not end with")
    values = self.float()
    axes = tuple(range(-gamma.dim(), 0))
    reciprocal_rms = torch.rsqrt(values.square().mean(axes, keepdim=True) + epsilon)
    return (values * reciprocal_rms * gamma.float()).to(self.dtype), reciprocal_rms


@without_autocast
def npu_rotary_mul(
    input: torch.Tensor,
    r1: torch.Tensor,
    r2: torch.Tensor,
    rotary_mode: str = "half",
    rotate: torch.Tensor | None = None,
) -> torch.Tensor:
    """Rotary position embedding, with the cosines in `r1` and the sines in `r2`."""
    require_floats("npu_rotary_mul", input, r1, r2)
    if rotate is not None:
        raise NotImplementedError("the emulated npu_rotary_mul does not implement rotate")
    if rotary_mode in ("quarter", "interleave-half"):
        raise NotImplementedError(f"the emulated npu_rotary_mul does not implement rotary_mode={rotary_mode!r}")
    if rotary_mode not in ("half", "interleave"):
        raise ValueError(f"rotary_mode must be 'half' or 'interleave', not {rotary_mode!r}")
    if input.dim() not in (3, 4) or input.shape[-1] % 2:
        raise ValueError(f"the input needs 3 or 4 axes, the last of even length; it has shape {list(input.shape)}")
    for factor in (r1, r2):
        has_same_rows = factor.dim() == input.dim() and factor.shape[-1] == input.shape[-1]
        if not has_same_rows or torch.broadcast_shapes(factor.shape, input.shape) != input.shape:
            message = f"r1 and r2 need the input's shape, {list(input.shape)}, or 1 on some axes before the last"
            raise ValueError(f"{message}; one has {list(factor.shape)}")
    values = input.float()
    if rotary_mode == "half":
        first, second = values.chunk(2, dim=-1)
        rotated = torch.cat([-second, first], dim=-1)
    else:
        rotated = torch.stack([-values[..., 1::2], values[..., 0::2]], dim=-1).flatten(-2)
    return (values * r1.float() + rotated * r2.float()).to(input.dtype)


@without_autocast
def npu_swiglu(input: torch.Tensor, dim: int = -1) -> torch.Tensor:
    """SiLU of the first half along `dim`, times the second half."""
    require_floats("npu_swiglu", input)
    if input.size(dim) % 2:
        raise ValueError(f"axis {dim} is split in two, so its length must be even, not {input.size(dim)}")
    gate, values = input.float().chunk(2, dim)
    return (torch.nn.functional.silu(gate) * values).to(input.dtype)
