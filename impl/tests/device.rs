//! What lasts on a device from launch to launch, and waves that wait for each other.

use std::borrow::Cow;

use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::object::{Argument, ArgumentKind, CodeObject, Kernel};
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::engine::{Code, Device, DeviceError, EngineKind, KernelId, Settings};
use wavecheck_launch::{Given, Launch, Order, Stop};
use wavecheck_xe as xe;

/// `body` finds the address of its one buffer in `s[2:3]`, its workgroup in `s15`, its wave in `s4`, 0 in `v1`
/// and 1 in `v2`. Only lane 0 is active.
fn amd_object(body: &str) -> CodeObject {
    let text = format!(
        "s_load_b64 s[2:3], s[0:1], 0
         v_readfirstlane_b32 s4, v0
         s_lshr_b32 s4, s4, 5
         s_mov_b32 exec_lo, 1
         v_mov_b32 v1, 0
         v_mov_b32 v2, 1
         s_waitcnt lgkmcnt(0)
         {body}
         s_endpgm"
    );
    let code = wavecheck_impl::asm::assemble(Target::GFX1100, WaveSize::W32, &text).unwrap();
    let kernel = Kernel {
        name: "k".to_owned(),
        arguments: vec![Argument { offset: 0, size: 8, kind: ArgumentKind::Buffer, type_name: None }],
        ..Kernel::bare(Descriptor::new(Target::GFX1100, WaveSize::W32, [16, 8, 0], 16, 0))
    };
    CodeObject::of_code(Target::GFX1100, code, kernel)
}

fn amd(body: &str) -> Code<'static> {
    Code::Amd(Cow::Owned(amd_object(body)))
}

fn loaded(code: Code) -> (Device, KernelId, u64) {
    let mut device = Device::default();
    let module = device.load(code);
    let (kernel, buffer) = (device.kernel(module, "k").unwrap(), device.allocate("the buffer", 8).unwrap());
    (device, kernel, buffer)
}

fn launch(groups: u32, items: u32, buffer: u64) -> Launch {
    Launch::new([groups * items, 1, 1], [items, 1, 1], vec![Given::address(buffer)])
}

fn words(device: &Device, address: u64) -> [u32; 2] {
    let bytes = device.read(address, 8).unwrap();
    [0, 1].map(|n| u32::from_le_bytes(bytes.as_chunks().0[n]))
}

/// The buffer's two words or the code of the stop, which must be the same however the launch is run.
fn outcome(code: &Code, groups: u32, items: u32) -> Result<[u32; 2], &'static str> {
    let ways = [
        (EngineKind::Fast, 1, Order::Ascending),
        (EngineKind::Fast, 1, Order::Descending),
        (EngineKind::Fast, 3, Order::Ascending),
        (EngineKind::Reference, 3, Order::Ascending),
    ];
    let outcomes = ways.map(|(engine, jobs, order)| {
        let (mut device, kernel, buffer) = loaded(code.clone());
        // Intel's kernel polls with a plain load.
        let allows_races = matches!(code, Code::Xe(_));
        let launch =
            Launch { jobs, order, allows_races, step_limit: 5_000_000, ..launch(groups, items, buffer) };
        let steps = device.launch_with(kernel, &launch, Settings { engine, ..Settings::default() });
        steps.map(|_| words(&device, buffer)).map_err(|stop| stop.cause.code())
    });
    assert_eq!(outcomes, [outcomes[0]; 4]);
    outcomes[0]
}

const ARRIVE: &str = "global_atomic_add_u32 v1, v2, s[2:3]";

/// Waits until the first word is `count`, doing `meanwhile` on each round, and then counts in the second.
fn wait_for(count: u32, meanwhile: &str) -> String {
    format!(
        "s_mov_b32 s6, 0
         again:
         {meanwhile}
         global_load_b32 v3, v1, s[2:3] glc
         s_waitcnt vmcnt(0)
         v_cmp_eq_u32 vcc_lo, {count}, v3
         s_cbranch_vccz again
         global_atomic_add_u32 v1, v2, s[2:3] offset:4"
    )
}

#[test]
fn memory_lasts_across_launches_until_it_is_freed() {
    let (mut device, kernel, buffer) = loaded(amd(ARRIVE));
    device.write(buffer, &[10]).unwrap();
    (0..300).for_each(|_| _ = device.launch(kernel, &launch(1, 1, buffer)).unwrap());
    assert_eq!(words(&device, buffer), [310, 0]);
    assert!(
        matches!(device.read(buffer + 1, 8), Err(DeviceError::Access(cause)) if cause.code() == "out-of-bounds")
    );
    assert!(matches!(device.free(buffer + 4), Err(DeviceError::BadFree(_))));
    assert_eq!(device.allocate("too much", 1 << 40), Err(DeviceError::OutOfMemory(1 << 40)));

    device.free(buffer).unwrap();
    assert_ne!(device.allocate("another", 8).unwrap(), buffer);
    let Stop { cause, lane, .. } = device.launch(kernel, &launch(1, 1, buffer)).unwrap_err();
    assert_eq!((cause.code(), cause.is_fault(), lane), ("use-after-free", true, Some(0)));
    assert!(cause.to_string().contains("byte 0 of the buffer"));
    assert!(
        matches!(device.write(buffer, &[0]), Err(DeviceError::Access(cause)) if cause.code() == "use-after-free")
    );
    assert!(matches!(device.free(buffer), Err(DeviceError::BadFree(_))));
}

#[test]
fn globals_last_until_their_code_is_unloaded() {
    // The variable lies at offset 256 of the image, and `s_getpc_b64` gives offset 36.
    let mut object = amd_object("s_getpc_b64 s[2:3]\n global_atomic_add_u32 v1, v2, s[2:3] offset:220");
    object.image.resize(256, 0);
    object.image.extend(5_u64.to_le_bytes());
    (object.writable, object.variables) = (256..264, vec![("counter".to_owned(), 256..264)]);
    let (mut device, kernel, buffer) = loaded(Code::Amd(Cow::Owned(object)));
    let counter = device.global(kernel.module, "counter").unwrap().start;
    for (engine, expected) in [(EngineKind::Fast, 7), (EngineKind::Reference, 9)] {
        device
            .launch_with(kernel, &launch(2, 1, buffer), Settings { engine, ..Settings::default() })
            .unwrap();
        assert_eq!(words(&device, counter), [expected, 0]);
    }
    assert!(device.free(counter - 256).is_err());
    device.unload(kernel.module);
    assert_eq!(device.launch(kernel, &launch(1, 1, buffer)).unwrap_err().cause.code(), "bad-launch");
    assert!(device.read(counter, 4).is_err());
}

#[test]
fn waves_that_spin_on_each_other_get_through() {
    for (groups, waves) in [(1, 2), (2, 1), (11, 2)] {
        let all = groups * waves;
        assert_eq!(
            outcome(&amd(&format!("{ARRIVE}\n{}", wait_for(all, ""))), groups, 32 * waves),
            Ok([all, all])
        );
    }
}

#[test]
fn so_do_those_that_count_while_they_wait() {
    let code = amd(&format!("{ARRIVE}\n{}", wait_for(2, "s_add_u32 s6, s6, 1")));
    assert_eq!(outcome(&code, 2, 32), Ok([2, 2]));
}

#[test]
fn a_wave_can_poll_lds_with_an_atomic_operation() {
    let code = amd("s_cmp_eq_u32 s4, 0
         s_cbranch_scc0 ready
         ds_store_b32 v1, v1
         s_waitcnt lgkmcnt(0)
         ready:
         s_barrier
         s_cbranch_scc1 poll
         v_mov_b32 v3, 42
         ds_store_b32 v1, v3 offset:4
         ds_add_u32 v1, v2
         s_endpgm
         poll:
         ds_or_rtn_b32 v3, v1, v1
         s_waitcnt lgkmcnt(0)
         v_cmp_eq_u32 vcc_lo, 1, v3
         s_cbranch_vccz poll
         ds_load_b32 v3, v1 offset:4
         s_waitcnt lgkmcnt(0)
         global_store_b32 v1, v3, s[2:3]");
    assert_eq!(outcome(&code, 1, 64), Ok([42, 0]));
}

#[test]
fn a_lock_that_a_plain_store_releases_excludes_other_threads() {
    let code = amd("v_mov_b32 v3, 0
         acquire:
         global_atomic_cmpswap_b32 v4, v1, v[2:3], s[2:3] glc
         s_waitcnt vmcnt(0)
         v_cmp_eq_u32 vcc_lo, 0, v4
         s_cbranch_vccz acquire
         global_load_b32 v4, v1, s[2:3] offset:4 glc
         s_waitcnt vmcnt(0)
         v_add_nc_u32 v4, 1, v4
         global_store_b32 v1, v4, s[2:3] offset:4
         global_store_b32 v1, v1, s[2:3]");
    assert_eq!(outcome(&code, 300, 32), Ok([0, 300]));
}

#[test]
fn the_load_that_starts_a_compare_and_swap_loop_races_with_no_atomic_operation() {
    let code = |offset: u32| {
        amd(&format!(
            "global_atomic_add_u32 v1, v2, s[2:3] offset:{offset}
             global_load_b32 v5, v1, s[2:3] offset:{offset}
             s_waitcnt vmcnt(0)
             again:
             v_add_nc_u32 v4, 1, v5
             global_atomic_cmpswap_b32 v6, v1, v[4:5], s[2:3] glc
             s_waitcnt vmcnt(0)
             v_cmp_eq_u32 vcc_lo, v6, v5
             v_mov_b32 v5, v6
             s_cbranch_vccz again"
        ))
    };
    assert_eq!(outcome(&code(0), 3, 32), Ok([6, 0]));
    assert_eq!(outcome(&code(4), 3, 32), Err("race"));
}

#[test]
fn a_wait_that_nothing_can_end_is_named() {
    let one_short = amd(&format!("{ARRIVE}\n{}", wait_for(7, "")));
    assert_eq!(outcome(&one_short, 3, 64), Err("deadlock"));
    let behind_a_barrier = amd(&format!(
        "s_cmp_eq_u32 s4, 0\n s_cbranch_scc1 go\n s_barrier\n {ARRIVE}\n s_endpgm\n go:\n{}",
        wait_for(1, "")
    ));
    assert_eq!(outcome(&behind_a_barrier, 1, 64), Err("deadlock"));
    assert_eq!(outcome(&one_short, 1, 32), Err("step-limit"));
    let producer_faults = amd(&format!(
        "s_cmp_eq_u32 s15, 0\n s_cbranch_scc1 go\n global_store_b32 v1, v2, s[2:3] offset:8\n go:\n{}",
        wait_for(1, "")
    ));
    assert_eq!(outcome(&producer_faults, 2, 32), Err("out-of-bounds"));
}

#[test]
fn intels_threads_wait_for_each_other_too() {
    let code = |count: u32| {
        // Each message is an atomic operation or a load in one channel.
        let text = format!(
            "(W) mov (8|M0) r10.0<1>:ud 0:ud
             (W) mov (8|M0) r12.0<1>:ud 4:ud
             (W) send.dc1 (1|M0) null r10 null 0x0 0x02009500 {{A@1,$0}}
             AGAIN:
             (W) send.dc1 (1|M0) r11 r10 null 0x0 0x02106E00 {{$1}}
             (W) cmp (1|M0) (ne)f0.0 null<1>:d r11.0<0;1,0>:d {count}:w {{$1.dst}}
             (W&f0.0) jmpi AGAIN
             (W) send.dc1 (1|M0) null r12 null 0x0 0x02009500 {{$2}}
             (W) send.ts (8|M0) null r127 null 0x0 0x02000010 {{EOT}}"
        );
        let target = xe::target::Target::XeHp;
        let kernel = xe::object::Kernel {
            arguments: vec![xe::object::Argument::Buffer],
            bindings: vec![(0, 0)],
            ..xe::object::Kernel::new(
                "k",
                wavecheck_impl::xe::asm::assemble(target, &text).unwrap(),
                WaveSize::W8,
                128,
            )
        };
        Code::Xe(Cow::Owned(xe::object::Module { target, kernels: vec![kernel], segments: Vec::new() }))
    };
    assert_eq!(outcome(&code(3), 3, 8), Ok([3, 3]));
    assert_eq!(outcome(&code(3), 1, 16), Err("deadlock"));
}
