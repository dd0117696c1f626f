//! Long schedules that survive restarts.

use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_core::{Classify, Decision, retry};
use retry_queue::{Job, JobId, State, Worker, job};

use crate::support::{DAY, HOUR, Log, MINUTE, Place, record, state_and_tries};

#[job(tries = forever, backoff = "steps(20m, 2h, 8h, 24h x3, 7d)")]
#[retry(tries = 3, backoff = "fixed(1ms)", on = [Timeout])]
async fn index(doc: String, #[context] log: &Log) -> io::Result<()> {
    log.add(&doc);
    Err(if doc == "not ready" { ErrorKind::TimedOut } else { ErrorKind::InvalidData }.into())
}

#[job(tries = 3, backoff = "fixed(1m)", decide = |_, attempt| match (plan.as_str(), attempt.number()) {
    ("last", 1) => Decision::Last,
    ("extend", 1 | 2) => Decision::Extend,
    ("stop", _) => Decision::Stop,
    ("later", 1) => Decision::RetryAfter(HOUR),
    _ => Decision::Retry,
})]
async fn decided(plan: String) -> Result<(), String> {
    Err(plan)
}

#[job(tries = 30, backoff = "decorrelated(1s, max = 100w)")]
async fn spread() -> bool {
    false
}

#[derive(Debug, Classify)]
struct Throttled(#[classify(retry_after)] Duration);

#[job(tries = 2, backoff = "fixed(1s)")]
async fn hinted(seconds: u64) -> Result<(), Throttled> {
    Err(Throttled(Duration::from_secs(seconds)))
}

/// Opens the store, runs what is due, and closes it again.
async fn restart<J: Job>(place: &Place, log: &Log) {
    let queue = place.open_frozen().await;
    Worker::new(&queue).register::<J>().context(log.clone()).drain().await.unwrap();
}

/// Runs the job to its end with a restart for each try, and returns the waits between them.
async fn waits<J: Job>(place: &Place, job: J) -> Vec<Duration> {
    let queue = place.open_frozen().await;
    let id = queue.push(job).await.unwrap();
    let mut waits = Vec::new();
    loop {
        restart::<J>(place, &Log::default()).await;
        let Some(due_at) = record(&queue, id).await.due_at else { return waits };
        let wait = due_at.duration_since(place.clock.now()).unwrap();
        waits.push(wait);
        place.clock.advance(wait);
    }
}

on_each_store! {
    async fn the_schedule_is_kept_across_restarts_and_never_runs_early(place) {
        let (log, tick) = (Log::default(), Duration::from_micros(1));
        let queue = place.open_frozen().await;
        let jobs = ["not ready", "broken"].map(|doc| IndexJob::new(doc.into()));
        let ids: Vec<JobId> = queue.push_all(jobs).await.unwrap();
        drop(queue);

        for wait in [20 * MINUTE, 2 * HOUR, 8 * HOUR, DAY, DAY, DAY, 7 * DAY, 7 * DAY, 7 * DAY] {
            restart::<IndexJob>(&place, &log).await;
            let mut calls = log.take();
            calls.sort();
            assert_eq!(calls, ["broken", "not ready", "not ready", "not ready"]);

            place.clock.advance(wait.saturating_sub(tick));
            restart::<IndexJob>(&place, &log).await;
            assert_eq!(log.take(), [""; 0], "ran before {wait:?} had passed");
            place.clock.advance(tick);
        }
        assert_eq!(state_and_tries(&place.open().await, ids[0]).await, (State::Retrying, 9));
    }

    async fn decisions_are_remembered_across_restarts(place) {
        let job = |plan: &str| DecidedJob::new(plan.into());
        assert_eq!(waits(&place, job("retry")).await, [MINUTE; 2]);
        assert_eq!(waits(&place, job("last")).await, [MINUTE]);
        assert_eq!(waits(&place, job("extend")).await, [MINUTE; 4]);
        assert_eq!(waits(&place, job("stop")).await, [MINUTE; 0]);
        assert_eq!(waits(&place, job("later")).await, [HOUR, MINUTE]);
    }

    async fn decorrelated_waits_build_on_each_other_across_restarts(place) {
        let waits = waits(&place, SpreadJob::new()).await;
        // Without the previous wait, none could be over three times the base.
        assert!(waits.iter().any(|wait| *wait > Duration::from_secs(3)), "{waits:?}");
        assert!(waits.windows(2).all(|pair| pair[1] <= pair[0] * 3), "{waits:?}");
    }

    async fn a_hint_postpones_a_job_by_up_to_a_day_and_never_ends_it(place) {
        assert_eq!(waits(&place, HintedJob::new(3600)).await, [HOUR]);
        assert_eq!(waits(&place, HintedJob::new(u64::MAX)).await, [DAY]);
    }

    async fn a_delayed_push_waits_its_time(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        queue.push_after(IndexJob::new("soon".into()), HOUR).await.unwrap();
        let never = queue.push_after(IndexJob::new("never".into()), Duration::MAX).await.unwrap();
        place.clock.advance(59 * MINUTE);
        restart::<IndexJob>(&place, &log).await;
        assert_eq!(log.take(), [""; 0]);
        place.clock.advance(MINUTE);
        restart::<IndexJob>(&place, &log).await;
        assert_eq!(log.take(), ["soon"]);
        let exported = serde_json::to_value(record(&queue, never).await).unwrap();
        assert_eq!(exported["due_at"], "9999-01-01T00:00:00Z");
    }
}
