//! Streams and events. All work is done in the order of the calls, which is one of the orders that streams allow.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint, c_void};
use std::time::Instant;

use crate::client::{Client, client};
use crate::errors::{Error, Result, give};

pub(crate) type Stream = u64;
pub(crate) type Event = u64;

/// The null stream, `hipStreamLegacy` and `hipStreamPerThread` are 0 to 2.
const LAST_BUILT_IN_STREAM: Stream = 2;
const DISABLE_TIMING: c_uint = 2;

#[derive(Clone, Copy, Default)]
struct StreamOptions {
    flags: c_uint,
    priority: c_int,
}

struct Timer {
    flags: c_uint,
    recorded: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Handles {
    streams: BTreeMap<Stream, StreamOptions>,
    events: BTreeMap<Event, Timer>,
    given: u64,
}

impl Handles {
    fn fresh(&mut self) -> u64 {
        self.given += 1;
        LAST_BUILT_IN_STREAM + self.given
    }
}

impl Client {
    fn stream(&mut self, stream: Stream) -> Result<StreamOptions> {
        let built_in = (stream <= LAST_BUILT_IN_STREAM).then(StreamOptions::default);
        let options = built_in.or(self.handles.streams.get(&stream).copied());
        options
            .ok_or_else(|| self.misuse("the stream was destroyed, or never created", Error::INVALID_HANDLE))
    }

    pub(crate) fn check_stream(&mut self, stream: Stream) -> Result {
        self.stream(stream).map(drop)
    }

    pub(crate) fn on(&mut self, stream: Stream) -> Result<&mut Client> {
        self.check_stream(stream).map(|()| self)
    }

    fn event(&mut self, event: Event) -> Result<&mut Timer> {
        self.handles.events.get_mut(&event).ok_or(Error::INVALID_HANDLE)
    }

    pub(crate) fn record(&mut self, event: Event) -> Result {
        self.event(event).map(|timer| timer.recorded = Some(Instant::now()))
    }

    pub(crate) fn synchronize(&mut self) -> Result {
        self.kernel_error.take().map_or(Ok(()), Err)
    }
}

unsafe fn create_stream(to: *mut Stream, options: StreamOptions) -> Result {
    let handles = &mut client().handles;
    let stream = handles.fresh();
    unsafe { give(to, stream) }.map(|()| _ = handles.streams.insert(stream, options))
}

unsafe fn create_event(to: *mut Event, flags: c_uint) -> Result {
    let handles = &mut client().handles;
    let event = handles.fresh();
    unsafe { give(to, event) }.map(|()| _ = handles.events.insert(event, Timer { flags, recorded: None }))
}

calls! {
    fn hipStreamCreate | hipExtStreamCreateWithCUMask(to: *mut Stream) { create_stream(to, StreamOptions::default()) }
    fn hipStreamCreateWithFlags(to: *mut Stream, flags: c_uint) { create_stream(to, StreamOptions { flags, priority: 0 }) }
    fn hipStreamCreateWithPriority(to: *mut Stream, flags: c_uint, priority: c_int) {
        create_stream(to, StreamOptions { flags, priority: priority.clamp(-1, 1) })
    }
    fn hipDeviceGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int) {
        let _ = (give(least, 1), give(greatest, -1));
        Ok(())
    }
    fn hipStreamDestroy(stream: Stream) { client().on(stream)?.handles.streams.remove(&stream).map(drop).ok_or(Error::INVALID_HANDLE) }
    fn hipStreamGetFlags | hipStreamGetFlags_spt(stream: Stream, to: *mut c_uint) { give(to, client().stream(stream)?.flags) }
    fn hipStreamGetPriority | hipStreamGetPriority_spt(stream: Stream, to: *mut c_int) { give(to, client().stream(stream)?.priority) }
    /// The one device is number 0, and so is the status of a stream that is not being captured.
    fn hipStreamGetDevice | hipStreamIsCapturing | hipStreamIsCapturing_spt | hipStreamGetCaptureInfo | hipStreamGetCaptureInfo_spt
        | hipStreamGetCaptureInfo_v2 | hipStreamGetCaptureInfo_v2_spt(stream: Stream, to: *mut c_int) {
        client().check_stream(stream).and_then(|()| give(to, 0))
    }
    fn hipStreamSynchronize | hipStreamSynchronize_spt | hipStreamQuery | hipStreamQuery_spt(stream: Stream) { client().on(stream)?.synchronize() }
    fn hipStreamWaitEvent | hipStreamWaitEvent_spt(stream: Stream, event: Event) { client().on(stream)?.event(event).map(drop) }
    fn hipDeviceSynchronize | hipCtxSynchronize() { client().synchronize() }

    fn hipStreamAddCallback | hipStreamAddCallback_spt(stream: Stream, callback: Option<extern "C" fn(Stream, Error, *mut c_void)>, data: *mut c_void) {
        let status = client().on(stream)?.kernel_error.unwrap_or(Error::SUCCESS);
        callback.map(|callback| callback(stream, status, data)).ok_or(Error::INVALID_VALUE)
    }
    fn hipLaunchHostFunc | hipLaunchHostFunc_spt(stream: Stream, function: Option<extern "C" fn(*mut c_void)>, data: *mut c_void) {
        client().check_stream(stream)?;
        function.map(|function| function(data)).ok_or(Error::INVALID_VALUE)
    }

    fn hipEventCreate(to: *mut Event) { create_event(to, 0) }
    fn hipEventCreateWithFlags(to: *mut Event, flags: c_uint) { create_event(to, flags) }
    fn hipEventDestroy(event: Event) { client().handles.events.remove(&event).map(drop).ok_or(Error::INVALID_HANDLE) }
    fn hipEventRecord | hipEventRecord_spt | hipEventRecordWithFlags(event: Event, stream: Stream) { client().on(stream)?.record(event) }
    fn hipEventSynchronize | hipEventQuery(event: Event) {
        let mut client = client();
        client.event(event)?;
        client.synchronize()
    }
    fn hipEventElapsedTime(milliseconds: *mut f32, start: Event, stop: Event) {
        let time = |event| {
            let mut client = client();
            let timer = client.event(event)?;
            timer.recorded.filter(|_| timer.flags & DISABLE_TIMING == 0).ok_or(Error::INVALID_HANDLE)
        };
        let (start, stop) = (time(start)?, time(stop)?);
        give(milliseconds, 1e3 * ((stop - start).as_secs_f32() - (start - stop).as_secs_f32()))
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipGetStreamDeviceId(stream: Stream) -> c_int {
    client().check_stream(stream).map_or(-1, |()| 0)
}
