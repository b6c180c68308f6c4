"""Finds the names of the values of immediates and modifiers."""

import re

# Each set with how many values it has, and the pattern of a name in the text.
SETS = [
    ("hwreg", 64, r"\((HW_\w+)"),
    ("sendmsg", 1024, r"\((MSG_.*)\)"),
    ("version", 256, r"(UC_\w+)"),
    ("index_mode", 16, r"(gpr_idx\(.*\))"),
    ("parameter", 3, r"\b(p[12]?0)\b"),
    ("export", 64, r"^\w+ (?!invalid)(\w+)"),
    ("data_format", 128, r"\[(BUF_.*)\]"),
]


def names(llvm, rows):
    """Each as (set, value, name)."""
    for name, count, pattern in SETS:
        as_operand = ((row, it.field) for row in rows for it in row.operands if it.type == name)
        as_modifier = ((row, row.format.fields[name]) for row in rows if name in row.modifiers)
        row, field = next(as_operand, None) or next(as_modifier, (None, None))
        seen = set()
        for value in range(count if row else 0):
            if (match := re.search(pattern, llvm.text(field.put(row.bits, value)))) and match[1] not in seen:
                seen.add(match[1])
                yield name, value, match[1]
