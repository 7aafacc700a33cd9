"""The `pypto-pro` command."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import backend_cce
import pypto_pro
from pypto_pro._errors import InternalError, KernelWarning, PyptoProError
from pypto_pro.annotations import STATIC, Tensor
from pypto_pro.diagnostics import listing
from pypto_pro.dtypes import DataType
from pypto_pro.runtime.jit import Kernel, observers

_OUR_FOLDERS = tuple(package.__path__[0] + os.sep for package in (pypto_pro, backend_cce))


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    # What follows FILE belongs to the program, `--` and `--help` included.
    ours = arguments[:2] if arguments[:1] == ["run"] else arguments
    parser = _parser()
    options = parser.parse_args(ours)
    try:
        source = Path(options.file).read_bytes()
    except OSError as cause:
        parser.exit(2, f"pypto-pro: cannot read {options.file}: {cause.strerror}\n")
    _show_diagnostics_alone()
    try:
        if options.command != "run":
            return _compile_all(source, options)
        _execute(source, "__main__", [options.file, *arguments[2:]])
    except (Exception, KeyboardInterrupt) as failure:
        _report(failure)
        return 130 if isinstance(failure, KeyboardInterrupt) else 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pypto-pro", description="Run or inspect Ascend 950 kernels without an NPU.")
    parser.add_argument("--version", action="version", version=f"pypto-pro {pypto_pro.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="run a program on the CPU target, with an emulated npu device")
    run.add_argument("file", metavar="FILE")
    run.add_argument("arguments", metavar="ARGS", nargs="*", default=[], help="passed to the program")
    dump = commands.add_parser("dump", help="print the C++ of each kernel that a file defines when it is imported")
    dump.add_argument("--ir", action="store_true", help="print IR instead of C++")
    _add_choices(dump)
    _add_choices(commands.add_parser("build", help="compile those kernels with bisheng, which needs CANN but no NPU"))
    return parser


def _add_choices(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE")
    command.add_argument("--kernel", metavar="NAME", action="append", default=[], help="take only this kernel")
    for flag, example, parse, meaning in (
        ("--shape", "x=64x128", _shape, "the shape of a tensor that has STATIC axes"),
        ("--dtype", "x=fp16", _dtype, "the dtype of a parameter that jit(datatype=) names"),
        ("--key", "Field=1", lambda text: int(text, 0), "the value of a tiling key field"),
    ):
        read = _named(parse, example)
        command.add_argument(flag, metavar=example, type=read, action="append", default=[], help=meaning)


def _named(parse: Callable[[str], object], example: str) -> Callable[[str], tuple[str, object]]:
    def read(text: str) -> tuple[str, object]:
        try:
            name, value = text.split("=")
            return name.strip(), parse(value.strip())
        except (ValueError, KeyError):
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}") from None

    return read


def _shape(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in re.split("[x,]", text.strip("[]()").rstrip(",")))


def _dtype(text: str) -> DataType:
    return DataType[text.upper().removeprefix("PL.").removeprefix("DT_")]


def _execute(source: bytes, name: str, argv: list[str]) -> None:
    """Run a file as `python FILE` would, as the module `name`, on the CPU target."""
    os.environ["PYPTO_PRO_TARGET"] = "cpu"  # which child processes inherit
    pypto_pro._follow_target()
    path = os.path.abspath(argv[0])
    sys.argv = argv
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__loader__ = path, SourceFileLoader(name, path)
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def _show_diagnostics_alone() -> None:
    """A diagnostic has its own place and source line, which Python would print a second time."""
    standard = warnings.formatwarning

    def format_warning(message: Warning | str, *details: Any, **keywords: Any) -> str:
        return f"{message}\n" if isinstance(message, KernelWarning) else standard(message, *details, **keywords)

    warnings.formatwarning = format_warning


def _report(failure: BaseException) -> None:
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    if isinstance(failure, PyptoProError | KernelWarning) and not isinstance(failure, InternalError):
        frames = traceback.extract_tb(failure.__traceback__)
        if theirs := [frame for frame in frames if not frame.filename.startswith(_OUR_FOLDERS)]:
            print(
                "Traceback (most recent call last):\n", *traceback.format_list(theirs), sep="", end="", file=sys.stderr
            )
        print(failure, file=sys.stderr)
        return
    trace = failure.__traceback__
    while trace and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    sys.excepthook(type(failure), failure.with_traceback(trace), trace)


class _Flag(NamedTuple):
    """A value that a launch would supply, and the flag that supplies it here."""

    option: str
    name: str


def _compile_all(source: bytes, options: argparse.Namespace) -> int:
    kernels = _defined_kernels(source, options.file)
    chosen = [kernel for kernel in kernels if not options.kernel or _names(kernel) & set(options.kernel)]
    given = {
        _Flag(option, name): value for option in ("shape", "dtype", "key") for name, value in vars(options)[option]
    }
    if not kernels:
        return _fail(f"{options.file} defines no kernel when it is imported")
    if unknown := set(options.kernel).difference(*map(_names, kernels)):
        known = listing((kernel.__name__ for kernel in kernels), "and")
        return _fail(f"{options.file} has no kernel {listing(sorted(unknown))}; it has {known}")
    unused, printed, failed = set(given), 0, False
    for kernel in chosen:
        try:
            flags = _flags(kernel)
            unused -= flags.keys()
            if missing := [f"--{f.option} {f.name}=..." for f, needed in flags.items() if needed and f not in given]:
                print(f"pypto-pro: skipped {kernel.__name__}, which needs {' '.join(missing)}", file=sys.stderr)
                continue
            print(_output(kernel, given, options))
            printed += 1
        except PyptoProError as failure:
            _report(failure)
            failed = True
    if unused and not failed:
        return _fail(f"no kernel takes {listing(f'--{flag.option} {flag.name}' for flag in sorted(unused))}")
    return int(failed or not printed)


def _defined_kernels(source: bytes, file: str) -> list[Kernel]:
    """Those that the file's own code makes, through factories too, but not those of modules that it imports."""
    kernels: list[Kernel] = []
    name = Path(file).stem
    name = name if name.isidentifier() and name not in sys.modules else "__pypto_dump__"

    def observe(kernel: Kernel) -> None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        if frame and frame.f_globals.get("__name__") == name:
            kernels.append(kernel)

    observers.append(observe)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            _execute(source, name, [file])
    except SystemExit as request:  # a script with no `__main__` guard
        if request.code:
            raise
    finally:
        observers.remove(observe)
    return kernels


def _names(kernel: Kernel) -> set[str | None]:
    return {kernel.__name__, kernel.options.name}


def _tensors(kernel: Kernel) -> dict[str, Tensor]:
    return {name: declared for name, declared in kernel.binder.declared.items() if isinstance(declared, Tensor)}


def _flags(kernel: Kernel) -> dict[_Flag, bool]:
    """The flags that a kernel takes, and whether it needs each."""
    key, aliases = kernel.options.tiling_key, kernel.options.datatype or {}
    return {
        **{_Flag("shape", name): STATIC in t.shape or ... in t.shape for name, t in _tensors(kernel).items()},
        **{_Flag("dtype", name): True for name in aliases},
        **{_Flag("key", name): True for name in (key.fields if key else ())},
    }


def _output(kernel: Kernel, given: dict[_Flag, Any], options: argparse.Namespace) -> str:
    from pypto_pro.ir.text import to_text  # late, so that `run` starts quickly
    from pypto_pro.runtime.npu import build

    def values(option: str) -> dict[str, Any]:
        return {flag.name: given.get(flag) for flag in _flags(kernel) if flag.option == option}

    compiled = kernel.compile_for(values("shape"), values("key"), values("dtype"))
    if options.command == "build":
        return f"{kernel.__name__}: {build(compiled.source, kernel.options.compile_timeout)}"
    return to_text(compiled.ir) if options.ir else compiled.source.text


def _fail(message: str) -> int:
    print(f"pypto-pro: {message}", file=sys.stderr)
    return 1
