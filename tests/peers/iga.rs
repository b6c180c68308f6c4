//! Intel's own assembler and disassembler, as an oracle.

use std::process::Command;

use wavecheck_xe::isa::Listing;
use wavecheck_xe::target::Target;

/// Its output, and what it complains of. It goes on after errors where it can.
pub(crate) fn run(target: Target, input: &[u8], flags: &[&str]) -> (Vec<u8>, String) {
    let folder = tempfile::tempdir().unwrap();
    let [from, to] = ["in", "out"].map(|name| folder.path().join(name));
    std::fs::write(&from, input).unwrap();
    let mut command = Command::new("iga64");
    command.arg(format!("-p={}", target.iga_platform())).args(flags).arg(from).arg("-o").arg(&to);
    let done = command.output().expect("iga64 is missing; scripts/setup installs it");
    (std::fs::read(to).unwrap_or_default(), String::from_utf8_lossy(&done.stderr).into_owned())
}

/// The lines of a listing, without comments and with single spaces.
pub(crate) fn lines(text: &[u8]) -> Vec<String> {
    let plain =
        |line: &str| line.split("//").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    String::from_utf8_lossy(text).lines().map(plain).filter(|line| !line.is_empty()).collect()
}

pub(crate) fn our_listing(target: Target, code: &[u8]) -> Vec<u8> {
    let (mut listing, mut text) = (Listing::new(target, code, 0), Vec::new());
    while listing.write_next(&mut text).is_some() {}
    text
}
