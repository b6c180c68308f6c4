//! The instructions that stay inside a block.

use wavecheck_core::lanes::LaneMask;
use wavecheck_launch::Launch;

use super::frame::Frame;
use super::{Reason, Stopped, Turn};
use crate::cast::{PRIVATE_APERTURE, SHARED_APERTURE, bitcast};
use crate::float::classes;
use crate::intrinsic::stems;
use crate::{AddressSpace, Elementwise, Instruction, Leaf, Operand, Operation, Query, Scalar, Type};

/// The classes of NaNs and of denormals, on which an instruction depends on the wave's mode.
const IRREGULAR: u32 = 0b00_1001_0011;

fn leaf_of(instruction: &Instruction, operand: usize) -> Leaf {
    instruction.operands.get(operand).map_or(Leaf::Integer(32), |it| it.leaf)
}

impl Frame<'_> {
    /// Defines `count` leaves of the type `to`, from the result's leaf `first` on.
    #[inline]
    fn map(
        &mut self,
        instruction: &Instruction,
        function: Elementwise,
        first: usize,
        (to, count): (Leaf, usize),
    ) {
        let (leaves, rules) =
            ([leaf_of(instruction, 0), leaf_of(instruction, 1), to], self.rules(instruction));
        let function = if rules.is_definite { function.definite() } else { function };
        for leaf in 0..count {
            let rows = self.rows(instruction, leaf, instruction.slot + first + leaf);
            rows.apply(function, leaves, rules);
        }
    }

    /// Runs an instruction that needs nothing but its operands in each lane. False for any other.
    pub(super) fn compute_pure(&mut self, instruction: &Instruction) -> bool {
        let (to, count) = (instruction.ty.first_leaf(), instruction.ty.leaf_count());
        let size = |n: usize| instruction.operands.get(n).map_or(0, |it| it.count);
        let index = |frame: &Frame, n, lane| frame.operand(instruction, n, 0, lane);
        match &instruction.operation {
            // The flags of a `select` are not for the floats inside an aggregate.
            Operation::Elementwise(function)
                if !matches!(instruction.ty, Type::Leaf(_) | Type::Vector(..)) =>
            {
                self.map(instruction, *function, 0, (Leaf::Integer(8), count))
            }
            Operation::Elementwise(function) => self.map(instruction, *function, 0, (to, count)),
            Operation::Pair(functions) => {
                for (&function, (member, first)) in
                    functions.iter().zip((0..2).filter_map(|n| instruction.ty.member(n)))
                {
                    self.map(instruction, function, first, (member.first_leaf(), member.leaf_count()));
                }
            }
            Operation::Reduce(function) => self.define(instruction, |frame, _, lane| {
                let elements = instruction.operands.iter().flat_map(|it| frame.leaves(it, lane));
                let fold = |a, b| function.apply([to; 3], frame.rules(instruction), [a, b, Scalar::ZERO]);
                elements.reduce(fold).unwrap_or(Scalar::Unknown)
            }),
            Operation::Bitcast => {
                for (operand, lane) in instruction
                    .operands
                    .iter()
                    .zip([self.exec])
                    .flat_map(|(it, exec)| exec.iter().map(move |lane| (it, lane)))
                {
                    let leaves = self.leaves(operand, lane);
                    self.define_lane(instruction, lane, bitcast(operand.leaf, &leaves, to, count));
                }
            }
            Operation::ExtractElement => {
                self.define(instruction, |frame, _, lane| match index(frame, 1, lane) {
                    Scalar::Exact(at) if at < size(0) as u128 => {
                        frame.operand(instruction, 0, at as usize, lane)
                    }
                    Scalar::Exact(_) => Scalar::Poison,
                    other => Scalar::vague(&[other]),
                })
            }
            Operation::InsertElement => {
                self.define(instruction, |frame, leaf, lane| match index(frame, 2, lane) {
                    Scalar::Exact(at) if at < count as u128 => {
                        frame.operand(instruction, usize::from(at == leaf as u128), leaf, lane)
                    }
                    Scalar::Exact(_) => Scalar::Poison,
                    other => Scalar::vague(&[other]),
                })
            }
            Operation::Shuffle => self.define(instruction, |frame, leaf, lane| {
                match frame.operand(instruction, 2, leaf, lane) {
                    Scalar::Exact(at) => frame.operand(
                        instruction,
                        at as usize / size(0).max(1) % 2,
                        at as usize % size(0).max(1),
                        lane,
                    ),
                    _ => Scalar::Poison,
                }
            }),
            Operation::ExtractValue(first) => self
                .define(instruction, |frame, leaf, lane| frame.operand(instruction, 0, first + leaf, lane)),
            Operation::InsertValue(first) => {
                self.define(instruction, |frame, leaf, lane| match leaf.checked_sub(*first) {
                    Some(inner) if inner < size(1) => frame.operand(instruction, 1, inner, lane),
                    _ => frame.operand(instruction, 0, leaf, lane),
                })
            }
            _ => return false,
        }
        true
    }
}

/// All the elements of an operand, as one number.
pub(super) fn packed(frame: &Frame, operand: &Operand, lane: usize) -> Scalar {
    match operand.count as u32 * operand.leaf.width() {
        width @ 1..=128 => bitcast(operand.leaf, &frame.leaves(operand, lane), Leaf::Integer(width), 1)
            .next()
            .unwrap_or(Scalar::Unknown),
        _ => Scalar::Unknown,
    }
}

impl Turn<'_, '_> {
    pub(super) fn compute(&mut self, instruction: &Instruction) -> Result<(), Stopped> {
        if let Operation::Elementwise(Elementwise::Integer(op)) = instruction.operation
            && op.may_trap(1, Scalar::Unknown, Scalar::Unknown)
        {
            self.each_lane(|turn, lane| {
                let operand = |n, leaf| turn.frame.operand(instruction, n, leaf, lane);
                let traps =
                    |leaf| op.may_trap(leaf_of(instruction, 0).width(), operand(0, leaf), operand(1, leaf));
                let is_defined = !(0..instruction.ty.leaf_count()).any(traps);
                is_defined.then_some(()).ok_or(Reason::Undefined("a division by zero, or one that overflows"))
            })?;
        }
        if self.frame.compute_pure(instruction) {
            return Ok(());
        }
        let (exec, frame) = (self.frame.exec, &mut *self.frame);
        match &instruction.operation {
            Operation::Nothing => frame.define(instruction, |_, _, _| Scalar::Unknown),
            Operation::EmptyAssembly { ties } => {
                frame.define(instruction, |frame, leaf, lane| match ties[..] {
                    [Some(tied)]
                        if instruction.operands.get(tied).is_some_and(|it| it.ty == instruction.ty) =>
                    {
                        frame.operand(instruction, tied, leaf, lane)
                    }
                    _ => Scalar::Unknown,
                })
            }
            Operation::Assume => self.each_lane(|turn, lane| {
                let holds = turn.frame.operand(instruction, 0, 0, lane) == true.into();
                holds.then_some(()).ok_or(Reason::Undefined("`llvm.assume` of what does not hold"))
            })?,
            Operation::Query(query) => self.each_lane(|turn, lane| {
                let answer =
                    turn.answer(*query, [0, 1].map(|n| turn.frame.operand(instruction, n, 0, lane)), lane)?;
                turn.frame.define_lane(instruction, lane, [answer]);
                Ok(())
            })?,
            Operation::Instruction(name) => {
                self.each_lane(|turn, lane| turn.instruction(name, instruction, lane))?
            }
            Operation::Cross(_) | Operation::Matrix(_) | Operation::SetInactive | Operation::WholeWave => {
                self.meet(instruction).map_err(|reason| (reason, exec))?
            }
            Operation::Barrier => {
                return Err((Reason::Open("a barrier that only some lanes of a wave reach"), exec));
            }
            Operation::WaveBarrier if exec == self.wave_lanes => {
                self.group.run.memory.pass_barrier(Some(self.wave))
            }
            Operation::WaveBarrier | Operation::Fence { .. } | Operation::RestoreStack => {}
            Operation::Buffer(transfer, form) => self.buffer(instruction, *transfer, *form)?,
            Operation::MakeBufferResource => self.make_buffer_resource(instruction),
            Operation::Unsupported(what) => return Err((Reason::Unsupported(what.clone()), exec)),
            _ => self.access(instruction)?,
        }
        Ok(())
    }

    fn answer(&self, query: Query, [a, b]: [Scalar; 2], lane: usize) -> Result<Scalar, Reason> {
        let launch = self.group.launch;
        let pointer = |address: Option<u64>| {
            address.map(Scalar::from).ok_or(Reason::Open("a pointer that this caller does not pass"))
        };
        let is_in = |space, aperture: u64| match a {
            Scalar::Exact(address) => (address as u64 >> 32 == aperture >> 32).into(),
            Scalar::Address { object, .. } => {
                self.group.extent(object).map_or(Scalar::Unknown, |it| (it.0 == space).into())
            }
            _ => Scalar::vague(&[a]),
        };
        Ok(match query {
            Query::ItemId(axis) => Scalar::Exact(Launch::item_id(self.item(lane), launch.group)[axis].into()),
            Query::GroupId(axis) => Scalar::Exact(launch.group_id[axis].into()),
            Query::WaveSize => (launch.wave.lanes() as u64).into(),
            Query::WaveId => (self.wave as u64).into(),
            Query::DispatchPacket => pointer(launch.dispatch_packet)?,
            Query::Arguments => pointer(launch.argument_block)?,
            Query::ImplicitArguments => pointer(launch.implicit_arguments)?,
            Query::LanesBelow { is_high } => {
                a.exact().zip(b.exact()).map_or(Scalar::vague(&[a, b]), |(mask, start)| {
                    let below = LaneMask::first(lane).in_block(is_high.into()) & mask as u32;
                    Scalar::Exact(below.count_ones().wrapping_add(start as u32).into())
                })
            }
            Query::IsShared => is_in(AddressSpace::Shared, SHARED_APERTURE),
            Query::IsPrivate => is_in(AddressSpace::Private, PRIVATE_APERTURE),
        })
    }

    /// An intrinsic that means what an instruction of the GPU does.
    fn instruction(&mut self, name: &str, instruction: &Instruction, lane: usize) -> Result<(), Reason> {
        let (frame, rules) = (&*self.frame, self.frame.rules(instruction));
        let is_regular = |leaf, value| {
            rules.is_definite
                || !matches!(leaf, Leaf::Float(format) if classes(format, value) & IRREGULAR != 0)
        };
        let flagged =
            |leaf, value| if let Leaf::Float(format) = leaf { rules.flagged(format, value) } else { value };
        // A scalar instruction must have the same operand in all lanes.
        let is_defined = !name.starts_with("s.") || frame.uniform(instruction, 0, 0).is_some();
        let word = |operand: &Operand| {
            let is_plain = |it: &Scalar| {
                is_defined && is_regular(operand.leaf, *it) && flagged(operand.leaf, *it) == *it
            };
            let bits = packed(frame, operand, lane)
                .exact()
                .filter(|_| frame.leaves(operand, lane).iter().all(is_plain));
            u64::try_from(bits?).ok()
        };
        let words = Vec::from_iter(instruction.operands.iter().map(word));
        let operands = Vec::from_iter(
            instruction.operands.iter().zip(&words).map(|(it, word)| (it.leaf, word.unwrap_or(0))),
        );
        let result = self.group.host.instruction(name, &operands, instruction.ty.first_leaf());
        let result = result.ok_or_else(|| {
            Reason::Unsupported(format!("llvm.amdgcn.{}", stems(name).last().unwrap_or(name)))
        })?;
        let mut leaves = Vec::new();
        for ((_, part), result) in instruction.ty.parts().into_iter().zip([result, None]) {
            let (leaf, word) = (
                part.first_leaf(),
                result.filter(|_| !words.contains(&None)).map_or(Scalar::Unknown, Scalar::from),
            );
            let width = (part.leaf_count() as u32 * leaf.width()).min(64);
            let word = [word.exact().map_or(word, |it| Scalar::Exact(it & crate::low_bits(width)))];
            let elements = bitcast(Leaf::Integer(width), &word, leaf, part.leaf_count());
            leaves.extend(
                elements.map(|it| if is_regular(leaf, it) { flagged(leaf, it) } else { Scalar::Unknown }),
            );
        }
        self.frame.define_lane(instruction, lane, leaves);
        Ok(())
    }
}
