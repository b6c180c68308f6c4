//! Modules, and the fat binaries that clang's start-up code registers. Those are loaded when first used.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use crate::client::{Client, ask, client};
use crate::errors::{Error, Result, give, require, text};
use crate::images;
use crate::protocol::{Bytes, Kernel, MemoryKind, Request};

struct FatBinary {
    image: u64,
    module: Option<Result<u64>>,
    /// The device's pointer to each `__managed__` variable, and what it is to hold.
    managed: Vec<(String, u64)>,
}

/// A kernel or a variable of a fat binary.
#[derive(Clone)]
struct Symbol {
    binary: u64,
    name: String,
}

#[derive(Default)]
pub(crate) struct Code {
    binaries: BTreeMap<u64, FatBinary>,
    /// By the address that stands for each on the host.
    symbols: BTreeMap<u64, Symbol>,
    /// By their `hipFunction_t`, or by the address of their stub.
    kernels: BTreeMap<u64, Arc<Kernel>>,
    /// The sizes of the variables whose addresses have been handed out.
    variables: BTreeMap<u64, u64>,
    registered: u64,
}

impl Code {
    /// The program's own fat binary, which is registered after those of its libraries.
    pub(crate) fn own_image(&self) -> Bytes {
        self.binaries.values().next_back().map(|it| unsafe { images::copy_of(it.image) }).unwrap_or_default()
    }

    pub(crate) fn is_variable(&self, address: u64) -> bool {
        self.variables.range(..=address).next_back().is_some_and(|(start, &size)| address - start < size)
    }

    pub(crate) fn managed_addresses(&self) -> Vec<u64> {
        self.binaries.values().flat_map(|binary| binary.managed.iter().map(|it| it.1)).collect()
    }
}

impl Client {
    pub(crate) fn load(&mut self, image: Bytes) -> Result<u64> {
        ask!(self, Request::Load { image }, Handle { handle })
    }

    fn module_of(&mut self, handle: u64) -> Result<u64> {
        let binary = self.code.binaries.get(&handle).ok_or(Error::INVALID_HANDLE)?;
        if let Some(module) = binary.module {
            return module;
        }
        let (image, managed) = (unsafe { images::copy_of(binary.image) }, binary.managed.clone());
        let module = self.gpu().and_then(|_| self.load(image));
        self.code.binaries.entry(handle).and_modify(|binary| binary.module = Some(module));
        for (name, target) in managed {
            // The linker drops the pointer if no kernel uses it.
            if let Ok((address, _)) = self.variable_in(module?, name) {
                self.tell(Request::Write { address, bytes: Bytes(target.to_le_bytes().into()) })?;
            }
        }
        module
    }

    /// Gives it a `hipFunction_t`. Those have the top bit set, so that none is the address of a stub.
    fn function(&mut self, module: u64, name: String) -> Result<u64> {
        let kernel = ask!(self, Request::Kernel { module, name }, Kernel { kernel })?;
        let handle = 1 << 63 | module << 24 | kernel.index;
        self.code.kernels.insert(handle, kernel.into());
        Ok(handle)
    }

    /// By its `hipFunction_t`, or by its stub.
    pub(crate) fn kernel(&mut self, handle: u64) -> Result<Arc<Kernel>> {
        if let Some(kernel) = self.code.kernels.get(&handle) {
            return Ok(kernel.clone());
        }
        let Some(Symbol { binary, name }) = self.code.symbols.get(&handle).cloned() else {
            return Err(
                self.misuse(format!("{handle:#x} is no kernel that is loaded"), Error::INVALID_FUNCTION)
            );
        };
        let module = self.module_of(binary)?;
        let Ok(function) = self.function(module, name.clone()) else {
            return Err(self.misuse(format!("the code for this GPU lacks `{name}`"), Error::INVALID_FUNCTION));
        };
        let kernel = self.kernel(function)?;
        self.code.kernels.insert(handle, kernel.clone());
        Ok(kernel)
    }

    fn variable_in(&mut self, module: u64, name: String) -> Result<(u64, u64)> {
        let (address, size) = ask!(self, Request::Variable { module, name }, Range { address, size })?;
        self.code.variables.insert(address, size);
        Ok((address, size))
    }

    /// The name, the address and the size of what this address of the host stands for.
    pub(crate) fn variable(&mut self, symbol: u64) -> Result<(String, u64, u64)> {
        if let Some(managed) =
            self.allocations.at(symbol).filter(|_| self.code.managed_addresses().contains(&symbol))
        {
            return Ok(("a managed variable".into(), symbol, managed.size));
        }
        let Some(Symbol { binary, name }) = self.code.symbols.get(&symbol).cloned() else {
            return Err(
                self.misuse(format!("{symbol:#x} is no variable of the device"), Error::INVALID_SYMBOL)
            );
        };
        let module = self.module_of(binary)?;
        let (address, size) = self.variable_in(module, name.clone()).or(Err(Error::INVALID_SYMBOL))?;
        Ok((name, address, size))
    }
}

#[repr(C)]
struct FatBinaryWrapper {
    magic: u32,
    version: u32,
    image: u64,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterFatBinary(wrapper: *const FatBinaryWrapper) -> u64 {
    let (code, image) = (&mut client().code, unsafe { wrapper.as_ref() }.map_or(0, |it| it.image));
    code.registered += 1;
    code.binaries.insert(code.registered, FatBinary { image, module: None, managed: Vec::new() });
    code.registered
}

/// The module stays on the device, since a forked process also comes here when it exits.
#[unsafe(no_mangle)]
extern "C" fn __hipUnregisterFatBinary(binary: u64) {
    let Code { binaries, symbols, kernels, .. } = &mut client().code;
    binaries.remove(&binary);
    symbols
        .extract_if(.., |_, symbol| symbol.binary == binary)
        .for_each(|(stub, _)| drop(kernels.remove(&stub)));
}

#[repr(C)]
struct FunctionAttributes {
    binary_version: c_int,
    cache_mode: c_int,
    constant_bytes: u64,
    local_bytes: u64,
    max_dynamic_shared_bytes: u32,
    max_group: u32,
    registers: u32,
    shared_carveout: c_int,
    ptx_version: c_int,
    shared_bytes: u64,
}

fn attributes(function: u64) -> Result<FunctionAttributes> {
    let mut client = client();
    let (kernel, gpu) = (client.kernel(function)?, client.gpu()?);
    Ok(FunctionAttributes {
        binary_version: 0,
        cache_mode: 0,
        constant_bytes: 0,
        local_bytes: kernel.scratch_bytes.into(),
        max_dynamic_shared_bytes: gpu.lds_bytes.saturating_sub(kernel.lds_bytes),
        max_group: kernel.max_group,
        registers: kernel.vgprs,
        shared_carveout: 0,
        ptx_version: 0,
        shared_bytes: kernel.lds_bytes.into(),
    })
}

calls! {
    fn __hipRegisterFunction | __hipRegisterVar(binary: u64, host: u64, _host_name: *const c_char, name: *const c_char) {
        client().code.symbols.insert(host, Symbol { binary, name: text(name)? });
        Ok(())
    }
    fn __hipRegisterManagedVar(binary: u64, pointer: *mut u64, initial: *const u8, name: *const c_char, size: u64) {
        let (mut client, name) = (client(), text(name)?);
        let address = client.allocate(MemoryKind::Managed, size.max(1))?;
        std::ptr::copy(initial, address as *mut u8, size as usize);
        client.tell(Request::Rename { address, name: format!("`{name}`") })?;
        client.code.binaries.entry(binary).and_modify(|binary| binary.managed.push((name, address)));
        give(pointer, address)
    }
    /// Only the calls that use textures are unsupported.
    fn __hipRegisterTexture | __hipRegisterSurface() { Ok(()) }

    fn hipModuleLoadData | hipModuleLoadDataEx | hipModuleLoadFatBinary(to: *mut u64, image: u64) {
        require(image != 0)?;
        give(to, client().load(images::copy_of(image))?)
    }
    fn hipModuleLoad(to: *mut u64, path: *const c_char) {
        require(!path.is_null())?;
        let image = std::fs::read(OsStr::from_bytes(CStr::from_ptr(path).to_bytes())).or(Err(Error::FILE_NOT_FOUND))?;
        give(to, client().load(Bytes(image))?)
    }
    fn hipModuleUnload(module: u64) {
        let mut client = client();
        client.code.kernels.retain(|_, kernel| kernel.module != module);
        client.tell(Request::Unload { module })
    }
    fn hipModuleGetFunction(to: *mut u64, module: u64, name: *const c_char) { give(to, client().function(module, text(name)?)?) }
    fn hipModuleGetGlobal(address: *mut u64, size: *mut u64, module: u64, name: *const c_char) {
        let found = client().variable_in(module, text(name)?)?;
        let _ = (give(address, found.0), give(size, found.1));
        Ok(())
    }
    fn hipGetFuncBySymbol(to: *mut u64, stub: u64) { client().kernel(stub).and_then(|_| give(to, stub)) }
    fn hipGetSymbolAddress(to: *mut u64, symbol: u64) { give(to, client().variable(symbol)?.1) }
    fn hipGetSymbolSize(to: *mut u64, symbol: u64) { give(to, client().variable(symbol)?.2) }

    fn hipFuncGetAttributes(to: *mut FunctionAttributes, function: u64) { give(to, attributes(function)?) }
    fn hipFuncGetAttribute(to: *mut u32, attribute: u32, function: u64) {
        let it = attributes(function)?;
        let by_number = [it.max_group, it.shared_bytes as u32, 0, it.local_bytes as u32, it.registers, 0, 0, 0, it.max_dynamic_shared_bytes, 0];
        give(to, *by_number.get(attribute as usize).ok_or(Error::INVALID_VALUE)?)
    }
    /// Hints, which AMD's GPUs do not follow either.
    fn hipFuncSetAttribute | hipFuncSetCacheConfig | hipFuncSetSharedMemConfig(function: u64) { client().kernel(function).map(drop) }
}
