"""What `import pypto` gives on the emulated device, if upstream's package of that name is not installed.

That package is another compiler, for programs on whole tensors. Kernels' tests import it only for its options.
"""

from __future__ import annotations

from typing import Any, TypeVar

Decorated = TypeVar("Decorated")


class _Options:
    def __call__(self, decorated: Decorated) -> Decorated:
        return decorated

    def __enter__(self) -> _Options:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def options(name: str = "", **settings: Any) -> _Options:
    """A decorator and context manager. Its settings are the other compiler's, and mean nothing to a kernel."""
    return _Options()


def __getattr__(name: str) -> Any:
    raise AttributeError(f"pypto.{name} needs upstream's pypto package; pypto_pro provides only pypto.options")
