//! Loads and stores. Each global buffer is a surface of the binding table, so no address has 64 bits.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavecheck_core::problem::{Access, Kind, Part};
use wavecheck_core::program::{self, Address, Binary, Scalar, Space, ValueId};
use wavecheck_xe::isa::{self, Reg};

use super::{Dwords, Selector};
use crate::xe::banks::{DWORD, File};
use crate::xe::builder::{Draft, Reach};
use crate::xe::messages::{self, Direction};
use crate::xe::operand::Src;

/// Where a buffer starts.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    /// None for SLM.
    surface: Option<u8>,
    start: u32,
}

impl Selector<'_> {
    /// Runs while every lane is still on, since the rows of all must be cleared.
    pub(super) fn set_up_buffers(&mut self) {
        let widest = program::Type::vector(Scalar::I32, 4).expect("this is the largest type");
        for buffer in self.program.buffers.values() {
            if buffer.space.is_global() {
                let index = self.buffer_bindings.iter().filter(|it| it.surface.is_some()).count();
                self.buffer_bindings.push(Binding { surface: Some(index as u8), start: 0 });
                continue;
            }
            let start = self.code.selected.shared_bytes;
            self.code.selected.shared_bytes += buffer.bytes(self.code.selected.options.wave) as u32;
            self.buffer_bindings.push(Binding { surface: None, start });
            let row = self.scaled(self.lane, buffer.row_bytes);
            let zeros = self.payload(&[Src::Const(0); 4]);
            for offset in (start..start + buffer.row_bytes).step_by(widest.bytes() as usize) {
                let offset = self.sum(row, Src::Const(offset));
                self.send(Direction::Store, None, widest, offset, zeros);
            }
        }
    }

    /// `src` times a power of two.
    pub(super) fn scaled(&mut self, src: Src, factor: u32) -> Src {
        match src {
            Src::Const(bits) => Src::Const(bits.wrapping_mul(factor)),
            _ if factor == 1 => src,
            _ => self.narrow(Binary::Shl, Scalar::I32, src, Src::Const(factor.ilog2())),
        }
    }

    /// `src` modulo a power of two.
    fn modulo(&mut self, src: Src, count: u32) -> Src {
        if let Src::Const(bits) = src {
            Src::Const(bits % count)
        } else {
            self.narrow(Binary::And, Scalar::I32, src, Src::Const(count - 1))
        }
    }

    fn sum(&mut self, a: Src, b: Src) -> Src {
        if b == Src::Const(0) { a } else { self.narrow(Binary::Add, Scalar::I32, a, b) }
    }

    pub(super) fn lane_number(&mut self, number: Src) -> Src {
        self.modulo(number, self.code.geometry.lanes.into())
    }

    /// The offset of `address` in its surface, in the row of the lane `owner`.
    fn offset(&mut self, ty: program::Type, address: Address, owner: Src) -> Src {
        let buffer = &self.program.buffers[address.buffer];
        let scaled = self.scaled(self.get(address.index), ty.stride());
        let in_row = self.modulo(scaled, buffer.row_bytes);
        if buffer.space == Space::Input {
            return in_row;
        }
        let row = self.scaled(owner, buffer.row_bytes);
        let in_buffer = self.sum(row, in_row);
        self.sum(in_buffer, Src::Const(self.buffer_bindings[address.buffer.index()].start))
    }

    /// For the lanes of each row, these dwords one after another.
    fn payload(&mut self, dwords: &[Src]) -> Src {
        let dwords: SmallVec<[[Part; 2]; 4]> = dwords.iter().map(|&it| self.code.in_rows(it)).collect();
        self.code.rows(|code, lanes| {
            code.joined(&dwords.iter().map(|&it| code.of_lanes(it, &lanes)).collect::<SmallVec<[_; 4]>>())
        })
    }

    /// `data` is what [`Selector::payload`] gives.
    fn send(&mut self, direction: Direction, surface: Option<u8>, ty: program::Type, offset: Src, data: Src) {
        let (code, whole) = (&mut self.code, isa::Operand::whole);
        let message = messages::access(code.selected.options.target, code.geometry, direction, surface, ty);
        let (offsets, data) = (code.in_rows(offset), code.in_rows(data));
        for (lanes, data) in code.groups().zip(data) {
            let mut draft = Draft::default();
            let offsets =
                code.strided(Access::Read, code.of_lanes(offsets, &lanes), [0, DWORD as u8, lanes.start]);
            let data =
                code.whole(if direction == Direction::Load { Access::Write } else { Access::Read }, data);
            let [offsets, data] = [offsets, data].map(|it| (whole(Reg::Grf(0)), draft.bind(it)));
            let null = (whole(Reg::Null), None);
            draft.add(
                code.for_lanes(message, &lanes),
                &if direction == Direction::Load { [data, offsets, null] } else { [null, offsets, data] },
            );
            code.push(Kind::Opaque, draft, &[]);
        }
    }

    pub(super) fn load(&mut self, ty: program::Type, address: Address, owner: Src) -> Dwords {
        let (offset, surface) =
            (self.offset(ty, address, owner), self.buffer_bindings[address.buffer.index()].surface);
        let (count, row_bytes) = (ty.bytes().div_ceil(4) as u16, self.code.geometry.row_bytes());
        let load = |this: &mut Self| {
            let data = this.code.rows(|code, _| code.value(File::Rows, count * row_bytes));
            this.send(Direction::Load, surface, ty, offset, data);
            let rows = this.code.in_rows(data);
            (0..count).map(move |dword| rows.map(|it| Part::new(it.value, dword * row_bytes, row_bytes)))
        };
        match offset.file() {
            File::Rows => load(self).map(Src::Rows).collect(),
            _ => self.within(Reach::FirstRow, load).map(|[row, _]| self.of_lane_zero(row)).collect(),
        }
    }

    pub(super) fn store_in_row(&mut self, to: Address, value: ValueId) {
        let (offset, data) = (self.offset(self.ty(value), to, self.lane), self.payload(&self.dwords(value)));
        self.send(
            Direction::Store,
            self.buffer_bindings[to.buffer.index()].surface,
            self.ty(value),
            offset,
            data,
        );
    }
}
