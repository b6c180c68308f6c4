//! Quad operations, reductions and scans.
//!
//! Integers are combined with every lane on, so that those which were off can pass values along. They start
//! with the identity. A reduction is a butterfly, and a scan is Sklansky's: in the round for `distance`, each
//! lane that has that bit adds the total of the lanes just below its own run. The whole sequence is one
//! instruction of the problem, so nothing can be put into it.

use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::isa::{self, Modifier, Special};
use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::problem::{Access, Part};
use wavecheck_core::program::{Binary, Compare, Over, Quad, Scalar, Unary};

use super::integers::word_mnemonics;
use super::{Dwords, Selector};
use crate::amd::builder::{Extras, Line, Src};
use crate::control::{Logic, Select};

/// Controls of DPP that reverse each 8 lanes, and each 16.
const HALF_MIRROR: i32 = 0x141;
const MIRROR: i32 = 0x140;

fn within_quads(source: impl Fn(usize) -> usize) -> i32 {
    (0..4).map(|lane| (source(lane) as i32) << (2 * lane)).sum()
}

/// The pattern with which `ds_swizzle_b32` reads lane `(own & and | or) ^ xor` of each 32.
fn swizzle(and: usize, or: usize, xor: usize) -> i32 {
    (and & 31 | or << 5 | xor << 10) as i32
}

struct Sequence {
    lines: Vec<Line>,
    wave: WaveSize,
    /// The lanes that were on at the start.
    saved: Src,
    op: Binary,
    dwords: u16,
    /// What each lane has combined so far, and what it gets from another.
    total: Src,
    other: Src,
    /// A vector register for the terms of a wide product, and a mask for carries.
    term: Src,
    carry: Src,
}

impl Sequence {
    fn add(&mut self, mnemonic: &str, operands: &[Src]) {
        self.lines.push(Line { mnemonic: mnemonic.to_owned(), operands: operands.into(), modifier: None });
    }

    fn each_dword(&mut self, mnemonic: &str, operands: &[Src], modifier: Option<(Modifier, i32)>) {
        for index in 0..self.dwords {
            let operands =
                operands.iter().map(|it| if *it == self.carry { *it } else { it.dword(index) }).collect();
            self.lines.push(Line { mnemonic: mnemonic.to_owned(), operands, modifier });
        }
    }

    fn on_masks(&mut self, stem: &str, operands: &[Src]) {
        self.add(&format!("s_{stem}_b{}", self.wave), operands);
    }

    /// The total starts as `source` in the lanes that were on, and as `identity` in the others.
    fn switch_all_lanes_on(&mut self, source: Src, identity: Src) {
        self.on_masks("or_saveexec", &[self.saved, Src::Const(self.wave.all().0)]);
        self.each_dword("v_mov_b32", &[self.total, identity], None);
        for index in 0..self.dwords {
            let [total, source] = [self.total, source].map(|it| it.dword(index));
            self.add("v_cndmask_b32", &[total, total, source, self.saved]);
        }
    }

    /// An exclusive scan builds up its `result` beside the total.
    fn round(&mut self, over: Over, distance: usize, result: Src) {
        self.fetch(over != Over::All, distance);
        if over == Over::All {
            return self.absorb(self.total);
        }
        let lanes = self.wave.lanes();
        let upper: LaneMask = (0..lanes).filter(|lane| lane & distance != 0).collect();
        for (block, half) in [Special::ExecLo, Special::ExecHi].into_iter().enumerate().take(lanes / 32) {
            let half = Src::Named(isa::Operand::Special(half));
            self.add("s_mov_b32", &[half, Src::Const(upper.in_block(block).into())]);
        }
        self.absorb(self.total);
        if over == Over::BelowOwn {
            self.on_masks("and", &[Src::EXEC, Src::EXEC, self.saved]);
            self.absorb(result);
        }
        self.on_masks("mov", &[Src::EXEC, Src::Const(self.wave.all().0)]);
    }

    /// Gives every lane of `to` what one lane has of the total.
    fn broadcast(&mut self, lane: u64, to: Src) {
        for index in 0..self.dwords {
            self.add("v_readlane_b32", &[self.carry.dword(0), self.total.dword(index), Src::Const(lane)]);
            self.add("v_mov_b32", &[to.dword(index), self.carry.dword(0)]);
        }
    }

    fn fetch(&mut self, is_scan: bool, distance: usize) {
        let below = |lane: usize| lane & !(2 * distance - 1) | (distance - 1);
        let (mnemonic, modifier) = match (is_scan, distance) {
            (true, 32) => return self.broadcast(31, self.other),
            (false, 32) => {
                self.broadcast(31, self.other);
                return self.broadcast(63, self.total);
            }
            (true, 1 | 2) => ("v_mov_b32", (Modifier::DppCtrl, within_quads(below))),
            (true, _) => {
                ("ds_swizzle_b32", (Modifier::Swizzle, swizzle(!(2 * distance - 1), distance - 1, 0)))
            }
            (false, 1 | 2) => ("v_mov_b32", (Modifier::DppCtrl, within_quads(|lane| lane ^ distance))),
            // By now the lanes of each half agree, so any lane of the other half will do.
            (false, 4) => ("v_mov_b32", (Modifier::DppCtrl, HALF_MIRROR)),
            (false, 8) => ("v_mov_b32", (Modifier::DppCtrl, MIRROR)),
            (false, _) => ("ds_swizzle_b32", (Modifier::Swizzle, swizzle(31, 0, distance))),
        };
        self.each_dword(mnemonic, &[self.other, self.total], Some(modifier));
    }

    /// Combines `other` into `sum`.
    fn absorb(&mut self, sum: Src) {
        let (other, term, carry) = (self.other, self.term, self.carry);
        let ([low, high], [other_low, other_high]) =
            ([0, 1].map(|it| sum.dword(it)), [0, 1].map(|it| other.dword(it)));
        let comparison = match (self.op, self.dwords) {
            (Binary::Add, 2) => {
                self.add("v_add_co_u32", &[low, carry, low, other_low]);
                return self.add("v_add_co_ci_u32", &[high, carry, high, other_high, carry]);
            }
            (Binary::Mul, 2) => {
                self.add("v_mul_lo_u32", &[high, high, other_low]);
                for (mnemonic, factor) in [("v_mul_lo_u32", other_high), ("v_mul_hi_u32", other_low)] {
                    self.add(mnemonic, &[term, low, factor]);
                    self.add("v_add_nc_u32", &[high, high, term]);
                }
                return self.add("v_mul_lo_u32", &[low, low, other_low]);
            }
            (Binary::SMin, 2) => "v_cmp_lt_i64",
            (Binary::SMax, 2) => "v_cmp_gt_i64",
            (Binary::UMin, 2) => "v_cmp_lt_u64",
            (Binary::UMax, 2) => "v_cmp_gt_u64",
            (op, _) => return self.each_dword(word_mnemonics(op)[1], &[sum, sum, other], None),
        };
        self.add(comparison, &[carry, sum, other]);
        self.each_dword("v_cndmask_b32", &[sum, other, sum, carry], None);
    }
}

impl Selector<'_> {
    pub(super) fn quad(&mut self, op: Quad, index: u8, dwords: &[Src]) -> Src {
        let modifiers =
            [(Modifier::DppCtrl, within_quads(|lane| op.source(lane, index))), (Modifier::BoundCtrl, 1)];
        let fetch = |&dword: &Src| {
            let result = self.code.value(File::Vector, DWORD).into();
            self.code.emit(
                "v_mov_b32",
                &[result, dword],
                Extras { modifiers: &modifiers, ..Extras::default() },
            );
            result
        };
        let dwords: Dwords = dwords.iter().map(fetch).collect();
        self.joined(File::Vector, &dwords)
    }

    pub(super) fn combine(&mut self, over: Over, op: Binary, ty: Scalar, value: Src, cluster: u8) -> Src {
        let cluster = usize::from(cluster).min(self.wave().lanes());
        if ty == Scalar::I1 {
            return self.combine_truths(over, op, value, cluster as u64);
        }
        let (bytes, mask_bytes) = (ty.bits() as u16 / 8, self.code.selected.problem.mask_bytes());
        let (source, result) =
            (self.code.in_registers(File::Vector, value, bytes), self.code.value(File::Vector, bytes));
        let [saved, carry] = [(); 2].map(|()| self.code.value(File::Scalar, mask_bytes));
        let [total, other] = [(); 2].map(|()| self.code.whole_wave_value(bytes));
        let term = ((op, ty) == (Binary::Mul, Scalar::I64)).then(|| self.code.whole_wave_value(DWORD));
        let mut code = Sequence {
            lines: Vec::new(),
            wave: self.wave(),
            saved: saved.into(),
            op,
            dwords: bytes / DWORD,
            total: total.into(),
            other: other.into(),
            term: term.map_or(Src::NULL, Src::Reg),
            carry: carry.into(),
        };

        let identity = Src::Const(op.identity(ty).unwrap_or(0));
        if over == Over::BelowOwn {
            code.each_dword("v_mov_b32", &[result.into(), identity], None);
        }
        code.switch_all_lanes_on(source.into(), identity);
        for distance in (0..cluster.ilog2()).map(|round| 1 << round) {
            code.round(over, distance, result.into());
        }
        code.on_masks("mov", &[Src::EXEC, code.saved]);
        if over != Over::BelowOwn {
            code.each_dword("v_mov_b32", &[result.into(), code.total], None);
        }

        let written =
            [saved, carry, total, other].into_iter().chain(term).map(|part| (Access::EarlyWrite, part));
        let ends = [
            (Access::Read, source),
            (if over == Over::BelowOwn { Access::EarlyWrite } else { Access::Write }, result),
        ];
        self.code.sequence(&ends.into_iter().chain(written).collect::<Vec<(Access, Part)>>(), &code.lines);
        result.into()
    }

    /// Each lane cuts the bits of the lanes that it combines out of a ballot.
    fn combine_truths(&mut self, over: Over, op: Binary, truth: Src, cluster: u64) -> Src {
        let witnesses = if op == Binary::And { self.logic(Logic::Not, &[truth]) } else { truth };
        let (mut bits, last) = (self.ballot(witnesses), Src::Const(cluster - 1));
        let is_everyones = over == Over::All && cluster == self.wave().lanes() as u64;
        let file = if is_everyones { File::Scalar } else { File::Vector };
        if !is_everyones {
            let first = self.word(Binary::And, file, self.lane, Src::Const(64 - cluster));
            let highest =
                if over == Over::All { last } else { self.word(Binary::And, file, self.lane, last) };
            let above = self.word(Binary::Sub, file, Src::Const(63), highest);
            let own = (over == Over::BelowOwn).then_some((Binary::Shl, Src::Const(1)));
            for (shift, amount) in [(Binary::LShr, first), (Binary::Shl, above)].into_iter().chain(own) {
                bits = self.binary(shift, Scalar::I64, file, [bits, amount]);
            }
        }
        let count = self.unary(Unary::Popcount, Scalar::I64, file, bits).dword(0);
        let count =
            if op == Binary::Xor { self.word(Binary::And, file, count, Src::Const(1)) } else { count };
        self.compare(
            if op == Binary::And { Compare::Eq } else { Compare::Ne },
            Scalar::I32,
            [count, Src::Const(0)],
        )
    }
}
