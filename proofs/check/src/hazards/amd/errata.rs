//! The hazards that last until some kind of instruction has run, or that span three instructions.
//!
//! `rules/amd.txt` has the source of each. Where LLVM and ACO differ in what ends one, either is enough.

use wavecheck_amd::isa::{Modifier, Operand, Port, Role, Special};
use wavecheck_amd::op::{Class, Control, Counter, Direction, Event, Kind, Segment, Setting, Tested, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Dependency, DependencyWaits, Halves, MatrixPipe, Touch};
use wavecheck_core::lanes::WaveSize;

use self::Step::*;
use super::analysis::{About, Fix, Flow, Found, Reporter, join_lists};
use super::code::{Code, Line};

/// What has happened, of the steps that make up a hazard.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    MemoryReadsSgpr,
    ScalarLoadReadsSgpr,
    ScalarReadsExec,
    /// An access to LDS or to vector memory, and whether a branch has followed.
    Access {
        is_lds: bool,
        has_branched: bool,
    },
    CompareWritesExec,
    FloatAtomic,
    /// With the number of transcendentals since.
    TranscendentalWrites(u8),
    /// A VGPR is written; then exec; then another, which is given.
    Written,
    WrittenBeforeExec,
    /// With what each vector instruction has written since. LLVM counts from the last of a reader's sources.
    WrittenAroundExec(Halves, [Option<Halves>; 5]),
    /// Whether it is a transcendental, or one has followed.
    VectorUses {
        is_unordered: bool,
    },
    MemoryUses,
    /// A VGPR is written. The flag says that the last instruction is the one that hides this.
    WrittenBeforeDgemm(bool),
    WrittenBeforeAgprMove(bool),
    PartOfVccWritten,
}

#[derive(Clone, Copy)]
struct Pending {
    step: Step,
    by: usize,
    halves: Halves,
    /// Since then: vector instructions, or for some steps wait states.
    age: u8,
}

#[derive(Clone, Default)]
struct State(Vec<Pending>);

/// The errata that this function could meet.
struct Errata<'a> {
    code: &'a Code<'a>,
    rdna1: bool,
    nop_is_discarded: bool,
    denormal_mode: bool,
    transcendentals: bool,
    forwarding: bool,
    parameter_loads: bool,
    dgemm: bool,
    agpr_moves: bool,
    vccz: bool,
}

/// An instruction, as the errata see it.
struct Now<'a> {
    at: usize,
    line: &'a Line,
    unit: Unit,
    touches: &'a [Touch],
    waits: DependencyWaits,
    /// LLVM counts parameter loads and loads into LDS among the vector instructions.
    is_vector: bool,
    is_memory: bool,
}

pub(super) fn check(reporter: &mut Reporter) {
    let code = reporter.code;
    let any = |is: fn(&Line) -> bool| code.lines.iter().any(is);
    let errata = Errata {
        code,
        rdna1: code.has(Feature::Rdna1Errata),
        nop_is_discarded: code.has(Feature::CmpxPermlaneHazard)
            && code.has_class(Class::Permlane)
            && code.has_class(Class::VectorNop),
        denormal_mode: code.has(Feature::AtomicDenormHazard) && code.has_class(Class::FloatAtomic),
        transcendentals: code.has(Feature::TransUseHazard) && code.has_class(Class::Transcendental),
        forwarding: code.has(Feature::PartialForwardingHazard) && code.wave == WaveSize::W64,
        parameter_loads: code.has_unit(Unit::Export) && any(|it| it.op().event == Some(Event::ParameterLoad)),
        dgemm: code.has(Feature::DgemmHidesDependency) && any(|it| it.facts.pipe == Some(MatrixPipe::Double)),
        agpr_moves: !code.has(Feature::UnifiedVgprs) && code.has_class(Class::AgprMove),
        vccz: code.has(Feature::VcczNeedsWholeWrite)
            && code.exits().any(|(line, _)| tests_vccz(line))
            && any(writes_half_of_vcc),
    };
    let Errata {
        rdna1,
        nop_is_discarded,
        denormal_mode,
        forwarding,
        parameter_loads,
        dgemm,
        agpr_moves,
        vccz,
        ..
    } = errata;
    let is_always_busy =
        rdna1 || nop_is_discarded || forwarding || parameter_loads || dgemm || agpr_moves || vccz;
    if is_always_busy || denormal_mode || errata.transcendentals {
        reporter.analyse(|state: &mut State, site, report| {
            if is_always_busy || !state.0.is_empty() || code.lines[site.at].op().class.is_some() {
                errata.step(state, site.at, report);
            }
        });
    }
}

fn tests_vccz(line: &Line) -> bool {
    matches!(line.control(), Some(Control::BranchIf { tested: Tested::Vcc, .. }))
}

fn writes_half_of_vcc(line: &Line) -> bool {
    let Some(result) = line.inst.opcode.operands().first().filter(|it| it.role != Role::Read) else {
        return false;
    };
    [Special::VccLo, Special::VccHi].iter().any(|&it| it as u32 == line.inst.values[0])
        && result.ty.dwords(WaveSize::W64) == 1
}

impl Now<'_> {
    fn sources(&self) -> impl Iterator<Item = Halves> {
        self.touches.iter().filter(|it| it.role != Role::Write).map(|it| it.halves)
    }

    fn reads(&self, halves: Halves) -> bool {
        self.sources().any(|it| it.whole().shared_with(halves).is_some())
    }

    /// Whether an operand has `halves` and not `other`.
    fn reads_without(&self, halves: Halves, other: Halves) -> bool {
        self.sources()
            .map(Halves::whole)
            .any(|it| it.shared_with(halves).is_some() && it.shared_with(other).is_none())
    }

    /// Whether it reads those very halves. The other half of a register is the same before and after a write.
    fn reads_half_of(&self, halves: Halves) -> bool {
        self.sources().any(|it| it.shared_with(halves).is_some())
    }

    fn writes(&self, halves: Halves) -> bool {
        self.results().any(|it| it.halves.whole().shared_with(halves).is_some())
    }

    fn results(&self) -> impl Iterator<Item = &Touch> {
        self.touches.iter().filter(|it| it.role != Role::Read)
    }

    /// Memory instructions and exports wait for all vector results.
    fn drains_vector_results(&self) -> bool {
        self.is_memory
            || self.line.op().event == Some(Event::Export)
            || self.waits.drains(Dependency::VectorWrites)
    }

    /// Whether it goes to LDS, if it goes to LDS or vector memory alone.
    fn goes_to_lds(&self) -> Option<bool> {
        let access = self.line.op().memory();
        (self.is_memory && access.is_none_or(|it| it.segment != Segment::Flat))
            .then_some(self.unit == Unit::Lds)
    }
}

impl Errata<'_> {
    fn step(&self, state: &mut State, at: usize, report: &mut dyn FnMut(Found)) {
        let line = &self.code.lines[at];
        let (op, touches) = (line.op(), self.code.touches(line));
        let now = Now {
            at,
            line,
            unit: op.unit,
            touches,
            waits: DependencyWaits::of(&line.inst, self.code.target),
            is_vector: op.unit == Unit::Vector
                || op.event == Some(Event::ParameterLoad)
                || op.memory().is_some_and(|it| it.direction == Direction::WithLds),
            is_memory: matches!(op.unit, Unit::VectorMemory | Unit::Lds),
        };
        let mut started = State::default();
        state.0.retain_mut(|pending| {
            if let Some(found) = self.completed(pending, &now) {
                report(found);
                return false;
            }
            if let (WrittenBeforeExec, Unit::Vector) = (pending.step, now.unit) {
                let others = now.results().filter(|it| it.halves.is_vector() && !now.writes(pending.halves));
                let around = |it: &Touch| Pending {
                    step: WrittenAroundExec(it.halves.whole(), [None; 5]),
                    age: 0,
                    ..*pending
                };
                started.0.extend(others.map(around));
            }
            self.lasts(pending, &now)
        });
        self.start(&now, &mut started.0);
        for new in started.0 {
            state.0.retain(|it| (it.step, it.halves) != (new.step, new.halves));
            state.0.push(new);
        }
    }

    /// The hazard, if `now` is its last step.
    fn completed(&self, pending: &Pending, now: &Now) -> Option<Found> {
        let (halves, is_valu) = (pending.halves, now.unit == Unit::Vector);
        let (read, written) = (About::Register(halves, Role::Read), About::Register(halves, Role::Write));
        let loads_parameter = now.line.op().event == Some(Event::ParameterLoad) && now.writes(halves);
        let (rule, about, fix) = match pending.step {
            MemoryReadsSgpr
                if matches!(now.unit, Unit::Scalar | Unit::ScalarMemory)
                    && now.results().any(|it| !it.is_implicit && it.halves.shared_with(halves).is_some()) =>
            {
                ("memory-to-scalar-write", written, Fix::Dependency(Dependency::MemoryReads, 0))
            }
            ScalarLoadReadsSgpr if is_valu && now.writes(halves) => {
                ("scalar-load-to-vector-write", written, Fix::Insert("s_mov_b32 null, 0"))
            }
            ScalarReadsExec if is_valu && now.writes(halves) => {
                ("exec-read-to-cmpx", written, Fix::Dependency(Dependency::ScalarWrites, 0))
            }
            Access { is_lds, has_branched: true } if now.goes_to_lds() == Some(!is_lds) => {
                let remarks =
                    ["this access comes before a branch", "this one, to the other memory, comes after it"];
                ("lds-branch-memory", About::Pair(remarks), Fix::Insert("s_waitcnt_vscnt null, 0x0"))
            }
            CompareWritesExec if now.line.is(Class::Permlane) && pending.age > 0 => {
                let rule = if self.rdna1 { "cmpx-nop-permlane" } else { "cmpx-nop-permlane-later" };
                (rule, read, Fix::Insert("v_mov_b32 v0, v0"))
            }
            FloatAtomic if now.line.op().kind == Kind::Setting(Setting::DenormMode) => {
                let remarks = ["this atomic has yet to read the mode", "the mode changes here"];
                ("atomic-to-denorm-mode", About::Pair(remarks), Fix::States(3 - u32::from(pending.age)))
            }
            TranscendentalWrites(_) if is_valu && now.reads_half_of(halves) => {
                ("transcendental-use", read, Fix::Dependency(Dependency::VectorWrites, 0))
            }
            WrittenAroundExec(other, later)
                if is_valu
                    && now.reads_without(halves, other)
                    && now.reads(other)
                    && !later.into_iter().flatten().any(|it| now.reads(it)) =>
            {
                ("partial-forwarding", read, Fix::Dependency(Dependency::VectorWrites, 0))
            }
            VectorUses { is_unordered } if loads_parameter => {
                let most = if is_unordered { 0 } else { pending.age.into() };
                now.waits.get(Dependency::VectorWrites).is_none_or(|left| left > most).then_some(())?;
                ("vector-to-parameter-load", written, Fix::Dependency(Dependency::VectorWrites, most))
            }
            MemoryUses if loads_parameter && !now.waits.drains(Dependency::MemoryReads) => {
                ("memory-to-parameter-load", written, Fix::Dependency(Dependency::MemoryReads, 0))
            }
            WrittenBeforeDgemm(true) if now.is_memory && now.reads(halves) => {
                ("dgemm-between", read, Fix::States(1))
            }
            WrittenBeforeAgprMove(true) if now.is_memory && now.reads(halves) => {
                ("agpr-move-between", read, Fix::States(1))
            }
            PartOfVccWritten if tests_vccz(now.line) => {
                let remarks = ["this writes half of vcc, and leaves vccz as it was", "vccz is tested here"];
                ("vccz", About::Pair(remarks), Fix::Insert("s_mov_b64 vcc, vcc"))
            }
            _ => return None,
        };
        Some(Found::new(rule, pending.by, about, fix))
    }

    /// Takes `pending` past `now`, and says whether it is still a danger.
    fn lasts(&self, pending: &mut Pending, now: &Now) -> bool {
        let (code, line, halves) = (self.code, now.line, pending.halves);
        let drains = |counter| code.waits(line).is_some_and(|it| it.get(counter) == Some(0));
        let drains_stores = || line.facts.store_wait(&line.inst, code.target) == Some(0);
        let has_read_sources = || {
            let counters = [Counter::Load, Counter::Sample, Counter::Bvh, Counter::Lds];
            let is_lds = code.lines[pending.by].op().unit == Unit::Lds;
            now.waits.drains(Dependency::MemoryReads)
                || counters.into_iter().any(|it| (it == Counter::Lds) == is_lds && drains(it))
                || !is_lds && drains_stores()
        };
        let is_kept = !(now.drains_vector_results() || now.is_vector && now.writes(halves));
        let (vectors, states) = (pending.age + u8::from(now.is_vector), pending.age + line.states);
        let (step, age, lasts) = match pending.step {
            MemoryReadsSgpr => (pending.step, 0, !now.is_vector && !has_read_sources()),
            MemoryUses => {
                let is_ordered = now.unit == Unit::Vector || line.op().event == Some(Event::Export);
                (pending.step, 0, !is_ordered && !has_read_sources())
            }
            ScalarLoadReadsSgpr => {
                let computes =
                    now.unit == Unit::Scalar && (line.op().function().is_some() || now.results().count() > 0);
                (pending.step, 0, !computes && !drains(Counter::Scalar))
            }
            ScalarReadsExec => {
                let writes_sgpr = now.is_vector && now.results().any(|it| !it.halves.is_vector());
                (pending.step, 0, !writes_sgpr && !now.waits.drains(Dependency::ScalarWrites))
            }
            Access { is_lds, has_branched } => {
                let has_branched = has_branched
                    || matches!(line.control(), Some(Control::Branch | Control::BranchIf { .. }));
                (Access { is_lds, has_branched }, 0, !now.is_memory && !drains_stores())
            }
            CompareWritesExec => (pending.step, vectors.min(1), !now.is_vector || line.is(Class::VectorNop)),
            FloatAtomic => {
                let is_wait = code.waits(line).is_some() || line.is(Class::StoreWait);
                (pending.step, states, states < 3 && !now.is_vector && !is_wait)
            }
            TranscendentalWrites(later) => {
                let later = later + u8::from(line.is(Class::Transcendental));
                (
                    TranscendentalWrites(later),
                    vectors,
                    later < 2 && vectors < 6 && !now.drains_vector_results(),
                )
            }
            Written | WrittenBeforeExec => {
                let writes_exec = now.unit == Unit::Scalar && now.writes(Halves::of(Special::ExecLo, 2));
                (if writes_exec { WrittenBeforeExec } else { pending.step }, vectors, vectors < 3 && is_kept)
            }
            WrittenAroundExec(other, mut later) => {
                later[usize::from(pending.age)] =
                    now.results().map(|it| it.halves).find(|it| it.is_vector() && now.unit == Unit::Vector);
                (WrittenAroundExec(other, later), vectors, vectors < 5 && is_kept && !now.writes(other))
            }
            VectorUses { is_unordered } => {
                let most = if is_unordered { 0 } else { pending.age.into() };
                let is_awaited = now.waits.get(Dependency::VectorWrites).is_some_and(|left| left <= most);
                let is_unordered = is_unordered || line.is(Class::Transcendental);
                (
                    VectorUses { is_unordered },
                    vectors,
                    vectors < 15 && !is_awaited && !now.drains_vector_results(),
                )
            }
            WrittenBeforeDgemm(_) => {
                (WrittenBeforeDgemm(line.facts.pipe == Some(MatrixPipe::Double)), states, states < 2)
            }
            WrittenBeforeAgprMove(_) => (WrittenBeforeAgprMove(line.is(Class::AgprMove)), states, states < 2),
            PartOfVccWritten => (pending.step, 0, !now.results().any(|it| it.halves == halves)),
        };
        (pending.step, pending.age) = (step, age);
        lasts
    }

    /// Adds the hazards of which `now` is the first step.
    fn start(&self, now: &Now, started: &mut Vec<Pending>) {
        let (line, is_valu) = (now.line, now.unit == Unit::Vector);
        let exec = Halves::of(Special::ExecLo, 2);
        let mut add = |applies: bool, step, halves: Halves| {
            let halves = if matches!(step, TranscendentalWrites(_)) { halves } else { halves.whole() };
            started.extend(applies.then_some(Pending { step, by: now.at, halves, age: 0 }));
        };
        for &Touch { role, halves, .. } in now.touches {
            let is_result = is_valu && role != Role::Read;
            if !halves.is_vector() {
                add(self.rdna1 && now.is_memory, MemoryReadsSgpr, halves);
                add(
                    self.rdna1 && now.unit == Unit::ScalarMemory && role != Role::Write,
                    ScalarLoadReadsSgpr,
                    halves,
                );
                continue;
            }
            let (is_transcendental, is_matrix) = (line.is(Class::Transcendental), line.facts.pipe.is_some());
            add(self.transcendentals && is_result && is_transcendental, TranscendentalWrites(0), halves);
            add(self.forwarding && is_result, Written, halves);
            add(self.parameter_loads && is_valu, VectorUses { is_unordered: is_transcendental }, halves);
            add(self.parameter_loads && now.is_memory, MemoryUses, halves);
            add(self.dgemm && is_result, WrittenBeforeDgemm(false), halves);
            add(
                self.agpr_moves && is_result && !is_matrix && !line.is(Class::AgprMove),
                WrittenBeforeAgprMove(false),
                halves,
            );
        }
        if self.rdna1 {
            add(now.is_memory, MemoryReadsSgpr, exec);
            let reads_m0 = line.facts.reads.m0 || line.inst.modifier(Modifier::Lds) != 0;
            add(now.is_memory && reads_m0, MemoryReadsSgpr, Halves::of(Special::M0, 1));
            let is_branch = line.control().is_some() && line.inst.named(Port::Src0) != Some(Operand::EXEC);
            let reads_exec = now.reads(exec) || line.facts.reads.exec && !is_branch;
            add(now.unit == Unit::Scalar && reads_exec, ScalarReadsExec, exec);
            now.goes_to_lds()
                .into_iter()
                .for_each(|is_lds| add(true, Access { is_lds, has_branched: false }, exec));
        }
        add(self.nop_is_discarded && is_valu && line.facts.writes.exec, CompareWritesExec, exec);
        add(self.denormal_mode && line.is(Class::FloatAtomic), FloatAtomic, exec);
        add(self.vccz && writes_half_of_vcc(line), PartOfVccWritten, Halves::of(Special::VccLo, 2));
    }
}

impl Flow for State {
    fn join(&mut self, other: &State) -> bool {
        join_lists(&mut self.0, &other.0, |it| (it.step, it.halves, it.age), |_, _| false)
    }

    fn has(&self, by: usize) -> bool {
        self.0.iter().any(|it| it.by == by)
    }
}
