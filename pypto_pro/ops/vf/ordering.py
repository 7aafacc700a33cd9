"""The order in which loads and stores finish."""

from __future__ import annotations

from pypto_pro.core.enums import MemBarMode
from pypto_pro.schema import Form, vector_op

__all__ = ["mem_bar"]


@vector_op(Form("mem_bar({mode})"), mode=list(MemBarMode))
def mem_bar(*, mode: MemBarMode | None = None) -> None:
    """Have earlier accesses to UB of one kind finish before later ones of another: by default stores before loads.

    Within one vector function, nothing else orders two accesses to the same bytes.
    """
