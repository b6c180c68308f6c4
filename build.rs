//! A build with Z3 from a folder of its own remembers that folder, so that it starts without `LD_LIBRARY_PATH`.

fn main() {
    const Z3_FOLDER: &str = "Z3_LIBRARY_PATH_OVERRIDE";
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "smt") {
        println!("cargo::rerun-if-env-changed={Z3_FOLDER}");
        if let Some(folder) = std::env::var_os(Z3_FOLDER) {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
        }
    }
}
