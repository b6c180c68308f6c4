//! What the hazard check does not look at, which a pass must be read with.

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
    let mut limits = vec!["which fences and barriers the program needs"];
    match target {
        Target::Amd(_) => limits.push("LDS that waves share while they run different code"),
        Target::Xe(_) => limits.extend([
            "waits skipped when no channel is on",
            "sr0, ce and the accumulators of math macros",
            "tokens above the thread's limit",
        ]),
    }
    limits
}
