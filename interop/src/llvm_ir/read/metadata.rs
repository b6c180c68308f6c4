//! Tuples of metadata, as far as alias analysis reads them.

use wavecheck_ir::Member;

use super::lexer::skip;
use crate::tokens::Tokens;

/// The `7` of `!7`.
pub(super) fn node_number(token: &str) -> Option<u32> {
    token.strip_prefix('!')?.parse().ok()
}

/// None if what `tokens` define is no tuple, as debug information is not.
pub(super) fn tuple(mut tokens: Tokens) -> Option<Vec<Member>> {
    tokens.eat("distinct");
    if !(tokens.eat("!") && tokens.eat("{")) {
        return None;
    }
    let mut members = Vec::new();
    while !matches!(tokens.peek(), "}" | "") {
        let mut last = "";
        while !matches!(tokens.peek(), "," | "}" | "") {
            last = tokens.peek();
            skip(&mut tokens);
        }
        members.push(
            node_number(last)
                .map(Member::Node)
                .or(last.parse().ok().map(Member::Number))
                .unwrap_or(Member::Other),
        );
        tokens.eat(",");
    }
    Some(members)
}
