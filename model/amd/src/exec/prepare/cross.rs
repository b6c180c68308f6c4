//! Instructions and modifiers that reach other lanes.

use wavecheck_core::lanes::{LaneMask, WaveSize};

use super::Decoded;
use crate::exec::step::{Action, Choices, Cross, Route, Shuffle};
use crate::isa::{Modifier, Port};
use crate::op;

impl Shuffle {
    /// Every lane is written, with zero if the lane that it reads is off.
    pub(super) fn by(from: impl Fn(u32) -> Option<u32>) -> Shuffle {
        let from = std::array::from_fn(|lane| from(lane as u32).map(|from| from as u8));
        Shuffle { from, enabled: LaneMask(u64::MAX), zero_fill: true, read_inactive: false }
    }
}

impl Decoded {
    pub(super) fn cross(&self, cross: op::Cross) -> Option<Action> {
        let (source, to) = (|port| self.named(port, 32), self.vgpr(Port::Vdst));
        let gather = |from, route| Some(Cross::Gather { from: source(from)?, route, to: to? });
        let flag = |bit: i32| self.inst.modifier(Modifier::OpSel) >> bit & 1 == 1;
        let offset = self.inst.modifier(Modifier::Offset) as u64;
        Some(Action::Cross(match cross {
            _ if self.shuffle().is_some() || self.inst.modifier(Modifier::Clamp) != 0 => return None,
            op::Cross::ReadFirstLane | op::Cross::ReadLane => Cross::ReadLane {
                from: source(Port::Src0)?,
                lane: source(Port::Src1),
                to: self.sgpr(Port::Sdst),
            },
            op::Cross::WriteLane => {
                Cross::WriteLane { from: source(Port::Src0)?, lane: source(Port::Src1)?, to: to? }
            }
            op::Cross::CountLower(half) => Cross::CountLower {
                mask: source(Port::Src0)?,
                half: half as usize,
                plus: source(Port::Src1)?,
                to: to?,
            },
            op::Cross::PermuteRow { other_row } | op::Cross::PermuteRowByLane { other_row } => {
                let choices = match cross {
                    op::Cross::PermuteRow { .. } => {
                        Choices::Packed([source(Port::Src1)?, source(Port::Src2)?])
                    }
                    _ => Choices::Own(source(Port::Src1)?),
                };
                gather(
                    Port::Src0,
                    Route::Row { choices, other_row, read_inactive: flag(0), zero_fill: flag(1) },
                )?
            }
            op::Cross::Exchange { distance } => {
                Cross::Exchange { registers: [to?, self.vgpr(Port::Src0)?], distance: distance.into() }
            }
            op::Cross::SwapWaveHalves if self.wave == WaveSize::W32 => return Some(Action::Nothing),
            op::Cross::SwapWaveHalves => {
                let shuffle = Shuffle { read_inactive: true, ..Shuffle::by(|lane| Some(lane ^ 32)) };
                gather(Port::Src0, Route::Fixed(Box::new(shuffle)))?
            }
            op::Cross::Permute => {
                Cross::Scatter { from: source(Port::Data0)?, address: source(Port::Vaddr)?, offset, to: to? }
            }
            op::Cross::BackwardPermute { reads_inactive: read_inactive } => gather(
                Port::Data0,
                Route::Addressed { address: source(Port::Vaddr)?, offset, read_inactive },
            )?,
            op::Cross::Swizzle => gather(
                Port::Vaddr,
                Route::Fixed(Box::new(swizzle(self.inst.modifier(Modifier::Swizzle) as u32)?)),
            )?,
            op::Cross::Other => return None,
        }))
    }

    /// The instruction's DPP, if it has one.
    pub(super) fn shuffle(&self) -> Option<Shuffle> {
        let modifier = |modifier| self.inst.modifier(modifier) as u32;
        let read_inactive = modifier(Modifier::Fi) != 0;
        if self.inst.opcode.has(Modifier::Dpp8) {
            let from = |lane: u32| Some(lane & !7 | modifier(Modifier::Dpp8) >> (lane % 8 * 3) & 7);
            return Some(Shuffle { read_inactive, ..Shuffle::by(from) });
        }
        let is_enabled = |lane: &usize| {
            modifier(Modifier::RowMask) >> (lane / 16) & modifier(Modifier::BankMask) >> (lane / 4 % 4) & 1
                == 1
        };
        self.inst.opcode.has(Modifier::DppCtrl).then(|| Shuffle {
            enabled: (0..64).filter(is_enabled).collect(),
            zero_fill: modifier(Modifier::BoundCtrl) != 0,
            read_inactive,
            ..Shuffle::by(|lane| dpp_source(modifier(Modifier::DppCtrl), lane))
        })
    }
}

/// None for the modes that rotate and that serve FFTs.
fn swizzle(pattern: u32) -> Option<Shuffle> {
    let [and, or, xor] = [0, 5, 10].map(|start| pattern >> start & 31);
    match pattern {
        ..0x8000 => Some(Shuffle::by(|lane| Some((lane & (32 | and) | or) ^ xor))),
        0x8000..0xc000 => Some(Shuffle::by(|lane| Some(within_quad(pattern, lane)))),
        _ => None,
    }
}

fn within_quad(choices: u32, lane: u32) -> u32 {
    lane & !3 | choices >> (lane % 4 * 2) & 3
}

fn dpp_source(control: u32, lane: u32) -> Option<u32> {
    let (row, at, count) = (lane & !15, lane & 15, control & 15);
    let in_row = match control {
        0x130 => return Some(lane + 1).filter(|&from| from < 64),
        0x134 => return Some((lane + 1) % 64),
        0x138 => return lane.checked_sub(1),
        0x13c => return Some((lane + 63) % 64),
        0x142 => return row.checked_sub(1),
        0x143 => return (lane >= 32).then_some(31),
        0..0x100 => within_quad(control, at),
        0x100..0x110 => Some(at + count).filter(|&from| from < 16)?,
        0x110..0x120 => at.checked_sub(count)?,
        0x120..0x130 => (at + 16 - count) % 16,
        0x140 => at ^ 15,
        0x141 => at ^ 7,
        0x150..0x160 => count,
        _ => at ^ count,
    };
    Some(row | in_row)
}
