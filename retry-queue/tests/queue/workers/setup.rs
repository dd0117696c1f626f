//! A worker's set-up, its limits and its shutdown.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use retry_queue::{ErrorKind, Queue, State, Worker, job};

use crate::support::{Log, Place, assert_has, count, eventually, record, state_and_tries};

#[job]
async fn nap(millis: u64, #[context] log: &Log) {
    log.add("began");
    tokio::time::sleep(Duration::from_millis(millis)).await;
    log.add("ended");
}

#[job(name = "nap")]
async fn impostor() {}

#[job(tries = 2, backoff = "none", when = |_| false)]
async fn buggy(index: usize) -> Result<u8, String> {
    Ok([7][index])
}

#[job(key = "disk")]
fn blocked(#[context] log: &Log, #[context] barrier: &Arc<Barrier>) {
    log.add("began");
    barrier.wait();
}

#[job]
async fn spawn_more(depth: u32, #[context] queue: &Queue) -> Result<(), retry_queue::Error> {
    queue.push_all((0..depth).map(|_| SpawnMoreJob::new(depth - 1))).await.map(drop)
}

fn napper(queue: &Queue, log: &Log) -> Worker {
    Worker::new(queue).register::<NapJob>().context(log.clone())
}

#[tokio::test]
async fn a_wrong_set_up_is_refused_before_any_claim() {
    let place = Place::sqlite();
    let (queue, log) = (place.open().await, Log::default());
    queue.push(NapJob::new(0)).await.unwrap();
    let good = || napper(&queue, &log);
    for (worker, problem) in [
        (Worker::new(&queue), "knows no jobs"),
        (Worker::new(&queue).register::<NapJob>(), "`nap` needs a `queue::support::Log`"),
        (good().register::<ImpostorJob>(), "two registered jobs are named `nap`"),
        (good().concurrency(0), "`concurrency`"),
        (good().rotate_after(0), "`rotate_after`"),
        (good().lease(Duration::ZERO), "`lease`"),
        (good().retry_share(f64::NAN), "`retry_share`"),
    ] {
        let error = worker.drain().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidWorker);
        assert_has(error, problem);
    }
    assert_eq!(count(&queue, State::Queued).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_worker_runs_under_tokios_paused_clock() {
    let place = Place::sqlite();
    let (queue, log) = (place.open().await, Log::default());
    let id = queue.push(NapJob::new(60_000)).await.unwrap();
    napper(&queue, &log).drain().await.unwrap();
    assert_eq!(state_and_tries(&queue, id).await, (State::Succeeded, 1));
}

on_each_store! {
    async fn the_largest_settings_work(place) {
        let (queue, forever) = (place.open().await, Duration::MAX);
        let id = queue.push(NapJob::new(0)).await.unwrap();
        let worker = napper(&queue, &Log::default()).concurrency(usize::MAX).lease(forever);
        worker.grace(forever).retention(forever).run_until(queue.wait(id)).await.unwrap();
        assert_eq!(state_and_tries(&queue, id).await, (State::Succeeded, 1));
    }

    async fn a_worker_claims_no_more_than_it_can_run(place) {
        let (queue, log) = (place.open().await, Log::default());
        queue.push_all((0..20).map(|_| NapJob::new(600_000))).await.unwrap();
        let scenario = async {
            eventually("three start", async || log.entries().len() >= 3).await;
            assert_eq!(count(&queue, State::Running).await, 3);
        };
        napper(&queue, &log).concurrency(3).grace(Duration::ZERO).run_until(scenario).await.unwrap();
        assert_eq!(log.take().len(), 3);
    }

    async fn a_worker_with_large_batches_runs_each_job_once(place) {
        let (queue, log) = (place.open().await, Log::default());
        queue.push_all((0..5000).map(|_| NapJob::new(0))).await.unwrap();
        napper(&queue, &log).concurrency(1000).drain().await.unwrap();
        assert_eq!(log.take().len(), 2 * 5000);
        assert_eq!(count(&queue, State::Succeeded).await, 5000);
    }

    async fn a_kind_is_left_for_a_worker_that_knows_it(place) {
        let queue = place.open().await;
        let unknown = queue.push(BuggyJob::new(0)).await.unwrap();
        napper(&queue, &Log::default()).drain().await.unwrap();
        assert_eq!(state_and_tries(&queue, unknown).await, (State::Queued, 0));
        Worker::new(&queue).register::<BuggyJob>().drain().await.unwrap();
        assert_eq!(state_and_tries(&queue, unknown).await, (State::Succeeded, 1));
    }

    async fn a_damaged_row_holds_up_no_other_and_runs_once_it_is_mended(place) {
        let (queue, log) = (place.open_frozen().await, Log::default());
        let ids = queue.push_all([0; 4].map(NapJob::new)).await.unwrap();
        place.sql(r#"UPDATE retry_jobs SET args = '{"millis":"x"}' WHERE id = 2;
                     UPDATE retry_jobs SET args = '{{', failures = '?', progress = '?' WHERE id = 3"#).await;
        napper(&queue, &log).drain().await.unwrap();
        assert_eq!(count(&queue, State::Succeeded).await, 2);
        for id in &ids[1..3] {
            let job = record(&queue, *id).await;
            assert_eq!((job.state, job.tries), (State::Queued, 0));
            assert_has(serde_json::to_string(&job).unwrap(), "the arguments do not decode");
        }
        place.sql(r#"UPDATE retry_jobs SET args = '{"millis":0}'"#).await;
        place.clock.advance(Duration::from_secs(1));
        napper(&queue, &log).drain().await.unwrap();
        assert_eq!(count(&queue, State::Succeeded).await, 4);
    }

    async fn a_panic_is_a_failure_that_skips_the_filters(place) {
        let queue = place.open().await;
        let ids = queue.push_all([1, 0].map(BuggyJob::new)).await.unwrap();
        Worker::new(&queue).register::<BuggyJob>().drain().await.unwrap();
        let job = record(&queue, ids[0]).await;
        assert_eq!((job.state, job.tries), (State::Dead, 2));
        assert_has(&job.failures[1].error, "panicked: index out of bounds");
        assert_eq!(state_and_tries(&queue, ids[1]).await, (State::Succeeded, 1));
    }

    async fn a_success_is_refused_once_its_claim_has_ended(place) {
        let (queue, log) = (place.open().await, Log::default());
        let barrier = Arc::new(Barrier::new(2));
        let id = queue.push(BlockedJob::new()).await.unwrap();
        let reclaim = async {
            log.until("began").await;
            place.sql("UPDATE retry_jobs SET version = version + 1, status = 'dead', tries = 1, finished_at = 1").await;
            barrier.wait();
        };
        let worker = Worker::new(&queue).register::<BlockedJob>().context(log.clone());
        worker.context(barrier.clone()).run_until(reclaim).await.unwrap();
        assert_eq!(state_and_tries(&queue, id).await, (State::Dead, 1));
    }

    async fn a_job_longer_than_its_lease_runs_once(place) {
        let (queue, log) = (place.open().await, Log::default());
        let id = queue.push(NapJob::new(3000)).await.unwrap();
        let worker = || napper(&queue, &log).lease(Duration::from_secs(2)).drain();
        tokio::try_join!(worker(), worker()).unwrap();
        assert_eq!(log.take(), ["began", "ended"]);
        assert_eq!(state_and_tries(&queue, id).await, (State::Succeeded, 1));
    }

    async fn a_shutdown_lets_running_jobs_finish_and_claims_no_more(place) {
        let (queue, log) = (place.open().await, Log::default());
        let ids = queue.push_all([1500, 0].map(NapJob::new)).await.unwrap();
        napper(&queue, &log).concurrency(1).run_until(log.until("began")).await.unwrap();
        assert_eq!(state_and_tries(&queue, ids[0]).await, (State::Succeeded, 1));
        assert_eq!(state_and_tries(&queue, ids[1]).await, (State::Queued, 0));
    }

    async fn after_the_grace_period_a_job_is_handed_back_without_losing_a_try(place) {
        let (queue, log) = (place.open().await, Log::default());
        let id = queue.push(NapJob::new(600_000)).await.unwrap();
        let due_at = record(&queue, id).await.due_at;
        let worker = napper(&queue, &log).grace(Duration::from_millis(20));
        worker.run_until(log.until("began")).await.unwrap();
        let job = record(&queue, id).await;
        assert_eq!((job.state, job.tries, job.due_at, job.failures), (State::Queued, 0, due_at, vec![]));
    }

    async fn a_shutdown_waits_for_a_sync_job_that_holds_a_key(place) {
        let (queue, log) = (place.open().await, Log::default());
        let barrier = Arc::new(Barrier::new(2));
        let id = queue.push(BlockedJob::new()).await.unwrap();
        let worker = Worker::new(&queue).register::<BlockedJob>().context(log.clone());
        let run = worker.context(barrier.clone()).grace(Duration::ZERO).run_until(log.until("began"));
        let release = async {
            log.until("began").await;
            tokio::time::sleep(Duration::from_millis(200)).await;
            barrier.wait();
        };
        tokio::join!(run, release).0.unwrap();
        assert_eq!(state_and_tries(&queue, id).await, (State::Succeeded, 1));
    }

    async fn drain_also_runs_what_jobs_push_to_any_of_its_queues(place) {
        let other_place = place.another();
        let (first, second) = (place.open().await, other_place.open().await);
        second.push(SpawnMoreJob::new(3)).await.unwrap();
        // A separate handle, so that the worker is not simply told.
        let worker = Worker::new(&first).queue(&second).context(place.open().await);
        tokio::spawn(worker.register::<SpawnMoreJob>().drain()).await.unwrap().unwrap();
        assert_eq!(count(&first, State::Succeeded).await, 3 + 6 + 6);
    }

    async fn an_idle_worker_finds_a_job_that_another_connection_pushed(place) {
        // Each look at the store reads its clock, which shows when the worker has gone idle.
        let looks = Arc::new(AtomicUsize::new(0));
        let counter = looks.clone();
        let clock = move || {
            counter.fetch_add(1, SeqCst);
            std::time::SystemTime::now()
        };
        let queue = Queue::options().clock(clock).open(&place.location).await.unwrap();
        let (other, log) = (place.open().await, Log::default());
        let scenario = async {
            eventually("it polls", async || looks.load(SeqCst) >= 5).await;
            other.push(NapJob::new(0)).await.unwrap();
            log.until("ended").await;
        };
        napper(&queue, &log).run_until(scenario).await.unwrap();
        assert_eq!(count(&queue, State::Succeeded).await, 1);
    }
}
