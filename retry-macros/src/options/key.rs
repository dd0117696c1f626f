//! The name of an option as the user wrote it.

use std::fmt;

use proc_macro2::{Ident, Span};

/// What the parser of a value knows about its option. It carries the example, so that a parser need not
/// look the option up in the table.
pub struct Key {
    pub ident: Ident,
    /// The option with a typical value, in backticks, for error messages.
    pub example: String,
}

impl Key {
    pub fn span(&self) -> Span {
        self.ident.span()
    }
}

impl PartialEq<str> for Key {
    fn eq(&self, name: &str) -> bool {
        self.ident == name
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ident.fmt(f)
    }
}
