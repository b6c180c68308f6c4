"""Finds how each operand reads a constant, and whether it is read or written."""

import re

from .rows import LITERAL, LITERAL_CODE

# The code of an inline constant, and its text.
PLACEHOLDER = 128 + 57, r"(?<= )57\b"
HALF, MINUS_ONE = 240, 193
# An operand reads each of these as an inline constant only if it is of a certain kind.
SPELLINGS = {"f16": ("0x3800", HALF), "bf16": ("0x3f00", HALF), "short": ("0xffff", MINUS_ONE)}


def find_types(prober, rows):
    """Refines each width to a type, and gives each operand its role."""
    takes_constants = lambda it: it.field and it.type in ("b32", "b64") and "i" in it.classes
    sources, unsure = {}, [(row, it) for row in rows for it in row.operands if takes_constants(it) and "k" not in it.classes]
    kinds = inline_kinds(prober.llvm, unsure)
    for row in rows:
        for operand in row.operands:
            facts = prober.facts.about(operand.name, row.name, [name for name, on in row.fixed.items() if on])
            roles = [role for fact, role in [("update", "+"), ("write", "="), ("read", "")] if fact in facts]
            operand.role = (roles + [operand.role or "=" * operand.name.endswith("dst")])[0]
            if takes_constants(operand):
                operand.type = source_type(prober, row, operand, "signed" in facts, kinds.get(id(operand)))
                sources[row.name, operand.name] = operand.type
    for row in rows:
        for operand in row.operands:
            if operand.classes in ("v", "V") and operand.type in ("b32", "b64"):
                known = sources.get((row.name, operand.name), "")
                operand.type = known if known and known.endswith("64") == (operand.type == "b64") else type_by_name(row, operand)


def inline_kinds(llvm, operands):
    """For the identity of each operand, the `SPELLINGS` that the assembler makes inline there."""
    trials = [
        (operand, kind, re.sub(PLACEHOLDER[1], spelling, llvm.text(row.with_code(operand.field, PLACEHOLDER[0]))), code)
        for row, operand in operands
        for kind, (spelling, code) in SPELLINGS.items()
    ]
    encodings, kinds = llvm.assemble(text for _, _, text, _ in trials), {id(operand): set() for _, operand in operands}
    for operand, kind, text, code in trials:
        if text in encodings and operand.field.put(encodings[text], code) == encodings[text]:
            kinds[id(operand)].add(kind)
    return kinds


def source_type(prober, row, operand, signed, kinds):
    """A literal is printed as an inline constant, or in `lit()`, if the operand reads it as one."""
    def prints(literal, text):
        tokens = prober.tokens(row.format, row.with_code(operand.field, LITERAL_CODE, literal))
        return text in tokens or text == "0.5" and f"lit({literal:#x})" in tokens

    if operand.type == "b64":
        if re.fullmatch(r"v_pk_\w+32", row.name):
            return "pk_b32"
        is_float = prints(0x3FE00000, "0.5") if kinds is None else type_by_name(row, operand) == "f64"
        return "f64" if is_float else "i64" if signed else "b64"
    if kinds is None:
        found = {"f16": prints(0x3800, "0.5"), "bf16": prints(0x3F00, "0.5"), "short": prints(LITERAL, hex(LITERAL & 0xFFFF))}
        kinds = {kind for kind, holds in found.items() if holds}
    element = "f16" if "f16" in kinds else "bf16" if "bf16" in kinds else "b16"
    if operand.half or "short" in kinds:
        return element
    return "pk_" + element if element != "b16" or re.fullmatch(r"v_pk_\w+16", row.name) else "b32"


def type_by_name(row, operand):
    """The type of an operand that takes no constants: a result's comes first in the name, a source's last."""
    types = re.findall(r"_(b?f16|f64|[biu]\d+|f32)(?=_|$)", row.name) if row.name.startswith("v_") else []
    type = types[0 if operand.name == "vdst" else -1] if types else ""
    if operand.type == "b64":
        return type if type == "f64" else "b64"
    element = type if type.endswith("f16") else "b16"
    return element if operand.half else "pk_" + element if re.fullmatch(r"v_pk_\w+16", row.name) else "b32"
