"""What a library holds: each kernel, compiled to C++ for each of its tiling keys."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from backend_cce.source import KernelSource
from pypto_pro._errors import error
from pypto_pro.core.annotations import Tensor
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import DataType
from pypto_pro.debugger.switches import refuse_cpu_only
from pypto_pro.frontend.variant import Parameter, ScalarParameter
from pypto_pro.runtime.arguments import compiled_shape
from pypto_pro.runtime.jit import Kernel
from pypto_pro.runtime.packing import Unfit, check_passable
from pypto_pro.runtime.specialization import Specialization
from pypto_pro.runtime.tilingkey import TilingKeySchema
from pypto_pro.tools.aot.names import Scope

MAX_KEYS = 10_000
"""That one kernel is built for."""
MAX_COMBINATIONS = 2**24
"""Of the values of a key's fields, which `is_valid` is asked about."""


@dataclass(frozen=True)
class Variant:
    name: str
    """Of its folder of sources, and of its shared library."""
    key: int
    source: KernelSource
    key_values: tuple[int, ...]
    """Those of the key's fields, in order."""


@dataclass(frozen=True)
class Function:
    """A kernel, as C++ calls it."""

    name: str
    kernel: Kernel
    parameters: tuple[Parameter, ...]
    variants: tuple[Variant, ...]
    dtypes: Mapping[str, DataType]
    """What was chosen for each parameter that the kernel's `datatype` names."""
    scales: frozenset[str]
    """The parameters that take unsigned bits, because they become a `scale=`."""


@dataclass
class Library:
    name: str
    functions: list[Function] = field(default_factory=list)
    _names: Scope = field(default_factory=Scope)

    @property
    def variants(self) -> list[Variant]:
        return [variant for function in self.functions for variant in function.variants]

    @property
    def span(self) -> Span:
        """For errors that concern no one kernel."""
        return self.variants[0].source.span

    def add(
        self,
        kernel: Kernel,
        shapes: Mapping[str, Any],
        dtypes: Mapping[str, Any],
        only: Mapping[str, Sequence[int]],
        constexprs: Mapping[str, Any],
        suffix: str,
    ) -> None:
        """`only` narrows fields of the tiling key to some of their values. `suffix` ends the function's name."""
        schema = kernel.options.tiling_key
        name = self._names.new((kernel.options.name or kernel.__name__) + suffix)
        variants = []
        scales: frozenset[str] = frozenset()
        for key in _keys(kernel, only):
            packed = schema.pack(key) if schema else 0
            compiled = kernel.compile_for(shapes, key, dtypes, constexprs)
            refuse_cpu_only(compiled.source)
            if kernel.options.max_threads and compiled.source.syncs_blocks:
                message = "a library cannot hold a kernel that calls grid.sync, whose launch has to supply a counter"
                raise error("unsupported-option", compiled.source.span, message, "split it into two kernels there")
            scales |= kernel.binder.scales(compiled.ir)
            folder = f"{name}-{packed}" if schema else name
            variants.append(Variant(folder, packed, compiled.source, tuple(key.values())))
        chosen = {parameter: dtypes[parameter] for parameter in kernel.options.datatype or ()}
        parameters = _parameters(kernel, shapes, kernel.binder.specialization(constexprs, dtypes))
        self.functions.append(Function(name, kernel, parameters, tuple(variants), chosen, scales))


def _keys(kernel: Kernel, only: Mapping[str, Sequence[int]]) -> Iterator[dict[str, int]]:
    schema = kernel.options.tiling_key
    if schema is None:
        yield {}
        return
    place = kernel.signature.definition.place
    wanted = {name: values for name, values in only.items() if name in schema.fields}
    keys = _valid_keys(schema, wanted, place)
    absent = [f"{name}={v}" for name, values in wanted.items() for v in values if all(k[name] != v for k in keys)]
    if not keys or absent:
        message = f"{schema.cls_name} has no valid key" + (f" with {' and '.join(absent)}" if absent else "")
        raise error("launch-value", place, message, "see its values and its is_valid")
    yield from keys


def _valid_keys(schema: TilingKeySchema, wanted: Mapping[str, Sequence[int]], place: Span) -> list[dict[str, int]]:
    choices = [
        [value for value in key_field.values if name not in wanted or value in wanted[name]]
        for name, key_field in schema.fields.items()
    ]
    advice = "choose among them with --key FIELD=VALUE"
    if math.prod(map(len, choices)) > MAX_COMBINATIONS:
        message = f"the fields of {schema.cls_name} have more than {MAX_COMBINATIONS:,} combinations"
        raise error("too-large", place, message, advice)
    valid = filter(schema.is_valid, itertools.product(*choices))
    keys = list(itertools.islice(valid, MAX_KEYS + 1))
    if len(keys) > MAX_KEYS:
        raise error("too-large", place, f"{schema.cls_name} has more than {MAX_KEYS:,} valid keys to build", advice)
    return [dict(zip(schema.fields, values, strict=True)) for values in keys]


def _parameters(kernel: Kernel, shapes: Mapping[str, Any], specialization: Specialization) -> tuple[Parameter, ...]:
    binder = kernel.binder
    tensors = {name: declared for name, declared in binder.declared.items() if isinstance(declared, Tensor)}
    compiled_shapes = [compiled_shape(tensor, shapes.get(name))[0] for name, tensor in tensors.items()]
    parameters = binder.parameters(compiled_shapes, specialization)
    for scalar in (parameter for parameter in parameters if isinstance(parameter, ScalarParameter)):
        try:
            check_passable(scalar.dtype)
        except Unfit as unfit:
            raise binder.refuse(unfit.kind, scalar.name, unfit.problem, unfit.help) from None
    return parameters
