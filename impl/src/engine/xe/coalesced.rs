//! The usual load or store, by the [`Places`] of its channels.

use std::sync::Arc;

use wavecheck_core::lanes::LaneMask;
use wavecheck_launch::{Order, Workgroup};
use wavecheck_xe::exec::{Dispatch, Footprint, Registers, ScatteredDwords, Surface, Thread};
use wavecheck_xe::isa::Inst;

use super::strided::{BATCH_CHANNELS, Strided, each, in_batch, widened};
use super::touched::Touched;
use crate::engine::Port;
use crate::engine::places::{Places, Staged, load_shared, store_shared};

pub(super) struct Coalesced {
    pub(super) message: ScatteredDwords,
    addresses: Strided,
    arrays: Vec<Strided>,
    touched: Touched,
}

impl Coalesced {
    pub(super) fn of(inst: &Inst, thread: &Thread) -> Option<Coalesced> {
        let message =
            thread.scattered_dwords(inst).filter(|it| 4 * it.arrays.len() <= Places::MOST_LANE_BYTES)?;
        let packed =
            |first, size| Strided::packed(first, size).within(&thread.registers.bytes, message.channels);
        Some(Coalesced {
            addresses: packed(message.addresses.0, message.addresses.1)?,
            arrays: message.arrays.iter().map(|&first| packed(first, 4)).collect::<Option<_>>()?,
            message,
            touched: Touched::default(),
        })
    }

    /// Returns what it has touched. Otherwise the channels must take their own turns.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        registers: &mut Registers,
        channels: LaneMask,
        (places, bytes): &mut (Places, Staged),
        (dispatch, memory, group): (&Dispatch, &Port, &mut Workgroup),
    ) -> Option<Arc<Footprint>> {
        let ScatteredDwords { surface, is_store, align, .. } = self.message;
        let start = match surface {
            Surface::Bound(index) => dispatch.surface(index)?,
            Surface::Flat | Surface::Slm => 0,
            Surface::Scratch => return None,
        };
        let (channels, count) = (channels & LaneMask::first(self.message.channels), self.arrays.len());
        (dispatch.launch.order == Order::Ascending && !channels.is_empty()).then_some(())?;
        let batches = 0..self.message.channels.div_ceil(BATCH_CHANNELS);
        let slot = |batch: usize, n: usize, array: usize| (BATCH_CHANNELS * batch + n) * count + array;
        for batch in batches.clone() {
            let (mut wrong, on) = ([0; BATCH_CHANNELS], widened(in_batch(channels, batch)));
            let offsets = self.addresses.read(&registers.bytes, batch, &mut wrong);
            places.addresses().as_chunks_mut().0[batch] =
                each(|n| start.wrapping_add(offsets[n] & surface.address_bits()));
            for (array, elements) in self.arrays.iter().enumerate().filter(|_| is_store) {
                for (n, value) in elements.read(&registers.bytes, batch, &mut wrong).into_iter().enumerate() {
                    bytes.as_chunks_mut().0[slot(batch, n, array)] = (value as u32).to_le_bytes();
                }
            }
            let wrong = each(|n| (wrong[n] | offsets[n] & (align.max(4) - 1)) & on[n]);
            (wrong == [0; BATCH_CHANNELS]).then_some(())?;
        }
        places.lanes = channels;
        match (surface == Surface::Slm, is_store) {
            (true, true) => {
                places.in_pieces(4 * count, |address, piece| store_shared(group, address, &bytes[piece]))
            }
            (true, false) => {
                places.in_pieces(4 * count, |address, piece| load_shared(group, address, &mut bytes[piece]))
            }
            (false, true) => memory.store_runs(places.runs(4 * count), bytes),
            (false, false) => memory.load_runs(places.runs(4 * count), bytes),
        }?;
        group.has_stored |= is_store;
        for (array, elements) in self.arrays.iter().enumerate().filter(|_| !is_store) {
            for batch in batches.clone() {
                let values = each(|n| u32::from_le_bytes(bytes.as_chunks().0[slot(batch, n, array)]).into());
                elements.write(&mut registers.bytes, batch, in_batch(channels, batch), &values);
            }
        }
        Some(self.touched.by(channels, |Footprint { reads, writes }| {
            self.addresses.add_to(reads, channels, registers);
            let data = if is_store { reads } else { writes };
            self.arrays.iter().for_each(|elements| elements.add_to(data, channels, registers));
        }))
    }
}
