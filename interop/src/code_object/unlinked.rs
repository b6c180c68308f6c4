//! Loads what llc emits for any operating system, with no linker. A symbol that it lacks gets an address of its own.

use std::ops::Range;

use object::elf::{SHF_ALLOC, SHN_UNDEF};
use object::read::elf::{SectionHeader, Sym};
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind,
    SymbolKind,
};
use rustc_hash::FxHashMap;
use wavecheck_amd::exec::SCRATCH_BUFFER;
use wavecheck_amd::object::CodeObject;
use wavecheck_amd::target::Feature;

use super::code::{KERNEL_WITH_HEADER, broken, parse};
use super::metadata::Metadata;
use super::reader::{ReadError, kernel};
use super::{MAX_IMAGE_BYTES, NOTE_METADATA, NOTE_OWNER, OS_ABI_HSA};

/// Mesa's kernels start with an `amd_kernel_code_t`.
const HEADER_BYTES: u64 = 256;
/// Symbols of other objects lie this far apart, past any image and within the reach of a relative address.
const EXTERNAL_BYTES: u64 = 1 << 20;
const SECTION_OF_LDS: u16 = 0xff00;

pub struct Unlinked {
    /// Its relocations have been applied. It has kernels only if it is for HSA.
    pub object: CodeObject,
    /// Where each function's code and each variable lies, as offsets from the image's start.
    pub symbols: FxHashMap<String, Range<u64>>,
    pub is_hsa: bool,
    /// Whether it leaves it to a linker to place some variable in LDS.
    pub has_unplaced_lds: bool,
}

/// `base` is the address at which the image is to lie.
pub fn load_unlinked(bytes: &[u8], base: u64) -> Result<Unlinked, ReadError> {
    let (elf, target) = (parse(bytes)?, super::target_id(bytes)?.0);
    let (mut image, mut starts, mut code) = (Vec::new(), FxHashMap::default(), 0..0);
    let mut sections =
        Vec::from_iter(elf.sections().filter(|it| it.elf_section_header().sh_flags(LE).0 & SHF_ALLOC.0 != 0));
    sections.sort_by_key(|it| it.kind() != SectionKind::Text);
    for section in &sections {
        let start = (image.len() as u64).next_multiple_of(section.align().clamp(4, MAX_IMAGE_BYTES));
        let end = start.saturating_add(section.size());
        if end > MAX_IMAGE_BYTES {
            return Err(ReadError::Unsupported(format!(
                "its sections take more than {MAX_IMAGE_BYTES} bytes"
            )));
        }
        image.resize(start as usize, 0);
        image.extend(section.data().map_err(broken)?);
        image.resize(end as usize, 0);
        starts.insert(section.index(), start);
        code.end = if section.kind() == SectionKind::Text { end } else { code.end };
    }
    let (mut symbols, mut addresses, mut has_unplaced_lds) =
        (FxHashMap::default(), FxHashMap::default(), false);
    let mut external = MAX_IMAGE_BYTES;
    for symbol in elf.symbols() {
        let (name, own) = (symbol.name().map_err(broken)?, symbol.elf_symbol());
        has_unplaced_lds |= own.st_shndx(LE).0 == SECTION_OF_LDS;
        let start = match (name, symbol.section_index().and_then(|it| starts.get(&it))) {
            ("SCRATCH_RSRC_DWORD0", _) => (SCRATCH_BUFFER[0] & u64::from(u32::MAX)).wrapping_sub(base),
            ("SCRATCH_RSRC_DWORD1", _) => (SCRATCH_BUFFER[0] >> 32).wrapping_sub(base),
            (_, Some(start)) => start + symbol.address(),
            _ if own.st_shndx(LE) == SHN_UNDEF || symbol.is_common() => {
                external += EXTERNAL_BYTES;
                external
            }
            _ => symbol.address().wrapping_sub(base),
        };
        addresses.insert(symbol.index(), base.wrapping_add(start));
        if symbol.kind() != SymbolKind::Section {
            let header = if own.st_type() == KERNEL_WITH_HEADER { HEADER_BYTES } else { 0 };
            symbols.insert(name.to_owned(), start.wrapping_add(header)..start.wrapping_add(symbol.size()));
        }
    }
    for section in &sections {
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                continue;
            };
            let place = (starts[&section.index()] + offset) as usize;
            let addend = match relocation.has_implicit_addend() {
                true => image
                    .get(place..)
                    .and_then(<[u8]>::first_chunk)
                    .map_or(0, |it| i32::from_le_bytes(*it).into()),
                false => relocation.addend(),
            };
            let address = addresses.get(&symbol).copied().unwrap_or(0);
            relocate(&mut image, base, place, r_type.0, address, addend)?;
        }
    }
    let is_hsa = elf.elf_header().e_ident.os_abi == OS_ABI_HSA;
    let mut object = CodeObject {
        target,
        sram_ecc: target.has(Feature::SramEcc),
        writable: code.end..image.len() as u64,
        image,
        code,
        relocations: Vec::new(),
        functions: Vec::new(),
        variables: Vec::new(),
        printf_formats: Vec::new(),
        kernels: Vec::new(),
    };
    let notes =
        elf.sections().filter_map(|it| it.elf_section_header().notes(LE, bytes).ok()?).flatten().flatten();
    let places = symbols.iter().map(|(name, place)| (name.as_bytes(), place.start)).collect();
    for note in notes.filter(|it| is_hsa && it.name() == NOTE_OWNER && it.n_type(LE) == NOTE_METADATA) {
        let entries = rmp_serde::from_slice::<Metadata>(note.desc()).into_iter().flat_map(|it| it.kernels);
        object.kernels = entries.flat_map(|entry| kernel(entry, &places, &object)).collect();
    }
    Ok(Unlinked { object, symbols, is_hsa, has_unplaced_lds })
}

/// By "Relocation Records" in LLVM's AMDGPUUsage. An entry of the GOT goes at the image's end.
fn relocate(
    image: &mut Vec<u8>,
    base: u64,
    place: usize,
    kind: u32,
    mut address: u64,
    addend: i64,
) -> Result<(), ReadError> {
    if matches!(kind, 7..=9) {
        image.resize(image.len().next_multiple_of(8), 0);
        image.extend(std::mem::replace(&mut address, base + image.len() as u64).to_le_bytes());
    }
    let absolute = address.wrapping_add_signed(addend);
    let relative = absolute.wrapping_sub(base + place as u64);
    let (value, size) = match kind {
        1 | 6 => (absolute, 4),
        2 => (absolute >> 32, 4),
        3 => (absolute, 8),
        4 | 7 | 8 | 10 => (relative, 4),
        9 | 11 => (relative >> 32, 4),
        5 => (relative, 8),
        14 => (relative.wrapping_sub(4) >> 2, 2),
        _ => return Err(ReadError::Unsupported(format!("a relocation has type {kind}"))),
    };
    let field = image.get_mut(place..).and_then(|it| it.get_mut(..size));
    field
        .ok_or_else(|| super::malformed(0, "a relocation lies outside its section"))?
        .copy_from_slice(&value.to_le_bytes()[..size]);
    Ok(())
}
