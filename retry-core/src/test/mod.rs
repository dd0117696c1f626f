//! Tests code that retries: skips its waits, injects failures, and checks that it is idempotent.
//!
//! | To | Use |
//! |---|---|
//! | Show that a retry is safe | [`explore`], [`explore_async`] |
//! | Check the waits, and skip them | [`record`], [`record_async`] |
//! | Make a function fail, to test its callers | [`Faults::fail`] |
//! | Keep one test's outage from the next | [`Faults::fresh_guards`] |
//!
//! Each of them records a closure or a future. Its waits are logged and skipped, deadlines and guards
//! follow the skipped time, and jitter draws the same numbers on every run. Other threads and
//! spawned tasks are not recorded, so parallel tests do not see each other.
//!
//! A `timeout` still runs on the real timer; use tokio's paused clock to test one.
//!
//! ```
//! # #[cfg(feature = "macros")] {
//! use retry_core::{retry, test};
//! use std::time::Duration;
//!
//! #[retry(tries = 3, backoff = "exp(1h)")]
//! fn always_down() -> Result<(), &'static str> {
//!     Err("down")
//! }
//!
//! let (result, log) = test::record(always_down);
//! assert_eq!(result, Err("down"));
//! assert_eq!(log.waits(), [Duration::from_secs(3600), Duration::from_secs(7200)]);
//! assert_eq!(log.attempts("always_down"), 3);
//! # }
//! ```

mod explore;
mod run;

pub use explore::Explored;

pub use crate::recording::faults::Faults;
pub use crate::recording::log::Log;

/// Runs `call`, skipping and logging its waits.
pub fn record<T>(call: impl FnOnce() -> T) -> (T, Log) {
    Faults::new().record(call)
}

/// Awaits `future`, skipping and logging its waits.
pub async fn record_async<F: IntoFuture>(future: F) -> (F::Output, Log) {
    Faults::new().record_async(future).await
}

/// Shows that the retries in `scenario` are safe, or panics with the one that is not.
///
/// The scenario sets up its own state, calls your code, and asserts what must hold afterwards. It runs once
/// undisturbed, and then once for each single fault that a retried call in it could meet:
///
/// - **The answer is lost.** An attempt succeeds, its result is dropped, and the call goes on as after a
///   timeout, or else as after a lost connection.
/// - **The attempt is cut**, at each point where it was pending. Only for an async call with a `timeout`.
/// - **The hedge starts**, at each such point. Only for a call with `hedge`.
///
/// ```should_panic
/// # #[cfg(not(feature = "macros"))] panic!();
/// # #[cfg(feature = "macros")] {
/// use retry_core::{retry, test};
///
/// #[retry]
/// fn charge(balance: &mut u32, amount: u32) -> std::io::Result<()> {
///     *balance -= amount;
///     Ok(())
/// }
///
/// // Panics: with the answer of `charge` lost after its first attempt, left is 40 and right is 70.
/// test::explore(|| {
///     let mut balance = 100;
///     charge(&mut balance, 30).unwrap();
///     assert_eq!(balance, 70);
/// });
/// # }
/// ```
///
/// Each run has [fresh guards](Faults::fresh_guards), which do not count the fault. The filters and
/// hooks that take an error do not run for a simulated fault, and the event of `on_retry` may have
/// no error. These calls are left alone, and [`Explored::left_alone`] says so:
///
/// - One that would stop after a timeout: it has no try left, has `on = [Connect]`, or is a plain `POST`.
/// - One with `take_back`.
/// - One with patterns, `when`, `decide`, `before_retry` or `amend_request`, unless it is [included](Faults::include).
///
/// # Panics
/// If a run panics, with the function, the fault and the original message. Also if no call could be
/// disturbed or an included one could not, if a run never makes the attempt that was to be disturbed, or if there would be more than
/// [1,000 runs](Faults::max_runs).
#[track_caller]
pub fn explore(scenario: impl FnMut()) -> Explored {
    Faults::new().explore(scenario)
}

/// As [`explore`], for an async scenario. Only calls on the scenario's own task are disturbed.
///
/// # Panics
/// As [`explore`] does.
pub async fn explore_async(scenario: impl AsyncFnMut()) -> Explored {
    Faults::new().explore_async(scenario).await
}
