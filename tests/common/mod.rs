//! What the end-to-end tests share. Each test binary compiles this by itself, and uses a part of it.
#![allow(unused, unreachable_pub)]

pub mod manual;

use std::path::{Path, PathBuf};
use std::process::Command;

use assert_cmd::assert::Assert;

/// A function before allocation, with several values live at once. It names no GPU.
pub const SMALL_MIR: &str = "---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    %1:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
    %2:vgpr_32 = V_SUB_U32_e32 %0, %1, implicit $exec
    %3:vgpr_32 = V_XOR_B32_e32 %2, %0, implicit $exec
    S_ENDPGM 0, implicit %3, implicit %1
...
";

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The files of a folder that have this extension, in order. There must be some.
pub fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> =
        all.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    files.sort();
    assert!(!files.is_empty());
    files
}

pub fn file(folder: &tempfile::TempDir, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::write(&path, contents).unwrap();
    path
}

pub fn text(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// The command, in the repository's root, with these words as its first arguments.
pub fn wavecheck(words: &str) -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_wavecheck"));
    command.current_dir(root()).args(words.split_whitespace());
    command
}

pub fn stdout(assert: &Assert) -> String {
    String::from_utf8_lossy(&assert.get_output().stdout).into_owned()
}

pub fn stderr(assert: &Assert) -> String {
    String::from_utf8_lossy(&assert.get_output().stderr).into_owned()
}

pub fn json(assert: &Assert) -> serde_json::Value {
    serde_json::from_slice(&assert.get_output().stdout).unwrap()
}

/// LLVM IR of the real kernels that `scripts/real-kernels` calls `name`. They are fetched if need be.
pub fn real_kernels(target: &str, name: &str) -> Vec<PathBuf> {
    listed_by("scripts/real-kernels", &["--mcpu", target, name])
}

/// The paths that a script prints.
pub fn listed_by(script: &str, arguments: &[&str]) -> Vec<PathBuf> {
    let output = Command::new(root().join(script)).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let files: Vec<PathBuf> = String::from_utf8(output.stdout).unwrap().lines().map(PathBuf::from).collect();
    assert!(!files.is_empty());
    files
}

/// A script that works on the command that is being tested.
pub fn script_command(name: &str) -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(root().join("scripts").join(name));
    command.env("WAVECHECK", env!("CARGO_BIN_EXE_wavecheck"));
    command
}

/// Runs a script, which must succeed.
pub fn script(name: &str, arguments: &[&str]) -> String {
    stdout(&script_command(name).args(arguments).assert().success())
}

/// A code object of OpenCL C that needs no library.
pub fn build_opencl(target: &str, source: &str, flags: &[&str]) -> Vec<u8> {
    let clang = wavecheck_interop::tool::Tool::llvm("clang")
        .args([
            "-x",
            "cl",
            "-cl-std=CL2.0",
            "-target",
            "amdgcn-amd-amdhsa",
            "-nogpulib",
            "-O2",
            "-c",
            "-o",
            "-",
            "-",
        ])
        .arg(format!("-mcpu={target}"));
    wavecheck_interop::llc::link(clang.args(flags).run(source).unwrap().stdout).unwrap()
}
