//! What a text calls the parts of a problem.

use std::fmt::Display;

use cranelift_entity::{EntityRef, SecondaryMap};
use wavecheck_core::problem::{BlockId, ClassId, ClobberId, InstId, Operation, Part, Problem, ValueId};

/// The default calls everything by its number.
#[derive(Clone, Debug, Default)]
pub struct Names {
    /// Empty if it has none.
    pub function: String,
    /// The comment on each instruction's line, which is the place for the compiler's own text of it.
    pub comments: SecondaryMap<InstId, String>,
    pub(super) classes: SecondaryMap<ClassId, String>,
    pub(super) clobbers: SecondaryMap<ClobberId, String>,
    /// With their `%`.
    pub(super) values: SecondaryMap<ValueId, String>,
    pub(super) blocks: SecondaryMap<BlockId, String>,
    pub(super) labels: SecondaryMap<InstId, String>,
    pub(super) label_underscores: usize,
    pub(super) operations: Vec<String>,
}

fn or_number<K: EntityRef + Display>(names: &SecondaryMap<K, String>, id: K) -> String {
    if names[id].is_empty() { id.to_string() } else { names[id].clone() }
}

impl Names {
    pub fn value(&self, id: ValueId) -> String {
        or_number(&self.values, id)
    }

    /// Such as `%x`, or `%x bytes(4..8)` for less than all of it.
    pub fn part(&self, problem: &Problem, part: Part) -> String {
        let value = self.value(part.value);
        let is_whole = part.bytes == problem.values[part.value].bytes;
        if is_whole { value } else { format!("{value} bytes({:?})", part.range()) }
    }

    pub fn block(&self, id: BlockId) -> String {
        or_number(&self.blocks, id)
    }

    pub(super) fn class(&self, id: ClassId) -> String {
        or_number(&self.classes, id)
    }

    pub(super) fn clobber(&self, id: ClobberId) -> String {
        or_number(&self.clobbers, id)
    }

    /// An instruction that had no label gets its number, in a form that no label of the text has.
    pub(super) fn label(&self, id: InstId) -> String {
        let underscores = if self.labels[id].is_empty() { self.label_underscores } else { 0 };
        or_number(&self.labels, id) + &"_".repeat(underscores)
    }

    /// Where all goes by its number, each instruction shows its own, which the allocator's trace uses.
    pub(super) fn shows_label(&self, id: InstId) -> bool {
        self.blocks.is_empty() || !self.labels[id].is_empty()
    }

    pub(super) fn with_labels(self, labels: SecondaryMap<InstId, String>) -> Names {
        let like_numbers = labels.values().filter(|it| it.starts_with("inst"));
        let underscores = like_numbers.map(|it| it.len() - it.trim_end_matches('_').len() + 1).max();
        Names { label_underscores: underscores.unwrap_or(0), labels, ..self }
    }

    pub(super) fn operation(&self, Operation(number): Operation) -> String {
        self.operations.get(number as usize).cloned().unwrap_or_else(|| format!("op{number}"))
    }
}
