//! The software scoreboard's annotation of one instruction. `scoreboard` says what it means.

use super::names::named;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Swsb {
    pub distance: Option<Distance>,
    pub token: Option<Token>,
}

/// `X@count`: wait for the `count`-th latest instruction of a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Distance {
    pub pipe: PipeName,
    /// From 1 to [`Distance::MOST`].
    pub count: u8,
}

impl Distance {
    pub const MOST: u8 = 7;
}

named! {
    PipeName {
        /// Taken from the waiting instruction's sources.
        Inferred = 0, "";
        All = 1, "A", SeparatePipes;
        Float = 2, "F", SeparatePipes;
        Integer = 3, "I", SeparatePipes;
        Long = 4, "L", SeparatePipes;
        Math = 5, "M", MathPipe;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Token {
    pub id: u8,
    pub usage: TokenUse,
}

named! {
    TokenUse {
        /// Wait until the token's owner has finished.
        Dst = 1, ".dst";
        /// Wait until it has read its sources.
        Src = 2, ".src";
        /// Wait until it has finished, and become the owner.
        Set = 3, "";
    }
}

impl Swsb {
    pub const NONE: Swsb = Swsb { distance: None, token: None };

    pub fn with_distance(self, pipe: PipeName, count: u8) -> Swsb {
        Swsb { distance: Some(Distance { pipe, count }), ..self }
    }

    pub fn with_token(self, id: u8, usage: TokenUse) -> Swsb {
        Swsb { token: Some(Token { id, usage }), ..self }
    }
}
