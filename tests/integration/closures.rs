//! What `parity` leaves out of the closure API, and the public decision step.

use std::io;

use retry_core::{Aborted, Backoff, CancelToken, Class, Policy, StopReason, test};
use tokio::time::{Instant, advance, sleep};

use crate::support::{Fault, Flaky, secs, timed_out};

fn each_second() -> Policy {
    Policy::new().backoff(Backoff::fixed(secs(1)))
}

#[test]
fn hints_are_read_once_the_error_is_known_to_have_them() {
    let throttled = || each_second().retry(|| Err::<(), _>(Fault::Throttled(secs(90))));
    assert_eq!(test::record(|| throttled().run()).1.waits(), [secs(1); 2]);
    assert_eq!(test::record(|| throttled().classified().run()).1.waits(), []);
    assert_eq!(
        test::record(|| throttled().classified().max_retry_after(secs(90)).run()).1.waits(),
        [secs(90); 2]
    );
}

#[test]
fn a_class_filter_matches_only_the_classes_it_names() {
    let retries = |on: &[Class], except: &[Class]| {
        let call = each_second().retry(|| Err::<(), anyhow::Error>(timed_out().into()));
        !test::record(|| call.on(on.to_vec()).except(except.to_vec()).run()).1.waits().is_empty()
    };
    assert!(retries(&[Class::Timeout], &[Class::Connect]));
    assert!(!retries(&[Class::Connect], &[]));
    assert!(!retries(&[Class::Io], &[Class::Transient]));
}

#[tokio::test(start_paused = true)]
async fn an_async_closure_can_time_out_be_cancelled_and_be_spawned() {
    let (token, start) = (CancelToken::new(), Instant::now());
    let held = token.clone();
    let call = tokio::spawn(async move {
        each_second()
            .forever()
            .retry_async(std::future::pending::<Result<(), Fault>>)
            .timeout(secs(2))
            .cancel(&held)
            .run()
            .await
    });
    sleep(secs(4)).await;
    token.cancel();
    assert_eq!((call.await.unwrap(), start.elapsed()), (Err(Aborted::Cancelled.into()), secs(5)));
}

#[tokio::test(start_paused = true)]
async fn a_long_attempt_of_a_closure_resets_the_count() {
    let mut lengths = vec![0, 0, 0, 60, 0, 0];
    let call = each_second().retry_async(|| {
        let length = secs(lengths.pop().unwrap());
        async move {
            sleep(length).await;
            Err::<(), _>(())
        }
    });
    call.reset_after(secs(60)).run().await.unwrap_err();
    assert_eq!(lengths, [0]);
}

#[test]
fn a_closure_may_bring_its_own_sleep() {
    let (flaky, mut slept) = (Flaky::new(), Vec::new());
    let result: io::Result<_> =
        each_second().retry(|| flaky.call(())).sleep(|wait| slept.push(wait)).run();
    assert_eq!((result.unwrap(), slept), (3, vec![secs(1); 2]));
}

#[tokio::test(start_paused = true)]
async fn the_step_is_owned_follows_the_clock_and_can_be_reset() {
    let mut retries = each_second().deadline(secs(100)).start().max_retry_after(secs(5));
    let task = tokio::spawn(async move {
        assert_eq!(retries.next(None), Ok(secs(1)));
        assert_eq!(retries.next(Some(secs(9))), Ok(secs(5)));
        advance(secs(100)).await;
        assert_eq!(
            (retries.attempt().number(), retries.next(None)),
            (3, Err(StopReason::Deadline))
        );
        retries.reset();
        assert_eq!(
            (retries.attempt().remaining(), retries.next(None)),
            (Some(secs(100)), Ok(secs(1)))
        );
    });
    task.await.unwrap();
}
