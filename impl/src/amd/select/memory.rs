//! Loads and stores, and the exchanges between lanes that go through LDS.

use cranelift_entity::EntityRef;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::isa::Modifier;
use wavecheck_amd::target::Feature;
use wavecheck_core::problem::Part;
use wavecheck_core::program::{Address, Binary, Compare, Scalar, Space, Type, ValueId};

use super::{Dwords, Selector};
use crate::amd::builder::{Extras, Src};
use crate::control::{Logic, Select};

const POINTER_BYTES: u16 = 8;

/// Where a buffer starts.
#[derive(Clone, Copy)]
pub(super) enum BufferStart {
    Global(Src),
    Shared(u32),
}

impl Selector<'_> {
    /// Runs while every lane is still on, since the rows of all must be cleared.
    pub(super) fn set_up_buffers(&mut self, arguments: Src) {
        let mut argument = 0;
        for buffer in self.program.buffers.values() {
            if buffer.space.is_global() {
                let pointer = self.code.value(File::Scalar, POINTER_BYTES).into();
                self.access("s_load_b64", &[pointer, arguments, Src::NULL], argument);
                self.buffer_starts.push(BufferStart::Global(pointer));
                argument += u32::from(POINTER_BYTES);
                continue;
            }
            let start = self.take_shared(buffer.bytes(self.wave()) as u32);
            let row = self.scaled(File::Vector, self.lane, buffer.row_bytes);
            let zeros = self.code.gather(File::Vector, &[Src::Const(0); 2]).into();
            (0..buffer.row_bytes)
                .step_by(8)
                .for_each(|offset| self.access("ds_store_b64", &[row, zeros], start + offset));
            self.buffer_starts.push(BufferStart::Shared(start));
        }
    }

    fn take_shared(&mut self, bytes: u32) -> u32 {
        self.code.selected.shared_bytes += bytes;
        self.code.selected.shared_bytes - bytes
    }

    fn access(&mut self, mnemonic: &str, operands: &[Src], offset: u32) {
        self.code.emit(
            mnemonic,
            operands,
            Extras { modifiers: &[(Modifier::Offset, offset as i32)], ..Extras::default() },
        );
    }

    /// `src` times a power of two.
    fn scaled(&mut self, file: File, src: Src, factor: u32) -> Src {
        if factor == 1 { src } else { self.word(Binary::Shl, file, src, Src::Const(factor.ilog2().into())) }
    }

    /// The offset of `address` from the start of its buffer, in the row of the lane `owner`.
    fn offset(&mut self, file: File, ty: Type, address: Address, owner: Src) -> Src {
        let buffer = &self.program.buffers[address.buffer];
        let in_row = match self.get(address.index) {
            Src::Const(index) => Src::Const(index * u64::from(ty.stride()) % u64::from(buffer.row_bytes)),
            index => {
                let scaled = self.scaled(file, index, ty.stride());
                self.word(Binary::And, file, scaled, Src::Const((buffer.row_bytes - 1).into()))
            }
        };
        match buffer.space {
            Space::Input => in_row,
            _ => self.make(
                File::Vector,
                "v_lshl_add_u32",
                &[owner, Src::Const(buffer.row_bytes.ilog2().into()), in_row],
            ),
        }
    }

    pub(super) fn load(&mut self, ty: Type, file: File, address: Address, owner: Src) -> Src {
        let file = if ty.bits() < 32 { File::Vector } else { file };
        let (offset, bytes) = (self.offset(file, ty, address, owner), self.bytes(ty));
        // There is no scalar load of three dwords, and the stride leaves room for a fourth.
        let result =
            self.code.value(file, if file == File::Scalar { bytes.next_power_of_two() } else { bytes });
        let size = if ty.bits() < 32 { format!("u{}", ty.bits()) } else { format!("b{}", 8 * result.bytes) };
        match self.buffer_starts[address.buffer.index()] {
            BufferStart::Global(base) if file == File::Scalar => {
                self.access(&format!("s_load_{size}"), &[result.into(), base, offset], 0)
            }
            BufferStart::Global(base) => {
                self.access(&format!("global_load_{size}"), &[result.into(), offset, base], 0)
            }
            BufferStart::Shared(start) => {
                self.access(&format!("ds_load_{size}"), &[result.into(), offset], start)
            }
        }
        Part { bytes, ..result }.into()
    }

    /// Loads 8 or 16 bits into one half of a register, where the target leaves the other alone.
    pub(super) fn load_narrow(&mut self, ty: Type, address: Address) -> Part {
        let (offset, bits) = (self.offset(File::Vector, ty, address, self.lane), ty.bits());
        let result = self.code.value(File::Vector, ty.bytes() as u16);
        let [global, shared] = match !self.code.selected.options.target.has(Feature::SramEcc) {
            true => [format!("d16_{}", if bits == 8 { "u8" } else { "b16" }), format!("u{bits}_d16")],
            false => [(); 2].map(|()| format!("u{bits}")),
        };
        match self.buffer_starts[address.buffer.index()] {
            BufferStart::Global(base) => {
                self.access(&format!("global_load_{global}"), &[result.into(), offset, base], 0)
            }
            BufferStart::Shared(start) => {
                self.access(&format!("ds_load_{shared}"), &[result.into(), offset], start)
            }
        }
        result
    }

    pub(super) fn store_in_row(&mut self, to: Address, value: ValueId) {
        let (ty, data) = (self.ty(value), self.own_bytes(value));
        let offset = self.offset(File::Vector, ty, to, self.lane);
        match self.buffer_starts[to.buffer.index()] {
            BufferStart::Global(base) => {
                self.access(&format!("global_store_b{}", ty.bits()), &[offset, data, base], 0)
            }
            BufferStart::Shared(start) => {
                self.access(&format!("ds_store_b{}", ty.bits()), &[offset, data], start)
            }
        }
    }

    pub(super) fn lane_number(&mut self, number: Src) -> Src {
        self.word(Binary::And, File::Vector, number, Src::Const(self.wave().lanes() as u64 - 1))
    }

    pub(super) fn shuffle(&mut self, dwords: &[Src], from: Src) -> Src {
        let from = self.lane_number(from);
        let address = self.scaled(File::Vector, from, DWORD.into());
        if self.wave().lanes() <= self.code.selected.options.target.permute_lanes() {
            let dwords: Dwords = dwords
                .iter()
                .map(|&dword| self.make(File::Vector, "ds_bpermute_b32", &[address, dword]))
                .collect();
            return self.joined(File::Vector, &dwords);
        }
        // `ds_bpermute_b32` stays within each half of the wave, so the values go through memory.
        let start = self.exchange.unwrap_or_else(|| self.take_shared(u32::from(DWORD) * 64));
        self.exchange = Some(start);
        let own = self.scaled(File::Vector, self.lane, DWORD.into());
        let exchanged = dwords.iter().map(|&dword| {
            let result = self.code.value(File::Vector, DWORD).into();
            self.access("ds_store_b32", &[own, dword], start);
            self.access("ds_load_b32", &[result, address], start);
            result
        });
        let exchanged: Dwords = exchanged.collect();
        let running = self.logic(Logic::Move, &[Src::EXEC]);
        let from_there_on = self.code.make(File::Vector, 2 * DWORD, "v_lshrrev_b64", &[from, running]);
        let bit = self.word(Binary::And, File::Vector, from_there_on.dword(0), Src::Const(1));
        let is_running = self.compare(Compare::Ne, Scalar::I32, [bit, Src::Const(0)]);
        self.choose(File::Vector, is_running, &exchanged, &[Src::Const(0); 4])
    }
}
