"""Races to plant in the assembly that Triton makes of the kernels of triton_cases.py."""

import re
from collections.abc import Callable
from typing import NamedTuple

Edit = Callable[[str], str]
LDS_OR_BARRIER = re.compile(r"^\s+(ds_(?:write|store)|ds_(?:read|load)|s_barrier).*\n", re.MULTILINE)


class Race(NamedTuple):
    target: str
    kernel: str
    what: str
    edit: Edit
    # The code of the diagnostic that it must get.
    code: str


def barrier_between(text: str, before: str, after: str) -> slice:
    """The first barrier between two kinds of LDS access. On gfx12 it is two instructions."""
    lines = list(LDS_OR_BARRIER.finditer(text))
    kinds = "".join({"ds_write": "w", "ds_store": "w", "s_barrier": "b"}.get(it[1], "r") for it in lines)
    found = re.search(f"{before}(b+){after}", kinds)
    if not found:
        raise ValueError("the kernel has no such barrier")
    return slice(lines[found.start(1)].start(), lines[found.end(1) - 1].end())


def no_barrier(before: str, after: str) -> Edit:
    def edit(text: str) -> str:
        at = barrier_between(text, before, after)
        return text[: at.start] + re.sub(r"\s+s_barrier.*", "", text[at]) + text[at.stop :]

    return edit


def no_wait_at_barrier(text: str) -> str:
    at = barrier_between(text, "w", "r")
    store = text.rindex("ds_", 0, at.start)
    return text[:store] + re.sub(r"\s+s_waitcnt lgkmcnt\(0\)", "", text[store : at.start]) + text[at.start :]


def replacing(pattern: str, replacement: str) -> Edit:
    return lambda text: re.sub(pattern, replacement, text)


STORES_THEN_READS = [
    ("gfx942", "softmax"),
    ("gfx942", "attention-f16"),
    ("gfx942", "multiply-f16"),
    ("gfx950", "transpose"),
    ("gfx950", "argmax"),
    ("gfx1100", "layer-norm"),
    ("gfx1100", "cumsum"),
    ("gfx1100", "sort"),
    ("gfx1201", "recurrence"),
    ("gfx950", "quantize-fp8"),
]
RACES = [
    *(Race(*it, "no barrier after LDS stores", no_barrier("w", "r"), "missing-barrier") for it in STORES_THEN_READS),
    Race("gfx950", "softmax", "no barrier before LDS is used again", no_barrier("r", "w"), "missing-barrier"),
    Race("gfx1100", "layer-norm", "no barrier before LDS is used again", no_barrier("r", "w"), "missing-barrier"),
    Race("gfx942", "transpose", "LDS stores in flight at a barrier", no_wait_at_barrier, "missing-wait"),
    Race("gfx950", "multiply-f16", "loads into LDS in flight at a barrier", replacing(r"s_waitcnt vmcnt\(0\)\n(?=(\s*[.;].*\n)*\s+s_barrier)", "\n"), "missing-wait"),
    Race("gfx942", "split-k", "stores for atomic sums", replacing("buffer_atomic_add_f32", "buffer_store_dword"), "race"),
    Race("gfx1201", "split-k", "stores for atomic sums", replacing("buffer_atomic_add_f32", "buffer_store_b32"), "race"),
    Race("gfx950", "histogram", "stores for atomic sums", replacing(r"buffer_atomic_add\b", "buffer_store_dword"), "race"),
    Race("gfx942", "spin-lock", "no release", replacing("buffer_wbl2.*", ""), "race"),
    Race("gfx942", "spin-lock", "no acquire", replacing("buffer_inv.*", ""), "race"),
    Race("gfx1201", "spin-lock", "atomics of the workgroup's scope", replacing("SCOPE_DEV", "SCOPE_SE"), "race"),
]
