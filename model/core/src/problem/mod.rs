//! The allocation problem: the one interface between front ends, allocators and checkers.
//!
//! A problem names no opcode and no vendor. It is not in SSA form: a value may be written many
//! times, in whole or in part, and a byte that was never written is undefined and may hold anything.
//!
//! The *wave* follows [`Block::successors`]. A *lane* that is inactive skips blocks that the
//! wave still runs, and so follows [`Block::lane_successors`]. What a problem means depends only
//! on the wave's edges and on the [`MaskEffect`]s; the lanes' edges are a promise that lets an
//! allocator share registers between the sides of a divergent branch.

mod allocation;
mod inst;
mod machine;

mod validate;

use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

pub use allocation::{Allocation, Edit, Location, Site};
pub use inst::{
    Access, Constraint, Decision, Inst, Kind, Lanes, MaskEffect, MaskRef, Operand, Operation, Part, Stride,
};
pub use machine::{Bank, BankId, Class, ClassId, ClobberId, Layout, OccupancyStep, RegisterSet, Spills};
pub use validate::{Invalid, Subject};

use crate::lanes::WaveSize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(u32);
entity_impl!(ValueId, "%");

/// Instructions are numbered in the order of their blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstId(u32);
entity_impl!(InstId, "inst");

/// Block 0 is the entry, and no edge leads to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

/// A virtual register. Only the bytes of one operand need to lie side by side, and only while that
/// operand's instruction runs. So one large value whose operands are all [`Constraint::Fixed`] can
/// stand for the physical registers that a front end's input already names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub bank: BankId,
    /// The size: for each lane in a [`Layout::Across`] bank, otherwise in all.
    pub bytes: u16,
    /// Whether inactive lanes can matter (WWM), because an operand touches [`Lanes::All`] of them.
    pub whole_wave: bool,
    /// The byte offset of the reserved registers that the value never leaves, as `scc` does not.
    pub home: Option<u16>,
}

impl Value {
    pub fn new(bank: BankId, bytes: u16) -> Value {
        Value { bank, bytes, whole_wave: false, home: None }
    }
}

/// Instructions that end with the only [`Kind::Branch`] among them.
///
/// A checker takes any such block. An allocator must know which lanes its moves reach, and asks
/// for more. A block's *tail* starts at its first instruction that changes exec, or else at its
/// branch. In a block with successors, the tail has no per-lane operand, so a front end cuts its
/// blocks after each change of exec. Above the tail of a block that lanes enter, exec holds exactly
/// the lanes that came by their edges. A block that lanes do not enter, such as one that only
/// restores exec, has no per-lane operand at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    insts: Range<u32>,
    /// Where the wave can go next: the linear edges.
    pub successors: SmallVec<[BlockId; 2]>,
    /// Where a lane that runs this block can next be running: the logical edges.
    pub lane_successors: SmallVec<[BlockId; 2]>,
}

impl Block {
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = InstId> + ExactSizeIterator + use<> {
        self.insts.clone().map(InstId)
    }
}

/// One function, as register allocation sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub wave: WaveSize,
    pub banks: PrimaryMap<BankId, Bank>,
    pub classes: PrimaryMap<ClassId, Class>,
    /// For each kind of call, the registers of each bank that it destroys in the active lanes.
    pub clobbers: PrimaryMap<ClobberId, PrimaryMap<BankId, RegisterSet>>,
    pub values: PrimaryMap<ValueId, Value>,
    pub blocks: PrimaryMap<BlockId, Block>,
    insts: PrimaryMap<InstId, Inst>,
    operands: Vec<Operand>,
    effects: Vec<MaskEffect>,
}

impl Problem {
    pub fn new(wave: WaveSize, banks: PrimaryMap<BankId, Bank>) -> Problem {
        Problem {
            wave,
            banks,
            classes: PrimaryMap::new(),
            clobbers: PrimaryMap::new(),
            values: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            operands: Vec::new(),
            effects: Vec::new(),
        }
    }

    /// Appends an instruction to the block that the next [`Problem::end_block`] closes.
    pub fn push(&mut self, kind: Kind, operands: &[Operand], effects: &[MaskEffect]) -> InstId {
        let operands = append(&mut self.operands, operands);
        let effects = append(&mut self.effects, effects);
        self.insts.push(Inst { kind, operands, effects })
    }

    /// Makes a block of the instructions pushed since the last one. It has no edges yet.
    pub fn end_block(&mut self) -> BlockId {
        let start = self.blocks.last().map_or(0, |(_, block)| block.insts.end);
        self.blocks.push(Block { insts: start..self.insts.len() as u32, ..Block::default() })
    }

    pub fn insts(&self) -> &PrimaryMap<InstId, Inst> {
        &self.insts
    }

    pub fn kind(&self, inst: InstId) -> Kind {
        self.insts[inst].kind
    }

    pub fn operands(&self, inst: InstId) -> &[Operand] {
        &self.operands[self.operand_indices(inst)]
    }

    pub fn effects(&self, inst: InstId) -> &[MaskEffect] {
        let Range { start, end } = self.insts[inst].effects;
        &self.effects[start as usize..end as usize]
    }

    /// The block that `inst` is in.
    pub fn block_of(&self, inst: InstId) -> BlockId {
        BlockId(self.blocks.values().as_slice().partition_point(|block| block.insts.end <= inst.0) as u32)
    }

    pub fn layout(&self, value: ValueId) -> Layout {
        self.banks[self.values[value].bank].layout
    }

    /// Whether exec decides what `operand` touches.
    pub fn is_masked(&self, operand: &Operand) -> bool {
        operand.lanes == Lanes::Running
            && (operand.stride.is_some() || self.layout(operand.part.value) == Layout::Across)
    }

    /// The size of a scalar that has a bit for each lane.
    pub fn mask_bytes(&self) -> u16 {
        self.wave.lanes() as u16 / 8
    }

    /// The operands of all instructions, in order. [`Allocation::locations`] runs beside them.
    pub fn all_operands(&self) -> &[Operand] {
        &self.operands
    }

    pub fn all_operands_mut(&mut self) -> &mut [Operand] {
        &mut self.operands
    }

    /// Where the operands of `inst` are among [`Problem::all_operands`].
    pub fn operand_indices(&self, inst: InstId) -> Range<usize> {
        let Range { start, end } = self.insts[inst].operands;
        start as usize..end as usize
    }
}

fn append<T: Copy>(pool: &mut Vec<T>, items: &[T]) -> Range<u32> {
    let start = pool.len() as u32;
    pool.extend_from_slice(items);
    start..pool.len() as u32
}
