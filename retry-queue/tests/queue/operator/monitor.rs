//! Seeing, finding, relaunching, moving and removing jobs.

use std::backtrace::Backtrace;
use std::io;

use anyhow::Context;
use retry_queue::{ErrorKind, Filter, ImportIds, JobId, JobRecord, Queue, State, Worker, job};

use crate::support::{DAY, HOUR, Log, assert_has, count, record, state_and_tries};

#[derive(Debug, thiserror::Error)]
#[error("cannot charge order {order}")]
pub struct ChargeError {
    order: u64,
    source: io::Error,
    // Boxed, or thiserror would need a nightly compiler.
    trace: Box<Backtrace>,
}

/// Odd orders fail until the log says "fixed".
#[job(tries = 2, backoff = "none", tags = [format!("order:{order}"), customer])]
pub async fn charge(
    order: u64,
    customer: String,
    #[context] log: &Log,
) -> Result<u64, ChargeError> {
    log.add(format!("{customer} {order}"));
    if order.is_multiple_of(2) || log.entries().contains(&"fixed".to_owned()) {
        return Ok(order * 100);
    }
    let trace = Box::new(Backtrace::force_capture());
    Err(ChargeError { order, source: io::Error::other("card declined"), trace })
}

#[job(tries = 5, backoff = "fixed(1h)")]
pub async fn report(message: String) -> anyhow::Result<()> {
    Err(io::Error::other(message)).context("reading the ledger").context("writing the report")
}

async fn drain(queue: &Queue, log: &Log) {
    let worker = Worker::new(queue).register::<ChargeJob>().register::<ReportJob>();
    worker.context(log.clone()).drain().await.unwrap();
}

/// Jobs 1 and 3 are dead, 2 has succeeded, 4 is retrying and 5 is queued.
pub async fn fill(queue: &Queue, log: &Log) {
    let orders = [(1, "ada"), (2, "ada"), (3, "bob")];
    queue.push_all(orders.map(|(order, name)| ChargeJob::new(order, name.into()))).await.unwrap();
    queue.push(ReportJob::new("no ledger".into())).await.unwrap();
    queue.push_after(ReportJob::new("later".into()), DAY).await.unwrap();
    drain(queue, log).await;
    log.take();
}

async fn ids(queue: &Queue, filter: impl Into<Filter>) -> Vec<i64> {
    queue.list(filter).await.unwrap().iter().map(|job| job.id.into()).collect()
}

fn id(number: i64) -> JobId {
    number.into()
}

on_each_store! {
    async fn a_dead_job_shows_its_arguments_tags_causes_backtrace_and_times(place) {
        let (queue, pushed_at) = (place.open_frozen().await, place.clock.now());
        let id = queue.push(ChargeJob::new(17, "ada".into())).await.unwrap();
        place.clock.advance(HOUR);
        drain(&queue, &Log::default()).await;

        let (job, ran_at) = (record(&queue, id).await, place.clock.now());
        assert_eq!((job.kind.as_str(), job.state, job.tries), ("charge", State::Dead, 2));
        assert_eq!(job.args.as_str(), r#"{"order":17,"customer":"ada"}"#);
        assert_eq!(job.tags, ["order:17", "ada"]);
        assert_eq!((job.created_at, job.due_at), (pushed_at, None));
        assert_eq!((job.started_at, job.finished_at), (Some(ran_at), Some(ran_at)));
        let [_, failure] = &job.failures[..] else { panic!("{:?}", job.failures) };
        assert_eq!((failure.attempt, failure.at), (2, ran_at));
        assert_eq!(failure.error, "cannot charge order 17");
        assert_eq!(failure.causes, ["card declined"]);
        assert_has(failure.backtrace.as_ref().unwrap().lines().next().unwrap(), "monitor");
        assert_has(&failure.worker, &format!(":{}", std::process::id()));
    }

    async fn an_anyhow_error_shows_its_chain_and_its_backtrace_if_it_has_one(place) {
        let queue = place.open().await;
        fill(&queue, &Log::default()).await;
        let failure = record(&queue, id(4)).await.failures.remove(0);
        assert_eq!(failure.error, "writing the report");
        assert_eq!(failure.causes, ["reading the ledger", "no ledger"]);
        let captures = Backtrace::capture().status() == std::backtrace::BacktraceStatus::Captured;
        assert_eq!(failure.backtrace.is_some_and(|frames| frames.contains("report")), captures);
    }

    async fn a_huge_error_with_control_characters_is_escaped_and_cut(place) {
        let queue = place.open().await;
        let message = format!("a\0b\x1b[2J{}", "é".repeat(500_000));
        let id = queue.push(ReportJob::new(message)).await.unwrap();
        drain(&queue, &Log::default()).await;
        let cause = record(&queue, id).await.failures.remove(0).causes.remove(1);
        assert!(cause.starts_with(r"a\0b\u{1b}[2Jéé"), "{cause}");
        assert!(cause.ends_with("… (cut from 1000007 bytes)") && cause.len() < 2100, "{cause}");
    }

    async fn jobs_are_found_by_state_kind_tag_and_age(place) {
        let queue = place.open_frozen().await;
        fill(&queue, &Log::default()).await;
        place.clock.advance(HOUR / 2);
        queue.push(ChargeJob::new(6, "x' OR '1'='1".into())).await.unwrap();
        let all = Filter::all;
        assert_eq!(ids(&queue, State::Dead).await, [1, 3]);
        assert_eq!(ids(&queue, all().state(State::Retrying).state(State::Succeeded)).await, [2, 4]);
        assert_eq!(ids(&queue, all().kind("report")).await, [4, 5]);
        assert_eq!(ids(&queue, all().tag("ada")).await, [1, 2]);
        assert_eq!(ids(&queue, all().tag("ada").tag("order:2")).await, [2]);
        assert_eq!(ids(&queue, all().tag("x' OR '1'='1")).await, [6]);
        assert_eq!(ids(&queue, all().older_than(HOUR / 2)).await, [1, 2, 3, 4, 5]);
        assert_eq!(ids(&queue, all().after(id(2)).limit(2)).await, [3, 4]);
        assert_eq!(ids(&queue, all().newest_first().after(id(4)).limit(2)).await, [3, 2]);
        for nothing in [all().tag("ad"), all().tag("a%"), all().tag("\0"), all().kind("\0")] {
            assert_eq!(ids(&queue, nothing).await, [0; 0]);
        }
    }

    async fn an_empty_list_of_ids_selects_no_job(place) {
        let queue = place.open().await;
        let pushed = queue.push_all(["a", "b", "c"].map(|text| ReportJob::new(text.into()))).await.unwrap();
        assert_eq!(queue.cancel(Filter::all().ids([])).await.unwrap(), 0);
        assert_eq!(queue.cancel(Filter::all().ids([pushed[0], pushed[2]])).await.unwrap(), 2);
    }

    async fn stats_count_each_kind_and_state(place) {
        let queue = place.open_frozen().await;
        fill(&queue, &Log::default()).await;
        let [charge, report] = &queue.stats().await.unwrap()[..] else { panic!() };
        assert_eq!((&*charge.kind, charge.dead, charge.succeeded, charge.next_due_at), ("charge", 2, 1, None));
        assert_eq!((report.queued, report.retrying), (1, 1));
        assert_eq!(report.next_due_at, Some(place.clock.now() + HOUR));
    }

    async fn relaunching_twice_runs_a_job_once_with_the_same_id_and_arguments(place) {
        let (queue, log) = (place.open().await, Log::default());
        fill(&queue, &log).await;
        log.add("fixed");
        assert_eq!(queue.relaunch(id(3)).await.unwrap(), 1);
        assert_eq!(queue.relaunch(id(3)).await.unwrap(), 0);
        drain(&queue, &log).await;
        assert_eq!(queue.relaunch(id(3)).await.unwrap(), 0);
        assert_eq!(log.take(), ["fixed", "bob 3"]);
        let job = record(&queue, id(3)).await;
        assert_eq!((job.state, job.tries, job.failures.len()), (State::Succeeded, 1, 2));
        assert_eq!(job.result.decode::<u64>().unwrap(), 300);
    }

    async fn a_bulk_relaunch_takes_dead_jobs_unless_a_state_is_named(place) {
        let queue = place.open().await;
        fill(&queue, &Log::default()).await;
        assert_eq!(queue.relaunch(Filter::all()).await.unwrap(), 2);
        assert_eq!(ids(&queue, State::Queued).await, [1, 3, 5]);
        assert_eq!(queue.relaunch(id(4)).await.unwrap(), 1);
        assert_eq!(queue.relaunch(State::Succeeded).await.unwrap(), 1);
        assert_eq!(state_and_tries(&queue, id(2)).await, (State::Queued, 0));
    }

    async fn an_imported_job_reproduces_its_failure_in_another_store(place) {
        let (queue, log, elsewhere) = (place.open().await, Log::default(), place.another());
        fill(&queue, &log).await;
        let original = record(&queue, id(3)).await;
        let line = serde_json::to_string(&original).unwrap();

        let copy = elsewhere.open().await;
        let records = [serde_json::from_str::<JobRecord>(&line).unwrap()];
        assert_eq!(copy.import(records, ImportIds::Keep).await.unwrap(), [id(3)]);
        assert_eq!(copy.list(Filter::all().tag("bob")).await.unwrap(), [original]);
        copy.relaunch(id(3)).await.unwrap();
        drain(&copy, &log).await;
        assert_eq!(record(&copy, id(3)).await.failures[3].error, "cannot charge order 3");
        assert!(copy.push(ReportJob::new("next".into())).await.unwrap() > id(3));
    }

    async fn an_import_with_a_taken_id_stores_nothing(place) {
        let queue = place.open().await;
        fill(&queue, &Log::default()).await;
        let taken = record(&queue, id(1)).await;
        let with_id = |number| {
            let mut job = taken.clone();
            job.id = id(number);
            job
        };
        let records = || (100..1300).map(with_id).chain([with_id(1)]);
        let error = queue.import(records(), ImportIds::Keep).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::IdTaken(id(1)));
        assert_eq!(count(&queue, State::Dead).await, 2);
        assert_eq!(queue.import(records(), ImportIds::New).await.unwrap().len(), 1201);
    }

    async fn cancel_takes_unfinished_jobs_and_purge_takes_finished_ones(place) {
        let queue = place.open().await;
        fill(&queue, &Log::default()).await;
        assert_eq!(queue.purge(Filter::all().tag("ada")).await.unwrap(), 2);
        assert_eq!(queue.purge(Filter::all()).await.unwrap(), 1);
        assert_eq!(queue.cancel(Filter::all()).await.unwrap(), 2);
        assert_eq!(ids(&queue, State::Cancelled).await, [4, 5]);
        assert_eq!(queue.purge(Filter::all()).await.unwrap(), 2);
        assert_eq!(queue.push(ReportJob::new("next".into())).await.unwrap(), id(6));
    }

    async fn succeeded_jobs_are_pruned_after_their_retention_and_dead_ones_stay(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        fill(&queue, &log).await;
        place.clock.advance(6 * DAY);
        drain(&queue, &log).await;
        assert_eq!(ids(&queue, State::Succeeded).await, [2]);
        place.clock.advance(DAY);
        drain(&queue, &log).await;
        assert_eq!(ids(&queue, Filter::all()).await, [1, 3, 4, 5]);
    }
}
