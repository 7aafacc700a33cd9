"""Finds the kernels of a file, and takes from the command line what a launch would supply."""

from __future__ import annotations

import argparse
import ast
import contextlib
import itertools
import math
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from pypto_pro._errors import InternalError, PyptoProError, exception
from pypto_pro.core.annotations import Tensor
from pypto_pro.core.diagnostics import calling_line, listing
from pypto_pro.core.dtypes import DataType
from pypto_pro.runtime.arguments import has_static_axes
from pypto_pro.runtime.jit import Kernel, observing
from pypto_pro.runtime.specialization import spelt
from pypto_pro.tools.cli.messages import refuse, show_failure
from pypto_pro.tools.cli.running import execute, read
from pypto_pro.tuning.autotuned import without_untuned

if TYPE_CHECKING:
    from pypto_pro.compiler import Compiled

_OPTIONS = ("shape", "key", "dtype", "constexpr")
_MAX_DTYPE_COMBINATIONS = 32


class Choice(NamedTuple):
    """A kernel, and the arguments of its `compile_for`."""

    kernel: Kernel
    shapes: dict[str, Any]
    key: dict[str, Any]
    dtypes: dict[str, Any]
    constexprs: dict[str, Any]
    suffix: str = ""
    """Tells it from the kernel's other choices, where the flags leave a `pl.DTypeVar` open."""

    def compile(self) -> Compiled:
        return self.kernel.compile_for(self.shapes, self.key, self.dtypes, self.constexprs)

    def located(self, failure: PyptoProError) -> PyptoProError:
        """A bad flag is blamed on the launch, which here is a line of the `pypto-pro` script. The kernel says more."""
        script = calling_line()
        if isinstance(failure, InternalError) or all(each.span != script for each in failure.diagnostics):
            return failure
        span = self.kernel.signature.definition.place
        return exception([replace(each, span=span) if each.span == script else each for each in failure.diagnostics])


class _Flag(NamedTuple):
    """A value that a launch would supply, and the flag that supplies it here."""

    option: str
    name: str


def add_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE")
    command.add_argument("--kernel", metavar="NAME", action="append", default=[], help="take only this kernel")
    for flag, example, parse, meaning in (
        ("--shape", "x=64x128", _shape, "the shape of a tensor that has STATIC axes"),
        ("--dtype", "x=fp16", _dtype, "the dtype of a parameter that has a pl.DTypeVar, or that jit(datatype=) names"),
        ("--constexpr", "SIZE=4096", _constant, "the value of a pl.constexpr parameter"),
        ("--key", "Field=1", lambda text: int(text, 0), "the value of a tiling key field"),
    ):
        split = _assignment(parse, example)
        command.add_argument(flag, metavar=example, type=split, action="append", default=[], help=meaning)


def _assignment(parse: Callable[[str], object], example: str) -> Callable[[str], tuple[str, object]]:
    def split(text: str) -> tuple[str, object]:
        try:
            name, value = text.split("=")
            return name.strip(), parse(value.strip())
        except (ValueError, KeyError):
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}") from None

    return split


def _shape(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in re.split("[x,]", text.strip("[]()").rstrip(",")))


def _dtype(text: str) -> DataType:
    return DataType[text.upper().removeprefix("PL.").removeprefix("DT_")]


def _constant(text: str) -> object:
    if text.startswith(("pl.DT_", "DT_")):
        return _dtype(text)
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):  # a shell removes the quotes of a string
        return text


def choose(options: argparse.Namespace, needs_key: bool = True) -> list[Choice]:
    """The kernels that the command is about. One that lacks a flag is skipped, with a message."""
    kernels: list[Kernel] = []
    define(options.file, read(options.file), kernels)
    return choose_among(kernels, options, needs_key)


def choose_among(kernels: list[Kernel], options: argparse.Namespace, needs_key: bool = True) -> list[Choice]:
    if not kernels:
        refuse(f"{options.file} defines no kernel when it is imported")
    require_known(kernels, options)
    chosen = named(without_untuned(kernels), options.kernel)
    given = {_Flag(option, name): value for option in _OPTIONS for name, value in vars(options)[option]}
    if unused := set(given).difference(*map(_flags, chosen)):
        refuse(f"no kernel takes {listing(f'--{flag.option} {flag.name}' for flag in sorted(unused))}")
    choices = []
    for kernel in chosen:
        flags = _flags(kernel)
        needed = [flag for flag in flags if flags[flag] and (needs_key or flag.option != "key")]
        needed = [flag for flag in needed if not (flag.option == "constexpr" and flag.name in kernel.tuned)]
        if missing := [f"--{flag.option} {flag.name}=..." for flag in needed if flag not in given]:
            print(f"pypto-pro: skipped {kernel.__name__}, which needs {' '.join(missing)}", file=sys.stderr)
            continue
        shapes, key, dtypes = (
            {flag.name: given.get(flag) for flag in flags if flag.option == option}
            for option in ("shape", "key", "dtype")
        )
        constexprs = {flag.name: given[flag] for flag in flags if flag.option == "constexpr" and flag in given}
        choices += _for_each_dtype(Choice(kernel, shapes, key, dtypes, _with_tuned(kernel, constexprs)))
    return choices


def _with_tuned(kernel: Kernel, given: dict[str, Any]) -> dict[str, Any]:
    """Only a launch can tune a kernel, so its first configuration stands in."""
    assumed = {name: value for name, value in kernel.example_constexprs().items() if name not in given}
    if assumed:
        values = spelt(assumed)
        message = f"only a launch tunes {kernel.__name__}, so it gets {values} here; --constexpr gives other values"
        print(f"pypto-pro: {message}", file=sys.stderr)
    return assumed | given


def _for_each_dtype(choice: Choice) -> list[Choice]:
    """One for each combination of the `pl.DTypeVar`s that no flag has settled."""
    variables = choice.kernel.binder.dtype_variables
    settled = {variable.name for name, variable in variables.items() if choice.dtypes[name]}
    unsettled = {}
    for name, variable in variables.items():
        if variable.name not in settled:
            settled.add(variable.name)
            unsettled[name] = variable.dtypes
    count = math.prod(map(len, unsettled.values()))
    if not 0 < count <= _MAX_DTYPE_COMBINATIONS:
        flags = " ".join(f"--dtype {name}=..." for name in unsettled)
        print(f"pypto-pro: skipped {choice.kernel.__name__}, which needs {flags}", file=sys.stderr)
        return []
    choices = []
    for combination in itertools.product(*unsettled.values()):
        dtypes = choice.dtypes | dict(zip(unsettled, combination, strict=True))
        suffix = "".join(f"_{dtype.label}" for dtype in combination) if count > 1 else ""
        choices.append(choice._replace(dtypes=dtypes, suffix=suffix))
    return choices


def for_each(choices: list[Choice], action: Callable[[Choice], None]) -> int:
    """The exit status. A faulty kernel is reported, and does not stop the rest."""
    failed = not choices
    for choice in choices:
        try:
            action(choice)
        except PyptoProError as failure:
            show_failure(choice.located(failure))
            failed = True
    return int(failed)


def define(file: str, source: bytes, kernels: list[Kernel]) -> None:
    """Import the file, and add the kernels that its own code makes, through factories too, but not its imports'."""
    name = Path(file).stem
    name = name if name.isidentifier() and name not in sys.modules else "__pypto_dump__"

    def observe(kernel: Kernel) -> None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        if frame and frame.f_globals.get("__name__") == name:
            kernels.append(kernel)

    try:
        with observing(observe), contextlib.redirect_stdout(sys.stderr):
            execute(source, name, [file])
    except SystemExit as request:  # a script with no `__main__` guard
        if request.code:
            raise


def require_known(kernels: list[Kernel], options: argparse.Namespace) -> None:
    """Each `--kernel` must name one of these."""
    if unknown := set(options.kernel).difference(*map(_names, kernels)):
        known = listing((kernel.__name__ for kernel in kernels), "and") if kernels else "none"
        refuse(f"no such kernel: {options.file} has no kernel {listing(sorted(unknown))}; it has {known}")


def named(kernels: list[Kernel], wanted: list[str]) -> list[Kernel]:
    """Those that `--kernel` asks for, or all if it is not given."""
    return [kernel for kernel in kernels if not wanted or _names(kernel) & set(wanted)]


def _names(kernel: Kernel) -> set[str | None]:
    return {kernel.__name__, kernel.options.name}


def _tensors(kernel: Kernel) -> dict[str, Tensor]:
    return {name: declared for name, declared in kernel.binder.declared.items() if isinstance(declared, Tensor)}


def _flags(kernel: Kernel) -> dict[_Flag, bool]:
    """The flags that a kernel takes, and whether it needs each."""
    key, aliases = kernel.options.tiling_key, kernel.options.datatype or {}
    return {
        **{_Flag("shape", name): has_static_axes(tensor) for name, tensor in _tensors(kernel).items()},
        **{_Flag("dtype", name): False for name in kernel.binder.dtype_variables},
        **{_Flag("dtype", name): True for name in aliases},
        **{_Flag("constexpr", name): each.default is each.empty for name, each in kernel.binder.constexprs.items()},
        **{_Flag("key", name): True for name in (key.fields if key else ())},
    }
