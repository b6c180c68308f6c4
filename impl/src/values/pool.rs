//! The registers and the LDS of one kernel, and which of them are free.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use wavecheck_amd::banks::{Budget, Caps};
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

use super::allocation::{Allocation, Registers};
use super::arithmetic::has_phase;
use super::request::Shape;
use super::shared::SharedMemory;
use super::{AsOperand, DataType, Kind, Request, SharedRequest, Storage, ValueError};
use crate::alloc::regset::{Reg, RegSet};

/// Which gap a chunk of registers goes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fit {
    /// The lowest that holds it.
    #[default]
    First,
    /// The lowest that it fills exactly, or else the lowest that holds it.
    Perfect,
}

/// How much of a [`Storage`] is used, in registers or in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// What is held now.
    pub current: u32,
    /// The end of the highest that was ever held, which is what the kernel must be given.
    pub peak: u32,
    /// What there is.
    pub limit: u32,
}

/// The source of one kernel's values. A clone is the same pool.
#[derive(Clone)]
pub struct Pool(pub(super) Rc<State>);

pub(super) struct State {
    wave: WaveSize,
    requests: Cell<u64>,
    /// In the order of [`Storage`].
    pub(super) files: [RefCell<RegisterFile>; 3],
    pub(super) shared: RefCell<SharedMemory>,
}

pub(super) struct RegisterFile {
    fit: Fit,
    pub(super) free: RegSet,
    pub(super) peak: Reg,
    /// For each register. Those of free registers are stale.
    pub(super) holders: Vec<Weak<Allocation>>,
}

impl Pool {
    /// All that the target has, for waves of its default size, by first fit.
    pub fn of(target: Target) -> Pool {
        Pool::new(target, target.default_wave_size(), Caps::default(), Fit::default())
    }

    /// What the target has within `caps`.
    pub fn new(target: Target, wave: WaveSize, caps: Caps, fit: Fit) -> Pool {
        let Budget { sgprs, vgprs, agprs } = Budget::of(target).within(caps);
        let file = |size: Reg| {
            let holders = (0..size).map(|_| Weak::new()).collect();
            RefCell::new(RegisterFile { fit, free: RegSet::run(0, size), peak: 0, holders })
        };
        let shared = RefCell::new(SharedMemory::new(target.shared_bytes()));
        Pool(Rc::new(State { wave, requests: Cell::new(0), files: [sgprs, vgprs, agprs].map(file), shared }))
    }

    /// Asks for `count` elements in SGPRs.
    #[track_caller]
    pub fn scalar(&self, data_type: DataType, count: usize) -> Request {
        Request::new(self, Storage::Scalar, data_type, count)
    }

    /// Asks for `count` elements in VGPRs.
    #[track_caller]
    pub fn vector(&self, data_type: DataType, count: usize) -> Request {
        Request::new(self, Storage::Vector, data_type, count)
    }

    /// Asks for `count` elements in AGPRs.
    #[track_caller]
    pub fn accumulator(&self, data_type: DataType, count: usize) -> Request {
        Request::new(self, Storage::Accumulator, data_type, count)
    }

    /// Asks for `count` masks with a bit for each lane of the wave.
    #[track_caller]
    pub fn lane_mask(&self, count: usize) -> Request {
        self.scalar(DataType::mask(self.0.wave), count)
    }

    /// Asks for `count` elements in LDS.
    #[track_caller]
    pub fn shared(&self, data_type: DataType, count: usize) -> SharedRequest {
        SharedRequest::new(self, data_type, count)
    }

    /// Asks for one element of the kind that arithmetic on `operands` [gives](Kind::promote).
    /// The result of literals alone is in an SGPR.
    #[track_caller]
    pub fn result_of(&self, operands: &[&dyn AsOperand], data_type: DataType) -> Result<Request, ValueError> {
        let mut kinds = operands.iter().map(|it| it.as_operand().kind());
        let kind = kinds.try_fold(Kind::Scalar, |all, it| all.promote(it).ok_or(ValueError::NoResult(it)))?;
        Ok(if kind == Kind::Vector { self.vector(data_type, 1) } else { self.scalar(data_type, 1) })
    }

    /// How much of a register file, or of LDS, is used.
    pub fn usage(&self, storage: Storage) -> Usage {
        let Some(file) = self.0.files.get(storage as usize).map(RefCell::borrow) else {
            return self.0.shared.borrow().usage();
        };
        let limit = file.holders.len() as u32;
        Usage { current: limit - file.free.len() as u32, peak: file.peak.into(), limit }
    }

    /// It is never 0.
    pub(super) fn next_identity(&self) -> u64 {
        self.0.requests.update(|count| count + 1);
        self.0.requests.get()
    }

    pub(crate) fn is(&self, other: &Pool) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// Of a register file.
    pub(crate) fn peak(&self, storage: Storage) -> u32 {
        self.0.files[storage as usize].borrow().peak.into()
    }
}

impl RegisterFile {
    /// Where a value of this shape would go. Its chunks choose one after another.
    pub(super) fn find(&self, shape: Shape) -> Option<Registers> {
        let (mut free, mut found) = (self.free, Registers::new());
        while let width @ 1.. = shape.chunk.min(shape.size - found.len() as Reg) {
            let suits = |&start: &Reg| has_phase(u32::from(start), shape.alignment, shape.phase);
            let starts = || free.iter().filter(suits).filter(|&start| free.contains_run(start, width));
            let fills = |&start: &Reg| !free.contains(start.wrapping_sub(1)) && !free.contains(start + width);
            let perfect = (self.fit == Fit::Perfect).then(|| starts().find(fills)).flatten();
            let start = perfect.or_else(|| starts().next())?;
            for register in start..start + width {
                free.remove(register);
                found.push(register);
            }
        }
        Some(found)
    }

    pub(super) fn give(&mut self, registers: &[Reg], holder: &Rc<Allocation>) {
        for &register in registers {
            self.free.remove(register);
            self.holders[usize::from(register)] = Rc::downgrade(holder);
            self.peak = self.peak.max(register + 1);
        }
    }
}
