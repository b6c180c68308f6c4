"""The RUN lines of LLVM's tests, as flags for llc."""

import re
import shlex
import zlib
from pathlib import Path

# These say what llc is to print or where it is to stop, which is for `wavecheck check` to choose.
OUTPUT_FLAGS = re.compile(
    r"--?(filetype|stop-(after|before)|debug|print-|pass-remarks|show-mc-encoding|asm-verbose|simplify-mir|verify-|amdgpu-(dump|verify)-hsa)"
)
# With these, llc does not take IR through the allocator.
PARTIAL_RUNS = re.compile(r"--?(start-(after|before)|run-pass|passes)\b")
SEPARATE_VALUES = {"-mtriple", "-mcpu", "-march", "-mattr", "-stop-after", "-stop-before", "-filetype"}


def commands(text: str) -> list[str]:
    """Each RUN line, joined to those that continue it."""
    lines = re.findall(r"^\W*\bRUN:(.*?)\s*$", text, re.MULTILINE)
    return "\n".join(lines).replace("\\\n", " ").splitlines()


def llc_flags(command: str) -> list[str] | None:
    """The flags with which a command has llc compile the test for amdgcn, if it does and expects no error."""
    calls = [call for call in re.split(r"\||&&", command) if call.split()[:1] == ["llc"]]
    if not calls or "%s" not in command:
        return None
    words = iter(shlex.split(re.sub(r"\d?>&\d|\d?>\s*\S+|<\s*\S+|\s--?o[\s=]+\S+", " ", calls[0]))[1:])
    flags = [f"{word}={next(words, '')}" if word in SEPARATE_VALUES else word for word in words]
    flags = [flag for flag in flags if flag not in ("%s", "-") and not OUTPUT_FLAGS.match(flag)]
    if any("%" in flag or "r600" in flag or PARTIAL_RUNS.match(flag) for flag in flags):
        return None
    return flags


def runs(test: Path, turn: int = 0) -> list[list[str]]:
    """The distinct flags of a test's runs. Which is first goes by its name and `turn`, so that targets vary."""
    text = test.read_text(errors="replace")
    found = [flags for flags in map(llc_flags, commands(text)) if flags is not None]
    names_triple = re.search(r'^target triple = "amdgcn', text, re.MULTILINE)
    distinct = [list(flags) for flags in dict.fromkeys(map(tuple, found)) if names_triple or "amdgcn" in " ".join(flags)]
    first = (zlib.crc32(test.name.encode()) + turn) % max(len(distinct), 1)
    return distinct[first:] + distinct[:first]


def with_flags(flags: list[str], others: list[str]) -> list[str]:
    """`flags`, with `others` in place of those of the same name."""

    def name(flag: str) -> str:
        return re.sub(r"=.*|(?<=^O)\d", "", flag.lstrip("-"))

    return [flag for flag in flags if name(flag) not in map(name, others)] + others


def modelled_runs(test: Path) -> list[list[str]]:
    """Those for a GPU that the model has."""
    return [it for it in runs(test) if re.search(r"-mcpu=gfx(90[068a]|942|950|1[0-2]\d\d)\b", " ".join(it))]
