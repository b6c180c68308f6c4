//! A value in registers: what it is, and when it has them.

use std::fmt;
use std::ops::Neg;
use std::rc::Rc;

use super::allocation::{Allocation, Registers};
use super::arithmetic::REGISTER_BITS;
use super::{DataType, Kind, Name, Pool, Request, Storage, ValueError};
use crate::alloc::regset::Reg;

/// Some bits of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    /// The lowest.
    pub offset: u32,
    /// How many: from 1 to 31.
    pub width: u32,
}

/// Elements of one type in registers. A clone is one more view of the same registers, and they are
/// freed when the last view is dropped.
///
/// Values are equal if they are the same bits of the same registers, with one type and one sign.
#[derive(Clone)]
pub struct Value {
    pub(super) allocation: Rc<Allocation>,
    /// Which of the allocation's registers, in order. There is at least one, and none is repeated.
    pub(super) indices: Registers,
    pub(super) data_type: DataType,
    pub(super) field: Option<BitField>,
    pub(super) is_negated: bool,
}

impl Value {
    #[inline]
    pub(super) fn of(allocation: Rc<Allocation>, data_type: DataType) -> Value {
        let indices = match allocation.shape.size {
            size @ ..=8 => Registers::from_buf_and_len([0, 1, 2, 3, 4, 5, 6, 7], size.into()),
            size => (0..size).collect(),
        };
        Value { allocation, indices, data_type, field: None, is_negated: false }
    }

    /// Scalar, vector or accumulator.
    pub fn kind(&self) -> Kind {
        [Kind::Scalar, Kind::Vector, Kind::Accumulator][self.storage() as usize]
    }

    /// Its register file.
    pub fn storage(&self) -> Storage {
        self.allocation.storage
    }

    /// The type of its elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// How many elements it has.
    pub fn count(&self) -> usize {
        match self.field {
            Some(field) => field.width.div_ceil(self.data_type.bits()) as usize,
            None => self.register_count() / self.data_type.registers(),
        }
    }

    /// How many registers it has, or will have.
    pub fn register_count(&self) -> usize {
        self.indices.len()
    }

    /// The numbers of its registers, in order. A placeholder has none.
    #[inline]
    pub fn registers(&self) -> impl Iterator<Item = u16> {
        let all = &self.allocation.registers;
        self.indices.iter().map_while(|&at| all.borrow().get(usize::from(at)).copied())
    }

    /// Its bits, unless it has whole registers.
    pub fn field(&self) -> Option<BitField> {
        self.field
    }

    /// Whether instructions read it with its sign flipped.
    pub fn is_negated(&self) -> bool {
        self.is_negated
    }

    /// Whether it has registers, and they follow one another as those of an operand must.
    pub fn is_contiguous(&self) -> bool {
        self.first_of_run().is_some()
    }

    #[inline]
    pub(crate) fn first_of_run(&self) -> Option<Reg> {
        let all = self.allocation.registers.borrow();
        let (all, (&first, rest)) = (&all[..], self.indices.split_first()?);
        let first = *all.get(usize::from(first))?;
        rest.iter().zip(first + 1..).all(|(&at, next)| all[usize::from(at)] == next).then_some(first)
    }

    /// Whether it has no registers yet.
    pub fn is_placeholder(&self) -> bool {
        self.allocation.registers.borrow().is_empty()
    }

    /// Whether [`Value::allocate`] would succeed now.
    pub fn would_fit(&self) -> bool {
        !self.is_placeholder() || self.allocation.file().borrow().find(self.allocation.shape).is_some()
    }

    /// Gives a placeholder its registers: all of them, also through a view of some. Any other value keeps its own.
    pub fn allocate(&self) -> Result<(), ValueError> {
        if self.is_placeholder() {
            let found = self.allocation.file().borrow().find(self.allocation.shape);
            self.allocation.take(found.ok_or_else(|| self.allocation.shortage())?);
        }
        Ok(())
    }

    /// Frees the registers now, and says so if another view would keep them. Dropping does the same in silence.
    ///
    /// ```compile_fail,E0382
    /// # use wavecheck_impl::values::{DataType, Pool};
    /// let value = Pool::of(Default::default()).vector(DataType::F32, 1).allocate().unwrap();
    /// value.release().unwrap();
    /// println!("{value}");
    /// ```
    pub fn release(self) -> Result<(), ValueError> {
        self.check_is_only_view()
    }

    pub(super) fn check_is_only_view(&self) -> Result<(), ValueError> {
        match Rc::strong_count(&self.allocation) - 1 {
            0 => Ok(()),
            others => Err(ValueError::StillViewed(self.description(), others)),
        }
    }

    /// Asks for another value of the same kind, type, count and placement.
    #[track_caller]
    pub fn another(&self) -> Request {
        Request::new(self.pool(), self.storage(), self.data_type, self.count())
            .placed(self.allocation.placement)
    }

    /// The name that all its views share.
    pub fn name(&self) -> Option<String> {
        self.known_as().given.as_deref().map(str::to_owned)
    }

    /// Renames it and all its views.
    pub fn set_name(&self, name: &str) {
        self.allocation.name.borrow_mut().given = Some(name.into());
    }

    /// From now on no instruction may write its registers, through any view.
    pub fn make_read_only(&self) {
        self.allocation.is_read_only.set(true);
    }

    /// Whether instructions may only read it.
    pub fn is_read_only(&self) -> bool {
        self.allocation.is_read_only.get()
    }

    /// Its name, registers and type, as in `` `sum` (v[4:7], 4 x F32) ``.
    pub fn description(&self) -> String {
        format!("{} ({self}, {} x {:?})", self.known_as(), self.count(), self.data_type)
    }

    /// The offset and the width of its bits, counted through its registers.
    pub(super) fn bits(&self) -> [u32; 2] {
        self.field.map_or([0, REGISTER_BITS * self.indices.len() as u32], |it| [it.offset, it.width])
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.allocation.pool
    }

    pub(crate) fn known_as(&self) -> Name {
        self.allocation.name.borrow().clone()
    }

    /// The same for all its views and for the parts of a split, and for no other value of its pool. It is not 0.
    pub(crate) fn identity(&self) -> u64 {
        self.allocation.identity
    }

    /// Undoes [`Value::allocate`], before any instruction has named the registers. `peak` is the one before it.
    pub(crate) fn deallocate(&self, peak: u32) {
        self.allocation.file().borrow_mut().peak = peak as Reg;
        self.allocation.give_back();
    }

    /// Gives a placeholder the registers from `first` on, which must exist and be free.
    pub(crate) fn allocate_at(&self, first: Reg) {
        self.allocation.take((first..first + self.allocation.shape.size).collect());
    }
}

/// A view that instructions read with its sign flipped. Only float operations can.
impl Neg for Value {
    type Output = Value;

    fn neg(self) -> Value {
        Value { is_negated: !self.is_negated, ..self }
    }
}

impl Neg for &Value {
    type Output = Value;

    fn neg(self) -> Value {
        -self.clone()
    }
}

/// As `v[0:3]`, `[v0, v2]`, `-s4` or `v1.bits[16:31]`.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run =
            |first: Reg, count: usize| self.storage().place(first.into()..u32::from(first) + count as u32);
        out.write_str(if self.is_negated { "-" } else { "" })?;
        match self.first_of_run() {
            Some(first) => write!(out, "{}", run(first, self.register_count())),
            None if self.is_placeholder() => out.write_str("placeholder"),
            None => write!(
                out,
                "[{}]",
                Vec::from_iter(self.registers().map(|it| run(it, 1).to_string())).join(", ")
            ),
        }?;
        self.field.map_or(Ok(()), |BitField { offset, width }| {
            write!(out, ".bits[{offset}:{}]", offset + width - 1)
        })
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.description())
    }
}
