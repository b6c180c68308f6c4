"""What the scripts that measure LLVM's allocator share."""

import re

PASSES = ("Greedy Register Allocator", "Virtual Register Rewriter", "Live Interval Analysis", "Live Register Matrix", "Slot index numbering")


def capped(ir: str, **caps: int) -> str:
    """IR whose functions have caps such as `vgpr=48`."""
    attributes = "".join(f'"amdgpu-num-{file}"="{cap}" ' for file, cap in caps.items() if cap)
    return ir.replace('"target-cpu"', attributes + '"target-cpu"')


def allocation_seconds(report: str) -> float:
    """The time of liveness, spilling, assignment and rewriting, from what `-time-passes` prints."""
    rows = [line for line in report.splitlines() if re.sub(r" #\d+$", "", line).endswith(PASSES)]
    return sum(float(re.findall(r"([\d.]+) \(", row)[-2]) for row in rows)
