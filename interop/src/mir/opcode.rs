//! All that allocation has to know about LLVM's opcodes. It is the same for every AMDGPU target.

use wavecheck_amd::exec::Form;

/// What an opcode does, as far as its operands do not show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Copy,
    /// `IMPLICIT_DEF`.
    Undefine,
    /// Keeps its operands alive, and becomes no code.
    Kill,
    /// Describes variables to a debugger. Its registers are not reads.
    Debug,
    /// The head of a bundle.
    Bundle,
    InlineAsm,
    /// A store to a spill slot, or to one lane of a vector register.
    Spill,
    Reload,
    /// A vector move, which can be repeated when its source is a constant.
    VectorMove,
    /// A scalar operation on each bit by itself, `bytes` wide.
    Bitwise {
        function: Form,
        bytes: u16,
    },
    /// Sets exec to the function of its source and exec, and gives the old exec.
    SaveExec {
        function: Form,
        bytes: u16,
    },
    /// Reads or writes one lane, whatever exec is, and so its scalar result is no lane mask.
    OneLane,
    /// Any other vector ALU instruction.
    VectorAlu,
    /// Saves exec, and turns every lane on.
    EnterWholeWave,
    /// Restores exec.
    LeaveWholeWave,
    /// Keeps its source in the lanes that ran before that, and gives the others another value.
    SetInactive,
    /// Works in some other way on lanes that control flow has turned off.
    WholeWave,
    /// Belongs to a stage before the one at which registers are allocated.
    Unlowered,
    Branch(Branch),
    /// Ends the function: a return, a tail call or the end of the program.
    Return,
    /// Not one of LLVM's that are known here, so it may do anything.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Always,
    OnExec { if_empty: bool },
    OnVcc { if_empty: bool },
    Otherwise,
}

/// The function of at most two masks that has this name.
fn form_named(name: &str) -> Option<Form> {
    Some(match name {
        "MOV" => Form::Move,
        "NOT" => Form::Not,
        "AND" => Form::And,
        "OR" => Form::Or,
        "XOR" => Form::Xor,
        "NAND" => Form::Nand,
        "NOR" => Form::Nor,
        "XNOR" => Form::Xnor,
        "ANDN1" => Form::AndNotFirst,
        "ANDN2" => Form::AndNotSecond,
        "ORN1" => Form::OrNotFirst,
        "ORN2" => Form::OrNotSecond,
        "CSELECT" => Form::FirstIfFlag,
        _ => return None,
    })
}

/// What marks a scalar instruction as one of a block's terminators.
pub(super) const TERMINATOR_SUFFIX: &str = "_term";

/// How the names of memory, export and parameter instructions start. They touch only the lanes that run.
const MEMORY_FAMILIES: [&str; 12] = [
    "GLOBAL_",
    "DS_",
    "BUFFER_",
    "FLAT_",
    "SCRATCH_",
    "TBUFFER_",
    "IMAGE_",
    "EXP",
    "LDS_",
    "CLUSTER_",
    "TENSOR_",
    "SI_BLOCK_SPILL_",
];

/// The pseudo-instructions that are left at allocation, and that do no more to registers than their operands show.
const PLAIN_PSEUDOS: [&str; 30] = [
    "ADJCALLSTACKDOWN",
    "ADJCALLSTACKUP",
    "ANNOTATION_LABEL",
    "ARITH_FENCE",
    "ATOMIC_FENCE",
    "CFI_INSTRUCTION",
    "EH_LABEL",
    "FAKE_USE",
    "FPTRUNC_ROUND_F16_F32_PSEUDO",
    "FPTRUNC_ROUND_F16_F32_PSEUDO_fake16_e32",
    "FPTRUNC_ROUND_F16_F32_PSEUDO_t16_e64",
    "FPTRUNC_ROUND_F32_F64_PSEUDO",
    "GC_LABEL",
    "IGLP_OPT",
    "INIT_UNDEF",
    "JUMP_TABLE_DEBUG_INFO",
    "LIFETIME_END",
    "LIFETIME_START",
    "MEMBARRIER",
    "PSEUDO_PROBE",
    "RELOC_NONE",
    "SCHED_BARRIER",
    "SCHED_GROUP_BARRIER",
    "SI_CALL",
    "SI_EARLY_TERMINATE_SCC0",
    "SI_ILLEGAL_COPY",
    "SI_MASKED_UNREACHABLE",
    "SI_PC_ADD_REL_OFFSET",
    "SI_PC_ADD_REL_OFFSET64",
    "WAVE_BARRIER",
];

/// Whether the scalar result of a [`Role::VectorAlu`] opcode is a comparison or a carry. That has a bit for
/// each lane, which is 0 in lanes that are off.
pub(super) fn gives_lane_mask(opcode: &str) -> bool {
    const FAMILIES: [&str; 6] =
        ["V_CMP", "V_ADDC_", "V_SUBB", "V_DIV_SCALE_", "V_MAD_U64_U32", "V_MAD_I64_I32"];
    FAMILIES.iter().any(|family| opcode.starts_with(family)) || opcode.contains("_CO_")
}

impl Role {
    pub fn of(opcode: &str) -> Role {
        if let Some(name) = opcode.strip_prefix("V_") {
            Role::of_vector(name)
        } else if let Some(name) = opcode.strip_prefix("S_") {
            Role::of_scalar(name)
        } else {
            Role::of_pseudo(opcode)
        }
    }

    fn of_vector(name: &str) -> Role {
        match name {
            "MOV_B32_e32" | "MOV_B32_e64" | "MOV_B64_PSEUDO" | "MOV_B64_e32" | "MOV_B16_t16_e64" => {
                Role::VectorMove
            }
            "READLANE_B32" | "READFIRSTLANE_B32" | "WRITELANE_B32" => Role::OneLane,
            _ if name.starts_with("SET_INACTIVE") => Role::SetInactive,
            // The scalar transcendentals of RDNA 4.
            _ if name.starts_with("S_") => Role::Plain,
            _ => Role::VectorAlu,
        }
    }

    fn of_scalar(name: &str) -> Role {
        match name {
            "BRANCH" | "SETPC_B64" => Role::Branch(Branch::Always),
            "CBRANCH_EXECZ" | "CBRANCH_EXECNZ" => {
                Role::Branch(Branch::OnExec { if_empty: !name.ends_with("NZ") })
            }
            "CBRANCH_VCCZ" | "CBRANCH_VCCNZ" => {
                Role::Branch(Branch::OnVcc { if_empty: !name.ends_with("NZ") })
            }
            "SETPC_B64_return" => Role::Return,
            "MOV_B64_IMM_PSEUDO" => Role::Bitwise { function: Form::Move, bytes: 8 },
            _ if name.starts_with("CBRANCH_") => Role::Branch(Branch::Otherwise),
            _ if name.starts_with("ENDPGM") => Role::Return,
            _ => {
                Role::of_bitwise(name.strip_suffix(TERMINATOR_SUFFIX).unwrap_or(name)).unwrap_or(Role::Plain)
            }
        }
    }

    fn of_bitwise(name: &str) -> Option<Role> {
        let (name, bytes) = name
            .strip_suffix("_B32")
            .map(|name| (name, 4))
            .or(name.strip_suffix("_B64").map(|name| (name, 8)))?;
        Some(match name.strip_suffix("_SAVEEXEC") {
            Some(name) => Role::SaveExec { function: form_named(name)?, bytes },
            None => Role::Bitwise { function: form_named(name)?, bytes },
        })
    }

    fn of_pseudo(opcode: &str) -> Role {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| opcode.starts_with(prefix));
        match opcode {
            "COPY" => Role::Copy,
            "IMPLICIT_DEF" => Role::Undefine,
            "KILL" => Role::Kill,
            "ENTER_STRICT_WWM" => Role::EnterWholeWave,
            "EXIT_STRICT_WWM" => Role::LeaveWholeWave,
            "AV_MOV_B32_IMM_PSEUDO" | "AV_MOV_B64_IMM_PSEUDO" => Role::VectorMove,
            "BUNDLE" => Role::Bundle,
            "INLINEASM" | "INLINEASM_BR" => Role::InlineAsm,
            "SI_SPILL_S32_TO_VGPR" => Role::Spill,
            "SI_RESTORE_S32_FROM_VGPR" => Role::Reload,
            "PHI" | "REG_SEQUENCE" | "INSERT_SUBREG" | "SUBREG_TO_REG" | "SI_IF" | "SI_ELSE"
            | "SI_IF_BREAK" | "SI_LOOP" | "SI_END_CF" | "SI_WATERFALL_LOOP" => Role::Unlowered,
            _ if starts(&["DBG_"]) => Role::Debug,
            _ if starts(&["G_"]) => Role::Unlowered,
            _ if starts(&["SI_SPILL_"]) && opcode.ends_with("_SAVE") => Role::Spill,
            _ if starts(&["SI_SPILL_"]) => Role::Reload,
            _ if starts(&["SI_RETURN", "SI_TCRETURN", "SI_CS_CHAIN_TC"]) => Role::Return,
            _ if starts(&["ENTER_STRICT_", "EXIT_STRICT_", "WWM_COPY", "SI_WHOLE_WAVE_"]) => Role::WholeWave,
            _ if starts(&MEMORY_FAMILIES) || PLAIN_PSEUDOS.contains(&opcode) => Role::Plain,
            _ => Role::Unknown,
        }
    }

    /// Whether the next block runs after one that ends with such an instruction.
    pub(super) fn falls_through(self) -> bool {
        !matches!(self, Role::Return | Role::Branch(Branch::Always))
    }
}
