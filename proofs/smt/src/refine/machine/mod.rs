//! Runs machine code on terms. The steps and the one-lane functions are those that every run uses.
//!
//! A vector register is a term about the lane, and a scalar one is the same in all. The wave goes both ways at a branch,
//! and its states are merged where the ways meet. Waits are left to the check of hazards.

mod access;
mod alu;
pub(super) mod cross;
mod state;

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wavecheck_amd::exec::common::StateChange;
use wavecheck_amd::exec::prepare::Steering;
use wavecheck_amd::exec::step::{Action, EXEC, M0, Pipe, Step};
use wavecheck_amd::exec::{Dispatch, IdField, Preset};
use wavecheck_amd::function::Mode;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Space};

pub(super) use self::access::buffer_place;
pub(super) use self::alu::computed;
pub(super) use self::state::State;
use super::Budget;
use super::claims::Claim;
use super::memory::Memory;
use super::schedule::{Schedule, Way};
use crate::expr::Expr;

const MOST_CALL_DEPTH: usize = 12;
/// An index into registers is followed up to this.
const MOST_INDEX: u32 = 64;

/// A function of a code object, and how its waves start.
pub struct Code<'a> {
    pub dispatch: &'a Dispatch<'a>,
    pub presets: Vec<(usize, Preset)>,
    pub id_fields: Vec<IdField>,
    /// The address in the image at which it is done, unless it ends its wave.
    pub end: Option<u64>,
    /// The parts of the image that a program may change.
    pub variables: Vec<Range<u64>>,
}

pub(super) struct Machine<'a> {
    code: &'a Code<'a>,
    budget: &'a Budget,
    pub(super) memory: Memory<'a>,
    /// What must never be so, each with the words for it.
    faults: Vec<(Expr, String)>,
    /// When a loop goes on past the bound.
    pub(super) beyond: Expr,
    /// The results of its float operations.
    pub(super) floats: Vec<Expr>,
    /// Those of its atomic operations on floats. Terms leave out whether these flush, since the IR allows either.
    pub(super) atomic_modes: Vec<Mode>,
    /// Whether a compare-and-swap that fails is taken for a round of a loop, and so for no atomic operation.
    pub(super) retries_atomics: bool,
    pub(super) has_retried: bool,
    /// Whether its stores to LDS must be done when it signals a barrier.
    pub(super) owes_lds_at_barriers: bool,
    /// Where it has started, and where its calls and jumps have gone.
    pub(super) entries: BTreeSet<u64>,
    /// The waves that have ended.
    ended: Option<State>,
    depth: usize,
    unknowns: u32,
}

/// The instructions that can be reached from one, which is the first.
struct Graph {
    steps: Vec<(u64, Result<Rc<Step>, Cause>)>,
    successors: Vec<Vec<usize>>,
}

fn join(all: &mut Option<State>, state: State) {
    *all = Some(match all.take() {
        Some(earlier) => state.joined(earlier),
        None => state,
    });
}

impl<'a> Code<'a> {
    /// A kernel that has a descriptor, in an image that has no variables.
    pub fn of_kernel(dispatch: &'a Dispatch<'a>) -> Code<'a> {
        let (presets, id_fields) = (dispatch.presets(), dispatch.id_fields().collect());
        Code { dispatch, presets, id_fields, end: None, variables: Vec::new() }
    }

    fn graph(&self, entry: u64, end: Option<u64>) -> Graph {
        let (mut numbers, mut addresses) = (FxHashMap::from_iter([(entry, 0)]), vec![entry]);
        let mut graph = Graph { steps: Vec::new(), successors: Vec::new() };
        while let Some(&address) = addresses.get(graph.steps.len()) {
            let step =
                if Some(address) == end { Err(Cause::NoInstruction) } else { self.dispatch.step_at(address) };
            let targets = step.as_ref().map_or(Vec::new(), |step| match step.action {
                Action::End | Action::Stop(_) | Action::Jump { link: None, to: Some(_) } => Vec::new(),
                Action::Branch { when: None, to } => vec![to],
                Action::Branch { to, .. } => vec![to, step.next],
                _ => vec![step.next],
            });
            let number = |target| {
                *numbers.entry(target).or_insert_with(|| {
                    addresses.push(target);
                    addresses.len() - 1
                })
            };
            graph.successors.push(targets.into_iter().map(number).collect());
            graph.steps.push((address, step.map(Rc::new)));
        }
        graph
    }

    /// The parts of the image that keep their bytes, each with its address.
    fn constants(&self) -> Vec<(u64, &[u8])> {
        let (image, mut variables) = (&self.dispatch.object.image, self.variables.clone());
        variables.sort_by_key(|it| it.start);
        let starts = [0].into_iter().chain(variables.iter().map(|it| it.end));
        let gaps = starts.zip(variables.iter().map(|it| it.start).chain([image.len() as u64]));
        gaps.filter_map(|(start, end)| {
            Some((self.dispatch.image + start, image.get(start as usize..end as usize)?))
        })
        .collect()
    }

    /// The addresses of the arguments and of the dispatch packet.
    pub(super) fn runtime_blocks(&self) -> Range<u64> {
        self.dispatch.arguments.min(self.dispatch.packet)
            ..self.dispatch.arguments.max(self.dispatch.packet) + (1 << 20)
    }
}

impl<'a> Machine<'a> {
    pub(super) fn new(code: &'a Code<'a>, budget: &'a Budget) -> Machine<'a> {
        Machine {
            code,
            budget,
            memory: Memory::new(code.constants(), code.runtime_blocks()),
            faults: Vec::new(),
            beyond: false.into(),
            floats: Vec::new(),
            atomic_modes: Vec::new(),
            retries_atomics: false,
            has_retried: false,
            owes_lds_at_barriers: true,
            entries: BTreeSet::new(),
            ended: None,
            depth: 0,
            unknowns: 0,
        }
    }

    /// The state in which it is done. None if it never is. An error says why it cannot be run.
    pub(super) fn run(&mut self, start: State) -> Result<Option<State>, String> {
        let mut done = self.call(self.code.dispatch.entry, self.code.end, start)?;
        match self.ended.take() {
            Some(ended) if self.code.end.is_some_and(|it| it > self.code.dispatch.object.code.end) => {
                self.faults.push((ended.path, "it ends its wave, and does not return".to_owned()))
            }
            Some(ended) => join(&mut done, ended),
            None => {}
        }
        Ok(done)
    }

    /// That it has no fault of its own, once it has run.
    pub(super) fn claims(&self, stack_pointer: Expr) -> Vec<Claim> {
        let never = |(when, words): &(Expr, String)| {
            Claim::that(&format!("this never happens: {words}"), *when, false.into())
        };
        let in_scratch = self.memory.accesses.iter().filter(|it| it.place.space == Space::Scratch);
        let bounds = in_scratch.map(|access| {
            let room = (self.code.dispatch.scratch_bytes as u128 + 1).saturating_sub(access.bytes().into());
            let end = stack_pointer.plus(stack_pointer.like(room));
            // This form lets the stack pointer cancel.
            let is_in_frame = access.place.address().minus(stack_pointer).below(stack_pointer.like(room));
            let is_inside =
                if is_in_frame.is_true() { is_in_frame } else { access.place.address().below(end) };
            Claim::that("it stays in its scratch memory", access.guard, is_inside)
        });
        self.faults.iter().map(never).chain(bounds).collect()
    }

    /// Runs from `entry` until the wave comes to `end`.
    fn call(&mut self, entry: u64, end: Option<u64>, start: State) -> Result<Option<State>, String> {
        if Some(entry) == end {
            return Ok(Some(start));
        }
        if self.depth >= MOST_CALL_DEPTH {
            self.beyond = self.beyond | start.path;
            return Ok(None);
        }
        self.depth += 1;
        self.entries.insert(entry);
        let (graph, mut returned) = (self.code.graph(entry, end), None);
        // A loop of the IR may have been rotated, which takes one round more.
        let mut schedule = Schedule::new(&graph.successors, self.budget.rounds + 1, start);
        while let Some((node, state)) = schedule.next() {
            self.budget.check()?;
            let ((address, step), path) = (&graph.steps[node], state.path);
            if Some(*address) == end {
                join(&mut returned, state);
                continue;
            }
            match step.clone().and_then(|step| self.step(*address, &step, state, (end, &mut returned))) {
                Ok(ways) => ways
                    .into_iter()
                    .zip(&graph.successors[node])
                    .for_each(|(way, &to)| schedule.take_edge(node, to, way)),
                Err(cause) => {
                    let why = match step {
                        // A callee has said where it is.
                        Ok(it)
                            if let (Action::Jump { .. }, Cause::Unsupported(why)) = (&it.action, &cause) =>
                        {
                            why.clone()
                        }
                        Ok(_) => format!("at `{}`, {cause}", self.code.dispatch.text_at(*address)),
                        Err(_) => cause.to_string(),
                    };
                    if path.is_true() { Err(why.clone()) } else { Ok(()) }?;
                    self.faults.push((path, why));
                }
            }
        }
        self.depth -= 1;
        self.beyond = self.beyond | schedule.beyond;
        Ok(returned)
    }

    /// Gives the state on the way to each successor.
    fn step(
        &mut self,
        address: u64,
        step: &Step,
        mut state: State,
        (end, returned): (Option<u64>, &mut Option<State>),
    ) -> Result<Vec<State>, Cause> {
        let image = self.code.dispatch.image;
        match step.action {
            Action::Branch { when: Some(ref condition), .. } => {
                let taken = state.read_scalar(&condition.register).is(0) ^ (!condition.zero).into();
                return Ok(Vec::from([taken, !taken].map(|it| state.where_also(it))));
            }
            Action::Jump { link, to } => {
                let target = to.map(|it| {
                    state
                        .read_scalar(&it)
                        .value()
                        .ok_or_else(|| unsupported("it jumps to an address that is not known"))
                });
                let target = target.transpose()?.map(|it| (it as u64).wrapping_sub(image));
                state.write_scalar(link, Expr::constant(64, (image + step.next).into()));
                let Some(target) = target else { return Ok(vec![state]) };
                let back = self
                    .call(target, link.map_or(end, |_| Some(step.next)), state)
                    .map_err(Cause::Unsupported)?;
                if link.is_some() {
                    return Ok(Vec::from_iter(back));
                }
                back.into_iter().for_each(|it| join(returned, it));
                return Ok(Vec::new());
            }
            Action::End => {
                join(&mut self.ended, state);
                return Ok(Vec::new());
            }
            _ if step.may_be_steered(state.mode) => state = self.steered(address, step, state)?,
            _ => self.act(&step.action, &mut state)?,
        }
        Ok(vec![state])
    }

    /// Runs an instruction whose registers depend on M0 once for each index.
    fn steered(&mut self, address: u64, step: &Step, mut state: State) -> Result<State, Cause> {
        let (m0, mode, dispatch) = (state.scalars[M0].given(state.path), state.mode, self.code.dispatch);
        let steering = |bits: u128| {
            step.steering(mode, Value::new(bits as u64), LaneMask::first(1)).map_err(|it| *it.cause)
        };
        let (index, rest) = match steering(0)? {
            None => return self.act(&step.action, &mut state).map(|()| state),
            Some(Steering::Indexed(_)) => {
                let operands =
                    m0.extract(12, 4).value().ok_or_else(|| unsupported("an index on unknown operands"))?;
                (m0.extract(0, 8), operands << 12)
            }
            Some(_) => (m0, 0),
        };
        let mut cases = Vec::new();
        for number in index.value().map_or(0..index.most().min(MOST_INDEX.into()) + 1, |it| it..it + 1) {
            let own = steering(number | rest)?.map(|it| dispatch.steered_step_at(address, it));
            let Some(Ok(own)) = own else { break };
            let mut after = state.clone();
            self.act(&own.action, &mut after)?;
            cases.push((index.is(number), after));
        }
        // Past the registers it reads anything. What it would then write is not known.
        let is_covered = index.value().is_some() && !cases.is_empty() || index.most() < cases.len() as u128;
        let changed = Vec::from_iter(cases.iter().map(|it| it.1.changes_from(&state)));
        if !is_covered && (changed.len() < 2 || changed.iter().any(|it| *it != changed[0])) {
            let is_inside = index.below(index.like(cases.len() as u128));
            self.faults.push((state.path & !is_inside, "an index leaves the registers".to_owned()));
        } else if !is_covered {
            changed[0].iter().for_each(|&register| state.scramble(register, self.unknown(32)));
        }
        Ok(cases.into_iter().fold(state, |rest, (when, own)| own.chosen(when, rest)))
    }

    /// A value of which nothing is known, and that is the same in all lanes.
    fn unknown(&mut self, width: u32) -> Expr {
        self.unknowns += 1;
        self.code.garbage("results", false).bits(64 * self.unknowns, width)
    }

    fn act(&mut self, action: &Action, state: &mut State) -> Result<(), Cause> {
        match action {
            Action::Nothing | Action::Branch { .. } => {}
            Action::Wait(counts) => state.has_lds_in_flight &= counts[Pipe::Lds as usize] != Some(0),
            Action::Scalar(scalar) => self.scalar(scalar, state)?,
            Action::SaveExec { save, then } => {
                let old = state.scalars_from(EXEC, then.meaning.result.width);
                self.scalar(then, state)?;
                state.write_scalar(*save, old);
            }
            Action::Vector(compute) => self.vector(std::slice::from_ref(compute), state)?,
            Action::Pair(pair) => self.vector(&pair[..], state)?,
            Action::Several(parts) => self.vector(parts, state)?,
            Action::Cross(cross) => state.cross(cross, self.code.dispatch.permute_lanes()),
            Action::Both(both) => both.iter().try_for_each(|it| self.act(it, state))?,
            Action::Access(access) => self.access(access, state)?,
            Action::ScalarLoad { address, into, words, narrow } => {
                self.scalar_load(address, (*into, *words), *narrow, state)
            }
            Action::State(StateChange::SetMode { start, width, bits, from_bit }) => {
                let moved = state
                    .read_scalar(bits)
                    .shifted_right(crate::expr::Sign::Unsigned, state.read_scalar(from_bit).resized(5));
                let field = moved.resized(*width).value().ok_or_else(|| unsupported("an unknown mode"))?;
                state.mode = state.mode.with_field(*start, *width, field as u64)?;
            }
            Action::State(StateChange::GetMode { start, width, to }) => {
                state.write_scalar(*to, Expr::constant(32, state.mode.field(*start, *width).into()))
            }
            Action::Barrier { signal, waits } if !signal.is_some_and(|it| it.tells_first) => {
                if signal.is_some_and(|it| !it.follows_lds)
                    && state.has_lds_in_flight
                    && self.owes_lds_at_barriers
                {
                    return Err(unsupported("a barrier with a store to LDS in flight"));
                }
                (0..u8::from(signal.is_some()) + u8::from(*waits))
                    .for_each(|_| self.memory.pass_half_barrier(state.path));
            }
            Action::Stop(cause) => return Err(cause.clone()),
            _ => return Err(unsupported("this instruction on unknown values")),
        }
        if state.has_lost_mode { Err(unsupported("a mode that depends on a branch")) } else { Ok(()) }
    }
}

fn unsupported(what: &str) -> Cause {
    Cause::Unsupported(what.to_owned())
}
