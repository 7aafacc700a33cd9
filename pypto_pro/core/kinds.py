"""The class of each kind of finding that a kernel survives. Any other kind is a fault, and always raises.

The compiler, the CPU target, the libraries of `pypto-pro build`, the review page and the manual all follow this table.
"""

from __future__ import annotations

from enum import Enum

from pypto_pro.core.diagnostics import Diagnostic


class Class(Enum):
    MISTAKE = "mistake"
    """The chip would compute garbage, corrupt memory or hang, now or one day. It raises."""
    ADVICE = "advice"
    """The chip does what was written, perhaps slowly or not as meant. It warns."""
    SPLIT = "split"
    """A mistake, but for a harmless case, which is advice. Whoever finds that case marks it `is_mild`."""


CLASSES = {
    "advancing-store": Class.ADVICE,
    "bad-operand": Class.MISTAKE,
    "atomic-dtype": Class.MISTAKE,
    "bad-valid-shape": Class.SPLIT,
    "cast-width": Class.ADVICE,
    "compact-mismatch": Class.MISTAKE,
    "device-hazard": Class.SPLIT,
    "divergent-barrier": Class.ADVICE,
    "division-overflow": Class.MISTAKE,
    "failed-assertion": Class.MISTAKE,
    "ignored-argument": Class.SPLIT,
    "ignored-comment": Class.SPLIT,
    "ignored-decorator": Class.MISTAKE,
    "ignored-mask": Class.MISTAKE,
    "ignored-saturate": Class.SPLIT,
    "ignored-stride": Class.MISTAKE,
    "launch-type": Class.SPLIT,
    "mask-width": Class.ADVICE,
    "misaligned-offset": Class.MISTAKE,
    "misplaced-scale": Class.MISTAKE,
    "missing-dcci": Class.MISTAKE,
    "missing-mem-bar": Class.MISTAKE,
    "missing-post": Class.MISTAKE,
    "missing-priming-load": Class.MISTAKE,
    "missing-squeeze": Class.MISTAKE,
    "mixed-comparison": Class.SPLIT,
    "negative-shift": Class.MISTAKE,
    "outside-tensor": Class.SPLIT,
    "outside-tile": Class.SPLIT,
    "packed-stride": Class.MISTAKE,
    "race": Class.MISTAKE,
    "rebound-variable": Class.MISTAKE,
    "register-dtype": Class.MISTAKE,
    "register-pressure": Class.ADVICE,
    "reordered-access": Class.MISTAKE,
    "shallow-tile": Class.MISTAKE,
    "shape-mismatch": Class.MISTAKE,
    "shared-cache-line": Class.MISTAKE,
    "small-operand": Class.MISTAKE,
    "stream-race": Class.SPLIT,
    "tile-overlap": Class.MISTAKE,
    "too-many-trips": Class.MISTAKE,
    "two-accumulators": Class.MISTAKE,
    "unbalanced-flag": Class.MISTAKE,
    "unbalanced-lock": Class.MISTAKE,
    "unbalanced-phase": Class.MISTAKE,
    "unboxed-source": Class.MISTAKE,
    "undefined-data": Class.MISTAKE,
    "undefined-name": Class.SPLIT,
    "unsupported-option": Class.ADVICE,
    "unused-event-ids": Class.ADVICE,
    "unused-slot": Class.ADVICE,
    "wrapped-constant": Class.MISTAKE,
    "zero-divisor": Class.MISTAKE,
}

HOW_TO_ALLOW = "if it is meant, put `# pypto: ignore[{kind}]` on the line; PYPTO_PRO_ALLOW={kind} makes it a warning"


def is_mistake(finding: Diagnostic) -> bool:
    """Whether a finding that is no fault raises by default."""
    kind_class = CLASSES[finding.kind]
    if kind_class is Class.SPLIT:
        return not finding.is_mild
    return kind_class is Class.MISTAKE
