"""Finds the instructions of each format, and what each field of each one means."""

import functools
import itertools
import re

from .formats import FIRST_VGPR
from .images import DEPENDS_ON, image_rows
from .rows import FIRST_INTEGER, LITERAL, Operand, Row, register, without_suffix
from .types import find_types

# For each class of operand, its letter in a row and the code of one member.
CLASSES = {
    "v": 256 + 112, "s": 80, "x": 102, "y": 104, "c": 106, "d": 107, "n": 124, "m": 125, "e": 126, "h": 127, "a": 235, "p": 239,
    "u": 251, "z": 253, "l": 254, "i": 129, "f": 242, "k": 255,
}
# What a modifier that is not written by its name adds to the text.
SIGNS = {
    "abs": r"\|", "neg": r"-[vs]|neg\(", "sext": r"sext\(", "omod": "mul:|div:", "swizzle": r"swizzle\(",
    "op_sel": r"op_sel:|\.h\b", "dpp_ctrl": "quad_perm|row_newbcast", "data_format": "format:", "signs": r"neg:\[",
    "glc": r"\b(glc|sc0|th:)", "offset": r"\boffset:|, -?0x",
}
# Modifiers with one bit for each operand.
PER_OPERAND = ("abs", "neg", "sext", "op_sel", "op_sel_hi", "neg_lo", "neg_hi", "signs")
NOTATIONS = {
    "vmcnt": "waitcnt", "depctr": "depctr", "instid": "delay", "hwreg": "hwreg", "sendmsg": "sendmsg", "UC_": "version",
    "gpr_idx": "index_mode",
}
SIZING = [name for modifiers in DEPENDS_ON.values() for name, _ in modifiers]
TOKEN = re.compile(r"(?:[^\s,(\[]|\([^)]*\)|\[[^\]]*\])+")


class Prober:
    def __init__(self, llvm, facts):
        self.llvm, self.facts, self.decoded = llvm, facts, set()
        self.classes = dict(CLASSES)
        if llvm.target.startswith(("gfx9", "gfx10")):
            self.classes |= {"n": CLASSES["m"], "m": CLASSES["n"]}
        if llvm.target.startswith("gfx1"):
            del self.classes["x"], self.classes["y"]

    def refused(self, rows):
        """The mnemonics that the disassembler prints, but that have no row."""
        return self.decoded - {row.name for row in rows}

    def tokens(self, format, bits, wave=None):
        """The mnemonic, then the operands and modifiers."""
        halves = self.llvm.text(bits, wave).split(" :: ")
        return TOKEN.findall(halves[min(format.half or 0, len(halves) - 1)])

    def rows(self, formats):
        rows, taken = [], {}
        for format in formats:
            is_image = "dmask" in format.fields
            found = image_rows(self.llvm, format) if is_image else self.instances(format, taken)
            if format.half is None:
                taken.setdefault(format.key_mask, set()).update(format.key(row.opcode) for row in found)
            for row in [] if is_image else found:
                self.find_operands(row)
            self.find_legal_values(found)
            rows += merged(found)
        find_types(self, rows)
        return rows

    def instances(self, format, taken):
        """One row for each opcode and each setting of the modifiers that may change its operands."""
        rows, splits = [], format.having("splits")
        # An opcode may spell the mark of an earlier format, whose rows these are not.
        rivals = [(mask, keys) for mask, keys in taken.items() if not format.key_mask & ~mask]
        for opcode in range(1 << len(format.fields["opcode"].places)):
            key = format.key(opcode)
            if format.only != ".*" and not re.fullmatch(format.only, self.any_mnemonic(format, key)):
                continue
            for values in itertools.product(*(range(1 << len(field.places)) for field in splits)):
                fixed = {field.name: value for field, value in zip(splits, values)}
                bits = key | format.partner | LITERAL << format.width
                for field in format.modifiers:
                    bits = field.put(bits, fixed.get(field.name, int(field.after("start") or "0", 0)))
                bits = self.with_registers(format, bits)
                bits = bits and self.corrected(format, bits)
                if bits and not any(bits & mask in keys for mask, keys in rivals):
                    rows.append(Row(format, opcode, bits, fixed))
        return self.assembled(rows)

    def any_mnemonic(self, format, key):
        bits = self.with_registers(format, key)
        return self.tokens(format, bits)[0] if bits else ""

    def with_registers(self, format, bits):
        """`bits` with a register of its own in each field that takes one, or None if they do not decode."""
        fields = format.having("operand", "vgpr")
        sources = [field for field in fields if field.put(0, FIRST_VGPR)]
        starts = itertools.accumulate(sources, lambda bits, field: field.put(bits, FIRST_VGPR), initial=bits)
        # A comparison that writes exec decodes only if its unused result field says so.
        to_exec = [field.put(bits, CLASSES["e"]) for field in fields if field.name == "sdst"]
        tries = (start | extra for start in starts for extra in [0, *filter(None, to_exec)])
        bits = next((start for start in tries if self.llvm.text(start)), None)
        if bits is None:
            return None
        used = 0
        for field in fields:
            for code in [] if field.mask & used else marks(format, field):
                trial = field.put(bits, code)
                if trial and code in (register(token)[0] for token in self.tokens(format, trial)):
                    bits, used = trial, used | field.mask
                    break
            else:
                if "required" in field.options:
                    return None
        return bits

    def corrected(self, format, bits):
        """Replaces the operands that the disassembler prints but the assembler refuses."""
        name = without_suffix(self.tokens(format, bits)[0])
        for field in format.having("operand"):
            facts = self.facts.about(field.name, name)
            if "null" in facts:
                bits = field.put(bits, self.classes["n"])
            elif facts & {"scalar", "inline"}:
                bits = field.put(bits, marks(format, field)[1 if "scalar" in facts else 2])
        return bits % (1 << format.width + 16) if "short" in self.facts.about("k", name) else bits

    def assembled(self, rows):
        """The rows that assemble, with their spare bits as the assembler sets them."""
        texts = [self.llvm.text(row.bits) for row in rows]
        encodings, kept = self.llvm.assemble(texts), []
        for row, text in zip(rows, texts):
            format, bits = row.format, encodings.get(text)
            mask = format.key_mask | sum(field.mask for field in format.having("splits"))
            self.decoded.add(without_suffix(self.tokens(format, row.bits)[0]))
            if "constant bus" in self.llvm.refusals.get(text, ""):
                bits, row.is_crowded = row.bits, True
            if bits is not None and bits & mask == row.bits & mask and bits >> format.width in (0, LITERAL, LITERAL & 0xFFFF):
                row.bits, row.mnemonic = bits, self.tokens(format, bits)[0]
                kept.append(row)
        return kept

    def find_operands(self, row):
        format = row.format
        owners = {code: field for field in format.having("operand", "vgpr") for code in marks(format, field)}
        narrow = self.tokens(format, row.bits)[1:]
        for token, wide in zip(narrow, self.tokens(format, row.bits, 64)[1:] or narrow):
            (code, count), (_, wide_count) = register(token), register(wide)
            if code in owners and row.operands and row.operands[-1].field == owners[code]:
                row.operands[-1].twice = True
            elif code in owners:
                field, type = owners[code], f"b{32 * count}" + f"/{32 * wide_count}" * (wide_count != count)
                may_be_mask = field.name == "sdst" or "scalar" in self.facts.about(field.name, row.name)
                if may_be_mask and format.name.startswith("VOP") and wide_count == 2:
                    type = "mask"
                row.operands.append(Operand(field.name, field, type, half=token.endswith(".l"), is_accumulator=token[0] == "a"))
            elif token in ("vcc", "vcc_lo"):
                is_result = not any(operand.name.startswith("src") for operand in row.operands)
                row.operands.append(Operand("vcc", type="mask", classes="vcc", role="=" * is_result))
            elif token in (hex(LITERAL), hex(LITERAL & 0xFFFF)):
                row.operands.append(Operand("k", type="b32" if token == hex(LITERAL) else "f16", classes="k"))
            elif token == "null":
                row.operands.append(Operand("sdst", format.fields["sdst"], "b32"))
            elif token == "off":
                row.operands.append(Operand("", type="b32", classes="off"))
        absent = [name for name in ("vaddr", "saddr") if name in format.fields and name not in names_of(row)]
        for operand in reversed(row.operands):
            operand.name = operand.name or (absent or ["data"]).pop()
        if format.implied and "sbase" in names_of(row):
            row.operands.append(Operand(format.implied, type="b32", classes="null"))
        for field in format.having("immediate"):
            self.find_immediate(row, field)
        if "hidden" in self.facts.about("vcc", row.name):
            row.operands.append(Operand("vcc", type="mask", classes="vcc", hidden=True))

    def find_immediate(self, row, field):
        if field.mask & used_bits(row):
            return
        zero, small, large = (self.tokens(row.format, field.put(row.bits, value) or row.bits)[1:] for value in (0, 1, 100))
        if not small or small == zero:
            return
        place = next((n for n, (old, new) in enumerate(zip(zero, small)) if old != new), 0)
        known = [*field.options[1:], *self.facts.about(field.name, row.name)]
        known += [notation for sign, notation in NOTATIONS.items() if sign in " ".join(small + zero)]
        plain = {("1", "100"): "decimal", ("1", "1"): "small", ("1", "0x64"): "small", ("0x1", "0x64"): "hex"}
        notation = known[0] if known else plain[small[place], (large or small)[place]] if zero else "optional"
        row.operands.insert(place, Operand(field.name, field, notation))

    def find_legal_values(self, rows):
        trials = [list(self.trials(row)) for row in rows]
        texts = self.llvm.canonical(bits for own in trials for _, _, bits in own)
        for row, own in zip(rows, trials):
            plain, claimed = self.llvm.text(row.bits), 0
            for subject, detail, bits in own:
                text = texts.get(bits, "")
                if row.mnemonic not in text.split():
                    continue
                if isinstance(subject, Operand):
                    subject.classes += detail * (subject.name != "saddr" or not re.search(r", off\b(?!,)", text))
                elif not (bits ^ row.bits) & (claimed | used_bits(row)) and shows(subject, plain, text):
                    claimed |= subject.mask if subject.after("whole") else bits ^ row.bits
                    row.modifiers[subject.name] = row.modifiers.get(subject.name, 0) | detail
                    if listed := re.search(rf"\b{subject.spelling}:\[(.*?)\]", text):
                        row.listed[subject.name] = listed[1].count(",") + 1
                    elif f" {subject.spelling}:" in plain:
                        row.always.add(subject.name)
            for field in row.format.having("wave64"):
                for n, place in enumerate(field.places):
                    if shows(field, self.llvm.text(row.bits, 64), self.llvm.text(row.bits ^ 1 << place, 64)):
                        row.modifiers[field.name] = row.modifiers.get(field.name, 0) | 1 << n
            for operand in row.operands:
                vectors = "gG" if operand.is_accumulator else "vV"
                operand.classes = re.sub("^v(o?)(?!cc)", lambda match: vectors[not match[1]], operand.classes)

    def trials(self, row):
        """Instances that differ from the row's own in one operand or in one bit of a modifier."""
        for operand in row.operands:
            if operand.field and operand.field.kind != "immediate":
                literal = row.bits >> row.format.width or 0x5678
                others = [it.field for it in row.operands if row.is_crowded and it is not operand and it.name.startswith("src")]
                # With `o`, a vector register may be odd.
                for letter, code in [("v", CLASSES["v"]), ("o", CLASSES["v"] + 1), *list(self.classes.items())[1:]]:
                    bits = row.with_code(operand.field, code, literal)
                    if operand.field.kind == "vgpr" and (letter == "v" or letter == "o" and row.format.half is not None):
                        operand.classes += letter
                    elif letter == "o" and row.format.half is not None:
                        yield operand, letter, row.with_code(operand.field, CLASSES["v"], literal)
                    elif bits:
                        yield operand, letter, functools.reduce(lambda bits, it: it.put(bits, CLASSES["i"]), others, bits)
        for field in row.format.modifiers:
            if field.kind == "plus-one":
                yield field, 3, field.put(row.bits, 1)
            elif field.after("whole"):
                yield field, (1 << len(field.places)) - 1, field.put(row.bits, int(field.after("whole"), 0))
            elif field.kind != "splits" and not ("dmask" in row.format.fields and field.name in SIZING):
                yield from ((field, 1 << n, row.bits ^ 1 << place) for n, place in enumerate(field.places))


def marks(format, field):
    """The VGPR, the SGPR and the constant by which a field is recognised in the text."""
    number = 16 * (1 + format.having("operand", "vgpr").index(field))
    return [FIRST_VGPR + number, number, FIRST_INTEGER + 40 + number // 16]


def names_of(row):
    return [operand.name for operand in row.operands]


def used_bits(row):
    return sum(operand.field.mask for operand in row.operands if operand.field)


def shows(modifier, plain, text):
    """Whether `text` differs from `plain` by this modifier."""
    pattern = SIGNS.get(modifier.name, rf"\b{modifier.spelling}\b")
    return text != plain and re.search(pattern, text)


def merged(rows):
    """Joins the rows that differ only in a modifier which turned out to leave the operands alone."""
    flags = [field for row in rows[:1] for field in row.format.having("splits") if len(field.places) == 1]
    for name in (field.name for field in flags if "hidden" not in field.options):
        kept = {}
        for row in rows:
            others = [item for item in row.fixed.items() if item[0] != name]
            returns = row.fixed[name] and name == "glc" and "atomic" in row.name
            first = kept.setdefault(repr((row.opcode, others, row.operands, row.modifiers, bool(returns))), row)
            if first is not row:
                del first.fixed[name]
                first.modifiers[name] = 1
        rows = list(kept.values())
    return rows
