"""`torch.autocast("npu")`: which operators change dtype, and how.

The lists follow torch_npu's csrc/aten/AutoCastOps.cpp. Unlike CUDA's, they leave out rms_norm and upsampling.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, cast

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from pypto_pro.emulation.compiling import Function
from pypto_pro.emulation.fallback import aten, overload_for, schema_of

_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)  # type: ignore[attr-defined]

_IN_LOW_PRECISION = """
    addbmm addmm addmv addr baddbmm bmm chain_matmul einsum linalg_multi_dot linear matmul mm mv prelu
    _convolution _convolution.deprecated conv1d conv2d conv3d conv_tbc convolution
    conv_transpose1d conv_transpose2d.input conv_transpose3d.input
    _thnn_fused_gru_cell _thnn_fused_lstm_cell gru_cell lstm_cell rnn_relu_cell rnn_tanh_cell
    scaled_dot_product_attention
"""
_IN_FP32 = """
    acos asin cosh erfinv exp expm1 log log10 log1p log2 logsumexp reciprocal rsqrt sinh softplus tan
    pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor
    cdist cosine_similarity dist frobenius_norm.dim nuclear_norm nuclear_norm.dim pdist renorm
    group_norm layer_norm native_layer_norm
    binary_cross_entropy_with_logits cosine_embedding_loss hinge_embedding_loss huber_loss kl_div l1_loss
    margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nll_loss nll_loss2d poisson_nll_loss
    smooth_l1_loss soft_margin_loss triplet_margin_loss
"""
_IN_FP32_UNLESS_DTYPE_IS_GIVEN = """
    cumprod cumsum prod prod.dim_int sum sum.dim_IntList log_softmax.int softmax.int
    linalg_matrix_norm linalg_matrix_norm.str_ord linalg_vector_norm
"""
_IN_WIDEST_DTYPE = "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot"
_NORMS = "norm.Scalar norm.ScalarOpt_dim"


def without_autocast(function: Function) -> Function:
    """For a function that stands for one operator, and chooses its own precision."""
    return cast(Function, torch.autocast("npu", enabled=False)(function))


def kernels() -> dict[str, Callable[..., Any]]:
    policies = {
        _IN_LOW_PRECISION: _in_low_precision,
        _IN_FP32: _in_fp32,
        _NORMS: _in_fp32,
        _IN_FP32_UNLESS_DTYPE_IS_GIVEN: _in_fp32_unless_dtype_is_given,
        _IN_WIDEST_DTYPE: _in_widest_dtype,
        "binary_cross_entropy": _refuse_binary_cross_entropy,
    }
    result: dict[str, Callable[..., Any]] = {}
    for names, policy in policies.items():
        for name in names.split():
            result[name] = functools.partial(_apply, policy, name)
    return result


def _apply(policy: Callable[..., Any], name: str, /, *args: Any, **kwargs: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        return policy(aten(name), args, kwargs)


def _in_low_precision(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _call_in(torch.get_autocast_dtype("npu"), operator, args, kwargs)


def _in_fp32(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _call_in(torch.float32, operator, args, kwargs)


def _in_fp32_unless_dtype_is_given(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    named = dict(zip(schema_of(operator).parameters, args, strict=False)) | kwargs
    if _is_eligible(args[0]) and named.get("dtype") is None:
        named["dtype"] = torch.float32
    return operator(**named)


def _in_widest_dtype(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    dtypes = [value.dtype for value in tree_leaves((args, kwargs)) if _is_eligible(value)]
    widest = functools.reduce(torch.promote_types, dtypes, torch.get_autocast_dtype("npu"))
    return _call_in(widest, operator, args, kwargs)


def _refuse_binary_cross_entropy(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    raise RuntimeError(
        "binary_cross_entropy and BCELoss are unsafe to autocast. "
        "Use binary_cross_entropy_with_logits or BCEWithLogitsLoss, which include the sigmoid"
    )


def _call_in(dtype: torch.dtype, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def convert(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(dtype) if _is_eligible(tensor) else tensor

    args, kwargs = tree_map_only(torch.Tensor, convert, (args, kwargs))
    return overload_for(operator, args)(*args, **kwargs)


def _is_eligible(value: object) -> bool:
    if not isinstance(value, torch.Tensor) or value.device.type != "npu":
        return False
    return value.is_floating_point() and value.dtype is not torch.float64
