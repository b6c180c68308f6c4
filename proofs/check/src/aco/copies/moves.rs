//! What an instruction does to the bytes of registers, if it only moves them or makes constants.
//!
//! No instruction is described here. The model's function says which source byte each byte of the result depends
//! on, and how.

use wavecheck_amd::aco::{EXEC, FIRST_VGPR, SCC};
use wavecheck_amd::exec::step::{Action, Compute, Destination, Rest, Scalar, Source, Storage};
use wavecheck_amd::function::{
    Conversion, Function, Integer, IntegerOp, Logic, Meaning, OutputModifiers, Relation, Test,
};
use wavecheck_core::value::{Spread, Value};

use super::bytes::{Byte, Bytes, Registers, ZERO};
use super::code::renumbered;

/// Bytes of registers, each by its offset, and what they get.
pub(super) type Writes = Vec<(u16, Byte)>;

pub(super) struct Mover<'a> {
    pub(super) registers: &'a Registers,
    pub(super) bytes: &'a mut Bytes,
}

/// Whether each bit of the result comes from at most one bit of each source.
pub(super) fn is_bitwise(function: Function) -> bool {
    function == Function::Convert(Conversion::PackedU8F32) || Meaning::of(function).spread == Spread::Bitwise
}

/// Whether it gives `scc` the truth of a value, if its other source is zero.
pub(super) fn is_inequality(function: Function) -> bool {
    matches!(
        function,
        Function::CompareIntegers(Test::Is(Relation::LessOrGreater) | Test::IsNot(Relation::Equal), _)
    )
}

impl Mover<'_> {
    pub(super) fn writes(&mut self, action: &Action) -> Option<Writes> {
        match action {
            Action::Scalar(scalar) => self.scalar(scalar),
            Action::SaveExec { save, then } => {
                let exec =
                    (0..then.meaning.result.width as u16 / 8).map(|at| self.registers.get(4 * EXEC + at));
                let saved = Vec::from_iter((4 * renumbered((*save)?)..).zip(exec));
                Some([saved, self.scalar(then)?].concat())
            }
            Action::Vector(compute) => self.vector(compute),
            Action::Pair(both) => Some([self.vector(&both[0])?, self.vector(&both[1])?].concat()),
            _ => None,
        }
    }

    fn scalar(&mut self, Scalar { meaning, sources, result, modifiers }: &Scalar) -> Option<Writes> {
        if is_inequality(meaning.function) && matches!(sources[1].storage, Storage::Constant(0)) {
            let tested = self.operand(&sources[0]);
            return Some((4 * SCC..).zip(self.bytes.non_zero(&tested)).collect());
        }
        let bytes = self.result(meaning, sources, *modifiers)?;
        let mut writes = Vec::from_iter((4 * renumbered((*result)?)..).zip(bytes));
        if meaning.writes_flag {
            writes.extend((4 * SCC..4 * SCC + 4).map(|offset| (offset, self.bytes.junk())));
        }
        Some(writes)
    }

    fn vector(&mut self, compute: &Compute) -> Option<Writes> {
        let Destination { register, start, width, rest } = compute.result?;
        if !compute.shuffles.is_empty() || compute.flags_to.is_some() {
            return None;
        }
        let mut bytes = self.result(&compute.meaning, &compute.sources, compute.modifiers)?;
        bytes.resize(width as usize / 8, ZERO);
        let (first, mut start) = (4 * (FIRST_VGPR + register as u16), start as usize / 8);
        if rest != Rest::Kept {
            let above = if rest == Rest::Sign { self.bytes.sign(*bytes.last()?) } else { ZERO };
            bytes.splice(..0, vec![ZERO; std::mem::take(&mut start)]);
            bytes.resize(bytes.len().next_multiple_of(4), above);
        }
        Some((first + start as u16..).zip(bytes).collect())
    }

    /// All eight bytes of what a source is taken from, with zeros for those that it has no bit of.
    fn storage(&self, source: &Source) -> [Byte; 8] {
        let first = match source.storage {
            Storage::Constant(bits) => return bits.to_le_bytes().map(Byte::Constant),
            Storage::Scalar(register) => renumbered(register),
            Storage::Vector(register) => FIRST_VGPR + register as u16,
        };
        let count = if source.width > 32 { 8 } else { 4 };
        std::array::from_fn(|at| if at < count { self.registers.get(4 * first + at as u16) } else { ZERO })
    }

    fn operand(&mut self, source: &Source) -> Vec<Byte> {
        self.through(&self.storage(source), source.width, |held| source.select(held[0]))
    }

    fn result(
        &mut self,
        meaning: &Meaning,
        sources: &[Source; 3],
        modifiers: OutputModifiers,
    ) -> Option<Vec<Byte>> {
        let is_constant = sources.iter().all(|it| matches!(it.storage, Storage::Constant(_)));
        if modifiers != OutputModifiers::NONE {
            return None;
        }
        if !is_constant && !is_bitwise(meaning.function) {
            return self.arithmetic(meaning.function, sources);
        }
        Some(match meaning.function {
            Function::Logic(Logic::Move, _) if sources[0].is_plain() && sources[0].start == 0 => {
                self.storage(&sources[0])[..meaning.result.width as usize / 8].to_vec()
            }
            Function::Logic(logic @ (Logic::Xor | Logic::Not), _)
            | Function::ScalarLogic(logic @ (Logic::Xor | Logic::Not), _) => {
                let a = self.operand(&sources[0]);
                let b = if logic == Logic::Not {
                    vec![Byte::Constant(0xff); 8]
                } else {
                    self.operand(&sources[1])
                };
                a.into_iter().zip(b).map(|(a, b)| self.bytes.xor(a, b)).collect()
            }
            _ => self.through(
                sources.each_ref().map(|it| self.storage(it)).as_flattened(),
                meaning.result.width,
                |held| {
                    let [a, b, c] = [0, 1, 2].map(|n| sources[n].select(held[n]));
                    let flag = if meaning.reads_flag { Value::UNDEFINED.field(0, 1) } else { Value::new(0) };
                    meaning.apply([a, b, c, flag])[0]
                },
            ),
        })
    }

    /// ACO writes some moves as a sum with zero, and some swaps of halves as a sum and two differences.
    fn arithmetic(&mut self, function: Function, sources: &[Source; 3]) -> Option<Vec<Byte>> {
        let Function::Integer(op @ (IntegerOp::Add | IntegerOp::Sub), ty @ (Integer::U16 | Integer::U32)) =
            function
        else {
            return None;
        };
        let [a, b] = [0, 1].map(|n| self.operand(&sources[n]));
        match (op, ty, sources[0].storage, sources[1].storage) {
            (IntegerOp::Add, _, Storage::Constant(0), _) => Some(b),
            (IntegerOp::Add, _, _, Storage::Constant(0)) => Some(a),
            (IntegerOp::Add, Integer::U16, Storage::Vector(_), Storage::Vector(_)) => {
                Some(self.bytes.sum(&a, &b))
            }
            (IntegerOp::Sub, Integer::U16, ..) => self.bytes.difference(&a, &b),
            _ => None,
        }
    }

    /// The bytes of a bitwise function of up to three words of eight bytes.
    fn through(&mut self, inputs: &[Byte], width: u32, function: impl Fn([Value; 3]) -> Value) -> Vec<Byte> {
        // Each input that is no constant is undefined, unless it is the one that is tried.
        let apply = |tried: Option<(usize, u8)>| {
            let mut words = [Value::new(0); 3];
            for (at, &byte) in inputs.iter().enumerate() {
                let value = match (byte, tried) {
                    (Byte::Constant(bits), _) => Value::new(bits.into()),
                    (_, Some((which, bits))) if which == at => Value::new(bits.into()),
                    _ => Value::UNDEFINED,
                };
                words[at / 8] = words[at / 8].with_field(8 * (at as u32 % 8), 8, value);
            }
            function(words)
        };
        let byte = |value: Value, at: u32| value.field(8 * at, 8).defined().map(|it| it as u8);
        let constant = apply(None);
        let mut bytes = Vec::from_iter((0..width / 8).map(|at| byte(constant, at).map(Byte::Constant)));
        for (which, &input) in inputs.iter().enumerate().filter(|it| !matches!(it.1, Byte::Constant(_))) {
            for (at, result) in (0..).zip(&mut bytes).filter(|it| it.1.is_none()) {
                // No bit depends on two of this byte, so single bits show what all values do.
                let gives = |expected: fn(u8) -> u8| {
                    let mut values = (0..8).map(|bit| 1 << bit).chain([0]);
                    values.all(|bits| byte(apply(Some((which, bits))), at) == Some(expected(bits)))
                };
                if gives(|bits| bits) {
                    *result = Some(input);
                } else if gives(|bits| (bits as i8 >> 7) as u8) {
                    *result = Some(self.bytes.sign(input));
                }
            }
        }
        bytes.into_iter().map(|it| it.unwrap_or_else(|| self.bytes.junk())).collect()
    }
}
