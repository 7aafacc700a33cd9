"""A function's source, taken when it is decorated and parsed when it is first compiled."""

from __future__ import annotations
import __future__

import ast
import builtins
import contextlib
import functools
import inspect
import linecache
import os
import re
import sys
import warnings
import zipimport
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType, FrameType, FunctionType
from typing import Any

from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.diagnostics import NOWHERE, Span
from pypto_pro.core.marks import is_library

_KEPT_VERSIONS = 4


class Definition:
    """A Python function, its text, and the names that it can see."""

    def __init__(self, function: FunctionType):
        self.function = function
        self.name = function.__name__
        self._code = function.__code__
        self._cells = dict(zip(self._code.co_freevars, function.__closure__ or (), strict=True))
        self._locals = _annotation_locals(self._code, self.signature())
        self._versions = _read(function)

    @functools.cached_property
    def node(self) -> ast.FunctionDef:
        node = self._text.functions[self._code.co_firstlineno, self._code.co_name]
        if isinstance(node, ast.AsyncFunctionDef):
            raise error("unsupported-python", self.span(node), f"{self.name} cannot be async", "use a plain def")
        return node

    def signature(self) -> inspect.Signature:
        """With the defaults that the function has now."""
        if sys.version_info >= (3, 14):
            from annotationlib import Format

            # Annotations are lazy, and may name what is defined later or only for type checkers.
            try:
                return inspect.signature(self.function)
            except NameError:
                return inspect.signature(self.function, annotation_format=Format.STRING)
        return inspect.signature(self.function)

    @property
    def place(self) -> Span:
        """The line of its `def`."""
        return self.span(self.node)

    def span(self, node: Any, caller: Span | None = None) -> Span:
        """Where `node` is, cut to its first line. In our library, that is the user's call."""
        if caller and is_library(self.function):
            return replace(caller, in_library=self._own_span(node, caller.in_library))
        return self._own_span(node, caller)

    def _own_span(self, node: Any, caller: Span | None) -> Span:
        text = self._text.lines[node.lineno - 1]
        start = _column(text, node.col_offset)
        end = _column(text, node.end_col_offset) if node.end_lineno == node.lineno else len(text.rstrip())
        return Span(self._code.co_filename, node.lineno, start, end, text, caller)

    def lines_with(self, text: str) -> list[Span]:
        """The lines of the function that hold `text`."""
        first, last = self.node.lineno, self.node.end_lineno
        lines = enumerate(self._text.lines[first - 1 : last], first)
        return [Span(self._code.co_filename, number, text=line) for number, line in lines if text in line]

    def lookup(self, name: str) -> object:
        """What `name` means outside the function now. Raises KeyError if it means nothing."""
        cell = self._cells.get(name)
        if cell is not None:
            try:
                return cell.cell_contents
            except ValueError:  # not assigned yet
                raise KeyError(name) from None
        if name in self._locals:
            return self._locals[name]
        module = self.function.__globals__
        return module[name] if name in module else vars(builtins)[name]

    def enclosed(self) -> dict[str, object]:
        """The closure variables that have a value now."""
        values = {}
        for name in self._cells:
            with contextlib.suppress(KeyError):
                values[name] = self.lookup(name)
        return values

    def names(self) -> set[str]:
        return {*self._cells, *self._locals, *self.function.__globals__, *vars(builtins)}

    def evaluate(self, annotation: object) -> object:
        """The value of an annotation that may be a string. Raises whatever its evaluation raises."""
        seen = set()
        while isinstance(annotation, str) and annotation not in seen:
            seen.add(annotation)
            scope = {}
            for name in _words(annotation):
                with contextlib.suppress(KeyError):
                    scope[name] = self._locals[name] if name in self._locals else self.lookup(name)
            annotation = eval(annotation.strip(), scope)
        return annotation

    @functools.cached_property
    def _text(self) -> _Text:
        code = self._code
        # An import hook such as pytest's rewrites code, which then equals that of no text.
        loader = self.function.__globals__.get("__loader__")
        comparable = loader is None or type(loader) is SourceFileLoader
        holding = [text for text in self._versions if (code.co_firstlineno, code.co_name) in text.functions]
        for text in holding:
            if text.stamp is None or (len(holding) == 1 and not comparable) or text.compiles_to(code):
                return text
        raise self._no_source()

    def _no_source(self) -> PyptoProError:
        code = self._code
        span = Span(code.co_filename, code.co_firstlineno)
        if code.co_name == "<lambda>":
            return error("no-source", span, "a lambda cannot be compiled", "write it with def")
        if self._versions and (line := self._versions[0].undecodable_line()):
            message = "this line is not valid UTF-8, and the file names no other encoding"
            advice = "save the file as UTF-8, or name its encoding on the first line, as in `# coding: gbk`"
            return error("no-source", Span(code.co_filename, line), message, advice)
        if any(text.stamp for text in self._versions):
            message = f"the source of {self.name} has changed since Python read it"
            return error("no-source", span, message, "restart the program, or reload the module")
        advice = "define it in a file or a notebook cell: exec and the plain prompt keep no source"
        return error("no-source", span, f"the source of {self.name} is not available", advice)


def capture(function: Callable[..., Any]) -> Definition:
    """The definition of `function`, or of the function that it wraps. Missing source is an error only when needed."""
    plain = inspect.unwrap(function)
    if not isinstance(plain, FunctionType):
        raise error("no-source", NOWHERE, f"{function!r} is not a Python function", "write it with def")
    # Kept on the function, so that the two are freed together. A reloader may have replaced its code.
    known: Definition | None = plain.__dict__.get("_pypto_definition")
    if known is None or known.function is not plain or known._code is not plain.__code__:
        known = plain.__dict__["_pypto_definition"] = Definition(plain)
    return known


def has_wrapper(function: object) -> bool:
    """Whether `capture` looks through a decorator of the user's, whose code is then never run."""
    while inner := getattr(function, "__wrapped__", None):
        if not type(function).__module__.startswith("pypto_pro."):
            return True
        function = inner
    return False


class _Text:
    """One version of a file or a cell. `stamp` identifies a version on disk."""

    def __init__(self, content: bytes | str, stamp: tuple[int, int, int] | None = None):
        self.content, self.stamp = content, stamp
        self._codes: dict[int, set[CodeType]] = {}

    @functools.cached_property
    def lines(self) -> list[str]:
        # Not splitlines, which also breaks at form feeds.
        return (self.content if isinstance(self.content, str) else decode_source(self.content)).split("\n")

    def undecodable_line(self) -> int | None:
        """An import lets such a line pass if the bad bytes are in a comment."""
        try:
            _ = self.lines
        except UnicodeDecodeError as problem:
            return problem.object.count(b"\n", 0, problem.start) + 1
        except SyntaxError:  # where a coding line may stand
            return 1
        return None

    @functools.cached_property
    def functions(self) -> dict[tuple[int, str], ast.FunctionDef | ast.AsyncFunctionDef]:
        """By first line, which is that of the first decorator, and name."""
        tree = self._compile(ast.PyCF_ONLY_AST)
        nodes = _functions(tree.body) if tree else ()
        return {((node.decorator_list[0] if node.decorator_list else node).lineno, node.name): node for node in nodes}

    def compiles_to(self, code: CodeType) -> bool:
        flags = code.co_flags & __future__.annotations.compiler_flag
        if flags not in self._codes:
            module = self._compile(flags)
            self._codes[flags] = set(_nested_codes(_without_positions(module))) if module else set()
        return _without_positions(code) in self._codes[flags]

    def _compile(self, flags: int) -> Any:
        with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError):
            warnings.simplefilter("ignore")  # Python gave them when it read the file
            return compile("\n".join(self.lines), "<source>", "exec", flags, dont_inherit=True)
        return None


_files: dict[str, tuple[_Text, ...]] = {}


def _read(function: FunctionType) -> tuple[_Text, ...]:
    """The versions of the function's file that we have seen, the present one first."""
    file = function.__code__.co_filename
    known = _files.get(file, ())
    try:
        text = _present(function, known[0] if known else None)
    except (OSError, ValueError):
        return known
    if not known or text.content != known[0].content:
        known = _files[file] = (text, *known)[:_KEPT_VERSIONS]
    return known


def _present(function: FunctionType, last: _Text | None) -> _Text:
    file = function.__code__.co_filename
    loader = function.__globals__.get("__loader__")
    if isinstance(loader, zipimport.zipimporter):
        return _Text(loader.get_data(file))  # its get_source knows no coding lines
    entry: tuple[Any, ...] = linecache.cache.get(file, ())
    is_cell = len(entry) == 4 and entry[1] is None  # registered with no time of modification
    if is_cell or not os.path.isfile(file):
        lines, _ = inspect.findsource(function)
        return _Text("".join(lines))
    status = os.stat(file)
    stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    if last and last.stamp == stamp:
        return last
    with open(file, "rb") as stream:
        return _Text(stream.read(), stamp)


def _functions(nodes: Iterable[ast.AST]) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield node
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(node, block, ())


def _nested_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested_codes(constant)


def _without_positions(code: CodeType) -> CodeType:
    """Cached bytecode has columns or not, as the Python that wrote it was set up."""
    constants = tuple(_without_positions(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_linetable=b"", co_consts=constants)


def _annotation_locals(inner: CodeType, signature: inspect.Signature) -> dict[str, object]:
    """The enclosing locals that string annotations name. Python makes no closure for them."""
    annotations = [parameter.annotation for parameter in signature.parameters.values()]
    wanted = {word for text in annotations if isinstance(text, str) for word in _words(text)}
    found: dict[str, object] = {}
    frame: FrameType | None = sys._getframe() if wanted else None
    while frame:
        if any(constant is inner for constant in frame.f_code.co_consts):
            scope = frame.f_locals
            if scope is frame.f_globals:
                break
            found = {name: scope[name] for name in wanted if name in scope} | found
            inner = frame.f_code
        frame = frame.f_back
    return found


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*", text)


def _column(line: str, offset: int) -> int:
    """ast counts UTF-8 bytes."""
    return offset if line.isascii() else len(line.encode()[:offset].decode())
