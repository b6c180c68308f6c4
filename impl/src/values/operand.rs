//! Whatever an instruction can take, and the kind of register that its result needs.

use std::fmt;
use std::ops::Neg;
use std::rc::Rc;

use half::{bf16, f16};

use super::{SharedValue, Value};

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// In the instruction.
    Literal,
    /// In SGPRs: one for the wave.
    Scalar,
    /// In VGPRs: one for each lane.
    Vector,
    /// In AGPRs.
    Accumulator,
    /// In LDS. As an operand it is its address, which is a literal.
    Shared,
    /// In a register that has a name.
    Special,
    /// A place in the code.
    Label,
    /// Nowhere: `null` or `off`.
    Null,
}

impl Kind {
    /// The kind of the result of arithmetic on two kinds: the later of literal, scalar and vector.
    /// Arithmetic writes no accumulators, so those count as vectors. A label and null have no result.
    ///
    /// ```
    /// # use wavecheck_impl::values::Kind;
    /// assert_eq!(Kind::Literal.promote(Kind::Special), Some(Kind::Scalar));
    /// assert_eq!(Kind::Vector.promote(Kind::Scalar), Some(Kind::Vector));
    /// assert_eq!(Kind::Label.promote(Kind::Scalar), None);
    /// ```
    pub fn promote(self, other: Kind) -> Option<Kind> {
        let rank = |kind| match kind {
            Kind::Literal | Kind::Shared => Some(0),
            Kind::Scalar | Kind::Special => Some(1),
            Kind::Vector | Kind::Accumulator => Some(2),
            Kind::Label | Kind::Null => None,
        };
        Some([Kind::Literal, Kind::Scalar, Kind::Vector][rank(self)?.max(rank(other)?)])
    }
}

/// A number. It is an inline constant wherever it can be. Rust's numbers are operands as they are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    /// These very bits, as in assembly text: to a float operation, `2` is not `2.0`.
    Int(i64),
    /// It is rounded to the operand's precision.
    Float(f64),
}

impl Neg for Literal {
    type Output = Literal;

    fn neg(self) -> Literal {
        match self {
            Literal::Int(int) => Literal::Int(int.wrapping_neg()),
            Literal::Float(float) => Literal::Float(-float),
        }
    }
}

/// A register that has a name, or the lack of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    /// The lanes' condition codes, as wide as the wave.
    Vcc,
    /// The low 32 bits of `vcc`.
    VccLo,
    /// The high 32 bits of `vcc`.
    VccHi,
    /// The lanes that are on, as wide as the wave.
    Exec,
    /// The low 32 bits of `exec`.
    ExecLo,
    /// The high 32 bits of `exec`.
    ExecHi,
    /// The scalar condition code, as a source.
    Scc,
    /// The register that indexes others, and that some memory instructions take an address from.
    M0,
    /// One of the trap handler's registers.
    Ttmp(u16),
    /// It reads as zero, and drops what is written to it. Only RDNA has it.
    Null,
    /// A part of an address that is not used.
    Off,
}

/// A place in one kernel's code. It comes from [`Builder::label`](crate::builder::Builder::label).
#[derive(Clone, Debug)]
pub struct Label {
    pub(crate) index: usize,
    /// Its address tells the labels of two kernels apart.
    pub(crate) name: Rc<str>,
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)
    }
}

/// One operand of an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// Registers from a pool.
    Value(&'a Value),
    /// The address of some LDS.
    Shared(&'a SharedValue),
    /// A number.
    Literal(Literal),
    /// A register that has a name.
    Special(Special),
    /// Where a branch goes.
    Label(&'a Label),
    /// An immediate that has a notation of its own in LLVM's syntax, such as `vmcnt(0)`.
    Text(&'a str),
}

impl Operand<'_> {
    /// Where it is.
    pub fn kind(self) -> Kind {
        match self {
            Operand::Value(value) => value.kind(),
            Operand::Shared(_) => Kind::Shared,
            Operand::Literal(_) | Operand::Text(_) => Kind::Literal,
            Operand::Special(Special::Null | Special::Off) => Kind::Null,
            Operand::Special(_) => Kind::Special,
            Operand::Label(_) => Kind::Label,
        }
    }
}

/// As an error names it.
impl fmt::Display for Operand<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Operand::Value(value) => out.write_str(&value.description()),
            Operand::Shared(shared) => out.write_str(&shared.description()),
            Operand::Literal(Literal::Int(int)) => write!(out, "{int}"),
            Operand::Literal(Literal::Float(float)) => write!(out, "{float:?}"),
            Operand::Special(special) => write!(out, "{special:?}"),
            Operand::Label(label) => write!(out, "the label `{label}`"),
            Operand::Text(text) => write!(out, "`{text}`"),
        }
    }
}

/// What can stand in a list of operands.
pub trait AsOperand {
    /// The operand that it stands for.
    fn as_operand(&self) -> Operand<'_>;
}

impl<T: AsOperand + ?Sized> AsOperand for &T {
    fn as_operand(&self) -> Operand<'_> {
        T::as_operand(self)
    }
}

macro_rules! operands {
    ($($($type:ty),+: $it:ident => $operand:expr;)*) => {$($(
        impl AsOperand for $type {
            #[inline]
            fn as_operand(&self) -> Operand<'_> {
                let $it = self;
                $operand
            }
        }
    )+)*};
}

operands! {
    Operand<'_>: it => *it;
    Value: it => Operand::Value(it);
    SharedValue: it => Operand::Shared(it);
    Literal: it => Operand::Literal(*it);
    Special: it => Operand::Special(*it);
    Label: it => Operand::Label(it);
    str, String: it => Operand::Text(it);
    i64: it => Operand::Literal(Literal::Int(*it));
    f64: it => Operand::Literal(Literal::Float(*it));
    i8, u8, i16, u16, i32, u32, u64, usize: it => Operand::Literal(Literal::Int(*it as i64));
    f16, bf16, f32: it => Operand::Literal(Literal::Float((*it).into()));
}
