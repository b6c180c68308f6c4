"""Runs RADV's shader compiler with no GPU."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from peers.packages import ROOT, TOOLS, locked, unpacked

NAMES = ["corpus", "driver", "spill", "piglit"]
FAMILIES = {"gfx900": "vega10", "gfx1030": "navi21", "gfx1100": "navi31", "gfx1201": "gfx1201"}
BACKPORTS = ["mesa-vulkan-drivers", "libdrm-amdgpu1", "libdrm2"]
HOME = TOOLS / "aco"


def spilling(count=300):
    """A shader with `count` divergent values and half as many uniform ones, all live around a loop."""
    vectors, scalars = range(count), range(count // 2)
    return "\n".join([
        "#version 450", "layout(local_size_x = 64) in;", "layout(binding = 0) buffer A { uint a[]; };",
        "layout(binding = 1) uniform U { uvec4 u[1024]; };", "void main() { uint i = gl_GlobalInvocationID.x;",
        *(f"uint v{k} = a[i + {64 * k}];" for k in vectors), *(f"uint s{k} = u[{k}].x;" for k in scalars),
        "for (uint k = 0; k < u[1023].y; k++) {", *(f"s{k} = s{k} * s{(k + 1) % len(scalars)} + k;" for k in scalars),
        *(f"v{k} = v{k} * v{(k + 7) % count} + s{k % len(scalars)};" for k in vectors), "}",
        *(f"a[i + {64 * k}] = v{k};" for k in vectors), "}",
    ])


def sources(name):
    if name == "piglit":
        tests = (path.read_text(errors="replace") for path in sorted(unpacked("piglit").rglob("*.shader_test")))
        found = (re.search(r"^\[compute shader\]\n(.*?)^\[", test, re.M | re.S) for test in tests)
        return [re.sub(r"#version.*\n", "", it[1], count=1).join(["#version 450\n", ""]) for it in found if it]
    shaders = [path.read_text() for path in sorted((ROOT / "corpus/shaders").glob("*.comp"))]
    return {"corpus": shaders, "driver": shaders[:1], "spill": [spilling()]}[name]


def modules(name):
    """The SPIR-V of each source that glslang takes."""
    folder = HOME / "spirv" / name
    if name != "piglit" or not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        glslang = ["glslangValidator", "-V", "--target-env", "vulkan1.2", *["-R", "--amb", "--aml"] * (name == "piglit"), "--stdin", "-S", "comp", "-o"]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            pool.map(lambda it: subprocess.run([*glslang, folder / f"{it[0]}.spv"], input=it[1], text=True, capture_output=True), enumerate(sources(name)))
    return sorted(folder.glob("*.spv"))


def environment(name, mesa, mcpu):
    homes = [unpacked(f"{package}/bookworm-backports") for package in BACKPORTS] if mesa == 25 else []
    family = mcpu if (mesa, mcpu) == (22, "gfx1100") else FAMILIES[mcpu]
    return os.environ | {
        "LD_LIBRARY_PATH": ":".join(str(home / "usr/lib/x86_64-linux-gnu") for home in homes),
        "VK_ICD_FILENAMES": str(next((homes[0] if homes else ROOT / "/").glob("usr/share/vulkan/icd.d/radeon_icd*.json"))),
        "MESA_SHADER_CACHE_DISABLE": "true", "RADV_FORCE_FAMILY": family, "ACO_DEBUG": "validatera,liveinfo,nosched",
        "RADV_DEBUG": "nocache,shaders" + ",metashaders" * (name == "driver"),
    }


def built(name, *flags):
    if not (HOME / name).exists():
        HOME.mkdir(exist_ok=True)
        subprocess.run(["cc", "-O1", ROOT / f"scripts/peers/{name}.c", "-o", HOME / name, *flags], check=True)
    return HOME / name


def dump(name, mesa, mcpu, wave):
    path = HOME / f"{name}-mesa{mesa}-{mcpu}-wave{wave}.aco"
    with locked("aco"):
        command = [built("acoc", "-lvulkan"), "-w", wave, *modules(name)]
        with open(path, "w") as log:
            # A shader that the driver refuses leaves no dump, and the others still do.
            subprocess.run(command, env=environment(name, mesa, mcpu), stdout=subprocess.DEVNULL, stderr=log)
    return path
