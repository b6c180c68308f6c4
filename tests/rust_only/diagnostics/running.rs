//! What `hazards`, `run` and `diff` say of machine code.

use wavecheck::Device;
use wavecheck::generated::{self, Arguments, Builder, Config, DataType, Kernel};
use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::{asm, xe};
use wavecheck_interop::code_object::{self, CompiledKernel};
use wavecheck_interop::zebin;
use wavecheck_xe::target::Target as IntelTarget;

use super::Transcript;

const RUN: &str = "run k.hsaco --grid 64 --group 64 --arg u32[64]";
/// Leaves the buffer's address in `s[2:3]`, and each work item's offset in it in `v1`.
const START: &str = "s_load_b64 s[2:3], s[0:1], 0x0; v_lshlrev_b32 v1, 2, v0; s_waitcnt lgkmcnt(0)";
const STORE: &str = "global_store_b32 v1, v0, s[2:3]";

/// A kernel that takes one buffer, and has a few registers and some LDS.
fn empty_kernel(target: &str) -> Kernel {
    let (mut k, entry) = Builder::new(Config::new("k", target.parse().unwrap())).unwrap();
    k.argument(&entry.arguments, "buffer", DataType::Pointer).unwrap();
    k.pool().shared(DataType::U32, 64).allocate().unwrap();
    k.emit("s_endpgm", &[]).unwrap();
    k.finish().unwrap()
}

fn assembled(target: &str, text: &str) -> Vec<u8> {
    let target: wavecheck_amd::target::Target = target.parse().unwrap();
    asm::assemble(target, target.default_wave_size(), &text.replace("; ", "\n")).unwrap()
}

/// A code object like that of [`empty_kernel`], with code that the builder would refuse or mend.
fn object(body: &str) -> Vec<u8> {
    object_for("gfx1100", &format!("{START}; {body}"))
}

fn object_for(target: &str, code: &str) -> Vec<u8> {
    let kernel = empty_kernel(target);
    code_object::write(&CompiledKernel {
        target: kernel.config().target,
        name: "k",
        code: &assembled(target, &format!("{code}; s_endpgm")),
        descriptor: kernel.descriptor(),
        arguments: kernel.arguments(),
        max_group: 64,
        sgprs: kernel.sgprs(),
        vgprs: kernel.vgprs(),
    })
}

#[test]
fn hazards() {
    let mut transcript = Transcript::new();
    for (target, status, code, text) in [
        (
            "gfx1100",
            1,
            "missing-wait",
            "global_load_b32 v1, v[4:5], off; s_cbranch_scc1 past; s_nop 0; past:; v_mov_b32 v2, v1",
        ),
        ("gfx1100", 1, "missing-wait", "global_load_b32 v1, v[4:5], off; v_mov_b32 v1, 0"),
        ("gfx942", 1, "missing-wait-states", "v_readfirstlane_b32 s0, v0; v_readlane_b32 s1, v1, s0"),
        ("gfx942", 3, "not-followed", "s_nop 0; .long 0"),
    ] {
        transcript.file("k.bin", assembled(target, &format!("{text}; s_endpgm")));
        transcript.run(&format!("hazards k.bin --target {target}"), status, code);
    }
    transcript.file("k.s", "mov (8|M0) r1.0<1>:f r2.0<1;1,0>:f\nmov (8|M0) r3.0<1>:d r1.0<1;1,0>:d\n");
    transcript.run("hazards k.s --target xehp", 1, "missing-wait");
    transcript.run("hazards k.s --target xehp --slack --allow distance", 0, "slack-not-sought");
    transcript.file(
        "k.bin",
        assembled("gfx942", "s_load_dword s4, s[0:1], 0; s_waitcnt 0; s_mov_b32 s5, s4; s_endpgm"),
    );
    transcript.run("hazards k.bin --target gfx942 --slack", 0, "slack");
    insta::assert_snapshot!(transcript.text);
}

#[test]
fn stops_of_a_run() {
    let mut transcript = Transcript::new();
    for (status, code, body) in [
        (1, "undefined-store", "global_store_b32 v1, v2, s[2:3]"),
        (1, "undefined-address", "global_store_b32 v2, v0, s[2:3]"),
        (1, "undefined-branch", "s_cmp_eq_u32 s20, 0; s_cbranch_scc1 past; s_nop 0; past:"),
        (1, "out-of-bounds", "global_store_b32 v1, v0, s[2:3] offset:4"),
        (1, "read-only", "v_mov_b32 v1, 0; global_store_b32 v1, v0, s[0:1]"),
        (1, "missing-wait", "global_load_b32 v0, v1, s[2:3]; v_mov_b32 v2, v0"),
        (1, "no-such-register", "v_mov_b32 v200, 0"),
        (
            1,
            "missing-barrier",
            "ds_store_b32 v1, v0; v_xor_b32 v1, 128, v1; ds_load_b32 v0, v1; s_waitcnt lgkmcnt(0)",
        ),
        (1, "no-instruction", "s_setpc_b64 s[2:3]"),
        (1, "trap", "s_trap 2"),
        (1, "deadlock", "again:; global_load_b32 v0, v1, s[2:3] glc; s_waitcnt vmcnt(0); s_branch again"),
        (3, "unsupported", "s_rfe_b64 s[2:3]"),
    ] {
        transcript.file("k.hsaco", object(body)).run(&format!("{RUN} --max-steps 400000"), status, code);
    }
    let short = "(W) mov (8|M0) r9.0<1>:ud 0:ud\nsend.dc1 (8|M0) null r9 null 0x0 0x02026E00 {A@1,$3}";
    let short = xe::asm::assemble(IntelTarget::XeHp, short).unwrap();
    let short = wavecheck_xe::object::Kernel {
        arguments: vec![wavecheck_xe::object::Argument::Buffer],
        bindings: vec![(0, 0)],
        ..wavecheck_xe::object::Kernel::new("k", short, WaveSize::W8, 128)
    };
    let header = "{'descr': '<u4', 'fortran_order': False, 'shape': (64,), }\n";
    let zeros =
        [&b"\x93NUMPY\x01\x00"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes(), &[0; 256]]
            .concat();
    transcript
        .file("k.zebin", zebin::write(IntelTarget::XeHp, &short))
        .run("run k.zebin --grid 8 --group 8 --arg u32[8]", 1, "short-message")
        .file("k.hsaco", object_for("gfx1030", "scratch_store_dword v0, v0, off"))
        .run(RUN, 1, "no-flat-scratch")
        .file("k.hsaco", object(STORE))
        .run(&format!("{RUN} --max-steps 3"), 3, "step-limit")
        .run("run k.hsaco --grid 128 --group 128 --arg u32[64]", 2, "bad-launch")
        .run(&format!("{RUN} --kernel other"), 2, "kernel")
        .file("zeros.npy", zeros)
        .run(&format!("{RUN} --expect zeros.npy"), 1, "wrong-result");
    insta::assert_snapshot!(transcript.text);
}

#[test]
fn differences() {
    let mut transcript = Transcript::new();
    for (status, code, first, second) in
        [(1, "different-stores", STORE, "global_store_b32 v1, v1, s[2:3]"), (3, "trap", "s_trap 2", STORE)]
    {
        transcript.file("a.hsaco", object(first)).file("b.hsaco", object(second));
        transcript.run("diff a.hsaco b.hsaco --grid 64 --group 64", status, code);
    }
    let atomic = "v_mov_b32 v2, 1; global_atomic_add_u32 v1, v2, s[2:3]";
    let plain =
        format!("global_load_b32 v0, v1, s[2:3]; s_waitcnt vmcnt(0); v_add_nc_u32 v0, 1, v0; {STORE}");
    transcript.file("a.hsaco", object(atomic)).file("b.hsaco", object(&plain));
    transcript.run("diff a.hsaco b.hsaco --grid 2 --group 1", 1, "race");
    let (mut other, _) = Builder::new(Config::new("k", "gfx1100".parse().unwrap())).unwrap();
    other.emit("s_endpgm", &[]).unwrap();
    transcript.file("b.hsaco", generated::code_object(&other.finish().unwrap()));
    transcript.run("diff a.hsaco b.hsaco", 2, "not-comparable");
    insta::assert_snapshot!(transcript.text);
}

#[test]
fn a_build_that_does_not_end() {
    let endless = object("s_mov_b32 s4, 0; again:; s_add_u32 s4, s4, 1; s_branch again");
    let mut transcript = Transcript::new();
    transcript.file("a.hsaco", object(STORE)).file("b.hsaco", endless);
    transcript.run("diff a.hsaco b.hsaco --grid 1 --group 1", 1, "no-end");
    transcript.run("diff a.hsaco b.hsaco --grid 64 --group 64 --max-steps 100", 3, "left-out");
    insta::assert_snapshot!(transcript.text);
}

#[test]
fn misuse_of_the_library() {
    let mut device = Device::new();
    let address = device.allocate("the buffer", 4).unwrap();
    device.free(address).unwrap();
    let foreign = Arguments::default().buffer(&[0_u32]);
    let too_many = generated::run(&empty_kernel("gfx1100"), [u32::MAX, 1, 1], &mut Arguments::default());
    let mut transcript = Transcript::new();
    transcript
        .add("Device::read", "use-after-free", &device.read(address, 4).unwrap_err().rendered)
        .add("Arguments::read", "buffer", &Arguments::default().read(&foreign).unwrap_err().rendered)
        .add("generated::run", "launch", &too_many.unwrap_err().rendered);
    insta::assert_snapshot!(transcript.text);
}
