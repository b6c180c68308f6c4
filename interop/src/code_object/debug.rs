//! Where in its source an instruction came from, by a code object's DWARF.

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use addr2line::{Context, Location};
use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};

/// A place in a source file. Lines and columns count from 1, and a column of 0 is unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// As the debug information has it, and so perhaps mangled or empty.
    pub function: String,
}

impl std::fmt::Display for SourceFrame {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.file, self.line)?;
        if self.column == 0 { Ok(()) } else { write!(out, ":{}", self.column) }
    }
}

/// The instruction's own place, and then each call through which it was inlined. A linked object with no debug
/// information, or with some that is damaged or compressed, has none.
pub fn source_frames(object: &[u8], address: u64) -> Vec<SourceFrame> {
    frames(object, address).unwrap_or_default()
}

fn frames(object: &[u8], address: u64) -> Option<Vec<SourceFrame>> {
    let sections = FileHeader64::<LE>::parse(object).ok()?.sections(LE, object).ok()?;
    let load = |id: SectionId| {
        let section = sections.section_by_name(LE, id.name().as_bytes());
        let data = section.map_or(Ok(&[][..]), |(_, section)| section.data(LE, object));
        data.map(|data| EndianSlice::new(data, LittleEndian))
    };
    let context = Context::from_dwarf(Dwarf::load(load).ok()?).ok()?;
    let (mut frames, mut found) = (context.find_frames(address).skip_all_loads().ok()?, Vec::new());
    while let Some(frame) = frames.next().ok()? {
        if let Some(Location { file: Some(file), line: Some(line), column }) = frame.location {
            let function =
                frame.function.and_then(|it| Some(it.raw_name().ok()?.into_owned())).unwrap_or_default();
            found.push(SourceFrame { file: file.to_owned(), line, column: column.unwrap_or(0), function });
        }
    }
    Some(found)
}
