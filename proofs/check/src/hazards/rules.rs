//! The name, the source and an example of every rule, from the files in `rules/`.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

/// Something that machine code must obey. Its name never changes.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub name: &'static str,
    /// What is wrong with code that breaks it.
    pub summary: &'static str,
    /// The GPUs that have it.
    pub gpus: &'static str,
    pub source: &'static str,
    /// Why it is checked only on request, if that is so.
    pub strict: Option<&'static str>,
    /// The GPU of the example, and after a space any word more that it needs, such as `wave64`.
    pub target: &'static str,
    /// The lines of some code that breaks it.
    pub example: Vec<&'static str>,
}

pub fn all() -> &'static [Rule] {
    static ALL: LazyLock<Vec<Rule>> = LazyLock::new(|| {
        let files = [include_str!("rules/amd.txt"), include_str!("rules/intel.txt")];
        files
            .into_iter()
            .flat_map(|file| file.split("\n\n"))
            .filter(|it| !it.starts_with('#'))
            .map(read)
            .collect()
    });
    &ALL
}

pub fn named(name: &str) -> Option<&'static Rule> {
    all().iter().find(|rule| rule.name == name)
}

fn read(paragraph: &'static str) -> Rule {
    let mut rule = Rule::default();
    for line in paragraph.lines() {
        match line.split_once(": ") {
            _ if line.starts_with(' ') => rule.example.push(line.trim()),
            Some(("on", gpus)) => rule.gpus = gpus,
            Some(("source", source)) => rule.source = source,
            Some(("strict", why)) => rule.strict = Some(why),
            Some(("example", target)) => rule.target = target,
            Some((name, summary)) if rule.name.is_empty() => (rule.name, rule.summary) = (name, summary),
            _ => unreachable!("the rules have the line `{line}`"),
        }
    }
    rule
}

/// The rules to check. The default is those of the hardware.
#[derive(Clone, Debug)]
pub struct Selection {
    is_strict: bool,
    left_out: FxHashSet<&'static str>,
}

impl Selection {
    /// `is_strict` adds those that rest only on a compiler's caution.
    pub fn new(is_strict: bool, allowed: impl IntoIterator<Item = &'static Rule>) -> Selection {
        let cautious = all().iter().filter(|rule| !is_strict && rule.strict.is_some());
        Selection { is_strict, left_out: cautious.chain(allowed).map(|rule| rule.name).collect() }
    }

    pub fn hardware() -> &'static Selection {
        static HARDWARE: LazyLock<Selection> = LazyLock::new(|| Selection::new(false, []));
        &HARDWARE
    }

    pub fn is_strict(&self) -> bool {
        self.is_strict
    }

    pub fn has(&self, name: &str) -> bool {
        !self.left_out.contains(name)
    }
}

impl Default for Selection {
    fn default() -> Selection {
        Selection::hardware().clone()
    }
}
