//! The tests for overlap and alignment are exact.

use wavecheck_core::bits::{self, BitVec, Truth};
use wavecheck_impl::alloc::regset::{self, WORDS};

use crate::property::{Claim, Proof, Property, all, same};

/// The most registers that one operand has.
const LONGEST_RUN: u16 = 32;

pub(crate) fn proofs() -> Vec<Proof> {
    let units = (0..=6)
        .map(|shift| Proof::new(format!("overlap/registers-of-{}-bytes", 1 << shift), Registers { shift }));
    let runs =
        (1..=LONGEST_RUN).map(|count| Proof::new(format!("overlap/free-run-of-{count}"), FreeRun { count }));
    [Proof::new("overlap/bytes".to_owned(), Bytes)].into_iter().chain(units).chain(runs).collect()
}

/// A range of at least one byte, with numbers of 16 bits as problems have.
fn any_range<B: BitVec>(name: &str, input: &mut dyn FnMut(&str) -> B) -> ([B; 2], B::Truth) {
    let [start, len] = ["start", "len"].map(|part| input(&format!("{name}.{part}")).masked(0xffff));
    ([start, len], !len.is(0))
}

fn has<B: BitVec>([start, len]: [B; 2], byte: B) -> B::Truth {
    byte.wrapping_sub(start).below(len)
}

struct Bytes;

impl Property for Bytes {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let ((a, is_a), (b, is_b), byte) = (any_range("a", input), any_range("b", input), input("byte"));
        let overlap = bits::overlap(a, b);
        let conclusions = [
            ("ranges with a byte in common overlap", (has(a, byte) & has(b, byte)).implies(overlap)),
            ("ranges that overlap have a byte in common", overlap.implies(has(a, b[0]) | has(b, a[0]))),
        ];
        Ok(Claim::new(is_a & is_b, conclusions))
    }
}

struct Registers {
    shift: u32,
}

impl Property for Registers {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let ((range, assumed), register) = (any_range("operand", input), input("register").masked(0xf_ffff));
        let [first, end] = bits::units_touched(range, self.shift);
        let (is_named, own) = (
            !register.below(first) & register.below(end),
            [register << self.shift, B::from(1 << self.shift)],
        );
        let is_multiple = (range[0] >> self.shift << self.shift).equals(range[0]);
        let conclusions = [
            (
                "the registers of an operand are those that hold a byte of it",
                same(is_named, has(range, own[0]) | has(own, range[0])),
            ),
            (
                "an offset is aligned if and only if it is a multiple",
                same(bits::is_aligned(range[0], 1 << self.shift), is_multiple),
            ),
        ];
        Ok(Claim::new(assumed, conclusions))
    }
}

/// Where the allocator may put a tuple.
struct FreeRun {
    count: u16,
}

impl Property for FreeRun {
    const IS_WIDE: bool = true;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let free: [B; WORDS] = std::array::from_fn(|word| input(&format!("free{word}")));
        let bit = |words: &[B; WORDS], register: usize| {
            words
                .get(register / 64)
                .map_or(false.into(), |&word| !(word >> (register % 64) as u32).masked(1).is(0))
        };
        let (starts, mut conclusions) = (regset::run_starts(free, self.count), Vec::new());
        let steps = [1, 2, 4, 8, 16, 32, 64]
            .map(|step: u16| (usize::from(step), regset::multiples_of(step).map(B::wide)));
        for first in 0..64 * WORDS {
            let is_free = all((first..first + usize::from(self.count)).map(|register| bit(&free, register)));
            let is_aligned = all(steps
                .iter()
                .map(|(step, set)| same(bit(set, first), first.is_multiple_of(*step).into())));
            conclusions.push((
                format!(
                    "register {first} is offered exactly if it is aligned and {} are free from there",
                    self.count
                ),
                same(bit(&starts, first), is_free) & is_aligned,
            ));
        }
        Ok(Claim { assumed: true.into(), conclusions })
    }
}
