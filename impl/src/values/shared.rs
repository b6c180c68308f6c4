//! Values in a workgroup's LDS, placed by first fit.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use wavecheck_core::bits::overlap;

use super::arithmetic::start_in_gap;
use super::request::check_alignment;
use super::{DataType, Holder, Name, Pool, Shortage, Storage, Usage, ValueError};

const DEFAULT_ALIGNMENT: u32 = 4;

/// Only what is held is recorded, so neighbours that are freed are one gap.
pub(super) struct SharedMemory {
    /// The end and the name of each block, by its start.
    blocks: BTreeMap<u32, (u32, Name)>,
    peak: u32,
    limit: u32,
}

impl SharedMemory {
    pub(super) fn new(limit: u32) -> SharedMemory {
        SharedMemory { blocks: BTreeMap::new(), peak: 0, limit }
    }

    pub(super) fn usage(&self) -> Usage {
        let current = self.blocks.iter().map(|(start, (end, _))| end - start).sum();
        Usage { current, peak: self.peak, limit: self.limit }
    }

    fn gaps(&self) -> impl Iterator<Item = Range<u32>> {
        let starts = [0].into_iter().chain(self.blocks.values().map(|(end, _)| *end));
        let ends = self.blocks.keys().copied().chain([self.limit]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty())
    }

    fn find(&self, size: u32, alignment: u32) -> Option<u32> {
        let mut places = self.gaps().map(|gap| start_in_gap([gap.start, gap.end], size, alignment));
        places.find_map(|(start, fits)| fits.then_some(start))
    }

    fn shortage(&self, name: &Name, size: u32, alignment: u32) -> ValueError {
        let holder = |(&start, (end, name)): (&u32, &(u32, Name))| Holder {
            name: name.to_string(),
            places: std::iter::once(start..*end).collect(),
        };
        let (holders, gaps) = (self.blocks.iter().map(holder).collect(), self.gaps().collect());
        let (storage, name) = (Storage::Shared, name.to_string());
        ValueError::Shortage(Box::new(Shortage {
            storage,
            name,
            size,
            chunk: size,
            alignment,
            phase: 0,
            holders,
            gaps,
        }))
    }
}

/// Shared memory that is being asked for.
#[derive(Clone)]
#[must_use = "a request gives a value by `allocate`"]
pub struct SharedRequest {
    pool: Pool,
    data_type: DataType,
    count: usize,
    alignment: u32,
    padding: u32,
    name: Name,
}

impl SharedRequest {
    #[track_caller]
    pub(super) fn new(pool: &Pool, data_type: DataType, count: usize) -> SharedRequest {
        SharedRequest {
            pool: pool.clone(),
            data_type,
            count,
            alignment: DEFAULT_ALIGNMENT,
            padding: 0,
            name: Name::here(),
        }
    }

    /// Errors call the value this.
    pub fn named(mut self, name: &str) -> SharedRequest {
        self.name.given = Some(name.into());
        self
    }

    /// It starts at a multiple of so many bytes, a power of two. The default is 4.
    pub fn aligned(self, alignment: u32) -> SharedRequest {
        SharedRequest { alignment, ..self }
    }

    /// So many bytes after its last element are held with it.
    pub fn padded(self, padding: u32) -> SharedRequest {
        SharedRequest { padding, ..self }
    }

    /// Whether [`SharedRequest::allocate`] would succeed now.
    pub fn would_fit(&self) -> bool {
        self.size().is_ok_and(|size| self.pool.0.shared.borrow().find(size, self.alignment).is_some())
    }

    /// The value, at the lowest address that has room for it.
    pub fn allocate(self) -> Result<SharedValue, ValueError> {
        let (size, SharedRequest { pool, data_type, count, alignment, name, .. }) = (self.size()?, self);
        let mut memory = pool.0.shared.borrow_mut();
        let start = memory.find(size, alignment).ok_or_else(|| memory.shortage(&name, size, alignment))?;
        memory.blocks.insert(start, (start + size, name));
        memory.peak = memory.peak.max(start + size);
        Ok(SharedValue {
            block: Rc::new(Block { pool: pool.clone(), start }),
            offset: start,
            data_type,
            count,
        })
    }

    /// In bytes, with the padding.
    fn size(&self) -> Result<u32, ValueError> {
        check_alignment(self.alignment)?;
        let size = bytes_of(self.data_type, self.count).filter(|&bytes| bytes > 0);
        size.and_then(|it| it.checked_add(self.padding)).ok_or(ValueError::Count(self.count, self.data_type))
    }
}

/// None if that is no whole number, or too large for an address.
fn bytes_of(data_type: DataType, count: usize) -> Option<u32> {
    let bits = count.checked_mul(data_type.bits() as usize).filter(|bits| bits.is_multiple_of(8))?;
    (bits / 8).try_into().ok()
}

struct Block {
    pool: Pool,
    start: u32,
}

impl Drop for Block {
    fn drop(&mut self) {
        self.pool.0.shared.borrow_mut().blocks.remove(&self.start);
    }
}

/// Elements of one type, side by side in LDS. As an operand it is its address. A clone is one
/// more view, and the memory is freed when the last is dropped.
#[derive(Clone)]
pub struct SharedValue {
    block: Rc<Block>,
    offset: u32,
    data_type: DataType,
    count: usize,
}

impl SharedValue {
    /// The address of its first byte.
    pub fn offset(&self) -> u32 {
        self.offset
    }

    /// Its size, without padding.
    pub fn bytes(&self) -> u32 {
        self.count as u32 * self.data_type.bits() / 8
    }

    /// The type of its elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// How many elements it has.
    pub fn count(&self) -> usize {
        self.count
    }

    /// A view of some elements, which must start and end at whole bytes.
    pub fn elements(&self, range: Range<usize>) -> Result<SharedValue, ValueError> {
        if range.is_empty() {
            return Err(ValueError::EmptyView(self.description()));
        } else if range.end > self.count {
            let (value, index) = (self.description(), range.end - 1);
            return Err(ValueError::Index { value, unit: "element", index, count: self.count });
        }
        let bytes = |count| bytes_of(self.data_type, count).ok_or(ValueError::Count(count, self.data_type));
        bytes(range.len())?;
        Ok(SharedValue { offset: self.offset + bytes(range.start)?, count: range.len(), ..self.clone() })
    }

    /// Whether the two have a byte in common.
    pub fn intersects(&self, other: &SharedValue) -> bool {
        Rc::ptr_eq(&self.block, &other.block)
            && overlap([self.offset, self.bytes()], [other.offset, other.bytes()])
    }

    /// Its name, addresses and type, as in `` `tile` (lds[0:1023], 512 x F16) ``.
    pub fn description(&self) -> String {
        let name = &self.pool().0.shared.borrow().blocks[&self.block.start].1;
        format!("{name} ({self}, {} x {:?})", self.count, self.data_type)
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.block.pool
    }
}

/// Whether they are the same bytes, with one type.
impl PartialEq for SharedValue {
    fn eq(&self, other: &SharedValue) -> bool {
        let view = |it: &SharedValue| (Rc::as_ptr(&it.block), it.offset, it.data_type, it.count);
        view(self) == view(other)
    }
}

impl Eq for SharedValue {}

/// As `lds[0:1023]`.
impl fmt::Display for SharedValue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Storage::Shared.place(self.offset..self.offset + self.bytes()).fmt(out)
    }
}

impl fmt::Debug for SharedValue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.description())
    }
}
