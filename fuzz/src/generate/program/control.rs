//! Blocks, branches and loops.

use wavecheck_amd::banks::Caps;
use wavecheck_core::program::{
    Action, Address, Binary, Block, Compare, Convert, Exit, If, Jump, Loop, Op, Retire, Scalar, Type, Value,
    ValueId, Values,
};

use super::{Dialect, Generator};

const MAX_DEPTH: usize = 5;
/// With at most four rounds each, this bounds how long a program runs.
const MAX_LOOP_DEPTH: usize = 3;

/// How lanes may part in a loop. That decides which of its values can be uniform.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Parting {
    Never,
    ByBreak,
    ByBreakOrContinue,
}

struct OpenLoop {
    parting: Parting,
    results: Values,
    /// Without the counter, which comes first.
    carried: Values,
    next_count: ValueId,
}

#[derive(Clone, Copy, Default)]
struct Context<'a> {
    innermost: Option<&'a OpenLoop>,
    /// Whether a divergent `if` lies between here and that loop.
    is_parted: bool,
    depth: usize,
    loop_depth: usize,
}

impl Generator<'_, '_> {
    pub(super) fn body(&mut self, caps: Caps) {
        self.define(Type::I32, false, Op::LaneId);
        let mut lasting = Vec::new();
        for (cap, uniform) in [(caps.vgprs, false), (caps.sgprs, true)] {
            let mut room = if self.dice.one_in(2) {
                usize::from(cap.unwrap_or(12)) + 4 - self.dice.below(12)
            } else {
                self.dice.below(4)
            };
            while room > 0 {
                let ty = self.some_type();
                lasting.push(self.fresh(ty, uniform));
                room = room.saturating_sub(ty.bytes().div_ceil(4) as usize);
            }
        }
        self.statements_in(Context::default(), self.budget);
        lasting.into_iter().for_each(|id| self.used[id.as_u32() as usize] = false);
        self.program.body = self.close(0, Jump::Yield, Values::new());
    }

    fn statements_in(&mut self, context: Context, count: usize) {
        for _ in 0..count {
            let Some(left) = self.budget.checked_sub(1) else { return };
            self.budget = left;
            if context.depth < MAX_DEPTH && self.dice.one_in(self.features.control_odds) {
                let may_loop = self.features.loops && context.loop_depth < MAX_LOOP_DEPTH;
                if may_loop && self.dice.one_in(3) { self.repetition(context) } else { self.branch(context) }
            } else if self.features.retires && self.dice.one_in(8) {
                self.retire();
            } else if self.dice.one_in(8) {
                self.store();
            } else {
                let (ty, uniform) = (self.some_type(), self.is_uniform());
                self.produce(ty, uniform, 0);
            }
        }
    }

    /// Few lanes go at a time, so that some are left to show what follows.
    fn retire(&mut self) {
        let uniform = self.dice.one_in(8);
        let [a, b] = [self.condition(uniform), self.fresh(Type::I1, uniform)];
        let condition = self.define(Type::I1, uniform, Op::Binary(Binary::And, a, b));
        self.mark_used(condition);
        let how = self.dice.pick(Retire::ALL);
        self.add(Action::Retire { how, condition });
    }

    /// Makes a block of what `fill` adds. It returns the block's exit.
    fn block(&mut self, parameters: &[ValueId], fill: impl FnOnce(&mut Self) -> (Jump, Values)) -> Block {
        let (outer, first) = (std::mem::take(&mut self.statements), self.visible.len());
        self.visible.extend(parameters);
        self.depth += 1;
        let (jump, values) = fill(self);
        self.depth -= 1;
        let block = self.close(first, jump, values);
        self.statements = outer;
        block
    }

    /// Ends the open block, whose own values start at `first`. Those that nothing used go to the output.
    fn close(&mut self, first: usize, jump: Jump, values: Values) -> Block {
        values.iter().for_each(|&id| self.mark_used(id));
        let unused: Vec<ValueId> =
            self.visible[first..].iter().copied().filter(|id| !self.used[id.as_u32() as usize]).collect();
        if !unused.is_empty() {
            let slot = self.dice.below(16) as u64;
            let to = Address { buffer: self.output, index: self.literal(Scalar::I32, slot) };
            let mut value = self.define(Type::I32, false, Op::Load(to));
            for (word, op) in unused
                .into_iter()
                .flat_map(|id| self.words(id))
                .collect::<Vec<_>>()
                .into_iter()
                .zip([Binary::Add, Binary::Xor].into_iter().cycle())
            {
                value = self.define(Type::I32, false, Op::Binary(op, value, word));
            }
            self.add(Action::Store { to, value });
        }
        self.visible.truncate(first);
        Block {
            statements: std::mem::take(&mut self.statements),
            exit: Exit { jump, values, ..Exit::default() },
        }
    }

    /// All the bits of a value, as `i32`s.
    fn words(&mut self, id: ValueId) -> Values {
        let Value { ty, uniform, .. } = self.program.values[id];
        let mut convert = |op, to, from| self.define(to, uniform, Op::Convert(op, from));
        let word = match (ty, Type::vector(Scalar::I32, (ty.bits() / 32) as u8)) {
            (Type::I32, _) => id,
            (_, Some(words)) => {
                let vector = convert(Convert::Bitcast, words, id);
                return (0..words.count())
                    .map(|index| self.define(Type::I32, uniform, Op::Extract { vector, index }))
                    .collect();
            }
            (Type::F16, _) => [(Convert::Bitcast, Type::I16), (Convert::ZExt, Type::I32)]
                .into_iter()
                .fold(id, |from, (op, to)| convert(op, to, from)),
            _ => convert(if ty.bits() == 32 { Convert::Bitcast } else { Convert::ZExt }, Type::I32, id),
        };
        Values::from_elem(word, 1)
    }

    fn variables(&mut self, may_be_uniform: bool) -> Values {
        let count = self.dice.below(4);
        let variable = |_| {
            let (ty, uniform) = (
                if self.dice.one_in(4) { Type::I1 } else { self.some_type() },
                may_be_uniform && self.is_uniform(),
            );
            self.value(Value::new(ty, uniform))
        };
        (0..count).map(variable).collect()
    }

    fn values_for(&mut self, targets: &[ValueId]) -> Values {
        targets
            .iter()
            .map(|&id| self.operand(self.program.values[id].ty, self.program.values[id].uniform, 0))
            .collect()
    }

    fn jump(&mut self, jump: Jump, open: &OpenLoop) -> (Jump, Values) {
        match jump {
            Jump::Break => (jump, self.values_for(&open.results)),
            _ => (jump, std::iter::once(open.next_count).chain(self.values_for(&open.carried)).collect()),
        }
    }

    fn branch(&mut self, context: Context) {
        let wants_uniform = self.is_uniform();
        let condition = self.condition(wants_uniform);
        let uniform = self.program.values[condition].uniform;
        let inner = Context { is_parted: context.is_parted || !uniform, depth: context.depth + 1, ..context };
        let allowed: &[Jump] = match context.innermost.map(|open| open.parting) {
            None => &[Jump::Yield],
            Some(Parting::Never) if inner.is_parted => &[Jump::Yield],
            Some(Parting::ByBreak) if inner.is_parted => &[Jump::Yield, Jump::Break],
            Some(_) => &[Jump::Yield, Jump::Break, Jump::Continue],
        };
        let (results, mut exits) = (self.variables(uniform), [Jump::Yield; 2]);
        exits[self.dice.below(2)] = self.dice.pick(allowed);
        let [then, otherwise] = exits.map(|exit| {
            let could_cross = self.may_cross_lanes;
            self.may_cross_lanes &= self.dialect == Dialect::Whole || exit == Jump::Yield;
            let block = self.block(&[], |this| {
                let count = this.dice.below(5);
                this.statements_in(inner, count);
                context
                    .innermost
                    .filter(|_| exit != Jump::Yield)
                    .map(|open| this.jump(exit, open))
                    .unwrap_or_else(|| (exit, this.values_for(&results)))
            });
            self.may_cross_lanes = could_cross;
            block
        });
        self.add(Action::If(Box::new(If { condition, then, otherwise, results })));
    }

    fn repetition(&mut self, context: Context) {
        let parting = self.dice.pick(&[Parting::Never, Parting::ByBreak, Parting::ByBreakOrContinue]);
        let stays_together = parting != Parting::ByBreakOrContinue;
        let (results, others) = (self.variables(parting == Parting::Never), self.variables(stays_together));
        let [zero, one, three] = [0, 1, 3].map(|bits| self.literal(Scalar::I32, bits));
        let initial: Values = std::iter::once(zero).chain(self.values_for(&others)).collect();
        initial.iter().for_each(|&id| self.mark_used(id));
        let some = self.operand(Type::I32, parting == Parting::Never, 0);
        let rounds = self.define(Type::I32, parting == Parting::Never, Op::Binary(Binary::And, some, three));
        let count = self.value(Value::new(Type::I32, stays_together));
        let carried: Values = std::iter::once(count).chain(others.iter().copied()).collect();
        let could_cross = self.may_cross_lanes;
        let body = self.block(&carried, |this| {
            // LLVM may give each `continue` a loop of its own, and so let lanes be in different rounds.
            this.may_cross_lanes &= this.dialect == Dialect::Whole || stays_together;
            let next_count = this.define(Type::I32, stays_together, Op::Binary(Binary::Add, count, one));
            let open = OpenLoop { parting, results: results.clone(), carried: others, next_count };
            let inner = Context {
                innermost: None,
                is_parted: false,
                depth: context.depth + 1,
                loop_depth: context.loop_depth + 1,
            };
            // Nothing may continue before the test that ends the loop.
            let [before, after] = [3, 6].map(|most| this.dice.below(most));
            this.statements_in(inner, before);
            let condition =
                this.define(Type::I1, parting == Parting::Never, Op::Compare(Compare::UGe, count, rounds));
            this.mark_used(condition);
            let may_cross = std::mem::replace(&mut this.may_cross_lanes, this.dialect == Dialect::Whole);
            let then = this.block(&[], |this| this.jump(Jump::Break, &open));
            this.may_cross_lanes = may_cross;
            this.add(Action::If(Box::new(If {
                condition,
                then,
                otherwise: Block::default(),
                results: Values::new(),
            })));
            this.statements_in(Context { innermost: Some(&open), ..inner }, after);
            this.jump(Jump::Continue, &open)
        });
        self.may_cross_lanes = could_cross;
        self.add(Action::Loop(Box::new(Loop { carried, initial, body, results })));
    }
}
