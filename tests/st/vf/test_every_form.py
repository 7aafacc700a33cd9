"""Offers every register operation each dtype, kind of operand and option, and compiles whatever it accepts."""

import itertools
from enum import Enum
from types import NoneType

import pypto_pro.language as pl
from pypto_pro import ir
from pypto_pro._errors import PyptoProError
from pypto_pro.runtime import cpu_build
from pypto_pro.runtime.report import collect
from pypto_pro.schema import OPS, Expansion, vector_macro
from pypto_pro.schema.kinds import RunTimeInteger
from pypto_pro.staging.builder import builder
from pypto_pro.staging.destination import Destination
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import AddrReg, Mask, Pointer, Reg, UnalignReg
from tests.support import compile_vf

vf = pl.Vf
# These two stand for a loop, and a pass replaces them.
OF_A_LOOP = ("vf.lanes", "vf._mask_of_trip")
OPERATIONS = {name[3:]: op for name, op in OPS.items() if name.startswith("vf.") and name not in OF_A_LOOP}
# Two options at once are tried on these only.
SAMPLES = (pl.DT_FP16, pl.DT_INT64)


class Offers:
    """The values of each kind, inside a vector function that is being built."""

    def __init__(self, tile, number):
        self.tiles = {dtype: tile.cast(dtype) for dtype in pl.DataType}
        self.registers = {dtype: vf.load_align(tile, 0) for dtype, tile in self.tiles.items()}
        self.others = {
            Mask: [vf.create_mask()],
            UnalignReg: [vf.load_unalign_init(), vf.unalign_reg_for_store()],
            AddrReg: [vf.create_addr_reg(8)],
            Scalar: [1, number],
            RunTimeInteger: [8, number],
            NoneType: [None],
            bool: [False, True],
            int: [1],
        }

    def of(self, cls, dtype):
        if issubclass(cls, Enum) and cls is not pl.DataType:
            return list(cls)
        typed = {Reg: self.registers[dtype], Pointer: self.tiles[dtype], pl.DataType: dtype}
        return [typed[cls]] if cls in typed else self.others[cls]

    def for_kind(self, kind, dtype):
        return [value for cls in kind.classes for value in self.of(cls, dtype)]


def attempt(name, offers, arguments, result=None):
    """Whether the call is accepted."""
    block = builder().block
    length = len(block)
    if OPERATIONS[name].accumulates:
        arguments = arguments | {"destination": Destination(("total",), (offers.registers[result],))}
    try:
        getattr(vf, name)(**arguments)
    except PyptoProError:
        del block[length:]
        return False
    if name == "squeeze":  # two in a row would hang the core
        vf.squeeze_store_unalign(offers.tiles[pl.DT_FP32], offers.registers[pl.DT_FP32], offers.others[UnalignReg][1])
    return True


def combinations(choices):
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def offer_rows(name, op, offers):
    """Each row of its dtype table, with every combination of options."""
    for row in op.rows:
        result = next((cell.dtype for key, cell in row.cells.items() if key in op.results), None)
        lanes = next((cell.dtype for cell in row.cells.values() if cell.dtype), pl.DT_FP32)
        choices = {}
        for parameter, kind in op.kinds.items():
            if parameter == "dtype":
                choices[parameter] = row.options.get("dtype") or op.options.get("dtype") or [result]
            elif cell := row.cells.get(parameter):
                classes = kind.classes if cell.cls is object else [cell.cls, *[NoneType] * cell.optional]
                choices[parameter] = [value for cls in classes for value in offers.of(cls, cell.dtype or lanes)]
            else:
                values = row.options.get(parameter) or op.options.get(parameter) or offers.for_kind(kind, lanes)
                choices[parameter] = values
        for arguments in combinations(choices):
            attempt(name, offers, arguments, result)


def offer_kinds(name, op, offers):
    """A macro has no table, so it gets every dtype and kind of operand, with each option and each pair of options."""
    named = [p.name for p in op.signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    operands = [key for key in named if key in op.operands or {Reg, Mask, AddrReg} & set(op.kinds[key].classes)]
    for dtype in pl.DataType:
        options = [
            {key: value}
            for key in named
            if key not in operands
            for value in offers.for_kind(op.kinds[key], dtype)
            if value is not None and value is not op.signature.parameters[key].default
        ]
        pairs = [a | b for a, b in itertools.combinations(options, 2) if a.keys() != b.keys() and dtype in SAMPLES]
        for given in combinations({key: offers.for_kind(op.kinds[key], dtype) for key in operands}):
            accepted = [attempt(name, offers, given | option) for option in [{}, *options]]
            for pair in pairs if any(accepted) else ():
                attempt(name, offers, given | pair)


@vector_macro()
def _offer_everything(name: str, tile: Pointer, number: Scalar) -> None:
    offers, op = Offers(tile, number), OPERATIONS[name]
    for dtype in pl.DataType if name == "create_addr_reg" else ():
        vf.create_addr_reg(number, dtype=dtype)
    (offer_rows if op.forms else offer_kinds)(name, op, offers)
    builder().block[:] = without_repeats(builder().block)


def without_repeats(block):
    """Of equal calls one is enough, unless the others' results are used or they end a squeeze."""
    used = set(ir.variables(*(statement.value for statement in block)))
    kept = {}
    for statement in block:
        is_needed = used.intersection(statement.targets) or statement.value.op == "vf.squeeze_store_unalign"
        types = tuple(target.type for target in statement.targets)
        kept.setdefault(
            id(statement) if is_needed else (statement.value, *statement.value.options.items(), types), statement
        )
    return list(kept.values())


def compile_everything_of(name):
    @pl.vector_function
    def everything(tile):
        for _ in pl.range(2):
            _offer_everything(name, tile, tile.valid_shape[1])

    with collect():  # many of the combinations are legal, but unwise
        return compile_vf(everything, pl.DT_FP32)


def test_every_form_dtype_and_option_of_every_operation_compiles():
    kernels = [compile_everything_of(name) for name in OPERATIONS if not name.startswith("_")]

    for compiled in kernels:  # tests/signatures checks the same text for the device
        cpu_build.load(compiled.source, timeout=600)

    assert len(kernels) == 87 + 6  # upstream's, and the short forms
    assert unreached([statement for compiled in kernels for statement in compiled.ir.functions[0].body]) == []


def unreached(statements):
    """The forms that no call uses, and the values of options that none has."""
    used = set()
    for statement in ir.walk(statements):
        call = getattr(statement, "value", None)
        if isinstance(call, ir.Call) and call.op.startswith("vf."):
            op = OPS[call.op]
            used.add(op.form_for(op.arguments(call) | dict(zip(op.results, statement.targets, strict=True))))
            constants = {option: given for option, given in call.options.items() if isinstance(given, ir.Const)}
            used.update((op, option, given.value) for option, given in constants.items())
    primitives = [op for name, op in OPERATIONS.items() if op.forms and name != "_axis"]
    # An expansion leaves only the calls that it is made of.
    used.update(form for op in primitives for form in op.forms if isinstance(form, Expansion))
    primitives = [op for op in primitives if not all(isinstance(form, Expansion) for form in op.forms)]
    forms = [(op.name, number) for op in primitives for number, form in enumerate(op.forms) if form not in used]
    options = [(op, option, value) for op in primitives for option, values in op.options.items() for value in values]
    return forms + [(op.name, *choice) for op, *choice in options if (op, *choice) not in used]
