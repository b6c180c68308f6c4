//! Makes a problem of a shader as ACO prints it, and an allocation too if ACO has made one.
//!
//! The wave follows the linear edges. ACO's exec masks are not followed: its allocator may rely on the
//! logical edges, so each block gets a mask of the lanes that are waiting to run it, which the blocks
//! before it fill in any way that those edges allow. A phi is a copy at the end of each predecessor.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{
    Access, Allocation, Bank, BankId, BlockId, Class, ClassId, Constraint, Decision, InstId, Kind, Lanes,
    Layout, Location, MaskEffect, MaskRef, OccupancyStep, Operand, Part, Problem, Spills, Value, ValueId,
};
use wavecheck_core::source::{ParseError, Span};

use super::moves::{self, Classes, Move, Origin};
use super::read::{self, Dump, EXEC, FIRST_VGPR, Inst, SCC, Temp, VCC};
use crate::mir::LowerError;

const MAX_BLOCKS: usize = 8000;
const GFX9_SGPRS: u16 = 102;
const MASK_BYTES: u16 = 8;
/// The banks: ACO's scalar registers, its VGPRs, and the masks that are in no dump.
const BANKS: [(&str, Layout, u16); 3] = [
    ("s", Layout::Scalar, 256),
    ("v", Layout::Across, 256),
    ("waiting", Layout::Scalar, 2 * MAX_BLOCKS as u16),
];
/// What is in the names of the opcodes whose result is tied to an operand, and that operand's index.
const TIED: [(&str, usize); 9] = [
    ("v_mac_", 2),
    ("_fmac_", 2),
    ("v_writelane", 2),
    ("c_f32_f16", 2),
    ("c_i32_i8", 2),
    ("v_interp_p2_f32", 2),
    ("s_addk", 0),
    ("s_mulk", 0),
    ("buffer_atomic", 3),
];
/// What is in the names of the 16-bit operations that leave the other half alone on gfx9 too.
const HALF_ON_GFX9: [&str; 6] = ["v_mad", "v_fma", "v_mac", "v_div_fixup", "v_interp", "_d16"];

pub struct Lowered {
    pub problem: Problem,
    pub allocation: Allocation,
    pub spans: SecondaryMap<InstId, Option<Span>>,
    /// ACO's number for each value.
    pub numbers: SecondaryMap<ValueId, u32>,
}

impl Lowered {
    pub fn location_name(&self, location: Location) -> Option<String> {
        let register = (location.bank().index() == 0).then(|| location.offset() as u16 / 4);
        [(106, "vcc_lo"), (107, "vcc_hi"), (124, "m0"), (SCC, "scc")]
            .into_iter()
            .find(|(it, _)| Some(*it) == register)
            .map(|(_, name)| name.to_owned())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Constraints must be sure to be enough. A register in the dump is one that is fixed.
    Allocating,
    /// Constraints must be sure to be needed.
    Checking,
}

struct Lowerer<'a> {
    purpose: Purpose,
    sizes: Classes,
    dump: &'a Dump<'a>,
    is_gfx9: bool,
    lowered: Lowered,
    values: FxHashMap<u32, (ValueId, read::Class)>,
    /// For each block.
    waiting: Vec<Part>,
    /// By the logarithm of their alignment.
    classes: [ClassId; 5],
    /// For the masks that comparisons give, by whether they have two registers.
    mask_classes: [ClassId; 2],
    /// Those of the instruction in hand.
    operands: Vec<Operand>,
}

/// `cpu` is the GPU's name, which no dump gives. Without it, each result is taken to write as few bytes as on any.
pub fn lower(dump: &Dump, cpu: Option<&str>) -> Result<Lowered, LowerError> {
    lower_for(Purpose::Checking, dump, cpu)
}

pub(super) fn lower_for(purpose: Purpose, dump: &Dump, cpu: Option<&str>) -> Result<Lowered, LowerError> {
    if dump.blocks.len() > MAX_BLOCKS {
        return Err(LowerError::Unsupported(dump.error(dump.heading, "this shader has over 8,000 blocks")));
    }
    let bank = |(prefix, layout, registers)| Bank {
        spills: Spills::Never,
        ..Bank::new(prefix, layout, 4, registers)
    };
    let mut problem = Problem::new(WaveSize::W64, PrimaryMap::from_iter(BANKS.map(bank)));
    let is_gfx9 = cpu.is_some_and(|cpu| cpu.starts_with("gfx9"));
    if purpose == Purpose::Allocating {
        let (scalars, sgprs) = (&mut problem.banks[BankId::new(0)], if is_gfx9 { GFX9_SGPRS } else { VCC });
        (scalars.numbered, scalars.allocatable) =
            (VCC, (0..sgprs).chain(VCC..VCC + 2).map(usize::from).collect());
        let vectors = &mut problem.banks[BankId::new(1)];
        (vectors.can_swap, vectors.occupancy) =
            (true, vec![OccupancyStep { registers: vectors.registers, waves: 1 }]);
    }
    let any = |align| Class::new(align, (0..256).collect());
    let classes = std::array::from_fn(|shift| problem.classes.push(any(1 << shift)));
    let mask_classes = [4, 8].map(|align| problem.classes.push(Class { hint: Some(VCC), ..any(align) }));
    let mask =
        |block| Value { home: Some(block as u16 * MASK_BYTES), ..Value::new(BankId::new(2), MASK_BYTES) };
    let waiting = (0..dump.blocks.len())
        .map(|block| Part::new(problem.values.push(mask(block)), 0, MASK_BYTES))
        .collect();
    let lowered = Lowered {
        problem,
        allocation: Allocation::default(),
        spans: SecondaryMap::new(),
        numbers: SecondaryMap::new(),
    };
    let mut lowerer = Lowerer {
        purpose,
        sizes: moves::classes(dump),
        mask_classes,
        dump,
        is_gfx9,
        lowered,
        values: FxHashMap::default(),
        waiting,
        classes,
        operands: Vec::new(),
    };
    for &(class, temp) in dump
        .blocks
        .iter()
        .flat_map(|block| &block.insts)
        .flat_map(|inst| &inst.results)
        .filter(|(_, temp)| temp.number > 0)
    {
        let value = lowerer.value(class, temp.number);
        lowerer.values.insert(temp.number, (value, class));
    }
    let is_unknown = |temp: &Temp| temp.number > 0 && !lowerer.values.contains_key(&temp.number);
    if let Some(inst) = dump
        .blocks
        .iter()
        .flat_map(|block| &block.insts)
        .find(|inst| inst.operands.iter().flatten().any(is_unknown))
    {
        return Err(LowerError::Unsupported(
            dump.error(inst.text, "nothing defines a value that this reads, so ACO failed before allocation"),
        ));
    }
    let mut successors = vec![[Vec::new(), Vec::new()]; dump.blocks.len()];
    for (index, block) in dump.blocks.iter().enumerate() {
        block.logical_predecessors.iter().for_each(|&before| successors[before][0].push(index));
        block.linear_predecessors.iter().for_each(|&before| successors[before][1].push(index));
    }
    successors.iter().enumerate().try_for_each(|(index, successors)| lowerer.block(index, successors))?;
    let lowered = lowerer.lowered;
    let refusal =
        |reason: &str, span| ParseError::new(span, format!("ACO could not have printed this: {reason}"));
    lowered.problem.validate().map_err(|error| refusal(error.reason, Span::of(dump.heading, dump.file)))?;
    Ok(lowered)
}

impl Lowerer<'_> {
    fn value(&mut self, class: read::Class, number: u32) -> ValueId {
        let value = self.lowered.problem.values.push(Value {
            whole_wave: class.is_linear,
            ..Value::new(BankId::new(class.is_vector.into()), class.bytes)
        });
        self.lowered.numbers[value] = number;
        value
    }

    fn push(&mut self, kind: Kind, effects: &[MaskEffect], source: Option<&Inst>) {
        let inst = self.lowered.problem.push(kind, &self.operands, effects);
        self.lowered.spans[inst] = source.map(|it| Span::of(it.text, self.dump.file));
        self.operands.clear();
    }

    /// Takes a mask in hand.
    fn mask(&mut self, access: Access, block: usize) -> MaskRef {
        self.operands.push(Operand::new(access, self.waiting[block], Constraint::None));
        self.lowered
            .allocation
            .locations
            .push(Some(Location::Register { bank: BankId::new(2), offset: block as u16 * MASK_BYTES }));
        MaskRef::Operand(self.operands.len() as u16 - 1)
    }

    fn block(&mut self, index: usize, [logical, linear]: &[Vec<usize>; 2]) -> Result<(), ParseError> {
        let (blocks, none) = (&self.dump.blocks, |result| MaskEffect::new(result, [], |[]| 0));
        let block = &blocks[index];
        // No lane waits at the start, nor within a loop when a round starts, though the linear edges allow it.
        let last = if index == 0 {
            blocks.len() - 1
        } else {
            block.linear_predecessors.iter().copied().max().unwrap_or(0)
        };
        for inner in (index + 1..=last).filter(|&inner| !blocks[inner].logical_predecessors.is_empty()) {
            let cleared = none(self.mask(Access::Write, inner));
            self.push(Kind::Opaque, &[cleared], None);
        }
        if !block.logical_predecessors.is_empty() {
            let effects = [
                MaskEffect::new(MaskRef::Exec, [self.mask(Access::Read, index)], |[lanes]| lanes),
                none(self.mask(Access::Write, index)),
            ];
            self.push(Kind::Opaque, &effects, None);
        }
        self.phis(index, None, true)?;
        self.phis(index, None, false)?;
        let body = block.insts.iter().filter(|inst| !inst.is_phi());
        let is_branch =
            |inst: &&Inst| inst.opcode.starts_with("p_branch") || inst.opcode.starts_with("p_cbranch");
        for inst in body.clone().filter(|inst| !is_branch(inst)) {
            if inst.opcode == "p_logical_end" {
                logical.iter().try_for_each(|&next| self.phis(next, Some(index), true))?;
            }
            self.instruction(inst)?;
        }
        linear.iter().try_for_each(|&next| self.phis(next, Some(index), false))?;
        body.filter(is_branch).try_for_each(|inst| self.instruction(inst))?;
        for &next in logical {
            // Some of the lanes go there, and the last block gets the rest.
            let (waited, waits) = (self.mask(Access::Read, next), self.mask(Access::Write, next));
            let all = if Some(&next) == logical.last() { u8::MAX } else { 0 };
            self.push(
                Kind::Opaque,
                &[MaskEffect::new(waits, [waited, MaskRef::Exec, MaskRef::Unknown], |[waited, on, some]| {
                    waited | on & (some | all)
                })],
                None,
            );
            let gone = MaskEffect::new(
                MaskRef::Exec,
                [MaskRef::Exec, self.mask(Access::Read, next)],
                |[on, waits]| on & !waits & !all,
            );
            self.push(Kind::Opaque, &[gone], None);
        }
        self.push(Kind::Branch(Decision::Opaque), &[], None);
        let id = self.lowered.problem.end_block();
        self.lowered.problem.blocks[id].successors = linear.iter().map(|&next| BlockId::new(next)).collect();
        self.lowered.problem.blocks[id].lane_successors =
            logical.iter().map(|&next| BlockId::new(next)).collect();
        Ok(())
    }

    /// The phis of one kind in `block`, as one copy: at the end of `from`, or else at the start of a block
    /// with one predecessor.
    fn phis(&mut self, block: usize, from: Option<usize>, is_logical: bool) -> Result<(), ParseError> {
        let block = &self.dump.blocks[block];
        let (predecessors, opcode) = if is_logical {
            (&block.logical_predecessors, "p_phi")
        } else {
            (&block.linear_predecessors, "p_linear_phi")
        };
        let at = match from {
            None if predecessors.len() == 1 => 0,
            Some(from) if predecessors.len() > 1 => {
                predecessors.iter().position(|&it| it == from).unwrap_or(0)
            }
            _ => return Ok(()),
        };
        let phis = block.insts.iter().filter(|inst| inst.opcode == opcode);
        if self.purpose == Purpose::Allocating {
            let arrivals: Vec<_> = phis.filter_map(|phi| Some((phi, phi.arrival(at)?))).collect();
            return self.moves(&arrivals);
        }
        let source = |phi: &Inst| phi.operands.get(at).copied().flatten();
        // All read before any writes, and each has its own line in a report.
        for phi in phis.clone() {
            source(phi).into_iter().try_for_each(|temp| self.read(phi, temp))?;
            self.push(Kind::Opaque, &[], Some(phi));
        }
        for phi in phis {
            let is_undefined = phi.operand_text(at).contains("undef");
            phi.results.iter().try_for_each(|&(class, temp)| self.write(phi, class, temp))?;
            if is_undefined {
                let first = self.lowered.allocation.locations.len() - self.operands.len();
                self.lowered.allocation.locations[first..].fill(None);
                self.operands.iter_mut().for_each(|it| it.constraint = Constraint::None);
            }
            self.push(if is_undefined { Kind::Undefine } else { Kind::Opaque }, &[], Some(phi));
        }
        Ok(())
    }

    /// Adds moves that happen at once, each with its instruction.
    fn moves(&mut self, moves: &[(&Inst, Move)]) -> Result<(), ParseError> {
        let part = |this: &Self, (temp, offset): (Temp, u16), bytes| {
            this.values.get(&temp.number).map(|&(value, _)| Part::new(value, offset, bytes))
        };
        let ends = |this: &Self, it: &Move| match it.from {
            Origin::Temp(from, offset) => [part(this, it.to, it.bytes), part(this, (from, offset), it.bytes)],
            _ => [part(this, it.to, it.bytes), None],
        };
        // In this order no copy overwrites what a later one reads.
        for banks in [[1, 1], [1, 0], [0, 0]] {
            let pairs =
                moves.iter().filter_map(|(_, it)| ends(self, it).into_iter().collect::<Option<Vec<Part>>>());
            let own = pairs.filter(|pair| {
                pair.iter().map(|it| self.lowered.problem.values[it.value].bank.index()).eq(banks)
            });
            let operands: Vec<Operand> = own
                .flat_map(|pair| {
                    [Operand::write(pair[0], Constraint::None), Operand::read(pair[1], Constraint::None)]
                })
                .collect();
            operands.iter().for_each(|&it| self.unplaced(it));
            if !operands.is_empty() {
                self.push(Kind::Copy, &[], Some(moves[0].0));
            }
        }
        for (inst, it) in moves {
            let (kind, operand) = match (ends(self, it), it.from) {
                ([Some(to), None], Origin::Undefined) => {
                    (Kind::Undefine, Operand::write(to, Constraint::None))
                }
                ([Some(to), None], _) => (
                    Kind::Opaque,
                    Operand::write(
                        to,
                        Constraint::Class(
                            self.classes[(to.offset | to.bytes).trailing_zeros().min(2) as usize],
                        ),
                    ),
                ),
                ([None, Some(from)], _) => (
                    Kind::Opaque,
                    Operand::read(
                        from,
                        Constraint::Class(self.classes[from.bytes.trailing_zeros().min(3) as usize]),
                    ),
                ),
                _ => continue,
            };
            self.unplaced(operand);
            self.push(kind, &[], Some(inst));
        }
        Ok(())
    }

    fn unplaced(&mut self, operand: Operand) {
        let is_linear = self.lowered.problem.values[operand.part.value].whole_wave;
        self.operands.push(Operand { lanes: if is_linear { Lanes::All } else { Lanes::Running }, ..operand });
        self.lowered.allocation.locations.push(None);
    }

    fn instruction(&mut self, inst: &Inst) -> Result<(), ParseError> {
        let is_free = |temp: &Temp| temp.place.is_none() && temp.number > 0;
        let is_plain = self.purpose == Purpose::Allocating
            && inst.results.iter().all(|it| is_free(&it.1))
            && inst.operands.iter().flatten().all(is_free);
        // A vector register can go to a scalar one only by being read.
        let reads_lanes = inst.results.iter().any(|it| !it.0.is_vector)
            && inst
                .operands
                .iter()
                .flatten()
                .any(|it| self.sizes.get(&it.number).is_some_and(|it| it.is_vector));
        if let Some(moves) = (is_plain && !reads_lanes).then(|| inst.moves(&self.sizes)).flatten() {
            if let ("p_create_vector", Some(&(value, class))) =
                (inst.opcode, inst.results.first().and_then(|it| self.values.get(&it.1.number)))
                && moves.iter().any(|it| it.bytes % 4 != 0)
            {
                self.unplaced(Operand::write(Part::new(value, 0, class.bytes), Constraint::None));
                self.push(Kind::Undefine, &[], Some(inst));
            }
            return self.moves(&moves.into_iter().map(|it| (inst, it)).collect::<Vec<_>>());
        }
        let mut tie = None;
        for (position, temp) in
            inst.operands.iter().enumerate().filter_map(|(position, temp)| Some((position, (*temp)?)))
        {
            let count = self.operands.len();
            self.read(inst, temp)?;
            let is_tied = TIED.iter().any(|&(name, index)| index == position && inst.opcode.contains(name));
            tie = tie.or((is_tied && self.operands.len() > count).then_some(count));
        }
        let first = self.operands.len();
        inst.results.iter().try_for_each(|&(class, temp)| self.write(inst, class, temp))?;
        if let Some((read, result)) = tie
            .map(|read| (read, self.operands[read].part.bytes))
            .zip(self.operands.get_mut(first))
            .filter(|((_, bytes), result)| *bytes == result.part.bytes)
        {
            result.constraint = Constraint::Tied(read.0 as u16);
            self.operands[read.0].access = Access::Read;
        }
        self.push(Kind::Opaque, &[], Some(inst));
        Ok(())
    }

    fn read(&mut self, inst: &Inst, temp: Temp) -> Result<(), ParseError> {
        let Some(&(value, class)) = self.values.get(&temp.number) else { return Ok(()) };
        self.add(inst, if temp.is_late { Access::LateRead } else { Access::Read }, value, class, temp)
    }

    fn write(&mut self, inst: &Inst, class: read::Class, temp: Temp) -> Result<(), ParseError> {
        let (value, class) =
            self.values.get(&temp.number).copied().unwrap_or_else(|| (self.value(class, 0), class));
        self.add(inst, Access::Write, value, class, temp)
    }

    fn add(
        &mut self,
        inst: &Inst,
        access: Access,
        value: ValueId,
        class: read::Class,
        temp: Temp,
    ) -> Result<(), ParseError> {
        if temp.place.is_some_and(|place| (EXEC - 1..EXEC + 2).contains(&(place / 4))) {
            return Ok(());
        }
        let written = if access.writes() { self.bytes_written(inst, class.bytes) } else { class.bytes };
        let align = match class.bytes {
            _ if class.is_vector && self.purpose == Purpose::Allocating => 4,
            _ if class.is_vector => 1 << written.trailing_zeros().min(2),
            _ if inst.opcode.starts_with("p_") && self.purpose == Purpose::Checking => 4,
            8 => 8,
            bytes => {
                if bytes >= 16 {
                    16
                } else {
                    4
                }
            }
        };
        let offset = temp.place.map(|place| place % (4 * FIRST_VGPR));
        let constraint = match offset.filter(|_| self.purpose == Purpose::Allocating) {
            Some(offset) => Constraint::Fixed(offset),
            None if access.writes() && inst.opcode.starts_with("v_cmp") && !class.is_vector => {
                Constraint::Class(self.mask_classes[usize::from(align > 4)])
            }
            None => Constraint::Class(self.classes[u16::ilog2(align) as usize]),
        };
        self.unplaced(Operand {
            excess: (written - class.bytes) as u8,
            ..Operand::new(access, Part::new(value, 0, class.bytes), constraint)
        });
        if self.purpose == Purpose::Checking {
            let place = temp
                .place
                .ok_or_else(|| self.dump.error(inst.text, &format!("%{} has no register", temp.number)))?;
            let location = Location::Register {
                bank: BankId::new((place >= 4 * FIRST_VGPR).into()),
                offset: place % (4 * FIRST_VGPR),
            };
            self.lowered.allocation.locations.last_mut().into_iter().for_each(|last| *last = Some(location));
        }
        Ok(())
    }

    /// How many bytes an instruction really writes for a result, which a dump leaves out.
    fn bytes_written(&self, inst: &Inst, bytes: u16) -> u16 {
        let keeps_half = inst.opcode.contains("16")
            && (!self.is_gfx9 || HALF_ON_GFX9.iter().any(|it| inst.opcode.contains(it)));
        let unit = match inst.text.split_once("dst_sel:").map(|(_, rest)| rest.get(1..5)) {
            _ if inst.opcode.starts_with("p_") => 1,
            Some(Some("byte")) => 1,
            Some(Some("word")) if !inst.text.contains("dst_sel:dword") => 2,
            None if keeps_half && (inst.opcode.starts_with("v_") || inst.opcode.contains("d16"))
                || inst.text.contains(" d16") =>
            {
                2
            }
            _ => 4,
        };
        bytes.next_multiple_of(unit)
    }
}
