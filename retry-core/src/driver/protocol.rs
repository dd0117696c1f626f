//! What a protocol knows of its requests and responses, beyond the user's options.

use core::fmt;
use core::task::Context;

use crate::Classification;
use crate::classify::hint::Hint;
use crate::decision::Obstacle;
use crate::engine::Failure;

/// The rules for one request whose successful value is a `T`. HTTP's are the only ones so far.
pub trait Protocol<T> {
    /// The classes of a successful value.
    fn classify(&self, _: &T) -> Classification {
        Classification::default()
    }

    /// The text of a value that has such a class, for the events.
    fn describe(&self, _: &T) -> Option<impl fmt::Display + use<Self, T>> {
        None::<&str>
    }

    /// The hint of a value that only the user's hook has made a failure.
    fn hint(&self, _: &T) -> Option<Hint> {
        None
    }

    /// Adds the rules on what may be repeated.
    fn restrict(&mut self, failure: Failure) -> Failure {
        failure
    }

    /// Why the request could not be sent again after a timeout.
    #[inline]
    fn obstacle_after_timeout(&self) -> Option<Obstacle> {
        None
    }

    #[cfg_attr(not(feature = "tower-05"), allow(dead_code))]
    fn may_hedge(&self) -> bool {
        true
    }

    /// Whether this value may only show that the other attempt of a hedged pair got there first.
    #[cfg(feature = "std")]
    fn is_conflict(&self, _: &T) -> bool {
        false
    }

    /// Takes a value that is being retried.
    fn discard(&mut self, _: T) {}

    /// Makes use of a wait.
    fn poll_idle(&mut self, _: &mut Context<'_>) {}

    fn end_wait(&mut self) {}
}

/// No rules: any failure may be retried.
#[derive(Clone, Copy, Debug)]
pub struct AnyRequest;

impl<T> Protocol<T> for AnyRequest {}
