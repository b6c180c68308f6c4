//! What an opcode asks of the pass `si-wqm`, which decides where helper lanes and inactive lanes run.

use super::table::find;

/// The lanes in which a value is to be computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The helper lanes that take this path too.
    WholeQuad,
    /// Every lane of each quad that has an active one.
    StrictQuad,
    StrictWave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModeRule {
    /// A copy, whose source is to be computed in this mode. With none, that is up to the pass.
    Marks(Option<Mode>),
    /// No helper lane may run it. LLVM makes no such promise for the stores of the IR's `store`.
    Exact,
    /// An exact instruction whose first operand is its target.
    Export,
    /// It writes a parameter to the lanes of each quad, and needs them all on.
    LoadsParameter,
    /// It gives the lanes that are no helpers.
    LiveMask,
    /// It ends the lanes whose bit of its first operand is its second. Demoted lanes go on as helpers.
    Kill {
        demotes: bool,
    },
    /// It ends the lanes in which two floats fail a comparison, which its third operand numbers as `ISD::CondCode` does.
    KillUnless,
    /// It ends the wave if `scc` is clear.
    Terminates,
    /// Wherever they stand in the entry block, these set exec at its start: to a constant, to as many lanes as a field of
    /// a register counts, or to all.
    InitExec,
    InitExecFromInput,
    InitWholeWave,
}

const RULES: &[(&str, ModeRule)] = &[
    ("WQM", ModeRule::Marks(Some(Mode::WholeQuad))),
    ("STRICT_WQM", ModeRule::Marks(Some(Mode::StrictQuad))),
    ("STRICT_WWM", ModeRule::Marks(Some(Mode::StrictWave))),
    ("SOFT_WQM", ModeRule::Marks(None)),
    ("*_exact BUFFER_ATOMIC_* IMAGE_STORE* IMAGE_ATOMIC_*", ModeRule::Exact),
    ("EXP*", ModeRule::Export),
    ("LDS_PARAM_LOAD DS_PARAM_LOAD LDS_DIRECT_LOAD DS_DIRECT_LOAD", ModeRule::LoadsParameter),
    ("SI_PS_LIVE SI_LIVE_MASK", ModeRule::LiveMask),
    ("SI_KILL_I1_TERMINATOR", ModeRule::Kill { demotes: false }),
    ("SI_DEMOTE_I1", ModeRule::Kill { demotes: true }),
    ("SI_KILL_F32_COND_IMM_TERMINATOR", ModeRule::KillUnless),
    ("SI_EARLY_TERMINATE_SCC0", ModeRule::Terminates),
    ("SI_INIT_EXEC", ModeRule::InitExec),
    ("SI_INIT_EXEC_FROM_INPUT", ModeRule::InitExecFromInput),
    ("SI_INIT_WHOLE_WAVE", ModeRule::InitWholeWave),
];

/// By their numbers, whose bits are set for equal, greater, less and unordered.
const PREDICATES: [&str; 16] =
    ["F", "EQ", "GT", "GE", "LT", "LE", "LG", "O", "U", "NLG", "NLE", "NLT", "NGE", "NGT", "NEQ", "TRU"];

impl ModeRule {
    /// The exports that blend two sources, which first exchange them within each quad. See the RDNA3 ISA guide, "Export Instructions".
    pub const DUAL_SOURCE_TARGETS: [i64; 2] = [21, 22];
    /// The instructions that turn a count of lanes into exec, without the `32` or `64` that their names end in.
    pub const EXEC_FROM_INPUT: [&str; 4] = ["S_BFE_U", "S_BFM_B", "S_CMP_EQ_U", "S_CMOV_B"];

    pub fn of(name: &str) -> Option<ModeRule> {
        find(RULES, name)
    }

    /// Whether the pass replaces it.
    pub fn is_lowered(self) -> bool {
        !matches!(self, ModeRule::Exact | ModeRule::Export | ModeRule::LoadsParameter | ModeRule::Terminates)
    }

    /// The number of the predicate of an opcode that compares two 32-bit floats.
    pub fn predicate(name: &str) -> Option<i64> {
        let (predicate, _) = name.strip_prefix("V_CMP_")?.split_once("_F32_e")?;
        PREDICATES.iter().position(|it| *it == predicate).map(|it| it as i64)
    }
}
