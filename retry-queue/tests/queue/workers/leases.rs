//! A job loses a try only to its own failure, or when its worker is silent while others reach the store.

use std::time::Duration;

use retry_queue::{Filter, Queue, State, Worker, job};
use tokio::time::sleep;

use crate::support::{
    Gate, HOUR, HeldJob, Log, MINUTE, Place, assert_has, assert_unharmed, count, eventually,
    in_time, record, state_and_tries,
};

const LEASE: Duration = Duration::from_secs(2);

#[job(tries = 1, key = "only")]
async fn exclusive(name: String, #[context] log: &Log, #[context] gate: &Gate) {
    log.add(name);
    gate.pass().await;
}

#[job(tries = 1)]
async fn blocks_its_thread(#[context] log: &Log, #[context] gate: &Gate) {
    log.add("blocker");
    gate.pass_blocking();
    std::future::ready(()).await;
}

fn worker(queue: &Queue, log: &Log, gate: &Gate) -> Worker {
    let worker = Worker::new(queue).register::<HeldJob>().register::<ExclusiveJob>();
    worker.register::<BlocksItsThreadJob>().context(log.clone()).context(gate.clone()).lease(LEASE)
}

/// Runs a worker that would take over any lapsed job, beside `scenario`.
fn with_rival(queue: &Queue, log: &Log, gate: &Gate, scenario: impl Future) -> impl Future {
    let run = worker(queue, log, gate).run_until(Box::pin(scenario));
    async { run.await.unwrap() }
}

fn on_one_thread(worker: Worker) -> std::thread::JoinHandle<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::spawn(move || runtime.block_on(worker.drain()).unwrap())
}

/// Leaves a running job as its worker's crash would.
async fn orphan(queue: &Queue, lease: Duration) -> retry_queue::JobId {
    let (id, log) = (queue.push(HeldJob::new("a".into())).await.unwrap(), Log::default());
    tokio::select! {
        _ = worker(queue, &log, &Gate::default()).lease(lease).drain() => unreachable!(),
        () = log.until("a") => id,
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_job_that_holds_the_files_write_lock_for_leases_on_end_runs_once() {
    #[job(tries = 3, backoff = "none")]
    fn migrate(path: String) -> Result<(), rusqlite::Error> {
        let connection = rusqlite::Connection::open(path)?;
        connection.execute_batch("BEGIN IMMEDIATE; INSERT INTO runs VALUES (1)")?;
        std::thread::sleep(2 * LEASE);
        connection.execute_batch("COMMIT")
    }

    let (place, log, gate) = (Place::sqlite(), Log::default(), Gate::default());
    let (queue, elsewhere) = (place.open().await, place.open().await);
    place.sql("CREATE TABLE runs (number)").await;
    let neighbour = queue.push(HeldJob::new("neighbour".into())).await.unwrap();
    let id = queue.push(MigrateJob::new(place.location.clone())).await.unwrap();
    let drain = |queue| worker(queue, &log, &gate).register::<MigrateJob>().drain();
    let scenario = async {
        assert_unharmed(&queue, id).await;
        gate.open();
        assert_unharmed(&queue, neighbour).await;
    };
    let (first, second, ()) =
        in_time(async { tokio::join!(drain(&queue), drain(&elsewhere), scenario) }).await;
    first.and(second).unwrap();
    let runs =
        place.sqlite_connection().query_row("SELECT count(*) FROM runs", [], |row| row.get(0));
    assert_eq!((runs, log.take()), (Ok(1), vec!["neighbour".to_owned()]));
}

on_each_store! {
    async fn running_jobs_notice_nothing_of_a_large_relaunch_cancel_and_purge(place) {
        const CROWD: u64 = 60_000;
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        place.add_dead_jobs(CROWD).await;
        let id = queue.push(HeldJob::new("a".into())).await.unwrap();
        let operator = place.open().await;
        with_rival(&queue, &log, &gate, async {
            log.until("a").await;
            with_rival(&place.open().await, &log, &gate, async {
                let old = || Filter::all().kind("old");
                assert_eq!(operator.relaunch(old()).await.unwrap(), CROWD);
                assert_eq!(queue.cancel(old()).await.unwrap(), CROWD);
                assert_eq!(operator.purge(old()).await.unwrap(), CROWD);
                gate.open();
                assert_unharmed(&queue, id).await;
            }).await;
        }).await;
        assert_eq!(log.take(), ["a"]);
    }

    async fn a_relaunch_touches_each_job_once_though_it_dies_again_at_once(place) {
        #[job(name = "old", tries = 1)]
        async fn fails() -> bool { false }

        let queue = place.open().await;
        place.add_dead_jobs(9000).await;
        let relaunch = async { assert_eq!(queue.relaunch(Filter::all()).await.unwrap(), 9000) };
        let worker = || Worker::new(&queue).register::<FailsJob>().concurrency(1000);
        worker().run_until(relaunch).await.unwrap();
        worker().drain().await.unwrap();
        assert!(queue.list(Filter::all()).await.unwrap().iter().all(|job| job.failures.len() == 1));
    }

    async fn a_job_that_blocks_the_runtime_and_its_neighbour_each_run_once(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let neighbour = queue.push(HeldJob::new("neighbour".into())).await.unwrap();
        let thread = on_one_thread(worker(&place.open().await, &log, &gate));
        log.until("neighbour").await;
        let blocker = queue.push(BlocksItsThreadJob::new()).await.unwrap();
        log.until("blocker").await;
        with_rival(&queue, &log, &gate, sleep(LEASE * 5 / 2)).await;
        gate.open();
        assert_unharmed(&queue, blocker).await;
        assert_unharmed(&queue, neighbour).await;
        assert_eq!(log.take(), ["neighbour", "blocker"]);
        thread.join().unwrap();
    }

    async fn a_loop_that_has_not_turned_for_twenty_leases_loses_its_jobs(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let id = queue.push(BlocksItsThreadJob::new()).await.unwrap();
        let lease = Duration::from_millis(200);
        let thread = on_one_thread(worker(&place.open().await, &log, &gate).lease(lease));
        log.until("blocker").await;
        with_rival(&queue, &log, &gate, queue.wait(id)).await;
        assert_has(&record(&queue, id).await.failures[0].error, "the lease lapsed");
        gate.open();
        thread.join().unwrap();
    }

    async fn a_clock_that_steps_takes_no_job_and_frees_no_key(place) {
        let (queue, log, gate) = (place.open_frozen().await, Log::default(), Gate::default());
        let ids = queue.push_all(["a", "b"].map(|name| ExclusiveJob::new(name.into()))).await.unwrap();
        with_rival(&queue, &log, &gate, async {
            log.until("a").await;
            with_rival(&place.open_frozen().await, &log, &gate, async {
                for step in [MINUTE, HOUR, MINUTE] {
                    place.clock.advance(step);
                    sleep(LEASE * 2 / 3).await;
                }
                assert_eq!(log.entries(), ["a"]);
                gate.open();
                assert_unharmed(&queue, ids[0]).await;
                assert_unharmed(&queue, ids[1]).await;
            }).await;
        }).await;
    }

    async fn a_store_that_is_locked_for_three_leases_charges_no_try(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let id = queue.push(HeldJob::new("a".into())).await.unwrap();
        with_rival(&queue, &log, &gate, async {
            log.until("a").await;
            with_rival(&place.open().await, &log, &gate, async {
                let lock = place.lock().await;
                sleep(3 * LEASE).await;
                drop(lock);
                sleep(LEASE).await;
                gate.open();
                assert_unharmed(&queue, id).await;
            }).await;
        }).await;
        // A worker cannot tell a locked table from a lost server, so there it drops the job.
        assert_eq!(log.take().len(), if place.is_postgres() { 2 } else { 1 });
    }

    async fn workers_that_live_for_moments_add_up_their_watch_of_a_lapse(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let id = orphan(&queue, LEASE).await;
        eventually("it is taken over", async || {
            with_rival(&queue, &log, &gate, sleep(LEASE / 8)).await;
            record(&queue, id).await.state == State::Dead
        }).await;
    }

    async fn cancel_ends_a_crashed_workers_job_and_leaves_a_live_workers_to_it(place) {
        #[job(key = "only")]
        fn unstoppable(#[context] log: &Log, #[context] gate: &Gate) {
            log.add("began");
            gate.pass_blocking();
        }

        let (queue, log, gate) = (place.open_frozen().await, Log::default(), Gate::default());
        let crashed = orphan(&queue, LEASE).await;
        let live = queue.push(UnstoppableJob::new()).await.unwrap();
        let worker = Worker::new(&queue).register::<UnstoppableJob>().lease(LEASE);
        worker.context(log.clone()).context(gate.clone()).run_until(async {
            log.until("began").await;
            place.clock.advance(HOUR);
            assert_eq!(queue.cancel(State::Running).await.unwrap(), 2);
            let states = (state_and_tries(&queue, crashed).await.0, state_and_tries(&queue, live).await.0);
            gate.open();
            assert_eq!(states, (State::Cancelled, State::Running));
        }).await.unwrap();
        assert_eq!(count(&queue, State::Succeeded).await, 1);
    }

    async fn a_shutdown_does_not_wait_for_a_locked_store(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let id = queue.push(HeldJob::new("a".into())).await.unwrap();
        let mut lock = None;
        let lock_the_store = async {
            log.until("a").await;
            lock = Some(place.lock().await);
        };
        let worker = worker(&queue, &log, &gate).grace(Duration::from_millis(100));
        worker.run_until(lock_the_store).await.unwrap();
        drop(lock);
        eventually("it is handed back", async || state_and_tries(&queue, id).await == (State::Queued, 0)).await;
    }
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_locked_row_costs_no_job_its_lease() {
    let Some(place) = Place::postgres() else { return };
    let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
    let ids = queue.push_all(["a", "b"].map(|name| HeldJob::new(name.into()))).await.unwrap();
    let scenario = async {
        eventually("both run", async || log.entries().len() == 2).await;
        let other = crate::support::connect(&place.location).await;
        other.batch_execute("BEGIN; SELECT FROM retry_jobs WHERE id = 1 FOR UPDATE").await.unwrap();
        with_rival(&place.open().await, &log, &gate, async {
            sleep(2 * LEASE).await;
            drop(other);
            sleep(LEASE).await;
            gate.open();
        })
        .await;
        assert_unharmed(&queue, ids[0]).await;
        assert_unharmed(&queue, ids[1]).await;
    };
    in_time(with_rival(&queue, &log, &gate, scenario)).await;
    assert_eq!(log.take().len(), 2);
}
