"""What `wavecheck check` says of a file."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

UNDECIDED = 3
# llc takes seconds to look up the names in a backtrace.
QUICK_CRASHES = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}


@dataclass
class Function:
    stage: str
    status: str
    """`holds`, `fault` or `undecided`."""
    reason: str
    report: str
    seconds: float


@dataclass
class Refusal:
    """A file of which no function was checked."""

    status: str
    """`undecided` or `refused`."""
    reason: str
    text: str


def kind_of(message: str) -> str:
    """A message without the names and numbers that set it apart from others like it."""
    return re.sub(r"`.*?`|\S*/\S+|[$%]\S+|\b\d+\b", "_", message.partition("\n")[0])


def check(wavecheck: Path, words: Sequence[str | Path], seconds: int | None = None) -> list[Function] | Refusal:
    # On SIGTERM wavecheck ends llc too, which it cannot do if it is killed.
    limit = ["timeout", str(seconds)] if seconds else []
    command = [*limit, str(wavecheck), "check", "--json", "--jobs=1", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=QUICK_CRASHES, check=False)
    functions = json.loads(done.stdout or "{}").get("functions")
    if not functions:
        text = done.stderr or done.stdout or f"exit status {done.returncode}"
        return Refusal("undecided" if done.returncode == UNDECIDED else "refused", kind_of(text), text)
    results = []
    for it in functions:
        report = it["report"] or {"code": "", "message": "", "rendered": ""}
        reason = report["code"] if it["status"] == "fault" else kind_of(report["message"])
        results.append(Function(it["stage"], it["status"], reason, report["rendered"], it["check_seconds"]))
    return results


def compiles(source: Path, flags: Sequence[str], seconds: int | None = None) -> bool:
    """Whether llc by itself gets through a file. It only warns of a GPU or a feature that it does not have."""
    command = ["llc-22", *flags, str(source), "-o", os.devnull]
    try:
        done = subprocess.run(command, capture_output=True, timeout=seconds, env=QUICK_CRASHES, check=False)
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0 and b"is not a recognized" not in done.stderr
