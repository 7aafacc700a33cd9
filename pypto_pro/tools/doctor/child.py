"""Runs a generator in a process of its own, for work that may crash or hang: loading torch_npu, or using a device."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

_LAST_LINES = 20
_SECONDS_TO_END = 5
# `-c` would put the working folder first, where the user may have a random.py or a checkout of torch.
_START = f"""
import sys
sys.path[:] = [*filter(None, sys.path), {str(Path(__file__).parents[3])!r}]
import pypto_pro_entry
pypto_pro_entry.import_ours()
from {__name__} import serve
serve()
"""


class Lost(Exception):
    """The process ended or fell silent. `output` is the last that it printed."""

    def __init__(self, what: str, output: str, hung: bool):
        super().__init__(what)
        self.output, self.hung = output, hung


Receive = Callable[[float], Any]
"""Waits so many seconds for the next thing that the generator yields."""


@contextlib.contextmanager
def running(
    generator: Callable[..., Iterator[Any]], *arguments: Any, variables: Mapping[str, str]
) -> Iterator[Receive]:
    """The generator goes on only when it is asked to. It sees a real device, never the emulated one."""
    env = {**os.environ, "PYPTO_PRO_TARGET": "", **variables}
    ours, theirs = Pipe()
    with ours, tempfile.TemporaryFile() as log:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            ours.send((generator, arguments))
            yield lambda timeout: _receive(ours, process, log, timeout)
        finally:
            ours.close()
            _end(process)


def serve() -> None:
    os.set_inheritable(int(sys.argv[1]), False)
    with Connection(int(sys.argv[1])) as parent, contextlib.suppress(EOFError):
        generator, arguments = parent.recv()
        results = generator(*arguments)
        while parent.recv():
            parent.send(next(results))


def _receive(child: Connection, process: subprocess.Popen[bytes], log: IO[bytes], timeout: float) -> Any:
    try:
        child.send(True)
        if child.poll(timeout):
            return child.recv()
    except (EOFError, OSError):
        _end(process)
        status = process.returncode or 0
        how = f"died of {signal.strsignal(-status)}" if status < 0 else f"ended with status {status}"
        raise Lost(f"the process {how}", _last_lines(log), hung=False) from None
    _end(process, patience=0)
    raise Lost(f"no answer in {timeout:g} s", _last_lines(log), hung=True)


def _end(process: subprocess.Popen[bytes], patience: float = _SECONDS_TO_END) -> None:
    """It may first release its device. One that is stuck in the driver cannot be killed, and is left."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(patience)
    if process.returncode is None:
        os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_END)


def _last_lines(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - 16384))
    return "\n".join(log.read().decode(errors="replace").strip().splitlines()[-_LAST_LINES:])
