//! A campaign of IR functions on every core.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;

use arbitrary::Unstructured;
use wavecheck_amd::isa::Opcode;
use wavecheck_amd::target::Target;
use wavecheck_driver::execution::probe::Verdict;
use wavecheck_driver::report::{Diagnostic, Outcome, Report, Status};
use wavecheck_driver::symptom::lit_test;
use wavecheck_interop::llc::{DEFAULT_TRIPLE, Llc};
use wavecheck_interop::tool::ToolError;
use wavecheck_interop::tool::clock::Instant;

use super::corpus::{Seeds, Unusable};
use super::function::{Function, module};
use super::generate::{self, Convention, Machine};
use super::group::{Group, NO_PASS, Shape};
use super::judge::{Builds, Judge, Judged};
use super::mutate::mutated;
use super::setting::Setting;
use super::shrink::shrink;
use crate::campaign::{Limits, lock, status_of};
use crate::generate::{Dice, bytes_of};

/// So many seeds in a row are one module, with one setting of llc.
pub const MODULE_SEEDS: u64 = 64;
/// How long inputs are searched for a new function, and for a candidate that must not lose a fault by chance.
const WORK: u64 = 10_000;
const SHRINKING_WORK: u64 = 100_000;
/// One function in so many is a mutant of one whose code had something new.
const STEERED_ODDS: usize = 4;

pub struct Campaign {
    /// The user's own. The campaign varies what its flags leave open.
    pub llc: Llc,
    pub targets: Vec<Target>,
    /// The modules to mutate. With none, functions are generated.
    pub corpus: Vec<PathBuf>,
    /// The groups that are not reported.
    pub baseline: Vec<Group>,
    /// Shards take whole modules.
    pub limits: Limits,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// The functions that ran to a verdict.
    pub programs: u64,
    /// Those that llc does not take for valid IR.
    pub rejected: u64,
    pub undecided: BTreeMap<String, u64>,
    /// Those that fail, and are in no group of the baseline.
    pub faults: u64,
    /// Those that fail, and are in one or have all its operations.
    pub known: u64,
    /// Of both, those that were not shrunk, since they have all the operations of a group that is well known.
    pub presumed: u64,
    /// How many instructions llc has used, counted for each instruction table and selector.
    pub opcodes: usize,
    /// The shard has judged each of its seeds below this one.
    pub next_seed: u64,
}

impl Tally {
    pub fn outcome(self) -> Outcome<Tally> {
        let without_verdict = self.rejected + self.undecided.values().sum::<u64>();
        Outcome::new(status_of(self.faults, self.programs, without_verdict), self)
    }
}

pub struct Finding {
    pub seed: u64,
    /// None until it is shrunk.
    pub group: Option<Group>,
    /// A test for lit.
    pub text: String,
    pub instructions: usize,
}

pub enum Event {
    Progress(Tally),
    /// As it was generated. It is to be kept until its seed is settled.
    Found(Finding),
    /// The first function for which llc gives no code in some way.
    Unbuilt(Finding),
    /// With None, it has turned out to be in the baseline.
    Settled(u64, Option<Finding>),
}

/// Functions that have shrunk to one kind of fault and one shape, under one selector.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pattern {
    code: String,
    is_global_isel: bool,
    shape: Shape,
}

#[derive(Default)]
struct State {
    tally: Tally,
    next_module: u64,
    /// Those that some thread is at.
    open_modules: BTreeSet<u64>,
    is_over: bool,
    /// How often each has been seen, and whether it is in the baseline.
    patterns: BTreeMap<Pattern, (u64, bool)>,
    opcodes: HashSet<(&'static str, bool, String)>,
    /// The functions that were first to bring out an instruction, with their GPUs.
    pioneers: Vec<(Machine, Function)>,
}

type Observer<'a> = &'a (dyn Fn(Event) -> Result<(), Report> + Sync);

struct Run<'a> {
    campaign: &'a Campaign,
    observe: Observer<'a>,
    started: Instant,
    builds: Builds,
    state: Mutex<State>,
}

/// A function that fails.
struct Failure {
    seed: u64,
    function: Function,
    report: Report,
}

impl Campaign {
    /// `observe` is called on any thread. An error from it ends the campaign.
    pub fn run(&self, observe: Observer) -> Result<Tally, Report> {
        let Limits { first_seed, shard, kept_per_kind, jobs, .. } = self.limits;
        let (first, count) = (first_seed / MODULE_SEEDS, shard.count.get());
        let pattern = |Group { code, is_global_isel, shape, .. }| {
            (Pattern { code, is_global_isel, shape }, (kept_per_kind, true))
        };
        let state = State {
            next_module: (first - first % count)
                .saturating_add(shard.index)
                .saturating_add(if shard.index < first % count { count } else { 0 }),
            patterns: self.baseline.iter().cloned().map(pattern).collect(),
            tally: Tally { next_seed: first_seed, ..Tally::default() },
            ..State::default()
        };
        let run = Run {
            campaign: self,
            observe,
            started: Instant::now(),
            builds: Builds::default(),
            state: state.into(),
        };
        let work = || run.work().inspect_err(|_| lock(&run.state).is_over = true);
        thread::scope(|scope| {
            let workers = Vec::from_iter((0..jobs).map(|_| thread::Builder::new().spawn_scoped(scope, work)));
            workers.into_iter().try_for_each(|worker| {
                let worker =
                    worker.map_err(|it| Diagnostic::bad_input(format!("cannot start a thread: {it}")))?;
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })?;
        Ok(lock(&run.state).tally.clone())
    }

    fn end_seed(&self) -> u64 {
        self.limits.first_seed.saturating_add(self.limits.seeds)
    }

    fn seeds_of(&self, module: u64) -> Vec<u64> {
        let start = module.saturating_mul(MODULE_SEEDS);
        (start.max(self.limits.first_seed)..start.saturating_add(MODULE_SEEDS).min(self.end_seed())).collect()
    }
}

fn with_dice<T>(seed: u64, draw: impl FnOnce(&mut Dice) -> T) -> T {
    draw(&mut Dice(&mut Unstructured::new(&bytes_of(seed))))
}

impl Run<'_> {
    fn work(&self) -> Result<(), Report> {
        while let Some(module) = self.take_module() {
            self.try_module(module)?;
            let mut state = lock(&self.state);
            state.open_modules.remove(&module);
            let next = state.open_modules.first().unwrap_or(&state.next_module).saturating_mul(MODULE_SEEDS);
            state.tally.next_seed = next.clamp(self.campaign.limits.first_seed, self.campaign.end_seed());
            (self.observe)(Event::Progress(state.tally.clone()))?;
        }
        Ok(())
    }

    fn take_module(&self) -> Option<u64> {
        let (limits, mut state) = (&self.campaign.limits, lock(&self.state));
        let module = state.next_module;
        if state.is_over
            || self.started.elapsed() >= limits.duration
            || self.campaign.seeds_of(module).is_empty()
        {
            return None;
        }
        state.next_module = module.saturating_add(limits.shard.count.get());
        state.open_modules.insert(module);
        Some(module)
    }

    fn try_module(&self, module: u64) -> Result<(), Report> {
        let (Campaign { llc, targets, corpus, .. }, seeds) = (self.campaign, self.campaign.seeds_of(module));
        let path = with_dice(module.rotate_right(1), |dice| dice.choose(corpus));
        let file = match path.map(|path| Seeds::read(path).map_err(|why| (path, why))).transpose() {
            Ok(file) => file,
            Err((_, Unusable::Invalid(error @ (ToolError::Missing { .. } | ToolError::Io { .. })))) => {
                return Err(Diagnostic::from(error).into());
            }
            Err((path, why)) => {
                // A large corpus has hundreds with nothing to mutate, which need not be named.
                let name = if matches!(why, Unusable::Empty) {
                    "a file of the corpus".into()
                } else {
                    path.to_string_lossy()
                };
                lock(&self.state).count_undecided(format!("{name} {why}"));
                return Ok(());
            }
        };
        let (setting, convention) = with_dice(!module, |dice| {
            let own = Vec::from_iter(
                file.iter().flat_map(|it| &it.targets).copied().filter(|it| targets.contains(it)),
            );
            let target = dice.pick(if own.is_empty() { targets } else { &own });
            let plain = Setting::plain(llc, target, file.as_ref().map_or(DEFAULT_TRIPLE, |it| &it.triple));
            let varied = plain.clone().varied(llc, dice);
            // An older llc lacks some of the flags.
            let setting = if self.builds.of(&varied.llc(llc)).is_ok() { varied } else { plain };
            (setting, if dice.one_in(4) { Convention::Callable } else { Convention::Kernel })
        });
        let draw = |&seed: &u64| {
            with_dice(seed, |dice| match &file {
                Some(file) => dice.choose(&file.functions).map(|it| mutated(it, setting.machine, dice)),
                None => Some(self.generate(&setting, convention, dice)),
            })
        };
        let functions = Vec::from_iter(seeds.iter().filter_map(draw));
        let failures = self.judge(&setting, &seeds, &functions)?;
        failures.into_iter().try_for_each(|it| self.triage(it, &setting))
    }

    fn generate(&self, setting: &Setting, convention: Convention, dice: &mut Dice) -> Function {
        let machine = setting.machine;
        if dice.one_in(STEERED_ODDS) {
            let state = lock(&self.state);
            let fits = |it: &&(Machine, Function)| {
                it.0 == machine && it.1.is_kernel() == (convention == Convention::Kernel)
            };
            let pioneers = Vec::from_iter(state.pioneers.iter().filter(fits));
            // The later one was found, the rarer is its instruction.
            let index = [(); 2].map(|()| dice.below(pioneers.len().max(1))).into_iter().max();
            if let Some((_, pioneer)) = index.and_then(|it| pioneers.get(it)) {
                return mutated(pioneer, machine, dice);
            }
        }
        generate::function(dice.0, machine, convention)
    }

    fn judge(
        &self,
        setting: &Setting,
        seeds: &[u64],
        functions: &[Function],
    ) -> Result<Vec<Failure>, Report> {
        let build = self.builds.of(&setting.llc(&self.campaign.llc))?;
        let (mut failures, mut unbuilt) = (Vec::new(), Vec::new());
        Judge { build: &build, work: WORK, seed: 0 }.each(functions, &mut |index, judged| {
            let (function, mut state) = (&functions[index], lock(&self.state));
            match judged {
                Judged::Built(Verdict::Holds, opcodes) => state.pass(setting, function, &opcodes),
                Judged::Built(Verdict::Fault(report), _) => {
                    state.tally.programs += 1;
                    failures.push(Failure { seed: seeds[index], function: function.clone(), report });
                }
                Judged::Built(Verdict::Undecided(why), _) => _ = state.count_undecided(why),
                Judged::Unbuilt(why) => {
                    let report = Diagnostic::new(Status::Undecided, "tool", &why).finish();
                    unbuilt.extend((state.count_undecided(why) == 1).then_some((index, report)));
                }
                Judged::Rejected(why) => {
                    log::debug!("seed {}: {why}", seeds[index]);
                    state.tally.rejected += 1;
                }
            }
            ControlFlow::Continue(())
        });
        for (index, report) in unbuilt {
            (self.observe)(Event::Unbuilt(finding(
                seeds[index],
                &functions[index],
                &build.llc,
                &report,
                None,
            )?))?;
        }
        Ok(failures)
    }

    fn triage(&self, Failure { seed, function, report }: Failure, setting: &Setting) -> Result<(), Report> {
        let Campaign { llc, baseline, limits, .. } = self.campaign;
        let pattern = |function: &Function| Pattern {
            code: report.code.clone(),
            is_global_isel: setting.is_global_isel(),
            shape: Shape::of(function.lines.iter().map(String::as_str)),
        };
        if lock(&self.state).presumes(&pattern(&function), limits.kept_per_kind) {
            return Ok(());
        }
        let build = self.builds.of(&setting.llc(llc))?;
        (self.observe)(Event::Found(finding(seed, &function, &build.llc, &report, None)?))?;
        let (code, deadline) = (&*report.code, Instant::now() + limits.patience);
        let judge = Judge { build: &build, work: SHRINKING_WORK, seed: 0 };
        // Most candidates pass, and each is searched in full. So the long search is kept for the few that are left.
        let small = [WORK, SHRINKING_WORK].into_iter().fold(function, |function, work| {
            shrink(function, deadline, |candidates| Judge { work, ..judge }.first_failing(candidates, code))
        });
        let needed = self.fewest_flags(&small, setting, code);
        let build = self.builds.of(&needed.llc(llc))?;
        let checked = Judge { build: &build, ..judge }.blame(&module([&small]), code);
        let (pass, last) = checked.map_or((None, None), |it| (it.pass, it.report));
        let group = Group {
            code: code.to_owned(),
            pass: pass.map_or(NO_PASS.to_owned(), |it| it.replace(' ', "-")),
            is_global_isel: needed.is_global_isel(),
            shape: pattern(&small).shape,
        };
        let is_known = baseline.contains(&group);
        let mut state = lock(&self.state);
        state.patterns.entry(pattern(&small)).or_insert((0, is_known)).0 += 1;
        state.count_failure(is_known);
        state.is_over |= limits.stops_at_first && !is_known;
        let finding = finding(seed, &small, &build.llc, last.as_ref().unwrap_or(&report), Some(group))?;
        (self.observe)(Event::Settled(seed, (!is_known).then_some(finding)))
    }

    fn fewest_flags(&self, function: &Function, setting: &Setting, code: &str) -> Setting {
        setting.varied.iter().fold(setting.clone(), |needed, flag| {
            let fewer = needed.without(flag);
            let fails = self.builds.of(&fewer.llc(&self.campaign.llc)).is_ok_and(|build| {
                let judge = Judge { build: &build, work: SHRINKING_WORK, seed: 0 };
                judge.first_failing(std::slice::from_ref(function), code).is_some()
            });
            if fails { fewer } else { needed }
        })
    }
}

fn finding(
    seed: u64,
    function: &Function,
    llc: &Llc,
    report: &Report,
    group: Option<Group>,
) -> Result<Finding, Report> {
    let ir = String::from_iter(group.iter().map(|it| it.comment() + "\n")) + &module([function]);
    let text = lit_test(&ir, llc, report)
        .ok_or_else(|| Diagnostic::bad_input("a RUN line cannot hold llc's flags"))?;
    Ok(Finding { seed, group, text, instructions: function.instructions() })
}

impl State {
    fn pass(&mut self, setting: &Setting, function: &Function, opcodes: &[Opcode]) {
        let target = setting.machine.target;
        self.opcodes
            .extend(opcodes.iter().map(|it| (target.table_name(), setting.is_global_isel(), it.to_string())));
        self.pioneers
            .extend((self.opcodes.len() > self.tally.opcodes).then(|| (setting.machine, function.clone())));
        self.tally.opcodes = self.opcodes.len();
        self.tally.programs += 1;
    }

    /// Returns how often the reason has been given.
    fn count_undecided(&mut self, why: String) -> u64 {
        *self.tally.undecided.entry(why).and_modify(|it| *it += 1).or_insert(1)
    }

    fn count_failure(&mut self, is_known: bool) {
        *if is_known { &mut self.tally.known } else { &mut self.tally.faults } += 1;
    }

    /// Counts a failure without shrinking it, if it has all the operations of a pattern that was seen often enough.
    fn presumes(&mut self, own: &Pattern, enough: u64) -> bool {
        let explains = |(pattern, (count, _)): &(&Pattern, &(u64, bool))| {
            *count >= enough
                && (&pattern.code, pattern.is_global_isel) == (&own.code, own.is_global_isel)
                && pattern.shape.is_part_of(&own.shape)
        };
        let is_known = self.patterns.iter().filter(explains).map(|(_, it)| it.1).min();
        let Some(is_known) = is_known.or(self.is_over.then_some(false)) else { return false };
        self.count_failure(is_known);
        self.tally.presumed += 1;
        true
    }
}
