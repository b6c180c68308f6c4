"""Small random changes to lines of MIR."""

import random
import re
from collections.abc import Callable

OTHER_OPCODES = {
    "S_ADD_I32": "S_SUB_I32", "S_ADD_U32": "S_SUB_U32", "S_ADDC_U32": "S_ADD_U32", "S_AND_B32": "S_OR_B32",
    "S_OR_SAVEEXEC": "S_XOR_SAVEEXEC", "S_XOR_SAVEEXEC": "S_AND_SAVEEXEC", "S_LSHR": "S_LSHL", "V_LSHRREV": "V_LSHLREV",
    "V_ADD_U32": "V_SUB_U32",
}  # fmt: skip
STATUSES = {0: "passes", 1: "fault", 2: "refused", 3: "undecided"}

Lines = list[str]


def replace_one(line: str, pattern: str, change: Callable[[int], int], chance: random.Random) -> str | None:
    places = list(re.finditer(pattern, line.split(" :: ")[0].split(", implicit")[0]))
    if not places:
        return None
    place = chance.choice(places)
    return line[: place.start()] + str(change(int(place[0]))) + line[place.end() :]


def corrupt(lines: Lines, at: int, kind: str, chance: random.Random) -> Lines | None:
    """What stands for line `at` and the next one, or None if they do not suit this kind."""
    line, following = lines[at : at + 2]
    changed: str | None
    match kind:
        case "line dropped":
            return [following]
        case "line doubled":
            return [line, line, following]
        case "lines swapped":
            is_plain = following.startswith("    ") and not re.search(r"BRANCH|RETURN|ENDPGM|_term|[{}]$", following)
            return [following, line] if is_plain else None
        case "number changed":
            changed = replace_one(
                line, r"(?<= )-?\d+(?=,|$)", lambda it: chance.choice([it + 4, it - 4, it * 2, it + 1, 0]), chance
            )
        case "register changed":
            changed = replace_one(line, r"(?<=\$[sva]gpr)\d+\b", lambda it: abs(it + chance.choice([1, -1, 2])), chance)
        case _:
            changed = next((line.replace(old, new) for old, new in OTHER_OPCODES.items() if old in line), None)
    return [changed, following] if changed and changed != line else None


KINDS = ["line dropped", "line doubled", "lines swapped", "number changed", "register changed", "opcode changed"]


def resumable(text: str) -> str:
    """MIR that llc has printed, as llc can read it."""
    # llc's parser refuses three things that llc prints.
    text = re.sub(r",? mmra !\d+|  scavengeFI:.*\n", "", text)
    text = re.sub(r"(implicit(?:-def)? (?:\w+ )*\$vcc)_lo", r"\1", text)
    # It must not refuse a register that a corruption leaves undefined.
    return text.replace("failsVerification: false", "failsVerification: true")
