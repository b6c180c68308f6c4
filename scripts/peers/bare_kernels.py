"""Runs bare instructions on the model, as a kernel whose arguments are buffers."""

import json
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

FAULT, UNDECIDED = 1, 3


class Stopped(Exception):
    """The run did not reach its end."""

    def __init__(self, status: int, report: str) -> None:
        super().__init__(report)
        self.status = status


def code_object(target: str, lanes: int, code: str, buffers: int, settings: dict[str, int]) -> bytes:
    """Built by LLVM. `settings` are the `.amdhsa_` directives that differ from the assembler's defaults."""
    own = {"accum_offset": 256} if target.startswith("gfx9") else {"wavefront_size32": int(lanes == 32)}
    usual = {"next_free_vgpr": 256, "next_free_sgpr": 96, "user_sgpr_kernarg_segment_ptr": 1, "kernarg_size": 8 * buffers}
    directives = "\n".join(f".amdhsa_{name} {value}" for name, value in (usual | own | settings).items())
    arguments = [{".offset": 8 * n, ".size": 8, ".value_kind": "global_buffer"} for n in range(buffers)]
    kernel = {".name": "k", ".symbol": "k.kd", ".max_flat_workgroup_size": 1024, ".args": arguments}
    kernel |= {".wavefront_size": lanes, ".kernarg_segment_size": 8 * buffers, ".kernarg_segment_align": 8, ".sgpr_count": 96, ".vgpr_count": 256}
    kernel |= {f".{name}": settings.get(name, 0) for name in ["group_segment_fixed_size", "private_segment_fixed_size"]}
    metadata = json.dumps({"amdhsa.version": [1, 2], "amdhsa.kernels": [kernel]})
    source = (
        f'.amdgcn_target "amdgcn-amd-amdhsa--{target}"\n.text\n.globl k\n.p2align 8\n.type k,@function\nk:\n{code}\n'
        f".rodata\n.p2align 6\n.amdhsa_kernel k\n{directives}\n.end_amdhsa_kernel\n"
        f".amdgpu_metadata\n---\n{metadata}\n...\n.end_amdgpu_metadata\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        assemble = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", f"-mattr=+wavefrontsize{lanes}" + ",+real-true16" * target.startswith("gfx12"), "-filetype=obj"]
        subprocess.run([*assemble, "-o", "k.o"], input=source, text=True, cwd=folder, check=True)
        subprocess.run(["ld.lld-22", "-shared", "k.o", "-o", "k.hsaco"], cwd=folder, check=True)
        return Path(folder, "k.hsaco").read_bytes()


def run(wavecheck: Path, program: bytes, items: int, buffers: Sequence[bytes]) -> bytes:
    """Runs one workgroup, and gives what the last buffer then holds."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.hsaco").write_bytes(program)
        command = [str(wavecheck.resolve()), "run", "k.hsaco", "--grid", str(items), "--group", str(items), "--jobs", "1"]
        for n, contents in enumerate(buffers):
            header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({len(contents)},)}}".ljust(117) + "\n"
            Path(folder, f"{n}.npy").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + contents)
            command += ["--arg", f"@{n}.npy"]
        ended = subprocess.run([*command, "--save", f"{len(buffers) - 1}=out.npy"], cwd=folder, capture_output=True, text=True, check=False)
        if ended.returncode != 0:
            raise Stopped(ended.returncode, ended.stderr + ended.stdout)
        return Path(folder, "out.npy").read_bytes()[-len(buffers[-1]) :]
