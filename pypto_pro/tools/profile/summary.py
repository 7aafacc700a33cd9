"""Puts a kernel's profile into words."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterator

from pypto_pro.compiler import Compiled
from pypto_pro.core.diagnostics import short_path
from pypto_pro.runtime.specialization import spelt
from pypto_pro.timing import Estimate, Line
from pypto_pro.timing.recording import why_too_long
from pypto_pro.tools.profile.advice import advise
from pypto_pro.tools.profile.kernels import KernelProfile
from pypto_pro.tools.profile.usage import Usage

_MOST_LINES = 5
_WIDTH = 100


def headline(estimate: Estimate) -> str:
    return f"an estimated {estimate.microseconds:,.1f} us on the {estimate.chip.sku}, from a {estimate.l2} L2"


def no_estimate() -> str:
    """The headline of a variant that has none."""
    return f"a launch is {why_too_long()}. Launch a part of the work, and scale the result"


def text_without_estimate(compiled: Compiled) -> str:
    source = compiled.source
    return f"{source.python_name} ({short_path(source.span.file)}:{source.span.line}): {no_estimate()}"


def facts(profile: KernelProfile) -> dict[str, str]:
    """Each by its label."""
    estimate = profile.longest
    usage = Usage(estimate)
    found = {}
    if profile.chosen:
        found["Variant"] = spelt(profile.chosen)
    if profile.launches > 1:
        found["Launches"] = f"the longest of {profile.launches:,}, which add up to {profile.total_microseconds:,.1f} us"
    found["Bound by"] = usage.bound()
    found["Pipes busy"] = ", ".join(f"{pipe} {share:.0%}" for pipe, share in usage.pipes.items()) or "none"
    found["Roofline"] = ", ".join(map(str, usage.roofs)) or "it moves and computes nothing"
    found["Blocks"] = _blocks(usage)
    if estimate.not_modelled:
        gaps = ", ".join(f"{each.what} at {place(each.line)}" for each in estimate.not_modelled)
        found["Not modelled"] = f"{gaps}; so the estimate is probably too low"
    return found


def _blocks(usage: Usage) -> str:
    text = f"{usage.estimate.blocks:,}, where the chip runs {usage.room} at once"
    if usage.estimate.blocks == 1:
        return text
    clock = usage.estimate.chip.clock_mhz
    shortest, longest = min(usage.block_cycles) / clock, max(usage.block_cycles) / clock
    return f"{text}; each takes {shortest:,.1f} to {longest:,.1f} us, a balance of {usage.balance:.0%}"


def place(line: Line) -> str:
    return f"{short_path(line.file)}:{line.number}"


def text(profile: KernelProfile) -> str:
    return "\n".join(_lines(profile))


def _lines(profile: KernelProfile) -> Iterator[str]:
    estimate = profile.longest
    yield f"{estimate.kernel} ({place(estimate.line)}): {headline(estimate)}"
    for label, fact in facts(profile).items():
        yield f"  {label:14}{fact}"
    if estimate.lines:
        yield "  Costliest lines, in cycles of the busiest core:"
    for line, cycles in itertools.islice(estimate.lines.items(), _MOST_LINES):
        yield f"  {cycles:12,}  {place(line)}  {line.text}"
    pieces = advise(profile)
    if pieces:
        yield "  Advice:"
    for advice in pieces:
        yield textwrap.fill(f"{advice}.", _WIDTH, initial_indent="  - ", subsequent_indent="    ")
        for line in advice.lines:
            yield f"      {place(line)}  {line.text}"
