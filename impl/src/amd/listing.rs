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
use crate::selected::Piece;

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
            selected.pieces(allocation, block.insts(), |piece| {
                match piece {
                    Piece::Placed(template, location) => {
                        let placed = template.placed(options.target, &location)?;
                        insts.push(shortened(&placed, options).unwrap_or(placed));
                    }
                    Piece::Edit(edit) => insts.extend(lower_edit(options, edit)?),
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
        let size = |block: &Block| block.with_branches().map(Inst::size).sum::<usize>();
        let starts: Vec<usize> = self
            .blocks
            .values()
            .scan(0, |at, block| Some(std::mem::replace(at, *at + size(block))))
            .collect();
        let mut all = Vec::new();
        for (block, start) in self.blocks.values().zip(&starts) {
            all.extend(&block.insts);
            let mut end = start + block.insts.iter().map(Inst::size).sum::<usize>();
            for (branch, target) in &block.branches {
                end += branch.size();
                let (words, reaches) = branch_offset(end as u64, starts[target.index()] as u64);
                reaches.then_some(()).ok_or(EmitError::BranchTooFar)?;
                let mut branch = *branch;
                branch.set_operand(0, Operand::Imm(words as i32))?;
                all.push(branch);
            }
        }
        Ok(all)
    }

    pub fn assemble(&self) -> Result<Vec<u8>, EmitError> {
        let mut code = Vec::new();
        self.instructions()?.iter().try_for_each(|inst| encode(inst, self.options.wave, &mut code))?;
        Ok(code)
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
