//! The places where LLVM drains a counter although no register depends on it. Only `--strict` asks for these.

use wavecheck_amd::isa::{Operand, Port};
use wavecheck_amd::op::{Class, Control, Counter};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::Waits;

use super::analysis::{About, Fix, Flow, Found, Reporter};
use super::code::Code;

/// The message that ends a geometry shader before RDNA 3.
const GEOMETRY_DONE: i32 = 3;

/// For each counter, an operation that may be in flight.
#[derive(Clone, Default)]
struct State([Option<usize>; Counter::ALL.len()]);

pub(super) fn check(reporter: &mut Reporter) {
    let code = reporter.code;
    if code.rules.is_strict() {
        reporter.analyse(|state: &mut State, site, report| state.step(code, site.at, report));
    }
}

impl State {
    fn step(&mut self, code: &Code, at: usize, report: &mut dyn FnMut(Found)) {
        let line = &code.lines[at];
        if let Some(waits) = code.waits(line) {
            Counter::ALL
                .into_iter()
                .filter(|&it| waits.get(it) == Some(0))
                .for_each(|it| self.0[it as usize] = None);
        }
        let ends_geometry = line.control() == Some(Control::Message)
            && code.has(Feature::MessageOperations)
            && matches!(line.inst.named(Port::Simm), Some(Operand::Imm(message)) if message & 15 == GEOMETRY_DONE);
        let follows_gds = self.0[Counter::Lds as usize].is_some_and(|by| code.lines[by].is(Class::AlwaysGds));
        let (rule, counters): (_, &[Counter]) = match line.control() {
            _ if follows_gds => ("wait-after-gds", &[Counter::Lds]),
            Some(Control::Barrier) if !code.has(Feature::BackOffBarrier) => {
                ("drain-before-barrier", &Counter::ALL)
            }
            _ if line.is(Class::Invalidate) || ends_geometry => ("drain-before-invalidate", &[Counter::Load]),
            _ => ("", &[]),
        };
        let busy = || counters.iter().filter_map(|&it| Some((it, self.0[it as usize]?)));
        if let Some((_, by)) = busy().next() {
            let waits = busy().fold(Waits::default(), |waits, (counter, _)| waits.with(counter, 0));
            report(Found::new(
                rule,
                by,
                About::Pair(["this is outstanding", "LLVM waits for it here"]),
                Fix::Waits(waits),
            ));
            counters.iter().for_each(|&it| self.0[it as usize] = None);
        }
        line.facts.tickets(&line.inst).for_each(|ticket| self.0[ticket.counter as usize] = Some(at));
    }
}

impl Flow for State {
    fn join(&mut self, other: &State) -> bool {
        let before = self.0;
        self.0 = std::array::from_fn(|counter| before[counter].or(other.0[counter]));
        before != self.0
    }

    fn has(&self, by: usize) -> bool {
        self.0.contains(&Some(by))
    }
}
