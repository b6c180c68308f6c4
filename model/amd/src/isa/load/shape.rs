//! Reads a `shape` line: the operands and modifiers that some rows of a format have.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_core::bits::Field;
use wavecheck_core::lanes::WaveSize;

use super::formats::{Declared, Format, placed};
use super::{number, words_of};
use crate::isa::{
    Codec, Layout, MAX_WORDS, Modifier, Notation, OperandSpec, Role, Slot, Special, Type, Values, code,
};

/// Keeps one copy of each list of legal values.
#[derive(Default)]
pub(super) struct Shapes {
    legal: FxHashMap<(&'static str, u32, bool), &'static [Values]>,
}

const UNSTORED: Slot =
    Slot { field: Field::NONE, codec: Codec::Plain, base: 0, legal: [&[]; 2], takes_literal: false };

impl Shapes {
    /// Returns the layout, and the pattern of its rows without their opcodes.
    pub(super) fn read(
        &mut self,
        format: &Format,
        words: impl Iterator<Item = &'static str>,
    ) -> (&'static Layout, [u32; MAX_WORDS]) {
        let ((_, mut pattern), mut ignored) = (format.mark(), format.operand_bits());
        let mut layout = Layout {
            words: format.words(),
            operands: Vec::new(),
            modifiers: Vec::new(),
            lists: Vec::new(),
            slots: Vec::new(),
            fixed: [0; MAX_WORDS],
        };
        for word in words {
            if let Some(spare) = word.strip_prefix("spare=") {
                (pattern, ignored) = (pattern | number(spare), ignored | number(spare));
            } else if word.contains(':') {
                let (operand, slot) = self.operand(format, word);
                layout.operands.push(operand);
                layout.slots.push(slot);
            } else {
                let (name, detail) = word.split_at(word.find(['=', '&', '[']).unwrap_or(word.len()));
                let declared = format.field(name);
                pattern |=
                    detail.strip_prefix('=').map_or(0, |value| placed(declared.bits, number(value) as u32));
                layout
                    .modifiers
                    .push(Modifier::named(name).unwrap_or_else(|| panic!("{name} is no modifier")));
                layout.lists.push(detail.strip_prefix('[').map_or("", |list| list.trim_end_matches(']')));
                layout.slots.push(modifier(declared, detail));
            }
        }
        let whole = u128::MAX >> (128 - 32 * layout.words) & !ignored;
        layout.fixed =
            words_of(layout.slots.iter().fold(whole, |fixed, slot| fixed & !slot.field.word_mask()));
        (Box::leak(Box::new(layout)), words_of(pattern))
    }

    /// Reads such as `=vdst:f16.h:v`, or `(vcc:mask:vcc)` for one that is not written.
    fn operand(&mut self, format: &Format, word: &'static str) -> (OperandSpec, Slot) {
        let text = word.trim_matches(['(', ')']);
        let role = match text.as_bytes()[0] {
            b'=' => Role::Write,
            b'+' => Role::ReadWrite,
            _ => Role::Read,
        };
        let mut parts = text.trim_start_matches(['=', '+']).split(':');
        let [name, type_name, classes] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        let (ty, half) = (ty(type_name.trim_end_matches(".h")), type_name.ends_with(".h"));
        let modifier_bit =
            ["src0", "src1", "src2", "vdst"].iter().position(|it| *it == name).map(|bit| bit as u8);
        let operand = OperandSpec { name, role, ty, modifier_bit, half, hidden: word != text };
        let slot = match (name, classes) {
            (_, "off") => Slot { base: code::OFF, ..UNSTORED },
            (_, "vcc") => Slot { base: Special::VccLo as u32, ..UNSTORED },
            ("k", _) => Slot { base: code::LITERAL, takes_literal: true, ..UNSTORED },
            (_, "") => {
                let field = format.field(name).bits;
                let is_signed = matches!(type_name, "signed" | "branch");
                Slot { field, codec: if is_signed { signed(field) } else { Codec::Plain }, ..UNSTORED }
            }
            _ => {
                let declared = format.field(name);
                let in_number = half && format.find("op_sel").is_none();
                let opposite =
                    declared.after("opposite-of").map(|bit| Codec::OppositeOf(number(bit[0]) as u8));
                Slot {
                    field: declared.bits,
                    codec: opposite.unwrap_or(if in_number { Codec::Half } else { Codec::Plain }),
                    base: if declared.has("vgpr") { code::VGPRS.start } else { 0 },
                    legal: [WaveSize::W32, WaveSize::W64]
                        .map(|wave| self.legal(classes, ty.dwords(wave), in_number)),
                    takes_literal: classes.contains('k'),
                }
            }
        };
        (operand, slot)
    }

    fn legal(&mut self, classes: &'static str, dwords: u32, half_in_number: bool) -> &'static [Values] {
        self.legal.entry((classes, dwords, half_in_number)).or_insert_with(|| {
            classes
                .chars()
                .flat_map(|class| values_of(class, dwords, half_in_number))
                .collect::<Vec<_>>()
                .leak()
        })
    }
}

fn values_of(class: char, dwords: u32, half_in_number: bool) -> Vec<Values> {
    let each = |range: Range<u32>| Values { range, step: 1 };
    let tuples = |range: Range<u32>, step| Values { range: range.start..range.end + 1 - dwords, step };
    let scalars = |range| tuples(range, dwords.next_power_of_two().min(4));
    let from = |first: Special, count: u32| first as u32..first as u32 + count;
    let first_half = code::VGPRS.start..code::VGPRS.start + code::HIGH_IN_NUMBER;
    match class {
        'v' if half_in_number => {
            vec![each(first_half.start + code::HIGH..first_half.end + code::HIGH), each(first_half)]
        }
        'v' => vec![tuples(code::VGPRS, 1)],
        's' if dwords > code::TTMPS.len() as u32 => vec![scalars(code::SGPRS)],
        's' => vec![scalars(code::SGPRS), scalars(code::TTMPS)],
        'c' => vec![scalars(from(Special::VccLo, 2))],
        'e' => vec![scalars(from(Special::ExecLo, 2))],
        'n' => vec![each(from(Special::Null, 1))],
        'm' if dwords == 1 => vec![each(from(Special::M0, 1))],
        'm' => Vec::new(),
        'a' => vec![each(from(Special::SharedBase, 4))],
        'z' => vec![each(from(Special::Scc, 1))],
        'i' => vec![each(code::INTS)],
        'f' => vec![each(code::FLOATS)],
        'k' => vec![each(code::LITERAL..code::LITERAL + 1)],
        _ => panic!("`{class}` is no class of operands"),
    }
}

/// `detail` is `=VALUE` for a fixed one, or says which bits it has: `&MASK` or `[BITS]`.
fn modifier(declared: &Declared, detail: &str) -> Slot {
    let field = declared.bits;
    match detail.split_at_checked(1) {
        Some(("=", value)) => Slot { base: number(value) as u32, ..UNSTORED },
        Some(("&", mask)) if number(mask) < 16 => Slot { field: field.only(number(mask) as u32), ..UNSTORED },
        Some(("&", mask)) => Slot { field: field.lowest(number(mask).count_ones() as u8), ..UNSTORED },
        Some((_, bits)) => {
            let mask = bits.chars().filter_map(|bit| bit.to_digit(10)).fold(0, |mask, bit| mask | 1 << bit);
            Slot { field: field.only(mask), ..UNSTORED }
        }
        None if declared.has("signed") => Slot { field, codec: signed(field), ..UNSTORED },
        None if declared.has("plus-one") => {
            Slot { field, base: u32::MAX, legal: [&[Values { range: 0..2, step: 1 }]; 2], ..UNSTORED }
        }
        None => {
            let ranges =
                declared.after("among").into_iter().flatten().filter_map(|range| range.split_once(".."));
            let legal: Vec<_> = ranges
                .map(|(start, end)| Values { range: number(start) as u32..number(end) as u32, step: 1 })
                .collect();
            Slot { field, legal: [&*legal.leak(); 2], ..UNSTORED }
        }
    }
}

fn signed(field: Field) -> Codec {
    Codec::Signed(field.value_mask() / 2 + 1)
}

fn ty(name: &str) -> Type {
    match name {
        "b16" => Type::B16,
        "f16" => Type::F16,
        "bf16" => Type::Bf16,
        "b32" => Type::B32,
        "pk_b16" => Type::PackedB16,
        "pk_f16" => Type::PackedF16,
        "pk_bf16" => Type::PackedBf16,
        "b64" => Type::B64,
        "i64" => Type::I64,
        "f64" => Type::F64,
        "mask" => Type::Mask,
        "decimal" => Type::Imm(Notation::Decimal),
        "hex" | "signed" => Type::Imm(Notation::Hex),
        "small" => Type::Imm(Notation::Small),
        "optional" => Type::Imm(Notation::Optional),
        "branch" => Type::Imm(Notation::Branch),
        "waitcnt" => Type::Imm(Notation::Waitcnt),
        "depctr" => Type::Imm(Notation::Depctr),
        "delay" => Type::Imm(Notation::Delay),
        "hwreg" => Type::Imm(Notation::Hwreg),
        "sendmsg" => Type::Imm(Notation::Sendmsg),
        "version" => Type::Imm(Notation::Version),
        _ => Type::Dwords((number(&name[1..]) / 32) as u8),
    }
}
