//! The pages of the manual.

use std::path::PathBuf;

use crate::common;

pub fn pages() -> Vec<PathBuf> {
    [vec![common::root().join("README.md")], common::files("docs", "md")].concat()
}

/// The code blocks of a page that are in `language`.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let all = page.split("```").skip(1).step_by(2);
    all.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}
