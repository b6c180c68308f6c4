//! Assembly text as people and compilers write it: what it includes, and what it says of its target.

use assert_cmd::assert::Assert;
use tempfile::TempDir;

use crate::common::{file, json, stderr, stdout, wavecheck};

const LOAD: &str = "global_load_b32 v0, v[4:5], off";
const USE: &str = "v_mov_b32 v1, v0\ns_endpgm\n";
const WAIT: &str = "s_waitcnt vmcnt(0)\n";

fn run(folder: &TempDir, words: &str) -> Assert {
    wavecheck(words).current_dir(folder.path()).assert()
}

#[track_caller]
fn says(run: Assert, status: i32, cause: &str) {
    let said = stderr(&run.code(status));
    assert!(said.contains(cause), "{said}");
}

fn with_folders(names: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    names.iter().for_each(|name| std::fs::create_dir(folder.path().join(name)).unwrap());
    folder
}

fn directive(id: &str) -> String {
    format!(".amdgcn_target \"amdgcn-amd-amdhsa--{id}\"\n")
}

fn target_of(folder: &TempDir, words: &str) -> String {
    let results = json(&run(folder, &format!("hazards --json {words}")).success());
    results["files"][0]["checked"]["targets"][0].as_str().unwrap().to_owned()
}

/// A kernel that stores 7, with these lines in its descriptor and in its metadata.
fn kernel(code: &str, descriptor: &str, lanes: u32, metadata: &str) -> String {
    format!(
        "k:\ns_load_b64 s[0:1], s[0:1], 0\nv_mov_b32 v0, 0\nv_mov_b32 v1, 7\n{code}\ns_waitcnt lgkmcnt(0)
global_store_b32 v0, v1, s[0:1]\ns_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel k\n{descriptor}
.amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 4\n.end_amdhsa_kernel
.amdgpu_metadata\n---\namdhsa.version: [1, 0]\n{metadata}\namdhsa.kernels:
  - {{.name: k, .symbol: k.kd, .sgpr_count: 4, .vgpr_count: 4, .kernarg_segment_align: 8, .kernarg_segment_size: 8,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: {lanes},
     .max_flat_workgroup_size: 64, .args: [{{.size: 8, .offset: 0, .value_kind: global_buffer}}]}}
...\n.end_amdgpu_metadata\n"
    )
}

fn stores_seven(folder: &TempDir, words: &str) {
    run(folder, &format!("run {words} --grid 1 --group 1 --arg u32[1]"))
        .success()
        .stdout("argument 0: u32[1]=7\n");
}

#[test]
fn includes_are_found_beside_the_file_and_then_in_the_given_folders() {
    let folder = with_folders(&["src", "lib"]);
    file(&folder, "src/k.s", format!("{LOAD}\n.include \"wait.inc\"\n{USE}"));
    file(&folder, "plain.s", format!("{LOAD}\n{WAIT}{USE}"));
    file(&folder, "src/wait.inc", ".include \"deeper.inc\"\n");
    file(&folder, "wait.inc", "s_nop 0\n");
    file(&folder, "lib/wait.inc", "s_nop 0\n");
    file(&folder, "lib/deeper.inc", WAIT);
    for command in ["hazards", "disasm", "asm -o -"] {
        says(run(&folder, &format!("{command} src/k.s --target gfx1100")), 2, "deeper.inc");
        run(&folder, &format!("{command} src/k.s --target gfx1100 -I lib")).success();
    }
    let code =
        |name| run(&folder, &format!("asm {name} --target gfx1100 -Ilib -o -")).get_output().stdout.clone();
    assert_eq!(code("src/k.s"), code("plain.s"));
    says(run(&folder, "asm src/k.s --target gfx1100 -I lib -o lib/deeper.inc"), 2, "would replace");
}

#[test]
fn errors_are_shown_in_the_file_that_has_them() {
    let folder = TempDir::new().unwrap();
    file(&folder, "wrong.inc", "s_nop 0\ns_nope 0\n");
    for (name, include) in [("k.s", ".include"), ("k.S", "#include")] {
        file(&folder, name, format!("{}{include} \"wrong.inc\"\ns_nop 0\n  s_end\n", directive("gfx1100")));
        for command in ["hazards", "asm -o -"] {
            let said = stderr(&run(&folder, &format!("{command} {name}")).code(2));
            assert!(said.contains("wrong.inc:2:1") && said.contains(&format!("{name}:4:3")), "{said}");
        }
    }
    file(&folder, "self.s", ".include \"self.s\"\n");
    says(run(&folder, "asm self.s --target gfx1100 -o -"), 2, "at most 64 deep");
}

#[test]
fn a_capital_s_is_preprocessed_for_its_gpu() {
    let folder = with_folders(&["src"]);
    file(&folder, "src/names.h", "#define RESULT v0\n");
    let code = format!(
        "#include \"names.h\"\n{}{LOAD}\n#if defined(CAREFUL) && defined(__gfx1100__)\n{WAIT}#endif\nv_mov_b32 v1, RESULT\n",
        directive("gfx1100")
    );
    file(&folder, "src/k.S", code);
    says(run(&folder, "hazards src/k.S"), 1, "src/k.S:7:1");
    run(&folder, "hazards src/k.S -D CAREFUL").success();
    let size = |flags| run(&folder, &format!("asm src/k.S -o - {flags}")).success().get_output().stdout.len();
    assert_eq!([size(""), size("-DCAREFUL")], [12, 16]);
}

#[test]
fn a_preprocessor_line_that_is_not_preprocessed_is_refused() {
    let folder = TempDir::new().unwrap();
    let guarded = format!("{LOAD}\n#ifdef DEBUG\n{WAIT}#endif\n{USE}");
    file(&folder, "k.s", &guarded);
    file(&folder, "outer.S", ".include \"k.s\"\n");
    file(&folder, "comments.s", "# if all goes well\n# define nothing\ns_endpgm\n");
    for command in ["hazards", "disasm", "asm -o -"] {
        for name in ["k.s", "outer.S"] {
            says(
                run(&folder, &format!("{command} {name} --target gfx1100")),
                2,
                "k.s:2: this line is for the C",
            );
        }
        run(&folder, &format!("{command} comments.s --target gfx1100")).success();
    }
    says(wavecheck("hazards - --target gfx1100").write_stdin(guarded).assert(), 2, "preprocessor");
}

#[test]
fn the_target_is_the_one_that_the_assembler_meets() {
    let folder = TempDir::new().unwrap();
    let dead = format!("; {0}/*\n{0}*/\n.if 0\n{0}.endif\n", directive("gfx1100"));
    file(&folder, "none.s", format!("{dead}s_endpgm\n"));
    file(&folder, "target.inc", directive("gfx90a:xnack-"));
    file(&folder, "k.s", format!("{dead}v_accvgpr_read_b32 v0, a0\n.include \"target.inc\"\ns_endpgm\n"));
    file(&folder, "two.s", directive("gfx900") + &directive("gfx942") + "s_endpgm\n");
    file(&folder, "new.s", directive("gfx9999") + "s_endpgm\n");
    assert_eq!(target_of(&folder, "k.s"), "gfx90a");
    assert_eq!(target_of(&folder, "none.s --target gfx942"), "gfx942");
    says(run(&folder, "hazards none.s"), 2, "names no GPU");
    says(run(&folder, "hazards k.s --target gfx942"), 2, "k.s says gfx90a, but --target says gfx942");
    for command in ["hazards", "asm -o -"] {
        says(run(&folder, &format!("{command} two.s")), 2, "target");
        says(run(&folder, &format!("{command} new.s")), 2, "unknown target `gfx9999`");
    }
    says(wavecheck("asm - -o -").write_stdin("s_endpgm").assert(), 2, "names no GPU");
}

#[test]
fn the_metadata_may_be_all_that_names_the_target() {
    let folder = TempDir::new().unwrap();
    let text = kernel("", "", 32, "amdhsa.target: 'amdgcn-amd-amdhsa--gfx1101'");
    file(&folder, "k.s", &text);
    file(&folder, "dead.s", format!("s_endpgm\n.if 0\n{text}.endif\n"));
    assert_eq!(target_of(&folder, "k.s"), "gfx1101");
    says(run(&folder, "hazards k.s --target gfx1100"), 2, "conflicting targets");
    says(run(&folder, "hazards dead.s"), 2, "names no GPU");
}

#[test]
fn the_wave_size_is_that_of_the_assembled_kernel() {
    let folder = TempDir::new().unwrap();
    let computed = ".set small, 0\n; .amdhsa_wavefront_size32 1\n".to_owned()
        + &kernel("v_cmp_eq_u32 vcc, v0, v1", ".amdhsa_wavefront_size32 small", 64, "");
    for text in [computed, kernel("", "", 64, "")] {
        file(&folder, "k.s", text);
        stores_seven(&folder, "k.s --target gfx1100");
        assert!(!stdout(&run(&folder, "hazards k.s --target gfx1100").success()).contains("assumed"));
        says(run(&folder, "hazards k.s --target gfx1100 --wave 32"), 2, "conflicting wave sizes");
    }
    file(&folder, "bare.s", "s_endpgm\n");
    assert!(stdout(&run(&folder, "hazards bare.s --target gfx1100").success()).contains("wave32 assumed"));
    says(run(&folder, "hazards bare.s --target gfx942 --wave 32"), 2, "no waves of 32");
}

#[test]
fn what_a_newer_llvm_prints_for_triton_is_read() {
    let folder = TempDir::new().unwrap();
    let triple = "amdgpu12.01-amd-amdhsa-unknown-gfx1201";
    let code = ".cfi_startproc\n.cfi_llvm_register_pair 16, 62, 32, 63, 32\n.cfi_endproc\n.Lend:";
    let hint = ".amdhsa_inst_pref_size ((instprefsize(.Lend-k)<<4)&4080)>>4";
    let text = kernel(code, hint, 32, &format!("amdhsa.target: {triple}"));
    file(&folder, "k.amdgcn", format!(".amdgcn_target \"{triple}\"\n{text}"));
    stores_seven(&folder, "k.amdgcn");
}

#[test]
fn halves_of_registers_are_read_in_both_syntaxes_and_printed_so_that_they_assemble() {
    let folder = TempDir::new().unwrap();
    let text = "v_add_f16 v0.l, v1.h, v2.l\nv_add_f16 v[0].h, v[200].h, v2.l\nv_add_f16 v0, v1, v2\n\
                v_fma_f16 v0, v1, v2, v3 op_sel:[1,0,0,1]\ns_endpgm\n";
    file(&folder, "k.s", text);
    for target in ["gfx1100", "gfx1201"] {
        let listing = |name: &str| {
            let listing = stdout(&run(&folder, &format!("disasm {name} --target {target}")).success());
            let lines = listing.lines().filter(|line| line.starts_with('\t'));
            String::from_iter(lines.map(|line| line.split("//").next().unwrap().trim_end().to_owned() + "\n"))
        };
        run(&folder, &format!("asm k.s --target {target} -o k.bin")).success();
        let ours = listing("k.bin");
        file(&folder, "again.s", &ours);
        assert!(ours.contains("v0.h, v200.h, v2.l"), "{ours}");
        assert_eq!([listing("k.s"), listing("again.s")], [ours.clone(), ours]);
    }
}

#[test]
fn a_string_that_is_not_utf8_is_not_changed_in_silence() {
    let text = b"s_endpgm\n.rodata\n.ascii \"caf\xe9\"\n";
    says(
        wavecheck("hazards - --target gfx1100").write_stdin(text).assert(),
        2,
        "-:3: this string is not UTF-8",
    );
}
