//! A launch on disk, with all the device's memory from before it at the same addresses.
//!
//! Its folder has `code.hsaco`, `launch.json`, and for the live buffer at position N of the latter `N.bin` and, if
//! any of its bits are undefined, their mask in `N.undefined`.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wavecheck_driver::report::{Diagnostic, Report};
use wavecheck_impl::engine::{Code, Device, EngineKind, KernelId, Kernels, ModuleId, Settings, Snapshot};
use wavecheck_launch::{Cause, Launch, Stop};

use crate::image::Image;
use crate::launches::{Record, undefined_load};
use crate::protocol::MEMORY_BYTES;

const CODE: &str = "code.hsaco";
const DESCRIPTION: &str = "launch.json";
const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Buffer {
    name: String,
    address: u64,
    size: u64,
    is_freed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    version: u32,
    kernel: String,
    grid: [u32; 3],
    group: [u32; 3],
    dynamic_lds: u32,
    max_steps: u64,
    arguments: Vec<u8>,
    /// The address of the buffer that is the kernel's own code object.
    image: u64,
    buffers: Vec<Buffer>,
    aliases: Vec<(Range<u64>, u64)>,
}

/// A device's memory at one time.
pub(crate) struct Capture {
    image: u64,
    buffers: Vec<(Buffer, Snapshot)>,
    aliases: Vec<(Range<u64>, u64)>,
}

impl Capture {
    pub(crate) fn of(device: &mut Device, module: ModuleId) -> Capture {
        let (image, memory) = (device.image(module).unwrap_or(0), device.memory());
        // Each launch leaves freed buffers of its own, such as "the arguments", to which no program has pointers.
        let buffers = memory.buffers().filter(|it| !(it.is_freed && it.name.starts_with("the "))).map(|it| {
            let buffer =
                Buffer { name: it.name.into(), address: it.address, size: it.size, is_freed: it.is_freed };
            (buffer, memory.snapshot(it.address, it.size as usize).unwrap_or_default())
        });
        Capture { image, buffers: buffers.collect(), aliases: memory.aliases().to_vec() }
    }

    /// Makes a new folder in `parent`, and gives its path.
    pub(crate) fn save(
        &self,
        parent: &Path,
        Record { image, kernel, launch, .. }: &Record,
    ) -> io::Result<String> {
        let mut made =
            (1..).map(|n| parent.join(format!("launch-{n}"))).map(|it| fs::create_dir(&it).map(|()| it));
        let folder = made.find(|it| !it.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::AlreadyExists));
        let folder = folder.ok_or(io::ErrorKind::AlreadyExists)??;
        fs::write(folder.join(CODE), &image.bytes)?;
        for (index, (_, Snapshot { bytes, undefined, .. })) in self.buffers.iter().enumerate() {
            for (extension, contents) in
                [("bin", bytes), ("undefined", undefined)].iter().filter(|it| !it.1.is_empty())
            {
                fs::write(folder.join(format!("{index}.{extension}")), contents)?;
            }
        }
        let description = Description {
            version: VERSION,
            kernel: image.object.kernels[*kernel].name.clone(),
            grid: launch.grid,
            group: launch.group,
            dynamic_lds: launch.dynamic_shared,
            max_steps: launch.step_limit,
            arguments: launch.argument_block.clone().unwrap_or_default(),
            image: self.image,
            buffers: self.buffers.iter().map(|it| it.0.clone()).collect(),
            aliases: self.aliases.clone(),
        };
        // It comes last, so a folder that has it is whole.
        fs::write(folder.join(DESCRIPTION), serde_json::to_vec(&description)?)?;
        Ok(folder.display().to_string())
    }
}

/// A launch that `exec` has saved, ready to run again.
pub struct SavedLaunch {
    pub launch: Launch,
    device: Device<'static>,
    image: Image,
    kernel: (usize, KernelId),
}

fn refusal(path: &Path, why: impl Display) -> Report {
    Diagnostic::bad_input(format!("{}: {why}", path.display())).finish()
}

fn read(path: PathBuf) -> Result<Vec<u8>, Report> {
    if !path.is_file() {
        return Err(refusal(&path, "there is no such file"));
    }
    fs::read(&path).map_err(|error| refusal(&path, error))
}

/// The folder itself, or the only saved launch in it.
fn launch_in(folder: &Path) -> Result<PathBuf, Report> {
    let entries = fs::read_dir(folder).map_err(|error| refusal(folder, error))?.flatten().map(|it| it.path());
    let mut found =
        Vec::from_iter(entries.chain([folder.into()]).filter(|it| it.join(DESCRIPTION).is_file()));
    match found.len() {
        0 => Err(refusal(folder, "this is a folder, and has no launch that `exec` saved")),
        1 => Ok(found.remove(0)),
        count => Err(refusal(folder, format_args!("it has {count} saved launches: name the folder of one"))),
    }
}

impl SavedLaunch {
    pub fn open(folder: &Path) -> Result<SavedLaunch, Report> {
        let folder = launch_in(folder)?;
        let (path, image) = (folder.join(DESCRIPTION), Image::read(read(folder.join(CODE))?)?);
        let text = read(path.clone())?;
        let saved: Description =
            serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
                .map_err(|error| refusal(&path, error))?;
        if saved.version != VERSION {
            return Err(refusal(&path, format_args!("it has version {}, and not {VERSION}", saved.version)));
        }
        let mut device = Device::default();
        let module = device.load(Code::Amd(Cow::Owned(image.object.clone())));
        for (index, buffer) in saved.buffers.iter().enumerate() {
            let contents = contents(&folder, index, buffer)?;
            restore(&mut device, buffer, &contents, (buffer.address == saved.image).then_some(module))
                .ok_or_else(|| {
                    refusal(&path, format_args!("buffer {index} cannot be at its address, or of its size"))
                })?;
        }
        saved.aliases.into_iter().for_each(|(host, address)| device.memory_mut().alias(host, address));
        let kernel =
            image.object.position(&saved.kernel).and_then(|at| Some((at, device.kernel_at(module, at)?)));
        let kernel =
            kernel.ok_or_else(|| refusal(&path, format_args!("{CODE} has no kernel `{}`", saved.kernel)))?;
        let launch = Launch {
            dimensions: 3,
            argument_block: Some(saved.arguments),
            dynamic_shared: saved.dynamic_lds,
            step_limit: saved.max_steps,
            ..Launch::new(saved.grid, saved.group, Vec::new())
        };
        Ok(SavedLaunch { launch, device, image, kernel })
    }

    /// Gives what the kernel printed, and how many instructions it ran. The host is taken to read all memory afterwards.
    pub fn run(mut self, settings: Settings) -> (String, Result<u64, Report>) {
        let (index, id) = self.kernel;
        let is_fast = settings.engine == EngineKind::Fast;
        let ended = if is_fast && settings.observer.is_none() {
            self.device.launch_with_trials(id, &self.launch).map(|ended| ended.instructions)
        } else {
            self.device.launch_with(id, &self.launch, settings)
        };
        let memory = self.device.memory();
        let undefined = memory
            .buffers()
            .find_map(|it| memory.undefined_stores(it.address, it.size as usize).first().copied());
        let undefined =
            undefined.map(|(_, origin)| self.image.undefined_store(index, &self.launch, origin.by));
        // The reference does not tell memory which instruction stores.
        let undefined = undefined.map(|stop| if is_fast { stop } else { Stop::from(*stop.cause) });
        let ended = ended.and_then(|steps| undefined.map_or(Ok(steps), Err)).map_err(|stop| {
            let is_undefined = matches!(*stop.cause, Cause::Undefined(_));
            self.image
                .finding(index, stop)
                .with_notes(undefined_load(memory, &self.image).filter(|_| is_undefined && is_fast))
                .report
        });
        (self.device.take_printed(), ended)
    }
}

fn contents(folder: &Path, index: usize, buffer: &Buffer) -> Result<Snapshot, Report> {
    let part = |extension, is_due: bool| {
        let path = folder.join(format!("{index}.{extension}"));
        if !is_due && !path.exists() {
            return Ok(Vec::new());
        }
        let bytes = read(path.clone())?;
        (bytes.len() as u64 == buffer.size)
            .then_some(bytes)
            .ok_or_else(|| refusal(&path, format_args!("it must have {} bytes", buffer.size)))
    };
    let bytes = part("bin", !buffer.is_freed && buffer.size > 0)?;
    Ok(Snapshot { bytes, undefined: part("undefined", false)?, origins: Vec::new() })
}

/// `module` is the one whose image the buffer is.
fn restore(
    device: &mut Device,
    buffer: &Buffer,
    contents: &Snapshot,
    module: Option<ModuleId>,
) -> Option<()> {
    let Buffer { ref name, address, size, is_freed } = *buffer;
    (size <= MEMORY_BYTES && device.memory_mut().place_next_at(address)).then_some(())?;
    match module {
        Some(module) => device.image(module)?,
        None => device.memory_mut().add_uninitialised(name, size)?,
    };
    if is_freed {
        return device.memory_mut().free(address).then_some(());
    }
    device.memory_mut().restore(address, contents).ok()
}
