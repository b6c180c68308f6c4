//! Copies and fills. As in AMD's library, the pointers decide the direction, and not the `hipMemcpyKind`.

use std::ffi::c_int;

use crate::client::{Client, ask, client};
use crate::errors::{Error, Result, require};
use crate::protocol::{Bytes, Request};
use crate::streams::Stream;
use crate::system;

impl Client {
    /// The server also gets what is mapped nowhere, since it knows what has been freed and what lies near a buffer.
    fn is_servers(&self, address: u64) -> bool {
        self.allocations.at(address).map_or_else(|| !system::is_mapped(address, 1), |it| !it.is_registered())
    }

    /// A range that starts in the program's own memory must end there.
    unsafe fn host<'a>(&mut self, address: u64, size: u64) -> Result<&'a mut [u8]> {
        if !system::is_mapped(address, size) {
            let what =
                format!("a copy of {size} bytes runs past the end of the host's memory at {address:#x}");
            return Err(self.misuse(what, Error::INVALID_VALUE));
        }
        Ok(unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size as usize) })
    }

    unsafe fn copy(&mut self, to: u64, from: u64, size: u64) -> Result {
        if size == 0 {
            return Ok(());
        }
        let bytes = match (self.is_servers(to), self.is_servers(from)) {
            (true, true) => return self.tell(Request::Copy { to, from, size }),
            (false, true) => ask!(self, Request::Read { address: from, size }, Data { bytes })?,
            (_, false) => Bytes(unsafe { self.host(from, size) }?.to_vec()),
        };
        if self.is_servers(to) {
            return self.tell(Request::Write { address: to, bytes });
        }
        unsafe { self.host(to, size) }.map(|to| to.copy_from_slice(&bytes.0))
    }

    unsafe fn copy_rows(&mut self, to: [u64; 2], from: [u64; 2], width: u64, height: u64) -> Result {
        if width > to[1] || width > from[1] {
            return Err(self.misuse("the rows of a copy are wider than their pitch", Error::INVALID_PITCH));
        }
        (0..height).try_for_each(|row| unsafe { self.copy(row_at(to, row), row_at(from, row), width) })
    }

    unsafe fn fill(&mut self, address: u64, count: u64, pattern: &[u8]) -> Result {
        let size = count.saturating_mul(pattern.len() as u64);
        if size == 0 {
            return Ok(());
        }
        if !self.allocations.at(address).is_some_and(|it| it.is_registered()) {
            return self.tell(Request::Fill { address, size, pattern: Bytes(pattern.to_vec()) });
        }
        let bytes = unsafe { self.host(address, size) }?;
        bytes.chunks_mut(pattern.len()).for_each(|element| element.copy_from_slice(pattern));
        Ok(())
    }

    unsafe fn fill_rows(&mut self, rows: [u64; 2], value: c_int, width: u64, height: u64) -> Result {
        (0..height).try_for_each(|row| unsafe { self.fill(row_at(rows, row), width, &[value as u8]) })
    }

    /// The address of some bytes of a variable.
    fn within(&mut self, symbol: u64, offset: u64, size: u64) -> Result<u64> {
        let (name, address, own) = self.variable(symbol)?;
        if offset.saturating_add(size) > own {
            let what = format!(
                "a copy of {size} bytes from byte {offset} of `{name}` ({own} bytes) is out of bounds"
            );
            return Err(self.misuse(what, Error::INVALID_VALUE));
        }
        Ok(address + offset)
    }

    unsafe fn copy_to_symbol(&mut self, symbol: u64, from: u64, size: u64, offset: u64) -> Result {
        self.within(symbol, offset, size).and_then(|to| unsafe { self.copy(to, from, size) })
    }

    unsafe fn copy_from_symbol(&mut self, to: u64, symbol: u64, size: u64, offset: u64) -> Result {
        self.within(symbol, offset, size).and_then(|from| unsafe { self.copy(to, from, size) })
    }
}

/// `hipPitchedPtr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Volume {
    pub(crate) start: u64,
    pub(crate) pitch: u64,
    pub(crate) width: u64,
    pub(crate) height: u64,
}

/// `hipPos` and `hipExtent`: bytes, rows and slices.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Triple(pub(crate) [u64; 3]);

impl Volume {
    /// The start and the pitch of the rows in a slice, counted from `corner`.
    fn rows(self, Triple([x, y, z]): Triple, slice: u64) -> [u64; 2] {
        let row = z.wrapping_add(slice).wrapping_mul(self.height).wrapping_add(y);
        [row_at([self.start, self.pitch], row).wrapping_add(x), self.pitch]
    }
}

/// `hipMemcpy3DParms`: the array, the corner and the volume of the source, and then of the destination.
#[repr(C)]
struct VolumeCopy {
    ends: [VolumeEnd; 2],
    extent: Triple,
}

#[repr(C)]
struct VolumeEnd {
    array: u64,
    corner: Triple,
    volume: Volume,
}

fn row_at([start, pitch]: [u64; 2], row: u64) -> u64 {
    start.wrapping_add(pitch.wrapping_mul(row))
}

fn check_kind(kind: c_int) -> Result {
    const NO_COMPUTE_UNITS: c_int = 1024;
    matches!(kind, 0..=4 | NO_COMPUTE_UNITS).then_some(()).ok_or(Error::INVALID_DIRECTION)
}

calls! {
    fn hipMemcpy | hipMemcpy_spt(to: u64, from: u64, size: u64, kind: c_int) {
        check_kind(kind)?;
        let mut client = client();
        client.copy(to, from, size).and(client.synchronize())
    }
    fn hipMemcpyAsync | hipMemcpyAsync_spt | hipMemcpyWithStream(to: u64, from: u64, size: u64, kind: c_int, stream: Stream) {
        check_kind(kind)?;
        client().on(stream)?.copy(to, from, size)
    }
    fn hipMemcpyHtoD | hipMemcpyDtoH | hipMemcpyDtoD(to: u64, from: u64, size: u64) { client().copy(to, from, size) }
    fn hipMemcpyHtoDAsync | hipMemcpyDtoHAsync | hipMemcpyDtoDAsync(to: u64, from: u64, size: u64, stream: Stream) {
        client().on(stream)?.copy(to, from, size)
    }
    fn hipMemcpyPeer | hipMemcpyPeerAsync(to: u64, to_device: c_int, from: u64, from_device: c_int, size: u64) {
        require(to_device == 0 && from_device == 0).or(Err(Error::INVALID_DEVICE))?;
        client().copy(to, from, size)
    }
    fn hipMemcpy2D | hipMemcpy2D_spt(to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64) {
        client().copy_rows([to, to_pitch], [from, from_pitch], width, height)
    }
    fn hipMemcpy2DAsync | hipMemcpy2DAsync_spt(
        to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, _kind: c_int, stream: Stream
    ) {
        client().on(stream)?.copy_rows([to, to_pitch], [from, from_pitch], width, height)
    }

    fn hipMemcpy3D | hipMemcpy3D_spt | hipMemcpy3DAsync | hipMemcpy3DAsync_spt(copy: *const VolumeCopy) {
        let VolumeCopy { ends: [from, to], extent: Triple([width, height, depth]) } = copy.as_ref().ok_or(Error::INVALID_VALUE)?;
        if from.array != 0 || to.array != 0 {
            return Err(client().lacks("`hipMemcpy3D` on an array"));
        }
        let mut slices = (0..*depth).map(|z| (to.volume.rows(to.corner, z), from.volume.rows(from.corner, z)));
        slices.try_for_each(|(to, from)| client().copy_rows(to, from, *width, *height))
    }

    fn hipMemcpyToSymbol | hipMemcpyToSymbol_spt(symbol: u64, from: u64, size: u64, offset: u64) {
        client().copy_to_symbol(symbol, from, size, offset)
    }
    fn hipMemcpyToSymbolAsync | hipMemcpyToSymbolAsync_spt(symbol: u64, from: u64, size: u64, offset: u64, _kind: c_int, stream: Stream) {
        client().on(stream)?.copy_to_symbol(symbol, from, size, offset)
    }
    fn hipMemcpyFromSymbol | hipMemcpyFromSymbol_spt(to: u64, symbol: u64, size: u64, offset: u64) {
        client().copy_from_symbol(to, symbol, size, offset)
    }
    fn hipMemcpyFromSymbolAsync | hipMemcpyFromSymbolAsync_spt(to: u64, symbol: u64, size: u64, offset: u64, _kind: c_int, stream: Stream) {
        client().on(stream)?.copy_from_symbol(to, symbol, size, offset)
    }

    fn hipMemset | hipMemset_spt | hipMemsetD8(to: u64, value: c_int, count: u64) { client().fill(to, count, &[value as u8]) }
    fn hipMemsetD16(to: u64, value: u16, count: u64) { client().fill(to, count, &value.to_le_bytes()) }
    fn hipMemsetD32(to: u64, value: u32, count: u64) { client().fill(to, count, &value.to_le_bytes()) }
    fn hipMemsetAsync | hipMemsetAsync_spt | hipMemsetD8Async(to: u64, value: c_int, count: u64, stream: Stream) {
        client().on(stream)?.fill(to, count, &[value as u8])
    }
    fn hipMemsetD16Async(to: u64, value: u16, count: u64, stream: Stream) {
        client().on(stream)?.fill(to, count, &value.to_le_bytes())
    }
    fn hipMemsetD32Async(to: u64, value: u32, count: u64, stream: Stream) {
        client().on(stream)?.fill(to, count, &value.to_le_bytes())
    }
    fn hipMemset2D | hipMemset2D_spt(to: u64, pitch: u64, value: c_int, width: u64, height: u64) {
        client().fill_rows([to, pitch], value, width, height)
    }
    fn hipMemset3D | hipMemset3D_spt | hipMemset3DAsync | hipMemset3DAsync_spt(to: Volume, value: c_int, extent: Triple) {
        let Triple([width, height, depth]) = extent;
        (0..depth).try_for_each(|z| client().fill_rows(to.rows(Triple([0; 3]), z), value, width, height))
    }
    fn hipMemset2DAsync | hipMemset2DAsync_spt(to: u64, pitch: u64, value: c_int, width: u64, height: u64, stream: Stream) {
        client().on(stream)?.fill_rows([to, pitch], value, width, height)
    }
}
