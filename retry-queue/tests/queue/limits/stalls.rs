//! Nothing holds up the jobs that have no part in it.

use std::time::Duration;

use retry_queue::{Filter, ImportIds, JobRecord, Queue, State, Worker, job};
use serde_json::json;

use crate::support::{Gate, HeldJob, Log, assert_unharmed, count, eventually};

#[job]
async fn quick(name: String, #[context] log: &Log) {
    log.add(name);
}

#[job(key = "host")]
async fn crawl(#[context] log: &Log) {
    log.add("crawl");
}

#[job(key = "host")]
async fn ping(#[context] log: &Log) {
    log.add("ping");
}

#[job]
async fn large(bytes: usize) -> String {
    "x".repeat(bytes)
}

fn worker(queue: &Queue, log: &Log, gate: &Gate) -> Worker {
    let worker = Worker::new(queue).register::<HeldJob>().register::<QuickJob>();
    worker.context(log.clone()).context(gate.clone())
}

/// Defines a kind for each name, and a function that registers them all.
macro_rules! kinds {
    ($($name:ident $job:ident)*) => {
        $(#[job] async fn $name(place: u32, #[context] log: &Log) { log.add(place) })*

        const KINDS: &[&str] = &[$(stringify!($name)),*];

        fn with_many_kinds(worker: Worker) -> Worker {
            worker$(.register::<$job>())*
        }
    };
}
kinds!(a AJob b BJob c CJob d DJob e EJob f FJob g GJob h HJob i IJob j JJob k KJob l LJob);

fn queued(kind: &str, args: &serde_json::Value, progress: &serde_json::Value) -> JobRecord {
    let record = json!({
        "id": 1, "kind": kind, "state": "queued", "args": args, "progress": progress,
        "created_at": "2020-01-01T00:00:00Z",
    });
    serde_json::from_str(&record.to_string()).unwrap()
}

/// Runs `jobs` jobs whose results have `bytes` each, and which all end together.
async fn record_results(queue: &Queue, jobs: usize, bytes: usize) {
    queue.push_all((0..jobs).map(|_| LargeJob::new(bytes))).await.unwrap();
    Worker::new(queue).register::<LargeJob>().concurrency(jobs).drain().await.unwrap();
    assert_eq!(queue.stats().await.unwrap()[0].succeeded, jobs as u64);
    let last = queue.list(Filter::all().newest_first().limit(1)).await.unwrap().remove(0);
    assert_eq!((last.tries, last.result.as_str().len()), (1, bytes + 2));
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "takes minutes, and some gigabytes of memory"]
async fn over_a_gibibyte_of_results_that_finish_together_is_recorded() {
    let Some(place) = crate::support::Place::postgres() else { return };
    record_results(&place.open().await, 1200, 1_000_000).await;
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_that_stops_reading_a_large_claim_loses_its_locks() {
    #[job(key = key)]
    async fn bulky(key: u32, padding: String) {
        drop((key, padding));
    }

    let Some((place, relay, url)) = crate::support::Place::behind_relay() else { return };
    let (queue, frozen) = (place.open().await, Queue::open(url).await.unwrap());
    queue.push_all((0..256).map(|key| BulkyJob::new(key, "x".repeat(100_000)))).await.unwrap();
    let worker = |queue| {
        Worker::new(queue).register::<BulkyJob>().concurrency(256).lease(Duration::from_secs(8))
    };
    relay.plan("args, checkpoint", test_postgres::Mishap::UnreadAnswer);
    tokio::select! {
        _ = worker(&frozen).drain() => unreachable!(),
        () = eventually("it claims", async || relay.has_struck()) => {}
    }
    crate::support::in_time(worker(&queue).drain()).await.unwrap();
    assert_eq!(queue.stats().await.unwrap()[0].succeeded, 256);
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_goes_on_while_pushes_that_wait_use_up_its_queues_connections() {
    let Some(place) = crate::support::Place::postgres() else { return };
    let (queue, observer, log) = (place.open().await, place.open().await, Log::default());
    let id = queue.push(QuickJob::new("a".into())).await.unwrap();
    let test = crate::support::connect(&place.location).await;
    let make_pushes_wait = "
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
        CREATE TRIGGER stall AFTER INSERT ON retry_jobs EXECUTE FUNCTION stall();
        SELECT pg_advisory_lock(1)";
    test.batch_execute(make_pushes_wait).await.unwrap();
    let push = |queue: Queue| async move { queue.push(PingJob::new()).await };
    let pushes: tokio::task::JoinSet<_> = (0..8).map(|_| push(queue.clone())).collect();
    let waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    eventually("all wait", async || test.execute(waiting, &[]).await.unwrap() == 8).await;

    worker(&queue, &log, &Gate::default()).run_until(observer.wait(id)).await.unwrap();
    drop(test);
    assert!(pushes.join_all().await.iter().all(Result::is_ok));
}

on_each_store! {
    async fn a_crowd_that_comes_due_behind_a_held_key_and_a_rate_holds_up_no_other_kind(place) {
        #[job(key = "busy")]
        async fn holder(#[context] log: &Log, #[context] gate: &Gate) {
            log.add("holding");
            gate.pass().await;
        }
        #[job(key = "busy", rate = "10/s")]
        async fn paced() {}

        // Each transaction reads the clock.
        let (clock, transactions) = (place.clock.clone(), Log::default());
        let counter = transactions.clone();
        let clock = move || {
            counter.add("");
            clock.now()
        };
        let queue = Queue::options().clock(clock).open(&place.location).await.unwrap();
        let (other, log, gate) = (place.open_frozen().await, Log::default(), Gate::default());
        let mut paced = queued("paced", &json!({}), &json!(null));
        (paced.key, paced.due_at) = (Some("busy".into()), Some(place.clock.now() + Duration::from_secs(1)));
        other.import(vec![paced; 2000], ImportIds::New).await.unwrap();
        other.push(HolderJob::new()).await.unwrap();
        let scenario = async {
            log.until("holding").await;
            place.clock.advance(Duration::from_secs(2));
            transactions.take();
            assert_unharmed(&other, other.push(QuickJob::new("a".into())).await.unwrap()).await;
            transactions.take().len()
        };
        let worker = worker(&queue, &log, &gate).register::<HolderJob>().register::<PacedJob>();
        tokio::select! {
            _ = worker.drain() => unreachable!(),
            count = scenario => assert!(count < 150, "it took {count} transactions"),
        }
    }

    async fn a_key_is_left_only_once_to_a_job_that_no_worker_knows(place) {
        let (queue, log) = (place.open().await, Log::default());
        queue.push(PingJob::new()).await.unwrap();
        queue.push_all((0..700).map(|_| CrawlJob::new())).await.unwrap();
        // Two polls for each would be longer than a test may take.
        Worker::new(&queue).register::<CrawlJob>().context(log.clone()).drain().await.unwrap();
        assert_eq!(log.take().len(), 700);
    }

    async fn a_key_is_freed_whose_job_was_deleted_behind_the_queues_back(place) {
        #[job(key = "host")]
        async fn endless(#[context] log: &Log) {
            log.add("began");
            std::future::pending::<()>().await;
        }

        let (queue, log) = (place.open().await, Log::default());
        queue.push(EndlessJob::new()).await.unwrap();
        let ids = queue.push_all([CrawlJob::new(), CrawlJob::new()]).await.unwrap();
        tokio::select! {
            _ = Worker::new(&queue).register::<EndlessJob>().context(log.clone()).drain() => unreachable!(),
            () = log.until("began") => place.sql("DELETE FROM retry_jobs WHERE id < 3").await,
        }
        Worker::new(&queue).register::<CrawlJob>().context(log).drain().await.unwrap();
        assert_unharmed(&queue, ids[1]).await;
    }

    async fn more_results_than_fit_one_batch_are_recorded_in_parts(place) {
        record_results(&place.open().await, 40, 1_000_000).await;
    }

    async fn a_job_that_must_run_alone_gets_its_turn_beside_endless_jobs_and_so_do_the_rest(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        queue.push_all(["x", "y"].map(|name| HeldJob::new(name.into()))).await.unwrap();
        let scenario = async {
            eventually("both run", async || log.entries().len() == 2).await;
            let alone = queued("quick", &json!({ "name": "alone" }), &json!({ "alone": true }));
            let alone = queue.import([alone], ImportIds::New).await.unwrap()[0];
            let later = queue.push(QuickJob::new("later".into())).await.unwrap();
            assert_unharmed(&queue, later).await;
            assert_unharmed(&queue, alone).await;
            gate.open();
        };
        worker(&queue, &log, &gate).lease(Duration::from_secs(2)).run_until(scenario).await.unwrap();
    }

    async fn kinds_on_different_workers_take_turns_at_a_key(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        queue.push_all((0..5).map(|_| CrawlJob::new())).await.unwrap();
        queue.push(PingJob::new()).await.unwrap();
        queue.push_all((0..500).map(|_| CrawlJob::new())).await.unwrap();
        let pinger = worker(&place.open().await, &log, &gate).register::<PingJob>();
        let crawler = worker(&queue, &log, &gate).register::<CrawlJob>();
        let ended = tokio::join!(pinger.run_until(log.until("ping")), crawler.run_until(log.until("ping")));
        ended.0.and(ended.1).unwrap();
        // A worker that is slow to look may miss a turn or two.
        let turn = log.entries().iter().position(|entry| entry == "ping").unwrap();
        assert!(turn < 10, "it ran after {turn} others");
    }

    async fn a_store_that_hangs_delays_no_claim_from_another(place) {
        let (other, log, gate) = (place.another(), Log::default(), Gate::default());
        let (hung, healthy) = (place.open().await, other.open().await);
        let stuck = hung.push(QuickJob::new("stuck".into())).await.unwrap();
        let lock = place.lock().await;
        let scenario = async {
            for _ in 0..200 {
                let id = healthy.push(QuickJob::new("served".into())).await.unwrap();
                assert_unharmed(&healthy, id).await;
            }
            drop(lock);
            assert_unharmed(&hung, stuck).await;
        };
        worker(&hung, &log, &gate).queue(&healthy).run_until(scenario).await.unwrap();
    }

    async fn a_thousand_callers_each_get_the_job_that_they_wait_for(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let ids = queue.push_all((0..500).map(|n| QuickJob::new(n.to_string()))).await.unwrap();
        let waits = ids.iter().chain(&ids).map(async |id| (*id, queue.wait(*id).await.unwrap()));
        let (jobs, drained) = tokio::join!(futures_util::future::join_all(waits), worker(&queue, &log, &gate).drain());
        drained.unwrap();
        assert!(jobs.iter().all(|(id, job)| (job.id, job.state) == (*id, State::Succeeded)));
    }

    async fn jobs_of_many_kinds_start_in_order_however_they_are_spread(place) {
        let (queue, log) = (place.open().await, Log::default());
        let mut random = fastrand::Rng::with_seed(11);
        let mut kinds = Vec::new();
        while kinds.len() < 600 {
            let run = [1, 1, 1, 3, 80][random.usize(..5)];
            kinds.extend(std::iter::repeat_n(KINDS[random.usize(..KINDS.len())], run));
        }
        let jobs = kinds.iter().enumerate().map(|(n, kind)| queued(kind, &json!({ "place": n }), &json!(null)));
        queue.import(jobs, ImportIds::New).await.unwrap();
        with_many_kinds(Worker::new(&queue)).context(log).concurrency(25).drain().await.unwrap();

        let jobs = queue.list(Filter::all()).await.unwrap();
        assert!(jobs.is_sorted_by_key(|job| job.started_at));
        assert_eq!(count(&queue, State::Succeeded).await, kinds.len());
    }
}
