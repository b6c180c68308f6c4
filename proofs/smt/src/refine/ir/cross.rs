//! The operations in which lanes meet. A value from a lane that is inactive may be anything.

use wavecheck_ir::interpret::{compared_by, dpp_source, swizzle_source};
use wavecheck_ir::{Cross, Flags, Leaf, Operation};

use super::Interpreter;
use super::compute::Site;
use crate::expr::{Expr, Sign, lanes};
use crate::refine::machine::cross::{choice_in_row, lane_in_row};
use crate::refine::value::Value;

fn at(value: Value, lane: Expr) -> Value {
    Value { unrounded: None, ..value.combined(value, |it, _| it.at(lane)) }
}

fn choose(when: Expr, then: Value, otherwise: Value) -> Value {
    then.combined(otherwise, |a, b| when.select(a, b))
}

/// Any value where `when` holds. Its bits stay those that the machine is likeliest to have.
fn open_if(when: Expr, value: Value) -> Value {
    Value { undefined: value.undefined | when.fill(value.bits.width()), ..value }
}

/// For each lane the lane that it reads, or None if that is not documented. The inner None is for a lane that has no source.
fn route(source: impl Fn(usize) -> Option<Option<usize>>) -> (Expr, Expr, Expr) {
    let found = |lane: usize| source(lane).flatten().filter(|&it| it < lanes() as usize);
    let other = Expr::by_lane(lanes().ilog2(), |lane| found(lane).unwrap_or(lane) as u64);
    (
        other,
        Expr::by_lane(1, |lane| found(lane).is_some().into()),
        Expr::by_lane(1, |lane| source(lane).is_none().into()),
    )
}

impl Interpreter<'_> {
    pub(super) fn meet(&mut self, site: &Site) -> Result<Vec<Value>, String> {
        let count = site.instruction.ty.leaf_count();
        if self.is_staggered {
            return Err("lanes that meet after they have parted in a loop".to_owned());
        }
        // What feeds `strict.wwm` runs in all lanes.
        let exec = if site.plan.feeds_whole_wave.contains(&site.instruction.slot) {
            true.into()
        } else {
            site.guard
        };
        (0..count)
            .map(|leaf| match site.instruction.operation {
                Operation::Cross(cross) => self.cross(cross, site, leaf, exec),
                Operation::SetInactive => {
                    Ok(site.operand(0, leaf).combined(site.operand(1, leaf), |a, b| site.guard.merge(a, b)))
                }
                _ => Ok(site.operand(0, leaf)),
            })
            .collect()
    }

    fn cross(&mut self, cross: Cross, site: &Site, leaf: usize, exec: Expr) -> Result<Value, String> {
        let (own, lane, to) =
            (|n: usize| site.operand(n, leaf), Expr::lane(), site.instruction.ty.first_leaf());
        let from = |n: usize, other: Expr| open_if(!exec.at(other), at(own(n), other));
        // An operand that must be the same in all lanes is the first one's. Where it is not, the result is open.
        let uniform = |n: usize| at(site.operand(n, 0), exec.first());
        let differs =
            |n: usize| (exec & !site.operand(n, 0).bits.equals(uniform(n).bits)).any() | uniform(n).is_poison;
        let is_outside = |number: Expr| !number.below(number.like(lanes().into()));
        Ok(match cross {
            Cross::Ballot => self.ballot(to, exec, site.operand(0, 0))?,
            Cross::CompareBallot => {
                let function = compared_by(site.leaf(0), site.number(2)? as usize).ok_or("this predicate")?;
                let operands = [site.operand(0, 0), site.operand(1, 0), Expr::zero(1).into()];
                let vote = self.apply(
                    function,
                    [site.leaf(0), site.leaf(0), Leaf::Integer(1)],
                    (site.rules, site.guard),
                    operands,
                )?;
                self.ballot(to, exec, vote)?
            }
            Cross::InverseBallot => open_if(differs(0), uniform(0).bits.resized(lanes()).lane_bit().into()),
            Cross::ReadFirstLane => at(own(0), exec.first()),
            Cross::ReadLane => open_if(differs(1) | is_outside(uniform(1).bits), from(0, uniform(1).bits)),
            Cross::WriteLane => {
                let written =
                    open_if(!own(0).bits.equals(at(own(0), exec.first()).bits), at(own(0), exec.first()));
                let is_own = lane.equals(uniform(1).bits.resized(lane.width()));
                open_if(differs(1) | is_outside(uniform(1).bits), choose(is_own, written, own(2)))
            }
            Cross::Dpp { has_old } => {
                let source = usize::from(has_old);
                let [control, rows, banks, zeroes] =
                    [1, 2, 3, 4].map(|n| site.number(source + n).map(|it| it as usize));
                let (control, rows, banks) = (control?, rows?, banks?);
                let (other, has_source, is_open) = route(|lane| dpp_source(control, lane));
                let old =
                    if has_old { own(0) } else { Value { undefined: Expr::ones(to.width()), ..own(0) } };
                let filler = if zeroes? != 0 { Expr::zero(to.width()).into() } else { old };
                let moved =
                    open_if(is_open, choose(has_source & exec.at(other), at(own(source), other), filler));
                choose(
                    Expr::by_lane(1, |lane| (rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) as u64),
                    moved,
                    old,
                )
            }
            Cross::Dpp8 => {
                let choices = site.number(1)? as usize;
                from(0, route(|lane| Some(Some(lane & !7 | choices >> (3 * (lane & 7)) & 7))).0)
            }
            Cross::Permlane16 { crosses_rows, is_variable: true } => {
                from(1, lane_in_row(site.operand(2, 0).bits, crosses_rows))
            }
            Cross::Permlane16 { crosses_rows, is_variable: false } => {
                let choice = choice_in_row(Expr::concat([2, 3].map(|n| uniform(n).bits)));
                open_if(differs(2) | differs(3), from(1, lane_in_row(choice, crosses_rows)))
            }
            Cross::Permlane64 => open_if((lanes() < 64).into(), from(0, lane ^ Expr::lane_numbered(32))),
            Cross::PermlaneSwap(block) => {
                let is_moved = lane.bit(block.ilog2().min(lane.width() - 1)) ^ (leaf != 0).into();
                let other = lane ^ Expr::lane_numbered(block as u32);
                let moved = open_if(!exec.at(other), at(site.operand(1 - leaf.min(1), 0), other));
                choose(is_moved, moved, open_if((!exec).any(), site.operand(leaf, 0)))
            }
            Cross::Swizzle => {
                let pattern = site.number(1)? as usize;
                swizzle_source(pattern, 0).ok_or("this pattern of `ds.swizzle`")?;
                from(0, route(|lane| Some(swizzle_source(pattern, lane))).0)
            }
            Cross::BackwardPermute => {
                let (address, reach) = (site.operand(0, 0), self.code.dispatch.permute_lanes().ilog2());
                let other = address.bits.extract(2, lane.width());
                let is_far =
                    !(other ^ lane).shifted_right(Sign::Unsigned, Expr::constant(8, reach.into())).is(0);
                open_if(is_far, from(1, other)).poisoned(address.is_poison)
            }
            Cross::Reduce(op) => {
                let first = exec.first();
                let total =
                    (0..lanes()).map(Expr::lane_numbered).fold(own(0).bits.at(first), |total, other| {
                        let more = op
                            .on_bits(
                                to.width(),
                                Flags::empty(),
                                [total, own(0).bits.at(other), total.like(0)],
                            )
                            .0;
                        (exec.at(other) & !other.equals(first)).select(more, total)
                    });
                Value::from(total).poisoned((exec & own(0).is_poison).any())
            }
        })
    }

    fn ballot(&self, result: Leaf, exec: Expr, vote: Value) -> Result<Value, String> {
        (result.width() >= lanes()).then_some(()).ok_or("a ballot with fewer bits than lanes")?;
        Ok(Value::from((exec & vote.bits).ballot().resized(result.width()))
            .poisoned((exec & vote.is_poison).any()))
    }
}
