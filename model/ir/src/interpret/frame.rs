//! One call of a function by some lanes of a wave.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::source::Span;

use super::plan::Plan;
use super::rows::Rows;
use crate::float::Rules;
use crate::{Function, Instruction, Operand, Scalar, Source};

pub(super) struct Frame<'a> {
    pub(super) symbol: u32,
    pub(super) function: &'a Function,
    pub(super) plan: &'a Plan,
    /// Slot by slot, with `width` lanes each.
    values: Vec<Scalar>,
    pub(super) width: usize,
    /// The lanes that made the call, and those that are running.
    pub(super) callers: LaneMask,
    pub(super) exec: LaneMask,
    pub(super) block: usize,
    /// The number in the block of the instruction that is to run.
    pub(super) next: usize,
    /// The other lanes, by the block that they wait at.
    pub(super) waiting: Vec<(usize, LaneMask)>,
    /// Lanes have parted in a loop, and not all met again. Compilers differ in which of them then run together.
    pub(super) is_staggered: bool,
    /// The same of a caller, for as long as the call lasts.
    pub(super) was_called_staggered: bool,
    /// The indices of its variables among the workgroup's.
    pub(super) locals: Vec<usize>,
    /// Room for what the phis of an edge have read.
    pub(super) on_edge: Vec<Scalar>,
}

#[inline]
fn constant(value: &Scalar, is_definite: bool) -> &Scalar {
    if is_definite && matches!(value, Scalar::Unknown) { &Scalar::ZERO } else { value }
}

impl<'a> Frame<'a> {
    pub(super) fn new(symbol: u32, (function, plan): (&'a Function, &'a Plan), lanes: LaneMask) -> Frame<'a> {
        let width = 64 - lanes.0.leading_zeros() as usize;
        Frame {
            symbol,
            function,
            plan,
            values: vec![Scalar::Unknown; function.slots * width],
            width,
            callers: lanes,
            exec: lanes,
            block: 0,
            next: 0,
            waiting: Vec::new(),
            is_staggered: false,
            was_called_staggered: false,
            locals: Vec::new(),
            on_edge: Vec::new(),
        }
    }

    /// A copy in which all of `lanes` run. Those that are inactive here hold anything.
    pub(super) fn in_all(&self, lanes: LaneMask) -> Frame<'a> {
        let mut all = Frame::new(self.symbol, (self.function, self.plan), lanes);
        for slot in 0..self.function.slots {
            self.exec.iter().for_each(|lane| all.set(slot, lane, self.slot(slot, lane)));
        }
        all
    }

    pub(super) fn instruction(&self) -> Option<&'a Instruction> {
        self.function.blocks[self.block].instructions.get(self.next)
    }

    pub(super) fn span(&self) -> Span {
        self.instruction().map_or(self.function.blocks[self.block].terminator.span, |it| it.span)
    }

    pub(super) fn rules(&self, instruction: &Instruction) -> Rules {
        self.plan.rules(instruction)
    }

    #[inline]
    pub(super) fn slot(&self, slot: usize, lane: usize) -> Scalar {
        self.values[slot * self.width + lane]
    }

    /// One leaf of an operand. A scalar stands for every element of a vector.
    #[inline]
    pub(super) fn get(&self, operand: &Operand, leaf: usize, lane: usize) -> Scalar {
        let leaf = if operand.count == 1 { 0 } else { leaf };
        match &operand.source {
            _ if leaf >= operand.count => Scalar::Unknown,
            Source::Slot(slot) => self.slot(slot + leaf, lane),
            Source::Constant(leaves) => *constant(&leaves[leaf], self.plan.is_definite),
        }
    }

    /// Adds one leaf of an operand to `rows`, in all lanes.
    pub(super) fn copy_row(&self, operand: &Operand, leaf: usize, rows: &mut Vec<Scalar>) {
        match operand.source {
            Source::Slot(slot) => {
                rows.extend_from_slice(&self.values[(slot + leaf) * self.width..][..self.width])
            }
            Source::Constant(_) => rows.extend(std::iter::repeat_n(self.get(operand, leaf, 0), self.width)),
        }
    }

    /// `slot` is that of the result's leaf.
    pub(super) fn rows<'f>(&'f mut self, instruction: &'f Instruction, leaf: usize, slot: usize) -> Rows<'f> {
        let (width, is_definite) = (self.width, self.plan.is_definite);
        let (before, rest) = self.values.split_at_mut(slot * width);
        let (result, after) = rest.split_at_mut(width);
        let (before, after) = (&*before, &*after);
        let row = |n: usize| {
            let Some(operand) = instruction.operands.get(n) else { return &[Scalar::ZERO][..] };
            let leaf = if operand.count == 1 { 0 } else { leaf };
            match &operand.source {
                Source::Slot(own) if own + leaf < slot && leaf < operand.count => {
                    &before[(own + leaf) * width..][..width]
                }
                Source::Slot(own) if own + leaf > slot && leaf < operand.count => {
                    &after[(own + leaf - slot - 1) * width..][..width]
                }
                Source::Constant(leaves) if leaf < operand.count => {
                    std::slice::from_ref(constant(&leaves[leaf], is_definite))
                }
                _ => &[Scalar::Unknown],
            }
        };
        Rows { exec: self.exec, result, operands: [row(0), row(1), row(2)] }
    }

    /// One leaf of the `n`th operand, or zero if there is no such operand.
    #[inline]
    pub(super) fn operand(&self, instruction: &Instruction, n: usize, leaf: usize, lane: usize) -> Scalar {
        instruction.operands.get(n).map_or(Scalar::ZERO, |operand| self.get(operand, leaf, lane))
    }

    pub(super) fn leaves(&self, operand: &Operand, lane: usize) -> Vec<Scalar> {
        (0..operand.count).map(|leaf| self.get(operand, leaf, lane)).collect()
    }

    /// The value that the `n`th operand has in all active lanes, if it has one.
    pub(super) fn uniform(&self, instruction: &Instruction, n: usize, leaf: usize) -> Option<u128> {
        let first = self.operand(instruction, n, leaf, self.exec.lowest()?);
        first
            .exact()
            .filter(|_| self.exec.iter().all(|lane| self.operand(instruction, n, leaf, lane) == first))
    }

    #[inline]
    pub(super) fn set(&mut self, slot: usize, lane: usize, value: Scalar) {
        self.values[slot * self.width + lane] = value;
    }

    /// Gives each leaf of the result its value in each active lane.
    #[inline]
    pub(super) fn define(
        &mut self,
        instruction: &Instruction,
        value: impl Fn(&Frame, usize, usize) -> Scalar,
    ) {
        for leaf in 0..instruction.ty.leaf_count() {
            for lane in self.exec.iter() {
                self.set(instruction.slot + leaf, lane, value(self, leaf, lane));
            }
        }
    }

    /// Gives the result these leaves in one lane.
    pub(super) fn define_lane(
        &mut self,
        instruction: &Instruction,
        lane: usize,
        leaves: impl IntoIterator<Item = Scalar>,
    ) {
        (instruction.slot..instruction.slot + instruction.ty.leaf_count())
            .zip(leaves)
            .for_each(|(slot, it)| self.set(slot, lane, it));
    }
}
