"""Changes one field of one instruction in AMD's assembly text."""

import random
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

# Waits and hints compute nothing, and a symbol is no field.
LEFT_ALONE = re.compile(r"s_(wait|nop|delay|clause|endpgm|code_end|setpc|sendmsg|inst_prefetch|set_inst_prefetch)|.*[@(]|.*\.L")
# Each word of a mnemonic may become another of its group.
KIN = [
    group.split()
    for group in [
        "add sub subrev mul", "and or xor", "min max", "min3 max3 med3", "lshl lshr ashr", "lshlrev lshrrev ashrrev", "lt le gt ge eq ne lg",
        "nlt nle ngt nge neq", "i32 u32 f32", "i16 u16 f16", "i64 u64 f64", "i8 u8", "i24 u24", "lo hi", "mov not bfrev", "addc subb",
        "ubyte sbyte ushort sshort", "byte short dword", "b8 b16 b32", "floor ceil trunc rndne", "rcp rsq sqrt exp log", "ll lh hh",
    ]
]
TRIES = 12


@dataclass
class Corruption:
    function: str
    line: int
    field: str
    before: str
    after: str


def replaced(text: str, pattern: str, dice: random.Random, new: Callable[[re.Match[str]], str]) -> str:
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    match = dice.choice(matches)
    return text[: match.start()] + new(match) + text[match.end() :]


def opcode(text: str, dice: random.Random) -> str:
    mnemonic, _, rest = text.partition(" ")
    word = "(?<=_)(" + "|".join(it for group in KIN for it in group) + ")(?=_|$)"
    return replaced(mnemonic, word, dice, lambda it: dice.choice(next(group for group in KIN if it[0] in group))) + " " + rest


def register(text: str, dice: random.Random) -> str:
    def moved(match: re.Match[str]) -> str:
        by = dice.choice([-4, -2, -1, 1, 2, 4])
        return re.sub(r"\d+", lambda it: str(int(it[0]) + by), match[0])

    return replaced(text, r"\b[sva](\d+\b|\[\d+:\d+\])", dice, moved)


def immediate(text: str, dice: random.Random) -> str:
    def changed(match: re.Match[str]) -> str:
        if "." in match[0]:
            return dice.choice(["0.5", "1.0", "2.0", "4.0", "-1.0"])
        number = int(match[0], 0)
        return hex(number ^ 1 << dice.randrange(max(number.bit_length(), 3))) if number >= 0 else str(number - 1)

    return replaced(text, r"(?:(?<=, )|(?<=offset:)|(?<=offset[01]:))(0x\w+|-?\d+(\.\d+)?)\b", dice, changed)


def modifier(text: str, dice: random.Random) -> str:
    changes = [
        replaced(text, r"(?<=, )-?\|?[sv](\d+(\.[lh])?|\[\d+:\d+\])\|?", dice, lambda it: it[0][1:] if it[0][0] == "-" else "-" + it[0]),
        replaced(text, r"\|(.*?)\|", dice, lambda it: it[1]),
        replaced(text, r" (clamp|mul:\d|div:2|bound_ctrl:1|op_sel\w*:\S+|neg_\w+:\S+|offset:\S+)", dice, lambda _: ""),
        replaced(text, r"(?<=_sel:)\w+", dice, lambda _: dice.choice(["BYTE_0", "BYTE_1", "WORD_0", "WORD_1", "DWORD"])),
        replaced(text, r"\.[lh]\b", dice, lambda it: ".h" if it[0] == ".l" else ".l"),
        text + " clamp" * text.startswith("v_"),
    ]
    return dice.choice([it for it in changes if it != text] or [text])


def assembler(flags: list[str]) -> list[str]:
    """llvm-mc for the machine that these flags give llc."""
    machine = [it.replace("-mtriple", "-triple").replace("-march", "-arch") for it in flags if re.match(r"--?m(triple|arch|cpu|attr)=", it)]
    return ["llvm-mc-22", *([] if "-triple" in "".join(machine) or "-arch" in "".join(machine) else ["-triple=amdgcn-amd-amdhsa"]), *machine]


def corrupt(lines: list[str], functions: list[str], flags: list[str], dice: random.Random) -> list[Corruption]:
    """At most one change for each function, which llvm-mc takes."""
    bodies: dict[str, list[int]] = {}
    body: list[int] = []
    for at, line in enumerate(lines):
        if label := re.match(r'"?([^\s.;"][^\s"]*)"?:', line):
            body = bodies.setdefault(label[1], [])
        elif re.match(r"\t[a-z]+_\w+ [^=]", line) and not LEFT_ALONE.match(line.strip()):
            body.append(at)
    tries = []
    for function in (it for it in functions if bodies.get(it) for _ in range(TRIES)):
        at, field = dice.choice(bodies[function]), dice.choice([opcode, register, immediate, modifier])
        before = lines[at].partition(";")[0].strip()
        if (after := field(before, dice)) != before:
            tries.append(Corruption(function, at, field.__name__, before, after))
    text = "".join(it.after + "\n" for it in tries)
    said = subprocess.run([*assembler(flags), "-filetype=null"], input=text, capture_output=True, text=True, check=False).stderr
    refused = set(map(int, re.findall(r"^<stdin>:(\d+):\d+: error", said, re.MULTILINE)))
    return list({it.function: it for number, it in enumerate(tries, 1) if number not in refused}.values())
