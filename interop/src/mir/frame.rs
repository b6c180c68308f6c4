//! The registers and stack objects that a function starts with, or sets aside for later passes.

use wavecheck_amd::banks::File;

use super::body::Inst;
use super::module::Function;
use super::opcode::Role;
use super::register::{Physical, Tuple};

/// Frame lowering takes these SGPRs in a called function, the second if it realigns the stack. It also
/// saves them for the caller.
pub(super) const FRAME_POINTER: u16 = 33;
pub(super) const BASE_POINTER: u16 = 34;

impl Function<'_> {
    /// The general registers that are live into the entry.
    pub(super) fn arguments(&self) -> impl Iterator<Item = Tuple> {
        self.body.blocks[0].live_ins.iter().filter_map(|(register, _)| register.tuple())
    }

    /// The general registers that `key` under `machineFunctionInfo` names.
    fn info_tuple(&self, key: &str) -> Option<Tuple> {
        Physical::parse(self.info(key)?.strip_prefix('$')?)?.tuple()
    }

    pub(super) fn frame_pointer(&self) -> Option<Tuple> {
        self.info_tuple("frameOffsetReg")
    }

    /// Where the allocator may save exec, to turn every lane on for copies of its own.
    pub(super) fn exec_copy(&self) -> Option<Tuple> {
        self.info_tuple("sgprForEXECCopy")
    }

    /// The reserved registers that hold something from the start, and that code may therefore read.
    pub(super) fn stack_registers(&self) -> impl Iterator<Item = Tuple> {
        ["stackPtrOffsetReg", "scratchRSrcReg"].into_iter().filter_map(|key| self.info_tuple(key))
    }

    /// The registers that later passes count on having.
    pub(super) fn reserved(&self) -> impl Iterator<Item = Tuple> {
        let scratch = ["longBranchReservedReg", "vgprForAGPRCopy"].map(|key| self.info_tuple(key));
        let base = (!self.is_entry()).then(|| Tuple::sgpr(BASE_POINTER));
        [self.frame_pointer(), self.exec_copy(), base]
            .into_iter()
            .chain(scratch)
            .flatten()
            .chain(self.stack_registers())
    }

    pub(super) fn is_stack_register(&self, tuple: Tuple) -> bool {
        self.stack_register_with(tuple).is_some()
    }

    /// The one of [`Function::stack_registers`] that `tuple` is, or is a part of.
    pub(super) fn stack_register_with(&self, tuple: Tuple) -> Option<Tuple> {
        self.stack.iter().copied().find(|it| tuple.file == File::Scalar && it.bytes.contains(tuple.bytes))
    }

    /// Whether `register` is part of one of [`Function::stack_registers`], which a kernel has no more use for
    /// from `line` of the block at `position` on. Under a cap, LLVM sets those aside for copies of exec as well.
    pub(super) fn is_done_with_stack_register(&self, register: Tuple, position: usize, line: usize) -> bool {
        let Some(whole) = self.stack_register_with(register).filter(|_| self.is_entry()) else {
            return false;
        };
        let is_descriptor = self.info_tuple("scratchRSrcReg") == Some(whole);
        // A kernel's spills name the stack pointer, but frame lowering gives them plain offsets.
        let needs_it = |inst: &Inst| {
            let names_it = || self.body.operands(inst).iter().any(|it| it.tuple() == Some(whole));
            inst.opcode.contains("CALL")
                || is_descriptor && inst.text.contains("addrspace 5")
                || !matches!(inst.role, Role::Spill | Role::Reload) && names_it()
        };
        let blocks = &self.body.blocks;
        let (mut pending, mut is_seen) = (vec![(position, line)], vec![false; blocks.len()]);
        while let Some((at, start)) = pending.pop() {
            if self.body.insts[start..blocks[at].insts.end].iter().any(needs_it) {
                return false;
            }
            let unseen =
                blocks[at].successors.iter().filter(|&&next| !std::mem::replace(&mut is_seen[next], true));
            pending.extend(unseen.map(|&next| (next, blocks[next].insts.start)));
        }
        true
    }

    /// The VGPRs that are set aside for values of the whole wave.
    pub(super) fn whole_wave_registers(&self) -> Vec<Tuple> {
        let names = self
            .field(&["machineFunctionInfo", "wwmReservedRegs"])
            .into_iter()
            .flat_map(|field| field.text.split(['\'', '$']));
        names.filter_map(|name| Physical::parse(name)?.tuple()).collect()
    }

    pub(super) fn fixed_stack_offset(&self, number: u32) -> Option<&str> {
        let mut records = self.field(&["fixedStack"])?.records();
        records.find(|record| record.get("id").and_then(|id| id.parse().ok()) == Some(number))?.get("offset")
    }
}
