//! Finds the GPU code in a file, however it is packed: in offload bundles, compressed or not, in LLVM's offload
//! binaries, in a host's executables, libraries and objects, in static archives, or in any nest of these.

mod bundle;
mod compressed;
mod offload_binary;
mod search;

use std::fmt::Display;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use crate::{code_object, zebin};
use search::Search;

const ELF: &[u8] = b"\x7fELF";
/// Sections that hold nothing but packed GPU code, and zeros for padding.
const OFFLOAD_SECTIONS: [&str; 2] = [".hip_fatbin", ".llvm.offloading"];
/// Real files nest four deep. A compressed bundle could hold itself.
const MAX_DEPTH: usize = 16;

/// What a file's first bytes say that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    CodeObject,
    Zebin,
    HostElf,
    Archive,
    Bundle,
    CompressedBundle,
    OffloadBinary,
    Bitcode,
}

impl Format {
    pub fn of(bytes: &[u8]) -> Option<Format> {
        const MAGIC: [(&[u8], Format); 7] = [
            (ELF, Format::HostElf),
            (b"!<arch>\n", Format::Archive),
            (b"!<thin>\n", Format::Archive),
            (bundle::MAGIC, Format::Bundle),
            (compressed::MAGIC, Format::CompressedBundle),
            (offload_binary::MAGIC, Format::OffloadBinary),
            (b"BC\xc0\xde", Format::Bitcode),
        ];
        Some(match MAGIC.iter().find(|(magic, _)| bytes.starts_with(magic))?.1 {
            Format::HostElf if code_object::is_code_object(bytes) => Format::CodeObject,
            Format::HostElf if zebin::is_zebin(bytes) => Format::Zebin,
            other => other,
        })
    }
}

/// One thing that a file holds for a GPU.
pub struct Entry<'a> {
    /// The members, sections and bundles that lead to it, outermost first. There are none for the file itself.
    pub path: &'a [String],
    /// What its bundle says that it is for, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub label: Option<&'a str>,
    pub contents: Contents<'a>,
}

pub enum Contents<'a> {
    CodeObject(&'a [u8]),
    Zebin(&'a [u8]),
    /// It may be sound, but has no machine code that can be read, for this reason.
    Unsupported(String),
    Damaged(String),
}

/// Shows `visit` each entry, in the order of the file. Only one compressed bundle is unpacked at a time.
pub fn for_each_entry<E>(file: &[u8], mut visit: impl FnMut(Entry) -> Result<(), E>) -> Result<(), E> {
    Walk { path: Vec::new(), visit: &mut visit }.file(file, None)
}

/// A part of a bundle or of an offload binary.
struct Image<'a> {
    label: String,
    /// None if it does not lie within the bundle.
    bytes: Option<&'a [u8]>,
}

/// The little-endian number of `N` bytes at `at`.
fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let mut word = [0; 8];
    word[..N].copy_from_slice(bytes.get(at..)?.first_chunk::<N>()?);
    u64::from_le_bytes(word).try_into().ok()
}

struct Walk<'a, E> {
    path: Vec<String>,
    visit: &'a mut dyn FnMut(Entry) -> Result<(), E>,
}

impl<E> Walk<'_, E> {
    fn report(&mut self, label: Option<&str>, contents: Contents) -> Result<(), E> {
        (self.visit)(Entry { path: &self.path, label, contents })
    }

    fn damaged(&mut self, cause: impl Display) -> Result<(), E> {
        self.report(None, Contents::Damaged(cause.to_string()))
    }

    fn within<T>(&mut self, name: String, work: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(name);
        let result = work(self);
        self.path.pop();
        result
    }

    fn file(&mut self, bytes: &[u8], label: Option<&str>) -> Result<(), E> {
        if self.path.len() > MAX_DEPTH {
            return self.damaged("its containers are nested too deeply");
        }
        let unsupported = |why: &str| Contents::Unsupported(why.to_owned());
        let contents = match Format::of(bytes) {
            Some(Format::CodeObject) => Contents::CodeObject(bytes),
            Some(Format::Zebin) => Contents::Zebin(bytes),
            Some(Format::Bitcode) => {
                unsupported("it is LLVM bitcode, which has no machine code until it is linked")
            }
            Some(Format::Archive) => return self.archive(bytes),
            Some(Format::Bundle | Format::CompressedBundle | Format::OffloadBinary) => {
                return self.embedded(bytes, Gaps::Padding);
            }
            Some(Format::HostElf) if label.is_none() => return self.host(bytes),
            _ if label.is_some_and(|label| !label.contains("amdgcn-") && !label.contains("-gfx")) => {
                unsupported("it is no machine code for an AMD GPU")
            }
            _ => Contents::Damaged("it is no object file of the kind that belongs there".to_owned()),
        };
        self.report(label, contents)
    }

    fn archive(&mut self, bytes: &[u8]) -> Result<(), E> {
        let archive = match ArchiveFile::parse(bytes) {
            Ok(archive) if archive.is_thin() => {
                let why = "a thin archive only names its members: give those files";
                return self.report(None, Contents::Unsupported(why.to_owned()));
            }
            Ok(archive) => archive,
            Err(error) => return self.damaged(error),
        };
        for member in archive.members() {
            // The next member is found by this one's header, so nothing after a damaged one can be read.
            let member = match member {
                Ok(member) => member,
                Err(error) => return self.damaged(error),
            };
            self.within(String::from_utf8_lossy(member.name()).into_owned(), |walk| {
                match member.data(bytes) {
                    Ok(bytes) => walk.file(bytes, None),
                    Err(_) => walk.damaged("it is cut short"),
                }
            })?;
        }
        Ok(())
    }

    fn host(&mut self, bytes: &[u8]) -> Result<(), E> {
        let elf = match object::File::parse(bytes) {
            Ok(elf) if elf.sections().next().is_some() => elf,
            Ok(_) => return self.embedded(bytes, Gaps::OtherData),
            Err(error) => return self.damaged(error).and_then(|()| self.embedded(bytes, Gaps::OtherData)),
        };
        for section in elf.sections() {
            let name = String::from_utf8_lossy(section.name_bytes().unwrap_or_default());
            // A relocatable object has a section for each entry of its bundle.
            let label = name.as_bytes().strip_prefix(bundle::MAGIC).map(String::from_utf8_lossy);
            if let Some(label) = label {
                self.image(Image { label: label.into_owned(), bytes: section.data().ok() })?;
                continue;
            }
            let gaps = if OFFLOAD_SECTIONS.contains(&&*name) { Gaps::Padding } else { Gaps::OtherData };
            self.within(name.into_owned(), |walk| match section.data() {
                Ok(bytes) => walk.embedded(bytes, gaps),
                Err(_) => walk.damaged("it is cut short"),
            })?;
        }
        Ok(())
    }

    fn image(&mut self, Image { label, bytes }: Image) -> Result<(), E> {
        if label.starts_with("host-") {
            return Ok(());
        }
        self.within(label.clone(), |walk| match bytes {
            Some(bytes) => walk.file(bytes, Some(&label)),
            None => walk.damaged("it is cut short"),
        })
    }

    /// Bundles and the like, one after another. A linker joins those of all its inputs.
    fn embedded(&mut self, bytes: &[u8], mut gaps: Gaps) -> Result<(), E> {
        let (mut search, mut at) = (Search::new(bytes), 0);
        loop {
            if gaps == Gaps::Padding {
                at += bytes[at..].iter().take_while(|&&byte| byte == 0).count();
            }
            let found = search.first_from(at);
            if gaps == Gaps::Padding && found.map_or(bytes.len(), |(start, _)| start) != at {
                self.damaged(format_args!("what starts at byte {at:#x} is no whole bundle"))?;
            }
            let Some((start, format)) = found else { return Ok(()) };
            let size =
                self.within(format!("byte {start:#x}"), |walk| walk.first_of(&bytes[start..], format))?;
            // Where a damaged one ends is not known, and it has been reported once.
            (at, gaps) = size.map_or((start + 1, Gaps::OtherData), |size| (start + size, gaps));
        }
    }

    /// Walks what `bytes` start with, and returns its size unless it is damaged.
    fn first_of(&mut self, bytes: &[u8], format: Format) -> Result<Option<usize>, E> {
        let walked = match format {
            Format::CompressedBundle => {
                compressed::unpack(bytes).map(|(bundle, size)| (self.file(&bundle, None), size))
            }
            Format::CodeObject => {
                code_object::size_of(bytes).map(|size| (self.file(&bytes[..size], None), size))
            }
            _ => {
                let read = if format == Format::Bundle { bundle::read } else { offload_binary::read };
                read(bytes).map(|(images, size)| (images.into_iter().try_for_each(|it| self.image(it)), size))
            }
        };
        match walked {
            Ok((walked, size)) => walked.map(|()| Some(size)),
            Err(cause) => self.damaged(cause).map(|()| None),
        }
    }
}

/// What may lie between embedded files.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gaps {
    Padding,
    OtherData,
}
