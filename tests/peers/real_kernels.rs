//! wavecheck's allocator on kernels of hashcat and piglit, beside LLVM's.

use rayon::prelude::*;
use wavecheck_amd::banks::Caps;
use wavecheck_amd::target::Target;
use wavecheck_driver::mir::Allocated;
use wavecheck_driver::report::Status;
use wavecheck_fuzz::corrupt::Corruption;
use wavecheck_interop::llc::Llc;
use wavecheck_interop::mir::Module;

use crate::common;

#[test]
fn piglit_stores_what_llvms_build_does() {
    let files = common::real_kernels("gfx1100", "piglit-execute");
    let results = common::json(&common::wavecheck("verify --json").args(&files).assert().code(3));
    let (holding, others): (Vec<_>, Vec<_>) =
        results["files"].as_array().unwrap().iter().partition(|file| file["status"] == "holds");
    // One test reads registers in inline assembly without declaring them.
    assert!(
        matches!(others[..], [only] if only["result"].to_string().contains("reaches inline assembly")),
        "{others:?}"
    );
    let files = holding.iter().map(|file| &file["result"]["llvm"]);
    let linked: Vec<_> = files.filter(|file| file["not_run"].is_null()).collect();
    let decided = linked
        .iter()
        .filter(|file| file["kernels"].as_array().unwrap().iter().all(|kernel| kernel["status"] == "holds"));
    assert!(linked.len() > 80 && 100 * decided.count() >= 95 * linked.len());
}

#[test]
fn hashcat_holds_under_a_cap() {
    let files = common::real_kernels("gfx1100", "hashcat");
    let results =
        common::json(&common::wavecheck("verify --json --max-vgprs 48").args(&files).assert().success());
    let functions = results["files"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|file| file["result"]["llvm"]["functions"].as_array().unwrap());
    assert!(functions.clone().all(|function| function["registers"]["v"].as_u64() <= Some(48)));
    assert!(functions.map(|function| function["spills"].as_u64().unwrap()).sum::<u64>() > 1000);
}

#[test]
fn a_wrong_register_in_each_hashcat_file_is_caught() {
    let files = common::real_kernels("gfx1100", "hashcat");
    assert_eq!(files.len(), 6);
    files.par_iter().for_each(|path| {
        let mir = Llc::default().before_allocation(Target::GFX1100, &std::fs::read(path).unwrap()).unwrap();
        let mut allocated = Allocated::new(&Module::read(&mir).unwrap(), 1, Target::GFX1100, Caps::default()).unwrap();
        let (problem, ran) = (&allocated.lowered.problem, allocated.judged().execute(0).unwrap().ran);
        let reads_that_ran: Vec<usize> = ran.iter().flat_map(|inst| problem.operand_indices(inst)).filter(|&it| problem.all_operands()[it].access.reads()).collect();
        let mut wrong = Corruption::registers(problem, &allocated.allocation);
        wrong.retain(|it| matches!(it, Corruption::Register { operand, .. } if reads_that_ran.binary_search(operand).is_ok()));
        allocated.allocation = wrong[wrong.len() / 2].applied(problem, &allocated.allocation);
        for fault in [allocated.judged().check().err(), allocated.judged().execute(0).err()] {
            assert_eq!(fault.map(|it| it.status()), Some(Status::Fault), "{path:?}");
        }
    });
}
