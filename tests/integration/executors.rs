use std::cell::RefCell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures::executor::block_on;
use retry_core::{Aborted, retry};

use crate::support::{Fault, ms, secs};

#[retry(tries = 2, backoff = retry_core::Backoff::fixed(wait), attempt = attempt)]
async fn second_time(wait: Duration) -> bool {
    attempt.number() == 2
}

#[test]
fn a_wait_holds_no_thread_and_needs_no_tokio() {
    let mut long = pin!(second_time(secs(3600)));
    assert!(long.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert!(block_on(second_time(ms(1))));
}

#[test]
fn a_timeout_needs_no_tokio() {
    #[retry(backoff = "none", timeout = "1ms")]
    async fn hang() -> Result<(), Fault> {
        std::future::pending().await
    }
    assert_eq!(block_on(hang()), Err(Aborted::TimedOut.into()));
}

#[test]
fn a_zero_wait_yields_once_and_touches_no_timer() {
    let without_time = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let _inside = without_time.enter();
    let (mut call, mut context) =
        (pin!(second_time(Duration::ZERO)), Context::from_waker(Waker::noop()));
    assert_eq!(call.as_mut().poll(&mut context), Poll::Pending);
    assert_eq!(call.as_mut().poll(&mut context), Poll::Ready(true));
}

#[test]
fn a_blocking_wait_really_sleeps() {
    #[retry(backoff = "fixed(5ms)")]
    fn fail() -> bool {
        false
    }
    let start = std::time::Instant::now();
    fail();
    assert!(start.elapsed() >= ms(10));
}

#[test]
fn sleep_replaces_the_timer_and_its_waits_count_against_the_deadline() {
    thread_local!(static SLEPT: RefCell<Vec<Duration>> = RefCell::default());
    fn note(wait: Duration) {
        SLEPT.with_borrow_mut(|slept| slept.push(wait));
    }
    async fn note_async(wait: Duration) {
        note(wait);
    }
    #[retry(backoff = "exp(1h)", deadline = "5h", sleep = note)]
    fn blocking() -> bool {
        false
    }
    #[retry(tries = 2, backoff = "exp(1h)", timeout = "1m", sleep = note_async)]
    async fn awaited() -> Result<(), Fault> {
        std::future::pending().await
    }
    blocking();
    assert_eq!(SLEPT.take(), [secs(3600), secs(7200)]);
    assert_eq!(block_on(awaited()), Err(Aborted::TimedOut.into()));
    assert_eq!(SLEPT.take(), [secs(60), secs(3600), secs(60)]);
}
