"""Writes rows as the text that model/amd reads."""

import itertools

from .probe import PER_OPERAND, used_bits


def operand_text(operand):
    parts = ["*" * operand.twice + operand.role + operand.name, operand.type + ".h" * operand.half, operand.classes]
    text = ":".join(filter(None, parts))
    return f"({text})" if operand.hidden else text


def modifier_text(row, field):
    name, mask = field.name, row.modifiers.get(field.name)
    if mask is None:
        value = row.fixed.get(name)
        return "" if not value else f"set={field.put(0, value):#x}" if "hidden" in field.options else f"{name}={value}"
    # Some instructions show `op_sel` only as the halves that their operands name.
    if name == "op_sel" and name not in row.listed:
        return f"{name}&{mask:#x}"
    if name in PER_OPERAND:
        bits = [*range(row.listed.get(name, (mask & 7).bit_length()))]
        if mask & 8:
            bits[-1] = 3
        return name + "[" + "".join(str(bit) if mask >> bit & 1 else "." for bit in bits) + "]"
    return "!" * (name in row.always or name == "dim") + (name if mask + 1 == 1 << len(field.places) else f"{name}&{mask:#x}")


def spare_bits(row):
    """The bits that the assembler sets although no operand or modifier lies there."""
    format = row.format
    used = format.key_mask | used_bits(row) | format.partner
    for field in format.modifiers:
        mask = row.modifiers.get(field.name, row.fixed.get(field.name, 0))
        used |= sum(1 << place for n, place in enumerate(field.places) if mask >> n & 1 and place is not None)
    return row.bits % (1 << format.width) & ~used


def shape_text(row, facts):
    modifiers = [modifier_text(row, field) for field in row.format.modifiers]
    spare = f"spare={spare_bits(row):#x}" if spare_bits(row) else ""
    lacking = [field for field in row.format.modifiers if field.name not in row.modifiers]
    ignored = sum(field.mask for field in lacking if "ignored" in facts.about(field.name, row.name))
    return " ".join(filter(None, ["shape", *map(operand_text, row.operands), *modifiers, spare, f"ignored={ignored:#x}" * (ignored > 0)]))


def table_text(rows, facts, names):
    lines = []
    for format, own in itertools.groupby(rows, lambda row: row.format):
        shapes = {}
        for row in own:
            operation = facts.operation(row.name)
            line = f"  {row.opcode} {row.mnemonic}" + f" {operation}" * (operation != row.name)
            shapes.setdefault(shape_text(row, facts), []).append(line)
        lines += ["", f"format {format.name}"]
        lines += [line for shape, members in shapes.items() for line in [shape, *members]]
    lines += ["", *(f"name {group} {value} {name}" for group, value, name in names)]
    return "\n".join(lines) + "\n"
