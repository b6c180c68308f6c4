//! Conversions, and the dispatch of every function of one element.

use wavecheck_core::float::Exact;

use crate::bits::{Bits, Fixed};
use crate::float::{FloatOp, Rounding, Rules, nearest, number, propagated, widened};
use crate::integer::{Ring, Sign};
use crate::{AddressSpace, Elementwise, Flags, Format, Leaf, Scalar, low_bits, signed};

/// The flat addresses at which LDS and scratch memory appear. Each takes 2^32 bytes.
pub const SHARED_APERTURE: u64 = 0x1000_0000 << 32;
pub const PRIVATE_APERTURE: u64 = 0x2000_0000 << 32;
/// LDS and scratch have an address 0, so a flat null becomes this.
const SEGMENT_NULL: u128 = u32::MAX as u128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    /// `trunc`, `zext`, `sext`, `ptrtoint` and `inttoptr`.
    Resize(Sign),
    /// `fpext` and `fptrunc`.
    Refloat(Rounding),
    ToFloat(Sign),
    ToInteger(Sign, Rounding),
    ToSaturatedInteger(Sign),
    AddressSpace,
}

impl Elementwise {
    /// The one that a definite run takes for it.
    pub(crate) fn definite(self) -> Elementwise {
        match self {
            Elementwise::Cast(Cast::ToInteger(sign, Rounding::TowardZero)) => {
                Elementwise::Cast(Cast::ToSaturatedInteger(sign))
            }
            Elementwise::Float(FloatOp::MulAdd) => Elementwise::Float(FloatOp::Fma),
            _ => self,
        }
    }

    /// `leaves` are the types of the first two operands, and of the result. An operand that it lacks is zero.
    #[inline(always)]
    pub fn apply(self, leaves: [Leaf; 3], rules: Rules, operands: [Scalar; 3]) -> Scalar {
        match (self.allowed(leaves, rules, operands), leaves[2]) {
            (Scalar::Nan { .. }, Leaf::Float(format)) if rules.is_definite => format.encode(f64::NAN).into(),
            (Scalar::Between(_, high), Leaf::Float(format)) if rules.is_definite => {
                format.of_rank(high).into()
            }
            (Scalar::Poison, _) if rules.is_definite => Scalar::ZERO,
            (allowed, _) => allowed,
        }
    }

    #[inline(always)]
    fn allowed(self, [from, second, to]: [Leaf; 3], rules: Rules, operands: [Scalar; 3]) -> Scalar {
        let [a, b, c] = operands;
        match (self, from) {
            (Elementwise::Integer(op), _) => {
                op.apply([from.width(), to.width()], rules.flags & !Flags::FAST, operands)
            }
            (Elementwise::Compare(predicate), _) => predicate.apply(from.width(), rules.flags, a, b),
            (Elementwise::Float(op), Leaf::Float(format)) => {
                op.apply(format, if op == FloatOp::Ldexp { second } else { to }.width(), rules, operands)
            }
            (Elementwise::CompareFloats(predicate), Leaf::Float(format)) => {
                predicate.apply(format, rules, a, b)
            }
            (Elementwise::Float(_) | Elementwise::CompareFloats(_), _) => Scalar::Unknown,
            (Elementwise::Cast(cast), _) => cast.apply(from, to, rules, a),
            (Elementwise::Select, _) => match (a.exact().map(|it| if it == 0 { c } else { b }), to) {
                (None, _) => Scalar::vague(&[a]),
                (Some(chosen), Leaf::Float(format)) => rules.flagged(format, chosen),
                (Some(chosen), _) => chosen,
            },
            (Elementwise::Freeze, _) if a == Scalar::Poison => Scalar::Unknown,
            (Elementwise::Freeze | Elementwise::Copy, _) => a,
        }
    }
}

impl Cast {
    #[inline(always)]
    fn apply(self, from: Leaf, to: Leaf, rules: Rules, value: Scalar) -> Scalar {
        let is_negative = |bits| rules.flags.contains(Flags::NNEG) && signed(bits, from.width()) < 0;
        match (self, value, from, to) {
            (Cast::ToFloat(_), Scalar::Exact(bits), ..) if is_negative(bits) => Scalar::Poison,
            (Cast::Resize(sign), Scalar::Exact(bits), ..) => Scalar::unless_poison(resized(
                sign,
                to.width(),
                rules.flags,
                Fixed::constant(from.width(), bits),
            )),
            (Cast::Resize(_), Scalar::Address { .. }, ..) if from.width() == to.width() => value,
            (Cast::Refloat(rounding), _, Leaf::Float(from), Leaf::Float(to)) => {
                rules.loosened(to, refloated([from, to], rounding, rules, rules.loosened(from, value)))
            }
            (Cast::ToFloat(sign), Scalar::Exact(bits), _, Leaf::Float(to)) => {
                let integer = if sign == Sign::Signed {
                    Some(signed(bits, from.width()))
                } else {
                    bits.try_into().ok()
                };
                // Beyond this the rest of the rounding would not fit.
                let integer = integer.filter(|it: &i128| it.unsigned_abs() < 1 << 126);
                integer.map_or(Scalar::Unknown, |it| rules.flagged(to, nearest(to, Exact::from(it)).into()))
            }
            (Cast::ToInteger(..) | Cast::ToSaturatedInteger(_), _, Leaf::Float(from), _) => {
                self.to_integer(from, to.width(), rules.loosened(from, value))
            }
            (Cast::AddressSpace, _, Leaf::Pointer(from), Leaf::Pointer(to)) => in_space(from, to, value),
            _ => Scalar::vague(&[value]),
        }
    }

    fn to_integer(self, format: Format, width: u32, value: Scalar) -> Scalar {
        let (sign, rounding, saturates) = match self {
            Cast::ToInteger(sign, rounding) => (sign, rounding, false),
            Cast::ToSaturatedInteger(sign) => (sign, Rounding::TowardZero, true),
            _ => return Scalar::Unknown,
        };
        let Some((low, high)) = value.ranks(format) else {
            return match propagated(format, &[value]) {
                Scalar::Nan { .. } if saturates => Scalar::ZERO,
                Scalar::Nan { .. } => Scalar::Poison,
                other => other,
            };
        };
        let greatest = low_bits(width) >> u32::from(sign == Sign::Signed);
        let end = 2_f64.powi(greatest.count_ones() as i32);
        let (start, least) = if sign == Sign::Signed { (-end, greatest + 1) } else { (0.0, 0) };
        let [low, high] = [low, high].map(|rank| match rounding.integral(number(format, rank)) {
            whole if whole >= end => saturates.then_some(greatest),
            whole if whole < start => saturates.then_some(least),
            whole if whole < 0.0 => Some(whole as i128 as u128 & low_bits(width)),
            whole => Some(whole as u128),
        });
        if low == high { low.map_or(Scalar::Poison, Scalar::Exact) } else { Scalar::Unknown }
    }
}

/// With whether it is poison.
#[inline(always)]
pub fn resized<B: Bits>(sign: Sign, width: u32, flags: Flags, bits: B) -> (B, B::Truth) {
    let result = bits.extended(sign, width);
    let loses = |flag, sign| flags.promise(flag, || !result.extended(sign, bits.width()).equals(bits));
    let is_negative = flags.promise(Flags::NNEG, || bits.is_negative());
    (result, loses(Flags::NUW, Sign::Unsigned) | loses(Flags::NSW, Sign::Signed) | is_negative)
}

fn refloated([from, to]: [Format; 2], rounding: Rounding, rules: Rules, value: Scalar) -> Scalar {
    let Some((low, high)) = value.ranks(from) else { return propagated(from, &[value]) };
    let [low, high] = [low, high].map(|rank| {
        let exact = number(from, rank);
        let rank = to.rank(to.encode(exact));
        let (is_above, is_below) = (number(to, rank) > exact, number(to, rank) < exact);
        let rank = match rounding {
            Rounding::Up => rank + i64::from(is_below),
            Rounding::Down => rank - i64::from(is_above),
            Rounding::TowardZero => {
                rank - i64::from(is_above && exact > 0.0) + i64::from(is_below && exact < 0.0)
            }
            Rounding::NearestEven | Rounding::NearestAway => rank,
        };
        // It may then be rounded twice, or not at all.
        let is_loose = (is_above || is_below) && rules.flags.intersects(Flags::AFN | Flags::CONTRACT);
        widened(to, (rank, rank), is_loose.into())
    });
    Scalar::between(to, low.0, high.1)
}

/// The same place in another space, and whether it is one that the space lacks. None if that is not known of any.
pub fn address_in<B: Bits>(from: AddressSpace, to: AddressSpace, address: B) -> Option<(B, B::Truth)> {
    use AddressSpace::*;
    let aperture =
        |space| B::constant(64, if space == Shared { SHARED_APERTURE } else { PRIVATE_APERTURE }.into());
    let (resized, null) =
        (address.extended(Sign::Unsigned, to.width()), |bits| B::constant(to.width(), bits));
    Some(match (from, to) {
        (Flat | Global | Constant, Flat | Global | Constant) => (address, false.into()),
        (Shared | Private, Flat) => {
            (B::select(address.is(SEGMENT_NULL), null(0), aperture(from) | resized), false.into())
        }
        (Flat, Shared | Private) => {
            let is_inside = (address & address.like(!low_bits(32))).equals(aperture(to));
            (B::select(address.is(0), null(SEGMENT_NULL), resized), !address.is(0) & !is_inside)
        }
        _ => return None,
    })
}

fn in_space(from: AddressSpace, to: AddressSpace, pointer: Scalar) -> Scalar {
    match (pointer, address_in(from, to, Fixed::constant(from.width(), pointer.exact().unwrap_or(0)))) {
        (Scalar::Exact(_), Some((address, false))) => Scalar::Exact(address.bits()),
        (Scalar::Address { .. }, Some(_)) => pointer,
        _ => Scalar::vague(&[pointer]),
    }
}

/// The bits of `value`, whose elements have the type `from`, cut into `count` elements of the type `to`.
pub fn bitcast(from: Leaf, value: &[Scalar], to: Leaf, count: usize) -> impl Iterator<Item = Scalar> {
    let (old, new) = (from.width() as usize, to.width() as usize);
    (0..count).map(move |n| {
        let (start, end) = (n * new, (n + 1) * new);
        let Some(sources) = value.get(start / old..end.div_ceil(old)) else { return Scalar::Unknown };
        if old == new {
            return sources[0].reinterpreted(from, to);
        }
        let placed = sources.iter().zip(start / old..).try_fold(0, |bits, (source, index)| {
            let at = index * old;
            Some(
                bits | if at < start {
                    source.exact()? >> (start - at)
                } else {
                    source.exact()? << (at - start)
                },
            )
        });
        placed.map_or(Scalar::vague(sources), |bits| Scalar::Exact(bits & low_bits(to.width())))
    })
}

/// `address + index * stride`, as a step of `getelementptr`, and whether it wraps where the flags say that it does not.
#[inline(always)]
pub fn moved<B: Bits>(address: B, index: B, stride: u64, flags: Flags) -> (B, B::Truth) {
    let (fitted, stride) = (index.extended(Sign::Signed, address.width()), address.like(stride.into()));
    let (distance, signed) = (fitted.times(stride), Flags::INBOUNDS | Flags::NSW);
    let result = address.plus(distance);
    let is_cut = || !fitted.extended(Sign::Signed, index.width()).equals(index);
    let wraps = || {
        let has_carried = Ring::Add.overflows(Sign::Unsigned, address, distance);
        has_carried & !distance.is_negative() | !has_carried & distance.is_negative()
    };
    let is_poison = flags.promise(signed, || is_cut() | fitted.product_overflows(Sign::Signed, stride))
        | flags.promise(Flags::NUW, || distance.is_negative())
        | flags.promise(signed | Flags::NUW, wraps);
    (result, is_poison)
}

/// The same for any pointer. It is for the caller to check `inbounds`.
#[inline]
pub fn offset(
    pointer: Scalar,
    width: u32,
    (index, index_width): (Scalar, u32),
    stride: u64,
    flags: Flags,
) -> Scalar {
    let step = |address, index| {
        moved(Fixed::constant(width, address), Fixed::constant(index_width, index), stride, flags)
    };
    match (pointer, index) {
        (Scalar::Exact(address), Scalar::Exact(index)) => Scalar::unless_poison(step(address, index)),
        (Scalar::Address { object, offset }, Scalar::Exact(index)) => {
            // From the middle of the space no distance wraps.
            let middle = 1 << (width - 1);
            match step(middle, index) {
                (_, true) => Scalar::Poison,
                (to, _) => Scalar::Address {
                    object,
                    offset: offset.wrapping_add(to.bits().wrapping_sub(middle) as i64),
                },
            }
        }
        _ => Scalar::vague(&[pointer, index]),
    }
}
