//! What the author of some assembly text has declared of its target, as the assembled object has it.

use object::LittleEndian as LE;
use object::read::elf::{ElfFile64, SectionHeader};
use wavecheck_core::lanes::WaveSize;

use super::metadata::Metadata;
use super::{NOTE_METADATA, NOTE_OWNER, ReadError, kernel_waves};

pub struct Declared {
    /// The metadata's, with its triple.
    pub target: Option<String>,
    /// That of all the kernels. The metadata comes first, since a descriptor that is silent has the assembler's.
    pub wave: Option<WaveSize>,
}

pub fn declared(bytes: &[u8]) -> Result<Declared, ReadError> {
    let (target, waves) = match metadata(bytes) {
        Some(Metadata { target, kernels, .. }) => {
            (target, Vec::from_iter(kernels.iter().filter_map(|kernel| WaveSize::new(kernel.lanes))))
        }
        None => (None, kernel_waves(bytes)?.into_values().collect()),
    };
    Ok(Declared { target, wave: waves.first().copied().filter(|first| waves.iter().all(|it| it == first)) })
}

fn metadata(bytes: &[u8]) -> Option<Metadata> {
    let elf = ElfFile64::<LE>::parse(bytes).ok()?;
    let sections = elf.elf_section_table().iter().filter_map(|section| section.notes(LE, bytes).ok()?);
    let mut notes = sections.flat_map(|notes| notes.map_while(Result::ok));
    rmp_serde::from_slice(
        notes.find(|note| note.name() == NOTE_OWNER && note.n_type(LE) == NOTE_METADATA)?.desc(),
    )
    .ok()
}

/// The end of a name such as `amdgcn-amd-amdhsa--gfx90a:xnack-`, however its triple is spelled. Settings in the
/// older form `gfx906+xnack` are left out.
pub fn id_after_triple(name: &str) -> Option<&str> {
    let id = &name[name.find("-gfx")? + 1..];
    if id.contains(':') { Some(id) } else { id.split('+').next() }
}
