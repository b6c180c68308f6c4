//! Frame lowering as llc does it.

use crate::common;

#[test]
fn real_faults_in_the_contract_are_blamed_only_if_frame_lowering_brings_them_in() {
    for (name, register, pass) in [
        ("base-pointer-lost-across-a-call", "$sgpr32", Some("prologepilog")),
        ("whole-wave-call-over-the-callers-lanes", "$vgpr0", Some("prologepilog")),
        ("whole-wave-spill-over-the-callers-agpr", "$agpr1", Some("prologepilog")),
        ("inreg-argument-over-the-scratch-descriptor", "$sgpr0", None),
    ] {
        let text = common::text(format!("corpus/findings/{name}.ll"));
        let replay = text.lines().next().unwrap().strip_prefix("; replay: wavecheck check").unwrap();
        let results = common::json(&common::wavecheck(&format!("check --json {replay}")).assert().code(1));
        let fault = results["functions"]
            .as_array()
            .unwrap()
            .iter()
            .rfind(|it| it["stage"] == "frame lowering")
            .unwrap();
        assert_eq!(fault["report"]["message"], format!("{register} is not restored for the caller"));
        assert_eq!(fault["pass"].as_str(), pass, "{name}");
    }
}

#[test]
fn a_scavenged_copy_of_exec_is_found() {
    let run =
        common::wavecheck("check corpus/findings/saved-exec-scavenged-for-an-offset.ll -- -O0 -mcpu=gfx900")
            .assert()
            .code(1);
    assert!(common::stderr(&run).contains("error[wrong-exec]"));
}

#[test]
fn no_corruption_passes_that_the_model_shows_to_be_wrong() {
    let table = common::script("corrupt-frames", &["120"]);
    assert!(table.contains("| fault | wrong |"), "{table}");
}
