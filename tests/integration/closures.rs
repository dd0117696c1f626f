//! What is particular to closures, and the public decision step. `tests/generated` has what they share with
//! the attribute.

use std::error::Error;
use std::io;
use std::sync::Arc;

use retry_core::{Aborted, Backoff, CancelToken, Class, Policy, Profile, StopReason, test};
use tokio::time::{Instant, advance, sleep};

use crate::support::{Fault, Flaky, secs, timed_out};

fn each_second() -> Policy {
    Policy::new().backoff(Backoff::fixed(secs(1)))
}

/// The seconds that a policy's closure waits, when each attempt gives `error()`.
fn waits<E: 'static>(error: impl Fn() -> E) -> Vec<u64> {
    let (_, log) = test::record(|| each_second().retry(|| Err::<(), E>(error())).run());
    log.waits().iter().map(std::time::Duration::as_secs).collect()
}

#[test]
fn a_policys_closure_obeys_a_hint_and_a_cancel_however_the_error_is_held() {
    let cases = [
        (Fault::Throttled(secs(5)), vec![5, 5]),
        (Fault::Aborted(Aborted::Cancelled), vec![]),
        (Fault::Fatal, vec![1, 1]),
    ];
    for (fault, expected) in cases {
        let fault = || fault.clone();
        assert_eq!(waits(fault), expected);
        assert_eq!(waits(|| Box::new(fault())), expected);
        assert_eq!(waits(|| Arc::new(fault())), expected);
        assert_eq!(waits(|| Box::<dyn Error>::from(fault())), expected);
        assert_eq!(waits(|| Arc::new(fault()) as Arc<dyn Error + Send + Sync>), expected);
        assert_eq!(waits(|| io::Error::other(fault())), expected);
        assert_eq!(waits(|| anyhow::Error::new(fault()).context("fetching")), expected);
        assert_eq!(waits(|| anyhow::anyhow!("fetching").context(fault())), expected);
        assert_eq!(waits(|| eyre::Report::new(fault())), expected);
    }
}

#[test]
fn an_unclassified_error_may_borrow_and_is_taken_as_it_is() {
    let text = String::from("down");
    let (result, log) =
        test::record(|| each_second().retry(|| Err::<(), _>(text.as_str())).unclassified().run());
    assert_eq!((result, log.waits()), (Err("down"), &[secs(1); 2][..]));

    let throttled = each_second().retry(|| Err::<(), _>(Fault::Throttled(secs(5))));
    assert_eq!(test::record(|| throttled.unclassified().run()).1.waits(), [secs(1); 2]);
}

#[test]
fn a_hint_over_the_limit_stops_a_closure_unless_the_limit_is_moved() {
    let throttled = || each_second().retry(|| Err::<(), _>(Fault::Throttled(secs(90))));
    assert_eq!(test::record(|| throttled().run()).1.waits(), []);
    assert_eq!(
        test::record(|| throttled().max_retry_after(secs(90)).run()).1.waits(),
        [secs(90); 2]
    );
}

#[test]
fn on_replaces_the_profiles_classes_and_a_further_call_adds_to_the_first() {
    let profile = Profile::new().on(&[Class::Transient]);
    let charge = || profile.retry(|| Err::<(), _>(timed_out()));
    let calls = |run: &dyn Fn() -> io::Result<()>| test::record(run).1.waits().len() + 1;
    assert_eq!(calls(&|| charge().run()), 3);
    assert_eq!(calls(&|| charge().on([Class::Connect]).run()), 1);
    assert_eq!(calls(&|| charge().on([Class::Timeout]).on([Class::Connect]).run()), 3);
    assert_eq!(calls(&|| charge().on(profile.get_on().chain([Class::Connect])).run()), 3);
}

#[test]
fn a_value_that_would_stop_all_retries_is_refused() {
    let refusal =
        |build: fn()| *std::panic::catch_unwind(build).unwrap_err().downcast::<&str>().unwrap();
    macro_rules! refusal {
        ($($option:tt)*) => {
            refusal(|| drop(each_second().retry_async(std::future::pending::<io::Result<()>>).$($option)*))
        };
    }
    assert_eq!(refusal!(on([])), "an empty `on` would retry nothing");
    assert!(
        refusal!(on([Class::Io, Class::Cancelled])).starts_with("a `Cancelled` error is never")
    );
    assert_eq!(refusal!(timeout(secs(0))), "a timeout cannot be zero");
    assert_eq!(refusal!(reset_after(secs(0))), "`reset_after` cannot be zero");
    assert_eq!(refusal!(name("")), "a name cannot be empty");
}

#[tokio::test(start_paused = true)]
async fn an_async_closure_can_be_awaited_as_it_is() {
    let flaky = Flaky::new();
    assert_eq!(each_second().retry_async(|| async { flaky.call(()) }).await.unwrap(), 3);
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
