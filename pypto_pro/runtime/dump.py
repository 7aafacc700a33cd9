"""PYPTO_PRO_DUMP: keeps the C++ and the IR of each variant that is compiled."""

from __future__ import annotations

import hashlib
import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.ir.text import to_text
from pypto_pro.runtime import files

if TYPE_CHECKING:
    from pypto_pro.compiler import Compiled


def dump(folder: Path, name: str, compiled: Compiled) -> None:
    """If a name is taken, as by an earlier dump that was edited, both files get a number."""
    cpp, ir = compiled.source.text.encode(), to_text(compiled.ir).encode()
    stem = re.sub(r"[^\w-]", "_", name)[:64] + "-" + hashlib.sha256(cpp).hexdigest()[:8]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            numbered = stem if number == 1 else f"{stem}-{number}"
            contents = {folder / f"{numbered}.cpp": cpp, folder / f"{numbered}.ir": ir}
            if all(files.is_free_for(path, data) for path, data in contents.items()):
                break
        for path, data in contents.items():
            files.replace(path, data)
    except OSError as cause:
        raise error("bad-environment", calling_line(), f"cannot write to PYPTO_PRO_DUMP: {cause}") from None
