//! Runs a problem with and without its allocation, in all lanes: the naive oracle for a checker.
//!
//! The two runs go in step. One keeps values and the other keeps registers and slots, and every
//! instruction must be fed the same defined bytes by both. An opaque instruction's results are a
//! hash of its inputs and of when it ran; a pure one's are a hash of its inputs alone. Mask effects
//! are computed for real. Unknown masks and opaque branches come from a seed.
//!
//! A mismatch shows that an allocation is wrong. A clean run speaks only for the paths that it took.
//! Constraints are not looked at.

mod cell;
mod choices;
mod wave;

use cranelift_entity::EntitySet;

use crate::{Malformed, well_formed};
use choices::Choices;
use wave::Wave;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::problem::{Allocation, BlockId, Decision, InstId, Kind, Location, Part, Problem};

/// Which runs to make. After `least` they stop as soon as every instruction has run.
#[derive(Clone, Copy, Debug)]
pub struct Runs {
    pub seed: u64,
    pub least: u32,
    pub most: u32,
}

impl Default for Runs {
    fn default() -> Runs {
        Runs { seed: 0, least: 4, most: 24 }
    }
}

/// How much of a problem ran.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// The instructions that ran: with some lane on, if exec masks one of their operands.
    pub ran: EntitySet<InstId>,
    /// How many those are.
    pub insts_ran: usize,
    pub insts: usize,
    pub runs: u32,
    /// The runs that came to a return. The others were stopped in a loop.
    pub runs_ended: u32,
}

impl Coverage {
    /// The share of the instructions that ran, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        self.insts_ran as f64 / self.insts as f64
    }
}

/// An input that differs between the two runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub reader: InstId,
    /// The operand's bytes from the first that differs to the last.
    pub part: Part,
    /// Where those were read from.
    pub location: Location,
    /// The lanes in which they differ.
    pub lanes: LaneMask,
    /// Which run it was, from 0.
    pub run: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("{} reads other bytes than those of {}, in lanes {}", .0.reader, .0.part.value, .0.lanes)]
    Mismatch(Mismatch),
}

/// Runs `problem`, which must be valid, beside its allocation.
pub fn execute(problem: &Problem, allocation: &Allocation, runs: Runs) -> Result<Coverage, Failure> {
    well_formed(problem, allocation)?;
    let mut coverage = Coverage { insts: problem.insts().len(), ..Coverage::default() };
    let mut choices = Choices::new(problem, runs.seed);
    let mut wave = Wave::new(problem, allocation);
    while coverage.runs < runs.least || coverage.runs < runs.most && coverage.insts_ran < coverage.insts {
        choices.start_run(&coverage);
        wave.reset(choices.entry_exec(coverage.runs));
        let ended = run(problem, &mut wave, &mut choices, &mut coverage)
            .map_err(|mismatch| Failure::Mismatch(Mismatch { run: coverage.runs, ..mismatch }))?;
        coverage.runs += 1;
        coverage.runs_ended += u32::from(ended);
    }
    Ok(coverage)
}

/// Whether the run came to a return. No choice can end a loop whose masks never change.
fn run(
    problem: &Problem,
    wave: &mut Wave,
    choices: &mut Choices,
    coverage: &mut Coverage,
) -> Result<bool, Mismatch> {
    let mut steps_left = 2_000 + 16 * problem.insts().len();
    let mut at = BlockId::from_u32(0);
    loop {
        let block = &problem.blocks[at];
        for inst in block.insts() {
            let idle =
                wave.exec().is_empty() && problem.operands(inst).iter().any(|it| problem.is_masked(it));
            wave.step(inst, choices)?;
            coverage.insts_ran += usize::from(!idle && coverage.ran.insert(inst));
        }
        if block.successors.is_empty() {
            return Ok(true);
        }
        let Some(left) = steps_left.checked_sub(block.insts().len()) else { return Ok(false) };
        steps_left = left;
        at = match block.insts().next_back().map(|branch| (problem.kind(branch), problem.operands(branch))) {
            Some((Kind::Branch(Decision::FirstIfEmpty { .. }), [mask, ..])) => {
                block.successors[usize::from(wave.mask(mask) != 0)]
            }
            Some((Kind::Branch(Decision::FirstIfNoLaneRuns), _)) => {
                block.successors[usize::from(!wave.exec().is_empty())]
            }
            _ => choices.successor(at),
        };
    }
}
