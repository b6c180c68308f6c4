"""What the model reports, and the exceptions that carry it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Finding:
    """A fault, a refusal or a reason for being undecided. `rendered` is all of it, as the command prints it."""

    status: str
    code: str
    message: str
    rendered: str
    file: str | None = None
    line: int | None = None
    kernel: str | None = None
    workgroup: tuple[int, ...] | None = None
    wave: int | None = None
    lane: int | None = None

    @staticmethod
    def from_json(report: dict[str, Any]) -> "Finding":
        place = report["places"][0] if report["places"] else {}
        plain = {key: report[key] for key in ("status", "code", "message", "rendered", "kernel", "wave", "lane") if key in report}
        return Finding(**plain, file=place.get("file"), line=place.get("line"), workgroup=tuple(report.get("workgroup") or ()) or None)


class Error(Exception):
    """Anything but a pass."""

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


class Fault(Error):
    """The kernel is wrong."""


class Undecided(Error):
    """No verdict was reached. This is never a pass."""


class BadInput(Error):
    """The file or the request is not valid."""


ERRORS: dict[str, type[Error]] = {"fault": Fault, "bad-input": BadInput, "undecided": Undecided}


def rendered(findings: Sequence[Finding]) -> str:
    return "\n\n".join(finding.rendered.rstrip() for finding in findings)


def error_of(findings: Sequence[Finding]) -> Error:
    """Of the worst kind among them."""
    statuses = {finding.status for finding in findings}
    return next((kind for status, kind in ERRORS.items() if status in statuses), Error)(rendered(findings), findings)
