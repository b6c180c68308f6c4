//! Writing a zebin.

use object::elf::{self, SectionType};
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};
use wavecheck_xe::object::Kernel;
use wavecheck_xe::target::Target;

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
/// has no payload. Its name is made of letters, digits and `_`.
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
    add(INFO_SECTION, SectionKind::Other, INFO_TYPE, info(kernel).into_bytes(), 1);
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

/// Intel's runtime reads only a part of YAML, in which a list must be indented under its key.
fn info(kernel: &Kernel) -> String {
    let Kernel { name, registers, simd, shared_bytes, scratch_bytes, .. } = kernel;
    let mut lines = vec![
        format!("---\nversion: '{INFO_VERSION}'\nkernels:\n  - name: {name}\n    execution_env:"),
        format!("      grf_count: {registers}\n      simd_size: {simd}\n      slm_size: {shared_bytes}"),
    ];
    lines.extend(
        kernel.required_group.map(|[x, y, z]| format!("      required_work_group_size: [ {x}, {y}, {z} ]")),
    );
    let mut list = |key: &str, entries: Vec<Vec<String>>| {
        lines.extend((!entries.is_empty()).then(|| format!("    {key}:")));
        lines.extend(entries.iter().map(|fields| format!("      - {}", fields.join("\n        "))));
    };
    let with = |fixed: &[&str], own: String| fixed.iter().map(|&it| it.to_owned()).chain([own]).collect();
    let surface = [
        "arg_type: arg_bypointer",
        "offset: 0",
        "size: 0",
        "addrmode: stateful",
        "addrspace: global",
        "access_type: readwrite",
    ];
    let bindings = kernel.bindings.iter();
    list(
        "payload_arguments",
        bindings.clone().map(|(_, at)| with(&surface, format!("arg_index: {at}"))).collect(),
    );
    list(
        "binding_table_indices",
        bindings.map(|(index, at)| vec![format!("bti_value: {index}"), format!("arg_index: {at}")]).collect(),
    );
    let scratch = (*scratch_bytes > 0)
        .then(|| with(&["type: scratch", "usage: spill_fill_space"], format!("size: {scratch_bytes}")));
    list("per_thread_memory_buffers", scratch.into_iter().collect());
    lines.join("\n") + "\n...\n"
}
