//! Runs LLVM IR on terms, for one arbitrary lane.
//!
//! Integers, casts, addresses and attributes run the interpreter's own functions. Poison is followed for each value, and
//! what would be undefined behaviour is assumed not to happen, as in Alive2 (Lopes and others, 2021).

mod access;
mod compute;
mod cross;
mod floats;
mod objects;
#[cfg(test)]
mod tests;

use std::ops::Range;

use wavecheck_amd::function::{Meaning, Mode};
use wavecheck_amd::machine::Preserved;
use wavecheck_core::bits::Truth;
use wavecheck_interop::convention::{Kind, Layout};
use wavecheck_ir::float::Rules;
use wavecheck_ir::interpret::{Plan, Program};
use wavecheck_ir::{Exit, Function, Instruction, Leaf, Operand, Operation, Scalar, Source, ValueAttributes};

pub(super) use self::compute::recut;
pub(super) use self::floats::Hints;
pub(super) use self::objects::{Objects, space_of};
use super::Budget;
use super::launch::Wave;
use super::machine::Code;
use super::memory::Memory;
use super::schedule::Schedule;
use super::value::Value;
use crate::expr::Expr;

const MOST_CALL_DEPTH: usize = 8;

/// Gives the operation that an intrinsic stands for, by its name and the types of its first operand and its result.
type Intrinsics<'a> = &'a dyn Fn(&str, Leaf, Leaf) -> Option<Meaning>;

/// A function of a module, and what it is given.
pub struct Ir<'a> {
    pub program: &'a Program<'a>,
    pub symbol: u32,
    pub kind: Kind,
    pub layout: &'a Layout,
    /// Of each parameter of a kernel, in the block of arguments.
    pub offsets: Vec<u64>,
    pub implicit_arguments: Option<u64>,
    pub has_dispatch_packet: bool,
    /// The variables in global memory that have a symbol, each with its address.
    pub variables: Vec<(u32, u64)>,
    /// The LDS that no variable has.
    pub shared: Range<u64>,
    pub has_flat_scratch: bool,
    /// What it owes its caller. None if that caller saves all that it needs.
    pub preserved: Option<Preserved>,
    pub fences_its_barriers: bool,
    /// The stack pointer of a run on the model.
    pub stack_pointer: u64,
    pub intrinsics: Intrinsics<'a>,
}

pub(super) struct Interpreter<'a> {
    ir: &'a Ir<'a>,
    code: &'a Code<'a>,
    wave: &'a Wave,
    budget: &'a Budget,
    hints: &'a mut Hints,
    pub(super) objects: Objects<'a>,
    pub(super) memory: Memory<'a>,
    /// They hold in every lane of a run that has no undefined behaviour.
    pub(super) assumptions: Vec<Expr>,
    /// When a loop goes on past the bound.
    pub(super) beyond: Expr,
    depth: usize,
    /// Lanes may have parted in a loop. Compilers differ in which of them then run together.
    is_staggered: bool,
}

/// One call of a function.
struct Frame<'a> {
    plan: &'a Plan,
    slots: Vec<Option<Value>>,
    /// When the lane runs the block.
    guard: Expr,
}

impl Frame<'_> {
    /// A slot that a loop or another edge has set keeps that value in the lanes that are not here.
    fn set(&mut self, first: usize, values: impl IntoIterator<Item = Value>, guard: Expr) {
        for (slot, new) in self.slots[first..].iter_mut().zip(values) {
            *slot = Some(slot.map_or(new, |old| new.combined(old, |a, b| guard.merge(a, b))));
        }
    }
}

impl<'a> Interpreter<'a> {
    pub(super) fn new(
        (ir, code): (&'a Ir<'a>, &'a Code<'a>),
        wave: &'a Wave,
        budget: &'a Budget,
        hints: &'a mut Hints,
        (objects, constants): (Objects<'a>, &'a [(u64, Vec<u8>)]),
    ) -> Interpreter<'a> {
        let mut memory =
            Memory::new(constants.iter().map(|it| (it.0, &it.1[..])).collect(), code.runtime_blocks());
        memory.undefined = Objects::LOCALS;
        let (assumptions, beyond) = (Vec::new(), false.into());
        Interpreter {
            ir,
            code,
            wave,
            budget,
            hints,
            objects,
            memory,
            assumptions,
            beyond,
            depth: 0,
            is_staggered: false,
        }
    }

    fn mode(&self) -> Mode {
        self.code.dispatch.mode
    }

    /// It is undefined behaviour if a lane of which `guard` holds lacks `truth`.
    fn assume(&mut self, guard: Expr, truth: Expr) {
        self.assumptions.extend(truth.conjuncts().into_iter().map(|it| guard.implies(it)));
    }

    /// A value that must be neither poison nor `undef`.
    fn steering(&mut self, value: Value, guard: Expr) -> Expr {
        self.assume(guard, !value.is_poison & value.undefined.is(0));
        value.bits
    }

    /// A value that has passed these attributes.
    fn promised(&mut self, attributes: &ValueAttributes, leaf: Leaf, value: Value, guard: Expr) -> Value {
        let value = value.poisoned(match leaf {
            Leaf::Float(format) => floats::is_in_class(
                format,
                value.bits,
                Expr::constant(32, attributes.excluded_classes.into()),
            ),
            _ => attributes.are_broken_by(leaf, value.bits),
        });
        if attributes.is_noundef {
            self.assume(guard, !value.is_poison);
            return Value { is_poison: false.into(), ..value };
        }
        value
    }

    fn leaves(&self, frame: &Frame, operand: &Operand) -> Result<Vec<Value>, String> {
        let widths = operand.ty.leaves().into_iter().map(Leaf::width);
        match &operand.source {
            Source::Slot(first) => {
                let value = |(slot, width): (&Option<Value>, u32)| {
                    slot.map_or(Value::undefined(width), |it| it.given(frame.guard))
                };
                Ok(frame.slots[*first..].iter().zip(widths).map(value).collect())
            }
            Source::Constant(leaves) => {
                let value = |(&leaf, (width, ty)): (&Scalar, (u32, Leaf))| match leaf {
                    Scalar::Exact(bits) => Ok(Expr::constant(width, bits).into()),
                    Scalar::Poison => Ok(Value::poison(width)),
                    Scalar::Unknown => Ok(Value::undefined(width)),
                    Scalar::Address { object, offset } => self.objects.pointer_to(object, offset, ty),
                    Scalar::Between(..) | Scalar::Nan { .. } => {
                        Err("a constant that is one of a set".to_owned())
                    }
                };
                leaves.iter().zip(widths.zip(operand.ty.leaves())).map(value).collect()
            }
        }
    }

    /// Gives the leaves of its result. An error names what is not modelled.
    pub(super) fn call(
        &mut self,
        symbol: u32,
        arguments: Vec<Value>,
        guard: Expr,
    ) -> Result<Vec<Value>, String> {
        let (function, plan) =
            self.ir.program.plan(symbol).ok_or("a call of a function that is not known")?;
        let mut result = Frame { plan, slots: vec![None; function.result.leaf_count()], guard };
        if self.depth >= MOST_CALL_DEPTH {
            self.beyond = self.beyond | guard;
        } else {
            let mut frame = Frame { plan, slots: vec![None; function.slots], guard };
            let mut arguments = arguments.into_iter();
            for parameter in &function.parameters {
                let leaves = parameter.ty.leaves().into_iter().zip(arguments.by_ref());
                let values = Vec::from_iter(
                    leaves.map(|(leaf, it)| self.promised(&parameter.attributes, leaf, it, guard)),
                );
                frame.set(parameter.slot, values, guard);
            }
            self.depth += 1;
            self.run(function, &mut frame, &mut result)?;
            self.depth -= 1;
        }
        let leaves = result.slots.into_iter().zip(function.result.leaves());
        Ok(leaves.map(|(it, leaf)| it.unwrap_or(Value::poison(leaf.width()))).collect())
    }

    fn run(&mut self, function: &Function, frame: &mut Frame, result: &mut Frame) -> Result<(), String> {
        let (entered, was_staggered) = (frame.guard, self.is_staggered);
        let mut schedule = Schedule::new(&function.successors(), self.budget.rounds, entered);
        while let Some((number, guard)) = schedule.next() {
            let block = &function.blocks[number];
            frame.guard = guard;
            let lacks_lanes = || guard.simplest(entered).is_varying();
            self.is_staggered = was_staggered || self.is_staggered && lacks_lanes();
            for instruction in &block.instructions {
                self.budget.check()?;
                self.instruction(frame, instruction)?;
            }
            let operand =
                block.terminator.operand.as_ref().map_or(Ok(Vec::new()), |it| self.leaves(frame, it))?;
            match &block.terminator.exit {
                Exit::Unreachable => self.assume(guard, false.into()),
                Exit::Return => {
                    let leaves = function.result.leaves().into_iter().zip(operand);
                    let values = Vec::from_iter(
                        leaves.map(|(leaf, it)| self.promised(&function.result_attributes, leaf, it, guard)),
                    );
                    result.set(0, values, guard);
                }
                Exit::Switch { cases, default } => {
                    let value = operand.first().map(|&it| self.steering(it, guard));
                    let tests =
                        Vec::from_iter(cases.iter().filter_map(|&(bits, to)| Some((value?.is(bits), to))));
                    let rest = (!Expr::one_of(tests.iter().map(|it| it.0)), *default);
                    let edges = Vec::from_iter(
                        tests.into_iter().chain([rest]).map(|(test, to)| ((guard & test).canonical(), to)),
                    );
                    self.take_edges(function, frame, number, &edges)?;
                    for (edge, to) in edges {
                        self.is_staggered |=
                            schedule.goes_back(number, to) && edge.simplest(entered).is_varying();
                        schedule.take_edge(number, to, edge);
                    }
                }
            }
        }
        self.beyond = self.beyond | schedule.beyond;
        self.is_staggered = was_staggered;
        Ok(())
    }

    /// The phis of all the edges read before any writes.
    fn take_edges(
        &mut self,
        function: &Function,
        frame: &mut Frame,
        from: usize,
        edges: &[(Expr, usize)],
    ) -> Result<(), String> {
        let mut writes = Vec::new();
        for &(edge, to) in edges.iter().filter(|it| !it.0.is_false()) {
            for phi in &function.blocks[to].phis {
                let Some((_, operand)) = phi.incoming.iter().find(|it| it.0 == from) else { continue };
                let rules = Rules { flags: phi.flags, ..Rules::default() };
                let values = self
                    .leaves(frame, operand)?
                    .into_iter()
                    .map(|it| floats::flagged(rules, operand.leaf, it));
                writes.push((phi.slot, Vec::from_iter(values), edge));
            }
        }
        writes.into_iter().for_each(|(slot, values, edge)| frame.set(slot, values, edge));
        Ok(())
    }

    fn instruction(&mut self, frame: &mut Frame, instruction: &Instruction) -> Result<(), String> {
        let (guard, is_call) = (frame.guard, matches!(instruction.operation, Operation::Call { .. }));
        let listed = &instruction.operands[..instruction.operands.len() - usize::from(is_call)];
        let operands = listed.iter().map(|it| self.leaves(frame, it)).collect::<Result<Vec<_>, _>>()?;
        let site = compute::Site {
            instruction,
            operands,
            guard,
            rules: frame.plan.rules(instruction),
            plan: frame.plan,
        };
        let mut values = if is_call { self.call_from(&site)? } else { self.compute(&site)? };
        let leaves = instruction.ty.leaves();
        if !values.iter().map(|it| it.bits.width()).eq(leaves.iter().map(|it| it.width())) {
            return Err("an operation on types that it does not take".to_owned());
        }
        if let Some(attributes) = &instruction.attributes {
            values = leaves
                .into_iter()
                .zip(values)
                .map(|(leaf, it)| self.promised(attributes, leaf, it, guard))
                .collect();
        }
        frame.set(instruction.slot, values, guard);
        Ok(())
    }

    fn call_from(&mut self, site: &compute::Site) -> Result<Vec<Value>, String> {
        let (Some(&[Scalar::Address { object, offset: 0 }]), Operation::Call { convention }) =
            (site.instruction.operands.last().map(Operand::constants), &site.instruction.operation)
        else {
            return Err("an indirect call".to_owned());
        };
        let (callee, plan) =
            self.ir.program.plan(object).ok_or("a call of a function that another module defines")?;
        let types = site.instruction.operands[..site.operands.len()].iter().map(|it| &it.ty);
        let fits =
            types.eq(callee.parameters.iter().map(|it| &it.ty)) && callee.result == site.instruction.ty;
        if !fits || callee.convention != *convention || plan.flushes != site.plan.flushes {
            return Err("a call with another type, convention or mode than its callee's".to_owned());
        }
        let mut arguments = site.operands.clone();
        for (parameter, argument) in callee.parameters.iter().zip(&mut arguments) {
            if let Some(ty) = &parameter.attributes.by_value {
                let copy =
                    self.objects.allocate(ty.stride(), parameter.attributes.align.unwrap_or(ty.align()))?;
                let pointer = |it: Value| (it, parameter.ty.first_leaf());
                self.copy_memory([pointer(copy), pointer(argument[0])], ty.stride(), site)?;
                argument[0] = copy;
            }
        }
        self.call(object, arguments.concat(), site.guard)
    }
}
