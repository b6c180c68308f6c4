//! `check`, `alloc` and `compile` on the text form of allocation problems.

use tempfile::TempDir;

use crate::common::{self, file, json, stderr, stdout, wavecheck};

fn sample(name: &str) -> String {
    common::text(format!("corpus/problems/{name}.problem"))
}

#[test]
fn each_sample_has_the_verdict_that_its_name_says() {
    for path in common::files("corpus/problems", "problem") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let status = if name.starts_with("wrong-") {
            1
        } else if name == "unallocated" {
            2
        } else {
            0
        };
        wavecheck("check").arg(&path).assert().code(status);
    }
}

#[test]
fn what_alloc_writes_holds_whatever_allocation_it_was_given() {
    for name in ["unallocated", "wrong-clobbered", "wrong-stale-lanes", "operands"] {
        let allocated = stdout(&wavecheck("alloc - -o -").write_stdin(sample(name)).assert().success());
        let said = stdout(&wavecheck("check -").write_stdin(allocated).assert().success());
        assert!(said.starts_with("-: allocation: 1 function proved"), "{said}");
    }
}

#[test]
fn each_function_of_a_file_has_its_own_verdict_name_and_lines() {
    let (right, wrong, folder) = (sample("operands"), sample("wrong-clobbered"), TempDir::new().unwrap());
    let (dump, page) =
        (file(&folder, "dump.txt", [&*right, &right, &wrong].concat()), folder.path().join("page.html"));
    let results = json(&wavecheck("check --json --confirm --html").arg(&page).arg(dump).assert().code(1));
    let functions = results["functions"].as_array().unwrap();
    let verdicts =
        Vec::from_iter(functions.iter().map(|it| ["name", "status"].map(|key| it[key].as_str().unwrap())));
    assert_eq!(verdicts, [["operands", "holds"], ["operands#2", "holds"], ["wrong_clobbered", "fault"]]);
    let culprit = wrong.lines().position(|line| line.contains("v_lshlrev_b32")).unwrap();
    assert_eq!(functions[2]["report"]["places"][0]["line"], 2 * right.lines().count() + culprit + 1);
    assert!(functions[2]["report"]["notes"].to_string().contains("the problem executor confirms it"));
    assert_eq!(common::text(page).matches("<summary>").count(), 3);
}

#[test]
fn alloc_gives_figures_and_replaces_only_its_own_kind_of_file() {
    let folder = TempDir::new().unwrap();
    let (output, mir) = (file(&folder, "out.problem", "old"), file(&folder, "out.mir", "old"));
    let alloc =
        |output| wavecheck("alloc corpus/problems/unallocated.problem --json -o").arg(output).assert();
    assert_eq!(json(&alloc(&output).success())["functions"].as_array().map(Vec::len), Some(1));
    assert!(common::text(&output).contains(" @v"));
    assert!(stderr(&alloc(&mir).code(2)).contains("a file of another kind"));
}

#[test]
fn flags_that_mean_nothing_for_a_problem_are_refused() {
    for (words, cause) in [
        ("check FILE --target gfx1100", "declares its own registers"),
        ("check FILE --stage frames", "only the stage `allocation`"),
        ("check FILE FILE", "one file at a time"),
        ("alloc FILE -o - --max-vgprs 8", "declares its own registers"),
        ("alloc FILE -o - --target gfx1100", "declares its own registers"),
        ("verify FILE", "`wavecheck check`"),
    ] {
        let said =
            stderr(&wavecheck(&words.replace("FILE", "corpus/problems/operands.problem")).assert().code(2));
        assert!(said.contains(cause), "{words}: {said}");
    }
}

#[test]
fn the_problem_of_a_program_is_read_back() {
    for flags in ["--target gfx942 --max-vgprs 16", "--target xehpg"] {
        let emit = format!("compile corpus/programs/pressure-at-join.wave --emit problem {flags}");
        let text = stdout(&wavecheck(&emit).assert().success());
        wavecheck("check -").write_stdin(text.clone()).assert().success();
        wavecheck("alloc - -o -").write_stdin(text).assert().success();
    }
}
