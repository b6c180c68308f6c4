"""What is known of an instruction while it is being probed."""

import re
from dataclasses import dataclass, field as default

from .formats import FIRST_VGPR, Field, Format

FIRST_INTEGER, LITERAL_CODE, LITERAL = 128, 255, 0x12345678


@dataclass
class Operand:
    name: str
    field: Field = None
    type: str = ""
    classes: str = ""
    role: str = ""
    half: bool = False
    hidden: bool = False
    twice: bool = False
    is_accumulator: bool = False


@dataclass
class Row:
    format: Format
    opcode: int
    bits: int  # An instance with a different register in each field.
    fixed: dict  # The values of the modifiers that change the operands.
    operands: list = default(default_factory=list)
    modifiers: dict = default(default_factory=dict)  # From a name to the mask of its usable bits.
    listed: dict = default(default_factory=dict)  # From a name to the length of its printed list.
    mnemonic: str = ""
    always: set = default(default_factory=set)  # The modifiers that are written even when they are zero.
    is_crowded: bool = False  # The instance has more scalars than the constant bus takes.

    @property
    def name(self):
        return without_suffix(self.mnemonic)

    def with_code(self, field, code, literal=LITERAL):
        bits = field.put(self.bits, code)
        return bits and bits % (1 << self.format.width) | literal << self.format.width


def without_suffix(mnemonic):
    return re.sub("(_e32|_e64)?(_dpp|_sdwa)?$", "", mnemonic)


def register(token):
    """The code of the first register that a token names, and how many it names."""
    if token.isdigit():
        return FIRST_INTEGER + int(token), 1
    match = re.fullmatch(r"([sva])(?:(\d+)(?:\.[lh])?|\[(\d+):(\d+)\])", token)
    if not match:
        return None, 0
    first = int(match[2] or match[3])
    return first + FIRST_VGPR * (match[1] != "s"), int(match[4] or first) - first + 1
