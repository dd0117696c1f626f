//! Budget, circuit breaker, throttle and cancel token: state that many calls share, and that can
//! end any of them.

/// In a test with `fresh_guards`, forwards a guard's method to the test's own copy of the guard,
/// and returns its result.
#[cfg(target_has_atomic = "32")]
macro_rules! forward_to_test_copy {
    ($guard:ident.$method:ident($($argument:expr),*)) => {
        #[cfg(feature = "test-util")]
        if let Some(test_copy) = crate::recording::fresh_guards::test_copy($guard) {
            return test_copy.$method($($argument),*);
        }
    };
}

#[cfg(feature = "std")]
pub(crate) mod breaker;
#[cfg(target_has_atomic = "32")]
mod budget;
#[cfg(feature = "std")]
pub(crate) mod cancel;
#[cfg(feature = "std")]
mod meter;
#[cfg(feature = "std")]
mod pace;
#[cfg(feature = "std")]
pub(crate) mod throttle;

#[cfg(feature = "std")]
pub use breaker::{Breaker, BreakerState};
#[cfg(target_has_atomic = "32")]
pub use budget::Budget;
#[cfg(feature = "std")]
pub use cancel::CancelToken;
#[cfg(feature = "std")]
pub use throttle::Throttle;
