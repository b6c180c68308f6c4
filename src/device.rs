//! The model of a GPU, as a host program sees it.

use std::ops::Range;

use wavecheck_driver::report::Diagnostic;
use wavecheck_impl::engine::{self, DeviceError, EngineKind, ModuleId, Settings};

use crate::model::launch::Launch;
use crate::{Code, Report, Status};

/// Memory, loaded code and its global variables, all of which last from one launch to the next.
///
/// What hardware would let pass is a fault here: a missing wait, a data race, an access out of bounds or after a free,
/// and an undefined value that reaches a store, an address or a branch.
///
/// ```
/// use wavecheck::model::launch::{Given, Launch};
/// use wavecheck::{Code, Device, Source};
///
/// let text = "output out[16]  # bytes for each lane
///             %lane: i32 = lane_id
///             %square: i32 = mul %lane, %lane
///             store out[0], %square";
/// let mut device = Device::new();
/// let module = device.load(&Code::compile(Source { name: "squares.wave", text }, "gfx1100")?)?;
/// let squares = device.allocate("squares", 16 * 32)?;
/// device.launch(&module, "main", &Launch::new([32, 1, 1], [32, 1, 1], vec![Given::address(squares)]))?;
/// assert_eq!(device.read(squares + 16 * 9, 4)?, 81_u32.to_le_bytes());
///
/// device.free(squares)?;
/// assert_eq!(device.read(squares, 4).unwrap_err().code, "use-after-free");
/// # Ok::<(), wavecheck::Report>(())
/// ```
#[derive(Default)]
pub struct Device {
    inner: engine::Device<'static>,
    engine: EngineKind,
}

/// [`Code`] that a [`Device`] has loaded. It means nothing to another device.
#[derive(Debug)]
pub struct Module {
    /// A library has one for each of its translation units.
    objects: Vec<ModuleId>,
}

impl Device {
    /// An empty device, which launches on the fast engine.
    pub fn new() -> Device {
        Device::default()
    }

    /// An empty device, which launches on the reference executor: one lane at a time, on one thread.
    pub fn reference() -> Device {
        Device { engine: EngineKind::Reference, ..Device::default() }
    }

    /// Returns the address of so many zeros. Reports call them `name`.
    pub fn allocate(&mut self, name: &str, bytes: u64) -> Result<u64, Report> {
        self.inner.allocate(name, bytes).map_err(refusal)
    }

    /// Takes back what [`Device::allocate`] has given.
    pub fn free(&mut self, address: u64) -> Result<(), Report> {
        self.inner.free(address).map_err(refusal)
    }

    /// Copies to the host, from within one allocation or variable.
    pub fn read(&self, address: u64, bytes: usize) -> Result<Vec<u8>, Report> {
        self.inner.read(address, bytes).map_err(refusal)
    }

    /// Copies from the host, to within one allocation or variable.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Report> {
        self.inner.write(address, bytes).map_err(refusal)
    }

    /// What kernels have printed since the last call, also in launches that ended in a fault.
    pub fn take_printed(&mut self) -> String {
        self.inner.take_printed()
    }

    /// It is an error if the code has no kernel, or is for several GPUs.
    pub fn load(&mut self, code: &Code) -> Result<Module, Report> {
        Ok(Module { objects: code.0.objects()?.into_iter().map(|object| self.inner.load(object)).collect() })
    }

    /// Frees the code and its variables.
    pub fn unload(&mut self, module: Module) {
        module.objects.into_iter().for_each(|object| self.inner.unload(object));
    }

    /// The addresses of a variable that the module exports.
    pub fn global(&mut self, module: &Module, name: &str) -> Option<Range<u64>> {
        module.objects.iter().find_map(|&object| self.inner.global(object, name))
    }

    /// Runs every workgroup of the kernel called `name`, and returns how many instructions the waves ran.
    pub fn launch(&mut self, module: &Module, name: &str, launch: &Launch) -> Result<u64, Report> {
        let found =
            Vec::from_iter(module.objects.iter().filter_map(|&object| self.inner.kernel(object, name)));
        let [kernel] = found[..] else {
            let how_many = if found.is_empty() { "no" } else { "more than one" };
            return Err(Diagnostic::new(
                Status::BadInput,
                "kernel",
                format!("there is {how_many} kernel `{name}`"),
            )
            .finish());
        };
        let settings = Settings { engine: self.engine, ..Settings::default() };
        self.inner.launch_with(kernel, launch, settings).map_err(|stop| Diagnostic::from(stop).finish())
    }
}

fn refusal(error: DeviceError) -> Report {
    match error {
        DeviceError::Access(cause) => Diagnostic::new(Status::Fault, cause.code(), cause),
        DeviceError::OutOfMemory(_) | DeviceError::BadFree(_) => Diagnostic::bad_input(error),
    }
    .finish()
}
