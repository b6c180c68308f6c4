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
    flipped: int  # The bits of the value that are stored inverted.
    options: tuple

    @cached_property
    def mask(self):
        return sum(1 << place for place in self.places if place is not None)

    @cached_property
    def kind(self):
        return self.options[0] if self.options else ""

    @cached_property
    def spelling(self):
        return self.after("as") or self.name.split(".")[0]

    def after(self, option):
        return dict(zip(self.options, self.options[1:])).get(option)

    def put(self, bits, value):
        """`bits` with this field set to `value`, or None if that does not fit."""
        value = value + {"vgpr": -FIRST_VGPR, "plus-one": 1}.get(self.kind, 0) ^ self.flipped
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
        # What its mnemonics match, and an operand that is `null` and has no bits.
        self.only, self.implied = ".*", None

    def inherit(self, known, parents):
        for name, _, distance in (parent.partition("+") for parent in parents):
            self.fields |= {key: field.moved(int(distance or 0)) for key, field in known[name].fields.items()}

    def having(self, *options):
        return [field for field in self.fields.values() if set(options) & set(field.options)]

    @cached_property
    def modifiers(self):
        others = self.having("=", "ignored", *OPERAND_KINDS) + [self.fields["opcode"]]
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


def field(name, runs, options):
    places, flipped = [], 0
    for run in runs.split(","):
        flipped |= run.startswith("~") << len(places)
        high, _, low = run.lstrip("~").partition(":")
        places += [None] if run == "_" else range(int(low or high), int(high) + 1)
    return Field(name, tuple(places), flipped, tuple(options))


def families(path):
    return next(statements(path))[1:]


def read_formats(path, family):
    known, formats, order = {}, [], families(path)

    def covers(span):
        first, dash, last = span.partition("-")
        return family in order[order.index(first or order[0]) : order.index(last or (order[-1] if dash else first)) + 1]

    for first, *rest in list(statements(path))[1:]:
        applies = not rest[-1].startswith("@") or any(map(covers, rest.pop()[1:].split(",")))
        if first in ("format", "part"):
            current = Format(rest[0]) if applies else None
            if current:
                current.inherit(known, rest[1:])
                known[current.name] = current
                formats += [current] * (first == "format")
        elif not (applies and current):
            continue
        elif first == "with":
            current.inherit(known, rest)
        elif first == "without":
            current.fields = {name: it for name, it in current.fields.items() if name not in rest}
        elif first == "reorder":
            current.fields |= {name: current.fields.pop(name) for name in rest}
        elif first == "only":
            current.only = rest[0]
        elif first == "implies":
            current.implied = rest[0]
        elif first == "half":
            current.half, current.partner = ["first", "second"].index(rest[0]), int(rest[1], 0)
        else:
            current.fields[first] = field(first, rest[0], rest[1:])
    return formats


class Facts:
    def __init__(self, folder):
        self.lines = [(fact, field, re.compile(" ".join(rest))) for fact, field, *rest in statements(folder / "facts")]
        self.renames = [(re.compile(pattern), name) for pattern, name in statements(folder / "renames")]
        self.operations = {}

    def operation(self, name):
        if name not in self.operations:
            renamed = name
            for pattern, template in self.renames:
                renamed = match.expand(template) if (match := pattern.fullmatch(renamed)) else renamed
            self.operations[name] = renamed
        return self.operations[name]

    def about(self, field, name, modifiers=()):
        """The facts about one field of an instruction that has `modifiers` set."""
        operation, modifiers = self.operation(name), [*modifiers, *["dual"] * name.startswith("v_dual_")]
        subjects = [operation] + [f"{operation} {modifier}" for modifier in modifiers]
        return {fact for fact, own, pattern in self.lines if own == field and any(map(pattern.fullmatch, subjects))}
