"""Where the result of a register operation goes."""

from __future__ import annotations

from dataclasses import dataclass

from pypto_pro.staging.values import Reg


@dataclass(frozen=True)
class Destination:
    """The names that a call is assigned to, if it is the whole right-hand side.

    An operation that needs it has a keyword parameter `destination`, which the frontend fills and users do not see.
    """

    names: tuple[str, ...] = ()
    old_values: tuple[object, ...] = ()
    """What each of them holds now, or None."""

    @property
    def old_register(self) -> Reg | None:
        return next((old for old in self.old_values if isinstance(old, Reg)), None)


NO_DESTINATION = Destination()
