//! The owner of some registers, which all the views of them share.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use smallvec::SmallVec;

use super::pool::RegisterFile;
use super::request::Shape;
use super::shortage::runs;
use super::{Holder, Name, Placement, Pool, Shortage, Storage, ValueError};
use crate::alloc::regset::Reg;

pub(super) type Registers = SmallVec<[Reg; 8]>;

pub(super) struct Allocation {
    pub(super) pool: Pool,
    pub(super) storage: Storage,
    pub(super) placement: Placement,
    pub(super) shape: Shape,
    /// Stands for what the registers hold, so the parts of a split keep it.
    pub(super) identity: u64,
    pub(super) name: RefCell<Name>,
    pub(super) is_read_only: Cell<bool>,
    /// Empty in a placeholder.
    pub(super) registers: RefCell<Registers>,
}

impl Allocation {
    pub(super) fn new(
        pool: Pool,
        storage: Storage,
        placement: Placement,
        shape: Shape,
        name: Name,
    ) -> Rc<Allocation> {
        let (identity, name) = (pool.next_identity(), RefCell::new(name));
        let (is_read_only, registers) = Default::default();
        Rc::new(Allocation { pool, storage, placement, shape, identity, name, is_read_only, registers })
    }

    /// A new owner for some of the registers that this one has just given back.
    pub(super) fn heir(&self, registers: Registers) -> Rc<Allocation> {
        let heir = Rc::new(Allocation {
            pool: self.pool.clone(),
            shape: Shape { size: registers.len() as Reg, ..self.shape },
            name: self.name.clone(),
            is_read_only: self.is_read_only.clone(),
            registers: RefCell::default(),
            ..*self
        });
        heir.take(registers);
        heir
    }

    pub(super) fn file(&self) -> &RefCell<RegisterFile> {
        &self.pool.0.files[self.storage as usize]
    }

    /// They must be free, and this must have none.
    pub(super) fn take(self: &Rc<Self>, registers: Registers) {
        self.file().borrow_mut().give(&registers, self);
        self.registers.replace(registers);
    }

    pub(super) fn give_back(&self) {
        let free = &mut self.file().borrow_mut().free;
        self.registers.take().into_iter().for_each(|register| free.insert(register));
    }

    #[cold]
    pub(super) fn shortage(&self) -> ValueError {
        let (file, Shape { size, chunk, alignment, phase }) = (self.file().borrow(), self.shape);
        let held = (0..).zip(&file.holders).filter(|(register, _)| !file.free.contains(*register));
        let holders = held.filter_map(|(register, holder)| {
            let holder = holder.upgrade()?;
            let registers = holder.registers.borrow();
            let places = || runs(registers.iter().copied());
            (registers[0] == register)
                .then(|| Holder { name: holder.name.borrow().to_string(), places: places() })
        });
        ValueError::Shortage(Box::new(Shortage {
            storage: self.storage,
            name: self.name.borrow().to_string(),
            size: size.into(),
            chunk: chunk.into(),
            alignment,
            phase,
            holders: holders.collect(),
            gaps: runs(file.free.iter()),
        }))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.give_back();
    }
}
