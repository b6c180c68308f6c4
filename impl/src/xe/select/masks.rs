//! Truth values. One is made in `f1` and used from there, and is kept in a scalar in between.

use wavecheck_core::problem::{Access, Kind, Part};
use wavecheck_core::program::{Compare, Scalar};
use wavecheck_xe::isa::{Condition, Inst, Op, Reg, Strides, Type};

use super::{Dwords, Selector};
use crate::control::{Logic, Select};
use crate::xe::banks::File;
use crate::xe::builder::{CONDITION, Draft, IF_SET, register, scalar};
use crate::xe::operand::{Src, View};

impl Selector<'_> {
    pub(super) fn all_lanes(&self) -> Src {
        Self::constant(self.code.selected.options.wave.all())
    }

    /// A byte cannot be the second source, so eight lanes take a word whose upper half is anything.
    pub(super) fn mask_type(&self) -> Type {
        if self.code.geometry.lanes == 32 { Type::Ud } else { Type::Uw }
    }

    pub(super) fn scalar_part(&mut self, src: Src) -> Part {
        let Src::Scalar(part) = self.code.in_register(src) else {
            unreachable!("a uniform value is a scalar or a constant")
        };
        part
    }

    pub(super) fn mask_in_register(&mut self, src: Src) -> Part {
        Part { bytes: self.code.selected.problem.mask_bytes(), ..self.scalar_part(src) }
    }

    /// A mask as a number.
    pub(super) fn bits_of(&mut self, mask: Src) -> Src {
        let ty = if self.code.geometry.lanes == 8 { Type::Ub } else { self.mask_type() };
        if ty == Type::Ud { mask } else { self.code.make(Op::Mov, Type::Ud, &[mask.view(ty)]) }
    }

    pub(super) fn ballot(&mut self, mask: Src) -> Src {
        let running = self.logic(Logic::And, &[mask, Src::Exec]);
        self.bits_of(running)
    }

    pub(super) fn vote(&mut self, of_all: bool, mask: Src) -> Src {
        let witnesses = if of_all { self.logic(Logic::Not, &[mask]) } else { mask };
        self.test(witnesses);
        let (all, none) = ([self.all_lanes()], [Src::Const(0)]);
        let chosen = if of_all {
            self.by_flag(File::Scalar, &none, &all)
        } else {
            self.by_flag(File::Scalar, &all, &none)
        };
        Src::Scalar(self.mask_in_register(chosen[0]))
    }

    /// Sets the bit of each lane in `f1`, or only the first bit for scalars.
    pub(super) fn compare_in_flag(&mut self, file: File, condition: Condition, sources: [View; 2]) {
        self.code.emit(
            file,
            Inst { condition: Some(condition), flag: CONDITION, ..scalar(Op::Cmp) },
            None,
            &sources,
        );
    }

    /// Moves a mask to `f1`, or from there.
    fn exchange_with_flag(&mut self, access: Access, mask: Src) {
        let (mut draft, ty, lanes) = (Draft::default(), self.mask_type(), 0..self.code.geometry.lanes);
        let own = self.code.bind(&mut draft, Op::Mov, access, mask.view(ty), &lanes);
        let flag = |strides| (register(Reg::Flag(CONDITION.0 / 2), strides, ty), None);
        let (operands, of_flag) = match access.writes() {
            true => ([own, flag(Strides::SCALAR)], Access::Read),
            false => ([flag(Strides::PACKED), own], Access::Write),
        };
        draft.bind(self.code.condition(of_flag, &lanes));
        draft.add(scalar(Op::Mov), &operands);
        self.code.push(Kind::Opaque, draft, &[]);
    }

    fn mask_where(&mut self, condition: Condition, sources: [View; 2]) -> Src {
        self.compare_in_flag(File::Rows, condition, sources);
        let mask = self.new_mask();
        self.exchange_with_flag(Access::Write, mask);
        mask
    }

    pub(super) fn compare(&mut self, op: Compare, ty: Scalar, a: &[Src], b: &[Src]) -> Src {
        use Compare::*;
        let (condition, strict) = match op {
            Eq | FEq => (Condition::Eq, None),
            Ne | FNe => (Condition::Ne, None),
            SLt | ULt | FLt => (Condition::Lt, Some(Condition::Lt)),
            SLe | ULe | FLe => (Condition::Le, Some(Condition::Lt)),
            SGt | UGt | FGt => (Condition::Gt, Some(Condition::Gt)),
            SGe | UGe | FGe => (Condition::Ge, Some(Condition::Gt)),
        };
        let is_signed = matches!(op, SLt | SLe | SGt | SGe);
        let low = [a[0], b[0]].map(|it| self.number(it, ty, is_signed && ty != Scalar::I64));
        let by_low = self.mask_where(condition, low);
        let ([_, a], [_, b]) = (a, b) else { return by_low };
        let high = [*a, *b].map(|it| self.number(it, ty, is_signed));
        let is_tied = self.mask_where(Condition::Eq, high);
        let by_high = match strict {
            Some(strict) => self.mask_where(strict, high),
            None if op == Ne => self.all_lanes(),
            None => Src::Const(0),
        };
        self.blend(is_tied, by_low, by_high)
    }

    /// The dwords `if_set` where `f1` is set, and `if_clear` elsewhere.
    pub(super) fn by_flag(&mut self, file: File, if_set: &[Src], if_clear: &[Src]) -> Dwords {
        let select = Inst { predicate: IF_SET, flag: CONDITION, ..scalar(Op::Sel) };
        if_set
            .iter()
            .zip(if_clear)
            .map(|(a, b)| self.code.make_in(file, select, Type::Ud, &[a.ud(), b.ud()]))
            .collect()
    }

    /// The dwords `if_set` where `mask` holds, and `if_clear` elsewhere.
    pub(super) fn choose(&mut self, file: File, mask: Src, if_set: &[Src], if_clear: &[Src]) -> Dwords {
        if file == File::Scalar {
            self.test(mask)
        } else {
            self.exchange_with_flag(Access::Read, mask)
        }
        self.by_flag(file, if_set, if_clear)
    }
}
