//! LLVM's own opcodes, which no GPU has.

use super::{Exit, Opcode, Role, Semantics, SpillTo, Traits};
use crate::function::Logic;

const NONE: Traits = Traits::empty();
const EFFECTS: Traits = Traits::SIDE_EFFECTS;
const SPILL: Traits = Traits::MEMORY;
const WWM_SPILL: Traits = Traits::MEMORY.union(Traits::ALL_LANES);

const fn is(role: Role, traits: Traits) -> Opcode {
    Opcode::new(role, traits)
}

const fn moves(role: Role, traits: Traits) -> Opcode {
    Opcode { semantics: Semantics::Move, ..Opcode::new(role, traits) }
}

/// The first row with a name that fits counts. A `*` stands for any letters.
const PSEUDOS: &[(&str, Opcode)] = &[
    ("COPY", moves(Role::Copy, NONE)),
    ("WWM_COPY", is(Role::WholeWaveCopy, Traits::ALL_LANES)),
    ("IMPLICIT_DEF", is(Role::Undefine, NONE)),
    ("KILL", is(Role::Kill, NONE)),
    ("DBG_*", is(Role::Debug, NONE)),
    ("CFI_INSTRUCTION LIFETIME_START LIFETIME_END", is(Role::Marker, EFFECTS)),
    ("BUNDLE", is(Role::Bundle, NONE)),
    ("INLINEASM INLINEASM_BR", is(Role::InlineAsm, NONE)),
    ("AV_MOV_B32_IMM_PSEUDO AV_MOV_B64_IMM_PSEUDO V_MOV_B64_PSEUDO", moves(Role::VectorMove, Traits::PURE)),
    ("S_MOV_B64_IMM_PSEUDO", moves(Role::Bitwise { function: Logic::Move, bytes: 8 }, Traits::PURE)),
    ("V_INDIRECT_REG_WRITE*", is(Role::VectorAlu, Traits::TIED.union(Traits::TAKES_AGPRS))),
    ("V_INDIRECT_REG_READ*", is(Role::VectorAlu, Traits::PURE.union(Traits::TAKES_AGPRS))),
    ("S_INDIRECT_REG_WRITE*", is(Role::Plain, Traits::TIED)),
    // Spills.
    ("SI_SPILL_S32_TO_VGPR", is(Role::Spill(SpillTo::Lane), NONE)),
    ("SI_RESTORE_S32_FROM_VGPR", is(Role::Reload(SpillTo::Lane), NONE)),
    ("SI_SPILL_WWM_*_SAVE", is(Role::Spill(SpillTo::Slot), WWM_SPILL)),
    ("SI_SPILL_WWM_*_RESTORE*", is(Role::Reload(SpillTo::Slot), WWM_SPILL)),
    ("SI_SPILL_*_SAVE", is(Role::Spill(SpillTo::Slot), SPILL)),
    ("SI_SPILL_*_RESTORE*", is(Role::Reload(SpillTo::Slot), SPILL)),
    ("SI_BLOCK_SPILL_*", is(Role::Plain, Traits::MEMORY)),
    // WWM and WQM.
    ("ENTER_STRICT_WWM", is(Role::EnterWholeWave, NONE)),
    ("EXIT_STRICT_WWM", moves(Role::LeaveWholeWave, NONE)),
    ("V_SET_INACTIVE*", is(Role::SetInactive, NONE)),
    ("ENTER_STRICT_WQM", is(Role::EnterWholeQuad, NONE)),
    ("EXIT_STRICT_WQM", moves(Role::WholeWave, NONE)),
    ("SI_WHOLE_WAVE_*", is(Role::WholeWave, EFFECTS)),
    // Calls.
    ("SI_CALL", is(Role::Call, EFFECTS)),
    ("ADJCALLSTACKDOWN ADJCALLSTACKUP", is(Role::CallFrame, EFFECTS)),
    ("SI_RETURN* S_SETPC_B64_return", is(Role::Return(Exit::ToCaller), EFFECTS)),
    ("SI_TCRETURN* SI_CS_CHAIN_TC*", is(Role::Return(Exit::TailCall), EFFECTS)),
    // Gone by the time that registers are allocated.
    ("PHI REG_SEQUENCE INSERT_SUBREG SUBREG_TO_REG", is(Role::Unlowered, NONE)),
    ("SI_IF SI_ELSE SI_IF_BREAK SI_LOOP SI_END_CF SI_WATERFALL_LOOP G_*", is(Role::Unlowered, EFFECTS)),
    // These do no more to registers than their operands show.
    (
        "ARITH_FENCE INIT_UNDEF SI_ILLEGAL_COPY SI_PC_ADD_REL_OFFSET SI_PC_ADD_REL_OFFSET64",
        is(Role::Plain, NONE),
    ),
    ("FPTRUNC_ROUND_F16_F32_PSEUDO* FPTRUNC_ROUND_F32_F64_PSEUDO", is(Role::Plain, NONE)),
    (
        "ANNOTATION_LABEL EH_LABEL GC_LABEL JUMP_TABLE_DEBUG_INFO PSEUDO_PROBE RELOC_NONE",
        is(Role::Plain, EFFECTS),
    ),
    (
        "ATOMIC_FENCE MEMBARRIER WAVE_BARRIER IGLP_OPT SCHED_BARRIER SCHED_GROUP_BARRIER",
        is(Role::Plain, EFFECTS),
    ),
    ("FAKE_USE SI_EARLY_TERMINATE_SCC0 SI_MASKED_UNREACHABLE", is(Role::Plain, EFFECTS)),
];

pub(super) fn resolve(name: &str) -> Option<Opcode> {
    PSEUDOS.iter().find(|(patterns, _)| is_among(name, patterns)).map(|&(_, opcode)| opcode)
}

/// Whether `name` fits one of `patterns`, which have spaces between them.
pub(super) fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split(' ').any(|pattern| fits(name, pattern))
}

fn fits(name: &str, pattern: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return name == pattern };
    let Some(rest) = name.strip_prefix(head) else { return false };
    (0..=rest.len()).filter_map(|start| rest.get(start..)).any(|rest| fits(rest, tail))
}
