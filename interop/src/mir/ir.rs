//! The little of LLVM IR that bears on allocation: each function's convention and attributes.

use rustc_hash::FxHashMap;
use wavecheck_core::lanes::WaveSize;

/// An index of a module's text.
#[derive(Clone, Debug, Default)]
pub struct Ir<'a> {
    /// Each function's `define` line, split at its name.
    definitions: FxHashMap<&'a str, (&'a str, &'a str)>,
    /// What each `attributes #N` lists, by its `#N`.
    groups: FxHashMap<&'a str, &'a str>,
}

impl<'a> Ir<'a> {
    /// Lines that make no sense are passed over: it is for llc to refuse them.
    pub fn read(text: &'a str) -> Ir<'a> {
        let lines = |keyword: &'static str| {
            memchr::memmem::find_iter(text.as_bytes(), keyword).filter_map(move |at| {
                let starts_line =
                    matches!(text[..at].trim_end_matches([' ', '\t']).bytes().last(), None | Some(b'\n'));
                starts_line.then(|| text[at + keyword.len()..].lines().next())?
            })
        };
        let definition = |line: &'a str| {
            let (before, rest) = line.split_once('@')?;
            let (name, after) = match rest.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"')?,
                None => rest.split_once('(')?,
            };
            Some((name, (before, after)))
        };
        let group = |line: &'a str| line.split_once('=').map(|(name, list)| (name.trim_ascii(), list));
        Ir {
            definitions: lines("define").filter_map(definition).collect(),
            groups: lines("attributes").filter_map(group).collect(),
        }
    }

    pub(super) fn defines_functions(&self) -> bool {
        !self.definitions.is_empty()
    }

    /// Empty if there is no such function.
    pub fn attributes(&self, function: &str) -> Attributes<'a> {
        let Some(&(before, after)) = self.definitions.get(function) else { return Attributes::default() };
        let convention = before.split_ascii_whitespace().find(|word| word.starts_with("amdgpu_"));
        let group =
            after.split_ascii_whitespace().find_map(|word| self.groups.get(word.trim_end_matches('{')));
        Attributes { convention, lists: [after, group.copied().unwrap_or_default()] }
    }

    /// The `target-cpu` of its functions. If they name several, the first in the alphabet.
    pub fn target_cpu(&self) -> Option<&'a str> {
        self.definitions.keys().filter_map(|name| self.attributes(name).get("target-cpu")).min()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a> {
    /// The calling convention if it is one of AMD's own, such as `amdgpu_kernel`.
    pub convention: Option<&'a str>,
    lists: [&'a str; 2],
}

impl<'a> Attributes<'a> {
    /// The value of the attribute `"key"="value"`, which is empty for a bare `"key"`.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        let quoted = format!("\"{key}\"");
        let (_, after) = self.lists.iter().find_map(|list| list.split_once(&quoted))?;
        Some(after.strip_prefix("=\"").and_then(|value| value.split('"').next()).unwrap_or(&after[..0]))
    }

    /// The entries of `target-features`, such as `+cumode`. Later ones override earlier ones.
    pub fn features(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        self.get("target-features").unwrap_or_default().split(',')
    }

    pub fn wave(&self) -> Option<WaveSize> {
        self.features().rev().find_map(|feature| match feature {
            "+wavefrontsize32" => Some(WaveSize::W32),
            "+wavefrontsize64" => Some(WaveSize::W64),
            _ => None,
        })
    }
}
