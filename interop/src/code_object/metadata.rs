//! The MessagePack note that describes a code object's kernels.

use serde::{Deserialize, Serialize};
use wavecheck_amd::object::{Argument, ArgumentKind};

#[derive(Deserialize, Serialize)]
pub(super) struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    pub(super) kernels: Vec<KernelEntry>,
    #[serde(rename = "amdhsa.printf", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) printf: Vec<String>,
    /// Version 1.0 has none. A loader goes by the ELF header.
    #[serde(rename = "amdhsa.target", default, skip_serializing_if = "Option::is_none")]
    pub(super) target: Option<String>,
    #[serde(rename = "amdhsa.version")]
    pub(super) version: [u32; 2],
}

#[derive(Deserialize, Serialize)]
pub(super) struct KernelEntry {
    #[serde(rename = ".name")]
    pub(super) name: String,
    /// The name of the descriptor.
    #[serde(rename = ".symbol")]
    pub(super) symbol: String,
    #[serde(rename = ".args", default)]
    pub(super) arguments: Vec<ArgumentEntry>,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub(super) max_group: u32,
    #[serde(rename = ".reqd_workgroup_size", default, skip_serializing_if = "Option::is_none")]
    pub(super) required_group: Option<[u32; 3]>,
    #[serde(rename = ".kernarg_segment_size")]
    pub(super) argument_bytes: u64,
    #[serde(rename = ".kernarg_segment_align")]
    pub(super) argument_align: u64,
    #[serde(rename = ".group_segment_fixed_size")]
    pub(super) shared_bytes: u64,
    #[serde(rename = ".private_segment_fixed_size")]
    pub(super) private_bytes: u64,
    #[serde(rename = ".wavefront_size")]
    pub(super) lanes: usize,
    #[serde(rename = ".sgpr_count")]
    pub(super) sgprs: u16,
    #[serde(rename = ".vgpr_count")]
    pub(super) vgprs: u16,
}

#[derive(Deserialize, Serialize)]
pub(super) struct ArgumentEntry {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
    #[serde(rename = ".type_name", default, skip_serializing_if = "Option::is_none")]
    type_name: Option<String>,
    #[serde(rename = ".address_space", default, skip_serializing_if = "Option::is_none")]
    address_space: Option<String>,
    #[serde(rename = ".pointee_align", default, skip_serializing_if = "Option::is_none")]
    pointee_align: Option<u32>,
}

const VALUE: &str = "by_value";
const BUFFER: &str = "global_buffer";
const SHARED: &str = "dynamic_shared_pointer";
const HIDDEN: &str = "hidden_";

impl From<ArgumentEntry> for Argument {
    fn from(entry: ArgumentEntry) -> Argument {
        let kind = match (entry.kind.as_str(), entry.kind.strip_prefix(HIDDEN)) {
            (VALUE, _) => ArgumentKind::Value,
            (BUFFER, _) => ArgumentKind::Buffer,
            (SHARED, _) => ArgumentKind::Shared { align: entry.pointee_align.unwrap_or(1).max(1) },
            (_, Some(name)) => ArgumentKind::Hidden(name.to_owned()),
            (other, None) => ArgumentKind::Opaque(other.to_owned()),
        };
        Argument { offset: entry.offset, size: entry.size, kind, type_name: entry.type_name }
    }
}

impl From<&Argument> for ArgumentEntry {
    fn from(argument: &Argument) -> ArgumentEntry {
        let (kind, space, pointee_align) = match &argument.kind {
            ArgumentKind::Value => (VALUE.to_owned(), None, None),
            ArgumentKind::Buffer => (BUFFER.to_owned(), Some("global"), None),
            ArgumentKind::Shared { align } => (SHARED.to_owned(), Some("local"), Some(*align)),
            ArgumentKind::Hidden(name) => (format!("{HIDDEN}{name}"), None, None),
            ArgumentKind::Opaque(kind) => (kind.clone(), None, None),
        };
        let Argument { offset, size, type_name, .. } = argument.clone();
        ArgumentEntry {
            offset,
            size,
            kind,
            type_name,
            address_space: space.map(str::to_owned),
            pointee_align,
        }
    }
}

/// The little that the hazard check needs, which is far quicker to read than the whole.
#[derive(Deserialize)]
pub(super) struct Limits<'a> {
    #[serde(rename = "amdhsa.kernels", borrow)]
    pub(super) kernels: Vec<KernelLimit<'a>>,
}

#[derive(Deserialize)]
pub(super) struct KernelLimit<'a> {
    #[serde(rename = ".symbol")]
    pub(super) symbol: &'a str,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub(super) max_group: u32,
}
