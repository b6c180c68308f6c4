//! A program after selection, and its text.

use std::fmt;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wavecheck_core::problem::{InstId, Kind, Part, Problem, ValueId};
use wavecheck_core::source::Span;

use super::Options;
use super::template::Template;

/// An allocation problem, with the machine instructions that it stands for.
pub struct Selected {
    pub options: Options,
    pub problem: Problem,
    /// The machine instructions of each of the problem's: mostly one.
    pub(super) templates: SecondaryMap<InstId, SmallVec<[Template; 1]>>,
    /// The statement that each instruction comes from.
    pub spans: SecondaryMap<InstId, Option<Span>>,
    /// The program's name for each value that has one.
    pub names: SecondaryMap<ValueId, String>,
    pub shared_bytes: u32,
}

impl Selected {
    /// An instruction with names in place of registers. None for a plain jump.
    pub fn text(&self, inst: InstId) -> Option<String> {
        let mut names = self.problem.operands(inst).iter().map(|operand| self.name(operand.part));
        let (mnemonic, operands): (_, Vec<String>) =
            match (&self.templates[inst][..], self.problem.kind(inst)) {
                (templates, Kind::Branch(_)) => (templates.first()?.inst.opcode.name, Vec::new()),
                ([Template { inst, bindings }], _) => {
                    let printed = inst.printed(self.options.target, self.options.wave);
                    let is_register = |n: usize| bindings.iter().any(|it| usize::from(it.n) == n);
                    let operand = |n| {
                        if is_register(n) {
                            names.next().unwrap_or_default()
                        } else {
                            printed.operand_text(n)
                        }
                    };
                    (inst.opcode.name, (0..inst.operands().len()).map(operand).collect())
                }
                ([_, ..], _) => ("in_whole_wave", names.collect()),
                ([], Kind::Copy) => ("copy", names.collect()),
                ([], Kind::Undefine) => ("undefine", names.collect()),
                ([], _) => ("arguments", names.collect()),
            };
        Some(format!("{mnemonic} {}", operands.join(", ")).trim_end().to_owned())
    }

    pub fn name(&self, part: Part) -> String {
        let (name, value) = (&self.names[part.value], self.problem.values[part.value]);
        let prefix = self.problem.banks[value.bank].prefix;
        let whole =
            if name.is_empty() { format!("%{prefix}{}", part.value.index()) } else { format!("%{name}") };
        if part.bytes == value.bytes { whole } else { format!("{whole}[{:?}]", part.range()) }
    }
}

impl fmt::Display for Selected {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, block) in &self.problem.blocks {
            writeln!(
                out,
                "{id}:  ; the wave goes to {:?}, lanes to {:?}",
                block.successors, block.lane_successors
            )?;
            block
                .insts()
                .filter_map(|inst| self.text(inst))
                .try_for_each(|text| writeln!(out, "  {text}"))?;
        }
        Ok(())
    }
}
