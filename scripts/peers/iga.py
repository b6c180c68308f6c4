"""Intel's assembler and disassembler, iga64."""

import re
import subprocess
import tempfile
from pathlib import Path

# What iga64 calls each target.
PLATFORMS = {"gen12lp": "12p1", "xehp": "12p5", "xehpg": "12p71", "xehpc": "12p72"}


class Refusal(Exception):
    pass


def run(target, data, *flags):
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in"), Path(folder, "out")
        source.write_bytes(data)
        done = subprocess.run(["iga64", f"-p={PLATFORMS[target]}", *flags, source, "-o", result], capture_output=True)
        if done.returncode or b"error" in done.stderr:
            raise Refusal(done.stderr.decode(errors="replace"))
        return result.read_bytes()


def assemble(target, text, *flags):
    return run(target, f"{text}\n".encode(), "-a", *flags)


def disassemble(target, code, *flags):
    return run(target, code, "-d", *flags).decode()


def lines(text):
    """The lines of a listing, without comments and with single spaces."""
    return [line for raw in text.splitlines() if (line := " ".join(re.sub("//.*", "", raw).split()))]
