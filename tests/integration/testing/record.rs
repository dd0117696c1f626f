use retry_core::{Breaker, BreakerState, retry, test};

use crate::support::{Fault, secs};

#[retry(tries = 4, backoff = "exp(1h, jitter = full)")]
async fn jittered() -> bool {
    tokio::task::yield_now().await;
    false
}

#[tokio::test(flavor = "multi_thread")]
async fn interleaved_recordings_do_not_see_each_other_and_draw_the_same_jitter() {
    let tasks = [(); 8].map(|()| tokio::spawn(test::record_async(jittered())));
    let (_, alone) = test::record_async(jittered()).await;
    assert_eq!(alone.waits().len(), 3);
    for task in tasks {
        assert_eq!(task.await.unwrap().1.waits(), alone.waits());
    }
}

#[retry(tries = 2, backoff = "fixed(1h)")]
fn one_hour() -> bool {
    false
}

#[test]
fn an_inner_recording_keeps_its_waits_even_if_it_panics() {
    let (_, outer) = test::record(|| {
        assert_eq!(test::record(one_hour).1.total_wait(), secs(3600));
        std::panic::catch_unwind(|| test::record(|| assert!(one_hour()))).unwrap_err();
        one_hour()
    });
    assert_eq!(outer.waits(), [secs(3600)]);
}

#[test]
fn a_breaker_follows_the_skipped_time() {
    #[retry(breaker = breaker)]
    fn fail(breaker: &Breaker) -> Result<(), Fault> {
        Err(Fault::Unavailable)
    }
    let breaker = Breaker::new().min_calls(1).open_for(secs(1800));
    test::record(|| {
        fail(&breaker).unwrap_err();
        assert_eq!(breaker.state(), BreakerState::Open);
        one_hour();
        assert_eq!(breaker.state(), BreakerState::HalfOpen);
    });
}
