//! Reads a `shape` line: the operands and modifiers that some rows of a format have.

use std::ops::Range;

use wavecheck_core::bits::Field;
use wavecheck_core::lanes::WaveSize;

use super::{Words, field, placed};
use crate::isa::stored::{self, Declared, Format, number};
use crate::isa::{
    Codec, Layout, Modifier, Notation, OperandSpec, Port, Role, Slot, Special, Spelling, Type, Values, code,
};
use crate::target::{Feature, Target};

/// What the rows of one shape have in common.
pub(in crate::isa) struct Shape {
    pub(super) layout: Layout,
    /// Their pattern, without their opcodes.
    pub(super) pattern: Words,
    pub(super) opcode: Field,
}

const UNSTORED: Slot = Slot {
    field: Field::NONE,
    codec: Codec::Plain,
    base: 0,
    has_m0_first: false,
    legal: [&[]; 2],
    takes_literal: false,
};

impl Declared<'_> {
    fn has(&self, option: &str) -> bool {
        self.options.contains(&option)
    }

    fn bits(&self) -> Field {
        field(&self.runs)
    }
}

fn bits_of<'a>(fields: impl Iterator<Item = &'a Declared<'static>>) -> Words {
    fields.fold(Words::default(), |all, field| all | Words(field.bits().word_mask()))
}

/// The bits of the fields that hold operands, save one that can also announce another word.
fn operand_bits(format: &Format<'static>) -> Words {
    let announces = |field: &Declared| field.name == "src0" && format.words() == 1;
    bits_of(
        format.fields.iter().filter(|field| field.has("operand") && !announces(field) || field.has("vgpr")),
    )
}

impl Shape {
    pub(in crate::isa) fn read(target: Target, stored: stored::Shape<'static>) -> Shape {
        let format = &stored.format.read();
        let marked = bits_of(format.marks().map(|(field, _)| field));
        let mut ignored =
            operand_bits(format) | bits_of(format.fields.iter().filter(|field| field.has("ignored")));
        let marks = format.marks().map(|(field, value)| placed(field.bits(), value));
        let mut pattern = marks.fold(Words::default(), |all, mark| all | mark);
        let mut layout = Layout { words: format.words(), ..Layout::default() };
        for word in stored.text.split_ascii_whitespace() {
            if let Some(bits) = word.strip_prefix("set=") {
                pattern = pattern | number(bits).into();
            } else if let Some(bits) = word.strip_prefix("spare=") {
                (pattern, ignored) = (pattern | number(bits).into(), ignored | number(bits).into());
            } else if let Some(bits) = word.strip_prefix("ignored=") {
                ignored = ignored | number(bits).into();
            } else if word.contains(':') {
                let (operand, slot) = operand(target, format, word);
                layout.operands.push(operand);
                layout.slots.push(slot);
            } else {
                let text = word.trim_start_matches('!');
                let (name, detail) = text.split_at(text.find(['=', '&', '[']).unwrap_or(text.len()));
                let (declared, name) = (format.field(name), name.split('.').next().unwrap_or(name));
                if let Some(value) = detail.strip_prefix('=') {
                    pattern = pattern | placed(declared.bits(), number(value) as u32);
                }
                layout
                    .modifiers
                    .push(Modifier::named(name).unwrap_or_else(|| panic!("{name} is no modifier")));
                layout.spellings.push(Spelling {
                    name: declared.after("as").map_or(name, |words| words[0]),
                    list: detail.strip_prefix('[').map_or("", |list| list.trim_end_matches(']')),
                    always: text != word,
                });
                layout.slots.push(modifier(declared, detail));
            }
        }
        let free = layout.slots.iter().fold(ignored, |free, slot| free | Words(slot.field.word_mask()));
        layout.fixed =
            std::array::from_fn(|at| if at < layout.words { !free.0[at] | marked.0[at] } else { 0 });
        layout.places = Modifier::ALL
            .map(|it| layout.modifiers.iter().position(|&own| own == it))
            .map(|at| at.map(|at| (layout.operands.len() + at) as u8));
        Shape { layout, pattern, opcode: format.field("opcode").bits() }
    }
}

/// Reads such as `=vdst:f16.h:v`, or `(vcc:mask:vcc)` for one that is not written.
fn operand(target: Target, format: &Format, word: &'static str) -> (OperandSpec, Slot) {
    let text = word.trim_matches(['(', ')']);
    let role = match text.as_bytes()[0] {
        b'=' => Role::Write,
        b'+' => Role::ReadWrite,
        _ => Role::Read,
    };
    let mut parts = text.trim_start_matches(['=', '+', '*']).split(':');
    let [name, full_type, classes] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    let (type_name, detail) = full_type.split_once('.').unwrap_or((full_type, ""));
    let (ty, half) = (ty(type_name), detail == "h");
    let operand = OperandSpec {
        name,
        port: Port::named(name),
        role,
        ty,
        modifier_bit: match name {
            "src0" | "scale0" => Some(0),
            "src1" | "scale1" => Some(1),
            "src2" => Some(2),
            "vdst" => Some(3),
            _ => None,
        },
        half,
        hidden: word != text,
        twice: text.starts_with('*'),
        sizes: if half { "" } else { detail },
    };
    let slot = match (name, classes) {
        (_, "off") => Slot { base: code::OFF, ..UNSTORED },
        (_, "vcc") => Slot { base: Special::VccLo as u32, ..UNSTORED },
        (_, "null") => Slot { base: Special::Null as u32, ..UNSTORED },
        ("k", _) => Slot { base: code::LITERAL, takes_literal: true, ..UNSTORED },
        (_, "") => {
            let field = format.field(name).bits();
            let is_signed = matches!(type_name, "signed" | "branch" | "displacement");
            Slot { field, codec: if is_signed { signed(field) } else { Codec::Plain }, ..UNSTORED }
        }
        _ => of_classes(target, format, &operand, classes),
    };
    (operand, slot)
}

/// The slot of an operand that can be the registers and constants of `classes`.
fn of_classes(target: Target, format: &Format, operand: &OperandSpec, classes: &str) -> Slot {
    let declared = format.field(operand.name);
    let in_number = operand.half && format.find("op_sel").is_none();
    let codec = match declared.after("opposite-of") {
        Some(bit) => Codec::OppositeOf(number(bit[0]) as u8),
        None if in_number => Codec::Half,
        None if declared.is_flipped => Codec::Flipped,
        None if classes.contains(['g', 'G']) => Codec::Accumulator,
        None => Codec::Plain,
    };
    Slot {
        field: declared.bits(),
        codec,
        base: if declared.has("vgpr") { code::VGPRS.start } else { 0 },
        has_m0_first: target.has(Feature::M0BeforeNull) && classes.contains(['m', 'n']),
        legal: [WaveSize::W32, WaveSize::W64]
            .map(|wave| legal(classes, operand.ty.dwords(wave), in_number, target.sgprs().into())),
        takes_literal: classes.contains('k'),
    }
}

fn legal(classes: &str, dwords: u32, half_in_number: bool, sgprs: u32) -> &'static [Values] {
    let mut all: Vec<Values> =
        classes.chars().flat_map(|class| values_of(class, dwords, half_in_number, sgprs)).collect();
    // Every operand of every instruction is tested against these, so fewer is faster.
    all.sort_by_key(|it| it.range.start);
    all.dedup_by(|next, last| {
        let joins = next.step == last.step && last.range.end.next_multiple_of(last.step) == next.range.start;
        last.range.end = if joins { next.range.end } else { last.range.end };
        joins
    });
    all.leak()
}

fn values_of(class: char, dwords: u32, half_in_number: bool, sgprs: u32) -> Vec<Values> {
    let each = |range: Range<u32>| Values { range, step: 1 };
    let tuples = |range: Range<u32>, step| {
        let fits = range.len() as u32 >= dwords;
        Vec::from_iter(fits.then(|| Values { range: range.start..range.end + 1 - dwords, step }))
    };
    let scalars = |range| tuples(range, dwords.next_power_of_two().min(4));
    let from = |first: Special, count: u32| first as u32..first as u32 + count;
    let first_half = code::VGPRS.start..code::VGPRS.start + code::HIGH_IN_NUMBER;
    let step = 1 + u32::from(class.is_uppercase());
    match class {
        'v' if half_in_number => {
            vec![each(first_half.start + code::HIGH..first_half.end + code::HIGH), each(first_half)]
        }
        'v' | 'V' => tuples(code::VGPRS, step),
        'g' | 'G' => tuples(code::AGPRS, step),
        's' => [scalars(0..sgprs), scalars(code::TTMPS)].concat(),
        'x' => scalars(code::FLAT_SCRATCH..code::XNACK_MASK),
        'y' => scalars(code::XNACK_MASK..code::SGPRS.end),
        'c' => scalars(from(Special::VccLo, dwords.min(2))),
        'd' => scalars(from(Special::VccHi, 1)),
        'e' => scalars(from(Special::ExecLo, dwords.min(2))),
        'h' => scalars(from(Special::ExecHi, 1)),
        'm' => scalars(from(Special::M0, 1)),
        'n' => vec![each(from(Special::Null, 1))],
        'a' => vec![each(from(Special::SharedBase, 4))],
        'p' => vec![each(from(Special::ExitingWave, 1))],
        'u' => vec![each(from(Special::Vccz, 2))],
        'z' => vec![each(from(Special::Scc, 1))],
        'l' => vec![each(from(Special::LdsDirect, 1))],
        'i' => vec![each(code::INTS)],
        'f' => vec![each(code::FLOATS)],
        'k' => vec![each(code::LITERAL..code::LITERAL + 1)],
        _ => panic!("`{class}` is no class of operands"),
    }
}

/// `detail` is `=VALUE` for a fixed one, or says which bits it has: `&MASK` or `[BITS]`.
fn modifier(declared: &Declared, detail: &str) -> Slot {
    let field = declared.bits();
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
        "pk_b32" => Type::PackedB32,
        "data" => Type::ImageData,
        "addr" => Type::ImageAddress,
        "mask" => Type::Mask,
        "displacement" => Type::Imm(Notation::Displacement),
        "index_mode" => Type::Imm(Notation::IndexMode),
        "attribute" => Type::Imm(Notation::Attribute),
        "parameter" => Type::Imm(Notation::Parameter),
        "export" => Type::Imm(Notation::Export),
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
        _ => {
            let dwords = |bits| (number(bits) / 32) as u8;
            match name[1..].split_once('/') {
                Some((narrow, wide)) => Type::PerWave([narrow, wide].map(dwords)),
                None => Type::Dwords(dwords(&name[1..])),
            }
        }
    }
}
