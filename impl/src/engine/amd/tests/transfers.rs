//! The rarer memory instructions.

use super::*;

const VEGA: &str = "gfx900";
const CDNA4: &str = "gfx950";
const RDNA4: &str = "gfx1201";

/// `v2` is four times the work item's number, and `s[4:7]` describes the first 16 words as a raw buffer.
fn with_buffer(text: &str) -> String {
    format!(
        "v_lshlrev_b32 v2, 2, v0 | s_mov_b32 s6, 64 | s_mov_b32 s7, 0x30020000 | s_mov_b32 m0, 0 | {text}"
    )
}

type Expected = fn(u32) -> u32;

fn check_all(cases: &[(&str, &str, Expected)]) {
    for &(target, text, expected) in cases {
        let text = text.replace("WAIT", "s_waitcnt vmcnt(0) lgkmcnt(0)");
        let found = run(target, &with_buffer(&text), 1, Order::Ascending).expect(&text);
        assert_eq!(found, Vec::from_iter((0..found.len() as u32).map(|lane| Some(expected(lane)))), "{text}");
    }
}

#[test]
fn loads_into_lds() {
    check_all(&[
        (CDNA3, "global_load_lds_dword v2, s[4:5] | WAIT | ds_read_b32 v1, v2", |lane| 100 + lane),
        (VEGA, "global_load_ubyte v0, s[4:5] lds | WAIT | ds_read_b32 v1, v2", |lane| {
            if lane % 4 == 0 { 100 + lane / 4 } else { 0 }
        }),
        (CDNA3, "global_load_lds_sbyte v2, s[4:5] | WAIT | ds_read_b32 v1, v2", |lane| {
            (100 + lane) as i8 as u32
        }),
        (CDNA3, "buffer_load_dword v2, s[4:7], 0 offen lds | WAIT | ds_read_b32 v1, v2", |lane| {
            if lane < 16 { 100 + lane } else { 0 }
        }),
        // The offset moves both addresses, and each lane has 16 bytes although it loads 12.
        (
            CDNA4,
            "s_mov_b64 exec, 3 | s_mov_b32 m0, 32 | global_load_lds_dwordx3 v2, s[4:5] offset:8 | WAIT \
             | s_mov_b64 exec, -1 | v_mov_b32 v3, 0 | ds_read_b32 v1, v3 offset:64",
            |_| 105,
        ),
        (
            CDNA3,
            "scratch_store_dword off, v0, off | scratch_load_lds_dword off, off | WAIT | ds_read_b32 v1, v2",
            |lane| lane,
        ),
    ]);
}

#[test]
fn lds_is_unusable_until_its_load_was_waited_for() {
    // The first wave loads 32 words. Then all read one.
    let load =
        "v_cmpx_gt_u32 vcc, 32, v0 | global_load_lds_dword v2, s[4:5] | s_mov_b64 exec, -1 | v_mov_b32 v3, 0";
    for (between, waves, expected) in [
        ("s_nop 0", 1, Some("missing-wait")),
        ("s_waitcnt vmcnt(1)", 1, Some("missing-wait")),
        ("global_load_dword v4, v3, s[4:5] | s_waitcnt vmcnt(1)", 1, None),
        ("ds_write_b32 v3, v3 | s_waitcnt vmcnt(0)", 1, Some("missing-wait")),
        ("s_waitcnt vmcnt(0) | s_barrier", 2, None),
        ("s_waitcnt vmcnt(0)", 2, Some("missing-barrier")),
        ("s_barrier | s_waitcnt vmcnt(0)", 2, Some("missing-barrier")),
    ] {
        let text = with_buffer(&format!("{load} | {between} | ds_read_b32 v1, v3"));
        assert_eq!(run(CDNA3, &text, waves, Order::Ascending).err(), expected, "{between}");
    }
}

#[test]
fn transposed_loads() {
    // Lane n reads the words n / 2 * 2 and the next, and word w holds 2w and 2w + 1.
    let halves = "v_mul_u32_u24 v3, 0x20002, v0 | v_add_u32 v3, 0x10000, v3 | ds_write_b32 v2, v3 \
        | v_and_b32 v2, -8, v2 | ds_read_b64_tr_b16 v[0:1], v2";
    check_all(&[
        (CDNA4, halves, |lane| {
            let row = |n: u32| (lane / 16 * 16 + 4 * n + lane % 16 / 4) / 2 * 4 + lane % 4;
            row(2) | row(3) << 16
        }),
        // Only the first byte of each word is not zero, so only the columns 0 and 4 have any.
        (RDNA4, "global_load_tr_b64 v[0:1], v2, s[4:5]", |lane| {
            let first = 100 + lane / 16 * 16 + 8 + lane % 16 / 8 * 4 + lane % 8 / 4;
            if lane % 4 == 0 { first * 0x0101_0101 + 0x0302_0100 } else { 0 }
        }),
    ]);
    let partly = run(
        CDNA4,
        &with_buffer(&halves.replace("ds_read", "s_mov_b64 exec, 1 | ds_read")),
        1,
        Order::Ascending,
    );
    assert_eq!(partly.unwrap()[0], None);
}

#[test]
fn typed_buffers() {
    check_all(&[
        (RDNA3, "tbuffer_load_format_xy v[0:1], off, s[4:7], 0 format:[BUF_FMT_32_32_UINT]", |_| 101),
        (RDNA3, "tbuffer_load_format_x v1, off, s[4:7], 8", |_| 0.4_f32.to_bits()),
        (RDNA3, "tbuffer_load_format_xy v[0:1], off, s[4:7], 0 format:[BUF_FMT_32_32_UINT] offset:60", |_| 0),
        // 32_32_UINT, with Y and then the constant 1 chosen.
        (VEGA, "s_mov_b32 s7, 0x5c00d | buffer_load_format_d16_xy v1, off, s[4:7], 0", |_| 1 << 16 | 101),
        (
            RDNA3,
            "v_mov_b32 v3, 1.0 | v_mov_b32 v4, -2.0 | tbuffer_store_format_xy v[3:4], off, s[4:7], 0 \
             format:[BUF_FMT_16_16_FLOAT] | buffer_load_b32 v1, off, s[4:7], 0",
            |_| 0xc000_3c00,
        ),
    ]);
}

#[test]
fn scalar_accesses() {
    check_all(&[
        (RDNA3, "s_buffer_load_b64 s[8:9], s[4:7], 56 | WAIT | v_mov_b32 v1, s9", |_| 115),
        (RDNA3, "s_buffer_load_b64 s[8:9], s[4:7], 60 | WAIT | v_mov_b32 v1, s9", |_| 0),
        (RDNA4, "s_buffer_load_i8 s8, s[4:7], 0 | WAIT | v_mov_b32 v1, s8", |_| 100),
        (
            CDNA3,
            "s_store_dword s6, s[4:5], 4 | s_dcache_wb | WAIT | global_load_dword v1, v2, s[4:5]",
            |lane| {
                if lane == 1 { 64 } else { 100 + lane }
            },
        ),
        (
            CDNA3,
            "s_atomic_add s6, s[4:5], 0 | s_mov_b32 s8, -1 | s_atomic_inc s8, s[4:5], 0 glc | WAIT | v_mov_b32 v1, s8",
            |_| 164,
        ),
        (VEGA, "s_mov_b32 s8, 1 | s_scratch_load_dword s9, s[4:5], s8 | WAIT | v_mov_b32 v1, s9", |_| 116),
    ]);
}

#[test]
fn other_accesses_to_lds() {
    check_all(&[
        // The descriptor has a stride of 4, and adds the lane's number to the index.
        (
            VEGA,
            "ds_write_b32 v2, v0 | WAIT | s_mov_b64 s[8:9], s[4:5] | s_or_b32 s5, s5, 0x40000 | s_mov_b32 s7, 0x800000 \
             | buffer_store_lds_dword s[4:7], 0 lds | global_load_dword v1, v2, s[8:9]",
            |lane| lane,
        ),
        (CDNA3, "ds_write_addtid_b32 v0 | ds_read_b32 v1, v2", |lane| lane),
        (RDNA3, "global_load_addtid_b32 v1, s[4:5] offset:8", |lane| 102 + lane),
        (RDNA3, "ds_store_b32 v2, v0 | ds_append v3 offset:12 | ds_consume v1 offset:12", |_| 35),
        (
            RDNA3,
            "ds_store_2addr_b32 v2, v0, v2 offset1:32 | ds_storexchg_2addr_rtn_b32 v[0:1], v2, v2, v0 offset1:32",
            |lane| 4 * lane,
        ),
        (
            VEGA,
            "ds_write_b32 v2, v0 | s_mov_b64 exec, 1 | ds_add_src2_u32 v2 offset:5 | s_mov_b64 exec, -1 | ds_read_b32 v1, v2",
            |lane| if lane == 0 { 5 } else { lane },
        ),
        (
            RDNA4,
            "s_mov_b32 exec_lo, 0xffff0000 | v_mov_b32 v3, 64 | s_mov_b32 exec_lo, 0xffff | v_mov_b32 v3, 80 \
             | ds_bpermute_fi_b32 v1, v3, v0 | WAIT | s_mov_b32 exec_lo, 0xffff0000 | v_mov_b32 v1, 20",
            |_| 20,
        ),
    ]);
}

#[test]
fn atomics_on_floats_and_halves() {
    let after = |old: u32, data: [u32; 2], instruction: &str| {
        let text = format!(
            "v_mov_b32 v3, {old} | ds_write_b32 v2, v3 | v_mov_b32 v3, {} | v_mov_b32 v4, {} | {instruction} | ds_read_b32 v1, v2",
            data[0], data[1]
        );
        run(CDNA3, &with_buffer(&text), 1, Order::Ascending).unwrap()[0].unwrap()
    };
    for (old, data, instruction, expected) in [
        (0x3f80_4000, [0x3f80_bf80, 0], "ds_pk_add_bf16 v2, v3", 0x4000_3f80),
        (0x8000_0000, [0, 7], "ds_cmpst_f32 v2, v3, v4", 7),
        (0x7fc0_0000, [0x7fc0_0000, 7], "ds_cmpst_f32 v2, v3, v4", 0x7fc0_0000),
        (0x7f80_0001, [0x7fc0_0002, 0], "ds_add_f32 v2, v3", 0x7fc0_0001),
        (0x7fc0_0001, [0x7f80_0002, 0], "ds_max_f32 v2, v3", 0x7fc0_0002),
        (1, [2, 0], "ds_add_f32 v2, v3", 3),
        (1, [2, 0], "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0 | ds_add_f32 v2, v3", 0),
        (5, [3, 10], "ds_wrap_rtn_b32 v5, v2, v3, v4", 2),
        (2, [3, 10], "ds_wrap_rtn_b32 v5, v2, v3, v4", 12),
    ] {
        assert_eq!(after(old, data, instruction), expected, "{instruction}");
    }
}

#[test]
fn early_atomic_sums_in_global_memory_flush_denormals() {
    let text = "global_atomic_add_f32 v2, v0, s[4:5] | global_load_dword v1, v2, s[4:5]";
    check_all(&[("gfx90a", text, |_| 0), (CDNA3, text, |lane| 100 + 2 * lane)]);
}
