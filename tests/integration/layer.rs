//! What only the tower layer does: readiness, and copies of requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::task::{Context, Poll};

use futures::future::{Ready, ready};
use retry_core::{Aborted, Backoff, Policy, Profile, RetryLayer, Throttle};
use tower::{Layer, ServiceBuilder, ServiceExt};

use crate::support::{DOWN, Fault, HANGS, Service, ms, secs};

fn profile() -> Profile {
    Profile::new().policy(Policy::new().backoff(Backoff::fixed(secs(10))))
}

#[tokio::test(start_paused = true)]
async fn readiness_is_awaited_before_every_try_and_not_held_during_a_wait() {
    let inner = Service::new([(0, DOWN), (15_000, Ok(2)), (0, Ok(1))]);
    let service = ServiceBuilder::new()
        .layer(RetryLayer::new(profile()))
        .concurrency_limit(1)
        .service_fn(|()| inner.call());
    assert_eq!(tokio::join!(service.clone().oneshot(()), service.oneshot(())), (Ok(1), Ok(2)));
    assert_eq!(inner.starts(), [0, 0, 15_000]);
}

#[tokio::test(start_paused = true)]
async fn nor_is_it_held_while_waiting_for_a_turn() {
    let inner = Service::new([(0, Err(Fault::Throttled(secs(20)))), (0, Ok(1))]);
    let limited = ServiceBuilder::new().concurrency_limit(1).service_fn(|()| inner.call());
    let profile = Profile::new().policy(Policy::new().tries(1)).throttle(Throttle::new());
    let service = RetryLayer::new(profile).layer(limited.clone());
    service.clone().oneshot(()).await.unwrap_err();
    let results = tokio::join!(biased; service.oneshot(()), limited.oneshot(()));
    assert_eq!((results, inner.starts()), ((Ok(1), Ok(1)), vec![0, 0, 20_000]));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_is_skipped_if_the_service_is_not_ready() {
    for (places, starts) in [(1, vec![0]), (2, vec![0, 50])] {
        let inner = Service::new([(900, Ok(1)), HANGS]);
        let service = ServiceBuilder::new()
            .layer(RetryLayer::new(profile()).hedge(ms(50)))
            .concurrency_limit(places);
        assert_eq!(
            (service.service_fn(|()| inner.call()).oneshot(()).await, inner.starts()),
            (Ok(1), starts)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_from_poll_ready_ends_the_call() {
    #[derive(Clone)]
    struct Closes(Arc<AtomicU32>);

    impl tower::Service<()> for Closes {
        type Response = u8;
        type Error = Fault;
        type Future = Ready<Result<u8, Fault>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Fault>> {
            Poll::Ready(if self.0.fetch_add(1, SeqCst) == 0 {
                Ok(())
            } else {
                Err(Fault::Throttled(secs(1)))
            })
        }

        fn call(&mut self, (): ()) -> Self::Future {
            ready(DOWN)
        }
    }

    let polls = Arc::new(AtomicU32::new(0));
    let result = tokio::spawn(RetryLayer::new(profile()).layer(Closes(polls.clone())).oneshot(()))
        .await
        .unwrap();
    assert_eq!((result, polls.load(SeqCst)), (Err(Fault::Throttled(secs(1))), 2));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_not_clone_is_copied_by_a_function_or_else_sent_once() {
    struct Upload {
        is_stream: bool,
    }

    let layer = RetryLayer::new(Arc::new(profile()));
    let layer = layer.clone_request(|upload: &Upload| {
        (!upload.is_stream).then_some(Upload { is_stream: false })
    });
    for (is_stream, sent) in [(false, 3), (true, 1)] {
        let inner = Service::new([(0, DOWN)]);
        let result =
            layer.layer(tower::service_fn(|_| inner.call())).oneshot(Upload { is_stream }).await;
        assert_eq!((result, inner.starts().len()), (DOWN, sent));
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_ends_a_wait_for_readiness() {
    let inner = Service::new([(0, DOWN), (60_000, Ok(2))]);
    let limited = ServiceBuilder::new().concurrency_limit(1).service_fn(|()| inner.call());
    let policy = Policy::new().backoff(Backoff::fixed(secs(10))).deadline(secs(15));
    let service = RetryLayer::new(Profile::new().policy(policy)).layer(limited.clone());
    let call = async { (service.oneshot(()).await, inner.now()) };
    let (ended, _) = tokio::join!(biased; call, limited.oneshot(()));
    assert_eq!((ended, inner.starts()), ((Err(Aborted::TimedOut.into()), 15_000), vec![0, 0]));
}

#[tokio::test(start_paused = true)]
async fn amendments_add_up_and_are_made_only_for_a_retry() {
    let (sent, amended) = (std::sync::Mutex::new(Vec::new()), AtomicU32::new(0));
    let inner = tower::service_fn(|request: Vec<bool>| {
        sent.lock().unwrap().push(request.clone());
        ready(if request.is_empty() { DOWN } else { Ok(0) })
    });
    let layer = RetryLayer::new(profile()).until(|value: &u8| *value > 0).amend_request(
        |request: &mut Vec<bool>, outcome: &Result<u8, Fault>| {
            amended.fetch_add(1, SeqCst);
            request.push(outcome.is_ok());
        },
    );
    assert_eq!(layer.layer(inner).oneshot(Vec::new()).await, Ok(0));
    assert_eq!(*sent.lock().unwrap(), [vec![], vec![false], vec![false, true]]);
    assert_eq!(amended.load(SeqCst), 2);
}

#[test]
fn amending_is_refused_beside_a_hedge_in_either_order() {
    let (layer, amend) = (|| RetryLayer::new(profile()), |(): &mut (), _: &Result<u8, Fault>| ());
    let messages = [
        crate::support::panic_of(|| layer().hedge(secs(1)).amend_request(amend)),
        crate::support::panic_of(|| layer().amend_request(amend).hedge(secs(1))),
    ];
    assert!(messages.iter().all(|message| message.ends_with("remove one of them")), "{messages:?}");
}
