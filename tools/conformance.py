"""Runs upstream's own programs, unchanged, on the CPU target: `python -m tools.conformance CHECKOUT`."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

MANUAL, TESTS = "docs/zh/pypto_pro", "python/tests/st/pypto_pro/frontend"
HERE = Path(__file__).parent
SECONDS = 600


def _rows(name: str) -> list[str]:
    return re.findall(r"^\w.*", (HERE / name).read_text(), re.MULTILINE)


LEFT_OUT = set(_rows("conformance_left_out.txt"))
MISTAKES = dict(row.split() for row in _rows("conformance_mistakes.txt"))
"""The kinds that each program with real mistakes is allowed. Any other runs with default settings."""

Outcomes = dict[str, bool]


def copy_examples(upstream: Path, folder: Path) -> Iterator[Path]:
    """Each Python block of the manual that is a whole program."""
    for page in sorted((upstream / MANUAL).rglob("*.md")):
        blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
        for number, program in enumerate((block for block in blocks if "__main__" in block), 1):
            path = folder / page.relative_to(upstream / MANUAL).with_name(f"{page.stem}_{number}.py")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(program, encoding="utf-8")
            yield path.relative_to(folder)


def copy_tests(upstream: Path, folder: Path) -> list[Path]:
    """Upstream's conftest.py needs a board."""
    shutil.copytree(upstream / TESTS, folder, ignore=shutil.ignore_patterns("conftest.py"), dirs_exist_ok=True)
    shutil.copy(HERE / "conformance_conftest.py", folder / "conftest.py")
    (folder / "left_out.txt").write_text("\n".join(LEFT_OUT))
    (folder / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
    files = sorted(path.relative_to(folder) for path in folder.rglob("test_*.py"))
    return [file for file in files if functions(folder, file)]


def functions(folder: Path, file: Path) -> list[str]:
    """Read from the text, so that those of a file that cannot be imported count as failures."""
    names = re.findall(r"^ *def (test_\w+)", (folder / file).read_text(encoding="utf-8"), re.MULTILINE)
    return [name for name in dict.fromkeys(names) if LEFT_OUT.isdisjoint({str(file), f"{file}::{name}"})]


def run_example(folder: Path, file: Path) -> Outcomes:
    return {str(file): _python(folder, file, "pypto_pro", "run")}


def run_tests(folder: Path, file: Path) -> Outcomes:
    """A function passes if all its cases do. One that is skipped fails."""
    names, report = functions(folder, file), folder / file.with_suffix(".xml")
    _python(folder, file, "pytest", "--pypto-target=cpu", f"--junitxml={report}")
    cases: dict[str, list[bool]] = {}
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        passed = {"failure", "error", "skipped"}.isdisjoint(child.tag for child in case)
        cases.setdefault(case.attrib["name"].partition("[")[0], []).append(passed)
    return {f"{file}::{name}": all(cases.get(name, [False])) for name in names}


def allowed_kinds(file: Path) -> str:
    return MISTAKES.get("/".join(file.parts[-2:]), "")


def _python(folder: Path, file: Path, *module_and_arguments: str) -> bool:
    command = [sys.executable, "-m", *module_and_arguments, str(file)]
    environment = {**os.environ, "PYPTO_PRO_ALLOW": allowed_kinds(file)}
    try:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=SECONDS)
        return done.returncode == 0
    except subprocess.TimeoutExpired:
        return False


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of hicann/pypto")
    parser.add_argument("--only", metavar="WORD", default="", help="take the files whose path has this word")
    options = parser.parse_args(argv)
    if not all((options.checkout / part).is_dir() for part in (MANUAL, TESTS)):
        parser.error(f"{options.checkout} lacks {MANUAL} or {TESTS}")
    everything: list[bool] = []
    for title, copy, run in (("examples", copy_examples, run_example), ("test functions", copy_tests, run_tests)):
        with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
            files = [file for file in copy(options.checkout, Path(name)) if options.only in str(file)]
            batches = pool.map(run, [Path(name)] * len(files), files)
            outcomes = {program: passed for batch in batches for program, passed in batch.items()}
        sys.stdout.writelines(f"FAILED {program}\n" for program, passed in outcomes.items() if not passed)
        excused = [program for program in outcomes if allowed_kinds(Path(program.partition("::")[0]))]
        print(f"{sum(outcomes.values())} of {len(outcomes)} {title} pass")
        print(f"{len(excused)} of them ran with the real mistakes of their file allowed", flush=True)
        everything += outcomes.values()
    return int(not everything or not all(everything))


if __name__ == "__main__":
    sys.exit(main())
