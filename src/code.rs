//! Machine code, wherever it came from.

use std::fmt;

use wavecheck_driver::code::{self, Assembled, CodeFile, Options};
use wavecheck_driver::compile::Compilation;
use wavecheck_driver::hazards;
use wavecheck_driver::report::Diagnostic;
use wavecheck_impl::target::{self, Target};

use crate::model::lanes::WaveSize;
use crate::model::launch::Kernels;
use crate::{Outcome, Report, Source, generated};

/// A GPU, and the size of its waves. A name alone converts to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    /// Such as `gfx1100`, `gfx90a:xnack+` or `xehpc`.
    pub target: String,
    /// By default that of the code, or else the target's own.
    pub wave: Option<WaveSize>,
}

impl From<&str> for Machine {
    fn from(target: &str) -> Machine {
        Machine { target: target.to_owned(), wave: None }
    }
}

impl Machine {
    fn options(self) -> Result<Options, Report> {
        let target = code::canonical_target(&self.target).map_err(Diagnostic::bad_input)?;
        Ok(Options { target: Some(target), wave: self.wave, ..Options::default() })
    }
}

/// The machine code of AMD's or Intel's GPUs: bare instructions, a code object or zebin, or a file that holds those.
///
/// ```
/// use wavecheck::{Code, Source, Status};
///
/// let code = Code::assemble(Source { name: "end.s", text: "s_endpgm" }, "gfx1100")?;
/// assert_eq!(code.bytes(), [0x00, 0x00, 0xb0, 0xbf]);
/// assert_eq!(code.disassemble()?.details.trim(), "s_endpgm");
/// assert_eq!(code.hazards().status(), Status::Holds);
/// # Ok::<(), wavecheck::Report>(())
/// ```
pub struct Code(pub(crate) CodeFile);

/// What [`Code::hazards`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hazards {
    /// One for each cause of a hazard, and for each part of the code that could not be read or followed.
    pub reports: Vec<Report>,
    /// How many functions were checked.
    pub functions: usize,
    /// How many instructions those have.
    pub instructions: usize,
    /// The hazards of these GPUs that the check does not look for.
    pub not_checked: Vec<&'static str>,
}

impl Code {
    /// A code object, a zebin, an offload bundle, an archive, or a host's library or executable. Reports call it `name`.
    pub fn read(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Code, Report> {
        CodeFile::binary(name.as_ref(), bytes.into(), Options::default()).map(Code)
    }

    /// As [`Code::read`], but only the code for one GPU, of a library that may have several.
    pub fn read_for(
        name: &str,
        bytes: impl Into<Vec<u8>>,
        machine: impl Into<Machine>,
    ) -> Result<Code, Report> {
        CodeFile::binary(name.as_ref(), bytes.into(), machine.into().options()?).map(Code)
    }

    /// Bare instructions, which have no kernel to launch.
    pub fn raw(name: &str, bytes: impl Into<Vec<u8>>, machine: impl Into<Machine>) -> Result<Code, Report> {
        let options = Options { is_raw: true, ..machine.into().options()? };
        CodeFile::binary(name.as_ref(), bytes.into(), options).map(Code)
    }

    /// Bare instructions from text, in LLVM's syntax for AMD and in IGA's for Intel. The error is the first in the text.
    ///
    /// It needs no tool, unless the name ends in `.S`, which asks for clang's preprocessor.
    pub fn assemble(source: Source, machine: impl Into<Machine>) -> Result<Code, Report> {
        let machine = machine.into();
        let options = machine.clone().options()?;
        match code::assemble(source.name.as_ref(), source.text.to_owned(), &options, false)?.details {
            Assembled::Code(bytes) => Code::raw(source.name, bytes, machine),
            Assembled::Errors { mut first, .. } => Err(first.swap_remove(0)),
        }
    }

    /// Compiles a program in the language of `docs/language.md`. Its kernel is `main`.
    pub fn compile(source: Source, machine: impl Into<Machine>) -> Result<Code, Report> {
        let Machine { target, wave } = machine.into();
        let target: Target = target.parse().map_err(Diagnostic::bad_input)?;
        let wave = wave.unwrap_or(target.default_wave_size());
        let options =
            target::Options { target, wave, caps: Default::default(), fast_paths: Default::default() };
        let compiled = Compilation::new(source.text, options).and_then(|program| program.code_object());
        Code::read(source.name, compiled.map_err(|diagnostic| diagnostic.finish_in(source))?)
    }

    /// The code object of a kernel that was written by hand.
    pub fn of_kernel(kernel: &generated::Kernel) -> Result<Code, Report> {
        Code::read(&kernel.config().name, generated::code_object(kernel))
    }

    /// As a file would have them.
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// Text that assembles to the same instructions. It is undecided if some bytes are no instruction, which are then
    /// given as data, or if an entry of a container cannot be read.
    pub fn disassemble(&self) -> Result<Outcome<String>, Report> {
        let mut text = Vec::new();
        let write = |chunk: &[u8]| {
            text.extend_from_slice(chunk);
            Ok::<_, Report>(())
        };
        let outcome = code::disassemble(&self.0, code::Listed::All, write, |_| {})?;
        Ok(outcome.map(|_| String::from_utf8_lossy(&text).into_owned()))
    }

    /// Looks for missing waits on every path, without running anything.
    pub fn hazards(&self) -> Outcome<Hazards> {
        hazards::of_file(self.0.name(), Ok(&self.0), &hazards::Options::default(), &()).map(|found| Hazards {
            reports: found.reports,
            functions: found.checked.functions,
            instructions: found.checked.instructions,
            not_checked: hazards::not_checked(found.checked.targets.iter().map(String::as_str)),
        })
    }

    /// Its kernels, for [`compare`](crate::compare::compare). It is an error if there is none, or if they are for several GPUs.
    pub fn kernels(&self) -> Result<Box<dyn Kernels>, Report> {
        self.0.kernels()
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Code").field("name", &self.0.name()).field("bytes", &self.bytes().len()).finish()
    }
}
