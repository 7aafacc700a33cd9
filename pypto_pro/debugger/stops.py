"""Decides where a launch stops for the debugger."""

from __future__ import annotations

import bdb
import ctypes
import functools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from backend_cce.source import KernelSource
from pypto_pro.core.diagnostics import Diagnostic, calling_frame
from pypto_pro.core.machine import Core
from pypto_pro.debugger import frames, interface, switches
from pypto_pro.debugger.prompt import Prompt, Stop
from pypto_pro.debugger.values import Halted
from pypto_pro.runtime.report import report, would_raise
from pypto_pro.staging.probes import Statement


@dataclass(frozen=True)
class _Step:
    """A command such as `next`, which follows the core or the thread that it was given on."""

    ends_at: Callable[[Statement], bool]
    core: int
    block: int
    thread: int

    def follows(self, halted: Halted) -> bool:
        """Once its core has finished, it goes on to whichever runs next."""
        halt = halted.halt
        if (halt.core, halt.block) != (self.core, self.block):
            return not halted.model.pypto_is_running(self.core, self.block)
        return self.thread == halt.thread or interface.NONE in (self.thread, halt.thread)


class Stops:
    """For one launch. The model pauses at each probe for which `wanted` is set."""

    def __init__(self, source: KernelSource, wanted: ctypes.Array[ctypes.c_bool]):
        self._source, self._wanted = source, wanted
        self._statements = {number: probe for number, probe in source.probes.items() if isinstance(probe, Statement)}
        self._hook = switches.breakpoint_hook()
        self._launcher = calling_frame()
        self._prompt = Prompt()
        self._step: _Step | None = None
        self._choose_probes()

    def at_statement(self, halted: Halted) -> None:
        number = halted.halt.probe
        statement = self._statements[number]
        if self._prompt.only_block not in (None, halted.halt.block):
            return
        if statement.hook_arguments is not None and self._hook == "other":
            arguments, keywords = statement.hook_arguments
            hook = functools.partial(sys.breakpointhook, *arguments, **keywords)
            frames.call_from_frame(statement, statement.span.line, frames.variables(halted, number, statement), hook)

        is_breakpoint = statement.hook_arguments is not None and self._hook == "pdb"
        ends_step = self._step is not None and self._step.ends_at(statement) and self._step.follows(halted)
        if is_breakpoint or ends_step or self._hits_pdb_breakpoint(halted, number, statement):
            header = statement.hook_arguments[1].get("header") if statement.hook_arguments else None
            if self._stop(halted, number, statement.span.line, str(header or "")):
                raise bdb.BdbQuit

    def at_finding(self, halted: Halted, finding: Diagnostic) -> None:
        """Only if the launch is going to raise it. To quit raises it at once."""
        if self._prompt.is_detached or not would_raise(finding, self._source.span):
            return
        number, line = self._place_of(halted, finding)
        header = str(replace(finding, severity="error"))
        if self._stop(halted, number, line, header):
            report([finding], self._source.span)

    def _stop(self, halted: Halted, number: int, line: int, header: str) -> bool:
        """Returns whether the user has quit."""
        halt = halted.halt
        stack = []
        for each, statement in frames.call_chain(self._source.probes, number):
            names = frames.variables(halted, each, statement)
            frame = frames.make_frame(statement, line if each == number else statement.span.line, names)
            stack.append((frame, statement))
        thread = halt.thread if self._statements[number].in_thread else interface.NONE
        place = f"block {halt.block}, {self._core_name(0 if halt.is_cube else 1 + halt.subblock)}"
        if thread != interface.NONE:
            place += f", thread {thread}"

        stop = Stop(stack, self._launcher, place, halt.block, header, functools.partial(self._pending, halted))
        self._prompt.stop_at(stop)
        ends_at = self._prompt.step_ends_at
        self._step = _Step(ends_at, halt.core, halt.block, thread) if ends_at else None
        self._choose_probes()
        return self._prompt.quitting

    def _choose_probes(self) -> None:
        for number, statement in self._statements.items():
            is_wanted = (
                (statement.is_breakpoint and self._hook is not None)
                or (self._step is not None and self._step.ends_at(statement))
                or bool(self._pdb_breakpoints(statement))
            )
            self._wanted[number] = is_wanted and not self._prompt.is_detached

    def _pdb_breakpoints(self, statement: Statement) -> list[bdb.Breakpoint]:
        """Those that `b` has set on its line or on its function."""
        if not self._prompt.breaks:
            return []
        file, code = statement.span.file, statement.function.__code__
        lines = {statement.span.line, statement.first_line, code.co_firstlineno}
        found = [each for line in lines for each in self._prompt.get_breaks(file, line)]
        return [each for each in found if each.funcname or each.line == statement.span.line]

    def _hits_pdb_breakpoint(self, halted: Halted, number: int, statement: Statement) -> bool:
        """pdb tests the conditions and counts the hits. It is given only the names that it needs."""
        breakpoints = self._pdb_breakpoints(statement)
        if not breakpoints:
            return False
        mentioned = set(re.findall(r"\w+", " ".join(each.cond or "" for each in breakpoints)))
        names = frames.variables(halted, number, statement, only=mentioned)
        first_line = next((each.line for each in breakpoints if each.funcname), statement.first_line)
        frame = frames.make_frame(replace(statement, first_line=first_line), statement.span.line, names)
        return bool(self._prompt.break_here(frame))

    def _place_of(self, halted: Halted, finding: Diagnostic) -> tuple[int, int]:
        """The statement whose values explain a finding, and the line to show.

        A finding may blame an earlier line than the one that reveals it, and name that in a note. The one
        that was passed last wins.
        """
        candidates = []
        for span in (finding.span, *(note.span for note in finding.notes)):
            passed = [
                (statement.span.line, time, number)
                for number, statement in self._statements.items()
                if statement.span.caller == span.caller
                and statement.span.line <= span.line
                and (time := halted.model.pypto_passed(number))
            ]
            if passed:
                _, time, number = max(passed)
                candidates.append((time, number, span.line))
        if candidates:
            _, number, line = max(candidates, key=lambda candidate: candidate[0])
            return number, line
        _, number = max((halted.model.pypto_passed(number), number) for number in self._statements)
        return number, self._statements[number].span.line

    def _core_name(self, index: int) -> str:
        """A block has a cube core, and then its vector cores."""
        if index == 0:
            return "cube"
        return f"vector {index - 1}" if Core.CUBE in self._source.cores else "vector"

    def _pending(self, halted: Halted) -> list[str]:
        count = ctypes.c_int64()
        entries = halted.model.pypto_pending(count)
        lines = []
        for entry in entries[: count.value]:
            pipe = f", pipe {entry.pipe.decode()}" if entry.pipe else ""
            span = self._source.spans.get(entry.line, self._source.span)
            lines.append(f"{self._core_name(entry.core)}{pipe}: {entry.text.decode()}, since {span}")
        return lines
