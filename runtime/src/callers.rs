//! Where in the host's source a call was made. Return addresses are looked up only when there is something to report.

use std::collections::HashMap;
use std::path::Path;

use object::{Object, ObjectKind};
use wavecheck_interop::code_object::{SourceFrame, source_frames};

use crate::server::LIBRARY_NAME;

const MOST_FRAMES: usize = 3;
/// Code in these folders only passes the user's call on.
const LIBRARY_FOLDERS: [&str; 4] = ["/usr/include/", "/include/hip/", "/include/c++/", "/opt/rocm"];

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) process: u32,
    /// Return addresses, the innermost first.
    pub(crate) stack: Vec<u64>,
}

#[derive(Clone)]
struct Place {
    /// The name of the executable or the library.
    file: String,
    offset: u64,
    frames: Vec<SourceFrame>,
}

/// What has been looked up in one address space.
#[derive(Default)]
pub(crate) struct Symbolizer(HashMap<u64, Option<Place>>);

impl Symbolizer {
    /// Those outside our library. A call through libffi comes from an interpreter, whose own source is of no interest.
    fn places(&mut self, process: u32, stack: &[u64]) -> Vec<Place> {
        let places =
            stack.iter().filter_map(|&at| self.0.entry(at).or_insert_with(|| look_up(process, at)).clone());
        let is_users =
            |it: &Place| !["libffi", "_ctypes", "libc.so"].iter().any(|name| it.file.starts_with(name));
        places.filter(|it| !it.file.starts_with(LIBRARY_NAME)).take_while(is_users).collect()
    }

    /// The user's own, the innermost first.
    pub(crate) fn frames(&mut self, process: u32, stack: &[u64]) -> Vec<SourceFrame> {
        let is_own = |it: &SourceFrame| {
            !it.function.contains("__device_stub__")
                && !LIBRARY_FOLDERS.iter().any(|folder| it.file.contains(folder))
        };
        self.places(process, stack)
            .into_iter()
            .flat_map(|it| it.frames)
            .filter(is_own)
            .take(MOST_FRAMES)
            .collect()
    }

    /// As in `a.hip:7:3, called from a.hip:20:5`. `process` must be alive, and have the same address space as the stack's.
    pub(crate) fn describe(&mut self, process: u32, stack: &[u64]) -> Option<String> {
        let frames = Vec::from_iter(self.frames(process, stack).iter().map(SourceFrame::to_string));
        if !frames.is_empty() {
            return Some(frames.join(", called from "));
        }
        let Place { file, offset, .. } = self.places(process, stack).into_iter().next()?;
        Some(format!("{file}+{offset:#x}"))
    }
}

fn look_up(process: u32, return_address: u64) -> Option<Place> {
    let (maps, address) =
        (std::fs::read_to_string(format!("/proc/{process}/maps")).ok()?, return_address.checked_sub(1)?);
    let mappings = Vec::from_iter(maps.lines().filter_map(|line| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some((
            u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?,
            &line[line.find('/')?..],
        ))
    }));
    let (_, path) = mappings.iter().find(|(addresses, _)| addresses.contains(&address))?;
    let (first, _) = mappings.iter().find(|(_, other)| other == path)?;
    let bytes = std::fs::read(path).unwrap_or_default();
    let is_fixed = object::File::parse(&*bytes).is_ok_and(|it| it.kind() == ObjectKind::Executable);
    let offset = if is_fixed { address } else { address - first.start };
    let file = Path::new(path).file_name()?.to_string_lossy().into_owned();
    Some(Place { file, offset, frames: source_frames(&bytes, offset) })
}
