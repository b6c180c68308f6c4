//! The final code, block by block, with the registers that each instruction reads and writes.

use std::ops::Range;

use wavecheck_amd::aco::{EXEC, FinalCode, M0, NULL, Program, SCC, VCC};
use wavecheck_amd::exec::prepare::action_of;
use wavecheck_amd::exec::step::{self, Action};
use wavecheck_amd::function::{Function, Width};
use wavecheck_amd::isa::{Inst, Operand, Role, Special};
use wavecheck_amd::op::{Control, Kind, Op, Tested};
use wavecheck_amd::target::Target;
use wavecheck_amd::timing::{Timing, touches};
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::source::Span;

/// An instruction, or half of a dual one. Registers have ACO's numbers.
pub(super) struct Instruction {
    pub(super) span: Span,
    pub(super) op: Op,
    pub(super) action: Option<Action>,
    pub(super) reads: Vec<Range<u16>>,
    /// The main result comes first.
    pub(super) writes: Vec<Range<u16>>,
    /// It is the second half, which reads what was there before the first.
    pub(super) is_paired: bool,
}

/// ACO's number for a register that the model has this number for.
pub(super) fn renumbered(register: usize) -> u16 {
    match register {
        step::M0 => M0,
        step::SCC => SCC,
        _ if register == Special::Null as usize => NULL,
        _ => register as u16,
    }
}

impl Instruction {
    fn new(inst: Inst, span: Span, target: Target, wave: WaveSize) -> Instruction {
        let (op, mask) = (inst.opcode.op, |first: u16| first..first + wave.lanes() as u16 / 32);
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for touch in touches(&inst, Timing::of(target).facts(inst.opcode), wave) {
            let codes = touch.halves.codes();
            let first = renumbered(codes.start as usize);
            let registers = Some(first..first + codes.len() as u16).filter(|_| first != NULL);
            reads.extend(
                registers
                    .clone()
                    .filter(|_| touch.role != Role::Write && !(touch.is_implicit && first == EXEC)),
            );
            writes.extend(registers.filter(|_| touch.role != Role::Read));
        }
        let reads_scc = op.reads().scc || inst.operands().any(|it| it == Operand::Special(Special::Scc));
        reads.extend(reads_scc.then_some(SCC..SCC + 1));
        reads.extend(matches!(op.kind, Kind::SaveExec(_)).then(|| mask(EXEC)));
        reads.extend(op.reads().m0.then_some(M0..M0 + 1));
        writes.extend(op.writes().scc.then_some(SCC..SCC + 1));
        if let Some(Control::BranchIf { tested, .. }) = op.control() {
            reads = vec![match tested {
                Tested::Scc => SCC..SCC + 1,
                Tested::Vcc => mask(VCC),
                Tested::Exec => mask(EXEC),
            }];
        }
        Instruction { span, op, action: action_of(inst, target, wave, 0), reads, writes, is_paired: false }
    }

    pub(super) fn reads(&self, register: u16) -> bool {
        self.reads.iter().any(|it| it.contains(&register))
    }

    pub(super) fn writes(&self, register: u16) -> bool {
        self.written().any(|it| it == register)
    }

    pub(super) fn written(&self) -> impl Iterator<Item = u16> {
        self.writes.iter().flat_map(Range::clone)
    }

    pub(super) fn is_branch(&self) -> bool {
        matches!(self.op.control(), Some(Control::BranchIf { .. }))
    }
}

/// The instructions under each block's label.
pub(super) fn by_block(program: &Program, code: &FinalCode) -> Vec<Vec<Instruction>> {
    let new = |inst, span| Instruction::new(inst, span, code.target, program.wave());
    let mut blocks = Vec::from_iter(program.blocks.iter().map(|_| Vec::new()));
    // The blocks that are added at the end only end the wave.
    for emitted in code.insts.iter().filter(|it| it.block < program.blocks.len()) {
        let (block, span) = (emitted.block, emitted.span);
        let breaks = code.labels.iter().copied().rfind(|&it| it < block);
        if let Some([x, y]) = emitted.inst.halves() {
            blocks[block].extend([new(x, span), Instruction { is_paired: true, ..new(y, span) }]);
        } else if let Some(([removal, restore], breaks)) = merged_break(emitted.inst, code.target).zip(breaks)
        {
            blocks[breaks].push(new(removal, span));
            blocks[block].push(new(restore, span));
        } else {
            blocks[block].push(new(emitted.inst, span));
        }
    }

    blocks
}

/// ACO makes one `s_andn2_wrexec` of a break's update of the loop's mask and the next block's copy of that to exec.
fn merged_break(inst: Inst, target: Target) -> Option<[Inst; 2]> {
    let Kind::WriteExec(function @ Function::ScalarLogic(_, width @ (Width::B32 | Width::B64))) =
        inst.opcode.op.kind
    else {
        return None;
    };
    let build = |function, operands: &[Operand]| {
        let mut rows = target.table().rows().filter(|row| row.op.kind == Kind::Scalar(function));
        rows.find_map(|row| Inst::new(row, operands).ok())
    };
    let [mask, source] = [0, 1].map(|n| inst.operand(n));
    Some([
        build(function, &[mask, source, Operand::EXEC])?,
        build(Function::copy(width), &[Operand::EXEC, mask])?,
    ])
}
