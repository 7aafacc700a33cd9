"""Puts a read back into the expression that it came from, so that `s.a + s.b` stays one line of C++.

The frontend gives each read of a field or element a statement, since a later call in the same Python expression
might change it. Where only other reads come between, it cannot have changed.
"""

from __future__ import annotations

from dataclasses import replace

from pypto_pro import ir
from pypto_pro.schema import Effect, op_in


def inline_temporaries(function: ir.Function) -> ir.Function:
    uses = ir.read(function.body)

    def inline(block: ir.Block) -> ir.Block:
        result: ir.Block = []
        reads: dict[ir.Var, ir.Assign] = {}
        for statement in block:
            if reads and isinstance(statement, ir.Assign | ir.If):
                used = [v for v in ir.variables(*ir.expressions(statement)) if v in reads]
                statement = _substitute(statement, {variable: reads.pop(variable).value for variable in used})
            if isinstance(statement, ir.Assign) and _is_plain_read(statement) and uses[statement.targets[0]] == 1:
                reads[statement.targets[0]] = statement
            else:
                result += [*reads.values(), statement]
                reads.clear()
        return [*result, *reads.values()]

    return replace(function, body=ir.rewrite(function.body, inline))


def _is_plain_read(statement: ir.Assign) -> bool:
    """One that needs no lock, into a temporary."""
    op = op_in(statement)
    return op is not None and op.effect is Effect.READS and op.pipe is None and statement.targets[0].is_temporary


def _substitute(statement: ir.Assign | ir.If, values: dict[ir.Var, ir.Expr]) -> ir.Statement:
    if isinstance(statement, ir.If):
        return replace(statement, condition=ir.substitute(statement.condition, values))
    return replace(statement, value=ir.substitute(statement.value, values))
