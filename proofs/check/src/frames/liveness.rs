//! Where the first function's values are live. A dead one is undefined, so that frame lowering may use its place.
//!
//! An operand may name a tuple of which only parts are defined, and only the live-in lists say which. So the
//! lists are believed about such parts. They are not about an operand of which they leave out everything.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::code::{Block, Effect, FrameLowering, Inst, Registers, Slot};
use super::units::{Space, StorageByte, Units};

/// What to make of a whole operand that is read in a block which lists it, on a path where another block does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unlisted {
    Live,
    Undefined,
}

/// The units that are live into each block. `order` has the blocks that can run, in reverse postorder.
pub(super) fn live_ins(
    lowering: &FrameLowering,
    units: &mut Units,
    order: &[usize],
    unlisted: Unlisted,
) -> Vec<FixedBitSet> {
    let FrameLowering { before, abi, whole_wave, .. } = lowering;
    // Slots are numbered before the sets are sized.
    before.insts.iter().for_each(|inst| drop(slot_units(inst, units)));
    let summaries: Vec<Summary> =
        before.blocks.iter().map(|block| Summary::of(block, &before.insts, units, unlisted)).collect();
    let mut live: Vec<FixedBitSet> = summaries.iter().map(|it| it.read.clone()).collect();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in order.iter().rev() {
            let mut live_in = FixedBitSet::with_capacity(units.count());
            before.blocks[block].successors.iter().for_each(|&next| live_in.union_with(&live[next]));
            live_in.difference_with(&summaries[block].written);
            has_changed |= !live_in.is_subset(&live[block]);
            live[block].union_with(&live_in);
        }
    }
    let reserved = [Registers::EXEC, Registers::FLAT_SCRATCH, abi.stack_pointer].into_iter();
    let reserved = reserved.chain(abi.descriptor.map(|[before, _]| before)).chain(whole_wave.iter());
    let reserved: FixedBitSet = reserved.flat_map(|it| units.of_registers(it)).collect();
    for (live, summary) in live.iter_mut().zip(&summaries) {
        live.union_with(&summary.listed);
        live.union_with(&reserved);
    }
    live
}

struct Summary {
    listed: FixedBitSet,
    /// What it reads for certain before it writes it.
    read: FixedBitSet,
    written: FixedBitSet,
}

impl Summary {
    fn of(block: &Block, insts: &[Inst], units: &mut Units, unlisted: Unlisted) -> Summary {
        let [mut listed, mut read, mut written] = [(); 3].map(|()| FixedBitSet::with_capacity(units.count()));
        listed.extend(block.live_ins.iter().flat_map(|&it| units.of_registers(it)));
        for inst in &insts[block.insts.clone()] {
            for registers in inst.sources.iter().filter_map(|source| source.registers()) {
                let operand: SmallVec<[usize; 8]> = units.of_registers(registers).collect();
                let is_absent = operand.iter().all(|&unit| !listed[unit] && !written[unit]);
                let is_whole = operand.len() == 1 && !written[operand[0]];
                if is_absent || is_whole && unlisted == Unlisted::Live {
                    read.extend(operand);
                }
            }
            match (inst.effect, slot_units(inst, units)) {
                (Effect::Reload(_), slot) => read.extend(slot.into_iter().filter(|&unit| !written[unit])),
                (_, slot) => written.extend(slot),
            }
            written.extend(inst.results.iter().chain(&inst.undefines).flat_map(|&it| units.of_registers(it)));
        }
        Summary { listed, read, written }
    }
}

pub(super) fn slot_start(Slot { object, offset, .. }: Slot) -> StorageByte {
    StorageByte { space: Space::Slot(object), offset }
}

/// Those that a spill writes, or a reload reads.
fn slot_units(inst: &Inst, units: &mut Units) -> SmallVec<[usize; 8]> {
    let (slot, registers) = match inst.effect {
        Effect::Spill(slot) => (slot, inst.sources[0].named_registers()),
        Effect::Reload(slot) => (slot, inst.results.first().copied()),
        _ => return SmallVec::new(),
    };
    let starts = (0..registers.map_or(0, |it| it.bytes)).step_by(units.grain.into());
    starts.map(|start| units.of(slot_start(slot).plus(start))).collect()
}
