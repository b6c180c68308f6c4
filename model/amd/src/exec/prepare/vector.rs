//! Vector arithmetic, with its modifiers.

use super::Decoded;
use crate::exec::meanings;
use crate::exec::step::{Action, Compute, Destination, EXEC, Source};
use crate::isa::{Modifier, Role, Type};

impl Decoded {
    pub(super) fn vector(&self, name: &str) -> Option<Action> {
        Some(match name {
            "nop" | "pipeflush" => Action::Nothing,
            "swap_b32" | "swap_b16" => {
                let width = if name == "swap_b32" { 32 } else { 16 };
                let [a, b] = [0, 1].map(|n| self.source(n, width));
                let copy = |to: Source, from: Source| {
                    let result =
                        Destination { register: to.bytes()?.bytes.start / 4, start: to.start, width };
                    Some(Compute {
                        sources: [from, Source::NONE, Source::NONE],
                        result: Some(result),
                        ..self.compute(&format!("mov_b{width}"))?
                    })
                };
                Action::Pair(Box::new([copy(a?, b?)?, copy(b?, a?)?]))
            }
            "movrels_b32" | "movreld_b32" | "movrelsd_b32" if self.shuffle().is_none() => Action::Indexed {
                from: self.named("src0", 32)?,
                to: self.vgpr("vdst")?,
                index_from: name != "movreld_b32",
                index_to: name != "movrels_b32",
            },
            _ if name.starts_with("fma_mix") => Action::Vector(self.mixed(name)?),
            _ => match name.strip_prefix("pk_") {
                Some(each) => {
                    Action::Pair(Box::new([self.packed_half(each, false)?, self.packed_half(each, true)?]))
                }
                None if self.has_packed_modifiers() => return None,
                None => Action::Vector(self.compute(name)?),
            },
        })
    }

    /// Whether an operation on whole packed operands has modifiers that rearrange them.
    fn has_packed_modifiers(&self) -> bool {
        let modifiers = [Modifier::OpSel, Modifier::OpSelHi, Modifier::NegLo, Modifier::NegHi];
        self.inst.opcode.has(Modifier::NegLo)
            && !modifiers.into_iter().all(|modifier| self.inst.has_default(modifier))
    }

    pub(super) fn compute(&self, name: &str) -> Option<Compute> {
        let mut meaning = meanings::vector(name)?;
        let (mut clamp, omod) =
            (self.inst.modifier(Modifier::Clamp) != 0, self.inst.modifier(Modifier::Omod));
        if !meaning.result.float {
            // On a comparison a clamp only asks for signalling, and on a conversion it changes nothing.
            if std::mem::take(&mut clamp) && meaning.result.width > 0 && !name.starts_with("cvt_") {
                meaning = meanings::saturating(name)?;
            }
            (omod == 0).then_some(())?;
        }
        let mask = |writes: bool| {
            let mut specs = self.inst.opcode.operands().iter();
            specs.position(|spec| spec.ty == Type::Mask && (spec.role == Role::Write) == writes)
        };
        let flags_to = mask(true).and_then(|n| self.sgpr(self.inst.opcode.operands()[n].name));
        Some(Compute {
            sources: self
                .sources(meaning.sources.map(|kind| kind.width), |n, width| self.source(n, width))?,
            flags_from: if meaning.reads_flag {
                self.source(mask(false)?, self.mask_width())?
            } else {
                Source::NONE
            },
            result: if meaning.result.width > 0 {
                Some(self.destination(meaning.result.width)?)
            } else {
                None
            },
            flags_to: if name.starts_with("cmpx_") { Some(EXEC) } else { flags_to },
            scale: [None, Some(2.0), Some(4.0), Some(0.5)][omod as usize],
            clamp,
            shuffle: self.shuffle(),
            meaning,
        })
    }

    fn packed_half(&self, name: &str, is_high: bool) -> Option<Compute> {
        let compute = self.compute(name).filter(|compute| compute.meaning.result.width == 16)?;
        let (select, negate) =
            if is_high { (Modifier::OpSelHi, Modifier::NegHi) } else { (Modifier::OpSel, Modifier::NegLo) };
        let sources = self.sources(compute.meaning.sources.map(|kind| kind.width), |n, width| {
            let from_high =
                if self.inst.opcode.has(select) { self.inst.operand_has(n, select) } else { is_high };
            Some(Source {
                start: 16 * u32::from(from_high),
                neg: self.inst.operand_has(n, negate),
                ..self.source(n, width)?
            })
        })?;
        let result = Destination { start: 16 * u32::from(is_high), ..compute.result? };
        Some(Compute { sources, result: Some(result), ..compute })
    }

    /// An `f32` operation of which each source may be one half of a register.
    fn mixed(&self, name: &str) -> Option<Compute> {
        let compute = self.compute(name)?;
        let sources = self.sources([32; 3], |n, _| match self.inst.operand_has(n, Modifier::OpSelHi) {
            true => Some(Source { widen: true, ..self.source(n, 16)? }),
            false => Some(Source { place: self.place_as(n, Type::B32)?, ..self.source(n, 32)? }),
        })?;
        let result =
            Destination { start: if name.starts_with("fma_mixhi") { 16 } else { 0 }, ..compute.result? };
        Some(Compute { sources, result: Some(result), ..compute })
    }
}
