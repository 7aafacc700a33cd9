"""The dtypes of one call of an operator. Those that its `Launch` leaves open follow the inputs."""

from __future__ import annotations

from collections.abc import Collection

import torch

from pypto_pro.core.dtypes import F32, DataType
from pypto_pro.runtime.element_types import our_dtype, torch_dtype_name
from pypto_pro.torch_ops.launch import Inputs, Launch, check_names, evaluate, refusal


class DtypeChoice:
    """Parameters that share a name in the kernel's `datatype`, or a `pl.DTypeVar`, are a group, and have one dtype."""

    def __init__(self, launch: Launch, inputs: Collection[str]):
        self._launch = launch
        self._given = dict(launch.dtypes or {})
        self._aliases = dict(launch.kernel.options.datatype or {})
        self._variables = launch.kernel.binder.dtype_variables
        self._groups = {name: f"DTypeVar {variable.name}" for name, variable in self._variables.items()}
        self._groups |= self._aliases
        check_names("dtypes", self._given, [*self._groups, *launch.outputs], "an output, or named in datatype")
        # In order of preference: what is given, the group's own inputs, and the inputs that give outputs their shapes.
        sources = [(name, rule) for name, rule in self._given.items() if name in self._groups]
        sources += [(name, name) for name in self._groups if name in inputs]
        sources += [(n, rule) for n, rule in launch.outputs.items() if n in self._groups and isinstance(rule, str)]
        self._sources: dict[str, list[object]] = {group: [] for group in self._groups.values()}
        for name, source in sources:
            self._sources[self._groups[name]].append(source)
        for name, group in self._groups.items():
            if not self._sources[group]:
                raise refusal(f"no input gives {name} its dtype", f'say dtypes={{"{name}": ...}}')

    @property
    def is_fixed(self) -> bool:
        """Whether every call gives the kernel's `datatype` the same dtypes."""
        return all(isinstance(self._sources[group][0], DataType) for group in self._aliases.values())

    def for_launch(self, inputs: Inputs) -> dict[str, DataType] | None:
        if not self._aliases:
            return None
        return {name: self._of_parameter(name, inputs) for name in self._aliases}

    def of_output(self, name: str, inputs: Inputs) -> torch.dtype:
        if name in self._groups:
            dtype = self._of_parameter(name, inputs)
        else:
            given = _resolve(self._given[name], inputs) if name in self._given else None
            dtype = given or self._launch.kernel.binder.declared[name].dtype  # type: ignore[union-attr]
        return getattr(torch, torch_dtype_name(dtype), torch.uint8)

    def _of_parameter(self, name: str, inputs: Inputs) -> DataType:
        own = [self._given[name]] if name in self._given else []
        for source in (*own, *self._sources[self._groups[name]]):
            if dtype := _resolve(source, inputs):
                return dtype
        # All of the group are None, and the kernel must still be compiled.
        return self._variables[name].default if name in self._variables else F32


def _resolve(source: object, inputs: Inputs) -> DataType | None:
    """None if it follows an input that is None."""
    if isinstance(source, str):
        if inputs[source] is None:
            return None
        theirs, subject = inputs[source].dtype, f"{source} has dtype"
    else:
        theirs, subject = evaluate(source, inputs), "dtypes gives"
    dtype = our_dtype(theirs) if isinstance(theirs, torch.dtype) else theirs
    if not isinstance(dtype, DataType):
        raise refusal(f"{subject} {theirs!r}, which a kernel cannot take", "use one that has a pl.DT_* name")
    return dtype
