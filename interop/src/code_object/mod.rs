//! AMDGPU code objects for the HSA runtime, versions 3 to 6: ELF shared objects with a descriptor for
//! each kernel and a note of metadata. They are specified under "ELF Code Object" in LLVM's AMDGPUUsage.

mod code;
mod debug;
mod declared;
mod metadata;
mod reader;
mod text;
mod unlinked;
mod writer;

pub(crate) use code::size_of;
pub use code::{
    Function, functions, group_limits, is_code_object, is_linked, kernel_waves, labelled_code, target_id,
    with_jumps_resolved,
};
pub use debug::{SourceFrame, source_frames};
pub use declared::{Declared, declared, id_after_triple};
pub(crate) use reader::malformed;
pub use reader::{ReadError, read};
pub use text::write_text;
pub use unlinked::{Unlinked, load_unlinked};
pub(crate) use writer::turns_xnack_off;
pub use writer::{CompiledKernel, write};

use object::elf::{NoteType, OsAbi};

const OS_ABI_HSA: OsAbi = OsAbi(64);
const NOTE_OWNER: &[u8] = b"AMDGPU";
const NOTE_METADATA: NoteType = NoteType(32);
/// The processor's name follows this in the metadata.
const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// The most bytes that an image and a block of arguments may take when loaded.
/// These keep a few corrupt bytes from asking for all the memory there is.
pub(crate) const MAX_IMAGE_BYTES: u64 = 1 << 28;
const MAX_ARGUMENT_BYTES: u64 = 1 << 20;
