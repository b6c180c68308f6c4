//! The arithmetic of register values is exact: alignment, phase and bitfields.
//!
//! The product computes in 32 bits, and so do these proofs, so they cover what wraps around. What the
//! results should be is said with explicit carries and with shifts, and not with the product's formulas.

use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_impl::values::DataType;
use wavecheck_impl::values::arithmetic::{has_phase, locate_field, segment_bits, start_in_gap};

use crate::property::{Claim, Proof, Property, same};

/// The bits of an address in the largest LDS.
const ADDRESSES: u32 = (1 << 18) - 1;

pub(crate) fn proofs() -> Vec<Proof> {
    let aligned = (0..u32::BITS).flat_map(|shift| {
        let name = |what| format!("values/{what}-{}", 1_u32 << shift);
        [
            Proof::new(name("phase-at-alignment"), Phase { shift }),
            Proof::new(name("gap-at-alignment"), Gap { shift }),
        ]
    });
    let widths = std::collections::BTreeSet::from_iter(
        DataType::ALL.iter().filter_map(|it| Some(it.segment()?.bits())),
    );
    let segments = widths
        .into_iter()
        .map(|bits| Proof::new(format!("values/segments-of-{bits}-bits"), Segments { shift: bits.ilog2() }));
    aligned.chain(segments).chain([Proof::new("values/bitfield".to_owned(), Field)]).collect()
}

/// The greatest multiple of `1 << shift` that is not above `number`.
fn rounded_down<B: BitVec>(number: B, shift: u32) -> B {
    number >> shift << shift
}

/// Whether the true sum of `start` and `size` is at most `end`.
fn ends_by<B: BitVec>(start: B, size: B, end: B) -> B::Truth {
    let sum = start.wrapping_add(size);
    !sum.below(start) & !end.below(sum)
}

struct Phase {
    shift: u32,
}

impl Property for Phase {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let ([start, phase], alignment) = (["start", "phase"].map(input), 1 << self.shift);
        let remainder = start.wrapping_sub(rounded_down(start, self.shift));
        let is_exact = same(has_phase(start, alignment, phase), remainder.equals(phase));
        Ok(Claim::new(
            phase.below(alignment.into()),
            [("a start is taken exactly if start % alignment == phase", is_exact)],
        ))
    }
}

struct Gap {
    shift: u32,
}

impl Property for Gap {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let [first, end, other] = ["gap.start", "gap.end", "other"].map(|it| input(it).masked(ADDRESSES));
        let size = input("size");
        let (start, fits) = start_in_gap([first, end], size, 1 << self.shift);
        let suits =
            |it: B| rounded_down(it, self.shift).equals(it) & !it.below(first) & ends_by(it, size, end);
        Ok(Claim::new(
            !end.below(first),
            [
                ("a block is aligned and lies in its gap", fits.implies(suits(start))),
                (
                    "no place that suits is missed, and none is lower",
                    suits(other).implies(fits & !other.below(start)),
                ),
            ],
        ))
    }
}

struct Field;

impl Property for Field {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let [base, size, offset, width] = ["view.offset", "view.width", "offset", "width"].map(input);
        let ([register, start], fits) = locate_field([base, size], [offset, width]);
        let first = base.wrapping_add(offset);
        let last = first.wrapping_add(width).wrapping_sub(1.into());
        let is_valid = !width.is(0) & ends_by(offset, width, size) & (first >> 5).equals(last >> 5);
        let is_there = (register << 5).wrapping_add(start).equals(first) & register.below((1 << 27).into());
        Ok(Claim::new(
            ends_by(base, size, u32::MAX.into()),
            [
                (
                    "a field is taken exactly if it has bits, all in its view and in one register",
                    same(fits, is_valid),
                ),
                ("a field starts at the bit that was asked for", fits.implies(is_there)),
                ("a field ends in its register", fits.implies(ends_by(start, width, 32.into()))),
            ],
        ))
    }
}

struct Segments {
    shift: u32,
}

impl Property for Segments {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let [first, end, bit] = ["first", "end", "bit"].map(input);
        let ([offset, width], is_valid) = segment_bits([first, end], self.shift);
        let (segment, is_taken) =
            (bit >> self.shift, !bit.below(offset) & bit.wrapping_sub(offset).below(width));
        let is_counted = end.below((1 << (u32::BITS - self.shift)).into());
        Ok(Claim::new(
            true.into(),
            [
                (
                    "segments are refused only if there are none or their bits cannot be counted",
                    same(is_valid, first.below(end) & is_counted),
                ),
                (
                    "the bits are exactly those of the segments",
                    is_valid.implies(same(is_taken, !segment.below(first) & segment.below(end))),
                ),
            ],
        ))
    }
}
