//! What the hazard check does not look at, which a pass must be read with.

use wavecheck_amd::target::Feature;
use wavecheck_impl::target::Target;

/// For the GPUs of these names, each once.
pub fn not_checked<'a>(targets: impl IntoIterator<Item = &'a str>) -> Vec<&'static str> {
    let mut all = Vec::new();
    for limit in targets.into_iter().filter_map(|name| name.parse().ok()).flat_map(limits) {
        if !all.contains(&limit) {
            all.push(limit);
        }
    }
    all
}

fn limits(target: Target) -> Vec<&'static str> {
    let mut limits = vec!["the order of memory (stores, fences and barriers)"];
    match target {
        Target::Amd(target) => {
            limits
                .extend(target.has(Feature::WaitStates).then_some("wait states on registers indexed by m0"));
            let by_feature = [
                (!target.has(Feature::WaitStates), "what s_waitcnt_depctr and s_wait_alu guard"),
                (!target.has(Feature::WaitStates), "v_cmpx before v_permlane"),
                (target.has(Feature::Xnack), "clauses replayed under XNACK"),
                (target.has(Feature::Rdna1Errata), "the errata of RDNA 1"),
                (
                    target.has(Feature::Agprs) && !target.has(Feature::UnifiedVgprs),
                    "a vector write that reaches a memory access through an AGPR move",
                ),
            ];
            limits.extend(by_feature.into_iter().filter(|(applies, _)| *applies).map(|(_, limit)| limit));
        }
        Target::Xe(_) => limits.extend([
            "waits skipped when no channel is on",
            "sr0, ce and the accumulators of math macros",
            "tokens above the thread's limit",
        ]),
    }
    limits
}
