//! Finds the code in a file: a code object, linked or not, or the offload bundles of a host's library.

use object::elf::EM_AMDGPU;
use object::read::elf::ElfFile64;
use object::{FileFlags, LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

use super::reader::{ReadError, malformed, without_sections};

const ELF: &[u8] = b"\x7fELF";
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";

/// The code of one code object.
pub struct Code<'a> {
    /// Or the number of a GPU that is not known.
    pub target: Result<Target, u32>,
    pub functions: Vec<Function<'a>>,
}

/// The code from one symbol to the next.
pub struct Function<'a> {
    /// Empty for what comes before the first symbol.
    pub name: &'a str,
    pub address: u64,
    pub bytes: &'a [u8],
    /// As its descriptor says, or else the first in the code object.
    pub wave: Option<WaveSize>,
}

/// None if the file is neither ELF nor a bundle.
pub fn code_in(file: &[u8]) -> Option<Result<Vec<Code<'_>>, ReadError>> {
    cut_at(file, |kind| kind != SymbolKind::Section)
}

/// As [`code_in`], but a label within a function does not start a new one.
pub fn functions_in(file: &[u8]) -> Option<Result<Vec<Code<'_>>, ReadError>> {
    cut_at(file, |kind| kind == SymbolKind::Text)
}

fn cut_at(file: &[u8], is_start: fn(SymbolKind) -> bool) -> Option<Result<Vec<Code<'_>>, ReadError>> {
    if ![ELF, BUNDLE, COMPRESSED_BUNDLE].iter().any(|magic| file.starts_with(magic)) {
        return None;
    }
    let for_gpu = ElfFile64::<LittleEndian>::parse(file)
        .ok()
        .filter(|elf| elf.elf_header().e_machine.get(LittleEndian) == EM_AMDGPU);
    Some(match for_gpu {
        Some(elf) if elf.sections().next().is_none() => Err(without_sections()),
        Some(_) => code_of(file, is_start).map(|code| vec![code]).map_err(|error| malformed(0, error)),
        None => code_in_bundles(file, is_start),
    })
}

fn code_in_bundles(file: &[u8], is_start: fn(SymbolKind) -> bool) -> Result<Vec<Code<'_>>, ReadError> {
    // A program that reads bundles has their magic among its strings, but no header after it.
    let has_header = |at: usize| matches!(file[at + COMPRESSED_BUNDLE.len()..], [1..=3, 0, 0..=1, 0, ..]);
    if memchr::memmem::find_iter(file, COMPRESSED_BUNDLE).any(has_header) {
        return Err(ReadError::Unsupported(
            "it has compressed bundles; unpack them with clang-offload-bundler".into(),
        ));
    }
    let has_count = |at: &usize| matches!(file[at + BUNDLE.len()..], [1..=255, 0, 0, 0, 0, 0, 0, 0, ..]);
    let mut all = Vec::new();
    for start in memchr::memmem::find_iter(file, BUNDLE).filter(has_count) {
        let entries = entries(&file[start..])
            .ok_or_else(|| malformed(start as u64, "this bundle is damaged or cut short"))?;
        for entry in entries.into_iter().filter(|it| it.starts_with(ELF)) {
            let broken = |error| malformed(start as u64, format!("in this bundle: {error}"));
            all.push(code_of(entry, is_start).map_err(broken)?);
        }
    }
    if all.is_empty() {
        return Err(malformed(0, "this file is damaged, or holds no code for an AMD GPU"));
    }
    Ok(all)
}

/// After the magic comes a count, and for each entry its offset, its size and a name with its length.
fn entries(bundle: &[u8]) -> Option<Vec<&[u8]>> {
    let number = |at: usize| usize::try_from(u64::from_le_bytes(*bundle.get(at..)?.first_chunk()?)).ok();
    let mut at = BUNDLE.len() + 8;
    let entry = |_| {
        let bytes = bundle.get(number(at)?..)?.get(..number(at + 8)?)?;
        at = (at + 24).checked_add(number(at + 16)?)?;
        Some(bytes)
    };
    (0..number(BUNDLE.len())?).map(entry).collect()
}

fn code_of(bytes: &[u8], is_start: fn(SymbolKind) -> bool) -> object::Result<Code<'_>> {
    let elf = ElfFile64::<LittleEndian>::parse(bytes)?;
    let machine = if let FileFlags::Elf { e_flags, .. } = elf.flags() { e_flags.0 & 0xff } else { 0 };
    let symbols = || elf.symbols().chain(elf.dynamic_symbols());
    let wave_of = |symbol: object::read::elf::ElfSymbol64<'_, '_, LittleEndian>| {
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section.data_range(symbol.address(), Descriptor::BYTES as u64).ok()??;
        Some(Descriptor(bytes.try_into().ok()?).wave())
    };
    let descriptors = symbols().filter_map(|it| Some((it.name().ok()?.strip_suffix(".kd")?, wave_of(it)?)));
    let waves: std::collections::BTreeMap<&str, WaveSize> = descriptors.collect();
    let mut functions = Vec::new();
    for section in elf.sections().filter(|section| section.kind() == SectionKind::Text) {
        let own = symbols().filter(|it| it.section_index() == Some(section.index()) && is_start(it.kind()));
        let mut starts: Vec<(u64, &str)> =
            own.map(|it| Ok((it.address(), it.name()?))).collect::<object::Result<_>>()?;
        starts.push((section.address(), ""));
        starts.sort_by_key(|&(address, _)| address);
        starts.dedup_by_key(|&mut (address, _)| address);
        let ends = starts
            .iter()
            .skip(1)
            .map(|&(address, _)| address)
            .chain([section.address().saturating_add(section.size())]);
        for (&(address, name), end) in starts.iter().zip(ends) {
            let bytes = section.data_range(address, end.saturating_sub(address))?.unwrap_or_default();
            functions.push(Function {
                name,
                address,
                bytes,
                wave: waves.get(name).or(waves.values().next()).copied(),
            });
        }
    }
    Ok(Code { target: Target::from_elf_flags(machine).ok_or(machine), functions })
}
