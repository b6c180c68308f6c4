//! The opcodes that stand for instructions of some GPU.

use super::pseudo::is_among;
use super::{Addressing, Branch, Exit, FlagUse, Opcode, Role, Semantics, Traits};
use crate::banks::DWORD;
use crate::function::Logic;
use crate::machine::{Alu, HALF, TruthTable};

const TERMINATOR: &str = "_term";

/// Which bits of its sources an opcode needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::machine) enum Demand {
    All,
    /// Each bit comes from bits that are no higher, in the sources that are as wide as the result.
    Upward,
    And,
    ShiftLeft {
        amount: u8,
    },
    ScalarField,
    VectorField,
    LowHalf,
    Packed {
        element: u16,
    },
    PackedMove,
}

pub(super) fn resolve(name: &str) -> Option<Opcode> {
    let has = |patterns| is_among(name, patterns);
    let role = role(name)?;
    let mut traits = Traits::empty();
    let is_memory = role == Role::Plain && !has("S_* V_*");
    let is_pure = match role {
        Role::VectorAlu => !has("V_CMP*"),
        Role::VectorMove | Role::Bitwise { .. } => !name.ends_with(TERMINATOR),
        Role::Plain => has("S_*"),
        _ => false,
    };
    let is_impure =
        has("*MFMA* *WMMA* *SWAP* *GETREG* *TIME* *SENDMSG* *_dpp* *PERMLANE* *MOVREL* *BARRIER* *S_GET_*");
    traits.set(Traits::PURE, is_pure && !is_impure);
    traits.set(Traits::TERMINATOR, name.ends_with(TERMINATOR));
    traits.set(
        Traits::LANE_MASK,
        has("V_CMP* V_ADDC_* V_SUBB* V_DIV_SCALE_* V_MAD_U64_U32* V_MAD_I64_I32* V_*_CO_*"),
    );
    traits.set(
        Traits::TIED,
        has("*MAC_* *_dpp* *WRITELANE* *PERMLANE* *_D16_HI* *BYTE_D16* *SHORT_D16* *8_D16* *U16_D16* *_MIXLO_* *_MIXHI_*")
            || has("V_DOT2C_* V_DOT4C_* V_DOT8C_* *BUFFER_ATOMIC_* IMAGE_ATOMIC_* S_BITSET* S_ADDK_* S_MULK_*"),
    );
    traits.set(Traits::TAKES_AGPRS, has("*MFMA* *ACCVGPR*"));
    traits.set(Traits::MATRIX, has("*MFMA*"));
    traits.set(Traits::MEMORY, is_memory || has("S_*LOAD* S_*ATOMIC* S_*STORE*"));
    traits
        .set(Traits::SIDE_EFFECTS, role == Role::Plain && !traits.contains(Traits::MEMORY) || role.is_jump());
    traits.set(Traits::CLAMPS, has("V_ADD_U*_e64 V_SUB_U*_e64 V_MAD_*_e64"));
    traits.set(Traits::SELECTS, name == "V_CNDMASK_B32_e64");
    let mut opcode =
        Opcode { role, traits, semantics: semantics(name, role), demand: demand(name), form: [0; 2] };
    if let Some((semantics, form)) = access(name) {
        (opcode.semantics, opcode.form) = (semantics, form.map(|at| at as u8));
    } else if traits.contains(Traits::MATRIX) {
        let stem = name.trim_end_matches("_e64");
        opcode.form =
            [stem.trim_end_matches("_vgprcd").trim_end_matches("_mac").len() as u8, stem.len() as u8];
    } else if let Some(stem) = name.strip_suffix(TERMINATOR) {
        opcode.form = [stem.len() as u8, name.len() as u8];
    }
    Some(opcode)
}

fn role(name: &str) -> Option<Role> {
    let has = |patterns| is_among(name, patterns);
    Some(match name {
        _ if has("V_MOV_B32_e32 V_MOV_B32_e64 V_MOV_B64_e32 V_MOV_B16_t16_e64") => Role::VectorMove,
        "V_READLANE_B32" | "V_READFIRSTLANE_B32" | "V_WRITELANE_B32" => Role::OneLane,
        _ if has("V_S_*") => Role::Plain,
        _ if has("V_*") => Role::VectorAlu,
        "S_BRANCH" | "S_SETPC_B64" => Role::Branch(Branch::Always),
        "S_CBRANCH_EXECZ" | "S_CBRANCH_EXECNZ" => Role::Branch(Branch::OnExec { if_empty: !has("*NZ") }),
        "S_CBRANCH_VCCZ" | "S_CBRANCH_VCCNZ" => Role::Branch(Branch::OnVcc { if_empty: !has("*NZ") }),
        _ if has("S_CBRANCH_*") => Role::Branch(Branch::Otherwise),
        _ if has("S_ENDPGM*") => Role::Return(Exit::EndProgram),
        _ if has("S_WQM_*") => Role::WholeQuads,
        _ if has("S_CALL_*") => Role::Call,
        _ if has("S_*") => bitwise(name[2..].trim_end_matches(TERMINATOR)).unwrap_or(Role::Plain),
        _ if has(
            "GLOBAL_* DS_* BUFFER_* FLAT_* SCRATCH_* TBUFFER_* IMAGE_* EXP* LDS_* CLUSTER_* TENSOR_*",
        ) =>
        {
            Role::Plain
        }
        _ => return None,
    })
}

fn bitwise(name: &str) -> Option<Role> {
    let (name, bytes) = name
        .strip_suffix("_B32")
        .map(|name| (name, 4))
        .or(name.strip_suffix("_B64").map(|name| (name, 8)))?;
    let function = match name.trim_end_matches("_SAVEEXEC") {
        "MOV" => Logic::Move,
        "NOT" => Logic::Not,
        "AND" => Logic::And,
        "OR" => Logic::Or,
        "XOR" => Logic::Xor,
        "NAND" => Logic::Nand,
        "NOR" => Logic::Nor,
        "XNOR" => Logic::Xnor,
        "ANDN1" => Logic::AndNotFirst,
        "ANDN2" => Logic::AndNotSecond,
        "ORN1" => Logic::OrNotFirst,
        "ORN2" => Logic::OrNotSecond,
        "CSELECT" => Logic::FirstIfFlag,
        _ => return None,
    };
    Some(if name.ends_with("_SAVEEXEC") {
        Role::SaveExec { function, bytes }
    } else {
        Role::Bitwise { function, bytes }
    })
}

fn semantics(name: &str, role: Role) -> Semantics {
    let vector = |alu| Semantics::Vector { alu, is_reversed: name.contains("REV_") };
    match name {
        _ if matches!(role, Role::VectorMove | Role::Bitwise { function: Logic::Move, .. }) => {
            Semantics::Move
        }
        "V_ACCVGPR_READ_B32_e64" | "V_ACCVGPR_WRITE_B32_e64" | "V_ACCVGPR_MOV_B32" => Semantics::Move,
        "V_READFIRSTLANE_B32" => Semantics::ReadFirstLane,
        "S_GETPC_B64" | "S_GETPC_B64_pseudo" => Semantics::ProgramCounter,
        "S_LOAD_DWORDX2_IMM" | "S_LOAD_DWORDX4_IMM" => Semantics::ScalarLoad,
        "S_SETREG_IMM32_B32" | "S_SETREG_B32" => Semantics::SetHardwareRegister,
        "S_TRAP" => Semantics::Trap,
        "S_ADD_I32" => Semantics::Scalar(Alu::AddSigned, FlagUse::Sets),
        "S_ADD_U32" => Semantics::Scalar(Alu::Add, FlagUse::Sets),
        "S_ADDC_U32" => Semantics::Scalar(Alu::Add, FlagUse::Carries),
        "S_SUB_I32" => Semantics::Scalar(Alu::SubtractSigned, FlagUse::Sets),
        "S_SUB_U32" => Semantics::Scalar(Alu::Subtract, FlagUse::Sets),
        "S_SUBB_U32" => Semantics::Scalar(Alu::Subtract, FlagUse::Carries),
        "S_LSHL_B32" => Semantics::Scalar(Alu::ShiftLeft, FlagUse::Sets),
        "S_LSHR_B32" => Semantics::Scalar(Alu::ShiftRight, FlagUse::Sets),
        "S_BITSET0_B32" => Semantics::Scalar(Alu::ClearBit, FlagUse::Keeps),
        "S_BITCMP1_B32" => Semantics::Scalar(Alu::TestBit, FlagUse::Compares),
        "S_CMP_LG_U32" => Semantics::Scalar(Alu::Bitwise(TruthTable::XOR), FlagUse::Compares),
        _ => match name.strip_suffix("_e32").or(name.strip_suffix("_e64")).unwrap_or_default() {
            "V_ADD_U32" | "V_ADD_CO_U32" => vector(Alu::Add),
            "V_SUB_U32" | "V_SUB_CO_U32" | "V_SUBREV_U32" | "V_SUBREV_CO_U32" => vector(Alu::Subtract),
            "V_MAD_U32_U24" => vector(Alu::MultiplyAdd24),
            "V_LSHL_B32" | "V_LSHLREV_B32" => vector(Alu::ShiftLeft),
            "V_LSHR_B32" | "V_LSHRREV_B32" => vector(Alu::ShiftRight),
            "V_AND_B32" => vector(Alu::Bitwise(TruthTable::AND)),
            "V_OR_B32" => vector(Alu::Bitwise(TruthTable::OR)),
            "V_XOR_B32" => vector(Alu::Bitwise(TruthTable::XOR)),
            _ => Semantics::Opaque,
        },
    }
}

fn demand(name: &str) -> Demand {
    let has = |patterns| is_among(name, patterns);
    match name {
        _ if has("*_sdwa *_dpp") => Demand::All,
        "V_PK_MOV_B32" => Demand::PackedMove,
        _ if has("V_PK_*_F32 V_PK_*_B32") => Demand::Packed { element: DWORD },
        _ if has("V_PK_*_F16 V_PK_*_BF16 V_PK_*_I16 V_PK_*_U16 V_PK_*_B16") => {
            Demand::Packed { element: HALF }
        }
        _ if has("S_BFE_*") => Demand::ScalarField,
        _ if has("V_BFE_*") => Demand::VectorField,
        _ if has("V_AND_B32* S_AND_B32*") => Demand::And,
        _ if has("V_LSHLREV_B32*") => Demand::ShiftLeft { amount: 0 },
        _ if has("S_LSHL_B32*") => Demand::ShiftLeft { amount: 1 },
        _ if has("S_SEXT_I32_* S_PACK_LL_*") => Demand::LowHalf,
        _ if has(
            "V_OR_B32* V_XOR_B32* V_NOT_B32* V_ADD_U32* V_SUB_U32* V_ADD3_U32* V_MUL_LO_U32* V_CNDMASK_B32*",
        ) || has(
            "V_READFIRSTLANE_B32 S_OR_B32* S_XOR_B32* S_ADD_I32 S_SUB_I32 S_MUL_I32 S_CSELECT_B32 S_LSHL_B64",
        ) || has(
            "S_ADD_U64* S_SUB_U64* S_MUL_U64* V_LSHLREV_B64* V_LSHL_ADD_U64* V_ADD_U64* V_MAD_U64_U32* V_MAD_I64_I32*",
        ) =>
        {
            Demand::Upward
        }
        _ => Demand::All,
    }
}

/// Each addressing mode of a family by its suffix, with whether it has a VGPR and an SGPR.
const BUFFER_MODES: &[(&str, bool, bool)] = &[("_OFFEN", true, true), ("_OFFSET", false, true)];
const SCRATCH_MODES: &[(&str, bool, bool)] =
    &[("_SADDR", false, true), ("_SVS", true, true), ("_ST", false, false), ("", true, false)];

/// A load or a store that frame lowering may make or rewrite, and where its name has the addressing mode.
fn access(name: &str) -> Option<(Semantics, [usize; 2])> {
    let head = name.trim_end_matches("_t16");
    let (family, rest) = head.split_once('_').filter(|_| !name.contains("_LDS"))?;
    let (direction, rest) = rest.split_once('_')?;
    let modes =
        [("BUFFER", BUFFER_MODES), ("SCRATCH", SCRATCH_MODES)].into_iter().find(|it| it.0 == family)?.1;
    let &(suffix, has_vgpr, has_sgpr) = modes.iter().find(|it| rest.ends_with(it.0))?;
    let is_store = [("LOAD", false), ("STORE", true)].into_iter().find(|it| it.0 == direction)?.1;
    let plain_bytes = match (&rest[..rest.len() - suffix.len()], head != name) {
        ("DWORD", false) => Some(4),
        ("DWORDX2", false) => Some(8),
        ("DWORDX3", false) => Some(12),
        ("DWORDX4", false) => Some(16),
        ("SHORT" | "SHORT_D16", true) => Some(2),
        _ => None,
    };
    let mode = Addressing { has_descriptor: family == "BUFFER", has_vgpr, has_sgpr };
    Some((Semantics::Access { mode, is_store, plain_bytes }, [head.len() - suffix.len(), head.len()]))
}
