//! Builds `preload/` into the shared library that the crate embeds, since `cargo install` installs only executables.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let library = PathBuf::from(variable("OUT_DIR")).join("dump_buffer.so");
    if !variable("TARGET").ends_with("-linux-gnu") {
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["preload/dump_buffer.rs", "--crate-type=cdylib", "--edition=2024", "--target"])
        .arg(variable("TARGET"));
    rustc.args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cstrip=symbols", "-o"]).arg(library);
    rustc.args(env::var("RUSTC_LINKER").map(|it| format!("-Clinker={it}")));
    assert!(rustc.status().is_ok_and(|status| status.success()), "{rustc:?} failed");
}
