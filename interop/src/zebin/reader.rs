//! Loading a zebin.

use std::ops::Range;

use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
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
    let mut file = File { bytes, sections, symbols, loaded: Vec::new(), obstacle: None };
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
    /// Something in the data that keeps every kernel from running.
    obstacle: Option<String>,
}

/// A relocation, with its symbol looked up.
struct Reference {
    place: usize,
    /// Which bytes of the address. `None` for a kind of relocation that is not known.
    part: Option<Range<usize>>,
    section: SectionIndex,
    offset: u64,
    name: String,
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
            let is_writable = name.ends_with(".global");
            segments.push(Segment { is_writable, name: name.into_owned(), bytes, relocations: Vec::new() });
            self.loaded.push(index);
        }
        for (segment, index) in segments.iter_mut().zip(self.loaded.clone()) {
            for Reference { place, part, section, offset, name } in
                self.references(index, segment.bytes.len())?
            {
                let (Some(target), Some(part)) = (self.segment_of(section), part.filter(|it| it.len() == 8))
                else {
                    self.obstacle = Some(format!("the address of `{name}` in a program's data"));
                    continue;
                };
                // In data, the place holds an addend.
                let addend = segment.bytes[place..].first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
                let offset = offset.wrapping_add(addend);
                segment.relocations.push(Relocation { place: place as u32, part, segment: target, offset });
            }
        }
        Ok(segments)
    }

    fn kernel(&self, info: &Info, entry: &KernelInfo, info_start: u64) -> Result<Kernel, ReadError> {
        let (index, section) = self.section(&format!("{CODE_PREFIX}{}", entry.name))?;
        let (code, wrong) = (self.code(index)?, |offset, cause: &str| {
            malformed(offset, format!("kernel {:?} {cause}", entry.name))
        });
        let mut kernel = info.kernel(entry, code.to_vec()).map_err(|cause| wrong(info_start, &cause))?;
        let start = self.symbol(index, ENTRY).map_or(0, |symbol| symbol.st_value(LE));
        if start >= code.len() as u64 || !start.is_multiple_of(8) {
            return Err(wrong(section.sh_offset(LE), "starts where there is no instruction"));
        }
        kernel.entry = start as u32;
        if start == 0 && entry.has_prologue() {
            kernel.obstacle = Some("a prologue whose end has no symbol `_entry`".to_owned());
        }
        kernel.obstacle = kernel.obstacle.take().or_else(|| self.obstacle.clone());
        self.link(index, &mut kernel)?;
        Ok(kernel)
    }

    fn symbol(&self, section: SectionIndex, name: &[u8]) -> Option<&'a Sym64<LE>> {
        let mut own = self.symbols.iter().filter(|symbol| usize::from(symbol.st_shndx(LE).0) == section.0);
        own.find(|symbol| self.symbols.symbol_name(LE, symbol) == Ok(name))
    }

    /// The name of the kernel in a section of code.
    fn owner(&self, index: SectionIndex) -> Option<&'a [u8]> {
        let name = self.sections.section_name(LE, self.sections.section(index).ok()?).ok()?;
        name.strip_prefix(CODE_PREFIX.as_bytes())
    }

    /// A section of code, without its padding.
    fn code(&self, index: SectionIndex) -> Result<&'a [u8], ReadError> {
        let section = self.sections.section(index).map_err(|error| malformed(0, error))?;
        let (padded, name) = (self.data(section)?, self.owner(index).unwrap_or_default());
        let size = self.symbol(index, name).map_or(padded.len(), |symbol| symbol.st_size(LE) as usize);
        let name = String::from_utf8_lossy(name);
        padded.get(..size).ok_or_else(|| {
            malformed(section.sh_offset(LE), format!("kernel {name:?} is longer than its section"))
        })
    }

    fn segment_of(&self, section: SectionIndex) -> Option<usize> {
        self.loaded.iter().position(|&it| it == section)
    }

    /// Appends the sections of the functions that the kernel names, and fills in their addresses. Those of data
    /// are known only at a launch.
    fn link(&self, own: SectionIndex, kernel: &mut Kernel) -> Result<(), ReadError> {
        let (mut placed, mut done) = (vec![(own, 0..kernel.code.len())], 0);
        while let Some((index, bytes)) = placed.get(done).cloned() {
            for Reference { place, part, section, offset, name } in self.references(index, bytes.len())? {
                let place = bytes.start + place;
                match (part, self.segment_of(section)) {
                    (Some(part), Some(segment)) => {
                        kernel.relocations.push(Relocation { place: place as u32, part, segment, offset })
                    }
                    (Some(part), None)
                        if self.owner(section).is_some() && kernel.code.len() as u64 <= MAX_IMAGE_BYTES =>
                    {
                        let known = placed.iter().find(|it| it.0 == section).map(|it| it.1.start);
                        let start = known.unwrap_or(kernel.code.len());
                        if known.is_none() {
                            kernel.code.extend(self.code(section)?);
                            placed.push((section, start..kernel.code.len()));
                        }
                        let address = offset.wrapping_add(start as u64).to_le_bytes();
                        kernel.code[place..][..part.len()].copy_from_slice(&address[part]);
                    }
                    _ => kernel.obstacle = Some(format!("the address of `{name}`")),
                }
            }
            done += 1;
        }
        Ok(())
    }

    /// The relocations of a section that has `size` bytes.
    fn references(&self, patched: SectionIndex, size: usize) -> Result<Vec<Reference>, ReadError> {
        let mut all = Vec::new();
        for section in self.sections.iter().filter(|it| it.info_link(LE) == patched) {
            let broken = |error| malformed(section.sh_offset(LE), error);
            let plain = section.rel(LE, self.bytes).map_err(broken)?.map_or(&[][..], |it| it.0);
            let with_addends = section.rela(LE, self.bytes).map_err(broken)?.map_or(&[][..], |it| it.0);
            for entry in plain.iter().map(|&it| Rela64::from(it)).chain(with_addends.iter().copied()) {
                let symbol =
                    self.symbols.symbol(SymbolIndex(entry.r_sym(LE, false) as usize)).map_err(broken)?;
                let part = [0..8, 0..4, 4..8]
                    .into_iter()
                    .zip(1..)
                    .find(|it| it.1 == entry.r_type(LE, false).0)
                    .map(|it| it.0);
                let place = entry.r_offset.get(LE);
                if place.saturating_add(part.as_ref().map_or(0, Range::len) as u64) > size as u64 {
                    return Err(malformed(section.sh_offset(LE), "a relocation lies outside its section"));
                }
                all.push(Reference {
                    place: place as usize,
                    part,
                    section: SectionIndex(symbol.st_shndx(LE).0.into()),
                    offset: symbol.st_value(LE).wrapping_add_signed(entry.r_addend.get(LE)),
                    name: String::from_utf8_lossy(self.symbols.symbol_name(LE, symbol).map_err(broken)?)
                        .into_owned(),
                });
            }
        }
        Ok(all)
    }
}
