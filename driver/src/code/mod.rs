//! The one reader of machine code and assembly, for every job that takes them.

mod assemble;
mod assembly;
mod disassembly;
mod intel;
mod kinds;
mod options;
mod source_lines;
mod stopped;
mod text;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::Path;

use wavecheck_amd::object::CodeObject;
use wavecheck_amd::target as amd;
use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::engine::{Code, Kernels};
use wavecheck_impl::target::Target;
use wavecheck_interop::code_object::{self, ReadError};
use wavecheck_interop::container::{self, Contents, Entry};
use wavecheck_interop::{llc, zebin};
use wavecheck_xe::object::Module;
use wavecheck_xe::target as xe;

use crate::kernel::{self, Library};
use crate::report::{Diagnostic, Report, Source, Status};
use crate::target;
pub use assemble::{Assembled, assemble};
use assembly::AssembledText;
pub use disassembly::{Disassembled, Listed, disassemble};
pub use kinds::{is_text, refuse_binary};
pub use options::{Options, canonical_target};
pub use source_lines::SourceLines;
pub use stopped::report_at;

/// The contents of a binary file, which may be far larger than what is needed of it at one time.
pub trait Bytes: Deref<Target = [u8]> + Send + Sync {
    /// Says that what has been read so far is no longer needed.
    fn release(&self) {}
}

impl Bytes for Vec<u8> {}

/// A file of machine code, or assembly text that has been assembled.
pub struct CodeFile {
    name: String,
    options: Options,
    bytes: Box<dyn Bytes>,
    form: Form,
}

enum Form {
    /// A code object, a zebin, or something that may hold them.
    Binary,
    Raw(Target),
    AmdText(Box<AssembledText>),
    IntelText(xe::Target, String),
}

/// The code for one GPU that a file is, or has among others.
pub(crate) enum Unit<'a> {
    CodeObject(amd::Target, &'a [u8]),
    Zebin(Module),
    Raw(Target, &'a [u8]),
}

/// Why the visit of a [`Unit`] ended early.
pub(crate) enum UnitError<E = Report> {
    /// The unit cannot be read. In a container, the others are still visited.
    Unreadable(ReadError),
    Fatal(E),
}

impl<E> From<ReadError> for UnitError<E> {
    fn from(error: ReadError) -> UnitError<E> {
        UnitError::Unreadable(error)
    }
}

impl<E: From<Report>> From<Report> for UnitError<E> {
    fn from(report: Report) -> UnitError<E> {
        UnitError::Fatal(report.into())
    }
}

/// Assembly text, with the line of each instruction.
#[derive(Default)]
pub struct Listing<'a> {
    name: &'a str,
    text: &'a str,
    pub lines: SourceLines,
}

impl Listing<'_> {
    pub fn source(&self) -> Source<'_> {
        Source { name: self.name, text: self.text }
    }
}

impl CodeFile {
    /// A code object, a zebin or a container of them; or bare code, if `options` or the extension of `path` says so.
    pub fn binary(path: &Path, bytes: impl Bytes + 'static, options: Options) -> Result<CodeFile, Report> {
        let name = path.display().to_string();
        let form = if kinds::is_raw(path, &bytes, options.is_raw)? {
            Form::Raw(options.given().ok_or_else(|| options::unnamed_target(&name))?)
        } else {
            Form::Binary
        };
        Ok(CodeFile { name, options, bytes: Box::new(bytes), form })
    }

    /// Assembles the text of `path`: AMD's with llvm-mc, and Intel's with wavecheck's own assembler.
    pub fn assembly(path: &Path, text: String, options: Options) -> Result<CodeFile, Report> {
        let name = path.display().to_string();
        let (bytes, form) = if let Some(target) = options.intel() {
            (intel::assembled(Source { name: &name, text: &text }, target)?, Form::IntelText(target, text))
        } else {
            let (object, assembled) = AssembledText::new(path, text, &options)?;
            (object, Form::AmdText(Box::new(assembled)))
        };
        Ok(CodeFile { name, options, bytes: Box::new(bytes), form })
    }

    /// What reports call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// For assembly text, what it has been assembled to.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The wave size of some of the file's code, given what its descriptor says.
    pub(crate) fn wave(&self, target: amd::Target, own: Option<WaveSize>) -> Result<WaveSize, Report> {
        let assembled = if let Form::AmdText(text) = &self.form { Some(text.wave()) } else { None };
        self.options.wave(&self.name, target.into(), own.or(assembled))
    }

    pub(crate) fn is_wave_given(&self) -> bool {
        self.options.wave.is_some()
    }

    /// This assembles the file again, and so is for when there is something to report. A binary file has no lines.
    pub fn source_lines(&self) -> Listing<'_> {
        let (text, lines) = match &self.form {
            Form::AmdText(assembled) => assembled.source_lines(&self.bytes),
            Form::IntelText(target, text) => (text.as_str(), SourceLines::of_intel(text, *target)),
            Form::Binary | Form::Raw(_) => return Listing::default(),
        };
        Listing { name: &self.name, text, lines: lines.unwrap_or_default() }
    }

    /// Shows `visit` all the code that `--target` asks for. Each entry of a container that cannot be read, by this or by
    /// `visit`, is added to `unread`, and the others are still visited.
    pub(crate) fn for_each_unit<E: From<Report>>(
        &self,
        unread: &mut Vec<Report>,
        mut visit: impl FnMut(Unit) -> Result<(), UnitError<E>>,
    ) -> Result<(), E> {
        let mut settle = |parts: &[String], visited| match visited {
            Ok(()) => Ok(()),
            Err(UnitError::Unreadable(error)) => {
                self.refusal(parts, error).map(|it| unread.push(it)).map_err(E::from)
            }
            Err(UnitError::Fatal(error)) => Err(error),
        };
        match self.form {
            Form::Raw(target) => return settle(&[], visit(Unit::Raw(target, &self.bytes))),
            Form::IntelText(target, _) => return settle(&[], visit(Unit::Raw(target.into(), &self.bytes))),
            Form::Binary | Form::AmdText(_) => {}
        }
        let (mut others, mut has_found) = (BTreeSet::new(), false);
        container::for_each_entry(&self.bytes, |entry| {
            let visited = self.unit(&entry, &mut others).map_err(UnitError::from).and_then(|unit| {
                has_found |= unit.is_some();
                unit.map_or(Ok(()), &mut visit)
            });
            self.bytes.release();
            settle(entry.path, visited)
        })?;
        if !has_found && unread.is_empty() && !others.is_empty() {
            let (name, others) = (&self.name, Vec::from_iter(others).join(", "));
            let why = format!("{name} has no code for that target: it is for {others}");
            return Err(target::refusal(why).finish().into());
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
            let agrees = self.options.target.is_none() || self.options.resolve(&self.name, [id]).is_ok();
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
    fn refusal(&self, path: &[String], error: ReadError) -> Result<Report, Report> {
        let parts = path.iter().filter(|part| !part.is_empty());
        let place = parts.fold(self.name.clone(), |place, part| format!("{place}, {part}"));
        match (path.is_empty(), error) {
            (true, error @ ReadError::UnknownGpu(_)) => {
                Err(kernel::refusal(&place, error).with_status(Status::BadInput).finish())
            }
            (true, error @ ReadError::Malformed { .. }) => Err(kernel::refusal(&place, error).finish()),
            (false, error @ ReadError::Malformed { .. }) => {
                Ok(kernel::refusal(&place, ReadError::Damaged(error.to_string())).finish())
            }
            (_, error) => Ok(kernel::refusal(&place, error).finish()),
        }
    }

    /// What a command says if it has met no instruction, and nothing that it could not read.
    pub(crate) fn nothing_found(&self) -> Report {
        no_code(&self.name)
    }

    /// All the kernels for one GPU, as those of one object.
    pub fn kernels(&self) -> Result<Box<dyn Kernels>, Report> {
        let boxed = |object| -> Box<dyn Kernels> {
            match object {
                Code::Amd(object) => Box::new(Cow::into_owned(object)),
                Code::Xe(module) => Box::new(Cow::into_owned(module)),
            }
        };
        Ok(Box::new(Library::new(self.objects()?.into_iter().map(boxed).collect())))
    }

    /// All the objects with kernels for one GPU, linked if need be. There is at least one.
    pub fn objects(&self) -> Result<Vec<Code<'static>>, Report> {
        let (mut objects, mut targets, mut unread) = (Vec::new(), BTreeSet::new(), Vec::new());
        self.for_each_unit::<Report>(&mut unread, |unit| {
            let (target, object): (Target, _) = match unit {
                Unit::CodeObject(_, bytes) if code_object::kernel_waves(bytes)?.is_empty() => return Ok(()),
                Unit::CodeObject(target, bytes) => {
                    (target.into(), Code::Amd(Cow::Owned(self.linked(bytes)?)))
                }
                Unit::Zebin(module) => (module.target.into(), Code::Xe(Cow::Owned(module))),
                Unit::Raw(..) => {
                    let why = format!("{} is bare code, which has no kernel to launch", self.name);
                    return Err(Diagnostic::bad_input(why).finish().into());
                }
            };
            let kernels: &dyn Kernels = match &object {
                Code::Amd(object) => &**object,
                Code::Xe(module) => &**module,
            };
            for kernel in 0..kernels.names().len() {
                self.options.wave(&self.name, target, Some(kernels.signature(kernel).wave))?;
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
            return Err(target::refusal(why).finish());
        }
        if let Some(report) = unread.into_iter().next() {
            return Err(report);
        }
        if objects.is_empty() {
            let why = format!("{} has no kernel", self.name);
            return Err(Diagnostic::new(Status::Undecided, "no-kernels", why).finish());
        }
        Ok(objects)
    }

    fn linked(&self, bytes: &[u8]) -> Result<CodeObject, UnitError> {
        if code_object::is_linked(bytes)? {
            return Ok(code_object::read(bytes)?);
        }
        let linked =
            llc::link(bytes.to_vec()).map_err(|it| Diagnostic::from(it).finish().in_file(&self.name))?;
        Ok(code_object::read(&linked)?)
    }
}

fn no_code(name: &str) -> Report {
    Diagnostic::new(Status::Undecided, "no-code", format!("{name} has no GPU code")).finish()
}
