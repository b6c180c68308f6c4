//! The types of values.

use std::fmt;

use super::op::keywords;

keywords! {
    /// Integers have no sign; operations do. Floats are IEEE 754 binary16 and binary32.
    Scalar { I1 "i1", I8 "i8", I16 "i16", I32 "i32", I64 "i64", F16 "f16", F32 "f32" }
}

impl Scalar {
    pub const fn bits(self) -> u32 {
        match self {
            Scalar::I1 => 1,
            Scalar::I8 => 8,
            Scalar::I16 | Scalar::F16 => 16,
            Scalar::I32 | Scalar::F32 => 32,
            Scalar::I64 => 64,
        }
    }

    /// The low [`Scalar::bits`] bits.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Scalar::F16 | Scalar::F32)
    }

    /// Whether it is `i8`, `i16`, `i32` or `i64`. An `i1` is a truth value and has no arithmetic.
    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Scalar::I1)
    }

    /// The one NaN that arithmetic gives, if this is a float.
    pub const fn nan(self) -> u64 {
        if matches!(self, Scalar::F16) { 0x7e00 } else { 0x7fc0_0000 }
    }

    /// `bits` as a two's complement number of this width.
    pub const fn signed(self, bits: u64) -> i64 {
        (bits << (64 - self.bits())) as i64 >> (64 - self.bits())
    }
}

/// A scalar, or a vector of 2 to 4 scalars that fill 1 to 4 whole 32-bit words. Element 0 has the
/// lowest bits, and there is no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    scalar: Scalar,
    count: u8,
}

impl Type {
    pub const MAX_BYTES: u32 = 16;

    pub const I1: Type = Type::of(Scalar::I1);
    pub const I8: Type = Type::of(Scalar::I8);
    pub const I16: Type = Type::of(Scalar::I16);
    pub const I32: Type = Type::of(Scalar::I32);
    pub const I64: Type = Type::of(Scalar::I64);
    pub const F16: Type = Type::of(Scalar::F16);
    pub const F32: Type = Type::of(Scalar::F32);

    const fn of(scalar: Scalar) -> Type {
        Type { scalar, count: 1 }
    }

    pub fn vector(scalar: Scalar, count: u8) -> Option<Type> {
        let ty = Type { scalar, count };
        ((2..=4).contains(&count) && ty.bits().is_multiple_of(32) && ty.bytes() <= Type::MAX_BYTES)
            .then_some(ty)
    }

    /// By a name such as `i32` or `f16x2`.
    pub fn named(name: &str) -> Option<Type> {
        match name.split_once('x') {
            Some((scalar, count)) => Type::vector(Scalar::from_keyword(scalar)?, count.parse().ok()?),
            None => Scalar::from_keyword(name).map(Type::of),
        }
    }

    /// Every type, scalars first.
    pub fn all() -> impl Iterator<Item = Type> {
        let scalars = Scalar::ALL.iter().copied();
        let vectors = |scalar| (2..=4).filter_map(move |count| Type::vector(scalar, count));
        scalars.clone().map(Type::of).chain(scalars.flat_map(vectors))
    }

    /// The type itself, or that of its elements.
    pub const fn scalar(self) -> Scalar {
        self.scalar
    }

    /// The number of elements; 1 for a scalar.
    pub const fn count(self) -> u8 {
        self.count
    }

    pub const fn is_vector(self) -> bool {
        self.count > 1
    }

    pub const fn bits(self) -> u32 {
        self.scalar.bits() * self.count as u32
    }

    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The distance between neighbours in memory, and their alignment.
    pub const fn stride(self) -> u32 {
        self.bytes().next_power_of_two()
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        Type::of(scalar)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.scalar.keyword())?;
        if self.is_vector() { write!(f, "x{}", self.count) } else { Ok(()) }
    }
}
