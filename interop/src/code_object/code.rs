//! The code of a code object, linked or not, cut at its symbols.

use std::borrow::Cow;
use std::collections::BTreeMap;

use object::elf::{EM_AMDGPU, RelocationType, SymbolType};
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader};
use object::{
    LittleEndian as LE, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionKind, SymbolKind,
};
use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

use super::metadata::Limits;
use super::reader::{ReadError, malformed, without_sections};
use super::writer::{CODE_END, NOP};
use super::{NOTE_METADATA, NOTE_OWNER};

type Elf<'a> = ElfFile64<'a, LE>;

/// `STT_AMDGPU_HSA_KERNEL`: in version 2 of the format, a kernel's code starts with a header.
pub(super) const KERNEL_WITH_HEADER: SymbolType = SymbolType(10);
const RELOCATION_REL32: RelocationType = RelocationType(4);
const RELOCATION_REL32_LO: RelocationType = RelocationType(10);
const RELOCATION_REL32_HI: RelocationType = RelocationType(11);
const RELOCATION_REL16: RelocationType = RelocationType(14);

/// The code from one symbol to the next.
pub struct Function<'a> {
    /// Empty for what comes before the first symbol.
    pub name: &'a str,
    pub address: u64,
    pub bytes: &'a [u8],
    /// As its kernel's descriptor says, or else all the descriptors of the code object.
    pub wave: Option<WaveSize>,
    /// Only a kernel has one.
    pub descriptor: Option<Descriptor>,
    /// All the code around it, and its own place in that.
    pub section: &'a [u8],
    pub offset: usize,
}

impl<'a> Function<'a> {
    /// Code that has no file around it.
    pub fn bare(bytes: &'a [u8]) -> Function<'a> {
        Function { name: "", address: 0, bytes, wave: None, descriptor: None, section: bytes, offset: 0 }
    }
}

/// Whether these bytes start as an ELF file for an AMD GPU does.
pub fn is_code_object(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF\x02\x01") && bytes.get(18..20) == Some(&EM_AMDGPU.0.to_le_bytes())
}

pub(super) fn broken(error: object::Error) -> ReadError {
    malformed(0, error)
}

pub(super) fn parse(bytes: &[u8]) -> Result<Elf<'_>, ReadError> {
    let elf = Elf::parse(bytes).map_err(broken)?;
    if elf.sections().next().is_none() { Err(without_sections()) } else { Ok(elf) }
}

/// The size of the code object that `bytes` start with.
pub(crate) fn size_of(bytes: &[u8]) -> Result<usize, String> {
    let elf = parse(bytes).map_err(|error| error.to_string())?;
    let header = elf.elf_header();
    let table = (header.e_shoff.get(LE), size_of_val(elf.elf_section_table().iter().as_slice()) as u64);
    let parts = elf.sections().filter_map(|section| section.file_range()).chain([table]);
    Ok(parts.map(|(offset, size)| offset.saturating_add(size)).fold(0, u64::max).min(bytes.len() as u64)
        as usize)
}

/// The GPU that the header names, with any setting that the code needs: `gfx90a:xnack-`, say.
pub fn target_id(bytes: &[u8]) -> Result<(Target, String), ReadError> {
    const FIRST_ABI_WITH_SETTINGS: u8 = 2;
    let header = *parse(bytes)?.elf_header();
    let flags = header.e_flags.get(LE).0;
    let target = Target::from_elf_flags(flags).ok_or(ReadError::UnknownGpu(flags as u8))?;
    let mut id = target.to_string();
    if header.e_ident.os_abi == super::OS_ABI_HSA && header.e_ident.abi_version >= FIRST_ABI_WITH_SETTINGS {
        for (name, shift) in [(":sramecc", 10), (":xnack", 8)] {
            // The first two values say that the GPU has no such setting, and that either will do.
            let sign = [None, None, Some("-"), Some("+")][(flags >> shift & 3) as usize];
            id.extend(sign.into_iter().flat_map(|sign| [name, sign]));
        }
    }
    Ok((target, id))
}

pub fn is_linked(bytes: &[u8]) -> Result<bool, ReadError> {
    Ok(parse(bytes)?.kind() != ObjectKind::Relocatable)
}

/// The wave size of each kernel, by its name.
pub fn kernel_waves(bytes: &[u8]) -> Result<BTreeMap<&str, WaveSize>, ReadError> {
    Ok(descriptors(&parse(bytes)?).into_iter().map(|(name, descriptor)| (name, descriptor.wave())).collect())
}

/// The most work items in a workgroup of each kernel whose metadata can be read, by the name of its code.
pub fn group_limits(bytes: &[u8]) -> Result<BTreeMap<&str, u32>, ReadError> {
    let elf = parse(bytes)?;
    let notes =
        elf.sections().filter_map(|it| it.elf_section_header().notes(LE, bytes).ok()?).flatten().flatten();
    let metadata = notes.filter(|note| note.name() == NOTE_OWNER && note.n_type(LE) == NOTE_METADATA);
    let kernels = metadata
        .filter_map(|note| rmp_serde::from_slice::<Limits>(note.desc()).ok())
        .flat_map(|it| it.kernels);
    Ok(kernels.filter_map(|it| Some((it.symbol.strip_suffix(".kd")?, it.max_group))).collect())
}

fn symbols<'a, 'f>(elf: &'f Elf<'a>) -> impl Iterator<Item = ElfSymbol64<'a, 'f, LE>> {
    elf.symbols().chain(elf.dynamic_symbols())
}

fn descriptors<'a>(elf: &Elf<'a>) -> BTreeMap<&'a str, Descriptor> {
    let kernel = |symbol: ElfSymbol64<'a, '_, LE>| {
        let name = symbol.name().ok()?.strip_suffix(".kd")?;
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section.data_range(symbol.address(), Descriptor::BYTES as u64).ok()??;
        Some((name, Descriptor(bytes.try_into().ok()?)))
    };
    symbols(elf).filter_map(kernel).collect()
}

/// Cut at every label.
pub fn labelled_code(bytes: &[u8]) -> Result<Vec<Function<'_>>, ReadError> {
    cut(bytes, true)
}

/// Cut at functions and kernels. To follow the jumps of an unlinked object, give it [`with_jumps_resolved`].
pub fn functions(bytes: &[u8]) -> Result<Vec<Function<'_>>, ReadError> {
    let mut functions = cut(bytes, false)?;
    functions.retain(|function| !is_padding(function));
    Ok(functions)
}

/// LLVM ends a code section with some lines of the cache for the prefetcher, even if the module has no function.
fn is_padding(Function { name, bytes, .. }: &Function) -> bool {
    const CACHE_LINE_BYTES: usize = 64;
    let is_filler = |word: &[u8]| [CODE_END, NOP].iter().any(|filler| word == filler.to_le_bytes());
    name.is_empty() && bytes.len() >= CACHE_LINE_BYTES && bytes.chunks(4).all(is_filler)
}

fn code_sections<'a, 'f>(elf: &'f Elf<'a>) -> impl Iterator<Item = ElfSection64<'a, 'f, LE>> {
    elf.sections().filter(|section| section.kind() == SectionKind::Text)
}

fn cut(bytes: &[u8], cuts_at_labels: bool) -> Result<Vec<Function<'_>>, ReadError> {
    let elf = parse(bytes)?;
    let kernels = descriptors(&elf);
    let waves = || kernels.values().map(Descriptor::wave);
    let common_wave = waves().next().filter(|&first| waves().all(|it| it == first));
    // Where each part of a section starts, whether that is only a label, and its name.
    let mut starts = BTreeMap::<usize, Vec<(u64, bool, &str)>>::new();
    for symbol in symbols(&elf) {
        if symbol.elf_symbol().st_type() == KERNEL_WITH_HEADER {
            return Err(ReadError::Unsupported("kernels of code object version 2 cannot be read".into()));
        }
        let Some(section) = symbol.section_index().filter(|_| symbol.kind() != SymbolKind::Section) else {
            continue;
        };
        let name = symbol.name().map_err(broken)?;
        let is_label = symbol.kind() != SymbolKind::Text && !kernels.contains_key(name);
        if cuts_at_labels || !is_label {
            starts.entry(section.0).or_default().push((symbol.address(), is_label, name));
        }
    }
    let mut functions = Vec::new();
    for section in code_sections(&elf) {
        let (code, base) = (section.data().map_err(broken)?, section.address());
        let mut starts = starts.remove(&section.index().0).unwrap_or_default();
        starts.retain(|&(address, ..)| address.wrapping_sub(base) < code.len() as u64 && address >= base);
        starts.push((base, true, ""));
        starts.sort_by_key(|&(address, is_label, _)| (address, is_label));
        starts.dedup_by_key(|&mut (address, ..)| address);
        let ends = starts.iter().skip(1).map(|&(address, ..)| (address - base) as usize).chain([code.len()]);
        let mut wave = common_wave;
        for (&(address, is_label, name), end) in starts.iter().zip(ends) {
            let (descriptor, offset) = (kernels.get(name).copied(), (address - base) as usize);
            if !is_label {
                wave = descriptor.map(|it| it.wave()).or(common_wave);
            }
            functions.push(Function {
                name,
                address,
                bytes: &code[offset..end],
                wave,
                descriptor,
                section: code,
                offset,
            });
        }
    }
    functions.retain(|function| !function.bytes.is_empty());
    Ok(functions)
}

/// Fills in the relative addresses in the code of an unlinked object. Left blank, a jump would lead to itself, and
/// what follows it would go unseen. A symbol of another section or object is taken to be far away.
pub fn with_jumps_resolved(bytes: &[u8]) -> Result<Cow<'_, [u8]>, ReadError> {
    const FAR: i64 = 1 << 30;
    let (elf, mut resolved) = (parse(bytes)?, Cow::from(bytes));
    for section in code_sections(&elf).filter(|_| elf.kind() == ObjectKind::Relocatable) {
        let (start, size) = section.file_range().unwrap_or_default();
        for (place, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                continue;
            };
            let symbol = elf.symbol_by_index(symbol).map_err(broken)?;
            let distance = match symbol.section_index() == Some(section.index()) {
                true => (symbol.address().wrapping_sub(place) as i64).wrapping_add(relocation.addend()),
                false => FAR,
            };
            let field: &[u8] = match r_type {
                RELOCATION_REL32 | RELOCATION_REL32_LO => &(distance as i32).to_le_bytes(),
                RELOCATION_REL32_HI => &((distance >> 32) as i32).to_le_bytes(),
                RELOCATION_REL16 => &i16::try_from(distance.wrapping_sub(4) / 4)
                    .map_err(|_| {
                        ReadError::Unsupported("a branch leaves its section: link the object".into())
                    })?
                    .to_le_bytes(),
                _ => continue,
            };
            let code = resolved.to_mut().get_mut(start as usize..).and_then(|it| it.get_mut(..size as usize));
            code.and_then(|code| code.get_mut(place as usize..)?.get_mut(..field.len()))
                .ok_or_else(|| malformed(start, "a relocation lies outside its section"))?
                .copy_from_slice(field);
        }
    }
    Ok(resolved)
}
