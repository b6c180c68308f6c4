//! One thing that the hazard check has found, and the words for it.

use wavecheck_amd::target::Target;
use wavecheck_check::hazards::{Hazard, Remedy, rules};

use super::Origin;
use crate::code::SourceLines;
use crate::report::{Diagnostic, Status};

pub(super) const NOT_FOLLOWED: &str = "not-followed";

pub(super) struct Finding {
    pub(super) what: What,
    pub(super) function: String,
    pub(super) target: String,
    /// The address of its function.
    base: u64,
    /// Its line in assembly text, from 1.
    pub(super) line: Option<usize>,
}

#[expect(clippy::large_enum_variant, reason = "nearly all findings are hazards")]
pub(super) enum What {
    Hazard(Hazard),
    NotFollowed { offset: usize, why: String },
}

/// The words that name a function.
pub(super) fn within(function: &str, target: &str) -> String {
    match function {
        "" => format!(" for {target}"),
        _ => format!(" in `{}` for {target}", function.escape_debug()),
    }
}

impl Finding {
    pub(super) fn new(origin: Origin, what: What) -> Finding {
        Finding {
            what,
            function: origin.function.to_owned(),
            target: origin.target.to_owned(),
            base: origin.address,
            line: None,
        }
    }

    pub(super) fn rule(&self) -> &'static str {
        if let What::Hazard(it) = &self.what { it.rule } else { NOT_FOLLOWED }
    }

    pub(super) fn status(&self) -> Status {
        if matches!(self.what, What::Hazard(Hazard { doubt: None, .. })) {
            Status::Fault
        } else {
            Status::Undecided
        }
    }

    /// What its repeats have in common.
    pub(super) fn cause(&self) -> String {
        match &self.what {
            What::Hazard(it) => {
                let mnemonic =
                    it.first.text.split(' ').find(|word| !word.starts_with('(')).unwrap_or_default();
                format!("{} {} {mnemonic} {:?}", self.target, it.rule, it.doubt)
            }
            What::NotFollowed { why, .. } => why.clone(),
        }
    }

    pub(super) fn address_of(&self, offset: usize) -> u64 {
        self.base.wrapping_add(offset as u64)
    }

    /// That of the instruction at fault.
    pub(super) fn address(&self) -> u64 {
        self.address_of(match &self.what {
            What::Hazard(it) => it.second.offset,
            What::NotFollowed { offset, .. } => *offset,
        })
    }

    pub(super) fn diagnostic(&self, lines: &SourceLines) -> Diagnostic {
        let within = within(&self.function, &self.target);
        match &self.what {
            What::Hazard(hazard) => self.hazard(hazard, &within, lines),
            What::NotFollowed { why, .. } => {
                let diagnostic = Diagnostic::new(Status::Undecided, NOT_FOLLOWED, why);
                match lines.span(self.address()) {
                    Some(span) => diagnostic.at(span, "").note(within.trim_start()),
                    None => diagnostic.note(format!("at {:#x}{within}", self.address())),
                }
            }
        }
    }

    /// The headline, and what the two instructions do.
    fn words(&self, it: &Hazard) -> [String; 3] {
        if let Some([first, second]) = it.remarks {
            let summary = rules::named(it.rule).map_or(it.rule, |rule| rule.summary).trim_end_matches('.');
            let (initial, rest) = summary.split_at(1);
            return [format!("{}{rest},", initial.to_lowercase()), first.to_owned(), second.to_owned()];
        }
        let (register, access) = (&it.register, if it.overwrites { "overwritten" } else { "read" });
        // On AMD a wait counter guards what memory returns. Other waits guard any result.
        let is_load = self.target.parse::<Target>().is_ok() && it.rule.ends_with("cnt");
        let first = match (it.code, it.overwrites) {
            ("missing-wait-states", _) => format!("needs wait states before {register} is {access}"),
            (_, true) => format!("access to {register} is outstanding"),
            (_, false) => format!("{} of {register} is outstanding", if is_load { "load" } else { "write" }),
        };
        [format!("{register} is {access} too early"), first, format!("{register} is {access} here")]
    }

    fn hazard(&self, it: &Hazard, within: &str, lines: &SourceLines) -> Diagnostic {
        let [headline, first, second] = self.words(it);
        let diagnostic = Diagnostic::new(Status::Fault, it.code, format!("{headline}{within}"));
        let (span, address) = (
            |offset| lines.span(self.address_of(offset)),
            |offset| format!("{:#x}", self.address_of(offset)),
        );
        let diagnostic = match span(it.first.offset).zip(span(it.second.offset)) {
            Some((_, only)) if first.is_empty() => diagnostic.at(only, ""),
            None if first.is_empty() => {
                diagnostic.note(format!("{}: `{}`", address(it.second.offset), it.second.text))
            }
            Some((from, to)) => {
                let blocks = it.path.iter().filter_map(|&offset| span(offset));
                blocks.fold(diagnostic.at(to, second).at(from, first), |diagnostic, block| {
                    diagnostic.at(block, "the path continues here")
                })
            }
            None => {
                let [first, second] = [(&it.first, first), (&it.second, second)]
                    .map(|(inst, remark)| format!("{}: `{}`: {remark}", address(inst.offset), inst.text));
                let path = Vec::from_iter(it.path.iter().map(|&offset| address(offset))).join(" -> ");
                let path = (!path.is_empty()).then(|| format!("the path continues through {path}"));
                [Some(first), path, Some(second)].into_iter().flatten().fold(diagnostic, Diagnostic::note)
            }
        };
        let Hazard { mend, rule, .. } = it;
        let diagnostic = match it.remedy {
            Remedy::Advice => diagnostic.help(format_args!("{mend} ({rule})")),
            Remedy::InsertBefore(offset) => {
                let place = if it.remarks.is_some() { "the barrier" } else { "the `s_getpc`" };
                match span(offset) {
                    Some(span) => diagnostic
                        .at(span, place)
                        .help(format_args!("insert `{mend}` before {place} ({rule})")),
                    None => diagnostic
                        .help(format_args!("insert `{mend}` before {place} at {} ({rule})", address(offset))),
                }
            }
            Remedy::InsertInClause(_) => diagnostic
                .help(format_args!("end the clause, and insert `{mend}` before the second ({rule})")),
            Remedy::InsertBeforeSecond => {
                let next = if it.remarks.is_some() {
                    "second"
                } else if it.overwrites {
                    "write"
                } else {
                    "read"
                };
                diagnostic.help(format_args!("insert `{mend}` before the {next} ({rule})"))
            }
        };
        it.doubt.into_iter().fold(diagnostic, Diagnostic::excused)
    }
}
