"""`torch_npu.npu_fusion_attention`, in plain torch. It computes in FP32 and rounds once."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pypto_pro.emulation.autocast import without_autocast
from pypto_pro.emulation.torch_npu.fused import require_floats

_UNLIMITED = 2**31 - 1
_COMPRESSED_MASK_SIZE = 2048
_COMPRESSED_BIAS_ROWS = 1024
_STATISTIC_COPIES = 8
"""The device writes each row's maximum and sum as a whole 32-byte block."""
_LAYOUTS = ("BSH", "SBH", "BSND", "BNSD", "TND")


class SparseMode(enum.IntEnum):
    DEFAULT = 0
    WHOLE_MASK = 1
    CAUSAL_FROM_TOP_LEFT = 2
    CAUSAL_FROM_BOTTOM_RIGHT = 3
    BAND = 4


class _Result(NamedTuple):
    """Each has the axes batch, head, query and one more."""

    output: Tensor
    row_max: Tensor
    row_sum: Tensor


@without_autocast
def npu_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tockens: int = _UNLIMITED,
    next_tockens: int = _UNLIMITED,
    inner_precise: int = 0,
    prefix: Sequence[int] | None = None,
    actual_seq_qlen: Sequence[int] | None = None,
    actual_seq_kvlen: Sequence[int] | None = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    softmax_layout: str = "",
    sink: Tensor | None = None,
    dropout_mask: Tensor | None = None,
    seed: int = 0,
    offset: int = 0,
) -> tuple[Tensor, Tensor, Tensor, Tensor, int, int, int]:
    """dropout(softmax(scale * (query @ key.T + pse))) @ value, leaving out what is True in `atten_mask`.

    Gives the output, each row's maximum and sum of exponentials, an unused tensor, and three numbers that describe
    the device's dropout mask, which are 0 here. `gen_mask_parallel` and `sync` only schedule the making of that mask.
    """
    is_packed = input_layout == "TND"
    unimplemented = {
        "padding_mask": padding_mask is not None,
        "prefix": prefix is not None,
        "sink": sink is not None,
        "dropout_mask": dropout_mask is not None,
        "seed": seed != 0,
        "offset": offset != 0,
        f"inner_precise={inner_precise}": inner_precise not in (0, 1, 2),
        f"sparse_mode={sparse_mode}": sparse_mode not in list(SparseMode),
        f"softmax_layout={softmax_layout!r} with {input_layout}": softmax_layout
        not in ("", "TND" if is_packed else ""),
        "pse with TND": is_packed and pse is not None,
        f"sequence lengths with {input_layout}": not is_packed and bool(actual_seq_qlen or actual_seq_kvlen),
    }
    for option, is_used in unimplemented.items():
        if is_used:
            raise NotImplementedError(f"the emulated npu_fusion_attention does not implement {option}")
    _check_operands(query, key, value, pse, input_layout, keep_prob)

    masking = _Masking(atten_mask, SparseMode(sparse_mode), pre_tockens, next_tockens)
    queries, keys, values = _split_heads(query, key, value, head_num, input_layout)
    if is_packed:
        sequences = _sequences(actual_seq_qlen, actual_seq_kvlen, len(query), len(key))
        longest_query = max(rows.stop - rows.start for rows, _ in sequences)
        longest_key = max(columns.stop - columns.start for _, columns in sequences)
        masking.check_shape([(longest_query, longest_key)])
        parts = [
            _attend(queries[:, :, rows], keys[:, :, columns], values[:, :, columns], None, masking, scale, keep_prob)
            for rows, columns in sequences
        ]
        output = torch.cat([part.output for part in parts], dim=2)
        row_max = _join_statistics([part.row_max for part in parts], softmax_layout)
        row_sum = _join_statistics([part.row_sum for part in parts], softmax_layout)
    else:
        batch, heads = queries.shape[:2]
        scores = queries.shape[2], keys.shape[2]
        masking.check_shape([scores, (1, 1, *scores), (batch, 1, *scores), (batch, heads, *scores)])
        if pse is not None:
            _check_bias(pse, batch, heads, *scores)
        output, row_max, row_sum = _attend(queries, keys, values, pse, masking, scale, keep_prob)

    output = _from_bnsd(output, input_layout).to(query.dtype).contiguous()
    row_max = row_max.repeat_interleave(_STATISTIC_COPIES, dim=-1)
    row_sum = row_sum.repeat_interleave(_STATISTIC_COPIES, dim=-1)
    return output, row_max, row_sum, query.new_empty(0), 0, 0, 0


def _check_operands(query: Tensor, key: Tensor, value: Tensor, pse: Tensor | None, layout: str, keep: float) -> None:
    operands = [query, key, value] if pse is None else [query, key, value, pse]
    require_floats("npu_fusion_attention", *operands)
    if any(operand.dtype != query.dtype for operand in operands):
        raise TypeError("query, key, value and pse must have one dtype")
    if layout not in _LAYOUTS:
        raise ValueError(f"input_layout must be one of {', '.join(_LAYOUTS)}, not {layout!r}")
    if any(operand.dim() != len(layout) for operand in (query, key, value)):
        raise ValueError(f"query, key and value need {len(layout)} axes each in the layout {layout}")
    if not 0 < keep <= 1:
        raise ValueError(f"keep_prob must be above 0 and at most 1, not {keep}")


def _check_bias(pse: Tensor, batch: int, heads: int, queries: int, keys: int) -> None:
    if pse.dim() == 4 and pse.shape[2] == _COMPRESSED_BIAS_ROWS < queries:
        raise NotImplementedError("the emulated npu_fusion_attention does not implement a compressed ALiBi pse")
    _require_shape("pse", pse, [(batch, heads, queries, keys), (batch, heads, 1, keys), (1, heads, queries, keys)])


def _require_shape(name: str, tensor: Tensor, shapes: Sequence[tuple[int, ...]]) -> None:
    """The device takes only these, where torch would broadcast many more."""
    if tensor.shape not in shapes:
        choices = " or ".join(str(list(shape)) for shape in dict.fromkeys(shapes))
        raise ValueError(f"{name} has shape {list(tensor.shape)}, and must have {choices}")


def _split_heads(query: Tensor, key: Tensor, value: Tensor, heads: int, layout: str) -> tuple[Tensor, Tensor, Tensor]:
    """All three in FP32 as BNSD, with a key and a value head for each query head."""
    if layout.endswith("H"):
        if heads < 1 or query.shape[-1] % heads:
            raise ValueError(f"head_num is {heads}, which does not divide the query's width, {query.shape[-1]}")
        query = query.unflatten(-1, (heads, -1))
        key = key.unflatten(-1, (-1, query.shape[-1]))
        value = value.unflatten(-1, (key.shape[-2], -1))
    query, key, value = (_to_bnsd(operand.float(), layout) for operand in (query, key, value))
    if query.shape[1] != heads:
        raise ValueError(f"head_num is {heads}, but the query has {query.shape[1]} heads")
    if len(query) != len(key) or key.shape[:3] != value.shape[:3]:
        raise ValueError("key and value must have the query's batch, and the same heads and length as each other")
    group, remainder = divmod(heads, key.shape[1])
    if remainder:
        raise ValueError(f"the query's {heads} heads are no multiple of the key's {key.shape[1]}")
    return query, key.repeat_interleave(group, dim=1), value.repeat_interleave(group, dim=1)


def _to_bnsd(tensor: Tensor, layout: str) -> Tensor:
    if layout == "BNSD":
        return tensor
    if layout == "SBH":
        return tensor.permute(1, 2, 0, 3)
    if layout == "TND":
        return tensor.transpose(0, 1).unsqueeze(0)
    return tensor.transpose(1, 2)


def _from_bnsd(tensor: Tensor, layout: str) -> Tensor:
    if layout == "BNSD":
        return tensor
    if layout == "SBH":
        return tensor.permute(2, 0, 1, 3).flatten(2)
    if layout == "TND":
        return tensor[0].transpose(0, 1)
    bsnd = tensor.transpose(1, 2)
    return bsnd.flatten(2) if layout == "BSH" else bsnd


def _sequences(
    query_ends: Sequence[int] | None, key_ends: Sequence[int] | None, queries: int, keys: int
) -> list[tuple[slice, slice]]:
    """The queries and the keys of each sequence that is packed into a TND tensor."""
    if not query_ends or not key_ends or len(query_ends) != len(key_ends):
        raise ValueError("TND needs actual_seq_qlen and actual_seq_kvlen, with one entry for each sequence")
    return list(zip(_slices(query_ends, queries), _slices(key_ends, keys), strict=True))


def _slices(ends: Sequence[int], total: int) -> list[slice]:
    if ends[-1] == 0 and any(ends):
        raise NotImplementedError("the emulated npu_fusion_attention does not implement lengths that end in zeros")
    if list(ends) != sorted(ends) or ends[0] < 0 or ends[-1] != total:
        raise ValueError(f"sequence lengths are running totals, which must rise to {total}, unlike {list(ends)}")
    return [slice(start, end) for start, end in itertools.pairwise([0, *ends])]


def _join_statistics(parts: list[Tensor], softmax_layout: str) -> Tensor:
    """The shape is TN1. Unless TND is asked for, each sequence's values lie in it head by head."""
    if softmax_layout == "TND":
        return _from_bnsd(torch.cat(parts, dim=2), "TND")
    heads = parts[0].shape[1]
    return torch.cat([part.flatten() for part in parts]).view(-1, heads, 1)


@dataclass(frozen=True)
class _Masking:
    mask: Tensor | None
    mode: SparseMode
    before: int
    after: int
    """How many keys before and after the diagonal a query sees."""

    def __post_init__(self) -> None:
        if self.mask is None:
            return
        if self.mask.dtype not in (torch.bool, torch.uint8) or self.mask.dim() not in (2, 4):
            raise TypeError("atten_mask must be a bool or uint8 tensor with 2 or 4 axes")
        if self.mode >= SparseMode.CAUSAL_FROM_TOP_LEFT:
            size = _COMPRESSED_MASK_SIZE
            if not torch.equal(self.mask.bool(), self.mask.new_ones(size, size, dtype=torch.bool).triu(1)):
                wanted = f"torch.ones({size}, {size}).triu(1).bool()"
                raise ValueError(f"with sparse_mode={self.mode.value}, atten_mask must be {wanted}")

    def check_shape(self, shapes: Sequence[tuple[int, ...]]) -> None:
        """`shapes` are those that a mask may have if it is not compressed."""
        if self.mask is not None and self.mode < SparseMode.CAUSAL_FROM_TOP_LEFT:
            _require_shape("atten_mask", self.mask, shapes)

    def hidden(self, queries: int, keys: int) -> Tensor | None:
        """True where a query may not see a key. With no mask the device hides nothing, whatever the mode."""
        if self.mask is None:
            return None
        device = self.mask.device
        distance = torch.arange(keys, device=device) - torch.arange(queries, device=device)[:, None]
        if self.mode in (SparseMode.CAUSAL_FROM_BOTTOM_RIGHT, SparseMode.BAND):
            distance = distance - (keys - queries)
        if self.mode in (SparseMode.CAUSAL_FROM_TOP_LEFT, SparseMode.CAUSAL_FROM_BOTTOM_RIGHT):
            return distance > 0
        outside_band = (distance > self.after) | (distance < -self.before)
        if self.mode is SparseMode.BAND:
            return outside_band

        hidden = self.mask[..., :queries, :keys].bool()  # packed sequences share the mask of the longest
        if self.mode is SparseMode.DEFAULT and (outside_band & ~hidden).any():
            raise ValueError("atten_mask keeps scores outside pre_tockens and next_tockens, which the device may skip")
        return hidden


def _attend(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, masking: _Masking, scale: float, keep_prob: float
) -> _Result:
    scores = query @ key.mT
    if bias is not None:
        scores = scores + bias.float()
    scores = scores * scale
    hidden = masking.hidden(*scores.shape[-2:])
    if hidden is not None:
        scores = scores.masked_fill(hidden, -torch.inf)

    # The extra column gives a maximum to a row that sees no key. Its output is 0.
    lowest = torch.finfo(torch.float32).min
    row_max = torch.nn.functional.pad(scores.detach(), (0, 1), value=lowest).amax(dim=-1, keepdim=True)
    powers = torch.exp(scores - row_max)
    row_sum = powers.sum(dim=-1, keepdim=True)
    weights = powers / row_sum.masked_fill(row_sum == 0, 1)
    weights = torch.nn.functional.dropout(weights, 1 - keep_prob)
    return _Result(weights @ value, row_max, row_sum.detach())
