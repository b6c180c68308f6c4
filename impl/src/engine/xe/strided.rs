//! Operands whose elements lie at equal distances, which are read and written 16 channels at a time.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::memory::Bytes;
use wavecheck_core::value::low_bits;
use wavecheck_xe::exec::{ByteSet, Registers};
use wavecheck_xe::isa::{Reg, RegOperand};

pub(super) const BATCH_CHANNELS: usize = 16;

/// An element for each channel of a batch. An instruction has one batch or two.
pub(super) type Batch = [u64; BATCH_CHANNELS];

/// Those of `channels` that are in a batch, from bit 0 on.
#[inline(always)]
pub(super) fn in_batch(channels: LaneMask, batch: usize) -> u16 {
    (channels.0 >> (BATCH_CHANNELS * batch)) as u16
}

/// All ones in the channels that are on.
#[inline(always)]
pub(super) fn widened(channels: u16) -> Batch {
    each(
        #[inline(always)]
        |n| if u64::from(channels) & 1 << n == 0 { 0 } else { u64::MAX },
    )
}

/// `std::array::from_fn`, but sure to be inlined.
#[inline(always)]
pub(super) fn each(element: impl Fn(usize) -> u64) -> Batch {
    let mut all = [0; BATCH_CHANNELS];
    for (n, it) in all.iter_mut().enumerate() {
        *it = element(n);
    }
    all
}

#[derive(Clone, Copy)]
pub(super) struct Strided {
    pub(super) first: usize,
    /// In bytes: 0, 1, 2, 4 or 8.
    pub(super) stride: usize,
    pub(super) size: usize,
}

impl Strided {
    /// Of an operand in the general registers or the accumulators.
    pub(super) fn of(operand: &RegOperand, channels: usize, registers: &Registers) -> Option<Strided> {
        let (Reg::Grf(_) | Reg::Acc(_)) = operand.reg()? else { return None };
        let (place, size) = (|channel| registers.element(operand, channel).ok(), operand.ty.bytes() as usize);
        let first = place(0)?;
        let stride = if channels == 1 { size } else { place(1)?.checked_sub(first)? };
        let is_regular = (0..channels).all(|channel| place(channel) == Some(first + channel * stride));
        (is_regular && (stride == 0 || stride.is_power_of_two() && (size..=8).contains(&stride)))
            .then_some(())?;
        Strided { first, stride, size }.within(&registers.bytes, channels)
    }

    pub(super) fn packed(first: usize, size: usize) -> Strided {
        Strided { first, stride: size, size }
    }

    /// Whole batches must fit, whichever of their channels exist.
    pub(super) fn within(self, bytes: &Bytes, channels: usize) -> Option<Strided> {
        (self.first + 8.max(self.stride * channels.next_multiple_of(BATCH_CHANNELS)) <= bytes.size())
            .then_some(self)
    }

    /// Adds to `undefined` the bits of the elements that are.
    #[inline(always)]
    pub(super) fn read(self, bytes: &Bytes, batch: usize, undefined: &mut Batch) -> Batch {
        let [bits, doubts] = match self.stride {
            4 => self.read_words::<4, 4>(bytes, batch),
            0 => self.read_words::<0, 8>(bytes, batch),
            8 => self.read_words::<8, 8>(bytes, batch),
            2 => self.read_words::<2, 2>(bytes, batch),
            _ => self.read_words::<1, 1>(bytes, batch),
        };
        let field = self.field();
        *undefined = each(|n| undefined[n] | doubts[n] & field);
        each(|n| bits[n] & field)
    }

    /// Defines the elements of some channels. The stride is not 0.
    #[inline(always)]
    pub(super) fn write(self, bytes: &mut Bytes, batch: usize, channels: u16, values: &Batch) {
        match self.stride {
            4 => self.write_words::<4>(bytes, batch, channels, values),
            8 => self.write_words::<8>(bytes, batch, channels, values),
            2 => self.write_words::<2>(bytes, batch, channels, values),
            _ => self.write_words::<1>(bytes, batch, channels, values),
        }
    }

    #[inline(always)]
    fn field(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size)
    }

    #[inline(always)]
    fn read_words<const STRIDE: usize, const SIZE: usize>(self, bytes: &Bytes, batch: usize) -> [Batch; 2] {
        let (start, [bits, undefined]) = (self.first + STRIDE * BATCH_CHANNELS * batch, bytes.parts());
        [words::<STRIDE, SIZE>(&bits[start..]), words::<STRIDE, SIZE>(&undefined[start..])]
    }

    #[inline(always)]
    fn write_words<const STRIDE: usize>(
        self,
        bytes: &mut Bytes,
        batch: usize,
        channels: u16,
        values: &Batch,
    ) {
        let (start, [bits, undefined]) = (self.first + STRIDE * BATCH_CHANNELS * batch, bytes.parts_mut());
        let (on, field) = (widened(channels), self.field());
        let fields = each(|n| on[n] & field);
        merge::<STRIDE>(&mut bits[start..], &fields, values);
        merge::<STRIDE>(&mut undefined[start..], &fields, &[0; BATCH_CHANNELS]);
    }

    /// Adds the bytes of some channels, if they are in the general registers.
    #[inline]
    pub(super) fn add_to(self, set: &mut ByteSet, channels: LaneMask, registers: &Registers) {
        let element = low_bits(self.size as u32);
        if self.first >= registers.accumulators.start || channels.is_empty() {
            return;
        }
        if self.stride == 0 {
            return set.add(self.first, element);
        }
        let (mut rest, mut place, count) = (channels.0, self.first, 64 / self.stride as u32);
        while rest != 0 {
            let starts = (0..self.stride.ilog2()).fold(rest & low_bits(count), |bits, _| spaced_out(bits));
            set.add(place, starts * element);
            (rest, place) = (rest.unbounded_shr(count), place + 64);
        }
    }
}

#[inline(always)]
fn words<const STRIDE: usize, const SIZE: usize>(bytes: &[u8]) -> Batch {
    let bytes = &bytes[..STRIDE * (BATCH_CHANNELS - 1) + SIZE];
    each(
        #[inline(always)]
        |n| {
            let mut word = [0; 8];
            word[..SIZE].copy_from_slice(&bytes[STRIDE * n..][..SIZE]);
            u64::from_le_bytes(word)
        },
    )
}

#[inline(always)]
fn merge<const SIZE: usize>(bytes: &mut [u8], fields: &Batch, values: &Batch) {
    let (old, bytes) = (words::<SIZE, SIZE>(bytes), &mut bytes[..SIZE * BATCH_CHANNELS]);
    for (n, word) in bytes.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        word.copy_from_slice(&(old[n] & !fields[n] | values[n] & fields[n]).to_le_bytes()[..SIZE]);
    }
}

/// Moves each of the low 32 bits to twice its position.
#[inline]
fn spaced_out(bits: u64) -> u64 {
    [16, 8, 4, 2, 1].into_iter().fold(bits, |bits, by| (bits | bits << by) & (u64::MAX / ((1 << by) + 1)))
}
