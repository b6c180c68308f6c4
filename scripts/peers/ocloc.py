"""OpenCL kernels of piglit and hashcat, built by Intel's ocloc into zebin files."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .kernels import sources
from .packages import TOOLS
from .piglit import sections

# What ocloc calls a device of each target.
DEVICES = {"gen12lp": "tgllp", "xehp": "xe_hp_sdv", "xehpg": "dg2", "xehpc": "pvc"}
INTEL_VENDOR_ID = 8


def options(source, macros):
    if macros:
        own = macros | {"VENDOR_ID": INTEL_VENDOR_ID, "CUDA_ARCH": 0, "INCLUDE_PATH": source.parent}
        return [f"-D {name}={value}" for name, value in own.items()]
    text = source.read_text()
    config = sections(text)[0] if "/*!" in text else {}
    return config.get("build_options", "").split() + ["-cl-std=CL2.0"] * (config.get("clc_version_min") == "20")


def zebin(source, macros, target, level=2):
    """The path of the built file, or None if ocloc refuses the source. A `.log` beside it then says why."""
    path = TOOLS / "zebins" / (target if level else f"{target}-O0") / f"{source.stem}.zebin"
    log = path.with_suffix(".log")
    if not path.exists() and not log.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            command = ["ocloc", "compile", "-file", source, "-device", DEVICES[target], "--format", "zebin"]
            command += ["-output", "built", "-output_no_suffix", "-options", " ".join(["-w", f"-I {source.parent}", *options(source, macros)] + ["-cl-opt-disable"] * (level == 0))]
            done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            if done.returncode:
                log.write_bytes(done.stdout)
            else:
                Path(folder, "built").rename(path)
    return path if path.exists() else None


def build(target, names, jobs=os.cpu_count()):
    """The zebin files of the sets or globs that scripts/real-kernels knows."""

    def one(job):
        return zebin(*job, target) or print(f"left out, since ocloc refuses it: {job[0].name}", file=sys.stderr)

    with ThreadPoolExecutor(jobs) as pool:
        return [path for path in pool.map(one, [job for name in names for job in sources(name)]) if path]
