//! A function's contract, from its convention, its processor and what its MIR declares.

use std::ops::RangeInclusive;

use wavecheck_amd::machine::{
    Abi, Caller, DescriptorSource, RegisterFile, RegisterMask, Registers, ScratchSetup,
};
use wavecheck_core::lanes::WaveSize;

use super::inst::preserved_registers;
use crate::mir::body::Flags;
use crate::mir::frame::FRAME_POINTER;
use crate::mir::module::Function;
use crate::mir::pair::{Refusal, Side};
use crate::mir::register::Physical;

const RETURN_ADDRESS: Registers = Registers::new(RegisterFile::Sgpr, 30, 2);
const STACK_POINTER: Registers = Registers::new(RegisterFile::Sgpr, 32, 1);
/// Where a callee finds the scratch buffer's descriptor.
const DESCRIPTOR: Registers = Registers::new(RegisterFile::Sgpr, 0, 4);

/// What frames depend on, of any processor that llc has.
#[derive(Clone, Copy)]
pub(super) struct Processor {
    generation: u8,
    has_callee_saved_agprs: bool,
    /// The hardware sets up flat scratch, and there is no other kind.
    has_architected_scratch: bool,
}

impl Processor {
    pub(super) fn named(cpu: &str) -> Processor {
        let name = cpu.strip_prefix("gfx").unwrap_or(if cpu == "generic-hsa" { "700" } else { "600" });
        let major =
            name.split_once('-').map_or(name.get(..name.len().saturating_sub(2)), |(major, _)| Some(major));
        let has_callee_saved_agprs = ["90a", "94", "95", "9-4"].iter().any(|it| name.starts_with(it));
        let generation = major.and_then(|it| it.parse().ok()).unwrap_or(6);
        let has_architected_scratch = generation >= 11 || has_callee_saved_agprs && name != "90a";
        Processor { generation, has_callee_saved_agprs, has_architected_scratch }
    }

    /// The widths of the `offset` fields of MUBUF and of scratch instructions, from the ISA guides.
    fn immediates(self, is_buffer: bool) -> RangeInclusive<i64> {
        let bits = match (self.generation, is_buffer) {
            (12.., _) => 23,
            (10, false) => 11,
            _ => 12,
        };
        (if is_buffer { 0 } else { -(1 << bits) })..=(1 << bits) - 1
    }
}

/// What every callee gives back, whatever its convention.
pub(super) fn always_preserved(has_descriptor: bool) -> impl Iterator<Item = Registers> {
    let frame_pointer = Registers::new(RegisterFile::Sgpr, FRAME_POINTER, 1);
    [STACK_POINTER, frame_pointer, Registers::FLAT_SCRATCH]
        .into_iter()
        .chain(has_descriptor.then_some(DESCRIPTOR))
}

fn registers(name: Option<&str>) -> Option<Registers> {
    Physical::parse(name?.strip_prefix('$')?)?.tuple().map(Registers::from)
}

pub(super) fn read(before: &Function, after: &Function, processor: Processor) -> Result<Abi, Refusal> {
    let unsupported = |message| Refusal::unsupported(Side::Before, before, before.name, message);
    let wave =
        before.wave(after.wave(if processor.generation >= 10 { WaveSize::W32 } else { WaveSize::W64 }));
    let feature = |name| {
        before.attributes.features().rfind(|it| it.get(1..) == Some(name)).map(|it| it.starts_with('+'))
    };
    let has_flat_scratch = feature("architected-flat-scratch").unwrap_or(processor.has_architected_scratch)
        || processor.generation >= 9 && feature("enable-flat-scratch") == Some(true);
    let descriptor = match [before, after].map(|it| registers(it.info("scratchRSrcReg"))) {
        _ if has_flat_scratch => None,
        [Some(before), Some(after)]
            if [before, after]
                .iter()
                .all(|it| it.bytes == DESCRIPTOR.bytes && it.file == DESCRIPTOR.file) =>
        {
            Some([before, after])
        }
        [None, None] => None,
        _ => return Err(unsupported("this function's `scratchRSrcReg` is not four SGPRs in both files")),
    };
    let caller = if before.is_entry() {
        Caller::Hardware(scratch_setup(before, processor, has_flat_scratch))
    } else {
        let preserved = owed(before, after, processor)
            .ok_or_else(|| unsupported("this function's calling convention is not supported"))?;
        Caller::Function {
            preserved: preserved
                .iter()
                .chain(always_preserved(descriptor.is_some()))
                .chain([RETURN_ADDRESS])
                .collect(),
        }
    };
    let pointer = |key, usual| {
        registers(before.info(key)).map_or(Registers::new(RegisterFile::Sgpr, usual, 1), |it| it.dword(0))
    };
    Ok(Abi {
        wave,
        stack_pointer: pointer("stackPtrOffsetReg", STACK_POINTER.number()),
        frame_pointer: pointer("frameOffsetReg", FRAME_POINTER),
        has_flat_scratch,
        descriptor,
        immediates: processor.immediates(!has_flat_scratch),
        caller,
    })
}

fn owed(before: &Function, after: &Function, processor: Processor) -> Option<RegisterMask> {
    let preserved = before.owes()?;
    let preserved = preserved_registers(if processor.has_callee_saved_agprs {
        preserved.with_agprs()
    } else {
        preserved
    });
    let mut slots = after.field(&["stack"]).into_iter().flat_map(|field| field.records());
    if !before.attributes.may_skip_saving()
        || slots.any(|slot| slot.get("callee-saved-register").is_some_and(|it| !it.is_empty()))
    {
        return Some(preserved);
    }
    // Its callers are told what its own instructions write. A register that it saves all the same is listed as live-in.
    let results = before.body.operands.iter().filter(|it| it.has(Flags::DEF));
    let written: RegisterMask = results.filter_map(|it| it.tuple()).map(Registers::from).collect();
    let saved: RegisterMask = before
        .arguments()
        .chain(after.arguments())
        .chain(before.whole_wave_registers())
        .map(Registers::from)
        .collect();
    Some(preserved.iter().filter(|&it| !written.contains(it) || saved.contains(it)).collect())
}

fn scratch_setup(function: &Function, processor: Processor, has_flat_scratch: bool) -> ScratchSetup {
    let argument = |key| {
        registers(function.field(&["machineFunctionInfo", "argumentInfo", key])?.records().next()?.get("reg"))
    };
    let convention = function.attributes.convention.unwrap_or_default();
    let is_for = |system| function.triple.map(|triple| triple.split('-').any(|part| part == system));
    let table = (is_for("amdpal") == Some(true)).then(|| {
        // Merged shaders have eight system SGPRs first. Before gfx8 a scalar load counts its offset in dwords.
        let is_merged = processor.generation >= 9 && ["amdgpu_hs", "amdgpu_gs"].contains(&convention);
        let offset =
            if convention == "amdgpu_cs" { 16 >> if processor.generation < 8 { 2 } else { 0 } } else { 0 };
        let high =
            function.attributes.get("amdgpu-git-ptr-high").and_then(|text| match text.strip_prefix("0x") {
                Some(digits) => u32::from_str_radix(digits, 16).ok(),
                None => text.parse().ok(),
            });
        let low = Registers::new(RegisterFile::Sgpr, if is_merged { 8 } else { 0 }, 1);
        DescriptorSource::Table { low, high: high.filter(|&it| it != u32::MAX), offset }
    });
    let implicit = argument("implicitBufferPtr").map(match convention {
        "amdgpu_cs" | "amdgpu_kernel" => DescriptorSource::Preloaded,
        _ => DescriptorSource::Indirect,
    });
    let is_preloaded = ["amdhsa", "mesa3d"].into_iter().any(|system| is_for(system) != Some(false));
    let preloaded =
        argument("privateSegmentBuffer").filter(|_| is_preloaded).map(DescriptorSource::Preloaded);
    let wave_offset = argument("privateSegmentWaveByteOffset");
    let flat_scratch = match table {
        Some(table) => Some(table).filter(|_| has_flat_scratch && wave_offset.is_some()),
        None => argument("flatScratchInit").map(DescriptorSource::Preloaded),
    };
    ScratchSetup {
        wave_offset,
        descriptor: table.or(preloaded).or(implicit).unwrap_or(DescriptorSource::Relocated),
        flat_scratch,
        is_flat_scratch_a_pointer: processor.generation >= 9,
    }
}
