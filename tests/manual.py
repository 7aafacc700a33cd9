"""Follows a page of the manual as a reader would. CONTRIBUTING.md says what each kind of block means."""

import bdb
import contextlib
import html
import io
import os
import re
import shlex
import subprocess
import sys
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from pypto_pro._errors import KernelWarning, PyptoProError
from pypto_pro.runtime.jit import observing
from pypto_pro.tools import cli
from tests.terminal import PROMPT, Keyboard

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(
    r"^<!-- setup\n(?P<setup>.*?)^-->"
    r"|^(?:<!-- from (?P<origin>\S+) -->\n)?(?P<indent> *)```(?P<language>[^\n]*)\n(?P<text>.*?)^(?P=indent)```",
    re.MULTILINE | re.DOTALL,
)
_FILE = re.compile(r"(?:#|---) (\w+\.py)\n")
_NOT_RUN = {"text", "bash", "sh", "diff", "c", "cpp", "cmake", "json", "toml", "yaml"}


@dataclass
class Block:
    line: int
    language: str
    text: str
    origin: str | None
    output: str = ""
    """The text block that comes straight after it."""


def blocks(page):
    found, end = [], 0
    for match in _BLOCK.finditer(page):
        line = page.count("\n", 0, match.start()) + 1
        text = textwrap.dedent(match["setup"] or match["text"])
        if match["language"] == "text" and found and not page[end : match.start()].strip():
            found[-1].output = text
        found.append(Block(line, "python" if match["setup"] else match["language"], text, match["origin"]))
        end = match.end()
    return found


def words(page):
    """The text of an HTML page."""
    return " ".join(html.unescape(re.sub(r"(?s)<script>.*?</script>|<[^>]*>", " ", page)).split())


class Reader:
    """Works in the current folder."""

    def __init__(self):
        self.names = {"__name__": "__main__"}
        self.waiting = set()
        """Files that have been written, and that no command has named since."""

    def follow(self, page):
        for block in blocks(page):
            try:
                self._take(block)
            except Exception as failure:
                raise AssertionError(f"the {block.language} block on line {block.line}: {failure}") from failure
        assert not self.waiting, f"no command runs {sorted(self.waiting)}"

    def _take(self, block):
        file = _FILE.match(block.text)
        if block.origin:
            _assert_excerpt(block.text, block.origin)
        elif block.language == "python" and file:
            self._write(file[1], block.text)
        elif block.language == "diff" and file:
            self._write(file[1], _patched(Path(file[1]).read_text(encoding="utf-8"), block.text[file.end() :]))
        elif block.language == "python":
            _assert_shows(block.output, self._run(block))
        elif block.language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE):
                self.waiting -= set(shlex.split(command, comments=True))
                typed = [answer for _, answer in PROMPT.findall(shown)]
                _assert_shows(shown, _command(command, typed))
        else:
            assert block.language in _NOT_RUN, "no test knows this language"

    def _write(self, name, text):
        assert name not in self.waiting, f"no command has run the last version of {name}"
        Path(name).write_text(text, encoding="utf-8")
        self.waiting.add(name)

    def _run(self, block):
        path = Path(f"line_{block.line}.py").absolute()
        path.write_text(block.text, encoding="utf-8")
        kernels = []
        with observing(kernels.append), contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(block.text, path, "exec"), self.names)
        for kernel in kernels:
            if not kernel.variants():
                _compile(kernel)
        return output.getvalue()


def _compile(kernel):
    """A kernel that needs a key, dtypes or shapes has to be launched by its page."""
    try:
        kernel.compile_for()
    except PyptoProError as failure:
        raise AssertionError(f"{kernel.__name__} is not launched, and does not compile: {failure}") from failure


def _patched(text, diff):
    """Hunks are parted by `@@`, and each must fit in just one place."""
    for hunk in re.split(r"^@@\n", diff, flags=re.MULTILINE):
        old, new = ("".join(f"{line[1:]}\n" for line in hunk.splitlines() if line[:1] != other) for other in "+-")
        assert text.count(old) == 1, f"these lines are not in just one place:\n{old}"
        text = text.replace(old, new)
    return text


def _command(line, typed):
    """What a terminal would show. `typed` are the answers to a debugger's prompts."""
    program, *arguments = shlex.split(line, comments=True)
    variables = {"PYPTO_PRO_MODE": "checked"}
    while "=" in program:
        variables.update([program.split("=", 1)])
        program, *arguments = arguments
    with mock.patch.dict(os.environ, variables):
        if program == "pytest":
            command = [sys.executable, "-m", "pytest", *arguments]
            return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        assert program == "pypto-pro", f"no test can run {program}"
        with _as_a_process() as output, mock.patch.object(sys, "stdin", Keyboard(typed)):
            status = cli.main(arguments)
    text = output.getvalue()
    assert not status or typed[-1:] == ["q"] or "error[" in text or "Traceback" in text, f"it fails:\n{text}"
    return text


@contextlib.contextmanager
def _as_a_process():
    """Undoes what the command line does to its interpreter, and forgets the modules of the current folder."""
    output, main = io.StringIO(), sys.modules["__main__"]

    def show(message, category, filename, lineno, file=None, line=None):
        output.write(warnings.formatwarning(message, category, filename, lineno, line))

    with (
        warnings.catch_warnings(),
        mock.patch.multiple(warnings, showwarning=show, formatwarning=warnings.formatwarning),
        mock.patch.multiple(sys, stdout=output, stderr=output, argv=sys.argv, path=[*sys.path]),
    ):
        warnings.simplefilter("default", KernelWarning)
        before = set(sys.modules)
        try:
            yield output
        finally:
            sys.modules["__main__"] = main
            bdb.Breakpoint.clearBreakpoints()
            for name in set(sys.modules) - before:
                if str(vars(sys.modules[name]).get("__file__")).startswith(os.getcwd()):
                    del sys.modules[name]


def _assert_shows(shown, actual):
    """`...` stands for any text, but never for a diagnostic."""
    pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
    same_findings = re.findall(r"(?:error|warning)\[", shown) == re.findall(r"(?:error|warning)\[", actual)
    same_end = ("Traceback" in shown) == ("Traceback" in actual)
    assert re.fullmatch(pattern, actual.strip(), re.DOTALL) and same_findings and same_end, f"it shows:\n{actual}"


def _assert_excerpt(text, origin):
    """From a file of the repository, or from a page that a command has written. Spacing does not count."""
    source = words(Path(origin).read_text("utf-8")) if origin.endswith(".html") else (ROOT / origin).read_text("utf-8")
    pattern = ".*".join(r"\s+".join(map(re.escape, part.split())) for part in text.split("..."))
    assert re.search(pattern, source, re.DOTALL), f"it is not in {origin}, which ends:\n{source[-1500:]}"
