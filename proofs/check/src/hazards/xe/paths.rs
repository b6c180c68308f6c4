//! Whether the thread can really get from an unfinished instruction to the one that clashes with it.
//!
//! When a branch leaves no channel on, the thread goes on at the next place where some are waiting. The graph has an
//! edge to each such place, but channels wait there only if another branch has sent them. So a path that needs such
//! an edge counts only if it could have passed one of those branches too. IGC places its waits by the paths of
//! single channels, and relies on that.

use wavecheck_xe::isa::{Extent, Inst, Op, Operand, PredicateControl, Reg, Strides, Type};

use super::Code;
use super::pending::Pending;

/// The paths on which the instruction in line `first` stays unfinished.
pub(super) struct Paths<'a> {
    pub(super) code: &'a Code,
    pub(super) first: usize,
    /// What may be unfinished at the start of each block.
    pub(super) entries: &'a [Pending],
}

impl Paths<'_> {
    /// The first line of each block on the way. None if there is no way.
    pub(super) fn to(&self, second: usize) -> Option<Vec<usize>> {
        self.code.graph.path(self.first, second, |from, to| self.allows(from, to))
    }

    /// Whether each way runs both sides of a branch. With a uniform condition no thread does.
    pub(super) fn need_both_sides(&self, second: usize) -> bool {
        let stays_on_its_side = |from, to| !self.turns_to_other_side(from, to) && self.allows(from, to);
        self.code.graph.path(self.first, second, stays_on_its_side).is_none()
    }

    fn allows(&self, from: usize, to: usize) -> bool {
        let landing = self.code.graph.blocks[to].insts.start;
        self.entries[to].has(self.first)
            && self.outlasts(from)
            && (!self.needs_waiting_channels(self.code.graph.blocks[from].insts.end - 1, landing)
                || self
                    .code
                    .senders
                    .get(&landing)
                    .into_iter()
                    .flatten()
                    .any(|&it| self.may_have_sent(it, landing)))
    }

    /// Whether the first may be unfinished at the end of a block.
    fn outlasts(&self, block: usize) -> bool {
        let mut pending = self.entries[block].clone();
        self.code.run(&self.code.graph.blocks[block], &mut pending);
        pending.has(self.first)
    }

    /// Whether the thread goes on at `landing` only for the sake of channels that another branch has sent there.
    fn needs_waiting_channels(&self, branch: usize, landing: usize) -> bool {
        let inst = &self.code.lines[branch].inst;
        let is_own = self.code.senders.get(&landing).is_some_and(|it| it.contains(&branch));
        let leaves_none = landing != branch + 1 || inst.predicate.is_none();
        inst.exec_size >= self.code.channels
            && !is_own
            && match inst.op {
                Op::Else => landing == branch + 1,
                Op::Goto => leaves_none && landing > branch && self.code.lines[landing].inst.op == Op::Join,
                _ => false,
            }
    }

    /// Whether channels that `branch` has sent to `landing` can be waiting there while the first is unfinished.
    fn may_have_sent(&self, branch: usize, landing: usize) -> bool {
        let graph = &self.code.graph;
        let (own, goal) = (graph.block_of(branch), graph.block_of(landing));
        // A uniform branch that sends any channel sends all, and so does not fall through.
        let is_uniform = landing > branch + 1 && self.is_uniform(branch);
        let mut onward =
            graph.blocks[own].successors.iter().filter(|&&it| it != goal && !(is_uniform && it == own + 1));
        let reaches_first = |&block: &usize| {
            let start = graph.blocks[block].insts.start;
            start == self.first || graph.path(start, self.first, |_, to| to != goal).is_some()
        };
        self.outlasts(own) || onward.any(reaches_first)
    }

    /// Whether the predicate of a branch is known to be the same in all channels.
    fn is_uniform(&self, branch: usize) -> bool {
        let Code { lines, graph, target, .. } = self.code;
        let inst = &lines[branch].inst;
        match inst.predicate.map(|it| it.control) {
            _ if inst.exec_size == 1 => return true,
            None | Some(PredicateControl::Any | PredicateControl::All) => return true,
            Some(PredicateControl::Sequential) => {}
            Some(_) => return false,
        }
        let flag_bytes = |inst: &Inst, is_write| {
            let masks = inst.accesses(*target).into_iter().filter(move |it| it.is_write == is_write).map(
                |it| match it.extent {
                    Extent::Bytes(Reg::Flag(number), region) => region
                        .bytes()
                        .fold(0, |mask, byte| mask | 1_u128 << (4 * i32::from(number) + byte).min(127)),
                    _ => 0,
                },
            );
            masks.fold(0, |all, mask| all | mask)
        };
        // A wide branch has its flag from several comparisons in a row.
        let (mut left, mut last) = (flag_bytes(inst, false), None::<usize>);
        for at in (graph.blocks[graph.block_of(branch)].insts.start..branch).rev() {
            let (writer, written) = (&lines[at].inst, flag_bytes(&lines[at].inst, true));
            if written & left == 0 {
                continue;
            }
            let is_alike = |last: usize| {
                (last, lines[last].inst.src, lines[last].inst.condition)
                    == (at + 1, writer.src, writer.condition)
            };
            if !compares_scalars(writer) || !last.is_none_or(is_alike) {
                return false;
            }
            (left, last) = (left & !written, Some(at));
        }
        left == 0
    }

    /// Whether an edge leads from one side of an `if` to the other.
    fn turns_to_other_side(&self, from: usize, to: usize) -> bool {
        let Code { lines, graph, .. } = self.code;
        let (branch, landing) =
            (&lines[graph.blocks[from].insts.end - 1], &lines[graph.blocks[to].insts.start]);
        let ends_a_side =
            branch.inst.op == Op::Else || branch.inst.op == Op::Goto && branch.inst.predicate.is_none();
        let Operand::Label(meeting) = branch.inst.src[1] else { return false };
        ends_a_side
            && landing.offset > branch.offset
            && (landing.offset as i64) < branch.inst.label_target(branch.offset, meeting)
            && landing.inst.op != Op::Endif
    }
}

fn compares_scalars(inst: &Inst) -> bool {
    let is_scalar = |operand: &Operand| match operand {
        Operand::Reg(it) => it.strides == Strides::SCALAR && matches!(it.reg(), Some(Reg::Grf(_))),
        _ => !matches!(operand.ty(), Some(Type::V | Type::Uv | Type::Vf)),
    };
    let keeps_sources = inst.dst.as_reg().is_some_and(|it| it.reg() == Some(Reg::Null));
    inst.op == Op::Cmp
        && inst.predicate.is_none()
        && inst.exec_size >= 8
        && keeps_sources
        && inst.src.iter().all(is_scalar)
}
