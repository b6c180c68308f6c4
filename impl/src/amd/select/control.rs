//! The instructions with which control flow is lowered.

use smallvec::SmallVec;
use wavecheck_amd::banks::File;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::problem::Part;
use wavecheck_core::program::{Address, Op, ValueId};
use wavecheck_core::source::Span;

use super::Selector;
use crate::amd::builder::{Extras, Src};
use crate::control::{Assigned, Branch, Label, Logic, Select};

impl Select for Selector<'_> {
    type Mask = Src;
    const EXEC: Src = Src::EXEC;

    fn constant(lanes: LaneMask) -> Src {
        Src::Const(lanes.0)
    }

    fn mask_of(&self, id: ValueId) -> Src {
        self.get(id)
    }

    fn new_mask(&mut self) -> Src {
        self.code.value(File::Scalar, self.code.selected.problem.mask_bytes()).into()
    }

    /// All but a move also set `scc` if the result has any lane.
    fn logic_into(&mut self, result: Src, logic: Logic, sources: &[Src]) {
        let stem = match logic {
            Logic::Move => "mov",
            Logic::Not => "not",
            Logic::And => "and",
            Logic::Or => "or",
            Logic::AndNot => "and_not1",
            Logic::Xor => "xor",
        };
        let extras = Extras { mask_table: Some(logic as u8), ..Extras::default() };
        self.code.emit(&format!("s_{stem}_b{}", self.wave().lanes()), &[&[result], sources].concat(), extras);
    }

    fn whole_quads(&mut self, mask: Src) -> Src {
        self.code.make_mask(&format!("s_wqm_b{}", self.wave().lanes()), &[mask])
    }

    fn test(&mut self, mask: Src) {
        self.logic(Logic::And, &[mask, Src::EXEC]);
    }

    fn label(&mut self) -> Label {
        self.code.blocks.label()
    }

    fn end_block(&mut self, branch: Branch, lanes: &[Label], next: Label) {
        self.code.end_block(branch, lanes, next);
    }

    fn span(&mut self) -> &mut Option<Span> {
        &mut self.code.span
    }

    fn define(&mut self, result: ValueId, op: &Op) {
        self.operation(result, op);
    }

    fn define_mask(&mut self, result: ValueId, mask: Src) {
        self.bind(result, mask);
    }

    fn store(&mut self, to: Address, value: ValueId) {
        self.store_in_row(to, value);
    }

    fn declare(&mut self, id: ValueId) {
        let part = self.code.value(self.file(id), self.bytes(self.ty(id)));
        // A scalar is live along the wave's edges, some of which skip every assignment.
        if self.file(id) == File::Scalar {
            self.code.undefine(part);
        }
        self.bind(id, part.into());
    }

    fn assign(&mut self, pairs: &[(ValueId, Assigned<Src>)]) {
        let pair = |&(target, from): &(ValueId, Assigned<Src>)| {
            let Src::Reg(to) = self.get(target) else { unreachable!("a variable is declared") };
            match from {
                Assigned::Mask(mask) => (to, mask),
                Assigned::Value(source) => {
                    self.widen(&[source]);
                    (to, self.get(source))
                }
            }
        };
        let pairs: SmallVec<[(Part, Src); 4]> = pairs.iter().map(pair).collect();
        self.code.copy(&pairs);
    }
}
