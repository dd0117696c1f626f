//! The retry rules that a protocol, such as HTTP, adds to the user's options.

use core::fmt;
use core::task::Context;

use crate::Classification;
use crate::classify::hint::Hint;
use crate::decision::Obstacle;
use crate::engine::Failure;

/// The rules for one request whose successful value is a `T`. HTTP's are the only ones so far.
pub trait Protocol<T> {
    type Description: fmt::Display;

    /// The classes of a successful value.
    fn classify(&self, _: &T) -> Classification {
        Classification::default()
    }

    /// The text of a value that has such a class, for the events.
    fn describe(&self, _: &T) -> Option<Self::Description> {
        None
    }

    /// The hint of a value that the user's `until` or `classify_ok` rejected, but the protocol did
    /// not.
    fn hint(&self, _: &T) -> Option<Hint> {
        None
    }

    /// Records in `failure` whether the request is safe to send again.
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

    /// Whether this value may be a conflict with the other attempt of a hedged pair, and not a real
    /// result.
    #[cfg(feature = "std")]
    fn is_conflict(&self, _: &T) -> bool {
        false
    }

    /// Receives a value that is being retried, so that its body can be drained.
    fn discard(&mut self, _: T) {}

    /// Polled during the wait between attempts, for background work such as draining a body.
    fn poll_idle(&mut self, _: &mut Context<'_>) {}

    fn end_wait(&mut self) {}
}

/// No rules: any failure may be retried.
#[derive(Clone, Copy, Debug)]
pub struct AnyRequest;

impl<T> Protocol<T> for AnyRequest {
    type Description = &'static str;
}
