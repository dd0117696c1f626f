//! What was expected, and where.

use core::fmt;

const FOUND_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    Expected(&'static str),
    Unknown { what: &'static str, names: &'static [&'static str], nearest: Option<&'static str> },
    NoUnit,
    Repeated,
    Rule(&'static str),
}

/// Text that does not follow the grammar.
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError {
    problem: Problem,
    column: usize,
    field: Option<&'static str>,
    // Inline, because there may be no allocator.
    found: [u8; FOUND_BYTES],
    found_len: u8,
}

impl ParseError {
    pub(crate) fn new(problem: Problem, column: usize, token: &str) -> Self {
        let mut found = [0; FOUND_BYTES];
        let mut found_len: u8 = 0;
        for (slot, byte) in found.iter_mut().zip(token.bytes()) {
            *slot = byte;
            found_len += 1;
        }
        Self { problem, column, field: None, found, found_len }
    }

    pub(crate) fn in_field(self, field: &'static str) -> Self {
        Self { field: Some(field), ..self }
    }

    /// Where the mistake is, in characters from 1.
    #[must_use]
    pub fn column(&self) -> usize {
        self.column
    }

    fn found(&self) -> &str {
        let bytes = &self.found[..usize::from(self.found_len)];
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    fn write_found(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.found() {
            "" => f.write_str(", found the end of the text"),
            quote @ ("\"" | "'") => write!(f, ", found `{quote}`"),
            found => write!(f, ", found `{}`", found.escape_debug()),
        }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (found, column) = (self.found(), self.column);
        if let Some(field) = self.field {
            write!(f, "invalid `{field}`: ")?;
        }
        match self.problem {
            Problem::Expected(what) => {
                write!(f, "expected {what} at column {column}")?;
                self.write_found(f)
            }
            Problem::Unknown { what, nearest: Some(nearest), .. } => {
                write!(f, "unknown {what} `{found}` at column {column}; did you mean `{nearest}`?")
            }
            Problem::Unknown { what, names, nearest: None } => {
                write!(f, "expected a {what} (")?;
                for (index, name) in names.iter().enumerate() {
                    write!(f, "{}`{name}`", if index == 0 { "" } else { ", " })?;
                }
                write!(f, ") at column {column}")?;
                self.write_found(f)
            }
            Problem::NoUnit => {
                write!(
                    f,
                    "`{found}` at column {column} has no unit; write `{found}s` or `{found}ms`"
                )
            }
            Problem::Repeated => {
                write!(f, "`{found}` is given again at column {column}; remove one")
            }
            Problem::Rule(rule) => write!(f, "{rule} (at column {column})"),
        }
    }
}

impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ParseError").field(&format_args!("{self}")).finish()
    }
}

impl core::error::Error for ParseError {}
