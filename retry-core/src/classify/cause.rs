//! The walk along an error's causes, for classes, hints and patterns.

use core::any::Any;
use core::error::Error;
use core::time::Duration;

use super::contexts::{Contexts, HasContexts};
use super::hint::Hint;
use super::registry;
use super::{Classes, Classification, Classify};

/// Ends the walk of a chain that leads back to itself.
pub(crate) const MAX_DEPTH: usize = 64;

pub(crate) type DynError = dyn Error + 'static;

/// An error, through whichever traits it was seen to have.
#[derive(Clone, Copy, Default)]
pub struct Cause<'a> {
    pub(crate) classify: Option<&'a dyn Classify>,
    pub(crate) error: Option<&'a DynError>,
    pub(crate) any: Option<&'a dyn Any>,
    /// Kept apart because an error that borrows cannot be a `DynError`, but its source is one.
    pub(crate) source: Option<&'a DynError>,
    pub(crate) contexts: Option<Contexts<'a>>,
}

/// What a `Classify` type says of itself, and where the walk goes next.
#[derive(Clone, Copy, Default)]
pub struct Link<'a> {
    pub(crate) classes: Classes,
    pub(crate) hint: Option<Hint>,
    /// Whether later causes add their classes and hints. Patterns see them either way.
    pub(crate) inherits: bool,
    /// The next cause, where that is not `source()`.
    pub(crate) inner: Option<Cause<'a>>,
    pub(crate) aborted: Option<crate::Aborted>,
    /// The cause is an error of a type that is neither built in nor registered.
    pub(crate) is_unknown_type: bool,
    #[cfg(feature = "std")]
    pub(crate) io_kind: Option<std::io::ErrorKind>,
}

impl<'a> Link<'a> {
    /// These classes and this hint are the whole answer.
    pub fn own(classes: Classes, hint: Option<Duration>) -> Self {
        Self { classes, hint: hint.map(Hint::Wait), ..Self::default() }
    }

    #[must_use]
    pub fn with(self, more: Classification) -> Self {
        let Classification { classes, hint, .. } = more.and(self.own_part());
        Self { classes, hint, ..self }
    }

    pub(crate) fn own_part(&self) -> Classification {
        Classification::new(self.classes, self.hint)
    }

    /// Adds what `inner` has, or else what `source()` has.
    pub fn inheriting(self, inner: Option<Cause<'a>>) -> Self {
        Self { inherits: true, inner, ..self }
    }

    /// Shows `inner` to patterns only.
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

    pub fn classes(self) -> Classes {
        self.classification().classes
    }

    pub fn retry_after(self) -> Option<Duration> {
        self.classification().hint.map(Hint::duration)
    }

    /// The classes of all causes that count, and the outermost hint. Every driver classifies by this walk.
    pub fn classification(self) -> Classification {
        let (mut classes, mut hint) = (Classes::NONE, None);
        let (mut has_unknown_cause, mut has_known_cause) = (false, false);
        for (cause, link) in self.chain() {
            classes |= link.classes;
            hint = hint.or(link.hint);
            has_unknown_cause |= link.is_unknown_type;
            // A wrapper that passes on the classes of its field says nothing of the error itself.
            let is_wrapper = link.inherits && link.inner.is_some();
            let has_type = cause.classify.is_some() || cause.error.is_some();
            has_known_cause |= has_type && !link.is_unknown_type && !is_wrapper;
            if !link.inherits {
                break;
            }
        }
        let is_unknown_type = has_unknown_cause && !has_known_cause && classes.is_empty();
        Classification { classes, hint, is_unknown_type }
    }

    pub(crate) fn chain(self) -> Chain<'a> {
        Chain { next: Some(self), depth_left: MAX_DEPTH }
    }
}

/// An error, then each of its causes.
pub(crate) struct Chain<'a> {
    next: Option<Cause<'a>>,
    depth_left: usize,
}

impl<'a> Iterator for Chain<'a> {
    type Item = (Cause<'a>, Link<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.depth_left = self.depth_left.checked_sub(1)?;
        let cause = self.next?;
        let known = cause.classify.map(Classify::__link);
        let known = known.or_else(|| registry::link_of(cause.error?));
        let unknown = Link { is_unknown_type: cause.error.is_some(), ..Link::default() };
        let mut link = known.unwrap_or(unknown.inheriting(None));
        if let Some(more) = cause.contexts.and_then(registry::classes_among) {
            link = Link { is_unknown_type: false, ..link.with(more) };
        }
        self.next = link.inner.or_else(|| cause.source.map(Cause::of_error));
        Some((cause, link))
    }
}

/// A `Box` or `Arc` of an error stands in for it in a chain, where `source()` skips the contents.
macro_rules! downcast_through_pointers {
    ($value:expr, $target:ty) => {{
        let found = $value.downcast_ref::<$target>();
        #[cfg(feature = "std")]
        let found = found
            .or_else(|| $value.downcast_ref::<std::boxed::Box<$target>>().map(|boxed| &**boxed))
            .or_else(|| $value.downcast_ref::<std::sync::Arc<$target>>().map(|shared| &**shared));
        found
    }};
}

pub(crate) fn downcast_error<T: Error + 'static>(error: &DynError) -> Option<&T> {
    #[cfg(feature = "std")]
    if let Some(shared) = error.downcast_ref::<std::sync::Arc<dyn Error + Send + Sync>>() {
        return downcast_error(&**shared);
    }
    downcast_through_pointers!(error, T)
}

pub(crate) fn downcast_any<T: 'static>(value: &dyn Any) -> Option<&T> {
    downcast_through_pointers!(value, T)
}
