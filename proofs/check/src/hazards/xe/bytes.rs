//! The bytes that an instruction touches, in the register files that the scoreboard looks after.

use smallvec::SmallVec;
use wavecheck_xe::isa::{Extent, Inst, Reg};
use wavecheck_xe::region::Region;
use wavecheck_xe::scoreboard::File;
use wavecheck_xe::target::Target;

/// Some bytes of one register.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) file: File,
    /// `None` if it could be any of the file.
    pub(super) register: Option<u16>,
    pub(super) bytes: u64,
    pub(super) is_write: bool,
    /// If not, whether these bytes are touched depends on a value in `a0`.
    pub(super) is_certain: bool,
}

pub(super) type Touches = SmallVec<[Touch; 6]>;

/// The most registers that a descriptor can give an operand.
const LONGEST_PAYLOAD: u32 = 32;

pub(super) fn touches(target: Target, inst: &Inst) -> Touches {
    let (mut all, size) = (Touches::new(), target.register_bytes());
    for access in inst.accesses(target) {
        let any = Touch {
            file: File::General,
            register: None,
            bytes: u64::MAX,
            is_write: access.is_write,
            is_certain: false,
        };
        match access.extent {
            Extent::Indirect => all.push(any),
            Extent::From(first) => add(&mut all, any, first, Region::span(0, LONGEST_PAYLOAD * size), size),
            Extent::Bytes(reg, region) => {
                let Some(file) = File::of(reg) else { continue };
                let first = if let Reg::Grf(number) | Reg::Acc(number) = reg { number } else { 0 };
                add(&mut all, Touch { file, is_certain: true, ..any }, first, region, size);
            }
        }
    }
    all
}

/// Adds a touch like `like` for each register that `region` reaches from the register `first` on.
fn add(all: &mut Touches, like: Touch, first: u8, region: Region, size: u32) {
    let known = all.len();
    for element in 0..region.count {
        let mut at = region.start_of(element) as u32;
        let end = at + region.element_bytes;
        while at < end {
            let (register, count) =
                (Some(u16::from(first) + (at / size) as u16), (end - at).min(size - at % size));
            let bytes = u64::MAX >> (64 - count) << (at % size);
            match all[known..].iter_mut().rfind(|it| it.register == register) {
                Some(touch) => touch.bytes |= bytes,
                None => all.push(Touch { register, bytes, ..like }),
            }
            at += count;
        }
    }
}

impl Touch {
    pub(super) fn of_control(is_write: bool) -> Touch {
        Touch { file: File::Control, register: Some(0), bytes: u64::MAX, is_write, is_certain: true }
    }

    pub(super) fn meets(&self, other: &Touch) -> bool {
        self.file == other.file
            && self.bytes & other.bytes != 0
            && self.register.zip(other.register).is_none_or(|(a, b)| a == b)
    }

    pub(super) fn name(&self) -> Option<String> {
        let letters = match self.file {
            File::General => "r",
            File::Accumulator => "acc",
            File::Address => "a",
            File::Control => "cr",
        };
        Some(format!("{letters}{}", self.register?))
    }
}
