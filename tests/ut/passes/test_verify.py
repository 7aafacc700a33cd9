import pytest

from pypto_pro import ir
from pypto_pro._errors import InternalError
from pypto_pro.core.dtypes import I64
from pypto_pro.ir.builtins import Builtin
from pypto_pro.ir.names import NewVariables
from pypto_pro.passes.verify import verify
from tests.ut.passes.ir_text import parse_case


def kernel_of(body):
    return parse_case(f'kernel "k"(%n: int64, %p: !global) @"k.py":1 on vector {{ {body} }}')


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("%a: int64 = plus(%n, 1) @2", "plus is neither a builtin nor an operation"),
        ("%a: int64 = add(%n) @2", "add takes 2 operands"),
        ("%a: int64 = add(%b: int64, 1) @2", "nothing assigns %b"),
        ("%a: int64 = 1 @1 %a: fp32 = 1.0 @2", "%a has two types"),
        ("%a: fp32 = %n @2", "%a is given a value of another type"),
        ("%a: int64 = add(pick(%n, [1, 2]): int64, 1) @2", "pick is an operand"),
        ("%a: int64 = add(pl._write(%p, 1.0): int64, 1) @2", "has an effect, but is an operand"),
        ("%a: int64 = pl._write(%p, 1.0) @2", "0 results go to 1 variables"),
        ("pl._write(%p) @2", "pl._write takes 2 operands"),
        ("pl._write(%p, 1.0, twice=True) @2", "has no option twice"),
        ("pl.trap() @2", "pl.trap is a macro"),
        ("%m: !mask = vf.create_mask() @2", "outside its scope"),
        ("if %n @2 { }", "not a bool"),
        ("break @2", "break is outside any loop"),
        ("loop @1 { scope() @1 { continue @2 } }", "continue is outside any loop"),
        ("scope() @1 { scope() @2 { } }", "inside another"),
        ("for %i: int64 in up(0, %n, 1) @1 { %i = 0 @2 }", "%i changes inside the loop that it counts"),
    ],
)
def test_malformed_ir_is_an_internal_error(body, complaint):
    with pytest.raises(InternalError, match=f"after some_pass.*line 2: .*{complaint}"):
        verify(kernel_of(body), after="some_pass")


def test_a_new_variable_differs_even_from_an_unused_parameter():
    (function,) = kernel_of("%1: int64 = 0 @2 %n_1: int64 = 0 @3").functions
    new = NewVariables.for_function(function)

    made = [new.named("n", I64), new.named("n", I64), new.like(function.body[0].targets[0])]

    assert [(each.name, each.is_temporary) for each in made] == [("n_2", False), ("n_3", False), ("2", True)]


def test_the_parser_knows_builtins_temporaries_and_traps():
    (function,) = kernel_of("%1: int64 = neg(%n) @2 %1_data: int64 = %1 @3 trap @4").functions
    first, second, jump = function.body

    assert ir.call_in(first).op is Builtin.NEG
    assert first.targets[0].is_temporary and not second.targets[0].is_temporary
    assert jump.leaves_function
