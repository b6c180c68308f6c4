//! Checks a hint's claim that some virtual registers are flags: masks that have every lane or none.
//!
//! LLVM's structured control flow has paths that only such a flag rules out. Its allocator knows that
//! some values are undefined on those, which MIR does not show, so the checker must follow the flag.

use wavecheck_amd::banks::{DWORD, File, VCC};
use wavecheck_amd::function::Logic;
use wavecheck_amd::machine::{Body, Flags, Inst, Operand, Register, Role};

/// For each block, whether `vcc` has all active lanes or none at its end. None unless all of `flags` are flags.
pub(super) fn verify(body: &Body, flags: &[bool]) -> Option<Vec<bool>> {
    let leaves_flag = |insts| leave_flag_in_vcc(body, flags, insts);
    let blocks = body.blocks.iter().map(|block| leaves_flag(&body.insts[block.insts.clone()]));
    refuted(body, flags).next().is_none().then(|| blocks.collect())
}

/// Those of `flags` to which some instruction may give another value, even if all of `flags` hold 0 or -1 before it.
pub(crate) fn refuted(body: &Body, flags: &[bool]) -> impl Iterator<Item = u32> {
    body.insts.iter().flat_map(move |inst| {
        let operands = body.operands(inst);
        let gives_flag = matches!(inst.role(), Role::Copy | Role::Undefine | Role::Bitwise { .. })
            && operands.iter().filter(|it| it.is_explicit()).all(|it| is_flag(flags, it));
        let results =
            operands.iter().filter(move |it| it.has(Flags::DEF) && !(gives_flag && it.is_explicit()));
        results
            .filter_map(Operand::virtual_number)
            .filter(|&number| flags.get(number as usize) == Some(&true))
    })
}

fn is_flag(flags: &[bool], operand: &Operand) -> bool {
    match operand.register().map(|it| it.register) {
        Some(Register::Virtual { number, part: None }) => flags.get(number as usize) == Some(&true),
        _ => matches!(operand.immediate(), Some(0 | -1)),
    }
}

fn leave_flag_in_vcc(body: &Body, flags: &[bool], insts: &[Inst]) -> bool {
    let is_vcc = |operand: &Operand| {
        operand.tuple().is_some_and(|it| it.file == File::Scalar && it.bytes.end() > VCC * DWORD)
    };
    let writes = |inst: &&Inst| {
        body.operands(inst).iter().any(|it| it.has(Flags::DEF) && (is_vcc(it) || it.is_exec()))
    };
    insts.iter().rfind(writes).is_some_and(|inst| match (inst.role(), body.operands(inst)) {
        (Role::Bitwise { function: Logic::And | Logic::AndNotSecond, .. }, [result, exec, flag, ..]) => {
            is_vcc(result) && exec.is_exec() && is_flag(flags, flag)
        }
        _ => false,
    })
}
