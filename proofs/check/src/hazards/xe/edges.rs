//! The ways that the thread can take.
//!
//! `join` and `endif` jump on only when no channel is on. That happens only straight after another branch
//! has made them all inactive, and never at the place where they wait. So their jumps are not edges here.
//! Instead that branch has an edge to each place on that chain where the thread could go on.
//! Without this, ocloc's code would seem to miss waits on paths that no channel takes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_xe::isa::{Form, Inst, Op, Operand};

use super::Line;
use crate::hazards::graph::Transfer;

type Targets = SmallVec<[usize; 2]>;

struct Edges<'a> {
    lines: &'a [Line],
    size: usize,
    /// How many channels the thread has.
    channels: u8,
    undecided: &'a mut Vec<(usize, String)>,
}

/// How many channels the thread has.
pub(super) fn channels(lines: &[Line]) -> u8 {
    let masked = lines.iter().map(|line| &line.inst).filter(|inst| !inst.no_mask);
    masked.map(|inst| inst.channel_offset + inst.exec_size).max().unwrap_or(1)
}

/// For each line at which channels may wait, the branches that may send them there.
pub(super) fn senders(lines: &[Line]) -> FxHashMap<usize, Vec<usize>> {
    let mut all = FxHashMap::<_, Vec<_>>::default();
    for (at, Line { offset, inst, .. }) in lines.iter().enumerate().filter(|it| it.1.inst.op.is_branch()) {
        let label = |source: usize| {
            let Operand::Label(label) = inst.src[source] else { return None };
            lines.binary_search_by_key(&inst.label_target(*offset, label), |line| line.offset as i64).ok()
        };
        let waits_at = match inst.op {
            Op::Jmpi | Op::Join | Op::Endif | Op::Ret => None,
            Op::While | Op::Call | Op::Calla => Some(at + 1),
            Op::Break => label(1).map(|it| it + 1),
            Op::If | Op::Brd => label(0).map(|it| it.max(at + 1)),
            _ => label(1).map(|it| it.max(at + 1)),
        };
        waits_at.into_iter().for_each(|line| all.entry(line).or_default().push(at));
    }
    all
}

/// `size` is that of the code.
pub(super) fn transfers(lines: &[Line], size: usize, undecided: &mut Vec<(usize, String)>) -> Vec<Transfer> {
    let mut edges = Edges { lines, size, channels: channels(lines), undecided };
    let ends_block = |inst: &Inst| inst.op.is_branch() || inst.successors(0).next.is_none();
    (0..lines.len()).filter(|&at| ends_block(&lines[at].inst)).map(|at| (at, edges.leaving(at))).collect()
}

impl Edges<'_> {
    /// The line at an offset that the branch in line `from` names. The end of the code is no line.
    fn line_at(&mut self, from: usize, offset: Option<i64>) -> Option<usize> {
        let offset = offset.filter(|&offset| offset != self.size as i64)?;
        let line = self.lines.binary_search_by_key(&offset, |line| line.offset as i64).ok();
        if line.is_none() {
            self.undecided.push((self.lines[from].offset, "a branch leads to no instruction".to_owned()));
        }
        line
    }

    /// JIP is source 0, and UIP source 1.
    fn label(&mut self, at: usize, source: usize) -> Option<usize> {
        let Line { offset, inst, .. } = &self.lines[at];
        let Operand::Label(label) = inst.src[source] else { return None };
        self.line_at(at, Some(inst.label_target(*offset, label)))
    }

    fn leaving(&mut self, at: usize) -> Targets {
        let Line { offset, inst, .. } = &self.lines[at];
        let successors = inst.successors(*offset);
        let next = successors.next.and(Some(at + 1)).filter(|&next| next < self.lines.len());
        let decides_for_all = inst.exec_size == 1 || inst.exec_size >= self.channels;
        let is_backward = successors.jumps[1].is_some();
        let mut targets = Targets::new();
        match inst.op {
            Op::Join | Op::Endif if decides_for_all => targets.extend(next),
            Op::If | Op::Else | Op::Break | Op::Cont | Op::Goto if decides_for_all && !is_backward => {
                let leaves_none = inst.predicate.is_none() && !matches!(inst.op, Op::If | Op::Else);
                targets.extend(next.filter(|_| !leaves_none));
                self.add_landings(at, &mut targets);
            }
            _ => {
                targets.extend(next);
                for jump in successors.jumps {
                    targets.extend(self.line_at(at, jump));
                }
            }
        }
        if successors.is_unknown {
            self.add_returns(at, &mut targets);
        }
        targets
    }

    /// Where the thread can go on after the branch in line `at` has left no channel active.
    fn add_landings(&mut self, at: usize, targets: &mut Targets) {
        let op = self.lines[at].inst.op;
        let (waits_at, mut from) = (self.label(at, usize::from(op != Op::If)), at);
        while let Some(here) = self.label(from, 0) {
            let own = self.lines[here].inst.op;
            // A loop that every channel has left does not go round again.
            let has_left_loop = (op, own) == (Op::Break, Op::While) && !self.is_continued(here);
            targets.extend(Some(here + usize::from(has_left_loop)).filter(|&it| it < self.lines.len()));
            if Some(here) == waits_at || !matches!(own, Op::Join | Op::Endif | Op::Else) || here <= from {
                break;
            }
            from = here;
        }
    }

    /// Whether a `cont` may have left channels waiting at the `while` in line `at`.
    fn is_continued(&mut self, at: usize) -> bool {
        let start = self.label(at, 0).unwrap_or(0);
        self.lines.get(start..at).unwrap_or_default().iter().any(|line| line.inst.op == Op::Cont)
    }

    /// A return goes back to the calls that leave their address where it finds its own.
    fn add_returns(&mut self, at: usize, targets: &mut Targets) {
        let (Line { offset, inst, .. }, known) = (&self.lines[at], targets.len());
        targets.extend((1..self.lines.len()).filter(|&after| returns_to(inst, &self.lines[after - 1].inst)));
        // Such a call has no edge to its callee. It is right only if it leaves nothing in flight.
        let comes_back =
            inst.op.form() == Form::Call && self.lines.iter().any(|line| returns_to(&line.inst, inst));
        if targets.len() == known && !comes_back {
            self.undecided.push((*offset, "a branch goes to an address in a register".to_owned()));
        }
    }
}

fn returns_to(ret: &Inst, call: &Inst) -> bool {
    let base = |operand: &Operand| operand.as_reg().map(|it| it.base);
    ret.op == Op::Ret && call.op.form() == Form::Call && base(&call.dst) == base(&ret.src[0])
}
