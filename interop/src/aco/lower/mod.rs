//! Makes a problem of a shader as ACO prints it, and an allocation too if ACO has made one.
//!
//! The wave follows the linear edges. ACO's exec masks are not followed: its allocator may rely on the
//! logical edges, so each block gets a mask of the lanes that are waiting to run it, which the blocks
//! before it fill in any way that those edges allow. A phi is a copy at the end of each predecessor.

mod blocks;
mod copies;
mod operands;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{
    Allocation, Bank, BankId, Class, ClassId, InstId, Kind, Lanes, Layout, Location, MaskEffect,
    OccupancyStep, Operand, Part, Problem, Spills, Value, ValueId,
};
use wavecheck_core::source::Span;

use super::moves::{self, Classes};
use super::read::{self, Dump, EXEC, Inst, M0, SCC, Temp, VCC};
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

/// The banks by name.
#[derive(Clone, Copy)]
pub(super) enum File {
    Scalar,
    Vector,
    Masks,
}

impl File {
    pub(super) fn bank(self) -> BankId {
        BankId::from_u32(self as u32)
    }
}

pub struct Lowered {
    pub problem: Problem,
    pub allocation: Allocation,
    pub spans: SecondaryMap<InstId, Option<Span>>,
    /// ACO's number for each value.
    pub numbers: SecondaryMap<ValueId, u32>,
}

impl Lowered {
    pub fn location_name(&self, location: Location) -> Option<String> {
        let register = (location.bank() == File::Scalar.bank()).then(|| location.offset() as u16 / 4);
        [(VCC, "vcc_lo"), (VCC + 1, "vcc_hi"), (M0, "m0"), (SCC, "scc")]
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
    /// Those of the next instruction.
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
    let is_gfx9 = cpu.is_some_and(|cpu| cpu.starts_with("gfx9"));
    let mut problem = Problem::new(WaveSize::W64, banks(purpose, is_gfx9));
    let any = |align| Class::new(align, (0..256).collect());
    let classes = std::array::from_fn(|shift| problem.classes.push(any(1 << shift)));
    let mask_classes = [4, 8].map(|align| problem.classes.push(Class { hint: Some(VCC), ..any(align) }));
    let mask =
        |block| Value { home: Some(block as u16 * MASK_BYTES), ..Value::new(File::Masks.bank(), MASK_BYTES) };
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
    lowerer.declare_values()?;
    let mut successors = vec![[Vec::new(), Vec::new()]; dump.blocks.len()];
    for (index, block) in dump.blocks.iter().enumerate() {
        block.logical_predecessors.iter().for_each(|&before| successors[before][0].push(index));
        block.linear_predecessors.iter().for_each(|&before| successors[before][1].push(index));
    }
    successors.iter().enumerate().try_for_each(|(index, successors)| lowerer.block(index, successors))?;
    lowerer.lowered.problem.validate().map_err(|error| dump.impossible(error.reason))?;
    Ok(lowerer.lowered)
}

fn banks(purpose: Purpose, is_gfx9: bool) -> PrimaryMap<BankId, Bank> {
    let bank = |(prefix, layout, registers)| Bank {
        spills: Spills::Never,
        ..Bank::new(prefix, layout, 4, registers)
    };
    let mut banks = PrimaryMap::from_iter(BANKS.map(bank));
    if purpose == Purpose::Allocating {
        let (scalars, sgprs) = (&mut banks[File::Scalar.bank()], if is_gfx9 { GFX9_SGPRS } else { VCC });
        scalars.numbered = VCC;
        scalars.allocatable = (0..sgprs).chain(VCC..VCC + 2).map(usize::from).collect();
        let vectors = &mut banks[File::Vector.bank()];
        vectors.can_swap = true;
        vectors.occupancy = vec![OccupancyStep { registers: vectors.registers, waves: 1 }];
    } else {
        banks[File::Scalar.bank()].allocatable =
            (0..VCC + 2).chain(M0..EXEC + 2).chain([SCC]).map(usize::from).collect();
    }
    banks
}

fn bank_of(is_vector: bool) -> BankId {
    if is_vector { File::Vector.bank() } else { File::Scalar.bank() }
}

impl Lowerer<'_> {
    /// A phi may read a value that is defined further down, so all come before any instruction.
    fn declare_values(&mut self) -> Result<(), LowerError> {
        let dump = self.dump;
        for &(class, temp) in dump.insts().flat_map(|inst| &inst.results).filter(|(_, temp)| temp.number > 0)
        {
            let value = self.value(class, temp.number);
            self.values.insert(temp.number, (value, class));
        }
        let is_unknown = |temp: &Temp| temp.number > 0 && !self.values.contains_key(&temp.number);
        let message = "nothing defines a value that this reads, so ACO failed before allocation";
        match dump.insts().find(|inst| inst.operands.iter().flatten().any(is_unknown)) {
            Some(inst) => Err(LowerError::Unsupported(dump.error(inst.text, message))),
            None => Ok(()),
        }
    }

    fn value(&mut self, class: read::Class, number: u32) -> ValueId {
        let value = self
            .lowered
            .problem
            .values
            .push(Value { whole_wave: class.is_linear, ..Value::new(bank_of(class.is_vector), class.bytes) });
        self.lowered.numbers[value] = number;
        value
    }

    fn push(&mut self, kind: Kind, effects: &[MaskEffect], source: Option<&Inst>) {
        let inst = self.lowered.problem.push(kind, &self.operands, effects);
        self.lowered.spans[inst] = source.map(|it| Span::of(it.text, self.dump.file));
        self.operands.clear();
    }

    /// Adds an operand, with no location, to those of the next instruction.
    fn add_operand(&mut self, operand: Operand) {
        let is_linear = self.lowered.problem.values[operand.part.value].whole_wave;
        self.operands.push(Operand { lanes: if is_linear { Lanes::All } else { Lanes::Running }, ..operand });
        self.lowered.allocation.locations.push(None);
    }
}
