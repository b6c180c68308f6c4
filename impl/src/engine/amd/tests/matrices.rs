//! Matrix products whose results show a layout or a modifier. `scripts/matrix-layouts` tries every instruction.

use super::*;

const CDNA4: &str = "gfx950";

fn float(value: u32) -> Option<u32> {
    Some((value as f32).to_bits())
}

/// Gives each of these registers the same value.
fn all(registers: std::ops::Range<u32>, value: &str) -> String {
    Vec::from_iter(registers.map(|n| format!("v_mov_b32 v{n}, {value}"))).join(" | ")
}

fn result(target: &str, text: &str) -> Vec<Option<u32>> {
    run(target, text, 1, Order::Ascending).expect(text)
}

#[test]
fn blocks_share_their_factors() {
    // `v1` is row 1 of each block, and a lane's own number is its element of A.
    let product = "v_cvt_f32_u32 v6, v0 | v_mov_b32 v7, 1.0 | v_mfma_f32_4x4x1_16b_f32 v[0:3]";
    type ByLane = fn(u32) -> u32;
    let cases: [(&str, ByLane); 4] = [
        ("v6, v7, 0", |lane| lane / 4 * 4 + 1),
        ("v6, v7, 0 cbsz:2 abid:3", |lane| lane / 16 * 16 + 13),
        ("v7, v6, 0 blgp:3", |lane| (lane + 16) % 64),
        ("v7, v6, 0 blgp:6", |lane| lane % 16 + 32),
    ];
    for (operands, expected) in cases {
        let found = result(CDNA3, &format!("{product}, {operands}"));
        assert_eq!(found, Vec::from_iter((0..64).map(|lane| float(expected(lane)))), "{operands}");
    }
    let illegal = format!("{product}, v6, v7, 0 cbsz:1 abid:2");
    assert_eq!(run(CDNA3, &illegal, 1, Order::Ascending), Err("unsupported"));
}

#[test]
fn the_target_says_what_fp8_is() {
    let text = format!("{} | v_mfma_f32_16x16x32_fp8_bf8 v[0:3], v[4:5], v[4:5], 0", all(4..6, "0x40404040"));
    assert_eq!([CDNA3, CDNA4].map(|target| result(target, &text)[0]), [32, 128].map(float));
}

#[test]
fn denormal_halves_are_flushed_only_on_cdna2() {
    for (target, name, expected) in [("gfx90a", "4x4x4f16", 0), (CDNA3, "4x4x4_16b_f16", 0x3400_0000)] {
        let text = format!(
            "{} | {} | v_mfma_f32_{name} v[0:3], v[4:5], v[6:7], 0",
            all(4..6, "1"),
            all(6..8, "0x3c00")
        );
        assert_eq!(result(target, &text)[0], Some(expected), "{target}");
    }
}

#[test]
fn each_block_of_32_has_its_own_scale() {
    // All elements are 1, in fp4. Byte 1 of the scales of B is 2 to the power of the block's number.
    let text = format!(
        "{} | v_mov_b32 v8, 127 | v_lshrrev_b32 v9, 4, v0 | v_add_lshl_u32 v9, v9, v8, 8 \
         | v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:7], v[4:7], 0, v8, v9 op_sel:[0,1,0] op_sel_hi:[0,0,0] cbsz:4 blgp:4",
        all(4..8, "0x22222222")
    );
    assert_eq!(result(CDNA4, &text), [float(32 * 15); 64]);
}

#[test]
fn six_bits_may_lie_in_two_registers() {
    // Element 5 of each lane is 7.5 in fp6: the bits 30 to 35.
    let text = format!(
        "{} | v_mov_b32 v4, 0xc0000000 | v_mov_b32 v5, 7 | v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[4:9], v[4:9], 0 cbsz:2 blgp:2",
        all(6..10, "0")
    );
    assert_eq!(result(CDNA4, &text), [float(225); 64]);
}

#[test]
fn indexes_pick_two_of_four() {
    // Every four elements of B are 1, 2, 4 and 8. The first set of indexes has 0 and 1, and the second 2 and 3.
    let factors = [all(0..4, "0"), all(4..6, "0x01010101"), all(8..12, "0x08040201")].join(" | ");
    for (modifiers, expected) in [("", 3), ("abid:1", 12), ("cbsz:1 abid:1", 3)] {
        let text = format!(
            "{factors} | v_mov_b32 v6, 0xeeee4444 | v_smfmac_i32_16x16x64_i8 v[0:3], v[4:5], v[8:11], v6 {modifiers}"
        );
        assert_eq!(result(CDNA3, &text), [Some(16 * expected); 64], "{modifiers}");
    }
}

#[test]
fn both_halves_of_a_wave_must_hold_the_same_factors() {
    for (second_half, expected) in [("1", Some(2)), ("3", None)] {
        let text = format!(
            "{} | s_mov_b32 exec_lo, 0xffff0000 | v_mov_b32 v9, {second_half} | s_mov_b32 exec_lo, -1 \
             | v_wmma_i32_16x16x16_iu4 v[0:7], v[8:9], v[8:9], 0",
            all(8..10, "1")
        );
        assert_eq!(result(RDNA3, &text), [expected; 32]);
    }
}

#[test]
fn the_last_four_of_eight_registers_have_the_upper_half_of_k() {
    // B is 1 in its last four registers. A is 0x44, which also serves as its indexes, in one half of the wave.
    let (zeros, a, b) = (all(0..12, "0"), all(4..8, "0x44444444"), all(12..16, "0x01010101"));
    for (other_half, expected) in [("exec_hi", 0), ("exec_lo", 32 * 0x44)] {
        let text = format!(
            "{zeros} | {b} | s_mov_b32 {other_half}, 0 | {a} | v_smfmac_i32_16x16x128_i8 v[0:3], v[4:7], v[8:15], v4"
        );
        assert_eq!(result(CDNA4, &text), [Some(expected); 64]);
    }
}
