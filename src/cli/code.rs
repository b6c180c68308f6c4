//! The flags of the commands that read machine code or assembly.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use wavecheck_core::lanes::WaveSize;
pub(super) use wavecheck_driver::code::CodeFile;
use wavecheck_driver::code::{self, Options};
use wavecheck_driver::report::Report;

use super::mapped::Mapped;
use super::{files, flags, report_of};

/// How to read assembly text.
#[derive(Args, Clone, Default)]
pub(super) struct TextFlags {
    /// The GPU. It is needed if the file names none, and picks from a library that has several
    #[arg(long, value_parser = code::canonical_target)]
    target: Option<String>,
    /// Lanes in a wave, if the file does not say [default: the target's own]
    #[arg(long, visible_alias = "simd", value_name = "8|16|32|64", value_parser = flags::wave_size)]
    wave: Option<WaveSize>,
    /// Look here too for the files that assembly text includes
    #[arg(short = 'I', value_name = "DIR")]
    include_folders: Vec<PathBuf>,
    /// Define a macro for the preprocessor of `.S` files
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    definitions: Vec<String>,
}

impl TextFlags {
    pub(super) fn options(&self) -> Options {
        let TextFlags { target, wave, include_folders, definitions } = self.clone();
        Options {
            target,
            wave,
            is_raw: false,
            include_folders,
            definitions,
            on_include: Some(files::protect),
        }
    }
}

/// How to read any file of code.
#[derive(Args, Clone, Default)]
pub(super) struct Reading {
    #[command(flatten)]
    text: TextFlags,
    /// The file is bare machine code, as one that ends in `.bin` or `.raw` may be without this
    #[arg(long)]
    raw: bool,
}

impl Reading {
    pub(super) fn options(&self) -> Options {
        Options { is_raw: self.raw, ..self.text.options() }
    }

    /// Assembly text is assembled here.
    pub(super) fn open(&self, path: &Path) -> Result<CodeFile, Report> {
        let options = self.options();
        if self.raw || !files::is_assembly(path) {
            CodeFile::binary(path, Mapped::open(path).map_err(report_of)?, options)
        } else {
            CodeFile::assembly(path, read_assembly(path).map_err(report_of)?, options)
        }
    }
}

pub(super) fn read_assembly(path: &Path) -> Result<String> {
    let bytes = files::read(path)?;
    code::refuse_binary(path, &bytes)?;
    files::text_of(path, bytes)
}
