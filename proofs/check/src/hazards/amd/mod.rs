//! Missing waits in the code of one function for an AMD GPU.

mod counters;
mod wait_states;

use smallvec::{SmallVec, smallvec};
use wavecheck_amd::function::{Function, VectorOp};
use wavecheck_amd::isa::{self, Inst, Operand, Port, Type};
use wavecheck_amd::op::{Control, Kind};
use wavecheck_amd::target::Target;
use wavecheck_amd::timing::{Facts, Timing, Touch, counts_in_a_register, touches};
use wavecheck_core::lanes::WaveSize;

use super::graph::{Graph, Transfer};
use super::{Findings, Place};

struct Code {
    timing: &'static Timing,
    target: Target,
    wave: WaveSize,
    lines: Vec<Line>,
    graph: Graph,
}

struct Line {
    offset: usize,
    inst: Inst,
    facts: &'static Facts,
    leaves: Leaves,
}

impl Line {
    fn control(&self) -> Option<Control> {
        self.inst.opcode.op.control()
    }
}

/// How an instruction hands over to code that is not here.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leaves {
    Not,
    /// A function that is called waits for everything first.
    ByCall,
    ToUnknown,
}

/// Checks a function that starts with nothing in flight.
pub fn check(target: Target, wave: WaveSize, bytes: &[u8]) -> Findings {
    let (timing, mut findings) = (Timing::of(target), Findings::default());
    let (mut lines, mut offset, mut gaps) = (Vec::with_capacity(bytes.len() / 6), 0, Vec::new());
    while offset < bytes.len() {
        match isa::decode(target, wave, &bytes[offset..]) {
            Ok(inst) => {
                if counts_in_a_register(&inst) {
                    findings.undecided.push((offset, "a wait takes its count from a register".to_owned()));
                }
                lines.push(Line { offset, inst, facts: timing.facts(inst.opcode), leaves: Leaves::Not });
                offset += inst.size();
            }
            Err(error) => {
                gaps.push((lines.len(), offset, error));
                offset += 4;
            }
        }
    }
    let transfers: Vec<Transfer> = (0..lines.len())
        .filter_map(|at| Some((at, successors(&mut lines, at, bytes.len(), &mut findings)?)))
        .collect();
    gaps.dedup_by_key(|gap| gap.0);
    let reached = gaps.into_iter().find(|&(next, ..)| is_gap_reached(&lines[..next], &transfers));
    findings.undecided.extend(reached.map(|(_, offset, error)| (offset, error.to_string())));
    findings.instructions = lines.len();

    let code = Code { timing, target, wave, graph: Graph::new(lines.len(), &transfers), lines };
    counters::check(&code, &mut findings);
    wait_states::check(&code, &mut findings);
    findings.hazards.sort_by_key(|it| it.second.offset);
    findings
}

/// Whether a path leads to the words after `before`, which are no instruction. What follows the end of a
/// path, after any padding, may be data.
fn is_gap_reached(before: &[Line], transfers: &[Transfer]) -> bool {
    let nops = before.iter().rev().take_while(|it| it.inst.opcode.op.kind == Kind::Nop).count();
    let padding = before.len() - nops..before.len();
    let falls_in = transfers
        .binary_search_by_key(&padding.start.wrapping_sub(1), |it| it.0)
        .map_or(true, |at| transfers[at].1.contains(&padding.start));
    falls_in || nops > 0 && transfers.iter().flat_map(|it| &it.1).any(|to| padding.contains(to))
}

/// None if the next instruction follows, and no other.
fn successors(
    lines: &mut [Line],
    at: usize,
    size: usize,
    findings: &mut Findings,
) -> Option<SmallVec<[usize; 2]>> {
    let (Line { offset, inst, .. }, next) = (&lines[at], (at + 1 < lines.len()).then_some(at + 1));
    let (control, offset, end) = (inst.opcode.op.control()?, *offset, (offset + inst.size()) as u64);
    let label =
        inst.opcode.position(Port::Simm).map(|n| isa::branch_target(end, inst.values[n] as i32 as u64));
    let (to, goes_on) = match control {
        Control::SwapPc | Control::Call => {
            lines[at].leaves = Leaves::ByCall;
            return None;
        }
        Control::SetPc | Control::ReturnFromTrap => (far_target(&lines[..=at]), false),
        Control::End | Control::SpecialEnd | Control::CodeEnd => return Some(SmallVec::new()),
        Control::Branch => (label, false),
        Control::BranchIf { .. } | Control::DebugBranch | Control::Fork(_) => (label, true),
        Control::IndirectFork { .. } => (None, true),
        Control::GetPc | Control::Trap | Control::Message | Control::Query => return None,
        Control::Barrier | Control::BarrierSignal | Control::BarrierSignalIsFirst | Control::BarrierWait => {
            return None;
        }
    };
    let mut targets = smallvec![];
    match to.map(|to| (to, lines.binary_search_by_key(&to, |it| it.offset as u64))) {
        Some((_, Ok(target))) => targets.push(target),
        Some((to, Err(_))) if to < size as u64 => {
            findings.undecided.push((offset, "a branch leads to no instruction".to_owned()))
        }
        // A jump to another function is a tail call.
        Some(_) if control == Control::SetPc => lines[at].leaves = Leaves::ByCall,
        _ => lines[at].leaves = Leaves::ToUnknown,
    }
    targets.extend(next.filter(|_| goes_on));
    Some(targets)
}

/// Where the last of `lines` jumps, if those before it add a constant to the program counter.
fn far_target(lines: &[Line]) -> Option<u64> {
    const LONGEST_SEQUENCE: usize = 10;
    let (jump, before) = lines.split_last()?;
    let register = jump.inst.named(Port::Src0);
    let mut writers =
        before.iter().rev().take(LONGEST_SEQUENCE).filter(|it| it.inst.named(Port::Sdst) == register);
    let (add, start) = (writers.next()?, writers.next()?);
    let is_sum = start.control() == Some(Control::GetPc)
        && add.inst.opcode.op.kind == Kind::Scalar(Function::Vector(VectorOp::AddCarryOut))
        && add.inst.named(Port::Src0) == register;
    let distance = Operand::bits(add.inst.named(Port::Src1).filter(|_| is_sum)?, Type::B32, WaveSize::W64)?;
    Some((start.offset as u64 + 4).wrapping_add(distance as i32 as u64))
}

impl Code {
    fn touches(&self, at: usize) -> SmallVec<[Touch; 6]> {
        touches(&self.lines[at].inst, self.lines[at].facts, self.wave)
    }

    fn text(&self, inst: &Inst) -> String {
        inst.printed(self.target, self.wave).to_string()
    }

    fn place(&self, at: usize) -> Place {
        Place { offset: self.lines[at].offset, text: self.text(&self.lines[at].inst) }
    }

    fn offsets(&self, insts: Vec<usize>) -> Vec<usize> {
        insts.into_iter().map(|at| self.lines[at].offset).collect()
    }
}
