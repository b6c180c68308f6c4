//! The bytes of a region as bits, for tests of overlap that take a few machine operations.
//!
//! [`Bitmap`] is generic over its bit vectors, which must have 64 bits, so that z3 proves this code exact.

use smallvec::SmallVec;
use wavecheck_core::bits::BitVec;
use wavecheck_xe::region::Region as Shape;

/// How many bytes one bitmap covers: the two registers that an operand can reach on XeHPC.
pub const WINDOW: u32 = 128;

/// A bit for each byte from some start on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bitmap<B = u64>(pub [B; 2]);

impl<B: BitVec> Bitmap<B> {
    /// The first `len` bytes.
    pub fn filled(len: B) -> Bitmap<B> {
        Bitmap(Bitmap([B::wide(u64::MAX); 2]).shifted(len).0.map(|word| !word))
    }

    /// Whether two bitmaps, each with the place where it starts, have a byte in common.
    pub fn overlap((a_start, a): (B, Bitmap<B>), (b_start, b): (B, Bitmap<B>)) -> B::Truth {
        let is_a_first = a_start.below(b_start);
        let pick =
            |a: Bitmap<B>, b: Bitmap<B>| Bitmap([0, 1].map(|at| B::select(is_a_first, a.0[at], b.0[at])));
        let distance = B::select(is_a_first, b_start.wrapping_sub(a_start), a_start.wrapping_sub(b_start));
        let (first, second) = (pick(a, b), pick(b, a).shifted(distance));
        !(first.0[0] & second.0[0] | first.0[1] & second.0[1]).is(0)
    }

    /// `times` copies, `step` apart, in as many steps as `times` has bits.
    pub fn repeated(mut self, times: u32, step: u32) -> Bitmap<B> {
        let mut copies = 1;
        while copies < times {
            let more = copies.min(times - copies);
            let moved = self.shifted((more * step).into());
            (self, copies) = (Bitmap([self.0[0] | moved.0[0], self.0[1] | moved.0[1]]), copies + more);
        }
        self
    }

    /// What leaves the window is lost.
    fn shifted(self, distance: B) -> Bitmap<B> {
        let ([mut low, mut high], zero) = (self.0, B::from(0));
        for by in [1, 2, 4, 8, 16, 32, 64] {
            let stays = distance.masked(by).is(0);
            let moved = if by == 64 { [zero, low] } else { [low << by, high << by | low >> (64 - by)] };
            (low, high) = (B::select(stays, low, moved[0]), B::select(stays, high, moved[1]));
        }
        Bitmap([low, high].map(|word| B::select(distance.below(WINDOW.into()), word, zero)))
    }
}

/// The bytes of a region of any size, as bitmaps.
#[derive(Clone, Debug, Default)]
pub struct Footprint(SmallVec<[(i32, Bitmap); 1]>);

impl Footprint {
    pub fn of(shape: Shape) -> Footprint {
        let mut footprint = Footprint::default();
        footprint.add(shape);
        footprint
    }

    /// Cuts the region in two until a part is a grid that fits the window.
    fn add(&mut self, shape: Shape) {
        let Shape { offset, element_bytes, count, .. } = shape;
        if count == 0 || element_bytes == 0 {
            return;
        }
        let (span, width) = (super::span(shape), shape.width.min(count));
        if span.len() <= WINDOW as usize && count.is_multiple_of(width) {
            // A grid is the same set of bytes from whichever corner it is walked.
            let step = |stride: i32| stride.unsigned_abs().saturating_mul(element_bytes);
            let row = Bitmap::filled(element_bytes.into()).repeated(width, step(shape.horizontal));
            return self.0.push((span.start, row.repeated(count / width, step(shape.vertical))));
        }
        if count == 1 {
            self.add(Shape::span(offset, WINDOW));
            return self.add(Shape::span(offset + WINDOW as i32, element_bytes - WINDOW));
        }
        let cut = if count > width { count.div_ceil(width) / 2 * width } else { count / 2 };
        self.add(Shape { count: cut, ..shape });
        self.add(Shape { offset: shape.start_of(cut), count: count - cut, ..shape });
    }

    pub fn overlaps(&self, other: &Footprint) -> bool {
        let placed =
            |&(start, bitmap): &(i32, Bitmap)| ((i64::from(start) - i64::from(i32::MIN)) as u64, bitmap);
        self.0.iter().any(|a| {
            other.0.iter().any(|b| a.0.abs_diff(b.0) < WINDOW && Bitmap::overlap(placed(a), placed(b)))
        })
    }

    /// A byte may come more than once.
    pub fn bytes(&self) -> impl Iterator<Item = i32> {
        self.0.iter().flat_map(|&(start, Bitmap(words))| {
            (0..WINDOW as usize)
                .filter(move |bit| words[bit / 64] >> (bit % 64) & 1 == 1)
                .map(move |bit| start + bit as i32)
        })
    }
}
