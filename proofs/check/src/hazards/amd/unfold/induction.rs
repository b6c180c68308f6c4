//! Finds the counters of loops. Once it is open how long a loop runs, following them would only unroll it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::function::{Function, Logic, ScalarOp, VectorOp};
use wavecheck_amd::isa::{Role, code};
use wavecheck_amd::op::{Control, Kind};
use wavecheck_amd::timing::Touch;

use super::super::code::{Code, Line};
use super::knowledge::Register;

/// The most low bits of a counter that are worth following.
pub(super) const PHASE: u32 = 3;

/// A write of an SGPR, and the first of the run of identical writes that it is in.
struct Write {
    at: usize,
    run: usize,
}

#[derive(Default)]
pub(super) struct Loop {
    /// The SGPRs that it adds a constant to, and changes in no other way.
    pub(super) counters: SmallVec<[Register; 4]>,
    /// The low bits that it masks out of some scalar, as to choose a buffer.
    pub(super) phase: u32,
}

#[derive(Default)]
pub(super) struct Loops {
    /// By their backward branches.
    loops: FxHashMap<usize, Loop>,
    /// For each branch that decides whether a loop goes on, that loop.
    exits: FxHashMap<usize, usize>,
}

impl Loops {
    pub(super) fn of(code: &Code) -> Loops {
        let (writes, mut found) = (writes(code), Loops::default());
        // The backward branches that span the instruction, the nearest last.
        let mut open = Vec::<(usize, usize)>::new();
        for (at, line) in code.lines.iter().enumerate().rev() {
            let label = line.label.map(|it| it as usize);
            open.extend(label.map(|head| (head, at)));
            while open.pop_if(|(head, _)| *head > at).is_some() {}
            let Some(&(head, latch)) = open.last() else { continue };
            if let Some(Control::BranchIf { .. }) = line.control() {
                found.exits.extend(label.filter(|&to| to <= head || to > latch).map(|_| (at, latch)));
            } else if let Some(register) = stepped(code, line) {
                let own = &writes[register];
                let inside =
                    &own[own.partition_point(|it| it.at < head)..own.partition_point(|it| it.at <= latch)];
                if inside.first().map(|it| it.run) == inside.last().map(|it| it.run) {
                    found.loops.entry(latch).or_default().counters.push(register);
                }
            } else if let Some(mask @ 1..=PHASE) = line.scalar_constant(Logic::And) {
                found.loops.entry(latch).or_default().phase |= mask | 1;
            }
        }
        found
    }

    pub(super) fn left_by(&self, branch: usize) -> Option<&Loop> {
        self.loops.get(self.exits.get(&branch)?)
    }
}

/// Those of each SGPR, in order.
fn writes(code: &Code) -> Vec<Vec<Write>> {
    let mut writes: Vec<Vec<Write>> = code::SGPRS.map(|_| Vec::new()).collect();
    for (at, line) in code.lines.iter().enumerate() {
        let results = code.reach(line).iter().filter(|it| it.role != Role::Read);
        for register in results.flat_map(|it| it.halves.codes().take_while(|it| code::SGPRS.contains(it))) {
            let own = &mut writes[register as usize];
            let same = own.last().filter(|last| code.lines[last.at].inst == line.inst);
            own.push(Write { at, run: same.map_or(at, |it| it.run) });
        }
    }
    writes
}

/// The SGPR that an instruction adds a constant to.
fn stepped(code: &Code, line: &Line) -> Option<Register> {
    use {ScalarOp::*, VectorOp::*};
    let Kind::Scalar(Function::Vector(AddCarryOut | SubBorrowOut) | Function::Scalar(AddI32 | SubI32)) =
        line.op().kind
    else {
        return None;
    };
    let register = match code.touches(line) {
        [result, source] if result.halves == source.halves => result,
        [both @ Touch { role: Role::ReadWrite, .. }] => both,
        _ => return None,
    };
    Some(register.halves.codes().start).filter(|it| code::SGPRS.contains(it)).map(|it| it as usize)
}
