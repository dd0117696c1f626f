//! The same call through each library: 3 tries, waits that double, one pattern to retry on.

use std::cell::Cell;
use std::hint::black_box;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder, Retryable};
use retry_core::retry;

#[derive(Debug)]
pub enum Error {
    Busy,
    Fatal,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Error {}

pub type Outcome = Result<u64, Error>;

/// Fails as many times as the cell says. Not inlined, so that no library can skip the check.
#[inline(never)]
pub fn work(failures: &Cell<u64>) -> Outcome {
    match black_box(failures.get()) {
        0 => Ok(black_box(1)),
        u64::MAX => Err(Error::Fatal),
        left => {
            failures.set(left - 1);
            Err(Error::Busy)
        }
    }
}

fn is_busy(error: &Error) -> bool {
    matches!(error, Error::Busy)
}

pub mod blocking {
    use super::*;

    #[inline(never)]
    pub fn bare(failures: &Cell<u64>) -> Outcome {
        work(failures)
    }

    #[inline(never)]
    #[retry(tries = 3, backoff = "exp(1s)", on = [Error::Busy])]
    pub fn ours(failures: &Cell<u64>) -> Outcome {
        work(failures)
    }

    /// About the least that any loop can cost: no classes, hints or events.
    #[inline(never)]
    pub fn by_hand(failures: &Cell<u64>) -> Outcome {
        let mut failed = 0;
        loop {
            match work(failures) {
                Err(Error::Busy) if failed < 2 => {
                    std::thread::sleep(Duration::from_secs(1 << failed))
                }
                outcome => return outcome,
            }
            failed += 1;
        }
    }

    /// The control of the clock count: this one has to read it.
    #[inline(never)]
    #[retry(tries = 3, backoff = "exp(1s)", on = [Error::Busy], deadline = "1m")]
    pub fn ours_with_deadline(failures: &Cell<u64>) -> Outcome {
        work(failures)
    }

    #[inline(never)]
    pub fn backon(failures: &Cell<u64>) -> Outcome {
        (|| work(failures)).retry(backon_builder(1000).with_jitter_seed(1)).when(is_busy).call()
    }

    #[inline(never)]
    pub fn retry(failures: &Cell<u64>) -> Outcome {
        use ::retry::{OperationResult, delay::Exponential};
        let attempt = || match work(failures) {
            Ok(value) => OperationResult::Ok(value),
            Err(error) if is_busy(&error) => OperationResult::Retry(error),
            Err(error) => OperationResult::Err(error),
        };
        ::retry::retry(Exponential::from_millis(1000).take(2), attempt).map_err(|error| error.error)
    }
}

/// Callers add a seed, which spares it a random number on every call.
const fn backon_builder(first_millis: u64) -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(first_millis))
        .without_max_delay()
        .with_max_times(2)
}

/// The async contenders, with a first wait that is known at compile time.
macro_rules! awaited {
    ($module:ident, $backoff:literal, $millis:literal) => {
        #[allow(dead_code, reason = "not every measurement has every contender")]
        pub mod $module {
            use super::*;

            pub async fn bare(failures: &Cell<u64>) -> Outcome {
                work(failures)
            }

            pub async fn by_hand(failures: &Cell<u64>) -> Outcome {
                let mut failed = 0;
                loop {
                    match work(failures) {
                        Err(Error::Busy) if failed < 2 => {}
                        outcome => return outcome,
                    }
                    Box::pin(tokio::time::sleep(Duration::from_millis($millis << failed))).await;
                    failed += 1;
                }
            }

            #[retry(tries = 3, backoff = $backoff, on = [Error::Busy])]
            pub async fn ours(failures: &Cell<u64>) -> Outcome {
                work(failures)
            }

            pub fn backon(failures: &Cell<u64>) -> impl Future<Output = Outcome> {
                (|| bare(failures)).retry(backon_builder($millis).with_jitter_seed(1)).when(is_busy)
            }

            pub fn tokio_retry(failures: &Cell<u64>) -> impl Future<Output = Outcome> {
                let waits =
                    tokio_retry::strategy::ExponentialBackoff::from_millis(2).factor($millis / 2);
                tokio_retry::RetryIf::start(waits.take(2), || bare(failures), is_busy)
            }

            pub fn tryhard(failures: &Cell<u64>) -> impl Future<Output = Outcome> {
                let backoff = |attempt: u32, error: &Error| match error {
                    Error::Busy => {
                        tryhard::RetryPolicy::Delay(Duration::from_millis($millis << (attempt - 1)))
                    }
                    Error::Fatal => tryhard::RetryPolicy::Break,
                };
                tryhard::retry_fn(|| bare(failures)).retries(2).custom_backoff(backoff)
            }
        }
    };
}

awaited!(awaited, "exp(1s)", 1000);
awaited!(without_wait, "none", 0);
awaited!(for_an_hour, "exp(1h)", 3_600_000);
