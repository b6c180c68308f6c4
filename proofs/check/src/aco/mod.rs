//! Checks of what ACO does around register allocation: its exec masks, and the moves that its copies become.

pub mod copies;
pub mod masks;

use rustc_hash::FxHashMap;
use wavecheck_amd::aco::{Inst, Program};
use wavecheck_core::source::Span;

/// Why a shader has neither a proof nor a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undecided {
    pub why: &'static str,
    pub at: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure<F> {
    Fault(F),
    Undecided(Undecided),
}

impl<F> Failure<F> {
    fn undecided(why: &'static str, at: impl Into<Option<Span>>) -> Failure<F> {
        Failure::Undecided(Undecided { why, at: at.into() })
    }
}

/// The instruction that defines each value, by its number.
fn definitions(program: &Program) -> FxHashMap<u32, &Inst> {
    let results = program.insts().flat_map(|inst| inst.results.iter().map(move |it| (it.number, inst)));
    results.filter(|it| it.0 > 0).collect()
}
