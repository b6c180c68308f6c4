//! Which operations can give results that the source language leaves open.

use crate::exec::monitored::Latitude;

/// By a scalar or a vector operation's name, without its `s_` or `v_`. One that starts a carry chain
/// is the low half of a wider sum, whose sign is in the high half.
pub(super) fn latitude(name: &str) -> Latitude {
    Latitude::Overflow(match name {
        "add_nc_u32" | "add_nc_i32" | "add_co_ci_u32" | "add_u32" | "add_i32" | "addk_i32" | "addc_u32" => {
            |[a, b, _]| a + b
        }
        "sub_nc_u32" | "sub_nc_i32" | "sub_co_ci_u32" | "sub_u32" | "sub_i32" | "subb_u32" => {
            |[a, b, _]| a - b
        }
        "subrev_nc_u32" | "subrev_co_ci_u32" => |[a, b, _]| b - a,
        "add3_u32" => |[a, b, c]| a + b + c,
        "mul_lo_u32" | "mul_i32" | "mulk_i32" | "mul_u32_u24" | "mul_i32_i24" => |[a, b, _]| a * b,
        "mad_u32_u24" | "mad_i32_i24" | "mad_u64_u32" => |[a, b, c]| a * b + c,
        "lshl_b32" => |[a, by, _]| a << (by & 31),
        "lshlrev_b32" => |[by, a, _]| a << (by & 31),
        "lshl_add_u32" => |[a, by, c]| (a << (by & 31)) + c,
        "add_lshl_u32" => |[a, b, by]| (a + b) << (by & 31),
        "add_nc_u64" => return Latitude::WideOverflow(|[a, b, _]| a + b),
        "sub_nc_u64" => return Latitude::WideOverflow(|[a, b, _]| a - b),
        "mul_u64" => return Latitude::WideOverflow(|[a, b, _]| a * b),
        "lshl_add_u64" => return Latitude::WideOverflow(|[a, by, c]| (a << (by & 7)) + c),
        "rcp_iflag_f32" => return Latitude::IntegerReciprocal,
        _ => return if rounds(name) { Latitude::Rounding } else { Latitude::None },
    })
}

/// `rcp` is left out, since integer divisions use it. A build that divides otherwise has operations that are in.
fn rounds(name: &str) -> bool {
    const STEMS: [&str; 21] = [
        "add", "sub", "subrev", "mul", "fma", "fmac", "fmaak", "fmamk", "mad", "mac", "madak", "madmk",
        "rsq", "sqrt", "exp", "log", "sin", "cos", "div", "dot2", "dot2acc",
    ];
    let has_floats = ["_f16", "_f32", "_f64", "_bf16"].iter().any(|it| name.ends_with(it));
    has_floats
        && !name.starts_with("div_scale")
        && name.split('_').next().is_some_and(|it| STEMS.contains(&it))
}
