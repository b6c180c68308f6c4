//! The state in which both functions start.
//!
//! The second starts as its caller leaves it. The first has no prologue, and so starts as if one had run: with its stack
//! pointer above its frame and, in a kernel, with its scratch memory set up as the ABI says.

use fixedbitset::FixedBitSet;
use wavecheck_amd::machine::{Alu, TruthTable};

use super::code::{Abi, Caller, DescriptorSource, Effect, Registers, ScratchSetup};
use super::evaluate::Machine;
use super::layout::Pointers;
use super::matching::can_evaluate;
use super::term::{Node, Operator, Term, Terms};
use super::value::{Cell, Lanes, Value};
use super::verdict::Fault;
use crate::refusal::Side;

/// No wave has a gigabyte of stack, so sums of addresses do not wrap.
const MAX_STACK_POINTER: u32 = 1 << 30;
/// In a descriptor's last word, the bit that swizzles by the lane and the field of the stride between a lane's dwords.
const ADD_TID: u32 = 1 << 23;
const INDEX_STRIDE_SHIFT: u32 = 21;

impl Machine<'_, '_> {
    /// `live` is what is live into the first function.
    pub(super) fn enter(&mut self, live: &FixedBitSet) -> Result<(), Fault> {
        let abi = &self.lowering.abi;
        let incoming = self.incoming_stack_pointer();
        for (unit, piece) in self.storage.units.registers.clone().into_iter().enumerate() {
            let term = self.entry_value(piece);
            self.storage.state.set(Side::After, unit, Value::all(term));
            let is_given = live.contains(unit) && !self.lowering.whole_wave.contains(piece);
            let inactive = if piece.file.is_vector() { Term::UNDEFINED } else { term };
            let given = if is_given { Value::of(Cell { active: term, inactive }) } else { Value::UNDEFINED };
            self.storage.state.set(Side::Before, unit, given);
        }
        self.active = self.exec(Side::Before);
        if abi.is_whole_wave {
            self.start_with(abi.exec(), &[Term::ONES; 2]);
        }
        let (pointers, format) = self.guess_from_prologue(incoming);
        self.start_with(abi.stack_pointer, &[pointers.top]);
        if let Caller::Hardware(setup) = &abi.caller {
            self.set_up_scratch(setup, format);
        }
        self.lay_out(pointers)
    }

    /// What the caller has left in the register that has `piece`.
    pub(super) fn entry_value(&mut self, piece: Registers) -> Term {
        let abi = &self.lowering.abi;
        match abi.caller {
            Caller::Function { .. } if piece == abi.stack_pointer => self.incoming_stack_pointer(),
            _ => self.storage.values.terms.add(Node::Entry(piece.dword(0))),
        }
    }

    fn incoming_stack_pointer(&mut self) -> Term {
        let (abi, terms) = (&self.lowering.abi, &mut self.storage.values.terms);
        let shift = Abi::STACK_ALIGNMENT.ilog2() + abi.scale_log2();
        let units = match abi.caller {
            Caller::Hardware(_) | Caller::Chain { .. } => {
                return terms.constant(abi.dynamic_stack_start.unwrap_or(0));
            }
            Caller::Function { .. } => terms.add(Node::Stack { max: MAX_STACK_POINTER >> shift }),
        };
        terms.with_constant(Alu::ShiftLeft, units, shift)
    }

    /// Gives registers of the first function their values, unless an argument arrives in them.
    fn start_with(&mut self, registers: Registers, terms: &[Term]) {
        let arguments = &self.lowering.before.blocks[0].live_ins;
        for (register, &term) in registers.dwords().zip(terms) {
            if !arguments.iter().any(|&it| it != registers && it.overlaps(register)) {
                self.storage.write_unit(Side::Before, register.into(), Value::all(term), Lanes::All);
            }
        }
    }

    /// Runs the start of the second function aside, to see where it puts its frame and what it makes the last word of its
    /// descriptor. A wrong guess can only cause a fault.
    fn guess_from_prologue(&mut self, incoming: Term) -> (Pointers, Term) {
        let (abi, entry) = (&self.lowering.abi, self.storage.state.clone());
        let [mut base, mut top, mut format] = [None; 3];
        let insts = self.lowering.after.blocks[0].insts.clone();
        let writes =
            |at: usize, it: Registers| insts.contains(&at) && self.lowering.after.insts[at].writes(it);
        let last_word = abi.descriptor.map_or(abi.stack_pointer, |[_, after]| after.dword(3));
        for at in insts.clone().take_while(|&at| can_evaluate(Side::After, &self.lowering.after.insts[at])) {
            if !matches!(self.inst(Side::After, at).effect, Effect::Access(_))
                && self.evaluate(Side::After, at).is_ok()
            {
                // Realignment takes two instructions.
                if writes(at, abi.frame_pointer) && !writes(at + 1, abi.frame_pointer) {
                    base.get_or_insert(self.storage.scalar(Side::After, abi.frame_pointer));
                }
                if writes(at, abi.stack_pointer) {
                    top.get_or_insert(self.storage.scalar(Side::After, abi.stack_pointer));
                }
                format = Some(self.storage.scalar(Side::After, last_word));
            }
        }
        (self.storage.state, self.storage.inactive_writes) = (entry, Vec::new());
        self.storage.masked_writes.clear();
        let (unchanged, terms) =
            (self.storage.scalar(Side::After, abi.stack_pointer), &mut self.storage.values.terms);
        let mut is_above = |it: &Term| terms.distance(*it, incoming).is_some_and(|it| *it.start() >= 0);
        // A kernel's frame starts at 0, and its s33 may be an ordinary register.
        let base = base
            .filter(|it| matches!(abi.caller, Caller::Function { .. }) && is_above(it))
            .unwrap_or(incoming);
        let top = top.filter(&mut is_above).unwrap_or(unchanged);
        (Pointers { incoming, base, top }, format.unwrap_or(Term::UNKNOWN))
    }

    fn set_up_scratch(&mut self, setup: &ScratchSetup, format: Term) {
        let (abi, terms) = (&self.lowering.abi, &mut self.storage.values.terms);
        let wave_offset = setup.wave_offset.map_or(Term::ZERO, |it| terms.add(Node::Entry(it)));
        let flat_scratch = setup.flat_scratch.map(|source| {
            let [low, mut high, ..] = words(terms, source);
            if matches!(source, DescriptorSource::Table { .. }) {
                // It is the base of a descriptor, which has 48 bits.
                high = terms.with_constant(Alu::Bitwise(TruthTable::AND), high, 0xffff);
            }
            let sum = add_to_address(terms, [low, high], wave_offset);
            if setup.is_flat_scratch_a_pointer {
                sum
            } else {
                [high, terms.with_constant(Alu::ShiftRight, sum[0], 8)]
            }
        });
        let [low, high, size, last] = words(terms, setup.descriptor);
        let [low, high] = add_to_address(terms, [low, high], wave_offset);
        // A stride of 8 lanes is 0.
        let swizzle = ADD_TID | (abi.wave.lanes().ilog2() - 3) << INDEX_STRIDE_SHIFT;
        let [size, last] = match setup.descriptor {
            DescriptorSource::Preloaded(registers) if registers.dwords().count() == 4 => [size, last],
            // PAL's descriptor is always made for wave64.
            DescriptorSource::Table { .. } if abi.wave.lanes() == 32 => {
                [size, terms.with_constant(Alu::ClearBit, last, INDEX_STRIDE_SHIFT)]
            }
            DescriptorSource::Table { .. } => [size, last],
            // The other fields of the last word differ from one GPU to the next, and do not bear on addresses.
            _ => {
                let chosen = terms
                    .as_constant(format)
                    .filter(|word| word & (ADD_TID | 3 << INDEX_STRIDE_SHIFT) == swizzle);
                [Term::ONES, terms.constant(chosen.unwrap_or(swizzle))]
            }
        };
        flat_scratch.into_iter().for_each(|words| self.start_with(Registers::FLAT_SCRATCH, &words));
        abi.descriptor
            .into_iter()
            .for_each(|[registers, _]| self.start_with(registers, &[low, high, size, last]));
    }
}

/// The first four words of what `source` gives. It may have only two.
fn words(terms: &mut Terms, source: DescriptorSource) -> [Term; 4] {
    let indices = [0, 1, 2, 3];
    let (address, offset) = match source {
        DescriptorSource::Preloaded(registers) => {
            return indices.map(|it| terms.add(Node::Entry(registers.dword(it))));
        }
        DescriptorSource::Relocated => {
            let [low, high] =
                ["&SCRATCH_RSRC_DWORD0", "&SCRATCH_RSRC_DWORD1"].map(|name| terms.add(Node::Named(name, 0)));
            return [low, high, Term::UNKNOWN, Term::UNKNOWN];
        }
        DescriptorSource::Indirect(pointer) => {
            ([0, 1].map(|it| terms.add(Node::Entry(pointer.dword(it)))), 0)
        }
        DescriptorSource::Table { low, high, offset } => {
            let high = match high {
                Some(high) => terms.constant(high),
                None => terms.apply(Operator::CodeSegment, [Term::ZERO; 3]),
            };
            ([terms.add(Node::Entry(low)), high], offset)
        }
    };
    let offset = terms.constant(offset);
    indices.map(|index| terms.apply(Operator::Load { index }, [address[0], address[1], offset]))
}

fn add_to_address(terms: &mut Terms, [low, high]: [Term; 2], offset: Term) -> [Term; 2] {
    let carry = terms.flag(Alu::Add, [low, offset, Term::ZERO]);
    [terms.plus(low, offset), terms.plus(high, carry)]
}
