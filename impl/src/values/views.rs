//! Cutting views from a value, comparing them, and splitting a value for good.
//!
//! Views of a placeholder can be cut and compared before it has registers.

use std::ops::Range;
use std::rc::Rc;

use wavecheck_core::bits::overlap;

use super::allocation::Registers;
use super::arithmetic::{REGISTER_BITS, locate_field, segment_bits};
use super::{BitField, DataType, Value, ValueError};
use crate::alloc::regset::RegSet;

impl Value {
    /// Some of its registers, in the order given, as [`DataType::Raw32`].
    pub fn subset(&self, registers: impl IntoIterator<Item = usize>) -> Result<Value, ValueError> {
        let indices = self.pick("register", 1, registers, &mut RegSet::default())?;
        Ok(self.view(indices, DataType::Raw32, None))
    }

    /// One element.
    pub fn element(&self, index: usize) -> Result<Value, ValueError> {
        self.elements([index])
    }

    /// Some of its elements, in the order given.
    pub fn elements(&self, elements: impl IntoIterator<Item = usize>) -> Result<Value, ValueError> {
        let indices = self.pick("element", self.data_type.registers(), elements, &mut RegSet::default())?;
        Ok(self.view(indices, self.data_type, None))
    }

    /// `width` bits from bit `offset` on, which counts through its registers. They must lie in one.
    pub fn bitfield(&self, offset: u32, width: u32) -> Result<Value, ValueError> {
        let refusal = || ValueError::Field { value: self.description(), offset, width };
        self.cut([offset, width], DataType::Raw32).ok_or_else(refusal)
    }

    /// One part of a packed type. The parts are counted through all its elements.
    pub fn segment(&self, index: u32) -> Result<Value, ValueError> {
        self.segments(index..index.saturating_add(1))
    }

    /// Neighbouring parts of a packed type, which must lie in one register.
    pub fn segments(&self, range: Range<u32>) -> Result<Value, ValueError> {
        let part = self.data_type.segment().ok_or_else(|| ValueError::NotPacked(self.description()))?;
        let (bits, is_valid) = segment_bits([range.start, range.end], part.bits().ilog2());
        let view = self.cut(bits, if bits[1] == REGISTER_BITS { self.data_type } else { part });
        view.filter(|_| is_valid).ok_or_else(|| ValueError::Segments(self.description(), range))
    }

    /// The register that a bitfield is in, or the registers of any other view, as [`DataType::Raw32`].
    pub fn whole_registers(&self) -> Value {
        self.view(self.indices.clone(), DataType::Raw32, None)
    }

    /// The same bits as elements of another type.
    pub fn retyped(&self, data_type: DataType) -> Result<Value, ValueError> {
        let is_whole = match self.field {
            Some(field) => field.width.is_multiple_of(data_type.bits()),
            None => self.register_count().is_multiple_of(data_type.registers()),
        };
        is_whole
            .then(|| Value { data_type, ..self.clone() })
            .ok_or_else(|| ValueError::Retyped(self.description(), data_type))
    }

    /// Hands its registers to new values, each of which can be freed by itself. A part lists the registers
    /// that it gets, and keeps the type if those are whole elements. The rest are freed now. No other view
    /// may be alive, and this one is gone even if the split fails.
    ///
    /// ```
    /// # use wavecheck_impl::values::{DataType, Pool, Storage};
    /// let pool = Pool::of(Default::default());
    /// let parts = pool.vector(DataType::F32, 4).allocate()?.split([0..1, 2..4])?;
    /// assert_eq!(parts[1].to_string(), "v[2:3]");
    /// assert_eq!(pool.usage(Storage::Vector).current, 3);
    /// # Ok::<(), wavecheck_impl::values::ValueError>(())
    /// ```
    ///
    /// ```compile_fail,E0382
    /// # use wavecheck_impl::values::{DataType, Pool};
    /// let whole = Pool::of(Default::default()).vector(DataType::F32, 4).allocate().unwrap();
    /// let parts = whole.split([0..2, 2..4]).unwrap();
    /// println!("{whole}");
    /// ```
    pub fn split(
        self,
        parts: impl IntoIterator<Item: IntoIterator<Item = usize>>,
    ) -> Result<Vec<Value>, ValueError> {
        self.check_is_only_view()?;
        if self.is_placeholder() {
            return Err(ValueError::NotAllocated(self.description()));
        }
        let mut taken = RegSet::default();
        let parts = parts.into_iter().map(|part| {
            let indices = self.pick("register", 1, part, &mut taken)?;
            let is_element =
                |it: &[u16]| self.indices.chunks(self.data_type.registers()).any(|own| own == it);
            let keeps_type = indices.chunks(self.data_type.registers()).all(is_element);
            let data_type = if keeps_type { self.data_type } else { DataType::Raw32 };
            Ok((self.view(indices, data_type, None).registers().collect(), data_type))
        });
        let parts: Vec<(Registers, DataType)> = parts.collect::<Result<_, _>>()?;
        self.allocation.give_back();
        let heir = |(registers, data_type)| Value {
            is_negated: self.is_negated,
            ..Value::of(self.allocation.heir(registers), data_type)
        };
        Ok(parts.into_iter().map(heir).collect())
    }

    /// Whether the two have a bit in common.
    pub fn intersects(&self, other: &Value) -> bool {
        Rc::ptr_eq(&self.allocation, &other.allocation)
            && self.indices.iter().any(|index| other.indices.contains(index))
            && overlap(self.bits(), other.bits())
    }

    /// Whether the two have the same registers in the same order, whatever their types, fields and signs.
    pub fn has_same_registers(&self, other: &Value) -> bool {
        Rc::ptr_eq(&self.allocation, &other.allocation) && self.indices == other.indices
    }

    fn view(&self, indices: Registers, data_type: DataType, field: Option<BitField>) -> Value {
        Value { allocation: self.allocation.clone(), indices, data_type, field, is_negated: self.is_negated }
    }

    fn cut(&self, [offset, width]: [u32; 2], data_type: DataType) -> Option<Value> {
        let ([register, offset], fits) = locate_field(self.bits(), [offset, width]);
        let field = (width < REGISTER_BITS).then_some(BitField { offset, width });
        fits.then(|| self.view(Registers::from_slice(&[self.indices[register as usize]]), data_type, field))
    }

    /// The indices of some units of `width` registers each. None may be in `taken`, and all are added to it.
    fn pick(
        &self,
        unit: &'static str,
        width: usize,
        wanted: impl IntoIterator<Item = usize>,
        taken: &mut RegSet,
    ) -> Result<Registers, ValueError> {
        if self.field.is_some() {
            return Err(ValueError::IsBitField(self.description()));
        }
        let (mut picked, count) = (Registers::new(), self.indices.len() / width);
        for index in wanted {
            if index >= count {
                return Err(ValueError::Index { value: self.description(), unit, index, count });
            }
            for at in index * width..(index + 1) * width {
                if taken.contains(self.indices[at]) {
                    return Err(ValueError::Repeated(self.description(), at));
                }
                taken.insert(self.indices[at]);
                picked.push(self.indices[at]);
            }
        }
        if picked.is_empty() { Err(ValueError::EmptyView(self.description())) } else { Ok(picked) }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        let reading = |it: &Value| (it.data_type, it.field, it.is_negated);
        self.has_same_registers(other) && reading(self) == reading(other)
    }
}

impl Eq for Value {}
