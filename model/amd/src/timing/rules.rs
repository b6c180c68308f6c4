//! Reads `tables/wait-states`, and says what each of its words means.

use std::ops::{BitAnd, BitOr};

use wavecheck_core::lanes::WaveSize;

use super::touches::Port;
use super::{Facts, Halves, Touch, Unit};
use crate::isa::syntax::HardwareBits;
use crate::isa::{Inst, Modifier, Opcode, Operand, Role, Slot, Special, code};
use crate::target::{Family, Target};

const TABLE: &str = include_str!("../../tables/wait-states");
const TRANSCENDENTAL: [&str; 7] = ["exp", "log", "rcp", "rsq", "sqrt", "sin", "cos"];

/// Two instructions that must be kept apart.
pub struct Rule {
    pub name: &'static str,
    /// The function of LLVM's hazard recognizer that has it.
    pub source: &'static str,
    /// Whether only vector instructions count as wait states.
    pub counts_vector_only: bool,
    /// Its place among those of its family.
    index: usize,
    family: Family,
    sides: [Side; 2],
    adds_passes: bool,
    states: i32,
    exception: Exception,
}

struct Side {
    kinds: &'static str,
    registers: Registers,
}

#[derive(Clone, Copy)]
enum Registers {
    /// Of the vector files or of the scalar one, and with any role but this.
    Touched {
        are_vector: bool,
        unless: Option<Role>,
    },
    Field(Port),
    Factors,
    Named(Special, u32),
    M0IfUsed,
    Hardware,
    WideData,
    PartialResults,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exception {
    None,
    SameTuple,
    SameOperation,
}

/// Rules, by their places among those of a family.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RuleSet(u64);

impl RuleSet {
    pub(super) fn having(rules: &[Rule], side: usize, row: Opcode, unit: Unit) -> RuleSet {
        let has = |rule: &Rule| {
            let (kinds, is) =
                (rule.sides[side].kinds.split(','), |kind| is_kind(rule.family, kind, row, unit));
            kinds.clone().any(is)
                && !kinds.filter_map(|it| it.strip_prefix('-')).any(is)
                && !rule.sides[side].registers.are_never_in(row)
        };
        RuleSet(rules.iter().enumerate().map(|(at, rule)| u64::from(has(rule)) << at).sum())
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn contains(self, rule: &Rule) -> bool {
        self.0 >> rule.index & 1 == 1
    }

    #[inline]
    pub fn among(mut self, rules: &[Rule]) -> impl Iterator<Item = &Rule> {
        std::iter::from_fn(move || {
            let at = self.0.trailing_zeros() as usize;
            self.0 &= self.0.wrapping_sub(1);
            rules.get(at)
        })
    }
}

impl BitAnd for RuleSet {
    type Output = RuleSet;
    fn bitand(self, other: RuleSet) -> RuleSet {
        RuleSet(self.0 & other.0)
    }
}

impl BitOr for RuleSet {
    type Output = RuleSet;
    fn bitor(self, other: RuleSet) -> RuleSet {
        RuleSet(self.0 | other.0)
    }
}

fn is_kind(family: Family, kind: &str, row: Opcode, unit: Unit) -> bool {
    let (name, is) = (row.name, |kind| is_kind(family, kind, row, unit));
    let stem = name.split('_').nth(1).unwrap_or_default();
    match kind {
        "salu" => unit == Unit::Scalar,
        "valu" => unit == Unit::Vector,
        "vmem" => unit == Unit::VectorMemory,
        "ds" => unit == Unit::Shared,
        "exp" => unit == Unit::Export,
        "dpp" => row.has(Modifier::DppCtrl),
        "trans" => is("valu") && TRANSCENDENTAL.contains(&stem),
        "dot" => stem.starts_with("dot"),
        "mfma" => matches!(stem, "mfma" | "smfmac") && name.contains('x'),
        // Doubles have a unit of their own, and so do floats from gfx942 on.
        "dgemm" => is("mfma") && name.contains("f64"),
        "sgemm" => is("mfma") && family >= Family::Gfx942 && name.ends_with("_f32"),
        "xdl" => is("mfma") && !is("dgemm") && !is("sgemm"),
        "4x4" | "16x16" | "32x32" => is("mfma") && name.split('_').any(|word| word.starts_with(kind)),
        "addtid" => name.contains(kind),
        _ => name.starts_with(kind),
    }
}

/// For how many times four cycles a matrix operation keeps its unit busy.
pub(super) fn passes(family: Family, row: Opcode, has_narrow_factors: bool) -> i32 {
    let (name, is) = (row.name, |kind| is_kind(family, kind, row, Unit::Vector));
    let is_twice_as_fast = match name {
        _ if family < Family::Gfx942 || !is("xdl") => false,
        _ if name.ends_with("f8f6f4") => has_narrow_factors,
        _ => !name.contains("_2b_") && !name.contains("_4b_"),
    };
    match (is("dgemm"), is("4x4")) {
        (true, true) => 4,
        (true, false) => 8 << u32::from(family == Family::Gfx950),
        (false, true) => 2,
        (false, false) => (if is("32x32") { 16 } else { 8 }) >> u32::from(is_twice_as_fast),
    }
}

/// How many wait states an instruction is.
#[inline]
pub fn wait_states(inst: &Inst) -> u32 {
    if inst.opcode.operation == "s_nop" { (inst.values[0] & 15) + 1 } else { 1 }
}

impl Rule {
    /// The most wait states that it can ask for.
    pub fn reach(&self) -> u32 {
        self.states.unsigned_abs() + 16 * u32::from(self.adds_passes)
    }

    /// How many must follow `first`, whose row has these facts.
    #[inline]
    pub fn states(&self, first: &Inst, facts: &Facts) -> u32 {
        let is_narrow = || [Modifier::Cbsz, Modifier::Blgp].iter().all(|&it| first.modifier(it) >= 2);
        (self.states + if self.adds_passes { facts.passes[usize::from(is_narrow())] } else { 0 }).max(0)
            as u32
    }

    /// The register by which it binds two instructions of the right kinds, if it does.
    #[inline]
    pub fn binds(&self, first: (&Inst, &[Touch]), second: (&Inst, &[Touch])) -> Option<Halves> {
        self.sides[0].registers.find(first, |held| self.meets(first.0.opcode, held, second))
    }

    /// Hands `each` the registers by which it may bind `first`, which is of the right kind.
    #[inline]
    pub fn for_each_held(&self, first: (&Inst, &[Touch]), mut each: impl FnMut(Halves)) {
        self.sides[0].registers.find(first, |held| {
            each(held);
            None
        });
    }

    /// The part of what an instruction of the row `first` holds by which it binds `second`, if it does.
    #[inline]
    pub fn meets(&self, first: Opcode, held: Halves, second: (&Inst, &[Touch])) -> Option<Halves> {
        let is_excepted = |theirs| match self.exception {
            Exception::None => false,
            Exception::SameTuple => theirs == held,
            Exception::SameOperation => first.operation == second.0.opcode.operation,
        };
        self.sides[1]
            .registers
            .find(second, |theirs| held.shared_with(theirs).filter(|_| !is_excepted(theirs)))
    }
}

impl Registers {
    fn named(word: &'static str) -> Registers {
        let touched = |unless| Registers::Touched { are_vector: word.starts_with("vector"), unless };
        match word {
            "vectors" => touched(None),
            "vector-results" | "scalar-results" => touched(Some(Role::Read)),
            "vector-sources" | "scalar-sources" => touched(Some(Role::Write)),
            "src0" | "src1" | "src2" => Registers::Field(Port::named(word)),
            "factors" => Registers::Factors,
            "exec" => Registers::Named(Special::ExecLo, 2),
            "vcc" => Registers::Named(Special::VccLo, 2),
            "m0" => Registers::Named(Special::M0, 1),
            "m0-if-used" => Registers::M0IfUsed,
            "hardware-register" => Registers::Hardware,
            "wide-data" => Registers::WideData,
            "partial-results" => Registers::PartialResults,
            _ => panic!("the table of wait states has the unknown registers `{word}`"),
        }
    }

    /// It is only to save time, so it need not know every case.
    fn are_never_in(self, row: Opcode) -> bool {
        match self {
            Registers::Touched { are_vector: false, unless: Some(Role::Read) } => {
                let is_vector = |slot: &Slot| {
                    let legal = slot.legal(WaveSize::W64);
                    !legal.is_empty() && legal.iter().all(|it| it.range.start >= code::VGPRS.start)
                };
                let mut operands = row.operands().iter().zip(&row.layout.slots);
                !row.operation.contains("cmpx")
                    && operands.all(|(spec, slot)| spec.role == Role::Read || is_vector(slot))
            }
            Registers::PartialResults => !row.has(Modifier::DstSel) && !row.has(Modifier::OpSel),
            _ => false,
        }
    }

    /// The first answer that `look` gives for these registers of an instruction.
    #[inline(always)]
    fn find(
        self,
        (inst, touches): (&Inst, &[Touch]),
        mut look: impl FnMut(Halves) -> Option<Halves>,
    ) -> Option<Halves> {
        let mut all = touches.iter();
        match self {
            Registers::Touched { are_vector, unless } => all
                .filter(|it| it.halves.is_vector() == are_vector && Some(it.role) != unless)
                .find_map(|it| look(it.halves)),
            Registers::Field(port) => {
                // A sparse matrix operation adds to its result, and has an index in the addend's place.
                let is_sparse = port == Port::Source(2) && inst.opcode.name.starts_with("v_smfmac");
                let port = if is_sparse { Port::Result } else { port };
                all.filter(|it| it.port == port).find_map(|it| look(it.halves))
            }
            Registers::Factors => {
                all.filter(|it| matches!(it.port, Port::Source(0 | 1))).find_map(|it| look(it.halves))
            }
            Registers::Named(special, count) => look(Halves::of(special, count)),
            Registers::M0IfUsed => {
                let is_used = [Modifier::Lds, Modifier::Gds].iter().any(|&it| inst.modifier(it) != 0)
                    || inst.opcode.name.contains("_lds_");
                is_used.then(|| Halves::of(Special::M0, 1)).and_then(look)
            }
            Registers::Hardware => match inst.named("simm") {
                Some(Operand::Imm(bits)) => {
                    look(Halves::registers(code::OFF + 1 + HardwareBits::of(bits as u32).register, 1))
                }
                _ => None,
            },
            Registers::WideData => {
                let data = all.find(|it| it.port == Port::Data && it.role != Role::Write)?.halves;
                // The read of a scalar offset delays a buffer access for long enough.
                let is_delayed =
                    inst.opcode.format == "MIMG" || touches.iter().any(|it| it.port == Port::ScalarOffset);
                (data.end - data.start > 4 && !is_delayed).then_some(data).and_then(look)
            }
            Registers::PartialResults => {
                let is_partial = inst.opcode.has(Modifier::DstSel) && !inst.has_default(Modifier::DstSel)
                    || inst.modifier(Modifier::OpSel) & 8 != 0;
                all.filter(|it| is_partial && it.port == Port::Result).find_map(|it| look(it.halves))
            }
        }
    }
}

pub(super) fn of(family: Family) -> Vec<Rule> {
    let lines = TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rules = lines.map(|line| {
        read(line, family).unwrap_or_else(|| panic!("the table of wait states cannot have `{line}`"))
    });
    let rules: Vec<Rule> = rules
        .filter(|(applies, _)| *applies)
        .enumerate()
        .map(|(index, (_, rule))| Rule { index, ..rule })
        .collect();
    assert!(rules.len() < u64::BITS as usize);
    rules
}

fn read(line: &'static str, family: Family) -> Option<(bool, Rule)> {
    let [name, families, first, second, distance, source] = Vec::from_iter(line.split_whitespace())[..]
    else {
        return None;
    };
    let named = |number| format!("gfx{number}").parse().ok().map(Target::family);
    let side = |text: &'static str| {
        text.split_once(':').map(|(kinds, word)| Side { kinds, registers: Registers::named(word) })
    };
    let ((oldest, newest), (distance, exception)) =
        (families.split_once('-')?, distance.split_once('/').unwrap_or((distance, "")));
    let number = distance.trim_matches(['P', 'v']);
    let rule = Rule {
        name,
        source,
        counts_vector_only: distance.ends_with('v'),
        index: 0,
        family,
        sides: [side(first)?, side(second)?],
        adds_passes: distance.starts_with('P'),
        states: if number.is_empty() { 0 } else { number.parse().ok()? },
        exception: match exception {
            "" => Exception::None,
            "apart" => Exception::SameTuple,
            "other" => Exception::SameOperation,
            _ => return None,
        },
    };
    Some(((named(oldest)?..=named(newest)?).contains(&family), rule))
}
