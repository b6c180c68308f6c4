//! Instructions as text, in LLVM's syntax.

mod immediates;
mod modifiers;

use std::fmt::{self, Write};

use wavecheck_core::lanes::WaveSize;

use super::{InlineFloat, Inst, Modifier, Notation, Operand, Port, Special, Suffix, Type};
use crate::isa::code;
use crate::isa::syntax::BELOW_VCC;
use crate::op::Element;
use crate::target::{Feature, Target};

/// An instruction, with what its text depends on.
#[derive(Clone, Copy)]
pub struct Printed<'a> {
    inst: &'a Inst,
    target: Target,
    wave: WaveSize,
}

impl Inst {
    pub fn printed(&self, target: Target, wave: WaveSize) -> Printed<'_> {
        Printed { inst: self, target, wave }
    }
}

impl fmt::Display for Printed<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(out)
    }
}

fn decimal(out: &mut impl Write, number: impl itoa::Integer) -> fmt::Result {
    out.write_str(itoa::Buffer::new().format(number))
}

fn hex(out: &mut impl Write, number: u32) -> fmt::Result {
    out.write_str("0x")?;
    let mut digits = (0..=(number | 1).ilog2() / 4).rev().map(|place| number >> (4 * place) & 15);
    digits.try_for_each(|digit| out.write_char(b"0123456789abcdef"[digit as usize].into()))
}

fn signed_hex(out: &mut impl Write, number: i32) -> fmt::Result {
    out.write_str(if number < 0 { "-" } else { "" })?;
    hex(out, number.unsigned_abs())
}

impl Printed<'_> {
    /// As `Display`, without the cost of a formatter.
    pub fn write(&self, out: &mut impl Write) -> fmt::Result {
        let inst = self.inst;
        if let Some([x, y]) = inst.halves() {
            Printed { inst: &x, ..*self }.write(out)?;
            out.write_str(" :: ")?;
            return Printed { inst: &y, ..*self }.write(out);
        }
        inst.opcode.name.write(out)?;
        out.write_str(inst.opcode.suffix.text())?;
        let mut separator = " ";
        for (n, spec) in inst.opcode.operands().iter().enumerate() {
            if spec.hidden || spec.ty == Type::Imm(Notation::Optional) && inst.values[n] == 0 {
                continue;
            }
            out.write_str(separator)?;
            separator = if spec.ty == Type::Imm(Notation::Export) { " " } else { ", " };
            if spec.twice {
                self.operand(n, out).and(out.write_str(separator))?;
            }
            match (spec.port == Port::Soffset).then(|| self.offset_as_operand()).flatten() {
                Some(offset) => signed_hex(out, offset)?,
                None => self.signed_operand(n, out)?,
            }
        }
        self.modifiers(out)
    }

    /// The text of operand `n` by itself.
    pub fn operand_text(&self, n: usize) -> String {
        fmt::from_fn(|out| self.signed_operand(n, out)).to_string()
    }

    /// A scalar load with no offset register has its constant offset in that place.
    fn offset_as_operand(&self) -> Option<i32> {
        let inst = self.inst;
        let has_none = inst.opcode.offset_replaces_null && inst.named(Port::Soffset) == Some(Operand::NULL);
        let shows_zero = !self.target.has(Feature::HidesZeroSmemOffset);
        Some(inst.modifier(Modifier::Offset)).filter(|&offset| has_none && (offset != 0 || shows_zero))
    }

    fn signed_operand(&self, n: usize, out: &mut impl Write) -> fmt::Result {
        let inst = self.inst;
        if inst.opcode.layout.modifiers.is_empty() {
            return self.operand(n, out);
        }
        let (abs, neg) = (inst.operand_has(n, Modifier::Abs), inst.operand_has(n, Modifier::Neg));
        // `-1` is another constant than `neg(1)`.
        let is_constant =
            matches!(inst.operand(n), Operand::Int(_) | Operand::Float(_) | Operand::Literal(_));
        let (open, close) = match (neg, abs) {
            _ if inst.operand_has(n, Modifier::Sext) => ("sext(", ")"),
            (false, false) => return self.operand(n, out),
            (false, true) => ("|", "|"),
            (true, true) => ("-|", "|"),
            (true, false) if is_constant => ("neg(", ")"),
            (true, false) => ("-", ""),
        };
        out.write_str(open)?;
        self.operand(n, out)?;
        out.write_str(close)
    }

    /// For gfx12, LLVM 22 leaves halves to `op_sel`. An instruction with a short form has none in that syntax, so
    /// only true16's can name a high half of it.
    fn names_halves(&self) -> bool {
        let (inst, opcode) = (self.inst, self.inst.opcode);
        let has_high_half =
            || (0..opcode.operands().len()).any(|n| matches!(inst.operand(n), Operand::VgprHigh(_)));
        self.target.has(Feature::NamesLowHalves)
            || (!self.lists_halves() || opcode.suffix == Suffix::E64) && has_high_half()
    }

    fn lists_halves(&self) -> bool {
        let layout = self.inst.opcode.layout;
        layout
            .slot_of(Modifier::OpSel)
            .is_some_and(|at| !layout.spellings[at - layout.operands.len()].list.is_empty())
    }

    fn operand(&self, n: usize, out: &mut impl Write) -> fmt::Result {
        let spec = &self.inst.opcode.operands()[n];
        let dwords = spec.ty.dwords(self.wave) as u16;
        let names_halves = spec.half && self.names_halves();
        match (self.inst.operand(n), spec.ty) {
            (_, Type::Imm(notation)) => self.immediate(notation, self.inst.values[n], out),
            (_, Type::ImageData | Type::ImageAddress) => self.tuples(n, out),
            (Operand::Imm(value), _) => decimal(out, value),
            (Operand::Sgpr(first), _) if first >= self.target.sgprs() => {
                let at = usize::from(first) - code::FLAT_SCRATCH as usize;
                out.write_str(BELOW_VCC[at / 2][if dwords > 1 { 2 } else { at % 2 }])
            }
            (Operand::Sgpr(first), _) => registers(out, "s", first, dwords),
            (Operand::Ttmp(first), _) => registers(out, "ttmp", first, dwords),
            (Operand::Agpr(first), _) => registers(out, "a", first, dwords),
            (Operand::Vgpr(first), _) => {
                registers(out, "v", first, dwords).and(out.write_str(if names_halves { ".l" } else { "" }))
            }
            (Operand::VgprHigh(first), _) => {
                let is_named = names_halves || !self.lists_halves();
                registers(out, "v", first, 1).and(out.write_str(if is_named { ".h" } else { "" }))
            }
            (Operand::Special(special), _) => out.write_str(special.name(dwords > 1)),
            (Operand::Int(value), _) => decimal(out, value),
            (Operand::Float(float), ty) => {
                let is_double = ty.of_constants(self.wave).bits(self.wave) == 64;
                let has_doubles = self.inst.opcode.op.matrix().is_some_and(|it| it.result == Element::F64);
                out.write_str(float.text(is_double || has_doubles))
            }
            (literal @ Operand::Literal(word), ty) => {
                let bits = literal.bits(ty, self.wave).unwrap_or_default();
                let could_be_inline =
                    !matches!(Operand::constant(bits, ty, self.wave), None | Some(Operand::Literal(_)));
                let word = if ty.bits(self.wave) == 16 { word & 0xffff } else { word };
                if could_be_inline && spec.port != Port::K {
                    write!(out, "lit({word:#x})")
                } else {
                    hex(out, word)
                }
            }
            (Operand::Off, _) => out.write_str("off"),
        }
    }

    fn tuples(&self, n: usize, out: &mut impl Write) -> fmt::Result {
        let tuples = self.inst.tuples(n);
        let (mut before, close) = if tuples.len() > 1 { ("[", "]") } else { ("", "") };
        for (first, size) in tuples {
            out.write_str(std::mem::replace(&mut before, ", "))?;
            registers(
                out,
                if code::AGPRS.contains(&first) { "a" } else { "v" },
                first as u16 % 256,
                size as u16,
            )?;
        }
        out.write_str(close)
    }
}

fn registers(out: &mut impl Write, prefix: &str, first: u16, count: u16) -> fmt::Result {
    out.write_str(prefix)?;
    if count == 1 {
        return decimal(out, first);
    }
    out.write_char('[')?;
    decimal(out, first)?;
    out.write_char(':')?;
    decimal(out, first + count - 1)?;
    out.write_char(']')
}

impl Special {
    pub fn name(self, is_pair: bool) -> &'static str {
        match self {
            Special::VccLo if is_pair => "vcc",
            Special::VccLo => "vcc_lo",
            Special::VccHi => "vcc_hi",
            Special::Null => "null",
            Special::M0 => "m0",
            Special::ExecLo if is_pair => "exec",
            Special::ExecLo => "exec_lo",
            Special::ExecHi => "exec_hi",
            Special::SharedBase => "src_shared_base",
            Special::SharedLimit => "src_shared_limit",
            Special::PrivateBase => "src_private_base",
            Special::PrivateLimit => "src_private_limit",
            Special::ExitingWave => "src_pops_exiting_wave_id",
            Special::Vccz => "src_vccz",
            Special::Execz => "src_execz",
            Special::Scc => "src_scc",
            Special::LdsDirect => "src_lds_direct",
        }
    }
}

impl InlineFloat {
    fn text(self, is_double: bool) -> &'static str {
        let inverse_two_pi = if is_double { "0.15915494309189532" } else { "0.15915494" };
        ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", inverse_two_pi][self as usize]
    }
}
