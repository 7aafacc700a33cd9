"""How an operation is declared, and how a call binds to its declaration."""

from pypto_pro.schema.code import Code, Operand
from pypto_pro.schema.declare import kernel_op, macro, pure_op, simt_op, vector_macro, vector_op
from pypto_pro.schema.forms import Expansion, Form
from pypto_pro.schema.implicit import implicit, in_place, is_implicit
from pypto_pro.schema.op import OPS, Effect, Op, Place, op_in
from pypto_pro.schema.roles import Handle, InOut, Out, OutHandle, Role, Scratch, State

__all__ = [
    "OPS",
    "Code",
    "Effect",
    "Expansion",
    "Form",
    "Handle",
    "InOut",
    "Op",
    "Operand",
    "Out",
    "OutHandle",
    "Place",
    "Role",
    "Scratch",
    "State",
    "implicit",
    "in_place",
    "is_implicit",
    "kernel_op",
    "macro",
    "op_in",
    "pure_op",
    "simt_op",
    "vector_macro",
    "vector_op",
]
