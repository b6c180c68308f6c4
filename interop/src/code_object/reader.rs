//! Loading a code object.

use std::fmt::Display;
use std::io::Cursor;
use std::ops::Range;

use object::elf::{self, FileHeader64, ProgramHeader64, RelocationType};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, SymbolIndex};
use rustc_hash::FxHashMap;
use wavecheck_amd::descriptor::{Descriptor, Setting};
use wavecheck_amd::object::{Argument, CodeObject, Kernel, Relocation};
use wavecheck_amd::target::Feature;

use super::metadata::{KernelEntry, Metadata};
use super::{MAX_ARGUMENT_BYTES, MAX_IMAGE_BYTES, NOTE_METADATA, NOTE_OWNER, OS_ABI_HSA};

type Header = FileHeader64<LE>;

const RELOCATION_ABS64: RelocationType = RelocationType(3);
const RELOCATION_RELATIVE64: RelocationType = RelocationType(13);
/// The header's ABI version is 1 for version 3 of the format, and counts on from there.
const ABI_VERSIONS: Range<u8> = 1..5;

/// Why a code object could not be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("at byte {offset:#x}: {cause}")]
    Malformed { offset: u64, cause: String },
    /// The file may be right, but needs something that is not modelled.
    #[error("{0}")]
    Unsupported(String),
    /// By its `EF_AMDGPU_MACH`.
    #[error("there is no model of its GPU, which has the number {0:#x} in the ELF header")]
    UnknownGpu(u8),
    /// An entry of a bundle or an archive, whose other entries may be sound.
    #[error("this is damaged: {0}")]
    Damaged(String),
}

pub(crate) fn malformed(offset: u64, cause: impl Display) -> ReadError {
    ReadError::Malformed { offset, cause: cause.to_string() }
}

pub(super) fn without_sections() -> ReadError {
    ReadError::Unsupported("a code object without section headers cannot be read".into())
}

/// Loads a linked code object. It needs its dynamic symbols only, so it may be stripped.
pub fn read(bytes: &[u8]) -> Result<CodeObject, ReadError> {
    let file = File::open(bytes)?;
    let (metadata, note) = file.metadata()?;
    let symbols = file.symbols()?;
    let target = super::target_id(bytes)?.0;
    let mut object = CodeObject {
        target,
        sram_ecc: target.has(Feature::SramEcc) && !file.turns_sram_ecc_off(),
        image: file.image()?,
        code: file.extent(|segment| segment.p_flags(LE).0 & elf::PF_X.0 != 0),
        writable: file.extent(|segment| segment.p_flags(LE).0 & elf::PF_W.0 != 0),
        relocations: Vec::new(),
        functions: symbols.functions,
        variables: symbols.exported,
        printf_formats: metadata.printf,
        kernels: Vec::new(),
    };
    object.variables.retain(|(_, place)| object.writable.contains(&place.start));
    object.relocations = file.relocations(object.image.len() as u64)?;
    for entry in metadata.kernels {
        let name = entry.name.clone();
        let kernel = kernel(entry, &symbols.addresses, &object);
        object.kernels.push(kernel.map_err(|cause| malformed(note, format!("kernel {name:?} {cause}")))?);
    }
    Ok(object)
}

pub(super) fn kernel(
    entry: KernelEntry,
    addresses: &FxHashMap<&[u8], u64>,
    object: &CodeObject,
) -> Result<Kernel, String> {
    let address = *addresses.get(entry.symbol.as_bytes()).ok_or("has no symbol for its descriptor")?;
    let bytes = object.image.get(address as usize..).and_then(<[u8]>::first_chunk);
    let descriptor = Descriptor(*bytes.ok_or("has its descriptor outside the segments")?);
    let start = address.wrapping_add(descriptor.get(Setting::ENTRY_OFFSET));
    if !object.code.contains(&start) || start % 4 != 0 {
        return Err(format!("starts at {start:#x}, where there is no instruction"));
    }
    if entry.lanes != descriptor.wave().lanes() {
        return Err(format!("has {} lanes, but its descriptor says {}", entry.lanes, descriptor.wave()));
    }
    let arguments: Vec<Argument> = entry.arguments.into_iter().map(Argument::from).collect();
    // Hand-written metadata may list arguments past the size that it gives, so a launch makes room for them all.
    let ends = arguments.iter().map(|argument| u64::from(argument.offset) + u64::from(argument.size));
    if ends
        .chain([entry.argument_bytes, descriptor.get(Setting::ARGUMENT_BYTES)])
        .any(|end| end > MAX_ARGUMENT_BYTES)
    {
        return Err(format!("has more than {MAX_ARGUMENT_BYTES} bytes of arguments"));
    }
    let KernelEntry { name, max_group, required_group, .. } = entry;
    let required_group = required_group.filter(|group| *group != [0; 3]);
    Ok(Kernel { name, entry: start, descriptor, arguments, max_group, required_group })
}

#[derive(Default)]
struct Symbols<'a> {
    addresses: FxHashMap<&'a [u8], u64>,
    functions: Vec<Range<u64>>,
    /// The data that the host can name.
    exported: Vec<(String, Range<u64>)>,
}

struct File<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    segments: &'a [ProgramHeader64<LE>],
    sections: SectionTable<'a, Header>,
}

impl<'a> File<'a> {
    fn open(bytes: &'a [u8]) -> Result<File<'a>, ReadError> {
        let header = Header::parse(bytes).ok().filter(|header| header.is_little_endian());
        let header = header.ok_or_else(|| malformed(0, "this is not a 64-bit little-endian ELF file"))?;
        if header.e_machine(LE) != elf::EM_AMDGPU {
            return Err(malformed(18, "this ELF file is not for an AMD GPU"));
        }
        if header.e_type(LE) != elf::ET_DYN {
            return Err(malformed(16, "this object is not linked; link it with `ld.lld -shared`"));
        }
        if header.e_ident.os_abi != OS_ABI_HSA || !ABI_VERSIONS.contains(&header.e_ident.abi_version) {
            return Err(ReadError::Unsupported(
                "only HSA code objects of versions 3 to 6 can be loaded".into(),
            ));
        }
        let segments = header.program_headers(LE, bytes).map_err(|e| malformed(header.e_phoff(LE), e))?;
        let sections = header.sections(LE, bytes).map_err(|e| malformed(header.e_shoff(LE), e))?;
        if sections.is_empty() {
            return Err(without_sections());
        }
        Ok(File { bytes, header, segments, sections })
    }

    /// Code object version 3 has one bit for "on". Later ones have two, for "either", "off" and "on".
    fn turns_sram_ecc_off(&self) -> bool {
        let flags = self.header.e_flags.get(LE).0;
        match self.header.e_ident.abi_version {
            1 => flags & 0x200 == 0,
            _ => flags & 0xc00 == 0x800,
        }
    }

    /// Where `part`, which was read from the file, lies in it.
    fn offset_of<T: ?Sized>(&self, part: &T) -> u64 {
        std::ptr::from_ref(part).addr().saturating_sub(self.bytes.as_ptr().addr()) as u64
    }

    fn loaded(&self) -> impl Iterator<Item = &'a ProgramHeader64<LE>> {
        self.segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
    }

    /// The smallest range of addresses that holds the chosen segments.
    fn extent(&self, chosen: impl Fn(&ProgramHeader64<LE>) -> bool) -> Range<u64> {
        (self.loaded().filter(|segment| chosen(segment)))
            .map(|segment| segment.p_vaddr(LE)..segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE)))
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or_default()
    }

    fn image(&self) -> Result<Vec<u8>, ReadError> {
        let size = self.extent(|_| true).end;
        if size > MAX_IMAGE_BYTES {
            let cause = format!("the segments span more than {MAX_IMAGE_BYTES} bytes");
            return Err(malformed(self.header.e_phoff(LE), cause));
        }
        let mut image = vec![0; size as usize];
        for segment in self.loaded() {
            let data =
                segment.data(LE, self.bytes).ok().filter(|data| data.len() as u64 <= segment.p_memsz(LE));
            let data =
                data.ok_or_else(|| malformed(self.offset_of(segment), "a segment has a wrong size"))?;
            image[segment.p_vaddr(LE) as usize..][..data.len()].copy_from_slice(data);
        }
        Ok(image)
    }

    /// The metadata, and its offset. Linking several objects leaves a note for each.
    fn metadata(&self) -> Result<(Metadata, u64), ReadError> {
        let mut found: Option<(Metadata, u64)> = None;
        for segment in self.segments {
            let broken = |error| malformed(segment.p_offset(LE), error);
            for note in segment.notes(LE, self.bytes).map_err(broken)?.into_iter().flatten() {
                let note = note.map_err(broken)?;
                if note.name() != NOTE_OWNER || note.n_type(LE) != NOTE_METADATA {
                    continue;
                }
                let (start, mut text) = (self.offset_of(note.desc()), Cursor::new(note.desc()));
                let metadata: Metadata = rmp_serde::from_read(&mut text).map_err(|error| {
                    malformed(start + text.position(), format!("in the metadata: {error}"))
                })?;
                match &mut found {
                    Some((first, _)) => {
                        first.kernels.extend(metadata.kernels);
                        first.printf.extend(metadata.printf);
                    }
                    None => found = Some((metadata, start)),
                }
            }
        }
        found.ok_or_else(|| malformed(self.header.e_phoff(LE), "no segment holds a note of AMDGPU metadata"))
    }

    fn symbols(&self) -> Result<Symbols<'a>, ReadError> {
        let mut symbols = Symbols::default();
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let table = self.sections.symbols(LE, self.bytes, kind);
            let table = table.map_err(|error| malformed(self.header.e_shoff(LE), error))?;
            for symbol in table.iter().filter(|symbol| !symbol.is_undefined(LE)) {
                let name = table.symbol_name(LE, symbol).map_err(|e| malformed(self.offset_of(symbol), e))?;
                let address = symbol.st_value(LE);
                symbols.addresses.insert(name, address);
                let place = address..address.saturating_add(symbol.st_size(LE));
                if symbol.st_type() == elf::STT_FUNC {
                    symbols.functions.push(place);
                } else if symbol.st_type() == elf::STT_OBJECT && kind == elf::SHT_DYNSYM {
                    symbols.exported.push((String::from_utf8_lossy(name).into_owned(), place));
                }
            }
        }
        symbols.functions.sort_by_key(|function| function.start);
        symbols.functions.dedup_by_key(|function| function.start);
        Ok(symbols)
    }

    fn relocations(&self, image_bytes: u64) -> Result<Vec<Relocation>, ReadError> {
        let mut relocations = Vec::new();
        for section in self.sections.iter().filter(|section| section.sh_flags(LE).0 & elf::SHF_ALLOC.0 != 0) {
            let broken = |error| malformed(self.offset_of(section), error);
            let Some((entries, link)) = section.rela(LE, self.bytes).map_err(broken)? else { continue };
            let table = self.sections.symbol_table_by_index(LE, self.bytes, link).map_err(broken)?;
            for entry in entries {
                let base = match entry.r_type(LE, false) {
                    RELOCATION_RELATIVE64 => 0,
                    RELOCATION_ABS64 => {
                        let symbol =
                            table.symbol(SymbolIndex(entry.r_sym(LE, false) as usize)).map_err(broken)?;
                        if symbol.is_undefined(LE) {
                            let name =
                                String::from_utf8_lossy(table.symbol_name(LE, symbol).map_err(broken)?);
                            return Err(ReadError::Unsupported(format!(
                                "{name:?} is defined in another object"
                            )));
                        }
                        symbol.st_value(LE)
                    }
                    other => {
                        return Err(ReadError::Unsupported(format!("a relocation has type {}", other.0)));
                    }
                };
                let place = entry.r_offset(LE);
                if place.saturating_add(8) > image_bytes {
                    return Err(malformed(self.offset_of(entry), "a relocation lies outside the segments"));
                }
                relocations
                    .push(Relocation { place, points_to: base.wrapping_add_signed(entry.r_addend(LE)) });
            }
        }
        Ok(relocations)
    }
}
