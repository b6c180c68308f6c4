//! Bounds on the values in `a0`, so that an indirect operand need not be taken to touch every register.
//!
//! This is an interval analysis on demand: from a use it walks back to the definitions that reach it, and from their
//! sources on. What it cannot follow may have any value. Since addresses are cut to 16 bits, an [`Interval`] stands
//! for its numbers modulo the size of its place, until an operation needs the very number.

use std::cell::Cell;

use rustc_hash::FxHashSet;
use wavecheck_xe::exec::immediate;
use wavecheck_xe::isa::{Base, Condition, Extent, Inst, Op, Operand, PredicateControl, Reg, RegOperand};
use wavecheck_xe::region::Region;
use wavecheck_xe::scoreboard::File;

use super::Code;

/// How many instructions one question may look at, which keeps the check linear.
const BUDGET: u32 = 4096;
/// The longest chain of definitions that is followed. It also ends the way round a loop.
const DEPTH: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    pub(super) low: i128,
    pub(super) high: i128,
}

impl Interval {
    const ANY: Interval = Interval { low: 0, high: u32::MAX as i128 };

    pub(super) fn of(number: i128) -> Interval {
        Interval { low: number, high: number }
    }

    fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub(super) fn plus(self, other: Interval) -> Interval {
        Interval { low: self.low + other.low, high: self.high + other.high }
    }

    /// For an operation that is monotonic in each operand.
    fn combined(self, other: Interval, operation: impl Fn(i128, i128) -> i128) -> Interval {
        let row = |a| Interval::of(operation(a, other.low)).hull(Interval::of(operation(a, other.high)));
        row(self.low).hull(row(self.high))
    }

    fn times(self, other: Interval) -> Interval {
        self.combined(other, |a, b| a * b)
    }

    /// The same numbers modulo `2^bits`, moved so that the first is from `least` on.
    fn moved(self, least: i128, bits: u32) -> Interval {
        let low = (self.low - least).rem_euclid(1 << bits) + least;
        Interval { low, high: low + (self.high - self.low).min((1 << bits) - 1) }
    }

    /// The same numbers modulo `2^bits`, near zero. Small ones of either sign stay as they are, so that hulls are tight.
    fn wrapped(self, bits: u32) -> Interval {
        self.moved(-1 << (bits - 2), bits)
    }

    /// The numbers that a place of so many bits then holds.
    pub(super) fn exact(self, bits: u32, is_signed: bool) -> Interval {
        let least = if is_signed { -1 << (bits - 1) } else { 0 };
        let (moved, most) = (self.moved(least, bits), least + (1 << bits) - 1);
        if moved.high <= most { moved } else { Interval { low: least, high: most } }
    }
}

/// Up to four bytes, counted from the start of their file.
#[derive(Clone, Copy)]
struct Slot {
    file: File,
    start: u32,
    size: u32,
}

pub(super) struct Bounds<'a> {
    code: &'a Code,
    budget: Cell<u32>,
}

impl Bounds<'_> {
    /// What `size` bytes of `a0` hold when the instruction in line `at` starts.
    pub(super) fn of_address(code: &Code, at: usize, start: u32, size: u32) -> Interval {
        let bounds = Bounds { code, budget: Cell::new(BUDGET) };
        bounds.before(code.graph.block_of(at), at, Slot { file: File::Address, start, size }, DEPTH)
    }

    /// `end` is a line of `block`, or its end.
    fn before(&self, block: usize, end: usize, slot: Slot, depth: u32) -> Interval {
        let blocks = &self.code.graph.blocks;
        let (mut found, mut left, mut seen) = (None::<Interval>, vec![(block, end)], FxHashSet::default());
        'paths: while let Some((block, end)) = left.pop() {
            for at in (blocks[block].insts.start..end).rev() {
                if self.budget.replace(self.budget.get().saturating_sub(1)) == 0 || depth == 0 {
                    return Interval::ANY;
                }
                if !self.may_write(at, slot) {
                    continue;
                }
                let runs = self.runs(block, at, depth - 1);
                if runs != Some(false) {
                    let value = self.after(block, at, slot, depth - 1).wrapped(8 * slot.size);
                    found = Some(found.map_or(value, |it| it.hull(value)));
                    if runs == Some(true) {
                        continue 'paths;
                    }
                }
            }
            if block == 0 || blocks[block].predecessors.is_empty() {
                return Interval::ANY;
            }
            let unseen = blocks[block].predecessors.iter().filter(|&&it| seen.insert(it));
            left.extend(unseen.map(|&it| (it, blocks[it].insts.end)));
        }
        found.unwrap_or(Interval::ANY)
    }

    /// Whether the predicate lets an instruction write, if that is known. On fused EUs, IGC guards what ignores the
    /// mask by asking whether any channel is on.
    fn runs(&self, block: usize, at: usize, depth: u32) -> Option<bool> {
        let inst = &self.code.lines[at].inst;
        let Some(predicate) = inst.predicate.filter(|_| inst.op != Op::Sel) else { return Some(true) };
        let size = match predicate.control {
            PredicateControl::Any8H => 1,
            PredicateControl::Any16H => 2,
            PredicateControl::Any32H if inst.flag.0.is_multiple_of(2) => 4,
            _ => return None,
        };
        let flag = Slot { file: File::Flag, start: 2 * u32::from(inst.flag.0), size };
        let is_one_group = u32::from(inst.channel_offset + inst.exec_size) <= 8 * size;
        (is_one_group && self.before(block, at, flag, depth).exact(8 * size, false).low > 0)
            .then_some(!predicate.inverted)
    }

    fn may_write(&self, at: usize, slot: Slot) -> bool {
        let (line, size) = (&self.code.lines[at], self.code.target.register_bytes());
        if slot.file == File::Flag {
            return self
                .flags_written(&line.inst)
                .any(|byte| (slot.start..slot.start + slot.size).contains(&byte));
        }
        let (register, bytes) = ((slot.start / size) as u16, ((1 << slot.size) - 1) << (slot.start % size));
        let mut writes = line.touches.iter().filter(|it| it.is_write && it.file == slot.file);
        writes.any(|it| it.register.is_none_or(|own| own == register) && it.bytes & bytes != 0)
    }

    fn flags_written(&self, inst: &Inst) -> impl Iterator<Item = u32> {
        let written = inst.accesses(self.code.target).into_iter().filter_map(|it| match it.extent {
            Extent::Bytes(Reg::Flag(number), region) if it.is_write => Some((number, region)),
            _ => None,
        });
        written
            .flat_map(|(number, region)| region.bytes().map(move |byte| 4 * u32::from(number) + byte as u32))
    }

    /// The element that a direct operand has for a channel.
    fn slot(&self, operand: &RegOperand, channel: u32) -> Option<Slot> {
        let Base::Direct { reg, offset } = operand.base else { return None };
        let (file, first) = match reg {
            Reg::Grf(number) => (File::General, u32::from(number) * self.code.target.register_bytes()),
            Reg::Acc(number) if operand.ty.bits() == 32 => {
                (File::Accumulator, u32::from(number) * self.code.target.register_bytes())
            }
            Reg::Flag(number) => (File::Flag, u32::from(number) * 4),
            Reg::Address => (File::Address, 0),
            _ => return None,
        };
        let region = Region::of_operand(offset.into(), operand.ty.bytes(), channel + 1, operand.strides);
        let (start, size) = (first + region.start_of(channel) as u32, operand.ty.bytes());
        start.is_multiple_of(size).then_some(Slot { file, start, size })
    }

    /// What the instruction in line `at` leaves in a slot that it may write.
    fn after(&self, block: usize, at: usize, slot: Slot, depth: u32) -> Interval {
        let inst = &self.code.lines[at].inst;
        let holds_slot = |channel| {
            let element = self.slot(inst.dst.as_reg()?, channel)?;
            let is_inside =
                element.start <= slot.start && slot.start + slot.size <= element.start + element.size;
            (element.file == slot.file && is_inside).then(|| (channel, 8 * (slot.start - element.start)))
        };
        if let Some((channel, below)) = (0..inst.exec_size.into()).find_map(holds_slot) {
            let bits = below + 8 * slot.size;
            let Some(value) = self.result(block, at, channel, bits, depth).filter(|_| bits <= 32) else {
                return Interval::ANY;
            };
            return if below == 0 {
                value
            } else {
                value.exact(bits, false).combined(Interval::of(0), |it, _| it >> below)
            };
        }
        let is_covered =
            || (slot.start..slot.start + slot.size).all(|byte| self.flags_written(inst).any(|it| it == byte));
        if slot.file == File::Flag && shows_channels(inst) && is_covered() {
            return Interval { low: 1, high: (1 << (8 * slot.size)) - 1 };
        }
        if slot.size == 1 {
            return Interval::ANY;
        }
        let size = slot.size / 2;
        let half =
            |start| self.before(block, at + 1, Slot { start, size, ..slot }, depth).exact(8 * size, false);
        half(slot.start + size).times(Interval::of(1 << (8 * size))).plus(half(slot.start))
    }

    /// A channel's result, modulo `2^bits`.
    fn result(&self, block: usize, at: usize, channel: u32, bits: u32, depth: u32) -> Option<Interval> {
        let inst = &self.code.lines[at].inst;
        let is_copy = inst.op == Op::Mov && inst.dst.ty() == inst.src[0].ty() && !has_modifier(&inst.src[0]);
        let has_floats = inst.src.iter().chain([&inst.dst]).filter_map(Operand::ty).any(|ty| ty.is_float());
        if inst.saturate || has_floats && !is_copy || bits > 32 {
            return None;
        }
        let cut = |n: usize, bits| self.source(block, at, &inst.src[n], channel, bits, depth);
        let low = |n| cut(n, bits);
        // With more bits than the source has, this is its very number.
        let whole = |n: usize| cut(n, 33).filter(|_| inst.src[n].ty().is_some_and(|ty| ty.bits() <= 32));
        let amount = || whole(1).filter(|it| it.low >= 0 && it.high < 32);
        let unsigned = |n| Some(low(n)?.exact(bits, false));
        Some(match (inst.op, inst.condition) {
            (Op::Mov, _) => low(0)?,
            (Op::Sel, None) | (Op::Csel, _) => low(0)?.hull(low(1)?),
            (Op::Sel, Some(Condition::Lt | Condition::Le)) => whole(0)?.combined(whole(1)?, i128::min),
            (Op::Sel, Some(Condition::Gt | Condition::Ge)) => whole(0)?.combined(whole(1)?, i128::max),
            (Op::Add, _) => low(0)?.plus(low(1)?),
            (Op::Add3, _) => low(0)?.plus(low(1)?).plus(low(2)?),
            (Op::Mul, _) => low(0)?.times(low(1)?),
            (Op::Mad, _) => low(0)?.plus(low(1)?.times(low(2)?)),
            (Op::Shl, _) => low(0)?.combined(amount()?, |a, b| a << b),
            (Op::Asr, _) => whole(0)?.combined(amount()?, |a, b| a >> b),
            (Op::Shr, _) => whole(0)?.exact(32, false).combined(amount()?, |a, b| a >> b),
            (Op::And, _) => Interval { low: 0, high: unsigned(0)?.high.min(unsigned(1)?.high) },
            (Op::Or | Op::Xor, _) => {
                let (a, b) = (unsigned(0)?, unsigned(1)?);
                let ones = (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1;
                Interval {
                    low: if inst.op == Op::Or { a.low.max(b.low) } else { 0 },
                    high: ones.min(a.high + b.high),
                }
            }
            (Op::Bfrev, _) => {
                let source = whole(0)?.exact(32, false);
                Interval {
                    low: if source.low == 0 { 0 } else { 1 << (31 - source.high.ilog2()) },
                    ..Interval::ANY
                }
            }
            (Op::Lzd, _) => whole(0)?
                .exact(32, false)
                .combined(Interval::of(0), |it, _| (it as u32).leading_zeros().into()),
            (Op::Fbl, _) => {
                let source = whole(0)?.exact(32, false);
                Interval { low: -i128::from(source.low == 0), high: source.high.max(1).ilog2().into() }
            }
            _ => return None,
        })
    }

    /// A channel's source, modulo `2^bits`.
    fn source(
        &self,
        block: usize,
        at: usize,
        operand: &Operand,
        channel: u32,
        bits: u32,
        depth: u32,
    ) -> Option<Interval> {
        let (inst, ty) = (&self.code.lines[at].inst, operand.ty()?);
        let size = ty.bytes().min(bits.div_ceil(8).next_power_of_two()).min(4);
        let stored = match *operand {
            Operand::Imm { ty, bits } => {
                Interval::of(immediate(ty, bits, channel as usize, &inst.dst).into())
            }
            Operand::Reg(it) if it.abs => return None,
            Operand::Reg(it) => {
                let slot = self.slot(&it, channel);
                slot.map_or(Interval::ANY, |slot| self.before(block, at, Slot { size, ..slot }, depth))
            }
            _ => return None,
        };
        let value =
            if bits > ty.bits() { stored.exact(ty.bits(), ty.is_signed()) } else { stored.wrapped(8 * size) };
        // On a bitwise operation the modifier is a complement.
        let negated = || value.times(Interval::of(-1)).plus(Interval::of(-i128::from(inst.op.is_bitwise())));
        Some(if has_modifier(operand) { negated() } else { value })
    }
}

fn has_modifier(operand: &Operand) -> bool {
    operand.as_reg().is_some_and(|it| it.negate || it.abs)
}

/// Compilers compare a register with itself to learn which channels are on. Some are taken to be.
fn shows_channels(inst: &Inst) -> bool {
    let is_integer = inst.src[0].ty().is_some_and(|ty| !ty.is_float());
    (inst.op, inst.condition, inst.predicate) == (Op::Cmp, Some(Condition::Eq), None)
        && inst.src[0] == inst.src[1]
        && is_integer
}
