"""The known differences between `hazards` and llc's passes. docs/hazards.md gives the reason for each, under its name."""

import re
from dataclasses import dataclass


@dataclass
class Difference:
    """A sequence in MIR, with the place of a wait that only llc asks for, or else a rule that only `hazards` has."""

    machine: str
    lines: list[str]
    wait: int | None = None
    rule: str = ""
    report: str = ""

    def opcodes(self) -> list[str]:
        return [match[0] if (match := re.search(r"\b[A-Z]\w+", line)) else "" for line in self.lines]

    def kind(self) -> str:
        return self.rule if self.wait is None else " ".join(self.opcodes()[self.wait : self.wait + 2])

    def __str__(self) -> str:
        lines = [f"{'>' if at == self.wait else ' '} {re.sub(', implicit.*|frame-setup ', '', it)}" for at, it in enumerate(self.lines)]
        return "\n".join([f"{self.machine} {self.report or 'only llc waits'}", *lines])


def explained(it: Difference) -> str | None:
    return None
