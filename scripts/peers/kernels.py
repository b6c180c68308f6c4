"""OpenCL kernels of piglit and hashcat, as LLVM IR."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .packages import TOOLS, locked, unpacked

TARGETS = ["gfx900", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
# What hashcat's host program would define for a brute-force attack on one device.
HASHCAT_MACROS = {
    "KERNEL_STATIC": 1, "_unroll": 1, "INCLUDE_PATH": ".", "XM2S(x)": "#x", "M2S(x)": "XM2S(x)",
    "VENDOR_ID": "0x80000000u", "DEVICE_TYPE": 4, "LOCAL_MEM_TYPE": 1, "FIXED_LOCAL_SIZE": 8, "VECT_SIZE": 1,
    "ATTACK_EXEC": 11, "ATTACK_KERN": 3, "ATTACK_MODE": 3, "KERN_TYPE": 0, "DGST_ELEM": 16,
    **{f"DGST_R{n}": n for n in range(4)},
}
SOURCES = {
    "piglit": ("piglit", "usr/lib/x86_64-linux-gnu/piglit", {}),
    "hashcat": ("hashcat-data", "usr/share/hashcat/OpenCL", HASHCAT_MACROS),
}
HASHES = ["m00000_a3-optimized", "m00500-optimized", "m01700_a3-optimized", "m01800-optimized", "m03200-pure", "m17400_a3-optimized"]
SETS = {
    "benchmark": ["piglit-execute", "piglit-math", "hashcat"],
    "piglit": ["piglit-execute", "piglit:tests/cl/program/execute/builtin/atomic/*.cl", "piglit:generated_tests/cl/builtin/int/*.cl", "piglit:generated_tests/cl/builtin/math/*.cl"],
    "piglit-execute": ["piglit:tests/cl/program/execute/*.cl"],
    "piglit-int": ["piglit:generated_tests/cl/builtin/int/*.cl"],
    "piglit-math": ["piglit:generated_tests/cl/builtin/math/builtin-float-[a-l]*.cl"],
    "hashcat": [f"hashcat:{name}.cl" for name in HASHES],
}


def sources(name: str) -> list[tuple[Path, Mapping[str, object]]]:
    """Each file of a set or a glob, with its macros."""
    if name in SETS:
        return [source for member in SETS[name] for source in sources(member)]
    key, _, pattern = name.partition(":")
    package, folder, macros = SOURCES[key]
    return [(path, macros) for path in sorted((unpacked(package) / folder).glob(pattern))]


def to_ir(source: Path, macros: Mapping[str, object], target: str, flags: Sequence[str | Path] = (), level: int = 2) -> bytes | None:
    """Optimised IR with libclc linked in, or None if clang refuses the source."""
    clang = ["clang-22", "-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib"]
    # The library must be linked before anything is optimised, so opt does that afterwards.
    linked = ["-Xclang", "-disable-llvm-passes", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", "/usr/lib/clc/amdgcn-amd-amdhsa.bc"]
    defined = [f"-D{name}={value}" for name, value in macros.items()]
    front = subprocess.run([*clang, *linked, *defined, *flags, f"-O{level}", "-w", f"-I{source.parent}", "-c", "-emit-llvm", source, "-o", "-"], capture_output=True)
    if front.returncode:
        return None
    opt = ["opt-22", f"-mcpu={target}", "-amdgpu-internalize-symbols", f"-passes=default<O{level}>" if level else "-passes=always-inline,globaldce", "-S"]
    return subprocess.run(opt, input=front.stdout, stdout=subprocess.PIPE, check=True).stdout


def build(target: str, names: list[str]) -> list[Path]:
    folder = TOOLS / "kernels" / target
    folder.mkdir(parents=True, exist_ok=True)

    def one(job):
        source, macros = job
        path = folder / f"{source.stem}.ll"
        if not path.exists():
            ir = to_ir(source, macros, target)
            if ir is None:
                return print(f"left out, since clang refuses it: {source.name}", file=sys.stderr)
            path.with_suffix(".part").write_bytes(ir)
            path.with_suffix(".part").rename(path)
        return path

    with locked(f"kernels-{target}"), ThreadPoolExecutor(os.cpu_count()) as pool:
        return [path for path in pool.map(one, [job for name in names for job in sources(name)]) if path]
