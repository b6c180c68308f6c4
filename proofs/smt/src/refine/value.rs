//! What a specification allows for one integer, float or pointer.

use wavecheck_ir::Format;
use wavecheck_launch::Space;

use crate::expr::Expr;
use crate::solve::floats::is_nan;

/// One result that is allowed, and how else another may be. A proof holds for any choice of the first, so that is made to
/// suit the machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value {
    pub(super) bits: Expr,
    pub(super) is_poison: Expr,
    /// The bits that may be anything, as those of `undef` may.
    pub(super) undefined: Expr,
    pub(super) leeway: Option<Leeway>,
    pub(super) origin: Origin,
    pub(super) unrounded: Option<Unrounded>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Leeway {
    pub(super) format: Format,
    /// Where any NaN does for a NaN, and where either zero does for a zero.
    pub(super) nan: Expr,
    pub(super) zero: Expr,
}

/// What a pointer is based on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub(super) object: Option<Object>,
    /// For a flat one, the memory that it has come from.
    pub(super) space: Option<Space>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Object {
    Parameter(usize),
    /// By its symbol.
    Variable(u32),
    /// By its number among the `alloca`s that have run.
    Local(usize),
}

/// The operands of a float result that its user may take without rounding it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unrounded {
    Product([Expr; 2]),
    Fused([Expr; 3]),
}

impl From<Expr> for Value {
    fn from(bits: Expr) -> Value {
        let (is_poison, undefined) = (false.into(), bits.like(0));
        Value { bits, is_poison, undefined, leeway: None, origin: Origin::default(), unrounded: None }
    }
}

impl Value {
    pub(super) fn undefined(width: u32) -> Value {
        Value { undefined: Expr::ones(width), ..Expr::zero(width).into() }
    }

    pub(super) fn poison(width: u32) -> Value {
        Value::from(Expr::zero(width)).poisoned(true.into())
    }

    pub(super) fn poisoned(self, when: Expr) -> Value {
        Value { is_poison: self.is_poison | when, ..self }
    }

    /// `choose` is given each two terms that correspond.
    pub(super) fn combined(self, other: Value, choose: impl Fn(Expr, Expr) -> Expr) -> Value {
        let leeway = self.leeway.or(other.leeway).map(|Leeway { format, .. }| {
            let [a, b] = [self, other].map(|it| {
                it.leeway.filter(|it| it.format == format).map_or([false.into(); 2], |it| [it.nan, it.zero])
            });
            Leeway { format, nan: choose(a[0], b[0]), zero: choose(a[1], b[1]) }
        });
        let origin = Origin {
            object: self.origin.object.filter(|_| self.origin.object == other.origin.object),
            space: self.origin.space.filter(|_| self.origin.space == other.origin.space),
        };
        Value {
            bits: choose(self.bits, other.bits),
            is_poison: choose(self.is_poison, other.is_poison),
            undefined: choose(self.undefined, other.undefined),
            leeway,
            origin,
            unrounded: self.unrounded.filter(|_| self == other),
        }
    }

    pub(super) fn given(self, guard: Expr) -> Value {
        self.combined(self, |it, _| it.given(guard))
    }

    /// After a change that only moves bits.
    pub(super) fn rearranged(self, change: impl Fn(Expr) -> Expr) -> Value {
        Value { is_poison: self.is_poison, undefined: change(self.undefined), ..change(self.bits).into() }
    }

    /// Side by side, the first lowest.
    pub(super) fn concat(parts: &[Value]) -> Value {
        if let [only] = parts {
            return *only;
        }
        Value {
            is_poison: Expr::one_of(parts.iter().map(|it| it.is_poison)),
            undefined: Expr::concat(parts.iter().map(|it| it.undefined)),
            ..Expr::concat(parts.iter().map(|it| it.bits)).into()
        }
    }

    pub(super) fn extract(self, start: u32, width: u32) -> Value {
        if width == self.bits.width() { self } else { self.rearranged(|it| it.extract(start, width)) }
    }

    /// Whether it allows `found`, if it is no poison.
    pub(super) fn admits(self, found: Expr) -> Expr {
        let is_same = (self.bits & !self.undefined).equals(found & !self.undefined);
        let Some(Leeway { format, nan, zero }) = self.leeway else { return is_same };
        // A part of a NaN may be any bits.
        let is_nan_too = is_nan(format, found) | !self.undefined.is(0);
        is_same
            | nan & is_nan(format, self.bits) & is_nan_too
            | zero & self.bits.magnitude().is(0) & (found & !self.undefined).magnitude().is(0)
    }
}
