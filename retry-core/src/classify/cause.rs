//! One error in a chain of causes, and its link to the next. `walk` follows the links.

use core::any::Any;
use core::error::Error;
use core::time::Duration;

use super::contexts::{Contexts, HasContexts};
use super::hint::Hint;
use super::{Classes, Classification, Classify};
use crate::dyn_error::DynError;

/// References to one error, through each trait that its type is known to implement.
#[derive(Clone, Copy, Default)]
pub struct Cause<'a> {
    pub(crate) classify: Option<&'a dyn Classify>,
    pub(crate) error: Option<&'a DynError>,
    pub(crate) any: Option<&'a dyn Any>,
    /// Kept apart because an error that borrows cannot be a `DynError`, but its source is one.
    pub(crate) source: Option<&'a DynError>,
    pub(crate) contexts: Option<Contexts<'a>>,
}

/// An error's own classes and hint, and the cause that the walk visits next.
#[derive(Clone, Copy, Default)]
pub struct Link<'a> {
    pub(crate) classes: Classes,
    pub(crate) hint: Option<Hint>,
    /// Whether later causes add their classes and hints. Patterns see them either way.
    pub(crate) inherits: bool,
    /// The next cause, if that is not the error's `source()`.
    pub(crate) inner: Option<Cause<'a>>,
    pub(crate) aborted: Option<crate::Aborted>,
    /// The cause is an error of a type that is neither built in nor registered.
    pub(crate) is_unknown_type: bool,
    #[cfg(feature = "std")]
    pub(crate) io_kind: Option<std::io::ErrorKind>,
}

impl<'a> Link<'a> {
    /// A link with these classes and this hint. The error's causes add nothing to them.
    pub fn own(classes: Classes, hint: Option<Duration>) -> Self {
        Self { classes, hint: hint.map(Hint::Wait), ..Self::default() }
    }

    #[must_use]
    pub fn with(self, more: Classification) -> Self {
        let Classification { classes, hint, .. } = more.and(self.own_classification());
        Self { classes, hint, ..self }
    }

    pub(crate) fn own_classification(&self) -> Classification {
        Classification::new(self.classes, self.hint)
    }

    /// Also inherits the classes and hint of `inner`, or of `source()` if `inner` is `None`.
    pub fn inheriting(self, inner: Option<Cause<'a>>) -> Self {
        Self { inherits: true, inner, ..self }
    }

    /// Lets patterns match `inner`, without inheriting its classes.
    pub fn showing(self, inner: Option<Cause<'a>>) -> Self {
        Self { inner, ..self }
    }
}

impl<'a> Cause<'a> {
    pub(crate) fn of_error(error: &'a DynError) -> Self {
        Self { error: Some(error), source: error.source(), ..Self::default() }
    }

    pub(crate) fn with_contexts(error: &'a impl HasContexts) -> Self {
        let (contexts, error) = error.contexts();
        Self { contexts: Some(contexts), ..Self::of_error(error) }
    }

    pub(crate) fn of_classified(error: &'a dyn Classify) -> Self {
        Self { classify: Some(error), ..Self::default() }
    }

    pub(crate) fn of_classified_error<E: Classify + Error>(error: &'a E) -> Self {
        Self { source: error.source(), ..Self::of_classified(error) }
    }

    pub fn source(self) -> Option<&'a DynError> {
        self.source
    }
}
