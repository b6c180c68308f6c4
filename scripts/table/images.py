"""Finds image instructions, in which the sizes of the data and of the address depend on modifiers."""

import itertools
import re

from .formats import FIRST_VGPR
from .rows import Operand, Row, register

DIGITS = "0123456789abcdefg"
# The modifiers that each size depends on. The first runs fastest.
DEPENDS_ON = {"vdata": [("dmask", 16), ("d16", 2), ("tfe", 2)], "vaddr": [("dim", 8), ("a16", 2)]}
REGISTERS = {"vdata": FIRST_VGPR + 16, "vaddr": FIRST_VGPR + 64, "srsrc": 32, "ssamp": 48}
OPERAND = re.compile(r"\[[va].*?\](?=, s)|[vas](?:\d+|\[\d+:\d+\])")


def with_values(format, bits, values):
    """None if the format lacks a field that is to be set."""
    for name, value in values.items():
        if name not in format.fields and value and name not in REGISTERS:
            return None
        bits = format.fields[name].put(bits, value) if name in format.fields else bits
    return bits


def settings(modifiers):
    names, counts = zip(*reversed(modifiers))
    return [dict(zip(names, values)) for values in itertools.product(*map(range, counts))]


def reassembled(llvm, format, candidates):
    """Maps each candidate that stays an instruction of its row to its bits and its text, after assembly."""
    texts = {bits: llvm.text(bits) for bits in candidates if bits}
    encodings, mask = llvm.assemble(texts.values()), format.key_mask | sum(it.mask for it in format.modifiers)
    found = ((bits, encodings.get(text), text) for bits, text in texts.items())
    return {bits: (again, text) for bits, again, text in found if again and again & mask == bits & mask}


def operand_texts(text):
    return OPERAND.findall(re.split(r" (?:dmask|dim):", text.split(" ", 1)[1])[0])


def image_rows(llvm, format):
    # Ray tracing has these set, and does not print them.
    rays = {name: 1 for name in ("unorm", "r128") if name in format.fields}
    starts = [extra | address for extra in [{"dmask": 1}, {"dmask": 3}, {"dmask": 15} | rays] for address in settings(DEPENDS_ON["vaddr"])]
    tries = {}
    for opcode, acc in itertools.product(range(1 << len(format.fields["opcode"].places)), (0, 1)):
        bare = [with_values(format, format.key(opcode), {"acc": acc} | start) for start in starts]
        # Those without a sampler decode only if its field is clear.
        tries[opcode, acc] = [
            with_values(format, bits, REGISTERS | sampler) for bits in bare if bits for sampler in [{}, {"ssamp": 0}]
        ]
    found, rows = reassembled(llvm, format, itertools.chain(*tries.values())), []
    for (opcode, acc), own in tries.items():
        if first := next((bits for bits in own if bits in found), None):
            bits, text = found[first]
            rows.append(Row(format, opcode, bits, {"acc": 1} if acc else {}, mnemonic=text.split()[0]))
    variants = lambda row, name: [with_values(format, row.bits, it) for it in settings(DEPENDS_ON[name])]
    found = reassembled(llvm, format, (bits for row in rows for name in DEPENDS_ON for bits in variants(row, name)))
    for row in rows:
        for place, (name, token) in enumerate(zip(REGISTERS, operand_texts(llvm.text(row.bits)))):
            operand = Operand(name, format.fields[name], f"b{32 * register(token)[1]}", is_accumulator=token[0] == "a")
            if name in DEPENDS_ON:
                texts = [found[bits][1] if bits in found else None for bits in variants(row, name)]
                operand.type = name[1:] + "." + ".".join(sizes(operand_texts(text)[place]) if text else "" for text in texts)
                for modifier, count in DEPENDS_ON[name]:
                    if any(text and re.search(rf" {modifier}\b", text) for text in texts):
                        row.modifiers[modifier] = count - 1
            row.operands.append(operand)
        row.operands += [Operand(it.name, it, "hex", hidden=True) for it in format.having("immediate")]
    return rows


def sizes(token):
    """A digit for each tuple of registers."""
    tuples = token[1:-1].split(", ") if token.startswith("[") else [token]
    return "".join(DIGITS[register(it)[1]] for it in tuples)
