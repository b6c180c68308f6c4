//! The text of a selected instruction.

use wavecheck_amd::target::Target;
use wavecheck_core::problem::{InstId, Kind};

use super::Selected;
use super::template::Template;
use crate::selected::Vendor;

impl Vendor for Target {
    type Template = Template;

    fn text(selected: &Selected, id: InstId, Template { inst, bindings }: &Template) -> String {
        if let Kind::Branch(_) = selected.problem.kind(id) {
            return inst.opcode.name.to_string();
        }
        if selected.templates[id].len() > 1 {
            return selected.with_operands("in_whole_wave", id);
        }
        let mut names = selected.problem.operands(id).iter().map(|operand| selected.name(operand.part));
        let printed = inst.printed(selected.options.target, selected.options.wave);
        let is_register = |n: usize| bindings.iter().any(|it| usize::from(it.n) == n);
        let operand =
            |n| if is_register(n) { names.next().unwrap_or_default() } else { printed.operand_text(n) };
        let operands: Vec<String> = (0..inst.operands().len()).map(operand).collect();
        format!("{} {}", inst.opcode.name, operands.join(", ")).trim_end().to_owned()
    }
}
