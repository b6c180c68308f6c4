//! The instructions that some path may have left unfinished.

use wavecheck_xe::scoreboard::{self, Queue, Unit};
use wavecheck_xe::target::Target;

use super::Line;

/// One instruction, as far behind as it is on any path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Unfinished {
    pub(super) line: usize,
    /// In an in-order pipe, how many back it is. For a `dpas`, how many rows have entered the array from it on.
    pub(super) distance: u8,
    /// Out of order, the tokens that show on every path that it has finished.
    pub(super) finished_by: u32,
    /// The same for having read its sources. `None` once it has.
    pub(super) read_by: Option<u32>,
    pub(super) tail: Tail,
}

/// The last two registers of a payload, after a wait for them that [may end early](scoreboard::frees_payload_early).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tail {
    Read,
    /// No instruction has started since the wait.
    JustFreed,
}

#[derive(Clone, Default)]
pub(super) struct Pending(pub(super) Vec<Unfinished>);

impl Pending {
    pub(super) fn has(&self, line: usize) -> bool {
        self.0.iter().any(|it| it.line == line)
    }

    /// Whether anything is left that a jump does not end.
    pub(super) fn holds_a_token(&self, lines: &[Line]) -> bool {
        let is_busy = |it: &Unfinished| it.read_by.is_some() || lines[it.line].writes();
        self.0.iter().any(|it| lines[it.line].unit.outlasts_jump() && is_busy(it))
    }

    /// Does the waits of `line`.
    pub(super) fn wait(&mut self, target: Target, lines: &[Line], line: &Line) {
        self.0.retain_mut(|it| match lines[it.line].unit {
            Unit::InOrder(pipe) => line.distances[pipe as usize].is_none_or(|count| it.distance < count),
            _ => {
                let earlier = &lines[it.line];
                if let Some(tokens) = it.read_by.take_if(|tokens| *tokens & line.tokens.read != 0)
                    && scoreboard::frees_payload_early(target, earlier.unit)
                    && tokens & line.tokens.read == earlier.own_token
                {
                    it.tail = Tail::JustFreed;
                }
                it.finished_by & line.tokens.finished == 0
                    && (it.read_by.is_some() || it.tail != Tail::Read || earlier.writes())
            }
        });
    }

    /// Puts the line with this number in flight.
    pub(super) fn issue(&mut self, target: Target, lines: &[Line], number: usize) {
        let Line { unit, own_token, .. } = lines[number];
        let rows = scoreboard::systolic_rows(&lines[number].inst);
        if unit != Unit::None {
            self.0.iter_mut().for_each(|it| it.tail = Tail::Read);
        }
        self.0.retain_mut(|it| match unit {
            _ if it.line == number => false,
            _ if lines[it.line].unit != unit => true,
            Unit::InOrder(pipe) => {
                it.distance += 1;
                it.distance <= pipe.depth(target)
            }
            _ => {
                it.read_by = it.read_by.map(|tokens| tokens | own_token);
                let is_open = it.finished_by == 0 || unit == Unit::OutOfOrder(Queue::Systolic);
                if is_open && scoreboard::finishes_before_next(&lines[it.line].inst) {
                    it.finished_by |= own_token;
                }
                it.distance = it.distance.saturating_add(rows);
                true
            }
        });
        if unit != Unit::None && (!lines[number].touches.is_empty() || lines[number].writes_control) {
            self.0.push(Unfinished {
                line: number,
                distance: rows.max(1),
                finished_by: own_token,
                read_by: Some(own_token),
                tail: Tail::Read,
            });
        }
    }

    /// Adds what another path leaves, and says whether that changes anything.
    pub(super) fn join(&mut self, lines: &[Line], other: &Pending, has_jumped: bool) -> bool {
        let mut is_changed = false;
        for &new in other.0.iter().filter(|it| !has_jumped || lines[it.line].unit.outlasts_jump()) {
            let Some(old) = self.0.iter_mut().find(|it| it.line == new.line) else {
                self.0.push(new);
                is_changed = true;
                continue;
            };
            let both = Unfinished {
                line: new.line,
                distance: old.distance.min(new.distance),
                finished_by: old.finished_by & new.finished_by,
                read_by: old.read_by.into_iter().chain(new.read_by).reduce(|a, b| a & b),
                tail: old.tail.max(new.tail),
            };
            is_changed |= std::mem::replace(old, both) != both;
        }
        is_changed
    }
}
