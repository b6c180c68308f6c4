//! `wavecheck hazards --explain`.

use wavecheck_driver::hazards::rules::{self, Rule};

use crate::cli::files;

pub(super) fn rule(name: &str) -> Result<&'static Rule, &'static str> {
    rules::named(name).ok_or("there is no such rule; `wavecheck hazards --explain` lists them")
}

pub(super) fn list() {
    let width = rules::all().iter().map(|rule| rule.name.len()).max().unwrap_or(0);
    for Rule { name, summary, strict, .. } in rules::all() {
        files::say(format_args!(
            "{name:width$}  {}{summary}",
            if strict.is_some() { "(--strict) " } else { "" }
        ));
    }
}

pub(super) fn one(Rule { name, summary, gpus, source, strict, target, example }: &Rule) {
    files::say(format_args!("{name}: {summary}"));
    files::say(format_args!("GPUs: {gpus}"));
    files::say(format_args!("Source: {source}"));
    strict.iter().for_each(|why| files::say(format_args!("Checked only with --strict: {why}")));
    files::say(format_args!("This breaks it on {target}:"));
    example.iter().for_each(|line| files::say(format_args!("    {line}")));
}
