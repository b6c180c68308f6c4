//! What the elements of a value are.

use wavecheck_core::lanes::WaveSize;

use super::arithmetic::REGISTER_BITS;

macro_rules! data_types {
    ($($name:ident: $bits:literal $class:ident $(of $segment:ident)?, $doc:literal;)*) => {
        /// The type of a value's elements. In registers, one of under 32 bits takes a whole register:
        /// a packed type shares one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DataType {
            $(#[doc = $doc] $name,)*
        }

        impl DataType {
            /// Every type.
            pub const ALL: &[DataType] = &[$(DataType::$name),*];

            /// The size of one element.
            pub fn bits(self) -> u32 {
                match self {
                    $(DataType::$name => $bits,)*
                }
            }

            /// The type of the parts of a packed type.
            pub fn segment(self) -> Option<DataType> {
                [$(None$(.or(Some(DataType::$segment)))?),*][self as usize]
            }

            fn class(self) -> Class {
                match self {
                    $(DataType::$name => Class::$class,)*
                }
            }
        }
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Raw,
    Unsigned,
    Signed,
    Float,
}

data_types! {
    Raw32: 32 Raw, "The bits of a register, with no meaning.";
    U8: 8 Unsigned, "An unsigned byte.";
    I8: 8 Signed, "A signed byte.";
    U16: 16 Unsigned, "An unsigned integer of 16 bits.";
    I16: 16 Signed, "A signed integer of 16 bits.";
    U32: 32 Unsigned, "An unsigned integer of 32 bits.";
    I32: 32 Signed, "A signed integer of 32 bits.";
    U64: 64 Unsigned, "An unsigned integer of 64 bits.";
    I64: 64 Signed, "A signed integer of 64 bits.";
    F4: 4 Float, "A float of 4 bits.";
    F8: 8 Float, "A float of 8 bits, in whichever format the instructions take it.";
    F16: 16 Float, "IEEE half precision.";
    Bf16: 16 Float, "The high half of an `F32`.";
    F32: 32 Float, "IEEE single precision.";
    F64: 64 Float, "IEEE double precision.";
    U8x4: 32 Unsigned of U8, "Four `U8`.";
    I8x4: 32 Signed of I8, "Four `I8`.";
    U16x2: 32 Unsigned of U16, "Two `U16`.";
    I16x2: 32 Signed of I16, "Two `I16`.";
    F4x8: 32 Float of F4, "Eight `F4`.";
    F8x4: 32 Float of F8, "Four `F8`.";
    F16x2: 32 Float of F16, "Two `F16`.";
    Bf16x2: 32 Float of Bf16, "Two `Bf16`.";
    Mask32: 32 Unsigned, "A bit for each of 32 lanes.";
    Mask64: 64 Unsigned, "A bit for each of 64 lanes.";
    Pointer: 64 Unsigned, "An address in global memory.";
    BufferDescriptor: 128 Unsigned, "What a buffer instruction knows of its buffer.";
}

impl DataType {
    /// The mask that has a bit for each lane of a wave.
    pub fn mask(wave: WaveSize) -> DataType {
        if wave == WaveSize::W64 { DataType::Mask64 } else { DataType::Mask32 }
    }

    /// How many registers one element takes.
    pub fn registers(self) -> usize {
        self.bits().div_ceil(REGISTER_BITS) as usize
    }

    /// Whether it is neither a float nor raw bits.
    pub fn is_integer(self) -> bool {
        matches!(self.class(), Class::Unsigned | Class::Signed)
    }

    /// Whether it is an integer that is extended by its sign.
    pub fn is_signed(self) -> bool {
        self.class() == Class::Signed
    }
}
