//! The usual instructions on integers and on `f32`, 16 channels at a time.
//!
//! The model's integers have 128 bits. The 64 here give the same low bits, and the same order for every type but `uq`.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::{Value, low_bits};
use wavecheck_xe::exec::{Alu, Footprint, Registers};
use wavecheck_xe::isa::{Condition, Detail, Op, Operand, Reg, Type};

use super::strided::{BATCH_CHANNELS, Batch, Strided, each, in_batch, widened};

#[derive(Clone, Copy)]
enum Function {
    Move,
    /// By the predicate.
    Select,
    Extreme(Condition),
    Compare(Condition),
    Add,
    Multiply,
    MultiplyAdd,
    /// `mach` and `macl`, which finish the product that the accumulator has begun.
    FinishProduct {
        is_high: bool,
    },
    AddWithCarry,
    SubtractWithBorrow,
    And,
    Or,
    Xor,
    Not,
    Table(u8),
    /// Each with the bits of the amount that count.
    ShiftLeft(u64),
    ShiftRightSigned(u64),
    /// Also with those of the first source.
    ShiftRight(u64, u64),
    ToFloat,
    /// With the least and the greatest result.
    ToInteger(i64, i64),
    FloatCompare(Condition),
    FloatAdd,
    FloatMultiply,
    FloatMultiplyAdd,
}

/// What makes a number of an element's bits: `(((bits & kept) ^ sign) - sign ^ flipped) + increment`.
#[derive(Clone, Copy, Default)]
struct Decoding {
    kept: u64,
    sign: u64,
    flipped: u64,
    increment: u64,
}

impl Decoding {
    fn of(ty: Type) -> Decoding {
        let sign = u64::from(ty.is_signed() && !ty.is_float()) << (ty.bits() - 1);
        Decoding { kept: low_bits(ty.bits()), sign, ..Decoding::default() }
    }

    #[inline(always)]
    fn apply(&self, bits: u64) -> u64 {
        ((bits & self.kept ^ self.sign).wrapping_sub(self.sign) ^ self.flipped).wrapping_add(self.increment)
    }
}

#[derive(Clone, Copy)]
enum Source {
    Constant(u64),
    Registers(Strided, Decoding),
    Accumulator(Accumulator),
}

/// The halves of dwords of 64 bits.
#[derive(Clone, Copy)]
struct Accumulator {
    low: Strided,
    high: Strided,
}

impl Accumulator {
    fn at(low: Strided, channels: usize, registers: &Registers) -> Option<Accumulator> {
        let high = Strided::packed(low.first - registers.accumulators.start, 4);
        ((low.stride, low.size) == (4, 4))
            .then_some(Accumulator { low, high: high.within(&registers.overflow, channels)? })
    }

    #[inline(always)]
    fn write(self, registers: &mut Registers, batch: usize, channels: u16, values: &Batch) {
        self.low.write(&mut registers.bytes, batch, channels, values);
        self.high.write(&mut registers.overflow, batch, channels, &each(|n| values[n] >> 32));
    }
}

enum Destination {
    Nowhere,
    General(Strided),
    Accumulator(Accumulator),
}

pub(super) struct VectorOp {
    function: Function,
    /// One that is absent is zero.
    sources: [Source; 3],
    destination: Destination,
    /// Where the second result goes.
    accumulator: Option<Accumulator>,
    /// What the result is to meet beside zero, and how it is read for that.
    condition: Option<(Condition, Decoding)>,
    batches: usize,
}

/// What one batch gives.
#[derive(Default)]
pub(super) struct Outcome {
    values: Batch,
    accumulated: Batch,
}

impl Function {
    fn of(alu: &Alu) -> Option<Function> {
        let (inst, result) = (&alu.inst, alu.result);
        let types = || inst.src.iter().filter_map(Operand::ty);
        let (is_integer, first) =
            (|ty: Type| !ty.is_float() && ty != Type::V && ty != Type::Uv, types().next()?);
        if types().all(|ty| ty == Type::F) {
            return Function::on_floats(alu);
        }
        types().all(is_integer).then_some(())?;
        let is_wrapped = |it: &Operand| it.as_reg().is_some_and(|it| it.negate && it.ty.bits() == 64);
        let (is_exact, amount) = (
            types().all(|ty| ty != Type::Uq) && !inst.src.iter().any(is_wrapped),
            u64::from(first.bits().max(result.bits()).max(32) - 1),
        );
        Some(match (alu.op(), inst.condition, inst.detail) {
            (Op::Cmp, Some(condition), _) if is_exact => Function::Compare(condition),
            (Op::Mov, ..) if result == Type::F && is_exact && alu.has_ieee_floats() => Function::ToFloat,
            _ if result.is_float() => return None,
            (Op::Mov, ..) => Function::Move,
            (Op::Sel, None, _) => Function::Select,
            (Op::Sel, Some(condition), _) if is_exact => Function::Extreme(condition),
            (Op::Add | Op::Add3, ..) => Function::Add,
            (Op::Mul, ..) => Function::Multiply,
            (Op::Mad, ..) => Function::MultiplyAdd,
            (op @ (Op::Mach | Op::Macl), ..) if result.bits() == 32 => {
                Function::FinishProduct { is_high: op == Op::Mach }
            }
            (Op::Addc, ..) => Function::AddWithCarry,
            (Op::Subb, ..) => Function::SubtractWithBorrow,
            (Op::And, ..) => Function::And,
            (Op::Or, ..) => Function::Or,
            (Op::Xor, ..) => Function::Xor,
            (Op::Not, ..) => Function::Not,
            (Op::Bfn, _, Detail::Bfn(table)) => Function::Table(table),
            (Op::Shl, ..) => Function::ShiftLeft(amount),
            (Op::Shr, ..) => Function::ShiftRight(amount, low_bits(first.bits().max(32))),
            (Op::Asr, ..) if is_exact => Function::ShiftRightSigned(amount),
            _ => return None,
        })
    }

    fn on_floats(alu: &Alu) -> Option<Function> {
        let (bits, least) =
            (alu.result.bits(), if alu.result.is_signed() { -1 << (alu.result.bits() - 1) } else { 0 });
        Some(match (alu.op(), alu.inst.condition, alu.result) {
            (Op::Mov, None, Type::F) => Function::Move,
            (Op::Sel, None, Type::F) => Function::Select,
            _ if !alu.has_ieee_floats() => return None,
            (Op::Cmp, Some(condition), _) => Function::FloatCompare(condition),
            (Op::Add, None, Type::F) => Function::FloatAdd,
            (Op::Mul, None, Type::F) => Function::FloatMultiply,
            (Op::Mad, None, Type::F) => Function::FloatMultiplyAdd,
            (Op::Mov, _, ty) if !ty.is_float() && bits < 64 => {
                Function::ToInteger(least, least + low_bits(bits) as i64)
            }
            _ => return None,
        })
    }

    /// Returns the flags of a comparison. None for a NaN, whose bits are the model's to choose.
    #[inline(always)]
    fn apply(
        self,
        [a, b, c]: &[Batch; 3],
        predicate: u16,
        Outcome { values, accumulated }: &mut Outcome,
    ) -> Option<u16> {
        let (dword, float) = (|bits: u64| bits & low_bits(32), |bits: u64| f32::from_bits(bits as u32));
        let (mut flags, choose) = (0, |first: u16| {
            let first = widened(first);
            each(|n| a[n] & first[n] | b[n] & !first[n])
        });
        *values = match self {
            Function::Move => *a,
            Function::Select => choose(predicate),
            Function::Extreme(condition) => choose(meet(condition, |n| a[n] as i64, |n| b[n] as i64)),
            Function::Compare(condition) => {
                flags = meet(condition, |n| a[n] as i64, |n| b[n] as i64);
                widened(flags)
            }
            Function::FloatCompare(condition) => {
                flags = meet(condition, |n| float(a[n]), |n| float(b[n]));
                widened(flags)
            }
            Function::Add => each(|n| a[n].wrapping_add(b[n]).wrapping_add(c[n])),
            Function::Multiply => each(|n| a[n].wrapping_mul(b[n])),
            Function::MultiplyAdd => each(|n| b[n].wrapping_mul(c[n]).wrapping_add(a[n])),
            Function::FinishProduct { is_high } => {
                *accumulated = each(|n| c[n].wrapping_add(a[n].wrapping_mul(b[n] & !0xffff)));
                each(|n| accumulated[n] >> if is_high { 32 } else { 0 })
            }
            Function::AddWithCarry => {
                *accumulated = each(|n| (dword(a[n]) + dword(b[n])) >> 32);
                each(|n| a[n].wrapping_add(b[n]))
            }
            Function::SubtractWithBorrow => {
                *accumulated = each(|n| (dword(a[n]) < dword(b[n])).into());
                each(|n| a[n].wrapping_sub(b[n]))
            }
            Function::And => each(|n| a[n] & b[n]),
            Function::Or => each(|n| a[n] | b[n]),
            Function::Xor => each(|n| a[n] ^ b[n]),
            Function::Not => each(|n| !a[n]),
            Function::Table(table) => {
                let (row, pick) = (
                    |row: u8| u64::from(table >> row & 1).wrapping_neg(),
                    |by: u64, low: u64, high: u64| low & !by | high & by,
                );
                let half = |n: usize, at| {
                    pick(b[n], pick(a[n], row(at), row(at + 1)), pick(a[n], row(at + 2), row(at + 3)))
                };
                each(|n| pick(c[n], half(n, 0), half(n, 4)))
            }
            Function::ShiftLeft(amount) => each(|n| a[n].wrapping_shl((b[n] & amount) as u32)),
            Function::ShiftRight(amount, kept) => {
                each(|n| (a[n] & kept).wrapping_shr((b[n] & amount) as u32))
            }
            Function::ShiftRightSigned(amount) => {
                each(|n| (a[n] as i64).wrapping_shr((b[n] & amount) as u32) as u64)
            }
            Function::ToFloat => each(|n| (a[n] as i64 as f32).to_bits().into()),
            Function::ToInteger(least, most) => each(|n| (float(a[n]) as i64).max(least).min(most) as u64),
            Function::FloatAdd => numbers(|n| float(a[n]) + float(b[n]))?,
            Function::FloatMultiply => numbers(|n| float(a[n]) * float(b[n]))?,
            Function::FloatMultiplyAdd => numbers(|n| float(b[n]).mul_add(float(c[n]), float(a[n])))?,
        };
        Some(flags)
    }
}

#[inline(always)]
fn numbers(result: impl Fn(usize) -> f32) -> Option<Batch> {
    let bits = each(|n| result(n).to_bits().into());
    (channels_where(|n| f32::from_bits(bits[n] as u32).is_nan()) == 0).then_some(bits)
}

#[inline(always)]
fn channels_where(holds: impl Fn(usize) -> bool) -> u16 {
    let mut all = 0;
    for n in 0..BATCH_CHANNELS {
        all |= u32::from(holds(n)) << n;
    }
    all as u16
}

#[inline(always)]
fn meet<T: PartialOrd>(condition: Condition, a: impl Fn(usize) -> T, b: impl Fn(usize) -> T) -> u16 {
    match condition {
        Condition::Eq => channels_where(|n| a(n) == b(n)),
        Condition::Ne => channels_where(|n| a(n) != b(n)),
        Condition::Gt => channels_where(|n| a(n) > b(n)),
        Condition::Ge => channels_where(|n| a(n) >= b(n)),
        Condition::Lt => channels_where(|n| a(n) < b(n)),
        Condition::Le => channels_where(|n| a(n) <= b(n)),
        Condition::Unordered | Condition::Overflow => channels_where(|n| a(n).partial_cmp(&b(n)).is_none()),
    }
}

impl Source {
    fn of(operand: &Operand, alu: &Alu, registers: &Registers) -> Option<Source> {
        let operand = match *operand {
            Operand::Reg(ref operand) => operand,
            Operand::Imm { ty, bits } => return Some(Source::Constant(Decoding::of(ty).apply(bits))),
            Operand::None | Operand::Label(_) => return Some(Source::Constant(0)),
        };
        let (mut decoding, [negate, abs]) =
            (Decoding::of(operand.ty), [operand.negate, operand.abs].map(u64::from));
        if operand.ty.is_float() {
            (decoding.kept, decoding.flipped) = (decoding.kept >> abs, negate << 31);
        } else {
            (!operand.abs).then_some(())?;
            decoding.flipped = negate.wrapping_neg();
            decoding.increment = if alu.inst.op.is_bitwise() { 0 } else { negate };
        }
        Some(Source::Registers(Strided::of(operand, alu.inst.exec_size.into(), registers)?, decoding))
    }

    #[inline(always)]
    fn read(&self, registers: &Registers, batch: usize, undefined: &mut Batch) -> Batch {
        match self {
            &Source::Constant(number) => [number; BATCH_CHANNELS],
            Source::Registers(elements, decoding) => {
                let bits = elements.read(&registers.bytes, batch, undefined);
                each(|n| decoding.apply(bits[n]))
            }
            Source::Accumulator(Accumulator { low, high }) => {
                let (low, high) = (
                    low.read(&registers.bytes, batch, undefined),
                    high.read(&registers.overflow, batch, undefined),
                );
                each(|n| low[n] | high[n] << 32)
            }
        }
    }
}

impl VectorOp {
    pub(super) fn of(alu: &Alu, registers: &Registers) -> Option<VectorOp> {
        let (inst, channels) = (&alu.inst, usize::from(alu.inst.exec_size));
        let function = Function::of(alu).filter(|_| !inst.saturate)?;
        let implicit = || {
            Accumulator::at(
                Strided::packed(registers.accumulators.start, alu.result.bytes() as usize),
                channels,
                registers,
            )
        };
        let [a, b, c] = inst.src.each_ref().map(|it| Source::of(it, alu, registers));
        let c = if inst.op.reads_accumulator() { implicit().map(Source::Accumulator) } else { c };
        let has_second_result = matches!(
            function,
            Function::FinishProduct { .. } | Function::AddWithCarry | Function::SubtractWithBorrow
        );
        let to = inst.dst.as_reg()?;
        let elements = || Strided::of(to, channels, registers).filter(|it| it.stride > 0);
        let destination = match to.reg()? {
            Reg::Null => Destination::Nowhere,
            Reg::Grf(_) => Destination::General(elements()?),
            // Of these, the 64 bits that an accumulator keeps are not all known, or are written twice.
            _ if has_second_result => return None,
            _ => Destination::Accumulator(Accumulator::at(elements()?, channels, registers)?),
        };
        let condition = match inst.condition.filter(|_| alu.sets_flag() && inst.op != Op::Cmp) {
            Some(_) if alu.result.is_float() || alu.result == Type::Uq => return None,
            condition => condition.map(|it| (it, Decoding::of(alu.result))),
        };
        Some(VectorOp {
            function,
            sources: [a?, b?, c?],
            destination,
            accumulator: if alu.accumulates() {
                Some(implicit().filter(|_| has_second_result)?)
            } else {
                None
            },
            condition,
            batches: channels.div_ceil(BATCH_CHANNELS),
        })
    }

    /// Returns the flags. If a source has an undefined bit, or a result is a NaN, it does nothing.
    #[inline(always)]
    pub(super) fn run(
        &self,
        registers: &mut Registers,
        channels: LaneMask,
        predicate: LaneMask,
        outcomes: &mut [Outcome; 2],
    ) -> Option<Value> {
        let mut flags = 0;
        for (batch, outcome) in outcomes.iter_mut().enumerate().take(self.batches) {
            let ([a, b, c], mut undefined) = (&self.sources, [0; BATCH_CHANNELS]);
            let sources = [
                a.read(registers, batch, &mut undefined),
                b.read(registers, batch, &mut undefined),
                c.read(registers, batch, &mut undefined),
            ];
            (channels_where(|n| undefined[n] != 0) & in_batch(channels, batch) == 0).then_some(())?;
            let mut own = self.function.apply(&sources, in_batch(predicate, batch), outcome)?;
            if let Some((condition, decoding)) = &self.condition {
                own = meet(*condition, |n| decoding.apply(outcome.values[n]) as i64, |_| 0);
            }
            flags |= u64::from(own) << (BATCH_CHANNELS * batch);
        }
        for (batch, Outcome { values, accumulated }) in outcomes.iter().enumerate().take(self.batches) {
            let channels = in_batch(channels, batch);
            if let Some(accumulator) = self.accumulator {
                accumulator.write(registers, batch, channels, accumulated);
            }
            match self.destination {
                Destination::Nowhere => {}
                Destination::General(elements) => {
                    elements.write(&mut registers.bytes, batch, channels, values)
                }
                Destination::Accumulator(accumulator) => {
                    accumulator.write(registers, batch, channels, values)
                }
            }
        }
        Some(Value::new(flags))
    }

    pub(super) fn add_to(&self, footprint: &mut Footprint, channels: LaneMask, registers: &Registers) {
        for source in &self.sources {
            if let Source::Registers(elements, _) = source {
                elements.add_to(&mut footprint.reads, channels, registers);
            }
        }
        if let Destination::General(elements) = self.destination {
            elements.add_to(&mut footprint.writes, channels, registers);
        }
    }
}
