//! What the dump asks of the final code, once its copies are seen through.

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::aco::{EXEC, File, Inst, Lanes, Operand, Program, Role, SCC, Source, Temp};
use wavecheck_amd::function::{BitOp, Function, Logic, Relation, ScalarOp, Test};

use super::bytes::{Byte, Bytes, Name, Value, ZERO};
use super::flow::Flow;
use super::moves::is_inequality;
use crate::aco::definitions;

/// A value in a register.
#[derive(Clone)]
pub(super) struct Held {
    pub(super) temp: Temp,
    pub(super) offset: u16,
    pub(super) value: Value,
    /// What an instruction reads instead, if `optimize_postRA` has folded the value's definition into it.
    pub(super) folded: Option<Value>,
}

/// An instruction that is no copy, or one dword of a spill, a reload or a read of the first lane.
#[derive(Clone)]
pub(super) struct Event<'a> {
    pub(super) inst: &'a Inst,
    /// They include exec, if it depends on that.
    pub(super) operands: Vec<Held>,
    pub(super) results: Vec<Held>,
    /// Later passes may remove it.
    pub(super) is_optional: bool,
}

#[derive(Default)]
pub(super) struct Demands<'a> {
    pub(super) events: Vec<Event<'a>>,
    /// The values of exec under which the block copies to VGPRs.
    pub(super) copying_execs: Vec<Value>,
    pub(super) first_exec: Value,
    pub(super) last_exec: Value,
    /// The arguments, or the results of phis.
    pub(super) entering: Vec<Held>,
    /// The registers to which the block copies its first exec.
    pub(super) saved_execs: Vec<u16>,
}

#[derive(Default)]
pub(super) struct Shader<'a> {
    pub(super) blocks: Vec<Demands<'a>>,
    values: FxHashMap<u32, Value>,
    folded: FxHashMap<u32, Value>,
    /// The exec that each comparison ran under, outside which its result is zero.
    compared_under: FxHashMap<u32, Value>,
    /// What each function of some values has given to exec, so that it does not matter which of two is found.
    execs: FxHashMap<(Option<Function>, Vec<Value>), Value>,
    /// The names that an instruction of the final code must give.
    pub(super) computed: Vec<Name>,
    names: u32,
}

impl<'a> Shader<'a> {
    pub(super) fn new(program: &'a Program, flow: &Flow, bytes: &mut Bytes) -> Shader<'a> {
        let mut shader = Shader::default();
        for (index, block) in program.blocks.iter().enumerate() {
            let from = flow.only_predecessor(index);
            let first_exec = match from {
                Some(from) => shader.copy_phis(program, [from, index], bytes),
                None => shader.fresh(program.mask_bytes),
            };
            let mut demands = Demands { last_exec: first_exec.clone(), first_exec, ..Demands::default() };
            let insts = block.insts.iter().filter(|it| from.is_none() || it.role != Role::LinearPhi);
            insts.for_each(|inst| shader.add(inst, &mut demands, bytes));
            shader.blocks.push(demands);
        }
        shader
    }

    /// Takes the linear phis of a block with one edge into it as copies. Returns the exec that it starts with.
    fn copy_phis(&mut self, program: &Program, edge: [usize; 2], bytes: &mut Bytes) -> Value {
        let before = self.blocks[edge[0]].last_exec.clone();
        let mut exec = before.clone();
        for (_, result, operand) in program.incoming(edge, Role::LinearPhi) {
            let value = self.copied(result, operand, &before, bytes);
            if result.is_in(EXEC) {
                exec.clone_from(&value);
            }
            self.values.extend((result.number > 0).then_some((result.number, value)));
        }
        exec
    }

    pub(super) fn spill_uses(&self) -> FxHashMap<u16, Vec<(usize, &Event<'a>)>> {
        let mut uses = FxHashMap::<_, Vec<_>>::default();
        for (index, block) in self.blocks.iter().enumerate() {
            for event in block.events.iter().filter(|it| matches!(it.inst.role, Role::Spill | Role::Reload)) {
                let vgpr = event.inst.operand(0).temp().map(|it| it.registers().start);
                vgpr.into_iter().for_each(|it| uses.entry(it).or_default().push((index, event)));
            }
        }
        uses
    }

    fn fresh(&mut self, count: u16) -> Value {
        self.names += 1;
        (0..count).map(|at| Some(Byte::Of(Name(self.names), at as u8))).collect()
    }

    /// None for a register that is not followed.
    pub(super) fn read(&self, temp: Temp, exec: &Value) -> Option<Held> {
        let offset = temp.offset?;
        let value = match offset.checked_sub(4 * EXEC).filter(|&at| at < 8 && temp.number == 0) {
            Some(at) => exec.get(usize::from(at)..)?.to_vec(),
            None => self.values.get(&temp.number)?.clone(),
        };
        Some(Held { temp, offset, value, folded: self.folded.get(&temp.number).cloned() })
    }

    /// What a copy of `operand` puts in the register of `to`.
    pub(super) fn copied(&self, to: Temp, operand: Operand, exec: &Value, bytes: &mut Bytes) -> Value {
        let byte = |at: u16| match operand {
            Operand::Temp(from) => Source::Byte(from, at),
            Operand::Constant(bits) if at < 8 => Source::Constant((bits >> (8 * at)) as u8),
            _ => Source::Undefined,
        };
        self.gathered(to, &Vec::from_iter((0..to.bytes).map(byte)), exec, bytes)
    }

    fn gathered(&self, to: Temp, sources: &[Source], exec: &Value, bytes: &mut Bytes) -> Value {
        let of = |from: Temp, at: u16| {
            // A move of a linear VGPR is not followed.
            let held = self.read(from, exec).filter(|_| from.file != File::Linear)?;
            *held.value.get(usize::from(at))?
        };
        let value = Vec::from_iter(sources.iter().map(|&source| match source {
            Source::Byte(from, at) => of(from, at),
            Source::Sign(from, at) => of(from, at).map(|it| bytes.sign(it)),
            Source::Constant(bits) => Some(Byte::Constant(bits)),
            Source::Undefined => None,
        }));
        if to.is_in(SCC) { non_zero(&value, bytes) } else { value }
    }

    fn add(&mut self, inst: &'a Inst, demands: &mut Demands<'a>, bytes: &mut Bytes) {
        let exec = demands.last_exec.clone();
        let mut operands = Vec::from_iter(inst.temps().filter_map(|it| self.read(it, &exec)));
        let mut results = Vec::<Held>::new();
        let first_name = self.names + 1;
        for (n, &temp) in inst.results.iter().enumerate() {
            let value = self.result(inst, n, &results, &exec, bytes);
            results.push(Held { temp, offset: temp.offset.unwrap_or_default(), value, folded: None });
        }
        if !inst.is_phi() && inst.role != Role::Start {
            self.computed.extend((first_name..=self.names).map(Name));
        }
        for Held { temp, offset, value, .. } in &results {
            if temp.number > 0 {
                self.values.insert(temp.number, value.clone());
            }
            if let Some(at) = offset.checked_sub(4 * EXEC).filter(|&at| at < 8) {
                demands.last_exec.iter_mut().skip(at.into()).zip(value).for_each(|(old, new)| *old = *new);
            } else if *value == demands.first_exec {
                demands.saved_execs.push(*offset);
            }
        }
        // A comparison with zero may test the flag of its operand's definition.
        for operand in operands.iter_mut().filter(|_| tested_against_zero(inst).is_some()) {
            operand.folded = Some(non_zero(&operand.value, bytes));
        }
        let is_optional = self.note_folding(inst, &operands, &exec, bytes) || inst.writes_exec();
        let copies_lanes =
            matches!(inst.role, Role::Copy(_)) && results.iter().any(|it| it.temp.file != File::Scalar);
        // A sample copies to its linear operand.
        if copies_lanes || inst.role == Role::LogicalEnd || inst.temps().any(|it| it.file == File::Linear) {
            demands.copying_execs.push(exec.clone());
        }
        if inst.lanes != Lanes::Any {
            let temp =
                Temp { number: 0, file: File::Scalar, bytes: exec.len() as u16, offset: Some(4 * EXEC) };
            operands.push(Held { temp, offset: 4 * EXEC, value: exec, folded: None });
        }
        let event = Event { inst, operands, results, is_optional };
        match inst.role {
            Role::Start | Role::LogicalPhi | Role::LinearPhi => demands.entering.extend(event.results),
            Role::Copy(_) | Role::Marker | Role::LogicalStart | Role::LogicalEnd => {}
            Role::AsUniform | Role::Spill | Role::Reload => demands.events.extend(event.by_dword()),
            Role::Branch { .. } | Role::ExitEarly | Role::ScratchSetup => {
                demands.events.push(Event { is_optional: true, ..event });
            }
            _ => demands.events.push(event),
        }
    }

    /// The value of result `n`. It has a name of its own unless later passes rely on its being equal to another.
    fn result(&mut self, inst: &Inst, n: usize, earlier: &[Held], exec: &Value, bytes: &mut Bytes) -> Value {
        let temp = inst.results[n];
        let first = inst.operand(0).temp().and_then(|it| self.read(it, exec));
        let narrows_comparison = inst.logic() == Some(Logic::And)
            && inst.operand(1).is_exec()
            && first.as_ref().is_some_and(|it| self.compared_under.get(&it.temp.number) == Some(exec));
        let tested = tested_against_zero(inst).filter(|_| inst.function().is_some_and(is_inequality));
        let tested = tested.and_then(|it| self.read(it, exec)).filter(|it| !it.value.contains(&None));
        match (&inst.role, first, tested) {
            (Role::Copy(results), ..) if n < results.len() => self.gathered(temp, &results[n], exec, bytes),
            _ if temp.file == File::Linear => vec![None; temp.bytes.into()],
            _ if inst.is_phi() && temp.is_in(EXEC) || inst.saves_exec() && n == 0 => exec.clone(),
            (_, Some(first), _) if narrows_comparison && temp.is_in(EXEC) => first.value,
            (_, _, Some(tested)) if temp.is_in(SCC) => non_zero(&tested.value, bytes),
            _ if temp.is_in(SCC) && n == 1 && flags_its_result(inst) => non_zero(&earlier[0].value, bytes),
            _ if temp.is_in(SCC) => non_zero(&self.fresh(1), bytes),
            _ if temp.is_in(EXEC) && inst.function().is_some() && inst.lanes == Lanes::Any => {
                let operands = inst.operands.iter().map(|&it| self.copied(temp, it, exec, bytes)).collect();
                let fresh = self.fresh(temp.bytes);
                self.execs.entry((inst.function(), operands)).or_insert(fresh).clone()
            }
            _ => self.fresh(temp.bytes),
        }
    }

    /// Whether `optimize_postRA` may fold the instruction into those that read it.
    fn note_folding(&mut self, inst: &Inst, operands: &[Held], exec: &Value, bytes: &mut Bytes) -> bool {
        let (Some(result), Some(source)) = (inst.results.last(), operands.first()) else { return false };
        if inst.op.is_some_and(|op| op.writes_lane_mask) {
            self.compared_under.insert(result.number, exec.clone());
        }
        let is_equality =
            matches!(inst.function(), Some(Function::CompareIntegers(Test::Is(Relation::Equal), _)));
        let folded = match tested_against_zero(inst) {
            Some(_) if is_equality => non_zero(&source.value, bytes),
            Some(_) => return inst.function().is_some_and(is_inequality),
            None if inst.role == Role::Shuffle => source.value.clone(),
            None if inst.logic() == Some(Logic::And) && inst.operand(1).is_exec() => source.value.clone(),
            None => return false,
        };
        self.folded.extend((result.number > 0).then_some((result.number, folded)));
        true
    }
}

impl<'a> Event<'a> {
    fn by_dword(self) -> impl Iterator<Item = Event<'a>> {
        let is_split = |it: &Held| it.temp.file != File::Linear && it.temp.number > 0;
        let all = self.operands.iter().chain(&self.results).filter(|it| is_split(it));
        let dwords = all.map(|it| it.value.len().div_ceil(4)).max().unwrap_or(0);
        (0..dwords).map(move |n| {
            let dword = |it: &Held| {
                let value = it.value.iter().skip(4 * n).take(4).copied().collect();
                if is_split(it) {
                    Held { offset: it.offset + 4 * n as u16, value, ..it.clone() }
                } else {
                    it.clone()
                }
            };
            let [operands, results] =
                [&self.operands, &self.results].map(|it| it.iter().map(dword).collect());
            Event { operands, results, ..self }
        })
    }
}

/// The values that anything with an effect depends on. ACO removes the phis of the others.
pub(super) fn needed(program: &Program) -> FxHashSet<u32> {
    let has_effect = |inst: &&Inst| {
        let may_be_pure =
            inst.is_phi() || matches!(inst.role, Role::Copy(_)) || inst.op.is_some_and(|op| op.is_pure());
        !may_be_pure || inst.writes_exec()
    };
    let (definitions, mut needed) = (definitions(program), FxHashSet::default());
    let mut work = Vec::from_iter(program.insts().filter(has_effect));
    while let Some(inst) = work.pop() {
        let new = inst.temps().filter(|it| needed.insert(it.number));
        work.extend(new.filter_map(|it| definitions.get(&it.number).copied()));
    }
    needed
}

fn non_zero(value: &Value, bytes: &mut Bytes) -> Value {
    match value.iter().copied().collect::<Option<Vec<_>>>() {
        Some(value) => bytes.non_zero(&value).map(Some).to_vec(),
        None => vec![None, Some(ZERO), Some(ZERO), Some(ZERO)],
    }
}

/// The other operand of a scalar comparison with zero.
fn tested_against_zero(inst: &Inst) -> Option<Temp> {
    let is_comparison =
        matches!(inst.function()?, Function::CompareIntegers(..)) && inst.results.first()?.is_in(SCC);
    match inst.operands[..] {
        [other, Operand::Constant(0)] | [Operand::Constant(0), other] if is_comparison => other.temp(),
        _ => None,
    }
}

/// Whether `scc` says that the first result is not zero.
fn flags_its_result(inst: &Inst) -> bool {
    use {BitOp::*, ScalarOp::*};
    let is_such = |function| {
        matches!(
            function,
            Function::ScalarLogic(..)
                | Function::ScalarBits(Shl | Shr | Bfe | CountZeros | CountOnes | WholeQuads | QuadMask, _)
                | Function::Scalar(Abs | AbsDiff | AshrI32 | AshrI64 | BfeI32 | BfeI64)
        )
    };
    inst.function().is_some_and(is_such) && !inst.saves_exec()
}
