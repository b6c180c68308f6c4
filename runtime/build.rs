//! Builds `hip/` into the shared library that the crate embeds, since `cargo install` installs only executables.
//!
//! The library needs nothing but `std`, so one call of rustc does. It is linked by hand, because rustc's own
//! version script cannot be joined with ours.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=hip");
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let folder = PathBuf::from(variable("OUT_DIR"));
    let (archive, library) = (folder.join("libamdhip64.a"), folder.join("libamdhip64.so"));
    if !variable("TARGET").ends_with("-linux-gnu") || variable("CARGO_CFG_TARGET_POINTER_WIDTH") != "64" {
        return std::fs::write(library, "").expect("OUT_DIR is writable");
    }
    run(Command::new(variable("RUSTC"))
        .args([
            "hip/lib.rs",
            "--crate-name=amdhip64",
            "--crate-type=staticlib",
            "--edition=2024",
            "--cap-lints=allow",
        ])
        .args(["-Copt-level=1", "-Clto", "-Ccodegen-units=1", "-Cpanic=abort", "-Cforce-unwind-tables"])
        .args(["--target", &variable("TARGET"), "-o"])
        .arg(&archive));
    run(Command::new(env::var("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-s", "-Wl,--undefined=hipMalloc,--version-script=hip/versions.map"])
        .arg("-Wl,--gc-sections,-Bsymbolic,-z,defs,-z,nodelete,-z,noexecstack")
        .arg(&archive)
        .args(["-lpthread", "-ldl", "-lgcc_s", "-o"])
        .arg(&library));
}

fn run(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}
