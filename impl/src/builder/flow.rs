//! Labels and branches, and the blocks that they cut the code into.

use std::rc::Rc;

use cranelift_entity::{EntityRef, PrimaryMap};
use wavecheck_amd::isa::Inst;
use wavecheck_amd::op::Control;
use wavecheck_core::problem::BlockId;

use super::{BuildError, Builder};
use crate::amd::listing::Block;
use crate::values::Label;

#[derive(Default)]
pub(super) struct Flow {
    /// Until the end, a branch holds the index of its label in place of a block.
    blocks: PrimaryMap<BlockId, Block>,
    /// What will be the next block.
    open: Vec<Inst>,
    labels: Vec<(Rc<str>, Option<LabelSite>)>,
}

#[derive(Clone, Copy)]
struct LabelSite {
    block: BlockId,
    /// How many instructions come before it.
    position: usize,
}

/// The finished blocks, and the name of the first label of each that a branch leads to.
pub(super) struct Graph {
    pub(super) blocks: PrimaryMap<BlockId, Block>,
    pub(super) names: Vec<Option<String>>,
}

impl Builder {
    /// A new label, which branches can name before it is placed. The name is for errors and for the
    /// assembly text, and need not be unique.
    pub fn label(&mut self, name: &str) -> Label {
        let label = Label { index: self.flow.labels.len(), name: name.into() };
        self.flow.labels.push((label.name.clone(), None));
        label
    }

    /// Puts a label before the next instruction.
    pub fn place(&mut self, label: &Label) -> Result<(), BuildError> {
        let (flow, position) = (&mut self.flow, self.origins.len());
        if !flow.has(label) {
            return Err(BuildError::Label(label.to_string(), "belongs to another kernel"));
        } else if flow.position(label).is_some() {
            return Err(BuildError::Label(label.to_string(), "is placed twice"));
        }
        if !flow.open.is_empty() {
            flow.close(None, true);
        }
        flow.labels[label.index].1 = Some(LabelSite { block: flow.blocks.next_key(), position });
        self.history.pass_label(position);
        Ok(())
    }
}

impl Flow {
    pub(super) fn has(&self, label: &Label) -> bool {
        self.labels.get(label.index).is_some_and(|(name, _)| Rc::ptr_eq(name, &label.name))
    }

    /// How many instructions come before a label of this kernel, if it is placed.
    pub(super) fn position(&self, label: &Label) -> Option<usize> {
        self.labels[label.index].1.map(|it| it.position)
    }

    #[inline]
    pub(super) fn push(&mut self, inst: &Inst) {
        self.open.push(*inst);
        if inst.opcode.op.ends_program() {
            self.close(None, false);
        }
    }

    pub(super) fn branch(&mut self, inst: Inst, label: &Label) {
        self.close(
            Some((inst, BlockId::new(label.index))),
            inst.opcode.op.control() != Some(Control::Branch),
        );
    }

    fn close(&mut self, branch: Option<(Inst, BlockId)>, goes_on: bool) {
        let successors = goes_on.then(|| BlockId::new(self.blocks.len() + 1)).into_iter().collect();
        self.blocks.push(Block {
            insts: std::mem::take(&mut self.open),
            branches: branch.into_iter().collect(),
            successors,
        });
    }

    pub(super) fn finish(mut self) -> Result<Graph, BuildError> {
        let mut names = vec![None; self.blocks.len() + 1];
        for block in self.blocks.values_mut() {
            for (_, to) in &mut block.branches {
                let (name, place) = &self.labels[to.index()];
                *to = place.ok_or_else(|| BuildError::Label(name.to_string(), "is never placed"))?.block;
                names[to.index()].get_or_insert_with(|| name.to_string());
                block.successors.push(*to);
            }
        }
        let end = self.blocks.next_key();
        if self.blocks.is_empty()
            || !self.open.is_empty()
            || self.blocks.values().any(|it| it.successors.contains(&end))
        {
            return Err(BuildError::NoEnd);
        }
        Ok(Graph { blocks: self.blocks, names })
    }
}
