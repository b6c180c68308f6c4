//! The one device, its one context, and the library's version.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::client::client;
use crate::errors::{Error, Result, give, require};
use crate::protocol::MEMORY_BYTES;
use crate::system;

const CONTEXT: u64 = 1;

static FLAGS: AtomicU32 = AtomicU32::new(0);

/// What the model gives each lane of a kernel that recurses.
const STACK_BYTES: u64 = 16 << 10;
/// By `hipLimit_t`: the sizes of the stack, of the buffer for `printf` and of the heap.
static LIMITS: [AtomicU64; 3] =
    [AtomicU64::new(STACK_BYTES), AtomicU64::new(1 << 20), AtomicU64::new(8 << 20)];

fn limit(number: c_uint) -> Result<&'static AtomicU64> {
    LIMITS.get(number as usize).ok_or_else(|| client().lacks(format!("the device limit {number}")))
}

pub(crate) fn is_hip_5() -> bool {
    system::is_needed(c"libamdhip64.so.5")
}

pub(crate) fn check_device(device: c_int) -> Result {
    require(device == 0).or(Err(Error::INVALID_DEVICE))
}

/// Cuts the text short if need be, and ends it with a zero.
pub(crate) unsafe fn give_text(to: *mut u8, room: c_int, text: &str) -> Result {
    require(!to.is_null() && room > 0)?;
    let bytes = text.bytes().take(room as usize - 1).chain([0]);
    bytes.enumerate().try_for_each(|(at, byte)| unsafe { give(to.add(at), byte) })
}

calls! {
    fn hipInit | hipProfilerStart | hipProfilerStop() { Ok(()) }
    fn hipRuntimeGetVersion | hipDriverGetVersion(to: *mut c_int) {
        let (major, minor) = if is_hip_5() { (5, 7) } else { (6, 4) };
        give(to, major * 10_000_000 + minor * 100_000)
    }
    fn hipGetProcAddress(name: *const c_char, to: *mut *mut c_void, version: c_int, _flags: u64, status: *mut c_int) {
        require(!name.is_null())?;
        let name = CStr::from_ptr(name);
        let is_renamed = name == c"hipGetDeviceProperties" && version >= 600;
        let address = system::own_symbol(if is_renamed { c"hipGetDevicePropertiesR0600" } else { name });
        let _ = give(status, address.is_null().into());
        give(to, address).and(require(!address.is_null()))
    }

    fn hipGetDeviceCount(to: *mut c_int) { give(to, 1) }
    fn hipGetDevice | hipCtxGetDevice | hipChooseDevice | hipChooseDeviceR0000 | hipChooseDeviceR0600(to: *mut c_int) { give(to, 0) }
    fn hipSetDevice | hipDevicePrimaryCtxRelease | hipDevicePrimaryCtxSetFlags(device: c_int) { check_device(device) }
    fn hipDeviceGet(to: *mut c_int, device: c_int) { check_device(device).and_then(|()| give(to, 0)) }
    fn hipDeviceCanAccessPeer(to: *mut c_int, device: c_int, peer: c_int) { check_device(device | peer).and_then(|()| give(to, 0)) }
    fn hipDeviceEnablePeerAccess | hipDeviceDisablePeerAccess() { Err(Error::INVALID_DEVICE) }
    fn hipDeviceTotalMem(to: *mut u64, device: c_int) { check_device(device).and_then(|()| give(to, MEMORY_BYTES)) }
    fn hipDeviceGetPCIBusId(to: *mut u8, room: c_int, device: c_int) { check_device(device).and_then(|()| give_text(to, room, "0000:00:00.0")) }
    fn hipDeviceReset() { client().free_all() }
    fn hipSetDeviceFlags(flags: c_uint) {
        FLAGS.store(flags, Relaxed);
        Ok(())
    }
    fn hipDeviceGetLimit(to: *mut u64, number: c_uint) { give(to, limit(number)?.load(Relaxed)) }
    fn hipDeviceSetLimit(number: c_uint, bytes: u64) {
        if number == 0 && bytes > STACK_BYTES {
            return Err(client().lacks(format!("a stack of over {STACK_BYTES} bytes")));
        }
        limit(number).map(|limit| limit.store(bytes, Relaxed))
    }
    fn hipGetDeviceFlags(to: *mut c_uint) { give(to, FLAGS.load(Relaxed)) }

    /// Hints, which AMD's GPUs do not follow either.
    fn hipDeviceSetCacheConfig | hipDeviceSetSharedMemConfig() { Ok(()) }
    fn hipDeviceGetCacheConfig(to: *mut c_int) { give(to, 0) }
    fn hipDeviceGetSharedMemConfig(to: *mut c_int) {
        const FOUR_BYTE_BANKS: c_int = 1;
        give(to, FOUR_BYTE_BANKS)
    }

    fn hipCtxCreate(to: *mut u64, _flags: c_uint, device: c_int) { check_device(device).and_then(|()| give(to, CONTEXT)) }
    fn hipDevicePrimaryCtxRetain(to: *mut u64, device: c_int) { check_device(device).and_then(|()| give(to, CONTEXT)) }
    fn hipCtxGetCurrent(to: *mut u64) { give(to, CONTEXT) }
    fn hipCtxPopCurrent(to: *mut u64) { give(to, CONTEXT).or(Ok(())) }
    fn hipCtxSetCurrent | hipCtxPushCurrent | hipCtxDestroy(context: u64) { require(context <= CONTEXT) }
}
