"""MX scales must lie where the cube looks for them."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.analysis.mx_scales import SCALE_RATIO, scaled_operands
from pypto_pro.core.diagnostics import Diagnostic, Note, listing


def check_scale_addresses(function: ir.Function) -> Iterator[Diagnostic]:
    """Each slot of MX scales lies where some slot of its operand has them. Which goes with which is left to the run."""
    for data, scales, span in scaled_operands(function):
        wanted = [tile.start // SCALE_RATIO for tile in data]
        if stray := next((tile for tile in scales if tile.start not in wanted), None):
            message = f"the cube does not look for MX scales at {stray.start:#x}, where {stray.name} is"
            help = f"they must lie at their data tile's address >> 4: {listing(f'{start:#x}' for start in wanted)}"
            if len(data) > 1 and 2 * stray.start in wanted:
                help += ". A group at one address gives each 4-bit value a byte; to pack its slots, list their addrs"
            yield Diagnostic("bad-tile", span, message, help, (Note(stray.span, str(stray)),))
