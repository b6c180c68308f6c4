//! The test for overlap of regions is exact. A region's bitmap is an element, repeated along a row and then
//! down the rows. Each of those steps is proved, and so is the test of two bitmaps.

use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_impl::xe::region::{Bitmap, WINDOW};

use crate::property::{Claim, Proof, Property, same};

/// The most channels that an instruction has.
const MOST_ELEMENTS: u32 = 32;

pub(super) fn proofs() -> Vec<Proof> {
    let repeats = (2..=MOST_ELEMENTS)
        .map(|times| Proof::new(format!("overlap/region-repeated-{times}-times"), Repeat { times }));
    let others = [
        Proof::new("overlap/region-element".to_owned(), Element),
        Proof::new("overlap/region-bitmaps".to_owned(), Overlap),
    ];
    repeats.chain(others).collect()
}

fn any_bitmap<B: BitVec>(name: &str, input: &mut dyn FnMut(&str) -> B) -> Bitmap<B> {
    Bitmap([0, 1].map(|word| input(&format!("{name}{word}"))))
}

/// Each byte `by` further on, said without the shifter under proof.
fn moved<B: BitVec>(Bitmap([low, high]): Bitmap<B>, by: u32) -> [B; 2] {
    match by {
        0 => [low, high],
        1..64 => [low << by, high << by | low >> (64 - by)],
        _ => [0.into(), low << (by - 64)],
    }
}

struct Element;

impl Property for Element {
    const IS_WIDE: bool = true;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let len = input("len");
        let Bitmap(words) = Bitmap::filled(len);
        let conclusions = (0..WINDOW).map(|byte| {
            let is_set = (words[byte as usize / 64] >> (byte % 64)).masked(1).is(1);
            (
                format!("an element has byte {byte} exactly if it is long enough"),
                same(is_set, B::from(byte).below(len)),
            )
        });
        Ok(Claim { assumed: true.into(), conclusions: conclusions.collect() })
    }
}

/// With any bitmap, and each step that starts the last copy within the window.
struct Repeat {
    times: u32,
}

impl Property for Repeat {
    const IS_WIDE: bool = true;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let bitmap = any_bitmap("bitmap", input);
        let conclusions = (0..=(WINDOW - 1) / (self.times - 1)).map(|step| {
            let copies = (0..self.times).map(|n| moved(bitmap, n * step));
            let meant = copies.fold([B::from(0); 2], |all, copy| [all[0] | copy[0], all[1] | copy[1]]);
            let Bitmap(words) = bitmap.repeated(self.times, step);
            (
                format!("copies {step} bytes apart have just their bytes"),
                words[0].equals(meant[0]) & words[1].equals(meant[1]),
            )
        });
        Ok(Claim { assumed: true.into(), conclusions: conclusions.collect() })
    }
}

/// With any bitmaps, at any places.
struct Overlap;

impl Property for Overlap {
    const IS_WIDE: bool = true;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let [a, b] = ["a", "b"].map(|name| any_bitmap(name, input));
        let [start, distance] = ["start", "distance"].map(|name| input(name).masked(u32::MAX));
        let (first, second) = ((start, a), (start.wrapping_add(distance), b));
        let shares_at = |apart: u32| !(a.0[0] & moved(b, apart)[0] | a.0[1] & moved(b, apart)[1]).is(0);
        let answers = [Bitmap::overlap(first, second), Bitmap::overlap(second, first)];
        let is_answer = |expected| same(answers[0], expected) & same(answers[1], expected);
        let near = (0..WINDOW).map(|apart| {
            let what = format!("bitmaps {apart} bytes apart overlap exactly if they share a byte");
            (what, distance.is(apart).implies(is_answer(shares_at(apart))))
        });
        let far = (
            "bitmaps further apart do not overlap".to_owned(),
            distance.below(WINDOW.into()) | is_answer(false.into()),
        );
        Ok(Claim { assumed: true.into(), conclusions: near.chain([far]).collect() })
    }
}
