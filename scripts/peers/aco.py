"""Runs RADV's shader compiler with no GPU."""

import os
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peers.packages import ROOT, TOOLS, locked, unpacked

NAMES = ["corpus", "driver", "spill", "piglit", "fragment", "piglit-fragment"]
FAMILIES = {"gfx900": "vega10", "gfx1030": "navi21", "gfx1100": "navi31", "gfx1201": "gfx1201"}
BACKPORTS = ["mesa-vulkan-drivers", "libdrm-amdgpu1", "libdrm2"]
HOME = TOOLS / "aco"
VERTEX = """#version 450
layout(location = 0) out vec4 varyings[8];
void main() { gl_Position = vec4(gl_VertexIndex); for (int k = 0; k < 8; k++) varyings[k] = vec4(k, k + 8, k + 16, k + 24) / gl_VertexIndex; }
"""
# What piglit's older fragment shaders need to be GLSL 4.50.
MODERN = {"varying": "in", "gl_FragColor": "colour_", "texture2D": "texture", "gl_Color": "gl_FragCoord"}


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


def stage_of(name: str) -> str:
    return "frag" if name.endswith("fragment") else "comp"


def of_piglit(stage: str) -> list[str]:
    """Its compute shaders, or its fragment shaders that branch, discard or take derivatives."""
    section = {"comp": "compute", "frag": "fragment"}[stage]
    tests = (path.read_text(errors="replace") for path in sorted(unpacked("piglit").rglob("*.shader_test")))
    found = (re.search(rf"^\[{section} shader\]\n(.*?)^\[", test, re.M | re.S) for test in tests)
    shaders = [re.sub(r"#version.*\n", "", it[1], count=1) for it in found if it]
    if stage == "frag":
        defines = "".join(f"#define {old} {new}\n" for old, new in MODERN.items())
        shaders = [defines + "out vec4 colour_;\n" * ("gl_FragColor" in it) + it for it in shaders if re.search(r"\b(for|while|discard|demote|switch|dFd\w+|texture(2D)?)\b", it)]
    return ["#version 450\n" + it for it in shaders]


def sources(name: str) -> list[str]:
    if name.startswith("piglit"):
        return of_piglit(stage_of(name))
    shaders = [path.read_text() for path in sorted((ROOT / "corpus/shaders").glob(f"*.{stage_of(name)}"))]
    return {"driver": shaders[:1], "spill": [spilling()]}.get(name, shaders)


def spirv(source: str, stage: str, path: Path, *flags: str) -> Path:
    glslang = ["glslangValidator", "-V", "--target-env", "vulkan1.2", *flags, "--stdin", "-S", stage, "-o", str(path)]
    subprocess.run(glslang, input=source, text=True, capture_output=True, check=False)
    return path


def modules(name: str, sample: int | None = None) -> list[Path]:
    """The SPIR-V of each source that glslang takes, of all or of a seeded sample."""
    folder, is_piglit = HOME / "spirv" / (f"{name}-{sample}" if sample else name), name.startswith("piglit")
    if not is_piglit or not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        chosen = list(enumerate(sources(name)))
        chosen = random.Random(0).sample(chosen, min(sample, len(chosen))) if sample else chosen
        flags = ["-R", "--amb", "--aml"] * is_piglit
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            pool.map(lambda it: spirv(it[1], stage_of(name), folder / f"{it[0]}.spv", *flags), chosen)
    return sorted(folder.glob("*.spv"))


def environment(name, mesa, mcpu):
    homes = [unpacked(f"{package}/bookworm-backports") for package in BACKPORTS] if mesa == 25 else []
    family = mcpu if (mesa, mcpu) == (22, "gfx1100") else FAMILIES[mcpu]
    return os.environ | {
        "LD_LIBRARY_PATH": ":".join(str(home / "usr/lib/x86_64-linux-gnu") for home in homes),
        "VK_ICD_FILENAMES": str(next((homes[0] if homes else ROOT / "/").glob("usr/share/vulkan/icd.d/radeon_icd*.json"))),
        "MESA_SHADER_CACHE_DISABLE": "true", "RADV_FORCE_FAMILY": family, "ACO_DEBUG": "validatera,liveinfo,nosched",
        "RADV_DEBUG": "nocache,shaders,preoptir" + ",metashaders" * (name == "driver"),
    }


def built(name, *flags):
    source = ROOT / f"scripts/peers/{name}.c"
    if not (HOME / name).exists() or (HOME / name).stat().st_mtime < source.stat().st_mtime:
        HOME.mkdir(exist_ok=True)
        subprocess.run(["cc", "-O1", source, "-o", HOME / name, *flags], check=True)
    return HOME / name


def dump(name: str, mesa: int, mcpu: str, wave: str, sample: int | None = None) -> Path:
    path = HOME / f"{name}-mesa{mesa}-{mcpu}-wave{wave}.aco"
    with locked("aco"):
        command = [built("acoc", "-lvulkan"), "-w", wave, *modules(name, sample)]
        if stage_of(name) == "frag":
            command[1:1] = ["-v", spirv(VERTEX, "vert", HOME / "vertex.spv")]
        with open(f"{path}.part", "w") as log:
            # A shader that the driver refuses leaves no dump, and the others still do.
            subprocess.run(command, env=environment(name, mesa, mcpu), stdout=subprocess.DEVNULL, stderr=log)
        # Another test may be reading the last one.
        os.replace(f"{path}.part", path)
    return path
