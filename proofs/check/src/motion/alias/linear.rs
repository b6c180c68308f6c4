//! A pointer as a root, plus multiples of integers, plus a constant.

use std::ops::RangeInclusive;

use smallvec::SmallVec;
use wavecheck_amd::machine::MemoryAccess;
use wavecheck_ir::cast::Cast;
use wavecheck_ir::integer::{IntegerOp, Ring, Sign};
use wavecheck_ir::{Elementwise, Flags, Instruction, Operand, Operation, Query, Source, low_bits, signed};

use super::{Alias, Definition, Key, Pointers, objects};

/// How many instructions deep an integer is followed. LLVM stops at 6.
const MAX_DEPTH: usize = 12;
/// The same for a pointer, which unrolling makes long chains of.
const MAX_OFFSETS: usize = 1024;
/// No workgroup has more work items.
const MAX_ITEMS: i128 = 1024;

pub(super) struct Linear {
    root: Key,
    summands: SmallVec<[Summand; 2]>,
    constant: i64,
    /// Whether `x ^ c` is taken for `x + c - 2 (x & c)`. That shows the distances in a swizzled layout, and hides its range.
    expands_xors: bool,
}

#[derive(Clone)]
struct Summand {
    slot: usize,
    /// If it is just this bit of that value.
    bit: Option<u32>,
    /// How it is widened to the pointer's width, if it is.
    extension: Option<Sign>,
    factor: i64,
    range: RangeInclusive<i128>,
    /// Whether it is an input, of which no cleverer analysis could know more.
    is_free: bool,
    /// It is a one-to-one function of a value plus a constant: the value's slot, what that sum is xored with, and the constant.
    origin: Option<(usize, i128, i128)>,
}

fn integer_op(inst: &Instruction) -> Option<IntegerOp> {
    if let Operation::Elementwise(Elementwise::Integer(op)) = inst.operation { Some(op) } else { None }
}

fn constant(operand: &Operand, sign: Sign) -> Option<i128> {
    let [only] = operand.constants() else { return None };
    let bits = only.exact()?;
    Some(if sign == Sign::Signed { signed(bits, operand.leaf.width()) } else { bits as i128 })
}

/// How an instruction widens its operand, if it does no more.
fn extension_by(inst: &Instruction) -> Option<Sign> {
    match inst.operation {
        Operation::Elementwise(Elementwise::Cast(Cast::Resize(sign)))
            if inst.operands[0].leaf.width() < inst.ty.first_leaf().width() =>
        {
            Some(sign)
        }
        _ => None,
    }
}

impl Pointers<'_> {
    pub(super) fn linear(&self, pointer: Key, expands_xors: bool) -> Linear {
        let mut sum = Linear { root: pointer, summands: SmallVec::new(), constant: 0, expands_xors };
        for _ in 0..MAX_OFFSETS {
            let Key::Slot(slot) = sum.root else { break };
            let Some((inst, base)) = self.instruction(slot).and_then(|it| Some((it, objects::base_of(it)?)))
            else {
                break;
            };
            match &inst.operation {
                Operation::Offset { strides } => {
                    for (index, &stride) in inst.operands[1..].iter().zip(strides) {
                        let extension = (index.leaf.width() < base.leaf.width()).then_some(Sign::Signed);
                        self.add(&mut sum, index, extension, stride as i64, MAX_DEPTH);
                    }
                }
                Operation::Bitcast | Operation::Elementwise(_) => {}
                _ => break,
            }
            sum.root = Key::of(&base.source);
        }
        (sum.root, sum.constant) = match sum.root {
            Key::Global(symbol, offset) => (self.start_of(symbol), sum.constant.wrapping_add(offset)),
            Key::Absolute(offset) => (Key::Absolute(0), sum.constant.wrapping_add(offset)),
            root => (root, sum.constant),
        };
        sum
    }

    /// Adds `factor` times `value`, which is widened by `extension`.
    fn add(&self, sum: &mut Linear, value: &Operand, extension: Option<Sign>, factor: i64, depth: usize) {
        let sign = extension.unwrap_or(Sign::Signed);
        let Source::Slot(slot) = value.source else {
            sum.constant =
                sum.constant.wrapping_add(factor.wrapping_mul(constant(value, sign).unwrap_or(0) as i64));
            return;
        };
        if let Some(inst) = self.instruction(slot).filter(|_| depth > 0) {
            if let (Some(IntegerOp::Xor), [flipped, mask], true) =
                (integer_op(inst), &inst.operands[..], sum.expands_xors)
                && let (Source::Slot(slot), Some(Ok(mask @ 0..))) =
                    (&flipped.source, constant(mask, Sign::Signed).map(i32::try_from))
            {
                sum.constant = sum.constant.wrapping_add(factor.wrapping_mul(mask.into()));
                for bit in (0..i32::BITS).filter(|it| mask >> it & 1 == 1) {
                    let factor = factor.wrapping_mul(-2 << bit);
                    sum.include(Summand {
                        slot: *slot,
                        bit: Some(bit),
                        extension: None,
                        factor,
                        range: 0..=1,
                        is_free: false,
                        origin: None,
                    });
                }
                return self.add(sum, flipped, extension, factor, depth - 1);
            }
            let mut add = |at: usize, extension, factor| {
                self.add(sum, &inst.operands[at], extension, factor, depth - 1)
            };
            let stays_in_range = match extension {
                None => true,
                Some(Sign::Signed) => inst.flags.contains(Flags::NSW),
                Some(Sign::Unsigned) => inst.flags.contains(Flags::NUW),
            };
            let op = integer_op(inst).filter(|_| stays_in_range);
            let is_sum = op == Some(IntegerOp::Wrapping(Ring::Add)) || inst.flags.contains(Flags::DISJOINT);
            match (op, inst.operands.get(1).and_then(|it| constant(it, sign))) {
                _ if is_sum => return [0, 1].into_iter().for_each(|at| add(at, extension, factor)),
                (Some(IntegerOp::Wrapping(Ring::Sub)), _) => {
                    add(0, extension, factor);
                    return add(1, extension, factor.wrapping_neg());
                }
                (Some(IntegerOp::Wrapping(Ring::Mul)), Some(by)) => {
                    return add(0, extension, factor.wrapping_mul(by as i64));
                }
                (Some(IntegerOp::Wrapping(Ring::Shl)), Some(by @ 0..64)) => {
                    return add(0, extension, factor << by);
                }
                _ => {}
            }
            match (extension_by(inst), extension) {
                (Some(Sign::Signed), Some(Sign::Unsigned)) | (None, _) => {}
                // What is not negative is the same under both, and sums that do not wrap mostly say so with a sign.
                _ if inst.flags.contains(Flags::NNEG) && self.lacks_only_nuw(&inst.operands[0]) => {
                    return add(0, Some(Sign::Signed), factor);
                }
                (inner, _) => return add(0, inner, factor),
            }
        }
        let range = self.range(value, sign, MAX_DEPTH);
        let extension = extension.map(|it| {
            if *range.start() >= 0 && *range.end() >> (value.leaf.width() - 1) == 0 {
                Sign::Unsigned
            } else {
                it
            }
        });
        let is_free = self.is_input(slot);
        sum.include(Summand {
            slot,
            bit: None,
            extension,
            factor,
            range,
            is_free,
            origin: self.origin(value),
        });
    }

    fn is_input(&self, slot: usize) -> bool {
        let Some(inst) = self.instruction(slot) else {
            return matches!(self.definitions[slot], Some(Definition::Parameter(_)));
        };
        let is_load = |it: &Instruction| matches!(it.operation, Operation::Access { .. });
        match (&inst.operation, inst.operands.first().map(|it| &it.source)) {
            // llc loads a kernel's arguments together.
            (Operation::ExtractElement, Some(&Source::Slot(vector))) => {
                self.instruction(vector).is_some_and(is_load)
            }
            (operation, _) => is_load(inst) || matches!(operation, Operation::Query(_)),
        }
    }

    fn origin(&self, value: &Operand) -> Option<(usize, i128, i128)> {
        let undo = |value: &'_ Operand, op| {
            let Source::Slot(slot) = value.source else { return None };
            let inst = self.instruction(slot).filter(|it| integer_op(it) == Some(op))?;
            Some((inst.operands[0].clone(), constant(&inst.operands[1], Sign::Unsigned)?))
        };
        let (sum, flipped) = undo(value, IntegerOp::Xor)?;
        let (inner, added) = undo(&sum, IntegerOp::Wrapping(Ring::Add)).unwrap_or((sum, 0));
        if let Source::Slot(slot) = inner.source { Some((slot, flipped, added)) } else { None }
    }

    fn lacks_only_nuw(&self, value: &Operand) -> bool {
        let Source::Slot(slot) = value.source else { return false };
        self.instruction(slot).is_some_and(|it| it.flags & (Flags::NSW | Flags::NUW) == Flags::NSW)
    }

    /// What an integer lies within, if it is read with `sign`.
    fn range(&self, value: &Operand, sign: Sign, depth: usize) -> RangeInclusive<i128> {
        let (most, half) = (self.most(value, depth), 1 << (value.leaf.width().min(64) - 1));
        if sign == Sign::Unsigned || most < half { 0..=most } else { -half..=half - 1 }
    }

    /// The most that an integer is, without a sign.
    fn most(&self, value: &Operand, depth: usize) -> i128 {
        let all = low_bits(value.leaf.width().min(64)) as i128;
        let Source::Slot(slot) = value.source else {
            return constant(value, Sign::Unsigned).map_or(all, |it| it & all);
        };
        let Some(inst) = self.instruction(slot).filter(|_| depth > 0) else { return all };
        let of = |at: usize| self.most(&inst.operands[at], depth - inst.operands.len().min(depth));
        let by = inst.operands.get(1).and_then(|it| constant(it, Sign::Unsigned));
        let computed = match (&inst.operation, integer_op(inst), by) {
            (Operation::Query(Query::ItemId(_)), ..) => MAX_ITEMS - 1,
            (Operation::Elementwise(Elementwise::Cast(Cast::Resize(Sign::Unsigned))), ..) => of(0),
            (Operation::Elementwise(Elementwise::Select), ..) => of(1).max(of(2)),
            (_, Some(IntegerOp::And | IntegerOp::Min(Sign::Unsigned)), _) => of(0).min(of(1)),
            (_, Some(IntegerOp::Or | IntegerOp::Xor | IntegerOp::Wrapping(Ring::Add)), _) => of(0) + of(1),
            (_, Some(IntegerOp::Wrapping(Ring::Mul)), _) => of(0).saturating_mul(of(1)),
            (_, Some(IntegerOp::Wrapping(Ring::Shl)), Some(by @ 0..63)) => of(0) << by,
            (_, Some(IntegerOp::Shr(Sign::Unsigned)), Some(by @ 0..64)) if value.leaf.width() <= 64 => {
                of(0) >> by
            }
            (_, Some(IntegerOp::Rem(Sign::Unsigned)), Some(by @ 1..)) => by - 1,
            _ => all,
        };
        let promised = match inst.attributes.as_ref().map(|it| &it.ranges[..]) {
            Some(&[(start, end)]) if start < end => end as i128 - 1,
            _ => all,
        };
        computed.min(promised).min(all)
    }
}

impl Summand {
    /// Whether the two would cancel if their values were equal, which they never are.
    fn is_never(&self, other: &Summand) -> bool {
        let differ =
            self.origin.zip(other.origin).is_some_and(|(a, b)| (a.0, a.1) == (b.0, b.1) && a.2 != b.2);
        differ && self.extension == other.extension && self.factor == other.factor.wrapping_neg()
    }
}

impl Linear {
    fn include(&mut self, summand: Summand) {
        match self
            .summands
            .iter()
            .position(|it| (it.slot, it.bit, it.extension) == (summand.slot, summand.bit, summand.extension))
        {
            Some(at) => self.summands[at].factor = self.summands[at].factor.wrapping_add(summand.factor),
            None => self.summands.push(summand),
        }
        self.summands.retain(|it| it.factor != 0);
    }

    /// None unless the two have one root.
    pub(super) fn alias(&self, other: &Linear, operands: [&MemoryAccess; 2]) -> Option<Alias> {
        if self.root != other.root {
            return None;
        }
        let [Some(ours), Some(theirs)] = operands.map(|it| it.bytes.map(i128::from)) else {
            return Some(Alias::Unknown);
        };
        let mut distance = Linear { summands: self.summands.clone(), ..*self };
        other
            .summands
            .iter()
            .for_each(|it| distance.include(Summand { factor: it.factor.wrapping_neg(), ..it.clone() }));
        let start =
            |sum: &Linear, operand: &MemoryAccess| i128::from(sum.constant) + i128::from(operand.offset);
        let constant = start(self, operands[0]) - start(other, operands[1]);
        let (mut least, mut most) = (constant, constant);
        for Summand { factor, range, .. } in &distance.summands {
            let ends = [range.start(), range.end()].map(|it| it.saturating_mul((*factor).into()));
            (least, most) =
                (least.saturating_add(ends[0].min(ends[1])), most.saturating_add(ends[0].max(ends[1])));
        }
        // An access that wraps around the address space would have left its object.
        let is_beyond = least >= theirs || most <= -ours;
        let step = distance.summands.iter().fold(0, |all, it| gcd(all, it.factor.unsigned_abs().into()));
        let is_between = step > 0 && (theirs..=step - ours).contains(&constant.rem_euclid(step));
        let are_other_elements = matches!(&distance.summands[..], [a, b] if a.is_never(b) && step >= (theirs - constant).max(ours + constant));
        Some(match is_beyond || is_between || are_other_elements {
            true => Alias::No,
            false if distance.summands.iter().all(|it| it.is_free) => Alias::May,
            false => Alias::Unknown,
        })
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
