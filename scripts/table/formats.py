"""Reads the declarations that a table is made from."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

OPERAND_KINDS = ("operand", "vgpr", "immediate")
FIRST_VGPR = 256


@dataclass(frozen=True)
class Field:
    name: str
    places: tuple  # Where each bit of the value lies, lowest first; None if it is not stored.
    options: tuple

    @cached_property
    def mask(self):
        return sum(1 << place for place in self.places if place is not None)

    @cached_property
    def kind(self):
        return self.options[0] if self.options else ""

    def put(self, bits, value):
        """`bits` with this field set to `value`, or None if that does not fit."""
        value += {"vgpr": -FIRST_VGPR, "plus-one": 1}.get(self.kind, 0)
        if not 0 <= value < 1 << len(self.places):
            return None
        ones = [place for n, place in enumerate(self.places) if value >> n & 1]
        return None if None in ones else bits & ~self.mask | sum(1 << place for place in ones)

    def moved(self, distance):
        return replace(self, places=tuple(None if at is None else at + distance for at in self.places))


class Format:
    def __init__(self, name):
        self.name, self.fields = name, {}
        # For half of a pair: which half, and the bits of an instruction to stand beside it.
        self.half, self.partner = None, 0

    def having(self, *options):
        return [field for field in self.fields.values() if set(options) & set(field.options)]

    @cached_property
    def modifiers(self):
        others = self.having("=", *OPERAND_KINDS) + [self.fields["opcode"]]
        return [field for field in self.fields.values() if field not in others]

    @cached_property
    def width(self):
        """In bits, without a literal."""
        return -(-max(field.mask for field in self.fields.values()).bit_length() // 32) * 32

    @cached_property
    def key_mask(self):
        """The bits that tell the format and the opcode."""
        return sum(field.mask for field in self.having("=")) | self.fields["opcode"].mask

    def key(self, opcode):
        bits = self.fields["opcode"].put(0, opcode)
        for field in self.having("="):
            bits = field.put(bits, int(field.options[1], 0))
        return bits


def statements(path):
    return filter(None, (line.split("#")[0].split() for line in path.read_text().splitlines()))


def places(text):
    for run in text.split(","):
        high, _, low = run.partition(":")
        yield from [None] if run == "_" else range(int(low or high), int(high) + 1)


def read_formats(path):
    known, formats = {}, []
    for first, second, *rest in statements(path):
        if first in ("format", "part"):
            current = known[second] = Format(second)
            for name, _, distance in (parent.partition("+") for parent in rest):
                current.fields |= {key: field.moved(int(distance or 0)) for key, field in known[name].fields.items()}
            formats += [current] * (first == "format")
        elif first == "half":
            current.half, current.partner = ["first", "second"].index(second), int(rest[0], 0)
        else:
            current.fields[first] = Field(first, tuple(places(second)), tuple(rest))
    return formats


class Facts:
    def __init__(self, path):
        self.lines = [(fact, field, re.compile(" ".join(rest))) for fact, field, *rest in statements(path)]

    def about(self, field, name, modifiers=()):
        """The facts about one field of an instruction that has `modifiers` set."""
        subjects = [name] + [f"{name} {modifier}" for modifier in modifiers]
        return {fact for fact, own, pattern in self.lines if own == field and any(map(pattern.fullmatch, subjects))}
