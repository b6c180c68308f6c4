//! Compacted instructions: 8 bytes, most of them indices into tables of the commonest bits of the full 16.
//!
//! Both directions are generic over their bit vectors, for the proofs.

use std::ops::Range;
use std::sync::OnceLock;

use wavecheck_core::bits::{BitVec, Field};

use super::format::{COMPACTED, Words, is_in};
use super::{Form, Op, Type};
use crate::target::{Feature, Target};

struct Table {
    index: Field,
    /// The bits of the full instruction that it gives.
    mask: Words,
    /// `None` for those that are no instruction of this form.
    entries: Vec<Option<Words>>,
}

/// How the instructions of one form are compacted on one target.
pub struct Compaction {
    tables: Vec<Table>,
    is_wide: bool,
    /// With one or two sources, an immediate takes the place of the second one's register and index.
    takes_immediate: bool,
}

const IMMEDIATE: Field = Field::bits(52..64);
/// Which source is an immediate, if any, and the types of the two.
const IS_IMMEDIATE: Field = Field::bits(46..48);
const TYPES: [Field; 2] = [Field::bits(40..44), Field::bits(88..92)];

const TEXTS: [&str; Target::ALL.len()] = [
    include_str!("../../tables/gen12lp.compact"),
    include_str!("../../tables/xehp.compact"),
    include_str!("../../tables/xehpg.compact"),
    include_str!("../../tables/xehpc.compact"),
];
const FORMS: [&str; 3] = ["binary", "ternary", "dpas"];

impl Compaction {
    /// `None` if the opcode is never compacted.
    #[inline]
    pub fn of(target: Target, op: Op) -> Option<&'static Compaction> {
        static ALL: [OnceLock<[Compaction; 3]>; TEXTS.len()] = [const { OnceLock::new() }; TEXTS.len()];
        let form = match op.form() {
            Form::Sync | Form::Unary | Form::Binary => 0,
            Form::Ternary if op == Op::Madm && !target.has(Feature::WideEncoding) => return None,
            Form::Dpas if target.has(Feature::DoubleSystolic) => 2,
            Form::Ternary | Form::Dpas => 1,
            Form::Bare | Form::Math | Form::Send | Form::Jump | Form::Fork | Form::Call => return None,
        };
        let all = ALL[target as usize].get_or_init(|| FORMS.map(|form| Compaction::load(target, form)));
        Some(&all[form])
    }

    fn load(target: Target, form: &str) -> Compaction {
        let own = TEXTS[target as usize].split("\ntable ").filter_map(|text| text.strip_prefix(form));
        Compaction {
            tables: own.map(|text| Table::read(text).expect("the tables are well formed")).collect(),
            is_wide: target.has(Feature::WideEncoding),
            takes_immediate: form == FORMS[0],
        }
    }

    /// Copies what needs no table: the annotation, the opcode, the breakpoint and the registers' numbers.
    #[inline(always)]
    fn moved<B: BitVec, const EXPANDS: bool>(&self, from: &[B], to: &mut [B]) {
        if self.is_wide {
            copy::<B, EXPANDS>(8..18, 8..18, from, to);
            copy::<B, EXPANDS>(32..40, 56..64, from, to);
        } else {
            copy::<B, EXPANDS>(8..16, 8..16, from, to);
            copy::<B, EXPANDS>(16..24, 56..64, from, to);
        }
        copy::<B, EXPANDS>(0..7, 0..7, from, to);
        copy::<B, EXPANDS>(7..8, 30..31, from, to);
        copy::<B, EXPANDS>(40..48, 72..80, from, to);
        copy::<B, EXPANDS>(56..64, 104..112, from, to);
        if !self.takes_immediate {
            copy::<B, EXPANDS>(48..56, 120..128, from, to);
        }
    }

    /// The full instruction, and whether each index has an entry.
    #[inline]
    pub fn expand<B: BitVec>(&self, short: [B; 2]) -> (Words<B>, B::Truth) {
        let (mut full, mut is_valid) = ([B::from(0); 4], B::Truth::from(true));
        self.moved::<B, true>(&short, &mut full);
        let mut overlaid = B::Truth::from(true);
        for table in &self.tables {
            let (entry, exists) = table.entry(table.index.get(&short));
            full = std::array::from_fn(|at| full[at] | entry[at]);
            let all = if table.lies_under_immediate() { &mut overlaid } else { &mut is_valid };
            *all = *all & exists;
        }
        let (has_immediate, ty) = self.immediate_type(&full);
        let (immediate, exists) = widen(IMMEDIATE.get(&short), ty);
        full[3] = B::select(has_immediate, immediate, full[3]);
        (full, is_valid & (has_immediate & exists | !has_immediate & overlaid))
    }

    /// The compacted instruction, and whether it stands for exactly these words.
    #[inline]
    pub fn compact<B: BitVec>(&self, full: Words<B>) -> ([B; 2], B::Truth) {
        let (has_immediate, ty) = self.immediate_type(&full);
        let mut plain = full;
        plain[3] = B::select(has_immediate, 0.into(), full[3]);
        let mut short = [B::from(0); 2];
        let _ = COMPACTED.put(&mut short, 1.into());
        self.moved::<B, false>(&plain, &mut short);
        let last = B::select(has_immediate, 0.into(), u32::MAX.into());
        for table in &self.tables {
            let _ = table.index.put(&mut short, table.find(&plain, last));
        }
        let mut with_immediate = [short[0], short[1].masked(!IMMEDIATE.word_mask::<2>()[1])];
        let _ = IMMEDIATE.put(&mut with_immediate, narrow(full[3], ty));
        short[1] = B::select(has_immediate, with_immediate[1], short[1]);
        let (again, is_valid) = self.expand(short);
        (short, (0..4).fold(is_valid, |all, at| all & again[at].equals(full[at])))
    }

    #[inline]
    fn immediate_type<B: BitVec>(&self, full: &Words<B>) -> (B::Truth, B) {
        let which = IS_IMMEDIATE.get(full);
        let ty = B::select(which.masked(1).is(1), TYPES[0].get(full), TYPES[1].get(full));
        (!which.is(0) & self.takes_immediate.into(), ty)
    }
}

/// Copies a field between its bits in a compacted instruction and those in a full one.
#[inline(always)]
fn copy<B: BitVec, const EXPANDS: bool>(short: Range<u8>, full: Range<u8>, from: &[B], to: &mut [B]) {
    let (source, destination) = if EXPANDS { (short, full) } else { (full, short) };
    let _ = Field::bits(destination).put(to, Field::bits(source).get(from));
}

/// The last word of a full instruction from an immediate's 12 bits, and whether its type can have so few.
#[inline]
fn widen<B: BitVec>(short: B, ty: B) -> (B, B::Truth) {
    let is = |other: Type| ty.is(other as u32 & 15);
    let extended = (short ^ 0x800.into()).wrapping_sub(0x800.into());
    let number = B::select(is(Type::W) | is(Type::D), extended, short);
    let value = B::select(is(Type::F), short << 20, B::select(is(Type::Hf), short << 4, number));
    let is_half = is(Type::W) | is(Type::Uw) | is(Type::Hf);
    let is_long = is_in(ty, 1 << Type::Uq as u8 | 1 << Type::Q as u8 | 1 << Type::Df as u8);
    (B::select(is_half, value.masked(0xffff) | value << 16, value), !is_long)
}

/// A float keeps its highest bits, and an integer its lowest.
#[inline]
fn narrow<B: BitVec>(word: B, ty: B) -> B {
    B::select(ty.is(Type::F as u32) | ty.is(Type::Hf as u32), word >> 20, word.masked(0xfff))
}

impl Table {
    /// Reads a table's name and index bits, its mask and its entries, which are a line each.
    fn read(text: &str) -> Option<Table> {
        let words = |line: &str| {
            let words = line.split_whitespace().map(|word| u32::from_str_radix(word, 16).ok());
            Words::try_from(words.collect::<Option<Vec<_>>>()?).ok()
        };
        let mut lines = text.lines();
        let index = lines.next()?.split_whitespace().skip(1).try_fold(Field::NONE, |field, run| {
            let (first, last) = run.split_once('-')?;
            let (first, last) = (first.parse::<u8>().ok()?, last.parse::<u8>().ok()?);
            Some(match first / 32 == last / 32 {
                true => field.then(Field::bits(first..last + 1)),
                false => field.then(Field::bits(first..32)).then(Field::bits(32..last + 1)),
            })
        })?;
        Some(Table { index, mask: words(lines.next()?)?, entries: lines.map(words).collect() })
    }

    fn lies_under_immediate(&self) -> bool {
        self.mask[..3] == [0; 3]
    }

    #[inline]
    fn entry<B: BitVec>(&self, index: B) -> (Words<B>, B::Truth) {
        let at = |index: usize| match self.entries[index] {
            Some(words) => (words.map(B::from), true.into()),
            None => ([0.into(); 4], false.into()),
        };
        if let Some(index) = index.known() {
            return at(index as usize);
        }
        (1..self.entries.len()).fold(at(0), |(rest, rest_exists), own| {
            let (is_meant, (words, exists)) = (index.is(own as u32), at(own));
            (
                std::array::from_fn(|n| B::select(is_meant, words[n], rest[n])),
                is_meant & exists | !is_meant & rest_exists,
            )
        })
    }

    /// The first entry with the bits of `full`, or 0. Of the last word only the bits of `last` count.
    #[inline]
    fn find<B: BitVec>(&self, full: &Words<B>, last: B) -> B {
        let mask = [self.mask[0].into(), self.mask[1].into(), self.mask[2].into(), last.masked(self.mask[3])];
        let (mut index, mut found) = (B::from(0), B::from(0));
        for (own, entry) in (0_u32..).zip(&self.entries) {
            let Some(entry) = entry else { continue };
            let differs = (0..4).fold(found, |any, at| any | (full[at] ^ entry[at].into()) & mask[at]);
            (index, found) =
                (B::select(differs.is(0), own.into(), index), B::select(differs.is(0), 1.into(), found));
            if found.known() == Some(1) {
                break;
            }
        }
        index
    }
}
