//! What needs `std` is refused without it:
//!
//! ```compile_fail,E0277
//! #[retry_core::retry]
//! fn no_way_to_block() -> bool { false }
//! ```
//!
//! ```compile_fail,E0277
//! #[retry_core::retry]
//! async fn no_timer() -> bool { false }
//! ```
//!
//! ```compile_fail,E0277
//! async fn delay(_: core::time::Duration) {}
//! #[retry_core::retry(sleep = delay, timeout = "1s")]
//! async fn no_clock() -> Result<(), retry_core::Aborted> { Ok(()) }
//! ```

#![no_std]

use core::cell::Cell;
use core::time::Duration;

use retry_core::{Budget, Classify, retry};

#[derive(Debug, PartialEq, Classify)]
pub enum BusError {
    Timeout,
}

static BUDGET: Budget = Budget::new(100, 0.1);

#[retry(deadline = "5s", backoff = "exp(1s)", on = [Timeout], budget = BUDGET, sleep = |wait| slept.set(slept.get() + wait))]
pub fn read(slept: &Cell<Duration>) -> Result<u8, BusError> {
    Err(BusError::Timeout)
}

#[retry(backoff = "fixed(1h, jitter = full)", sleep = async |wait| slept.set(slept.get() + wait))]
pub async fn poll_sensor(slept: &Cell<Duration>) -> Option<u8> {
    None
}

#[cfg(test)]
mod tests {
    use core::pin::pin;
    use core::task::{Context, Poll, Waker};

    use super::*;

    #[test]
    fn a_deadline_counts_the_waits() {
        let slept = Cell::default();
        assert_eq!((read(&slept), slept.get()), (Err(BusError::Timeout), Duration::from_secs(3)));
    }

    #[test]
    fn jitter_follows_the_seed() {
        let slept_with = |seed| {
            let slept = Cell::default();
            retry_core::seed_jitter(seed);
            let polled = pin!(poll_sensor(&slept)).poll(&mut Context::from_waker(Waker::noop()));
            assert_eq!(polled, Poll::Ready(None));
            slept.get()
        };
        assert_eq!(slept_with(1), slept_with(1));
        assert_ne!(slept_with(1), slept_with(2));
    }

    #[test]
    fn a_closure_retries() {
        let mut waits = 0;
        let policy =
            retry_core::Policy::new().backoff(retry_core::Backoff::exp(Duration::from_secs(1)));
        let result = policy.retry(|| Err::<(), _>(BusError::Timeout)).sleep(|_| waits += 1).run();
        assert_eq!((result, waits), (Err(BusError::Timeout), 2));
    }
}
