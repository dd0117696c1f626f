//! A server's "slow down" holds back the jobs of one kind and key.

use std::time::Duration;

use retry_core::{Aborted, Class, Classes, Classify};
use retry_queue::{JobId, Queue, State, Worker, job};

use crate::support::{DAY, HOUR, Log, record, state_and_tries};

#[derive(Debug, thiserror::Error)]
#[error("try later")]
struct TryLater(Class, Option<Duration>);

impl Classify for TryLater {
    fn classes(&self) -> Classes {
        self.0.into()
    }

    fn retry_after(&self) -> Option<Duration> {
        self.1
    }
}

/// `answer` is a class and a hint in hours.
#[job(tries = 1, key = host)]
async fn call(
    host: String,
    answer: Option<(bool, Option<u32>)>,
    #[context] log: &Log,
) -> Result<(), TryLater> {
    log.add(host);
    let Some((is_throttled, hours)) = answer else { return Ok(()) };
    Err(TryLater(
        if is_throttled { Class::Throttled } else { Class::Unavailable },
        hours.map(|it| it * HOUR),
    ))
}

#[job(key = "a")]
async fn other_kind(#[context] log: &Log) {
    log.add("other kind");
}

async fn run(queue: &Queue) -> Vec<String> {
    let log = Log::default();
    let worker = Worker::new(queue).register::<CallJob>().register::<OtherKindJob>();
    worker.context(log.clone()).concurrency(1).drain().await.unwrap();
    log.take()
}

async fn push(queue: &Queue, host: &str, answer: Option<(bool, Option<u32>)>) -> JobId {
    queue.push(CallJob::new(host.into(), answer)).await.unwrap()
}

on_each_store! {
    async fn a_hint_holds_its_kind_and_key_at_no_try_and_outlives_its_job(place) {
        let queue = place.open_frozen().await;
        let (refused, waiting) = (push(&queue, "a", Some((true, Some(2)))).await, push(&queue, "a", None).await);
        push(&queue, "b", None).await;
        queue.push(OtherKindJob::new()).await.unwrap();
        assert_eq!(run(&queue).await, ["a", "b", "other kind"]);
        assert_eq!(queue.purge(refused).await.unwrap(), 1);

        place.clock.advance(HOUR);
        push(&queue, "a", None).await;
        assert_eq!(run(&queue).await, [""; 0]);
        assert_eq!(queue.stats().await.unwrap()[0].lag, Duration::ZERO);
        place.clock.advance(HOUR);
        assert_eq!(run(&queue).await, ["a", "a"]);
        assert_eq!(state_and_tries(&queue, waiting).await, (State::Succeeded, 1));
    }

    async fn a_hold_lasts_a_day_at_most_and_a_relaunch_lifts_it(place) {
        let queue = place.open_frozen().await;
        let refused = push(&queue, "a", Some((true, Some(1000)))).await;
        push(&queue, "a", None).await;
        assert_eq!(run(&queue).await.len(), 1);
        queue.relaunch(refused).await.unwrap();
        assert_eq!(run(&queue).await.len(), 1);
        place.clock.advance(DAY);
        assert_eq!(run(&queue).await.len(), 1);
    }

    async fn another_class_no_hint_or_our_own_throttle_holds_nothing(place) {
        #[job(key = "a")]
        async fn self_throttled() -> Result<(), Aborted> {
            Err(Aborted::Throttled)
        }

        let queue = place.open_frozen().await;
        for answer in [Some((false, Some(1))), Some((true, None)), None] {
            push(&queue, "a", answer).await;
        }
        assert_eq!(run(&queue).await.len(), 3);
        let ids = queue.push_all([SelfThrottledJob::new(), SelfThrottledJob::new()]).await.unwrap();
        Worker::new(&queue).register::<SelfThrottledJob>().drain().await.unwrap();
        assert!(record(&queue, ids[1]).await.is_postponed());
    }
}
