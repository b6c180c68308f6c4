//! Vector arithmetic, with its modifiers.

use super::Decoded;
use crate::exec::meanings;
use crate::exec::step::{Action, Compute, Destination, EXEC, Scalar, Source, Storage};
use crate::isa::{Modifier, Role, Type};

impl Decoded {
    pub(super) fn vector(&self, name: &str) -> Option<Action> {
        Some(match name {
            "nop" | "pipeflush" => Action::Nothing,
            "swap_b32" | "swap_b16" => {
                let width = if name == "swap_b32" { 32 } else { 16 };
                let [a, b] = [0, 1].map(|n| self.source(n, width));
                let copy = |to: Source, from: Source| {
                    let result = Destination {
                        start: to.start,
                        width,
                        ..Destination::whole(to.bytes()?.bytes.start / 4)
                    };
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
            "pk_mov_b32" => {
                let half = |n: usize| {
                    let result = Some(Destination::whole(self.vgpr("vdst")? + n));
                    let from =
                        self.packed_source(1 + n, 32, self.inst.operand_has(1 + n, Modifier::OpSel))?;
                    Some(Compute {
                        sources: [from, Source::NONE, Source::NONE],
                        result,
                        ..self.compute("mov_b32")?
                    })
                };
                Action::Pair(Box::new([half(0)?, half(1)?]))
            }
            _ if name.contains("_mix") => Action::Vector(self.mixed(name)?),
            // Before RDNA, such a comparison writes a mask as well as exec.
            _ if name.starts_with("cmpx_") && !self.target.family().is_rdna() => {
                let (compare, exec) =
                    (self.compute(&name.replacen('x', "", 1))?, Source::new(Storage::Scalar(EXEC), 64));
                let copy = Scalar {
                    meaning: meanings::scalar("mov_b64")?,
                    sources: [exec, Source::NONE, Source::NONE],
                    result: compare.flags_to,
                };
                Action::Both(Box::new([
                    Action::Vector(Compute { flags_to: Some(EXEC), ..compare }),
                    Action::Scalar(copy),
                ]))
            }
            _ => match name.strip_prefix("pk_") {
                Some(each) => {
                    Action::Pair(Box::new([self.packed_half(each, false)?, self.packed_half(each, true)?]))
                }
                None if self.has_packed_modifiers() && !name.contains("_iu") => return None,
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
        let mut meaning = match name {
            "bitop3_b32" | "bitop3_b16" => {
                meanings::of_truth_table(self.inst.modifier(Modifier::Bitop3) as u8, name.ends_with("16"))
            }
            "dot4_i32_iu8" | "dot8_i32_iu4" => meanings::dot_product(
                name.ends_with('8'),
                [1, 2].map(|n| self.inst.operand_has(n, Modifier::NegLo)),
            ),
            _ => meanings::vector(name)?,
        };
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
        let compute = self.compute(name).filter(|compute| compute.meaning.result.width <= 32)?;
        let (select, negate) =
            if is_high { (Modifier::OpSelHi, Modifier::NegHi) } else { (Modifier::OpSel, Modifier::NegLo) };
        let sources = self.sources(compute.meaning.sources.map(|kind| kind.width), |n, width| {
            let from_high =
                if self.inst.opcode.has(select) { self.inst.operand_has(n, select) } else { is_high };
            Some(Source { neg: self.inst.operand_has(n, negate), ..self.packed_source(n, width, from_high)? })
        })?;
        let (whole, width) = (compute.result?, compute.meaning.result.width);
        let result = match width {
            32 => Destination::whole(whole.register + usize::from(is_high)),
            _ => Destination { start: 16 * u32::from(is_high), width, ..whole },
        };
        Some(Compute { sources, result: Some(result), ..compute })
    }

    /// One half of operand `n`, which has two values of `width` bits.
    fn packed_source(&self, n: usize, width: u32, is_high: bool) -> Option<Source> {
        let source = self.source(n, width)?;
        let place = match source.storage {
            _ if width == 16 => return Some(Source { start: 16 * u32::from(is_high), ..source }),
            place if !is_high => place,
            Storage::Vector(register) => Storage::Vector(register + 1),
            Storage::Scalar(register) => Storage::Scalar(register + 1),
            Storage::Constant(bits) => Storage::Constant(bits >> 32),
        };
        Some(Source { storage: place, ..source })
    }

    /// An `f32` operation of which each source may be one half of a register.
    fn mixed(&self, name: &str) -> Option<Compute> {
        let compute = self.compute(name)?;
        let sources = self.sources([32; 3], |n, _| match self.inst.operand_has(n, Modifier::OpSelHi) {
            true => Some(Source { widen: true, ..self.source(n, 16)? }),
            false => Some(Source { storage: self.place_as(n, Type::B32)?, ..self.source(n, 32)? }),
        })?;
        let result = Destination { start: if name.contains("mixhi") { 16 } else { 0 }, ..compute.result? };
        Some(Compute { sources, result: Some(result), ..compute })
    }
}
