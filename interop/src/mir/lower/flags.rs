//! Finds the branches on `vcc` that test a flag: a mask that has every lane or none.
//!
//! LLVM's structured control flow has paths that only such a flag rules out. Its allocator knows that
//! some values are undefined on those, which MIR does not show, so the checker must follow the flag.

use rustc_hash::FxHashSet;
use wavecheck_amd::banks::{DWORD, File, VCC};
use wavecheck_amd::exec::Form;

use crate::mir::body::{Body, Flags, Inst, Operand, Register};
use crate::mir::opcode::Role;

/// The virtual registers that may hold something else than 0 or -1.
pub(super) struct FlagRegisters(FxHashSet<u32>);

impl FlagRegisters {
    pub(super) fn of(body: &Body) -> FlagRegisters {
        let mut flags = FlagRegisters(FxHashSet::default());
        loop {
            let count = flags.0.len();
            for inst in &body.insts {
                let mut sources = body.operands(inst).iter().skip(1).filter(|it| it.is_explicit());
                let keeps = matches!(inst.role, Role::Copy | Role::Undefine | Role::Bitwise { .. })
                    && sources.all(|it| flags.is_flag(it));
                let results = body.registers(inst).filter(|it| it.flags.contains(Flags::DEF));
                flags.0.extend(results.filter_map(|it| match it.register {
                    Register::Virtual { number, part } if !keeps || part.is_some() => Some(number),
                    _ => None,
                }));
            }
            if flags.0.len() == count {
                return flags;
            }
        }
    }

    fn is_flag(&self, operand: &Operand) -> bool {
        match operand.register().map(|it| it.register) {
            Some(Register::Virtual { number, part: None }) => !self.0.contains(&number),
            _ => matches!(operand.text, "0" | "-1"),
        }
    }

    /// Whether `vcc` has all running lanes or none after these instructions.
    pub(super) fn leave_one_in_vcc(&self, body: &Body, insts: &[Inst]) -> bool {
        let is_vcc = |operand: &Operand| {
            operand.tuple().is_some_and(|it| it.file == File::Scalar && it.bytes.offset >= VCC * DWORD)
        };
        let writes = |inst: &&Inst| {
            let mut operands = body.operands(inst).iter().filter(|it| is_vcc(it) || it.is_exec());
            operands.any(|it| it.register().is_some_and(|it| it.flags.contains(Flags::DEF)))
        };
        insts.iter().rfind(writes).is_some_and(|inst| match (inst.role, body.operands(inst)) {
            (Role::Bitwise { function: Form::And | Form::AndNotSecond, .. }, [result, exec, flag, ..]) => {
                is_vcc(result) && exec.is_exec() && self.is_flag(flag)
            }
            _ => false,
        })
    }
}
