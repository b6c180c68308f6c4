//! Machine instructions whose registers are not known yet.

use wavecheck_core::problem::{InstId, Location};
use wavecheck_xe::isa::{Base, Inst, Op, Operand};
use wavecheck_xe::target::Target;

use super::Selected;
use super::banks::Geometry;
use crate::selected::Vendor;

#[derive(Clone)]
pub struct Template {
    pub(super) inst: Inst,
    /// For the destination and each source, the problem's operand that it lies in. A register's offset
    /// counts from the start of that, and so does an immediate, which stands for an address.
    pub(super) bindings: [Option<u8>; 4],
}

impl Template {
    pub(super) fn placed(&self, geometry: Geometry, location: impl Fn(usize) -> Option<Location>) -> Inst {
        let mut inst = self.inst;
        for (operand, binding) in std::iter::once(&mut inst.dst).chain(&mut inst.src).zip(self.bindings) {
            let Some(address) = binding.and_then(|at| location(at.into())).map(|it| geometry.address(it))
            else {
                continue;
            };
            match operand {
                Operand::Reg(it) if let Base::Direct { offset, .. } = it.base => {
                    it.base = geometry.base(address + u16::from(offset))
                }
                Operand::Imm { bits, .. } => *bits += u64::from(address),
                _ => {}
            }
        }
        inst
    }
}

impl Vendor for Target {
    type Template = Template;

    fn text(selected: &Selected, inst: InstId, last: &Template) -> String {
        let Inst { op, exec_size, channel_offset, condition, dst, src, .. } = last.inst;
        let name = |at: u8| selected.name(selected.problem.operands(inst)[usize::from(at)].part);
        let operand = |(operand, binding): (&Operand, Option<u8>)| match (*operand, binding) {
            (Operand::Reg(_), Some(at)) if op == Op::Send => Some(name(at)),
            (Operand::Reg(it), Some(at)) => {
                let sign = if op.is_bitwise() { "~" } else { "-" };
                Some(format!("{}{}:{}", if it.negate { sign } else { "" }, name(at), it.ty))
            }
            (Operand::Reg(it), None) => Some(it.reg().map_or("r[a0]".to_owned(), |reg| {
                let (letters, number) = reg.name(selected.options.target);
                format!("{letters}{}", number.map_or(String::new(), |it| it.to_string()))
            })),
            (Operand::Imm { ty, bits }, _) => Some(format!("{bits:#x}:{ty}")),
            _ => None,
        };
        let operands: Vec<String> =
            std::iter::once(&dst).chain(&src).zip(last.bindings).filter_map(operand).collect();
        let condition = condition.map_or(String::new(), |it| format!(".{it}"));
        format!("{op}{condition} ({exec_size}|M{channel_offset}) {}", operands.join(", "))
    }
}
