//! Shrinks a failing case, and keeps the kind of its fault.
//!
//! Every candidate is validated, and a valid program has one right result. So the reducer cannot
//! stray into a program that fails only because it has become undefined.

mod edits;
pub mod ir;

use wavecheck_amd::banks::Caps;
use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::program::Program;
use wavecheck_core::seeded::Palette;
use wavecheck_driver::backend::pipeline::PALETTES;
use wavecheck_driver::backend::{Backend, Case, Effort, Fault, Judgement, Kind};
use wavecheck_impl::alloc::FastPaths;
use wavecheck_impl::target::Options;
use wavecheck_interop::wave;

use wavecheck_interop::tool::clock::Instant;

use edits::{Edit, Sizes};

/// Where a cap starts that a case did not have.
const LOOSE_CAP: u16 = 24;
/// A case of so many statements can be read as it is.
const SMALL: usize = 10;
/// How many random steps are tried for each statement beyond those.
const WANDERING: u64 = 2_000;

/// How many times as long as the first case a candidate may run.
const LONGER: u64 = 16;

/// The smallest case found before `deadline` that fails with a fault of this kind, as `case` does.
/// `on_step` is called before each batch of candidates is judged.
pub fn reduce(case: Case, backend: &Backend, kind: &Kind, deadline: Instant, on_step: impl FnMut()) -> Case {
    reduce_and_tell(case, backend, kind, deadline, on_step, |_, _| {})
}

/// As [`reduce`], but `on_smaller` is shown each case that becomes the smallest so far, with its fault.
pub fn reduce_and_tell(
    case: Case,
    backend: &Backend,
    kind: &Kind,
    deadline: Instant,
    on_step: impl FnMut(),
    mut on_smaller: impl FnMut(&Case, &Fault),
) -> Case {
    let first_steps = if kind.oracle.runs_code() { steps(&case, Program::STEP_LIMIT) } else { None };
    let step_limit = first_steps.map(|steps| (LONGER * steps).min(Program::STEP_LIMIT));
    let mut reducer =
        Reducer { best: case, backend, kind, deadline, step_limit, on_step, on_smaller: &mut on_smaller };
    // Removing values lowers the pressure, so a fault of spilling stays only if the caps follow.
    while reducer.sweep(&[0])
        || reducer.tighten() && reducer.sweep(&[0])
        || reducer.sweep(&[1, 2, 3, 4, 6])
        || reducer.wander()
    {}
    reducer.simplify_options();
    edits::tidy(&mut reducer.best.program);
    reducer.best
}

struct Reducer<'a, F> {
    best: Case,
    backend: &'a Backend,
    kind: &'a Kind,
    deadline: Instant,
    /// An edit can make a loop endless, and to see that out takes as long as thousands of candidates.
    step_limit: Option<u64>,
    on_step: F,
    on_smaller: &'a mut dyn FnMut(&Case, &Fault),
}

impl<F: FnMut()> Reducer<'_, F> {
    /// Takes the first of `candidates` that fails, and returns what came with it.
    fn accept_first<T>(&mut self, candidates: impl Iterator<Item = (Case, T)>) -> Option<T> {
        let (limit, deadline) = (self.step_limit, self.deadline);
        let in_time = candidates.take_while(|_| Instant::now() < deadline);
        let takes_caps = self.backend.takes_caps();
        let possible = in_time.filter(|(case, _)| takes_caps || case.options.caps == Caps::default());
        let mut candidates =
            possible.filter(|(case, _)| limit.is_none_or(|limit| steps(case, limit).is_some()));
        // Whatever is judged after the first that fails is wasted, so batches start small.
        let mut size = self.backend.batch().min(4);
        while Instant::now() < self.deadline {
            (self.on_step)();
            let (mut cases, mut tags): (Vec<Case>, Vec<T>) = candidates.by_ref().take(size).unzip();
            let outcomes =
                self.backend.judge(&cases, Effort::For(self.kind.oracle)).ok().filter(|it| !it.is_empty())?;
            if let Some(at) = outcomes.iter().position(|outcome| outcome.kind() == Some(self.kind))
                && let Judgement::Fault(fault) = &outcomes[at]
            {
                self.best = cases.swap_remove(at);
                (self.on_smaller)(&self.best, fault);
                return Some(tags.swap_remove(at));
            }
            size = self.backend.batch().min(2 * size);
        }
        None
    }

    fn accept(&mut self, candidate: Case) -> bool {
        self.accept_first(std::iter::once((candidate, ()))).is_some()
    }

    fn with_options(&mut self, change: impl FnOnce(&mut Case)) -> bool {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        let setting = |case: &Case| (case.options, case.program.lanes, case.program.has_helpers);
        let is_new = setting(&candidate) != setting(&self.best);
        is_new && self.accept(candidate)
    }

    /// Tries every edit once, each with the caps lowered by each of `drops`. Returns whether any stuck.
    fn sweep(&mut self, drops: &[u16]) -> bool {
        let mut has_shrunk = false;
        for edit in Edit::ALL {
            let mut end = self.best.program.size();
            while let Some(at) = self.accept_first(candidates(self.best.clone(), edit, end, drops)) {
                (has_shrunk, end) = (true, (at + 1).min(self.best.program.size()));
            }
        }
        has_shrunk
    }

    /// A fault can hang on just where each value lies, so that any one edit loses it. This makes
    /// several at once and changes the caps too, and keeps any failing case that is no longer.
    fn wander(&mut self) -> bool {
        let size = self.best.program.size();
        let mut seeds = 0..WANDERING * size.saturating_sub(SMALL) as u64;
        while self.best.program.size() == size {
            let best = self.best.clone();
            let candidates = seeds.by_ref().filter_map(|seed| Some((stumble(&best, seed)?, ())));
            if self.accept_first(candidates).is_none() {
                return false;
            }
        }
        true
    }

    /// Makes each cap as low as still fails.
    fn tighten(&mut self) -> bool {
        let files: [fn(&mut Case) -> &mut Option<u16>; 2] =
            [|case| &mut case.options.caps.vgprs, |case| &mut case.options.caps.sgprs];
        let tightened = files.map(|cap| {
            (1..cap(&mut self.best).unwrap_or(LOOSE_CAP))
                .any(|low| self.with_options(|case| *cap(case) = Some(low)))
        });
        tightened.contains(&true)
    }

    /// Drops what the fault turns out not to need.
    fn simplify_options(&mut self) {
        self.with_options(|case| case.options.caps.vgprs = None);
        self.with_options(|case| case.options.caps.sgprs = None);
        self.with_options(|case| case.options.fast_paths = FastPaths::On);
        self.with_options(|case| case.options.wave = case.options.target.default_wave_size());
        self.with_options(|case| case.program.lanes = LaneMask(u64::MAX));
        self.with_options(|case| case.program.has_helpers = false);
        if self.best.program.lanes != LaneMask(u64::MAX) {
            for lane in (0..WaveSize::W64.lanes()).rev() {
                self.with_options(|case| case.program.lanes = case.program.lanes - LaneMask::only(lane));
            }
        }
        while let Some(program) = edits::without_unused_buffer(&self.best.program)
            && self.accept(Case { program, ..self.best })
        {}
    }
}

/// The most statements that a run of `case` takes, unless that is over `limit`.
fn steps(Case { program, options, seed }: &Case, limit: u64) -> Option<u64> {
    PALETTES.into_iter().try_fold(1, |most, palette| {
        let mut contents = program.contents(options.wave, *seed, palette);
        Some(program.interpret_within(limit, options.wave, &mut contents).ok()?.max(most))
    })
}

/// The smaller cases that `edit` makes at each statement before `end`, with that statement's number.
/// They go from the end, since later statements use earlier ones.
fn candidates(case: Case, edit: Edit, end: usize, drops: &[u16]) -> impl Iterator<Item = (Case, usize)> {
    let (Caps { vgprs, sgprs }, size) = (case.options.caps, Sizes::of(&case.program));
    let lowered = |cap: Option<u16>, by: u16| cap?.checked_sub(by).map(Some);
    let each_file = |&by: &u16| match by {
        0 => [Some(Caps { vgprs, sgprs }), None],
        _ => [
            lowered(vgprs, by).map(|vgprs| Caps { vgprs, sgprs }),
            lowered(sgprs, by).map(|sgprs| Caps { vgprs, sgprs }),
        ],
    };
    let all_caps: Vec<Caps> = drops.iter().flat_map(each_file).flatten().collect();
    (0..end).rev().flat_map(move |at| {
        let edited = (0..).map_while(|variant| {
            let mut program = case.program.clone();
            edit.apply(&mut program, at, variant).map(|()| program)
        });
        let smaller = edited.filter(|program| wave::validate(program).is_ok() && Sizes::of(program) < size);
        let with_caps = |program: Program| {
            all_caps.iter().map(move |&caps| {
                (Case { program: program.clone(), options: Options { caps, ..case.options }, ..case }, at)
            })
        };
        smaller.flat_map(with_caps).collect::<Vec<_>>()
    })
}

/// A valid case that is a few random edits away.
fn stumble(from: &Case, seed: u64) -> Option<Case> {
    let mut words = (0..).map(|index| Palette::Noise.word(seed, index) as usize);
    let mut below = |count: usize| words.next().unwrap_or(0) % count.max(1);
    let mut case = from.clone();
    for _ in 0..=below(3) {
        let (edit, at) = (Edit::ALL[below(Edit::ALL.len())], below(case.program.size()));
        let mut program = case.program.clone();
        if edit.apply(&mut program, at, below(6)).is_some() && wave::validate(&program).is_ok() {
            case.program = program;
        }
    }
    for cap in [&mut case.options.caps.vgprs, &mut case.options.caps.sgprs] {
        if below(2) == 0 {
            *cap =
                Some((cap.unwrap_or(LOOSE_CAP) + 2).saturating_sub(below(7) as u16).clamp(1, 2 * LOOSE_CAP));
        }
    }
    if below(8) == 0 {
        let waves = case.options.target.wave_sizes();
        case.options.wave = waves[below(waves.len())];
    }
    (case.program.size() < from.program.size() || wave::print(&case.program) != wave::print(&from.program))
        .then_some(case)
}
