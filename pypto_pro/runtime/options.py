"""The options of `jit`, and what a launch writes between the brackets."""

from __future__ import annotations

import ast
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntFlag
from typing import Any

from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.annotations import is_count
from pypto_pro.core.diagnostics import Span, calling_line, listing
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.machine import MAX_BLOCKS
from pypto_pro.frontend.signature import Signature
from pypto_pro.frontend.source import Definition
from pypto_pro.frontend.vector_function import check_max_threads
from pypto_pro.runtime.pipeline import PipelineConfig
from pypto_pro.runtime.platform import ARCHS, NpuArch
from pypto_pro.runtime.tilingkey import TilingKeySchema

_MODES = (None, "simd", "simt", "aicpu_kernel")

Constants = tuple[tuple[str, int | DataType], ...]


class SkCap(IntFlag):
    """What a kernel allows when a graph fuses it with others into a super kernel."""

    CAP_1_EARLY_START_WAIT = 1
    CAP_2_EARLY_START_SET = 2
    CAP_4_DISABLE_DCCI_ALL = 4
    CAP_8_DISABLE_BATCHMODE_CHECK = 8
    CAP_16_BLOCKDIM_SCALE_UP = 16


def bad_option(message: str, help: str = "") -> PyptoProError:
    return error("bad-option", calling_line(), message, help)


@dataclass(frozen=True)
class Options:
    arch: object
    auto_mutex: bool
    name: str | None
    tiling_key: TilingKeySchema | None
    datatype: Mapping[str, str] | None
    pipeline: PipelineConfig | None
    compile_timeout: float
    sanitizer: bool
    mode: str | None = None
    schedmode: int | None = None
    sk_cap: SkCap | None = None
    max_threads: int | None = None

    def __post_init__(self) -> None:
        timeout, aliases = self.compile_timeout, self.datatype
        has_aliases = isinstance(aliases, Mapping) and aliases and all(map(_is_name, [*aliases, *aliases.values()]))
        for option, wanted, fits in (
            ("arch", '"a5" or "3510"', _arch_name(self.arch) in ("", *ARCHS)),
            ("auto_mutex", "True or False", self.auto_mutex in (True, False)),
            ("sanitizer", "True or False", self.sanitizer in (True, False)),
            ("mode", '"simd" or "simt"', self.mode in _MODES),
            (
                "schedmode",
                "0 or 1",
                self.schedmode in (None, 0, 1) and not isinstance(self.schedmode, bool | float),
            ),
            ("sk_cap", "made of members of pl.SkCap", isinstance(self.sk_cap, SkCap | None)),
            ("name", "a string", isinstance(self.name, str | None)),
            ("datatype", "a dict from parameter names to new names", aliases is None or has_aliases),
            ("pipeline", "a pl.pipeline.PipelineConfig", isinstance(self.pipeline, PipelineConfig | None)),
            ("compile_timeout", "a number of seconds", isinstance(timeout, int | float) and 0 < timeout < math.inf),
        ):
            if not fits:
                raise bad_option(f"{option} must be {wanted}, not {getattr(self, option)!r}")
        if self.mode == "simt":
            self._check_simt()
        elif self.max_threads is not None:
            raise bad_option("only a SIMT kernel has max_threads", 'add mode="simt"')

    def _check_simt(self) -> None:
        if self.max_threads is None:
            raise error("bad-call", calling_line(), "a SIMT kernel needs max_threads", "give the most that it may have")
        check_max_threads(self.max_threads)
        for option in ("pipeline", "tiling_key", "datatype", "sanitizer"):
            if getattr(self, option):
                advice = "launch a SIMT function from an ordinary kernel, which can have it"
                raise error("unsupported-option", calling_line(), f"a SIMT kernel does not support {option}", advice)

    def check_names(self, signature: Signature) -> None:
        """Key fields and dtype aliases become bare names in the kernel, so they must not hide others."""
        definition, parameters = signature.definition, signature.python.parameters
        fields, aliases = self.tiling_key.fields if self.tiling_key else {}, self.datatype or {}
        for parameter, alias in aliases.items():
            if parameter not in parameters:
                raise bad_option(f"datatype names {parameter}, which is not a parameter of {definition.name}")
            if alias in parameters or alias in fields:
                raise bad_option(f"datatype name {alias} conflicts with a parameter or a key field", "rename one")
        for field in fields:
            if field in parameters:
                raise bad_option(f"tiling key field {field} conflicts with a parameter", "rename one")
            if field in definition.names() and _is_variable(definition, field):
                raise bad_option(f"tiling key field {field} conflicts with a variable of that name", "rename one")

    def check_arch(self, definition: Definition) -> None:
        """Left until a kernel is compiled, so that a file may hold kernels for other chips as well."""
        if self.mode == "aicpu_kernel":
            message = f'mode="aicpu_kernel" is not supported: {definition.name} can be compiled only for the AI cores'
            advice = "do that work on the host, or in scalar code under pl.section_vector()"
            raise error("unsupported-option", _span_of_option(definition, "mode"), message, advice)
        arch = _arch_name(self.arch) or _arch_name(os.environ.get("PYPTOPRO_JIT_ARCH"))
        if not arch or ARCHS.get(arch) is NpuArch.DAV_3510:
            return
        span = _span_of_option(definition, "arch")
        origin, advice = ("arch", 'write arch="a5"') if _arch_name(self.arch) else ("PYPTOPRO_JIT_ARCH", "set it to a5")
        message = f"{origin}={arch} is not supported: {definition.name} can be compiled only for Ascend 950"
        raise error("unsupported-arch", span, message, advice)

    def subscript(self, kernel: str, item: Any) -> tuple[Any, int, Constants]:
        """The stream, the block count and the constants of `kernel[item]`."""
        stream, blocks, *choices = item if isinstance(item, tuple) and len(item) > 1 else (None, item)
        if choices:  # None may stand for what the kernel lacks
            choices = [choice for choice in choices if choice is not None]
        if len(choices) != (self.tiling_key is not None) + (self.datatype is not None):
            raise self._wrong_form(kernel)
        blocks = self.checked_blocks(kernel, blocks)
        if stream is not None and not is_stream(stream):
            message = f"the stream of {kernel} must be a torch.npu.Stream or None, not {stream!r}"
            raise error("launch-value", calling_line(), message, f"launch it as {self._form(kernel)}")
        return stream, blocks, self.constants(choices[0], choices[-1]) if choices else ()

    def checked_blocks(self, kernel: str, blocks: Any) -> int:
        if not (type(blocks) is int or is_count(blocks)) or blocks < 1:  # a limit may yet cut one that is too large
            message = f"the block count of {kernel} must be an int in [1, {MAX_BLOCKS}], not {blocks!r}"
            raise error("launch-value", calling_line(), message, f"launch it as {self._form(kernel)}")
        return int(blocks)

    def without_brackets(self, kernel: str) -> tuple[None, None, Constants]:
        """The same for `kernel(...)`, whose block count the compiled kernel decides."""
        if self.tiling_key is not None or self.datatype is not None:
            raise self._wrong_form(kernel)
        return None, None, ()

    def constants(self, key: Any, dtypes: Any) -> Constants:
        """The names that a tiling key and a choice of dtypes define. Each is read only if the kernel has one."""
        result: dict[str, int | DataType] = {}
        if self.tiling_key:
            result.update(zip(self.tiling_key.fields, self.tiling_key.validate_concrete(key), strict=True))
        if self.datatype is None:
            return tuple(result.items())
        if not isinstance(dtypes, Mapping) or dtypes.keys() != self.datatype.keys():
            message = f"the dtypes must be a dict with {listing(self.datatype, 'and')}, not {dtypes!r}"
            raise error("launch-value", calling_line(), message)
        for parameter, alias in self.datatype.items():
            dtype = dtypes[parameter]
            if not isinstance(dtype, DataType):
                raise error("launch-type", calling_line(), f"the dtype of {parameter} must be a pl.DT_*, not {dtype!r}")
            if result.setdefault(alias, dtype) is not dtype:
                message = f"the dtypes for {alias} disagree: {parameter} has {dtype}, and another has {result[alias]}"
                raise error("launch-value", calling_line(), message)
        return tuple(result.items())

    def dtypes_in(self, constants: Constants) -> dict[str, DataType]:
        """What they choose for each parameter that `datatype` names."""
        chosen = {name: value for name, value in constants if isinstance(value, DataType)}
        return {parameter: chosen[alias] for parameter, alias in (self.datatype or {}).items()}

    def _wrong_form(self, kernel: str) -> PyptoProError:
        needs = [*["a tiling key"] * bool(self.tiling_key), *["dtypes"] * bool(self.datatype)]
        message = f"{kernel} takes {listing(needs, 'and') if needs else 'no tiling key and no dtypes'}"
        return error("launch-value", calling_line(), message, f"launch it as {self._form(kernel)}")

    def _form(self, kernel: str) -> str:
        groups = (self.tiling_key.fields if self.tiling_key else None, self.datatype)
        dicts = ["{" + ", ".join(f'"{name}": ...' for name in names) + "}" for names in groups if names]
        return f"{kernel}[{', '.join(['stream', 'blocks', *dicts])}](...)"


def _span_of_option(definition: Definition, option: str) -> Span:
    """Where the decorator gives it, or else the `def`."""
    nodes = (node for decorator in definition.node.decorator_list for node in ast.walk(decorator))
    written = (node for node in nodes if isinstance(node, ast.keyword) and node.arg == option)
    return definition.span(next(written, definition.node))


def _arch_name(arch: object) -> str:
    """Empty if the choice is left open."""
    name = str(arch.value if isinstance(arch, NpuArch) else arch).strip().lower().removeprefix("dav_")
    return "" if arch is None or name == "auto" else name


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier()


def _is_variable(definition: Definition, name: str) -> bool:
    try:
        return not callable(definition.lookup(name))
    except KeyError:  # a local of the enclosing function that is assigned later
        return True


def is_stream(stream: object) -> bool:
    # The class is asked first, because reading the handle waits for torch_npu's queue.
    return any(hasattr(owner, name) for owner in (type(stream), stream) for name in ("npu_stream", "_as_parameter_"))
