//! Machine code as it is shipped: unlinked, bundled, compressed, archived, or inside a host's file.

use assert_cmd::assert::Assert;
use tempfile::TempDir;
use wavecheck_interop::tool::Tool;

use crate::common::{self, file, json, stderr, stdout, wavecheck};

const TARGETS: [&str; 2] = ["gfx1100", "gfx942"];
const LAUNCH: &str = "--grid 2 --group 2 --arg i32[2]=3,4";
const DOUBLED: &str = "argument 0: i32[2]=6,8\n";
const TWICE: &str = "kernel void k(global int *p) { p[__builtin_amdgcn_workitem_id_x()] *= 2; }";

fn run(folder: &TempDir, words: &str) -> Assert {
    wavecheck(words).current_dir(folder.path()).assert()
}

/// Runs an outside program in `folder`.
fn make(folder: &TempDir, line: &str) {
    assert_cmd::Command::new("sh").args(["-ec", line]).current_dir(folder.path()).assert().success();
}

fn read(folder: &TempDir, name: &str) -> Vec<u8> {
    std::fs::read(folder.path().join(name)).unwrap()
}

#[track_caller]
fn says(run: Assert, status: i32, cause: &str) {
    let said = stderr(&run.code(status));
    assert!(said.contains(cause), "{said}");
}

/// Makes NAME.o, a host's object with a kernel NAME for both targets.
fn hip_object(folder: &TempDir, name: &str, flags: &str) {
    let source = format!(
        "struct dim3 {{ unsigned x, y, z; }};
         extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
         extern \"C\" __attribute__((global)) void {name}(int *p) {{ p[__builtin_amdgcn_workitem_id_x()] *= 2; }}"
    );
    file(folder, "k.hip", source);
    let targets = format!("--offload-arch={}", TARGETS.join(","));
    make(
        folder,
        &format!("clang-22 -x hip {targets} -nogpulib -nogpuinc -O2 -fPIC {flags} -c k.hip -o {name}.o"),
    );
}

/// Makes a code object TARGET.hsaco for each target, and `bundle` of both.
fn bundle(folder: &TempDir, flags: &str) -> Vec<u8> {
    let mut line = format!("clang-offload-bundler-22 -type=o -output=bundle {flags} -input=/dev/null");
    let mut ids = "host-x86_64-unknown-linux-gnu".to_owned();
    for target in TARGETS {
        file(folder, &format!("{target}.hsaco"), common::build_opencl(target, TWICE, &[]));
        line += &format!(" -input={target}.hsaco");
        ids += &format!(",hipv4-amdgcn-amd-amdhsa--{target}");
    }
    make(folder, &format!("{line} -targets={ids}"));
    read(folder, "bundle")
}

fn functions_checked(run: Assert) -> u64 {
    json(&run)["files"][0]["checked"]["functions"].as_u64().unwrap()
}

#[test]
fn every_command_reads_a_hosts_objects_archives_libraries_and_executables() {
    let folder = TempDir::new().unwrap();
    hip_object(&folder, "plain", "");
    hip_object(&folder, "packed", "--offload-compress");
    make(
        &folder,
        "ar rc lib.a plain.o packed.o; ld.lld-22 -shared plain.o packed.o -o lib.so
         ld.lld-22 plain.o packed.o -o program -e 0 --strip-all --unresolved-symbols=ignore-all",
    );
    for name in ["lib.a", "lib.so", "program"] {
        assert_eq!(functions_checked(run(&folder, &format!("hazards {name} --json")).success()), 4, "{name}");
        let listing = stdout(&run(&folder, &format!("disasm {name} --target gfx942")).success());
        assert!(
            listing.contains("\nplain:\n") && listing.contains("\npacked:\n") && !listing.contains("gfx1100")
        );
        run(&folder, &format!("run {name} --target gfx942 -k packed {LAUNCH}")).success().stdout(DOUBLED);
        says(run(&folder, &format!("run {name} -k packed {LAUNCH}")), 2, "gfx1100, gfx942: pick one");
        says(run(&folder, &format!("hazards {name} --target gfx900")), 2, "it is for gfx1100, gfx942");
    }
    let compared = stdout(&run(&folder, "diff lib.a program --target gfx1100").success());
    assert!(compared.contains("plain: ") && compared.contains("packed: "), "{compared}");
}

#[test]
fn device_code_that_is_still_bitcode_is_undecided() {
    let folder = TempDir::new().unwrap();
    for driver in ["--no-offload-new-driver", "--offload-new-driver"] {
        hip_object(&folder, "k", &format!("-fgpu-rdc {driver}"));
        says(run(&folder, "hazards k.o"), 3, "gfx942: it is LLVM bitcode");
    }
}

#[test]
fn code_objects_in_offload_binaries_and_among_a_hosts_data_are_found() {
    let folder = TempDir::new().unwrap();
    bundle(&folder, "");
    file(
        &folder,
        "host.s",
        ".data\n.ascii \"CCOB __CLANG_OFFLOAD_BUNDLE__\"\n.incbin \"gfx942.hsaco\"\n.byte 1\n",
    );
    make(
        &folder,
        "llvm-mc-22 -triple=x86_64 -filetype=obj host.s -o host.o; cp gfx942.hsaco image.o
         llvm-offload-binary-22 -o offload --image=file=image.o,triple=amdgcn-amd-amdhsa,arch=gfx942,kind=openmp",
    );
    for name in ["host.o", "offload"] {
        run(&folder, &format!("run {name} {LAUNCH}")).success().stdout(DOUBLED);
    }
}

/// The bundler writes only the later versions, and only with zstd.
fn compressed(version: u16, method: u16, stream: &[u8], unpacked_size: usize, hash: &[u8]) -> Vec<u8> {
    let size = |bytes: usize| bytes.to_le_bytes()[..if version == 3 { 8 } else { 4 }].to_vec();
    let total = if version == 1 { Vec::new() } else { size(stream.len() + 8 * usize::from(version + 1)) };
    let start = [*b"CC", *b"OB", version.to_le_bytes(), method.to_le_bytes()].concat();
    [&start, &total, &size(unpacked_size), hash, stream].concat()
}

#[test]
fn compressed_bundles_of_each_version_and_method_follow_one_another() {
    let folder = TempDir::new().unwrap();
    let (plain, packed) = (bundle(&folder, ""), bundle(&folder, "-compress"));
    assert_eq!(packed[..8], *b"CCOB\x03\0\x01\0");
    let deflate = "import sys, zlib; sys.stdout.buffer.write(zlib.compress(sys.stdin.buffer.read()))";
    let zlib = Tool::new("python3", "python3").args(["-c", deflate]).run(&plain[..]).unwrap().stdout;
    let (hash, zstd) = packed[24..].split_at(8);
    let mut all = Vec::new();
    for version in 1..=3 {
        all.extend(compressed(version, 0, &zlib, plain.len(), hash));
        all.extend(compressed(version, 1, zstd, plain.len(), hash));
        all.extend([0; 5]);
    }
    file(&folder, "all", all);
    let once = functions_checked(run(&folder, "hazards bundle --json").success());
    assert_eq!(functions_checked(run(&folder, "hazards all --json").success()), 6 * once);
    run(&folder, &format!("run all --target gfx1100 -k k#6 {LAUNCH}")).success().stdout(DOUBLED);
    file(&folder, "changed", compressed(2, 1, zstd, plain.len(), &[0; 8]));
    says(run(&folder, "hazards changed"), 3, "the hash");
}

#[test]
fn a_damaged_entry_is_undecided_and_the_others_are_still_checked() {
    let folder = TempDir::new().unwrap();
    let whole = bundle(&folder, "");
    let last = whole.len() - read(&folder, "gfx942.hsaco").len();
    let changed = |at: usize, byte| [&whole[..at], &[byte], &whole[at + 1..]].concat();
    let sound = functions_checked(run(&folder, "hazards gfx1100.hsaco --json").success());
    make(&folder, "head -c 500 gfx942.hsaco > cut.o; ar rcS damaged.a gfx1100.hsaco cut.o");
    let damaged = [
        ("its magic", changed(last + 1, b'X')),
        ("its machine", changed(last + 18, 62)),
        ("its GPU", changed(last + 48, 0x2c)),
        ("its section table", changed(last + 43, 0x7f)),
        ("its end", whole[..whole.len() - 100].to_vec()),
        ("a member", read(&folder, "damaged.a")),
    ];
    for (what, bytes) in damaged {
        file(&folder, "damaged", bytes);
        assert_eq!(functions_checked(run(&folder, "hazards damaged --json").code(3)), sound, "{what}");
        for command in ["hazards", "disasm", &format!("run {LAUNCH}"), "diff damaged"] {
            says(run(&folder, &format!("{command} damaged")), 3, "[damaged]");
        }
    }
    file(&folder, "second", [&whole[..], &changed(3, b'X')].concat());
    says(run(&folder, "hazards second"), 3, "[damaged]");
}

#[test]
fn unlinked_objects_and_older_metadata_run() {
    let folder = TempDir::new().unwrap();
    file(&folder, "k.cl", TWICE);
    make(
        &folder,
        "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O2 -S k.cl; grep -v '^amdhsa.target' k.s > old.s
         llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj old.s -o old.o; ar rc old.a old.o",
    );
    for name in ["old.s", "old.o", "old.a"] {
        run(&folder, &format!("run {name} {LAUNCH}")).success().stdout(DOUBLED);
    }
}

#[test]
fn the_jumps_of_an_unlinked_object_are_followed() {
    let folder = TempDir::new().unwrap();
    let far = "s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, on@rel32@lo+4\ns_addc_u32 s5, s5, on@rel32@hi+12\ns_setpc_b64 s[4:5]";
    for jump in ["s_branch on", far] {
        file(
            &folder,
            "k.s",
            format!(".globl on\nds_read_b32 v0, v1\n{jump}\ns_endpgm\non: v_mov_b32 v2, v0\ns_endpgm\n"),
        );
        make(&folder, "llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj k.s -o k.o");
        says(run(&folder, "hazards k.o"), 1, "v0 is read too early");
    }
}

#[test]
fn the_flags_must_agree_with_the_file() {
    let folder = TempDir::new().unwrap();
    let object = common::build_opencl("gfx1100", TWICE, &[]);
    file(&folder, "unknown.hsaco", [&object[..48], &[0xee], &object[49..]].concat());
    file(&folder, "k.hsaco", object);
    file(&folder, "xnack.hsaco", common::build_opencl("gfx90a:xnack-", TWICE, &[]));
    for command in ["hazards", "disasm", &format!("run {LAUNCH}"), "diff k.hsaco"] {
        run(&folder, &format!("{command} k.hsaco --target gfx1100 --wave 32")).success();
        says(run(&folder, &format!("{command} k.hsaco --target gfx1201")), 2, "it is for gfx1100");
        says(run(&folder, &format!("{command} k.hsaco --wave 64")), 2, "--wave says");
        says(run(&folder, &format!("{command} k.hsaco --target gfx9999")), 2, "unknown target");
        says(run(&folder, &format!("{command} unknown.hsaco")), 2, "0xee");
    }
    run(&folder, "hazards xnack.hsaco --target gfx90a").success();
    says(run(&folder, "hazards xnack.hsaco --target gfx90a:xnack+"), 2, "it is for gfx90a:xnack-");
}

#[test]
fn bytes_are_taken_for_code_only_when_asked() {
    let folder = TempDir::new().unwrap();
    let end = 0xbfb0_0000_u32.to_le_bytes();
    file(&folder, "code", end);
    file(&folder, "code.bin", end);
    for command in ["hazards", "disasm"] {
        says(run(&folder, &format!("{command} code --target gfx1100")), 2, "--raw");
        says(run(&folder, &format!("{command} code.bin")), 2, "--target");
        run(&folder, &format!("{command} code --raw --target gfx1100")).success();
        run(&folder, &format!("{command} code.bin --target gfx1100")).success();
    }
    make(&folder, "gzip -c code > code.gz");
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 4\n".to_vec();
    for (bytes, cause) in [(vec![0; 4096], "zeros"), (read(&folder, "code.gz"), "gzip"), (pointer, "Git LFS")]
    {
        for name in ["k.hsaco", "k.bin", "k.s"] {
            file(&folder, name, &bytes);
            for command in ["hazards", "disasm", &format!("run {LAUNCH}"), "asm -o out"] {
                says(run(&folder, &format!("{command} {name} --target gfx1100")), 2, cause);
            }
        }
    }
}

#[test]
fn a_file_with_no_code_is_undecided() {
    let folder = TempDir::new().unwrap();
    make(
        &folder,
        ": > empty.hsaco; echo '; nothing' > k.s; ar rc empty.a; llvm-mc-22 -triple=x86_64 -filetype=obj empty.hsaco -o host.o",
    );
    for name in ["empty.hsaco", "k.s", "empty.a", "host.o"] {
        for command in ["hazards", "disasm", &format!("run {LAUNCH}")] {
            says(run(&folder, &format!("{command} {name} --target gfx1100")), 3, name);
        }
    }
    for target in TARGETS {
        make(
            &folder,
            &format!("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu={target} -filetype=obj </dev/null -o padded.o"),
        );
        says(run(&folder, "hazards padded.o"), 3, "no GPU code");
    }
    says(run(&folder, "asm k.s --target gfx1100 -o out"), 3, "no GPU code");
}
