"""`torch.ops.npu`: the fused operators, under the schemas that op-plugin's op_plugin_functions.yaml gives them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from pypto_pro.emulation.torch_npu.attention import npu_fusion_attention
from pypto_pro.emulation.torch_npu.fused import npu_rms_norm, npu_rotary_mul, npu_swiglu

_SCHEMAS: dict[Callable[..., Any], str] = {
    npu_fusion_attention: (
        "(Tensor query, Tensor key, Tensor value, int head_num, str input_layout, Tensor? pse=None, "
        "Tensor? padding_mask=None, Tensor? atten_mask=None, float scale=1., float keep_prob=1., "
        "int pre_tockens=2147483647, int next_tockens=2147483647, int inner_precise=0, int[]? prefix=None, "
        "int[]? actual_seq_qlen=None, int[]? actual_seq_kvlen=None, int sparse_mode=0, bool gen_mask_parallel=True, "
        "bool sync=False, str softmax_layout='', Tensor? sink=None, Tensor? dropout_mask=None, int seed=0, "
        "int offset=0) -> (Tensor, Tensor, Tensor, Tensor, int, int, int)"
    ),
    npu_rms_norm: "(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)",
    npu_rotary_mul: "(Tensor self, Tensor r1, Tensor r2, str rotary_mode='half', Tensor? rotate=None) -> Tensor",
    npu_swiglu: "(Tensor self, int dim=-1) -> Tensor",
}

_libraries: list[torch.library.Library] = []
"""A registration lasts as long as its library."""


def register() -> None:
    library = torch.library.Library("npu", "FRAGMENT")  # a program may add operators of its own
    _libraries.append(library)
    for function, schema in _SCHEMAS.items():
        library.define(function.__name__ + schema)
        # Autograd and torch.compile see the plain operators that it is made of.
        library.impl(function.__name__, function, "CompositeImplicitAutograd")
