"""pdb, on the frames of a halted kernel.

Nothing is traced: the commands that go on only say where to stop next. Only what the pdb of Python 3.10 to 3.14 has in
common is used.
"""

from __future__ import annotations

import contextlib
import inspect
import pdb
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType, TracebackType

from pypto_pro.core.diagnostics import Span
from pypto_pro.staging.probes import Statement


@dataclass(frozen=True)
class Stop:
    frames: list[tuple[FrameType, Statement]]
    """The kernel's comes first."""
    launcher: FrameType
    """The user's code that has launched it."""
    place: str
    """The block, the core and any thread."""
    block: int
    header: str
    pending: Callable[[], list[str]]


class Prompt(pdb.Pdb):
    """For one launch. The breakpoints that `b` sets outlive it, as they do any pdb."""

    def __init__(self) -> None:
        super().__init__(nosigint=True)  # between stops, Ctrl-C ends the launch as usual
        self.reset()
        self.step_ends_at: Callable[[Statement], bool] | None = None
        self.only_block: int | None = None
        self.is_detached = False
        self._displayed: dict[Span | None, dict[str, str]] = {}
        """For each inlined call, the expressions to display, and how they last looked."""

    def stop_at(self, stop: Stop) -> None:
        """Take commands until one goes on."""
        self._stop = stop
        self.step_ends_at = None
        self.prompt = f"[{stop.place}] (Pdb) "
        with _terminal():
            self.stdout = sys.stdout
            if stop.header:
                self.message(stop.header)
            self.user_line(stop.frames[-1][0])

    def get_stack(self, f: FrameType | None, t: TracebackType | None) -> tuple[list[tuple[FrameType, int]], int]:
        frames = [self._stop.launcher, *(frame for frame, _ in self._stop.frames)]
        return [(frame, frame.f_lineno) for frame in frames], len(frames) - 1

    def set_step(self) -> None:
        self.step_ends_at = lambda statement: True

    def set_next(self, frame: FrameType) -> None:
        calls = self._calls_down_to(frame)
        self.step_ends_at = lambda statement: statement.span.caller in calls

    def set_return(self, frame: FrameType) -> None:
        calls = self._calls_down_to(frame)[:-1]
        self.step_ends_at = lambda statement: statement.span.caller in calls

    def set_until(self, frame: FrameType, lineno: int | None = None) -> None:
        calls = self._calls_down_to(frame)
        first_line = frame.f_lineno + 1 if lineno is None else lineno

        def ends_at(statement: Statement) -> bool:
            call = statement.span.caller
            return call in calls[:-1] or (call in calls and statement.span.line >= first_line)

        self.step_ends_at = ends_at

    def set_continue(self) -> None:
        self.step_ends_at = None

    def set_quit(self) -> None:
        self.quitting = True

    def do_stay(self, arg: str) -> None:
        """stay [block | off]

        From now on, stop only in that block: by default, the one that has stopped.
        """
        if arg == "off":
            self.only_block = None
            self.message("Stopping in every block")
        elif arg == "" or arg.isdecimal():
            self.only_block = int(arg) if arg else self._stop.block
            self.message(f"Stopping only in block {self.only_block}")
        else:
            self.error("stay takes the number of a block, or off")

    def do_detach(self, arg: str) -> bool:
        """detach

        Run the rest of this launch without stopping.
        """
        self.is_detached = True
        return True

    def do_pipes(self, arg: str) -> None:
        """pipes

        Show the flags, waits and locks that are pending on each pipe of this block's cores.
        """
        self.message("\n".join(self._stop.pending()) or "No pipe has a pending flag or lock")

    def do_jump(self, arg: str) -> None:
        """j(ump) does not work in a kernel."""
        self.error("a kernel is compiled, so it cannot jump to another line")

    do_j = do_jump

    def do_args(self, arg: str) -> None:
        """a(rgs)

        Print the arguments of the current function.
        """
        statement = self._selected()
        if statement is None:
            super().do_args(arg)
            return
        for name in inspect.signature(statement.function).parameters:
            self.message(f"{name} = {self._shown(name)}")

    do_a = do_args

    # pdb's own displays go by frame, of which each stop makes new ones, and cannot compare arrays.
    def do_display(self, arg: str) -> None:
        """display [expression]

        Show the expression whenever it has changed at a stop in the current function. Without one, list them all.
        """
        displayed = self._displays_here()
        for expression in [arg] if arg else list(displayed):
            displayed[expression] = self._shown(expression)
            self.message(f"display {expression}: {displayed[expression]}")

    def do_undisplay(self, arg: str) -> None:
        """undisplay [expression]

        Stop displaying the expression in the current function. Without one, stop them all.
        """
        displayed = self._displays_here()
        if not arg:
            displayed.clear()
        elif displayed.pop(arg, None) is None:
            self.error(f"not displaying {arg}")

    def print_stack_entry(self, frame_lineno: tuple[FrameType, int], prompt_prefix: str = "\n-> ") -> None:
        super().print_stack_entry(frame_lineno, prompt_prefix)
        if frame_lineno[0] is not self.curframe:
            return
        for expression, before in self._displays_here().items():
            if self._shown(expression) != before:
                self.do_display(expression)

    def _calls_down_to(self, frame: FrameType) -> list[Span | None]:
        """The call of each function from the kernel to that frame's. There are none for the launcher's frame."""
        calls = []
        for each, statement in self._stop.frames:
            calls.append(statement.span.caller)
            if each is frame:
                return calls
        return []

    def _selected(self) -> Statement | None:
        return next((statement for frame, statement in self._stop.frames if frame is self.curframe), None)

    def _displays_here(self) -> dict[str, str]:
        statement = self._selected()
        return self._displayed.setdefault(statement.span.caller, {}) if statement else {}

    def _shown(self, expression: str) -> str:
        assert self.curframe
        try:
            return repr(eval(expression, self.curframe.f_globals, self.curframe.f_locals))
        except Exception as problem:
            return f"** raised {type(problem).__name__}: {problem} **"


def _terminal() -> contextlib.AbstractContextManager[object]:
    """pytest has taken the terminal, and must give it back for as long as the prompt lasts."""
    plugin = sys.modules.get("pypto_pro_entry.pytest_plugin")
    return plugin.terminal() if plugin else contextlib.nullcontext()
