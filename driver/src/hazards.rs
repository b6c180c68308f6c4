//! Missing waits in whole files, as reports.

mod file;
mod limits;

use std::collections::{BTreeMap, BTreeSet};

pub use file::{FileSummary, Files, Observer, of_file, of_files};
pub use limits::not_checked;
use rayon::prelude::*;
use serde::Serialize;
use wavecheck_amd::target::Target;
use wavecheck_check::hazards::{Findings, Hazard, amd};
use wavecheck_core::lanes::WaveSize;
use wavecheck_interop::code_object::{self, Function, ReadError};

use crate::code::SourceLines;
use crate::kernel;
use crate::report::{Diagnostic, Status};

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
    /// On AMD a counter guards only what memory returns. Intel's scoreboard guards any result.
    counts_loads: bool,
    order: usize,
    count: usize,
}

enum Finding {
    Hazard(Hazard),
    NotFollowed { offset: usize, why: String },
}

/// Checks every function of a code object, linked or not.
pub fn of_object(bytes: &[u8]) -> Result<Summary, Diagnostic> {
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
        let first = || Cause {
            finding: finding(),
            base: origin.address,
            within: within(origin),
            counts_loads: origin.target.parse::<Target>().is_ok(),
            order,
            count: 0,
        };
        self.causes.entry(kind).or_insert_with(first).count += 1;
    }

    pub fn holds(&self) -> bool {
        self.causes.is_empty()
    }

    /// One for each cause, in the order in which they were found.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.diagnostics_in(&SourceLines::default())
    }

    /// As [`Summary::diagnostics`], but an instruction that has a line is shown there, and not by its address.
    pub fn diagnostics_in(&self, lines: &SourceLines) -> Vec<Diagnostic> {
        let mut causes: Vec<_> = self.causes.values().collect();
        causes.sort_by_key(|cause| cause.order);
        causes.into_iter().map(|cause| cause.diagnostic(lines)).collect()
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

    fn diagnostic(&self, lines: &SourceLines) -> Diagnostic {
        let diagnostic = match &self.finding {
            Finding::Hazard(hazard) => self.hazard(hazard, lines),
            Finding::NotFollowed { offset, why } => {
                let (diagnostic, address) =
                    (Diagnostic::new(Status::Undecided, "not-followed", why), self.address(*offset));
                match lines.span(address) {
                    Some(span) => diagnostic.at(span, "").note(self.within.trim_start()),
                    None => diagnostic.note(format!("at {address:#x}{}", self.within)),
                }
            }
        };
        match self.count - 1 {
            0 => diagnostic,
            more => diagnostic.note(format!("and {more} more of this kind")),
        }
    }

    fn hazard(&self, it: &Hazard, lines: &SourceLines) -> Diagnostic {
        let (register, access) = (&it.register, if it.overwrites { "overwritten" } else { "read" });
        let diagnostic = Diagnostic::new(
            Status::Fault,
            it.code,
            format!("{register} is {access} too early{}", self.within),
        );
        let first = match (it.code, it.overwrites, self.counts_loads) {
            ("missing-wait-states", ..) => format!("needs wait states before {register} is {access}"),
            (_, true, _) => format!("access to {register} is outstanding"),
            (_, false, true) => format!("load of {register} is outstanding"),
            (_, false, false) => format!("write of {register} is outstanding"),
        };
        let second = format!("{register} is {access} here");
        let span = |offset| lines.span(self.address(offset));
        let diagnostic = if let Some((from, to)) = span(it.first.offset).zip(span(it.second.offset)) {
            let blocks = it.path.iter().filter_map(|&offset| span(offset));
            blocks.fold(diagnostic.at(to, second).at(from, first), |diagnostic, block| {
                diagnostic.at(block, "the path continues here")
            })
        } else {
            let address = |offset| format!("{:#x}", self.address(offset));
            let [first, second] = [(&it.first, first), (&it.second, second)]
                .map(|(inst, remark)| format!("{}: `{}`: {remark}", address(inst.offset), inst.text));
            let path = Vec::from_iter(it.path.iter().map(|&offset| address(offset))).join(" -> ");
            let path = (!path.is_empty()).then(|| format!("the path continues through {path}"));
            [Some(first), path, Some(second)].into_iter().flatten().fold(diagnostic, Diagnostic::note)
        };
        let next = if it.overwrites { "write" } else { "read" };
        let diagnostic =
            diagnostic.help(format_args!("insert `{}` before the {next} ({})", it.mend, it.rule));
        it.doubt.into_iter().fold(diagnostic, Diagnostic::excused)
    }
}
