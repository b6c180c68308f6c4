//! Decides whether a difference is a fault.
//!
//! The inputs are made up, so a kernel may well do things on them that its language leaves open. Each
//! such excuse needs evidence from a run of that very input.

use wavecheck_impl::engine::Event;
use wavecheck_impl::engine::seeded::Overlap;
use wavecheck_launch::{Cause, Order, Space, Stop};

use super::build::{Manner, Ran, Scrutiny};
use super::search::{Input, Magnitude, Shape, volume};
use super::stores::{self, Difference};
use super::trial::{Agreement, Outcome, Pair, Reason};
use crate::report::{Diagnostic, Status};

/// So many workgroups cover a square of that size, in tiles of 16 by 16.
const MOST_TILES: u32 = 256;
const LARGEST_COVERED: f64 = 256.0;
const PAST_AN_ARRAY: &str = "but the inputs may have led it past the end of a private array";

impl Pair<'_> {
    /// For an input that the first build gets through, and on which the second differs or stops.
    pub(super) fn examine(&mut self, input: &Input, manners: [Manner; 2]) -> Outcome {
        if !self.is_exact && self.is_triton() && !input.is_aligned(16.0) {
            return Outcome::Void(Reason::Unaligned, None);
        }
        let watched = |side: usize| Manner { scrutiny: Scrutiny::Watched, ..manners[side] };
        let first = self.builds[0].run(input, watched(0));
        if first.seeded.conflicts().is_some_and(|it| it.race().is_some()) {
            return Outcome::Void(Reason::Race, None);
        }
        let step_limit = manners[1].step_limit;
        let second = self.builds[1].run(input, watched(1));
        let runs = [&first, &second];
        let mut found = match second.cause() {
            None => stores::differences(&first.seeded, &second.seeded, &self.padding),
            Some(Cause::StepLimit(_)) => self.strays(runs),
            Some(_) => Vec::new(),
        };
        if second.steps.is_ok() {
            found = stores::uncontested(found, runs);
            if found.is_empty() {
                return Outcome::Void(Reason::Race, None);
            }
            if !self.is_exact && runs.iter().any(|run| run.has_seen(Event::Rounding)) {
                if runs.iter().any(|run| run.has_seen(Event::FloatOverflow)) {
                    return Outcome::Void(Reason::Overflow, None);
                }
                let rounded = found.len();
                let Some(beyond) = self.beyond_rounding(found, input, runs, manners) else {
                    return Outcome::Void(Reason::Race, None);
                };
                found = beyond;
                if found.is_empty() {
                    return Outcome::Same(Agreement { rounded, ..Agreement::of([first, second]) });
                }
            }
        }
        if let Some(reason) = self.excuse(input, runs, manners) {
            return Outcome::Void(reason, None);
        }
        if second.steps.is_ok() && self.is_grid_too_small(&found, input, runs, manners[0]) {
            return Outcome::Void(Reason::Uncovered, None);
        }
        if self.reads_own_image(&found, input, &first, manners[0]) {
            return Outcome::Void(Reason::Overrun, None);
        }
        let ends = format!("{} runs to its end on the same input", self.names[0]);
        let mut diagnostic = match &second.steps {
            Err(stop) if found.is_empty() && matches!(*stop.cause, Cause::StepLimit(_)) => {
                let needs = first.steps.as_ref().map_or(0, |steps| *steps);
                let message = format!("{} does not end within {step_limit} instructions", self.names[1]);
                let diagnostic =
                    Diagnostic::new(Status::Fault, "no-end", message).note(format!("{ends}, in {needs}"));
                stop.place().into_iter().fold(diagnostic, Diagnostic::note)
            }
            Err(stop) if found.is_empty() => self.stopped(1, stop).note(ends),
            _ => stores::report(&found, runs, self.names),
        };
        if manners[1].order == Order::Descending {
            diagnostic = diagnostic
                .note(format!("{} does so only if its work items run in descending order", self.names[1]));
        }
        // An optimiser may pick any value for an element that was never written, and the first build then
        // hides that the source reads one.
        let is_undefined =
            |it: &Difference| it.bits & !(second.seeded.word(it.address).undefined as u32) == 0;
        let may_be_unwritten = !self.is_exact
            && self.index_private_data()[1]
            && !found.is_empty()
            && found.iter().all(is_undefined);
        match self.unless_overrun(diagnostic, input, manners) {
            Outcome::Finding(diagnostic) if may_be_unwritten && diagnostic.status() == Status::Fault => {
                Outcome::Finding(
                    diagnostic.excused("but it may read an element of a private array that it never wrote"),
                )
            }
            outcome => outcome,
        }
    }

    /// For an input on which the builds agree, though only the second has work items that overwrite each other.
    /// The model runs workgroups one after another, so that a load and a store do as well as an atomic operation.
    pub(super) fn lone_race(&mut self, input: &Input, manners: [Manner; 2]) -> Option<Diagnostic> {
        let watched = |side: usize| Manner { scrutiny: Scrutiny::Watched, ..manners[side] };
        let second = self.builds[1].run(input, watched(1));
        let conflicts = second.seeded.conflicts()?;
        let word = conflicts.race()?;
        let byte = (word..word + 4).find(|&byte| conflicts.overlap(byte) == Overlap::Contested)?;
        let first = self.builds[0].run(input, watched(0));
        // An exchange whose result is not used may become a plain store. Its order then matters in both builds.
        let reordered = self.builds[0].run(input, Manner { order: Order::Descending, ..manners[0] });
        if first.seeded.conflicts()?.race().is_some()
            || !self.agree(&first, &reordered)
            || !self.is_exact && self.may_overflow(input, [&first, &second])
        {
            return None;
        }
        let ([reference, other], store) = (self.names, conflicts.writer(byte)?.instruction);
        let message = format!("work items of {other} race on {}", second.memory.describe(word));
        let diagnostic = Diagnostic::new(Status::Fault, "race", message)
            .note(format!("several load it and store to it, last at {store:#x}, with nothing to order them"));
        Some(diagnostic.note(format!("they do not race in {reference}")))
    }

    /// A wild index can lead from a buffer into the kernel's own code and data, which differ between builds.
    /// What the first stores from there changes when those move.
    fn reads_own_image(&mut self, found: &[Difference], input: &Input, first: &Ran, manner: Manner) -> bool {
        !found.is_empty() && {
            let moved = self.builds[0].run(input, Manner { scrutiny: Scrutiny::Displaced, ..manner });
            let changes = |it: &Difference| moved.seeded.word(it.address) != first.seeded.word(it.address);
            moved.steps.is_err() || found.iter().all(changes)
        }
    }

    fn index_private_data(&self) -> [bool; 2] {
        self.builds.each_ref().map(|build| build.executable.has_indexed_private_data())
    }

    pub(super) fn excuse(&mut self, input: &Input, runs: [&Ran; 2], manners: [Manner; 2]) -> Option<Reason> {
        let either = |event| runs.iter().any(|run| run.has_seen(event));
        if runs[1].steps.as_ref().is_err_and(|stop| self.races_within_a_wave(stop)) {
            return Some(Reason::Race);
        }
        if self.depends_on_order(input, runs, manners) {
            return Some(Reason::AtomicOrder);
        }
        if self.is_exact {
            return None;
        }
        if self.may_overflow(input, runs) || either(Event::FloatOverflow) {
            return Some(Reason::Overflow);
        }
        if runs[0].has_seen(Event::DivisionByZero) {
            return Some(Reason::DivisionByZero);
        }
        (!self.is_triton() && self.agree_on_booleans(input, manners)).then_some(Reason::Boolean)
    }

    pub(super) fn is_triton(&self) -> bool {
        self.builds.iter().all(|build| build.signature.assumptions.is_triton)
    }

    /// Races on LDS show only between waves. Two that race in the second build may be one in the first.
    fn races_within_a_wave(&self, stop: &Stop) -> bool {
        let (Cause::Race { wave: rival, .. } | Cause::UnawaitedStore { wave: rival, .. }, Some(site)) =
            (&*stop.cause, &stop.site)
        else {
            return false;
        };
        let [wide, narrow] = [0, 1].map(|side| self.builds[side].signature.wave.lanes());
        self.builds[1].own_group.is_none() && *rival as usize * narrow / wide == site.wave * narrow / wide
    }

    /// Whether the order of the work items changes what the first build stores.
    fn depends_on_order(&mut self, input: &Input, runs: [&Ran; 2], manners: [Manner; 2]) -> bool {
        // A fault is no other valid result. Only a wait for another work item may well never end.
        if runs[1].cause().is_some_and(Cause::is_fault) {
            return self.builds[0]
                .run(input, Manner { order: Order::Descending, ..manners[0] })
                .steps
                .is_err();
        }
        let has_atomics = runs[0].has_seen(Event::Atomic);
        let is_reordered = manners[1].order == Order::Descending;
        if input.shape.items() == 1 || is_reordered && has_atomics {
            return is_reordered;
        }
        // A build that does not read what its atomic operations return shows that the source does not.
        let are_read = runs.iter().all(|run| run.has_seen(Event::AtomicRead));
        // A compiler may join a wave's atomic operations into one, whose lanes then have no order to change.
        // Waves of another size then interleave in a way that neither order shows.
        let [first, second] = self.builds.each_ref().map(|build| build.signature.wave);
        if are_read && (volume(input.shape.groups()) == 1 || first != second) {
            return true;
        }
        (0..=usize::from(are_read)).any(|side| {
            let reordered =
                self.builds[side].run(input, Manner { order: Order::Descending, ..manners[side] });
            let changed = stores::differences(&runs[side].seeded, &reordered.seeded, &self.padding);
            reordered.steps.is_ok() != runs[side].steps.is_ok()
                || !stores::uncontested(changed, [runs[side]; 2]).is_empty()
        })
    }

    /// Builds with tiles of different sizes store the same words only once the grid covers the problem in both.
    fn is_grid_too_small(
        &mut self,
        found: &[Difference],
        input: &Input,
        runs: [&Ran; 2],
        manner: Manner,
    ) -> bool {
        let is_in = |run: &Ran, it: &Difference| run.seeded.is_stored(it.address);
        if !self.may_grow_grid || found.iter().any(|it| runs.iter().all(|run| is_in(run, it))) {
            return false;
        }
        if input.integers().any(|size| size > LARGEST_COVERED) {
            return true;
        }
        (0..2).all(|side| {
            let axes = self.builds[side].signature.dimensions.min(2);
            let (mut larger, mut stored) = (input.clone(), runs[side].seeded.stored().count());
            let mut missing = Vec::from_iter(found.iter().filter(|it| !is_in(runs[side], it)));
            while !missing.is_empty() && volume(larger.shape.groups()) < MOST_TILES {
                larger.shape.grid[..axes].iter_mut().for_each(|size| *size *= 2);
                let ran =
                    self.builds[side].run(&larger, Manner { step_limit: 16 * manner.step_limit, ..manner });
                missing.retain(|it| !is_in(&ran, it));
                if std::mem::replace(&mut stored, ran.seeded.stored().count()) == stored {
                    break;
                }
            }
            missing.is_empty()
        })
    }

    /// Past the end of a private or constant array, each build finds whatever its compiler put next.
    fn unless_overrun(&mut self, diagnostic: Diagnostic, input: &Input, manners: [Manner; 2]) -> Outcome {
        let indexes = self.index_private_data();
        let is_least = input.magnitude() <= Magnitude::Least;
        if self.is_brief && indexes[0] && !(is_least && input.shape.items() == 1) {
            return Outcome::Finding(diagnostic.excused(PAST_AN_ARRAY));
        }
        let mut probes = input.exaggerated();
        if self.may_grow_group && input.shape.items() > 2 && indexes.contains(&true) {
            let group = [self.builds[0].signature.max_group.min(self.builds[1].signature.max_group), 1, 1];
            probes.push(Input { shape: Shape::of_groups([2, 1, 1], group), ..input.unbounded() });
        }
        let mut overruns = |side: usize, counts_constants: bool| {
            probes.iter().any(|probe| {
                let ran =
                    self.builds[side].run(probe, Manner { scrutiny: Scrutiny::Monitored, ..manners[0] });
                match ran.cause() {
                    Some(Cause::OutOfBounds { space: Space::Scratch, .. } | Cause::NoSuchRegister { .. }) => {
                        true
                    }
                    Some(Cause::OutOfBounds { space: Space::Global, .. }) => counts_constants,
                    _ => counts_constants && ran.has_seen(Event::LoadPastConstants),
                }
            })
        };
        if overruns(0, true) {
            return Outcome::Void(Reason::Overrun, None);
        }
        // The first build may hold the array in registers and select among them, where an overrun leaves no
        // trace. And the remainder of a negative number is just below an array, however large the number is.
        let is_in_doubt = indexes[1] && !indexes[0] && overruns(1, false)
            || indexes == [true; 2] && input.magnitude() >= Magnitude::Signed;
        Outcome::Finding(if is_in_doubt { diagnostic.excused(PAST_AN_ARRAY) } else { diagnostic })
    }
}
