//! Instructions and modifiers that reach other lanes.

use wavecheck_core::lanes::{LaneMask, WaveSize};

use super::Decoded;
use crate::exec::step::{Action, Cross, Route, Shuffle};
use crate::isa::Modifier;

impl Shuffle {
    /// Every lane is written, with zero if the lane that it reads is off.
    fn by(from: impl Fn(u32) -> Option<u32>) -> Shuffle {
        let from = std::array::from_fn(|lane| from(lane as u32).map(|from| from as u8));
        Shuffle { from, enabled: LaneMask(u64::MAX), zero_fill: true, read_inactive: false }
    }
}

impl Decoded {
    pub(super) fn cross(&self, name: &str) -> Option<Action> {
        let source = |name| self.named(name, 32);
        let gather = |route| Some(Cross::Gather { from: source("src0")?, route, to: self.vgpr("vdst")? });
        let flag = |bit: i32| self.inst.modifier(Modifier::OpSel) >> bit & 1 == 1;
        Some(Action::Cross(match name {
            "readfirstlane_b32" | "readlane_b32" => {
                Cross::ReadLane { from: source("src0")?, lane: source("src1"), to: self.sgpr("sdst") }
            }
            "writelane_b32" => {
                Cross::WriteLane { from: source("src0")?, lane: source("src1")?, to: self.vgpr("vdst")? }
            }
            "mbcnt_lo_u32_b32" | "mbcnt_hi_u32_b32" if self.shuffle().is_none() => {
                let half = usize::from(name.starts_with("mbcnt_hi"));
                Cross::CountLower {
                    mask: source("src0")?,
                    half,
                    plus: source("src1")?,
                    to: self.vgpr("vdst")?,
                }
            }
            "permlane16_b32" | "permlanex16_b32" => gather(Route::Row {
                choices: [source("src1")?, source("src2")?],
                other_row: name.starts_with("permlanex"),
                read_inactive: flag(0),
                zero_fill: flag(1),
            })?,
            "permlane16_swap_b32" | "permlane32_swap_b32" => Cross::Exchange {
                registers: [self.vgpr("vdst")?, self.vgpr("src0")?],
                distance: if name.contains("16") { 16 } else { 32 },
            },
            "permlane64_b32" if self.wave == WaveSize::W32 => return Some(Action::Nothing),
            "permlane64_b32" => gather(Route::Fixed(Box::new(Shuffle {
                read_inactive: true,
                ..Shuffle::by(|lane| Some(lane ^ 32))
            })))?,
            _ => return None,
        }))
    }

    /// The exchanges that use the shared memory's crossbar, but none of its bytes.
    pub(super) fn through_shared(&self, name: &str) -> Option<Action> {
        let (address, to) = (self.named("vaddr", 32)?, self.vgpr("vdst")?);
        let offset = self.inst.modifier(Modifier::Offset) as u64;
        let (from, route) = match name {
            "permute_b32" => {
                return Some(Action::Cross(Cross::Scatter {
                    from: self.named("data0", 32)?,
                    address,
                    offset,
                    to,
                }));
            }
            "bpermute_b32" => (self.named("data0", 32)?, Route::Addressed { address, offset }),
            "swizzle_b32" => {
                let pattern =
                    Some(self.inst.modifier(Modifier::Swizzle) as u32).filter(|&pattern| pattern < 0xc000)?;
                let [and, or, xor] = [0, 5, 10].map(|start| pattern >> start & 31);
                let from = |lane| {
                    Some(if pattern < 0x8000 {
                        (lane & (32 | and) | or) ^ xor
                    } else {
                        within_quad(pattern, lane)
                    })
                };
                (address, Route::Fixed(Box::new(Shuffle::by(from))))
            }
            _ => return None,
        };
        Some(Action::Cross(Cross::Gather { from, route, to }))
    }

    /// The instruction's DPP, if it has one.
    pub(super) fn shuffle(&self) -> Option<Box<Shuffle>> {
        let modifier = |modifier| self.inst.modifier(modifier) as u32;
        let read_inactive = modifier(Modifier::Fi) != 0;
        if self.inst.opcode.has(Modifier::Dpp8) {
            let from = |lane: u32| Some(lane & !7 | modifier(Modifier::Dpp8) >> (lane % 8 * 3) & 7);
            return Some(Box::new(Shuffle { read_inactive, ..Shuffle::by(from) }));
        }
        let is_enabled = |lane: &usize| {
            modifier(Modifier::RowMask) >> (lane / 16) & modifier(Modifier::BankMask) >> (lane / 4 % 4) & 1
                == 1
        };
        self.inst.opcode.has(Modifier::DppCtrl).then(|| {
            Box::new(Shuffle {
                enabled: (0..64).filter(is_enabled).collect(),
                zero_fill: modifier(Modifier::BoundCtrl) != 0,
                read_inactive,
                ..Shuffle::by(|lane| dpp_source(modifier(Modifier::DppCtrl), lane))
            })
        })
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
