//! A code object that a program has loaded, and the reports on its kernels.

use std::convert::Infallible;
use std::ops::Range;
use std::path::Path;

use cpp_demangle::{DemangleOptions, Symbol};
use object::{Object, ObjectSymbol};
use wavecheck_amd::exec::prepare;
use wavecheck_amd::object::CodeObject;
use wavecheck_amd::target::Target;
use wavecheck_driver::code::{CodeFile, Options};
use wavecheck_driver::kernel;
use wavecheck_driver::report::{Diagnostic, Report, Status};
use wavecheck_impl::engine::Accessor;
use wavecheck_interop::code_object::{self, ReadError, SourceFrame};
use wavecheck_interop::container::{self, Contents};
use wavecheck_launch::{Cause, Launch, Sink, Site, Stop};

use crate::findings::Finding;

const NAME: &str = "the program's GPU code";

/// The code objects of a bundle that the model has a GPU for, or the one that the bytes are.
pub(crate) struct Choices {
    objects: Vec<(Target, Vec<u8>)>,
    /// Why the first of the others cannot be read.
    unread: Option<ReadError>,
}

impl Choices {
    pub(crate) fn of(bytes: &[u8]) -> Choices {
        let (mut objects, mut unread) = (Vec::new(), None);
        let Ok(()) = container::for_each_entry(bytes, |entry| {
            let object = match entry.contents {
                Contents::CodeObject(bytes) => {
                    code_object::target_id(bytes).map(|(target, _)| (target, bytes.to_vec()))
                }
                Contents::Zebin(_) => Err(ReadError::Unsupported("it is for Intel's GPUs".into())),
                Contents::Unsupported(why) => Err(ReadError::Unsupported(why)),
                Contents::Damaged(why) => Err(ReadError::Damaged(why)),
            };
            match object {
                Ok(object) => objects.push(object),
                Err(error) => _ = unread.get_or_insert(error),
            }
            Ok::<(), Infallible>(())
        });
        Choices { objects, unread }
    }

    /// A GPU that can run the first of them.
    pub(crate) fn first_gpu(&self) -> Option<Target> {
        Target::all()
            .find(|&gpu| gpu.generic_version() == 0 && self.objects.first().is_some_and(|it| runs(gpu, it.0)))
    }

    /// The GPU's own code comes before generic code.
    pub(crate) fn take(self, gpu: Target) -> Result<Image, Report> {
        let others = Vec::from_iter(self.objects.iter().map(|it| it.0.name())).join(", ");
        let best = self.objects.into_iter().filter(|it| runs(gpu, it.0)).min_by_key(|it| it.0 != gpu);
        match (best, self.unread) {
            (Some((_, bytes)), _) => Image::read(bytes),
            (None, Some(error)) if others.is_empty() => Err(kernel::refusal(NAME, error).finish()),
            (None, _) if others.is_empty() => {
                Err(Diagnostic::bad_input("the program loads an image with no GPU code").finish())
            }
            (None, _) => {
                let why = format!("{NAME} is for {others}, and the GPU is {gpu}");
                Err(Diagnostic::new(Status::BadInput, "target", why)
                    .help("pick the GPU with --target")
                    .finish())
            }
        }
    }
}

/// The generic targets' members are those of "AMDGPU Generic Processors" in LLVM's AMDGPUUsage.
fn runs(gpu: Target, code: Target) -> bool {
    let members: &[&str] = match code.name() {
        "gfx9-generic" => &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
        "gfx9-4-generic" => &["gfx942", "gfx950"],
        "gfx10-1-generic" => &["gfx101"],
        "gfx10-3-generic" => &["gfx103"],
        "gfx11-generic" => &["gfx110", "gfx115"],
        "gfx12-generic" => &["gfx120"],
        _ => &[],
    };
    gpu == code || members.iter().any(|start| gpu.name().starts_with(start))
}

pub(crate) struct Image {
    pub(crate) bytes: Vec<u8>,
    pub(crate) object: CodeObject,
}

impl Image {
    pub(crate) fn read(bytes: Vec<u8>) -> Result<Image, Report> {
        Ok(Image { object: kernel::read(NAME, &bytes)?, bytes })
    }

    /// Where in the image an exported variable or constant lies.
    pub(crate) fn variable(&self, name: &str) -> Option<Range<u64>> {
        let file = object::File::parse(&*self.bytes).ok()?;
        let symbol = file.dynamic_symbols().find(|it| it.name() == Ok(name) && !it.is_undefined())?;
        Some(symbol.address()..symbol.address().checked_add(symbol.size())?)
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        object::File::parse(&*self.bytes).is_ok_and(|file| file.symbol_by_name(name).is_some())
    }

    /// As its source has it, without parameters.
    pub(crate) fn kernel_name(&self, kernel: usize) -> String {
        let (name, options) =
            (&self.object.kernels[kernel].name, DemangleOptions::new().no_params().no_return_type());
        let symbol = Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
        symbol.and_then(|it| it.demangle(&options).ok()).unwrap_or_else(|| name.clone())
    }

    /// Its source line, or else its address.
    pub(crate) fn place_of(&self, instruction: u32) -> String {
        let frames = code_object::source_frames(&self.bytes, instruction.into());
        frames.last().map_or_else(|| format!("{instruction:#x}"), SourceFrame::to_string)
    }

    pub(crate) fn finding(&self, kernel: usize, stop: Stop) -> Finding {
        let (site, lane, name) = (stop.site.clone(), stop.lane, self.kernel_name(kernel));
        let has_lines =
            object::File::parse(&*self.bytes).is_ok_and(|it| it.section_by_name(".debug_line").is_some());
        let help = (!has_lines).then(|| "help: build with -g for source lines".into());
        let file = CodeFile::binary(Path::new(NAME), self.bytes.clone(), Options::default());
        let report = file.map_or_else(|report| report, |file| file.report(kernel, stop));
        let (workgroup, wave) = site.map(|it| (it.group, it.wave)).unzip();
        let finding = Finding { kernel: Some(name.clone()), workgroup, wave, lane, ..report.into() };
        finding.with_notes(help.into_iter().chain([format!("the kernel is `{name}`")]))
    }

    /// What the launch would have stopped with, had the memory refused an undefined value.
    pub(crate) fn undefined_store(&self, kernel: usize, launch: &Launch, by: Accessor) -> Stop {
        let (address, wave) = (by.instruction.into(), self.object.kernels[kernel].descriptor.wave());
        let site = Site {
            address,
            instruction: prepare::text_at(&self.object, wave, address).unwrap_or_default(),
            group: launch.group_id(by.group.into()).unwrap_or_default(),
            wave: by.wave.into(),
        };
        Stop { site: Some(site.into()), ..Cause::Undefined(Sink::Store).in_lane(Some(by.lane.into())) }
    }
}
