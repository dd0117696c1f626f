//! Checks that `Profile` and the builders share. They panic on an empty name, and on values that
//! would silently prevent all retries or never end them.

#[cfg(feature = "std")]
use core::time::Duration;

use crate::classify::ClassFilter;
use crate::{Class, Classes};

#[track_caller]
pub(crate) const fn name(name: &'static str) -> &'static str {
    assert!(!name.is_empty(), "a name cannot be empty");
    name
}

#[track_caller]
pub(crate) const fn on(classes: ClassFilter) -> ClassFilter {
    assert!(!classes.is_empty(), "an empty `on` would retry nothing");
    assert!(
        !classes.matches(Classes::NONE.with(Class::Cancelled)),
        "a `Cancelled` error is never retried; remove it from `on`"
    );
    classes
}

#[cfg(feature = "std")]
#[track_caller]
pub(crate) const fn timeout(limit: Duration) -> Duration {
    assert!(!limit.is_zero(), "a timeout cannot be zero");
    limit
}

#[cfg(feature = "std")]
#[track_caller]
pub(crate) const fn reset_after(healthy: Duration) -> Duration {
    assert!(!healthy.is_zero(), "`reset_after` cannot be zero");
    healthy
}
