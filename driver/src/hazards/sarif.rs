//! Findings as SARIF 2.1.0, which code hosts and editors show beside the source.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use wavecheck_check::hazards::rules;

use super::finding::{Finding, NOT_FOLLOWED};
use super::{FileSummary, Files};
use crate::code::SourceLines;
use crate::report::{Report, Status};

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Every finding is a result. A file that could not be checked is a notification, and fails the invocation.
pub fn sarif(files: &Files) -> Value {
    let summaries = || files.files.iter().map(|file| &file.details);
    let results =
        summaries().flat_map(|it| it.checked.findings.iter().map(|finding| result(&it.file, finding)));
    let is_a_finding = |report: &&Report| {
        report.status == Status::Fault
            || [NOT_FOLLOWED, "missing-wait", "missing-wait-states"].contains(&&*report.code)
    };
    let failure = |FileSummary { file, .. }: &FileSummary, report: &Report| json!({ "level": "error", "message": text(&report.message), "locations": [{ "physicalLocation": artifact(file) }] });
    let failures = summaries().flat_map(|it| {
        it.reports.iter().filter(|it| !is_a_finding(it)).map(move |report| failure(it, report))
    });
    let failures = Vec::from_iter(failures);
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "wavecheck",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(files.rules.keys().map(|name| rule(name))),
            } },
            "invocations": [{ "executionSuccessful": failures.is_empty(), "toolExecutionNotifications": failures }],
            "results": Vec::from_iter(results),
            "properties": { "notChecked": files.not_checked },
        }],
    })
}

/// In a message, braces mark arguments and brackets mark links.
fn text(plain: &str) -> Value {
    json!({ "text": plain.replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}

fn artifact(file: &str) -> Value {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    json!({ "artifactLocation": { "uri": format!("{scheme}{}", utf8_percent_encode(file, IN_A_PATH)) } })
}

fn rule(name: &str) -> Value {
    match rules::named(name) {
        Some(rule) => {
            json!({ "id": name, "shortDescription": text(rule.summary), "help": text(&format!("Source: {}", rule.source)) })
        }
        None => json!({ "id": name, "shortDescription": text("The check could not follow the code.") }),
    }
}

fn result(file: &str, finding: &Finding) -> Value {
    let report = finding.diagnostic(&SourceLines::default()).finish();
    let mut place = artifact(file);
    match finding.line {
        Some(line) => place["region"] = json!({ "startLine": line }),
        None => place["address"] = json!({ "absoluteAddress": finding.address() }),
    }
    let function =
        (!finding.function.is_empty()).then(|| json!({ "name": finding.function, "kind": "function" }));
    json!({
        "ruleId": finding.rule(),
        "level": if finding.status() == Status::Fault { "error" } else { "warning" },
        "message": text(&Vec::from_iter([report.message].into_iter().chain(report.notes)).join("\n")),
        "locations": [{ "physicalLocation": place, "logicalLocations": Vec::from_iter(function) }],
    })
}
