//! Loads, stores and atomic operations. Their names say what they move.

use super::{Spelled, names};
use crate::op::kind::{Access, Cross, Data, Direction, Fence, Half, Kind, Op, Part, Segment};

/// By a name without its `s_`.
pub(super) fn scalar(row: &Spelled, name: &str) -> Option<Kind> {
    if matches!(name, "memtime" | "memrealtime") {
        return Some(Kind::Clock);
    }
    match name.split_once('_')? {
        ("dcache", "inv" | "inv_vol" | "wb" | "wb_vol") | ("gl1", "inv") => Some(Kind::Hint),
        // In the model a scalar store is written through at once, as it may be, and leaves nothing to discard.
        ("dcache", "discard" | "discard_x2") => Some(Kind::Hint),
        ("prefetch", "data" | "data_pc_rel" | "inst" | "inst_pc_rel") => Some(Kind::Hint),
        ("buffer", "prefetch_data") | ("atc", "probe" | "probe_buffer") => Some(Kind::Hint),
        ("buffer", name) => access(row, Segment::Buffer, name).map(Kind::Memory),
        ("scratch", name) => access(row, Segment::Scratch, name).map(Kind::Memory),
        _ => access(row, Segment::Global, name).map(Kind::Memory),
    }
}

pub(super) fn vector(row: &Spelled, prefix: &str, name: &str) -> Option<Kind> {
    match (prefix, name) {
        (_, "gl0_inv" | "gl1_inv" | "inv" | "invl2") => Some(Kind::Hint),
        (_, "wb" | "wbl2" | "wbinv" | "wbinvl1" | "wbinvl1_vol") => Some(Kind::Hint),
        ("global", _) => access(row, Segment::Global, name).map(Kind::Memory),
        ("scratch", _) => access(row, Segment::Scratch, name).map(Kind::Memory),
        ("flat", _) => access(row, Segment::Flat, name).map(Kind::Memory),
        ("buffer" | "tbuffer", _) => access(row, Segment::Buffer, name).map(Kind::Memory),
        // Samples, gathers and queries read, as loads do.
        ("image", _) => {
            access(row, Segment::Image, name).or(access(row, Segment::Image, "load")).map(without_semantics)
        }
        _ => None,
    }
}

/// As "Memory Model" in LLVM's AMDGPUUsage uses them. `buffer_gl0_inv` reaches only the workgroup's cache.
pub(super) fn fence(row: &Spelled) -> Option<Fence> {
    Some(match row.operation {
        "s_waitcnt_vscnt" | "s_wait_storecnt" | "s_wait_storecnt_dscnt" | "s_wait_idle" => Fence::AwaitStores,
        "buffer_wbl2" | "global_wb" | "s_dcache_wb" | "s_dcache_wb_vol" => Fence::WriteBack,
        "buffer_inv" | "global_inv" | "buffer_gl1_inv" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" => {
            Fence::Invalidate
        }
        "s_dcache_inv" | "s_dcache_inv_vol" => Fence::Invalidate,
        "global_wbinv" => Fence::WriteBackAndInvalidate,
        _ => return None,
    })
}

/// By a name without its `ds_`.
pub(super) fn lds(row: &Spelled, name: &str) -> Option<Kind> {
    let atomic = |data| {
        Kind::Memory(Access { segment: Segment::Lds, direction: Direction::Atomic, part: Part::Whole, data })
    };
    Some(match name {
        "permute_b32" => Kind::Cross(Cross::Permute),
        "bpermute_b32" => Kind::Cross(Cross::BackwardPermute { reads_inactive: false }),
        "bpermute_fi_b32" => Kind::Cross(Cross::BackwardPermute { reads_inactive: true }),
        "swizzle_b32" => Kind::Cross(Cross::Swizzle),
        "nop" => Kind::Hint,
        "append" => atomic(Some(Data::Counted { step: 1 })),
        "consume" => atomic(Some(Data::Counted { step: -1 })),
        _ if row.has_word(&["gws", "gs", "ordered", "bvh"]) => return None,
        _ if let Some((stem, ty)) = name.split_once("_src2_") => {
            atomic(names::atomic(if stem == "store" { "swap" } else { stem }, ty).map(Data::UpdatedFromLds))
        }
        _ if row.has_word(&["load", "store"]) => Kind::Memory(access(row, Segment::Lds, name)?),
        _ if row.has_word(&["2addr"]) => atomic(moved(&name.strip_prefix("storexchg_")?.replace("_rtn", ""))),
        _ => Kind::Memory(access(row, Segment::Lds, &format!("atomic_{}", name.replace("_rtn", "")))?),
    })
}

fn without_semantics(access: Access) -> Kind {
    Kind::Memory(Access { data: None, ..access })
}

/// By a name such as `load_d16_hi_i8` or `atomic_add_u32`.
fn access(row: &Spelled, segment: Segment, name: &str) -> Option<Access> {
    let (verb, rest) = name.split_once('_').unwrap_or((name, ""));
    let (direction, data) = match verb {
        _ if row.has_word(&["lds"]) => (Direction::WithLds, rest.strip_prefix("lds_").and_then(moved)),
        "load" => (Direction::Load, moved(rest)),
        "store" => (Direction::Store, moved(rest)),
        "atomic" => {
            let function = rest.rsplit_once('_').and_then(|(stem, ty)| names::atomic(stem, ty));
            (Direction::Atomic, function.map(Data::Updated))
        }
        _ => return None,
    };
    Some(Access { segment, direction, part: part(row, direction), data })
}

/// None if the name has a word that is not known here.
fn moved(name: &str) -> Option<Data> {
    let element = |word: &str| {
        let (sign, bits) = word.split_at_checked(1).filter(|(sign, _)| matches!(*sign, "b" | "u" | "i"))?;
        Some(((bits.parse::<u16>().ok()? / 8) as u8, sign == "i"))
    };
    match Vec::from_iter(name.split('_').filter(|word| !matches!(*word, "d16" | "hi")))[..] {
        ["block"] => Some(Data::Block),
        [ty] => element(ty).map(|(count, is_signed)| Data::Bytes { count, is_signed }),
        ["2addr", ty] => element(ty).map(|(count, _)| Data::Two { count, stride: 1 }),
        ["2addr", "stride64", ty] => element(ty).map(|(count, _)| Data::Two { count, stride: 64 }),
        ["addtid", "b32"] | ["dword", "addtid"] => Some(Data::ByLane),
        ["format", channels @ ("x" | "xy" | "xyz" | "xyzw")] => Some(Data::Channels(channels.len() as u8)),
        // RDNA 4 leaves out the width, since a lane loads eight elements.
        ["tr", ty] => element(ty).map(|(count, _)| Data::Transposed { count, width: count }),
        [ty, "tr", each] => {
            Some(Data::Transposed { count: element(ty)?.0, width: each.strip_prefix('b')?.parse().ok()? })
        }
        _ => None,
    }
}

fn part(row: &Spelled, direction: Direction) -> Part {
    let half = Part::Half(if row.has_word(&["hi"]) { Half::High } else { Half::Low });
    match row.has_word(&["d16"]) {
        true if row.has_word(&["xy", "xyz", "xyzw"]) => Part::Halves,
        true => half,
        false if direction == Direction::Store && row.has_word(&["b8", "b16"]) => half,
        false => Part::Whole,
    }
}

/// The operation that does the same with the high half of its data register.
pub(crate) fn high_half_form(row: &Spelled, op: &Op) -> Option<String> {
    let Kind::Memory(Access { part: Part::Half(Half::Low), segment, .. }) = op.kind else { return None };
    Some(match row.operation {
        name if row.has_word(&["d16"]) => name.replace("d16", "d16_hi"),
        name if segment == Segment::Lds => format!("{name}_d16_hi"),
        name => name.replace("store", "store_d16_hi"),
    })
}
