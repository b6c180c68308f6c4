//! Reads a table from its two files.
//!
//! They are part of the program, so a mistake in them is a bug and panics. A test loads every table.

mod formats;
mod shape;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_core::bits::Field;

use super::syntax::COUNTERS;
use super::table::{Counts, Group, PREFIX_BITS, Table};
use super::{Layout, MAX_WORDS, Opcode, Row};
use crate::target::Family;
use formats::{Format, Formats, Half, placed};
use shape::Shapes;

/// `name` is the family's in the file of formats.
pub(super) fn table(family: Family, name: &str, rows: &'static str) -> Table {
    let formats = Formats::read(include_str!("../../../tables/formats"), name);
    let mut table = Table::empty(family, formats.named("WAITCNT"));
    let (mut shapes, mut halves) = (Shapes::new(family), [Vec::new(), Vec::new()]);
    let (mut format, mut shape) = (None, None);
    for mut words in statements(rows) {
        let mut next = || words.next().expect("a line is cut short");
        match next() {
            "format" => {
                let named = *format.insert(formats.named(next()));
                table
                    .groups
                    .extend(named.half.is_none().then(|| Group::new(named, named.field("opcode").bits)));
            }
            "shape" => shape = format.map(|format| Shared::new(format, shapes.read(format, words))),
            "name" => {
                let key = (next(), number(next()) as u32);
                table.names.insert(key, Vec::from_iter(words).join(" "));
            }
            opcode => {
                let shape = shape.as_ref().expect("a row comes before its shape");
                let mnemonic = next();
                let row = shape.row(number(opcode) as u32, mnemonic, words.next());
                match shape.format.half {
                    Some(half) => halves[half as usize].push(table.add(row)),
                    None => table.add_decodable(row),
                }
            }
        }
    }
    if let [Some(first), Some(second)] = [Half::First, Half::Second].map(|half| formats.half(half)) {
        table.groups.push(Group::new(first, second.field("opcode").bits.then(first.field("opcode").bits)));
        let pairs = halves[0].iter().flat_map(|&x| halves[1].iter().map(move |&y| pair(x, y)));
        pairs.for_each(|row| table.add_decodable(row));
    }
    table.groups_by_prefix =
        (0..1 << PREFIX_BITS).map(|prefix| table.groups_starting(prefix << (32 - PREFIX_BITS))).collect();
    table
}

/// The words of each line that has any.
fn statements(text: &'static str) -> impl Iterator<Item = impl Iterator<Item = &'static str>> {
    // Every short run reads a table, and `str::lines` is slow on lines so short.
    let (ends, mut start) = (memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]), 0);
    let lines = ends.map(move |end| text[std::mem::replace(&mut start, end + 1)..end].trim_ascii());
    let words = |line: &'static str| line.split_ascii_whitespace().take_while(|word| !word.starts_with('#'));
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(words)
}

fn number(text: &str) -> u128 {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    u128::from_str_radix(digits, radix).unwrap_or_else(|_| panic!("`{text}` is not a number"))
}

/// The bits of an instruction.
#[derive(Clone, Copy, Default)]
struct Words([u32; MAX_WORDS]);

impl From<u128> for Words {
    fn from(bits: u128) -> Words {
        Words(std::array::from_fn(|word| bits.unbounded_shr(32 * word as u32) as u32))
    }
}

impl std::ops::BitOr for Words {
    type Output = Words;

    fn bitor(self, other: Words) -> Words {
        Words(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

fn implied_suffix(format: &str) -> &'static str {
    match (format.starts_with("VOP3"), format.contains("DPP")) {
        _ if format.contains("SDWA") => "_sdwa",
        _ if !format.starts_with("VOP") && format != "VINTRP" => "",
        (false, false) => "_e32",
        (false, true) => "_dpp",
        (true, false) => "_e64",
        (true, true) => "_e64_dpp",
    }
}

#[inline]
pub(super) fn split_suffix(mnemonic: &str) -> (&str, &str) {
    let suffix =
        ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"].into_iter().find(|suffix| mnemonic.ends_with(suffix));
    mnemonic.split_at(mnemonic.len() - suffix.map_or(0, str::len))
}

/// What the rows of one shape have in common.
struct Shared<'a> {
    format: &'a Format,
    layout: &'static Layout,
    pattern: Words,
    opcode: Field,
    implied_suffix: &'static str,
}

impl Shared<'_> {
    fn new<'a>(format: &'a Format, (layout, pattern): (&'static Layout, Words)) -> Shared<'a> {
        let (opcode, implied_suffix) = (format.field("opcode").bits, implied_suffix(format.name));
        Shared { format, layout, pattern, opcode, implied_suffix }
    }

    /// Without an `operation`, it does what its name says.
    fn row(&self, opcode: u32, mnemonic: &'static str, operation: Option<&'static str>) -> Row {
        let (name, suffix) = split_suffix(mnemonic);
        Row {
            index: 0,
            name,
            suffix,
            implied_suffix: self.implied_suffix,
            operation: operation.unwrap_or(name),
            format: self.format.name,
            halves: None,
            pattern: (self.pattern | placed(self.opcode, opcode)).0,
            layout: self.layout,
        }
    }
}

fn pair(x: Opcode, y: Opcode) -> Row {
    let both = |part: fn(Opcode) -> [u32; MAX_WORDS], join: fn(u32, u32) -> u32| {
        std::array::from_fn(|at| join(part(x)[at], part(y)[at]))
    };
    let layout = Layout {
        words: x.layout.words.max(y.layout.words),
        operands: [x.operands(), y.operands()].concat(),
        slots: [&x.layout.slots[..], &y.layout.slots].concat(),
        fixed: both(|half| half.layout.fixed, |x, y| x & y),
        ..Layout::default()
    };
    let pattern = both(|half| half.pattern, |x, y| x | y);
    let layout = Box::leak(Box::new(layout));
    Row {
        index: 0,
        name: x.name,
        suffix: "",
        implied_suffix: "",
        operation: x.operation,
        format: "VOPD",
        halves: Some([x, y]),
        pattern,
        layout,
    }
}

impl Group {
    fn new(format: &Format, opcode: Field) -> Group {
        let (mask, value) = format.mark();
        Group {
            mark: (mask.0[0], value.0[0]),
            opcode,
            by_opcode: vec![SmallVec::new(); opcode.value_mask() as usize + 1],
        }
    }
}

impl Table {
    /// `counts` is the format of the immediate of `s_waitcnt`.
    fn empty(family: Family, counts: &Format) -> Table {
        let [vector_memory, export, shared_and_scalar] = COUNTERS.map(|name| counts.field(name).bits);
        Table {
            rows: Vec::new(),
            groups: Vec::new(),
            groups_by_prefix: Vec::new(),
            names: FxHashMap::default(),
            counts: Counts { vector_memory, export, shared_and_scalar },
            by_name: OnceLock::new(),
            by_operation: OnceLock::new(),
            family,
        }
    }

    fn add(&mut self, row: Row) -> Opcode {
        self.rows.push(Opcode(Box::leak(Box::new(Row { index: self.rows.len(), ..row }))));
        self.rows[self.rows.len() - 1]
    }

    /// Adds a row to the last group.
    fn add_decodable(&mut self, row: Row) {
        let opcode = self.add(row);
        let group = self.groups.last_mut().expect("a row comes before its format");
        group.by_opcode[group.opcode.get(&opcode.pattern) as usize].push(opcode);
    }

    fn groups_starting(&self, word: u32) -> SmallVec<[u8; 8]> {
        let agrees = |group: &Group| ((word ^ group.mark.1) & group.mark.0) >> (32 - PREFIX_BITS) == 0;
        (0..).zip(&self.groups).filter(|(_, group)| agrees(group)).map(|(index, _)| index).collect()
    }
}
