//! Shrinks a failing case, and keeps the kind of its fault.
//!
//! Every candidate is validated, and a valid program has one right result. So the reducer cannot
//! stray into a program that fails only because it has become undefined.

mod edits;

use std::time::Instant;

use wavecheck_amd::banks::Caps;
use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::program::Program;
use wavecheck_impl::alloc::FastPaths;

use crate::generate::Case;
use edits::{Edit, Sizes};

/// Where a cap starts that a case did not have.
const LOOSE_CAP: u16 = 24;

/// The smallest case found before `deadline` for which `fails` still holds, as it must for `case`.
pub fn reduce(case: Case, deadline: Instant, fails: impl FnMut(&Case) -> bool) -> Case {
    let mut reducer = Reducer { best: case, deadline, fails };
    // Removing values lowers the pressure, so a fault of spilling stays only if the caps follow.
    while reducer.sweep(&[0]) || reducer.tighten() && reducer.sweep(&[0]) || reducer.sweep(&[1, 2, 3, 4, 6]) {}
    reducer.simplify_options();
    edits::tidy(&mut reducer.best.program);
    reducer.best
}

struct Reducer<F> {
    best: Case,
    deadline: Instant,
    fails: F,
}

impl<F: FnMut(&Case) -> bool> Reducer<F> {
    fn accept(&mut self, candidate: Case) -> bool {
        let is_better = Instant::now() < self.deadline && (self.fails)(&candidate);
        if is_better {
            self.best = candidate;
        }
        is_better
    }

    fn with_options(&mut self, change: impl FnOnce(&mut Case)) -> bool {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        let is_new = (candidate.options, candidate.program.lanes) != (self.best.options, self.best.program.lanes);
        is_new && self.accept(candidate)
    }

    /// Tries every edit once, each with the caps lowered by each of `drops`. Returns whether any stuck.
    fn sweep(&mut self, drops: &[u16]) -> bool {
        let mut has_shrunk = false;
        for edit in Edit::ALL {
            // From the end, since later statements use earlier ones.
            let mut at = self.best.program.size();
            while at > 0 && Instant::now() < self.deadline {
                at -= 1;
                for variant in 0.. {
                    let mut program = self.best.program.clone();
                    if edit.apply(&mut program, at, variant).is_none() {
                        break;
                    }
                    if program.validate().is_ok() && Sizes::of(&program) < Sizes::of(&self.best.program) && self.try_with(program, drops) {
                        has_shrunk = true;
                        at = (at + usize::from(edit != Edit::Remove)).min(self.best.program.size());
                        break;
                    }
                }
            }
        }
        has_shrunk
    }

    fn try_with(&mut self, program: Program, drops: &[u16]) -> bool {
        let Caps { vgprs, sgprs } = self.best.options.caps;
        let lowered = |cap: Option<u16>, by: u16| if by == 0 { Some(cap) } else { cap?.checked_sub(by).map(Some) };
        let mut caps = drops.iter().flat_map(|&by| [(lowered(vgprs, by), Some(sgprs)), (Some(vgprs), lowered(sgprs, by).filter(|_| by > 0))]);
        caps.any(|caps| {
            let (Some(vgprs), Some(sgprs)) = caps else { return false };
            let mut candidate = Case { program: program.clone(), ..self.best };
            candidate.options.caps = Caps { vgprs, sgprs };
            self.accept(candidate)
        })
    }

    /// Makes each cap as low as still fails.
    fn tighten(&mut self) -> bool {
        let files: [fn(&mut Case) -> &mut Option<u16>; 2] = [|case| &mut case.options.caps.vgprs, |case| &mut case.options.caps.sgprs];
        let tightened = files.map(|cap| (1..cap(&mut self.best).unwrap_or(LOOSE_CAP)).any(|low| self.with_options(|case| *cap(case) = Some(low))));
        tightened.contains(&true)
    }

    /// Drops what the fault turns out not to need.
    fn simplify_options(&mut self) {
        self.with_options(|case| case.options.caps.vgprs = None);
        self.with_options(|case| case.options.caps.sgprs = None);
        self.with_options(|case| case.options.fast_paths = FastPaths::On);
        self.with_options(|case| case.options.wave = case.options.target.default_wave_size());
        if !self.with_options(|case| case.program.lanes = LaneMask(u64::MAX)) {
            for lane in (0..WaveSize::W64.lanes()).rev() {
                self.with_options(|case| case.program.lanes = case.program.lanes - LaneMask::only(lane));
            }
        }
        while let Some(program) = edits::without_unused_buffer(&self.best.program)
            && self.accept(Case { program, ..self.best })
        {}
    }
}
