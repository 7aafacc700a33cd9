"""How Python, torch and the shell reach `pypto_pro`, on a machine that may have another package of that name.

CANN puts the vendor's `pypto_pro` on PYTHONPATH, ahead of ours. A program gets ours if it asks: through the
`pypto-pro` command, `--pypto-target` or PYPTO_PRO_TARGET. Any other gets the first on its path.

Every Python of the environment imports this as it starts, so its own imports wait until they are needed.

PYTEST_DONT_REWRITE, or `pytest.main` warns that it was imported too early to have its assertions rewritten.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

PACKAGE = "pypto_pro"


class Hidden(ImportError):
    """The program asked for our package, and already has another of the same name."""


def at_startup() -> None:
    """Called by startup.pth, which is installed as pypto_pro_entry.pth."""
    _put_finder_first()
    # sys.argv is now "-m" and the module's arguments. The vendor's package cannot be run in this way.
    if sys.argv[0] != "-m":
        return
    module = sys.orig_argv[-len(sys.argv)]
    if module.startswith("-"):  # joined to its option, as in -umNAME
        module = module.partition("m")[2]
    if module == PACKAGE:
        _FINDER.is_asked = True


def import_ours() -> ModuleType:
    """Import our package, wherever it stands on the path, and have it follow PYPTO_PRO_TARGET."""
    _put_finder_first()  # pytest puts a finder of its own in front
    _FINDER.is_asked = True
    package = __import__(PACKAGE)
    if not hasattr(package, "_follow_target"):
        raise Hidden(
            f"the {PACKAGE} in {', '.join(package.__path__)} is not that of pypto-pro. "
            "Set PYPTO_PRO_TARGET before Python starts; if pip installed both in that folder, "
            "uninstall both and then install pypto-pro again"
        )
    package._follow_target()
    return package


def main() -> int:
    """The `pypto-pro` command."""
    try:
        import_ours()
    except Hidden as problem:
        raise SystemExit(f"pypto-pro: {problem}") from None
    from pypto_pro.tools import cli

    return cli.main()


def torch_backend() -> None:
    """Called while torch is imported. An exception here would make `import torch` fail."""
    if os.environ.get("PYPTO_PRO_TARGET") != "cpu":
        return
    try:
        import_ours()
    except Exception as problem:
        print(f"pypto-pro: the npu device is not emulated: {problem}", file=sys.stderr)


def is_ours(folder: str) -> bool:
    """Whether this entry of `sys.path` holds our package. Only ours has `backend_cce` beside it."""
    return os.path.isfile(os.path.join(folder, "backend_cce", "__init__.py"))


class _Finder:
    """Does nothing until the program asks for our package."""

    is_asked = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name == PACKAGE and (self.is_asked or os.environ.get("PYPTO_PRO_TARGET")):
            from importlib.machinery import PathFinder

            return PathFinder.find_spec(name, [folder for folder in sys.path if is_ours(folder)])
        if name in ("torch", "torch_npu") and os.environ.get("PYPTO_PRO_TARGET") == "cpu":
            return self._find_emulated(name)
        return None

    def _find_emulated(self, name: str) -> ModuleSpec | None:
        """The emulation must be in place before torch starts, or a real torch_npu takes the device's name."""
        if PACKAGE in sys.modules:
            return None
        from importlib.util import find_spec

        try:
            import_ours()
        except Exception:  # torch_backend reports it
            return None
        return find_spec(name)


_FINDER = _Finder()


def _put_finder_first() -> None:
    if _FINDER in sys.meta_path:
        sys.meta_path.remove(_FINDER)
    sys.meta_path.insert(0, _FINDER)
