//! The user's text in an event: an error's message and a call's label.

use core::fmt;

use crate::classify::cause::DynError;

/// What tells one call of a function from another.
pub trait Labels {
    /// The option `label`.
    fn label(&self) -> Option<&dyn fmt::Display>;

    /// The server of a request through the middleware.
    fn origin(&self) -> Option<&str> {
        None
    }
}

pub type Label<'a> = Option<&'a dyn Labels>;

/// The run-time driver's, worked out once for a call.
#[cfg(feature = "std")]
#[derive(Default)]
pub struct LabelTexts {
    pub(crate) label: Option<std::string::String>,
    pub(crate) origin: Option<std::string::String>,
}

#[cfg(feature = "std")]
impl Labels for LabelTexts {
    fn label(&self) -> Option<&dyn fmt::Display> {
        self.label.as_ref().map(|label| label as _)
    }

    fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }
}

/// An error's text, if its type can give any.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Display(&'a dyn fmt::Display),
    /// A message, and the first of its causes.
    Caused(&'a dyn fmt::Display, &'a DynError),
    Debug(&'a dyn fmt::Debug),
    None,
}

impl<'a> Text<'a> {
    pub(crate) fn caused_by(self, source: Option<&'a DynError>) -> Self {
        match (self, source) {
            (Self::Display(message), Some(source)) => Self::Caused(message, source),
            _ => self,
        }
    }
}

/// How much of an error's text is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redaction {
    /// `redact = false`
    Nothing,
    /// The default: what [`scrub`](super::scrub::scrub) finds.
    Secrets,
    /// `redact`
    Everything,
}

impl Redaction {
    pub(crate) const fn written(hides_all: bool) -> Self {
        if hides_all { Self::Everything } else { Self::Nothing }
    }

    /// What may be shown of an error's text.
    #[cfg(feature = "std")]
    pub fn apply(self, text: &str) -> Option<std::borrow::Cow<'_, str>> {
        match self {
            Self::Nothing => Some(text.into()),
            Self::Secrets => Some(super::scrub::scrub(text)),
            Self::Everything => None,
        }
    }
}
