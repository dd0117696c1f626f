use core::fmt;

/// Text that is not a valid [`Backoff`](crate::Backoff) or [`Policy`](crate::Policy).
///
/// ```
/// let error = "exp(5)".parse::<retry_core::Backoff>().unwrap_err();
/// assert_eq!(error.to_string(), "`5` at column 5 has no unit; write `5s` or `5ms`");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError(pub(crate) retry_grammar::ParseError);

impl ParseError {
    /// Where the mistake is, in characters from 1.
    #[must_use]
    pub fn column(&self) -> usize {
        self.0.column()
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl core::error::Error for ParseError {}
