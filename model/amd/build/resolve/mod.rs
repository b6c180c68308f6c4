//! From a row's mnemonic to its [`Op`]. No other code looks at the letters of a mnemonic.
//!
//! `kind` gives each operation its [`Kind`], by the files for scalar, vector and memory instructions. The
//! functions below it each state one more fact. docs/instruction-tables.md says how to add an instruction.

mod class;
mod memory;
mod scalar;
mod vector;
mod wait_rules;

use crate::function::names;
use crate::op::kind::{
    Control, Direction, Event, Extension, Implicit, Kind, Op, OtherHalf, Setting, Tested, Unit,
};
use crate::stored::Suffix;
pub(crate) use memory::high_half_form;
pub(crate) use wait_rules::WaitRules;

/// The format of the rows that are made of two halves.
pub(crate) const PAIR_FORMAT: &str = "VOPD";

/// All that a row's [`Op`] may depend on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Spelled {
    pub(crate) name: &'static str,
    pub(crate) suffix: Suffix,
    /// The name after `tables/renames`, which is the same on all targets.
    pub(crate) operation: &'static str,
    pub(crate) format: &'static str,
    pub(crate) operands: Operands,
}

/// What a `shape` line shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Operands {
    writes: bool,
    updates: bool,
    writes_mask: bool,
    has_op_sel: bool,
}

impl Operands {
    pub(crate) fn of(shape: &str) -> Operands {
        let has = |is: fn(&str) -> bool| shape.split(' ').any(|word| is(word.trim_start_matches(['(', '!'])));
        Operands {
            writes: has(|word| word.starts_with(['=', '+'])),
            updates: has(|word| word.starts_with('+')),
            writes_mask: has(|word| word.starts_with('=') && word.contains(":mask")),
            has_op_sel: has(|word| word.starts_with("op_sel") && !word.starts_with("op_sel_hi")),
        }
    }
}

impl Spelled {
    /// Whether the operation's name has one of these between its underscores.
    fn has_word(&self, words: &[&str]) -> bool {
        self.operation.split('_').any(|word| words.contains(&word))
    }

    fn starts_with(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.operation.starts_with(prefix))
    }

    pub(crate) fn extension(&self) -> Option<Extension> {
        match self.format {
            format if format.contains("DPP") => Some(Extension::Dpp),
            format if format.contains("SDWA") => Some(Extension::Sdwa),
            _ => None,
        }
    }

    pub(crate) fn implied_suffix(&self) -> Suffix {
        match (self.extension(), self.format.starts_with("VOP3")) {
            _ if self.format == PAIR_FORMAT => Suffix::None,
            _ if !self.format.starts_with("VOP") && self.format != "VINTRP" => Suffix::None,
            (None, false) => Suffix::E32,
            (None, true) => Suffix::E64,
            (Some(Extension::Dpp), false) => Suffix::Dpp,
            (Some(Extension::Dpp), true) => Suffix::E64Dpp,
            (Some(Extension::Sdwa), _) => Suffix::Sdwa,
        }
    }

    pub(crate) fn offset_replaces_null(&self) -> bool {
        self.format == "SMEM"
    }
}

pub(crate) fn op(row: &Spelled) -> Op {
    let unit = unit(row.format);
    let kind = kind(row, unit);
    Op {
        kind,
        unit,
        event: event(row, unit),
        fence: memory::fence(row),
        extension: row.extension(),
        class: class::class(row, unit),
        updates_result: row.operands.updates
            || matches!(kind, Kind::Mixed(..)) && row.has_word(&["f16"])
            || row.has_word(&["pkaccum"]),
        writes_lane_mask: unit == Unit::Vector && row.operands.writes_mask,
        has_early_clobber: vector::has_early_clobber(row),
        is_commutative: vector::is_commutative(row),
        has_narrow_bus: matches!(row.operation, "v_lshlrev_b64" | "v_lshrrev_b64" | "v_ashrrev_i64"),
        other_half: other_half(row, kind),
        reads: reads(row, kind),
        writes: writes(row, kind),
    }
}

fn unit(format: &str) -> Unit {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| format.starts_with(prefix));
    match format {
        "DS" => Unit::Lds,
        "EXP" | "LDSDIR" => Unit::Export,
        _ if starts(&["SOP"]) => Unit::Scalar,
        _ if starts(&["SMEM"]) => Unit::ScalarMemory,
        _ if starts(&["VOP", "VINT"]) => Unit::Vector,
        _ if starts(&["FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF", "MIMG", "VIMAGE", "VSAMPLE"]) => {
            Unit::VectorMemory
        }
        _ => panic!("the format {format} belongs to no unit"),
    }
}

fn kind(row: &Spelled, unit: Unit) -> Kind {
    let (prefix, name) = row.operation.split_once('_').unwrap_or((row.operation, ""));
    let known = match unit {
        _ if row.format == PAIR_FORMAT => Some(Kind::Dual),
        Unit::Scalar => scalar::kind(name),
        Unit::Vector if row.format == "VINTERP" => vector::interpolation(name),
        Unit::Vector if name.starts_with("interp") => vector::parameter(name).map(Kind::Parameter),
        Unit::Vector => vector::kind(name),
        Unit::ScalarMemory => memory::scalar(row, name),
        Unit::VectorMemory => memory::vector(row, prefix, name),
        Unit::Lds => memory::lds(row, name),
        Unit::Export => vector::parameter(name).map(Kind::Parameter),
    };
    known.unwrap_or(Kind::Other)
}

/// As in LLVM's SIInsertWaitcnts.
fn event(row: &Spelled, unit: Unit) -> Option<Event> {
    match unit {
        Unit::Vector => None,
        Unit::Scalar => (row.has_word(&["rtn", "isfirst"])
            || row.starts_with(&["s_get_barrier_state", "s_barrier_leave"]))
        .then_some(Event::Scalar),
        Unit::ScalarMemory => Some(Event::Scalar),
        Unit::Lds => Some(Event::Lds),
        Unit::Export if row.operands.writes => Some(Event::ParameterLoad),
        Unit::Export => Some(Event::Export),
        Unit::VectorMemory => match row.operation {
            "global_inv" => Some(Event::Load),
            _ if row.has_word(&["inv", "invl2", "wbinv", "wbinvl1"]) => None,
            _ if row.starts_with(&["image_bvh"]) => Some(Event::Bvh),
            _ if row.starts_with(&["image_sample", "image_gather", "image_msaa", "image_get_lod"]) => {
                Some(Event::Sample)
            }
            _ if row.operands.writes || row.has_word(&["load"]) => Some(Event::Load),
            _ => Some(Event::Store),
        },
    }
}

/// Before RDNA, only operations that can pick a half or that accumulate leave the other half alone.
fn other_half(row: &Spelled, kind: Kind) -> OtherHalf {
    match kind {
        Kind::Memory(_) => OtherHalf::ClearedWithEcc,
        _ if row.extension() == Some(Extension::Sdwa) => OtherHalf::Cleared,
        _ if row.operands.has_op_sel || row.has_word(&["fmac"]) => OtherHalf::Kept,
        _ if row.has_word(&["mac", "madak", "madmk"]) => OtherHalf::KeptUnlessMacClears,
        _ => OtherHalf::ClearedUnlessTargetKeeps,
    }
}

fn reads(row: &Spelled, kind: Kind) -> Implicit {
    let tests = |register: Tested| matches!(kind, Kind::Control(Control::BranchIf { tested, .. }) if tested == register);
    let with_lds = matches!(kind, Kind::Memory(access) if access.direction == Direction::WithLds);
    Implicit {
        scc: tests(Tested::Scc),
        vcc: tests(Tested::Vcc),
        exec: tests(Tested::Exec) || scalar::writes_exec(row),
        m0: with_lds
            || row.has_word(&["block"])
            || row.starts_with(&[
                "s_movrel",
                "v_movrel",
                "v_swaprel",
                "s_sendmsg",
                "s_ttracedata",
                "v_interp",
            ])
            || row.starts_with(&[
                "ds_gws",
                "ds_append",
                "ds_consume",
                "ds_ordered",
                "ds_load_addtid",
                "ds_store_addtid",
            ])
            || row.format == "LDSDIR",
    }
}

fn writes(row: &Spelled, kind: Kind) -> Implicit {
    Implicit {
        scc: row.has_word(&["saveexec", "wrexec", "isfirst"])
            || row.starts_with(&["s_alloc_vgpr", "s_barrier_leave"]),
        vcc: false,
        exec: row.has_word(&["cmpx"]) || scalar::writes_exec(row),
        m0: matches!(kind, Kind::Setting(Setting::Indexing { index: true, .. }))
            || row.operation == "s_set_gpr_idx_mode",
    }
}

/// The operation that does the same in fewer bytes, where the result is also the last source, or where a
/// constant fits in 16 bits.
pub(crate) fn short_form(row: &Spelled) -> Option<String> {
    match row.operation {
        "v_fma_f32" => Some("v_fmac_f32".into()),
        "s_mov_b32" => Some("s_movk_i32".into()),
        "s_add_i32" => Some("s_addk_i32".into()),
        "s_mul_i32" => Some("s_mulk_i32".into()),
        name => name.strip_prefix("s_cmp_").map(|comparison| format!("s_cmpk_{comparison}")),
    }
}
