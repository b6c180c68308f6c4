//! `diff`, on builds that differ in ways that few inputs show and on right builds that look different; and
//! the arguments that `run` and `diff` take.

use assert_cmd::assert::Assert;
use tempfile::TempDir;
use wavecheck_interop::tool::Tool;
use wavecheck_interop::{llc, ocloc};

use crate::common::{build_opencl, file, json, stderr, stdout, wavecheck};

const IDS: &str = r#"
    #define X __builtin_amdgcn_workitem_id_x()
    #define Y __builtin_amdgcn_workitem_id_y()
    #define Z __builtin_amdgcn_workitem_id_z()
    #define GX __builtin_amdgcn_workgroup_id_x()
    #define GZ __builtin_amdgcn_workgroup_id_z()
    #define I (int)(X + GX * __builtin_amdgcn_workgroup_size_x())
    #define BARRIER __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); __builtin_amdgcn_s_barrier()
"#;
const INTEGERS: &str = "global int *out, global const int *in, int n";
const FLOATS: &str = "global float *out, global const float *in, float a";

fn built(target: &str, parameters: &str, body: &str, flags: &[&str]) -> Vec<u8> {
    build_opencl(target, &format!("{IDS} kernel void k({parameters}) {{ {body} }}"), flags)
}

/// Its metadata has no types.
fn hip(level: &str, parameters: &str, body: &str) -> Vec<u8> {
    let source = format!(r#"{IDS} extern "C" __attribute__((global)) void k({parameters}) {{ {body} }}"#);
    let flags = "-x hip --offload-arch=gfx942 --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc -c -o - -";
    Tool::llvm("clang").arg(level).args(flags.split(' ')).run(source).unwrap().stdout
}

fn diff(builds: &[Vec<u8>; 2], flags: &str) -> Assert {
    let folder = TempDir::new().unwrap();
    file(&folder, "a.hsaco", &builds[0]);
    file(&folder, "b.hsaco", &builds[1]);
    wavecheck(&format!("diff a.hsaco b.hsaco {flags}")).current_dir(&folder).assert()
}

/// The builds of a body in which `@` stands for each of two texts.
fn variants(parameters: &str, body: &str, texts: [&str; 2]) -> [Vec<u8>; 2] {
    texts.map(|text| built("gfx1100", parameters, &body.replace('@', text), &[]))
}

fn levels(target: &str, parameters: &str, body: &str) -> [Vec<u8>; 2] {
    ["-O0", "-O2"].map(|level| built(target, parameters, body, &[level]))
}

#[test]
fn exported_variables_are_compared_too() {
    let build = |body: &str, level| {
        let source = format!(
            "{IDS} global int seen[1024]; global int *global last; kernel void k({INTEGERS}) {{ {body} }}"
        );
        build_opencl("gfx1100", &source, &[level, "-fvisibility=default"])
    };
    let body = "out[I] = n; if (I < 1024) seen[I] = in[I] ^ 1; if (I == 0) last = &seen[3];";
    diff(&[build(body, "-O0"), build(body, "-O2")], "").success();
    let run = diff(&[build(body, "-O2"), build(&body.replace("^ 1", "^ 2"), "-O2")], "").code(1);
    assert!(stderr(&run).contains("of `seen`"), "{}", stderr(&run));
}

#[test]
fn differences_that_few_inputs_show_are_found() {
    for (body, texts) in [
        ("if (I @ n) out[I] = in[I];", ["<", "<="]),
        ("if (I < n) out[I] = in[I] + @;", ["I", "(I & 255)"]),
        ("out[I + 4096 * (Z + 16 * GZ)] = @;", ["Z * GZ", "0"]),
        ("out[I] = in[I] @ 123456 ? 1 : 2;", [">", ">="]),
        ("if (n == 77001) if (in[I] == 4242) out[I] = @; else out[I] = 0;", ["1", "2"]),
        ("out[I] = @in[I] >> 3;", ["", "(uint)"]),
        ("out[I] = in[I] & @;", ["0xfffff", "0x1fffff"]),
        ("int own[64]; for (int j = 0; j < 64; j++) own[j] = in[j]; out[I] = own[in[I] & @];", ["63", "31"]),
    ] {
        let said = stderr(&diff(&variants(INTEGERS, body, texts), "").code(1));
        assert!(said.contains("different-stores"), "{body}: {said}");
    }
}

#[test]
fn wide_constants_and_negative_zero_are_tried_on_every_seed() {
    let wide = "global ulong *out, global const ulong *in, ulong n";
    for builds in [
        variants(wide, "out[I] = in[I] == @;", ["0x123456789a", "0x123456789b"]),
        variants(wide, "out[I] = n == @;", ["0xcbf29ce484222325", "0xcbf29ce584222325"]),
        variants(FLOATS, "out[I] = in[I] @ 0.f ? in[I] : 0.f;", [">", ">="]),
    ] {
        (0..6).for_each(|seed| _ = diff(&builds, &format!("--seed {seed}")).code(1));
    }
}

#[test]
fn a_tile_is_compared_in_the_one_workgroup_that_it_suits() {
    let body = "local int tile[16][16]; tile[Y][X] = in[Y * 16 + X]; BARRIER; out[GX * 256 + Y * 16 + X] = tile[@][15 - Y];";
    diff(&variants(INTEGERS, body, ["15 - X", "15 - (X & 7)"]), "").code(1);
    diff(&levels("gfx942", INTEGERS, &body.replace('@', "X")), "").success();
}

#[test]
fn a_race_or_a_fault_in_the_second_build_alone_is_a_fault() {
    // In ascending order the right store comes last.
    let overwritten = variants(
        INTEGERS,
        "@ out[I] = in[I];",
        ["", "if (X == 0 && GX == 0 && I + 64 < __builtin_amdgcn_grid_size_x()) out[64] = 7;"],
    );
    assert!(stderr(&diff(&overwritten, "").code(1)).contains("work items race in b.hsaco"));
    let unsynchronised =
        variants(INTEGERS, "local int t[256]; t[X] = in[I]; @; out[I] = t[X / 2];", ["BARRIER", ""]);
    assert!(stderr(&diff(&unsynchronised, "").code(1)).contains("missing-barrier"));
    let endless = variants(
        INTEGERS,
        "int s = 0; for (int j = 1; j < n; j @) s += ((volatile global int *)in)[j]; out[I] = s;",
        ["<<= 1", ">>= 1"],
    );
    assert!(stderr(&diff(&endless, "").code(1)).contains("no-end"));
}

#[test]
fn rounding_is_no_fault_and_hides_none() {
    let body = "float p = in[I] * a; float s = p + in[I + 1]; out[2 * I] = s; ((global int *)out)[2 * I + 1] = s * 4096 + @;";
    let fused = |text: &str| built("gfx942", FLOATS, &body.replace('@', text), &["-ffp-contract=fast"]);
    let unfused = built("gfx942", FLOATS, &body.replace('@', "0"), &["-O0", "-ffp-contract=off"]);
    let right = [unfused.clone(), fused("0")];
    assert!(stdout(&diff(&right, "").success()).contains("only but for rounding"));
    diff(&right, "--exact").code(1);
    diff(&[unfused, fused("1")], "").code(1);
    diff(&variants(FLOATS, "out[I] = in[I] * @;", ["0.3f", "0.3001f"]), "").code(1);
    diff(&variants(FLOATS, "out[I] = in[I] + as_float(@);", ["1", "2"]), "").code(1);
}

#[test]
fn an_integer_that_looks_like_a_float_must_be_equal() {
    let body = "out[2 * I] = in[I] * a; ((global int *)out)[2 * I + 1] = 0x3f800000 + I + @;";
    diff(&variants(FLOATS, body, ["0", "1"]), "").code(1);
}

#[test]
fn what_the_language_leaves_open_is_left_out_and_said() {
    for (body, reason) in [
        ("out[I] = in[I] + n > in[I];", "overflow"),
        ("out[I] = 1; out[I + 1] = 2; out[I + 4096] = out[I];", "race"),
        ("int own[40]; for (int j = 0; j < 40; j++) own[j] = in[j]; out[I] = own[in[I]];", "overrun"),
    ] {
        let found = json(
            &diff(
                &levels("gfx1100", "global int *restrict out, global const int *in, int n", body),
                "--json",
            )
            .success(),
        );
        assert!(found["kernels"][0]["left_out"][reason].as_u64() > Some(0), "{body}: {found}");
    }
}

#[test]
fn a_size_that_is_given_the_bits_of_a_float_may_overflow() {
    let body = "int i = (n * m + Y) * n + I; if (I < n) out[I + 4096 * Y] = in[i - n] + in[i + n * m] - 6.1f * in[i];";
    let builds = ["-O0", "-O2"].map(|level| hip(level, "float *out, const float *in, int n, int m", body));
    diff(&builds, "").success();
}

#[test]
fn overflow_excuses_neither_unsigned_code_nor_the_second_build_alone() {
    let hash = "if (I < n) { uint x = in[I]; x ^= x >> @; out[I] = x * 0x85ebca6bu; }";
    diff(&variants("global uint *out, global const uint *in, int n", hash, ["24", "25"]), "").code(1);
    let product = "((global long *)out)[I] = (@)in[I] * in[I + 1];";
    diff(&variants(INTEGERS, product, ["long", "int"]), "").code(1);
    diff(&variants(INTEGERS, "out[I] = in[I] * 8 + (in[I] >> @);", ["20", "21"]), "").code(1);
    let [slow, fast] = levels("gfx1100", INTEGERS, "out[I] = in[I] + in[I + 1] > in[I];");
    diff(&[fast, slow], "").success();
    let cast = "int x = in[I], y = in[I + 1]; out[I] = x + y > x;";
    diff(&levels("gfx1100", "global int *out, global const uint *in", cast), "").success();
    diff(
        &levels("gfx942", "global int *out, global const long *in", "out[I] = in[I] + in[I + 1] > in[I];"),
        "",
    )
    .success();
}

#[test]
fn a_kernel_that_mostly_needs_an_excuse_is_undecided() {
    let builds = variants(INTEGERS, "out[I] = n == 1 ? 0 : @ / (in[I] >> 30);", ["I", "I + 1"]);
    let said = stdout(&diff(&builds, "--arg 1=i32[4096]").code(3));
    assert!(said.contains("inputs show nothing"), "{said}");
}

#[test]
fn a_dropped_atomic_operation_is_a_fault_though_the_sums_agree() {
    let texts = ["__atomic_fetch_add(out, in[GX], 0)", "*out += in[GX]"];
    let said = stderr(&diff(&variants(INTEGERS, "if (X == 0) @;", texts), "").code(1));
    assert!(said.contains("work items of b.hsaco race on byte 0 of argument 0"), "{said}");
    diff(&levels("gfx1100", INTEGERS, "if (X == 0) *out += in[GX];"), "").success();
}

/// A workgroup's sum, which one work item of each row adds to the result. `@` stands for a barrier.
const REDUCTION: &str = "local float s[256]; s[X] = I < n ? in[I] : 0; BARRIER;
    for (int k = __builtin_amdgcn_workgroup_size_x() / 2; k > 0; k >>= 1) { if (X < k) s[X] += s[X + k]; @; }
    if (X == 0) __scoped_atomic_fetch_add(out, s[0], __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);";
const SUMMANDS: &str = "global float *out, global const float *in, int n";

#[test]
fn floats_may_be_added_atomically_in_any_order() {
    let builds = levels("gfx1100", SUMMANDS, &REDUCTION.replace('@', "BARRIER"));
    diff(&builds, "--grid 24,24 --group 8,8 --arg 2=i32=1").success();
}

#[test]
fn atomic_operations_do_not_excuse_a_missing_barrier() {
    let builds = ["BARRIER", ""].map(|text| built("gfx900", SUMMANDS, &REDUCTION.replace('@', text), &[]));
    assert!(stderr(&diff(&builds, "--grid 256 --group 256").code(1)).contains("missing-barrier"));
}

#[test]
fn sizes_of_unknown_type_are_kept_small() {
    let body = "for (unsigned long i = I; i < n; i += __builtin_amdgcn_grid_size_x()) y[i] += a * x[i] / @;";
    let build =
        |text| hip("-O2", "double *y, const double *x, double a, unsigned long n", &body.replace('@', text));
    diff(&[build("3.0"), build("3.0001")], "").code(1);
    let found = json(&diff(&[build("3.0"), build("3.0")], "--json").success());
    assert!(found["kernels"][0]["inputs"].as_u64() > Some(48), "{found}");
}

#[test]
fn ties_and_small_and_negative_floats_are_tried() {
    for (body, texts) in [
        ("out[I] = @(in[I] * a);", ["__builtin_rintf", "__builtin_roundf"]),
        (
            "float s = 0; for (int j = 0; j < 32; j++) s += in[j] * in[j]; out[I] = in[I] / (s + @);",
            ["1e-6f", "1e-7f"],
        ),
        (
            "float m = @; for (int j = 0; j < 64; j++) m = __builtin_fmaxf(m, in[j]); out[I] = m;",
            ["-1e30f", "0"],
        ),
    ] {
        diff(&variants(FLOATS, body, texts), "").code(1);
    }
}

#[test]
fn a_narrow_index_past_a_constant_table_is_no_fault() {
    let build = |neighbour: u32, index: &str| {
        let tables =
            format!("constant char table[] = {{4, 3, 2, 1}}; constant int next[] = {{{neighbour}}};");
        build_opencl(
            "gfx1100",
            &format!(
                "{IDS} {tables} kernel void k(global char *out, global uchar *in) {{ out[I] = table[{index}]; }}"
            ),
            &[],
        )
    };
    assert!(stdout(&diff(&[build(1, "in[I]"), build(2, "in[I]")], "").success()).contains("constant array"));
    diff(&[build(1, "in[I]"), build(1, "in[I] ^ 1")], "").code(1);
}

#[test]
fn the_order_of_atomic_operations_is_no_fault() {
    let body =
        "for (int j = 0; j < 2; j++) out[1 + __atomic_fetch_add((global uint *)out, 1, 0)] = in[2 * I + j];";
    let builds = [&[][..], &["-mwavefrontsize64"]].map(|flags| built("gfx1100", INTEGERS, body, flags));
    assert!(stdout(&diff(&builds, "").success()).contains("the order of work items matters"));
    diff(&variants(INTEGERS, "__atomic_fetch_add(out + (in[I] & 7), @, 0);", ["X", "I"]), "").code(1);
}

#[test]
fn a_bool_in_hip_is_0_or_1() {
    let build = |level: &str, test: &str| {
        hip(level, "int *out, const bool *mask, bool flag", &format!("out[I] = mask[I] {test} flag ? 3 : 4;"))
    };
    // With two `bool`s nearly two thirds of the inputs are left out, and on some seeds more, which is undecided.
    assert!(
        stdout(&diff(&[build("-O0", "!="), build("-O2", "!=")], "--seed 1").success())
            .contains("neither 0 nor 1")
    );
    diff(&[build("-O0", "!="), build("-O2", "||")], "").code(1);
}

/// A kernel as Triton lays it out: it reverses a tile of 256 words through dynamic LDS, with so many work items.
fn tile_kernel(items: u32, last: u32) -> Vec<u8> {
    let each = |text: &str| {
        String::from_iter(
            (0..256 / items)
                .map(|n| text.replace('#', &n.to_string()).replace('$', &(n * items).to_string())),
        )
    };
    let load = each(
        "%i# = add i32 %x, $
         %g# = add i32 %i#, %first
         %from# = getelementptr i32, ptr addrspace(1) %in, i32 %g#
         %v# = load i32, ptr addrspace(1) %from#
         %s# = getelementptr i32, ptr addrspace(3) @tile, i32 %i#
         store i32 %v#, ptr addrspace(3) %s#\n",
    );
    let store = each(&format!(
        "%r# = xor i32 %i#, {last}
         %t# = getelementptr i32, ptr addrspace(3) @tile, i32 %r#
         %w# = load i32, ptr addrspace(3) %t#
         %to# = getelementptr i32, ptr addrspace(1) %out, i32 %g#
         store i32 %w#, ptr addrspace(1) %to#\n"
    ));
    let ir = format!(
        r#"@tile = external addrspace(3) global [0 x i32], align 16
        define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, ptr addrspace(1) %a, ptr addrspace(1) %b) "amdgpu-flat-work-group-size"="1,{items}" {{
          %x = call i32 @llvm.amdgcn.workitem.id.x()
          %group = call i32 @llvm.amdgcn.workgroup.id.x()
          %first = mul i32 %group, 256
          {load}
          fence syncscope("workgroup") seq_cst
          call void @llvm.amdgcn.s.barrier()
          {store}
          ret void
        }}"#
    );
    let clang = Tool::llvm("clang")
        .args("-x ir -target amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O2 -c -o - -".split(' '));
    llc::link(clang.run(ir).unwrap().stdout).unwrap()
}

#[test]
fn tiles_get_dynamic_shared_memory_and_each_builds_own_number_of_waves() {
    let right = [tile_kernel(256, 255), tile_kernel(128, 255)];
    diff(&right, "").success();
    assert!(stdout(&diff(&right, "--shared 512").code(3)).contains("LDS (512 bytes)"));
    assert!(
        stderr(&diff(&[tile_kernel(256, 255), tile_kernel(128, 127)], "").code(1))
            .contains("workgroups of 128,1,1")
    );
}

#[test]
fn required_workgroups_are_respected() {
    let build = |size: u32| {
        let head = format!("__attribute__((reqd_work_group_size({size}, 1, 1))) kernel void k({INTEGERS})");
        build_opencl("gfx1100", &format!("{IDS} {head} {{ out[I] = in[I] + n; }}"), &[])
    };
    diff(&[build(96), build(64)], "").success();
    assert!(
        stderr(&diff(&[build(96), build(96)], "--group 64").code(2))
            .contains("requires a workgroup of 96,1,1")
    );
}

#[test]
fn intel_builds_are_searched_too() {
    let build = |bound: &str| {
        let body = format!(
            "int x = get_global_id(0), y = get_global_id(1); if (x < n && y {bound} n) out[y * n + x] = in[x] + y;"
        );
        ocloc::build("xehpg".parse().unwrap(), &format!("kernel void k({INTEGERS}) {{ {body} }}")).unwrap()
    };
    let right = build("<");
    diff(&[right.clone(), build("<=")], "").code(1);
    diff(&[right, build("+ 1 <=")], "").success();
}

#[test]
fn a_report_gives_the_flags_that_repeat_it_whatever_the_jobs() {
    let builds = variants(INTEGERS, "if (I < n) out[I] = in[I] + @;", ["I", "X"]);
    let said = stderr(&diff(&builds, "--seed 5 -j1").code(1));
    assert_eq!(said, stderr(&diff(&builds, "--seed 5 -j3").code(1)));
    let flags = said.lines().find_map(|line| Some(&line[line.find("--grid")?..])).unwrap();
    let again = stderr(&diff(&builds, flags).code(1));
    assert!(again.contains(&format!("on input 1: {flags}")), "{again}");
}

#[test]
fn the_user_can_fix_some_arguments_or_all() {
    let builds =
        variants(INTEGERS, "out[I] = n * n == 1522756 && in[I] * in[I] == 9801 ? @ : 0;", ["1", "2"]);
    diff(&builds, "--arg 2=i32=5").success();
    diff(&builds, "--grid 2 --arg _ --arg i32[2]=0,99 --arg i32=1234").code(1);
    let outside = diff(&builds, "--grid 8 --arg i32[4]").code(3);
    assert!(stdout(&outside).contains("of argument 0 (16 bytes) is out of bounds"));
    assert!(stdout(&diff(&builds, "--max-steps 3").code(3)).contains("within 3 instructions"));
    for wrong in [
        "--arg 3=i32=1",
        "--arg 2=f32=1",
        "--arg 2=i32=1 --arg 2=i32=1",
        "--arg 2=i32=1,2",
        "--grid 0",
        "--group 0",
    ] {
        diff(&builds, wrong).code(2);
    }
}

#[test]
fn a_kernel_in_only_one_file_is_named() {
    let one = "kernel void one(global int *p) { *p = 1; }";
    let builds = [one.to_owned(), format!("{one} {}", one.replace("one", "two"))]
        .map(|it| build_opencl("gfx942", &it, &[]));
    let said = stdout(&diff(&builds, "").code(2));
    assert!(
        said.contains("one: both builds store") && said.contains("a.hsaco has no kernel `two`"),
        "{said}"
    );
}

#[test]
fn run_refuses_what_contradicts_the_metadata_and_its_json_keeps_every_float() {
    let folder = TempDir::new().unwrap();
    let object = built("gfx942", "global float *out, int n, long m", "out[3] = n + m;", &[]);
    let object = file(&folder, "k.hsaco", object);
    let run = |arguments: &str| {
        let flags = arguments.split(' ').map(|it| format!("--arg={it}"));
        wavecheck("run --json --grid 1 --group 1").arg(&object).args(flags).assert()
    };
    let values = &json(&run("f32[4]=nan,inf,-inf,0 u32=1 i64=2").success())["buffers"][0]["values"];
    assert_eq!(*values, serde_json::json!(["NaN", "inf", "-inf", 3.0]));
    run("u8[16] u8=1,0,0,0 i64=2").success();
    for (arguments, declared) in [
        ("f32[4] f32=1 i64=2", "a value of the type `int`"),
        ("f32[4] {f32=1} i64=2", "a value of the type `int`"),
        ("f32[4] i32=1 i32[4]", "a value of the type `long`"),
        ("f32[4] i32=1 i32=1,2", "a value of the type `long`"),
        ("i32[4] i32=1 i64=2", "a buffer of `float`"),
        ("i64=5 i32=1 i64=2", "a buffer of `float`"),
        ("shared[16] i32=1 i64=2", "a buffer of `float`"),
    ] {
        assert!(stderr(&run(arguments).code(2)).contains(declared), "{arguments}");
    }
}
