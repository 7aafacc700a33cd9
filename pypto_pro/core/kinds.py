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

    def is_mistake(self, is_mild: bool) -> bool:
        if self is Class.SPLIT:
            return not is_mild
        return self is Class.MISTAKE


class Verdict(Enum):
    IGNORE = "ignore"
    WARN = "warn"
    RAISE_AS_ASKED = "raise as asked"
    """By a `# pypto: error[kind]` comment."""
    RAISE_AS_MISTAKE = "raise as mistake"
    """Its help then says how to allow it."""
    RAISE_AS_STRICT = "raise as strict"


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
    "transfer-dtype": Class.MISTAKE,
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
    return CLASSES[finding.kind].is_mistake(finding.is_mild)


def verdict(action: str | None, *, is_mistake: bool, is_allowed: bool, is_strict: bool) -> Verdict:
    """What becomes of a finding that is no fault. `action` is what a `# pypto:` comment asks for."""
    if action == "ignore":
        return Verdict.IGNORE
    if action == "error":
        return Verdict.RAISE_AS_ASKED
    if is_allowed:
        return Verdict.WARN
    if is_mistake:
        return Verdict.RAISE_AS_MISTAKE
    return Verdict.RAISE_AS_STRICT if is_strict else Verdict.WARN
