//! Finds the steps of loop counters. A counter never comes back to a value, so following it would only unroll its loop.

use fixedbitset::FixedBitSet;
use wavecheck_amd::function::{Function, ScalarOp, VectorOp};
use wavecheck_amd::isa::{Inst, Role, code};
use wavecheck_amd::op::{Kind, Unit};
use wavecheck_amd::timing::Touch;

use super::super::code::{Code, Line};

/// A write of an SGPR, and the first of the run of identical writes that it is in.
struct Write {
    at: usize,
    run: usize,
}

/// The instructions that add a constant to an SGPR, in a loop that changes it in no other way.
pub(super) fn steps(code: &Code) -> FixedBitSet {
    let mut writes: Vec<Vec<Write>> = code::SGPRS.map(|_| Vec::new()).collect();
    for (at, line) in code.lines.iter().enumerate() {
        let results = code.reach(line).iter().filter(|it| it.role != Role::Read);
        for register in results.flat_map(|it| it.halves.codes().take_while(|it| code::SGPRS.contains(it))) {
            let own = &mut writes[register as usize];
            let same = own.last().filter(|last| code.lines[last.at].inst == line.inst);
            own.push(Write { at, run: same.map_or(at, |it| it.run) });
        }
    }
    // The backward branches that span the instruction, the nearest last.
    let (mut loops, mut steps) = (Vec::<(usize, usize)>::new(), FixedBitSet::with_capacity(code.lines.len()));
    for (at, line) in code.lines.iter().enumerate().rev() {
        loops.extend(line.label.map(|head| (head as usize, at)));
        while loops.pop_if(|(head, _)| *head > at).is_some() {}
        if let Some((&(head, latch), register)) = loops.last().zip(stepped(code, line)) {
            let own = &writes[register];
            let inside =
                &own[own.partition_point(|it| it.at < head)..own.partition_point(|it| it.at <= latch)];
            steps.set(at, inside.first().map(|it| it.run) == inside.last().map(|it| it.run));
        }
    }
    steps
}

/// The SGPR that an instruction adds a constant to.
fn stepped(code: &Code, line: &Line) -> Option<usize> {
    let is_sum = |inst: &Inst| {
        use {ScalarOp::*, VectorOp::*};
        matches!(
            inst.opcode.op.kind,
            Kind::Scalar(Function::Vector(AddCarryOut | SubBorrowOut) | Function::Scalar(AddI32 | SubI32))
        )
    };
    (line.op().unit == Unit::Scalar && is_sum(&line.inst)).then_some(())?;
    let register = match code.touches(line) {
        [result, source] if result.halves == source.halves => result,
        [both @ Touch { role: Role::ReadWrite, .. }] => both,
        _ => return None,
    };
    Some(register.halves.codes().start).filter(|it| code::SGPRS.contains(it)).map(|it| it as usize)
}
