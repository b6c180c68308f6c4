//! Runs a session's launches, and reports what goes wrong in them.

use std::collections::VecDeque;
use std::sync::Arc;

use wavecheck_amd::object::{ArgumentKind, Kernel};
use wavecheck_driver::report::{Diagnostic, Status};
use wavecheck_impl::engine::{Ended, Memory};
use wavecheck_launch::{Cause, Launch, Stop};

use crate::callers::Caller;
use crate::findings::Finding;
use crate::image::Image;
use crate::protocol::{Bytes, Dispatch, Failure, Reply};
use crate::saved::Capture;
use crate::session::{Answer, Session};

/// Starting threads costs about as much as this many instructions for single work items.
const WORTH_THREADS: f64 = 500_000.0;
/// How many launches that stored undefined values are remembered, and how many of them with all their memory.
const REMEMBERED: usize = 1024;
const REMEMBERED_WITH_MEMORY: usize = 4;

/// What a report needs of a launch, perhaps long after it.
pub(crate) struct Record {
    number: u64,
    pub(crate) image: Arc<Image>,
    pub(crate) kernel: usize,
    pub(crate) launch: Launch,
    stack: Vec<u64>,
    /// The memory from before it, if launches are to be saved.
    capture: Option<Capture>,
    undefined_load: Option<String>,
}

#[derive(Default)]
pub(crate) struct History {
    /// The launches that stored undefined values, the oldest first.
    suspects: VecDeque<Arc<Record>>,
    has_stopped: bool,
}

/// A note on the first uninitialised memory that the latest launch read.
pub(crate) fn undefined_load(memory: &Memory, image: &Image) -> Option<String> {
    let (address, by) = memory.undefined_load()?;
    Some(format!(
        "{} is uninitialised, and is loaded at {}",
        memory.describe(address),
        image.place_of(by.instruction)
    ))
}

/// The caller's bytes, without any that would overwrite the hidden arguments.
fn argument_block(kernel: &Kernel, Bytes(mut block): Bytes) -> Vec<u8> {
    let hidden = kernel.arguments.iter().filter(|it| matches!(it.kind, ArgumentKind::Hidden(_)));
    let explicit_end = kernel.explicit_arguments().map(|it| it.offset + it.size).max().unwrap_or(0);
    block.truncate(hidden.map(|it| it.offset.max(explicit_end) as usize).min().unwrap_or(usize::MAX));
    block
}

/// `malloc` in a kernel goes through a pointer to the device's heap, which the model leaves null.
fn without_heap(stop: Stop, image: &Image) -> Stop {
    const ALLOCATOR: &str = "__ockl_dm_alloc";
    let is_wild = matches!(&*stop.cause, Cause::OutOfBounds { place, .. } if place.starts_with("address "));
    if is_wild && image.has_function(ALLOCATOR) {
        return Stop { cause: Cause::Unsupported("`malloc` in a kernel".into()).into(), ..stop };
    }
    stop
}

impl Session {
    pub(crate) fn launch(&mut self, dispatch: Dispatch, caller: &Caller) -> Answer {
        let Dispatch { module: handle, kernel, grid, group, lds_bytes, arguments } = dispatch;
        let (module, options) = (self.modules.get(&handle).ok_or(Failure::NotFound)?, &self.common.options);
        let (kernel, image) = (kernel as usize, module.image.clone());
        let code = image.object.kernels.get(kernel).ok_or(Failure::NotFound)?;
        let id = self.device.kernel_at(module.id, kernel).ok_or(Failure::NotFound)?;
        let items: f64 = grid.iter().map(|&size| size as f64).product();
        let is_long = module.costs.get(&kernel).is_none_or(|cost| cost * items > WORTH_THREADS);
        let launch = Launch {
            dimensions: 3,
            argument_block: Some(argument_block(code, arguments)),
            dynamic_shared: lds_bytes.try_into().unwrap_or(u32::MAX),
            step_limit: options.step_limit,
            jobs: if is_long { options.jobs } else { 1 },
            allows_races: options.allows_races,
            ..Launch::new(grid.map(|size| size as u32), group, Vec::new())
        };
        let capture = options.save.as_ref().map(|_| Capture::of(&mut self.device, module.id));
        self.common.log().launches += 1;
        let ended = match grid.iter().find(|&&size| size > u32::MAX.into()) {
            Some(size) => {
                Err(Cause::BadLaunch(format!("a dimension of the grid has {size} work items, over 2^32 - 1"))
                    .into())
            }
            None => self.device.launch_with_trials(id, &launch),
        };
        if let Ok(Ended { instructions: steps, ref excused }) = ended {
            excused.iter().for_each(|stop| self.excuse(&image, kernel, stop));
            self.common.log().instructions += steps;
            self.modules.entry(handle).and_modify(|it| _ = it.costs.insert(kernel, steps as f64 / items));
        }
        let printed = self.device.take_printed();
        let (memory, mut failures) = (self.device.memory(), Vec::new());
        if ended.is_err() || memory.has_stored_undefined() {
            let (number, undefined_load) = (memory.launches(), undefined_load(memory, &image));
            let record = Record {
                number,
                image,
                kernel,
                launch,
                stack: caller.stack.clone(),
                capture,
                undefined_load,
            };
            match ended {
                Ok(_) => self.suspect(record, caller),
                Err(stop) => failures.push(self.stopped(&record, stop, &printed, caller)),
            }
        }
        Ok(Reply::Launched { printed: Bytes(printed.into()), failures })
    }

    /// Says that a fault was let pass, since that rests on trials and not on proof.
    fn excuse(&self, image: &Image, kernel: usize, stop: &Stop) {
        let address = stop.site.as_ref().map_or(0, |site| site.address);
        let why = match *stop.cause {
            Cause::GlobalRace(_) => {
                "a load races with a store, but memory ends the same in either order of the waves".into()
            }
            _ => format!("{}, but memory ends the same whatever unset registers hold", stop.cause),
        };
        self.common.found(
            format!("excused {} {address}", image.object.kernels[kernel].name),
            Diagnostic::new(Status::Holds, stop.cause.code(), why).finish().into(),
            |finding| {
                let name = image.kernel_name(kernel);
                let note = format!("at {}, in the kernel `{name}`", image.place_of(address as u32));
                Finding { kernel: Some(name), ..finding }.with_notes([note])
            },
        );
    }

    fn suspect(&mut self, record: Record, caller: &Caller) {
        let suspects = &mut self.history.suspects;
        suspects.push_back(record.into());
        suspects.drain(..suspects.len().saturating_sub(REMEMBERED));
        if let Some(older) = suspects.iter_mut().nth_back(REMEMBERED_WITH_MEMORY).and_then(Arc::get_mut) {
            older.capture = None;
        }
        self.settle_shared_memory(caller);
    }

    fn stopped(&mut self, record: &Record, stop: Stop, printed: &str, caller: &Caller) -> Failure {
        let mut stop = without_heap(stop, &record.image);
        let arguments = record.launch.argument_block.as_deref().unwrap_or_default();
        if matches!(*stop.cause, Cause::Deadlock { .. }) && self.can_be_signalled(arguments) {
            *stop.cause = Cause::Unsupported("a kernel that may be waiting for the host".into());
        }
        let failure = match *stop.cause {
            Cause::BadLaunch(_) => Failure::BadLaunch,
            Cause::OutOfBounds { .. } | Cause::UseAfterFree { .. } | Cause::ReadOnly { .. } => {
                Failure::IllegalAddress
            }
            Cause::Unsupported(_) => Failure::Unsupported,
            _ => Failure::KernelStopped,
        };
        // A failed `assert` prints its own line, and then traps in a function of the library.
        let last_words = printed.lines().next_back().filter(|_| *stop.cause == Cause::Trap);
        self.report(record, stop, last_words.map(|line| format!("it printed last: {line}")), caller);
        self.forget_undefined();
        self.history.has_stopped = true;
        failure
    }

    /// Reports the first undefined value that a kernel has stored in this range. The host gets it by the caller's
    /// copy, or else because the memory is shared.
    pub(crate) fn reaches_host(&mut self, address: u64, size: usize, is_copied: bool, caller: &Caller) {
        let Some(&(address, origin)) = self.device.memory().undefined_stores(address, size).first() else {
            return;
        };
        let copy = is_copied.then(|| self.symbolizer.describe(caller.process, &caller.stack)).flatten();
        let how = copy.map_or("can read".to_owned(), |place| format!("copies at {place}"));
        let note =
            format!("the value goes to {}, which the host {how}", self.device.memory().describe(address));
        let Some(record) = self.history.suspects.iter().find(|it| it.number == origin.launch).cloned() else {
            let why = format!("a launch long ago has stored an undefined value, and {note}");
            return self.host_finding(Diagnostic::new(Status::Fault, "undefined-store", why), caller);
        };
        self.report(
            &record,
            record.image.undefined_store(record.kernel, &record.launch, origin.by),
            Some(note),
            caller,
        );
    }

    fn report(&mut self, record: &Record, stop: Stop, sequel: Option<String>, caller: &Caller) {
        let Record { image, kernel, stack, undefined_load, .. } = record;
        let key = format!(
            "{} {} {:?}",
            stop.cause.code(),
            image.object.kernels[*kernel].name,
            stop.site.as_ref().map(|it| it.address)
        );
        let origin = undefined_load.clone().filter(|_| matches!(*stop.cause, Cause::Undefined(_)));
        let mut notes = Vec::from_iter(
            self.symbolizer.describe(caller.process, stack).map(|it| format!("it is launched at {it}")),
        );
        notes.extend(origin.into_iter().chain(sequel));
        let finding = match &*stop.cause {
            // In a whole program that is the program's own mistake, and not that of whoever runs it.
            Cause::BadLaunch(why) => {
                let (name, report) =
                    (image.kernel_name(*kernel), Diagnostic::new(Status::Fault, stop.cause.code(), why));
                let report = report.note(format!("the kernel is `{name}`"));
                Finding { kernel: Some(name), ..self.at_call(report, caller).into() }
            }
            _ => image.finding(*kernel, stop),
        };
        notes.extend(
            self.history_of_memory(&format!("{} {}", finding.report.message, notes.join(" ")), caller),
        );
        let (has_stopped, folder) = (self.history.has_stopped, self.common.options.save.clone());
        self.found(key, finding.with_notes(notes), |finding| {
            let earlier = has_stopped.then(|| "an earlier launch stopped, which may be the cause".into());
            let saved = folder.as_ref().zip(record.capture.as_ref());
            let saved = saved.map(|(folder, capture)| capture.save(folder, record));
            let note = saved.as_ref().map(|saved| match saved {
                Ok(folder) => format!("help: replay it with `wavecheck run {folder}`"),
                Err(error) => format!("the launch cannot be saved: {error}"),
            });
            Finding {
                saved: saved.and_then(Result::ok),
                ..finding.with_notes(earlier.into_iter().chain(note))
            }
        });
    }
}
