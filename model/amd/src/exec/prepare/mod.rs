//! From a decoded instruction to a step.

mod cross;
mod matrix;
mod memory;
mod queues;
mod scalar;
mod vector;

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::launch::Cause;

use super::step::{Action, Destination, Rest, SCC, SCRATCH_APERTURE, SHARED_APERTURE, Source, Step, Storage};
use crate::descriptor::Descriptor;
use crate::isa::{self, DecodeError, Inst, Modifier, Operand, Role, Special, code};
use crate::object::CodeObject;
use crate::target::Target;

pub fn decode_at(object: &CodeObject, wave: WaveSize, address: u64) -> Result<Inst, DecodeError> {
    let bytes = object.image.get(address as usize..object.code.end as usize).unwrap_or_default();
    isa::decode(object.target, wave, bytes)
}

pub fn text_at(object: &CodeObject, wave: WaveSize, address: u64) -> Option<String> {
    Some(decode_at(object, wave, address).ok()?.printed(object.target, wave).to_string())
}

pub fn step_at(object: &CodeObject, descriptor: &Descriptor, address: u64) -> Result<Step, Cause> {
    let inst = decode_at(object, descriptor.wave(), address).map_err(|error| match error {
        DecodeError::Unknown(word) => {
            Cause::Unsupported(format!("the instruction that starts with {word:#010x}"))
        }
        DecodeError::CutShort => Cause::NoInstruction,
    })?;
    let (files, wave) = (descriptor.vector_files(object.target), descriptor.wave());
    let next = address + inst.size() as u64;
    let decoded = Decoded { inst, target: object.target, wave, first_agpr: files[1].start, next };
    for (_, registers) in inst.all_registers(wave).filter(|(_, it)| it.start >= code::VGPRS.start) {
        let (file, last) =
            (usize::from(registers.start >= code::AGPRS.start), (registers.end as usize - 1) % 256);
        if last >= files[file].len() {
            return Err(Cause::NoSuchRegister {
                register: format!("{}{last}", ["v", "a"][file]),
                given: files[file].len(),
            });
        }
    }
    let action = decoded.action().ok_or_else(|| Cause::Unsupported(format!("`{}`", inst.opcode)))?;
    let (touches, issue) = decoded.in_queues();
    Ok(Step { action, next, touches, issue })
}

/// An instruction, and what its meaning depends on. Its methods give `None` for what the model lacks.
#[derive(Clone, Copy)]
struct Decoded {
    inst: Inst,
    target: Target,
    wave: WaveSize,
    /// The place of `a0` among the vector registers.
    first_agpr: usize,
    next: u64,
}

impl Decoded {
    fn action(&self) -> Option<Action> {
        if let Some(halves) = self.inst.halves() {
            let [x, y] = halves
                .map(|inst| Decoded { inst, ..*self }.compute(inst.opcode.operation.strip_prefix("v_")?));
            return Some(Action::Pair(Box::new([x?, y?])));
        }
        match self.inst.opcode.operation.split_once('_')? {
            ("s", name) => self.scalar(name),
            ("v", name) if name.starts_with("mfma_") || name.starts_with("wmma_") => self.matrix(name),
            ("v", name) if let Some(name) = name.strip_prefix("s_") => self.scalar_function(name),
            ("v", name) => self.cross(name).or_else(|| self.vector(name)),
            ("ds", name) if self.inst.modifier(Modifier::Gds) == 0 => {
                self.through_shared(name).or_else(|| self.shared(name))
            }
            (segment, name) => self.memory(segment, name),
        }
    }

    fn mask_width(&self) -> u32 {
        self.wave.lanes() as u32
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.inst.opcode.position(name)
    }

    fn place(&self, n: usize) -> Option<Storage> {
        self.place_as(n, self.inst.opcode.operands()[n].ty)
    }

    /// `ty` says how a constant is read.
    fn place_as(&self, n: usize, ty: isa::Type) -> Option<Storage> {
        let operand = self.inst.operand(n);
        Some(match operand {
            Operand::Vgpr(register) | Operand::VgprHigh(register) => Storage::Vector(register.into()),
            Operand::Agpr(register) => Storage::Vector(self.first_agpr + usize::from(register)),
            Operand::Special(Special::Null) | Operand::Off => Storage::Constant(0),
            Operand::Special(Special::SharedBase) => Storage::Constant(SHARED_APERTURE),
            Operand::Special(Special::PrivateBase) => Storage::Constant(SCRATCH_APERTURE),
            Operand::Special(Special::Scc) => Storage::Scalar(SCC),
            Operand::Special(special) if special as u32 >= code::INTS.start => return None,
            Operand::Sgpr(_) | Operand::Ttmp(_) | Operand::Special(_) => {
                Storage::Scalar(operand.code()? as usize)
            }
            constant => Storage::Constant(constant.bits(ty, self.wave)?),
        })
    }

    /// The first bit of a 16-bit operand in its register.
    fn start(&self, n: usize, width: u32) -> u32 {
        let is_high =
            matches!(self.inst.operand(n), Operand::VgprHigh(_)) || self.inst.operand_has(n, Modifier::OpSel);
        if width == 16 && is_high { 16 } else { 0 }
    }

    /// Operand `n`, read as `width` bits.
    fn source(&self, n: usize, width: u32) -> Option<Source> {
        let [abs, neg] = [Modifier::Abs, Modifier::Neg].map(|modifier| self.inst.operand_has(n, modifier));
        let source = Source { start: self.start(n, width), abs, neg, ..Source::new(self.place(n)?, width) };
        let select = [Modifier::Src0Sel, Modifier::Src1Sel].into_iter().zip(["src0", "src1"]);
        let select = select
            .filter(|it| it.1 == self.inst.opcode.operands()[n].name)
            .find_map(|it| self.selected(it.0));
        let is_signed = self.inst.operand_has(n, Modifier::Sext);
        Some(select.map_or(source, |(start, width)| Source {
            start,
            part: Some((width as u8, is_signed)),
            ..source
        }))
    }

    /// The first bit and the width of the byte or half that SDWA picks, if it picks one.
    fn selected(&self, modifier: Modifier) -> Option<(u32, u32)> {
        match self.inst.modifier(modifier) as u32 {
            _ if !self.inst.opcode.has(modifier) => None,
            byte @ 0..4 => Some((8 * byte, 8)),
            half @ 4..6 => Some((16 * (half - 4), 16)),
            _ => None,
        }
    }

    fn named(&self, name: &str, width: u32) -> Option<Source> {
        self.source(self.position(name)?, width)
    }

    /// The operand called `name`, as wide as the table says. Nothing if there is none.
    fn whole(&self, name: &str) -> Option<Source> {
        self.position(name)
            .map_or(Some(Source::NONE), |n| self.source(n, self.inst.opcode.operands()[n].ty.bits(self.wave)))
    }

    fn vgpr(&self, name: &str) -> Option<usize> {
        if let Storage::Vector(register) = self.place(self.position(name)?)? { Some(register) } else { None }
    }

    /// The scalar register that the operand called `name` is, unless it is `null`.
    fn sgpr(&self, name: &str) -> Option<usize> {
        if let Storage::Scalar(register) = self.place(self.position(name)?)? { Some(register) } else { None }
    }

    fn destination(&self, width: u32) -> Option<Destination> {
        let (opcode, whole) = (self.inst.opcode, Destination::whole(self.vgpr("vdst")?));
        // Before RDNA, only operations that can pick a half or that accumulate leave the other half alone.
        let clears = || {
            let is_fused = ["mac_", "madak", "madmk"].iter().any(|it| opcode.operation.contains(it));
            opcode.has(Modifier::DstSel)
                || !(self.target.family().is_rdna() || opcode.has(Modifier::OpSel) || is_fused)
        };
        Some(match self.selected(Modifier::DstSel) {
            Some((start, width)) => {
                let rest =
                    [Rest::Zero, Rest::Sign, Rest::Kept][self.inst.modifier(Modifier::DstUnused) as usize];
                Destination { start, width, rest, ..whole }
            }
            None if width == 16 && clears() => whole,
            None => Destination { start: self.start(self.position("vdst")?, width), width, ..whole },
        })
    }

    /// The operands that an arithmetic operation takes: those that it reads, then the one it updates.
    fn inputs(&self) -> impl Iterator<Item = usize> {
        let with_role = |role: Role| {
            let specs = self.inst.opcode.operands().iter().enumerate();
            specs.filter(move |(_, spec)| spec.role == role && spec.ty != isa::Type::Mask).map(|(n, _)| n)
        };
        with_role(Role::Read).chain(with_role(Role::ReadWrite))
    }

    /// `source` makes each one from an operand's index and a width.
    fn sources(
        &self,
        widths: [u32; 3],
        source: impl Fn(usize, u32) -> Option<Source>,
    ) -> Option<[Source; 3]> {
        let mut inputs = self.inputs();
        let [a, b, c] =
            widths.map(|width| if width == 0 { Some(Source::NONE) } else { source(inputs.next()?, width) });
        Some([a?, b?, c?])
    }
}
