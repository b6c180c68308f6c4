"""Rewrites the floats of LLVM 23's IR as LLVM 22 spells them."""

import math
import re
import struct

LITERAL = r"f0x[0-9A-F]+|\+nan\(0x3F\)|[-+](?:inf|qnan)|-?\d+\.\d+e[-+]\d+"
FORMATS = {"half": "e", "float": "f", "bfloat": "f", "double": "d"}


def spelled(kind: str, literal: str) -> str:
    if "(" in literal:
        return {"bfloat": "0xR7FFF"}[kind]
    if literal.startswith("f0x"):
        bits = bytes.fromhex(literal[3:] + "0000" * (kind == "bfloat"))
    else:
        bits = struct.pack(">" + FORMATS[kind], math.nan if "nan" in literal else float(literal))
    if kind == "bfloat":
        return f"0xR{(int.from_bytes(bits) + 0x8000) >> 16:04X}"
    if kind == "half":
        return "0xH" + bits.hex().upper()
    return "0x" + struct.pack(">d", *struct.unpack(">" + FORMATS[kind], bits)).hex().upper()


def for_llvm_22(ir: str) -> str:
    """A literal has the type that was last named on its line."""

    def line(text: str) -> str:
        def literal(match: re.Match[str]) -> str:
            kinds = re.findall(r"\b(half|bfloat|float|double)\b", text[: match.start()])
            return spelled(kinds[-1], match[0]) if kinds else match[0]

        return re.sub(rf"(?<= )(?:{LITERAL})(?!\w)", literal, text)

    return "\n".join(map(line, ir.splitlines()))
