//! Types, and their layout in memory under amdgcn's data layout, which llc imposes on every module.

use std::fmt;
use std::sync::Arc;

use wavecheck_core::float::Float;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    Flat = 0,
    Global = 1,
    Shared = 3,
    Constant = 4,
    Private = 5,
    Constant32 = 6,
    BufferResource = 8,
}

impl AddressSpace {
    pub fn numbered(number: u64) -> Option<AddressSpace> {
        use AddressSpace::*;
        let all = [Flat, Global, Shared, Constant, Private, Constant32, BufferResource];
        all.into_iter().find(|&space| space as u64 == number)
    }

    pub fn width(self) -> u32 {
        match self {
            AddressSpace::Flat | AddressSpace::Global | AddressSpace::Constant => 64,
            AddressSpace::Shared | AddressSpace::Private | AddressSpace::Constant32 => 32,
            AddressSpace::BufferResource => 128,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Half,
    BFloat,
    Single,
    Double,
}

/// Evaluates an expression in which `$F` is the type of a [`Format`]. The caller's crate must have `half`.
#[macro_export]
macro_rules! with_format {
    ($format:expr, $F:ident => $then:expr) => {
        $crate::with_format!($format, $F, $then, Half half::f16, BFloat half::bf16, Single f32, Double f64)
    };
    ($format:expr, $F:ident, $then:expr, $($variant:ident $type:ty),*) => {
        match $format {
            $($crate::Format::$variant => {
                type $F = $type;
                $then
            })*
        }
    };
}

impl Format {
    #[inline]
    pub fn width(self) -> u32 {
        with_format!(self, F => F::WIDTH)
    }

    #[inline]
    pub fn fraction_bits(self) -> u32 {
        with_format!(self, F => F::FRACTION_BITS)
    }

    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        with_format!(self, F => F::decode(bits).wide())
    }

    /// Rounds to nearest.
    #[inline]
    pub fn encode(self, number: f64) -> u64 {
        with_format!(self, F => F::narrow(number).encode())
    }

    #[inline]
    pub fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    #[inline]
    pub fn infinity(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits())
    }

    #[inline]
    pub fn is_nan(self, bits: u64) -> bool {
        bits & !self.sign_bit() > self.infinity()
    }

    pub fn is_signalling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits >> (self.fraction_bits() - 1) & 1 == 0
    }

    pub fn is_denormal(self, bits: u64) -> bool {
        (1..1 << self.fraction_bits()).contains(&(bits & !self.sign_bit()))
    }

    /// A number's place among all of the format, in which -0 is -1 and +0 is 0.
    #[inline]
    pub fn rank(self, bits: u64) -> i64 {
        let size = (bits & !self.sign_bit()) as i64;
        if bits & self.sign_bit() == 0 { size } else { !size }
    }

    #[inline]
    pub fn of_rank(self, rank: i64) -> u64 {
        if rank < 0 { !rank as u64 | self.sign_bit() } else { rank as u64 }
    }
}

/// A type that has no parts. A value of any other type is the list of its leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    /// Of at most 128 bits.
    Integer(u32),
    Float(Format),
    Pointer(AddressSpace),
}

impl Leaf {
    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Leaf::Integer(width) => width,
            Leaf::Float(format) => format.width(),
            Leaf::Pointer(space) => space.width(),
        }
    }

    /// How many a store writes.
    #[inline]
    pub fn bytes(self) -> u64 {
        self.width().div_ceil(8).into()
    }
}

impl fmt::Display for Leaf {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Leaf::Integer(width) => write!(out, "i{width}"),
            Leaf::Float(format) => out.write_str(["half", "bfloat", "float", "double"][*format as usize]),
            Leaf::Pointer(AddressSpace::Flat) => out.write_str("ptr"),
            Leaf::Pointer(space) => write!(out, "ptr addrspace({})", *space as u32),
        }
    }
}

/// `void` is the struct with no members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Leaf(Leaf),
    Vector(u32, Leaf),
    Array(u64, Arc<Type>),
    Struct { members: Arc<[Type]>, is_packed: bool },
}

impl Type {
    pub fn void() -> Type {
        Type::Struct { members: Arc::new([]), is_packed: false }
    }

    /// As many of `leaf` as this vector or scalar has elements.
    pub fn with_leaf(&self, leaf: Leaf) -> Type {
        if let Type::Vector(count, _) = *self { Type::Vector(count, leaf) } else { Type::Leaf(leaf) }
    }

    pub fn leaf_count(&self) -> usize {
        match self {
            Type::Leaf(_) => 1,
            Type::Vector(count, _) => *count as usize,
            Type::Array(count, element) => (*count as usize).saturating_mul(element.leaf_count()),
            Type::Struct { members, .. } => {
                members.iter().map(Type::leaf_count).fold(0, usize::saturating_add)
            }
        }
    }

    /// A byte, for a type that has none.
    pub fn first_leaf(&self) -> Leaf {
        match self {
            Type::Leaf(leaf) | Type::Vector(_, leaf) => *leaf,
            Type::Array(_, element) => element.first_leaf(),
            Type::Struct { members, .. } => members.first().map_or(Leaf::Integer(8), Type::first_leaf),
        }
    }

    pub fn align(&self) -> u64 {
        match self {
            Type::Leaf(Leaf::Pointer(space)) => u64::from(space.width() / 8),
            Type::Leaf(leaf) => leaf.bytes().next_power_of_two().min(8),
            Type::Vector(..) => self.store_bytes().next_power_of_two(),
            Type::Array(_, element) => element.align(),
            Type::Struct { is_packed: true, .. } => 1,
            Type::Struct { members, .. } => members.iter().map(Type::align).max().unwrap_or(1),
        }
    }

    pub fn store_bytes(&self) -> u64 {
        match self {
            Type::Leaf(leaf) => leaf.bytes(),
            Type::Vector(count, leaf) => (u64::from(*count) * u64::from(leaf.width())).div_ceil(8),
            Type::Array(count, element) => count.saturating_mul(element.stride()),
            Type::Struct { members, .. } => self.offset_of(members.len() as u64),
        }
    }

    /// From one element of an array to the next.
    pub fn stride(&self) -> u64 {
        self.store_bytes().checked_next_multiple_of(self.align()).unwrap_or(u64::MAX)
    }

    /// Where a member or an element starts.
    pub fn offset_of(&self, index: u64) -> u64 {
        match self {
            Type::Leaf(leaf) | Type::Vector(_, leaf) => index.saturating_mul(leaf.bytes()),
            Type::Array(_, element) => index.saturating_mul(element.stride()),
            Type::Struct { members, is_packed } => {
                let start = |end: u64, member: &Type| {
                    end.checked_next_multiple_of(if *is_packed { 1 } else { member.align() }).unwrap_or(end)
                };
                let before = members.iter().take(index as usize);
                let end = before.fold(0, |end, member| start(end, member).saturating_add(member.stride()));
                members.get(index as usize).map_or(end, |member| start(end, member))
            }
        }
    }

    /// A member or an element, and how many leaves come before it.
    pub fn member(&self, index: u64) -> Option<(Type, usize)> {
        match self {
            Type::Leaf(_) => None,
            Type::Vector(count, leaf) => {
                (index < u64::from(*count)).then_some((Type::Leaf(*leaf), index as usize))
            }
            Type::Array(count, element) => (index < *count)
                .then(|| (Type::clone(element), (index as usize).saturating_mul(element.leaf_count()))),
            Type::Struct { members, .. } => {
                let member = members.get(index as usize)?.clone();
                Some((
                    member,
                    members[..index as usize].iter().map(Type::leaf_count).fold(0, usize::saturating_add),
                ))
            }
        }
    }

    /// The scalars and vectors that it is made of, each with its offset.
    pub fn parts(&self) -> Vec<(u64, Type)> {
        if matches!(self, Type::Leaf(_) | Type::Vector(..)) {
            return vec![(0, self.clone())];
        }
        let members = (0..).map_while(|index| Some((self.offset_of(index), self.member(index)?.0)));
        let moved =
            |(start, member): (u64, Type)| member.parts().into_iter().map(move |(at, it)| (start + at, it));
        if self.leaf_count() == 0 { Vec::new() } else { members.flat_map(moved).collect() }
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        self.parts()
            .iter()
            .flat_map(|(_, part)| std::iter::repeat_n(part.first_leaf(), part.leaf_count()))
            .collect()
    }

    /// A vector whose elements are no whole bytes lies in memory as one integer.
    pub fn is_bit_packed(&self) -> bool {
        matches!(self, Type::Vector(_, leaf) if leaf.width() % 8 != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_are_aligned_and_vectors_padded_to_a_power_of_two() {
        let [byte, long] = [8, 64].map(|width| Type::Leaf(Leaf::Integer(width)));
        let three = Type::Vector(3, Leaf::Float(Format::Single));
        let members: Arc<[Type]> = Arc::new([byte.clone(), three, long, byte]);
        let offsets = |is_packed| {
            let ty = Type::Struct { members: members.clone(), is_packed };
            (Vec::from_iter(ty.parts().iter().map(|it| it.0)), ty.stride())
        };
        assert_eq!(offsets(false), (vec![0, 16, 32, 40], 48));
        assert_eq!(offsets(true), (vec![0, 1, 17, 25], 26));
    }
}
