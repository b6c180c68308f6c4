//! Whether the allocator's renaming keeps what each instruction reads.
//!
//! ACO gives a value a new name whenever it moves it, by a copy or a phi of its own. Every such name
//! must stand for one name of its input, and every other instruction must read what it read there.

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_core::source::Span;

use super::opcode::Role;
use super::read::{Inst, Shader};

/// The first instruction that reads another value than it did before allocation, that has left a register
/// which was fixed, or that is gone.
pub fn wrong_operand(Shader { before, after, .. }: &Shader) -> Option<Span> {
    let before = before.as_ref()?;
    let results = |inst: &Inst| {
        inst.results.iter().map(|(_, temp)| temp.number).filter(|&it| it > 0).collect::<Vec<_>>()
    };
    let old: FxHashSet<u32> = before.insts().flat_map(results).collect();
    let is_added = |inst: &Inst| {
        // Before gfx10 the long encoding has no literal, so one is moved out of an instruction that comes to need it.
        let holds_literal =
            matches!(inst.name, "s_mov_b32" | "v_mov_b32") && inst.operands.iter().all(Option::is_none);
        (inst.opcode.is_phi() || inst.opcode.role == Role::ParallelCopy || holds_literal)
            && inst.results.iter().any(|(_, it)| it.number > 0 && !old.contains(&it.number))
    };
    let mut origins: FxHashMap<u32, u32> = old.iter().map(|&number| (number, number)).collect();
    // A phi's first operand comes from an earlier block.
    for inst in after.insts().filter(|inst| is_added(inst)) {
        for ((_, result), source) in inst.results.iter().zip(&inst.operands) {
            origins
                .extend(source.and_then(|it| origins.get(&it.number)).map(|&origin| (result.number, origin)));
        }
    }
    let reads = |inst: &Inst| -> Vec<u32> {
        inst.operands.iter().flatten().filter_map(|it| origins.get(&it.number).copied()).collect()
    };
    let in_any_order = |inst: &Inst| {
        let mut all = reads(inst);
        all.sort_unstable();
        all.dedup();
        all
    };
    let key = |inst: &Inst| (results(inst).into_iter().find(|it| old.contains(it)), in_any_order(inst));
    before.blocks.iter().zip(&after.blocks).find_map(|(input, output)| {
        let mut known = FxHashMap::<_, Vec<&Inst>>::default();
        input.insts.iter().for_each(|inst| known.entry(key(inst)).or_default().push(inst));
        let mut is_right = |inst: &Inst| {
            if is_added(inst) {
                return !inst.opcode.is_phi() || in_any_order(inst).len() <= 1;
            }
            // The opcode of a shorter encoding may have the sources in another order.
            let is_original =
                |it: &&Inst| it.name != inst.name || reads(it) == reads(inst) && keeps_fixed(it, inst);
            let Some(alike) = known.get_mut(&key(inst)) else { return false };
            alike.iter().position(is_original).map(|at| alike.remove(at)).is_some()
        };
        let wrong = output.insts.iter().find(|inst| !is_right(inst));
        let gone = || {
            known.into_values().flatten().filter(|it| !it.opcode.is_phi()).min_by_key(|it| it.text.as_ptr())
        };
        wrong.or_else(gone).map(|inst| Span::of(inst.text, after.file))
    })
}

/// Whether each operand and result that had a register before allocation still has that one.
fn keeps_fixed(before: &Inst, after: &Inst) -> bool {
    let operands = before.operands.iter().zip(&after.operands).filter_map(|(old, new)| old.zip(*new));
    let results = before.results.iter().zip(&after.results).map(|(old, new)| (old.1, new.1));
    operands.chain(results).all(|(old, new)| old.byte_offset.is_none() || old.byte_offset == new.byte_offset)
}
