//! Finds missing waits in machine code, on every path and without running it.

pub mod amd;
mod graph;
pub mod xe;

/// An instruction, by its offset in the code that was checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub offset: usize,
    pub text: String,
}

/// Two instructions that the hardware may let race for a register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    /// Such as `missing-wait`.
    pub code: &'static str,
    /// The counter or the rule, such as `vmcnt`.
    pub rule: &'static str,
    pub register: String,
    pub first: Place,
    pub second: Place,
    /// Whether the second one overwrites the register. If not, it reads it.
    pub overwrites: bool,
    /// The offsets of the blocks that lead from one to the other, after the first one's own.
    pub path: Vec<usize>,
    /// The smallest wait that would mend it, just before the second.
    pub mend: String,
    /// Why it may be harmless.
    pub doubt: Option<&'static str>,
}

/// What was found in one function. It holds if both lists are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    pub instructions: usize,
    pub hazards: Vec<Hazard>,
    /// Places past which the code could not be followed, each with the reason.
    pub undecided: Vec<(usize, String)>,
}
