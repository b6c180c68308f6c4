//! Random terms are built twice, as they stand and in normal form. Both have the same values, and z3 agrees.

use std::time::{Duration, Instant};

use fastrand::Rng;
use wavecheck_core::lanes::WaveSize;

use super::evaluate::Valuation;
use super::*;
use crate::solve::{self, Answer, Question, samples};

const WIDTHS: [u32; 10] = [1, 1, 8, 16, 32, 32, 32, 64, 64, 24];

/// A term as it stands, and its normal form.
#[derive(Clone, Copy)]
struct Twin(Expr, Expr);

struct Maker {
    dice: Rng,
    made: Vec<Twin>,
}

impl Maker {
    fn node(&mut self, op: Op, width: u32, operands: &[Twin]) -> Twin {
        let (plain, normal): (Vec<_>, Vec<_>) = operands.iter().map(|it| (it.0, it.1)).unzip();
        let twin = Twin(Expr::plain(op.clone(), width, &plain), Expr::build(&op, width, &normal));
        self.made.push(twin);
        twin
    }

    fn number(&mut self, width: u32) -> u128 {
        let (power, dice) = (1 << self.dice.u32(..width), &mut self.dice);
        [0, 1, u128::MAX, power, power - 1, !(power - 1), dice.u128(..70), dice.u128(..)][dice.usize(..8)]
            & low_bits(width)
    }

    fn term(&mut self, width: u32, depth: u32) -> Twin {
        let old = Vec::from_iter(self.made.iter().filter(|it| it.0.width() == width).copied());
        match self.dice.u32(if depth == 0 { 0..4 } else { 0..24 }) {
            0 | 1 if let Some(old) = self.dice.choice(&old) => *old,
            0 | 2 => {
                let bits = self.number(width);
                self.node(Op::Constant(bits), width, &[])
            }
            1 | 3 => {
                let kind = if self.dice.bool() { SourceKind::Plain } else { SourceKind::PerLane };
                let input = Source::named(&format!("{kind:?}"), kind).bits(8 * self.dice.u32(..9), width);
                Twin(input, input)
            }
            choice => self.operation(choice, width, depth - 1),
        }
    }

    fn operation(&mut self, choice: u32, width: u32, depth: u32) -> Twin {
        let (other, cut) = (self.dice.choice(WIDTHS).unwrap(), self.dice.u32(..width));
        let sign = if self.dice.bool() { Sign::Signed } else { Sign::Unsigned };
        let (op, widths) = match choice {
            4..=6 if other > width => (
                Op::Extract([0, other - width, self.dice.u32(..=other - width)][choice as usize - 4]),
                vec![other],
            ),
            4..=7 if other < width => {
                let low = self.term(other, depth);
                let top = self.node(Op::Extract(other - 1), 1, &[low]);
                let high = match choice {
                    4 => self.node(Op::Fill, width - other, &[top]),
                    5 => self.node(Op::Constant(0), width - other, &[]),
                    _ => self.term(width - other, depth),
                };
                return self.node(Op::Concat, width, &[low, high]);
            }
            8 if cut > 0 => (Op::Concat, vec![cut, width - cut]),
            9 => (Op::Not, vec![width]),
            10 => (Op::And, vec![width; 2]),
            11 => (Op::Or, vec![width; 2]),
            12 => (Op::Xor, vec![width; 2]),
            13 => (Op::Select, vec![1, width, width]),
            14 => (Op::Merge, vec![1, width, width]),
            15..=18 if width == 1 => {
                ([Op::Equal, Op::Less(sign)][choice as usize % 2].clone(), vec![other; 2])
            }
            19 if width == 1 => (Op::Any, vec![1]),
            15 => (Op::Product, vec![width; 2]),
            16 => (Op::ShiftLeft, vec![width, 6]),
            17 => (Op::ShiftRight(sign), vec![width, 6]),
            18 if width == 32 => (Op::Ballot(0), vec![1]),
            19 if width <= 16 => {
                ([Op::Quotient(sign), Op::Remainder(sign)][cut as usize % 2].clone(), vec![width; 2])
            }
            20 => (
                Op::Lookup((0..self.dice.usize(1..10)).map(|_| self.number(width) as u64).collect()),
                vec![3],
            ),
            21 if width == 64 => return self.sum_of_halves(depth),
            _ => (Op::Sum([1, self.number(width), self.number(width)].into()), vec![width, other]),
        };
        let operands = Vec::from_iter(widths.into_iter().map(|it| self.term(it, depth)));
        self.node(op, width, &operands)
    }

    fn sum_of_halves(&mut self, depth: u32) -> Twin {
        let [a, b, c] = [(); 3].map(|()| self.term(32, depth));
        let add = || Op::Sum([1, 1, 0].into());
        let low = self.node(add(), 32, &[a, b]);
        let carry = self.node(Op::Less(Sign::Unsigned), 1, &[low, a]);
        let high = self.node(add(), 32, &[c, carry]);
        self.node(Op::Concat, 64, &[low, high])
    }
}

fn random_terms(seeds: std::ops::Range<u64>, check: impl Fn(&mut Maker, Twin, &mut [Valuation])) {
    for seed in seeds {
        with_arena(WaveSize::W32, || {
            let mut maker = Maker { dice: Rng::with_seed(seed), made: Vec::new() };
            let twin = maker.term(WIDTHS[seed as usize % WIDTHS.len()], 2 + seed as u32 % 4);
            check(&mut maker, twin, &mut samples::samples(&[])[..12]);
        });
    }
}

/// `TERMS` gives a longer campaign.
fn count(usual: u64) -> u64 {
    std::env::var("TERMS").map_or(usual, |it| it.parse().unwrap())
}

#[test]
fn a_normal_form_has_the_value_of_its_term_and_keeps_its_bound() {
    random_terms(0..count(6000), |maker, _, valuations| {
        for valuation in valuations {
            for &Twin(plain, normal) in &maker.made {
                assert_eq!(
                    valuation.value(plain),
                    valuation.value(normal),
                    "{:?} as {:?}",
                    plain.node(),
                    normal.node()
                );
                assert!(valuation.value(normal) <= normal.most(), "{:?}", normal.node());
            }
        }
    });
}

#[test]
fn guards_and_lanes_keep_values() {
    random_terms(0..count(6000) / 4, |maker, Twin(_, term), valuations| {
        let [guard, truth, mask, lane] = [1, 1, 32, 5].map(|width| maker.term(width, 3).1);
        let (given, simplest, moved) = (term.given(guard), truth.simplest(guard), term.at(lane));
        let other = maker.term(term.width(), 2).1;
        let (written, ways) =
            (truth.merge(term, other), truth.any().merge_ways(truth.merge(term, other), other));
        for it in valuations {
            if it.holds(guard) {
                assert_eq!([it.value(given), it.value(simplest)], [it.value(term), it.value(truth)]);
            }
            let there = it.value(lane) as u32;
            assert_eq!(it.value(moved), it.value_in(term, there));
            assert_eq!(it.value(mask.lane_bit()), it.value(mask) >> it.lane & 1);
            assert_eq!(it.value(ways), it.value(written));
        }
    });
}

#[test]
fn z3_gives_each_term_the_value_that_it_has() {
    random_terms(0..count(6000) / 60, |_, Twin(term, _), valuations| {
        let valuation = &mut valuations[7];
        let value = valuation.value(term);
        let is_read = |(&(source, key, address), &byte): (&evaluate::Cell, &u8)| {
            let key = if source.kind == SourceKind::PerLane {
                Expr::lane_numbered(key as u32)
            } else {
                false.into()
            };
            source.read(key, Expr::zero(32), 8 * u128::from(address), 8).is(byte.into())
        };
        let inputs = Expr::all(valuation.read.iter().map(is_read)) & Expr::lane().is(valuation.lane.into());
        let wanted = inputs & !Expr::plain(Op::Equal, 1, &[term, term.like(value)]);
        let deadline = Instant::now() + Duration::from_secs(120);
        assert!(
            matches!(solve::search(&Question::new(wanted, deadline)), Answer::Never),
            "{:?}",
            term.node()
        );
    });
}

#[test]
fn a_wide_sum_has_one_form_however_it_is_made() {
    with_arena(WaveSize::W32, || {
        let [pointer, index] =
            [(0, 64), (64, 32)].map(|(at, width)| Source::named("s", SourceKind::Plain).bits(at, width));
        let offset = index.extended(Sign::Signed, 64).shifted_left(Expr::constant(8, 2));
        let [[a, b], [c, d]] = [0, 32].map(|at| [pointer, offset].map(|it| it.extract(at, 32)));
        let halves = Expr::concat([a.plus(b), c.plus(d).plus(a.plus(b).below(a).resized(32))]);
        assert_eq!(halves.base_and_offset(), (pointer.plus(offset), 0));
    });
}
