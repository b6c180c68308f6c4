//! Loading a zebin.

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, Rel, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex};
use wavecheck_xe::object::{Kernel, Module, Relocation, Segment};
use wavecheck_xe::target::Target;

use super::info::{Info, KernelInfo};
use super::{CODE_PREFIX, INFO_SECTION, MACHINE, NOTE_OWNER, NOTE_PRODUCT, NOTE_SECTION, PRODUCTS};
use crate::code_object::{MAX_IMAGE_BYTES, ReadError, malformed};

type Header = FileHeader64<LE>;

/// IGC's holder of the functions that are called through pointers. It is no kernel of the source.
const FUNCTION_HOLDER: &str = "Intel_Symbol_Table_Void_Program";
/// The symbol of the first instruction after the prologue.
const ENTRY: &[u8] = b"_entry";

fn header(bytes: &[u8]) -> Option<&Header> {
    Header::parse(bytes).ok().filter(|header| header.is_little_endian() && header.e_machine(LE) == MACHINE)
}

/// Whether these bytes start as an ELF file for an Intel GPU does.
pub fn is_zebin(bytes: &[u8]) -> bool {
    header(bytes).is_some()
}

pub fn read(bytes: &[u8]) -> Result<Module, ReadError> {
    let header = header(bytes).ok_or_else(|| malformed(0, "this is not an ELF file for an Intel GPU"))?;
    let broken = |error| malformed(header.e_shoff(LE), error);
    let sections = header.sections(LE, bytes).map_err(broken)?;
    let symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(broken)?;
    let mut file = File { bytes, sections, symbols, loaded: Vec::new() };
    let (target, segments) = (file.target()?, file.segments()?);
    let (_, section) = file.section(INFO_SECTION)?;
    let start = section.sh_offset(LE);
    let info: Info = serde_norway::from_slice(file.data(section)?).map_err(|error| {
        malformed(
            start + error.location().map_or(0, |at| at.index() as u64),
            format!("in {INFO_SECTION}: {error}"),
        )
    })?;
    let entries = info.kernels.iter().filter(|entry| entry.name != FUNCTION_HOLDER);
    let kernels = entries.map(|entry| file.kernel(&info, entry, start)).collect::<Result<_, _>>()?;
    Ok(Module { target, kernels, segments })
}

struct File<'a> {
    bytes: &'a [u8],
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
    /// The section of each segment.
    loaded: Vec<SectionIndex>,
}

impl<'a> File<'a> {
    fn section(&self, name: &str) -> Result<(SectionIndex, &'a SectionHeader64<LE>), ReadError> {
        self.sections
            .section_by_name(LE, name.as_bytes())
            .ok_or_else(|| malformed(0, format!("there is no section {name:?}")))
    }

    fn data(&self, section: &SectionHeader64<LE>) -> Result<&'a [u8], ReadError> {
        section.data(LE, self.bytes).map_err(|error| malformed(section.sh_offset(LE), error))
    }

    fn target(&self) -> Result<Target, ReadError> {
        let (_, section) = self.section(NOTE_SECTION)?;
        let broken = |cause: &dyn ToString| malformed(section.sh_offset(LE), cause.to_string());
        let notes = section.notes(LE, self.bytes).map_err(|error| broken(&error))?;
        let mut notes = notes.into_iter().flatten().map_while(Result::ok);
        let note = notes.find(|note| note.name() == NOTE_OWNER && note.n_type(LE) == NOTE_PRODUCT);
        let product = note
            .and_then(|note| note.desc().first_chunk())
            .ok_or_else(|| broken(&"no note names the GPU"))?;
        let product = u32::from_le_bytes(*product);
        let known = PRODUCTS.iter().find(|it| it.0 == product).map(|it| it.1);
        known.ok_or_else(|| {
            ReadError::Unsupported(format!("there is no model of Intel's product family {product}"))
        })
    }

    fn segments(&mut self) -> Result<Vec<Segment>, ReadError> {
        let (mut segments, mut room) = (Vec::new(), MAX_IMAGE_BYTES);
        for (index, section) in self.sections.enumerate() {
            let name = String::from_utf8_lossy(self.sections.section_name(LE, section).unwrap_or_default());
            if !name.starts_with(".data.") && !name.starts_with(".bss.") {
                continue;
            }
            let size = section.sh_size(LE);
            room = room.checked_sub(size).ok_or_else(|| {
                malformed(section.sh_offset(LE), format!("the data has more than {MAX_IMAGE_BYTES} bytes"))
            })?;
            let mut bytes = self.data(section)?.to_vec();
            bytes.resize(size as usize, 0);
            segments.push(Segment { is_writable: name.ends_with(".global"), name: name.into_owned(), bytes });
            self.loaded.push(index);
        }
        Ok(segments)
    }

    fn kernel(&self, info: &Info, entry: &KernelInfo, info_start: u64) -> Result<Kernel, ReadError> {
        let (index, section) = self.section(&format!("{CODE_PREFIX}{}", entry.name))?;
        let symbol = |name: &[u8]| {
            let mut own = self.symbols.iter().filter(|symbol| usize::from(symbol.st_shndx(LE).0) == index.0);
            own.find(|symbol| self.symbols.symbol_name(LE, symbol) == Ok(name))
        };
        let padded = self.data(section)?;
        let size = symbol(entry.name.as_bytes()).map_or(padded.len(), |symbol| symbol.st_size(LE) as usize);
        let wrong = |offset, cause: &str| malformed(offset, format!("kernel {:?} {cause}", entry.name));
        let code =
            padded.get(..size).ok_or_else(|| wrong(section.sh_offset(LE), "is longer than its section"))?;
        let mut kernel = info.kernel(entry, code.to_vec()).map_err(|cause| wrong(info_start, &cause))?;
        let start = symbol(ENTRY).map_or(0, |symbol| symbol.st_value(LE));
        if start >= size as u64 || !start.is_multiple_of(8) {
            return Err(wrong(section.sh_offset(LE), "starts where there is no instruction"));
        }
        kernel.entry = start as u32;
        self.add_relocations(index, &mut kernel)?;
        Ok(kernel)
    }

    fn add_relocations(&self, code: SectionIndex, kernel: &mut Kernel) -> Result<(), ReadError> {
        for section in
            self.sections.iter().filter(|it| [elf::SHT_REL, elf::SHT_RELA].contains(&it.sh_type(LE)))
        {
            let (patched, broken) = (section.info_link(LE), |error| malformed(section.sh_offset(LE), error));
            if self.loaded.contains(&patched) {
                kernel.obstacle = Some("addresses in a program's data".to_owned());
            }
            if patched != code {
                continue;
            }
            let Some((entries, _)) = section.rel(LE, self.bytes).map_err(broken)? else {
                kernel.obstacle = Some("relocations with addends".to_owned());
                continue;
            };
            for entry in entries {
                let symbol = self.symbols.symbol(SymbolIndex(entry.r_sym(LE) as usize)).map_err(broken)?;
                let segment = self.loaded.iter().position(|it| it.0 == usize::from(symbol.st_shndx(LE).0));
                let part = [0..8, 0..4, 4..8].into_iter().zip(1..).find(|it| it.1 == entry.r_type(LE).0);
                let (Some(segment), Some((part, _))) = (segment, part) else {
                    let name = String::from_utf8_lossy(self.symbols.symbol_name(LE, symbol).map_err(broken)?);
                    kernel.obstacle = Some(format!("the address of `{name}`"));
                    continue;
                };
                let place = entry.r_offset(LE);
                if place.saturating_add(part.len() as u64) > kernel.code.len() as u64 {
                    return Err(malformed(section.sh_offset(LE), "a relocation lies outside its code"));
                }
                kernel.relocations.push(Relocation {
                    place: place as u32,
                    part,
                    segment,
                    offset: symbol.st_value(LE),
                });
            }
        }
        Ok(())
    }
}
