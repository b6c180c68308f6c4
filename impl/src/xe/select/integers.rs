//! Integers. Not every target has arithmetic on 64 bits, or a product of two dwords, so none is used.

use smallvec::smallvec;
use wavecheck_core::program::{Binary, Compare, Convert, Scalar, Unary, ValueId};
use wavecheck_xe::isa::{Condition, Inst, Op, Type};

use super::{Dwords, Selector, constant, machine_type};
use crate::xe::banks::File;
use crate::xe::builder::{CONDITION, file_of, scalar};
use crate::xe::operand::{Src, View, number};

fn halves(src: Src) -> [View; 2] {
    [0, 1].map(|half| src.element(Type::Uw, half))
}

fn file_of_all(a: &[Src], b: &[Src]) -> File {
    a.iter().chain(b).map(|it| it.file()).max().unwrap_or(File::Scalar)
}

impl Selector<'_> {
    fn dword(&mut self, op: Op, a: View, b: View) -> Src {
        self.code.make(op, Type::Ud, &[a, b])
    }

    /// A scalar of type `ty` as a source of arithmetic. Few instructions take a byte, so that is widened.
    pub(super) fn number(&mut self, src: Src, ty: Scalar, is_signed: bool) -> View {
        let view = src.view(machine_type(ty, is_signed));
        if ty == Scalar::I8 { self.widened(view).view(machine_type(Scalar::I32, is_signed)) } else { view }
    }

    fn widened(&mut self, view: View) -> Src {
        match view.constant(false) {
            Some(bits) => Src::Const(bits),
            None if view.ty.bits() == 32 => view.src,
            None => self.code.make(Op::Mov, Type::D, &[view]),
        }
    }

    pub(super) fn resize(&mut self, op: Convert, from: ValueId, to: Scalar, file: File) -> Dwords {
        let (ty, is_signed) = (self.ty(from).scalar(), op == Convert::SExt);
        let low = match ty {
            _ if op == Convert::Trunc => return smallvec![self.get(from)],
            Scalar::I1 => self.choose(
                file,
                self.get(from),
                &[Src::Const(if is_signed { u32::MAX } else { 1 })],
                &[Src::Const(0)],
            )[0],
            _ => self.widened(self.get(from).view(machine_type(ty, is_signed))),
        };
        match (to, is_signed) {
            (Scalar::I64, true) => smallvec![low, self.dword(Op::Asr, low.view(Type::D), number(31))],
            (Scalar::I64, false) => smallvec![low, Src::Const(0)],
            _ => smallvec![low],
        }
    }

    pub(super) fn unary(&mut self, op: Unary, ty: Scalar, a: &[Src]) -> Dwords {
        match op {
            Unary::Neg => self.binary(Binary::Sub, ty, &constant(ty, 0), a),
            Unary::Not => self.binary(Binary::Xor, ty, a, &constant(ty, u64::MAX)),
            _ => {
                let count = |this: &mut Self, dword| {
                    let bits = this.number(dword, ty, false);
                    this.code.make(Op::Cbit, Type::Ud, &[bits])
                };
                let low = count(self, a[0]);
                let &[_, high] = a else { return smallvec![low] };
                let high = count(self, high);
                smallvec![self.dword(Op::Add, low.ud(), high.ud()), Src::Const(0)]
            }
        }
    }

    pub(super) fn binary(&mut self, op: Binary, ty: Scalar, a: &[Src], b: &[Src]) -> Dwords {
        match (a, b) {
            (&[a_low, a_high], &[b_low, b_high]) => self.wide(op, [a_low, a_high], [b_low, b_high]),
            _ => smallvec![self.narrow(op, ty, a[0], b[0])],
        }
    }

    /// On scalars of at most 32 bits.
    pub(super) fn narrow(&mut self, op: Binary, ty: Scalar, a: Src, b: Src) -> Src {
        let is_signed = matches!(op, Binary::SMin | Binary::SMax | Binary::AShr);
        // Where no bit of the result depends on higher ones, those may be anything.
        let is_ordered = is_signed || matches!(op, Binary::UMin | Binary::UMax | Binary::LShr);
        let seen = if is_ordered { ty } else { Scalar::I32 };
        let first = self.number(a, seen, is_signed);
        match op {
            Binary::Add => self.dword(Op::Add, first, b.ud()),
            Binary::Sub => self.dword(Op::Add, a.view(Type::D), b.view(Type::D).negated()),
            Binary::Mul if ty.bits() < 32 => self.dword(Op::Mul, first, b.view(Type::Uw)),
            Binary::Mul => self.product(a, b),
            Binary::And => self.dword(Op::And, first, b.ud()),
            Binary::Or => self.dword(Op::Or, first, b.ud()),
            Binary::Xor => self.dword(Op::Xor, first, b.ud()),
            Binary::Shl | Binary::LShr | Binary::AShr => {
                // The hardware takes the amount modulo 32, whatever the type.
                let amount =
                    if ty.bits() < 32 { self.dword(Op::And, b.ud(), number(ty.bits() - 1)) } else { b };
                let shift = if op == Binary::Shl {
                    Op::Shl
                } else if is_signed {
                    Op::Asr
                } else {
                    Op::Shr
                };
                self.dword(shift, first, amount.ud())
            }
            _ => {
                let condition =
                    if matches!(op, Binary::SMin | Binary::UMin) { Condition::Lt } else { Condition::Ge };
                let sources = [first, self.number(b, ty, is_signed)];
                let extreme = Inst { condition: Some(condition), flag: CONDITION, ..scalar(Op::Sel) };
                self.code.make_in(file_of(&sources), extreme, machine_type(Scalar::I32, is_signed), &sources)
            }
        }
    }

    fn product(&mut self, a: Src, b: Src) -> Src {
        let [low, high] = halves(b);
        let by_low = self.dword(Op::Mul, a.ud(), low);
        if high.constant(false) == Some(0) {
            return by_low;
        }
        let by_high = self.dword(Op::Mul, a.ud(), high);
        let shifted = self.dword(Op::Shl, by_high.ud(), number(16));
        self.dword(Op::Add, by_low.ud(), shifted.ud())
    }

    /// The upper dword of an unsigned product, from the products of the words. No sum overflows.
    fn high_product(&mut self, a: Src, b: Src) -> Src {
        let ([a_low, a_high], [b_low, b_high]) = (halves(a), halves(b));
        let term = |this: &mut Self, a: View, b: View, carried: View| {
            let product = this.dword(Op::Mul, a, b);
            this.dword(Op::Add, product.ud(), carried)
        };
        let lowest = self.dword(Op::Mul, a_low, b_low);
        let first = halves(term(self, a_high, b_low, halves(lowest)[1]));
        let second = halves(term(self, a_low, b_high, first[0]));
        let highest = term(self, a_high, b_high, first[1]);
        self.dword(Op::Add, highest.ud(), second[1])
    }

    fn wide(&mut self, op: Binary, a: [Src; 2], b: [Src; 2]) -> Dwords {
        let file = file_of_all(&a, &b);
        let each = |this: &mut Self| [0, 1].map(|half| this.narrow(op, Scalar::I32, a[half], b[half]));
        let order = match op {
            Binary::And | Binary::Or | Binary::Xor => return each(self)[..].into(),
            Binary::Add | Binary::Sub => {
                let [low, high] = each(self);
                let has_carry =
                    if op == Binary::Add { [low.ud(), a[0].ud()] } else { [a[0].ud(), b[0].ud()] };
                let carried = self.narrow(op, Scalar::I32, high, Src::Const(1));
                self.compare_in_flag(file, Condition::Lt, has_carry);
                return smallvec![low, self.by_flag(file, &[carried], &[high])[0]];
            }
            Binary::Mul => {
                let mut high = self.high_product(a[0], b[0]);
                for (a, b) in [(a[0], b[1]), (a[1], b[0])] {
                    let term = self.product(a, b);
                    high = self.dword(Op::Add, high.ud(), term.ud());
                }
                return smallvec![self.product(a[0], b[0]), high];
            }
            Binary::Shl | Binary::LShr | Binary::AShr => return self.wide_shift(op, file, a, b[0]),
            Binary::SMin => Compare::SLt,
            Binary::SMax => Compare::SGt,
            Binary::UMin => Compare::ULt,
            _ => Compare::UGt,
        };
        let takes_first = self.compare(order, Scalar::I64, &a, &b);
        self.choose(file, takes_first, &a, &b)
    }

    /// Bits go from the *giving* half to the *taking* one.
    fn wide_shift(&mut self, op: Binary, file: File, [low, high]: [Src; 2], amount: Src) -> Dwords {
        let ([giving, taking], [forth, back]) = if op == Binary::Shl {
            ([low, high], [Op::Shl, Op::Shr])
        } else {
            ([high, low], [Op::Shr, Op::Shl])
        };
        let given = self.narrow(op, Scalar::I32, giving, amount);
        // Two shifts, since one by 32 would be one by 0.
        let (by_one, rest) =
            (self.dword(back, giving.ud(), number(1)), self.dword(Op::Xor, amount.ud(), number(31)));
        let (crossing, kept) =
            (self.dword(back, by_one.ud(), rest.ud()), self.dword(forth, taking.ud(), amount.ud()));
        let taken = self.dword(Op::Or, kept.ud(), crossing.ud());
        let emptied = if op == Binary::AShr {
            self.dword(Op::Asr, high.view(Type::D), number(31))
        } else {
            Src::Const(0)
        };
        let whole_half = self.dword(Op::And, amount.ud(), number(32));
        self.compare_in_flag(file, Condition::Eq, [whole_half.ud(), number(0)]);
        let mut result = self.by_flag(file, &[given, taken], &[emptied, given]);
        if op != Binary::Shl {
            result.reverse();
        }
        result
    }
}
