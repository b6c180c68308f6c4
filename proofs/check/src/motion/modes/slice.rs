//! The instructions that some others depend on.

use fixedbitset::FixedBitSet;

use crate::motion::code::{Action, Code};
use crate::motion::units::{Span, Unit};

/// Adds to `is_in`, which is by instruction. `order` has the blocks in postorder, and `live` the units that are live into each.
pub(super) fn of(code: &Code, order: &[usize], live: &[Vec<Unit>], mut is_in: Vec<bool>) -> Vec<bool> {
    let (mut needed_at, mut needed) = (vec![Vec::<usize>::new(); code.blocks.len()], FixedBitSet::new());
    let mut has_changed = is_in.contains(&true);
    while std::mem::take(&mut has_changed) {
        for &block in order {
            needed.clear();
            needed
                .extend(code.blocks[block].exit.successors().iter().flat_map(|&it| &needed_at[it]).copied());
            for step in
                code.blocks[block].steps.iter().rev().filter(|it| !matches!(it.action, Action::Clobber(_)))
            {
                for unit in step.results.iter().flat_map(|it| it.units()).map(|it| it as usize) {
                    if needed.contains(unit) {
                        is_in[step.inst] = true;
                        needed.remove(unit);
                    }
                }
                let sources = step
                    .sources
                    .iter()
                    .filter_map(|it| it.span())
                    .filter(|it| is_in[step.inst] && !it.overlaps(Span::EXEC));
                needed.extend(sources.flat_map(Span::units).map(|it| it as usize));
            }
            let now =
                Vec::from_iter(live[block].iter().map(|&it| it as usize).filter(|&it| needed.contains(it)));
            has_changed |= now != std::mem::replace(&mut needed_at[block], now.clone());
        }
    }
    is_in
}
