"""Runs a compiler beside this process, with no thread and nothing left behind.

A shell stands between the two. It waits for its input to end, which happens however this process does, and then stops
the compiler and removes its folder.
"""

from __future__ import annotations

import os
import select
from collections.abc import Sequence
from pathlib import Path

_SUPERVISOR = """
folder=$1
shift
mkdir -m 700 "$folder" || exit
(
    cd "$folder" && TMPDIR=$folder ZIG_LOCAL_CACHE_DIR=$folder "$@" >log 2>&1 </dev/null
    echo $?
) &
read -r line
trap '' TERM
kill -TERM 0
wait
rm -rf "$folder"
"""


class Job:
    def __init__(self, command: Sequence[str]):
        import subprocess  # late, as most processes start no job
        import tempfile

        self.folder = Path(tempfile.gettempdir(), f"pypto-pro-{os.urandom(8).hex()}")
        """Where the command runs. It lasts until `close`."""
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SUPERVISOR, "pypto-pro", str(self.folder), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # so that `kill 0` means the job alone, and Ctrl-C is ours to handle
        )
        assert self._shell.stdin and self._shell.stdout
        self._input, self._output = self._shell.stdin, self._shell.stdout
        self._poll = select.poll()
        self._poll.register(self._output, select.POLLIN)

    def has_ended(self, wait: float = 0) -> bool:
        """`wait` is in seconds."""
        return bool(self._poll.poll(min(wait * 1000, 2**31 - 1)))

    def failure(self) -> str | None:
        """Ask once, when it has ended. What the command printed, if it failed."""
        if self._output.readline() == b"0\n":
            return None
        try:
            return (self.folder / "log").read_text(errors="replace")
        except OSError:
            return f"cannot work in {self.folder}"

    def close(self) -> None:
        """Stop it if need be, and wait until its folder is gone."""
        self._shell.communicate(b"\n")

    def disown(self) -> None:
        """For the child of a fork, which must neither end the job nor keep it alive."""
        self._input.close()
        self._output.close()
        self._shell.poll()  # it learns that the shell is not its child
