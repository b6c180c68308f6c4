//! `exec` on programs that need no HIP compiler. `runtime/tests` has the rest.

use crate::common::{self, stderr, stdout, wavecheck};

#[test]
fn a_program_keeps_its_arguments_its_streams_and_its_status() {
    let script = r#"test -f "$WAVECHECK_HIP" && cat && echo "$1"; exit 7"#;
    let run =
        wavecheck("exec -- sh -c").args([script, "sh", "--json"]).write_stdin("given ").assert().code(7);
    assert_eq!(
        (&*stdout(&run), &*stderr(&run)),
        ("given --json\n", "wavecheck: no kernel was launched, 0 faults\n")
    );
}

#[test]
fn bad_usage_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let source = common::file(&folder, "kernel.hip", "precious");
    wavecheck("exec --json").arg(&source).arg("true").assert().code(2);
    assert_eq!(common::text(source), "precious");
    for words in ["exec", "exec no-such-program", "exec --target xehpc true", "run corpus", "run Cargo.toml"]
    {
        wavecheck(words).assert().code(2);
    }
}
