//! The linear edges that are left in the final code.
//!
//! ACO removes the branch over a short block, which then runs with an empty exec, and joins a block that no lane runs
//! to its neighbour. So where only one edge is left, it is not known at which instruction the next block starts.

use wavecheck_amd::aco::{EXEC, Operand, Program, Role, Temp};

use super::code::Instruction;

pub(super) struct Flow {
    pub(super) predecessors: Vec<Vec<usize>>,
    pub(super) successors: Vec<Vec<usize>>,
    has_label: Vec<bool>,
}

impl Flow {
    pub(super) fn new(program: &Program, labels: &[usize], code: &[Vec<Instruction>]) -> Flow {
        let count = program.blocks.len();
        let has_label = (0..count).map(|it| labels.binary_search(&it).is_ok()).collect();
        let mut flow =
            Flow { predecessors: vec![Vec::new(); count], successors: vec![Vec::new(); count], has_label };
        for (from, block) in program.blocks.iter().enumerate() {
            if from > 0 && flow.predecessors[from].is_empty() {
                continue;
            }
            let skipping = flow.removed_skip(program, from, code);
            for &to in block.linear.successors.iter().filter(|&&to| Some(to) != skipping) {
                flow.successors[from].push(to);
                flow.predecessors[to].push(from);
            }
        }
        flow
    }

    /// Where the block was to go with an empty exec, if the final code has no such branch and needs none.
    fn removed_skip(&self, program: &Program, from: usize, code: &[Vec<Instruction>]) -> Option<usize> {
        let block = &program.blocks[from];
        let branch = block.insts.last().filter(|it| it.operand(0).is_exec())?;
        let Role::Branch { if_zero: Some(skip), is_never_taken } = branch.role else { return None };
        let [next, _] = block.linear.successors[..] else { return None };
        let [join] = program.blocks.get(skip).filter(|_| skip != next)?.linear.successors[..] else {
            return None;
        };
        let host = (0..=from).rfind(|&it| self.has_label[it])?;
        let exits = program.blocks[host]
            .insts
            .iter()
            .filter(|it| it.role == Role::ExitEarly && it.operand(0).is_exec());
        let has_branch =
            code[host].iter().filter(|it| it.is_branch() && it.reads(EXEC)).count() > exits.count();
        let is_in_place = |(_, result, operand): (_, Temp, Operand)| {
            operand == Operand::Undefined || operand.temp().is_some_and(|it| it.offset == result.offset)
        };
        let needs_no_copy = program.incoming([skip, join], Role::LinearPhi).all(is_in_place);
        let skips_nothing = !self.has_label[next] && program.blocks[next].linear.successors == [join];
        let is_removed = !self.has_label[skip] && (!has_branch || skips_nothing);
        (is_removed && (needs_no_copy || is_never_taken)).then_some(skip)
    }

    /// The one block that leads to this one, if there is only one. Its phis are then plain copies.
    pub(super) fn only_predecessor(&self, block: usize) -> Option<usize> {
        if let [from] = self.predecessors[block][..] { Some(from).filter(|&from| from < block) } else { None }
    }

    /// The blocks whose instructions may stand under this one's label, in order.
    pub(super) fn joined(&self, block: usize) -> Vec<usize> {
        let is_joined = |it: &usize| !self.has_label[*it];
        let is_chain =
            |from: usize, to: usize| self.successors[from] == [to] && self.only_predecessor(to) == Some(from);
        let before = std::iter::successors(Some(block), |&to| {
            self.only_predecessor(to).filter(|&from| is_chain(from, to))
        });
        let after = std::iter::successors(Some(block), |&from| {
            self.successors[from].first().copied().filter(|&to| is_chain(from, to))
        });
        let mut all = Vec::from_iter(before.skip(1).take_while(is_joined));
        all.reverse();
        all.into_iter().chain([block]).chain(after.skip(1).take_while(is_joined)).collect()
    }
}
