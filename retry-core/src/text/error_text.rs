//! An error's message, borrowed so that it is formatted only if an event needs it.

use core::fmt;

use crate::dyn_error::DynError;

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
