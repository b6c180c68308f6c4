"""The tests that piglit's OpenCL files describe in their first comment."""

import math
import random
import re
import struct
from dataclasses import dataclass

FORMATS = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "long": "q", "ulong": "Q",
    "half": "e", "float": "f", "double": "d",
}
WORDS = {"true": 1, "false": 0, "infinity": math.inf, "+infinity": math.inf, "-infinity": -math.inf}


def sections(source):
    """The settings of the file, and those of each test on top of them."""
    comment = re.sub(r"\\[ \t]*\n", " ", re.sub("#.*", "", re.search(r"/\*!(.*?)!\*/", source, re.S)[1]))
    found = []
    for line in map(str.strip, comment.splitlines()):
        key, _, value = (part.strip() for part in line.partition(":"))
        if line.startswith("["):
            found.append({"arg_in": [], "arg_out": []})
        elif key in ("arg_in", "arg_out"):
            found[-1][key].append(Argument.read(value))
        elif found and value:
            found[-1][key] = value
    return found[0], [found[0] | test for test in found[1:]]


def number(text, is_float):
    text = text.lower()
    if text in WORDS or not is_float:
        return WORDS[text] if text in WORDS else int(text, 8 if re.fullmatch(r"-?0\d+", text) else 0)
    return float.fromhex(text) if "x" in text else float(text)


@dataclass
class Argument:
    index: int
    is_buffer: bool
    format: str
    # How many values an element has, and how many it has room for.
    width: int
    room: int
    length: int
    values: list
    tolerance: float = 0
    is_in_ulp: bool = False

    @staticmethod
    def read(text):
        found = re.fullmatch(r"(\d+)\s+(buffer\s+)?([a-z]+)(\d*)(?:\[(\d+)\])?\s+(.*?)(?:\s+tolerance\s+(\S+)(\s+ulp)?)?", text, re.I)
        if not found or found[3] not in FORMATS:
            return None
        index, buffer, type, width, length, values, tolerance, ulp = found.groups()
        width, length, words = int(width or 1), int(length or 1), values.split()
        if words[0].lower() == "random":
            values = [random.Random(at).randrange(100) for at in range(width * length)]
        elif words[0].lower() == "null":
            values = []
        else:
            given = [number(word, FORMATS[type] in "efd") for word in words if word.lower() != "repeat"]
            values = [given[at % len(given)] for at in range(width * length)]
        return Argument(int(index), bool(buffer), FORMATS[type], width, width + (width == 3), length, values, float(tolerance or 0), bool(ulp))

    def packed(self, value):
        size = struct.calcsize(self.format)
        if self.format not in "efd":
            return (value % 256**size).to_bytes(size, "little")
        try:
            return struct.pack(self.format, value)
        except OverflowError:
            return struct.pack(self.format, math.copysign(math.inf, value))

    def places(self):
        size = struct.calcsize(self.format)
        return [size * (at // self.width * self.room + at % self.width) for at in range(len(self.values))]

    def bytes(self, with_values=True):
        data = bytearray(b"\xcd" * struct.calcsize(self.format) * self.room * self.length)
        for place, value in zip(self.places(), self.values if with_values else []):
            data[place : place + struct.calcsize(self.format)] = self.packed(value)
        return data

    def first_difference(self, data):
        for at, (place, value) in enumerate(zip(self.places(), self.values)):
            (found,), (wanted,) = struct.unpack_from(self.format, data, place), struct.unpack(self.format, self.packed(value))
            if not (found == wanted or found != found and wanted != wanted or abs(found - wanted) <= self.allowance(wanted)):
                return f"element {at} of argument {self.index} is {found!r}, not {wanted!r}"

    def allowance(self, wanted):
        if not self.is_in_ulp or not math.isfinite(wanted):
            return self.tolerance
        digits, least = {"e": (11, -24), "f": (24, -149), "d": (53, -1074)}.get(self.format, (0, 0))
        return self.tolerance * (2.0 ** max(math.frexp(wanted)[1] - digits if wanted else least, least) if digits else 1)
