"""A setting that holds inside a `with` block."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Generic, TypeVar

T = TypeVar("T")


class Scoped(Generic[T]):
    def __init__(self, name: str, default: T):
        self._own: ContextVar[T] = ContextVar(name)
        self._of_all_threads = [default]

    def get(self) -> T:
        return self._own.get(self._of_all_threads[-1])

    @contextlib.contextmanager
    def set(self, value: T, *, all_threads: bool = False) -> Iterator[None]:
        """With `all_threads`, it holds too for threads that have set none of their own."""
        token = self._own.set(value)
        if all_threads:
            self._of_all_threads.append(value)
        try:
            yield
        finally:
            self._own.reset(token)
            if all_threads:
                self._of_all_threads.pop()
