//! What one recording leaves in the guards for the next.

use retry_core::test::{self, Faults};
use retry_core::{Breaker, BreakerState, Budget, Policy, Profile, Throttle, retry};

use crate::support::{DOWN, Fault, secs};

const fn guarded() -> Profile {
    Profile::new()
        .policy(Policy::new().tries(1))
        .breaker(Breaker::new().min_calls(1))
        .budget(Budget::new(10, 0.1))
        .throttle(Throttle::new())
}

#[retry(tries = 2, backoff = "fixed(1h)")]
fn pass_an_hour() -> bool {
    false
}

#[test]
fn with_fresh_guards_an_outage_neither_leaves_nor_enters_a_recording() {
    static PROFILE: Profile = guarded();
    let (untouched, fresh) = (PROFILE.status(), Faults::new().fresh_guards());
    let outage = || {
        assert_eq!(PROFILE.status(), untouched);
        PROFILE.retry(|| Err::<(), _>(Fault::Throttled(secs(1)))).run().unwrap_err();
        let status = PROFILE.status();
        assert_eq!((status.breaker, status.budget_tokens), (Some(BreakerState::Open), Some(9.0)));
        assert!(status.throttle_rate.is_some());
    };
    fresh.record(outage);
    test::record(outage);
    fresh.record(outage);
    assert_eq!(PROFILE.status().breaker, Some(BreakerState::Open));
}

#[test]
fn a_fresh_guard_keeps_its_state_when_it_moves_and_its_successor_has_none_of_it() {
    Faults::new().fresh_guards().record(|| {
        for _ in 0..2 {
            let profile = guarded();
            assert_eq!(profile.retry(|| DOWN).run(), DOWN);
            let moved = Box::new(profile);
            assert_eq!(moved.status().breaker, Some(BreakerState::Open));
        }
    });
}

#[tokio::test(start_paused = true)]
async fn the_time_that_a_recording_skipped_does_not_hold_a_breaker_or_a_throttle_after_it() {
    let profile = guarded();
    let answer =
        async |answer: Result<u8, Fault>| profile.retry_async(async || answer.clone()).await;
    answer(Ok(1)).await.unwrap();
    test::record_async(async {
        pass_an_hour();
        answer(Err(Fault::Throttled(secs(5)))).await.unwrap_err();
    })
    .await;
    assert_eq!(profile.status().breaker, Some(BreakerState::Open));
    tokio::time::sleep(secs(10)).await;
    let start = tokio::time::Instant::now();
    assert_eq!((answer(Ok(1)).await, start.elapsed()), (Ok(1), secs(0)));
}
