//! Missing waits in whole files, as reports.

use std::collections::BTreeMap;

use serde::Serialize;
use wavecheck_check::hazards::{Findings, Hazard};

use crate::report::{Draft, Status};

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
    #[serde(skip)]
    causes: BTreeMap<String, (usize, usize, Draft)>,
}

impl Summary {
    pub fn add(&mut self, origin: Origin, findings: &Findings) {
        self.functions += 1;
        self.instructions += findings.instructions;
        let mnemonic =
            |text: &str| text.split(' ').find(|word| !word.starts_with('(')).unwrap_or_default().to_owned();
        for it in &findings.hazards {
            let cause = format!("{} {} {} {:?}", origin.target, it.rule, mnemonic(&it.first.text), it.doubt);
            self.count(cause, || draft(origin, it));
        }
        for (offset, why) in &findings.undecided {
            let place = format!("at {:#x}{}", origin.address.wrapping_add(*offset as u64), within(origin));
            self.count(why.clone(), || Draft::new(Status::Undecided, "not-followed", why).note(place));
        }
    }

    fn count(&mut self, cause: String, draft: impl FnOnce() -> Draft) {
        let order = self.causes.len();
        self.causes.entry(cause).or_insert_with(|| (order, 0, draft())).1 += 1;
    }

    /// One for each cause, in the order in which they were found.
    pub fn drafts(&self) -> Vec<Draft> {
        let mut causes: Vec<_> = self.causes.values().collect();
        causes.sort_by_key(|(order, ..)| order);
        let counted = |(_, count, draft): &(usize, usize, Draft)| match count {
            1 => draft.clone(),
            _ => draft.clone().note(format!("and {} more of this kind", count - 1)),
        };
        causes.into_iter().map(counted).collect()
    }
}

fn within(Origin { function, target, .. }: Origin) -> String {
    if function.is_empty() {
        format!(" for {target}")
    } else {
        format!(" in `{}` for {target}", function.escape_debug())
    }
}

fn draft(origin: Origin, it: &Hazard) -> Draft {
    let (deed, address) = (if it.overwrites { "overwritten" } else { "read" }, |offset: usize| {
        format!("{:#x}", origin.address.wrapping_add(offset as u64))
    });
    let path: Vec<String> = it.path.iter().map(|&offset| address(offset)).collect();
    let mut draft =
        Draft::new(Status::Fault, it.code, format!("{} is {deed} too early{}", it.register, within(origin)))
            .note(format!("{}: `{}` may still have it", address(it.first.offset), it.first.text));
    if !path.is_empty() {
        draft = draft.note(format!("the wave goes on through {}", path.join(" -> ")));
    }
    let draft = draft
        .note(format!("{}: `{}` has it {deed}", address(it.second.offset), it.second.text))
        .note(format!("`{}` before that would mend it ({})", it.mend, it.rule));
    it.doubt.into_iter().fold(draft, Draft::excused)
}
