//! Why a pass was not proved. An instruction goes by its index in its function's body.

use crate::refusal::Refusal;

#[derive(Clone, Debug)]
pub enum Failure {
    Fault(Fault),
    Undecided(Undecided),
    Refused(Refusal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// The instruction that shows it, in the first function and in the second.
    pub before: Option<usize>,
    pub after: Option<usize>,
    /// What has computed the value that the second gets in place of its own.
    pub culprit: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    #[error("an instruction gets another value than it did before the pass")]
    WrongValue,
    #[error("an instruction no longer gets its value in all the lanes that need it")]
    StaleLanes,
    #[error("an instruction runs under another exec than it did before the pass")]
    WrongExec,
    #[error("an access has changed places with one that it may alias, or with a side effect")]
    Reordered,
    #[error("a store or a side effect is missing from a path")]
    Dropped,
    #[error("a path has a store or a side effect that it did not have before the pass")]
    Added,
    #[error("a load that may fault runs on a path that did not have it before the pass")]
    Speculated,
    #[error("a branch decides on another value than it did before the pass")]
    WrongBranch,
    #[error("the caller no longer gets a register back")]
    NotRestored,
    #[error("a value is not computed in the helper lanes or inactive lanes in which it is needed")]
    MissingLanes,
    #[error("an instruction runs in helper lanes or inactive lanes, which must not run it")]
    ExtraLanes,
}

impl FaultKind {
    pub fn code(self) -> &'static str {
        match self {
            FaultKind::WrongValue => "wrong-operand",
            FaultKind::StaleLanes | FaultKind::MissingLanes => "stale-lanes",
            FaultKind::WrongExec | FaultKind::ExtraLanes => "wrong-exec",
            FaultKind::Reordered => "reordered",
            FaultKind::Dropped | FaultKind::Added | FaultKind::Speculated | FaultKind::WrongBranch => {
                "wrong-path"
            }
            FaultKind::NotRestored => "not-restored",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecided {
    /// With an instruction of the second function.
    #[error(
        "the pass has made an operation that the function did not have, so it does more than move values"
    )]
    Rewritten(usize),
    /// The same.
    #[error("a load has moved to another block, past a store that is not known to leave its bytes alone")]
    LoadPastStore(usize),
    /// The same.
    #[error("an access has changed places with a store, and it is not known whether they alias")]
    MayAlias(usize),
    /// The same.
    #[error("this is neither an instruction from before the pass nor a known way to change the mode")]
    UnknownLowering(usize),
    #[error(
        "the pass has expanded a pseudo-instruction to other operations, so it does more than move values"
    )]
    Expanded,
    #[error("a register differs only where LLVM's flags and live-in lists call it undefined")]
    DeclaredDead,
    #[error("an `SI_IF_BREAK` has moved to where exec is not known to be the same")]
    MovedBreak,
    #[error("the branches before the pass and those after it cannot be paired")]
    OtherBranches,
    #[error("a value is undefined on some path, and it is not known which register has it after the pass")]
    Guessed,
    #[error("the function's lane masks or loops are too complex to follow")]
    TooComplex,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Failure {
        Failure::Fault(fault)
    }
}

impl From<Undecided> for Failure {
    fn from(why: Undecided) -> Failure {
        Failure::Undecided(why)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure::Refused(refusal)
    }
}
