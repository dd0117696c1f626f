//! Retries get their share of the claims under a key or a rate too, and no more.

use std::time::Duration;

use retry_queue::{ImportIds, Job, JobRecord, Worker, job};
use serde_json::json;

use crate::support::{Log, Place};

#[job(key = "one")]
async fn keyed(is_retry: bool, #[context] log: &Log) {
    log.add(is_retry);
}

#[job(rate = "1/s")]
async fn rated(is_retry: bool, #[context] log: &Log, #[context] clock: &crate::support::Clock) {
    log.add(is_retry);
    clock.advance(Duration::from_secs(1));
}

/// Which of the first 30 starts were retries, from 1. The retries are due before the fresh jobs, or after.
async fn turns<J: Job>(
    place: &Place,
    key: Option<&str>,
    retries: usize,
    are_earlier: bool,
) -> Vec<usize> {
    let job = |is_retry: bool| {
        let record = json!({
            "id": 1, "kind": J::NAME, "args": { "is_retry": is_retry }, "key": key,
            "state": if is_retry { "retrying" } else { "queued" }, "tries": u8::from(is_retry),
            "created_at": "2020-01-01T00:00:00Z",
            "due_at": if is_retry == are_earlier { "2020-01-01T00:00:00Z" } else { "2021-01-01T00:00:00Z" },
        });
        serde_json::from_str::<JobRecord>(&record.to_string()).unwrap()
    };
    let (place, log) = (place.another(), Log::default());
    let queue = place.open_frozen().await;
    queue
        .import([vec![job(false); 30], vec![job(true); retries]].concat(), ImportIds::New)
        .await
        .unwrap();
    Worker::new(&queue)
        .register::<J>()
        .context(log.clone())
        .context(place.clock.clone())
        .drain()
        .await
        .unwrap();
    (1..=30)
        .zip(log.take())
        .filter(|(_, is_retry)| is_retry == "true")
        .map(|(turn, _)| turn)
        .collect()
}

on_each_store! {
    async fn under_one_key_every_tenth_start_is_a_retry(place) {
        for are_earlier in [false, true] {
            assert_eq!(turns::<KeyedJob>(&place, Some("one"), 1, are_earlier).await, [10]);
            assert_eq!(turns::<KeyedJob>(&place, Some("one"), 30, are_earlier).await, [10, 20, 30]);
        }
    }

    async fn under_a_rate_every_tenth_start_is_a_retry(place) {
        for are_earlier in [false, true] {
            assert_eq!(turns::<RatedJob>(&place, None, 1, are_earlier).await, [10]);
            assert_eq!(turns::<RatedJob>(&place, None, 30, are_earlier).await, [10, 20, 30]);
        }
    }
}
