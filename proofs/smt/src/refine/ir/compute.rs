//! The instructions that stay inside a block and inside a lane.

use wavecheck_amd::exec::step::{SCRATCH_APERTURE, SHARED_APERTURE};
use wavecheck_amd::function::OutputModifiers;
use wavecheck_ir::cast::{self, Cast};
use wavecheck_ir::float::Rules;
use wavecheck_ir::interpret::Plan;
use wavecheck_ir::intrinsic::stems;
use wavecheck_ir::{Elementwise, Flags, Instruction, Leaf, Operation, Query, Type};

use super::objects::space_of;
use super::{Interpreter, floats};
use crate::expr::{Expr, lanes};
use crate::refine::machine::{computed, cross::lanes_below};
use crate::refine::value::{Leeway, Origin, Value};

/// An instruction that is being run, with the leaves of each operand.
pub(super) struct Site<'a> {
    pub(super) instruction: &'a Instruction,
    pub(super) operands: Vec<Vec<Value>>,
    pub(super) guard: Expr,
    pub(super) rules: Rules,
    pub(super) plan: &'a Plan,
}

impl Site<'_> {
    /// The type of the `n`th operand's first leaf.
    pub(super) fn leaf(&self, n: usize) -> Leaf {
        self.instruction.operands.get(n).map_or(Leaf::Integer(32), |it| it.leaf)
    }

    /// One leaf of the `n`th operand, or zero if there is none. A scalar stands for every element of a vector.
    pub(super) fn operand(&self, n: usize, leaf: usize) -> Value {
        let leaves = self.operands.get(n).map_or(&[][..], |it| it);
        leaves
            .get(leaf)
            .or(leaves.first())
            .copied()
            .unwrap_or_else(|| Expr::zero(self.leaf(0).width()).into())
    }

    /// The `n`th operand, if it is a constant.
    pub(super) fn number(&self, n: usize) -> Result<u128, String> {
        self.operand(n, 0)
            .bits
            .value()
            .ok_or_else(|| "an operand that must be a constant and is none".to_owned())
    }

    pub(super) fn undefined_result(&self) -> Vec<Value> {
        self.instruction.ty.leaves().into_iter().map(|it| Value::undefined(it.width())).collect()
    }
}

/// The bits of some leaves, cut into `count` of another width.
pub(in crate::refine) fn recut(leaves: &[Value], width: u32, count: usize) -> Vec<Value> {
    let old = leaves[0].bits.width();
    let piece = |start: u32| {
        let parts = (start / old..(start + width).div_ceil(old)).map(|n| {
            let (from, to) = (start.max(n * old), (start + width).min((n + 1) * old));
            leaves
                .get(n as usize)
                .map_or(Value::undefined(to - from), |it| it.extract(from - n * old, to - from))
        });
        Value::concat(&Vec::from_iter(parts))
    };
    (0..count as u32).map(|n| piece(n * width)).collect()
}

/// The element that `index` names, or poison.
fn element(elements: &[Value], index: Value) -> Value {
    let is_inside = index.bits.resized(128).below(Expr::constant(128, elements.len() as u128));
    let numbered = elements.iter().copied().enumerate().filter(|it| it.0 as u128 <= index.bits.most());
    let chosen = numbered
        .reduce(|(_, rest), (n, own)| (n, own.combined(rest, |a, b| index.bits.is(n as u128).select(a, b))));
    chosen.map_or(elements[0], |it| it.1).poisoned(index.is_poison | !is_inside)
}

impl Interpreter<'_> {
    /// `leaves` are the types of the first two operands, and of the result.
    pub(super) fn apply(
        &mut self,
        function: Elementwise,
        leaves @ [from, _, to]: [Leaf; 3],
        (rules, guard): (Rules, Expr),
        operands @ [a, b, c]: [Value; 3],
    ) -> Result<Value, String> {
        let is_poison = a.is_poison | b.is_poison | c.is_poison;
        let result = |(bits, breaks): (Expr, Expr)| Value::from(bits).poisoned(is_poison | breaks);
        Ok(match (function, from, to) {
            (Elementwise::Integer(op), ..) => {
                let bits = operands.map(|it| it.bits.resized(from.width()));
                if op.may_trap(1, wavecheck_ir::Scalar::Unknown, wavecheck_ir::Scalar::Unknown) {
                    self.assume(guard, !b.is_poison & !op.traps(bits[0], bits[1]));
                }
                let origin = if let Leaf::Pointer(_) = to { a.origin } else { Origin::default() };
                Value { origin, ..result(op.on_bits(to.width(), rules.flags & !Flags::FAST, bits)) }
            }
            (Elementwise::Compare(predicate), ..) => result(predicate.on_bits(rules.flags, a.bits, b.bits)),
            (Elementwise::Select, ..) => {
                let chosen = b.combined(c, |then, otherwise| a.bits.select(then, otherwise));
                floats::flagged(rules, to, chosen.poisoned(a.is_poison))
            }
            (Elementwise::Freeze, ..) => Value { origin: a.origin, ..a.bits.into() },
            (Elementwise::Copy, ..) => a,
            (Elementwise::Cast(Cast::Resize(sign)), ..) => Value {
                undefined: a.undefined.resized(to.width()),
                ..result(cast::resized(sign, to.width(), rules.flags, a.bits))
            },
            (Elementwise::Cast(Cast::AddressSpace), Leaf::Pointer(from), Leaf::Pointer(to)) => {
                let moved = cast::address_in(from, to, a.bits).ok_or("this cast between address spaces")?;
                Value {
                    origin: Origin { space: space_of(from).or(a.origin.space), ..a.origin },
                    ..result(moved)
                }
            }
            _ => floats::apply(function, leaves, (rules, self.mode()), operands, self.hints)?,
        })
    }

    fn map(&mut self, site: &Site, function: Elementwise, ty: &Type) -> Result<Vec<Value>, String> {
        // The flags of a `select` are not for the floats inside an aggregate.
        let to =
            if matches!(ty, Type::Leaf(_) | Type::Vector(..)) { ty.first_leaf() } else { Leaf::Integer(8) };
        let leaves = [site.leaf(0), site.leaf(1), to];
        let of = |leaf| {
            self.apply(function, leaves, (site.rules, site.guard), [0, 1, 2].map(|n| site.operand(n, leaf)))
        };
        (0..ty.leaf_count()).map(of).collect()
    }

    pub(super) fn compute(&mut self, site: &Site) -> Result<Vec<Value>, String> {
        let (ty, operands) = (&site.instruction.ty, &site.operands);
        let (to, count) = (ty.first_leaf(), ty.leaf_count());
        Ok(match &site.instruction.operation {
            Operation::Elementwise(function) => self.map(site, *function, ty)?,
            Operation::Pair(functions) => {
                let members = functions.iter().zip((0..2).filter_map(|n| ty.member(n)));
                members
                    .map(|(&function, (ty, _))| self.map(site, function, &ty))
                    .collect::<Result<Vec<_>, _>>()?
                    .concat()
            }
            Operation::Reduce(function) => {
                let (mut elements, zero) = (operands.concat().into_iter(), Expr::zero(to.width()).into());
                let first = elements.next().ok_or("a reduction of nothing")?;
                vec![elements.try_fold(first, |a, b| {
                    self.apply(*function, [to; 3], (site.rules, site.guard), [a, b, zero])
                })?]
            }
            Operation::Bitcast => recut(&operands[0], to.width(), count),
            Operation::ExtractElement => vec![element(&operands[0], site.operand(1, 0))],
            Operation::InsertElement => {
                let (new, index) = (site.operand(1, 0), site.operand(2, 0));
                let breaks = element(&vec![Value::from(Expr::zero(1)); count], index).is_poison;
                let is_at = |n: usize| index.bits.resized(128).is(n as u128);
                let inserted = |(n, old): (usize, &Value)| match is_at(n).value() {
                    Some(holds) => [*old, new][holds as usize],
                    None => new.combined(*old, |a, b| is_at(n).select(a, b)),
                };
                operands[0].iter().enumerate().map(|it| inserted(it).poisoned(breaks)).collect()
            }
            Operation::Shuffle => {
                let both = operands[..2].concat();
                let chosen = |it: &Value| {
                    both.get(it.bits.value().filter(|_| it.is_poison.is_false() && it.undefined.is_false())?
                        as usize)
                };
                operands[2]
                    .iter()
                    .map(|it| chosen(it).copied().unwrap_or(Value::poison(to.width())))
                    .collect()
            }
            Operation::ExtractValue(first) => operands[0][*first..][..count].to_vec(),
            Operation::InsertValue(first) => {
                [&operands[0][..*first], &operands[1], &operands[0][first + operands[1].len()..]].concat()
            }
            Operation::EmptyAssembly { ties } => match ties[..] {
                [Some(tied)] if site.instruction.operands.get(tied).is_some_and(|it| it.ty == *ty) => {
                    operands[tied].clone()
                }
                _ => site.undefined_result(),
            },
            Operation::Nothing if count > 0 => {
                return Err("the result of one of its intrinsics".to_owned());
            }
            Operation::Nothing | Operation::Fence { .. } | Operation::Lifetime => Vec::new(),
            Operation::Assume => {
                let holds = self.steering(site.operand(0, 0), site.guard);
                self.assume(site.guard, holds);
                Vec::new()
            }
            Operation::Query(query) => vec![self.answer(*query, [0, 1].map(|n| site.operand(n, 0)))?],
            Operation::Instruction(name) => self.intrinsic(name, site)?,
            Operation::Cross(_) | Operation::SetInactive | Operation::WholeWave => self.meet(site)?,
            Operation::Matrix(_) => return Err("a product of matrices".to_owned()),
            Operation::RestoreStack => return Err("a stack that grows".to_owned()),
            Operation::Unsupported(what) => return Err(what.clone()),
            _ => self.access(site)?,
        })
    }

    fn answer(&self, query: Query, [a, b]: [Value; 2]) -> Result<Value, String> {
        let (wave, dispatch) = (self.wave, self.code.dispatch);
        let pointer = |address: Option<u64>| {
            address.map(|it| Expr::constant(64, it.into())).ok_or("a pointer that this caller does not pass")
        };
        let is_in = |aperture: u64| a.bits.resized(64).extract(32, 32).is((aperture >> 32).into());
        let bits = match query {
            Query::ItemId(axis) => wave.item_id[axis],
            Query::GroupId(axis) => wave.group_id[axis],
            Query::WaveSize => Expr::constant(32, lanes().into()),
            Query::WaveId => wave.number,
            Query::DispatchPacket => pointer(self.ir.has_dispatch_packet.then_some(dispatch.packet))?,
            Query::Arguments => pointer((!self.ir.kind.is_called()).then_some(dispatch.arguments))?,
            Query::ImplicitArguments => pointer(self.ir.implicit_arguments)?,
            Query::LanesBelow { is_high } => lanes_below(a.bits, is_high.into()).plus(b.bits),
            Query::IsShared => is_in(SHARED_APERTURE),
            Query::IsPrivate => is_in(SCRATCH_APERTURE),
        };
        Ok(Value::from(bits).poisoned(a.is_poison | b.is_poison))
    }

    /// An intrinsic that means what an instruction of the GPU does.
    fn intrinsic(&mut self, name: &str, site: &Site) -> Result<Vec<Value>, String> {
        let (to, count) = (site.instruction.ty.first_leaf(), site.instruction.ty.leaf_count());
        let unknown = || format!("llvm.amdgcn.{}", stems(name).last().unwrap_or(name));
        let meaning =
            (self.ir.intrinsics)(name, site.leaf(0), to).filter(|_| count > 0).ok_or_else(unknown)?;
        let flagged = |(n, leaves): (usize, &Vec<Value>)| {
            Value::concat(&Vec::from_iter(
                leaves.iter().map(|&it| floats::flagged(site.rules, site.leaf(n), it)),
            ))
        };
        let operands = Vec::from_iter(site.operands.iter().enumerate().map(flagged));
        let [a, b, c, last] = [0, 1, 2, 3].map(|n| operands.get(n).map_or(Expr::zero(1), |it| it.bits));
        // A fourth operand that is no flag asks for a clamp.
        (meaning.reads_flag || last.is_false()).then_some(()).ok_or_else(unknown)?;
        let (bits, _) = computed(self.mode(), &meaning, OutputModifiers::NONE, [a, b, c], last.bit(0));
        let result = Value::from(bits).poisoned(Expr::one_of(operands.iter().map(|it| it.is_poison)));
        let leeway = if let Leaf::Float(format) = to {
            Some(Leeway { format, nan: true.into(), zero: false.into() })
        } else {
            None
        };
        Ok(recut(&[result], to.width(), count)
            .into_iter()
            .map(|it| floats::flagged(site.rules, to, Value { leeway, ..it }))
            .collect())
    }
}
