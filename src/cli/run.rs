//! `wavecheck run`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use wavecheck::model::launch::{Given, Launch};
use wavecheck::model::memory::Memory;
use wavecheck::report::{Draft, Status};

use super::arguments::{Argument, Array, Element};
use super::expected::{Expected, Outcome};
use super::files;
use super::flags::{Gpu, Jobs};

/// Run a kernel on the model, and print its buffers
#[derive(Args)]
pub(super) struct Run {
    /// A code object, a zebin, or AMD's `.s` file with its kernel directives
    object: PathBuf,
    /// The kernel, if there are several
    #[arg(long, short, value_name = "NAME")]
    kernel: Option<String>,
    /// Work items in all
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    grid: Sizes,
    /// Work items in each workgroup
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    group: Sizes,
    /// The global id of the first work item
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', num_args = 1)]
    offset: Vec<u64>,
    /// An argument: `i32=7`, `u32[64]`, `f32[3]=1,2,3`, `u32[64]=iota`, `@file.npy`, `shared[256]` or `{i32=1;f32=2}`
    #[arg(long = "arg", value_name = "A")]
    arguments: Vec<String>,
    /// Bytes of dynamic shared memory
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Give up after this many instructions
    #[arg(long, value_name = "N", default_value_t = Launch::DEFAULT_STEP_LIMIT)]
    max_steps: u64,
    #[command(flatten)]
    expected: Expected,
    /// Print exec and the changed registers for each instruction, to standard error
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    gpu: Gpu,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the buffers as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
struct Sizes {
    each: [u32; 3],
    dimensions: u16,
}

fn sizes(text: &str) -> Result<Sizes> {
    let given = text.split(',').map(|size| size.trim().parse()).collect::<Result<Vec<u32>, _>>()?;
    anyhow::ensure!(given.len() <= 3, "there are at most three dimensions");
    Ok(Sizes {
        each: std::array::from_fn(|n| given.get(n).copied().unwrap_or(1)),
        dimensions: given.len() as u16,
    })
}

impl Run {
    pub(super) fn run(self) -> Result<Status> {
        anyhow::ensure!(self.offset.len() <= 3, "there are at most three dimensions");
        let object = files::read_object(&self.object, self.gpu)?;
        let kernel = wavecheck::kernel::choose(&*object, self.kernel.as_deref()).map_err(Draft::finish)?;
        let (mut memory, mut buffers, mut given) = (Memory::default(), Vec::new(), Vec::new());
        for (index, text) in self.arguments.iter().enumerate() {
            given.push(match Argument::parse(text).with_context(|| format!("in the argument `{text}`"))? {
                Argument::Value(bytes) => Given::Bytes(bytes),
                Argument::Shared(bytes) => Given::Shared(bytes),
                Argument::Buffer(Array { element, bytes }) => {
                    let first = (!self.expected.is_empty()).then(|| bytes.clone());
                    let address = memory.add(format!("argument {index}"), bytes);
                    buffers.push((index, element, address, first));
                    Given::address(address)
                }
            });
        }
        let plain = Launch::new(self.grid.each, self.group.each, given);
        let launch = Launch {
            dimensions: self.grid.dimensions,
            offset: std::array::from_fn(|n| self.offset.get(n).copied().unwrap_or(0)),
            dynamic_shared: self.shared,
            step_limit: self.max_steps,
            jobs: self.jobs.count(),
            ..plain
        };
        let mut executable = object.executable(kernel);
        if self.trace {
            executable.trace(Box::new(files::remark));
        }
        let steps = executable.run(&launch, &mut memory).map_err(|stop| Draft::from(stop).finish())?;

        let outcome = |(index, element, address, first): (_, _, _, Option<Vec<u8>>)| {
            let bytes = memory.contents(address).unwrap_or_default();
            Outcome {
                index,
                has_changed: first.is_some_and(|first| first != bytes),
                array: Array { element, bytes },
            }
        };
        let outcomes: Vec<Outcome> = buffers.into_iter().map(outcome).collect();
        if !self.expected.is_empty() {
            let count = self.expected.compare(&outcomes)?;
            return match self.json {
                true => {
                    files::print(json!({ "status": Status::Holds, "instructions": steps, "compared": count }))
                }
                false => files::print(format_args!("all {count} values are as expected")),
            }
            .map(|()| Status::Holds);
        }
        let buffers = outcomes.iter().map(|it| (it.index, it.array.element, &it.array.bytes[..]));
        if self.json {
            let entry = |(index, element, bytes): (usize, Element, &[u8])| json!({ "argument": index, "type": element.name(), "values": element.numbers(bytes).collect::<Vec<_>>() });
            files::print(
                json!({ "status": Status::Holds, "instructions": steps, "buffers": buffers.map(entry).collect::<Vec<_>>() }),
            )?;
        } else {
            for (index, element, bytes) in buffers {
                let numbers: Vec<String> = element.numbers(bytes).map(|number| number.to_string()).collect();
                files::print(format_args!(
                    "argument {index}: {}[{}]={}",
                    element.name(),
                    numbers.len(),
                    numbers.join(",")
                ))?;
            }
        }
        Ok(Status::Holds)
    }
}
