//! On RDNA 3 and 4 a vector instruction's read of an SGPR can make a later read miss a write to it.
//!
//! On RDNA 3 the first read must be of a lane mask, in a wave of 64. On RDNA 4 any will do, and it marks the pair of
//! registers for good. ACO knows more that ends the danger than LLVM does. What only it knows is an excuse, which
//! `--strict` does not take.

use wavecheck_amd::isa::{Role, Special};
use wavecheck_amd::op::{Class, Control, Segment, Tested, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Dependency, DependencyWaits, Halves, Touch};
use wavecheck_core::lanes::WaveSize;

use super::analysis::{About, Fix, Flow, Found, Reporter, join_lists};
use super::code::{Code, Line};

const AS_LLVM_WAITS: &str = "sgpr-write-as-llvm";

/// A bit for each scalar register below `m0`, by its operand code.
type Sgprs = u128;
const WATCHABLE: Sgprs = (1 << Special::Null as u32) - 1;
const VCC: Sgprs = 3 << Special::VccLo as u32;

fn set_of(halves: Halves) -> Sgprs {
    let codes = halves.codes();
    if codes.end > Special::Null as u32 { 0 } else { ((1 << codes.len()) - 1) << codes.start }
}

/// A write that a read may miss.
#[derive(Clone, Copy)]
struct Write {
    by: usize,
    sgprs: Sgprs,
    counter: Dependency,
    /// The scalar instructions since.
    age: u8,
    is_excused: bool,
}

#[derive(Clone, Default)]
struct State {
    /// What vector instructions have read, and what they have read with an excuse.
    watched: Sgprs,
    excused: Sgprs,
    writes: Vec<Write>,
    /// How many `ds_nop`s have just run. Enough of them make RDNA 4 forget the reads.
    lds_nops: u8,
}

struct Check<'a> {
    code: &'a Code<'a>,
    is_rdna4: bool,
    is_strict: bool,
}

pub(super) fn check(reporter: &mut Reporter) {
    let code = reporter.code;
    let check =
        Check { code, is_rdna4: code.has(Feature::SgprReadHazard), is_strict: code.rules.has(AS_LLVM_WAITS) };
    if check.is_rdna4 || code.has(Feature::MaskWriteHazard) && code.wave == WaveSize::W64 {
        reporter.analyse(|state: &mut State, site, report| check.step(state, site.at, report));
    }
}

impl Check<'_> {
    fn step(&self, state: &mut State, at: usize, report: &mut dyn FnMut(Found)) {
        let line = &self.code.lines[at];
        let (unit, nops) = (line.op().unit, std::mem::take(&mut state.lds_nops));
        if self.is_rdna4 && line.is(Class::LdsNop) {
            state.lds_nops = nops.saturating_add(1);
            state.watched &=
                if usize::from(state.lds_nops) >= self.code.wave.lanes() / 8 { 0 } else { WATCHABLE };
        }
        if !matches!(unit, Unit::Scalar | Unit::Vector) {
            return self.pass_memory(state, line);
        }
        let [mut reads, mut masks, mut results] = [0; 3];
        for &Touch { role, halves, is_lane_mask, .. } in self.code.touches(line) {
            let set = set_of(halves);
            reads |= if role == Role::Write { 0 } else { set };
            masks |= if role == Role::Read && is_lane_mask { set } else { 0 };
            results |= if role == Role::Read { 0 } else { set };
        }
        if !state.writes.is_empty() {
            self.read(state, line, [reads, results], report);
        }
        if unit == Unit::Vector && self.is_rdna4 {
            const EVEN: Sgprs = Sgprs::MAX / 3;
            state.watched |= ((reads | reads >> 1) & EVEN) * 3;
        }
        // On RDNA 3, a vector instruction that reads any SGPR ends the danger of the earlier reads.
        let ends_earlier_reads = unit == Unit::Vector && !self.is_rdna4 && reads != 0;
        if ends_earlier_reads {
            (state.excused, state.watched) = (state.excused | std::mem::take(&mut state.watched), masks);
        }
        self.write(state, at, results);
    }

    fn pass_memory(&self, state: &mut State, line: &Line) {
        let is_flat = line
            .op()
            .memory()
            .is_some_and(|it| matches!(it.segment, Segment::Flat | Segment::Global | Segment::Scratch));
        match line.op().unit {
            Unit::VectorMemory if is_flat || !self.is_rdna4 => self.excuse(state, |_| true),
            Unit::VectorMemory | Unit::ScalarMemory => state.writes.clear(),
            _ => {}
        }
        // LLVM 22 follows a lane mask's register no further once a load has written it.
        for loaded in self.code.touches(line).iter().filter(|it| !self.is_rdna4 && it.role != Role::Read) {
            (state.watched, state.excused) =
                (state.watched & !set_of(loaded.halves), state.excused & !set_of(loaded.halves));
        }
    }

    fn excuse(&self, state: &mut State, applies: impl Fn(&Write) -> bool) {
        state.writes.retain_mut(|write| {
            write.is_excused |= applies(write);
            self.is_strict || !write.is_excused
        });
    }

    fn read(
        &self,
        state: &mut State,
        line: &Line,
        [reads, results]: [Sgprs; 2],
        report: &mut dyn FnMut(Found),
    ) {
        let (is_scalar, waits) =
            (line.op().unit == Unit::Scalar, DependencyWaits::of(&line.inst, self.code.target));
        // The scalar unit waits for what vector instructions write.
        state.writes.retain(|write| {
            !waits.drains(write.counter)
                && match write.counter {
                    Dependency::VectorWritesOfVcc => !is_scalar || reads & VCC == 0,
                    Dependency::VectorWritesOfSgprs => !is_scalar || reads & !VCC & state.watched == 0,
                    _ => true,
                }
        });
        let is_branch =
            matches!(line.control(), Some(Control::BranchIf { tested: Tested::Vcc | Tested::Scc, .. }));
        self.excuse(state, |write| match write.counter {
            Dependency::VectorWritesOfVcc => is_scalar && results & VCC != 0,
            Dependency::VectorWritesOfSgprs => is_scalar && (reads | results) & !VCC != 0,
            _ => {
                let has_expired = self.is_rdna4 && write.age >= 10 + u8::from(!is_scalar);
                has_expired || is_branch || !is_scalar && results != 0 && write.sgprs & reads == 0
            }
        });
        while let Some(write) =
            state.writes.iter().filter(|it| it.sgprs & reads != 0).min_by_key(|it| it.is_excused).copied()
        {
            let rule = match write.is_excused {
                true => AS_LLVM_WAITS,
                false if self.is_rdna4 => "sgpr-read-write-read",
                false => "mask-read-write-read",
            };
            let register = Halves::registers((write.sgprs & reads).trailing_zeros(), 1);
            report(Found::new(
                rule,
                write.by,
                About::Register(register, Role::Read),
                Fix::Dependency(write.counter, 0),
            ));
            state.writes.retain(|it| it.counter != write.counter);
        }
        if is_scalar && (results != 0 || line.op().function().is_some()) {
            state.writes.iter_mut().for_each(|write| write.age = (write.age + 1).min(11));
        }
    }

    fn write(&self, state: &mut State, at: usize, results: Sgprs) {
        let is_scalar = self.code.lines[at].op().unit == Unit::Scalar;
        // LLVM 22 added the writes of vector instructions to RDNA 3's rule. All code from before then has them.
        let is_excused = results & state.watched == 0 || !self.is_rdna4 && !is_scalar;
        let sgprs = results & (state.watched | if self.is_strict { state.excused } else { 0 });
        if sgprs != 0 && (self.is_strict || !is_excused) {
            let counter = match sgprs & VCC {
                _ if is_scalar => Dependency::ScalarWrites,
                0 => Dependency::VectorWritesOfSgprs,
                _ => Dependency::VectorWritesOfVcc,
            };
            let write = Write { by: at, sgprs, counter, age: 0, is_excused };
            state.writes.retain(|it| {
                it.key() != write.key() && (sgprs & VCC == 0 || it.sgprs & VCC == 0 || it.counter == counter)
            });
            state.writes.push(write);
        }
        if !self.is_rdna4 {
            (state.watched, state.excused) = (state.watched & !results, state.excused & !results);
        }
    }
}

impl Write {
    fn key(&self) -> (Sgprs, Dependency, bool) {
        (self.sgprs, self.counter, self.is_excused)
    }
}

impl Flow for State {
    fn join(&mut self, other: &State) -> bool {
        let has_grown = other.watched & !self.watched != 0 || other.excused & !self.excused != 0;
        (self.watched, self.excused) = (self.watched | other.watched, self.excused | other.excused);
        let weaken = |known: &mut Write, new: &Write| {
            new.age < std::mem::replace(known, std::cmp::min_by_key(*known, *new, |it| it.age)).age
        };
        join_lists(&mut self.writes, &other.writes, Write::key, weaken) || has_grown
    }

    fn has(&self, by: usize) -> bool {
        self.writes.iter().any(|it| it.by == by)
    }

    fn call(&mut self) {
        self.writes.clear();
    }
}
