//! Writing a zebin.

use object::elf::{self, SectionType};
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};
use wavecheck_xe::object::Kernel;
use wavecheck_xe::target::Target;

use super::info::{Binding, Environment, Info, KernelInfo, Payload, ThreadMemory};
use super::{
    CODE_PREFIX, INFO_SECTION, INFO_TYPE, MACHINE, NOTE_OWNER, NOTE_PRODUCT, NOTE_SECTION, PRODUCTS,
};

const INFO_VERSION: &str = "1.20";
const ABI_VERSION: u8 = 1;
/// Where the header has the ABI's version, and the machine.
const ABI_VERSION_AT: usize = 8;
const MACHINE_AT: usize = 18;
/// Instruction fetch runs ahead of the last instruction.
const PREFETCH_BYTES: usize = 128;

/// The bytes of a zebin that holds `kernel`, whose arguments are all buffers in the binding table and which
/// has no payload.
pub fn write(target: Target, kernel: &Kernel) -> Vec<u8> {
    // The library knows no Intel GPU, so the header is put right afterwards.
    let mut file = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let mut add = |name: &str, kind, sh_type: SectionType, data: Vec<u8>, align| {
        let id = file.add_section(Vec::new(), name.into(), kind);
        file.set_section_data(id, data, align);
        if kind != SectionKind::Text {
            file.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags: elf::SectionFlags(0) };
        }
        id
    };
    let padded = [&kernel.code[..], &[0; PREFETCH_BYTES]].concat();
    let code =
        add(&format!("{CODE_PREFIX}{}", kernel.name), SectionKind::Text, elf::SHT_PROGBITS, padded, 16);
    let text = serde_norway::to_string(&info(kernel)).expect("these types all have a form in YAML");
    add(INFO_SECTION, SectionKind::Other, INFO_TYPE, format!("---\n{text}...\n").into_bytes(), 1);
    add(NOTE_SECTION, SectionKind::Note, elf::SHT_NOTE, product_note(target), 4);
    file.add_symbol(Symbol {
        name: kernel.name.clone().into_bytes(),
        value: 0,
        size: kernel.code.len() as u64,
        kind: SymbolKind::Text,
        scope: SymbolScope::Compilation,
        weak: false,
        section: SymbolSection::Section(code),
        flags: SymbolFlags::None,
    });
    let mut bytes = file.write().expect("writing to memory cannot fail");
    bytes[ABI_VERSION_AT] = ABI_VERSION;
    bytes[MACHINE_AT..][..2].copy_from_slice(&MACHINE.0.to_le_bytes());
    bytes
}

fn product_note(target: Target) -> Vec<u8> {
    let product = PRODUCTS.iter().find(|it| it.1 == target).map_or(0, |it| it.0);
    let header = [NOTE_OWNER.len() as u32 + 1, 4, NOTE_PRODUCT.0].map(u32::to_le_bytes);
    [header.as_flattened(), NOTE_OWNER, &[0], &product.to_le_bytes()].concat()
}

fn info(kernel: &Kernel) -> Info {
    let surface = |&(_, arg_index): &(u8, usize)| Payload {
        arg_type: "arg_bypointer".into(),
        arg_index,
        addrmode: "stateful".into(),
        addrspace: "global".into(),
        access_type: "readwrite".into(),
        ..Payload::default()
    };
    let scratch = ThreadMemory {
        r#type: "scratch".into(),
        usage: "spill_fill_space".into(),
        size: kernel.scratch_bytes,
        is_simt_thread: false,
    };
    let entry = KernelInfo {
        name: kernel.name.clone(),
        execution_env: Environment {
            grf_count: kernel.registers,
            simd_size: kernel.simd.lanes(),
            slm_size: kernel.shared_bytes,
            required_work_group_size: kernel.required_group,
        },
        payload_arguments: kernel.bindings.iter().map(surface).collect(),
        binding_table_indices: kernel
            .bindings
            .iter()
            .map(|&(bti_value, arg_index)| Binding { bti_value, arg_index })
            .collect(),
        per_thread_memory_buffers: (scratch.size > 0).then_some(scratch).into_iter().collect(),
        ..KernelInfo::default()
    };
    Info { version: INFO_VERSION.into(), kernels: vec![entry], ..Info::default() }
}
