"""Intel's assembler and disassembler, iga64."""

import re
import struct
import subprocess
import tempfile
from pathlib import Path

# What iga64 calls each target.
PLATFORMS = {"gen12lp": "12p1", "xehp": "12p5", "xehpg": "12p71", "xehpc": "12p72"}
# The real kernels that the scripts take unless told otherwise, as scripts/real-kernels names them.
HASHES = ["m00000_a3-optimized", "m00500-optimized", "m01700_a3-optimized", "m03200-pure"]
KERNELS = ["piglit-execute", "piglit-int", *(f"hashcat:{name}.cl" for name in HASHES)]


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


def kernels(zebin):
    """The code of each kernel in a zebin file, by name, as iga64 takes it: without its section's padding."""
    data = zebin.read_bytes()
    (table,), (count, names) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<HH", data, 60)
    sections = [struct.unpack_from("<IIQQQQ", data, table + 64 * n) for n in range(count)]
    name = lambda at: data[(start := sections[names][4] + at) : data.index(0, start)].decode()
    symbols = [symbol for _, kind, _, _, start, size in sections if kind == 2 for symbol in struct.iter_unpack("<IBBHQQ", data[start : start + size])]
    own = [(name(at), sections[n], size) for at, _, _, n, _, size in symbols if n < count and name(sections[n][0]) == f".text.{name(at)}"]
    return {kernel: data[section[4] : section[4] + size] for kernel, section, size in own if size}
