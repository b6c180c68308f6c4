//! The fields of operands.

use wavecheck_core::bits::{BitVec, Field};

use super::values::{CODE_ADDRESS, DATA, ROW_PER_ADDRESS};
use super::wire::{RESERVED, Wire, is_in, lookup};
use super::{Observer, Slot};
use crate::isa::Type::{self, *};
use crate::isa::operand::implied_width;
use crate::isa::register::{UNTYPED_KINDS, counts};
use crate::isa::{Named, Op};
use crate::target::Feature;

/// Where an operand is. Its 16 bits from `start` have a stride, the register file, an offset and a register.
#[derive(Clone, Copy)]
pub(super) struct OperandFields {
    /// 0 for the destination, and 1 for the first source.
    index: u8,
    start: u8,
    /// With one or two sources: the type, and the lowest bit of the offset on XeHPC, which src1 lacks.
    ty: u8,
    odd_byte: Option<u8>,
    /// With three sources: the type and the vertical stride.
    short_ty: u8,
    short_vertical: Field,
    modifiers: [u8; 2],
    is_immediate: u8,
}

const fn split(low: u8, high: u8) -> Field {
    Field::bits(low..low + 1).and(high..high + 1, 1)
}

pub(super) const DST: OperandFields = OperandFields {
    index: 0,
    start: 48,
    ty: 36,
    odd_byte: Some(33),
    short_ty: 36,
    short_vertical: Field::NONE,
    modifiers: [0; 2],
    is_immediate: 0,
};
pub(super) const SRC0: OperandFields = OperandFields {
    index: 1,
    start: 64,
    ty: 40,
    odd_byte: Some(87),
    short_ty: 40,
    short_vertical: split(35, 43),
    modifiers: [44, 44],
    is_immediate: 46,
};
pub(super) const SRC1: OperandFields = OperandFields {
    index: 2,
    start: 96,
    ty: 88,
    odd_byte: None,
    short_ty: 88,
    short_vertical: split(83, 91),
    modifiers: [120, 86],
    is_immediate: 47,
};
pub(super) const SRC2: OperandFields =
    OperandFields { index: 3, start: 112, short_ty: 80, modifiers: [0, 84], is_immediate: 47, ..DST };

impl OperandFields {
    /// `width` bits, from `at` bits into the operand, which hold a value from its bit `to` on.
    #[inline(always)]
    const fn field(self, at: u8, width: u8, to: u8) -> Field {
        Field::NONE.and(self.start + at..self.start + at + width, to)
    }

    /// An offset on XeHPC, whose lowest bit is elsewhere.
    #[inline(always)]
    const fn wide_offset(self, at: u8, width: u8) -> Field {
        match self.odd_byte {
            Some(bit) => self.field(at, width, 1).and(bit..bit + 1, 0),
            None => self.field(at, width, 1),
        }
    }

    /// With one or two sources. Before XeHPC a fourth bit follows.
    #[inline(always)]
    pub(super) const fn vertical(self) -> Field {
        self.field(20, 3, 0)
    }

    #[inline(always)]
    pub(super) const fn stride(self) -> Field {
        self.field(0, 2, 0)
    }

    #[inline(always)]
    pub(super) const fn slot(self, slot: Slot) -> Slot {
        slot.of(self.index)
    }
}

pub(super) const fn set(types: &[Type]) -> u128 {
    let (mut set, mut at) = (0, 0);
    while at < types.len() {
        set |= 1 << types[at] as u8;
        at += 1;
    }
    set
}

const INTEGERS: u128 = set(&[Ub, Uw, Ud, Uq, B, W, D, Q]);
const IN_REGISTERS: u128 = INTEGERS | set(&[Hf, F, Df]);
const OF_16_BITS: u128 = set(&[Uw, W, Hf]);
const OF_32_BITS: u128 = set(&[Ud, D, F, Uv, V, Vf]);
const OF_64_BITS: u128 = set(&[Uq, Q, Df]);

const STRIDES: [u32; 4] = [0, 1, 2, 4];
const VERTICALS: [u32; 16] = {
    let mut table = [RESERVED; 16];
    table.split_at_mut(7).0.copy_from_slice(&[0, 1, 2, 4, 8, 16, 32]);
    table[15] = ROW_PER_ADDRESS;
    table
};
const LAST_WORD: Field = Field::bits(96..128);
const THIRD_WORD: Field = Field::bits(64..96);
/// With three sources, whether all the types are floats.
const FLOAT_TYPES: u8 = 39;
const NO_MACRO_ACC: u32 = 8;

impl<B: BitVec, O: Observer<B>, const PACKS: bool> Wire<'_, B, O, PACKS> {
    #[inline(always)]
    fn types(&self, wanted: u128) -> u128 {
        wanted & Type::NUMBERS[self.target as usize]
    }

    /// The types that a register can have in this instruction, if it has one or two sources.
    #[inline(always)]
    fn register_types(&self, place: OperandFields) -> u128 {
        self.types(match self.op {
            Op::Mov => IN_REGISTERS | const { set(&[Bf, Bf8, Tf32]) },
            Op::Add | Op::Cmp | Op::Mac | Op::Mul | Op::Sel => IN_REGISTERS | const { set(&[Bf]) },
            Op::Macl => const { set(&[Ud, D]) },
            Op::Srnd if place.index == 0 => const { set(&[Hf, Bf8]) },
            Op::Srnd => const { set(&[Hf, F]) },
            _ => IN_REGISTERS,
        })
    }

    /// The file and the number of a register. Says whether its offsets do not depend on a type.
    #[inline(always)]
    fn register(&mut self, place: OperandFields) -> B::Truth {
        let is_general = self.plain(place.slot(Slot::IS_GENERAL), place.field(2, 1, 0)).is(1);
        let number = self.plain(place.slot(Slot::NUMBER), place.field(8, 8, 0));
        let exists = number.masked(15).below(lookup(&counts(self.target), number >> 4));
        self.require(place.slot(Slot::NUMBER), is_general | exists);
        !is_general & is_in(number >> 4, UNTYPED_KINDS)
    }

    /// A general register, or `null` where that is allowed.
    #[inline(always)]
    fn general_register(&mut self, place: OperandFields, may_be_null: bool) -> (B::Truth, B) {
        let is_general = self.plain(place.slot(Slot::IS_GENERAL), place.field(2, 1, 0)).is(1);
        let number = self.plain(place.slot(Slot::NUMBER), place.field(8, 8, 0));
        self.require(place.slot(Slot::NUMBER), is_general | number.is(0) & may_be_null.into());
        (is_general, number)
    }

    /// The offset of a direct operand, which is a whole number of elements.
    #[inline(always)]
    fn offset(&mut self, place: OperandFields, field: Field, ty: B, is_untyped: B::Truth) {
        let offset = self.plain(place.slot(Slot::OFFSET), field);
        let untyped = B::from(self.target.register_bytes() / 32 - 1);
        let within = B::select(is_untyped, untyped, lookup(&[0, 1, 3, 7], ty.masked(3)));
        self.require(place.slot(Slot::OFFSET), (offset & within).is(0));
    }

    /// An offset that has five bits only, so that XeHPC cannot name odd bytes with it.
    #[inline(always)]
    fn short_offset(&mut self, place: OperandFields, ty: B, is_untyped: B::Truth) {
        match self.target.has(Feature::WideEncoding) {
            true => self.offset(place, place.field(3, 5, 1), ty, is_untyped),
            false => self.offset(place, place.field(3, 5, 0), ty, is_untyped),
        }
    }

    /// A direct or an indirect register, with one or two sources.
    #[inline(always)]
    fn base(&mut self, place: OperandFields, is_indirect: bool, ty: B) {
        let is_wide = self.target.has(Feature::WideEncoding);
        if is_indirect {
            self.plain(place.slot(Slot::NUMBER), place.field(12, 4, 0));
            match is_wide {
                true => self.signed(place.slot(Slot::OFFSET), place.wide_offset(2, 10)),
                false => self.signed(place.slot(Slot::OFFSET), place.field(2, 10, 0)),
            }
        } else {
            let is_untyped = self.register(place);
            match is_wide {
                true => self.offset(place, place.wide_offset(3, 5), ty, is_untyped),
                false => self.offset(place, place.field(3, 5, 0), ty, is_untyped),
            }
        }
    }

    /// Whether an operand is indirect. Those of `math` cannot be.
    #[inline(always)]
    fn is_indirect(&mut self, place: OperandFields, bit: u8) -> bool {
        let slot = place.slot(Slot::IS_INDIRECT);
        if self.op == Op::Math {
            self.listed(slot, Field::bits(bit..bit + 1), &[0]);
            return false;
        }
        self.choice(slot, bit)
    }

    #[inline(always)]
    fn never_immediate(&mut self, place: OperandFields) {
        self.listed(
            place.slot(Slot::IS_IMMEDIATE),
            Field::bits(place.is_immediate..place.is_immediate + 1),
            &[0],
        );
    }

    #[inline(always)]
    fn packed(&mut self, place: OperandFields) {
        self.implied(place.slot(Slot::VERTICAL), 1);
        self.implied(place.slot(Slot::WIDTH), 1);
    }

    /// The accumulator that an operand of a macro names in place of an offset.
    #[inline(always)]
    fn macro_acc(&mut self, place: OperandFields) {
        let (slot, one) = (place.slot(Slot::MACRO_ACC), B::from(1));
        let acc =
            self.coded(slot, place.field(3, 4, 0), |it| it.wrapping_sub(one), |it| it.wrapping_add(one));
        self.require(slot, acc.within(1..NO_MACRO_ACC + 2));
        if self.op == Op::Madm {
            self.register(place);
        } else {
            self.general_register(place, true);
        }
        self.packed(place);
    }

    #[inline(always)]
    fn modifiers(&mut self, place: OperandFields, bit: u8) {
        if self.op.takes_source_modifiers() {
            self.plain(place.slot(Slot::MODIFIERS), Field::bits(bit..bit + 2));
        }
    }

    #[inline(always)]
    fn long_type(&mut self, place: OperandFields, types: u128) -> B {
        self.implied(place.slot(Slot::PRESENCE), DATA);
        self.named(place.slot(Slot::TYPE), Field::bits(place.ty..place.ty + 4), types)
    }

    /// The destination, with one or two sources.
    #[inline(always)]
    pub(super) fn destination(&mut self, is_macro: bool) {
        let ty = self.long_type(DST, self.register_types(DST));
        let is_indirect = self.is_indirect(DST, 35);
        if is_macro {
            self.filler(DST.stride(), 1);
            return self.macro_acc(DST);
        }
        self.base(DST, is_indirect, ty);
        self.listed(Slot::VERTICAL, DST.stride(), &[RESERVED, 1, 2, 4]);
        self.implied(Slot::WIDTH, 1);
    }

    /// One of one or two sources. Only the last can be an immediate. Says whether that takes 64 bits.
    #[inline(always)]
    pub(super) fn source(&mut self, place: OperandFields, is_last: bool, is_macro: bool) -> bool {
        let slot = place.slot(Slot::IS_IMMEDIATE);
        if !is_last || is_macro {
            self.never_immediate(place);
        } else if self.choice(slot, place.is_immediate) {
            return self.immediate(place);
        }
        let ty = self.long_type(place, self.register_types(place));
        self.modifiers(place, place.modifiers[0]);
        let is_indirect = self.is_indirect(place, place.start + 16);
        if is_macro {
            self.macro_acc(place);
            return false;
        }
        self.base(place, is_indirect, ty);
        let slot = place.slot(Slot::VERTICAL);
        let vertical = match self.target.has(Feature::WideEncoding) {
            true => self.listed(slot, place.vertical(), &[0, 1, 2, 4, 8, 16, 32, ROW_PER_ADDRESS]),
            false => self.listed(slot, place.field(20, 4, 0), &VERTICALS),
        };
        self.require(slot, !vertical.is(ROW_PER_ADDRESS) | is_indirect.into());
        self.listed(place.slot(Slot::WIDTH), place.field(17, 3, 0), &[1, 2, 4, 8, 16]);
        self.listed(place.slot(Slot::HORIZONTAL), place.stride(), &STRIDES);
        false
    }

    #[inline(always)]
    fn immediate(&mut self, place: OperandFields) -> bool {
        // The high half of 64 bits lies over the second source's type and the function of `math`.
        let has_room = place.index == 1 && self.op != Op::Math;
        let types = match self.op {
            Op::Macl => const { set(&[Ud, D]) },
            _ if has_room => OF_16_BITS | OF_32_BITS | OF_64_BITS,
            _ => OF_16_BITS | OF_32_BITS,
        };
        let ty = self.long_type(place, types);
        if types & OF_16_BITS != 0 && self.branch(is_in(ty, OF_16_BITS)) {
            let value = self.plain(place.slot(Slot::NUMBER), Field::bits(96..112));
            self.filler(Field::bits(112..128), value);
            return false;
        }
        self.plain(place.slot(Slot::NUMBER), LAST_WORD);
        let is_long = has_room && self.branch(is_in(ty, OF_64_BITS));
        if is_long {
            self.plain(place.slot(Slot::OFFSET), THIRD_WORD);
        }
        is_long
    }

    /// The destination's type, with three sources. Gives its bit that says "float", which the sources share.
    #[inline(always)]
    pub(super) fn short_destination_type(&mut self, types: u128) -> B {
        self.implied(Slot::PRESENCE, DATA);
        self.named(Slot::TYPE, Field::bits(DST.short_ty..FLOAT_TYPES + 1), self.types(types))
    }

    #[inline(always)]
    fn short_type(&mut self, place: OperandFields, field: Field, of_dst: B, types: u128) -> B {
        self.implied(place.slot(Slot::PRESENCE), DATA);
        let slot = place.slot(Slot::TYPE);
        let ty = self.coded(slot, field, |ty| ty.masked(!8), |code| code | of_dst.masked(8));
        self.require(slot, is_in(ty, self.types(types)));
        ty
    }

    #[inline(always)]
    pub(super) fn ternary_operands(&mut self) {
        let types = IN_REGISTERS | if self.op == Op::Mad { const { set(&[Bf]) } } else { 0 };
        let ty = self.short_destination_type(types);
        if self.op == Op::Madm {
            self.macro_acc(DST);
        } else {
            let is_untyped = self.register(DST);
            match self.target.has(Feature::FineTernaryOffsets) {
                false => self.offset(DST, DST.field(6, 2, 3), ty, is_untyped),
                true => self.short_offset(DST, ty, is_untyped),
            }
            self.listed(Slot::VERTICAL, DST.field(0, 1, 0), &[1, 2]);
            self.implied(Slot::WIDTH, 1);
        }
        self.ternary_source(SRC0, ty, types);
        self.ternary_source(SRC1, ty, types);
        self.ternary_source(SRC2, ty, types);
    }

    #[inline(always)]
    fn ternary_source(&mut self, place: OperandFields, of_dst: B, types: u128) {
        let ty = self.short_type(place, Field::bits(place.short_ty..place.short_ty + 3), of_dst, types);
        let slot = place.slot(Slot::IS_IMMEDIATE);
        if place.index != SRC1.index {
            if self.op == Op::Madm {
                self.never_immediate(place);
            } else if self.choice(slot, place.is_immediate) {
                self.require(place.slot(Slot::TYPE), is_in(ty, OF_16_BITS));
                self.plain(place.slot(Slot::NUMBER), place.field(0, 16, 0));
                return;
            }
        }
        self.modifiers(place, place.modifiers[1]);
        if self.op == Op::Madm {
            self.filler(place.stride(), 1);
            self.filler(place.short_vertical, 2);
            return self.macro_acc(place);
        }
        let is_untyped = self.register(place);
        self.short_offset(place, ty, is_untyped);
        if place.index == SRC2.index {
            self.listed(place.slot(Slot::VERTICAL), place.stride(), &STRIDES);
            self.implied(place.slot(Slot::WIDTH), 1);
        } else {
            let vertical = self.listed(place.slot(Slot::VERTICAL), place.short_vertical, &[0, 1, 4, 8]);
            let horizontal = self.listed(place.slot(Slot::HORIZONTAL), place.stride(), &STRIDES);
            self.implied(place.slot(Slot::WIDTH), implied_width(vertical, horizontal));
        }
    }

    #[inline(always)]
    pub(super) fn dpas_operands(&mut self) {
        const FACTORS: u128 = set(&[Ub, B, U4, S4, U2, S2, Hf, Bf, Bf8, Tf32]);
        let sums = INTEGERS
            | const { set(&[Hf, F, Bf]) }
            | if self.target.has(Feature::DoubleSystolic) { const { set(&[Df]) } } else { 0 };
        let ty = self.short_destination_type(sums);
        let with_precision = |place: OperandFields, bit: u8| {
            Field::bits(place.short_ty..place.short_ty + 3).and(bit..bit + 2, 5)
        };
        let types = [
            ty,
            self.short_type(SRC0, Field::bits(SRC0.short_ty..SRC0.short_ty + 3), ty, sums),
            self.short_type(SRC1, with_precision(SRC1, 86), ty, FACTORS),
            self.short_type(SRC2, with_precision(SRC2, 84), ty, FACTORS),
        ];
        for (place, ty) in [DST, SRC0, SRC1, SRC2].into_iter().zip(types) {
            self.general_register(place, place.index == SRC0.index);
            self.short_offset(place, ty, false.into());
            self.packed(place);
        }
        self.never_immediate(SRC0);
        self.never_immediate(SRC2);
    }

    /// An operand of `send`. Gives whether it is not `null`, and its number.
    #[inline(always)]
    pub(super) fn payload(&mut self, place: OperandFields) -> (B::Truth, B) {
        self.implied(place.slot(Slot::PRESENCE), DATA);
        self.packed(place);
        self.general_register(place, true)
    }

    /// The source of `sync`: `null`, or else a flag or an immediate where its function takes one.
    #[inline(always)]
    pub(super) fn sync_source(&mut self, takes_immediate: B::Truth, takes_flag: B::Truth) {
        self.implied(SRC0.slot(Slot::PRESENCE), DATA);
        self.never_immediate(SRC1);
        if self.choice(SRC0.slot(Slot::IS_IMMEDIATE), SRC0.is_immediate) {
            self.require(SRC0.slot(Slot::IS_IMMEDIATE), takes_immediate);
            self.named(SRC0.slot(Slot::TYPE), Field::bits(SRC0.ty..SRC0.ty + 4), const { set(&[Ud]) });
            self.plain(SRC0.slot(Slot::NUMBER), LAST_WORD);
            return;
        }
        self.listed(SRC0.slot(Slot::IS_GENERAL), SRC0.field(2, 1, 0), &[0]);
        self.packed(SRC0);
        if self.target.has(Feature::NamedBarriers) {
            let number = self.plain(SRC0.slot(Slot::NUMBER), SRC0.field(8, 8, 0));
            let offset = self.plain(SRC0.slot(Slot::OFFSET), SRC0.field(3, 5, 1));
            let is_flag = takes_flag & number.within(0x30..0x34) & offset.within(0..4);
            self.require(SRC0.slot(Slot::NUMBER), (number | offset).is(0) | is_flag);
        }
    }

    /// A register with a code address.
    #[inline(always)]
    pub(super) fn pointer(&mut self, place: OperandFields) {
        self.implied(place.slot(Slot::PRESENCE), DATA);
        self.implied(place.slot(Slot::TYPE), D.number());
        let is_untyped = if self.op == Op::Brc {
            self.general_register(place, false);
            false.into()
        } else {
            self.register(place)
        };
        self.short_offset(place, D.number().into(), is_untyped);
        self.packed(place);
    }

    /// JIP, or else UIP. Says whether it is a label, and not in a register.
    #[inline(always)]
    pub(super) fn branch_target(
        &mut self,
        place: OperandFields,
        may_be_label: bool,
        may_be_register: bool,
    ) -> bool {
        let slot = place.slot(Slot::IS_IMMEDIATE);
        let is_label = self.plain(slot, Field::bits(place.is_immediate..place.is_immediate + 1)).is(1);
        self.require(slot, is_label & may_be_label.into() | !is_label & may_be_register.into());
        if !may_be_label || may_be_register && !self.branch(is_label) {
            self.pointer(place);
            return false;
        }
        self.implied(place.slot(Slot::PRESENCE), CODE_ADDRESS);
        self.plain(place.slot(Slot::NUMBER), if place.index == SRC0.index { LAST_WORD } else { THIRD_WORD });
        true
    }
}
