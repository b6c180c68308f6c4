//! The little of LLVM IR that bears on allocation: each function's convention and attributes.

mod order;
mod symbol;

use rustc_hash::FxHashMap;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::source::Span;

use symbol::Symbol;

/// An index of a module's text.
#[derive(Clone, Debug, Default)]
pub struct Ir<'a> {
    text: &'a str,
    definitions: Vec<Definition<'a>>,
    indices: FxHashMap<Symbol<'a>, usize>,
    triple: Option<&'a str>,
    /// What each `attributes #N` lists, by its `#N`.
    groups: FxHashMap<&'a str, &'a str>,
    /// Whether it has the data layout of LLVM 20 and earlier.
    pub(crate) has_old_layout: bool,
}

/// A function's `define` line.
#[derive(Clone, Debug)]
struct Definition<'a> {
    before_name: &'a str,
    symbol: Symbol<'a>,
    after_name: &'a str,
}

impl Definition<'_> {
    fn is_local(&self) -> bool {
        self.before_name.split_ascii_whitespace().any(|word| matches!(word, "internal" | "private"))
    }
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
            let (before_name, rest) = line.split_at(line.find('@')?);
            Symbol::read(rest).map(|(symbol, after_name)| Definition { before_name, symbol, after_name })
        };
        let group = |line: &'a str| line.split_once('=').map(|(name, list)| (name.trim_ascii(), list));
        let definitions: Vec<_> = lines("define").filter_map(definition).collect();
        Ir {
            text,
            indices: definitions.iter().enumerate().map(|(index, it)| (it.symbol.clone(), index)).collect(),
            definitions,
            triple: lines("target triple").next().and_then(|line| line.split('"').nth(1)),
            groups: lines("attributes").filter_map(group).collect(),
            has_old_layout: lines("target datalayout").next().is_some_and(|it| it.contains("-p8:128:128-")),
        }
    }

    /// Reads all of it, which takes far longer than the rest.
    pub fn module(&self) -> wavecheck_ir::Module {
        crate::llvm_ir::read(self.text)
    }

    pub(super) fn defines_functions(&self) -> bool {
        !self.definitions.is_empty()
    }

    /// Empty if there is no such function.
    pub fn attributes(&self, function: &str) -> Attributes<'a> {
        let index = self.indices.get(&Symbol::Named(function.into()));
        index.map_or_else(Attributes::default, |&index| self.attributes_at(index))
    }

    pub(super) fn attributes_at(&self, definition: usize) -> Attributes<'a> {
        let definition = &self.definitions[definition];
        let Definition { before_name, after_name, .. } = *definition;
        let convention = before_name.split_ascii_whitespace().find(|word| word.starts_with("amdgpu_"));
        let group =
            after_name.split_ascii_whitespace().find_map(|word| self.groups.get(word.trim_end_matches('{')));
        let lists = [after_name, group.copied().unwrap_or_default()];
        Attributes { convention, is_local: definition.is_local(), lists }
    }

    /// Those of each function that it defines.
    pub fn functions(&self) -> impl Iterator<Item = Attributes<'a>> {
        (0..self.definitions.len()).map(|index| self.attributes_at(index))
    }

    /// The lowest number that any function has for an attribute.
    pub fn least(&self, key: &str) -> Option<u16> {
        self.functions().filter_map(|it| it.get(key)?.parse().ok()).min()
    }

    /// The text with an attribute set on every function that has a group of attributes.
    pub fn with_attribute(&self, key: &str, value: &str) -> String {
        let mut groups: Vec<&str> =
            self.functions().map(|it| it.lists[1]).filter(|it| !it.is_empty()).collect();
        groups.sort_by_key(|group| group.as_ptr());
        groups.dedup_by_key(|group| group.as_ptr());
        let (mut changed, mut rest, name) = (String::new(), 0, format!("\"{key}\"="));
        for group in groups {
            let span = Span::of(group, self.text);
            let kept: Vec<&str> = group
                .trim_end()
                .trim_end_matches('}')
                .split(' ')
                .filter(|word| !word.starts_with(&name))
                .collect();
            changed.extend([&self.text[rest..span.start], &kept.join(" "), &name, "\"", value, "\" }"]);
            rest = span.end;
        }
        changed + &self.text[rest..]
    }

    pub fn triple(&self) -> Option<&'a str> {
        self.triple
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a> {
    /// The calling convention if it is one of AMD's own, such as `amdgpu_kernel`.
    pub convention: Option<&'a str>,
    is_local: bool,
    lists: [&'a str; 2],
}

impl<'a> Attributes<'a> {
    /// Those of a machine function that cannot be found in the IR beside it.
    pub(super) const UNKNOWN: Attributes<'a> =
        Attributes { convention: Some("unknown"), is_local: false, lists: [""; 2] };

    /// The value of the attribute `"key"="value"`, which is empty for a bare `"key"`.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        let quoted = format!("\"{key}\"");
        let (_, after) = self.lists.iter().find_map(|list| list.split_once(&quoted))?;
        Some(after.strip_prefix("=\"").and_then(|value| value.split('"').next()).unwrap_or(&after[..0]))
    }

    /// See [`wavecheck_amd::machine::Abi::may_skip_saving`].
    pub(super) fn may_skip_saving(&self) -> bool {
        self.is_local
            && self.lists.iter().any(|list| list.split_ascii_whitespace().any(|word| word == "norecurse"))
    }

    /// The entries of `target-features`, such as `+cumode`. Later ones override earlier ones.
    pub fn features(&self) -> impl DoubleEndedIterator<Item = &'a str> + Clone + use<'a> {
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
