//! `wavecheck run`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use wavecheck_driver::array::Array;
use wavecheck_driver::execution::Interpreted;
use wavecheck_driver::report::{Diagnostic, Outcome, Report};
use wavecheck_impl::engine::{EngineKind, Kernels, Memory, Observer, Scalar, Settings, Signature};
use wavecheck_launch::{Given, Launch};
use wavecheck_runtime::SavedLaunch;

use super::arguments::{Argument, Sizes, sizes};
use super::code::Reading;
use super::expected::{Expected, Output, numbered};
use super::files;
use super::flags::{Jobs, LlcFlags};
use super::npy::{self, Shape};

const MAX_BLOCK_BYTES: usize = 1 << 20;

/// Run a kernel on the model, and print its buffers
#[derive(Args)]
pub(super) struct Run {
    /// A code object, a zebin, AMD's `.s` file with its kernel directives, LLVM IR, which is interpreted, or a launch that `exec` saved
    object: PathBuf,
    /// The kernel, if there are several
    #[arg(long, short, value_name = "NAME")]
    kernel: Option<String>,
    /// Work items in all. Only a saved launch does without
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    grid: Option<Sizes>,
    /// Work items in each workgroup
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    group: Option<Sizes>,
    /// The global id of the first work item
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', num_args = 1)]
    offset: Vec<u64>,
    /// An argument: `i32=7`, `u32[64]`, `f32[3]=1,2,3`, `u32[64]=iota`, `@file.npy`, `bf16@file.npy`, `shared[256]` or `{i32=1;f32=2}`
    #[arg(long = "arg", value_name = "A")]
    arguments: Vec<String>,
    /// The block of arguments as raw bytes, whatever the kernel's metadata says
    #[arg(long, value_name = "FILE", conflicts_with = "arguments")]
    kernarg: Option<PathBuf>,
    /// Put a value or a buffer's address at this byte of the raw block. A is as for --arg
    #[arg(long = "at", value_name = "OFFSET=A", value_parser = with_number, conflicts_with = "arguments")]
    placed: Vec<(usize, String)>,
    /// Write the buffer of argument N to a file, and print no buffer
    #[arg(long = "save", value_name = "N=FILE.npy", value_parser = with_number)]
    saved: Vec<(usize, String)>,
    /// Bytes of dynamic LDS
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Give up after this many instructions
    #[arg(long, value_name = "N", default_value_t = Launch::DEFAULT_STEP_LIMIT)]
    max_steps: u64,
    #[command(flatten)]
    expected: Expected,
    /// Let races on global memory pass
    #[arg(long)]
    allow_races: bool,
    /// Print exec and the changed registers for each instruction, to standard error
    #[arg(long)]
    trace: bool,
    /// Which executor runs the kernel
    #[arg(long, value_enum, default_value_t = Engine::Fast)]
    engine: Engine,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the buffers as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    llc: LlcFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    /// The optimized engine, on all cores
    Fast,
    /// The model itself: one lane at a time, on one thread
    Reference,
}

impl From<Engine> for EngineKind {
    fn from(engine: Engine) -> EngineKind {
        match engine {
            Engine::Fast => EngineKind::Fast,
            Engine::Reference => EngineKind::Reference,
        }
    }
}

fn with_number(text: &str) -> Result<(usize, String)> {
    let (number, rest) = numbered(text).context("it must start with a number and `=`")?;
    Ok((number, rest.to_owned()))
}

/// An argument that points to memory.
struct Buffer {
    index: usize,
    element: Scalar,
    shape: Shape,
    address: u64,
    /// What it held before the run, if it matters whether that changes.
    before: Option<Vec<u8>>,
}

impl Buffer {
    fn output(self, memory: &Memory) -> Output {
        let bytes = memory.contents(self.address).unwrap_or_default();
        let has_changed = self.before.is_some_and(|before| before != bytes);
        Output {
            index: self.index,
            has_changed,
            shape: self.shape,
            array: Array { element: self.element, bytes },
        }
    }
}

impl Run {
    pub(super) fn run(self) -> Result<Outcome> {
        ensure!(self.offset.len() <= 3, "there are at most three dimensions");
        if self.object.is_dir() {
            return self.replay();
        }
        self.sizes()?;
        if files::is_llvm_ir(&self.object) {
            ensure!(!self.trace, "--trace takes machine code");
            ensure!(matches!(self.engine, Engine::Fast), "--engine takes machine code");
            let (name, target) = (self.object.display().to_string(), self.reading.options().target);
            let module =
                Interpreted::read(&name, &files::read_ir(&self.object)?, &self.llc.llc(), target.as_deref())
                    .map_err(Diagnostic::finish)?;
            return self.launch(module.object(), |kernel, launch, memory| module.run(kernel, launch, memory));
        }
        ensure!(self.llc == LlcFlags::default(), "llc is run only on LLVM IR");
        let file = self.reading.open(&self.object)?;
        let object = file.kernels()?;
        self.launch(&*object, |kernel, launch, memory| {
            let mut executable = object.executable(kernel);
            if self.trace {
                executable.trace(Box::new(files::remark));
            }
            let settings = Settings { engine: self.engine.into(), ..Settings::default() };
            executable.run_with(launch, memory, settings).map_err(|stop| file.report(kernel, stop))
        })
    }

    /// The grid and the workgroup.
    fn sizes(&self) -> Result<(&Sizes, &Sizes)> {
        self.grid.as_ref().zip(self.group.as_ref()).context("a launch needs --grid and --group")
    }

    fn replay(&self) -> Result<Outcome> {
        let has_own =
            self.kernel.is_some() || self.grid.is_some() || self.group.is_some() || self.shared != 0;
        let has_data = self.kernarg.is_some() || !self.arguments.is_empty() || !self.placed.is_empty();
        let has_outputs = !self.saved.is_empty() || !self.expected.is_empty();
        ensure!(
            !(has_own || has_data || has_outputs) && self.offset.is_empty(),
            "a saved launch has its own kernel, sizes and arguments"
        );
        let mut saved = SavedLaunch::open(&self.object)?;
        (saved.launch.jobs, saved.launch.allows_races) = (self.jobs.count(), self.allow_races);
        if self.max_steps != Launch::DEFAULT_STEP_LIMIT {
            saved.launch.step_limit = self.max_steps;
        }
        let mut tracer = files::remark;
        let observer = self.trace.then_some(Observer::Instructions(&mut tracer));
        let (printed, steps) =
            saved.run(Settings { engine: self.engine.into(), observer, ..Settings::default() });
        let printed = self.pass_on(printed, steps.is_ok());
        let finished = Finished { instructions: steps?, printed, details: Details::Buffers(Vec::new()) };
        Ok(files::conclude(Outcome::holds(finished), self.json, |it| {
            files::say(format_args!("the launch ends with no fault, after {} instructions", it.instructions))
        }))
    }

    /// JSON has what a kernel printed only if the run holds.
    fn pass_on(&self, printed: String, holds: bool) -> String {
        if !self.json {
            printed.lines().for_each(files::say);
        } else if !holds {
            printed.lines().for_each(files::remark);
        }
        printed
    }

    /// `execute` runs one of the object's kernels, and gives how many instructions that took.
    fn launch(
        &self,
        object: &dyn Kernels,
        execute: impl FnOnce(usize, &Launch, &mut Memory) -> Result<u64, Report>,
    ) -> Result<Outcome> {
        let kernel =
            wavecheck_driver::kernel::choose(object, self.kernel.as_deref()).map_err(Diagnostic::finish)?;
        self.expected.protect();
        let mut memory = Memory::default();
        let (given, buffers) = self.load_arguments(&object.signature(kernel), &mut memory)?;
        if let Some((index, _)) =
            self.saved.iter().find(|(index, _)| buffers.iter().all(|it| it.index != *index))
        {
            bail!("argument {index} is no buffer");
        }
        let launch = Launch {
            dimensions: self.sizes()?.0.dimensions,
            offset: std::array::from_fn(|n| self.offset.get(n).copied().unwrap_or(0)),
            dynamic_shared: self.shared,
            step_limit: self.max_steps,
            jobs: self.jobs.count(),
            allows_races: self.allow_races,
            ..self.launch_with(given)?
        };
        let steps = execute(kernel, &launch, &mut memory);
        let printed = self.pass_on(memory.take_printed(), steps.is_ok());
        let steps = steps?;
        let outputs: Vec<Output> = buffers.into_iter().map(|buffer| buffer.output(&memory)).collect();
        for (index, path) in &self.saved {
            let Output { array, shape, .. } = Output::find(&outputs, *index)?;
            files::carry_on(files::write(path.as_ref(), &npy::encode(array, shape)));
        }
        let details = match (self.expected.is_empty(), self.saved.len()) {
            (false, _) => Details::Compared(self.expected.compare(&outputs)?),
            (true, 0) => Details::Buffers(outputs),
            (true, count) => Details::Saved(count),
        };
        Ok(files::conclude(
            Outcome::holds(Finished { instructions: steps, printed, details }),
            self.json,
            Finished::print,
        ))
    }

    fn load_arguments(&self, kernel: &Signature, memory: &mut Memory) -> Result<(Vec<Given>, Vec<Buffer>)> {
        let (mut given, mut buffers) = (Vec::new(), Vec::new());
        let declared = self.arguments.iter().enumerate().map(|(index, it)| Argument::read(it, index, kernel));
        let placed = self.placed.iter().map(|(_, text)| Argument::unchecked(text));
        for (index, argument) in declared.chain(placed).enumerate() {
            given.push(match argument? {
                Argument::Value(Array { bytes, .. }) | Argument::Struct(bytes) => Given::Bytes(bytes),
                Argument::Shared(bytes) => Given::Shared(bytes),
                Argument::Buffer(Array { element, bytes }, shape) => {
                    let before = (!self.expected.is_empty()).then(|| bytes.clone());
                    let address = memory.add(format!("argument {index}"), bytes);
                    buffers.push(Buffer { index, element, shape, address, before });
                    Given::address(address)
                }
            });
        }
        Ok((given, buffers))
    }

    /// `given` are the values of `--arg`, or else of `--at`.
    fn launch_with(&self, given: Vec<Given>) -> Result<Launch> {
        let (grid, group) = self.sizes()?;
        if self.kernarg.is_none() && self.placed.is_empty() {
            return Ok(Launch::new(grid.each, group.each, given));
        }
        let mut block = self.kernarg.as_deref().map(files::read).transpose()?.unwrap_or_default();
        for ((offset, text), value) in self.placed.iter().zip(given) {
            let Given::Bytes(bytes) = value else { bail!("`{text}` has no bytes: use --shared") };
            let end = offset.saturating_add(bytes.len());
            ensure!(end <= MAX_BLOCK_BYTES, "the block of arguments has at most {MAX_BLOCK_BYTES} bytes");
            block.resize(block.len().max(end), 0);
            block[*offset..end].copy_from_slice(&bytes);
        }
        Ok(Launch { argument_block: Some(block), ..Launch::new(grid.each, group.each, Vec::new()) })
    }
}

/// A run that ended with no fault.
#[derive(Serialize)]
struct Finished {
    instructions: u64,
    #[serde(skip_serializing_if = "String::is_empty")]
    printed: String,
    #[serde(flatten)]
    details: Details,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Details {
    Buffers(Vec<Output>),
    /// So many values are as `--expect` says.
    Compared(usize),
    /// So many buffers were given to `--save`.
    Saved(usize),
}

impl Serialize for Output {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Output", 3)?;
        fields.serialize_field("argument", &self.index)?;
        fields.serialize_field("type", &self.array.element.to_string())?;
        fields.serialize_field("values", &self.array)?;
        fields.end()
    }
}

impl Finished {
    fn print(&self) {
        let outputs = match &self.details {
            Details::Buffers(outputs) => outputs,
            Details::Saved(_) => return,
            Details::Compared(count) => {
                return files::say(format_args!("all {count} values are as expected"));
            }
        };
        for Output { index, array, .. } in outputs {
            let numbers = fmt::from_fn(|out| {
                array
                    .numbers()
                    .enumerate()
                    .try_for_each(|(n, it)| write!(out, "{}{it}", if n == 0 { "" } else { "," }))
            });
            files::say(format_args!(
                "argument {index}: {}[{}]={numbers}",
                array.element,
                array.numbers().count()
            ));
        }
    }
}
