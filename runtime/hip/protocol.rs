//! What the library and the server say to each other. Both are built from this file, and ship together.
//!
//! A message is its length and then its fields in order. Each [`Call`] gets one [`Reply`].

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

/// The path of the server's socket in an open folder. It is short enough for a socket, whatever the folder is called.
pub(crate) fn socket_in(folder: &std::fs::File) -> PathBuf {
    format!("/proc/self/fd/{}/socket", folder.as_raw_fd()).into()
}

/// How much memory the device has.
pub(crate) const MEMORY_BYTES: u64 = 16 << 30;

pub(crate) trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;
}

pub(crate) fn send(mut stream: impl Write, message: &impl Wire) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(256);
    0_u64.put(&mut bytes);
    message.put(&mut bytes);
    let length = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&bytes)
}

pub(crate) fn receive<T: Wire>(mut stream: impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut bytes = Vec::with_capacity(length.min(1 << 26) as usize);
    if stream.take(length).read_to_end(&mut bytes)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    T::take(&mut &bytes[..]).ok_or(io::ErrorKind::InvalidData.into())
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Wire for $number {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self::from_le_bytes(input.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}

numbers!(u32 u64);

#[derive(Clone, Default)]
pub(crate) struct Bytes(pub(crate) Vec<u8>);

impl Wire for Bytes {
    fn put(&self, out: &mut Vec<u8>) {
        (self.0.len() as u64).put(out);
        out.extend_from_slice(&self.0);
    }

    fn take(input: &mut &[u8]) -> Option<Bytes> {
        let length = u64::take(input)? as usize;
        Some(Bytes(input.split_off(..length)?.to_vec()))
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        Bytes(self.clone().into()).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<String> {
        String::from_utf8(Bytes::take(input)?.0).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Vec<T>> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for [T; 3] {
    fn put(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<[T; 3]> {
        Some([T::take(input)?, T::take(input)?, T::take(input)?])
    }
}

macro_rules! structs {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$about:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone)]
        pub(crate) struct $name { $($(#[$about])* pub(crate) $field: $kind,)* }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<$name> {
                Some($name { $($field: Wire::take(input)?,)* })
            }
        }
    )*};
}

macro_rules! enums {
    ($($(#[$doc:meta])* enum $name:ident {
        $($(#[$about:meta])* $tag:literal: $variant:ident $({ $($field:ident: $kind:ty),* })?,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone)]
        pub(crate) enum $name { $($(#[$about])* $variant $({ $($field: $kind),* })?,)* }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $($name::$variant $({ $($field),* })? => {
                        out.push($tag);
                        $($($field.put(out);)*)?
                    })*
                }
            }

            fn take(input: &mut &[u8]) -> Option<$name> {
                match input.split_off_first()? {
                    $($tag => Some($name::$variant $({ $($field: Wire::take(input)?),* })?),)*
                    _ => None,
                }
            }
        }
    )*};
}

structs! {
    struct Call {
        /// Return addresses, the innermost first.
        stack: Vec<u64>,
        request: Request,
    }

    struct Gpu {
        name: String,
        lanes: u32,
        lds_bytes: u32,
    }

    /// Where one of the caller's arguments goes in the kernel's block.
    struct Parameter {
        offset: u32,
        size: u32,
    }

    struct Kernel {
        module: u64,
        index: u64,
        parameters: Vec<Parameter>,
        max_group: u32,
        lds_bytes: u32,
        scratch_bytes: u32,
        vgprs: u32,
    }

    struct Dispatch {
        module: u64,
        kernel: u64,
        /// In work items.
        grid: [u64; 3],
        group: [u32; 3],
        lds_bytes: u64,
        arguments: Bytes,
    }
}

enums! {
    #[derive(Copy, PartialEq, Eq)]
    enum MemoryKind {
        0: Device,
        1: Pinned,
        2: Managed,
        /// The device's copy of the program's own memory at this address.
        3: Registered { host: u64 },
    }

    enum Request {
        /// A connection's first. A forked process gives its parent's session, and any other 0.
        0: Hello { process: u32, session: u64 },
        /// If no GPU has been named, it is one that the image has code for. That may be empty.
        1: Describe { image: Bytes },
        2: Allocate { kind: MemoryKind, size: u64 },
        3: Free { address: u64 },
        4: Rename { address: u64, name: String },
        5: Write { address: u64, bytes: Bytes },
        6: Read { address: u64, size: u64 },
        7: Copy { to: u64, from: u64, size: u64 },
        8: Fill { address: u64, size: u64, pattern: Bytes },
        9: Load { image: Bytes },
        10: Unload { module: u64 },
        11: Kernel { module: u64, name: String },
        12: Variable { module: u64, name: String },
        13: Launch { dispatch: Dispatch },
        /// The program has called something that the library lacks.
        14: Unsupported { what: String },
        /// The library has refused a call that no right program makes.
        15: Misuse { what: String },
        /// What has been found in any session since the answer that gave this cursor, as JSON.
        16: Findings { cursor: u64 },
        /// The kernels of a module and their parameters, as JSON.
        17: Signatures { module: u64 },
        /// What has been found in this session since the last such request, as JSON.
        18: TakeFindings,
    }

    /// Why a request failed.
    #[derive(Copy)]
    enum Failure {
        0: InvalidValue,
        1: OutOfMemory,
        2: InvalidImage,
        3: NoCodeForGpu,
        4: NotFound,
        5: BadLaunch,
        6: IllegalAddress,
        7: KernelStopped,
        8: Unsupported,
    }

    enum Reply {
        0: Done,
        1: Failed { failure: Failure },
        2: Handle { handle: u64 },
        3: Gpu { gpu: Gpu },
        /// Memory that the host can reach is to be mapped from `file`, which is there until the next call.
        4: Allocated { address: u64, file: String },
        5: Data { bytes: Bytes },
        6: Kernel { kernel: Kernel },
        7: Range { address: u64, size: u64 },
        /// There is one failure if the kernel stopped early.
        8: Launched { printed: Bytes, failures: Vec<Failure> },
    }
}
