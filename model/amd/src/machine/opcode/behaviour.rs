//! How freely an instruction may be moved, and which opcodes are forms of one operation.
//!
//! A check of the passes that move code needs both. They are asked for once a name, and so are no part of [`Opcode`].

use super::table::{find, is_among};
use super::{Opcode, Role, Traits};
use crate::op::{Control, Direction, Kind, Op, Unit};

/// What an opcode is to a pass that moves code, where its [`Role`] does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// It speaks only to the compiler.
    Directive,
    Phi,
    /// `REG_SEQUENCE`.
    Sequence,
    /// `INSERT_SUBREG` and `SUBREG_TO_REG`.
    Insert,
    Structured(Structured),
    /// Its source is its result. Modifiers that are 0 may stand around the source.
    Move,
    /// The same for a 16-bit immediate, which is sign-extended.
    MoveShort,
    /// `V_PK_MOV_B32`.
    PackedMove,
    WriteLane,
    ReadLane,
    /// Each lane's results follow from that lane's sources, so it may run in more lanes, twice or not at all.
    Lanewise,
    /// The same as long as exec is the same.
    CrossLane,
    Load {
        crosses_lanes: bool,
    },
    /// A store or an atomic.
    Store,
    /// It must run as often as before, but is in no order with memory.
    Event,
    /// It keeps its order with all that touches memory.
    Barrier,
    /// A barrier that ends some lanes for good.
    Kill,
    Unknown,
}

/// The pseudo-instructions that `si-lower-control-flow` turns into changes of exec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structured {
    If,
    Else,
    IfBreak,
    Loop,
    WaterfallLoop,
    End,
}

/// The operation that an opcode is a form of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Canonical {
    pub name: String,
    pub form: Form,
    /// Whether each lane takes just its own bit of a scalar source, as a condition or a carry.
    pub takes_lane_mask: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// Two factors, which commute, and an addend. Each follows its modifiers, if the instruction has any.
    MultiplyAdd,
    /// Two sources, in any encoding that VOPD takes them from.
    Binary {
        has_modifiers: bool,
    },
    /// `V_CNDMASK_B32`, in either encoding.
    Select,
    /// A comparison whose result is exec.
    CompareToExec,
    /// `V_CNDMASK_B32_e64` with its two values the other way round.
    SetInactive,
    /// The address of a symbol, as the program counter plus a distance.
    RelativeAddress,
    /// It indexes a tuple, which only its implicit operands name.
    Indexed,
    /// A pseudo-instruction that is expanded to other operations, and not to moves.
    Compound,
    /// Two VOPD operations: the results of both, and then the sources of each.
    Dual([Component; 2]),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    /// As an instruction of its own.
    pub name: String,
    pub sources: usize,
    pub reads_vcc: bool,
    pub reads_mode: bool,
}

const BY_NAME: &[(&str, Behaviour)] = &[
    (
        "SCHED_BARRIER SCHED_GROUP_BARRIER IGLP_OPT SI_MASKED_UNREACHABLE FAKE_USE PSEUDO_PROBE",
        Behaviour::Directive,
    ),
    ("PHI", Behaviour::Phi),
    ("REG_SEQUENCE", Behaviour::Sequence),
    ("INSERT_SUBREG SUBREG_TO_REG", Behaviour::Insert),
    ("SI_IF", Behaviour::Structured(Structured::If)),
    ("SI_ELSE", Behaviour::Structured(Structured::Else)),
    ("SI_IF_BREAK", Behaviour::Structured(Structured::IfBreak)),
    ("SI_LOOP", Behaviour::Structured(Structured::Loop)),
    ("SI_WATERFALL_LOOP", Behaviour::Structured(Structured::WaterfallLoop)),
    ("SI_END_CF", Behaviour::Structured(Structured::End)),
    ("V_ACCVGPR_* V_MOV_B16_t16_e32 V_MOV_B16_t16_e64 ARITH_FENCE", Behaviour::Move),
    // These only ask `si-wqm` for a mode.
    ("WQM SOFT_WQM STRICT_WQM STRICT_WWM", Behaviour::Move),
    ("S_MOVK_I32", Behaviour::MoveShort),
    ("V_PK_MOV_B32", Behaviour::PackedMove),
    ("V_WRITELANE_B32 SI_SPILL_S32_TO_VGPR", Behaviour::WriteLane),
    ("V_READLANE_B32 SI_RESTORE_S32_FROM_VGPR", Behaviour::ReadLane),
    // Their operands show all that they do to the mode register.
    ("S_DENORM_MODE S_ROUND_MODE S_SETREG_*_mode S_GETREG_B32_const", Behaviour::Lanewise),
    (
        "SI_PS_LIVE V_INTERP_* LDS_PARAM_LOAD DS_PARAM_LOAD IMAGE_GET_RESINFO_* V_SET_INACTIVE_*",
        Behaviour::Lanewise,
    ),
    ("V_*_dpp* V_*_DPP_PSEUDO V_PERMLANE* V_MFMA_* V_SMFMAC_* V_WMMA_* V_SWMMAC_*", Behaviour::CrossLane),
    ("IMAGE_GET_LOD_* DS_SWIZZLE_* DS_PERMUTE_* DS_BPERMUTE_*", Behaviour::CrossLane),
    ("EXP*", Behaviour::Event),
    (
        "S_CMPK_* S_CMOV_B* S_BITREPLICATE_* S_QUADMASK_* S_MOVREL* S_MUL_*_PSEUDO S_GETPC_B64_pseudo",
        Behaviour::Lanewise,
    ),
    ("SI_KILL_* SI_DEMOTE_I1", Behaviour::Kill),
    ("SI_LIVE_MASK SI_INIT_EXEC* SI_INIT_WHOLE_WAVE", Behaviour::Barrier),
    ("G_*", Behaviour::Unknown),
];

impl Behaviour {
    pub fn of(name: &str) -> Behaviour {
        let opcode = Opcode::named(name);
        find(BY_NAME, name).unwrap_or_else(|| match (opcode.role, Op::of_mir(name)) {
            (Role::Unknown | Role::Unlowered, _) => Behaviour::Unknown,
            (Role::InlineAsm, _) => Behaviour::Lanewise,
            (Role::Call | Role::CallFrame | Role::Return(_) | Role::IncomingExec, _) => Behaviour::Barrier,
            (_, Some(op)) => Behaviour::of_op(op, opcode),
            _ if opcode.traits.contains(Traits::MEMORY) => {
                match is_among(name, "*LOAD* *READ* IMAGE_SAMPLE* IMAGE_GATHER* IMAGE_BVH*") {
                    true if !is_among(name, "*_LDS*") => {
                        Behaviour::Load { crosses_lanes: opcode.traits.contains(Traits::DERIVATIVES) }
                    }
                    _ => Behaviour::Store,
                }
            }
            (Role::Plain, None) if opcode.traits.contains(Traits::SIDE_EFFECTS) => Behaviour::Barrier,
            _ => Behaviour::Lanewise,
        })
    }

    fn of_op(op: Op, opcode: Opcode) -> Behaviour {
        match (op.kind, op.memory()) {
            (_, Some(access)) if access.direction == Direction::Load => Behaviour::Load {
                crosses_lanes: op.crosses_lanes() || opcode.traits.contains(Traits::DERIVATIVES),
            },
            (_, Some(_)) => Behaviour::Store,
            _ if opcode.traits.contains(Traits::PURE) => Behaviour::Lanewise,
            (Kind::Control(Control::GetPc), _) => Behaviour::Lanewise,
            (Kind::Nop | Kind::Hint, _) => Behaviour::Event,
            (Kind::Wait(_) | Kind::Control(_) | Kind::Setting(_) | Kind::Clock, _) => Behaviour::Barrier,
            (Kind::Other, _) if op.unit != Unit::Vector => Behaviour::Barrier,
            _ if op.crosses_lanes() => Behaviour::CrossLane,
            _ => Behaviour::Lanewise,
        }
    }
}

/// Opcodes that `postrapseudos` only renames.
const RENAMED: &[(&str, &str)] = &[
    ("S_SETPC_B64_return", "SI_RETURN"),
    ("SI_SPILL_S32_TO_VGPR", "V_WRITELANE_B32"),
    ("SI_RESTORE_S32_FROM_VGPR", "V_READLANE_B32"),
    ("S_MUL_U64_U32_PSEUDO S_MUL_I64_I32_PSEUDO", "S_MUL_U64"),
    ("S_GETPC_B64_pseudo", "S_GETPC_B64"),
];

/// The operations of two sources that VOPD has, and whether those take modifiers.
const BINARY: &[(&str, bool)] = &[
    ("V_ADD_F32 V_SUB_F32 V_SUBREV_F32 V_MUL_F32 V_MUL_LEGACY_F32 V_MIN_F32 V_MAX_F32", true),
    ("V_ADD_F64_pseudo V_MUL_F64_pseudo V_MIN_NUM_F64 V_MAX_NUM_F64", true),
    ("V_ADD_U32 V_SUB_U32 V_MIN_I32 V_MAX_I32 V_LSHLREV_B32 V_LSHRREV_B32 V_ASHRREV_I32", false),
    ("V_AND_B32 V_OR_B32 V_XOR_B32 V_XNOR_B32", false),
];

impl Component {
    /// The operation that it is, if its last source is a truth table.
    pub fn with_table(&self, table: i64) -> Option<&'static str> {
        let tables = [
            (0x40, "V_AND_B32_e32"),
            (0x54, "V_OR_B32_e32"),
            (0x14, "V_XOR_B32_e32"),
            (0x41, "V_XNOR_B32_e32"),
        ];
        tables.into_iter().find(|it| it.0 == table && is_among(&self.name, "V_BITOP2_*")).map(|it| it.1)
    }
}

/// The words by which LLVM tells forms apart that differ only in their ties and their encodings.
const FORM_WORDS: [&str; 6] = ["mac", "vgprcd", "twoaddr", "threeaddr", "term", "nosdst"];

impl Canonical {
    /// The selection by a lane mask, and the comparison that turns one between 0 and 1 back into a mask.
    pub const SELECT: &str = "V_CNDMASK_B32_e64";
    pub const NOT_EQUAL: [&str; 2] = ["V_CMP_NE_U32_e32", "V_CMP_NE_U32_e64"];
    /// What a copy from `scc` and one to it become, for 32 bits and for 64.
    pub const FROM_SCC: [&str; 2] = ["S_CSELECT_B32", "S_CSELECT_B64"];
    pub const TO_SCC: [&str; 2] = ["S_CMP_LG_U32", "S_CMP_LG_U64"];
    pub const RELATIVE_ADDRESS: &str = "SI_PC_ADD_REL_OFFSET";
    /// What that is expanded to, after the program counter is read: an extension of its sign on some GPUs, and then
    /// an addition to each half or one to both.
    pub const EXTEND_ADDRESS: &str = "S_SEXT_I32_I16";
    pub const ADD_TO_ADDRESS: [&str; 3] = ["S_ADD_U32", "S_ADDC_U32", "S_ADD_U64"];

    pub fn of(name: &str) -> Canonical {
        let name = find(RENAMED, name).unwrap_or(name);
        let plain = Vec::from_iter(name.split('_').filter(|it| !FORM_WORDS.contains(it))).join("_");
        let (name, form) = match name {
            _ if let Some(both) = dual(name) => (plain, Form::Dual(both)),
            _ if let Some(name) = multiply_add(name) => (name, Form::MultiplyAdd),
            _ if is_among(name, "V_CMPX_*_nosdst_*") => {
                (plain.replacen("CMPX", "CMP", 1), Form::CompareToExec)
            }
            "V_CNDMASK_B32_e32" | Canonical::SELECT => (Canonical::SELECT.to_owned(), Form::Select),
            _ if let Some(stem) = name.strip_suffix("_e32").or(name.strip_suffix("_e64"))
                && let Some(has_modifiers) = find(BINARY, stem) =>
            {
                (stem.to_owned(), Form::Binary { has_modifiers })
            }
            "V_SET_INACTIVE_B32" => (Canonical::SELECT.to_owned(), Form::SetInactive),
            _ if is_among(name, "SI_PC_ADD_REL_OFFSET*") => {
                (Canonical::RELATIVE_ADDRESS.to_owned(), Form::RelativeAddress)
            }
            _ if is_among(name, "*_INDIRECT_REG_* V_MOV_B64_DPP_PSEUDO V_SET_INACTIVE_B64") => {
                (plain, Form::Compound)
            }
            _ if is_among(name, "*_MOVREL* V_MOV_B32_indirect_*") => (plain, Form::Indexed),
            _ => (plain, Form::Plain),
        };
        Canonical {
            takes_lane_mask: is_among(&name, "V_CNDMASK_* V_ADDC_* V_SUBB* V_DIV_FMAS_*"),
            name,
            form,
        }
    }
}

/// The two-address pass turns an accumulating form into one with three sources, or with a constant.
fn multiply_add(name: &str) -> Option<String> {
    let (stem, rest) =
        name.strip_prefix("V_")?.split_once('_').filter(|_| !is_among(name, "*_dpp* *_sdwa"))?;
    let operation = match stem {
        "MAC" | "MAD" | "MADAK" | "MADMK" => "MAD",
        "FMAC" | "FMA" | "FMAAK" | "FMAMK" => "FMA",
        _ if stem.starts_with("DOT") && stem.ends_with('C') => stem,
        "PK" if rest.starts_with("FMAC") => stem,
        _ => return None,
    };
    let types =
        Vec::from_iter(rest.split('_').filter(|it| !["e32", "e64", "gfx9", "t16", "fake16"].contains(it)));
    let is_plain = !["MAD", "FMA"].contains(&operation)
        || matches!(types[..], [it] | ["LEGACY", it] if it.starts_with('F'));
    is_plain.then(|| format!("V_{operation}_{}", types.join("_")))
}

/// From such as `V_DUAL_MUL_F32_e32_X_MOV_B32_e32_gfx11`.
fn dual(name: &str) -> Option<[Component; 2]> {
    let (both, _) = name.strip_prefix("V_DUAL_")?.rsplit_once("_gfx")?;
    // VOPD3 has modifiers, and names the mask of a selection.
    let (both, is_long) = both.strip_suffix("_e96").map_or((both, false), |it| (it, true));
    let (first, second) = both.split_once("_X_")?;
    let component = |name: &str| {
        let name = format!("V_{name}");
        let sources = match () {
            _ if is_among(&name, "V_MOV_*") => 1,
            _ if is_long && is_among(&name, "V_FMA_*") => 6,
            _ if is_long && is_among(&name, "V_FMAC_* V_CNDMASK_*") => 5,
            _ if is_long && is_among(&name, "*_F32* *_F64*") => 4,
            _ if multiply_add(&name).is_some() || is_among(&name, "V_BITOP2_*") => 3,
            _ => 2,
        };
        Component {
            sources,
            reads_vcc: !is_long && is_among(&name, "V_CNDMASK_*"),
            reads_mode: is_among(&name, "*_F32* *_F64*"),
            name,
        }
    };
    Some([first, second].map(component))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_one_operation_have_one_name() {
        let same = |a, b| Canonical::of(a).name == Canonical::of(b).name;
        assert!(same("V_FMAC_F32_e32", "V_FMAAK_F32") && same("V_MAC_F16_e64", "V_MAD_F16_gfx9_e64"));
        assert!(same("V_CMPX_EQ_U32_nosdst_e64", "V_CMP_EQ_U32_e64") && same("S_XOR_B32_term", "S_XOR_B32"));
        assert!(!same("V_MAC_F32_e32", "V_FMAC_F32_e32") && !same("V_FMA_F32_e64", "V_FMA_F64_e64"));
        assert!(!same("V_FMA_MIX_F32", "V_FMA_F32_e64") && !same("V_FMAC_F32_dpp", "V_FMAC_F32_e32"));
    }

    #[test]
    fn each_opcode_may_move_as_far_as_its_behaviour_says() {
        let cases = [
            ("V_CMP_EQ_U32_e64", Behaviour::Lanewise),
            ("V_READFIRSTLANE_B32", Behaviour::CrossLane),
            ("GLOBAL_LOAD_DWORD", Behaviour::Load { crosses_lanes: false }),
            ("IMAGE_SAMPLE_V4_V2", Behaviour::Load { crosses_lanes: true }),
            ("IMAGE_SAMPLE_LZ_V4_V2", Behaviour::Load { crosses_lanes: false }),
            ("DS_ADD_RTN_U32", Behaviour::Store),
            ("S_BARRIER", Behaviour::Barrier),
            ("SI_NEW", Behaviour::Unknown),
        ];
        for (name, behaviour) in cases {
            assert_eq!(Behaviour::of(name), behaviour, "{name}");
        }
    }
}
