//! Reads LLVM's names for AMD registers, their parts and their classes.

use wavecheck_amd::banks::{DWORD, File, VCC};
use wavecheck_amd::machine::{Bytes, LOW_VGPRS, NUMBERED_FILES, Physical, RegisterClass, Tuple, VGPRS};

/// The beginnings of the names of [`Physical::ReadOnly`] registers. Only a trap handler can write a `ttmp`.
const READ_ONLY: [&str; 5] = ["noreg", "src_shared_", "src_private_", "src_flat_scratch_base", "ttmp"];
/// Those of [`Physical::Other`] registers.
const OTHERS: [&str; 9] =
    ["mode", "sgpr_null", "flat_scr", "src_", "pc_reg", "xnack_mask", "lds_direct", "tba", "tma"];

/// Reads a name without its `$`.
pub fn physical(name: &str) -> Option<Physical> {
    let vcc =
        |first, count| Physical::Tuple(Tuple { file: File::Scalar, bytes: Bytes::dwords(first, count) });
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Some(match name {
        _ if let Some(tuple) = numbered(name) => Physical::Tuple(tuple),
        "exec" => Physical::Exec(Bytes::dwords(0, 2)),
        "exec_lo" => Physical::Exec(Bytes::dwords(0, 1)),
        "exec_hi" => Physical::Exec(Bytes::dwords(1, 1)),
        "scc" => Physical::Scc,
        "m0" => Physical::M0,
        "vcc" => vcc(VCC, 2),
        "vcc_lo" => vcc(VCC, 1),
        "vcc_hi" => vcc(VCC + 1, 1),
        "vcc_lo_lo16" | "vcc_hi_lo16" => Physical::Tuple(Tuple {
            file: File::Scalar,
            bytes: Bytes { len: 2, ..physical(&name[..6])?.tuple()?.bytes },
        }),
        "mode" => Physical::Mode,
        "sgpr_null" | "sgpr_null64" => Physical::Null,
        "private_rsrc_reg" | "fp_reg" | "sp_reg" => Physical::Placeholder,
        "flat_scr" | "flat_scr_ci" | "flat_scr_vi" => Physical::FlatScratch(Bytes::dwords(0, 2)),
        "flat_scr_lo" | "flat_scr_lo_ci" | "flat_scr_lo_vi" => Physical::FlatScratch(Bytes::dwords(0, 1)),
        "flat_scr_hi" | "flat_scr_hi_ci" | "flat_scr_hi_vi" => Physical::FlatScratch(Bytes::dwords(1, 1)),
        _ if starts(&READ_ONLY) => Physical::ReadOnly,
        _ if starts(&OTHERS) || name.ends_with("cnt") => Physical::Other,
        _ => return None,
    })
}

/// The general registers that a name with its `$` stands for.
pub fn tuple(name: &str) -> Option<Tuple> {
    physical(name.strip_prefix('$')?)?.tuple()
}

fn numbered(name: &str) -> Option<Tuple> {
    let (file, prefix, count) = NUMBERED_FILES.into_iter().find(|(_, prefix, _)| name.starts_with(prefix))?;
    Some(Tuple { file, bytes: numbered_bytes(name, prefix, count)? })
}

/// Reads the parts of a tuple's name, such as `sub2_sub3` or `vgpr7_hi16`. Each part but a
/// last `lo16` or `hi16` is `prefix` and a number below `limit`.
fn numbered_bytes(name: &str, prefix: &str, limit: u16) -> Option<Bytes> {
    let mut bytes = Bytes { offset: 0, len: 0 };
    let mut rest = name.as_bytes();
    while let Some(digits) = rest.strip_prefix(prefix.as_bytes()) {
        let count = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let number = (1..=4).contains(&count).then(|| decimal(&digits[..count])).filter(|n| *n < limit)?;
        if bytes.len == 0 {
            bytes.offset = number * DWORD;
        } else if bytes.end() != number * DWORD {
            return None;
        }
        bytes.len += DWORD;
        match &digits[count..] {
            [] => return Some(bytes),
            [b'_', next @ ..] => rest = next,
            _ => return None,
        }
    }
    let half = [b"lo16", b"hi16"].iter().position(|half| rest == *half)?;
    (bytes.len <= DWORD).then_some(Bytes { offset: bytes.offset + 2 * half as u16, len: 2 })
}

/// The bytes that a subregister index such as `sub1_sub2` or `hi16` picks. TableGen names those that it
/// composes by their halves, as in `lo16_hi16_sub1_lo16_sub1_hi16`.
pub(super) fn subregister(name: &str) -> Option<Bytes> {
    let ends = name.match_indices("16_").map(|(at, _)| at + 2);
    let ends = ends.filter(|&end| name[..end].ends_with("lo16") || name[..end].ends_with("hi16"));
    let mut start = 0;
    let mut parts = (ends.chain([name.len()]))
        .map(|end| numbered_bytes(&name[std::mem::replace(&mut start, end + 1)..end], "sub", 32));
    let first = parts.next()??;
    parts.try_fold(first, |all, next| {
        next.filter(|next| next.offset == all.end()).map(|next| Bytes { len: all.len + next.len, ..all })
    })
}

fn decimal(digits: &[u8]) -> u16 {
    digits.iter().fold(0, |number, digit| number * 10 + u16::from(digit - b'0'))
}

/// TableGen names the classes that it derives by their parents, as in
/// `vreg_64_with_sub0_in_vgpr_32_lo128`. Each parent's limit is applied to the whole register.
pub(super) fn class(name: &str) -> Option<RegisterClass> {
    let words = || name.split('_');
    let has = |wanted: &str| words().any(|word| word == wanted);
    let file = match words().next()? {
        "sreg" | "sgpr" | "ccr" | "gfx" => File::Scalar,
        "vreg" | "vgpr" | "av" => File::Vector,
        "areg" | "agpr" => File::Accumulator,
        _ => return None,
    };
    let bits = words().find_map(|word| word.strip_prefix("lo").unwrap_or(word).parse::<u16>().ok())?;
    if !(bits == 16 || bits % 32 == 0 && (32..=1024).contains(&bits)) || has("ttmp") {
        return None;
    }
    let registers = match file {
        // The target of a tail call must outlive the restoring of callee-saved registers.
        File::Scalar if has("gfx") => 36..64,
        File::Scalar if has("ccr") => 0..30,
        File::Scalar => 0..VCC,
        _ if has("lo128") => 0..128,
        File::Vector if !has("lo256") => 0..VGPRS,
        _ => 0..LOW_VGPRS,
    };
    let has_vcc = file == File::Scalar && !has("sgpr") && bits <= 64;
    Some(RegisterClass { file, bytes: bits / 8, registers, has_vcc, even: has("align2") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tuples_print_as_they_were_named() {
        for name in [
            "sgpr0",
            "sgpr4_sgpr5_sgpr6",
            "vgpr255",
            "vgpr1023",
            "vgpr3_hi16",
            "agpr2_lo16",
            "vcc",
            "vcc_lo",
            "vcc_hi",
        ] {
            let tuple = physical(name).and_then(Physical::tuple).unwrap();
            assert_eq!(tuple.to_string(), format!("${name}"));
        }
    }

    #[test]
    fn names_that_llvm_lacks_are_refused() {
        for name in ["", "sgpr", "sgpr106", "vgpr0_vgpr2", "vgpr0_", "vgpr0_vgpr1_lo16", "vgpr99999", "eax"] {
            assert_eq!(physical(name), None, "{name}");
        }
    }

    #[test]
    fn subregisters_are_byte_ranges() {
        assert_eq!(subregister("sub2_sub3"), Some(Bytes { offset: 8, len: 8 }));
        assert_eq!(subregister("hi16"), Some(Bytes { offset: 2, len: 2 }));
        assert_eq!(subregister("sub1_hi16"), Some(Bytes { offset: 6, len: 2 }));
        assert_eq!(subregister("sub15_sub16_sub17"), Some(Bytes { offset: 60, len: 12 }));
        assert_eq!(subregister("lo16_hi16_sub1_lo16_sub1_hi16"), Some(Bytes { offset: 0, len: 8 }));
        assert_eq!(subregister("sub16_lo16_sub16_hi16"), Some(Bytes { offset: 64, len: 4 }));
        assert_eq!(subregister("lo16_sub1_lo16"), None);
    }

    #[test]
    fn derived_classes_keep_each_parents_limit() {
        let found = class("vreg_64_align2_with_sub0_in_vgpr_32_lo128").unwrap();
        assert_eq!((found.bytes, found.registers, found.even), (8, 0..128, true));
        assert!(class("sreg_32_xexec_hi_and_sreg_32_xm0").unwrap().has_vcc);
        assert!(!class("sreg_64_with_sub0_in_sgpr_32").unwrap().has_vcc);
    }
}
