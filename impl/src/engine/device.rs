//! A GPU as its runtime sees it: memory, loaded code and launches.

use std::ops::Range;

use wavecheck_launch::{Cause, Launch, Refusal, Space, Stop};

use super::loaded::{self, Loaded};
use super::{Code, Kernels, Memory, Monitor, Observer};

/// Which executor runs a launch. Both give the same memory, registers and faults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EngineKind {
    #[default]
    Fast,
    /// The model's own: one lane at a time, on one thread. It records no coverage and feeds no [`Monitor`].
    Reference,
}

/// How a launch is run and watched.
#[derive(Default)]
pub struct Settings<'a> {
    pub engine: EngineKind,
    pub monitor: Option<&'a Monitor>,
    /// With one, there is only one thread.
    pub observer: Option<Observer<'a>>,
}

/// Code that a [`Device`] has loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub(super) usize);

/// A kernel of loaded code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId {
    pub module: ModuleId,
    pub(super) index: usize,
}

/// Why a [`Device`] refused the host.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DeviceError {
    #[error("there is no room for {0} bytes")]
    OutOfMemory(u64),
    #[error("{0} is not the start of a live allocation")]
    BadFree(String),
    /// The same fault that a kernel would get.
    #[error(transparent)]
    Access(#[from] Cause),
}

/// Memory, loaded code and its global variables, all of which last from one launch to the next.
///
/// ```
/// # use wavecheck_launch::{Given, Launch};
/// # use wavecheck_impl::engine::{Code, Device};
/// # fn example(code: Code) -> Result<(), Box<dyn std::error::Error>> {
/// let mut device = Device::default();
/// let module = device.load(code);
/// let kernel = device.kernel(module, "fill").ok_or("no such kernel")?;
/// let output = device.allocate("the output", 256)?;
/// device.launch(kernel, &Launch::new([64, 1, 1], [64, 1, 1], vec![Given::address(output)]))?;
/// println!("{:?}", device.read(output, 256)?);
/// device.free(output)?;
/// # Ok(()) }
/// ```
#[derive(Default)]
pub struct Device<'a> {
    pub(super) memory: Memory,
    /// `None` once it is unloaded.
    pub(super) modules: Vec<Option<Box<dyn Loaded + 'a>>>,
}

impl<'a> Device<'a> {
    /// Returns the address of so many zeros. Faults call them `name`.
    pub fn allocate(&mut self, name: impl Into<String>, bytes: u64) -> Result<u64, DeviceError> {
        self.memory.add_zeros(name, bytes).ok_or(DeviceError::OutOfMemory(bytes))
    }

    /// From now on an access to the allocation is the fault `use-after-free`.
    pub fn free(&mut self, address: u64) -> Result<(), DeviceError> {
        let is_code = self.modules.iter().flatten().any(|module| module.segments().contains(&address));
        if !is_code && self.memory.free(address) {
            return Ok(());
        }
        Err(DeviceError::BadFree(self.memory.describe(address)))
    }

    pub fn read(&self, address: u64, bytes: usize) -> Result<Vec<u8>, DeviceError> {
        self.memory.read(address, bytes).map_err(|refusal| self.refused(refusal, address, bytes))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        self.memory.write(address, bytes).map_err(|refusal| self.refused(refusal, address, bytes.len()))
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.memory
    }

    /// The address of the module's first segment, which for AMD is its whole image.
    pub fn image(&mut self, module: ModuleId) -> Option<u64> {
        let module = self.modules.get_mut(module.0)?.as_mut()?;
        module.place(&mut self.memory);
        module.segments().first().copied()
    }

    fn refused(&self, refusal: Refusal, address: u64, bytes: usize) -> DeviceError {
        let place = format!("{bytes} bytes from {}", self.memory.describe(address));
        refusal.cause(Space::Global, place).into()
    }

    /// What kernels have printed since the last call, also in launches that stopped.
    pub fn take_printed(&mut self) -> String {
        self.memory.take_printed()
    }

    /// The code and its variables take their place in memory when they are first needed.
    pub fn load(&mut self, code: Code<'a>) -> ModuleId {
        self.modules.push(Some(loaded::new(code)));
        ModuleId(self.modules.len() - 1)
    }

    /// Frees the code and its variables.
    pub fn unload(&mut self, module: ModuleId) {
        let Some(module) = self.modules.get_mut(module.0).and_then(Option::take) else { return };
        module.segments().iter().for_each(|&address| _ = self.memory.free(address));
    }

    pub(super) fn module(&self, module: ModuleId) -> Option<&dyn Loaded> {
        self.modules.get(module.0)?.as_deref()
    }

    /// The names and signatures of a module's kernels, while it is loaded.
    pub fn kernels(&self, module: ModuleId) -> Option<&dyn Kernels> {
        self.module(module).map(Loaded::kernels)
    }

    pub fn kernel(&self, module: ModuleId, name: &str) -> Option<KernelId> {
        Some(KernelId { module, index: self.kernels(module)?.position(name)? })
    }

    /// The same by its position. It is not checked that the module has so many.
    pub fn kernel_at(&self, module: ModuleId, index: usize) -> Option<KernelId> {
        self.module(module).map(|_| KernelId { module, index })
    }

    /// The addresses of a variable that the module exports.
    pub fn global(&mut self, module: ModuleId, name: &str) -> Option<Range<u64>> {
        let module = self.modules.get_mut(module.0)?.as_mut()?;
        module.place(&mut self.memory);
        module.global(name)
    }

    /// Runs every workgroup on the fast engine. Returns how many instructions the waves ran.
    pub fn launch(&mut self, kernel: KernelId, launch: &Launch) -> Result<u64, Stop> {
        self.launch_with(kernel, launch, Settings::default())
    }

    pub fn launch_with(
        &mut self,
        kernel: KernelId,
        launch: &Launch,
        settings: Settings,
    ) -> Result<u64, Stop> {
        let module = self.modules.get_mut(kernel.module.0).and_then(Option::as_mut);
        let module = module.ok_or_else(|| Cause::BadLaunch("the kernel's code is not loaded".into()))?;
        module.place(&mut self.memory);
        self.memory.begin_launch();
        module.launch(kernel.index, launch, &mut self.memory, settings)
    }
}
