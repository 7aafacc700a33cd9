"""Type-checks emitted kernels with a stock clang, against declarations of what the device compiler and PTO provide.

The declarations are a witness apart from the CPU target's model, which must never be their source.
"""

import atexit
import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from backend_cce.files import INCLUDE
from tests.signatures import rules, table

CLANG = "clang++-15"
"""bisheng is a fork of clang 15."""
HEADERS = Path(__file__).with_name("include")
FILE = "kernel.cpp"
# A kernel is compiled once for the host and once for each kind of core that it uses.
PASSES = {"host": None, "vector": "__DAV_VEC__", "cube": "__DAV_CUBE__"}
FLAGS = [
    *("-std=c++17", "-ffreestanding", "-nostdlibinc", "-fno-exceptions", "-fno-rtti", "-fno-caret-diagnostics"),
    *("-Xclang", "-fallow-half-arguments-and-returns", "-Xclang", "-fnative-half-type"),
    *("-Werror", "-Wno-parentheses-equality", "-Wno-c++20-extensions"),
    *(f"-I{HEADERS}", f"-I{INCLUDE}"),
]


def is_available():
    return shutil.which(CLANG) is not None


def check(text):
    """What is wrong with one kernel's source."""
    return check_all([text])[0]


def check_all(texts):
    """What is wrong with each of many, from one run of clang for each pass if nothing is."""
    found = [[] for _ in texts]
    for name, macro in PASSES.items():
        chosen = [i for i, text in enumerate(texts) if not macro or macro in text]
        for i, faults in zip(chosen, _check_pass(name, [texts[i] for i in chosen]), strict=True):
            found[i] += [f"{name}: {fault}" for fault in faults]
    return found


def _check_pass(name, texts):
    if not texts:
        return []
    unit = "".join(f'namespace checked_{i} {{\n#line 1 "{FILE}"\n{text}\n}}\n' for i, text in enumerate(texts))
    dump = ["-Xclang", "-ast-dump", "-Xclang", "-ast-dump-filter=checked_"]
    done = _clang(name, ["-include-pch", _precompiled(name), "-fsyntax-only", *dump, "-xc++", "-"], unit)
    if not done.returncode:
        trees = rules.parse(done.stdout, FILE)
        assert len(trees) == len(texts), "clang's dump does not have one tree for each kernel"
        return [[f"{FILE}:{line}: error: {text}" for line, text in rules.broken_rules(tree)] for tree in trees]
    if len(texts) == 1:
        return [_errors(done.stderr)]
    # One kernel's error can hide or cause another's, so look at them apart.
    half = len(texts) // 2
    return _check_pass(name, texts[:half]) + _check_pass(name, texts[half:])


def _errors(output):
    """clang's errors, each with the notes that lead back to the kernel."""
    kept = [line for line in output.splitlines() if "error: " in line or line.startswith(FILE)]
    return re.split(r"\n(?=.*error: )", "\n".join(kept)) if kept else [output]


@functools.cache
def _precompiled(name):
    folder = _folder()
    prelude = folder / f"{name}.h"
    intrinsics = ["intrinsics.h"] if name == "vector" else []
    # Kernels include all but the first two again inside their namespace, to no effect.
    headers = ["dialect.h", *intrinsics, "cstdint", "pto/pto-inst.hpp", "pypto_pro.h"]
    headers += ["pypto_simt.h", "pypto_simd.h"] if name == "vector" else []
    prelude.write_text("".join(f'#include "{header}"\n' for header in headers))
    done = _clang(name, ["-xc++-header", prelude, "-o", folder / f"{name}.pch"])
    assert not done.returncode, done.stderr
    return folder / f"{name}.pch"


@functools.cache
def _folder():
    folder = Path(tempfile.mkdtemp(prefix="signatures-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "intrinsics.h").write_text(table.declarations())
    return folder


def _clang(name, arguments, text=""):
    defines = [f"-D{PASSES[name]}", "-D__CCE_AICORE__=310", "-D__NPU_ARCH__=3510"] if PASSES[name] else []
    return subprocess.run([CLANG, *FLAGS, *defines, *arguments], input=text, capture_output=True, encoding="utf-8")
