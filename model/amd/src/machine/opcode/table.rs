//! The opcodes that no instruction table describes: LLVM's pseudo-instructions, and those of other GPUs.

use super::{Exit, Opcode, Role, Semantics, SpillTo, Traits};
use crate::function::Logic;
use crate::machine::Alu;

const NONE: Traits = Traits::empty();
const EFFECTS: Traits = Traits::SIDE_EFFECTS;
const ACCESS: Traits = Traits::MEMORY.union(EFFECTS);
const COMPUTES: Opcode = is(Role::VectorAlu, Traits::PURE);
const SPILL: Traits = Traits::MEMORY;
const WWM_SPILL: Traits = Traits::MEMORY.union(Traits::ALL_LANES);

const fn is(role: Role, traits: Traits) -> Opcode {
    Opcode::new(role, traits)
}

const fn moves(role: Role, traits: Traits) -> Opcode {
    Opcode { semantics: Semantics::Move, ..Opcode::new(role, traits) }
}

const fn shifts(alu: Alu) -> Opcode {
    Opcode { semantics: Semantics::Vector { alu, is_reversed: false }, ..is(Role::VectorAlu, Traits::PURE) }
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
    // These have rows, but MIR does not show how a 16-bit immediate is extended, nor a tie that LLVM lacks.
    ("S_MOVK_I32", is(Role::Plain, Traits::PURE)),
    ("S_CMPK_* S_CMOV_B* S_CVT_HI_F32_F16", is(Role::Plain, NONE)),
    // The wave goes on after a halt, and the result of a scalar transcendental is no lane mask.
    ("S_SETHALT", is(Role::Plain, EFFECTS)),
    ("V_S_*", is(Role::Plain, NONE)),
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
    ("EXIT_STRICT_WQM", moves(Role::LeaveWholeQuad, NONE)),
    ("SI_WHOLE_WAVE_FUNC_SETUP", is(Role::IncomingExec, EFFECTS)),
    ("SI_WHOLE_WAVE_FUNC_RETURN", is(Role::Return(Exit::ToCaller), EFFECTS.union(Traits::RESTORES_EXEC))),
    ("SI_TCRETURN_GFX_WholeWave", is(Role::Return(Exit::TailCall), EFFECTS.union(Traits::RESTORES_EXEC))),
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

/// Instructions of the GPUs that have no table, such as gfx6 to gfx8 and gfx1250. The last rows say no more than
/// the family does, so such an opcode is followed, but not rematerialized.
const UNTABLED: &[(&str, Opcode)] = &[
    ("V_LSHL_B32_e32 V_LSHL_B32_e64", shifts(Alu::ShiftLeft)),
    ("V_LSHR_B32_e32 V_LSHR_B32_e64", shifts(Alu::ShiftRight)),
    ("V_CMP*", is(Role::VectorAlu, Traits::LANE_MASK)),
    ("V_MFMA_*", is(Role::VectorAlu, Traits::MATRIX.union(Traits::TAKES_AGPRS))),
    ("V_*_dpp* V_*MAC_* V_*_MIXLO_* V_*_MIXHI_* V_PERMLANE*", is(Role::VectorAlu, Traits::TIED)),
    ("V_ADD_* V_SUB_* V_MUL_* V_MAD_* V_FMA_* V_MIN_* V_MAX_* V_PK_* V_CVT_*", COMPUTES),
    (
        "V_ASHR_* V_LSHL_* V_LSHR_* V_EXP_* V_LOG_* V_RCP_* V_RSQ_* V_SQRT_* V_SIN_* V_COS_* V_TANH_*",
        COMPUTES,
    ),
    ("S_LOAD_* S_BUFFER_LOAD_*", is(Role::Plain, Traits::PURE.union(Traits::MEMORY))),
    ("S_BRANCH* S_CBRANCH_* S_*_PC_*", is(Role::Unknown, EFFECTS)),
    (
        "BUFFER_ATOMIC_* IMAGE_ATOMIC_* BUFFER_LOAD_*BYTE_D16* BUFFER_LOAD_SHORT_D16*",
        is(Role::Plain, ACCESS.union(Traits::TIED)),
    ),
    ("V_*", is(Role::VectorAlu, EFFECTS)),
    ("S_*", is(Role::Plain, EFFECTS)),
    (
        "GLOBAL_* DS_* BUFFER_* FLAT_* SCRATCH_* TBUFFER_* IMAGE_* EXP* LDS_* CLUSTER_* TENSOR_*",
        is(Role::Plain, ACCESS),
    ),
];

/// Opcodes whose own rows give no one-lane function, each with one that needs the same bits of its sources.
const DEMANDS_LIKE: &[(&str, &str)] = &[
    ("V_ADD_U64_e32 V_ADD_U64_e64 V_SUB_U64_e32 V_SUB_U64_e64", "S_ADD_U64"),
    ("V_PK_*_F32", "V_PK_ADD_F32"),
    ("V_PK_*_F16 V_PK_*_BF16 V_PK_*_I16 V_PK_*_U16", "V_PK_ADD_F16"),
];

/// An image instruction computes its level of detail from the quad, unless it is given a level or the derivatives.
/// See the RDNA3 ISA guide, "Image Opcodes with a Sampler" and "VINTERP".
const QUAD_READERS: &[(&str, Traits)] = &[
    // CDNA has no levels of detail.
    ("IMAGE_*_L_* IMAGE_*_LZ_* IMAGE_*_D_* IMAGE_*_CD_* IMAGE_*_gfx90a", NONE),
    ("IMAGE_SAMPLE_* IMAGE_GATHER4_* IMAGE_GET_LOD_*", Traits::DERIVATIVES),
    ("V_INTERP_*_inreg*", Traits::QUAD_PARAMETER),
];

pub(super) fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(patterns, _)| is_among(name, patterns)).map(|&(_, found)| found)
}

pub(super) fn pseudo(name: &str) -> Option<Opcode> {
    find(PSEUDOS, name)
}

pub(super) fn untabled(name: &str) -> Option<Opcode> {
    find(UNTABLED, name)
}

pub(super) fn quad_traits(name: &str) -> Traits {
    find(QUAD_READERS, name).unwrap_or(NONE)
}

pub(super) fn demands_like(name: &str) -> Option<&'static str> {
    find(DEMANDS_LIKE, name)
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
