//! Resolves the files of `tables/`, and stores them where the library includes them.
//!
//! A mistake in a table is a bug, and fails the build. docs/instruction-tables.md describes the files.

// The library uses what the build script leaves unused of the files that they share.
#[allow(dead_code, unreachable_pub)]
#[path = "../src/target/features.rs"]
mod features;
#[allow(dead_code, unreachable_pub)]
#[path = "../src/function"]
mod function {
    mod list;
    pub mod names;
    pub use list::*;
}
#[allow(unreachable_pub)]
#[path = "../src/op"]
mod op {
    pub(crate) mod kind;
}
#[allow(unreachable_pub)]
#[path = "../src/isa/stored.rs"]
mod stored;

mod formats;
mod resolve;
mod rows;
mod store;
mod tables;

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=tables");
    let files = fs::read_dir("tables").expect("the tables can be listed").flatten();
    let stems = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".rows")?.to_owned()));
    let mut stems: Vec<&str> = stems.map(|stem| &*stem.leak()).collect();
    stems.sort_unstable();

    let out = env::var_os("OUT_DIR").expect("cargo names a folder for the output");
    fs::write(Path::new(&out).join("tables.bin"), tables::store(&stems)).expect("the output can be written");
}

/// The lines of a file of `tables/` that say anything, without their comments.
fn statements(file: &str) -> impl Iterator<Item = &'static str> + use<> {
    let text = fs::read_to_string(Path::new("tables").join(file));
    let text: &str = text.unwrap_or_else(|error| panic!("cannot read tables/{file}: {error}")).leak();
    text.lines().map(|line| line.split('#').next().unwrap_or(line).trim_ascii()).filter(|it| !it.is_empty())
}
