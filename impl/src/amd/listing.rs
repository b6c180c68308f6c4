//! Machine instructions with their registers, in blocks.

use std::fmt;

use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;
use wavecheck_amd::banks::File;
use wavecheck_amd::descriptor::{Descriptor, Setting};
use wavecheck_amd::isa::{BuildError, Inst, Operand};
use wavecheck_core::problem::{Allocation, BlockId, Edit};

use super::edits::{lower_edit, set_up_scratch};
use super::shorten::shortened;
use super::{Options, Selected};
use crate::encode::{EncodeError, branch_offset, encode};
use crate::selected::Emitted;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmitError {
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    Encode(#[from] EncodeError),
    #[error("the target has no instruction that does {0:?}")]
    Edit(Edit),
    #[error("the code is too long for its branches to span")]
    BranchTooFar,
}

pub struct Listing {
    pub options: Options,
    pub blocks: PrimaryMap<BlockId, Block>,
    pub sgprs: u16,
    /// With any AGPRs.
    pub vgprs: u16,
    pub descriptor: Descriptor,
}

#[derive(Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    /// What follows them, each with the block that it goes to. Their offsets are not filled in.
    pub branches: SmallVec<[(Inst, BlockId); 2]>,
    pub successors: SmallVec<[BlockId; 2]>,
}

impl Block {
    pub fn with_branches(&self) -> impl Iterator<Item = &Inst> {
        self.insts.iter().chain(self.branches.iter().map(|(inst, _)| inst))
    }

    /// Puts each before the instruction of that index, or last if there is none. They must be in order.
    pub(super) fn insert(&mut self, added: &[(usize, Inst)]) {
        let mut end = self.insts.len();
        self.insts.extend(added.iter().map(|(_, inst)| inst));
        for (earlier, &(at, inst)) in added.iter().enumerate().rev() {
            let at = at.min(end);
            self.insts.copy_within(at..end, at + earlier + 1);
            (self.insts[at + earlier], end) = (inst, at);
        }
    }
}

impl Listing {
    /// `allocation` must be a valid one of the problem of `selected`.
    pub fn new(selected: &Selected, allocation: &Allocation) -> Result<Listing, EmitError> {
        let (options, problem) = (selected.options, &selected.problem);
        let used = allocation.used_registers(problem);
        let [sgprs, vgprs, agprs] = [File::Scalar, File::Vector, File::Accumulator]
            .map(|file| problem.banks[file.bank()].size_with(&used[file.bank()]));
        let descriptor = Descriptor::new(
            options.target,
            options.wave,
            [sgprs, vgprs, agprs],
            selected.shared_bytes,
            allocation.slot_bytes[File::Vector.bank()],
        );
        let vgprs = options.target.vector_registers(vgprs, agprs);
        let mut listing = Listing { options, blocks: PrimaryMap::new(), sgprs, vgprs, descriptor };
        for (id, block) in &problem.blocks {
            let sets_up = id.index() == 0 && descriptor.has(Setting::FLAT_SCRATCH_INIT);
            let mut insts = if sets_up { set_up_scratch(options.target)? } else { Vec::new() };
            selected.for_each_emitted(allocation, block.insts(), |emitted| {
                match emitted {
                    Emitted::Inst(template, location) => {
                        let placed = template.placed(options.target, location)?;
                        insts.push(shortened(&placed, options).unwrap_or(placed));
                    }
                    Emitted::Edit(edit) => insts.extend(lower_edit(options, edit)?),
                }
                Ok::<_, EmitError>(())
            })?;
            let mut branches = SmallVec::new();
            if let [taken, _] = block.successors[..] {
                branches.extend(insts.pop().map(|branch| (branch, taken)));
            }
            if let Some(&next) = block.successors.last().filter(|next| next.index() != id.index() + 1) {
                branches.push((Inst::build(options.target, "s_branch", &[Operand::Imm(0)], &[])?, next));
            }
            listing.blocks.push(Block { insts, branches, successors: block.successors.clone() });
        }
        Ok(listing)
    }

    /// All the instructions in order, with the offsets of the branches filled in.
    pub fn instructions(&self) -> Result<Vec<Inst>, EmitError> {
        let mut all = Vec::new();
        self.visit(|insts| {
            all.extend(insts);
            Ok(())
        })?;
        Ok(all)
    }

    pub fn assemble(&self) -> Result<Vec<u8>, EmitError> {
        let mut code = Vec::with_capacity(self.blocks.values().map(|block| 8 * block.insts.len()).sum());
        self.visit(|insts| insts.iter().try_for_each(|inst| encode(inst, self.options.wave, &mut code)))?;
        Ok(code)
    }

    /// Where each block starts, and where the last one ends.
    pub(super) fn block_addresses(&self) -> Vec<usize> {
        let mut starts = vec![0];
        for (at, block) in self.blocks.values().enumerate() {
            starts.push(starts[at] + block.with_branches().map(Inst::size).sum::<usize>());
        }
        starts
    }

    fn visit(&self, mut each: impl FnMut(&[Inst]) -> Result<(), EncodeError>) -> Result<(), EmitError> {
        // Only branches need addresses.
        let has_branches = self.blocks.values().any(|block| !block.branches.is_empty());
        let starts = if has_branches { self.block_addresses() } else { Vec::new() };
        for (id, block) in &self.blocks {
            each(&block.insts)?;
            for (at, &(mut branch, target)) in block.branches.iter().enumerate() {
                let later: usize = block.branches[at + 1..].iter().map(|(inst, _)| inst.size()).sum();
                let (words, reaches) =
                    branch_offset((starts[id.index() + 1] - later) as u64, starts[target.index()] as u64);
                reaches.then_some(()).ok_or(EmitError::BranchTooFar)?;
                branch.set_operand(0, Operand::Imm(words as i32))?;
                each(&[branch])?;
            }
        }
        Ok(())
    }
}

/// As assembly text.
impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { target, wave, .. } = self.options;
        for (id, block) in &self.blocks {
            writeln!(out, "{id}:")?;
            block.insts.iter().try_for_each(|inst| writeln!(out, "  {}", inst.printed(target, wave)))?;
            block.branches.iter().try_for_each(|(branch, to)| writeln!(out, "  {} {to}", branch.opcode))?;
        }
        Ok(())
    }
}
