//! The two rules about caches that hold whatever the addresses are.

use wavecheck_amd::isa::Modifier;
use wavecheck_amd::op::{Counter, Direction, Event, Fence, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::Waits;

use super::analysis::{About, Fix, Flow, Found, Reporter};
use super::code::{Code, Line};

#[derive(Clone, Default)]
struct State {
    /// A write-back that may be in flight, and the fewest operations that its counter has counted since.
    write_back: Option<(usize, u32)>,
    /// A scalar store that may be only in the scalar cache.
    scalar_store: Option<usize>,
}

pub(super) fn check(reporter: &mut Reporter) {
    let code = reporter.code;
    if code.lines.iter().any(|it| writes_back(it, Unit::VectorMemory) || is_cached_scalar_store(it)) {
        reporter.analyse(|state: &mut State, site, report| state.step(code, site.at, report));
    }
}

fn writes_back(line: &Line, cache: Unit) -> bool {
    line.op().unit == cache
        && matches!(line.op().fence, Some(Fence::WriteBack | Fence::WriteBackAndInvalidate))
}

fn is_cached_scalar_store(line: &Line) -> bool {
    line.op().unit == Unit::ScalarMemory
        && line.op().memory().is_some_and(|it| it.direction == Direction::Store)
        && line.inst.modifier(Modifier::Glc) == 0
}

impl State {
    fn step(&mut self, code: &Code, at: usize, report: &mut dyn FnMut(Found)) {
        let (line, has_store_counter) = (&code.lines[at], code.has(Feature::StoreCounter));
        if let Some((by, younger)) = self.write_back.take() {
            let left = if has_store_counter {
                line.facts.store_wait(&line.inst, code.target)
            } else {
                code.waits(line).and_then(|it| it.get(Counter::Load))
            };
            let writes = line
                .op()
                .memory()
                .is_some_and(|it| matches!(it.direction, Direction::Store | Direction::Atomic));
            if writes && line.op().unit == Unit::VectorMemory {
                let about = About::Pair(["the write-back is outstanding", "this can be seen before it"]);
                let wait = Fix::Waits(Waits::default().with(Counter::Load, younger));
                let fix = if has_store_counter { Fix::Insert("s_wait_storecnt 0x0") } else { wait };
                report(Found::new("release-after-write-back", by, about, fix));
            } else if left.is_none_or(|left| left > younger) {
                let is_counted = !has_store_counter && line.op().event == Some(Event::Load);
                self.write_back = Some((by, (younger + u32::from(is_counted)).min(62)));
            }
        }
        if writes_back(line, Unit::VectorMemory) {
            self.write_back = Some((at, 0));
        } else if writes_back(line, Unit::ScalarMemory) {
            self.scalar_store = None;
        } else if is_cached_scalar_store(line) {
            self.scalar_store = Some(at);
        } else if let Some(by) = self.scalar_store.filter(|_| line.op().ends_program()) {
            let about = About::Pair(["this store stays in the scalar cache", "the wave ends here"]);
            report(Found::new("scalar-store-write-back", by, about, Fix::Insert("s_dcache_wb")));
        }
    }
}

impl Flow for State {
    fn join(&mut self, other: &State) -> bool {
        let before = (self.write_back, self.scalar_store);
        self.write_back =
            self.write_back.into_iter().chain(other.write_back).min_by_key(|&(_, younger)| younger);
        self.scalar_store = self.scalar_store.or(other.scalar_store);
        before != (self.write_back, self.scalar_store)
    }

    fn has(&self, by: usize) -> bool {
        self.write_back.is_some_and(|it| it.0 == by) || self.scalar_store == Some(by)
    }

    fn call(&mut self) {
        self.write_back = None;
    }
}
