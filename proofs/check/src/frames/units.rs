//! Numbers the pieces of storage that the functions use, so that a state is a short array.

use rustc_hash::FxHashMap;
use wavecheck_amd::banks::DWORD;

use super::code::{Caller, FrameLowering, RegisterFile, RegisterMask, Registers};

/// A byte of storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct StorageByte {
    pub(super) space: Space,
    pub(super) offset: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Space {
    Registers(RegisterFile),
    /// A spill slot of the first function.
    Slot(usize),
    /// The second function's frame, from its base.
    Frame,
}

impl StorageByte {
    pub(super) fn plus(self, bytes: u16) -> StorageByte {
        StorageByte { offset: self.offset + u32::from(bytes), ..self }
    }

    pub(super) fn has_lanes(self) -> bool {
        !matches!(self.space, Space::Registers(file) if !file.is_vector())
    }

    /// Whether a unit here stands for the high half of its terms.
    pub(super) fn is_high_half(self) -> bool {
        !self.offset.is_multiple_of(DWORD.into())
    }
}

impl From<Registers> for StorageByte {
    fn from(registers: Registers) -> StorageByte {
        StorageByte { space: Space::Registers(registers.file), offset: registers.offset.into() }
    }
}

/// A unit is a dword. In a function that names halves of registers, one that has lanes is half a dword.
pub(super) struct Units {
    /// The bytes in a unit that has lanes.
    pub(super) grain: u16,
    /// What each unit is, for those that are registers. Memory comes after them.
    pub(super) registers: Vec<Registers>,
    /// The first unit of each register, by file and number.
    first: [Vec<u32>; RegisterFile::ALL.len()],
    memory: FxHashMap<StorageByte, usize>,
}

impl Units {
    pub(super) fn new(lowering: &FrameLowering) -> Units {
        let FrameLowering { before, after, abi, masks, .. } = lowering;
        let (mut named, mut grain) = (RegisterMask::default(), DWORD);
        for inst in before.insts.iter().chain(&after.insts) {
            let sources = inst.sources.iter().filter_map(|source| source.named_registers());
            let all = sources.chain(inst.results.iter().chain(&inst.undefines).copied());
            named.extend(all.inspect(|registers| grain = grain.min(registers.bytes)));
        }
        named.extend([Registers::EXEC, Registers::FLAT_SCRATCH, abi.stack_pointer, abi.frame_pointer]);
        named.extend(abi.descriptor.into_iter().flatten());
        // A call can destroy a register that no instruction names.
        if let Caller::Function { preserved } | Caller::Chain { preserved, .. } = &abi.caller {
            named.extend(preserved.iter().filter(|&it| masks.iter().any(|mask| !mask.contains(it))));
        }
        let mut units =
            Units { grain, registers: Vec::new(), first: Default::default(), memory: FxHashMap::default() };
        for register in named.iter() {
            let first = &mut units.first[register.file as usize];
            first.resize(register.number().into(), u32::MAX);
            first.push(units.registers.len() as u32);
            units.registers.extend(units.pieces(register));
        }
        units
    }

    /// `registers`, cut into units.
    pub(super) fn pieces(&self, registers: Registers) -> impl Iterator<Item = Registers> + use<> {
        let bytes = if registers.file.is_vector() { self.grain } else { DWORD };
        let start = registers.offset - registers.offset % bytes;
        (start..registers.offset + registers.bytes).step_by(bytes.into()).map(move |offset| Registers {
            offset,
            bytes,
            ..registers
        })
    }

    /// The unit of a piece, unless no instruction names it.
    pub(super) fn find(&self, piece: Registers) -> Option<usize> {
        let first = *self.first[piece.file as usize].get(usize::from(piece.number()))?;
        let half = piece.file.is_vector() && StorageByte::from(piece).is_high_half() && self.grain < DWORD;
        (first != u32::MAX).then(|| first as usize + usize::from(half))
    }

    pub(super) fn of_registers(&self, registers: Registers) -> impl Iterator<Item = usize> {
        self.pieces(registers).filter_map(|piece| self.find(piece))
    }

    /// The unit that has `place`, which is added if it is memory that is new.
    pub(super) fn of(&mut self, place: StorageByte) -> usize {
        if let Space::Registers(file) = place.space {
            let piece = Registers { file, offset: place.offset as u16, bytes: self.grain };
            return self.find(piece).expect("every register of an instruction has a unit");
        }
        let next = self.count();
        *self.memory.entry(place).or_insert(next)
    }

    pub(super) fn count(&self) -> usize {
        self.registers.len() + self.memory.len()
    }
}
