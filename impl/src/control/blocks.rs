//! The blocks of a problem that is being built, and the edges between them.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};
use wavecheck_core::problem::{BlockId, Decision, Problem};

/// A block that may not have been made yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Label(u32);
entity_impl!(Label);

/// Where the wave goes from a block.
#[derive(Clone, Copy)]
pub(crate) enum Branch {
    Jump(Label),
    OnExec { empty: Label, running: Label },
    OnFlag { clear: Label, set: Label },
    End,
}

impl Branch {
    pub(crate) fn decision(self) -> Decision {
        if let Branch::OnExec { .. } = self { Decision::FirstIfNoLaneRuns } else { Decision::Opaque }
    }
}

#[derive(Default)]
pub(crate) struct Blocks {
    labels: PrimaryMap<Label, BlockId>,
    /// For each block, the wave's edges and the lanes'.
    edges: Vec<[SmallVec<[Label; 2]>; 2]>,
}

impl Blocks {
    pub(crate) fn label(&mut self) -> Label {
        self.labels.push(BlockId::new(0))
    }

    /// Ends the open block, whose last instruction is `branch`, and opens the one that `next` names.
    pub(crate) fn end(&mut self, problem: &mut Problem, branch: Branch, lanes: &[Label], next: Label) {
        let wave = match branch {
            Branch::Jump(to) => smallvec![to],
            Branch::OnExec { empty: first, running: second }
            | Branch::OnFlag { clear: first, set: second } => smallvec![first, second],
            Branch::End => smallvec![],
        };
        self.labels[next] = BlockId::new(problem.end_block().index() + 1);
        self.edges.push([wave, lanes.into()]);
    }

    /// Gives the problem's blocks their edges, once all are made.
    pub(crate) fn connect(self, problem: &mut Problem) {
        for (block, edges) in problem.blocks.values_mut().zip(self.edges) {
            [block.successors, block.lane_successors] =
                edges.map(|labels| labels.into_iter().map(|label| self.labels[label]).collect());
        }
    }
}
