//! Reads `tables/wait-states`, and says which rows each of its words stands for.

use std::collections::{BTreeSet, HashMap};

use super::Spelled;
use crate::features::Feature;
use crate::op::kind::{Class, Element, Extension, Kind, Op, OtherHalf, Unit};
use crate::statements;
use crate::stored::{Exception, Registers, WaitRule};

pub(crate) struct WaitRules {
    rules: Vec<WaitRule<'static>>,
    /// For each rule, the words for its first instruction and for its second.
    kinds: Vec<[Vec<Word>; 2]>,
    /// Those that no row has matched so far. Such a word is a mistake, and would switch its rule off.
    unmatched: BTreeSet<&'static str>,
    known: HashMap<(&'static str, Unit, bool, bool), [Vec<u16>; 2]>,
}

/// A word of a list such as `valu,-mfma`, and whether it has no `-`.
type Word = (&'static str, bool);

/// Whether a word of the table stands for this row.
fn is_kind(word: &str, name: &str, op: &Op) -> bool {
    let stem = || name.split('_').nth(1).unwrap_or_default();
    let mfma = match op.kind {
        Kind::Matrix(matrix) if !matrix.is_wmma => Some(matrix),
        _ => None,
    };
    match word {
        "salu" => op.unit == Unit::Scalar,
        "smem" => op.unit == Unit::ScalarMemory,
        "valu" => op.unit == Unit::Vector,
        "vmem" => op.unit == Unit::VectorMemory,
        "ds" => op.unit == Unit::Lds,
        "exp" => op.unit == Unit::Export,
        "dpp" => op.extension == Some(Extension::Dpp),
        "trans" => op.class == Some(Class::Transcendental),
        "op-sel" => {
            op.other_half == OtherHalf::Kept && !name.starts_with("v_pk_") && !stem().starts_with("dot")
        }
        "dot" => stem().starts_with("dot"),
        "to-byte" => ["_sr_fp8", "_sr_bf8", "_pk_fp4"].iter().any(|it| name.contains(it)),
        "to-fp4" => name.contains("_pk_fp4"),
        "addtid" => name.contains("addtid"),
        "mfma" => mfma.is_some(),
        // Doubles have a pipe of their own. So do floats from CDNA 3 on, where their names end so.
        "dgemm" => mfma.is_some_and(|it| it.result == Element::F64),
        "sgemm" => mfma.is_some() && name.ends_with("_f32"),
        "xdl" => mfma.is_some() && !is_kind("dgemm", name, op) && !is_kind("sgemm", name, op),
        "4x4" => mfma.is_some_and(|it| it.size == 4),
        "16x16" => mfma.is_some_and(|it| it.size == 16),
        "32x32" => mfma.is_some_and(|it| it.size == 32),
        prefix => name.starts_with(prefix),
    }
}

fn registers(word: &str) -> Option<Registers> {
    Some(match word {
        "vectors" => Registers::Vectors,
        "vector-results" => Registers::VectorResults,
        "vector-sources" => Registers::VectorSources,
        "scalar-results" => Registers::ScalarResults,
        "scalar-sources" => Registers::ScalarSources,
        "scalar-constants" => Registers::ScalarConstants,
        "zero-flags" => Registers::ZeroFlags,
        "src0" => Registers::Source(0),
        "src1" => Registers::Source(1),
        "src2" => Registers::Source(2),
        "factors" => Registers::Factors,
        "exec" => Registers::Exec,
        "vcc" => Registers::Vcc,
        "m0" => Registers::M0,
        "m0-if-used" => Registers::M0IfUsed,
        "m0-if-lds-direct" => Registers::M0IfLdsDirect,
        "mode" => Registers::Mode,
        "mode-if-vskip" => Registers::ModeIfVskip,
        "trap-status" => Registers::TrapStatus,
        "hardware-register" => Registers::Hardware,
        "wide-data" => Registers::WideData,
        "partial-results" => Registers::PartialResults,
        "byte-results" => Registers::ByteResults,
        "exec-if-12-bytes" => Registers::ExecIfSize(12),
        "exec-if-16-bytes" => Registers::ExecIfSize(16),
        "exec-if-offset-2-or-4" => Registers::ExecIfOffsetHas(6),
        _ => return None,
    })
}

impl WaitRules {
    pub(crate) fn read() -> WaitRules {
        let read = |line| rule(line).unwrap_or_else(|why| panic!("tables/wait-states: {why}, in `{line}`"));
        let (rules, kinds): (_, Vec<[Vec<Word>; 2]>) = statements("wait-states").map(read).unzip();
        let unmatched = kinds.iter().flatten().flatten().map(|&(word, _)| word).collect();
        WaitRules { rules, kinds, unmatched, known: HashMap::new() }
    }

    /// The rules in which the row can be the first instruction, and those in which it can be the second.
    pub(crate) fn having(&mut self, row: &Spelled, op: &Op) -> [Vec<u16>; 2] {
        let key = (row.name, op.unit, op.extension == Some(Extension::Dpp), op.other_half == OtherHalf::Kept);
        let rules = self.known.entry(key).or_insert_with(|| {
            self.unmatched.retain(|word| !is_kind(word, row.name, op));
            let has =
                |words: &[Word], wanted| words.iter().any(|it| it.1 == wanted && is_kind(it.0, row.name, op));
            [0, 1].map(|side| {
                let rules = (0..).zip(&self.kinds);
                rules
                    .filter(|(_, it)| has(&it[side], true) && !has(&it[side], false))
                    .map(|(at, _)| at)
                    .collect()
            })
        });
        rules.clone()
    }

    pub(crate) fn into_stored(self) -> Vec<WaitRule<'static>> {
        assert!(self.unmatched.is_empty(), "tables/wait-states: no instruction is {:?}", self.unmatched);
        self.rules
    }
}

fn words(list: &'static str) -> Vec<Word> {
    list.split(',').map(|word| word.strip_prefix('-').map_or((word, true), |word| (word, false))).collect()
}

fn rule(line: &'static str) -> Result<(WaitRule<'static>, [Vec<Word>; 2]), String> {
    let [name, features, first, second, distance] = Vec::from_iter(line.split_whitespace())[..] else {
        return Err("a rule has five columns".into());
    };
    let features = if features == "all" { Vec::new() } else { words(features) };
    if let Some((unknown, _)) = features.iter().find(|(name, _)| Feature::named(name).is_none()) {
        return Err(format!("`{unknown}` is no feature"));
    }
    let side = |text: &'static str| -> Result<_, String> {
        let (kinds, word) = text.split_once(':').ok_or("an instruction is KINDS:REGISTERS")?;
        Ok((words(kinds), registers(word).ok_or(format!("`{word}` names no registers"))?))
    };
    let (first, second) = (side(first)?, side(second)?);
    let (distance, exception) = distance.split_once('/').unwrap_or((distance, ""));
    let rule = WaitRule {
        name,
        features,
        registers: [first.1, second.1],
        states: match distance.trim_matches(['P', 'v']) {
            "" => 0,
            number => number.parse().map_err(|_| format!("`{distance}` is no distance"))?,
        },
        adds_passes: distance.starts_with('P'),
        counts_vector_only: distance.ends_with('v'),
        exception: match exception {
            "" => None,
            "apart" => Some(Exception::SameTuple),
            "other" => Some(Exception::SameOperation),
            _ => return Err(format!("`{exception}` is no exception")),
        },
    };
    Ok((rule, [first.0, second.0]))
}
