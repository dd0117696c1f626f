use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use retry_core::{Budget, StopReason, retry};

use crate::support::{Fault, secs};

#[retry(
    tries = forever,
    backoff = "none",
    on = [Unavailable],
    budget = budget,
    on_give_up = |event| *reason = Some(event.reason()),
)]
fn guarded(
    budget: &Budget,
    calls: &AtomicU32,
    result: Result<(), Fault>,
    reason: &mut Option<StopReason>,
) -> Result<(), Fault> {
    calls.fetch_add(1, Relaxed);
    result
}

fn call(budget: &Budget, calls: &AtomicU32, result: Result<(), Fault>) -> Result<(), Fault> {
    let mut reason = None;
    let result = guarded(budget, calls, result, &mut reason);
    let expected = |error: &Fault| match error {
        Fault::Unavailable => StopReason::Budget,
        _ => StopReason::NotRetryable,
    };
    assert_eq!(reason, result.as_ref().err().map(expected));
    result
}

fn calls_of_a_failure(budget: &Budget) -> u32 {
    let calls = AtomicU32::new(0);
    assert_eq!(call(budget, &calls, Err(Fault::Unavailable)), Err(Fault::Unavailable));
    calls.into_inner()
}

#[test]
fn retries_stop_at_half_and_first_attempts_always_run() {
    let budget = Budget::new(10, 0.5);
    assert_eq!((calls_of_a_failure(&budget), budget.tokens()), (5, 5.0));
    assert_eq!([(); 7].map(|()| calls_of_a_failure(&budget)), [1; 7]);
    assert_eq!(budget.tokens(), 0.0);
}

#[test]
fn successes_refill_it_up_to_the_brim_and_fatal_errors_cost_nothing() {
    let (budget, calls) = (Budget::new(10, 0.3), AtomicU32::new(0));
    calls_of_a_failure(&budget);
    call(&budget, &calls, Err(Fault::Fatal)).unwrap_err();
    (0..4).for_each(|_| call(&budget, &calls, Ok(())).unwrap());
    assert_eq!(budget.tokens(), 6.2);
    assert_eq!(calls_of_a_failure(&budget), 2);
    (0..100).for_each(|_| call(&budget, &calls, Ok(())).unwrap());
    assert_eq!(budget.tokens(), 10.0);
}

#[test]
fn many_threads_neither_lose_nor_share_a_token() {
    let (budget, calls) = (Budget::new(200_000, 1.0), AtomicU32::new(0));
    let in_threads = |work: &(dyn Fn() + Sync)| {
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
    };
    in_threads(&|| assert!(call(&budget, &calls, Err(Fault::Unavailable)).is_err()));
    // 99,999 retries fit above half, and each thread makes one first attempt.
    assert_eq!(calls.load(Relaxed), 99_999 + 8);
    in_threads(&|| (0..10_000).for_each(|_| call(&budget, &calls, Ok(())).unwrap()));
    assert_eq!(budget.tokens(), 200_000.0 - 100_007.0 + 80_000.0);
}

#[test]
fn a_full_budget_allows_one_retry_however_small_it_is() {
    for size in [1, 2, 3] {
        let (budget, calls) = (Budget::new(size, 0.1), AtomicU32::new(0));
        assert_eq!([(); 2].map(|()| calls_of_a_failure(&budget)), [2, 1], "{size}");
        (0..30).for_each(|_| call(&budget, &calls, Ok(())).unwrap());
        assert_eq!(calls_of_a_failure(&budget), 2, "{size}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_budget_allows_one_hedge_however_small_it_is() {
    #[retry(hedge = "10ms", budget = budget)]
    async fn slow(budget: &Budget, calls: &AtomicU32) -> Result<(), Fault> {
        calls.fetch_add(1, Relaxed);
        tokio::time::sleep(secs(1)).await;
        Ok(())
    }

    for size in [1, 2, 3] {
        let (budget, calls) = (Budget::new(size, 0.1), AtomicU32::new(0));
        for total in [2, 3] {
            slow(&budget, &calls).await.unwrap();
            assert_eq!(calls.load(Relaxed), total, "{size}");
        }
    }
}
