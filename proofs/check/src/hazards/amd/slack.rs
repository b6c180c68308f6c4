//! Finds the waits that are stronger than any rule needs, by weakening each in turn and checking again.

use wavecheck_amd::isa::Modifier;
use wavecheck_amd::op::{Control, Counter, Direction, Kind, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::Waits;

use super::code::{Code, Line, Paths};
use super::unfold::{self, Depth};
use super::{Function, check_function, on};
use crate::hazards::Place;
use crate::hazards::rules::Selection;

/// The most waits times instructions of one function, which is what the time grows with.
const MAX_WORK: usize = 50_000_000;

/// A wait that could be weaker, together with all the others of its function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slack {
    pub wait: Place,
    /// What would do in its place. None if nothing is needed there.
    pub enough: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SlackError {
    #[error("it does not pass as it is")]
    DoesNotPass,
    #[error("its waits times its instructions are over {MAX_WORK}")]
    TooLarge,
}

pub fn slack(function: &Function, rules: &Selection) -> Result<Vec<Slack>, SlackError> {
    let findings = check_function(function, rules);
    if !findings.hazards.is_empty() || !findings.undecided.is_empty() {
        return Err(SlackError::DoesNotPass);
    }
    let mut code = Code::new(function, rules);
    let candidates = Vec::from_iter((0..code.lines.len()).filter(|&at| is_candidate(&code, at)));
    if candidates.len() * code.lines.len() > MAX_WORK {
        return Err(SlackError::TooLarge);
    }
    let paths = unfold::whole(&code, Depth::Addresses);
    let mut trial = Trial { code: &mut code, paths };
    Ok(candidates.into_iter().filter_map(|at| trial.weaken(at)).collect())
}

/// A wait beside a barrier, a call, an atomic or cache control may order memory, which no rule here knows about.
fn is_candidate(code: &Code, at: usize) -> bool {
    let is_wait = |line: &&Line| {
        matches!(line.op().kind, Kind::Wait(_) | Kind::Nop)
            || line.op().kind == Kind::Hint && line.op().unit == Unit::Scalar
    };
    let orders_memory = |line: &Line| match line.op().memory() {
        Some(access) => {
            let is_coherent =
                [Modifier::Glc, Modifier::Scc, Modifier::Scope].iter().any(|&it| line.inst.modifier(it) != 0);
            access.direction == Direction::Atomic || is_coherent
        }
        None => {
            matches!(line.op().unit, Unit::VectorMemory | Unit::ScalarMemory)
                || line.control().is_some_and(|it| {
                    !matches!(it, Control::Branch | Control::BranchIf { .. } | Control::End)
                })
        }
    };
    let (before, after) =
        (code.lines[..at].iter().rfind(|it| !is_wait(it)), code.lines[at..].iter().find(|it| !is_wait(it)));
    let (Some(before), Some(after)) = (before, after) else { return false };
    match code.lines[at].op().kind {
        Kind::Wait(_) => !orders_memory(before) && !orders_memory(after),
        // Others are padding, or serve a rule about neighbours.
        Kind::Nop => {
            code.has(Feature::WaitStates) && !before.op().ends_program() && !is_in_a_clause(before, after)
        }
        _ => false,
    }
}

fn is_in_a_clause(before: &Line, after: &Line) -> bool {
    before.op().unit == after.op().unit && matches!(after.op().unit, Unit::VectorMemory | Unit::ScalarMemory)
}

struct Trial<'a, 'c> {
    code: &'a mut Code<'c>,
    paths: Option<Paths>,
}

impl Trial<'_, '_> {
    fn passes(&self) -> bool {
        let findings = on(self.code, self.paths.as_ref().unwrap_or(&self.code.paths));
        findings.hazards.is_empty() && findings.undecided.is_empty()
    }

    /// The highest number up to `most` with which the code passes, where it does with `least`. Leaves that one set.
    fn highest(&mut self, mut least: u32, mut most: u32, set: impl Fn(&mut Code, u32)) -> u32 {
        // Most waits are exact, so one more is tried first.
        let mut tried = least + 1;
        while least < most {
            set(self.code, tried);
            (least, most) = if self.passes() { (tried, most) } else { (least, tried - 1) };
            tried = (least + most).div_ceil(2);
        }
        set(self.code, least);
        least
    }

    fn weaken(&mut self, at: usize) -> Option<Slack> {
        let (target, states) = (self.code.target, self.code.lines[at].states);
        let remove_states = |trial: &mut Trial| {
            states
                - trial.highest(0, states.into(), |code, fewer| code.lines[at].states = states - fewer as u8)
                    as u8
        };
        let Some(written) = self.code.waits(&self.code.lines[at]) else {
            let needed = remove_states(self);
            let enough = needed.checked_sub(1).map(|count| format!("s_nop {count}"));
            return (needed < states).then(|| Slack { wait: self.code.place(at), enough });
        };
        let mut waits = written;
        for counter in Counter::ALL {
            // Before RDNA 4 one count serves LDS and scalar memory.
            let twin = (counter == Counter::Lds && !self.code.has(Feature::SeparateWaits))
                .then_some(Counter::Scalar);
            let is_twin = counter == Counter::Scalar && !self.code.has(Feature::SeparateWaits);
            let (Some(count), capacity) = (waits.get(counter).filter(|_| !is_twin), counter.capacity(target))
            else {
                continue;
            };
            let with = |count: u32| {
                twin.into_iter()
                    .chain([counter])
                    .fold(waits, |waits, it| waits.replacing(it, Some(count).filter(|&it| it < capacity)))
            };
            waits = with(self.highest(count, capacity, |code, count| {
                code.lines[at].weakened = Some(Box::new(with(count)))
            }));
        }
        let enough = match waits == Waits::default() {
            true => (remove_states(self) > 0).then(|| "s_nop 0".to_owned()),
            false => Some(
                Vec::from_iter(waits.instructions(target).ok()?.iter().map(|it| self.code.text(it)))
                    .join("; "),
            ),
        };
        (waits != written).then(|| Slack { wait: self.code.place(at), enough })
    }
}
