//! The `wavecheck` crate, beyond the examples of its rustdoc.

use wavecheck::backend::alloc;
use wavecheck::model::lanes::WaveSize;
use wavecheck::model::launch::{Given, Launch};
use wavecheck::{Code, Device, Machine, Report, Source, Status, check};

use crate::common;

const INCREMENT: Source = Source {
    name: "k.wave",
    text: "output out[16]\n%x: i32 = load out[0]\n%y: i32 = add %x, 1\nstore out[0], %y\n",
};

#[test]
fn memory_lasts_from_launch_to_launch_on_each_vendor_and_engine() -> Result<(), Report> {
    for (target, wave) in [("gfx942", WaveSize::W64), ("gfx1201", WaveSize::W32), ("xehpg", WaveSize::W16)] {
        let code = Code::compile(INCREMENT, Machine { target: target.to_owned(), wave: Some(wave) })?;
        assert_eq!((code.hazards().status(), code.disassemble()?.status()), (Status::Holds, Status::Holds));
        for mut device in [Device::new(), Device::reference()] {
            let (module, lanes) = (device.load(&code)?, wave.lanes() as u32);
            let counters = device.allocate("the counters", 16 * u64::from(lanes))?;
            device.write(counters + 16, &40_u32.to_le_bytes())?;
            let launch = Launch::new([lanes, 1, 1], [lanes, 1, 1], vec![Given::address(counters)]);
            (0..2).try_for_each(|_| device.launch(&module, "main", &launch).map(drop))?;
            assert_eq!([device.read(counters, 1)?, device.read(counters + 16, 1)?], [[2], [42]], "{target}");
            assert_eq!(device.launch(&module, "other", &launch).unwrap_err().code, "kernel");
        }
    }
    Ok(())
}

#[test]
fn code_that_cannot_be_used_is_refused_or_undecided() -> Result<(), Report> {
    let source = |text| Source { name: "k.s", text };
    let object = Code::compile(INCREMENT, "gfx1100")?;
    let refusals = [
        Code::assemble(source("s_endpgm"), "gfx9999").map(drop),
        Code::assemble(source("s_endpgm v0"), "gfx1100").map(drop),
        Code::compile(INCREMENT, Machine { target: "gfx942".to_owned(), wave: Some(WaveSize::W32) })
            .map(drop),
        Code::read("k", *b"no code").map(drop),
        Code::read_for("k", object.bytes(), "gfx942")?.kernels().map(drop),
        Device::new().load(&Code::assemble(source("s_endpgm"), "gfx1100")?).map(drop),
    ];
    assert_eq!(refusals.map(|it| it.unwrap_err().status), [Status::BadInput; 6]);
    let data = Code::raw("k", [0xff; 4], "gfx1100")?;
    assert_eq!([data.disassemble()?.status(), data.hazards().status()], [Status::Undecided; 2]);
    Ok(())
}

#[test]
fn mir_is_allocated_and_then_checked() -> Result<(), Report> {
    let (before, options) =
        (Source { name: "before.mir", text: common::SMALL_MIR }, check::Options::for_target("gfx1100"));
    let allocated = alloc::mir(before, "gfx1100".parse().ok(), alloc::Caps::default())?;
    let outcome = check::mir(before, Source { name: "after.mir", text: &allocated }, &options)?;
    assert_eq!((outcome.status(), outcome.details.stages[0].proved), (Status::Holds, 1));
    Ok(())
}

#[test]
fn a_radv_log_is_checked() -> Result<(), Report> {
    let right = common::text("fuzz/tests/__fuzz__/parse_aco/corpus/half-loop.aco");
    for (text, status) in [(&right, Status::Holds), (&right.replace("%8:v[1]", "%8:v[0]"), Status::Fault)] {
        assert_eq!(
            check::radv_log(Source { name: "log", text }, &check::Options::default())?.status(),
            status
        );
    }
    Ok(())
}
