//! Runs one instruction of either function on terms.

use smallvec::SmallVec;
use wavecheck_amd::banks::DWORD;
use wavecheck_amd::machine::{Alu, TruthTable};

use super::code::{Effect, FrameLowering, Inst, Registers, Slot, Source};
use super::layout::Layout;
use super::liveness::slot_start;
use super::state::{State, Storage};
use super::term::{Node, Operator, Sort, Term};
use super::units::{StorageByte, Units};
use super::value::{Lanes, Value, Values};
use super::verdict::{Failure, Undecided};
use crate::refusal::Side;

/// Its two dwords. In wave32 the second is zero.
pub(super) type Exec = [Term; 2];

/// Both functions, at one point.
pub(super) struct Machine<'a, 'f> {
    pub(super) lowering: &'f FrameLowering<'a>,
    pub(super) storage: Storage<'a>,
    pub(super) layout: Layout,
    /// The mask that makes a lane active: the first function's exec, or in WWM the one that it had before.
    pub(super) active: Exec,
    /// The loads of inactive lanes since the functions were last in step: the first units of the register and of the frame.
    pub(super) inactive_loads: Vec<[usize; 2]>,
    /// The first reason for which the function is undecided, unless it has a fault.
    pub(super) doubt: Option<Undecided>,
}

impl<'a, 'f> Machine<'a, 'f> {
    pub(super) fn new(lowering: &'f FrameLowering<'a>) -> Machine<'a, 'f> {
        let (values, units) = (Values::new(), Units::new(lowering));
        let storage = Storage {
            values,
            units,
            state: State::default(),
            inactive_writes: Vec::new(),
            masked_writes: Default::default(),
        };
        Machine {
            lowering,
            storage,
            layout: Layout::default(),
            active: [Term::UNKNOWN; 2],
            inactive_loads: Vec::new(),
            doubt: None,
        }
    }

    pub(super) fn inst(&self, side: Side, index: usize) -> &'f Inst<'a> {
        &[&self.lowering.before, &self.lowering.after][side as usize].insts[index]
    }

    pub(super) fn exec(&mut self, side: Side) -> Exec {
        let mut dwords = self.lowering.abi.exec().dwords().map(|it| self.storage.scalar(side, it));
        [(); 2].map(|()| dwords.next().unwrap_or(Term::ZERO))
    }

    /// The lanes that run on one side.
    pub(super) fn lanes(&mut self, side: Side) -> Lanes {
        let (exec, dwords) = (self.exec(side), self.lowering.abi.exec().dwords().count());
        let terms = &mut self.storage.values.terms;
        if exec[..dwords].iter().all(|&it| it == Term::ONES) {
            Lanes::All
        } else if exec
            .iter()
            .zip(self.active)
            .all(|(&exec, active)| exec == active && active != Term::UNKNOWN)
        {
            Lanes::Active
        } else if let [Some(low), Some(high)] = exec.map(|it| terms.as_constant(it)) {
            Lanes::Numbered(u64::from(high) << u32::BITS | u64::from(low))
        } else if (0..dwords).all(|at| exec[at] != Term::UNKNOWN && exec[at] == terms.not(self.active[at])) {
            Lanes::Inactive
        } else {
            Lanes::Unknown
        }
    }

    /// The lanes in which `result` is written. Finding them is worth saving for a scalar.
    pub(super) fn lanes_of(&mut self, side: Side, result: Registers) -> Lanes {
        if result.file.is_vector() { self.lanes(side) } else { Lanes::All }
    }

    pub(super) fn read(&mut self, side: Side, source: Source<'a>, dword: u16) -> Value {
        let terms = &mut self.storage.values.terms;
        match source {
            Source::Undefined(_) if side == Side::Before => Value::UNDEFINED,
            Source::Registers(registers) | Source::Undefined(registers) => {
                // `scc` selects between both halves of a pair.
                let register = if registers.bytes > DWORD { registers.dword(dword) } else { registers };
                self.storage.read_dword(side, register.into())
            }
            Source::Constant(constant) => {
                Value::all(terms.constant((constant >> (32 * dword.min(1))) as u32))
            }
            Source::Named(name) => Value::all(terms.add(Node::Named(name, dword))),
            Source::IncomingExec => Value::all(terms.add(Node::Entry(Registers::EXEC.dword(dword)))),
            Source::Object(object) if side == Side::Before && dword == 0 => {
                Value::all(self.layout.address(object))
            }
            Source::Object(_) => Value::UNKNOWN,
        }
    }

    /// Runs an instruction that has no partner.
    pub(super) fn evaluate(&mut self, side: Side, index: usize) -> Result<(), Failure> {
        let inst = self.inst(side, index);
        match inst.effect {
            Effect::Nothing => {}
            Effect::Move => {
                let lanes = self.lanes_of(side, inst.results[0]);
                self.assign(side, inst.results[0].into(), inst.sources[0], inst.results[0].bytes, lanes);
            }
            Effect::Spill(slot) if side == Side::Before => {
                let registers = inst.sources[0].named_registers().expect("a spill stores registers");
                let lanes = self.lanes_of_spill(slot, registers);
                self.assign(side, slot_start(slot), inst.sources[0], registers.bytes, lanes);
            }
            Effect::Reload(slot) if side == Side::Before => {
                let lanes = self.lanes_of_spill(slot, inst.results[0]);
                self.storage.copy(
                    side,
                    inst.results[0].into(),
                    slot_start(slot),
                    inst.results[0].bytes,
                    lanes,
                );
            }
            Effect::WriteLane(lane) => {
                let value = self.read(side, inst.sources[0], 0);
                self.storage.write_dword(side, inst.results[0].into(), value, Lanes::Numbered(1 << lane));
            }
            Effect::Access(access) if side == Side::After && access.is_plain => self.access_frame(index)?,
            _ => {
                let values = self.results(side, inst).ok_or(Undecided::UnknownInsertion(index))?;
                self.write_results(side, inst, &values);
            }
        }
        if side == Side::Before {
            self.undefine(inst);
        }
        Ok(())
    }

    /// `inst` is of the first function.
    pub(super) fn undefine(&mut self, inst: &Inst) {
        for unit in inst.undefines.iter().flat_map(|&it| self.storage.units.of_registers(it)) {
            self.storage.state.set(Side::Before, unit, Value::UNDEFINED);
        }
    }

    fn lanes_of_spill(&mut self, slot: Slot, registers: Registers) -> Lanes {
        if slot.is_whole_wave { Lanes::All } else { self.lanes_of(Side::Before, registers) }
    }

    pub(super) fn assign(
        &mut self,
        side: Side,
        to: StorageByte,
        source: Source<'a>,
        bytes: u16,
        lanes: Lanes,
    ) {
        match source.named_registers().filter(|_| side == Side::After).or(source.registers()) {
            Some(from) => self.storage.copy(side, to, from.into(), bytes, lanes),
            None => (0..bytes).step_by(self.storage.units.grain.into()).for_each(|byte| {
                let value = self.read(side, source, byte / DWORD);
                self.storage.write_unit(side, to.plus(byte), value, lanes);
            }),
        }
    }

    /// `values` has one for each dword of the results.
    pub(super) fn write_results(&mut self, side: Side, inst: &Inst, values: &[Value]) {
        let has_lanes = inst.results.iter().any(|it| it.file.is_vector());
        let lanes =
            if has_lanes && inst.effect != Effect::OpaqueInAllLanes { self.lanes(side) } else { Lanes::All };
        let mut first = 0;
        for &result in &inst.results {
            for piece in self.storage.units.pieces(result) {
                let value = values[first + usize::from(piece.number() - result.number())];
                self.storage.write_unit(side, piece.into(), value, lanes);
            }
            first += result.dwords().count();
        }
    }

    /// The dwords of all the results, if the instruction is a known function of its sources.
    pub(super) fn results(&mut self, side: Side, inst: &Inst<'a>) -> Option<SmallVec<[Value; 4]>> {
        let width = inst.results.first().map_or(0, |it| it.dwords().count() as u16);
        let mut values = SmallVec::new();
        match inst.effect {
            Effect::Move => values.extend((0..width).map(|dword| self.read(side, inst.sources[0], dword))),
            Effect::Compute(alu) => {
                values.extend((0..width).map(|dword| self.compute(side, alu, &inst.sources, dword)));
                if let Some(&flag) = inst.results.get(1) {
                    let flags = self.flags(side, alu, &inst.sources, &values, flag);
                    values.extend(flags);
                }
            }
            Effect::Compare(alu) => {
                let value = self.compute(side, alu, &inst.sources, 0);
                values = self.flags(side, alu, &inst.sources, &[value], Registers::SCC);
            }
            Effect::SaveExec(table) => {
                let (alu, exec) = (Alu::Bitwise(table), Source::Registers(inst.results[1]));
                let sources = [inst.sources[0], exec];
                values.extend((0..width).map(|dword| self.read(side, exec, dword)));
                values.extend((0..width).map(|dword| self.compute(side, alu, &sources, dword)));
                let flags = self.flags(side, alu, &sources, &values[width.into()..], Registers::SCC);
                values.extend(flags);
            }
            Effect::ReadLane(lane) => {
                let vector = self.read(side, inst.sources[0], 0);
                values.push(self.lane_of(side, vector, lane));
            }
            Effect::ReadFirstLane => {
                let vector = self.read(side, inst.sources[0], 0);
                values.push(self.first_lane_of(side, vector));
            }
            Effect::LoadConstant => {
                let [low, high, offset] = [(0, 0), (0, 1), (1, 0)]
                    .map(|(at, dword)| self.read(side, inst.sources[at], dword).scalar());
                let terms = &mut self.storage.values.terms;
                values.extend(
                    (0..width)
                        .map(|index| Value::all(terms.apply(Operator::Load { index }, [low, high, offset]))),
                );
            }
            Effect::ProgramCounter => {
                let high = self.storage.values.terms.apply(Operator::CodeSegment, [Term::ZERO; 3]);
                values.extend([Value::UNKNOWN, Value::all(high)]);
            }
            _ => return None,
        }
        Some(values)
    }

    fn arguments(&mut self, side: Side, sources: &[Source<'a>], dword: u16) -> [Value; 3] {
        let arguments = [0, 1, 2]
            .map(|at| sources.get(at).map_or(Value::all(Term::ZERO), |&it| self.read(side, it, dword)));
        // Most instructions write only active lanes, and this halves the terms that they make.
        let is_masked = arguments.iter().any(|it| it.rest.active != it.rest.inactive)
            && self.lanes(side) == Lanes::Active;
        arguments.map(|it| {
            if is_masked && self.storage.values.own_lanes(&[it]) == 0 {
                Value::all(it.rest.active)
            } else {
                it
            }
        })
    }

    fn compute(&mut self, side: Side, alu: Alu, sources: &[Source<'a>], dword: u16) -> Value {
        let arguments = self.arguments(side, sources, dword);
        self.storage.values.map(arguments, |terms, arguments| terms.value(alu, arguments))
    }

    /// What an operation that gave `dwords` writes to `flag`.
    fn flags(
        &mut self,
        side: Side,
        alu: Alu,
        sources: &[Source<'a>],
        dwords: &[Value],
        flag: Registers,
    ) -> SmallVec<[Value; 4]> {
        let arguments = self.arguments(side, sources, 0);
        let bit = match *dwords {
            [low, high] => self.storage.values.map([low, high], |terms, [low, high]| {
                terms.flag(Alu::Bitwise(TruthTable::OR), [low, high, Term::ZERO])
            }),
            _ => self.storage.values.map(arguments, |terms, arguments| terms.flag(alu, arguments)),
        };
        if flag == Registers::SCC {
            return [bit].into_iter().collect();
        }
        let (bit, exec) = (self.running(side, bit), self.exec(side));
        let terms = &mut self.storage.values.terms;
        let ballot = |(dword, exec): (u32, Term)| {
            let dword = terms.constant(dword);
            Value::all(terms.apply(Operator::Ballot, [bit, exec, dword]))
        };
        (0..).zip(exec).take(flag.dwords().count()).map(ballot).collect()
    }

    /// The one term that all the lanes which run hold, if there is one.
    pub(super) fn running(&mut self, side: Side, value: Value) -> Term {
        let lanes = self.lanes(side);
        self.storage.values.only_term(value, lanes).unwrap_or(Term::UNKNOWN)
    }

    fn lane_of(&mut self, side: Side, vector: Value, lane: u8) -> Value {
        let term = self.storage.values.only_term(vector, Lanes::Numbered(1 << lane));
        let terms = &mut self.storage.values.terms;
        let lane = terms.constant(lane.into());
        term.map_or(side.absent(), |term| Value::all(terms.apply(Operator::Lane, [term, lane, Term::ZERO])))
    }

    /// Like LLVM, this takes some lane to be active where a scalar goes through a vector register.
    fn first_lane_of(&mut self, side: Side, vector: Value) -> Value {
        let term = self.running(side, vector);
        if self.storage.values.terms.sort(term) <= Sort::Uniform { Value::all(term) } else { Value::UNKNOWN }
    }
}
