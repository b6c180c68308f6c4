//! The one reader of machine code and assembly, for every command that takes them.

mod assembly;
mod kinds;
mod text;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use wavecheck_amd::target as amd;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::launch::Kernels;
use wavecheck_driver::kernel::{self, Library};
use wavecheck_driver::report::{Draft, Report, Source, Status};
use wavecheck_driver::source_lines::SourceLines;
use wavecheck_driver::target::{self, Claim, TargetId};
use wavecheck_impl::target::Target;
use wavecheck_interop::code_object::{self, ReadError};
use wavecheck_interop::container::{self, Contents, Entry};
use wavecheck_interop::{llc, zebin};
use wavecheck_xe::object::Module;
use wavecheck_xe::target as xe;

use super::mapped::Mapped;
use super::{files, flags, intel};
use assembly::Assembled;
pub(super) use kinds::read_text;
pub(super) use text::Text;

/// How to read assembly text.
#[derive(Args, Clone, Default)]
pub(super) struct TextFlags {
    /// The GPU. It is needed if the file names none, and picks from a library that has several
    #[arg(long, value_parser = target_id)]
    target: Option<String>,
    /// Lanes in a wave, if the file does not say [default: the target's own]
    #[arg(long, visible_alias = "simd", value_name = "8|16|32|64", value_parser = flags::wave_size)]
    wave: Option<WaveSize>,
    /// Look here too for the files that assembly text includes
    #[arg(short = 'I', value_name = "DIR")]
    include_folders: Vec<PathBuf>,
    /// Define a macro for the preprocessor of `.S` files
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    definitions: Vec<String>,
}

/// How to read any file of code.
#[derive(Args, Clone, Default)]
pub(super) struct Reading {
    #[command(flatten)]
    text: TextFlags,
    /// The file is bare machine code, as one that ends in `.bin` or `.raw` may be without this
    #[arg(long)]
    raw: bool,
}

/// The value parser of `--target`. It gives the GPU's main name, with any settings as they were.
fn target_id(text: &str) -> Result<String> {
    let id: TargetId = text.parse().map_err(anyhow::Error::msg)?;
    let target: Target = id.processor.parse()?;
    Ok(format!("{target}{}", text.find(':').map_or("", |at| &text[at..])))
}

impl TextFlags {
    /// The target of `--target` and of what the file called `name` says, if either names one.
    fn resolve<'a>(&'a self, name: &str, ids: impl IntoIterator<Item = &'a str>) -> Result<Option<TargetId>> {
        let claims = ids.into_iter().map(|id| Claim::new(id, name));
        Ok(target::resolve(claims.chain(Claim::of(self.target.as_deref(), "--target")))
            .map_err(Draft::finish)?)
    }

    /// The target of `--target`, if one is given.
    fn given(&self) -> Option<Target> {
        self.target.as_ref()?.split(':').next()?.parse().ok()
    }

    pub(super) fn intel(&self) -> Option<xe::Target> {
        if let Some(Target::Xe(target)) = self.given() { Some(target) } else { None }
    }

    /// The wave size of `--wave` and of what the file says, or else the target's own.
    pub(super) fn wave(&self, name: &str, target: Target, own: Option<WaveSize>) -> Result<WaveSize> {
        let claims = Claim::of(own, name).into_iter().chain(Claim::of(self.wave, "--wave"));
        let wave = target::agree("wave sizes", claims).map_err(Draft::finish)?;
        let wave = wave.unwrap_or(target.default_wave_size());
        ensure!(target.wave_sizes().contains(&wave), "{target} has no waves of {wave} lanes");
        Ok(wave)
    }
}

fn unnamed_target(name: &str) -> anyhow::Error {
    Draft::new(Status::BadInput, "target", format!("{name} names no GPU: give one with --target"))
        .finish()
        .into()
}

impl Reading {
    /// Assembly text is assembled here.
    pub(super) fn open(&self, path: &Path) -> Result<CodeFile<'_>> {
        let (flags, name) = (&self.text, path.display().to_string());
        let (bytes, form) = if self.raw || !files::is_assembly(path) {
            let bytes = Mapped::open(path)?;
            let is_raw = kinds::is_raw(path, &bytes, self.raw)?;
            let form = is_raw.then(|| flags.given().map(Form::Raw).ok_or_else(|| unnamed_target(&name)));
            (bytes, form.transpose()?.unwrap_or(Form::Binary))
        } else if let Some(target) = flags.intel() {
            let text = read_text(path)?;
            (
                Mapped::Bytes(intel::assembled(Source { name: &name, text: &text }, target)?),
                Form::IntelText(target, text),
            )
        } else {
            let (object, assembled) = Assembled::new(path, flags)?;
            (Mapped::Bytes(object), Form::AmdText(Box::new(assembled)))
        };
        Ok(CodeFile { name, flags, bytes, form })
    }
}

pub(super) struct CodeFile<'a> {
    name: String,
    flags: &'a TextFlags,
    bytes: Mapped,
    form: Form,
}

enum Form {
    /// A code object, a zebin, or something that may hold them.
    Binary,
    Raw(Target),
    AmdText(Box<Assembled>),
    IntelText(xe::Target, String),
}

/// The code for one GPU that a file is, or has among others.
pub(super) enum Unit<'a> {
    CodeObject(amd::Target, &'a [u8]),
    Zebin(Module),
    Raw(Target, &'a [u8]),
}

/// Assembly text, with the line of each instruction.
#[derive(Default)]
pub(super) struct Listing<'a> {
    name: &'a str,
    text: &'a str,
    pub(super) lines: SourceLines,
}

impl Listing<'_> {
    pub(super) fn source(&self) -> Source<'_> {
        Source { name: self.name, text: self.text }
    }
}

impl CodeFile<'_> {
    /// The wave size of some of the file's code, given what its descriptor says.
    pub(super) fn wave(&self, target: amd::Target, own: Option<WaveSize>) -> Result<WaveSize> {
        let assembled = if let Form::AmdText(text) = &self.form { Some(text.wave()) } else { None };
        self.flags.wave(&self.name, target.into(), own.or(assembled))
    }

    pub(super) fn is_wave_given(&self) -> bool {
        self.flags.wave.is_some()
    }

    /// This assembles the file again, and so is for when there is something to report. A binary file has no lines.
    pub(super) fn source_lines(&self) -> Listing<'_> {
        let (text, lines) = match &self.form {
            Form::AmdText(assembled) => assembled.source_lines(&self.bytes),
            Form::IntelText(target, text) => (text.as_str(), SourceLines::of_intel(text, *target)),
            Form::Binary | Form::Raw(_) => return Listing::default(),
        };
        Listing { name: &self.name, text, lines: lines.unwrap_or_default() }
    }

    /// Shows `visit` all the code that `--target` asks for. Each entry of a container that cannot be read, by this or by
    /// `visit`, is added to `unread`, and the others are still visited.
    pub(super) fn for_each_unit(
        &self,
        unread: &mut Vec<Report>,
        mut visit: impl FnMut(Unit) -> Result<()>,
    ) -> Result<()> {
        match self.form {
            Form::Raw(target) => return visit(Unit::Raw(target, &self.bytes)),
            Form::IntelText(target, _) => return visit(Unit::Raw(target.into(), &self.bytes)),
            Form::Binary | Form::AmdText(_) => {}
        }
        let (mut others, mut has_found) = (BTreeSet::new(), false);
        container::for_each_entry(&self.bytes, |entry| {
            let visited = self.unit(&entry, &mut others).map_err(anyhow::Error::from).and_then(|unit| {
                has_found |= unit.is_some();
                unit.map_or(Ok(()), &mut visit)
            });
            self.bytes.release();
            match visited.map_err(anyhow::Error::downcast) {
                Ok(()) => Ok(()),
                Err(Ok(error)) => self.refusal(&entry, error).map(|report| unread.push(report)),
                Err(Err(other)) => Err(other),
            }
        })?;
        if !has_found && unread.is_empty() && !others.is_empty() {
            let (name, others) = (&self.name, Vec::from_iter(others).join(", "));
            let why = format!("{name} has no code for that target: it is for {others}");
            bail!(Draft::new(Status::BadInput, "target", why).finish());
        }
        Ok(())
    }

    /// None if `--target` asks for another GPU than the entry's, which is then added to `others`.
    fn unit<'e>(
        &self,
        entry: &Entry<'e>,
        others: &mut BTreeSet<String>,
    ) -> Result<Option<Unit<'e>>, ReadError> {
        let labelled = entry.label.and_then(code_object::id_after_triple);
        let mut is_asked_for = |id: &str| {
            let agrees = self.flags.target.is_none() || self.flags.resolve(&self.name, [id]).is_ok();
            others.extend((!agrees).then(|| id.to_owned()));
            agrees
        };
        let (unit, id) = match &entry.contents {
            Contents::CodeObject(bytes) => match code_object::target_id(bytes) {
                Ok((target, id)) => (Unit::CodeObject(target, bytes), id),
                // `--target` names only GPUs that are known. With no label, the number may be what is damaged.
                Err(ReadError::UnknownGpu(_)) if labelled.is_some_and(|id| !is_asked_for(id)) => {
                    return Ok(None);
                }
                Err(error) => return Err(error),
            },
            Contents::Zebin(bytes) => {
                let module = zebin::read(bytes)?;
                let id = module.target.to_string();
                (Unit::Zebin(module), id)
            }
            Contents::Unsupported(_) if labelled.or(entry.label).is_some_and(|id| !is_asked_for(id)) => {
                return Ok(None);
            }
            Contents::Unsupported(why) => return Err(ReadError::Unsupported(why.clone())),
            Contents::Damaged(cause) => return Err(ReadError::Damaged(cause.clone())),
        };
        if labelled.is_some_and(|label| label.split(':').next() != id.split(':').next()) {
            return Err(ReadError::Damaged(format!("it has code for {id}, and not for what its label says")));
        }
        Ok(is_asked_for(&id).then_some(unit))
    }

    /// A file that is one code object stands or falls with it. In a container, an entry is undecided.
    fn refusal(&self, entry: &Entry, error: ReadError) -> Result<Report> {
        let parts = entry.path.iter().filter(|part| !part.is_empty());
        let place = parts.fold(self.name.clone(), |place, part| format!("{place}, {part}"));
        match (entry.path.is_empty(), error) {
            (true, error @ ReadError::UnknownGpu(_)) => {
                bail!(kernel::refusal(&place, error).with_status(Status::BadInput).finish())
            }
            (true, error @ ReadError::Malformed { .. }) => bail!(kernel::refusal(&place, error).finish()),
            (false, error @ ReadError::Malformed { .. }) => {
                Ok(kernel::refusal(&place, ReadError::Damaged(error.to_string())).finish())
            }
            (_, error) => Ok(kernel::refusal(&place, error).finish()),
        }
    }

    /// What a command says if it has met no instruction, and nothing that it could not read.
    pub(super) fn nothing_found(&self) -> Report {
        Draft::new(Status::Undecided, "no-code", format!("{} has no GPU code", self.name)).finish()
    }

    /// All the kernels for one GPU, linked if need be and loaded.
    pub(super) fn kernels(&self) -> Result<Box<dyn Kernels>> {
        let (mut objects, mut targets, mut unread) =
            (Vec::<Box<dyn Kernels>>::new(), BTreeSet::new(), Vec::new());
        self.for_each_unit(&mut unread, |unit| {
            let (target, object): (Target, Box<dyn Kernels>) = match unit {
                Unit::CodeObject(_, bytes) if code_object::kernel_waves(bytes)?.is_empty() => return Ok(()),
                Unit::CodeObject(target, bytes) if code_object::is_linked(bytes)? => {
                    (target.into(), Box::new(code_object::read(bytes)?))
                }
                Unit::CodeObject(target, bytes) => {
                    let linked = llc::link(bytes.to_vec())
                        .map_err(|it| Draft::from(it).finish().in_file(&self.name))?;
                    (target.into(), Box::new(code_object::read(&linked)?))
                }
                Unit::Zebin(module) => (module.target.into(), Box::new(module)),
                Unit::Raw(..) => bail!("{} is bare code, which has no kernel to launch", self.name),
            };
            for kernel in 0..object.names().len() {
                self.flags.wave(&self.name, target, Some(object.signature(kernel).wave))?;
            }
            targets.insert(target.name());
            objects.push(object);
            Ok(())
        })?;
        if targets.len() > 1 {
            let why = format!(
                "{} has code for {}: pick one with --target",
                self.name,
                Vec::from_iter(targets).join(", ")
            );
            bail!(Draft::new(Status::BadInput, "target", why).finish());
        }
        if let Some(report) = unread.into_iter().next() {
            bail!(report);
        }
        if objects.is_empty() {
            bail!(
                Draft::new(Status::Undecided, "no-kernels", format!("{} has no kernel", self.name)).finish()
            );
        }
        Ok(Box::new(Library::new(objects)))
    }
}
