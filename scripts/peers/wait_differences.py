"""The known differences between `hazards` and llc's passes. docs/hazards.md gives the reason for each, under its name."""

import re
from dataclasses import dataclass


@dataclass
class Difference:
    """A sequence in MIR, with the place of a wait that only llc asks for, or else a rule that only `hazards` has."""

    machine: str
    lines: list[str]
    wait: int | None = None
    rule: str = ""
    report: str = ""

    def opcodes(self) -> list[str]:
        return [match[0] if (match := re.search(r"\b[A-Z]\w+", line)) else "" for line in self.lines]

    def cause(self) -> tuple[str, str, bool]:
        """What a reduction must keep: the rule; or the opcode of the wait, and whether a later instruction names its scalars."""
        if self.wait is None:
            return self.rule, "", False
        written = re.findall(r"sgpr\d+|vcc", " ".join(re.findall(r"^.* = |implicit-def \S+", self.lines[self.wait - 1])))
        alu = [line.partition("frame-setup ")[2] for line in self.lines[self.wait :] if re.search(r"frame-setup (V_|S_MOV)", line)]
        is_read = any(name in re.sub(r"implicit-def \S+", "", line) for name in written for line in alu)
        return "", self.opcodes()[self.wait], is_read

    def kind(self) -> str:
        """Its opcodes, with `>` before the wait that only llc has, after any rule that only `hazards` has."""
        marked = [">" * (at == self.wait) + opcode for at, opcode in enumerate(self.opcodes()) if opcode]
        return " ".join([*filter(None, [self.rule]), *marked[:-1]])

    def __str__(self) -> str:
        lines = [f"{'>' if at == self.wait else ' '} {re.sub(', implicit.*|frame-setup ', '', it)}" for at, it in enumerate(self.lines)]
        return "\n".join([f"{self.machine} {self.report or 'only llc waits'}", *lines])


# By name, a pattern for the kind of a difference that has been reduced.
LOAD = r"(GLOBAL_LOAD|BUFFER_LOAD|FLAT_LOAD|DS_READ|DS_BPERMUTE)\w*"
WAIT = r"S_WAIT(CNT|_[A-Z_]+)"
EXPERT = "S_SETREG_IMM32_B32"
KNOWN = [
    ("lds-load-on-lgkmcnt", r"lgkmcnt .*GLOBAL_LOAD_LDS\w* .*S_WAITCNT .*"),
    ("expert-any-counter", rf"expert-source {EXPERT} .*{WAIT} .*"),
    ("indexed-source", r"(lgkmcnt|kmcnt) .*S_(LOAD|GET_BARRIER).* S_MOVRELS_B32"),
    ("older-mfma", r"(matrix-result|matrix-to-\w+|addend-to-write) V_S?MFMA.* V_S?MFMA.*"),
    ("gds-after-agpr", r"agpr-(read-to-memory|move-between) .*V_ACCVGPR\w* (\w+ )?DS_READ_B32"),
    ("lds-in-order", rf"({EXPERT} )?DS_\w+ >{WAIT} DS_\w+"),
    ("message", r"S_SENDMSG >S_WAITCNT S_BARRIER"),
    ("tied-operand", r".*(SHORT_D16_HI >S_NOP \w+_LOAD\w*|>S_NOP (GLOBAL_LOAD_SHORT_D16_HI|V_CVT_PK_FP8_F32_e64))"),
    ("tied-operand", r"V_RCP_F32_e32 (\w+ )*>S_WAITCNT_DEPCTR (V_\w+_dpp|V_WRITELANE_B32)"),
    ("lds-load-class", r"V_\w+ >S_NOP GLOBAL_LOAD_LDS_DWORD|.*GLOBAL_LOAD_LDS_DWORD.* >S_WAITCNT_VSCNT \w+|.* >S_WAITCNT_VSCNT GLOBAL_LOAD_LDS_DWORD"),
    ("lds-load-class", r"(agpr-read-to-memory|agpr-move-between|lds-branch-memory|memory-to-scalar-write|memory-to-parameter-load) .*GLOBAL_LOAD_LDS_DWORD.*"),
    ("flat-and-branch", r"(?=.*FLAT_)(?=.*S_C?BRANCH).* >S_WAITCNT_VSCNT \w+"),
    ("no-fence", r"lds-(store-at-barrier|read-at-barrier|load-in-flight) .*S_BARRIER.*"),
    ("read-of-exported", rf"({EXPERT} )?(EXP \w+_PARAM_LOAD|\w+_PARAM_LOAD EXP) >{WAIT} \w+"),
    ("exec-of-memory", rf"(?!S_MOV)\w+ ({WAIT} )?>S_WAITCNT_DEPCTR V_CMPX_EQ_U32_nosdst_e32"),
    ("sources-were-read", rf"({EXPERT} )?(\w+_STORE\w* )?{LOAD} (\w+ )*{WAIT} (\w+ )*>S_WAITCNT_DEPCTR \w+"),
    ("own-wait-field", rf"{EXPERT} (V_|{LOAD}).* (>S_WAITCNT_DEPCTR DS_PARAM_LOAD.*|DS_PARAM_LOAD ({WAIT} )?>S_WAITCNT_DEPCTR \w+)"),
    ("own-wait-field", r"V_RCP_F32_e32 \w+_PARAM_LOAD >S_WAITCNT_DEPCTR V_\w+"),
    ("agpr-written-twice", r"V_ACCVGPR_WRITE_B32_e64 (\w+ )*>S_NOP V_ACCVGPR_WRITE_B32_e64"),
    ("nothing-reads-it", r"V_\w+ (\w+ )+>S_WAITCNT_DEPCTR"),
]


def explained(it: Difference) -> str | None:
    if it.wait is not None and re.search(r"(\$vgpr\d+) = .*V_MOV_B32_e32 \1\b", it.lines[it.wait + 1]):
        return "idle-move"
    return next((name for name, pattern in KNOWN if re.fullmatch(pattern, it.kind())), None)
