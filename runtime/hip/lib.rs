//! A stand-in for `libamdhip64`, which sends each call to the `wavecheck` process whose socket lies beside it.
//!
//! This side knows the C interface and the program's address space. The model, and every verdict, are on the other
//! side, where the program cannot corrupt them. Every call is done when it returns, so streams and events are mere names.
//!
//! Safety: the pointers of each exported function must be as HIP's headers describe them. Null ones are refused.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(unsafe_code, non_snake_case)]

/// Exports functions that return a `hipError_t`, each under one or more names. A body gives an [`errors::Result`].
macro_rules! calls {
    ($($(#[$doc:meta])* fn $($name:ident)|+ ($($parameter:tt)*) $body:block)*) => {
        $(calls!(@each $($name)+; ($($parameter)*) $body);)*
    };
    (@each $($name:ident)+; $parameters:tt $body:block) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::redundant_closure_call, clippy::macro_metavars_in_unsafe)]
        unsafe extern "C" fn $name $parameters -> $crate::errors::Error {
            $crate::errors::record((|| unsafe { $body })())
        }
    )+};
}

mod client;
mod copies;
mod device;
mod errors;
mod extensions;
mod images;
mod launch;
mod memory;
mod modules;
mod properties;
mod protocol;
mod streams;
mod system;
mod unsupported;
