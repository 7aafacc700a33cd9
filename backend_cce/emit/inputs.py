"""Finds the values that decide which instructions a vector scope executes. Estimates remember its time by them."""

from __future__ import annotations

from backend_cce.emit import outlining
from backend_cce.emit.lifetimes import Lifetimes
from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.dtypes import DataType
from pypto_pro.schema import OPS, op_in


def inputs_of(scope: ir.VectorScope, lifetimes: Lifetimes) -> list[ir.Var] | None:
    """The variables from which its branches, trip counts and addresses follow, or None if more goes into those."""
    parameters = outlining.parameters_of(scope, lifetimes)
    if parameters is None:
        return None
    calls = list(ir.calls(scope.body))
    results = [call.type for call in calls if call.op in OPS]
    for statement in ir.walk(scope.body):
        if isinstance(statement, ir.Assign) and op_in(statement):
            results += [target.type for target in statement.targets]
    if any(isinstance(result, DataType | types.PointerType) for result in results):
        return None  # it reads memory, or the state of its core
    if any(_steers_by_float(call) for call in calls if call.op not in OPS):
        return parameters
    # A scale or a mean may differ in each call.
    return [variable for variable in parameters if not _is_float(variable.type)]


def _steers_by_float(call: ir.Call) -> bool:
    """Whether it makes an integer or a condition of a float."""
    return not _is_float(call.type) and any(_is_float(argument.type) for argument in call.args)


def _is_float(type: object) -> bool:
    return isinstance(type, DataType) and type.is_float()
