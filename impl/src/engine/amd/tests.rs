//! Small kernels, each run on the reference and on the engine. The expected values follow AMD's ISA guides.

mod matrices;
mod transfers;
mod values;

use std::borrow::Cow;

use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::object::{Argument, ArgumentKind, CodeObject, Kernel};
use wavecheck_amd::target::Target;
use wavecheck_launch::{Given, Launch, Order, Register, Site};

use crate::asm::assemble;
use crate::engine::{Code, Device, EngineKind, Observer, Settings};

const RDNA3: &str = "gfx1100";
const CDNA3: &str = "gfx942";

/// What `v1` holds at the end in each lane of the first wave, or the code of the fault.
type Outcome = Result<Vec<Option<u32>>, &'static str>;

/// `|` parts the instructions. `v0` is the work item's number, and `s[4:5]` points to 64 words that count from
/// 100. There are 256 bytes of LDS and 16 of scratch.
fn run(target: &str, text: &str, waves: u32, order: Order) -> Outcome {
    let load = if target.starts_with("gfx1") { "s_load_b64" } else { "s_load_dwordx2" };
    let source =
        format!("{load} s[4:5], s[0:1], 0 | s_waitcnt lgkmcnt(0) | {text} | s_endpgm").replace(" | ", "\n");
    let target = Target::all().find(|it| it.name() == target).unwrap();
    let wave = target.default_wave_size();
    let arguments = vec![Argument { offset: 0, size: 8, kind: ArgumentKind::Buffer, type_name: None }];
    let kernel = Kernel {
        arguments,
        max_group: 256,
        ..Kernel::bare(Descriptor::new(target, wave, [16, 24, 0], 256, 16))
    };
    let object = CodeObject::of_code(target, assemble(target, wave, &source).expect(text), kernel);

    let [reference, engine] = [EngineKind::Reference, EngineKind::Fast].map(|engine| {
        let (mut device, mut registers) = (Device::default(), Vec::new());
        let module = device.load(Code::Amd(Cow::Borrowed(&object)));
        let buffer = device.allocate("the buffer", 256).unwrap();
        device.write(buffer, &Vec::from_iter((100..164).flat_map(u32::to_le_bytes))).unwrap();
        let group = [waves * wave.lanes() as u32, 1, 1];
        let launch = Launch { order, ..Launch::new(group, group, vec![Given::address(buffer)]) };
        let mut look = |site: Site, all: Vec<Register>| registers.extend((site.wave == 0).then_some(all));
        let settings = Settings { engine, observer: Some(Observer::Turns(&mut look)), ..Settings::default() };
        let steps = device.launch_with(device.kernel(module, "").unwrap(), &launch, settings);
        (steps, device.read(buffer, 256).unwrap(), registers)
    });
    assert!(reference == engine, "the engine departs from the reference on {text}");
    let (steps, _, mut registers) = reference;
    steps.map_err(|stop| stop.cause.code())?;
    let v1 = registers.pop().unwrap().into_iter().find(|it| it.name == "v1").unwrap();
    Ok(v1.values.iter().map(|value| value.defined().map(|bits| bits as u32)).collect())
}

type Case = (&'static str, &'static str, fn(u32) -> Option<u32>);

fn check(cases: &[Case]) {
    for &(target, text, expected) in cases {
        let found = run(target, text, 1, Order::Ascending).expect(text);
        assert_eq!(found, Vec::from_iter((0..found.len() as u32).map(expected)), "{text}");
    }
}

#[test]
fn arithmetic_and_its_modifiers() {
    check(&[
        (RDNA3, "v_cmpx_gt_u32 2, v0 | v_add_nc_u32 v1, 5, v0", |lane| (lane < 2).then_some(lane + 5)),
        (CDNA3, "v_cmpx_gt_u32 vcc, 2, v0 | v_mov_b32 v1, vcc_lo", |lane| (lane < 2).then_some(3)),
        (CDNA3, "v_cmp_lt_u32 vcc, 40, v0 | v_addc_co_u32 v1, vcc, 0, v0, vcc", |lane| {
            Some(lane + u32::from(lane > 40))
        }),
        (RDNA3, "s_and_saveexec_b32 s6, 6 | v_mov_b32 v1, s6", |lane| {
            matches!(lane, 1 | 2).then_some(u32::MAX)
        }),
        (RDNA3, "v_mov_b32 v2, 9 | v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v1, v2", |_| Some(9)),
        (RDNA3, "v_pk_add_u16 v1, v0, v0 op_sel_hi:[0,1]", |lane| Some(lane << 16 | (2 * lane))),
        (RDNA3, "v_lshlrev_b32 v2, 16, v0 | v_alignbit_b32 v1, 0, -1, v2.h", |lane| Some(u32::MAX >> lane)),
        (RDNA3, "v_add_f32_e64 v1, -4.0, 0.5 clamp", |_| Some(0)),
        (RDNA3, "s_denorm_mode 0 | v_mul_f32 v1, 1.0, v0", |_| Some(0)),
        (RDNA3, "v_and_b32 v1, v2, v0", |lane| (lane == 0).then_some(0)),
        (CDNA3, "v_mov_b32_sdwa v1, v0 dst_sel:BYTE_2 dst_unused:UNUSED_PAD src0_sel:BYTE_0", |lane| {
            Some(lane << 16)
        }),
        (RDNA3, "v_mov_b32 v4, 7 | s_mov_b32 m0, 2 | v_movrels_b32 v1, v2", |_| Some(7)),
        (CDNA3, "s_set_gpr_idx_on 1, gpr_idx(DST) | v_mov_b32 v0, 7 | s_set_gpr_idx_off", |_| Some(7)),
        (RDNA3, "s_mov_b32 s7, 7 | s_mov_b32 m0, 1 | s_movrels_b32 s8, s6 | v_mov_b32 v1, s8", |_| Some(7)),
    ]);
}

#[test]
fn lanes_reach_each_other() {
    check(&[
        (CDNA3, "v_mov_b32 v1, v0 | v_mov_b32_dpp v1, v1 wave_shr:1", |lane| Some(lane.saturating_sub(1))),
        (CDNA3, "v_mov_b32_dpp v1, v0 row_bcast:31 row_mask:0x8", |lane| (lane >= 48).then_some(31)),
        (RDNA3, "v_mov_b32_dpp v1, v0 row_shl:3", |lane| (lane % 16 < 13).then_some(lane + 3)),
        (RDNA3, "v_permlanex16_b32 v1, v0, 0, -1", |lane| Some(((lane & 16) ^ 16) + lane / 8 % 2 * 15)),
        (CDNA3, "v_mbcnt_lo_u32_b32 v1, -1, 0 | v_mbcnt_hi_u32_b32 v1, -1, v1", Some),
        (RDNA3, "s_mov_b32 exec_lo, 8 | v_readfirstlane_b32 s6, v0 | v_writelane_b32 v1, s6, 1", |lane| {
            (lane == 1).then_some(3)
        }),
        (CDNA3, "v_lshlrev_b32 v2, 2, v0 | ds_bpermute_b32 v1, v2, v0 offset:4", |lane| {
            Some((lane + 1) % 64)
        }),
        (CDNA3, "v_lshlrev_b32 v2, 2, v0 | ds_permute_b32 v1, v2, v0 offset:4", |lane| {
            Some((lane + 63) % 64)
        }),
        // Each of the 4 products is 1 times the column's number.
        (
            CDNA3,
            "v_mov_b32 v6, 1.0 | v_and_b32 v7, 15, v0 | v_cvt_f32_u32 v7, v7 | v_mfma_f32_16x16x4_f32 v[0:3], v6, v7, 1.0",
            |lane| Some(((lane % 16 * 4 + 1) as f32).to_bits()),
        ),
    ]);
}

#[test]
fn memory() {
    check(&[
        (RDNA3, "v_lshlrev_b32 v2, 2, v0 | global_load_b32 v1, v2, s[4:5] offset:4", |lane| Some(101 + lane)),
        (RDNA3, "global_load_u8 v1, v0, s[4:5]", |lane| Some(if lane % 4 == 0 { 100 + lane / 4 } else { 0 })),
        (RDNA3, "v_mov_b32 v2, 0 | global_atomic_add_u32 v1, v2, v0, s[4:5] glc", |lane| {
            Some(100 + (0..lane).sum::<u32>())
        }),
        (RDNA3, "v_mov_b32 v2, -2 | ds_store_b8 v0, v2 | ds_load_i8 v1, v0", |_| Some(0xffff_fffe)),
        (RDNA3, "ds_load_b32 v1, v0", |_| None),
        (RDNA3, "scratch_store_b32 off, v0, off offset:8 | scratch_load_b32 v1, off, off offset:8", Some),
        (
            RDNA3,
            "s_mov_b32 s6, 8 | s_mov_b32 s7, 0x30020000 | v_lshlrev_b32 v2, 2, v0 | buffer_load_b32 v1, v2, s[4:7], 0 offen",
            |lane| Some(if lane < 2 { 100 + lane } else { 0 }),
        ),
        (
            RDNA3,
            "s_load_b64 s[6:7], s[4:5], 252 | s_waitcnt lgkmcnt(0) | v_mov_b32 v1, s7 | v_writelane_b32 v1, s6, 0",
            |lane| (lane == 0).then_some(163),
        ),
    ]);
}

#[test]
fn where_stores_overlap_the_last_lane_wins() {
    let text = "v_lshlrev_b32 v4, 2, v0 | v_mov_b32 v2, 2 | v_mov_b32 v3, 3 | global_store_b64 v4, v[2:3], s[4:5] \
        | global_load_b32 v1, v4, s[4:5]";
    for (order, expected) in [(Order::Ascending, 2), (Order::Descending, 3)] {
        assert_eq!(run(RDNA3, text, 1, order).unwrap()[1], Some(expected));
    }
}

#[test]
fn faults() {
    let load = "global_load_b32 v1, v0, s[4:5]";
    let in_lane_0 = format!("s_mov_b32 exec_lo, 1 | {load} | s_mov_b32 exec_lo, 2");
    for (text, expected) in [
        ("global_store_b32 v0, v1, s[4:5]", Some("undefined-store")),
        ("ds_store_b32 v1, v0", Some("undefined-address")),
        ("s_cbranch_scc1 0", Some("undefined-branch")),
        ("v_cmpx_eq_u32 v0, v1", Some("undefined-branch")),
        ("global_load_b32 v1, v0, s[4:5] offset:-4", Some("out-of-bounds")),
        ("ds_load_b32 v1, v0 offset:253", Some("out-of-bounds")),
        ("scratch_load_b32 v1, off, off offset:13", Some("out-of-bounds")),
        ("global_store_b8 v0, v0, s[0:1]", Some("read-only")),
        (&format!("{load} | v_mov_b32 v2, v1"), Some("missing-wait")),
        (&format!("{load} | s_waitcnt vmcnt(1) | v_mov_b32 v1, 0"), Some("missing-wait")),
        (&format!("{load} | global_load_b32 v2, v0, s[4:5] | s_waitcnt vmcnt(1) | v_mov_b32 v3, v1"), None),
        (&format!("{load} | ds_load_b32 v1, v0"), Some("missing-wait")),
        (&format!("s_mov_b32 exec_lo, 1 | {load} | s_mov_b32 exec_lo, 2 | v_mov_b32 v1, 0"), None),
        (&format!("{in_lane_0} | v_readlane_b32 s6, v1, 0"), Some("missing-wait")),
        (&format!("{in_lane_0} | v_mov_b32_dpp v2, v1 row_shr:1 fi:1"), Some("missing-wait")),
        (&format!("{in_lane_0} | v_readlane_b32 s6, v1, 1 | v_readfirstlane_b32 s6, v1"), None),
        (&format!("{in_lane_0} | v_writelane_b32 v1, 0, 1 | ds_bpermute_b32 v1, v0, v1"), None),
        (
            "s_load_b32 s6, s[4:5], 0 | s_load_b32 s7, s[4:5], 0 | s_waitcnt lgkmcnt(1) | s_mov_b32 s8, s6",
            Some("missing-wait"),
        ),
        ("s_load_b32 s7, s[4:5], 0 | s_mov_b32 m0, 1 | s_movreld_b32 s6, 0", Some("missing-wait")),
        ("ds_store_b8 v0, v0 | ds_load_u8 v1, v0 offset:32", Some("missing-barrier")),
        ("ds_store_b8 v0, v0 | s_barrier | ds_load_u8 v1, v0 offset:32", None),
        ("s_mov_b32 m0, 24 | v_movreld_b32 v0, 0", Some("no-such-register")),
        ("s_branch 5", Some("no-instruction")),
        ("s_trap 2", Some("trap")),
        ("s_setreg_imm32_b32 hwreg(1, 12, 1), 1", Some("unsupported")),
    ] {
        assert_eq!(run(RDNA3, text, 2, Order::Ascending).err(), expected, "{text}");
    }
}
