"""The hand-tuned kernels that the short forms are measured against must be right, or they would be no yardstick."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import cpu_only


@cpu_only
def test_both_sides_match_torch_in_strict_mode():
    environment = {name: value for name, value in os.environ.items() if name != "PYPTO_PRO_TARGET"}

    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.short_forms", "--rows", "2"],
        cwd=Path(__file__).parents[2],
        env={**environment, "PYPTO_PRO_MODE": "strict"},
        capture_output=True,
        encoding="utf-8",
    )

    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" µs |") == 2 * 5
