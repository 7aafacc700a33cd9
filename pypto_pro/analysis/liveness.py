"""Which variables of a vector function still have a use ahead of them."""

from __future__ import annotations

from pypto_pro import ir
from pypto_pro.staging.probes import is_look

Live = frozenset[ir.Var]


class Liveness:
    """`after` holds, by each statement's id, what is live once it has run; `carried`, what a loop's next trip reads."""

    def __init__(self, body: ir.Block, *, loops_surely_run: bool = True, counts_looks: bool = True):
        self._counts_looks = counts_looks
        self._loops_surely_run = loops_surely_run
        self.after: dict[int, Live] = {}
        self.carried: dict[int, Live] = {}
        self._block(body, frozenset(), frozenset())

    def _block(self, block: ir.Block, live: Live, at_jump: Live) -> Live:
        for statement in reversed(block):
            self.after[id(statement)] = live
            if not self._counts_looks and is_look(statement):
                continue
            live = self._before(statement, live, at_jump).union(ir.variables(*ir.expressions(statement)))
        return live

    def _before(self, statement: ir.Statement, live: Live, at_jump: Live) -> Live:
        match statement:
            case ir.Assign():
                return live.difference(statement.targets)
            case ir.Jump():
                return at_jump
            case ir.If():
                return self._block(statement.then, live, at_jump) | self._block(statement.otherwise, live, at_jump)
        carried = self.carried[id(statement)] = self._block(statement.body, frozenset(), frozenset())
        self._block(statement.body, live | carried, live | carried)
        if not self._loops_surely_run:
            return carried | live
        # A loop is taken to run, or a register that it sets would seem to be in use from the top of the function.
        return carried | live.difference(ir.written(statement.body))
