//! A file as people save it, or on standard input, gives the clean file's result or a message that names the cause.

use std::sync::LazyLock;

use rayon::prelude::*;
use tempfile::TempDir;
use wavecheck_interop::llc::{Llc, link};
use wavecheck_interop::tool::Tool;

use crate::common::{self, file, stderr, stdout, wavecheck};

const KERNELS: &str = "
    kernel void shrink(global int *p) { int i = __builtin_amdgcn_workitem_id_x(), x = p[i]; while (x > 9) x /= 3; p[i] = x; }
    kernel void twice(global int *p) { int i = __builtin_amdgcn_workitem_id_x(); if (p[i] & 1) p[i] *= 2; }";
const RUN: &str = "run FILE --kernel shrink --grid 2 --group 2 --arg i32[2]=100,20";
const RAN: &str = "argument 0: i32[2]=3,6\n";

static IR: LazyLock<String> = LazyLock::new(|| clang_text(KERNELS, "-S -emit-llvm"));

fn clang(source: &str, flags: &str) -> Vec<u8> {
    let fixed = "-x cl -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 -o - -";
    Tool::llvm("clang").args(flags.split(' ').chain(fixed.split(' '))).run(source).unwrap().stdout
}

fn clang_text(source: &str, flags: &str) -> String {
    String::from_utf8(clang(source, flags)).unwrap()
}

/// From before allocation, and from after it.
fn mir(ir: &str) -> [String; 2] {
    ["-stop-before=greedy", "-stop-after=virtregrewriter,2"]
        .map(|stop| Llc::default().mir("gfx1100", ir.as_bytes(), stop).unwrap())
}

fn radv_log() -> String {
    common::text("fuzz/tests/__fuzz__/parse_aco/corpus/half-loop.aco")
}

/// Runs `command` with `contents` in place of `FILE`, as a file called `name`, or on standard input if that is `-`.
fn on(command: &str, name: &str, contents: impl AsRef<[u8]>) -> assert_cmd::assert::Assert {
    let (folder, mut run) = (TempDir::new().unwrap(), wavecheck(""));
    match name {
        "-" => drop(run.write_stdin(contents.as_ref())),
        _ => drop(file(&folder, name, contents)),
    }
    run.current_dir(folder.path()).args(command.split(' ').map(|word| word.replace("FILE", name))).assert()
}

/// What a command that succeeds prints, without the file's name.
fn result(command: &str, name: &str, contents: impl AsRef<[u8]>) -> String {
    let printed = stdout(&on(command, name, contents).success());
    let unnamed = printed.split_inclusive('\n').map(|line| {
        let rest = line.strip_prefix(name).filter(|rest| rest.starts_with([':', ',', '\n']));
        rest.map_or(line, |rest| rest.trim_start_matches([':', ',', ' ']))
    });
    unnamed.collect()
}

fn refusal(command: &str, name: &str, contents: impl AsRef<[u8]>) -> String {
    stderr(&on(command, name, contents).code(2))
}

/// `comment` is what starts a comment in that format. Returns the result.
fn however_it_is_saved(command: &str, extension: &str, comment: &str, clean: &str) -> String {
    let (plain, odd) = (format!("k.{extension}"), format!("größe 核 (2).{}", extension.to_uppercase()));
    let variants = [
        ("CRLF and a byte-order mark", &*plain, format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("CR", &plain, clean.replace('\n', "\r")),
        ("tabs and spaces", &plain, clean.replace('\n', " \t\n")),
        (
            "a comment, an odd name and no final newline",
            &odd,
            format!("{comment} größe 核\n{}", clean.trim_end()),
        ),
        ("standard input", "-", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
    ];
    // What is copied from the input keeps its spaces and comments.
    let words = |text: String| -> Vec<String> {
        text.lines()
            .filter(|line| !line.contains('核'))
            .flat_map(str::split_whitespace)
            .map(String::from)
            .collect()
    };
    let expected = result(command, &plain, clean);
    variants.par_iter().for_each(|(how, name, text)| {
        assert_eq!(words(result(command, name, text)), words(expected.clone()), "`{command}` with {how}")
    });
    let latin1 = [comment.as_bytes(), b" caf\xe9 \xe6\xa0\xb8\n", clean.as_bytes()].concat();
    for name in [&*plain, "-"] {
        assert_eq!(
            words(result(command, name, &latin1)),
            words(expected.clone()),
            "`{command}` with Latin-1"
        );
    }
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(refusal(command, &plain, utf16).contains(&format!("{plain}:1: this is not UTF-8")));
    expected
}

#[test]
fn programs() {
    let clean = common::text("corpus/programs/collatz.wave");
    let verified = however_it_is_saved("verify FILE", "wave", "#", &clean);
    let code = however_it_is_saved("compile FILE --emit asm", "wave", "#", &clean);
    assert_eq!(
        result("compile FILE --emit asm", "-", clean.replace(' ', "\t").replace("%odd", "%größe")),
        code
    );
    assert_eq!(stdout(&on("verify --example", "-", "").success()), format!("example:collatz: {verified}"));
    assert!(refusal("reduce FILE -o -", "-", clean.replace('\n', "\r\n")).contains("does not fail"));
}

#[test]
fn llvm_ir() {
    let bitcode = clang(KERNELS, "-c -emit-llvm");
    for (command, said) in
        [("verify FILE", "2 of 2 kernels"), ("check FILE", "allocation: 4 functions proved")]
    {
        let expected = however_it_is_saved(command, "ll", ";", &IR);
        assert!(expected.contains(said), "{expected}");
        assert_eq!(result(command, "-", &bitcode), expected);
        assert!(refusal(command, "k.ll", IR.replace("ret void", "rot void")).contains("k.ll:"));
    }
}

#[test]
fn bitcode_that_names_no_gpu_is_not_given_one() {
    let bitcode = Tool::llvm("llvm-as").run("define amdgpu_kernel void @k() { ret void }").unwrap().stdout;
    assert!(refusal("verify FILE", "k.bc", &bitcode).contains("give one with --target"));
    assert!(result("check FILE", "k.bc", &bitcode).contains("built for llc's generic GPU"));
}

#[test]
fn machine_ir() {
    let (folder, [before, after]) = (TempDir::new().unwrap(), mir(&IR));
    let [first, second] =
        [("before.mir", &before), ("after.mir", &after)].map(|(name, text)| file(&folder, name, text));
    however_it_is_saved(&format!("check FILE {}", second.display()), "mir", "#", &before);
    however_it_is_saved(&format!("check {} FILE", first.display()), "mir", "#", &after);
    however_it_is_saved("alloc FILE -o -", "mir", "#", &before);
    assert!(refusal("check FILE", "-", &before).contains("from after allocation too"));
}

#[test]
fn machine_ir_with_debug_info_and_odd_names_or_without_its_ir() {
    let with_debug_info = mir(&clang_text(&KERNELS.replace("twice", "größe"), "-g -S -emit-llvm"));
    assert!(with_debug_info[0].contains("DBG_VALUE"));
    let without_ir = mir(&IR).map(|text| text.split_once("\n...\n").unwrap().1.to_owned());
    assert!(refusal("alloc FILE -o -", "k.mir", &without_ir[0]).contains("give one with --target"));
    for [before, after] in [with_debug_info, without_ir] {
        let folder = TempDir::new().unwrap();
        let check = format!("check {} FILE", file(&folder, "before.mir", &before).display());
        for allocated in [after, result("alloc FILE --target gfx1100 -o -", "k.mir", &before)] {
            assert!(result(&check, "after.mir", allocated).contains("allocation: 4 functions proved"));
        }
    }
}

#[test]
fn machine_ir_with_many_functions() {
    let one = common::text("fuzz/tests/__fuzz__/parse_mir/corpus/tuples.mir");
    let many = |text: &str| String::from_iter((0..1000).map(|n| text.replace(" k0\n", &format!(" k{n}\n"))));
    let allocated = |text: &str| result("alloc FILE --target gfx1100 -o -", "k.mir", text);
    assert!(allocated(&many(&one)) == many(&allocated(&one)));
}

#[test]
fn a_compilers_assembly() {
    let (folder, text) = (TempDir::new().unwrap(), clang_text(KERNELS, "-g -S"));
    assert_eq!(however_it_is_saved(RUN, "s", ";", &text), RAN);
    assert!(
        however_it_is_saved("hazards FILE", "s", ";", &text).contains("in 4 functions; no wait is missing")
    );
    let object = file(&folder, "k.hsaco", link(clang(KERNELS, "-c")).unwrap());
    assert!(
        result(&format!("diff {} FILE", object.display()), "k.amdgcn", &text)
            .contains("twice: both builds store the same")
    );
    assert!(refusal("asm FILE -o -", "k.s", &text).contains("`run` takes whole kernels"));
    let line = 1 + text.lines().position(|line| line.contains("s_endpgm")).unwrap();
    assert!(refusal(RUN, "k.s", text.replace("s_endpgm", "s_end")).contains(&format!("k.s:{line}:")));
    let line = 1 + text.lines().position(|line| line.contains("global_load")).unwrap();
    let hasty = text.replace("s_waitcnt lgkmcnt(0)", "s_nop 0");
    for command in [RUN, "hazards FILE"] {
        let said = stderr(&on(command, "k.s", &hasty).code(1));
        assert!(said.contains(&format!("k.s:{line}:")), "{said}");
    }
}

#[test]
fn plain_assembly() {
    let text = common::text("fuzz/tests/__fuzz__/parse_assembly/corpus/collatz-gfx1100.s");
    however_it_is_saved("asm FILE --target gfx1100 -o -", "s", "//", &text);
    let code = on("asm FILE --target gfx1100 -o -", "-", &text).success().get_output().stdout.clone();
    for command in ["disasm FILE --target gfx1100", "hazards FILE --target gfx1100"] {
        assert_eq!(result(&format!("{command} --raw"), "-", &code), result(command, "k.bin", &code));
    }
}

#[test]
fn intels_assembly_and_zebins() {
    let zebin =
        on("compile example:collatz --target xehp -o -", "-", "").success().get_output().stdout.clone();
    let text = result("disasm FILE", "-", &zebin);
    however_it_is_saved("asm FILE --target xehp -o -", "asm", "//", &text);
    however_it_is_saved("hazards FILE --target xehp", "asm", "//", &text);
    let ran = result("run FILE --grid 16 --group 16 --arg u32[64]", "-", &zebin);
    assert!(ran.starts_with("argument 0: u32[64]=0,0,0,0,1,0,0,0,7,"), "{ran}");
}

#[test]
fn a_radv_log_with_other_output() {
    let log = radv_log();
    let expected = however_it_is_saved("check FILE", "aco", "WARNING:", &log.repeat(2));
    assert!(expected.contains("allocation: 2 functions proved"), "{expected}");
    let noisy = log
        .replace("\nBB2\n", "\nBB2\n\x1b[33mwarning\x1b[0m: 60 fps\nloading...")
        .replace("After RA:", "\nloading...After RA:");
    assert_eq!(
        result("check FILE", "log.txt", format!("$ vkcube\n{log}\nFrame 1\n{noisy}\nDone.")),
        expected
    );
    let within_a_line = log.replace("\t v1: %8:", "loading...\t v1: %8:");
    assert!(refusal("check FILE", "log.txt", within_a_line).contains("other output is mixed into this line"));
}

#[test]
fn stripped_code_objects() {
    let object = link(clang(KERNELS, "-g -c")).unwrap();
    let [stripped, bare] = ["--strip-all", "--strip-sections"]
        .map(|flag| Tool::llvm("llvm-objcopy").args([flag, "-", "-"]).run(&object[..]).unwrap().stdout);
    assert_eq!(result(RUN, "-", &stripped), RAN);
    for command in [RUN, "hazards FILE", "disasm FILE", "diff FILE FILE"] {
        assert_eq!(result(command, "-", &stripped), result(command, "größe.hsaco", &object), "{command}");
        assert!(
            stderr(&on(command, "k.hsaco", &bare).code(3)).contains("without section headers"),
            "{command}"
        );
    }
}

#[test]
fn a_report_shows_a_terminals_codes_and_does_not_send_them() {
    let said = refusal("verify FILE", "k.wave", "\x1b[31moutput out[16]");
    assert!(said.contains("␛[31moutput") && !said.contains('\x1b'), "{said}");
}
