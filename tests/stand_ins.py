"""Stand-ins for the parts of a machine that `pypto-pro doctor` and `pypto-pro selftest` look at."""

import os
import time

BISHENG = """#!/bin/sh
if [ "$1" = --version ]; then echo "bisheng 15.0.5, a stand-in"; exit; fi
for library; do :; done
if [ -n "$REJECTED" ] && grep -n "$REJECTED" "$(dirname "$library")/kernel.cpp" > "$library"; then
    echo "kernel.cpp:$(head -n 1 "$library" | cut -d: -f1):5: error: no such instruction"
    exit 1
fi
echo library > "$library"
"""


def install_cann(home, monkeypatch):
    for folder in ("bin", "lib64", "include/pto/npu/a5", "x86_64-linux"):
        (home / folder).mkdir(parents=True)
    (home / "include/pto/pto-inst.hpp").touch()
    (home / "x86_64-linux/ascend_toolkit_install.info").write_text("package_name=toolkit\nversion=9.1.0\n")
    (home / "bin/bisheng").write_text(BISHENG)
    (home / "bin/bisheng").chmod(0o755)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))
    monkeypatch.delenv("ASCEND_TOOLKIT_HOME", raising=False)


def install_pto(home, release):
    """The files by which the headers of that release differ from the others'."""
    files = {"npu/a5/TAdd.hpp": "int32_t"}
    if release != "9.0":
        files["common/arch/memory/tinsert_common.hpp"] = ""
    if release not in ("9.0", "9.1"):
        files["npu/a5/TAdd.hpp"] += " int64_t"
    if release == "9.2.0-beta.2":
        files["npu/a5/Int64Rearrange.hpp"] = ""
    for name, text in files.items():
        path = home / "include/pto" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def install_modules(folder, monkeypatch, **modules):
    """For child processes. None hides a module."""
    folder.mkdir(exist_ok=True)
    hidden = [name for name, text in modules.items() if text is None]
    modules["sitecustomize"] = f"import sys\nsys.modules.update(dict.fromkeys({hidden}))"
    for name, text in modules.items():
        if text is not None:
            (folder / f"{name}.py").write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def moody_device(names, has_model):
    """As selftest's `work`. The variable HANGS lists the probes that never end."""
    yield None
    for name in names:
        if name in os.environ["HANGS"].split():
            print(f"waiting for {name}")
            time.sleep(600)
        yield [os.getpid()]
