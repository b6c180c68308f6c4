"""One instruction of a table, its edge values, the code that runs it on the model, and what the pseudocode gives."""

import functools
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .evaluate import Lane, Register, parsed
from .numbers import BF16, F16, F32, F64, Format, Int, integer, truth

ENCODINGS = {"SOP1", "SOP2", "SOPC", "SOPK", "VOP1", "VOP2", "VOPC", "VOP3", "VOP3SD", "VOP3P", "VINTERP", "VOPD_X", "VOPD_Y"}
FIRST_VGPR = {"D0": 8, "S0": 40, "S1": 74, "S2": 92, "FLAG": 96, "EXEC": 98}
FIRST_SGPR = {"D0": 16, "S0": 18, "S1": 20, "S2": 22, "FLAG": 24, "EXEC": 26}
INTEGERS = [0, 1, 2, 7, 8, 12, 15, 16, 31, 32, 33, 63, 64, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 0x1_0000, 0x8_0004, 0x20_0000]
INTEGERS += [0x7F_FFFF, 0x80_0000, 0x100_0001, 0x0B09_0A08, 0x7FFF_FFFF, 0x8000_0000, 0x8000_7FFF, 0xC37E_0138, 0xFFFF_FF80, -2, -1]
# Each operand's values, in each lane of the whole workgroup.
Columns = dict[str, list[int]]


def float_edges(kind: Format) -> list[int]:
    """As many as there are `INTEGERS`."""
    infinity, least = kind.greatest + 1, 1 << kind.fraction
    either_sign = [0, 1, least, kind.greatest, infinity, *map(kind.encode, [0.25, 1.0, 1.5, 2.5])]
    others = [least - 1, kind.encode(0.5) - 1, kind.encode(1.0) + 1, infinity + 1, kind.sign | infinity | kind.quiet | 2]
    others += map(kind.encode, [0.5, 0.013, -3.3, 255.5, 464.0, 32768.0, -65520.0, 2.0**kind.fraction + 1, 2.0**31])
    return [*either_sign, *(bits | kind.sign for bits in either_sign), *others]


EDGES = {"f16": float_edges(F16), "bf16": float_edges(BF16), "f32": float_edges(F32), "f64": float_edges(F64)}


@functools.cache
def column(name: str, kind: str, width: int, count: int, seed: int) -> list[int]:
    """Of 1,024 cases, S0 and S1 start with each pair of edge values. All else is drawn at random."""
    cases, dice = random.Random(seed).sample(range(1024), count), random.Random(f"{seed}{name}")
    mixed = [*EDGES["f32"], *(bits * 0x1_0001 for bits in EDGES["f16"])]
    edges = {**EDGES, "mixed": mixed, "flag": [0, 1]}.get(kind) or [it & 0xFFFF_FFFF for it in INTEGERS]
    size = {"f16": 16, "bf16": 16, "f64": 64}.get(kind, 32)

    def draw() -> int:
        return dice.getrandbits(size) if kind != "flag" and dice.random() < 0.25 else dice.choice(edges)

    def value(case: int) -> int:
        first = {"S0": edges[case % len(edges)], "S1": edges[case // 32 % len(edges)]}.get(name) if kind != "mixed" else None
        return sum((draw() if at or first is None else first) << at for at in range(0, width, size))

    return [value(case) for case in cases]


class Operand(NamedTuple):
    """`name` is the pseudocode's."""

    name: str
    text: str
    width: int = 0
    is_vector: bool = False


@dataclass
class Trial:
    mnemonic: str
    encoding: str
    pseudocode: str
    operands: list[Operand]
    modifiers: str
    # The constants that the pseudocode reads from the instruction and the mode.
    given: dict[str, Any]

    @property
    def name(self) -> str:
        return re.sub(r"_e(32|64)$", "", self.mnemonic)

    @property
    def is_scalar(self) -> bool:
        return not any(it.is_vector for it in self.operands)

    @property
    def lanes(self) -> int:
        return 32 if self.encoding.startswith("VOPD") else 64

    def text(self) -> str:
        own = f"{self.mnemonic} {', '.join(it.text for it in self.operands)}{self.modifiers}"
        # On CDNA it can read only one SGPR.
        own = own.replace("s20", "m0") if self.name == "v_writelane_b32" else own
        return {"VOPD_X": f"{own} :: v_dual_mov_b32 v5, 0", "VOPD_Y": f"v_dual_mov_b32 v5, 0 :: {own}"}.get(self.encoding, own)

    def widths(self) -> dict[str, int]:
        """Of all that is loaded before it, and stored after it. The flag is SCC, or the lane's bit of VCC."""
        return {it.name: it.width for it in self.operands if it.width} | {"FLAG": 32, "EXEC": 64}

    def key(self) -> str:
        """All that its evaluation depends on."""
        read = {name: value for name, value in self.given.items() if name in self.pseudocode or name == "WAVE_MODE"}
        return repr([self.pseudocode, self.widths(), self.is_scalar, self.lanes, read])

    def kind(self, name: str) -> str:
        number = {"D0": "VDST"}.get(name, f"SRC{name[1]}")
        used = re.search(rf"(?:\b{name}|{number}.u32\])(?:\[[^\]]*\])?\.(f16|bf16|f32|f64)", self.pseudocode)
        return "flag" if name == "FLAG" else "mixed" if "S[i]" in self.pseudocode else used[1] if used else "integer"

    def inputs(self, count: int, seed: int) -> Columns:
        columns = {name: column(name, self.kind(name), width, count, seed) for name, width in self.widths().items()}
        for it in self.operands:
            if it.width and not it.is_vector and not self.is_scalar:
                columns[it.name] = [columns[it.name][n - n % self.lanes] for n in range(count)]
        return columns

    def code(self, label: str) -> list[str]:
        """From the inputs in their VGPRs to the outputs in the same."""
        scalars = [it.name for it in self.operands if it.width and not it.is_vector] + ["FLAG", "EXEC"] * self.is_scalar
        pairs = [(f"s{FIRST_SGPR[it] + n}", f"v{FIRST_VGPR[it] + n}") for it in scalars for n in range(self.widths()[it] // 32)]
        if self.is_scalar:
            before = ["s_mov_b32 m0, 0", f"{label}:", *(f"v_readlane_b32 {s}, {v}, m0" for s, v in pairs)]
            before += ["s_mov_b64 exec, s[26:27]", "s_cmp_lg_u32 s24, 0"]
            after = ["s_cselect_b32 s24, 1, 0", "s_mov_b64 s[26:27], exec", "s_mov_b64 exec, -1"]
            after += [f"v_writelane_b32 {v}, {s}, m0" for s, v in pairs]
            after += ["s_add_u32 m0, m0, 1", "s_cmp_lt_u32 m0, 64", f"s_cbranch_scc1 {label}"]
        else:
            vcc, saved = ("vcc", "s[26:27]") if self.lanes == 64 else ("vcc_lo", "s26")
            before = [*(f"v_readfirstlane_b32 {s}, {v}" for s, v in pairs), f"v_cmp_ne_u32 {vcc}, 0, v96"]
            after = ["s_mov_b64 s[26:27], exec", "s_mov_b64 exec, -1", *(f"v_mov_b32 {v}, {s}" for s, v in pairs)]
            after += [f"v_cndmask_b32_e64 v96, 0, 1, {vcc}", f"v_cndmask_b32_e64 v98, 0, 1, {saved}"]
        before += ["s_mov_b32 m0, s20"] * (self.name == "v_writelane_b32")
        if self.given["WAVE_MODE"]["IEEE"].value:
            return [*before, self.text(), *after]
        return [*before, "s_setreg_imm32_b32 hwreg(1, 9, 1), 0", self.text(), "s_setreg_imm32_b32 hwreg(1, 9, 1), 1", *after]

    def evaluate(self, texts: dict[str, str], inputs: Columns) -> list[dict[str, Register]]:
        """Each lane's registers, with the bits that are to be compared marked as written."""
        cases = zip(*inputs.values(), strict=True)
        widths = self.widths()
        every = [{name: Register(bits, widths[name]) for name, bits in zip(inputs, case, strict=True)} for case in cases]
        is_wave_wide = "VGPR[" in self.pseudocode and not re.search(r"laneId|D0", self.pseudocode)
        for n, registers in enumerate(every):
            lane = n % self.lanes
            flag, exec_mask = registers["FLAG"], registers["EXEC"]
            masks = {"SCC": flag, "EXEC": exec_mask}
            if not self.is_scalar:
                masks = {"VCC": Register(flag.bits << lane, 64), "D1": Register(0, 1), "EXEC": Register((1 << 64) - 1, 64)}
                masks["D0"] = registers.get("D0", masks["VCC"])
                # An operation that accumulates may call its result S2.
                masks["S2"] = registers.get("S2", masks["D0"])
            if lane == 0 or not is_wave_wide:
                given = {**self.given, "laneId": Int(lane, 32), "S": [Int(inputs[it][n], 32) for it in inputs if it[0] == "S"]}
                Lane(texts, every[n - lane : n - lane + self.lanes], registers | masks, given).run(parsed(self.pseudocode))
            if not self.is_scalar:
                vcc = masks["D1"] if masks["D1"].written else masks["VCC"]
                flag.bits = vcc.bits >> (0 if vcc.written.bit_count() == vcc.width else lane) & 1
                exec_mask.bits = masks["EXEC"].bits >> lane & 1
            flag.written, exec_mask.written = 1, (1 << 64) - 1 if self.is_scalar else 1
        return every


def operands(shape: list[str], lanes: int, constant: int) -> tuple[list[Operand], dict[str, Any]]:
    """From the words of a `shape` line. `constant` serves an immediate or a literal."""
    found: list[Operand] = []
    given: dict[str, Any] = {"SIMM32": Int(constant, 32), "SIMM16": Int(constant & 0xFFFF, 16)}
    sources = iter(["S0", "S1", "S2"])
    for port, kind, *classes in (word.split(":") for word in shape if ":" in word and word[0] != "("):
        if kind == "mask" or port == "k":
            literal = hex(constant & (0xFFFF if kind == "f16" else -1))
            found.append(Operand("", literal if port == "k" else "vcc" if lanes == 64 else "vcc_lo"))
        elif port == "simm":
            found.append(Operand("", hex(constant & 0xFFFF)))
            given[next(sources)] = given["SIMM16"]
        else:
            name, is_vector = "D0" if port[1:] in ("vdst", "sdst") else next(sources), "v" in classes[0].lower()
            width = 64 if kind == "pk_b32" else max(int(re.findall(r"\d+", kind)[0]), 32)
            letter, first = ("v", FIRST_VGPR[name]) if is_vector else ("s", FIRST_SGPR[name])
            text = f"{letter}[{first}:{first + width // 32 - 1}]" if width > 32 else f"{letter}{first}"
            found.append(Operand(name, text + ".l" * (is_vector and kind.endswith(".h")), width, is_vector))
    return found, given


def modifiers(shape: list[str], pseudocode: str, dice: random.Random) -> tuple[str, dict[str, Any]]:
    """Random values for those that the pseudocode reads."""
    text, given = "", dict.fromkeys(["OPSEL", "OPSEL_HI", "NEG", "SDWA_SRC0_SEL"], 0)
    for word in shape:
        name, _, places = word.rstrip("]").partition("[")
        field = {"op_sel": "OPSEL", "op_sel_hi": "OPSEL_HI", "neg_lo": "NEG"}.get(name, "")
        if field and re.search(rf"\b{field}\b", pseudocode):
            # The pseudocode of conversions leaves out the usual choice of a 16-bit source's half.
            is_half = name == "op_sel" and re.search(r"S0\.b?f16", pseudocode)
            # Where the text names a half, it is the low one.
            fixed = "." + "0" * bool(is_half) + "0123" * any(".h" in it for it in shape)
            bits = [int(it not in fixed and dice.random() < 0.5) for it in places]
            given[field] = sum(bit << int(place) for bit, place in zip(bits, places, strict=True) if bit)
            text += f" {name}:[{','.join(map(str, bits))}]"
        elif name.startswith("byte_sel"):
            byte = dice.randrange(4)
            text, given["OPSEL"] = f"{text} byte_sel:{byte}", byte << 2 if "." in name else byte >> 1 | (byte & 1) << 1
    table = dice.randrange(256)
    fields = {"OMOD": Int(table >> 6, 2), "ABS": Int(table >> 3 & 7, 3), "NEG": Int(table & 7, 3)}
    return text + f" bitop3:{table}" * ("INST." in pseudocode), {it: Int(bits, 4) for it, bits in given.items()} | {"INST": fields}


def trials(table: Path, texts: dict[str, str], has_ieee_mode: bool, seed: int) -> Iterator[Trial]:
    """For each row that has pseudocode, but those with DPP or SDWA. A row with constants or modifiers has several."""
    encoding, shape = "", [""]
    for first, *words in (line.split() or [""] for line in table.read_text().splitlines()):
        encoding, shape = words[0] if first == "format" else encoding, words if first == "shape" else shape
        pseudocode = texts.get(re.sub(r"_e(32|64)$", "", words[0])) if first.isdigit() and encoding in ENCODINGS else None
        if pseudocode is None:
            continue
        dice, lanes = random.Random(f"{seed}{words[0]}"), 32 if encoding.startswith("VOPD") else 64
        variants = 4 if re.search(r"OPSEL|NEG\[|INST\.|SIMM", pseudocode) or encoding == "SOPK" else 1
        modes = [1, 0] if has_ieee_mode and re.search(r"(min|max|med).*_f\d", words[0]) else [1]
        for variant, is_ieee in ((variant, mode) for variant in range(variants) for mode in modes):
            constant = [0x3F80_3C00, 0xC040_8000, 0x7F80_FFFF, 0x0000_0001][variant]
            found, constants = operands(shape, lanes, constant)
            text, fields = modifiers(shape, pseudocode, dice)
            state = {"WAVE_MODE": {"IEEE": truth(is_ieee)}, "ROUND_MODE": integer(0), "WAVE64": truth(lanes == 64)}
            state |= dict.fromkeys(["WAVE32", "wave32"], truth(lanes == 32))
            yield Trial(words[0], encoding, pseudocode, found, text, constants | fields | state)
