//! Which units each block may read before it writes them. Kill flags and live-in lists are not believed.

use rustc_hash::FxHashSet;

use super::code::{Action, Code, Exit, Pair};
use super::decode::declared_live;
use super::units::{Span, Unit};

/// For each block, in order, the units that are live after its phis. Exec and memory are live everywhere.
pub(super) fn live_ins(pair: &Pair, code: &Code) -> Vec<Vec<Unit>> {
    let count = pair.units.count();
    let mut predecessors = vec![Vec::new(); code.blocks.len()];
    // Each is a unit and a block. A phi writes on the way into its block, and reads at the end of a predecessor.
    let (mut reads, mut writes, mut phi_writes) = (Vec::new(), Vec::new(), Vec::new());
    let (mut last_write, mut last_read) = (vec![usize::MAX; count], vec![usize::MAX; count]);
    for (index, block) in code.blocks.iter().enumerate() {
        let mut access = |unit: Unit, is_write: bool| {
            let (last, list) = if is_write {
                (&mut last_write, &mut writes)
            } else if last_write[unit as usize] == index {
                return;
            } else {
                (&mut last_read, &mut reads)
            };
            if std::mem::replace(&mut last[unit as usize], index) != index {
                list.push((unit, index));
            }
        };
        Span::EXEC.units().chain(Span::MEMORY.units()).for_each(|it| access(it, false));
        for step in &block.steps {
            let named = step.sources.iter().filter_map(|it| it.span());
            if let Action::Clobber(mask) = step.action {
                let is_lost = |unit: &&Unit| !named.clone().any(|it| it.units().contains(unit));
                code.clobbered[mask].iter().filter(is_lost).for_each(|&it| access(it, true));
                continue;
            }
            named.flat_map(Span::units).for_each(|it| access(it, false));
            step.results.iter().flat_map(|it| it.units()).for_each(|it| access(it, true));
        }
        match block.exit {
            Exit::Branch { tested, is_undefined: false, .. } => {
                tested.units().for_each(|it| access(it, false))
            }
            Exit::Return { .. } => pair.owed.iter().for_each(|&it| access(it, false)),
            _ => {}
        }
        for &next in block.exit.successors() {
            predecessors[next].push(index);
            let incoming =
                code.blocks[next].phis.iter().flat_map(|it| &it.sources).filter(|it| it.0 == block.position);
            incoming.filter_map(|it| it.1.span()).flat_map(Span::units).for_each(|it| access(it, false));
        }
        phi_writes.extend(block.phis.iter().flat_map(|it| it.result.units()).map(|it| (it, index)));
    }
    [&mut reads, &mut writes, &mut phi_writes].into_iter().for_each(|it| it.sort_unstable());
    let mut live = vec![Vec::new(); code.blocks.len()];
    for group in reads.chunk_by(|a, b| a.0 == b.0) {
        let (unit, mut pending) = (group[0].0, Vec::from_iter(group.iter().map(|it| it.1)));
        let has = |list: &[(Unit, usize)], block| list.binary_search(&(unit, block)).is_ok();
        let (writes, phi_writes) = (of_unit(&writes, unit), of_unit(&phi_writes, unit));
        while let Some(block) = pending.pop() {
            if live[block].last() != Some(&unit) {
                live[block].push(unit);
                let passes_through = |it: &&usize| !has(phi_writes, block) && !has(writes, **it);
                pending.extend(predecessors[block].iter().filter(passes_through));
            }
        }
    }
    live
}

/// Whether the second function reads a physical register that some block does not declare live, and the first never does that.
pub(super) fn has_new_undeclared(pair: &Pair) -> bool {
    let [ours, theirs] = pair.sides.each_ref().map(|code| {
        let blocks = code.body.blocks.iter().zip(live_ins(pair, code));
        FxHashSet::from_iter(blocks.flat_map(|(block, mut live)| {
            let declared =
                FxHashSet::from_iter(declared_live(block).flat_map(|it| pair.units.of_tuple(it).units()));
            live.retain(|it| pair.units.register(*it).is_some() && !declared.contains(it));
            live
        }))
    });
    !theirs.is_subset(&ours)
}

fn of_unit(sorted: &[(Unit, usize)], unit: Unit) -> &[(Unit, usize)] {
    &sorted[sorted.partition_point(|it| it.0 < unit)..sorted.partition_point(|it| it.0 <= unit)]
}
