//! The walk along an error's causes, for classes, hints and patterns.

use core::time::Duration;

use super::cause::{Cause, Link};
use super::hint::Hint;
use super::{Classes, Classification, Classify, registry};
use crate::dyn_error::MAX_DEPTH;

impl<'a> Cause<'a> {
    pub fn classes(self) -> Classes {
        self.classification().classes
    }

    pub fn retry_after(self) -> Option<Duration> {
        self.classification().hint.map(Hint::duration)
    }

    /// The union of the classes of the error and of each cause that it inherits from, and the
    /// outermost hint. Every driver classifies by this walk.
    pub fn classification(self) -> Classification {
        let (mut classes, mut hint) = (Classes::NONE, None);
        let (mut has_unknown_cause, mut has_known_cause) = (false, false);
        for (cause, link) in self.chain() {
            classes |= link.classes;
            hint = hint.or(link.hint);
            has_unknown_cause |= link.is_unknown_type;
            // A wrapper that only inherits from its field does not make the underlying error a
            // known one.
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
