use std::cell::Cell;
use std::num::NonZeroU32;

use retry_core::{Backoff, StopReason, retry, test};
use tokio::time::{Instant, sleep, timeout};

use crate::support::{Fault, ms, secs};

#[test]
fn tries_counts_calls_and_each_wait_has_one_event() {
    #[retry(tries = tries, backoff = "exp(1s)", on_retry = |_| counts.1 += 1)]
    fn fail(tries: i64, counts: &mut (u32, u32)) -> Result<(), u32> {
        counts.0 += 1;
        Err(counts.0)
    }
    for (tries, calls) in [(1, 1), (3, 3), (0, 1), (-5, 1)] {
        let mut counts = (0, 0);
        let (result, log) = test::record(|| fail(tries, &mut counts));
        assert_eq!(result, Err(calls), "the last failure comes back");
        assert_eq!(counts, (calls, calls - 1));
        assert_eq!(log.waits().len(), calls as usize - 1);
    }
}

#[test]
fn the_default_is_three_tries_with_jittered_waits() {
    #[retry]
    fn fail() -> Option<()> {
        None
    }
    let (_, log) = test::record(fail);
    assert!(
        matches!(log.waits(), &[first, second] if first < ms(100) && second < ms(200) && second != 2 * first)
    );
}

#[test]
fn values_are_evaluated_once_per_call() {
    fn tick<T>(count: &Cell<u32>, value: T) -> T {
        count.set(count.get() + 1);
        value
    }
    #[retry(
        tries = tick(count, NonZeroU32::new(4).unwrap()),
        backoff = tick(count, &Backoff::fixed(secs(1))),
        deadline = tick(count, Some(secs(60))),
        max_retry_after = tick(count, secs(1)),
        reset_after = tick(count, secs(9)),
    )]
    fn fail(count: &Cell<u32>) -> bool {
        false
    }
    let count = Cell::new(0);
    assert_eq!(test::record(|| fail(&count)).1.waits(), [secs(1); 3]);
    assert_eq!(count.get(), 5);
}

#[test]
fn the_body_knows_its_attempt() {
    #[retry(tries = 3, backoff = "fixed(1h)", deadline = "1d", attempt = attempt)]
    fn fail(seen: &mut Vec<(u32, bool, u64)>) -> bool {
        let hours_left = attempt.remaining().unwrap().as_secs().div_ceil(3600);
        seen.push((attempt.number(), attempt.is_last(), hours_left));
        false
    }
    let mut seen = Vec::new();
    test::record(|| fail(&mut seen));
    assert_eq!(seen, [(1, false, 24), (2, false, 23), (3, true, 22)]);
}

#[test]
fn forever_numbers_and_stops_as_a_count_does() {
    #[retry(
        tries = forever,
        backoff = "none",
        except = [Fault::Fatal],
        attempt = attempt,
        on_retry = |event| log.push(format!("{} {:?}", event.attempt(), event.tries_left())),
        on_give_up = |event| log.push(format!("{} {}", event.attempts(), event.reason())),
    )]
    fn fail(log: &mut Vec<String>) -> Result<(), Fault> {
        assert!(!attempt.is_last());
        Err(if attempt.number() < 1000 { Fault::Unavailable } else { Fault::Fatal })
    }
    let mut log = Vec::new();
    assert_eq!(fail(&mut log), Err(Fault::Fatal));
    assert_eq!(log.pop(), Some(format!("1000 {}", StopReason::NotRetryable)));
    assert_eq!((log.len(), log[0].as_str(), log[998].as_str()), (999, "1 None", "999 None"));
}

#[retry(backoff = "fixed(1s)", attempt = attempt)]
async fn slow_failure(run: std::time::Duration, calls: &Cell<u32>) -> Result<(), u32> {
    calls.set(calls.get() + 1);
    sleep(run).await;
    Err(attempt.number())
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_runs_for_hours_is_still_retried() {
    assert_eq!(slow_failure(secs(9 * 3600), &Cell::new(0)).await, Err(3));
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_count_apart() {
    let (calls, start) = (Cell::new(0), Instant::now());
    let results = tokio::join!(slow_failure(secs(0), &calls), slow_failure(secs(0), &calls));
    assert_eq!((results, calls.get(), start.elapsed()), ((Err(3), Err(3)), 6, secs(2)));
}

#[test]
fn a_recursive_call_counts_apart() {
    #[retry(tries = 2, backoff = "none", attempt = attempt)]
    fn descend(depth: u8, seen: &mut Vec<(u8, u32)>) -> bool {
        seen.push((depth, attempt.number()));
        depth > 0 && descend(depth - 1, seen)
    }
    let mut seen = Vec::new();
    descend(1, &mut seen);
    assert_eq!(seen, [(1, 1), (0, 1), (0, 2), (1, 2), (0, 1), (0, 2)]);
}

#[tokio::test(start_paused = true)]
async fn an_outer_timeout_stops_an_attempt_or_a_wait_for_good() {
    for limit in [ms(500), ms(1500)] {
        let calls = Cell::new(0);
        timeout(limit, slow_failure(secs(1), &calls)).await.unwrap_err();
        sleep(secs(60)).await;
        assert_eq!(calls.get(), 1);
    }
}

#[test]
fn until_retries_good_looking_values_and_returns_the_last() {
    #[retry(tries = 4, backoff = "none", until = |count| *count >= wanted, attempt = attempt)]
    fn result(wanted: u32) -> Result<u32, Fault> {
        if attempt.number() == 1 { Err(Fault::Unavailable) } else { Ok(attempt.number()) }
    }
    #[retry(backoff = "none", until = str::is_empty, attempt = attempt)]
    fn option() -> Option<String> {
        Some("x".repeat(2 - attempt.number() as usize))
    }
    #[retry(backoff = "none", until = |length| *length == 2, attempt = attempt)]
    fn plain() -> u32 {
        attempt.number()
    }
    #[retry(backoff = "none", until = |busy| !busy)]
    fn boolean(calls: &mut u32) -> bool {
        *calls += 1;
        *calls < 2
    }
    assert_eq!((result(3), result(99)), (Ok(3), Ok(4)));
    assert_eq!(option().as_deref(), Some(""));
    assert_eq!(plain(), 2);
    let mut calls = 0;
    assert_eq!((boolean(&mut calls), calls), (false, 2));
}
