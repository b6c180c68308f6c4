//! Works around the errata of RDNA 1 and CDNA 2, which `hazards --explain` lists.
//!
//! This is a cautious form of what LLVM's hazard recognizer does. Whatever is pending at the end of a block is
//! settled there.

use cranelift_entity::EntityRef;
use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::isa::{BuildError, Inst, Operand, Port, Role, Special};
use wavecheck_amd::op::Unit;
use wavecheck_amd::timing::{Dependency, Timing, touches};
use wavecheck_core::problem::BlockId;

use super::Options;
use super::listing::{Block, Listing};

/// In bytes from the end of the branch.
const FAULTY_BRANCH_DISTANCE: usize = 4 * 0x3f;
const EXEC: ScalarSet = 3 << Special::ExecLo as u32;

/// A bit for each scalar register, by its operand code.
type ScalarSet = u128;

impl Listing {
    /// A 64-bit shift also reads the register after its amount, so the wave must have that.
    pub(super) fn allocate_past_shift_amounts(&mut self) {
        let granules = self.descriptor.get(Setting::VGPR_GRANULES);
        let allocated = self.descriptor.vector_files(self.options.target)[1].end;
        let is_last = |inst: &Inst| matches!(inst.named(Port::Src0), Some(Operand::Vgpr(amount)) if usize::from(amount) + 1 == allocated);
        let mut all = self.blocks.values().flat_map(|block| &block.insts);
        if all.any(|inst| inst.opcode.op.has_narrow_bus && is_last(inst)) {
            self.descriptor = self.descriptor.with(Setting::VGPR_GRANULES, granules + 1);
            self.vgprs = allocated as u16 + 1;
        }
    }

    /// This must be the last change to the code, since it depends on the lengths of branches.
    pub(super) fn avoid_rdna1_errata(&mut self) -> Result<(), BuildError> {
        let options = self.options;
        let uses = |unit| self.blocks.values().any(|block| block.uses(unit));
        let mixes_memories = uses(Unit::Lds) && uses(Unit::VectorMemory);
        for block in self.blocks.values_mut() {
            let waits = waits_before_overwrites(options, block)?;
            block.insert(&waits);
            let is_accessing = block.uses(Unit::Lds) || block.uses(Unit::VectorMemory);
            if mixes_memories && is_accessing && !block.successors.is_empty() {
                let operands = [Operand::NULL, Operand::Imm(0)];
                block.insts.push(Inst::build(options.target, "s_waitcnt_vscnt", &operands, &[])?);
            }
        }
        // Each `s_nop` only makes branches longer, so this ends.
        while let Some(block) = self.block_with_a_faulty_branch() {
            let nop = Inst::build(options.target, "s_nop", &[Operand::Imm(0)], &[])?;
            self.blocks[BlockId::new(block.index() + 1)].insert(&[(0, nop)]);
        }
        Ok(())
    }

    fn block_with_a_faulty_branch(&self) -> Option<BlockId> {
        let starts = self.block_addresses();
        let is_faulty = |&(id, block): &(BlockId, &Block)| {
            let mut end = starts[id.index() + 1];
            block.branches.iter().rev().any(|(branch, target)| {
                let distance = starts[target.index()].checked_sub(end);
                end -= branch.size();
                distance == Some(FAULTY_BRANCH_DISTANCE)
            })
        };
        self.blocks.iter().find(is_faulty).map(|(id, _)| id)
    }
}

impl Block {
    fn uses(&self, unit: Unit) -> bool {
        self.insts.iter().any(|inst| inst.opcode.op.unit == unit)
    }
}

/// What keeps an instruction from overwriting a scalar register that one of another unit has yet to read.
fn waits_before_overwrites(options: Options, block: &Block) -> Result<Vec<(usize, Inst)>, BuildError> {
    let depctr = |counter| Dependency::wait(options.target, &[(counter, 0)]);
    let idle_move = || Inst::build(options.target, "s_mov_b32", &[Operand::NULL, Operand::Int(0)], &[]);
    let (mut waits, mut unread_by_vmem, mut unread_by_smem) = (Vec::new(), 0, 0);
    for (at, inst) in block.insts.iter().enumerate() {
        let (unit, [reads, writes]) = (inst.opcode.op.unit, scalars(options, inst));
        if matches!(unit, Unit::Scalar | Unit::ScalarMemory) && writes & unread_by_vmem != 0 {
            waits.push((at, depctr(Dependency::MemoryReads)?));
            unread_by_vmem = 0;
        }
        if unit == Unit::Vector && writes & unread_by_smem != 0 {
            waits.push((at, idle_move()?));
            unread_by_smem = 0;
        }
        if unit == Unit::Vector && writes & EXEC != 0 {
            waits.push((at, depctr(Dependency::ScalarWrites)?));
        }
        match unit {
            Unit::VectorMemory | Unit::Lds => unread_by_vmem |= reads | EXEC,
            Unit::ScalarMemory => unread_by_smem |= reads,
            Unit::Vector => unread_by_vmem = 0,
            Unit::Scalar if writes != 0 => unread_by_smem = 0,
            Unit::Scalar | Unit::Export => {}
        }
    }
    if !block.successors.is_empty() {
        let end = block.insts.len();
        waits.extend((unread_by_vmem != 0).then_some((end, depctr(Dependency::MemoryReads)?)));
        waits.extend((unread_by_smem != 0).then_some((end, idle_move()?)));
    }
    Ok(waits)
}

/// The scalar registers that `inst` reads, and those that it writes.
fn scalars(options: Options, inst: &Inst) -> [ScalarSet; 2] {
    let touches = touches(inst, Timing::of(options.target).facts(inst.opcode), options.wave);
    [Role::Write, Role::Read].map(|other_role| {
        let halves = touches.iter().filter(|it| it.role != other_role).map(|it| it.halves);
        let codes = halves.flat_map(|it| it.start..it.end).map(|half| u32::from(half / 2));
        codes.filter_map(|code| ScalarSet::checked_shl(1, code)).fold(0, |set, bit| set | bit)
    })
}

#[cfg(test)]
mod tests {
    use cranelift_entity::PrimaryMap;
    use wavecheck_amd::descriptor::Descriptor;
    use wavecheck_amd::isa::decode;

    use super::*;
    use crate::asm::assemble;

    /// Each block is its instructions, and the block that it may branch to.
    fn worked_around(blocks: &[(&str, Option<usize>)]) -> Listing {
        let options = Options::new("gfx1010".parse().unwrap());
        let Options { target, wave, .. } = options;
        let inst = |text| decode(target, wave, &assemble(target, wave, text).unwrap()).unwrap();
        let descriptor = Descriptor::new(target, wave, [0; 3], 0, 0);
        let mut listing = Listing { options, blocks: PrimaryMap::new(), sgprs: 0, vgprs: 0, descriptor };
        for (index, (text, taken)) in blocks.iter().enumerate() {
            let (taken, next) = (taken.map(BlockId::new), Some(index + 1).filter(|&it| it < blocks.len()));
            listing.blocks.push(Block {
                insts: text.split("; ").map(inst).collect(),
                branches: taken.map(|to| (inst("s_cbranch_scc0 0"), to)).into_iter().collect(),
                successors: taken.into_iter().chain(next.map(BlockId::new)).collect(),
            });
        }
        listing.avoid_rdna1_errata().unwrap();
        listing
    }

    fn mnemonics(listing: &Listing) -> String {
        Vec::from_iter(listing.instructions().unwrap().iter().map(|it| it.opcode.to_string())).join(" ")
    }

    #[test]
    fn a_scalar_register_is_not_overwritten_before_it_is_read() {
        const STORE: &str = "global_store_dword v0, v1, s[2:3]";
        const LOAD: &str = "s_load_dword s4, s[2:3], 0x0";
        for (text, wait) in [
            (format!("{STORE}; s_mov_b32 s3, 0"), Some("s_waitcnt_depctr depctr_vm_vsrc(0)")),
            (format!("{STORE}; s_mov_b32 exec_lo, 0"), Some("s_waitcnt_depctr depctr_vm_vsrc(0)")),
            (format!("{STORE}; s_load_dword s2, s[0:1], 0x0"), Some("s_waitcnt_depctr depctr_vm_vsrc(0)")),
            (format!("{STORE}; s_mov_b32 s4, 0"), None),
            (format!("{STORE}; v_mov_b32 v2, 0; s_mov_b32 s3, 0"), None),
            (format!("{LOAD}; v_readfirstlane_b32 s2, v0"), Some("s_mov_b32 null, 0")),
            (format!("{LOAD}; s_nop 0; v_readfirstlane_b32 s2, v0"), Some("s_mov_b32 null, 0")),
            (format!("{LOAD}; s_mov_b32 s9, 1; v_readfirstlane_b32 s2, v0"), None),
            ("s_mov_b32 s0, exec_lo; v_cmpx_eq_u32 0, v0".into(), Some("s_waitcnt_depctr depctr_sa_sdst(0)")),
        ] {
            let listing = worked_around(&[(&text, None)]);
            let (insts, Options { target, wave, .. }) = (listing.instructions().unwrap(), listing.options);
            let expected = wait.map(|it| decode(target, wave, &assemble(target, wave, it).unwrap()).unwrap());
            let added = (insts.len() > text.split("; ").count()).then(|| insts[insts.len() - 2]);
            let printed = |inst: Inst| inst.printed(target, wave).to_string();
            assert_eq!(added.map(printed), expected.map(printed), "{text}");
        }
    }

    #[test]
    fn a_branch_between_lds_and_vector_memory_gets_a_wait() {
        let lds = ("ds_write_b32 v0, v1; v_nop", Some(1));
        let mixed = worked_around(&[lds, ("global_store_dword v0, v1, s[2:3]", None)]);
        assert_eq!(mnemonics(&mixed), "ds_write_b32 v_nop s_waitcnt_vscnt s_cbranch_scc0 global_store_dword");
        let alike = worked_around(&[lds, ("ds_write_b32 v0, v1", None)]);
        assert_eq!(mnemonics(&alike), "ds_write_b32 v_nop s_cbranch_scc0 ds_write_b32");
    }

    #[test]
    fn no_branch_has_the_offset_0x3f() {
        for (skipped, offset) in [(0x3e, 0x3e), (0x3f, 0x40), (0x40, 0x40)] {
            let body = vec!["v_nop"; skipped].join("; ");
            let listing = worked_around(&[("v_nop", Some(2)), (&body, None), ("s_endpgm", None)]);
            assert_eq!(listing.instructions().unwrap()[1].operand(0), Operand::Imm(offset));
        }
    }
}
