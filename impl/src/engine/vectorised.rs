//! Chooses the host's vector instructions at run time.

/// Runs `work` as it was compiled for the widest vectors that this processor has. That reaches only what is inlined
/// here, so the closure and the loops that it calls need `#[inline(always)]`. What those loops write is an argument, and
/// not captured, so that the compiler knows it to be apart from what they read.
///
/// NEON is part of every 64-bit Arm, and a debug build vectorises nothing.
#[cfg_attr(
    not(debug_assertions),
    multiversion::multiversion(targets(
        "x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl+bmi1+bmi2+f16c+fma+lzcnt+popcnt",
        "x86_64+avx2+bmi1+bmi2+f16c+fma+lzcnt+popcnt",
    ))
)]
#[inline]
pub(super) fn vectorised<Written, T>(written: &mut Written, work: impl FnOnce(&mut Written) -> T) -> T {
    work(written)
}
