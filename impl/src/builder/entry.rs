//! What a wave starts with, and the kernel's arguments.

use wavecheck_amd::descriptor::{Descriptor, Setting};
use wavecheck_amd::isa::{Role, code};
use wavecheck_amd::object::{Argument, ArgumentKind};
use wavecheck_amd::target::Feature;

use super::loops::Use;
use super::{BuildError, Builder, Config};
use crate::values::{DataType, Kind, Request, Special, Value};

const AXES: [&str; 3] = ["x", "y", "z"];
/// Where the three ids of a work item share a register, each has so many bits.
const ITEM_ID_BITS: u32 = 10;

/// The values that a wave starts with, alike on every target. They are read-only. Drop what the kernel
/// does not need, and its registers are free for other values.
#[derive(Debug)]
pub struct Entry {
    /// The address of the kernel's arguments, for [`Builder::argument`].
    pub arguments: Value,
    /// The workgroup's id in x, y and z, each in an SGPR.
    pub group_id: [Value; 3],
    /// The work item's id in its workgroup, each in a VGPR: x, and y and z if the workgroup has them.
    pub item_id: Vec<Value>,
}

impl Builder {
    /// Declares the kernel's next argument, and loads it into SGPRs from `arguments`, which is
    /// [`Entry::arguments`]. A [`DataType::Pointer`] is a buffer. It must have 32 bits or more.
    #[track_caller]
    pub fn argument(
        &mut self,
        arguments: &Value,
        name: &str,
        data_type: DataType,
    ) -> Result<Value, BuildError> {
        if data_type.bits() < 32 {
            return Err(BuildError::Config(format!(
                "the argument `{name}` needs at least 32 bits, and is {data_type:?}"
            )));
        }
        let size = data_type.bits() / 8;
        let offset = self.arguments.last().map_or(0, |it| it.offset + it.size).next_multiple_of(size);
        let value = self.pool.scalar(data_type, 1).named(name).placeholder()?;
        self.emit(&format!("s_load_b{}", data_type.bits()), &[&value, arguments, &offset])?;
        let kind = if data_type == DataType::Pointer { ArgumentKind::Buffer } else { ArgumentKind::Value };
        self.arguments.push(Argument { offset, size, kind, type_name: None });
        Ok(value)
    }

    #[track_caller]
    pub(super) fn enter(&mut self) -> Result<Entry, BuildError> {
        let arguments = self.preloaded(self.pool.scalar(DataType::Pointer, 1).named("the arguments"), 0)?;
        let group_id = [self.group_id(0)?, self.group_id(1)?, self.group_id(2)?];
        let entry = Entry { arguments, group_id, item_id: self.item_ids()? };
        [&entry.arguments]
            .into_iter()
            .chain(&entry.group_id)
            .chain(&entry.item_id)
            .for_each(Value::make_read_only);
        Ok(entry)
    }

    /// A value that the hardware has put in the registers from `first` on.
    fn preloaded(&mut self, request: Request, first: u16) -> Result<Value, BuildError> {
        let value = request.placeholder()?;
        let (end, limit) =
            (usize::from(first) + value.register_count(), self.pool.usage(value.storage()).limit);
        if end > limit as usize {
            let (name, file) = (value.known_as(), value.storage());
            let why = format!(
                "a wave starts with {name} in {}, but the cap is {limit}",
                file.place(first.into()..end as u32)
            );
            return Err(BuildError::Config(why));
        }
        value.allocate_at(first);
        let file = if value.kind() == Kind::Vector { code::VGPRS } else { code::SGPRS };
        self.history
            .note(0, &[Use { value: &value, role: Role::Write, first: file.start + u32::from(first) }]);
        Ok(value)
    }

    #[track_caller]
    fn group_id(&mut self, axis: usize) -> Result<Value, BuildError> {
        let request = self.pool.scalar(DataType::U32, 1).named(&format!("group id {}", AXES[axis]));
        if !self.config.target.has(Feature::GroupIdsInTtmps) {
            return self.preloaded(request, Descriptor::GROUP_ID_SGPR + axis as u16);
        }
        let (id, [x, y_and_z]) = (request.placeholder()?, [9, 7].map(Special::Ttmp));
        match axis {
            0 => self.emit("s_mov_b32", &[&id, &x]),
            1 => self.emit("s_and_b32", &[&id, &y_and_z, &0xffff]),
            _ => self.emit("s_lshr_b32", &[&id, &y_and_z, &16]),
        }?;
        Ok(id)
    }

    #[track_caller]
    fn item_ids(&mut self) -> Result<Vec<Value>, BuildError> {
        let (dimensions, mut ids) = (self.config.dimensions(), Vec::<Value>::new());
        let are_packed = dimensions > 1 && self.config.target.has(Feature::PackedItemIds);
        for (axis, name) in (0..).zip(&AXES[..dimensions]) {
            let request = self.pool.vector(DataType::U32, 1).named(&format!("item id {name}"));
            ids.push(if are_packed && axis > 0 {
                request.placeholder()?
            } else {
                self.preloaded(request, axis)?
            });
        }
        // x is last, because it takes the place of all three.
        for axis in (0..dimensions).rev().filter(|_| are_packed) {
            self.copy(&ids[axis], &ids[0].bitfield(axis as u32 * ITEM_ID_BITS, ITEM_ID_BITS)?)?;
        }
        Ok(ids)
    }
}

/// Asks the hardware for the ids that [`Entry`] has.
pub(super) fn with_ids(descriptor: Descriptor, config: &Config) -> Descriptor {
    let descriptor = descriptor.with(Setting::LAST_ITEM_ID, config.dimensions() as u64 - 1);
    Setting::GROUP_ID.into_iter().fold(descriptor, |descriptor, id| descriptor.with(id, 1))
}
