//! Finds the pass that brings a fault into an allocation, by checking the MIR between the passes.
//!
//! A register that is still virtual there is checked as if it had a place of its own. An allocator such as
//! `greedy` writes its splits and spills into the code at once, but its assignment shows only after the
//! rewriter. A fault that is absent between the two may therefore still be the allocator's.

use std::hash::{DefaultHasher, Hash, Hasher};

use rayon::prelude::*;
use wavecheck_amd::machine::Function;
use wavecheck_check::hints::{self, Strategy};
use wavecheck_check::kernel::Pair;
use wavecheck_interop::llc::Pass;
use wavecheck_interop::mir::Module;

use super::Checked;
use super::allocation::{FaultKey, Faulty};

/// What the check of some MIR shows of one fault.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sighting {
    Absent,
    Present,
    /// The check is undecided, or stops at another fault.
    Unknown,
}

/// The search for one fault's origin. It goes backward, since the last allocator has the most to get wrong.
struct Search<'a, 'f> {
    checked: &'f mut Checked,
    faulty: Faulty<'a>,
    on_entry: Sighting,
    /// The earliest pass after which the fault was seen.
    present_after: usize,
    /// The latest before that one after which it was seen to be absent.
    absent_after: Option<usize>,
    /// The function's code after each pass in between, hashed.
    versions: Vec<Option<u64>>,
}

/// Adds to each function's result where its fault comes in. `mir_after` gives the MIR after one of `passes`.
pub(super) fn of_allocation<'a, 'f>(
    faults: Vec<(&'f mut Checked, Faulty<'a>)>,
    passes: &[Pass],
    mir_after: impl Fn(&Pass) -> Option<String>,
) {
    let start = |(checked, faulty): (&'f mut Checked, Faulty<'a>)| {
        let on_entry = look_for(&faulty, faulty.before.clone());
        Search {
            checked,
            faulty,
            on_entry,
            present_after: passes.len() - 1,
            absent_after: None,
            versions: Vec::new(),
        }
    };
    let mut searches: Vec<Search> = faults.into_par_iter().map(start).collect();
    for at in (0..passes.len() - 1).rev() {
        if !searches.iter().any(Search::is_open) {
            break;
        }
        let text = mir_after(&passes[at]).unwrap_or_default();
        let module = Module::read(&text).ok();
        let indices = module.as_ref().map(Module::indices).unwrap_or_default();
        searches.par_iter_mut().filter(|search| search.is_open()).for_each(|search| {
            let index = indices.get(search.faulty.before.name);
            search.step(
                passes,
                at,
                module.as_ref().zip(index).and_then(|(it, &index)| Some(it.function(index).ok()?.machine)),
            );
        });
    }
    searches.into_iter().for_each(|search| search.conclude(passes));
}

/// For a fault that is not in the MIR before `pass`, and is in the MIR after it.
pub(super) fn on_pass(checked: &mut Checked, pass: &Pass) {
    on_instance(checked, &pass.instance);
}

/// The same, for a pass as llc's flags name it.
pub(super) fn on_instance(checked: &mut Checked, pass: &str) {
    let note = format!("the pass `{pass}` brought it in: it is absent before, and present after");
    (checked.pass, checked.passes) = (Some(pass.to_owned()), vec![pass.to_owned()]);
    checked.report = checked.report.take().map(|report| report.with_note(note));
}

fn record(checked: &mut Checked, pass: Option<&Pass>, span: &[Pass], note: String) {
    checked.pass = pass.map(|pass| pass.instance.clone());
    checked.passes = span.iter().map(|pass| pass.instance.clone()).collect();
    checked.report = checked.report.take().map(|report| report.with_note(note));
}

fn look_for(faulty: &Faulty, mut between: Function) -> Sighting {
    if !between.assign_stand_ins() {
        return Sighting::Unknown;
    }
    let Ok(mut pair) = Pair::new(&faulty.before, &between, &faulty.cpu) else { return Sighting::Unknown };
    pair.undefined = faulty.undefined.clone();
    match hints::attempt(&pair, Strategy::ByUse) {
        Ok(attempt) if attempt.holds() => Sighting::Absent,
        Ok(attempt) if FaultKey::of(&attempt).as_ref() == Some(&faulty.key) => Sighting::Present,
        _ => Sighting::Unknown,
    }
}

fn version(function: &Function) -> u64 {
    let mut hasher = DefaultHasher::new();
    function.body.insts.iter().for_each(|inst| inst.text.hash(&mut hasher));
    hasher.finish()
}

impl Search<'_, '_> {
    fn is_open(&self) -> bool {
        self.on_entry != Sighting::Present && self.absent_after.is_none()
    }

    /// `function` is as the pass `at` leaves it, if llc could print that.
    fn step(&mut self, passes: &[Pass], at: usize, function: Option<Function>) {
        let version = function.as_ref().map(version);
        let is_pending = |at: usize| passes[at].leaves_assignment_pending;
        // A fault that shows with the assignment pending does not depend on it, so there its absence counts too.
        let absence_counts = !is_pending(at) || (at..=self.present_after).all(is_pending);
        match function.map_or(Sighting::Unknown, |function| look_for(&self.faulty, function)) {
            Sighting::Present => (self.present_after, self.versions) = (at, Vec::new()),
            Sighting::Absent if absence_counts => self.absent_after = Some(at),
            _ => self.versions.push(version),
        }
    }

    fn conclude(self, passes: &[Pass]) {
        let Search { checked, on_entry, present_after, absent_after, versions, .. } = self;
        let span = &passes[absent_after.map_or(0, |at| at + 1)..=present_after];
        let (first, last) = (&span[0].instance, &passes[present_after].instance);
        let is_one_allocator = span.split_last().is_some_and(|(rewriter, others)| {
            others.iter().all(|pass| pass.leaves_assignment_pending)
                && !rewriter.leaves_assignment_pending
                && versions.iter().all(|version| version.is_some() && *version == versions[0])
        });
        let (pass, span, note) = match (on_entry, absent_after, span) {
            (Sighting::Present, ..) => {
                (None, &[][..], "it is already there before register allocation".to_owned())
            }
            (Sighting::Unknown, None, _) => {
                (None, &[][..], format!("it is present after `{last}`; where it comes in could not be seen"))
            }
            (.., [only]) => return on_pass(checked, only),
            _ if is_one_allocator => {
                let note = format!(
                    "it is absent before `{first}`, and present once `{last}` has applied that assignment"
                );
                (span.first(), span, note)
            }
            _ => (
                None,
                span,
                format!(
                    "it is absent before `{first}` and present after `{last}`; which of these passes brings it in could not be seen"
                ),
            ),
        };
        record(checked, pass, span, note);
    }
}
