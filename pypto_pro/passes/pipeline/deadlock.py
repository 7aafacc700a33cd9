"""Refuses a schedule in which the stages would wait for each other for ever."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from pypto_pro.core.machine import Core
from pypto_pro.passes.pipeline.channels import Channel
from pypto_pro.passes.pipeline.loops import refuse


class _Event(NamedTuple):
    """A signal or a wait. Events sort in the order in which a core comes to them."""

    step: int
    position: int
    is_signal: bool
    channel: int


def check_progress(channels: Sequence[Channel]) -> None:
    """Plays the signals through for longer than any of them reaches, to find a wait that can never end."""
    programs = _programs(channels)
    pending = [max(channel.distance, 0) for channel in channels]
    progressed = True
    while progressed:
        progressed = False
        for program in programs:
            while program and (program[0].is_signal or pending[program[0].channel]):
                event = program.popleft()
                pending[event.channel] += 1 if event.is_signal else -1
                progressed = True
    stuck = [channels[program[0].channel] for program in programs if program]
    if not stuck:
        return
    stuck.sort(key=lambda channel: -channel.distance)
    notes = [each.receiver.stage.note(f"waits for {each.sender.stage.name}, over {each.group.name}") for each in stuck]
    help = f"give {stuck[0].group.name} more slots or bytes of its own, or lower preload"
    refuse(stuck[0].group.span, "the stages would wait for each other for ever", help, notes)


def _programs(channels: Sequence[Channel]) -> list[deque[_Event]]:
    """The events of each core."""
    iterations = 2 * sum(abs(channel.distance) + channel.sender.stage.delay + 1 for channel in channels)
    events: dict[Core, list[_Event]] = {core: [] for core in Core}
    for index, channel in enumerate(channels):
        sender, receiver = channel.sender.stage, channel.receiver.stage
        lag = max(-channel.distance, 0)
        for iteration in range(iterations):
            events[sender.core].append(_Event(iteration + sender.delay + lag, sender.position, True, index))
            events[receiver.core].append(_Event(iteration + receiver.delay, receiver.position, False, index))
    return [deque(sorted(program)) for program in events.values()]
