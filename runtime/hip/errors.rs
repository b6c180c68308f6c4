//! `hipError_t`, and each thread's last one.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};

use crate::protocol::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Error(c_int);

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! errors {
    ($($constant:ident = $number:literal, $name:literal, $meaning:literal;)*) => {
        impl Error {
            $(pub(crate) const $constant: Error = Error($number);)*

            fn words(self) -> [&'static CStr; 2] {
                match self {
                    $(Error::$constant => [$name, $meaning],)*
                    _ => Error::UNKNOWN.words(),
                }
            }
        }
    };
}

errors! {
    SUCCESS = 0, c"hipSuccess", c"no error";
    INVALID_VALUE = 1, c"hipErrorInvalidValue", c"invalid argument";
    OUT_OF_MEMORY = 2, c"hipErrorOutOfMemory", c"out of memory";
    INVALID_CONFIGURATION = 9, c"hipErrorInvalidConfiguration", c"invalid configuration argument";
    INVALID_PITCH = 12, c"hipErrorInvalidPitchValue", c"invalid pitch argument";
    INVALID_SYMBOL = 13, c"hipErrorInvalidSymbol", c"invalid device symbol";
    INVALID_DIRECTION = 21, c"hipErrorInvalidMemcpyDirection", c"invalid copy direction for memcpy";
    MISSING_CONFIGURATION = 52, c"hipErrorMissingConfiguration", c"__global__ function call is not configured";
    INVALID_FUNCTION = 98, c"hipErrorInvalidDeviceFunction", c"invalid device function";
    NO_DEVICE = 100, c"hipErrorNoDevice", c"no ROCm-capable device is detected";
    INVALID_DEVICE = 101, c"hipErrorInvalidDevice", c"invalid device ordinal";
    INVALID_IMAGE = 200, c"hipErrorInvalidImage", c"device kernel image is invalid";
    NO_BINARY = 209, c"hipErrorNoBinaryForGpu", c"no kernel image is available for execution on the device";
    FILE_NOT_FOUND = 301, c"hipErrorFileNotFound", c"file not found";
    INVALID_HANDLE = 400, c"hipErrorInvalidHandle", c"invalid resource handle";
    NOT_FOUND = 500, c"hipErrorNotFound", c"named symbol not found";
    ILLEGAL_ADDRESS = 700, c"hipErrorIllegalAddress", c"an illegal memory access was encountered";
    ALREADY_REGISTERED = 712, c"hipErrorHostMemoryAlreadyRegistered", c"the memory is already registered";
    NOT_REGISTERED = 713, c"hipErrorHostMemoryNotRegistered", c"the memory is not registered";
    LAUNCH_FAILURE = 719, c"hipErrorLaunchFailure", c"unspecified launch failure";
    NOT_SUPPORTED = 801, c"hipErrorNotSupported", c"operation not supported";
    UNKNOWN = 999, c"hipErrorUnknown", c"unknown error";
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        match failure {
            Failure::InvalidValue => Error::INVALID_VALUE,
            Failure::OutOfMemory => Error::OUT_OF_MEMORY,
            Failure::InvalidImage => Error::INVALID_IMAGE,
            Failure::NoCodeForGpu => Error::NO_BINARY,
            Failure::NotFound => Error::NOT_FOUND,
            Failure::BadLaunch => Error::INVALID_CONFIGURATION,
            Failure::IllegalAddress => Error::ILLEGAL_ADDRESS,
            Failure::KernelStopped => Error::LAUNCH_FAILURE,
            Failure::Unsupported => Error::NOT_SUPPORTED,
        }
    }
}

thread_local!(static LAST: Cell<Error> = const { Cell::new(Error::SUCCESS) });

pub(crate) fn record(result: Result) -> Error {
    result.inspect_err(|&error| LAST.set(error)).err().unwrap_or(Error::SUCCESS)
}

/// Hands a result to the caller.
pub(crate) unsafe fn give<T>(to: *mut T, value: T) -> Result {
    require(!to.is_null()).map(|()| unsafe { to.write_unaligned(value) })
}

pub(crate) fn require(is_valid: bool) -> Result {
    is_valid.then_some(()).ok_or(Error::INVALID_VALUE)
}

pub(crate) unsafe fn text(from: *const c_char) -> Result<String> {
    require(!from.is_null()).map(|()| unsafe { CStr::from_ptr(from) }.to_string_lossy().into_owned())
}

#[unsafe(no_mangle)]
extern "C" fn hipGetLastError() -> Error {
    LAST.replace(Error::SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn hipExtGetLastError() -> Error {
    hipGetLastError()
}

#[unsafe(no_mangle)]
extern "C" fn hipPeekAtLastError() -> Error {
    LAST.get()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(error: Error) -> *const c_char {
    error.words()[0].as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(error: Error) -> *const c_char {
    error.words()[1].as_ptr()
}

calls! {
    fn hipDrvGetErrorName(error: Error, name: *mut *const c_char) { give(name, hipGetErrorName(error)) }
    fn hipDrvGetErrorString(error: Error, meaning: *mut *const c_char) { give(meaning, hipGetErrorString(error)) }
}
