//! The label and the origin of a call, as its events show them.

use core::fmt;

/// The values that distinguish one call of a function from another in events.
pub trait Labels {
    /// The option `label`.
    fn label(&self) -> Option<&dyn fmt::Display>;

    /// The server of a request through the middleware.
    fn origin(&self) -> Option<&str> {
        None
    }
}

pub type Label<'a> = Option<&'a dyn Labels>;

/// The labels that the run-time driver formats once for each call.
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
