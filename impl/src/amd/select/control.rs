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

/// What no run shows: code that is right but longer, and where it is said to come from.
#[cfg(test)]
mod tests {
    use wavecheck_amd::target::Target;
    use wavecheck_core::problem::Kind;
    use wavecheck_interop::wave::parse;

    use crate::amd::{Options, Selected, select};

    const START: &str = "input data[16]\noutput out[16]\n%l: i32 = lane_id\n%c: i1 = ult %l, 5\n";

    fn selected(body: &str) -> Selected {
        select(&parse(&format!("{START}{body}\n")).unwrap(), Options::new(Target::GFX1100))
    }

    fn mnemonics(body: &str) -> Vec<String> {
        let selected = selected(body);
        let lines = selected.problem.insts().keys().filter_map(|inst| selected.text(inst));
        lines.map(|line| line.split(' ').next().unwrap().to_owned()).collect()
    }

    fn count(body: &str, start: &str) -> usize {
        mnemonics(body).iter().filter(|it| it.starts_with(start)).count()
    }

    #[test]
    fn exec_is_tested_only_where_it_may_have_gone_empty() {
        let plain = "if %c {\nstore out[0], %l\n}";
        assert_eq!(count(plain, "s_cbranch_execz"), 1);
        assert_eq!(count(&format!("{plain}\ndiscard %c"), "s_cbranch_execz"), 2);
    }

    #[test]
    fn helpers_are_dropped_after_their_last_use() {
        let body = "demote %c\n%f: i32 = first %l\nstore out[0], %f";
        assert_eq!(
            mnemonics(body).iter().rfind(|it| it.starts_with("s_") && !it.contains("endpgm")).unwrap(),
            "s_cbranch_execz"
        );
        assert_eq!(count(body, "s_cbranch_execz"), 2);
    }

    #[test]
    fn a_side_that_only_leaves_the_loop_parks_its_lanes() {
        let body = "loop {\nif %c {\n} else {\nbreak\n}\nbreak\n}";
        assert_eq!(count(body, "s_cbranch_execz"), 3);
    }

    #[test]
    fn only_a_scalar_variable_starts_undefined() {
        let undefines = |ty: &str, value: &str| {
            let body = format!("%v: {ty} = if %c {{\nyield {value}\n}} else {{\nyield {value}\n}}");
            selected(&body).problem.insts().values().filter(|it| it.kind == Kind::Undefine).count()
        };
        assert_eq!([undefines("i1", "%c"), undefines("i32", "%l")], [1, 0]);
    }

    #[test]
    fn uniform_numbers_are_compared_by_the_unit_that_can() {
        let compares = |ty: &str, op: &str| {
            let body = format!("%u: uniform {ty} = load data[0]\n%d: uniform i1 = {op} %u, %u");
            mnemonics(&body).into_iter().rfind(|it| it.contains("_cmp_")).unwrap()
        };
        assert_eq!(compares("i32", "slt"), "s_cmp_lt_i32");
        assert!(compares("f32", "flt").starts_with("v_cmp_lt_f32"));
        let extends = |op: &str| {
            count(&format!("%u: uniform i8 = trunc 7:i32\n%d: uniform i1 = {op} %u, %u"), "s_sext")
        };
        assert_eq!([extends("slt"), extends("ult")], [2, 0]);
    }

    #[test]
    fn an_instruction_knows_its_statement() {
        let selected = selected("");
        let compare = selected
            .problem
            .insts()
            .keys()
            .find(|&it| selected.text(it).is_some_and(|it| it.starts_with("v_cmp")));
        assert!(START[selected.spans[compare.unwrap()].unwrap().range()].contains("%c"));
    }
}
