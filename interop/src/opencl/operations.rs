//! Each operation as an expression that has no undefined behaviour.

use wavecheck_core::program::{Address, Binary, Compare, Convert, Op, Scalar, Type, Unary, ValueId, Vote};

use super::{Printer, scalar_name, type_name};

fn float_name(ty: Scalar) -> &'static str {
    if ty == Scalar::F16 { "half" } else { "float" }
}

/// A vector of this type, or its only element.
fn made_of(ty: Type, element: impl Fn(u8) -> String) -> String {
    format!("({})({})", type_name(ty), (0..ty.count()).map(element).collect::<Vec<_>>().join(", "))
}

impl Printer<'_> {
    /// C would make a narrow one an `int`, which can overflow.
    fn unsigned(&self, id: ValueId) -> String {
        if self.scalar(id).bits() < 32 { format!("(uint){}", self.get(id)) } else { self.get(id) }
    }

    fn signed(&self, id: ValueId) -> String {
        format!("as_{}({})", &scalar_name(self.scalar(id))[1..], self.get(id))
    }

    fn float(&self, id: ValueId) -> String {
        format!("as_{}({})", float_name(self.scalar(id)), self.get(id))
    }

    fn element(&self, id: ValueId, index: u8) -> String {
        if self.ty(id).is_vector() { format!("{}.s{index}", self.get(id)) } else { self.get(id) }
    }

    /// Applies an operation on words to all of a value.
    fn by_words(&self, id: ValueId, on_word: impl Fn(String) -> String) -> String {
        made_of(self.ty(id), |index| match (self.element(id, index), self.scalar(id)) {
            (wide, Scalar::I64) => {
                format!("upsample({}, {})", on_word(format!("{wide} >> 32")), on_word(wide))
            }
            (narrow, ty) => format!("({}){}", scalar_name(ty), on_word(narrow)),
        })
    }

    fn lane_number(&self, id: ValueId) -> String {
        format!("({} % {})", self.get(id), self.wave)
    }

    fn load(&self, address: Address, ty: Type, owner: &str) -> String {
        let (space, pointer) = self.pointer(address, ty, owner);
        match ty.count() {
            3 => made_of(ty, |at| format!("AT({space}, uint, {pointer} + {})", 4 * at)),
            _ => format!("AT({space}, {}, {pointer})", type_name(ty)),
        }
    }

    pub(super) fn expression(&self, op: &Op, ty: Type) -> String {
        let element = ty.scalar();
        match *op {
            Op::LaneId => "lane".to_owned(),
            Op::WaveSize => self.wave.to_string(),
            Op::Copy(a) => self.get(a),
            Op::Unary(op, a) => self.unary(op, element, a),
            Op::Binary(op, a, b) => self.binary(op, element, a, b),
            Op::Fma(a, b, c) => {
                format!("of_{}(fma({}))", float_name(element), [a, b, c].map(|it| self.float(it)).join(", "))
            }
            Op::Compare(op, a, b) => self.compare(op, [a, b]),
            Op::Convert(op, a) => self.convert(op, ty, a),
            Op::Select { condition, if_true, if_false } => {
                format!("{} ? {} : {}", self.get(condition), self.get(if_true), self.get(if_false))
            }
            Op::Vector(ref elements) => made_of(ty, |at| self.get(elements[usize::from(at)])),
            Op::Extract { vector, index } => self.element(vector, index),
            Op::Insert { vector, index, element } => {
                made_of(ty, |at| if at == index { self.get(element) } else { self.element(vector, at) })
            }
            Op::Load(address) => self.load(address, ty, "lane"),
            Op::LoadFrom { address, lane } => self.load(address, ty, &self.lane_number(lane)),
            Op::Ballot(a) => format!("BALLOT({})", self.get(a)),
            Op::Vote(Vote::Any, a) => format!("!!sub_group_non_uniform_any({})", self.get(a)),
            Op::Vote(Vote::All, a) => format!("!!sub_group_non_uniform_all({})", self.get(a)),
            Op::First(a) => self.by_words(a, |word| format!("FIRST({word})")),
            Op::Shuffle { value, lane } => {
                self.by_words(value, |word| format!("SHUFFLE({word}, {})", self.lane_number(lane)))
            }
            Op::IsHelper | Op::Quad { .. } | Op::Combine { .. } => unreachable!("this is an obstacle"),
        }
    }

    fn unary(&self, op: Unary, ty: Scalar, a: ValueId) -> String {
        let (sign, a) = (1_u64 << (ty.bits() - 1), self.unsigned(a));
        match op {
            Unary::Not if ty == Scalar::I1 => format!("!{a}"),
            Unary::Not => format!("~{a}"),
            Unary::Neg => format!("-{a}"),
            Unary::Popcount => format!("popcount({a})"),
            Unary::FNeg => format!("{a} ^ {sign:#x}"),
            Unary::FAbs => format!("{a} & {:#x}", sign - 1),
        }
    }

    fn binary(&self, op: Binary, ty: Scalar, a: ValueId, b: ValueId) -> String {
        let infix = |sign| format!("{} {sign} {}", self.unsigned(a), self.unsigned(b));
        let shift = |shifted: String, sign| format!("{shifted} {sign} {} % {}", self.unsigned(b), ty.bits());
        let float = |sign| format!("of_{}({} {sign} {})", float_name(ty), self.float(a), self.float(b));
        match op {
            Binary::Add => infix("+"),
            Binary::Sub => infix("-"),
            Binary::Mul => infix("*"),
            Binary::And => infix("&"),
            Binary::Or => infix("|"),
            Binary::Xor => infix("^"),
            Binary::Shl => shift(self.unsigned(a), "<<"),
            Binary::LShr => shift(self.unsigned(a), ">>"),
            Binary::AShr => shift(self.signed(a), ">>"),
            Binary::SMin | Binary::SMax => {
                format!("{}({}, {})", &op.keyword()[1..], self.signed(a), self.signed(b))
            }
            Binary::UMin | Binary::UMax => {
                format!("{}({}, {})", &op.keyword()[1..], self.get(a), self.get(b))
            }
            Binary::FAdd => float("+"),
            Binary::FSub => float("-"),
            Binary::FMul => float("*"),
        }
    }

    fn compare(&self, op: Compare, operands: [ValueId; 2]) -> String {
        let (kind, sign) = crate::c_like::relation(op);
        let seen = operands.map(|it| match kind {
            "s" => self.signed(it),
            "f" => self.float(it),
            _ => self.get(it),
        });
        seen.join(sign)
    }

    fn convert(&self, op: Convert, to: Type, a: ValueId) -> String {
        match op {
            Convert::ZExt | Convert::Trunc => self.get(a),
            Convert::SExt if self.scalar(a) == Scalar::I1 => format!("-(int){}", self.get(a)),
            Convert::SExt => self.signed(a),
            Convert::SToF => format!("as_uint((float){})", self.signed(a)),
            Convert::UToF => format!("as_uint((float){})", self.get(a)),
            Convert::FToS => format!("convert_int_sat({})", self.float(a)),
            Convert::FToU => format!("convert_uint_sat({})", self.float(a)),
            Convert::FConvert => format!("of_{0}(({0}){1})", float_name(to.scalar()), self.float(a)),
            Convert::Bitcast => format!("as_{}({})", type_name(to), self.get(a)),
        }
    }
}
