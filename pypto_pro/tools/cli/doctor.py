"""`pypto-pro doctor`: says what this machine has and lacks."""

from __future__ import annotations

import argparse

from pypto_pro.tools.doctor import machine
from pypto_pro.tools.doctor.check import Check


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    command = commands.add_parser("doctor", help="say what this machine has for each target, and what is missing")
    command.set_defaults(handler=_doctor)


def show_checks() -> list[Check]:
    checks = []
    for check in machine.examine():
        print(check, flush=True)
        checks.append(check)
    print("", *(machine.verdict(use, checks) for use in machine.NEEDS), sep="\n")
    return checks


def _doctor(options: argparse.Namespace) -> int:
    checks = show_checks()
    return int(all(machine.lacking(use, checks) for use in machine.NEEDS))
