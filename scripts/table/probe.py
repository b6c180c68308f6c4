"""Finds the instructions of each format, and what each field of each one means."""

import itertools
import re
import sys
from dataclasses import dataclass, field as default

from .formats import FIRST_VGPR, Field, Format

LITERAL_CODE, LITERAL = 255, 0x12345678
# For each class of operand, its letter in a row and the code of one member.
CLASSES = {"v": 256 + 112, "s": 88, "c": 106, "n": 124, "m": 125, "e": 126, "a": 235, "z": 253, "i": 129, "f": 242, "k": 255}
# What a modifier that is not written by its name adds to the text.
SIGNS = {
    "abs": r"\|", "neg": r"-[vs]|neg\(", "sext": r"sext\(", "omod": "mul:|div:", "swizzle": r"swizzle\(",
    "op_sel": r"op_sel:|\.h\b", "dpp_ctrl": "quad_perm", "data_format": "format:",
}
# Modifiers with one bit for each operand.
PER_OPERAND = ("abs", "neg", "sext", "op_sel", "op_sel_hi", "neg_lo", "neg_hi")
# Modifiers whose bits cannot be set one at a time.
WHOLE = ("dpp_ctrl", "dpp8", "row_mask", "bank_mask", "swizzle", "data_format")
NOTATIONS = {"vmcnt": "waitcnt", "depctr": "depctr", "instid": "delay", "hwreg": "hwreg", "sendmsg": "sendmsg", "UC_": "version"}
TOKEN = re.compile(r"(?:[^\s,(\[]|\([^)]*\)|\[[^\]]*\])+")


@dataclass
class Operand:
    name: str
    field: Field = None
    type: str = ""
    classes: str = ""
    role: str = ""
    half: bool = False
    hidden: bool = False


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

    @property
    def name(self):
        return without_suffix(self.mnemonic)

    def with_code(self, field, code, literal=LITERAL):
        bits = field.put(self.bits, code)
        return bits and bits % (1 << self.format.width) | literal << self.format.width


def without_suffix(mnemonic):
    return re.sub("(_e32|_e64)?(_dpp)?$", "", mnemonic)


def register(token):
    """The code of the first register that a token names, and how many it names."""
    match = re.fullmatch(r"([sv])(?:(\d+)(?:\.[lh])?|\[(\d+):(\d+)\])", token)
    if not match:
        return None, 0
    first = int(match[2] or match[3])
    return first + FIRST_VGPR * (match[1] == "v"), int(match[4] or first) - first + 1


class Prober:
    def __init__(self, llvm, facts):
        self.llvm, self.facts = llvm, facts

    def tokens(self, format, bits, wave=32):
        """The mnemonic, then the operands and modifiers."""
        halves = self.llvm.text(bits, wave).split(" :: ")
        return TOKEN.findall(halves[min(format.half or 0, len(halves) - 1)])

    def rows(self, formats):
        rows, taken = [], {}
        for format in formats:
            found = self.instances(format, taken)
            if format.half is None:
                taken.setdefault(format.key_mask, set()).update(format.key(row.opcode) for row in found)
            for row in found:
                self.find_operands(row)
            self.find_legal_values(found)
            rows += merged(found)
        self.find_types(rows)
        return rows

    def instances(self, format, taken):
        """One row for each opcode and each setting of the modifiers that may change its operands."""
        rows, splits = [], format.having("splits")
        # An opcode may spell the mark of an earlier format, whose rows these are not.
        rivals = [(mask, keys) for mask, keys in taken.items() if not format.key_mask & ~mask]
        for opcode in range(1 << len(format.fields["opcode"].places)):
            key = format.key(opcode)
            for values in itertools.product((0, 1), repeat=len(splits)):
                fixed = {field.name: value for field, value in zip(splits, values)}
                bits = key | format.partner | LITERAL << format.width
                for field in format.modifiers:
                    bits = field.put(bits, fixed.get(field.name, 0))
                bits = self.with_registers(format, bits)
                bits = bits and self.corrected(format, bits)
                if bits and not any(bits & mask in keys for mask, keys in rivals):
                    rows.append(Row(format, opcode, bits, fixed))
        return self.assembled(rows)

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
                bits = field.put(bits, CLASSES["n"])
            elif "scalar" in facts:
                bits = field.put(bits, marks(format, field)[1])
        return bits % (1 << format.width + 16) if "short" in self.facts.about("k", name) else bits

    def assembled(self, rows):
        """The rows that assemble, with their spare bits as the assembler sets them."""
        texts = [self.llvm.text(row.bits) for row in rows]
        encodings, kept = self.llvm.assemble(texts), []
        for row, text in zip(rows, texts):
            format, bits = row.format, encodings.get(text)
            mask = format.key_mask | sum(field.mask for field in format.having("splits"))
            if bits is None:
                print(f"left out, since llvm-mc refuses it: {format.name} {text}", file=sys.stderr)
            elif bits & mask == row.bits & mask and bits >> format.width in (0, LITERAL, LITERAL & 0xFFFF):
                row.bits, row.mnemonic = bits, self.tokens(format, bits)[0]
                kept.append(row)
        return kept

    def find_operands(self, row):
        format = row.format
        owners = {code: field for field in format.having("operand", "vgpr") for code in marks(format, field)}
        narrow = self.tokens(format, row.bits)[1:]
        for token, wide in zip(narrow, self.tokens(format, row.bits, 64)[1:] or narrow):
            code, count = register(token)
            if code in owners:
                is_mask = code < FIRST_VGPR and register(wide)[1] != count
                type = "mask" if is_mask else f"b{32 * count}"
                row.operands.append(Operand(owners[code].name, owners[code], type, half=token.endswith(".l")))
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
            operand.name = operand.name or absent.pop()
        for field in format.having("immediate"):
            self.find_immediate(row, field)
        if "hidden" in self.facts.about("vcc", row.name):
            row.operands.append(Operand("vcc", type="mask", classes="vcc", hidden=True))

    def find_immediate(self, row, field):
        if field.mask & used_bits(row):
            return
        zero, small, large = (self.tokens(row.format, field.put(row.bits, value))[1:] for value in (0, 1, 100))
        if not small or small == zero:
            return
        place = next((n for n, (old, new) in enumerate(zip(zero, small)) if old != new), 0)
        known = [*self.facts.about(field.name, row.name)]
        known += [notation for sign, notation in NOTATIONS.items() if sign in " ".join(small + zero)]
        plain = {("1", "100"): "decimal", ("1", "0x64"): "small", ("0x1", "0x64"): "hex"}
        notation = known[0] if known else plain[small[place], large[place]] if zero else "optional"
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
                    subject.classes += detail * (text.count("off") == plain.count("off") or subject.name != "saddr")
                elif not (bits ^ row.bits) & (claimed | used_bits(row)) and shows(subject.name, plain, text):
                    claimed |= subject.mask if subject.name in WHOLE else bits ^ row.bits
                    row.modifiers[subject.name] = row.modifiers.get(subject.name, 0) | detail
                    if listed := re.search(rf"\b{subject.name}:\[(.*?)\]", text):
                        row.listed[subject.name] = listed[1].count(",") + 1

    def trials(self, row):
        """Instances that differ from the row's own in one operand or in one bit of a modifier."""
        for operand in row.operands:
            if operand.field and operand.field.kind != "immediate":
                for letter, code in CLASSES.items():
                    literal = row.bits >> row.format.width or 0x5678
                    if operand.field.kind == "vgpr" and letter == "v":
                        operand.classes = letter
                    elif bits := row.with_code(operand.field, code, literal):
                        yield operand, letter, bits
        for field in row.format.modifiers:
            if field.kind == "plus-one":
                yield field, 3, field.put(row.bits, 1)
            elif field.name in WHOLE:
                yield field, (1 << len(field.places)) - 1, row.bits ^ 2 << field.places[0]
            elif field.kind != "splits":
                yield from ((field, 1 << n, row.bits ^ 1 << place) for n, place in enumerate(field.places))

    def find_types(self, rows):
        """Refines each width to a type, and gives each operand its role."""
        sources = {}
        for row in rows:
            for operand in row.operands:
                facts = self.facts.about(operand.name, row.name, [name for name, on in row.fixed.items() if on])
                roles = [role for fact, role in [("update", "+"), ("write", "="), ("read", "")] if fact in facts]
                operand.role = (roles + [operand.role or "=" * operand.name.endswith("dst")])[0]
                if operand.field and operand.type in ("b32", "b64") and "i" in operand.classes:
                    operand.type = self.source_type(row, operand, "signed" in facts)
                    sources[row.name, operand.name] = operand.type
        for row in rows:
            for operand in row.operands:
                if operand.classes == "v" and operand.type in ("b32", "b64"):
                    operand.type = sources.get((row.name, operand.name)) or type_by_name(row, operand)

    def source_type(self, row, operand, signed):
        """A literal is printed as an inline constant, or in `lit()`, if the operand reads it as one."""
        def prints(literal, text):
            tokens = self.tokens(row.format, row.with_code(operand.field, LITERAL_CODE, literal))
            return text in tokens or text == "0.5" and f"lit({literal:#x})" in tokens

        if operand.type == "b64":
            return "f64" if "k" in operand.classes and prints(0x3FE00000, "0.5") else "i64" if signed else "b64"
        if "k" not in operand.classes:
            return type_by_name(row, operand)
        element = "f16" if prints(0x3800, "0.5") else "bf16" if prints(0x3F00, "0.5") else "b16"
        if operand.half or prints(LITERAL, hex(LITERAL & 0xFFFF)):
            return element
        return "pk_" + element if element != "b16" or re.fullmatch(r"v_pk_\w+16", row.name) else "b32"

    def names(self, rows):
        """The names of the values of immediates and modifiers, as (set, value, name)."""
        def first(wanted):
            return [row for row in rows if wanted(row)][:1]

        def noted(notation):
            return first(lambda row: any(operand.type == notation for operand in row.operands))

        sets = [
            ("hwreg", noted("hwreg"), "simm", 64, r"\((HW_\w+)"),
            ("sendmsg", noted("sendmsg"), "simm", 256, r"\((MSG_\w+)"),
            ("version", noted("version"), "simm", 256, r"(UC_\w+)"),
            ("data_format", first(lambda row: "data_format" in row.modifiers), "data_format", 128, r"\[(BUF_\w+)"),
        ]
        for name, examples, field, count, pattern in sets:
            for row, value in itertools.product(examples, range(count)):
                if match := re.search(pattern, self.llvm.text(row.format.fields[field].put(row.bits, value))):
                    yield name, value, match[1]


def marks(format, field):
    """The VGPR and the SGPR by which a field is recognised in the text."""
    number = 16 * (1 + format.having("operand", "vgpr").index(field))
    return [FIRST_VGPR + number, number]


def names_of(row):
    return [operand.name for operand in row.operands]


def used_bits(row):
    return sum(operand.field.mask for operand in row.operands if operand.field)


def shows(modifier, plain, text):
    """Whether `text` differs from `plain` by this modifier."""
    pattern = SIGNS.get(modifier, rf"\b{modifier}\b")
    return text != plain and re.search(pattern, text)


def type_by_name(row, operand):
    """The type of an operand that takes no constants: a result's comes first in the name, a source's last."""
    types = re.findall(r"_(b?f16|f64|[biu]\d+|f32)(?=_|$)", row.name) if row.name.startswith("v_") else []
    type = types[0 if operand.name == "vdst" else -1] if types else ""
    if operand.type == "b64":
        return type if type == "f64" else "b64"
    element = type if type.endswith("f16") else "b16"
    return element if operand.half else "pk_" + element if re.fullmatch(r"v_pk_\w+16", row.name) else "b32"


def merged(rows):
    """Joins the rows that differ only in a modifier which turned out to leave the operands alone."""
    for name in list(rows[0].fixed) if rows else []:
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
