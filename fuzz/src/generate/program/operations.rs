//! Operations, and values for their operands.

use wavecheck_core::program::{
    Action, Address, Binary, Compare, Convert, Op, Over, Quad, Scalar, Type, Unary, ValueId, Vote,
};
use wavecheck_interop::wave::has_signature;

use super::{Dialect, Generator};

/// How deep the making of one operand may call for others.
const MAX_DEPTH: usize = 2;

impl Generator<'_, '_> {
    /// Mostly a value that is there already. If `uniform`, so is the value.
    pub(super) fn operand(&mut self, ty: Type, uniform: bool, depth: usize) -> ValueId {
        let suits = |id: &&ValueId| {
            self.program.values[**id].ty == ty && (self.program.values[**id].uniform || !uniform)
        };
        let known: Vec<ValueId> = self.visible.iter().rev().filter(suits).copied().collect();
        match self.dice.below(8) {
            0..4 if !known.is_empty() => known[self.dice.below(known.len().min(3))],
            4..7 if !known.is_empty() => self.dice.pick(&known),
            0 | 7 if !ty.is_vector() => self.some_literal(ty.scalar()),
            _ if depth < MAX_DEPTH => self.produce(ty, uniform, depth + 1),
            _ => self.fresh(ty, uniform),
        }
    }

    fn some_literal(&mut self, scalar: Scalar) -> ValueId {
        let sign = 1 << (scalar.bits() - 1);
        let one = if scalar == Scalar::F16 { 0x3c00 } else { 1.0_f32.to_bits().into() };
        let bits = match self.dice.below(4) {
            0 | 1 if !scalar.is_float() => self.dice.below(70) as u64,
            0..3 => self.dice.pick(&[
                0,
                1,
                u64::MAX,
                sign,
                sign - 1,
                one,
                one | sign,
                scalar.nan(),
                16_u64.wrapping_neg(),
            ]),
            _ => self.dice.bits(),
        };
        self.literal(scalar, bits)
    }

    /// A new value that depends on the input.
    pub(super) fn fresh(&mut self, ty: Type, uniform: bool) -> ValueId {
        if ty == Type::I1 {
            let [a, b] = [(); 2].map(|()| self.fresh(Type::I32, uniform));
            return self.define(ty, uniform, Op::Compare(Compare::ULt, a, b));
        }
        let slot = self.dice.below(64) as u64;
        let index = self.literal(Scalar::I32, slot);
        self.define(
            ty,
            uniform,
            Op::Load(Address { buffer: if uniform { self.input } else { self.output }, index }),
        )
    }

    /// A truth value that mostly holds for some lanes and not for others.
    pub(super) fn condition(&mut self, uniform: bool) -> ValueId {
        let condition = if self.dice.one_in(2) {
            self.operand(Type::I1, uniform, 0)
        } else {
            let (some, mask) = (self.operand(Type::I32, uniform, 0), self.dice.pick(&[1, 2, 3, 32]));
            let [mask, zero] = [mask, 0].map(|bits| self.literal(Scalar::I32, bits));
            let bits = self.define(Type::I32, uniform, Op::Binary(Binary::And, some, mask));
            let compare = self.dice.pick(&[Compare::Ne, Compare::Eq]);
            self.define(Type::I1, uniform, Op::Compare(compare, bits, zero))
        };
        self.mark_used(condition);
        condition
    }

    pub(super) fn store(&mut self) {
        let ty = Some(self.some_type()).filter(|&ty| ty != Type::I1).unwrap_or(Type::I32);
        let buffer = self
            .shared
            .filter(|_| (self.dialect == Dialect::Whole || self.depth == 0) && self.dice.one_in(2))
            .unwrap_or(self.output);
        let (index, value) = (self.operand(Type::I32, false, 0), self.operand(ty, false, 0));
        [index, value].into_iter().for_each(|id| self.mark_used(id));
        self.add(Action::Store { to: Address { buffer, index }, value });
    }

    /// A new value, made by some operation.
    pub(super) fn produce(&mut self, ty: Type, uniform: bool, depth: usize) -> ValueId {
        let op = (0..4).find_map(|_| self.operation(ty, uniform, depth));
        op.map(|op| self.define(ty, uniform, op)).unwrap_or_else(|| self.fresh(ty, uniform))
    }

    /// None if the kind of operation that came up cannot make such a value.
    fn operation(&mut self, ty: Type, uniform: bool, depth: usize) -> Option<Op> {
        let (other, element, any) = (self.some_type(), Type::from(ty.scalar()), self.visible[0]);
        let crosses = self.features.cross_lane && self.may_cross_lanes;
        let data = |buffer| Address { buffer, index: any };
        // Each has stand-ins for operands, with their types and whether they may be divergent anyway.
        let (op, types, free): (Op, Vec<Type>, usize) = match self.dice.below(20) {
            3 | 4 if self.features.combines && [Type::I1, Type::I32, Type::I64].contains(&ty) => {
                let (over, cluster) = if uniform {
                    (Over::All, Op::WHOLE_WAVE)
                } else {
                    (self.dice.pick(Over::ALL), Op::WHOLE_WAVE >> self.dice.below(7))
                };
                (Op::Combine { over, op: self.dice.pick(Binary::ALL), value: any, cluster }, vec![ty], 1)
            }
            0..5 => (Op::Binary(self.dice.pick(Binary::ALL), any, any), vec![ty, ty], 0),
            5 => (Op::Unary(self.dice.pick(Unary::ALL), any), vec![ty], 0),
            6 if ty.scalar().is_float() && self.dialect != Dialect::Vulkan => {
                (Op::Fma(any, any, any), vec![ty; 3], 0)
            }
            6 | 7 if ty == Type::I1 => {
                (Op::Compare(self.dice.pick(Compare::ALL), any, any), vec![other; 2], 0)
            }
            6..10 => {
                let fits = |convert: &&Convert| has_signature(&Op::Convert(**convert, any), &[other], ty);
                let fitting: Vec<Convert> = Convert::ALL.iter().filter(fits).copied().collect();
                (Op::Convert(*fitting.get(self.dice.below(fitting.len().max(1)))?, any), vec![other], 0)
            }
            10 => (Op::Select { condition: any, if_true: any, if_false: any }, vec![Type::I1, ty, ty], 0),
            11 | 12 if ty.is_vector() => {
                (Op::Vector((0..ty.count()).map(|_| any).collect()), vec![element; ty.count().into()], 0)
            }
            13 if ty.is_vector() => (
                Op::Insert { vector: any, index: self.dice.below(ty.count().into()) as u8, element: any },
                vec![ty, element],
                0,
            ),
            11..14 => {
                let vector = Type::vector(ty.scalar(), self.dice.pick(&[2, 4, 3]))
                    .filter(|_| self.features.vectors)?;
                (
                    Op::Extract { vector: any, index: self.dice.below(vector.count().into()) as u8 },
                    vec![vector],
                    0,
                )
            }
            14 => (
                Op::Load(data(if uniform {
                    self.input
                } else {
                    self.dice.pick(&[self.input, self.output, self.shared.unwrap_or(self.output)])
                })),
                vec![Type::I32],
                0,
            ),
            15 if !uniform && self.may_cross_lanes => {
                (Op::LoadFrom { address: data(self.shared?), lane: any }, vec![Type::I32; 2], 0)
            }
            16 if crosses && ty == Type::I1 => (Op::Vote(self.dice.pick(Vote::ALL), any), vec![Type::I1], 1),
            16 if crosses && ty == Type::I64 => (Op::Ballot(any), vec![Type::I1], 1),
            16 | 17 if crosses => (Op::First(any), vec![ty], 1),
            18 if crosses => (Op::Shuffle { value: any, lane: any }, vec![ty, Type::I32], 1),
            19 if crosses && !uniform && self.dialect == Dialect::Whole => match ty {
                Type::I1 => (Op::IsHelper, Vec::new(), 0),
                _ => (
                    Op::Quad { op: self.dice.pick(Quad::ALL), value: any, index: self.dice.below(4) as u8 },
                    vec![ty],
                    0,
                ),
            },
            19 if self.dice.one_in(8) => (Op::WaveSize, Vec::new(), 0),
            _ => (Op::Copy(any), vec![ty], 0),
        };
        has_signature(&op, &types, ty).then(|| {
            let mut operands =
                types.into_iter().enumerate().map(|(at, ty)| self.operand(ty, uniform && at >= free, depth));
            op.map_operands(|old| operands.next().unwrap_or(old))
        })
    }
}
