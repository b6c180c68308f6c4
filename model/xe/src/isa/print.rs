//! Instructions in IGA's syntax.

use std::fmt;
use std::sync::LazyLock;

use super::*;
use crate::target::{Feature, Target};

/// In the order in which they are printed.
pub const OPTION_NAMES: [(Options, &str); 8] = [
    (Options::ACC_WRITE, "AccWrEn"),
    (Options::ATOMIC, "Atomic"),
    (Options::BREAKPOINT, "Breakpoint"),
    (Options::COMPACTED, "Compacted"),
    (Options::END_OF_THREAD, "EOT"),
    (Options::SERIALIZE, "Serialize"),
    (Options::EX_BSO, "ExBSO"),
    (Options::NO_ACC_SB_SET, "NoAccSBSet"),
];

/// The expression that iga64 prints for each truth table of `bfn`.
static FUNCTIONS: LazyLock<Vec<&str>> = LazyLock::new(|| include_str!("../../tables/bfn").lines().collect());

/// In a listing, where the mnemonic and the destination start, and how wide an operand is.
const MNEMONIC_COLUMN: usize = 8;
const OPERAND_COLUMN: usize = 33;
const OPERAND_WIDTH: usize = 18;

/// An instruction on one line with single spaces, and with branch targets as offsets.
pub struct Printed<'a>(&'a Inst, Target);

impl fmt::Display for Printed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        Line { inst: self.0, target: self.1, start: None, text: &mut text }.instruction(|_| None);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

impl Inst {
    pub fn printed(&self, target: Target) -> Printed<'_> {
        Printed(self, target)
    }

    /// Adds it to a listing, in columns. `label` gives the `n` of the label `Ln` at a target, if there is one.
    #[inline]
    pub(super) fn write_line(
        &self,
        target: Target,
        text: &mut Vec<u8>,
        label: impl Fn(i32) -> Option<usize>,
    ) {
        Line { inst: self, target, start: Some(text.len()), text }.instruction(label);
    }
}

struct Line<'a> {
    inst: &'a Inst,
    target: Target,
    /// Where the line starts, if it has columns.
    start: Option<usize>,
    text: &'a mut Vec<u8>,
}

impl Line<'_> {
    #[inline(always)]
    fn put(&mut self, text: &str) -> &mut Self {
        self.text.extend_from_slice(text.as_bytes());
        self
    }

    /// A name of a few letters, for which a call to copy memory would take longer.
    #[inline(always)]
    fn name(&mut self, name: &str) -> &mut Self {
        name.bytes().for_each(|letter| self.text.push(letter));
        self
    }

    #[inline(always)]
    fn small(&mut self, number: u8) -> &mut Self {
        match number {
            0..10 => self.text.push(b'0' + number),
            10..100 => self.text.extend_from_slice(&[b'0' + number / 10, b'0' + number % 10]),
            _ => self.text.extend_from_slice(&[
                b'0' + number / 100,
                b'0' + number / 10 % 10,
                b'0' + number % 10,
            ]),
        }
        self
    }

    fn number(&mut self, number: i64) -> &mut Self {
        self.name(itoa::Buffer::new().format(number))
    }

    fn hex(&mut self, bits: u64, least_digits: u32) -> &mut Self {
        self.put("0x");
        for digit in (0..(64 - bits.leading_zeros()).div_ceil(4).max(least_digits)).rev() {
            self.text.push(b"0123456789ABCDEF"[(bits >> (4 * digit) & 15) as usize]);
        }
        self
    }

    /// Goes on to a column, or by one space if there are none or it is passed.
    #[inline(always)]
    fn column(&mut self, column: usize) -> &mut Self {
        let end = self.start.map_or(0, |start| start + column).max(self.text.len() + 1);
        while self.text.len() < end {
            self.text.extend_from_slice(&[b' '; 16]);
        }
        self.text.truncate(end);
        self
    }

    fn instruction(&mut self, label: impl Fn(i32) -> Option<usize>) {
        let inst = self.inst;
        if self.predicate() || self.start.is_some() {
            self.column(MNEMONIC_COLUMN);
        }
        self.mnemonic();
        let mut column = OPERAND_COLUMN;
        let width = if inst.message().is_some() { OPERAND_WIDTH / 2 } else { OPERAND_WIDTH };
        for (at, operand) in [&inst.dst, &inst.src[0], &inst.src[1], &inst.src[2]].into_iter().enumerate() {
            match *operand {
                Operand::None => continue,
                Operand::Reg(ref operand) => self.column(column).register_operand(at, operand),
                Operand::Imm { ty, bits } => self.column(column).immediate(ty, bits),
                Operand::Label(offset) => match label(offset) {
                    Some(number) => _ = self.column(column).put("L").number(number as i64),
                    None => _ = self.column(column).number(offset.into()),
                },
            }
            column += width;
        }
        if let Some(message) = inst.message() {
            self.descriptors(message);
        }
        self.options(column);
    }

    fn flag(&mut self) -> &mut Self {
        let Flag(half) = self.inst.flag;
        self.put("f").small(half / 2).put(".").small(half % 2)
    }

    /// Says whether there is one.
    fn predicate(&mut self) -> bool {
        let Some(Predicate { control, inverted }) = self.inst.predicate else {
            if self.inst.no_mask {
                self.put("(W)");
            }
            return self.inst.no_mask;
        };
        self.name(if self.inst.no_mask { "(W&" } else { "(" }).name(if inverted { "~" } else { "" }).flag();
        self.name(if control == PredicateControl::Sequential { "" } else { "." })
            .name(control.name())
            .put(")");
        true
    }

    fn mnemonic(&mut self) {
        let inst = self.inst;
        self.name(inst.op.name());
        match inst.detail {
            Detail::None if inst.options.contains(Options::BRANCH_CONTROL) => self.put(".b"),
            Detail::None => self,
            Detail::Math(function) => self.put(".").name(function.name()),
            Detail::Sync(function) => self.put(".").name(function.name()),
            Detail::Bfn(table) => self.put(".").put(FUNCTIONS[usize::from(table)]),
            Detail::Dpas { depth, repeat } => self.put(".").small(depth).put("x").small(repeat),
            Detail::Send(message) => self.put(".").name(message.sfid.name()),
        };
        if !matches!(inst.op, Op::Illegal | Op::Nop | Op::Sync | Op::Jmpi) {
            self.put(" (").small(inst.exec_size).put("|M").small(inst.channel_offset).put(")");
        }
        if let Some(condition) = inst.condition {
            self.put(" (").name(condition.name()).put(")").flag();
        } else if inst.op == Op::Math && inst.is_macro() {
            self.put(" (eo)").flag();
        }
    }

    /// `at` is 0 for the destination, and 1 for the first source.
    #[inline]
    fn register_operand(&mut self, at: usize, operand: &RegOperand) {
        let (inst, form) = (self.inst, self.inst.op.form());
        if at == 0 && inst.saturate {
            self.put("(sat)");
        }
        if operand.negate {
            self.name(if inst.op.is_bitwise() && !operand.abs { "~" } else { "-" });
        }
        if operand.abs {
            self.put("(abs)");
        }
        self.base(at, operand);
        let Strides { vertical, width, horizontal } = operand.strides;
        match (form, operand.macro_acc, vertical) {
            (Form::Send, ..) => return self.payload_length(at),
            (Form::Jump | Form::Fork | Form::Call, ..) => return,
            (Form::Sync, ..) if operand.reg() == Some(Reg::Null) => return,
            (Form::Sync | Form::Dpas, ..) => &mut *self,
            (_, Some(acc @ 0..8), _) => self.put(".mme").small(acc),
            (_, Some(_), _) => self.put(".nomme"),
            (_, _, None) => self.put("<").small(width).put(",").small(horizontal).put(">"),
            (_, _, Some(stride)) if at == 0 || at == 3 => self.put("<").small(stride).put(">"),
            (Form::Ternary, _, Some(vertical)) => {
                self.put("<").small(vertical).put(";").small(horizontal).put(">")
            }
            (_, _, Some(vertical)) => {
                self.put("<").small(vertical).put(";").small(width).put(",").small(horizontal).put(">")
            }
        };
        self.put(":").name(operand.ty.name());
    }

    #[inline(always)]
    fn base(&mut self, at: usize, operand: &RegOperand) {
        match operand.base {
            Base::Indirect { address, offset: 0 } => _ = self.put("r[a0.").small(address).put("]"),
            Base::Indirect { address, offset } => {
                _ = self.put("r[a0.").small(address).put(",").number(offset.into()).put("]")
            }
            Base::Direct { reg, offset } => {
                let (name, index) = reg.name(self.target);
                self.name(name);
                if let Some(index) = index {
                    self.small(index);
                }
                let shows_zero = match self.inst.op.form() {
                    Form::Send => false,
                    Form::Dpas => at == 3,
                    _ => {
                        operand.macro_acc.is_none()
                            && !matches!(reg, Reg::Null | Reg::ChannelEnable | Reg::Ip)
                    }
                };
                if shows_zero || offset != 0 {
                    let step = reg.subregister_bits(self.target, operand.ty);
                    self.put(".").small((u32::from(offset) << 3 >> step.trailing_zeros()) as u8);
                }
            }
        }
    }

    fn has_length_in_descriptor(&self, message: &Message) -> bool {
        self.target.has(Feature::LengthInDescriptor) && matches!(message.ex_desc, Descriptor::Imm(_))
    }

    fn payload_length(&mut self, at: usize) {
        if let (2, Some(message @ &Message { src1_len: Some(length), .. })) = (at, self.inst.message())
            && !self.has_length_in_descriptor(message)
        {
            self.put(":").small(length);
        }
    }

    fn descriptors(&mut self, message: &Message) {
        let length = message.src1_len.filter(|_| self.has_length_in_descriptor(message)).unwrap_or(0);
        for (descriptor, more, digits) in [(message.ex_desc, u32::from(length) << 6, 1), (message.desc, 0, 8)]
        {
            match descriptor {
                Descriptor::Imm(bits) => self.put(" ").hex((bits | more).into(), digits),
                Descriptor::Reg(number) => self.put(" a0.").small(number),
            };
        }
    }

    fn immediate(&mut self, ty: Type, bits: u64) {
        match self.inst.detail {
            Detail::Sync(SyncFn::AllRead | SyncFn::AllWritten) => {
                self.put("(");
                for (count, token) in (0..32).filter(|token| bits >> token & 1 == 1).enumerate() {
                    self.name(if count == 0 { "$" } else { ",$" }).small(token);
                }
                self.put(")");
                return;
            }
            Detail::Sync(_) => {
                self.hex(bits, 1);
                return;
            }
            _ => {}
        }
        let unused = 64 - ty.bits();
        match ty {
            Type::W | Type::D | Type::Q => self.number((bits << unused) as i64 >> unused),
            _ => match float::decimal(ty, bits) {
                Some(text) => self.put(&text),
                None => self.hex(bits, 1),
            },
        };
        self.put(":").name(ty.name());
    }

    fn options(&mut self, column: usize) {
        let Inst { options, swsb, .. } = *self.inst;
        if (options - Options::BRANCH_CONTROL).is_empty() && swsb == Swsb::NONE {
            return;
        }
        self.column(column).put("{");
        if options == Options::COMPACTED {
            self.put("Compacted,");
        } else if !options.is_empty() {
            for (_, name) in OPTION_NAMES.iter().filter(|(option, _)| options.contains(*option)) {
                self.put(name).put(",");
            }
        }
        if let Some(Distance { pipe, count }) = swsb.distance {
            self.name(pipe.name()).put("@").small(count).put(",");
        }
        if let Some(Token { id, usage }) = swsb.token {
            self.put("$").small(id).name(usage.name()).put(",");
        }
        self.text.pop();
        self.put("}");
    }
}
