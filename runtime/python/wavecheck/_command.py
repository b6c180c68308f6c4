"""The `wavecheck` command that the wheel holds."""

import json
import os
import shutil
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from ._findings import BadInput, Error, Fault, Finding, Undecided

BY_EXIT_STATUS: dict[int, type[Error]] = {1: Fault, 2: BadInput, 3: Undecided}


def executable() -> str:
    """The one that $WAVECHECK names, or the wheel's own, or one on the path."""
    try:
        files = metadata.files("wavecheck") or []
    except metadata.PackageNotFoundError:
        files = []
    # The one in the environment's `bin` is a script that starts this one.
    own = (str(file.locate()) for file in files if file.match("wavecheck.scripts/wavecheck"))
    found = os.environ.get("WAVECHECK") or next(own, None) or shutil.which("wavecheck")
    if found is None:
        raise Error("the `wavecheck` command is not installed")
    return found


def _reports(json_value: Any) -> list[Finding]:
    if isinstance(json_value, dict) and "rendered" in json_value:
        return [Finding.from_json(json_value)]
    parts = json_value.values() if isinstance(json_value, dict) else json_value if isinstance(json_value, list) else ()
    return [finding for part in parts for finding in _reports(part)]


def check(path: str | os.PathLike[str], *flags: str) -> list[Any]:
    """Checks a file on all paths, without running it: `wavecheck check` for LLVM IR and MIR, and else `wavecheck hazards`.

    Returns the command's lines of JSON if it holds.
    """
    command = "check" if Path(path).suffix in (".ll", ".bc", ".mir") else "hazards"
    ended = subprocess.run([executable(), command, "--json", os.path.abspath(path), *flags], check=False, capture_output=True, text=True)
    results = [json.loads(line) for line in ended.stdout.splitlines()]
    if ended.returncode != 0:
        findings = _reports(results)
        message = "".join(finding.rendered for finding in findings) + ended.stderr
        raise BY_EXIT_STATUS.get(ended.returncode, Error)(message.rstrip() or ended.stdout, findings)
    return results
