//! From a decoded instruction to a step.

mod cross;
mod elements;
mod matrix;
mod memory;
mod ordering;
mod parameters;
mod queues;
mod scalar;
mod steering;
mod vector;

use wavecheck_core::lanes::WaveSize;
use wavecheck_launch::Cause;

pub use self::steering::Steering;
use self::vector::pair;
use super::step::{
    Action, Destination, Rest, SCC, SCRATCH_APERTURE, SHARED_APERTURE, Scalar, Source, Step, Storage,
};
use crate::descriptor::{Descriptor, Setting};
use crate::function::{Function, Meaning, OutputModifiers, Width};
use crate::isa::{self, DecodeError, Inst, Modifier, Operand, Port, Role, Special, code};
use crate::object::CodeObject;
use crate::op::{Kind, Unit};
use crate::target::{Feature, Target};

pub fn decode_at(object: &CodeObject, wave: WaveSize, address: u64) -> Result<Inst, DecodeError> {
    let bytes = object.image.get(address as usize..object.code.end as usize).unwrap_or_default();
    isa::decode(object.target, wave, bytes)
}

pub fn text_at(object: &CodeObject, wave: WaveSize, address: u64) -> Option<String> {
    Some(decode_at(object, wave, address).ok()?.printed(object.target, wave).to_string())
}

pub fn step_at(object: &CodeObject, descriptor: &Descriptor, address: u64) -> Result<Step, Cause> {
    steered_step_at(object, descriptor, address, None)
}

pub(super) fn steered_step_at(
    object: &CodeObject,
    descriptor: &Descriptor,
    address: u64,
    steering: Option<Steering>,
) -> Result<Step, Cause> {
    let inst = decode_at(object, descriptor.wave(), address).map_err(|error| match error {
        DecodeError::Unknown(word) => {
            Cause::Unsupported(format!("the instruction that starts with {word:#010x}"))
        }
        DecodeError::CutShort => Cause::NoInstruction,
    })?;
    let (files, wave) = (descriptor.vector_files(object.target), descriptor.wave());
    let (next, unit) = (address + inst.size() as u64, inst.opcode.op.unit);
    let inst = steering.map_or(Ok(inst), |steering| steering.indexed(inst, wave))?;
    let decoded = Decoded {
        inst,
        target: object.target,
        wave,
        first_agpr: files[1].start,
        has_ecc: object.sram_ecc,
        is_in_cu_mode: object.target.has(Feature::WgpMode) && !descriptor.has(Setting::WGP_MODE),
        next,
    };
    // In one file, the VGPRs go on over the AGPRs. AMD's attention kernels rely on that.
    let vgprs = files[usize::from(object.target.has(Feature::UnifiedVgprs))].end;
    let given = [vgprs, files[1].len()];
    for (_, registers) in inst.all_registers(wave).filter(|(_, it)| it.start >= code::VGPRS.start) {
        let (file, last) =
            (usize::from(registers.start >= code::AGPRS.start), (registers.end as usize - 1) % 256);
        if last >= given[file] {
            return Err(Cause::NoSuchRegister {
                register: format!("{}{last}", ["v", "a"][file]),
                given: given[file],
            });
        }
    }
    let given = descriptor.sgprs(object.target);
    let sgprs = inst.all_registers(wave).map(|(_, it)| it.end as usize);
    if let Some(end) = sgprs.filter(|&end| end <= code::FLAT_SCRATCH as usize).find(|&end| end > given) {
        return Err(Cause::NoSuchRegister { register: format!("s{}", end - 1), given });
    }
    let action = decoded.steered(steering).ok_or_else(|| Cause::Unsupported(format!("`{}`", inst.opcode)))?;
    let (touches, issue) = decoded.in_queues();
    let step = Step { action, unit, next, touches, issue, ordering: decoded.ordering(object) };
    Ok(match steering {
        Some(Steering::Skipped) => {
            Step { action: Action::Nothing, touches: Default::default(), issue: None, ordering: None, ..step }
        }
        _ => step,
    })
}

/// Whether the model runs this instruction. A run may still meet a mode or a descriptor that it does not cover.
pub fn is_supported(inst: Inst, target: Target, wave: WaveSize) -> bool {
    !matches!(action_of(inst, target, wave, 0), None | Some(Action::Stop(Cause::Unsupported(_))))
}

/// What an instruction that ends at `next` does, for a static analysis. The AGPRs follow 256 VGPRs.
pub fn action_of(inst: Inst, target: Target, wave: WaveSize, next: u64) -> Option<Action> {
    Decoded { inst, target, wave, first_agpr: code::VGPRS.len(), has_ecc: true, is_in_cu_mode: false, next }
        .action()
}

fn scalar_move(to: Option<usize>, from: Source, width: Width) -> Action {
    let meaning = Meaning::of(Function::copy(width));
    let sources = [from, Source::NONE, Source::NONE];
    Action::Scalar(Scalar { meaning, sources, result: to, modifiers: OutputModifiers::NONE })
}

fn both(first: Action, second: Action) -> Action {
    Action::Both(Box::new([first, second]))
}

/// An instruction, and what its meaning depends on. Its methods give `None` for what the model lacks.
#[derive(Clone, Copy)]
struct Decoded {
    inst: Inst,
    target: Target,
    wave: WaveSize,
    /// The place of `a0` among the vector registers.
    first_agpr: usize,
    /// Memory may have error correction on.
    has_ecc: bool,
    /// The GPU could spread a workgroup over two compute units, and the kernel asks it not to.
    is_in_cu_mode: bool,
    next: u64,
}

impl Decoded {
    fn action(&self) -> Option<Action> {
        // These send an access to other memory, or have it report more.
        if [Modifier::Gds, Modifier::Tfe].into_iter().any(|it| self.inst.modifier(it) != 0) {
            return None;
        }
        let op = &self.inst.opcode.op;
        match op.kind {
            Kind::Nop | Kind::Hint => Some(Action::Nothing),
            Kind::Scalar(function) => self.scalar(function),
            Kind::SaveExec(function) => self.save_exec(function),
            Kind::WriteExec(function) => self.write_exec(function),
            Kind::Vector(Function::FloatDot(dot)) => self.float_dot(dot),
            Kind::Vector(function) => self.vector(function),
            Kind::MixedSignDot(function) => self.mixed_sign_dot(function),
            Kind::CompareToExec(function) => self.compare_to_exec(function),
            Kind::Packed(function) => pair([false, true].map(|is_high| self.packed_half(function, is_high))),
            Kind::PackedMove => self.packed_move(),
            Kind::Mixed(function, half) => self.mixed(function, half),
            Kind::Swap(mov) => self.swap(mov),
            Kind::Recode { recoding, count, sources } => self.recode(recoding, count.into(), sources.into()),
            Kind::Sliding(function) => self.sliding(function),
            Kind::Interpolate { function, is_first, has_halves } => {
                self.interpolate(function, is_first, has_halves)
            }
            Kind::Parameter(parameter) => self.parameter(parameter),
            Kind::Indexed { .. } | Kind::OtherIndexed => Some(self.relative()),
            Kind::Dual => pair(
                self.inst.halves()?.map(|inst| Decoded { inst, ..*self }.compute(inst.opcode.op.function()?)),
            ),
            Kind::Cross(cross) => self.cross(cross),
            Kind::Matrix(matrix) => self.matrix(matrix),
            Kind::Memory(access) if op.unit == Unit::ScalarMemory => self.scalar_access(access),
            Kind::Memory(access) => self.access(access),
            Kind::Clock => Some(self.clock()),
            Kind::Wait(_) => self.wait(),
            Kind::Control(control) => self.control(control),
            Kind::Setting(setting) => self.setting(setting),
            Kind::Arithmetic | Kind::MatrixScales | Kind::Other => None,
        }
    }

    fn mask_width(&self) -> u32 {
        self.wave.lanes() as u32
    }

    fn storage(&self, n: usize) -> Option<Storage> {
        self.storage_as(n, self.inst.opcode.operands()[n].ty)
    }

    /// `ty` says how a constant is read.
    fn storage_as(&self, n: usize, ty: isa::Type) -> Option<Storage> {
        let operand = self.inst.operand(n);
        Some(match operand {
            Operand::Vgpr(register) | Operand::VgprHigh(register) => Storage::Vector(register.into()),
            Operand::Agpr(register) => Storage::Vector(self.first_agpr + usize::from(register)),
            Operand::Special(Special::Null) | Operand::Off => Storage::Constant(0),
            Operand::Special(Special::SharedBase) => Storage::Constant(SHARED_APERTURE),
            Operand::Special(Special::PrivateBase) => Storage::Constant(SCRATCH_APERTURE),
            Operand::Special(Special::SharedLimit) => {
                Storage::Constant(SHARED_APERTURE | u64::from(u32::MAX))
            }
            Operand::Special(Special::PrivateLimit) => {
                Storage::Constant(SCRATCH_APERTURE | u64::from(u32::MAX))
            }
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
        let source = Source { start: self.start(n, width), abs, neg, ..Source::new(self.storage(n)?, width) };
        let select = [Modifier::Src0Sel, Modifier::Src1Sel].into_iter().zip([Port::Src0, Port::Src1]);
        let select = select
            .filter(|it| it.1 == self.inst.opcode.operands()[n].port)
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

    fn named(&self, port: Port, width: u32) -> Option<Source> {
        self.source(self.inst.opcode.position(port)?, width)
    }

    /// An operand, as wide as the table says. Nothing if there is none.
    fn whole(&self, port: Port) -> Option<Source> {
        let Some(n) = self.inst.opcode.position(port) else { return Some(Source::NONE) };
        self.source(n, self.inst.opcode.operands()[n].ty.bits(self.wave))
    }

    fn vgpr(&self, port: Port) -> Option<usize> {
        if let Storage::Vector(register) = self.storage(self.inst.opcode.position(port)?)? {
            Some(register)
        } else {
            None
        }
    }

    fn sgpr(&self, port: Port) -> Option<usize> {
        self.scalar_register(self.inst.opcode.position(port)?)
    }

    /// None for `null`.
    fn scalar_register(&self, n: usize) -> Option<usize> {
        if let Storage::Scalar(register) = self.storage(n)? { Some(register) } else { None }
    }

    fn destination(&self, width: u32) -> Option<Destination> {
        let (opcode, whole) = (self.inst.opcode, Destination::whole(self.vgpr(Port::Vdst)?));
        Some(match self.selected(Modifier::DstSel) {
            Some((start, width)) => {
                let rest =
                    [Rest::Zero, Rest::Sign, Rest::Kept][self.inst.modifier(Modifier::DstUnused) as usize];
                Destination { start, width, rest, ..whole }
            }
            None if width == 16 && !opcode.op.keeps_other_half(self.target) => whole,
            None => Destination { start: self.start(opcode.position(Port::Vdst)?, width), width, ..whole },
        })
    }

    /// The operands that an arithmetic operation takes: those that it reads, then the one it updates.
    fn inputs(&self) -> impl Iterator<Item = usize> {
        let with_role = |role: Role| {
            let specs = self.inst.opcode.operands().iter().enumerate();
            specs.filter(move |(_, spec)| spec.role == role && spec.ty != isa::Type::Mask).map(|(n, _)| n)
        };
        // The table does not show that `v_cvt_pkaccum_u8_f32` reads its result.
        let result = with_role(Role::Write).take(self.inst.opcode.op.updates_result.into());
        with_role(Role::Read).chain(with_role(Role::ReadWrite)).chain(result)
    }

    /// `source` makes each one from an operand's index and a width.
    fn sources(
        &self,
        meaning: &Meaning,
        source: impl Fn(usize, u32) -> Option<Source>,
    ) -> Option<[Source; 3]> {
        let mut inputs = self.inputs();
        let [a, b, c] = meaning
            .sources
            .map(|it| if it.width == 0 { Some(Source::NONE) } else { source(inputs.next()?, it.width) });
        Some([a?, b?, c?])
    }
}

#[cfg(test)]
mod tests;
