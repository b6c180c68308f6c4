//! Reads `tables/wait-states`, and says what each of its words means.

use std::ops::{BitAnd, BitOr};

use smallvec::SmallVec;

use super::{Halves, Touch, Unit};
use crate::isa::{Inst, Modifier, Opcode, Operand, Role, Special, code};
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
    Field(&'static str),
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
            kinds.clone().any(is) && !kinds.filter_map(|it| it.strip_prefix('-')).any(is)
        };
        RuleSet(rules.iter().enumerate().map(|(at, rule)| u64::from(has(rule)) << at).sum())
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Those in which `first`, which is of the right kind for all, has any registers.
    pub fn started_by(self, rules: &[Rule], first: &Inst, touches: &[Touch]) -> RuleSet {
        let starts = |at: &usize| {
            self.0 >> at & 1 == 1 && !rules[*at].sides[0].registers.of(first, touches).is_empty()
        };
        RuleSet((0..rules.len()).filter(starts).map(|at| 1 << at).sum())
    }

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
fn passes(family: Family, inst: &Inst) -> i32 {
    let (name, is) = (inst.opcode.name, |kind| is_kind(family, kind, inst.opcode, Unit::Vector));
    let has_narrow_factors = || [Modifier::Cbsz, Modifier::Blgp].iter().all(|&it| inst.modifier(it) >= 2);
    let is_twice_as_fast = match name {
        _ if family < Family::Gfx942 || !is("xdl") => false,
        _ if name.ends_with("f8f6f4") => has_narrow_factors(),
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

    /// How many must follow `first`.
    pub fn states(&self, first: &Inst) -> u32 {
        (self.states + if self.adds_passes { passes(self.family, first) } else { 0 }).max(0) as u32
    }

    /// The register by which it binds two instructions of the right kinds, if it does.
    #[inline]
    pub fn binds(&self, first: (&Inst, &[Touch]), second: (&Inst, &[Touch])) -> Option<Halves> {
        let (ours, theirs) =
            (self.sides[0].registers.of(first.0, first.1), self.sides[1].registers.of(second.0, second.1));
        let pairs = ours.iter().flat_map(|&a| theirs.iter().map(move |&b| (a, b)));
        let shared = pairs
            .filter(|(a, b)| self.exception != Exception::SameTuple || a != b)
            .find_map(|(a, b)| a.shared_with(b));
        shared.filter(|_| {
            self.exception != Exception::SameOperation
                || first.0.opcode.operation != second.0.opcode.operation
        })
    }
}

impl Registers {
    fn named(word: &'static str) -> Registers {
        let touched = |unless| Registers::Touched { are_vector: word.starts_with("vector"), unless };
        match word {
            "vectors" => touched(None),
            "vector-results" | "scalar-results" => touched(Some(Role::Read)),
            "vector-sources" | "scalar-sources" => touched(Some(Role::Write)),
            "src0" | "src1" | "src2" => Registers::Field(word),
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

    #[inline]
    fn of(self, inst: &Inst, touches: &[Touch]) -> SmallVec<[Halves; 6]> {
        let only = |halves: Option<Halves>| halves.into_iter().collect();
        let test = |it: &&Touch| match self {
            Registers::Touched { are_vector, unless } => {
                it.halves.is_vector() == are_vector && Some(it.role) != unless
            }
            // A sparse matrix operation adds to its result, and has an index in the addend's place.
            Registers::Field("src2") if inst.opcode.name.starts_with("v_smfmac") => it.field == "vdst",
            Registers::Field(name) => it.field == name,
            Registers::Factors => matches!(it.field, "src0" | "src1"),
            // The read of a scalar offset delays a buffer access for long enough.
            Registers::WideData => {
                it.field == "vdata"
                    && it.role != Role::Write
                    && it.halves.end - it.halves.start > 4
                    && inst.opcode.format != "MIMG"
                    && touches.iter().all(|it| it.field != "soffset")
            }
            _ => {
                it.field == "vdst"
                    && (!inst.has_default(Modifier::DstSel) && inst.opcode.has(Modifier::DstSel)
                        || inst.modifier(Modifier::OpSel) & 8 != 0)
            }
        };
        match self {
            Registers::Named(special, count) => only(Some(Halves::of(special, count))),
            Registers::M0IfUsed => {
                let is_used = [Modifier::Lds, Modifier::Gds].iter().any(|&it| inst.modifier(it) != 0)
                    || inst.opcode.name.contains("_lds_");
                only(is_used.then(|| Halves::of(Special::M0, 1)))
            }
            Registers::Hardware => only(match inst.named("simm") {
                Some(Operand::Imm(bits)) => Some(Halves::registers(code::OFF + 1 + (bits as u32 & 63), 1)),
                _ => None,
            }),
            _ => touches.iter().filter(test).map(|it| it.halves).collect(),
        }
    }
}

pub(super) fn of(family: Family) -> Vec<Rule> {
    let lines = TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rules = lines.map(|line| {
        read(line, family).unwrap_or_else(|| panic!("the table of wait states cannot have `{line}`"))
    });
    let rules: Vec<Rule> = rules.filter_map(|(applies, rule)| applies.then_some(rule)).collect();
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
