//! A term reduced to a hash of how it was built. Code that gives equal digests needs only one proof.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use wavecheck_core::bits::{BitVec, Truth};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Digest(u64);

impl Digest {
    pub(super) fn of(parts: impl Hash) -> Digest {
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        Digest(hasher.finish())
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $other:ty,)*) => {$(
        impl $operator<$other> for Digest {
            type Output = Digest;
            fn $method(self, other: $other) -> Digest {
                Digest::of((stringify!($method), self, other))
            }
        }
    )*};
}

operators!(BitAnd bitand Digest, BitOr bitor Digest, BitXor bitxor Digest, Shl shl u32, Shr shr u32,);

impl Not for Digest {
    type Output = Digest;
    fn not(self) -> Digest {
        Digest::of(("not", self))
    }
}

impl From<u32> for Digest {
    fn from(bits: u32) -> Digest {
        Digest::wide(bits.into())
    }
}

impl From<bool> for Digest {
    fn from(holds: bool) -> Digest {
        Digest::of(holds)
    }
}

impl Truth for Digest {}

impl BitVec for Digest {
    type Truth = Digest;

    fn wrapping_add(self, other: Digest) -> Digest {
        Digest::of(("add", self, other))
    }

    fn wrapping_sub(self, other: Digest) -> Digest {
        Digest::of(("sub", self, other))
    }

    fn equals(self, other: Digest) -> Digest {
        Digest::of(("equals", self, other))
    }

    fn below(self, other: Digest) -> Digest {
        Digest::of(("below", self, other))
    }

    fn select(condition: Digest, then: Digest, otherwise: Digest) -> Digest {
        Digest::of(("select", condition, then, otherwise))
    }

    fn wide(bits: u64) -> Digest {
        Digest::of(bits)
    }

    fn known(self) -> Option<u64> {
        None
    }
}
