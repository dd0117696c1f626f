use std::time::Duration;

use retry_core::{Policy, StopReason, retry, test};

use crate::support::{Fault, ms, secs};

/// The waits, and the reason to stop, of a call whose every error carries `hint`.
fn throttled(policy: &str, hint: Duration) -> (Vec<Duration>, StopReason) {
    #[retry(policy = policy, attempt = attempt, except = [Fault::Fatal], on_give_up = |event| *reason = Some(event.reason()))]
    fn call(policy: Policy, hint: Duration, reason: &mut Option<StopReason>) -> anyhow::Result<()> {
        Err(if attempt.number() < 4 { Fault::Throttled(hint) } else { Fault::Fatal }.into())
    }
    let mut reason = None;
    let (_, log) = test::record(|| call(policy.parse().unwrap(), hint, &mut reason));
    (log.waits().to_vec(), reason.unwrap())
}

#[test]
fn the_wait_is_the_longer_of_hint_and_backoff_and_uses_a_try() {
    assert_eq!(throttled("backoff = exp(1s)", secs(7)), (vec![secs(7); 2], StopReason::Exhausted));
    assert_eq!(throttled("backoff = exp(5s)", secs(7)).0, [secs(7), secs(10)]);
}

#[test]
fn a_hint_over_the_limit_returns_the_error_at_once() {
    assert_eq!(throttled("backoff = none", secs(60)).0, [secs(60); 2]);
    for hint in [secs(61), secs(9_999_999_999), Duration::MAX] {
        assert_eq!(throttled("backoff = none", hint), (vec![], StopReason::HintTooLong));
    }
}

#[test]
fn under_forever_a_hint_is_obeyed_for_up_to_an_hour() {
    assert_eq!(throttled("tries = forever, backoff = none", secs(300)).0, [secs(300); 3]);
    assert_eq!(throttled("tries = forever, backoff = none", Duration::MAX).0, [secs(3600); 3]);
}

#[test]
fn a_hint_that_fits_the_deadline_is_obeyed() {
    let stopped_by_deadline = (vec![secs(400); 2], StopReason::Deadline);
    assert_eq!(throttled("deadline = 15m, backoff = none", secs(400)), stopped_by_deadline);
    assert_eq!(throttled("tries = 2, deadline = 15m, backoff = none", secs(300)).0, [secs(300)]);
}

#[test]
fn a_hint_past_the_deadline_returns_the_error_at_once() {
    assert_eq!(throttled("deadline = 30s", secs(31)), (vec![], StopReason::Deadline));
    assert_eq!(throttled("deadline = 10m", secs(3600)), (vec![], StopReason::Deadline));
}

#[test]
fn jitter_adds_up_to_a_tenth_of_the_hint() {
    let (waits, _) = throttled("tries = 9, backoff = fixed(1s, jitter = full)", secs(50));
    assert!(waits.iter().all(|wait| (ms(50_001)..=secs(55)).contains(wait)), "{waits:?}");
    assert_ne!(waits[0], waits[1]);
}

#[test]
fn max_retry_after_moves_the_limit() {
    #[retry(tries = 2, backoff = "none", max_retry_after = "5m")]
    fn call(hint: Duration) -> Result<(), Fault> {
        Err(Fault::Throttled(hint))
    }
    assert_eq!(test::record(|| call(secs(300))).1.waits(), [secs(300)]);
    assert_eq!(test::record(|| call(secs(301))).1.waits(), []);
}

#[test]
fn a_loop_of_ones_own_stays_stopped_until_it_is_reset() {
    use retry_core::{Backoff, Policy, StopReason};

    let policy = Policy::new().backoff(Backoff::none()).tries(9).deadline(secs(30));
    for (hint, reason) in [(45, StopReason::Deadline), (20, StopReason::HintTooLong)] {
        let mut retries = policy.start().max_retry_after(secs(10));
        assert_eq!([retries.next(Some(secs(hint))), retries.next(None)], [Err(reason); 2]);
        retries.reset();
        assert_eq!(retries.next(None), Ok(secs(0)));
    }
}
