//! Every way to launch a kernel.

use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr::null;

use crate::client::{Client, ask, client};
use crate::errors::{Error, Result, give, require};
use crate::properties::{COMPUTE_UNITS, UNIT_THREADS};
use crate::protocol::{Bytes, Dispatch, Kernel, Request};
use crate::streams::{Event, Stream};
use crate::system;

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

#[derive(Clone, Copy)]
struct Shape {
    /// In work items.
    grid: [u64; 3],
    group: [u32; 3],
    lds_bytes: u64,
    stream: Stream,
}

impl Shape {
    fn of(Dim3(groups): Dim3, Dim3(group): Dim3, lds_bytes: u64, stream: Stream) -> Shape {
        Shape {
            grid: [0, 1, 2].map(|n| u64::from(groups[n]) * u64::from(group[n])),
            group,
            lds_bytes,
            stream,
        }
    }
}

/// A pointer to each argument.
type Parameters = *const *const u8;
/// Keys and values, among them the block of arguments and its size.
type Extra = *const usize;
const BUFFER: usize = 1;
const SIZE: usize = 2;
const END: usize = 3;

unsafe fn block_of_extra(mut extra: Extra) -> Option<Vec<u8>> {
    let (mut buffer, mut size) = (0, 0);
    unsafe {
        loop {
            match *extra {
                BUFFER => buffer = *extra.add(1) as u64,
                SIZE => size = *(*extra.add(1) as *const u64).as_ref()?,
                END | 0 => break,
                _ => return None,
            }
            extra = extra.add(2);
        }
        let is_there = size != 0 && system::is_mapped(buffer, size);
        is_there.then(|| std::slice::from_raw_parts(buffer as *const u8, size as usize).to_vec())
    }
}

/// It ends with the last of the caller's arguments, so that the server fills in the hidden ones.
unsafe fn block(kernel: &Kernel, parameters: Parameters, extra: Extra) -> Option<Vec<u8>> {
    let end = kernel.parameters.iter().map(|it| (it.offset + it.size) as usize).max().unwrap_or(0);
    if parameters.is_null() && !extra.is_null() {
        return unsafe { block_of_extra(extra) }.or((end == 0).then(Vec::new));
    }
    let mut block = vec![0; end];
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let given =
            (!parameters.is_null()).then(|| unsafe { *parameters.add(index) }).filter(|it| !it.is_null())?;
        let place = &mut block[parameter.offset as usize..][..parameter.size as usize];
        place.copy_from_slice(unsafe { std::slice::from_raw_parts(given, place.len()) });
    }
    Some(block)
}

impl Client {
    unsafe fn launch(&mut self, function: u64, shape: Shape, parameters: Parameters, extra: Extra) -> Result {
        let Shape { grid, group, lds_bytes, stream } = shape;
        self.check_stream(stream)?;
        // Right programs launch an empty grid for empty input, and ignore the error.
        require(!grid.contains(&0)).or(Err(Error::INVALID_CONFIGURATION))?;
        let kernel = self.kernel(function)?;
        let Some(block) = (unsafe { block(&kernel, parameters, extra) }) else {
            return Err(self.misuse("a launch lacks the kernel's arguments", Error::INVALID_VALUE));
        };
        let (module, kernel, arguments) = (kernel.module, kernel.index, Bytes(block));
        unsafe { self.with_registered_memory(Dispatch { module, kernel, grid, group, lds_bytes, arguments }) }
    }

    /// Registered memory cannot be shared with the server, so it is copied there and back.
    unsafe fn with_registered_memory(&mut self, dispatch: Dispatch) -> Result {
        let registered =
            self.allocations.registered().into_iter().filter(|it| system::is_mapped(it.start, it.size));
        let registered = Vec::from_iter(registered.map(|it| (it, unsafe { it.bytes() })));
        for (allocation, bytes) in &registered {
            self.tell(Request::Write { address: allocation.address, bytes: bytes.clone() })?;
        }
        let mut launched = self.dispatch(dispatch);
        for (it, before) in registered {
            let after = ask!(self, Request::Read { address: it.address, size: it.size }, Data { bytes });
            let pairs = before.0.iter().zip(after.iter().flat_map(|bytes| &bytes.0));
            // Other threads may have written the rest meanwhile.
            for (address, (_, &new)) in (it.start..).zip(pairs).filter(|(_, (old, new))| old != new) {
                unsafe { *(address as *mut u8) = new };
            }
            launched = launched.and(after.map(drop));
        }
        launched
    }

    fn dispatch(&mut self, dispatch: Dispatch) -> Result {
        let (printed, failures) = ask!(self, Request::Launch { dispatch }, Launched { printed, failures })?;
        if !printed.0.is_empty() {
            system::print(&printed.0);
        }
        failures.first().map_or(Ok(()), |&failure| Err(*self.kernel_error.insert(failure.into())))
    }

    fn timed(&mut self, events: [Event; 2], launch: impl FnOnce(&mut Client) -> Result) -> Result {
        let record = |client: &mut Client, event| if event == 0 { Ok(()) } else { client.record(event) };
        record(self, events[0]).and_then(|()| launch(self)).and_then(|()| record(self, events[1]))
    }

    /// How many workgroups fit on one compute unit, by their work items and their LDS.
    fn occupancy(&mut self, function: u64, group: u32, lds_bytes: u64) -> Result<u32> {
        let (kernel, gpu) = (self.kernel(function)?, self.gpu()?);
        require(group as c_int > 0)?;
        let by_lds = u64::from(gpu.lds_bytes) / lds_bytes.saturating_add(kernel.lds_bytes.into()).max(1);
        Ok((UNIT_THREADS / group.next_multiple_of(gpu.lanes)).min(by_lds as u32))
    }
}

/// What `<<<...>>>` has given, and the arguments that the oldest interface adds to it.
struct Configuration {
    given: (Dim3, Dim3, u64, Stream),
    block: Vec<u8>,
}

thread_local! {
    /// A stack, since the arguments of one launch may themselves launch. It is never dropped, because destructors of
    /// globals run after those of the main thread's variables, and may launch too.
    static CONFIGURATIONS: RefCell<ManuallyDrop<Vec<Configuration>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

fn configurations<T>(work: impl FnOnce(&mut Vec<Configuration>) -> Option<T>) -> Result<T> {
    CONFIGURATIONS.with_borrow_mut(|all| {
        let result = work(all);
        all.shrink_to_fit();
        result.ok_or(Error::MISSING_CONFIGURATION)
    })
}

calls! {
    fn __hipPushCallConfiguration | hipConfigureCall(groups: Dim3, group: Dim3, lds_bytes: u64, stream: Stream) {
        configurations(|all| {
            all.push(Configuration { given: (groups, group, lds_bytes, stream), block: Vec::new() });
            Some(())
        })
    }
    fn __hipPopCallConfiguration(groups: *mut Dim3, group: *mut Dim3, lds_bytes: *mut u64, stream: *mut Stream) {
        let given = configurations(Vec::pop)?.given;
        give(groups, given.0).and(give(group, given.1)).and(give(lds_bytes, given.2)).and(give(stream, given.3))
    }
    fn hipSetupArgument(value: *const u8, size: usize, offset: usize) {
        const MAX_BLOCK_BYTES: usize = 1 << 20;
        require(!value.is_null() && offset.saturating_add(size) <= MAX_BLOCK_BYTES)?;
        configurations(|all| {
            let block = &mut all.last_mut()?.block;
            block.resize(block.len().max(offset + size), 0);
            block[offset..][..size].copy_from_slice(std::slice::from_raw_parts(value, size));
            Some(())
        })
    }
    fn hipLaunchByPtr(function: u64) {
        let Configuration { given: (groups, group, lds_bytes, stream), block } = configurations(Vec::pop)?;
        let size = block.len();
        let extra = [BUFFER, block.as_ptr() as usize, SIZE, &raw const size as usize, END];
        client().launch(function, Shape::of(groups, group, lds_bytes, stream), null(), extra.as_ptr())
    }

    fn hipLaunchKernel | hipLaunchKernel_spt(function: u64, groups: Dim3, group: Dim3, parameters: Parameters, lds_bytes: u64, stream: Stream) {
        client().launch(function, Shape::of(groups, group, lds_bytes, stream), parameters, null())
    }
    fn hipExtLaunchKernel(
        function: u64, groups: Dim3, group: Dim3, parameters: Parameters, lds_bytes: u64, stream: Stream, start: Event, stop: Event
    ) {
        client().timed([start, stop], |it| it.launch(function, Shape::of(groups, group, lds_bytes, stream), parameters, null()))
    }
    fn hipModuleLaunchKernel(
        function: u64, xs: u32, ys: u32, zs: u32, x: u32, y: u32, z: u32, lds_bytes: u32, stream: Stream, parameters: Parameters, extra: Extra
    ) {
        client().launch(function, Shape::of(Dim3([xs, ys, zs]), Dim3([x, y, z]), lds_bytes.into(), stream), parameters, extra)
    }
    /// These count the grid in work items. Before HIP 6.4 they had C++'s linkage.
    fn hipExtModuleLaunchKernel | hipHccModuleLaunchKernel
        | _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
        | _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_(
        function: u64, xs: u32, ys: u32, zs: u32, x: u32, y: u32, z: u32, lds_bytes: u64, stream: Stream,
        parameters: Parameters, extra: Extra, start: Event, stop: Event
    ) {
        let shape = Shape { grid: [xs, ys, zs].map(u64::from), group: [x, y, z], lds_bytes, stream };
        client().timed([start, stop], |it| it.launch(function, shape, parameters, extra))
    }

    fn hipOccupancyMaxActiveBlocksPerMultiprocessor | hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        | hipModuleOccupancyMaxActiveBlocksPerMultiprocessor | hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        to: *mut u32, function: u64, group: u32, lds_bytes: u64
    ) {
        give(to, client().occupancy(function, group, lds_bytes)?)
    }
    fn hipOccupancyMaxPotentialBlockSize | hipModuleOccupancyMaxPotentialBlockSize | hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
        groups: *mut u32, group: *mut u32, function: u64, lds_bytes: u64, limit: u32
    ) {
        let mut client = client();
        let size = client.kernel(function)?.max_group.min(if limit == 0 { u32::MAX } else { limit });
        give(groups, COMPUTE_UNITS * client.occupancy(function, size, lds_bytes)?).and(give(group, size))
    }
}
