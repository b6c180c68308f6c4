//! One process's device, and the answer to each of its calls.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use serde_json::json;
use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::object::{Argument, ArgumentKind};
use wavecheck_driver::code::report_at;
use wavecheck_driver::report::{Diagnostic, Report, Status};
use wavecheck_impl::engine::{Code, Device, Kernels, ModuleId};

use crate::allocations::Allocations;
use crate::callers::{Caller, Symbolizer};
use crate::findings::Finding;
use crate::image::{Choices, Image};
use crate::launches::History;
use crate::protocol::{Bytes, Failure, Gpu, Kernel, Parameter, Reply, Request};
use crate::server::Common;

const MOST_UNTAKEN: usize = 16;

pub(crate) type Answer<T = Reply> = Result<T, Failure>;

pub(crate) struct Module {
    pub(crate) id: ModuleId,
    pub(crate) image: Arc<Image>,
    /// For each kernel, the instructions for each work item in its latest launch.
    pub(crate) costs: HashMap<usize, f64>,
}

pub(crate) struct Session {
    pub(crate) common: Arc<Common>,
    pub(crate) device: Device<'static>,
    pub(crate) modules: HashMap<u64, Module>,
    last_module: u64,
    pub(crate) allocations: Allocations,
    pub(crate) history: History,
    pub(crate) symbolizer: Symbolizer,
    /// The findings that the program has not asked for yet, up to [`MOST_UNTAKEN`].
    untaken: Vec<Finding>,
}

impl Session {
    pub(crate) fn new(common: Arc<Common>) -> Session {
        let (device, modules, last_module, allocations, history, symbolizer, untaken) = Default::default();
        Session { common, device, modules, last_module, allocations, history, symbolizer, untaken }
    }

    /// `offered` keeps open the file that the reply names.
    pub(crate) fn answer(&mut self, request: Request, caller: &Caller, offered: &mut Option<File>) -> Answer {
        *offered = None;
        let done = |()| Reply::Done;
        let data = |json: serde_json::Value| Reply::Data { bytes: Bytes(json.to_string().into()) };
        match request {
            Request::Hello { .. } => Err(Failure::InvalidValue),
            Request::Describe { image } => Ok(self.describe(&image.0)),
            Request::Allocate { kind, size } => self.allocate(kind, size, caller, offered),
            Request::Free { address } => self.free(address, caller).map(done),
            Request::Rename { address, name } => self.rename(address, name).map(done),
            Request::Write { address, bytes } => self.write(address, &bytes.0, caller).map(done),
            Request::Read { address, size } => {
                self.read(address, size, caller).map(|it| Reply::Data { bytes: Bytes(it) })
            }
            Request::Copy { to, from, size } => self.copy(to, from, size, caller).map(done),
            Request::Fill { address, size, pattern } => {
                self.fill(address, size, &pattern.0, caller).map(done)
            }
            Request::Load { image } => self.load(&image.0),
            Request::Unload { module } => {
                let module = self.modules.remove(&module).ok_or(Failure::NotFound)?;
                self.device.unload(module.id);
                Ok(Reply::Done)
            }
            Request::Kernel { module, name } => self.kernel(module, &name),
            Request::Variable { module, name } => self.variable(module, &name).ok_or(Failure::NotFound),
            Request::Launch { dispatch } => self.launch(dispatch, caller),
            Request::Unsupported { what } => {
                let why = format!("the program uses {what}, which wavecheck's HIP does not support");
                self.forget_undefined();
                self.host_finding(Diagnostic::new(Status::Undecided, "unsupported", why), caller);
                Err(Failure::Unsupported)
            }
            Request::Misuse { what } => {
                self.host_finding(Diagnostic::new(Status::Fault, "bad-call", what), caller);
                Ok(Reply::Done)
            }
            Request::Findings { cursor } => Ok(data(self.common.log().since(cursor))),
            Request::TakeFindings => Ok(data(json!(std::mem::take(&mut self.untaken)))),
            Request::Signatures { module } => self.signatures(module).map(data),
        }
    }

    /// See [`Common::found`].
    pub(crate) fn found(&mut self, key: String, finding: Finding, complete: impl FnOnce(Finding) -> Finding) {
        self.untaken.push(self.common.found(key, finding, complete));
        self.untaken.truncate(MOST_UNTAKEN);
    }

    /// Reports what is wrong with a call itself, at its line.
    pub(crate) fn host_finding(&mut self, diagnostic: Diagnostic, caller: &Caller) {
        let Caller { process, stack } = caller;
        let is_fault = diagnostic.status() == Status::Fault;
        let key = if is_fault {
            format!("{} {stack:?}", diagnostic.code())
        } else {
            diagnostic.message().to_owned()
        };
        let called = self.symbolizer.describe(*process, stack).map(|place| format!("the call is at {place}"));
        let notes =
            Vec::from_iter(called.into_iter().chain(self.history_of_memory(diagnostic.message(), caller)));
        let finding = Finding::from(self.at_call(diagnostic, caller)).with_notes(notes);
        self.found(key, finding, |it| it);
    }

    pub(crate) fn at_call(&mut self, diagnostic: Diagnostic, Caller { process, stack }: &Caller) -> Report {
        match self.symbolizer.frames(*process, stack).first() {
            Some(frame) => report_at(diagnostic, frame),
            None => diagnostic.finish(),
        }
    }

    fn describe(&self, image: &[u8]) -> Reply {
        let target = self.common.target.get_or_init(|| Choices::of(image).first_gpu().unwrap_or_default());
        let lanes = target.default_wave_size().lanes() as u32;
        Reply::Gpu { gpu: Gpu { name: target.to_string(), lanes, lds_bytes: target.shared_bytes() } }
    }

    fn load(&mut self, bytes: &[u8]) -> Answer {
        let choices = Choices::of(bytes);
        let target = *self.common.target.get_or_init(|| choices.first_gpu().unwrap_or_default());
        let image = choices.take(target).map_err(|report| {
            let failure = if report.code == "target" { Failure::NoCodeForGpu } else { Failure::InvalidImage };
            self.found(report.message.clone(), report.into(), |it| it);
            failure
        });
        let image = image.inspect_err(|_| self.forget_undefined())?;
        let id = self.device.load(Code::Amd(std::borrow::Cow::Owned(image.object.clone())));
        self.last_module += 1;
        self.modules.insert(self.last_module, Module { id, image: image.into(), costs: HashMap::new() });
        Ok(Reply::Handle { handle: self.last_module })
    }

    fn kernel(&self, module: u64, name: &str) -> Answer {
        let object = &self.modules.get(&module).ok_or(Failure::NotFound)?.image.object;
        let index = object.position(name).ok_or(Failure::NotFound)?;
        let (kernel, descriptor) = (&object.kernels[index], &object.kernels[index].descriptor);
        let kernel = Kernel {
            module,
            index: index as u64,
            parameters: kernel
                .explicit_arguments()
                .map(|it| Parameter { offset: it.offset, size: it.size })
                .collect(),
            max_group: object.signature(index).max_group,
            lds_bytes: descriptor.get(Setting::SHARED_BYTES) as u32,
            scratch_bytes: descriptor.get(Setting::PRIVATE_BYTES) as u32,
            vgprs: descriptor.vector_files(object.target)[1].end as u32,
        };
        Ok(Reply::Kernel { kernel })
    }

    fn variable(&mut self, module: u64, name: &str) -> Option<Reply> {
        let Module { id, image, .. } = self.modules.get(&module)?;
        let (base, offsets) = (self.device.image(*id)?, image.variable(name)?);
        Some(Reply::Range { address: base.checked_add(offsets.start)?, size: offsets.end - offsets.start })
    }

    fn signatures(&self, module: u64) -> Answer<serde_json::Value> {
        let image = &self.modules.get(&module).ok_or(Failure::NotFound)?.image;
        let parameter = |it: &Argument| {
            let kind = match it.kind {
                ArgumentKind::Buffer => "buffer",
                ArgumentKind::Value => "value",
                _ => "other",
            };
            json!({ "kind": kind, "size": it.size, "type": it.type_name })
        };
        let kernels = image.object.kernels.iter().enumerate().map(|(index, kernel)| {
            let parameters = Vec::from_iter(kernel.explicit_arguments().map(parameter));
            json!({ "symbol": kernel.name, "name": image.kernel_name(index), "parameters": parameters })
        });
        Ok(kernels.collect())
    }
}
