"""Real AMD machine code: that of librocrand, and what llc makes of real kernels."""

import os
import re
import resource
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

from .kernels import TARGETS, build
from .packages import unpacked

ALL_TARGETS = [*TARGETS, "gfx906", "gfx908"]
BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"


def rocrand(targets, folder):
    """The code objects of the library, by target."""
    data, found = next(unpacked("librocrand1").rglob("librocrand.so.*.*")).read_bytes(), {}
    for bundle in re.finditer(BUNDLE, data):
        at = bundle.end() + 8
        for _ in range(*struct.unpack_from("Q", data, bundle.end())):
            offset, size, length = struct.unpack_from("3Q", data, at)
            target, at = re.search(rb"gfx\w+|$", data[at + 24 :][:length])[0].decode(), at + 24 + length
            if target in targets:
                found.setdefault(target, []).append(folder / f"{bundle.start()}-{offset}")
                found[target][-1].write_bytes(data[bundle.start() + offset :][:size])
    return found.items()


def compiled(target, name):
    """An object file for each source of a set of scripts/real-kernels."""

    def one(path):
        if not path.with_suffix(".o").exists():
            subprocess.run(["llc-22", f"-mcpu={target}", "-filetype=obj", path, "-o", path.with_suffix(".o")], check=True, capture_output=True)
        return path.with_suffix(".o")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(one, build(target, [name])))


def link(objects, output):
    subprocess.run(["ld.lld-22", "-shared", "--allow-multiple-definition", "--noinhibit-exec", *objects, "-o", output], check=True, capture_output=True)
    return output


def code_objects(names, targets, folder):
    """Each name and target with its files. A set of kernels is linked into one."""
    for name in names:
        if name == "rocrand":
            yield from ((name, *it) for it in rocrand(targets, folder))
        else:
            yield from ((name, it, [link(compiled(it, name), folder / it)]) for it in targets if it in TARGETS)


def timed(output, *commands):
    """The CPU seconds that the commands take."""
    spent = lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with open(output, "w") as out:
        before = spent()
        for command in commands:
            subprocess.run(command, stdout=out, stderr=subprocess.DEVNULL)
        return spent() - before


def instructions(path):
    """The text, address and words of each instruction of a disassembly."""
    found = re.findall(r"^\t(\w.*?) *// (\w+):((?: [0-9A-F]{8})+)", path.read_text(), re.M)
    return [(" ".join(text.split()), address, words) for text, address, words in found]
