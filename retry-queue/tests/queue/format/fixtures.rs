//! Stores that released versions wrote. The files in `fixtures/` are never written again.

use std::fs;

use retry_core::Decision;
use retry_queue::{Filter, JobId, JobRecord, Queue, State, Worker, job};

use crate::support::{DAY, HOUR, Log, Place, eventually, record};

async fn assert_holds(queue: &Queue, export: &str) {
    let expected: Vec<JobRecord> =
        export.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(queue.list(Filter::all()).await.unwrap(), expected);
    assert!(State::ALL.iter().all(|state| expected.iter().any(|job| job.state == *state)));
}

#[tokio::test]
async fn a_store_of_format_1_opens_and_carries_on() {
    #[job(name = "index", tries = 9, backoff = "none", attempt = attempt)]
    async fn resumed(doc: String) -> Option<String> {
        Some(format!("{doc} {} {}", attempt.number(), attempt.is_last()))
    }

    let place = Place::sqlite();
    fs::write(&place.location, include_bytes!("../../fixtures/format-1.db")).unwrap();
    let queue = place.open().await;
    assert_holds(&queue, include_str!("../../fixtures/format-1.jsonl")).await;

    Worker::new(&queue).register::<ResumedJob>().drain().await.unwrap();
    for (id, result) in [(3, "retrying 2 true"), (5, "running 2 false"), (6, "queued 1 false")] {
        assert_eq!(record(&queue, id.into()).await.result.decode::<String>().unwrap(), result);
    }
    assert_eq!(queue.list(Filter::all().tag("dead")).await.unwrap()[0].state, State::Dead);
}

#[job(tries = 3, backoff = "fixed(1h)", handle = job, key = name, unique = name, tags = [name], on_dead = NoteJob::new,
    deadline = "30d", decide = |error, _| match error.as_str() {
        "postponed" => Decision::Postpone(DAY),
        "dead" => Decision::Stop,
        _ => Decision::Retry,
    })]
async fn step(name: String) -> Result<u32, String> {
    if let Some(saved) = job.checkpoint().unwrap() {
        return Ok(saved);
    }
    job.save(&7).await.unwrap();
    job.log("saved");
    Err(name)
}

#[job(rate = "1/s")]
async fn note(dead: JobId) -> Option<JobId> {
    Some(dead)
}

fn worker(queue: &Queue) -> Worker {
    let worker = Worker::new(queue).register::<StepJob>().register::<NoteJob>();
    worker.every(DAY, StepJob::new("tick".into())).lease(std::time::Duration::from_secs(1))
}

on_each_store! {
    async fn a_store_of_format_2_opens_and_carries_on(place) {
        if place.is_postgres() {
            place.sql(include_str!("../../fixtures/format-2.sql")).await;
        } else {
            fs::write(&place.location, include_bytes!("../../fixtures/format-2.db")).unwrap();
        }
        // The lease of its running job has ended.
        place.clock.advance(std::time::Duration::from_secs(1));
        let clock = place.clock.clone();
        let queue = Queue::options().clock(move || clock.now()).upgrade(true).open(&place.location).await.unwrap();
        assert_holds(&queue, include_str!("../../fixtures/format-2.jsonl")).await;
        let causes: Vec<_> = queue.errors(Filter::all()).await.unwrap().into_iter().map(|it| it.root_cause).collect();
        assert_eq!(causes, ["dead", "postponed", "retrying"]);
        assert_eq!(queue.push(StepJob::new("postponed".into())).await.unwrap(), 2.into());

        place.clock.advance(2 * DAY);
        queue.relaunch(State::Dead).await.unwrap();
        worker(&queue).drain().await.unwrap();
        // The retrying, the postponed, the dead and the running job all find their checkpoints.
        for id in 1..=4 {
            assert_eq!(record(&queue, id.into()).await.result.as_str(), "7", "job {id}");
        }
        assert_eq!(queue.list(Filter::all().tag("tick")).await.unwrap().len(), 1);
        assert_eq!(queue.stats().await.unwrap()[1].schedules.len(), 1);
        let notes = &queue.stats().await.unwrap()[0];
        assert_eq!((notes.paused, notes.queued), (true, 1));
    }
}

#[job(key = customer, ordered, key_rate = "1/h", priority = 5, handle = job)]
async fn deliver(customer: String, number: u32, #[secret] token: String, #[context] log: &Log) {
    log.add(format_args!("{customer} {number} {token} {:?}", job.meta().get("trace")));
    if number == 1 {
        job.then(DeliverJob::new(customer, 4, token)).unwrap();
    }
}

on_each_store! {
    async fn a_store_of_format_3_opens_and_carries_on(place) {
        if place.is_postgres() {
            place.sql(include_str!("../../fixtures/format-3.sql")).await;
        } else {
            fs::write(&place.location, include_bytes!("../../fixtures/format-3.db")).unwrap();
        }
        let clock = place.clock.clone();
        let queue = Queue::options().clock(move || clock.now()).upgrade(true).open(&place.location).await.unwrap();
        assert_holds(&queue, include_str!("../../fixtures/format-3.jsonl")).await;
        let causes: Vec<_> = queue.errors(Filter::all()).await.unwrap().into_iter().map(|it| it.root_cause).collect();
        assert_eq!(causes, ["dead", "postponed", "retrying"]);
        // Job 6 was pushed by statement, and merged into job 1.
        assert_eq!(record(&queue, 6.into()).await.id, 1.into());
        assert_eq!(record(&queue, 3.into()).await.earlier_endings[0].state, State::Dead);

        // The key's rate still holds its jobs, and then lets one start each hour, in order.
        let log = Log::default();
        for delivered in 0..=3 {
            let worker = Worker::new(&queue).register::<DeliverJob>().context(log.clone());
            worker.run_until(eventually("it is delivered", async || log.entries().len() >= delivered)).await.unwrap();
            assert_eq!(log.entries().len(), delivered);
            place.clock.advance(HOUR);
        }
        assert_eq!(log.entries(), ["acme 2 t0ken Some(\"t-2\")", "acme 3 t0ken Some(\"t-3\")", "acme 4 t0ken None"]);

        place.clock.advance(2 * DAY);
        queue.relaunch(State::Dead).await.unwrap();
        worker(&queue).drain().await.unwrap();
        for name in ["retrying", "postponed", "dead", "running"] {
            assert_eq!(queue.list(Filter::all().tag(name)).await.unwrap()[0].result.as_str(), "7", "{name}");
        }
        assert_eq!(queue.list(Filter::all().tag("tick")).await.unwrap().len(), 1);
        let notes = &queue.stats().await.unwrap()[1];
        assert_eq!((notes.paused, notes.queued), (true, 2));
    }
}

on_each_store! {
    async fn the_exports_of_every_format_import(place) {
        for (place, export) in [
            (place.another(), include_str!("../../fixtures/format-1.jsonl")),
            (place.another(), include_str!("../../fixtures/format-2.jsonl")),
            (place, include_str!("../../fixtures/format-3.jsonl")),
        ] {
            let records = export.lines().map(|line| serde_json::from_str::<JobRecord>(line).unwrap());
            let (queue, mut records) = (place.open().await, records.collect::<Vec<_>>());
            queue.import(records.clone(), retry_queue::ImportIds::Keep).await.unwrap();
            // A running job arrives waiting.
            records.retain(|job| job.state != State::Running);
            assert_eq!(queue.list(Filter::all().ids(records.iter().map(|job| job.id))).await.unwrap(), records);
        }
    }
}
