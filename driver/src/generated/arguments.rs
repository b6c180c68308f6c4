//! The data that a test hands to a kernel, and reads back.

use std::marker::PhantomData;

use half::{bf16, f16};
use wavecheck_impl::engine::Memory;
use wavecheck_launch::Given;

use crate::report::{Diagnostic, Report, Status};

/// A number as it lies in a GPU's memory.
pub trait Element: Sized {
    /// The bytes of all of them, in order.
    fn to_bytes(elements: &[Self]) -> Vec<u8>;
    /// As many as the bytes hold.
    fn from_bytes(bytes: &[u8]) -> Vec<Self>;
}

macro_rules! elements {
    ($($number:ty),*) => {$(
        impl Element for $number {
            fn to_bytes(elements: &[Self]) -> Vec<u8> {
                elements.iter().flat_map(|it| it.to_le_bytes()).collect()
            }

            fn from_bytes(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().copied().map(Self::from_le_bytes).collect()
            }
        }
    )*};
}

elements!(u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64);

/// A kernel's arguments, in the order in which it declares them, and the memory that they point to.
#[derive(Debug, Default)]
pub struct Arguments {
    pub(super) given: Vec<Given>,
    pub(super) memory: Memory,
}

/// One of the buffers among some [`Arguments`].
#[derive(Debug)]
pub struct Buffer<T> {
    address: u64,
    element: PhantomData<T>,
}

impl Arguments {
    /// Adds a pointer to a buffer with these contents. An access past its end is a fault.
    pub fn buffer<T: Element>(&mut self, contents: &[T]) -> Buffer<T> {
        let address = self.memory.add(format!("argument {}", self.given.len()), T::to_bytes(contents));
        self.given.push(Given::address(address));
        Buffer { address, element: PhantomData }
    }

    /// Adds a number.
    pub fn value<T: Element>(&mut self, value: T) {
        self.given.push(Given::Bytes(T::to_bytes(&[value])));
    }

    /// What a buffer of these arguments holds now.
    pub fn read<T: Element>(&self, buffer: &Buffer<T>) -> Result<Vec<T>, Report> {
        let unknown =
            || Diagnostic::new(Status::BadInput, "buffer", "these arguments have no such buffer").finish();
        self.memory.contents(buffer.address).map(|bytes| T::from_bytes(&bytes)).ok_or_else(unknown)
    }
}
