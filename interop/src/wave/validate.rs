//! The rules of scope, type and uniformity. A program that keeps them has one right result.

use cranelift_entity::{EntitySet, SecondaryMap};
use wavecheck_core::program::{
    Action, Address, Binary, Block, Convert, Exit, If, Jump, Loop, Op, Over, Program, Scalar, Space, Type,
    Unary, ValueId,
};
use wavecheck_core::source::{ParseError, Span};

use super::print::name;

type Rule = Result<(), String>;

fn require(holds: bool, reason: impl FnOnce() -> String) -> Rule {
    if holds { Ok(()) } else { Err(reason()) }
}

fn at(span: Span, rule: Rule) -> Result<(), ParseError> {
    rule.map_err(|message| ParseError::new(span, message))
}

/// For a program that was made or changed in memory. [`super::parse`] has already done this.
pub fn validate(program: &Program) -> Result<(), ParseError> {
    let mut shared = 0;
    for buffer in program.buffers.values() {
        let (size, sizes) = (buffer.row_bytes, Type::MAX_BYTES..=Program::MAX_ROW_BYTES);
        let is_legal = size.is_power_of_two() && sizes.contains(&size);
        at(
            buffer.span,
            require(is_legal, || {
                format!("a row's size is a power of two from {} to {}", sizes.start(), sizes.end())
            }),
        )?;
        shared += if buffer.space == Space::Shared { size } else { 0 };
        let most = Program::MAX_SHARED_ROW_BYTES;
        at(
            buffer.span,
            require(shared <= most, || format!("the rows of all shared buffers have at most {most} bytes")),
        )?;
    }
    if let Some(extra) = program.buffers.values().nth(Program::MAX_BUFFERS) {
        return Err(ParseError::new(
            extra.span,
            format!("a program has at most {} buffers", Program::MAX_BUFFERS),
        ));
    }
    let mut validator = Validator { program, defined: EntitySet::new(), visible: SecondaryMap::new() };
    validator.block(&program.body, &[], Context { yielded: Some(&[]), innermost: None, depth: 0 })
}

struct Validator<'a> {
    program: &'a Program,
    defined: EntitySet<ValueId>,
    visible: SecondaryMap<ValueId, bool>,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    /// None in the body of a loop.
    yielded: Option<&'a [ValueId]>,
    innermost: Option<&'a Loop>,
    depth: usize,
}

impl<'a> Validator<'a> {
    fn block(
        &mut self,
        block: &'a Block,
        parameters: &[ValueId],
        context: Context<'a>,
    ) -> Result<(), ParseError> {
        at(
            block.exit.span,
            require(context.depth <= Program::MAX_DEPTH, || {
                format!("blocks nest at most {} deep", Program::MAX_DEPTH)
            }),
        )?;
        at(block.exit.span, self.define(parameters))?;
        let inner = Context { depth: context.depth + 1, ..context };
        for statement in &block.statements {
            let span = statement.span;
            match &statement.action {
                Action::Define { result, op } => at(span, self.op(*result, op))?,
                Action::Store { to, value } => at(span, self.store(*to, *value))?,
                Action::Retire { condition, .. } => at(span, self.is(*condition, Type::I1))?,
                Action::If(it) => {
                    at(span, self.branch(it))?;
                    [&it.then, &it.otherwise].into_iter().try_for_each(|side| {
                        self.block(side, &[], Context { yielded: Some(&it.results), ..inner })
                    })?;
                }
                Action::Loop(it) => {
                    at(span, self.assign(&it.carried, &it.initial))?;
                    self.block(
                        &it.body,
                        &it.carried,
                        Context { yielded: None, innermost: Some(it), ..inner },
                    )?;
                    at(span, self.loop_statement(it))?;
                }
            }
            at(span, self.define(statement.action.results()))?;
        }
        at(block.exit.span, self.exit(&block.exit, context))?;
        let own = block.statements.iter().flat_map(|statement| statement.action.results());
        own.chain(parameters).for_each(|&id| self.visible[id] = false);
        Ok(())
    }

    fn define(&mut self, ids: &[ValueId]) -> Rule {
        ids.iter().try_for_each(|&id| {
            self.visible[id] = true;
            let is_new = self.program.values[id].literal.is_none() && self.defined.insert(id);
            require(is_new, || format!("{} is defined twice", name(self.program, id)))
        })
    }

    fn ty(&self, id: ValueId) -> Result<Type, String> {
        let value = self.program.values[id];
        require(self.visible[id] || value.literal.is_some(), || {
            format!("{} is not defined here", name(self.program, id))
        })?;
        Ok(value.ty)
    }

    fn is(&self, id: ValueId, wanted: Type) -> Rule {
        let ty = self.ty(id)?;
        require(ty == wanted, || {
            format!("{} is an {ty}, where an {wanted} is needed", name(self.program, id))
        })
    }

    fn divergent(&self, ids: &[ValueId], because: &str) -> Rule {
        let uniform = ids.iter().find(|&&id| self.program.values[id].uniform);
        uniform.map_or(Ok(()), |&id| {
            Err(format!("{} cannot be uniform, because {because}", name(self.program, id)))
        })
    }

    fn follows(&self, result: ValueId, sources: &[ValueId]) -> Rule {
        let uniform = |id: ValueId| self.program.values[id].uniform;
        let divergent = sources.iter().find(|&&id| uniform(result) && !uniform(id));
        divergent
            .map_or(Ok(()), |&id| self.divergent(&[result], &format!("{} is not", name(self.program, id))))
    }

    fn assign(&self, targets: &[ValueId], sources: &[ValueId]) -> Rule {
        require(targets.len() == sources.len(), || {
            format!("{} values are needed here, not {}", targets.len(), sources.len())
        })?;
        targets.iter().zip(sources).try_for_each(|(&to, &from)| {
            self.is(from, self.program.values[to].ty).and(self.follows(to, &[from]))
        })
    }

    fn exit(&self, exit: &Exit, context: Context) -> Rule {
        let innermost =
            || context.innermost.ok_or_else(|| format!("`{}` is outside any loop", exit.jump.keyword()));
        let targets = match exit.jump {
            Jump::Yield => context.yielded.ok_or("a loop's body ends with `break` or `continue`")?,
            Jump::Break => &innermost()?.results,
            Jump::Continue => &innermost()?.carried,
        };
        self.assign(targets, &exit.values)
    }

    fn branch(&self, it: &If) -> Rule {
        self.is(it.condition, Type::I1)?;
        let yields = [&it.then, &it.otherwise].iter().any(|side| side.exit.jump == Jump::Yield);
        require(yields, || "both sides of this `if` jump: put one side's statements after it".to_owned())?;
        it.results.iter().try_for_each(|&result| self.follows(result, &[it.condition]))
    }

    fn loop_statement(&self, it: &Loop) -> Rule {
        let jumps = self.program.jumps(&it.body);
        require(jumps.breaks, || "this loop has no `break`".to_owned())?;
        let parted = if jumps.divergent_continue { &it.carried[..] } else { &[] };
        self.divergent(parted, "lanes continue from different places")?;
        self.divergent(
            if jumps.is_divergent() { &it.results } else { &[] },
            "lanes leave the loop at different times",
        )
    }

    fn store(&self, to: Address, value: ValueId) -> Rule {
        let buffer = &self.program.buffers[to.buffer];
        require(buffer.space != Space::Input, || {
            format!("`{}` is an input, and cannot be stored to", buffer.name)
        })?;
        require(self.ty(value)? != Type::I1, || "an i1 cannot be stored: widen it with `zext`".to_owned())?;
        self.is(to.index, Type::I32)
    }

    fn op(&self, result: ValueId, op: &Op) -> Rule {
        let (ty, operands) = (self.program.values[result].ty, op.operands());
        let types = operands.iter().map(|&id| self.ty(id)).collect::<Result<Vec<_>, _>>()?;
        require(has_signature(op, &types, ty), || {
            let types: Vec<String> = types.iter().map(Type::to_string).collect();
            format!("`{}` cannot make an {ty} from ({})", op.keyword(), types.join(", "))
        })?;
        let space = |address: Address| self.program.buffers[address.buffer].space;
        match *op {
            Op::LoadFrom { address, .. } if space(address) != Space::Shared => {
                Err("`load_from` reads shared buffers only".to_owned())
            }
            Op::Load(address) if space(address) != Space::Input => {
                self.divergent(&[result], "each lane has its own row")
            }
            Op::Quad { index: 4.., .. } => Err("a quad has the lanes 0 to 3".to_owned()),
            Op::Combine { cluster, .. } if !cluster.is_power_of_two() || cluster > Op::WHOLE_WAVE => {
                Err(format!("a cluster's size is a power of two up to {}", Op::WHOLE_WAVE))
            }
            Op::Combine { over: Over::All, cluster: Op::WHOLE_WAVE, .. } => Ok(()),
            Op::LaneId | Op::LoadFrom { .. } | Op::IsHelper | Op::Quad { .. } | Op::Combine { .. } => {
                self.divergent(&[result], "it differs between lanes")
            }
            Op::Ballot(_) | Op::Vote(..) | Op::First(_) => Ok(()),
            Op::Shuffle { lane, .. } => self.follows(result, &[lane]),
            _ => self.follows(result, &operands),
        }
    }
}

/// Whether `op` makes a `result` from operands of these types.
pub fn has_signature(op: &Op, operands: &[Type], result: Type) -> bool {
    let is = |ty: Type, test: fn(Scalar) -> bool| !ty.is_vector() && test(ty.scalar());
    let (integer, float) = (|ty| is(ty, Scalar::is_integer), |ty| is(ty, Scalar::is_float));
    let (is_data, all_alike) = (result != Type::I1, operands.iter().all(|&ty| ty == result));
    let element = Type::from(result.scalar());
    match (op, operands) {
        (Op::LaneId | Op::WaveSize, _) => result == Type::I32,
        (Op::Copy(_), _) => all_alike,
        (Op::Unary(Unary::Not, _) | Op::Binary(Binary::And | Binary::Or | Binary::Xor, ..), _) => {
            all_alike && (integer(result) || !is_data)
        }
        (
            Op::Unary(Unary::FNeg | Unary::FAbs, _)
            | Op::Binary(Binary::FAdd | Binary::FSub | Binary::FMul, ..)
            | Op::Fma(..),
            _,
        ) => all_alike && float(result),
        (Op::Unary(..) | Op::Binary(..), _) => all_alike && integer(result),
        (Op::Compare(compare, ..), &[a, b]) => {
            !is_data && a == b && if compare.is_float() { float(a) } else { integer(a) }
        }
        (Op::Convert(convert, _), &[from]) => match convert {
            Convert::ZExt | Convert::SExt => {
                (integer(from) || from == Type::I1) && integer(result) && from.bits() < result.bits()
            }
            Convert::Trunc => integer(from) && integer(result) && from.bits() > result.bits(),
            Convert::SToF | Convert::UToF => (from, result) == (Type::I32, Type::F32),
            Convert::FToS | Convert::FToU => (from, result) == (Type::F32, Type::I32),
            Convert::FConvert => float(from) && float(result) && from != result,
            Convert::Bitcast => is_data && from.bits() == result.bits(),
        },
        (Op::Select { .. }, _) => operands == [Type::I1, result, result],
        (Op::Vector(_), _) => {
            result.is_vector()
                && operands.len() == usize::from(result.count())
                && operands.iter().all(|&ty| ty == element)
        }
        (&Op::Extract { index, .. }, &[vector]) => {
            vector.is_vector() && index < vector.count() && result == vector.scalar().into()
        }
        (&Op::Insert { index, .. }, _) => {
            result.is_vector() && index < result.count() && operands == [result, element]
        }
        (Op::Load(_) | Op::LoadFrom { .. }, _) => is_data && operands.iter().all(|&ty| ty == Type::I32),
        (Op::Ballot(_), _) => (operands, result) == (&[Type::I1], Type::I64),
        (Op::Vote(..) | Op::IsHelper, _) => all_alike && !is_data,
        (&Op::Combine { op, value, .. }, _) => {
            all_alike
                && [Type::I1, Type::I32, Type::I64].contains(&result)
                && op.identity(result.scalar()).is_some()
                && has_signature(&Op::Binary(op, value, value), operands, result)
        }
        (Op::First(_) | Op::Quad { .. }, _) => all_alike && is_data,
        (Op::Shuffle { .. }, _) => is_data && operands == [result, Type::I32],
        (Op::Compare(..) | Op::Convert(..) | Op::Extract { .. }, _) => false,
    }
}
