//! Finds missing waits in machine code, on every path and without running it.

pub mod amd;
mod graph;
pub mod rules;
pub mod xe;

/// An instruction, by its offset in the code that was checked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub offset: usize,
    pub text: String,
}

/// Two instructions that the hardware may let race, or one that it cannot run, which is then both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hazard {
    /// Such as `missing-wait`.
    pub code: &'static str,
    /// The name of one of [`rules::all`], such as `vmcnt`.
    pub rule: &'static str,
    pub register: String,
    pub first: Place,
    pub second: Place,
    /// Whether the second one overwrites the register. If not, it reads it.
    pub overwrites: bool,
    /// The offsets of the blocks that lead from one to the other, after the first one's own.
    pub path: Vec<usize>,
    /// The smallest wait that would fix it, with `; ` between instructions, or else advice.
    pub mend: String,
    pub remedy: Remedy,
    /// What the first and the second do. None if the second just reads or overwrites `register` too early.
    pub remarks: Option<[&'static str; 2]>,
    /// Why it may be harmless.
    pub doubt: Option<&'static str>,
}

/// How to apply [`Hazard::mend`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Remedy {
    #[default]
    InsertBeforeSecond,
    /// Before the instruction at this offset.
    InsertBefore(usize),
    /// Before the second, which is in a clause. No wait may be, so the `s_clause` at this offset must go.
    InsertInClause(usize),
    /// It is no instruction.
    Advice,
}

/// What was found in one function. It holds if both lists are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    pub instructions: usize,
    pub hazards: Vec<Hazard>,
    /// Places past which the code could not be followed, each with the reason.
    pub undecided: Vec<(usize, String)>,
}
