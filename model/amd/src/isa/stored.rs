//! The records in which the build script stores the tables, and from which the library reads them.
//!
//! Both compile this file. All records lie in one array of bytes, in postcard's format, and refer to each
//! other by offset. So the tables need no relocation, and a process touches only the rows that it uses.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use crate::op::kind::Op;

/// Where a record of type `T` starts.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct At<T>(pub u32, pub PhantomData<T>);

impl<T> Clone for At<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for At<T> {}

/// Numbers of 32 bits, little-endian, which are read in place.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Numbers<'a>(pub &'a [u8]);

/// List `n` is `items[starts[n]..starts[n + 1]]`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Lists<'a> {
    #[serde(borrow)]
    pub starts: Numbers<'a>,
    pub items: Numbers<'a>,
}

/// A hash table of names. The list of each [`bucket`] has four numbers for each: where the bytes of the name
/// start and end among all, and where its values do, which are [`Numbers`].
pub(crate) type Index<'a> = Lists<'a>;

pub(crate) const BUCKET_BITS: u32 = 11;

/// It must be the same on the machine that builds and on the one that runs, which no library's fast hash is.
#[inline]
pub(crate) fn bucket(name: &[u8]) -> usize {
    const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
    let digest = match (name.first_chunk(), name.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u64::from_le_bytes(first).wrapping_mul(MIXER) ^ u64::from_le_bytes(last)
        }
        _ => name.iter().fold(0, |digest, &byte| digest << 8 | u64::from(byte)),
    };
    ((digest ^ digest >> 32).wrapping_mul(MIXER) >> (u64::BITS - BUCKET_BITS)) as usize
}

/// The last four bytes give its offset.
#[derive(Serialize, Deserialize)]
pub(crate) struct Root<'a> {
    /// By the stems of their files.
    #[serde(borrow)]
    pub tables: Vec<(&'a str, At<Table<'a>>)>,
    /// For each mnemonic of any table, the offset of its [`Op`]. DPP and SDWA forms keep `_dpp` and `_sdwa`.
    pub ops: Index<'a>,
    pub wait_rules: At<Vec<WaitRule<'a>>>,
}

/// How many of a first word's top bits pick the groups to try.
pub(crate) const PREFIX_BITS: u32 = 9;

#[derive(Serialize, Deserialize)]
pub(crate) struct Table<'a> {
    /// The offset of each [`Row`].
    #[serde(borrow)]
    pub rows: Numbers<'a>,
    /// The offset of each [`Shape`].
    pub shapes: Numbers<'a>,
    pub groups: Vec<Group<'a>>,
    /// For each value of a first word's top bits, the groups that may start so.
    pub groups_by_prefix: Lists<'a>,
    /// These two give rows, the shortest form first.
    pub by_name: Index<'a>,
    pub by_operation: Index<'a>,
    /// The names of the values of immediates, each after its set and its value.
    pub value_names: At<Vec<(&'a str, u32, &'a str)>>,
    /// The fields of the immediate of `s_waitcnt`.
    pub counts: At<Format<'a>>,
}

/// The rows of one format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Group<'a> {
    /// The bits of the first word that are the format's mark, and their values.
    pub mark: (u32, u32),
    pub opcode: Vec<Run>,
    #[serde(borrow)]
    pub by_opcode: Lists<'a>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Row<'a> {
    #[serde(borrow)]
    pub description: At<Description<'a>>,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Encoding {
    /// `shape` counts among the table's.
    Single { shape: u32, opcode: u32 },
    /// The two rows of a dual-issue pair.
    Pair([u32; 2]),
}

/// All about a row but its bits. [`crate::isa::Row`] explains the fields.
#[derive(Serialize, Deserialize)]
pub(crate) struct Description<'a> {
    pub name: &'a str,
    pub suffix: Suffix,
    pub implied_suffix: Suffix,
    pub operation: &'a str,
    pub format: &'a str,
    pub pair_side: Option<PairSide>,
    pub offset_replaces_null: bool,
    pub high_half_form: Option<&'a str>,
    pub short_form: Option<&'a str>,
    pub wait_rules: [Vec<u16>; 2],
    pub op: At<Op>,
}

/// What follows a mnemonic, to name one encoding of a vector instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Suffix {
    None,
    E32,
    E64,
    Dpp,
    E64Dpp,
    Sdwa,
}

impl Suffix {
    pub(crate) fn text(self) -> &'static str {
        ["", "_e32", "_e64", "_dpp", "_e64_dpp", "_sdwa"][self as usize]
    }

    #[inline]
    pub(crate) fn split(mnemonic: &str) -> (&str, Suffix) {
        let mut all = [Suffix::E64Dpp, Suffix::E32, Suffix::E64, Suffix::Dpp, Suffix::Sdwa].into_iter();
        all.find_map(|it| Some((mnemonic.strip_suffix(it.text())?, it))).unwrap_or((mnemonic, Suffix::None))
    }
}

/// Which instruction of a dual-issue pair a row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PairSide {
    First,
    Second,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Shape<'a> {
    #[serde(borrow)]
    pub format: At<Format<'a>>,
    /// The rest of its `shape` line.
    pub text: &'a str,
}

/// A format of one family, with the fields that it inherits.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Format<'a> {
    pub name: &'a str,
    pub fields: Vec<Declared<'a>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Declared<'a> {
    pub name: &'a str,
    pub runs: Vec<Run>,
    /// Its highest bit is stored inverted.
    pub is_flipped: bool,
    pub options: Vec<&'a str>,
}

/// `width` bits, from bit `at` of the words and from bit `to` of the value.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Run {
    pub at: u8,
    pub to: u8,
    pub width: u8,
}

impl<'a> Format<'a> {
    pub(crate) fn find(&self, name: &str) -> Option<&Declared<'a>> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub(crate) fn field(&self, name: &str) -> &Declared<'a> {
        self.find(name).unwrap_or_else(|| panic!("{} has no field {name}", self.name))
    }

    /// The length without a literal.
    pub(crate) fn words(&self) -> usize {
        let runs = self.fields.iter().flat_map(|field| &field.runs);
        runs.map(|run| usize::from(run.at / 32) + 1).max().unwrap_or(0)
    }

    /// The fields that have one value in every instruction of the format, with that value.
    pub(crate) fn marks(&self) -> impl Iterator<Item = (&Declared<'a>, u32)> {
        self.fields.iter().filter_map(|field| Some((field, number(field.after("=")?[0]) as u32)))
    }
}

impl<'a> Declared<'a> {
    /// The words that follow `option`.
    pub(crate) fn after(&self, option: &str) -> Option<&[&'a str]> {
        self.options.iter().position(|it| *it == option).map(|at| &self.options[at + 1..])
    }
}

pub(crate) fn number(text: &str) -> u128 {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    u128::from_str_radix(digits, radix).unwrap_or_else(|_| panic!("`{text}` is not a number"))
}

/// A line of `tables/wait-states`. Each row lists the rules in which it can take part.
#[derive(Serialize, Deserialize)]
pub(crate) struct WaitRule<'a> {
    pub name: &'a str,
    /// Each feature, and whether a target must have it or lack it.
    pub features: Vec<(&'a str, bool)>,
    /// Of the first instruction, and of the second.
    pub registers: [Registers; 2],
    pub states: i32,
    pub adds_passes: bool,
    pub counts_vector_only: bool,
    pub exception: Option<Exception>,
}

/// Some registers of an instruction. docs/instruction-tables.md explains each.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Registers {
    Vectors,
    VectorResults,
    VectorSources,
    ScalarResults,
    ScalarSources,
    ScalarConstants,
    ZeroFlags,
    Source(u8),
    Factors,
    Exec,
    Vcc,
    M0,
    M0IfUsed,
    M0IfLdsDirect,
    Mode,
    ModeIfVskip,
    TrapStatus,
    Hardware,
    WideData,
    PartialResults,
    ByteResults,
    ExecIfSize(u8),
    ExecIfOffsetHas(u8),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Exception {
    SameTuple,
    SameOperation,
}
