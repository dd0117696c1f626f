//! Test code that retries, without sleeping.
//!
//! While a closure or future is recorded, its waits are logged and skipped, deadlines and breakers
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
//! # }
//! ```

use core::cell::RefCell;
use core::future::poll_fn;
use core::pin::pin;
use core::time::Duration;
use std::vec::Vec;

/// The waits that a recorded call skipped.
#[derive(Clone, Debug, Default)]
pub struct Log {
    waits: Vec<Duration>,
    total_wait: Duration,
    draws: u64,
}

impl Log {
    /// Every wait, in order.
    #[must_use]
    pub fn waits(&self) -> &[Duration] {
        &self.waits
    }

    /// The sum of the waits.
    #[must_use]
    pub fn total_wait(&self) -> Duration {
        self.total_wait
    }
}

/// Runs `call`, skipping and logging its waits.
pub fn record<T>(call: impl FnOnce() -> T) -> (T, Log) {
    let mut log = Some(Log::default());
    let value = recording(&mut log, call);
    (value, log.unwrap_or_default())
}

/// Awaits `future`, skipping and logging its waits.
pub async fn record_async<F: IntoFuture>(future: F) -> (F::Output, Log) {
    let mut log = Some(Log::default());
    let mut future = pin!(future.into_future());
    let value = poll_fn(|cx| recording(&mut log, || future.as_mut().poll(cx))).await;
    (value, log.unwrap_or_default())
}

std::thread_local! {
    static CURRENT: RefCell<Option<Log>> = const { RefCell::new(None) };
}

fn recording<T>(log: &mut Option<Log>, run: impl FnOnce() -> T) -> T {
    // A guard, so that a panic ends the recording too.
    struct Restore<'a>(&'a mut Option<Log>);
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            *self.0 = CURRENT.replace(self.0.take());
        }
    }
    *log = CURRENT.replace(log.take());
    let _restore = Restore(log);
    run()
}

fn with_log<T>(read: impl FnOnce(&mut Log) -> T) -> Option<T> {
    // A retry may run in a destructor, after the thread's locals are gone.
    CURRENT.try_with(|log| log.borrow_mut().as_mut().map(read)).ok().flatten()
}

/// Logs `wait` and returns true, if this thread is being recorded.
pub(crate) fn skip(wait: Duration) -> bool {
    with_log(|log| {
        log.waits.push(wait);
        log.total_wait = log.total_wait.saturating_add(wait);
    })
    .is_some()
}

pub(crate) fn skipped_time() -> Duration {
    with_log(|log| log.total_wait).unwrap_or_default()
}

pub(crate) fn next_draw() -> Option<u64> {
    with_log(|log| {
        log.draws += 1;
        log.draws
    })
}
