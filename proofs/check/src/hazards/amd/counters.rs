//! Follows each memory operation forward, until a wait shows that it is done.

use wavecheck_amd::function::Logic;
use wavecheck_amd::isa::{Operand, Port, Role};
use wavecheck_amd::op::{Control, Counter, Kind, Op, Setting, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Halves, Order, Ticket, Touch, Waits};

use super::{Code, Leaves, Line};
use crate::hazards::graph::Block;
use crate::hazards::{Findings, Hazard};

const RETURN_ADDRESS: Operand = Operand::Sgpr(30);
const BY_INDEX: &str = "unless the index in m0 leads to another register";
const ELSE_SIDE: &str = "unless the two run in different lanes, on the two sides of a branch";

/// Registers that an operation holds on some path.
#[derive(Clone, Copy)]
struct Held {
    by: usize,
    halves: Halves,
    ticket: Ticket,
    /// The fewest operations that any such path has counted since.
    younger: u32,
    /// If on all such paths exec has been turned over to other lanes: how many `if`s are open since.
    turned: Option<u8>,
}

#[derive(Clone, Default)]
struct State {
    held: Vec<Held>,
    /// On some path, `s_set_gpr_idx_on` has m0 added to the registers of vector instructions.
    is_indexing: bool,
}

/// An access to registers that are still held.
struct Race {
    held: Held,
    halves: Halves,
    role: Role,
    /// Why it may not happen.
    doubt: Option<&'static str>,
}

/// What a scalar instruction does to exec in structured control flow.
#[derive(Clone, Copy)]
enum Nesting {
    If,
    Else,
    End,
}

fn nesting(code: &Code, at: usize) -> Option<Nesting> {
    let inst = &code.lines[at].inst;
    let is_exec = |port| inst.named(port) == Some(Operand::EXEC);
    match (inst.opcode.op.kind, inst.opcode.op.function()?.logic()?) {
        (Kind::SaveExec(_), Logic::And) => Some(Nesting::If),
        (Kind::SaveExec(_), Logic::AndNotSecond) => Some(Nesting::Else),
        (Kind::Scalar(_), Logic::AndNotSecond) if is_exec(Port::Sdst) && is_exec(Port::Src1) => {
            Some(Nesting::Else)
        }
        (Kind::Scalar(_), Logic::Or | Logic::Move) if is_exec(Port::Sdst) => Some(Nesting::End),
        _ => None,
    }
}

impl State {
    /// Steps over an instruction. Each race goes to `report`, and is then taken to be fixed.
    fn step(&mut self, code: &Code, at: usize, report: &mut impl FnMut(Race)) {
        let line = &code.lines[at];
        let own = line.facts.tickets(&line.inst).next();
        if let Kind::Setting(Setting::Indexing { mode: true, .. }) = line.inst.opcode.op.kind {
            self.is_indexing = line.inst.named(Port::Simm).is_some_and(|mode| mode != Operand::Imm(0));
        }
        if self.held.is_empty() && own.is_none() {
            return;
        }
        if let Some(waits) = line.facts.waits(&line.inst, code.target) {
            self.held.retain(|held| !waits.end(held.ticket, held.younger));
        }
        let touches = code.touches(at);
        for touch in &touches {
            let races = |held: &Held| {
                let is_in_turn = touch.role == Role::Write
                    && own == Some(held.ticket)
                    && matches!(held.ticket.order, Order::Written(_));
                let is_shared_read = touch.role == Role::Read && held.ticket.holds_sources;
                held.halves
                    .shared_with(touch.halves)
                    .filter(|_| !is_in_turn && !is_shared_read)
                    .map(|halves| (*held, halves))
            };
            while let Some((held, halves)) =
                self.held.iter().filter_map(races).min_by_key(|(it, _)| (it.turned, it.younger))
            {
                report(Race { held, halves, role: touch.role, doubt: held.turned.map(|_| ELSE_SIDE) });
                let waits = least_wait(held);
                self.held.retain(|other| !waits.end(other.ticket, other.younger));
            }
            if let Some(race) = self.race_by_index(&line.inst.opcode.op, touch) {
                report(race);
            }
        }
        for ticket in line.facts.tickets(&line.inst) {
            let counted = self
                .held
                .iter_mut()
                .filter(|it| it.ticket.counter == ticket.counter && ticket.order != Order::Any);
            counted.for_each(|it| it.younger += 1);
            for touch in touches.iter().filter(|it| (it.role == Role::Read) == ticket.holds_sources) {
                // Whatever waits for the later of two also waits for the earlier.
                self.held.retain(|it| (it.halves, it.ticket) != (touch.halves, ticket));
                self.held.push(Held { by: at, halves: touch.halves, ticket, younger: 0, turned: None });
            }
        }
        if line.leaves == Leaves::ByCall {
            self.held.clear();
        } else if let Some(change) = (line.inst.opcode.op.unit == Unit::Scalar && !self.held.is_empty())
            .then(|| nesting(code, at))
            .flatten()
        {
            self.turn(change);
        }
    }

    /// An indexed operand may be any register of its file, from the one that it names on.
    fn race_by_index(&self, op: &Op, touch: &Touch) -> Option<Race> {
        let is_indexed = match op.kind {
            Kind::Indexed { source, result } => {
                if touch.role == Role::Read {
                    source
                } else {
                    result
                }
            }
            Kind::OtherIndexed => true,
            _ => self.is_indexing && op.unit == Unit::Vector && touch.halves.is_vector(),
        };
        let reach = is_indexed.then(|| touch.halves.and_above())?;
        let exposed = self.held.iter().filter(|held| touch.role != Role::Read || !held.ticket.holds_sources);
        let race = |held: &Held| {
            Some(Race {
                held: *held,
                halves: held.halves.shared_with(reach)?,
                role: touch.role,
                doubt: Some(BY_INDEX),
            })
        };
        exposed.filter_map(race).min_by_key(|it| it.held.younger)
    }

    fn turn(&mut self, change: Nesting) {
        for held in self.held.iter_mut().filter(|it| it.halves.is_vector()) {
            held.turned = match change {
                Nesting::If => held.turned.map(|open| open.saturating_add(1)),
                Nesting::Else => held.turned.or(Some(0)),
                Nesting::End => held.turned.and_then(|open| open.checked_sub(1)),
            };
        }
    }

    fn join(&mut self, other: &State) -> bool {
        let mut has_changed = other.is_indexing && !self.is_indexing;
        self.is_indexing |= other.is_indexing;
        for new in &other.held {
            match self
                .held
                .iter_mut()
                .find(|it| (it.by, it.halves, it.ticket) == (new.by, new.halves, new.ticket))
            {
                Some(known) if known.younger <= new.younger && known.turned <= new.turned => continue,
                Some(known) => {
                    (known.younger, known.turned) =
                        (known.younger.min(new.younger), known.turned.min(new.turned))
                }
                None => self.held.push(*new),
            }
            has_changed = true;
        }
        has_changed
    }
}

fn least_wait(held: Held) -> Waits {
    Waits::default().with(held.ticket.counter, if held.ticket.order == Order::Any { 0 } else { held.younger })
}

fn counter_name(code: &Code, counter: Counter) -> &'static str {
    let names = match code.target.has(Feature::SeparateWaits) {
        true => ["loadcnt", "samplecnt", "bvhcnt", "dscnt", "kmcnt", "expcnt"],
        false => ["vmcnt", "vmcnt", "vmcnt", "lgkmcnt", "lgkmcnt", "expcnt"],
    };
    names[counter as usize]
}

/// Callers count on a function to wait for their operations, before it does anything else.
fn ignores_its_caller(code: &Code) -> bool {
    let is_kernel = || code.lines.iter().any(|line| line.control() == Some(Control::End));
    let returns = |line: &Line| {
        line.control() == Some(Control::SetPc)
            && (line.leaves == Leaves::ByCall
                || line.inst.named(Port::Src0) == Some(RETURN_ADDRESS)
                || !is_kernel())
    };
    let is_drained = |counter| {
        let mut first = code.lines.iter().map_while(|line| line.facts.waits(&line.inst, code.target));
        first.any(|waits| waits.get(counter) == Some(0))
    };
    ![Counter::Load, Counter::Lds, Counter::Scalar].into_iter().all(is_drained)
        && code.lines.iter().any(|line| line.leaves != Leaves::Not && returns(line))
}

pub(super) fn check(code: &Code, findings: &mut Findings) {
    if ignores_its_caller(code) {
        findings.undecided.push((
            0,
            "a function does not start by waiting for what its caller may have in flight".to_owned(),
        ));
    }

    let mut is_clean = true;
    let run = |block: &Block, state: &mut State| {
        block.insts.clone().for_each(|at| state.step(code, at, &mut |_| is_clean = false));
        is_clean &= state.held.is_empty() || code.lines[block.insts.end - 1].leaves != Leaves::ToUnknown;
    };
    let entries = code.graph.flow(run, State::join);
    for (block, entry) in code.graph.blocks.iter().zip(&entries).filter(|_| !is_clean) {
        let mut state = entry.clone();
        for at in block.insts.clone() {
            state.step(code, at, &mut |Race { held, halves, role, doubt }| {
                let is_held = |block: usize| {
                    entries[block].held.iter().any(|it| it.by == held.by && it.younger <= held.younger)
                };
                let waits = least_wait(held).instructions(code.target).unwrap_or_default();
                findings.hazards.push(Hazard {
                    code: "missing-wait",
                    rule: counter_name(code, held.ticket.counter),
                    register: halves.to_string(),
                    first: code.place(held.by),
                    second: code.place(at),
                    overwrites: role == Role::Write || held.ticket.holds_sources,
                    path: code.offsets(code.graph.shown_path(held.by, at, is_held)),
                    mend: waits.iter().map(|it| code.text(it)).collect(),
                    doubt,
                });
            });
        }
        let last = &code.lines[block.insts.end - 1];
        if let (Leaves::ToUnknown, Some(held)) = (last.leaves, state.held.first()) {
            findings.undecided.push((
                last.offset,
                format!("{} is in flight at a jump to code that is not known", held.halves),
            ));
        }
    }
}
