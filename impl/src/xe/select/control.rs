//! The instructions with which control flow is lowered.

use smallvec::{SmallVec, smallvec};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::problem::{Access, Kind, MaskRef, Part};
use wavecheck_core::program::{self, Address, ValueId};
use wavecheck_core::source::Span;
use wavecheck_xe::isa::{Condition, Inst, Op, Type};

use super::{Dwords, Selector};
use crate::control::{Assigned, Branch, Label, Logic, Select, mask_effect};
use crate::xe::banks::File;
use crate::xe::builder::{CONDITION, Draft, scalar};
use crate::xe::operand::{Src, View, number};

impl Select for Selector<'_> {
    type Mask = Src;
    const EXEC: Src = Src::Exec;

    fn constant(lanes: LaneMask) -> Src {
        Src::Const(lanes.0 as u32)
    }

    fn mask_of(&self, id: ValueId) -> Src {
        self.get(id)
    }

    fn new_mask(&mut self) -> Src {
        Src::Scalar(self.code.value(File::Scalar, self.code.selected.problem.mask_bytes()))
    }

    fn logic_into(&mut self, result: Src, logic: Logic, sources: &[Src]) {
        let (op, ty) = (
            match logic {
                Logic::Move => Op::Mov,
                Logic::Not => Op::Not,
                Logic::And | Logic::AndNot => Op::And,
                Logic::Or => Op::Or,
                Logic::Xor => Op::Xor,
            },
            self.mask_type(),
        );
        let view =
            |(n, src): (usize, &Src)| View { negate: n == 1 && logic == Logic::AndNot, ..src.view(ty) };
        let mut views: SmallVec<[View; 2]> = sources.iter().enumerate().map(view).collect();
        // A flag can only be the first source, and an immediate only the last.
        views.sort_by_key(|it| (it.src != Src::Exec, matches!(it.src, Src::Const(_))));
        if let [first @ View { src: Src::Const(_), .. }, _] = &mut views[..] {
            first.src = Src::Scalar(self.mask_in_register(first.src));
        }
        let draft = self.code.draft(scalar(op), Some(result.view(ty)), &views, &(0..1));
        let operand = |src: Src, writes: bool| match src {
            Src::Exec => MaskRef::Exec,
            Src::Scalar(part) => {
                let at = draft.operands.iter().position(|it| it.part == part && it.access.writes() == writes);
                at.map_or(MaskRef::Unknown, |at| MaskRef::Operand(at as u16))
            }
            _ => MaskRef::Unknown,
        };
        let masks: SmallVec<[MaskRef; 3]> = std::iter::once(operand(result, true))
            .chain(sources.iter().map(|&it| operand(it, false)))
            .collect();
        let constant = |n: usize| {
            if let Some(&Src::Const(bits)) = sources.get(n - 1) { Some(bits.into()) } else { None }
        };
        let effect = mask_effect(logic as u8, &masks, constant, self.code.selected.options.wave);
        self.code.push(Kind::Opaque, draft, &[effect]);
    }

    fn whole_quads(&mut self, mask: Src) -> Src {
        let mut any = self.bits_of(mask);
        for distance in [1, 2] {
            let above = self.code.make(Op::Shr, Type::Ud, &[any.ud(), number(distance)]);
            any = self.code.make(Op::Or, Type::Ud, &[any.ud(), above.ud()]);
        }
        let firsts = self.code.make(Op::And, Type::Ud, &[any.ud(), number(u32::MAX / 15)]);
        let quads = self.code.make(Op::Mul, Type::Ud, &[firsts.ud(), Src::Const(15).view(Type::Uw)]);
        Src::Scalar(self.mask_in_register(quads))
    }

    fn test(&mut self, mask: Src) {
        let running = self.ballot(mask);
        let inst = Inst { condition: Some(Condition::Ne), flag: CONDITION, ..scalar(Op::Cmp) };
        self.code.emit(File::Scalar, inst, None, &[running.ud(), number(0)]);
    }

    fn label(&mut self) -> Label {
        self.code.blocks.label()
    }

    /// The listing makes the jumps, once it knows where the blocks are.
    fn end_block(&mut self, branch: Branch, lanes: &[Label], next: Label) {
        let mut draft = Draft::default();
        if let Branch::OnFlag { .. } = branch {
            draft.bind(self.code.condition(Access::Read, &(0..1)));
        }
        self.code.push(Kind::Branch(branch.decision()), draft, &[]);
        self.code.blocks.end(&mut self.code.selected.problem, branch, lanes, next);
    }

    fn span(&mut self) -> &mut Option<Span> {
        &mut self.code.span
    }

    fn define(&mut self, result: ValueId, op: &program::Op) {
        self.operation(result, op);
    }

    fn define_mask(&mut self, result: ValueId, mask: Src) {
        self.bind(result, smallvec![mask]);
    }

    fn store(&mut self, to: Address, value: ValueId) {
        self.store_in_row(to, value);
    }

    fn declare(&mut self, id: ValueId) {
        let dwords: Dwords = match self.ty(id) {
            program::Type::I1 => smallvec![self.new_mask()],
            ty => (0..ty.bits().div_ceil(32)).map(|_| self.code.dword(self.file(id))).collect(),
        };
        // It is live along the wave's edges, some of which skip every assignment.
        for dword in &dwords {
            match *dword {
                Src::Scalar(part) => self.code.undefine(part),
                Src::Rows(rows) => {
                    self.code.groups().for_each(|lanes| self.code.undefine(self.code.of_lanes(rows, &lanes)))
                }
                _ => {}
            }
        }
        self.bind(id, dwords);
    }

    /// A copy moves all lanes, so rows are assigned by masked moves. Those come one after another.
    fn assign(&mut self, pairs: &[(ValueId, Assigned<Src>)]) {
        let dwords = |&(target, from): &(ValueId, Assigned<Src>)| {
            self.dwords(target).into_iter().zip(match from {
                Assigned::Mask(mask) => smallvec![mask],
                Assigned::Value(source) => self.dwords(source),
            })
        };
        let mut moves: Vec<(Src, Src)> =
            pairs.iter().flat_map(dwords).filter(|(to, from)| to != from).collect();
        for at in 0..moves.len() {
            let from = moves[at].1;
            if from.file() == File::Rows && moves[..at].iter().any(|&(earlier, _)| earlier == from) {
                moves[at].1 = self.code.make(Op::Mov, Type::Ud, &[from.ud()]);
            }
        }
        let mut scalars = SmallVec::<[(Part, Part); 4]>::new();
        for (to, from) in moves {
            match to {
                Src::Scalar(to) => scalars.push((to, Part { bytes: to.bytes, ..self.scalar_part(from) })),
                _ => self.code.emit(File::Rows, scalar(Op::Mov), Some(to.ud()), &[from.ud()]),
            }
        }
        self.code.copy(&scalars);
    }
}
