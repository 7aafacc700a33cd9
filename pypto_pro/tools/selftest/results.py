"""What a self-test has found so far."""

from __future__ import annotations

from dataclasses import dataclass, field

from pypto_pro.tools.selftest.probe import Bits


@dataclass(frozen=True)
class Failure:
    summary: str
    detail: str = ""

    @classmethod
    def of(cls, exception: BaseException) -> Failure:
        first = next(iter(getattr(exception, "diagnostics", ())), None)
        summary = f"error[{first.kind}]: {first.message}" if first else f"{type(exception).__name__}: {exception}"
        return cls(summary.strip().partition("\n")[0], str(exception))


@dataclass(frozen=True)
class Comparison:
    """Of one tensor, after a launch on each target from the same inputs."""

    kernel: str
    parameter: str
    elements: int
    different: int
    too_different: int
    largest_difference: float


@dataclass(frozen=True)
class Timing:
    """Of one launch, in microseconds."""

    kernel: str
    blocks: int
    measured: float
    estimated: float
    chip: str
    """The SKU that the estimate is for."""
    not_modelled: tuple[str, ...]


@dataclass(frozen=True)
class ExampleRun:
    comparisons: list[Comparison]
    failures: list[Failure]
    """Of the example's own check against torch, of the device or of the model."""
    timings: list[Timing] = field(default_factory=list)


@dataclass
class Result:
    """Of an example or a probe. None stands for a step that was not taken."""

    name: str
    compiled: int | Failure | None = None
    """How many kernels."""
    model: list[Bits] | Failure | None = None
    device: list[Bits] | ExampleRun | Failure | None = None


@dataclass
class Results:
    examples: list[Result] = field(default_factory=list)
    probes: list[Result] = field(default_factory=list)
    status: str = "not finished"
