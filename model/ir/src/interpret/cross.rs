//! The operations in which lanes meet. A value from a lane that is inactive is unknown.

use wavecheck_core::lanes::LaneMask;

use super::frame::Frame;
use super::{Launch, Reason, Turn};
use crate::float::FloatPredicate;
use crate::integer::Predicate;
use crate::intrinsic::stems;
use crate::matrix::Product;
use crate::{Cross, Elementwise, Flags, Instruction, Leaf, Operation, Scalar, low_bits};

/// LLVM's number for `icmp eq`. Those of `fcmp` start at 0.
const FIRST_INTEGER_PREDICATE: usize = 32;

impl Turn<'_, '_> {
    pub(super) fn meet(&mut self, instruction: &Instruction) -> Result<(), Reason> {
        let (frame, launch) = (&mut *self.frame, self.group.launch);
        let is_unclear = frame.is_staggered
            || frame.was_called_staggered
            || frame.plan.feeds_whole_wave.contains(&instruction.slot);
        match &instruction.operation {
            Operation::SetInactive => {
                frame.define(instruction, |frame, leaf, lane| frame.operand(instruction, 0, leaf, lane))
            }
            Operation::WholeWave if !frame.is_staggered && !frame.was_called_staggered => {
                frame.whole_wave(instruction, launch)
            }
            Operation::Cross(cross) if !is_unclear => frame.cross(*cross, instruction, launch),
            Operation::Matrix(name) => {
                let (lanes, count) = (launch.wave.lanes(), instruction.ty.leaf_count());
                let product = Product::of(name, &instruction.operands, lanes).ok_or_else(|| {
                    Reason::Unsupported(format!(
                        "this form of llvm.amdgcn.{}",
                        stems(name).last().unwrap_or(name)
                    ))
                })?;
                // It writes the inactive lanes too.
                if frame.exec != launch.wave.all() {
                    return Err(Reason::Open("a matrix product in part of a wave"));
                }
                let sums = product
                    .multiply(&instruction.operands, lanes, |operand, lane| frame.leaves(operand, lane));
                frame.define(instruction, |_, leaf, lane| {
                    sums.get(lane * count + leaf).copied().unwrap_or(Scalar::Unknown)
                });
            }
            _ => frame.define(instruction, |_, _, _| Scalar::Unknown),
        }
        Ok(())
    }
}

/// The lane that a DPP control has `lane` read, after "Data Parallel Processing" in the ISA guides. The outer None is
/// for a control that is not known, and the inner one for a lane that has no source.
pub fn dpp_source(control: usize, lane: usize) -> Option<Option<usize>> {
    let (row, place, by) = (lane & !15, lane & 15, control & 15);
    let in_row = |place: usize| (place < 16).then(|| row + place);
    Some(match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => in_row(place + by),
        0x111..=0x11f => in_row(place.wrapping_sub(by)),
        0x121..=0x12f => in_row((place + 16 - by) % 16),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => in_row(15 - place),
        0x141 => in_row(place ^ 7),
        // What the rows before the broadcast get is not documented.
        0x142 => Some(row.checked_sub(1)?),
        0x143 => Some((lane >= 32).then_some(31)?),
        0x150..0x160 => in_row(by),
        0x160..0x170 => in_row(place ^ by),
        _ => return None,
    })
}

/// None for the patterns that rotate, and for those of the FFT.
pub fn swizzle_source(pattern: usize, lane: usize) -> Option<usize> {
    match pattern {
        0..0x8000 => Some(lane & 32 | (lane & pattern | pattern >> 5) & 31 ^ pattern >> 10),
        0x8000..0xc000 => Some(lane & !3 | pattern >> (2 * (lane & 3)) & 3),
        _ => None,
    }
}

/// The comparison that `llvm.amdgcn.icmp` and `fcmp` mean by a number.
pub fn compared_by(leaf: Leaf, predicate: usize) -> Option<Elementwise> {
    match leaf {
        Leaf::Float(_) => {
            (predicate < 16).then_some(Elementwise::CompareFloats(FloatPredicate(predicate as u8)))
        }
        _ => Predicate::nth(predicate.checked_sub(FIRST_INTEGER_PREDICATE)?).map(Elementwise::Compare),
    }
}

impl Frame<'_> {
    /// Runs again what feeds the instruction, in all lanes.
    fn whole_wave(&mut self, end: &Instruction, launch: &Launch) {
        let mut all = self.in_all(launch.wave.all());
        for &number in self.plan.whole_wave.get(&end.slot).into_iter().flatten() {
            let instruction = &self.function.blocks[self.block].instructions[number];
            match instruction.operation {
                Operation::SetInactive => all.define(instruction, |all, leaf, lane| {
                    all.operand(instruction, usize::from(!self.exec.contains(lane)), leaf, lane)
                }),
                Operation::Cross(
                    Cross::Ballot | Cross::CompareBallot | Cross::ReadFirstLane | Cross::Reduce(_),
                ) => {}
                Operation::Cross(cross) => all.cross(cross, instruction, launch),
                _ => _ = all.compute_pure(instruction),
            }
        }
        self.define(end, |_, leaf, lane| all.operand(end, 0, leaf, lane));
    }

    fn cross(&mut self, cross: Cross, instruction: &Instruction, launch: &Launch) {
        let (exec, to, lanes) = (self.exec, instruction.ty.first_leaf(), launch.wave.lanes());
        let uniform = [0, 1, 2, 3, 4, 5].map(|n| self.uniform(instruction, n, 0).map(|it| it as usize));
        let whole = match cross {
            Cross::Ballot => self.ballot(to, lanes, |lane| self.operand(instruction, 0, 0, lane)),
            Cross::CompareBallot => self.compare_ballot(instruction, uniform[2], lanes),
            Cross::Reduce(op) => {
                let values = exec.iter().map(|lane| self.operand(instruction, 0, 0, lane));
                values.reduce(|a, b| op.apply([to.width(); 2], Flags::empty(), [a, b, Scalar::ZERO]))
            }
            _ => None,
        };
        self.define(instruction, |frame, leaf, lane| {
            let own = |n| frame.operand(instruction, n, leaf, lane);
            let from = |n, lane: usize| {
                (lane < lanes && exec.contains(lane)).then(|| frame.operand(instruction, n, leaf, lane))
            };
            let value = || match cross {
                Cross::Ballot | Cross::CompareBallot | Cross::Reduce(_) => whole,
                Cross::InverseBallot => Some((uniform[0]? >> lane & 1 == 1).into()),
                Cross::ReadFirstLane => from(0, exec.lowest()?),
                Cross::ReadLane => from(0, uniform[1]?),
                Cross::WriteLane if uniform[1].filter(|&it| it < lanes)? != lane => Some(own(2)),
                Cross::WriteLane => frame.uniform(instruction, 0, leaf).map(Scalar::Exact),
                Cross::Dpp { has_old } => {
                    let source = usize::from(has_old);
                    let [control, rows, banks, zeroes] = [1, 2, 3, 4].map(|n| uniform[source + n]);
                    let old = has_old.then(|| own(0));
                    if rows? >> (lane / 16) & banks? >> (lane / 4 % 4) & 1 == 0 {
                        return old;
                    }
                    let moved = dpp_source(control?, lane)?.and_then(|it| from(source, it));
                    moved.or(if zeroes? != 0 { Some(Scalar::ZERO) } else { old })
                }
                Cross::Dpp8 => from(0, lane & !7 | uniform[1]? >> (3 * (lane & 7)) & 7),
                Cross::Permlane16 { crosses_rows, is_variable } => {
                    let choice = match is_variable {
                        true => frame.operand(instruction, 2, 0, lane).exact()? as usize,
                        false => uniform[2 + lane % 16 / 8]? >> (4 * (lane % 8)),
                    };
                    from(1, lane & !15 ^ usize::from(crosses_rows) << 4 | choice & 15)
                }
                Cross::Permlane64 => from(0, lane ^ 32),
                Cross::PermlaneSwap(block) if (lane & block != 0) == (leaf == 0) => {
                    from(1 - leaf.min(1), lane ^ block)
                }
                Cross::PermlaneSwap(_) => Some(own(leaf)).filter(|_| exec == launch.wave.all()),
                Cross::Swizzle => from(0, swizzle_source(uniform[1]?, lane)?),
                Cross::BackwardPermute => {
                    let source = frame.operand(instruction, 0, 0, lane).exact()? as usize / 4 % lanes;
                    from(1, source).filter(|_| source / launch.permute_lanes == lane / launch.permute_lanes)
                }
            };
            // Lanes do not share their variables.
            value().filter(|it| !matches!(it, Scalar::Address { .. })).unwrap_or(Scalar::Unknown)
        });
    }

    /// None unless the result has a bit for each lane.
    fn ballot(&self, result: Leaf, lanes: usize, vote: impl Fn(usize) -> Scalar) -> Option<Scalar> {
        let votes = self.exec.iter().try_fold(LaneMask::NONE, |votes, lane| {
            Some(if vote(lane).exact()? == 0 { votes } else { votes | LaneMask::only(lane) })
        })?;
        (result.width() as usize >= lanes)
            .then(|| Scalar::Exact(u128::from(votes.0) & low_bits(result.width())))
    }

    fn compare_ballot(
        &self,
        instruction: &Instruction,
        predicate: Option<usize>,
        lanes: usize,
    ) -> Option<Scalar> {
        let leaf = instruction.operands.first()?.leaf;
        let function = compared_by(leaf, predicate?)?;
        self.ballot(instruction.ty.first_leaf(), lanes, |lane| {
            function.apply(
                [leaf; 3],
                self.rules(instruction),
                [0, 1, 2].map(|n| self.operand(instruction, n, 0, lane)),
            )
        })
    }
}
