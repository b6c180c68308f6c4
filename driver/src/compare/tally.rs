//! Spends a budget of inputs on one kernel, and sums up what they showed.

use std::collections::BTreeMap;

use super::search::{Feedback, Input, Magnitude, Search};
use super::trial::{Agreement, Outcome, Pair, Reason};
use super::{Comparison, Options};
use crate::report::{Diagnostic, Status};

const STEP_LIMIT: u64 = 300_000;
const PATIENT_STEP_LIMIT: u64 = 50_000_000;
/// Large numbers often make a loop endless, so they get only a few times what small ones have needed.
const LEAST_STEP_LIMIT: u64 = 10_000;

/// Counts of inputs, and an amount of work that is about one for each instruction that runs.
struct Budget {
    least: usize,
    /// There are more while they reach new code, and for each constant that the kernel compares with.
    usual: usize,
    most: usize,
    /// There are up to twice as many while they have taken less work than this.
    spare_work: u64,
    work: u64,
    /// One input counts for at most a 32nd of `work`, since the search learns to avoid its like. This is
    /// the limit on what they truly take.
    most_work: u64,
}

const THOROUGH: Budget =
    Budget { least: 12, usual: 96, most: 600, spare_work: 300_000, work: 2_000_000, most_work: 6_000_000 };
const BRIEF: Budget =
    Budget { least: 4, usual: 10, most: 20, spare_work: 0, work: 300_000, most_work: 300_000 };

#[derive(Default)]
struct Tally {
    inputs: usize,
    compared: usize,
    words: usize,
    rounded: usize,
    /// Whether work items were compared together, and not only each alone.
    has_compared_several: bool,
    left_out: BTreeMap<Reason, usize>,
    /// The first stop of the first build.
    stop: Option<Diagnostic>,
    /// The weightiest.
    finding: Option<Diagnostic>,
}

impl Tally {
    fn count(&mut self, input: &Input, agreement: &Agreement) {
        self.compared += 1;
        self.words += agreement.words;
        self.rounded += agreement.rounded;
        self.has_compared_several |= agreement.words > 0 && input.shape.items() > 1;
    }

    /// A race is seen, but any other excuse is only likely, and one that is needed all the time may well cover
    /// a fault. Few inputs are large enough to overflow, so that one is suspect sooner.
    fn excused_too_often(&self) -> Option<Diagnostic> {
        let excused = || self.left_out.iter().filter(|(reason, _)| **reason > Reason::Race);
        let differing: usize = excused().map(|(_, count)| count).sum();
        let all = differing + self.compared;
        let overflowing = self.left_out.get(&Reason::Overflow).copied().unwrap_or(0);
        let (reason, _) = excused().max_by_key(|(_, count)| **count)?;
        (differing > 2 * self.compared || 5 * overflowing > all).then(|| {
            let message =
                format!("{differing} of {all} inputs show nothing, most because {}", reason.clause());
            Diagnostic::new(Status::Undecided, "left-out", message)
        })
    }

    /// Why the kernel does not hold, if it does not.
    fn verdict(&mut self) -> Option<Diagnostic> {
        let hidden = self.left_out.keys().find(|reason| reason.hides_a_difference());
        let doubt = hidden.filter(|_| !self.has_compared_several).map(|reason| {
            let message = format!("no launch of several work items could be compared: {}", reason.clause());
            Diagnostic::new(
                Status::Undecided,
                if *reason == Reason::Race { "race" } else { "left-out" },
                message,
            )
        });
        let doubt = doubt.or_else(|| self.excused_too_often());
        let nothing = || Diagnostic::new(Status::Undecided, "no-stores", "it stores nothing on these inputs");
        self.finding
            .take()
            .or(doubt)
            .or_else(|| (self.words == 0).then(|| self.stop.take().unwrap_or_else(nothing)))
    }
}

impl Pair<'_> {
    pub(super) fn compare(&mut self, mut search: Search, options: &Options) -> Comparison {
        let name = self.builds[0].signature.name;
        let mut budget = if options.is_brief { BRIEF } else { THOROUGH };
        // Triton's instructions multiply matrices and move whole vectors, and so take several times as long.
        if self.is_triton() {
            budget.work /= 3;
            budget.most_work = budget.work;
        }
        let (mut tally, mut last_new, mut longest, mut spent) = (Tally::default(), 0, 0, 0);
        loop {
            let wanted = (budget.usual + budget.usual / 16 * search.compared_constants())
                .max(last_new + budget.usual / 2);
            let wanted = if self.work() < budget.spare_work { 2 * wanted } else { wanted };
            let is_over = tally.inputs >= wanted.min(budget.most)
                || tally.inputs >= budget.least && (spent > budget.work || self.work() > budget.most_work);
            // A kernel that is long whatever its inputs are has its trip counts built in, and will end.
            let is_long =
                tally.left_out.get(&Reason::StepLimit) == Some(&tally.inputs) && options.step_limit.is_none();
            let is_patient = is_long && tally.inputs == BRIEF.least;
            if is_over && !is_patient {
                break;
            }
            let input = if is_patient { search.least_input() } else { search.next_input() };
            let step_limit = options.step_limit.unwrap_or(match input.magnitude() {
                _ if is_patient => PATIENT_STEP_LIMIT,
                Magnitude::Guessed | Magnitude::Large => (2 * longest).clamp(LEAST_STEP_LIMIT, STEP_LIMIT),
                _ => STEP_LIMIT,
            });
            tally.inputs += 1;
            let (before, mut feedback) = ([self.builds[0].work, self.work()], Feedback::default());
            match self.trial(&input, step_limit, !options.is_brief && tally.inputs % 4 == 3) {
                Outcome::Same(agreement) => {
                    tally.count(&input, &agreement);
                    longest = longest.max(self.builds[0].work - before[0]);
                    (feedback.is_clean, feedback.has_stored) = (agreement.is_clean, agreement.words > 0);
                    for (side, visited) in agreement.visited.iter().enumerate() {
                        for constants in self.builds[side].cover(visited) {
                            (feedback.reached_new_code, last_new) = (true, tally.inputs);
                            constants.into_iter().for_each(|constant| search.learn(side, constant));
                        }
                    }
                }
                Outcome::Void(reason, stop) => {
                    *tally.left_out.entry(reason).or_default() += 1;
                    feedback.is_endless = reason == Reason::StepLimit;
                    feedback.may_overflow = reason == Reason::Overflow;
                    tally.stop =
                        tally.stop.take().or(stop.map(|it| self.located(it, &input, tally.inputs, options)));
                }
                Outcome::Finding(diagnostic) => {
                    let is_final = diagnostic.status() > Status::Undecided;
                    // A launch that is refused is bad input only if the user had a say in it.
                    let is_ours = diagnostic.status() == Status::BadInput && !options.fixes_anything();
                    let diagnostic =
                        if is_ours { diagnostic.with_status(Status::Undecided) } else { diagnostic };
                    if tally.finding.as_ref().is_none_or(|it| it.status() < diagnostic.status()) {
                        tally.finding = Some(self.located(diagnostic, &input, tally.inputs, options));
                    }
                    if is_final {
                        break;
                    }
                }
            }
            let (work, share) = (self.work() - before[1], budget.work / 32);
            spent += work.min(share);
            (feedback.is_slow, feedback.is_very_slow) = (work > share, work > 4 * share);
            search.tell(&input, feedback);
            let is_stuck = tally.inputs >= BRIEF.least - 1 && tally.words == 0;
            self.builds.iter_mut().for_each(|build| build.is_stuck |= is_stuck);
        }
        let report = tally.verdict().map(|diagnostic| {
            diagnostic.note(format!("in kernel `{name}`, with seed {}", options.seed)).finish()
        });
        let reached = self.builds[1].covered();
        Comparison {
            kernel: name.to_owned(),
            status: report.as_ref().map_or(Status::Holds, |report| report.status),
            inputs: tally.compared,
            words: tally.words,
            rounded_words: tally.rounded,
            void_trials: tally.left_out.values().sum(),
            left_out: tally.left_out,
            reached,
            instructions: self.builds[1].executable.coverage().instructions.max(reached),
            report,
            ..Comparison::default()
        }
    }

    /// Adds the input to a report.
    fn located(&self, diagnostic: Diagnostic, input: &Input, number: usize, options: &Options) -> Diagnostic {
        let shared = self.builds.iter().filter_map(|build| build.dynamic_shared).min();
        let shared = shared.map(|bytes| format!(" --shared {bytes}")).unwrap_or_default();
        let mut diagnostic = diagnostic.note(format!("on input {number}: {input}{shared}"));
        if let Some(([x, y, z], _)) = self.builds[1].own_group {
            diagnostic = diagnostic.note(format!("{} has workgroups of {x},{y},{z}", options.names[1]));
        }
        input.buffers().fold(diagnostic, Diagnostic::note)
    }
}
