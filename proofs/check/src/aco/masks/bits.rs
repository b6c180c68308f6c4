//! The bits that one lane has of a shader's state, and their order.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::aco::{Block, EXEC, File, Inst, Operand, Program, Role, Source, Temp};

use super::selectors::Selectors;
use crate::aco::definitions;
use crate::condition::Bit;

pub(super) const ACTIVE: Bit = Bit(0);
/// The logical edges have brought the lane to the block that is running.
pub(super) const HERE: Bit = Bit(1);
/// It was launched, and has been neither discarded nor demoted.
pub(super) const ALIVE: Bit = Bit(2);
/// It is alive, or a helper that is not known to have been discarded since whole quads were last made.
pub(super) const ALLOWED: Bit = Bit(3);
/// Derivatives need it.
pub(super) const NEEDED: Bit = Bit(4);
/// Another lane of its quad is alive.
pub(super) const NEIGHBOUR: Bit = Bit(5);
/// It was inactive for a computation that it had come to.
pub(super) const MISSED: Bit = Bit(6);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// The lane's bit of the value with this number.
    Lane(u32),
    /// Whether that value is other than zero.
    NonZero(u32),
    /// The lane's bit of a spilled mask.
    Slot(Slot),
    /// The lane's bit of this constant. ACO may make a constant again where it is needed.
    Constant(u64),
    /// Whether the lane is to run this block next.
    Waiting(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Slot {
    /// The number that the linear VGPR had first.
    vgpr: u32,
    first: u64,
    dwords: u64,
}

impl Slot {
    pub(super) fn overlaps(self, other: Slot) -> bool {
        self.vgpr == other.vgpr
            && self.first < other.first + other.dwords
            && other.first < self.first + self.dwords
    }
}

/// Only the values that exec can depend on have bits. Those that are defined close together have close bits, which
/// keeps the diagrams small.
pub(super) struct Bits {
    numbers: FxHashMap<Key, Bit>,
    /// The first number of each linear VGPR that has been copied.
    first_names: FxHashMap<u32, u32>,
    mask_bytes: u16,
    pub(super) slots: Vec<Slot>,
    /// For each block, the blocks that a lane may be waiting for while the wave is there.
    pub(super) awaited: Vec<Vec<usize>>,
}

impl Bits {
    pub(super) fn new(program: &Program, selectors: &Selectors) -> Bits {
        let mut bits = Bits {
            numbers: FxHashMap::default(),
            first_names: FxHashMap::default(),
            mask_bytes: program.mask_bytes,
            slots: Vec::new(),
            awaited: vec![Vec::new(); program.blocks.len()],
        };
        for inst in program.insts().filter(|it| it.is_phi() || matches!(it.role, Role::Copy(_))) {
            for (to, from) in inst.results.iter().zip(&inst.operands).filter(|it| it.0.file == File::Linear) {
                let first = from.temp().map(|it| bits.first_name(it));
                bits.first_names.extend(first.map(|first| (to.number, first)));
            }
        }
        for block in 0..program.blocks.len() {
            waiting_range(program, block).into_iter().flatten().for_each(|at| bits.awaited[at].push(block));
        }
        let relevant = bits.relevant(program, selectors);
        for (index, block) in program.blocks.iter().enumerate() {
            bits.awaited[index].clone().into_iter().for_each(|it| bits.add(Key::Waiting(it)));
            for inst in &block.insts {
                for (n, result) in inst
                    .results
                    .iter()
                    .enumerate()
                    .filter(|it| relevant.contains(&it.1.number) || it.1.is_in(EXEC))
                {
                    let copied = if let Role::Copy(results) = &inst.role {
                        results.get(n).map(|it| whole_source(it))
                    } else {
                        None
                    };
                    for operand in copied.as_ref().map_or(&inst.operands[..], std::slice::from_ref) {
                        if let Operand::Constant(constant) = *operand {
                            bits.add(Key::Constant(constant & bits.all_lanes()));
                        }
                    }

                    if result.number > 0 {
                        bits.add(Key::Lane(result.number));
                        bits.add(Key::NonZero(result.number));
                    }
                    let slot = bits.slot(inst).filter(|it| !bits.slots.contains(it));
                    bits.slots.extend(slot);
                    slot.into_iter().for_each(|it| bits.add(Key::Slot(it)));
                }
            }
        }
        bits
    }

    fn add(&mut self, key: Key) {
        let next = Bit(MISSED.0 + 1 + self.numbers.len() as u32);
        self.numbers.entry(key).or_insert(next);
    }

    pub(super) fn get(&self, key: Key) -> Option<Bit> {
        self.numbers.get(&key).copied()
    }

    pub(super) fn lane(&self, temp: Temp) -> Option<Bit> {
        if temp.is_in(EXEC) { Some(ACTIVE) } else { self.get(Key::Lane(temp.number)) }
    }

    pub(super) fn all_lanes(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.mask_bytes)
    }

    fn first_name(&self, vgpr: Temp) -> u32 {
        self.first_names.get(&vgpr.number).copied().unwrap_or(vgpr.number)
    }

    /// What a spill writes or a reload reads.
    pub(super) fn slot(&self, inst: &Inst) -> Option<Slot> {
        let bytes = match inst.role {
            Role::Spill => inst.operand(2).temp().map_or(self.mask_bytes, |it| it.bytes),
            Role::Reload => inst.results.first()?.bytes,
            _ => return None,
        };
        let (vgpr, Operand::Constant(first)) = (inst.operand(0).temp()?, inst.operand(1)) else {
            return None;
        };
        Some(Slot {
            vgpr: self.first_name(vgpr),
            first: first.min(u32::MAX.into()),
            dwords: (bytes / 4).into(),
        })
    }

    /// The backward slice of exec, of the selectors, and of the branches that are not uniform.
    fn relevant(&self, program: &Program, selectors: &Selectors) -> FxHashSet<u32> {
        let mut work = Vec::new();
        for (block, selectors) in program.blocks.iter().zip(&selectors.blocks) {
            let is_uniform = block.logical.successors == block.linear.successors && !block.diverges;
            let steers = |inst: &&Inst| match inst.role {
                Role::Branch { .. } => !is_uniform,
                _ => inst.role == Role::ExitEarly || inst.writes_exec(),
            };
            work.extend(block.insts.iter().filter(steers).flat_map(Inst::temps));
            let named = selectors.discards.iter().map(|it| it.lanes).chain([selectors.branch]);
            work.extend(named.filter_map(|it| it?.temp()));
        }
        let spills = Vec::from_iter(program.insts().filter(|it| it.role == Role::Spill));
        let (definitions, mut relevant) = (definitions(program), FxHashSet::default());
        while let Some(temp) = work.pop() {
            let is_new = temp.file == File::Scalar && relevant.insert(temp.number);
            let Some(inst) = definitions.get(&temp.number).filter(|_| is_new) else { continue };
            match &inst.role {
                Role::Reload => {
                    let same = spills.iter().filter(|it| self.slot(it) == self.slot(inst));
                    work.extend(same.filter_map(|it| it.operand(2).temp()));
                }
                Role::Copy(results) => {
                    let own = inst.results.iter().zip(results).filter(|it| it.0.number == temp.number);
                    work.extend(own.filter_map(|it| whole_source(it.1).temp()));
                }
                _ if inst.is_phi() || inst.logic().is_some() => work.extend(inst.temps()),
                _ => {}
            }
        }
        relevant
    }
}

/// The blocks in which the wave may be while a lane waits for `block`.
fn waiting_range(program: &Program, block: usize) -> Option<RangeInclusive<usize>> {
    let predecessors = program.blocks[block].logical.predecessors.iter().copied();
    let latches = program.blocks[block].linear.predecessors.iter().copied();
    let (first, last) = (predecessors.clone().min()?, predecessors.chain(latches).fold(block, usize::max));
    // A lane that has left a loop waits through its later rounds.
    let mut open_loops = u32::from(program.blocks[block].is_loop_exit);
    let header = (0..block).rev().take_while(|_| program.blocks[block].is_loop_exit).find(|&at| {
        let Block { is_loop_header, is_loop_exit, .. } = program.blocks[at];
        open_loops = open_loops + u32::from(is_loop_exit) - u32::from(is_loop_header);
        open_loops == 0
    });
    Some(header.map_or(first, |it| it.min(first))..=last)
}

/// The operand of which these are all the bytes, in order.
pub(super) fn whole_source(bytes: &[Source]) -> Operand {
    match *bytes {
        [Source::Byte(temp, 0), ..]
            if bytes.iter().copied().eq((0..temp.bytes).map(|at| Source::Byte(temp, at))) =>
        {
            Operand::Temp(temp)
        }
        _ => {
            let constant = |bits: u64, byte: &Source| match *byte {
                Source::Constant(byte) if bytes.len() <= 8 => Some(bits << 8 | u64::from(byte)),
                _ => None,
            };
            bytes.iter().rev().try_fold(0, constant).map_or(Operand::Undefined, Operand::Constant)
        }
    }
}
