//! Each operation as the arguments of its type's constructor, with no undefined result.

use wavecheck_core::program::{Binary, Compare, Convert, Op, Scalar, Type, Unary, ValueId, Vote};

use super::{Glsl, Language, Printer};

fn element(value: &str, ty: Type, index: u8) -> String {
    if ty.is_vector() { format!("{value}[{index}]") } else { value.to_owned() }
}

/// The words that hold a value. One that is narrower than a word is extended.
pub(super) fn words(value: &str, ty: Type) -> Vec<String> {
    let (bits, elements) = (ty.scalar().bits(), (0..ty.count()).map(|index| element(value, ty, index)));
    if bits == 64 {
        return elements.flat_map(|it| [format!("uint({it})"), format!("uint({it} >> 32)")]).collect();
    }
    let shifted =
        Vec::from_iter((0..).zip(elements).map(|(index, it)| format!("uint({it}) << {}", index * bits % 32)));
    shifted.chunks(32 / bits as usize).map(|it| it.join(" | ")).collect()
}

pub(super) fn of_words(words: &[String], ty: Type) -> String {
    let (bits, name) = (ty.scalar().bits() as usize, Glsl::type_name(ty.scalar().into()));
    let element = |index: usize| match bits {
        64 => format!("pack64(uvec2({}, {}))", words[2 * index], words[2 * index + 1]),
        _ => format!("{name}(({}) >> {})", words[index * bits / 32], index * bits % 32),
    };
    Vec::from_iter((0..ty.count().into()).map(element)).join(", ")
}

impl Printer<'_> {
    /// An `i1` as a number.
    fn unsigned(&self, id: ValueId) -> String {
        if self.scalar(id) == Scalar::I1 { format!("uint({})", self.get(id)) } else { self.get(id) }
    }

    fn signed(&self, id: ValueId) -> String {
        match self.scalar(id).bits() {
            1 => format!("-int({})", self.get(id)),
            bits => format!("int{bits}_t({})", self.get(id)),
        }
    }

    fn float(&self, id: ValueId) -> String {
        format!("as_float{}({})", self.scalar(id).bits(), self.get(id))
    }

    fn by_words(&self, id: ValueId, on_word: impl Fn(&String) -> String) -> String {
        of_words(&Vec::from_iter(words(&self.get(id), self.ty(id)).iter().map(on_word)), self.ty(id))
    }

    fn lane_number(&self, id: ValueId) -> String {
        format!("({} % WAVE)", self.get(id))
    }

    pub(super) fn expression(&self, op: &Op, ty: Type) -> String {
        let list = |of: &dyn Fn(u8) -> String| Vec::from_iter((0..ty.count()).map(of)).join(", ");
        let part = |vector, index| element(&self.get(vector), self.ty(vector), index);
        match *op {
            Op::LaneId => "lane".to_owned(),
            Op::WaveSize => self.wave.to_string(),
            Op::Copy(a) => self.get(a),
            Op::Unary(op, a) => self.unary(op, a),
            Op::Binary(op, a, b) => self.binary(op, a, b),
            Op::Compare(op, a, b) => self.compare(op, [a, b]),
            Op::Convert(op, a) => self.convert(op, ty, a),
            Op::Select { condition, if_true, if_false } => {
                format!("{} ? {} : {}", self.get(condition), self.get(if_true), self.get(if_false))
            }
            Op::Vector(ref elements) => list(&|at| self.get(elements[usize::from(at)])),
            Op::Extract { vector, index } => part(vector, index),
            Op::Insert { vector, index, element } => {
                list(&|at| if at == index { self.get(element) } else { part(vector, at) })
            }
            Op::Load(address) => self.load(address, ty, "lane"),
            Op::LoadFrom { address, lane } => self.load(address, ty, &self.lane_number(lane)),
            Op::Ballot(a) => format!("ballot({})", self.get(a)),
            Op::Vote(Vote::Any, a) => format!("subgroupAny({})", self.get(a)),
            Op::Vote(Vote::All, a) => format!("subgroupAll({})", self.get(a)),
            Op::First(a) => self.by_words(a, |word| format!("first({word})")),
            Op::Shuffle { value, lane } => {
                self.by_words(value, |word| format!("shuffle({word}, {})", self.lane_number(lane)))
            }
            Op::Fma(..) | Op::IsHelper | Op::Quad { .. } | Op::Combine { .. } => {
                unreachable!("this is an obstacle")
            }
        }
    }

    fn unary(&self, op: Unary, a: ValueId) -> String {
        let (ty, value) = (self.ty(a), self.get(a));
        let sign = 1_u64 << (ty.scalar().bits() - 1);
        match op {
            Unary::Not if ty == Type::I1 => format!("!{value}"),
            Unary::Not => format!("~{value}"),
            Unary::Neg => format!("-{value}"),
            Unary::Popcount => {
                Vec::from_iter(words(&value, ty).iter().map(|it| format!("bitCount({it})"))).join(" + ")
            }
            Unary::FNeg => format!("{value} ^ {}", Glsl::literal(ty, sign)),
            Unary::FAbs => format!("{value} & {}", Glsl::literal(ty, sign - 1)),
        }
    }

    fn binary(&self, op: Binary, a: ValueId, b: ValueId) -> String {
        let infix = |sign| format!("{} {sign} {}", self.unsigned(a), self.unsigned(b));
        let shift = |shifted: String, sign| {
            format!("{shifted} {sign} uint({}) % {}", self.get(b), self.scalar(a).bits())
        };
        let call = |name: &str, seen: fn(&Self, ValueId) -> String| {
            format!("{name}({}, {})", seen(self, a), seen(self, b))
        };
        match op {
            Binary::Add => infix("+"),
            Binary::Sub => infix("-"),
            Binary::Mul => infix("*"),
            Binary::And => infix("&"),
            Binary::Or => infix("|"),
            Binary::Xor => infix("^"),
            Binary::Shl => shift(self.get(a), "<<"),
            Binary::LShr => shift(self.get(a), ">>"),
            Binary::AShr => shift(self.signed(a), ">>"),
            Binary::SMin | Binary::SMax => call(&op.keyword()[1..], Self::signed),
            Binary::UMin | Binary::UMax => call(&op.keyword()[1..], Self::unsigned),
            Binary::FAdd | Binary::FSub | Binary::FMul => call(op.keyword(), Self::float),
        }
    }

    fn compare(&self, op: Compare, operands: [ValueId; 2]) -> String {
        let (kind, sign) = crate::c_like::relation(op);
        let seen = operands.map(|it| match kind {
            "s" => self.signed(it),
            "f" => self.float(it),
            _ => self.unsigned(it),
        });
        seen.join(sign)
    }

    fn convert(&self, op: Convert, to: Type, a: ValueId) -> String {
        match op {
            Convert::Trunc if to == Type::I1 => format!("uint({}) & 1u", self.get(a)),
            Convert::ZExt | Convert::Trunc => self.get(a),
            Convert::SExt => format!("int{}_t({})", to.scalar().bits(), self.signed(a)),
            Convert::SToF => format!("float32_bits(float({}))", self.signed(a)),
            Convert::UToF => format!("float32_bits(float({}))", self.get(a)),
            Convert::FToS | Convert::FToU => format!("{}({})", op.keyword(), self.float(a)),
            Convert::FConvert => format!("of_float{0}(float{0}_t({1}))", to.scalar().bits(), self.float(a)),
            Convert::Bitcast => of_words(&words(&self.get(a), self.ty(a)), to),
        }
    }
}
