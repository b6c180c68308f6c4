//! Allocations. Pinned and managed memory is mapped here at its device address, and shared with the server.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::fs::File;

use crate::client::{Client, ask, client};
use crate::copies::{Triple, Volume};
use crate::errors::{Error, Result, give, require};
use crate::properties::PITCH;
use crate::protocol::{Bytes, MEMORY_BYTES, MemoryKind, Request};
use crate::streams::Stream;
use crate::system;

#[derive(Clone, Copy)]
pub(crate) struct Allocation {
    /// As the program knows it.
    pub(crate) start: u64,
    pub(crate) size: u64,
    pub(crate) kind: MemoryKind,
    /// As the server does. It differs for registered memory.
    pub(crate) address: u64,
    /// It is the parent's, which goes on using it whatever this process does.
    is_inherited: bool,
}

#[derive(Default)]
pub(crate) struct Allocations {
    live: BTreeMap<u64, Allocation>,
    registered: usize,
}

impl Allocations {
    pub(crate) fn at(&self, address: u64) -> Option<Allocation> {
        let (_, &allocation) = self.live.range(..=address).next_back()?;
        (address - allocation.start < allocation.size).then_some(allocation)
    }

    pub(crate) fn inherit(&mut self) {
        self.live.values_mut().for_each(|allocation| allocation.is_inherited = true);
    }

    pub(crate) fn registered(&self) -> Vec<Allocation> {
        self.live.values().filter(|it| it.is_registered()).take(self.registered).copied().collect()
    }
}

impl Allocation {
    pub(crate) fn is_registered(&self) -> bool {
        matches!(self.kind, MemoryKind::Registered { .. })
    }

    /// It must be memory that the host can reach.
    pub(crate) unsafe fn bytes(&self) -> Bytes {
        Bytes(unsafe { std::slice::from_raw_parts(self.start as *const u8, self.size as usize) }.to_vec())
    }
}

impl Client {
    pub(crate) fn allocate(&mut self, kind: MemoryKind, size: u64) -> Result<u64> {
        /// The server cannot know which addresses this process uses, but few are.
        const ATTEMPTS: usize = 8;
        if size == 0 {
            return Ok(0);
        }
        for _ in 0..ATTEMPTS {
            let (address, file) = ask!(self, Request::Allocate { kind, size }, Allocated { address, file })?;
            let start = match kind {
                MemoryKind::Registered { host } => Some(host),
                MemoryKind::Device => system::map(address, size, None).then(|| {
                    unsafe { system::unmap(address, size) };
                    address
                }),
                MemoryKind::Pinned | MemoryKind::Managed => {
                    let file = File::options().read(true).write(true).open(file);
                    file.is_ok_and(|file| system::map(address, size, Some(&file))).then_some(address)
                }
            };
            if let Some(start) = start {
                let allocation = Allocation { start, size, kind, address, is_inherited: false };
                self.allocations.live.insert(start, allocation);
                self.allocations.registered += usize::from(allocation.is_registered());
                return Ok(start);
            }
            self.tell(Request::Free { address })?;
        }
        Err(self.lacks("an allocation that cannot be mapped into the program"))
    }

    fn free(&mut self, start: u64) -> Result {
        let Some(allocation) = self.allocations.live.remove(&start) else {
            // The server says what is wrong with it.
            return if start == 0 { Ok(()) } else { self.tell(Request::Free { address: start }) };
        };
        self.allocations.registered -= usize::from(allocation.is_registered());
        if matches!(allocation.kind, MemoryKind::Pinned | MemoryKind::Managed) {
            unsafe { system::unmap(start, allocation.size) };
        }
        if allocation.is_inherited {
            Ok(())
        } else {
            self.tell(Request::Free { address: allocation.address })
        }
    }

    pub(crate) fn free_all(&mut self) -> Result {
        let kept = self.code.managed_addresses();
        let starts = Vec::from_iter(self.allocations.live.keys().copied().filter(|it| !kept.contains(it)));
        starts.into_iter().try_for_each(|start| self.free(start))
    }
}

unsafe fn allocate(to: *mut u64, kind: MemoryKind, size: u64) -> Result {
    unsafe { give(to, 0).and_then(|()| give(to, client().allocate(kind, size)?)) }
}

unsafe fn allocate_rows(to: *mut u64, pitch: *mut u64, width: u64, rows: u64) -> Result {
    let padded = width.checked_next_multiple_of(PITCH).ok_or(Error::OUT_OF_MEMORY)?;
    unsafe {
        give(pitch, padded).and_then(|()| allocate(to, MemoryKind::Device, padded.saturating_mul(rows)))
    }
}

#[repr(C)]
struct PointerAttributes {
    kind: c_int,
    device: c_int,
    device_pointer: u64,
    host_pointer: u64,
    is_managed: c_int,
    flags: c_uint,
}

/// HIP 6 renumbered the kinds of memory, and began to answer for memory that it does not know.
fn attributes(address: u64) -> Result<PointerAttributes> {
    let (client, is_hip_5) = (client(), crate::device::is_hip_5());
    let known = client.allocations.at(address).map(|it| it.kind);
    let known = known.or(client.code.is_variable(address).then_some(MemoryKind::Device));
    let (kind, device_pointer, host_pointer) = match known {
        None if is_hip_5 => return Err(Error::INVALID_VALUE),
        None => (0, 0, 0),
        Some(MemoryKind::Device) => (2, address, 0),
        Some(MemoryKind::Managed) if !is_hip_5 => (3, address, address),
        Some(_) => (1, address, address),
    };
    let (kind, is_managed) = (kind - c_int::from(is_hip_5), (known == Some(MemoryKind::Managed)).into());
    Ok(PointerAttributes { kind, device: 0, device_pointer, host_pointer, is_managed, flags: 0 })
}

calls! {
    fn hipMalloc | hipExtMallocWithFlags(to: *mut u64, size: u64) { allocate(to, MemoryKind::Device, size) }
    fn hipMallocManaged(to: *mut u64, size: u64) { allocate(to, MemoryKind::Managed, size) }
    fn hipHostMalloc | hipHostAlloc | hipMallocHost | hipMemAllocHost(to: *mut u64, size: u64) {
        allocate(to, MemoryKind::Pinned, size)
    }
    fn hipMallocAsync(to: *mut u64, size: u64, stream: Stream) {
        client().check_stream(stream)?;
        allocate(to, MemoryKind::Device, size)
    }
    fn hipMallocPitch | hipMemAllocPitch(to: *mut u64, pitch: *mut u64, width: u64, height: u64) {
        allocate_rows(to, pitch, width, height)
    }
    fn hipMalloc3D(to: *mut Volume, extent: Triple) {
        let (Triple([width, height, depth]), mut start, mut pitch) = (extent, 0, 0);
        require(!to.is_null())?;
        allocate_rows(&mut start, &mut pitch, width, height.saturating_mul(depth))?;
        give(to, Volume { start, pitch, width, height })
    }

    fn hipFree | hipHostFree | hipFreeHost(address: u64) { client().free(address) }
    fn hipFreeAsync(address: u64, stream: Stream) { client().on(stream)?.free(address) }

    fn hipHostRegister(host: u64, size: u64) {
        require(size != 0 && system::is_mapped(host, size))?;
        let mut client = client();
        if client.allocations.at(host).is_some() || client.allocations.live.range(host..host + size).next().is_some() {
            return Err(Error::ALREADY_REGISTERED);
        }
        client.allocate(MemoryKind::Registered { host }, size).map(drop)
    }
    fn hipHostUnregister(host: u64) {
        let mut client = client();
        client.allocations.live.get(&host).filter(|it| it.is_registered()).ok_or(Error::NOT_REGISTERED)?;
        client.free(host)
    }
    fn hipHostGetDevicePointer(to: *mut u64, host: u64) {
        require(client().allocations.at(host).is_some_and(|it| it.kind != MemoryKind::Device))?;
        give(to, host)
    }

    /// Hints, which mean nothing where all memory is in one place.
    fn hipMemPrefetchAsync | hipMemAdvise(address: u64) { require(client().allocations.at(address).is_some() || system::is_mapped(address, 1)) }
    fn hipStreamAttachMemAsync(stream: Stream) { client().check_stream(stream) }

    fn hipMemGetInfo(free: *mut u64, total: *mut u64) {
        let used: u64 = client().allocations.live.values().map(|it| it.size).sum();
        let _ = (give(free, MEMORY_BYTES.saturating_sub(used)), give(total, MEMORY_BYTES));
        Ok(())
    }
    fn hipMemGetAddressRange(start: *mut u64, size: *mut u64, address: u64) {
        let allocation = client().allocations.at(address).ok_or(Error::NOT_FOUND)?;
        let _ = (give(start, allocation.start), give(size, allocation.size));
        Ok(())
    }
    fn hipMemPtrGetInfo(address: u64, size: *mut u64) {
        give(size, client().allocations.at(address).ok_or(Error::INVALID_VALUE)?.size)
    }
    fn hipPointerGetAttributes(to: *mut PointerAttributes, address: u64) { give(to, attributes(address)?) }
    fn hipPointerGetAttribute(to: *mut u64, attribute: c_int, address: u64) {
        const MEMORY_TYPE: c_int = 2;
        const DEVICE_POINTER: c_int = 3;
        const HOST_POINTER: c_int = 4;
        const IS_MANAGED: c_int = 8;
        const DEVICE_ORDINAL: c_int = 9;
        let all = attributes(address)?;
        require(all.device_pointer != 0)?;
        match attribute {
            MEMORY_TYPE => give(to.cast(), all.kind),
            DEVICE_POINTER => give(to, all.device_pointer),
            HOST_POINTER => require(all.host_pointer != 0).and_then(|()| give(to, all.host_pointer)),
            IS_MANAGED => give(to.cast(), all.is_managed),
            DEVICE_ORDINAL => give(to.cast(), all.device),
            _ => Err(client().lacks(format!("`hipPointerGetAttribute` for the attribute {attribute}"))),
        }
    }
}
