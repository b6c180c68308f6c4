//! Writing a loadable code object of version 5, with no linker.

use object::Endianness;
use object::elf::{self, FileFlags, ProgramFlags, SectionFlags, SectionType, SymbolInfo, SymbolOther};
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use wavecheck_amd::descriptor::{Descriptor, Setting};
use wavecheck_amd::object::Argument;
use wavecheck_amd::target::{Feature, Target};

use super::metadata::{ArgumentEntry, KernelEntry, Metadata};
use super::{NOTE_METADATA, NOTE_OWNER, OS_ABI_HSA, TRIPLE};

const METADATA_VERSION: [u32; 2] = [1, 2];
const PAGE: u64 = 0x1000;
const CODE_ALIGN: u64 = 256;
/// Instruction fetch runs up to three cache lines ahead, and must find `s_code_end` there.
const PREFETCH_BYTES: usize = 3 * 128;
pub(super) const CODE_END: u32 = 0xbf9f_0000;
pub(super) const NOP: u32 = 0xbf80_0000;
const SEGMENTS: u32 = 5;
/// The null symbol, the function and its descriptor.
const SYMBOLS: u32 = 3;
const DYNAMIC_TAGS: usize = 6;

/// A kernel as a back end leaves it.
#[derive(Clone, Copy, Debug)]
pub struct CompiledKernel<'a> {
    pub target: Target,
    pub name: &'a str,
    pub code: &'a [u8],
    /// From [`Descriptor::new`]. The entry offset and the size of the arguments are filled in here.
    pub descriptor: Descriptor,
    pub arguments: &'a [Argument],
    /// The most work items that a workgroup may have.
    pub max_group: u32,
    pub sgprs: u16,
    pub vgprs: u16,
}

/// The bytes of a code object that holds `kernel`. A zero byte in the name ends it.
pub fn write(kernel: &CompiledKernel<'_>) -> Vec<u8> {
    let name = kernel.name.split('\0').next().unwrap_or_default();
    let kernel = CompiledKernel { name, ..*kernel };
    let mut bytes = Vec::new();
    write_elf(&kernel, &format!("{name}.kd"), &mut bytes).expect("writing to memory cannot fail");
    bytes
}

/// The oldest that can name the target, since older runtimes load no newer one. Version 2 was ELF's ABI version 0.
pub(super) fn code_object_version(target: Target) -> u8 {
    if target.generic_version() == 0 { 5 } else { 6 }
}

/// The code is not written to be replayed after a page fault, and does not care about ECC.
fn features(target: Target) -> u32 {
    const XNACK_OFF: u32 = 0x200;
    const ANY_ECC: u32 = 0x400;
    let flag = |feature, bits| if target.has(feature) { bits } else { 0 };
    flag(Feature::Xnack, XNACK_OFF) | flag(Feature::SramEcc, ANY_ECC)
}

pub(super) fn argument_bytes(kernel: &CompiledKernel<'_>) -> u64 {
    kernel.arguments.iter().map(|argument| u64::from(argument.offset + argument.size)).max().unwrap_or(0)
}

pub(super) fn metadata(kernel: &CompiledKernel<'_>, symbol: &str) -> Metadata {
    let entry = KernelEntry {
        name: kernel.name.to_owned(),
        symbol: symbol.to_owned(),
        arguments: kernel.arguments.iter().map(ArgumentEntry::from).collect(),
        max_group: kernel.max_group,
        required_group: None,
        argument_bytes: argument_bytes(kernel),
        argument_align: 16,
        shared_bytes: kernel.descriptor.get(Setting::SHARED_BYTES),
        private_bytes: kernel.descriptor.get(Setting::PRIVATE_BYTES),
        lanes: kernel.descriptor.wave().lanes(),
        sgprs: kernel.sgprs,
        vgprs: kernel.vgprs,
    };
    let target =
        format!("{TRIPLE}{}{}", kernel.target, if turns_xnack_off(kernel.target) { ":xnack-" } else { "" });
    Metadata { kernels: vec![entry], printf: Vec::new(), target: Some(target), version: METADATA_VERSION }
}

fn note(kernel: &CompiledKernel<'_>, symbol: &str) -> Vec<u8> {
    let metadata = rmp_serde::to_vec_named(&metadata(kernel, symbol)).expect("the metadata is plain data");
    let header = [NOTE_OWNER.len() as u32 + 1, metadata.len() as u32, NOTE_METADATA.0].map(u32::to_le_bytes);
    let mut note = [header.as_flattened(), NOTE_OWNER, &[0, 0], &metadata].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

fn padded_code(target: Target, code: &[u8]) -> Vec<u8> {
    let padding = if target.has(Feature::CodeEnd) { CODE_END } else { NOP }.to_le_bytes().into_iter().cycle();
    code.iter().copied().chain(padding).take(code.len().next_multiple_of(128) + PREFETCH_BYTES).collect()
}

/// Bytes of the file. They are loaded at an address that equals their offset.
#[derive(Clone, Copy)]
struct Part {
    start: u64,
    size: u64,
    align: u64,
}

impl Part {
    fn reserve(writer: &mut Writer<'_>, size: usize, align: u64) -> Part {
        Part { start: writer.reserve(size as u64, align), size: size as u64, align }
    }

    fn write(self, writer: &mut Writer<'_>, bytes: &[u8]) {
        writer.pad_until(self.start);
        writer.write(bytes);
    }

    fn segment(self, p_type: elf::ProgramType, p_flags: ProgramFlags) -> ProgramHeader {
        let Part { start, size, align } = self;
        let p_align = if p_type == elf::PT_LOAD { PAGE } else { align };
        let (p_offset, p_vaddr, p_paddr) = (start, start, start);
        ProgramHeader { p_type, p_flags, p_offset, p_vaddr, p_paddr, p_filesz: size, p_memsz: size, p_align }
    }

    fn section(self, sh_name: u32, sh_type: SectionType, sh_flags: SectionFlags) -> SectionHeader {
        let Part { start, size: sh_size, align: sh_addralign } = self;
        let (sh_addr, sh_offset, sh_link, sh_info, sh_entsize) = (start, start, 0, 0, 0);
        SectionHeader {
            sh_name,
            sh_type,
            sh_flags,
            sh_addr,
            sh_offset,
            sh_size,
            sh_link,
            sh_info,
            sh_addralign,
            sh_entsize,
        }
    }
}

/// `object`'s writer takes two passes in the same order: one reserves room, and one fills it.
fn write_elf(kernel: &CompiledKernel<'_>, symbol: &str, bytes: &mut Vec<u8>) -> object::write::Result<()> {
    let (note_bytes, code) = (note(kernel, symbol), padded_code(kernel.target, kernel.code));
    let names = [kernel.name.as_bytes(), symbol.as_bytes()];
    let writer = &mut Writer::new(Endianness::Little, true, bytes);

    writer.reserve_file_header();
    writer.reserve_program_headers(SEGMENTS);
    let section_names = [".note", ".rodata", ".text"].map(|name| writer.add_section_name(name.as_bytes()));
    let [_, rodata_index, text_index] = section_names.map(|_| writer.reserve_section_index());
    writer.reserve_dynsym_section_index();
    writer.reserve_hash_section_index();
    writer.reserve_dynstr_section_index();
    writer.reserve_dynamic_section_index();
    writer.reserve_shstrtab_section_index();
    let name_ids = names.map(|name| {
        writer.reserve_dynamic_symbol_index();
        writer.add_dynamic_string(name)
    });
    let note = Part::reserve(writer, note_bytes.len(), 4);
    let rodata = Part::reserve(writer, Descriptor::BYTES, Descriptor::BYTES as u64);
    let (dynsym, hash, dynstr) =
        (writer.reserve_dynsym(), writer.reserve_hash(1, SYMBOLS), writer.reserve_dynstr()?);
    let read_only = Part { start: 0, size: writer.reserved_len(), align: PAGE };
    let text = Part { align: CODE_ALIGN, ..Part::reserve(writer, code.len(), PAGE) };
    writer.reserve_until(writer.reserved_len().next_multiple_of(PAGE));
    let start = writer.reserve_dynamic(DYNAMIC_TAGS);
    let dynamic = Part { start, size: writer.reserved_len() - start, align: 8 };
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&file_header(kernel.target))?;
    writer.write_align_program_headers();
    writer.write_program_header(&read_only.segment(elf::PT_LOAD, elf::PF_R));
    writer.write_program_header(&text.segment(elf::PT_LOAD, elf::PF_R | elf::PF_X));
    writer.write_program_header(&dynamic.segment(elf::PT_LOAD, elf::PF_R | elf::PF_W));
    writer.write_program_header(&dynamic.segment(elf::PT_DYNAMIC, elf::PF_R | elf::PF_W));
    writer.write_program_header(&note.segment(elf::PT_NOTE, elf::PF_R));
    note.write(writer, &note_bytes);
    let descriptor = kernel.descriptor.with(Setting::ARGUMENT_BYTES, argument_bytes(kernel));
    rodata.write(writer, &descriptor.with(Setting::ENTRY_OFFSET, text.start - rodata.start).0);
    let [function, variable] = name_ids.map(|id| writer.dynamic_string_offset(Some(id)));
    writer.write_null_dynamic_symbol();
    let body = Part { size: kernel.code.len() as u64, ..text };
    writer.write_dynamic_symbol(&exported(function, elf::STT_FUNC, text_index.0, body));
    writer.write_dynamic_symbol(&exported(variable, elf::STT_OBJECT, rodata_index.0, rodata));
    writer.write_hash(1, SYMBOLS, |index| Some(elf::hash(names[index.checked_sub(1)? as usize])));
    writer.write_dynstr();
    text.write(writer, &code);
    writer.pad_until(dynamic.start);
    write_dynamic(writer, dynsym, hash, dynstr)?;
    writer.write_shstrtab();

    let [note_name, rodata_name, text_name] = section_names.map(|id| writer.section_name_offset(Some(id)));
    writer.write_null_section_header();
    writer.write_section_header(&note.section(note_name, elf::SHT_NOTE, elf::SHF_ALLOC));
    writer.write_section_header(&rodata.section(rodata_name, elf::SHT_PROGBITS, elf::SHF_ALLOC));
    writer.write_section_header(&text.section(
        text_name,
        elf::SHT_PROGBITS,
        elf::SHF_ALLOC | elf::SHF_EXECINSTR,
    ));
    writer.write_dynsym_section_header(dynsym, 1);
    writer.write_hash_section_header(hash);
    writer.write_dynstr_section_header(dynstr);
    writer.write_dynamic_section_header(dynamic.start);
    writer.write_shstrtab_section_header();
    Ok(())
}

fn file_header(target: Target) -> FileHeader {
    FileHeader {
        os_abi: OS_ABI_HSA,
        abi_version: code_object_version(target) - 2,
        e_type: elf::ET_DYN,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: FileFlags(
            target.elf_machine() | features(target) | u32::from(target.generic_version()) << 24,
        ),
    }
}

fn exported(st_name: u32, kind: elf::SymbolType, section: u32, part: Part) -> Sym {
    Sym {
        section: Some(section),
        st_name,
        st_info: SymbolInfo::new(elf::STB_GLOBAL, kind),
        st_other: SymbolOther(elf::STV_PROTECTED.0),
        st_shndx: elf::SHN_UNDEF,
        st_value: part.start,
        st_size: part.size,
    }
}

fn write_dynamic(writer: &mut Writer<'_>, dynsym: u64, hash: u64, dynstr: u64) -> object::write::Result<()> {
    let tags: [_; DYNAMIC_TAGS] = [
        (elf::DT_SYMTAB, dynsym),
        (elf::DT_SYMENT, size_of::<elf::Sym64<Endianness>>() as u64),
        (elf::DT_STRTAB, dynstr),
        (elf::DT_STRSZ, writer.dynstr_len().into()),
        (elf::DT_HASH, hash),
        (elf::DT_NULL, 0),
    ];
    writer.write_align_dynamic();
    tags.into_iter().try_for_each(|(tag, value)| writer.write_dynamic(tag, value))
}

/// Whether what is written for `target` says that it must run without XNACK.
pub(crate) fn turns_xnack_off(target: Target) -> bool {
    target.has(Feature::Xnack)
}
