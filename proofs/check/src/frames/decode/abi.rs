//! A function's contract, from its convention, its processor and what its MIR declares.

use wavecheck_amd::banks::DWORD;
use wavecheck_amd::machine::{
    Convention, FRAME_POINTER, Flags, Function, LOW_VGPRS, Processor, ProcessorFeatures, System, Tuple,
};

use super::inst::preserved_registers;
use crate::frames::code::{
    Abi, Caller, DescriptorSource, RegisterFile, RegisterMask, Registers, ScratchSetup,
};
use crate::refusal::{Refusal, Side};

const RETURN_ADDRESS: Registers = Registers::new(RegisterFile::Sgpr, 30, 2);
const STACK_POINTER: Registers = Registers::new(RegisterFile::Sgpr, 32, 1);
/// Where a callee finds the scratch buffer's descriptor.
const DESCRIPTOR: Registers = Registers::new(RegisterFile::Sgpr, 0, 4);

/// Those that a chain function may owe the next.
const CHAIN_VGPRS: std::ops::Range<u16> = 8..LOW_VGPRS;

/// What every callee gives back, whatever its convention.
pub(super) fn always_preserved(has_descriptor: bool) -> impl Iterator<Item = Registers> {
    let frame_pointer = Registers::new(RegisterFile::Sgpr, FRAME_POINTER, 1);
    [STACK_POINTER, frame_pointer, Registers::FLAT_SCRATCH]
        .into_iter()
        .chain(has_descriptor.then_some(DESCRIPTOR))
}

pub(super) fn read(before: &Function, after: &Function, processor: Processor) -> Result<Abi, Refusal> {
    let unsupported = |message| Refusal::unsupported(Side::Before, before, before.name, message);
    let wave = before.wave().or_else(|| after.wave()).unwrap_or(processor.default_wave());
    let has_flat_scratch =
        before.abi.architected_flat_scratch.unwrap_or(processor.has(ProcessorFeatures::ARCHITECTED_SCRATCH))
            || processor.has(ProcessorFeatures::FLAT_SCRATCH) && before.abi.enables_flat_scratch;
    let descriptor = match [before, after].map(|it| it.reserved.scratch_descriptor.map(Registers::from)) {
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
    } else if let Convention::Chain { preserves } = before.abi.convention {
        let passed_on = |is_owed: bool| {
            CHAIN_VGPRS.filter(|_| is_owed).map(|it| Registers::new(RegisterFile::Vgpr, it, 1)).collect()
        };
        Caller::Chain {
            preserved: passed_on(preserves),
            preserved_inactive: passed_on(!before.abi.takes_whole_wave),
        }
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
    let pointer = |named: Option<Tuple>, usual| {
        named.map(Registers::from).map_or(Registers::new(RegisterFile::Sgpr, usual, 1), |it| it.dword(0))
    };
    Ok(Abi {
        wave,
        stack_pointer: pointer(before.reserved.stack_pointer, STACK_POINTER.number()),
        frame_pointer: pointer(before.reserved.frame_pointer, FRAME_POINTER),
        has_flat_scratch,
        descriptor,
        immediates: processor.immediate_offsets(!has_flat_scratch),
        caller,
        is_whole_wave: before.abi.convention == Convention::WholeWave,
        dynamic_stack_start: None,
    })
}

fn owed(before: &Function, after: &Function, processor: Processor) -> Option<RegisterMask> {
    let preserved = before.abi.owes?;
    let preserved = preserved_registers(if processor.has(ProcessorFeatures::CALLEE_SAVED_AGPRS) {
        preserved.with_agprs()
    } else {
        preserved
    });
    if !before.abi.may_skip_saving || after.frame.objects.iter().any(|it| it.saves_register) {
        return Some(preserved);
    }
    // Its callers are told what its own instructions write. A register that it saves all the same is listed as live-in.
    let results = before.body.operands.iter().filter(|it| it.has(Flags::DEF));
    let written: RegisterMask = results.filter_map(|it| it.tuple()).map(Registers::from).collect();
    let saved: RegisterMask = before
        .arguments()
        .chain(after.arguments())
        .chain(before.reserved.whole_wave.iter().copied())
        .map(Registers::from)
        .collect();
    Some(preserved.iter().filter(|&it| !written.contains(it) || saved.contains(it)).collect())
}

fn scratch_setup(function: &Function, processor: Processor, has_flat_scratch: bool) -> ScratchSetup {
    let (abi, arguments) = (&function.abi, function.abi.scratch_arguments);
    let table = (abi.system == Some(System::Pal)).then(|| {
        // Merged shaders have eight system SGPRs first.
        let is_merged =
            processor.has(ProcessorFeatures::MERGED_SHADERS) && abi.convention == Convention::MergeableShader;
        let unit = if processor.has(ProcessorFeatures::DWORD_OFFSETS) { DWORD } else { 1 };
        let offset = if abi.convention == Convention::ComputeShader { 16 / u32::from(unit) } else { 0 };
        let low = Registers::new(RegisterFile::Sgpr, if is_merged { 8 } else { 0 }, 1);
        DescriptorSource::Table { low, high: abi.table_address_high, offset }
    });
    let implicit = arguments.implicit_buffer.map(Registers::from).map(match abi.convention {
        Convention::ComputeShader | Convention::Kernel => DescriptorSource::Preloaded,
        _ => DescriptorSource::Indirect,
    });
    let is_preloaded = matches!(abi.system, None | Some(System::Hsa | System::Mesa));
    let preloaded =
        arguments.descriptor.filter(|_| is_preloaded).map(|it| DescriptorSource::Preloaded(it.into()));
    let wave_offset = arguments.wave_offset.map(Registers::from);
    let flat_scratch = match table {
        Some(table) => Some(table).filter(|_| has_flat_scratch && wave_offset.is_some()),
        None => arguments.flat_scratch_init.map(|it| DescriptorSource::Preloaded(it.into())),
    };
    ScratchSetup {
        wave_offset,
        descriptor: table.or(preloaded).or(implicit).unwrap_or(DescriptorSource::Relocated),
        flat_scratch,
        is_flat_scratch_a_pointer: processor.has(ProcessorFeatures::FLAT_SCRATCH),
    }
}
