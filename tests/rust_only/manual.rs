//! The flags and links that the manual shows.

use crate::common;
use crate::common::manual::{blocks, pages};

/// These take long, or need the reader's own files.
#[test]
fn each_other_command_has_only_flags_that_exist() {
    let all: String = pages().iter().flat_map(|page| blocks(&common::text(page), "sh")).collect();
    let commands: Vec<&str> = all
        .lines()
        .filter_map(|line| line.strip_prefix("wavecheck "))
        .filter(|it| !it.contains('$'))
        .collect();
    assert!(!commands.is_empty());
    for command in commands {
        let words =
            shlex::split(command).unwrap().into_iter().take_while(|it| !["--", ">", "|"].contains(&&**it));
        common::wavecheck("").args(words).arg("--help").assert().success();
    }
}

#[test]
fn each_link_leads_to_a_file() {
    for page in pages() {
        let prose = String::from_iter(common::text(&page).split("```").step_by(2));
        for link in prose.split("](").skip(1).filter_map(|it| it.split([')', '#']).next()) {
            assert!(
                link.contains("://") || page.with_file_name("").join(link).exists(),
                "{}: {link}",
                page.display()
            );
        }
    }
}
