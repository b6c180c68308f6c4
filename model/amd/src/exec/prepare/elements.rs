//! Vector instructions that work on several elements of their operands, each by a one-lane function.

use super::Decoded;
use crate::exec::step::{Action, Compute, Destination, Source, Storage};
use crate::function::{FloatDot, Format, Function, Meaning, Recoding};
use crate::isa::{Modifier, Port};
use crate::target::Feature;

impl Decoded {
    pub(super) fn recode(&self, recoding: Recoding, count: u32, operands: u32) -> Option<Action> {
        let [from, to] = [recoding.from, recoding.to]
            .map(|format| if self.target.has(Feature::FnuzFloats) { format.fnuz() } else { format });
        let inputs = Vec::from_iter(self.inputs());
        let mut others = inputs.get(operands as usize..)?.iter();
        let mut other =
            |is_there| if is_there { self.source(*others.next()?, 32) } else { Some(Source::NONE) };
        let (seed, scale) = (other(recoding.draws.is_some())?, other(recoding.is_scaled)?);
        let (result, register) = (self.inst.opcode.position(Port::Vdst)?, self.vgpr(Port::Vdst)?);
        several((0..count).map(|element| {
            let n = inputs[(element % operands) as usize];
            let first =
                self.first_bit(n, count / operands * from.width()) + element / operands * from.width();
            let sources = [self.element_of(n, first, from.width())?, seed, scale];
            let first = self.first_bit(result, count * to.width()) + element * to.width();
            let draws = recoding.draws.map(|_| element as u8);
            let compute = self.bare(Function::Recode(Recoding { from, to, draws, ..recoding }))?;
            Some(Compute { sources, result: Some(destination(register, first, to.width())), ..compute })
        }))
    }

    /// Where the elements of operand `n` start, which take `width` bits together.
    fn first_bit(&self, n: usize, width: u32) -> u32 {
        let has = |modifier| self.inst.opcode.has(modifier);
        let modifier = |modifier| self.inst.modifier(modifier) as u32;
        let is_result = self.inst.opcode.operands()[n].port == Port::Vdst;
        match width {
            8 if has(Modifier::ByteSel) => 8 * modifier(Modifier::ByteSel),
            8 if has(Modifier::Src0Sel) => {
                8 * Some(modifier(Modifier::Src0Sel)).filter(|&it| it < 4).unwrap_or(0)
            }
            8 => 8 * (modifier(Modifier::OpSel) >> if is_result { 2 } else { 0 } & 3),
            16 if has(Modifier::Src0Sel) => 16 * u32::from(modifier(Modifier::Src0Sel) & 3 == 1),
            _ => self.start(n, width),
        }
    }

    /// `width` bits of operand `n`, which may have many registers.
    fn element_of(&self, n: usize, first: u32, width: u32) -> Option<Source> {
        let (whole, dwords, start) = (self.source(n, 32)?, first as usize / 32, first % 32);
        let storage = match whole.storage {
            Storage::Vector(register) => Storage::Vector(register + dwords),
            Storage::Scalar(register) => Storage::Scalar(register + dwords),
            Storage::Constant(bits) => Storage::Constant(bits.unbounded_shr(first - start)),
        };
        Some(match start + width {
            ..=32 => Source { storage, start, width, part: None, ..whole },
            _ => Source { storage, start, width: 64, part: Some((width as u8, false)), ..whole },
        })
    }

    pub(super) fn sliding(&self, function: Function) -> Option<Action> {
        let [window, reference, sums] = Vec::from_iter(self.inputs())[..] else { return None };
        let (width, register) = (Meaning::of(function).result.width, self.vgpr(Port::Vdst)?);
        several((0..4).map(|n| {
            let sources = [
                self.element_of(window, 8 * n, 32)?,
                self.source(reference, 32)?,
                self.element_of(sums, n * width, width)?,
            ];
            Some(Compute {
                sources,
                result: Some(destination(register, n * width, width)),
                ..self.bare(function)?
            })
        }))
    }

    /// The modifiers of the factors go into the function, since they apply to each half.
    pub(super) fn float_dot(&self, dot: FloatDot) -> Option<Action> {
        let has = |n: usize, modifier| self.inst.operand_has(1 + n, modifier);
        let picks = self.inst.opcode.has(Modifier::OpSelHi);
        let halves = |low: &dyn Fn(usize) -> bool, high: &dyn Fn(usize) -> bool| {
            (0..2).map(|n| (u8::from(low(n)) | u8::from(high(n)) << 1) << (2 * n)).sum()
        };
        let is_negated = |half| move |n| has(n, Modifier::Neg) || has(n, half);
        let mut compute = self.compute(Function::FloatDot(FloatDot {
            swapped: halves(&|n| has(n, Modifier::OpSel), &|n| picks && !has(n, Modifier::OpSelHi)),
            absolute: halves(&|n| has(n, Modifier::Abs), &|n| has(n, Modifier::Abs)),
            negated: halves(&is_negated(Modifier::NegLo), &is_negated(Modifier::NegHi)),
            ..dot
        }))?;
        let [a, b, addend] = &mut compute.sources;
        (a.abs, a.neg, b.abs, b.neg) = (false, false, false, false);
        if self.inst.opcode.has(Modifier::NegLo) {
            // Beside small floats `neg_hi` takes the addend's magnitude. Elsewhere LLVM sets it along with `neg_lo`.
            let (is_small, neg_hi) =
                (matches!(dot.factors[0], Format::Fp8 | Format::Bf8), has(2, Modifier::NegHi));
            (addend.neg, addend.abs) = (has(2, Modifier::NegLo), is_small && neg_hi);
            if has(2, Modifier::OpSel) || neg_hi && !is_small && !addend.neg {
                return None;
            }
        }
        Some(Action::Vector(compute))
    }
}

fn destination(register: usize, first: u32, width: u32) -> Destination {
    Destination { start: first % 32, width, ..Destination::whole(register + first as usize / 32) }
}

fn several(parts: impl Iterator<Item = Option<Compute>>) -> Option<Action> {
    let mut parts = parts.collect::<Option<Vec<_>>>()?;
    Some(match parts.len() {
        1 => Action::Vector(parts.pop()?),
        2 => Action::Pair(parts.try_into().ok()?),
        _ => Action::Several(parts),
    })
}
