"""Every option has a value that its instruction implements."""

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.schema import OPS


def check_options(function: ir.Function) -> Iterator[Diagnostic]:
    for call in function.calls():
        for name, given in call.options.items():
            op = OPS[call.op]
            if name in op.options and isinstance(given, ir.Const):
                problem = op.unsupported(name, given.value, given.span)
                if problem:
                    yield problem
