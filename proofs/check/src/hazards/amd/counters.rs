//! Follows each memory operation forward, until a wait shows that it is done.

use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::function::Logic;
use wavecheck_amd::isa::{Modifier, Operand, Port, Role, Special};
use wavecheck_amd::op::{Control, Counter, Event, Kind, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Halves, Order, Ticket, Touch, Waits};

use super::AT_UNKNOWN_JUMP;
use super::analysis::{About, Fix, Flow, Found, Reporter, join_lists};
use super::code::{Code, Leaves, Line, RETURN_ADDRESS};
use super::operands::Quads;

pub(super) const BY_INDEX: &str = "unless the index in m0 leads to another register";
const ELSE_SIDE: &str = "unless the two run in different lanes, on the two sides of a branch";

/// An operation's place in the order of its counter.
#[derive(Clone, Copy)]
pub(super) struct InFlight {
    pub(super) ticket: Ticket,
    /// Exports, parameter loads and accesses to GDS end in order only among those of the same stream.
    stream: u8,
    /// The fewest operations that any path has counted since.
    pub(super) younger: u32,
}

impl InFlight {
    pub(super) fn new(line: &Line, mut ticket: Ticket) -> InFlight {
        const FIRST_POSITION: u32 = 12;
        const FIRST_PARAMETER: u32 = 32;
        let stream = match line.op().event {
            Some(Event::Export) => match line.inst.values[0] {
                FIRST_PARAMETER.. => 1,
                FIRST_POSITION..=20 => 2,
                _ => 3,
            },
            Some(Event::Lds) if line.facts.goes_to_gds(&line.inst) => {
                ticket.order = Order::Counted;
                4
            }
            _ => 0,
        };
        InFlight { ticket, stream, younger: 0 }
    }

    /// Counts a later operation. Returns whether this one may still be in flight: a counter that is full stalls.
    #[inline]
    pub(super) fn outlasts(&mut self, later: InFlight, capacity: u32) -> bool {
        let is_counted = later.ticket.counter == self.ticket.counter
            && later.ticket.order != Order::Any
            && later.stream == self.stream;
        self.younger += u32::from(is_counted && self.ticket.order != Order::Any);
        !is_counted || self.younger < capacity
    }

    #[inline]
    pub(super) fn is_ended_by(self, waits: Waits) -> bool {
        waits.end(self.ticket, self.younger)
    }

    pub(super) fn least_wait(self) -> Waits {
        Waits::default().with(self.ticket.counter, self.younger)
    }
}

/// Registers that an operation holds on some path.
#[derive(Clone, Copy)]
struct Held {
    by: usize,
    halves: Halves,
    flight: InFlight,
    /// If on all such paths exec has been turned over to other lanes: how many `if`s are open since.
    turned: Option<u8>,
}

#[derive(Clone, Default)]
struct State {
    held: Vec<Held>,
    /// At least their registers.
    quads: Quads,
}

/// What a scalar instruction does to exec in structured control flow.
#[derive(Clone, Copy)]
enum Nesting {
    If,
    Else,
    End,
}

fn nesting(line: &Line) -> Option<Nesting> {
    let is_exec = |port| line.inst.named(port) == Some(Operand::EXEC);
    match (line.op().kind, line.op().function()?.logic()?) {
        (Kind::SaveExec(_), Logic::And) => Some(Nesting::If),
        (Kind::SaveExec(_), Logic::AndNotSecond) => Some(Nesting::Else),
        (Kind::Scalar(_), Logic::AndNotSecond) if is_exec(Port::Sdst) && is_exec(Port::Src1) => {
            Some(Nesting::Else)
        }
        (Kind::Scalar(_), Logic::Or | Logic::Move) if is_exec(Port::Sdst) => Some(Nesting::End),
        _ => None,
    }
}

/// A workgroup that is split among compute units has no LDS, so its flat accesses count as global ones do.
fn tickets<'a>(code: &Code, line: &'a Line) -> impl Iterator<Item = Ticket> + 'a {
    let function = code.function;
    let is_split =
        || function.splits_group || function.descriptor.is_some_and(|it| it.has(Setting::SPLIT_GROUP));
    let is_global = line.is_flat() && code.has(Feature::UnifiedVgprs) && is_split();
    line.facts.tickets(&line.inst).filter_map(move |it| match is_global {
        true => {
            (it.counter == Counter::Load).then_some(Ticket { order: Order::Written(Counter::Load), ..it })
        }
        false => Some(it),
    })
}

impl State {
    /// Steps over an instruction. Each race goes to `report`, and is then taken to be fixed.
    #[inline]
    fn step(&mut self, code: &Code, at: usize, report: &mut dyn FnMut(Found)) {
        let line = &code.lines[at];
        let own = tickets(code, line).next();
        if self.held.is_empty() && own.is_none() {
            return;
        }
        if let Some(waits) = code.waits(line) {
            self.held.retain(|held| !held.flight.is_ended_by(waits));
            self.quads = Quads::default();
            self.held.iter().for_each(|held| self.quads.insert(held.halves));
        }
        let touches = code.touches(line);
        let scc = (code.has(Feature::SeparateWaits) && line.op().unit == Unit::Scalar)
            .then(|| self.follow_scc(line))
            .flatten();
        if scc.is_some() || self.quads.meet(&line.touched.all) {
            for touch in touches.iter().chain(&scc) {
                if self.held.iter().any(|held| held.halves.shared_with(touch.halves.whole()).is_some()) {
                    self.race(code, line, own, touch, report);
                }
            }
        }
        if line.indexed != 0 {
            code.reach(line).iter().filter_map(|touch| self.race_by_index(code, touch)).for_each(report);
        }
        for ticket in tickets(code, line) {
            let (flight, capacity) = (InFlight::new(line, ticket), ticket.counter.capacity(code.target));
            self.held.retain_mut(|held| held.flight.outlasts(flight, capacity));
            for touch in
                touches.iter().chain(&scc).filter(|it| (it.role == Role::Read) == ticket.holds_sources)
            {
                // Whatever waits for the later of two also waits for the earlier.
                let held = Held { by: at, halves: touch.halves, flight, turned: None };
                if scc.is_some() || self.quads.meet(&line.touched.all) {
                    self.held.retain(|it| it.key() != held.key());
                }
                self.quads.insert(touch.halves);
                self.held.push(held);
            }
        }
        if let Some(change) =
            (line.op().unit == Unit::Scalar && !self.held.is_empty()).then(|| nesting(line)).flatten()
        {
            self.turn(change);
        }
    }

    /// Two barrier instructions give their answer in `scc`, as late as a scalar load would. It has come once the
    /// barrier has.
    fn follow_scc(&mut self, line: &Line) -> Option<Touch> {
        let halves = Halves::of(Special::Scc, 1);
        if line.control() == Some(Control::BarrierWait) {
            self.held.retain(|held| held.halves != halves);
        }
        let role = if line.facts.reads.scc {
            Some(Role::Read)
        } else {
            line.facts.writes.scc.then_some(Role::Write)
        };
        role.map(|role| Touch { role, halves, port: Port::Other, is_lane_mask: false, is_implicit: true })
    }

    #[cold]
    fn race(
        &mut self,
        code: &Code,
        line: &Line,
        own: Option<Ticket>,
        touch: &Touch,
        report: &mut dyn FnMut(Found),
    ) {
        let conflicts = |held: &&Held| {
            let ticket = held.flight.ticket;
            // The part of a flat load that goes to global memory keeps its turn there.
            let is_flat = ticket.counter == Counter::Load && code.lines[held.by].is_flat();
            let ordered =
                if is_flat { Ticket { order: Order::Written(Counter::Load), ..ticket } } else { ticket };
            let is_in_turn = touch.role == Role::Write
                && own == Some(ordered)
                && matches!(ordered.order, Order::Written(_));
            !(is_in_turn || ticket.holds_sources && (touch.role == Role::Read || line.is_idle_move()))
        };
        // A d16 load writes its whole register back, with the other half as it found it.
        let reach = if touch.role == Role::Read { touch.halves } else { touch.halves.whole() };
        let overlap = |held: &Held| Some((*held, held.halves.shared_with(reach)?));
        while let Some((held, halves)) = self
            .held
            .iter()
            .filter(conflicts)
            .filter_map(overlap)
            .min_by_key(|(it, _)| (it.turned, it.flight.younger))
        {
            report(Found { doubt: held.turned.map(|_| ELSE_SIDE), ..held.found(code, halves, touch.role) });
            let waits = held.flight.least_wait();
            self.held.retain(|other| !other.flight.is_ended_by(waits));
        }
        let is_beside = |held: &&Held| held.halves.shared_with(touch.halves.whole()).is_some();
        if let Some(held) = self
            .held
            .iter()
            .filter(conflicts)
            .find(is_beside)
            .filter(|_| line.inst.modifier(Modifier::Lds) == 0)
        {
            report(Found { rule: "d16-other-half-read", ..held.found(code, touch.halves, touch.role) });
        }
    }

    fn race_by_index(&self, code: &Code, touch: &Touch) -> Option<Found> {
        let exposed =
            self.held.iter().filter(|held| touch.role != Role::Read || !held.flight.ticket.holds_sources);
        let races = exposed.filter_map(|held| Some((held, held.halves.shared_with(touch.halves)?)));
        let (held, halves) = races.min_by_key(|(held, _)| held.flight.younger)?;
        Some(Found { doubt: Some(BY_INDEX), ..held.found(code, halves, touch.role) })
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
}

impl Held {
    fn key(&self) -> (Halves, Ticket, u8) {
        (self.halves, self.flight.ticket, self.flight.stream)
    }

    fn found(&self, code: &Code, halves: Halves, role: Role) -> Found {
        let ticket = self.flight.ticket;
        let names = match code.has(Feature::SeparateWaits) {
            true => ["loadcnt", "samplecnt", "bvhcnt", "dscnt", "kmcnt", "expcnt"],
            false => ["vmcnt", "vmcnt", "vmcnt", "lgkmcnt", "lgkmcnt", "expcnt"],
        };
        let about = About::Register(halves, if ticket.holds_sources { Role::Write } else { role });
        Found::new(names[ticket.counter as usize], self.by, about, Fix::Waits(self.flight.least_wait()))
    }
}

impl Flow for State {
    fn join(&mut self, other: &State) -> bool {
        other.held.iter().for_each(|held| self.quads.insert(held.halves));
        join_lists(&mut self.held, &other.held, Held::key, |known, new| {
            let (is_later, is_surer) = (new.flight.younger < known.flight.younger, new.turned < known.turned);
            if is_later || is_surer {
                known.by = new.by;
                known.flight.younger = known.flight.younger.min(new.flight.younger);
                known.turned = known.turned.min(new.turned);
            }
            is_later || is_surer
        })
    }

    fn has(&self, by: usize) -> bool {
        self.held.iter().any(|held| held.by == by)
    }
}

/// Callers count on a function to wait for their operations, before it does anything else.
pub(super) fn ignores_its_caller(code: &Code) -> bool {
    let is_kernel = code.is_kernel();
    let returns = |(line, leaves): (&Line, Leaves)| {
        let is_plain = code.function.descriptor.is_none()
            && (leaves == Leaves::ByCall || line.inst.named(Port::Src0) == Some(RETURN_ADDRESS))
            && !code.has_computed_jumps();
        leaves != Leaves::Not && line.control() == Some(Control::SetPc) && (is_plain || !is_kernel)
    };
    let is_drained = |counter| {
        let is_wait = |line: &&Line| matches!(line.op().kind, Kind::Wait(_) | Kind::Hint | Kind::Setting(_));
        let mut waits = code.lines.iter().take_while(is_wait).filter_map(|line| code.waits(line));
        waits.any(|waits| waits.get(counter) == Some(0))
    };
    ![Counter::Load, Counter::Lds, Counter::Scalar].into_iter().all(is_drained) && code.exits().any(returns)
}

pub(super) fn check(reporter: &mut Reporter) {
    let code = reporter.code;
    for (jump, State { held, .. }) in
        reporter.analyse(|state: &mut State, site, report| state.step(code, site.at, report))
    {
        if let Some(held) = held.first() {
            reporter.undecided(jump, format!("{} {AT_UNKNOWN_JUMP}", held.halves));
        }
    }
}
