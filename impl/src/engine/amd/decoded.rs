//! The instructions of a kernel that have been reached so far.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::exec::Dispatch;
use wavecheck_amd::exec::prepare::{self, Steering};
use wavecheck_amd::exec::step::{Access, Action, Address, Compute, M0, Source, Step, Storage, Transfer};
use wavecheck_amd::function::{Kind, Meaning};
use wavecheck_amd::object::{CodeObject, Kernel};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Space, Stop};

use super::compute::Workspace;
use super::lanewise::Resolved;
use super::micro_op::MicroOp;
use super::monitored::Latitude;
use super::product::Product;
use super::wave::Wave;
use crate::engine::{Constant, Coverage};

/// Steps are large, so room for this many is made at once.
const USUAL_STEPS: usize = 1024;

/// A step, with the function of each of its [`operations`]. What a micro-op needs comes first, in few lines of cache.
#[repr(C)]
pub(super) struct Ready {
    address: u64,
    next: u64,
    /// Whether it has run since [`Decoded::take_visited`].
    is_visited: bool,
    micro_op: Option<MicroOp>,
    pub(super) step: Step,
    pub(super) functions: Box<[Resolved]>,
    /// The fast way to its matrix product, if it has one.
    pub(super) product: Option<Box<Product>>,
}

impl Ready {
    fn new(address: u64, step: Step) -> Ready {
        let functions = operations(&step.action)
            .iter()
            .map(|it| Resolved::new(it.meaning, it.sources, it.latitude))
            .collect();
        let product = if let Action::Matrix(matrix) = &step.action { Product::of(matrix) } else { None };
        Ready {
            address,
            next: step.next,
            is_visited: false,
            micro_op: MicroOp::of(&step),
            step,
            functions,
            product,
        }
    }
}

/// One use of a one-lane function.
pub(super) struct Operation<'a> {
    meaning: &'a Meaning,
    /// None for an atomic, whose first source is in memory.
    sources: &'a [Source],
    latitude: Latitude,
}

/// Those of an action, in the order in which it runs them.
pub(super) fn operations(action: &Action) -> SmallVec<[Operation<'_>; 2]> {
    fn vector(Compute { meaning, sources, .. }: &Compute) -> Operation<'_> {
        Operation { meaning, sources, latitude: Latitude::of(meaning.function, false) }
    }
    match action {
        Action::Scalar(scalar) | Action::SaveExec { then: scalar, .. } => {
            let latitude = Latitude::of(scalar.meaning.function, true);
            smallvec![Operation { meaning: &scalar.meaning, sources: &scalar.sources, latitude }]
        }
        Action::Vector(compute) => smallvec![vector(compute)],
        Action::Pair(pair) => pair.iter().map(vector).collect(),
        Action::Several(parts) => parts.iter().map(vector).collect(),
        Action::Both(both) => both.iter().flat_map(operations).collect(),
        Action::Access(Access { transfer: Transfer::Atomic { meaning, .. }, .. }) => {
            // Every language lets an atomic sum of integers wrap.
            let latitude =
                if meaning.result.float { Latitude::of(meaning.function, false) } else { Latitude::None };
            smallvec![Operation { meaning, sources: &[], latitude }]
        }
        _ => SmallVec::new(),
    }
}

/// The rotation sends an address that is not a multiple of 4 far out of range.
#[inline(always)]
fn word_of(address: u64, start: u64) -> usize {
    address.wrapping_sub(start).rotate_right(2) as usize
}

pub(in crate::engine) struct Decoded {
    /// For each word of code: 0, or one more than the index of the step that starts there.
    step_at: Vec<u32>,
    steps: Vec<Ready>,
    /// What has taken the place of a step, by its address.
    steered: FxHashMap<(u64, Steering), Ready>,
}

impl Decoded {
    pub(in crate::engine) fn new(object: &CodeObject) -> Decoded {
        let words = (object.code.end - object.code.start).div_ceil(4) as usize;
        Decoded {
            step_at: vec![0; words],
            steps: Vec::with_capacity(words.min(USUAL_STEPS)),
            steered: FxHashMap::default(),
        }
    }

    /// Runs at most `budget` steps as micro-ops, and says how many. It stops at one that is none, or has not been decoded.
    #[inline(always)]
    pub(super) fn run_micro_ops(
        &mut self,
        wave: &mut Wave,
        dispatch: &Dispatch,
        budget: u64,
        workspace: &mut Workspace,
    ) -> u64 {
        let (steps, step_at, start) = (&mut self.steps[..], &self.step_at[..], dispatch.object.code.start);
        let (mut index, mut address, mut exec, mut left) = (usize::MAX, wave.pc, wave.exec(), budget);
        while left > 0 {
            // Mostly it is just the next, which the host can guess without waiting for the address.
            let ready = match steps.get_mut(index) {
                Some(ready) if ready.address == address => ready,
                _ => {
                    let Some(&slot @ 1..) = step_at.get(word_of(address, start)) else { break };
                    index = slot as usize - 1;
                    &mut steps[index]
                }
            };
            let Some(op) = ready.micro_op.as_ref() else { break };
            if wave.may_await(&ready.step) {
                break;
            }
            let Some(next) = wave.run_micro_op(op, ready.next, &mut exec, workspace) else { break };
            (ready.is_visited, address, index, left) = (true, next, index + 1, left - 1);
        }
        wave.pc = address;
        budget - left
    }

    #[inline(always)]
    fn fetch(&mut self, dispatch: &Dispatch, address: u64) -> Result<&Ready, Cause> {
        let index = self.index_of(dispatch, address)?;
        let ready = &mut self.steps[index];
        ready.is_visited = true;
        Ok(ready)
    }

    #[inline(always)]
    fn index_of(&mut self, dispatch: &Dispatch, address: u64) -> Result<usize, Cause> {
        let word = word_of(address, dispatch.object.code.start);
        let Some(&slot) = self.step_at.get(word) else { return Err(Cause::NoInstruction) };
        if slot == 0 { self.add(word, dispatch, address) } else { Ok(slot as usize - 1) }
    }

    /// The wave's next step, as its mode and M0 make it.
    #[inline(always)]
    pub(super) fn next_step(&mut self, dispatch: &Dispatch, wave: &Wave) -> Result<&Ready, Stop> {
        let index = self.index_of(dispatch, wave.pc)?;
        if self.steps[index].step.may_be_steered(wave.mode) {
            return self.fetch_steered(dispatch, wave);
        }
        self.steps[index].is_visited = true;
        Ok(&self.steps[index])
    }

    #[inline(never)]
    fn fetch_steered(&mut self, dispatch: &Dispatch, wave: &Wave) -> Result<&Ready, Stop> {
        let step = &self.fetch(dispatch, wave.pc)?.step;
        let Some(steering) = step.steering(wave.mode, wave.scalars.get(M0, 32), wave.exec())? else {
            return Ok(self.fetch(dispatch, wave.pc)?);
        };
        Ok(match self.steered.entry((wave.pc, steering)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Ready::new(wave.pc, dispatch.steered_step_at(wave.pc, steering)?))
            }
        })
    }

    #[inline(never)]
    fn add(&mut self, word: usize, dispatch: &Dispatch, address: u64) -> Result<usize, Cause> {
        self.steps.push(Ready::new(address, dispatch.step_at(address)?));
        self.step_at[word] = self.steps.len() as u32;
        Ok(self.steps.len() - 1)
    }

    pub(in crate::engine) fn take_visited(&mut self) -> Vec<usize> {
        (0..self.steps.len()).filter(|&step| std::mem::take(&mut self.steps[step].is_visited)).collect()
    }

    /// Those of a step's arithmetic.
    pub(in crate::engine) fn constants(&self, step: usize) -> Vec<Constant> {
        let of = |Operation { meaning, sources, .. }| {
            let constant = move |(source, kind): (&Source, Kind)| match source.storage {
                Storage::Constant(bits) if source.width > 0 => Some(Constant {
                    bits: source.select(Value::new(bits)).bits,
                    width: kind.width,
                    is_float: kind.float,
                    is_compared: meaning.result.width == 0,
                }),
                _ => None,
            };
            sources.iter().zip(meaning.sources).filter_map(constant)
        };
        match self.steps.get(step).map(|it| &it.step.action) {
            // A mask that goes into exec is no value of the program.
            None | Some(Action::SaveExec { .. }) => Vec::new(),
            Some(action) => operations(action).into_iter().flat_map(of).collect(),
        }
    }

    pub(in crate::engine) fn has_indexed_private_data(&self, Kernel { descriptor, .. }: &Kernel) -> bool {
        if self.steered.keys().any(|&(_, steering)| steering != Steering::Skipped) {
            return true;
        }
        self.steps.iter().any(|it| match &it.step.action {
            Action::Access(Access { address: Address::Buffer { offset, .. }, .. }) => {
                offset.width > 0 && descriptor.has(Setting::SCRATCH_BUFFER)
            }
            Action::Access(Access { space: Some(Space::Scratch), address: Address::Sum(terms), .. }) => {
                terms.iter().any(|term| term.bytes().is_some())
            }
            Action::Access(Access { space: None, .. }) => descriptor.has(Setting::SCRATCH),
            _ => false,
        })
    }

    pub(in crate::engine) fn coverage(&self, object: &CodeObject, kernel: &Kernel) -> Coverage {
        let CodeObject { code, functions, .. } = object;
        let size =
            |address| prepare::decode_at(object, kernel.descriptor.wave(), address).map_or(4, |it| it.size());
        let count = |function: &Range<u64>| {
            let addresses =
                std::iter::successors(Some(function.start), |&address| Some(address + size(address) as u64));
            addresses.take_while(|&address| address < function.end.min(code.end)).count()
        };
        let reached = |address: u64| self.step_at[(address - code.start) as usize / 4] != 0;
        let entered = functions
            .iter()
            .filter(|it| code.contains(&it.start) && (it.start == kernel.entry || reached(it.start)));
        let instructions: usize = entered.map(count).sum();
        Coverage { reached: self.steps.len(), instructions: instructions.max(self.steps.len()) }
    }
}
