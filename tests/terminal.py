"""Answers a debugger's prompts."""

import contextlib
import io
import re
import sys
from dataclasses import dataclass
from unittest import mock

PROMPT = re.compile(r"^\[([^]\n]*)\] \(Pdb\) (.*)\n", re.MULTILINE)
"""A kernel's prompt, with its place, and the command after it."""


class Keyboard(io.StringIO):
    """A stdin that echoes each line, as a terminal does."""

    def __init__(self, commands):
        super().__init__("".join(f"{command}\n" for command in commands))

    def readline(self, size=-1):
        line = super().readline(size)
        sys.stdout.write(line)
        return line


@dataclass
class Exchange:
    place: str
    command: str
    answer: str

    @property
    def line(self):
        """The source of the line at which the command has stopped."""
        return re.findall(r"^-> (.*)", self.answer, re.MULTILINE)[-1]


class Session:
    def __init__(self):
        self.screen = io.StringIO()

    @property
    def opening(self):
        """What is shown before the first prompt."""
        return Exchange("", "", PROMPT.split(self.screen.getvalue())[0])

    @property
    def exchanges(self):
        pieces = PROMPT.split(self.screen.getvalue())[1:]
        return [Exchange(*pieces[at : at + 2], pieces[at + 2].strip()) for at in range(0, len(pieces), 3)]

    @property
    def printed(self):
        """The answer to each `p`."""
        return [exchange.answer for exchange in self.exchanges if exchange.command.startswith("p ")]


@contextlib.contextmanager
def typing(*commands):
    """All the commands must be asked for. The breakpoints that they set end with the block."""
    import bdb

    session, keyboard = Session(), Keyboard(commands)
    try:
        with mock.patch.multiple(sys, stdin=keyboard, stdout=session.screen):
            yield session
    finally:
        bdb.Breakpoint.clearBreakpoints()
    assert not keyboard.read(), f"the debugger did not ask for every command:\n{session.screen.getvalue()}"
