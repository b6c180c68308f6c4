//! Missing waits in whole files, as reports.

mod limits;

use std::collections::{BTreeMap, BTreeSet};

pub use limits::not_checked;
use rayon::prelude::*;
use serde::Serialize;
use wavecheck_amd::target::Target;
use wavecheck_check::hazards::{Findings, Hazard, Place, amd};
use wavecheck_core::lanes::WaveSize;
use wavecheck_interop::code_object::{self, Function, ReadError};

use crate::kernel;
use crate::report::{Draft, Status};
use crate::source_lines::SourceLines;

/// Where some code is.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// Empty if it has no name.
    pub function: &'a str,
    pub target: &'a str,
    pub address: u64,
}

/// What many functions have come to. Hazards with one cause are kept once.
#[derive(Default, Serialize)]
pub struct Summary {
    pub functions: usize,
    pub instructions: usize,
    /// The names of their GPUs.
    pub targets: BTreeSet<String>,
    #[serde(skip)]
    causes: BTreeMap<String, Cause>,
}

/// The first finding of its kind.
struct Cause {
    finding: Finding,
    /// Its function's address, and the words that name that function.
    base: u64,
    within: String,
    order: usize,
    count: usize,
}

enum Finding {
    Hazard(Hazard),
    NotFollowed { offset: usize, why: String },
}

/// Checks every function of a code object, linked or not.
pub fn of_object(bytes: &[u8]) -> Result<Summary, Draft> {
    let check = || -> Result<Summary, ReadError> {
        let ((target, _), bytes) = (code_object::target_id(bytes)?, code_object::with_jumps_resolved(bytes)?);
        let functions = code_object::functions(&bytes)?.into_iter();
        let functions = functions.map(|it| (it.wave.unwrap_or(target.default_wave_size()), it));
        let mut summary = Summary::default();
        summary.check(target, &Vec::from_iter(functions), |_| {});
        Ok(summary)
    };
    check().map_err(|error| kernel::refusal("the code object", error))
}

impl Summary {
    /// Checks AMD's functions side by side, and adds them. `on_checked` is told the bytes of each.
    pub fn check(
        &mut self,
        target: Target,
        functions: &[(WaveSize, Function)],
        on_checked: impl Fn(usize) + Sync,
    ) {
        let check = |(wave, function): &(WaveSize, Function)| {
            let findings = amd::check(target, *wave, function.bytes);
            on_checked(function.bytes.len());
            findings
        };
        for ((_, function), findings) in
            functions.iter().zip(functions.par_iter().map(check).collect::<Vec<_>>())
        {
            self.add(
                Origin { function: function.name, target: target.name(), address: function.address },
                &findings,
            );
        }
    }

    pub fn add(&mut self, origin: Origin, findings: &Findings) {
        self.functions += 1;
        if !self.targets.contains(origin.target) {
            self.targets.insert(origin.target.to_owned());
        }
        self.instructions += findings.instructions;
        let mnemonic =
            |text: &str| text.split(' ').find(|word| !word.starts_with('(')).unwrap_or_default().to_owned();
        for it in &findings.hazards {
            let kind = format!("{} {} {} {:?}", origin.target, it.rule, mnemonic(&it.first.text), it.doubt);
            self.count(kind, origin, || Finding::Hazard(it.clone()));
        }
        for (offset, why) in &findings.undecided {
            self.count(why.clone(), origin, || Finding::NotFollowed { offset: *offset, why: why.clone() });
        }
    }

    fn count(&mut self, kind: String, origin: Origin, finding: impl FnOnce() -> Finding) {
        let order = self.causes.len();
        let first =
            || Cause { finding: finding(), base: origin.address, within: within(origin), order, count: 0 };
        self.causes.entry(kind).or_insert_with(first).count += 1;
    }

    pub fn holds(&self) -> bool {
        self.causes.is_empty()
    }

    /// One for each cause, in the order in which they were found.
    pub fn drafts(&self) -> Vec<Draft> {
        self.drafts_in(&SourceLines::default())
    }

    /// As [`Summary::drafts`], but an instruction that has a line is shown there, and not by its address.
    pub fn drafts_in(&self, lines: &SourceLines) -> Vec<Draft> {
        let mut causes: Vec<_> = self.causes.values().collect();
        causes.sort_by_key(|cause| cause.order);
        causes.into_iter().map(|cause| cause.draft(lines)).collect()
    }
}

fn within(Origin { function, target, .. }: Origin) -> String {
    if function.is_empty() {
        format!(" for {target}")
    } else {
        format!(" in `{}` for {target}", function.escape_debug())
    }
}

impl Cause {
    fn address(&self, offset: usize) -> u64 {
        self.base.wrapping_add(offset as u64)
    }

    fn draft(&self, lines: &SourceLines) -> Draft {
        let draft = match &self.finding {
            Finding::Hazard(hazard) => self.hazard(hazard, lines),
            Finding::NotFollowed { offset, why } => {
                let (draft, address) =
                    (Draft::new(Status::Undecided, "not-followed", why), self.address(*offset));
                match lines.span(address) {
                    Some(span) => draft.at(span, "").note(self.within.trim_start()),
                    None => draft.note(format!("at {address:#x}{}", self.within)),
                }
            }
        };
        match self.count - 1 {
            0 => draft,
            more => draft.note(format!("and {more} more of this kind")),
        }
    }

    fn hazard(&self, it: &Hazard, lines: &SourceLines) -> Draft {
        let deed = if it.overwrites { "overwritten" } else { "read" };
        let draft =
            Draft::new(Status::Fault, it.code, format!("{} is {deed} too early{}", it.register, self.within));
        let first = format!("`{}` may still have it", it.first.text);
        let second = format!("`{}` has it {deed}", it.second.text);
        let span = |offset| lines.span(self.address(offset));
        let draft = if let Some((from, to)) = span(it.first.offset).zip(span(it.second.offset)) {
            let blocks = it.path.iter().filter_map(|&offset| span(offset));
            blocks.fold(draft.at(to, second).at(from, first), |draft, block| {
                draft.at(block, "the wave goes on here")
            })
        } else {
            let address = |offset| format!("{:#x}", self.address(offset));
            let note = |place: &Place, remark| format!("{}: {remark}", address(place.offset));
            let path = Vec::from_iter(it.path.iter().map(|&offset| address(offset))).join(" -> ");
            let path = (!path.is_empty()).then(|| format!("the wave goes on through {path}"));
            [Some(note(&it.first, first)), path, Some(note(&it.second, second))]
                .into_iter()
                .flatten()
                .fold(draft, Draft::note)
        };
        let draft = draft.note(format!("`{}` before that would mend it ({})", it.mend, it.rule));
        it.doubt.into_iter().fold(draft, Draft::excused)
    }
}
