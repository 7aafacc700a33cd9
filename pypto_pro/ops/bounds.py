"""The rules that `jit(sanitizer=True)` adds. Other kernels may break them, if they never use what lies outside."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.staging import scalars
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Tensor


def require_window(kind: str, offsets: Sequence[Integer], lengths: Sequence[Integer], shape: Sequence[Integer]) -> None:
    """On every axis, the window lies inside `shape`. An empty window may lie anywhere."""
    is_empty: bool | scalars.Scalar = False
    for length in lengths:
        is_empty = scalars.logical("any", is_empty, scalars.is_between(length, None, 0))
    for axis, (offset, length, extent) in enumerate(zip(offsets, lengths, shape, strict=True)):
        is_inside = scalars.is_between(offset, 0, scalars.widen(extent) - length)
        message = f"{{}} elements from offset {{}} do not fit axis {axis}, which has {{}}"
        _require(scalars.logical("any", is_empty, is_inside), kind, message, length, offset, extent)


def require_transfer(
    tensor: Tensor, offsets: Sequence[Integer], axes: Sequence[int], valid_shape: Sequence[Integer]
) -> None:
    """`axes` are those along which the tile's rows and columns run."""
    # After `set_stride`, and for packed values, a step in the tile is not a step along an axis.
    if len(axes) != 2 or tensor.pitch is not None or tensor.dtype.bits < 8:
        return
    along = dict(zip(axes, valid_shape, strict=True))
    lengths = [along.get(axis, 1) for axis in range(len(tensor.shape))]
    require_window("outside-tensor", offsets, lengths, tensor.shape)


def require_view(view: Tensor, source: Tensor) -> None:
    if min(view.dtype.bits, source.dtype.bits) < 8:
        return
    needed, available = _bytes_spanned(view), _bytes_spanned(source)
    message = "this make_tensor view spans {} bytes, but its source tensor has {}"
    _require(scalars.is_between(needed, 0, available), "outside-tensor", message, needed, available)


def _bytes_spanned(tensor: Tensor) -> Integer:
    last: Integer = 0
    for extent, stride in zip(tensor.shape, tensor.strides, strict=True):
        last = last + (scalars.widen(extent) - 1) * stride
    return (last + 1) * tensor.dtype.size


def _require(holds: bool | scalars.Scalar, kind: str, message: str, *values: Integer) -> None:
    """Even a constant is judged only if its statement runs."""
    if holds is True:
        return
    texts = ["%lld" if isinstance(value, scalars.Scalar) else value for value in values]
    printed = [value for value in values if isinstance(value, scalars.Scalar)]
    scalars.check_at_run_time(holds, kind, message.format(*texts), printed)
