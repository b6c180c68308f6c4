//! Which sources of a memory instruction make up its address.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::table::{find, is_among};
use crate::banks::File;
use crate::machine::{Body, Inst, Operand};

/// The encodings that lay their operands out alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Lds,
    Flat,
    Scratch,
    Buffer,
    Image,
    Scalar,
}

const FAMILIES: &[(&str, Family)] = &[
    ("DS_*", Family::Lds),
    ("FLAT_* GLOBAL_*", Family::Flat),
    ("SCRATCH_*", Family::Scratch),
    ("BUFFER_* TBUFFER_*", Family::Buffer),
    ("IMAGE_*", Family::Image),
    ("S_*", Family::Scalar),
];

/// The instructions with two offsets: the size of an element, and what each offset counts in.
const PAIRS: &[(&str, (i64, i64))] = &[
    ("DS_*2ST64_*B32*", (4, 256)),
    ("DS_*2ST64_*B64*", (8, 512)),
    ("DS_READ2_B32* DS_WRITE2_B32* DS_WRXCHG2_RTN_B32*", (4, 4)),
    ("DS_READ2_B64* DS_WRITE2_B64* DS_WRXCHG2_RTN_B64*", (8, 8)),
];

/// How an opcode takes its address.
#[derive(Clone, Copy, Debug)]
pub struct AddressForm {
    pub family: Family,
    has_data: bool,
    pair: Option<(i64, i64)>,
}

/// The bytes that an instruction touches in a lane.
#[derive(Clone, Debug)]
pub struct Extent {
    /// The positions among its explicit sources of those that it counts from.
    pub base: SmallVec<[usize; 3]>,
    pub bytes: SmallVec<[Range<i64>; 2]>,
}

impl AddressForm {
    pub fn of(name: &str) -> Option<AddressForm> {
        // A load into LDS has a second address.
        let family = find(FAMILIES, name).filter(|_| !is_among(name, "*_LDS*"))?;
        Some(AddressForm { family, has_data: !is_among(name, "*_LOAD_*"), pair: find(PAIRS, name) })
    }

    /// `sources` are the explicit ones of `inst`.
    pub fn extent(self, body: &Body, inst: &Inst, sources: &[&Operand]) -> Option<Extent> {
        let is_scalar = |it: &&Operand| {
            let of_class = || Some(body.class(it.virtual_number()?)?.file);
            it.tuple().map(|it| it.file).or_else(of_class) == Some(File::Scalar)
        };
        let at = match self.family {
            // After the descriptor, and a scalar offset that may be an immediate too.
            Family::Buffer => sources.iter().position(is_scalar)? + 2,
            Family::Lds | Family::Flat | Family::Scratch => {
                sources.iter().position(|it| it.immediate().is_some())?
            }
            Family::Image | Family::Scalar => return None,
        };
        let is_base = |position: &usize| match self.family {
            Family::Lds => *position == 0,
            Family::Flat => !self.has_data || *position != 1,
            _ => !self.has_data || *position != 0,
        };
        let range = |at: usize, len: i64, unit: i64| {
            let start = sources.get(at)?.immediate()?.checked_mul(unit)?;
            Some(start..start.checked_add(len)?)
        };
        let bytes = match (self.pair, body.accesses(inst)) {
            (Some((len, unit)), _) => smallvec![range(at, len, unit)?, range(at + 1, len, unit)?],
            (None, [only]) => smallvec![range(at, only.bytes?.into(), 1)?],
            _ => return None,
        };
        Some(Extent { base: (0..at).filter(is_base).collect(), bytes })
    }
}
