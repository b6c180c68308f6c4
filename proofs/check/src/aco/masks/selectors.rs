//! The masks that select the lanes of each divergent branch and of each discard.

use wavecheck_amd::aco::{Block, Inst, Operand, Program, Role, Temp};
use wavecheck_amd::function::Logic;

use super::bits::whole_source;
use crate::aco::definitions;

/// They come from instruction selection where that dump is at hand, and later passes have kept their names.
/// Elsewhere they are the masks that the code combines with exec.
pub struct Selectors {
    pub(super) blocks: Vec<BlockSelectors>,
    /// Whether any is not from instruction selection.
    pub has_unconfirmed: bool,
}

#[derive(Default)]
pub(super) struct BlockSelectors {
    pub(super) branch: Option<Operand>,
    pub(super) discards: Vec<Discard>,
}

#[derive(Clone, Copy)]
pub(super) struct Discard {
    /// The lanes end just before the instruction with this index, which takes them out of exec.
    pub(super) at: usize,
    /// None for all that are active.
    pub(super) lanes: Option<Operand>,
    /// None if the log does not say whether the lanes go on as helpers.
    pub(super) demotes: Option<bool>,
}

impl Selectors {
    /// `selected` is the same shader before exec masks were inserted.
    pub fn new(program: &Program, selected: Option<&Program>) -> Selectors {
        // Spilling numbers all values anew, which shows in the arguments.
        let arguments =
            |it: &Program| it.insts().next().and_then(|start| start.results.first()).map(|it| it.number);
        let named_alike = selected.filter(|it| arguments(it) == arguments(program));
        let (kept, original) = (definitions(program), named_alike.map(definitions).unwrap_or_default());
        let mut has_unconfirmed = false;
        let mut confirmed = |name: Option<Operand>, in_code: Option<Operand>| {
            let names = std::iter::successors(name.and_then(Operand::temp), |it| {
                same_in_active_lanes(original.get(&it.number)?)
            });
            let kept = names.take(original.len()).find(|it| kept.contains_key(&it.number));
            has_unconfirmed |= kept.is_none() && !matches!(name, Some(Operand::Constant(_)));
            kept.map(Operand::Temp).or(in_code)
        };
        let each = |(index, block): (usize, &Block)| {
            let source = selected.and_then(|it| it.blocks.get(index)).map_or(&[][..], |it| &it.insts);
            let mut discards = discards_in_code(block);
            let asked = Vec::from_iter(source.iter().filter(|it| matches!(it.role, Role::Discard { .. })));
            let asked = if asked.len() == discards.len() { asked } else { Vec::new() };
            for (n, discard) in discards.iter_mut().enumerate() {
                let name = asked.get(n).map(|it| it.operand(0));
                let in_code = discard.lanes.filter(|_| !matches!(name, Some(Operand::Constant(_))));
                discard.lanes = confirmed(name, in_code);
                discard.demotes = asked.get(n).map(|it| it.role == Role::Discard { demotes: true });
            }
            let name = source.last().map(|it| it.operand(0));
            let branch = block.diverges.then(|| confirmed(name, branch_in_code(block))).flatten();
            BlockSelectors { branch, discards }
        };
        let blocks = program.blocks.iter().enumerate().map(each).collect();
        Selectors { blocks, has_unconfirmed }
    }
}

/// The source of a copy, or what is and-ed with exec.
fn same_in_active_lanes(inst: &Inst) -> Option<Temp> {
    match (&inst.role, &inst.operands[..]) {
        (Role::Copy(results), _) if results.len() == 1 => whole_source(&results[0]).temp(),
        (_, [mask, exec]) if inst.logic() == Some(Logic::And) && exec.is_exec() => mask.temp(),
        _ => None,
    }
}

fn branch_in_code(block: &Block) -> Option<Operand> {
    let mut last = block.insts.iter().rev().take_while(|it| it.role != Role::LogicalEnd);
    let narrowing = last.find(|it| it.writes_exec())?;
    match &narrowing.role {
        Role::Copy(results) => narrowing
            .results
            .iter()
            .zip(results)
            .find(|it| Operand::Temp(*it.0).is_exec())
            .map(|it| whole_source(it.1)),
        _ => Some(narrowing.operand(0)),
    }
}

/// Each becomes a change of exec, perhaps changes of saved masks, and an early exit.
fn discards_in_code(block: &Block) -> Vec<Discard> {
    let (mut discards, mut first) = (Vec::new(), 0);
    for (exit, _) in block.insts.iter().enumerate().filter(|it| it.1.role == Role::ExitEarly) {
        let at = (first..exit).rfind(|&at| block.insts[at].writes_exec()).unwrap_or(exit);
        let clears_exec = block.insts[at].operand(0) == Operand::Constant(0);
        let removal = block.insts[first..=at].iter().rfind(|it| it.logic() == Some(Logic::AndNotSecond));
        let lanes = removal.map(|it| it.operand(1)).filter(|it| !clears_exec && !it.is_exec());
        discards.push(Discard { at, lanes, demotes: None });
        first = exit + 1;
    }
    discards
}
