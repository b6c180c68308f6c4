//! RDNA 4's expert scheduling mode, in which software keeps vector and memory instructions apart.
//!
//! A memory instruction must wait on `va_vdst` for the VGPRs that vector instructions write. Whatever overwrites a
//! VGPR must wait on `vm_vsrc` until the memory instructions have read it.

use wavecheck_amd::function::Function;
use wavecheck_amd::isa::syntax::HardwareBits;
use wavecheck_amd::isa::{Operand, Port, Role, Type};
use wavecheck_amd::op::{Class, Counter, Event, Kind, Segment, Setting, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Dependency, DependencyWaits, Halves};

use super::analysis::{About, Fix, Flow, Found, Reporter, join_lists};
use super::code::{Code, Line};

/// The hardware register whose low two bits are 0 in the normal mode.
const SCHEDULING_MODE: u32 = 26;

/// Instructions that end in order among themselves.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pipe {
    Main,
    Transcendental,
    Double,
    Matrix,
    Flat,
    Lds,
    Buffer,
}

#[derive(Clone, Copy)]
struct Pending {
    by: usize,
    halves: Halves,
    pipe: Pipe,
    /// The later instructions of its pipe, and those of them that its memory counter counts.
    younger: u32,
    counted: u32,
}

#[derive(Clone, Default)]
struct State {
    is_on: bool,
    pending: Vec<Pending>,
}

pub(super) fn check(reporter: &mut Reporter) {
    let code = reporter.code;
    if code.has(Feature::ExpertMode) && code.lines.iter().any(|line| switches_mode(line) == Some(true)) {
        reporter.analyse(|state: &mut State, site, report| state.step(code, site.at, report));
    }
}

/// Whether the mode may be on afterwards, if the instruction sets it.
fn switches_mode(line: &Line) -> Option<bool> {
    (line.op().kind == Kind::Setting(Setting::SetRegister)).then_some(())?;
    let bits =
        HardwareBits::named_by(&line.inst).filter(|it| it.register == SCHEDULING_MODE && it.start < 2)?;
    let is_constant = !line.inst.operands().any(|it| matches!(it, Operand::Sgpr(_) | Operand::Special(_)));
    let value = line
        .inst
        .named(Port::K)
        .or(line.inst.operands().last())
        .and_then(|it| it.bits(Type::B32, wavecheck_core::lanes::WaveSize::W32));
    Some(!is_constant || bits.start > 0 || value.is_none_or(|it| it & 3 != 0))
}

fn pipe(line: &Line) -> Option<Pipe> {
    let op = line.op();
    let is_dot = matches!(
        op.function(),
        Some(Function::Dot(..) | Function::SaturatingDot(..) | Function::FloatDot(_))
    );
    Some(match op.unit {
        Unit::Vector if is_dot || op.matrix().is_some() => Pipe::Matrix,
        Unit::Vector if line.is(Class::Transcendental) => Pipe::Transcendental,
        Unit::Vector if line.inst.opcode.operands().iter().any(|it| it.ty == Type::F64) => Pipe::Double,
        Unit::Vector => Pipe::Main,
        Unit::Lds => Pipe::Lds,
        Unit::VectorMemory if matches!(op.memory()?.segment, Segment::Buffer | Segment::Image) => {
            Pipe::Buffer
        }
        Unit::VectorMemory => Pipe::Flat,
        _ => return None,
    })
}

impl Pending {
    fn counter(&self) -> Dependency {
        match self.pipe {
            Pipe::Flat | Pipe::Lds | Pipe::Buffer => Dependency::MemoryReads,
            _ => Dependency::VectorWrites,
        }
    }

    /// An access that is done has read its sources.
    fn is_ended_by(&self, code: &Code, line: &Line, waits: DependencyWaits) -> bool {
        let on = |counter| code.waits(line)?.get(counter);
        let left = match code.lines[self.by].op().event {
            Some(Event::Store) => line.facts.store_wait(&line.inst, code.target),
            Some(Event::Load) => on(Counter::Load),
            Some(Event::Sample) => on(Counter::Sample),
            Some(Event::Bvh) => on(Counter::Bvh),
            Some(Event::Lds) => on(Counter::Lds),
            _ => None,
        };
        left.is_some_and(|left| left <= self.counted)
            || waits.get(self.counter()).is_some_and(|left| left <= self.younger)
    }
}

impl State {
    fn step(&mut self, code: &Code, at: usize, report: &mut dyn FnMut(Found)) {
        let line = &code.lines[at];
        self.is_on = switches_mode(line).unwrap_or(self.is_on);
        if !self.is_on {
            return self.pending.clear();
        }
        let waits = DependencyWaits::of(&line.inst, code.target);
        // A pipe reads its sources in order, so what is older than an access that has ended has read its own.
        let ended = self.pending.iter().filter(|it| it.is_ended_by(code, line, waits));
        let ended = Vec::from_iter(ended.map(|it| (it.pipe, it.younger)));
        self.pending.retain(|it| {
            !it.is_ended_by(code, line, waits)
                && ended.iter().all(|&(pipe, younger)| pipe != it.pipe || younger >= it.younger)
        });
        let (mut touches, own) = (code.touches(line).to_vec(), pipe(line));
        touches.retain(|it| it.halves.is_vector());
        let is_vector = line.op().unit == Unit::Vector || line.op().event == Some(Event::ParameterLoad);
        for touch in &touches {
            let races = |it: &&Pending| {
                let is_exposed = if it.counter() == Dependency::VectorWrites {
                    !is_vector
                } else {
                    touch.role != Role::Read && !line.is_idle_move()
                };
                is_exposed && it.halves.shared_with(touch.halves).is_some()
            };
            while let Some(&first) = self.pending.iter().filter(races).min_by_key(|it| it.younger) {
                let (rule, role) = match first.counter() {
                    Dependency::VectorWrites => ("expert-result", touch.role),
                    _ => ("expert-source", Role::Write),
                };
                let about = About::Register(first.halves, role);
                report(Found::new(rule, first.by, about, Fix::Dependency(first.counter(), first.younger)));
                self.pending.retain(|it| it.counter() != first.counter() || it.younger < first.younger);
            }
        }
        for earlier in &mut self.pending {
            let event = code.lines[earlier.by].op().event;
            earlier.younger = (earlier.younger + u32::from(own == Some(earlier.pipe))).min(15);
            earlier.counted =
                (earlier.counted + u32::from(event.is_some() && event == line.op().event)).min(63);
        }
        let Some(pipe) = own else { return };
        let skipped = if line.op().unit == Unit::Vector { Role::Read } else { Role::Write };
        for touch in touches.iter().filter(|it| it.role != skipped) {
            let key = |it: &Pending| (it.halves, it.pipe, code.lines[it.by].op().event);
            let new = Pending { by: at, halves: touch.halves, pipe, younger: 0, counted: 0 };
            self.pending.retain(|it| key(it) != key(&new));
            self.pending.push(new);
        }
    }
}

impl Flow for State {
    fn join(&mut self, other: &State) -> bool {
        let is_turned_on = other.is_on && !std::mem::replace(&mut self.is_on, true);
        let weaken = |known: &mut Pending, new: &Pending| {
            let is_later = new.younger < known.younger || new.counted < known.counted;
            (known.younger, known.counted) = (known.younger.min(new.younger), known.counted.min(new.counted));
            is_later
        };
        join_lists(&mut self.pending, &other.pending, |it| (it.by, it.halves), weaken) || is_turned_on
    }

    fn has(&self, by: usize) -> bool {
        self.pending.iter().any(|it| it.by == by)
    }

    fn call(&mut self) {
        self.pending.clear();
    }
}
