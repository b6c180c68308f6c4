//! Floats. Hardware passes the payload of a NaN on, and the language has only one NaN.

use wavecheck_core::program::{Binary, Convert, Scalar, Unary};
use wavecheck_xe::isa::{Condition, Op, Type};

use super::{Selector, machine_type};
use crate::xe::operand::{Src, View, number};

impl Selector<'_> {
    fn float(&mut self, op: Op, ty: Scalar, sources: &[View]) -> Src {
        let result = self.code.make(op, machine_type(ty, true), sources);
        self.compare_in_flag(result.file(), Condition::Eq, [result.view(machine_type(ty, true)); 2]);
        self.by_flag(result.file(), &[result], &[Src::Const(ty.nan() as u32)])[0]
    }

    pub(super) fn change_sign(&mut self, op: Unary, ty: Scalar, a: Src) -> Src {
        let sign = 1 << (ty.bits() - 1);
        let (op, mask) = if op == Unary::FNeg { (Op::Xor, sign) } else { (Op::And, !sign) };
        self.code.make(op, Type::Ud, &[a.ud(), number(mask)])
    }

    pub(super) fn float_binary(&mut self, op: Binary, ty: Scalar, a: Src, b: Src) -> Src {
        // An immediate has no modifier.
        let b = if op == Binary::FSub { self.code.in_register(b) } else { b };
        let [a, b] = [a, b].map(|it| it.view(machine_type(ty, true)));
        self.float(
            if op == Binary::FMul { Op::Mul } else { Op::Add },
            ty,
            &[a, View { negate: op == Binary::FSub, ..b }],
        )
    }

    pub(super) fn fma(&mut self, ty: Scalar, [a, b, c]: [Src; 3]) -> Src {
        self.float(Op::Mad, ty, &[c, a, b].map(|it| it.view(machine_type(ty, true))))
    }

    pub(super) fn float_convert(&mut self, op: Convert, from: Scalar, to: Scalar, a: Src) -> Src {
        let is_signed = matches!(op, Convert::SToF | Convert::FToS);
        let source = [a.view(machine_type(from, is_signed))];
        if op == Convert::FConvert {
            self.float(Op::Mov, to, &source)
        } else {
            self.code.make(Op::Mov, machine_type(to, is_signed), &source)
        }
    }
}
