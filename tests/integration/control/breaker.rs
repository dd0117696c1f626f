use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use futures::FutureExt;
use retry_core::{Aborted, Breaker, BreakerState, StopReason, retry};
use tokio::time::{advance, sleep, timeout};

use crate::support::{Fault, secs};

const OPEN: Result<(), Fault> = Err(Fault::Aborted(Aborted::CircuitOpen));
const DOWN: Result<(), Fault> = Err(Fault::Unavailable);

#[retry(tries = 1, on = [Unavailable], breaker = breaker)]
async fn after(
    breaker: &Breaker,
    run: Duration,
    result: fn() -> Result<(), Fault>,
) -> Result<(), Fault> {
    sleep(run).await;
    result()
}

async fn call(breaker: &Breaker, result: fn() -> Result<(), Fault>) -> Result<(), Fault> {
    after(breaker, Duration::ZERO, result).await
}

async fn half_open() -> Breaker {
    let breaker = Breaker::new().min_calls(1).open_for(secs(10));
    assert_eq!(call(&breaker, || DOWN).await, DOWN);
    advance(secs(9)).await;
    assert_eq!(call(&breaker, || Ok(())).await, OPEN);
    advance(secs(1)).await;
    assert_eq!(breaker.state(), BreakerState::HalfOpen);
    breaker
}

#[tokio::test(start_paused = true)]
async fn it_opens_at_the_ratio_once_there_are_enough_calls() {
    let breaker = Breaker::new().min_calls(3).failure_ratio(0.75);
    for result in [|| DOWN, || DOWN, || Ok(())] as [fn() -> _; 3] {
        assert_eq!(call(&breaker, result).await, result());
        assert_eq!(breaker.state(), BreakerState::Closed);
    }
    assert_eq!(call(&breaker, || DOWN).await, DOWN);
    assert_eq!(call(&breaker, || panic!("ran while open")).await, OPEN);
}

#[tokio::test(start_paused = true)]
async fn only_recent_retryable_failures_count() {
    let breaker = Breaker::new().min_calls(2).failure_ratio(1.0).window(secs(10));
    for _ in 0..5 {
        call(&breaker, || Err(Fault::Fatal)).await.unwrap_err();
    }
    for _ in 0..5 {
        advance(secs(11)).await;
        assert_eq!(call(&breaker, || DOWN).await, DOWN);
    }
    advance(secs(8)).await;
    assert_eq!(call(&breaker, || DOWN).await, DOWN);
    assert_eq!(breaker.state(), BreakerState::Open);
}

#[tokio::test(start_paused = true)]
async fn one_probe_runs_at_a_time_and_decides_the_state() {
    let breaker = half_open().await;
    assert_eq!(
        tokio::join!(after(&breaker, secs(1), || Ok(())), call(&breaker, || Ok(()))),
        (Ok(()), OPEN)
    );
    assert_eq!(breaker.state(), BreakerState::Closed);

    let breaker = half_open().await;
    assert_eq!(call(&breaker, || DOWN).await, DOWN);
    assert_eq!(breaker.state(), BreakerState::Open);
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_is_dropped_panics_or_is_cancelled_frees_its_place() {
    let breaker = half_open().await;
    timeout(secs(1), after(&breaker, secs(2), || Ok(()))).await.unwrap_err();
    std::panic::AssertUnwindSafe(call(&breaker, || panic!("probe")))
        .catch_unwind()
        .await
        .unwrap_err();
    assert_eq!(
        call(&breaker, || Err(Aborted::Cancelled.into())).await,
        Err(Aborted::Cancelled.into())
    );
    assert_eq!(breaker.state(), BreakerState::HalfOpen);
    assert_eq!(call(&breaker, || Ok(())).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_the_filters_reject_does_not_pass_for_an_answer() {
    let breaker = half_open().await;
    call(&breaker, || Err(Aborted::TimedOut.into())).await.unwrap_err();
    assert_eq!(breaker.state(), BreakerState::HalfOpen);
    call(&breaker, || Err(Fault::Fatal)).await.unwrap_err();
    assert_eq!(breaker.state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_from_before_it_opened_does_not_count_afterwards() {
    let breaker = Breaker::new().min_calls(1).open_for(secs(1));
    let outage = async {
        assert_eq!(call(&breaker, || DOWN).await, DOWN);
        sleep(secs(2)).await;
        call(&breaker, || Ok(())).await
    };
    assert_eq!(tokio::join!(after(&breaker, secs(5), || DOWN), outage), (DOWN, Ok(())));
    assert_eq!(breaker.state(), BreakerState::Closed);
}

#[test]
fn the_failure_that_opens_it_comes_back_unchanged() {
    struct Client {
        breaker: Arc<Breaker>,
        ends: Vec<(u32, StopReason)>,
    }
    impl Client {
        #[retry(tries = 9, backoff = "none", breaker = self.breaker, on_give_up = |e| self.ends.push((e.attempts(), e.reason())))]
        fn call(&mut self) -> Result<(), Fault> {
            self.ends.reserve(1);
            DOWN
        }
    }
    let mut client = Client { breaker: Arc::new(Breaker::new().min_calls(2)), ends: Vec::new() };
    assert_eq!((client.call(), client.call()), (DOWN, OPEN));
    assert_eq!(client.ends, [(2, StopReason::CircuitOpen), (0, StopReason::CircuitOpen)]);
}

#[test]
fn of_many_threads_exactly_one_probes() {
    static BREAKER: Breaker = Breaker::new().min_calls(1).open_for(Duration::ZERO);
    #[retry(tries = 1, breaker = BREAKER)]
    fn probe(body: impl Fn()) -> Result<(), Fault> {
        body();
        DOWN
    }
    assert_eq!(probe(|| ()), DOWN);
    for _ in 0..50 {
        let (all_have_asked, probes) = (Barrier::new(8), AtomicU32::new(0));
        let ask = || {
            let result = probe(|| {
                probes.fetch_add(1, SeqCst);
                all_have_asked.wait();
            });
            if result == OPEN {
                all_have_asked.wait();
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(ask))));
        assert_eq!(probes.into_inner(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_hangs_is_joined_by_another_after_open_for() {
    let breaker = half_open().await;
    let others = async {
        sleep(secs(9)).await;
        let too_soon = call(&breaker, || Ok(())).await;
        sleep(secs(1)).await;
        (too_soon, call(&breaker, || Ok(())).await)
    };
    assert_eq!(tokio::join!(after(&breaker, secs(3600), || DOWN), others), (DOWN, (OPEN, Ok(()))));
    assert_eq!(breaker.state(), BreakerState::Closed);
}
