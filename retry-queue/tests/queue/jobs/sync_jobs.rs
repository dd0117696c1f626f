//! Jobs that have a thread each, and cannot be stopped.

use std::time::Duration;

use retry_queue::{Queue, State, Worker, job};

use crate::support::{
    Gate, Log, Place, assert_unharmed, count, eventually, in_time, state_and_tries,
};

const LEASE: Duration = Duration::from_secs(2);

#[job(tries = 1)]
fn slow(#[context] log: &Log, #[context] gate: &Gate) -> u8 {
    log.add("began");
    gate.pass_blocking();
    7
}

fn worker(queue: &Queue, log: &Log, gate: &Gate) -> Worker {
    Worker::new(queue).register::<SlowJob>().context(log.clone()).context(gate.clone())
}

on_each_store! {
    async fn past_the_grace_period_a_job_is_refunded_kept_from_others_and_then_recorded(place) {
        let (queue, log, gate) = (place.open().await, Log::default(), Gate::default());
        let id = queue.push(SlowJob::new()).await.unwrap();
        let leaving = worker(&queue, &log, &gate).lease(LEASE).grace(Duration::from_millis(50));
        leaving.run_until(log.until("began")).await.unwrap();
        let after_shutdown = state_and_tries(&queue, id).await;
        let successor = worker(&queue, &log, &gate).lease(LEASE).grace(Duration::ZERO);
        successor.run_until(tokio::time::sleep(2 * LEASE)).await.unwrap();
        gate.open();

        assert_eq!(after_shutdown, (State::Running, 0));
        assert_unharmed(&queue, id).await;
        assert_eq!((queue.wait(id).await.unwrap().result.as_str(), log.take().len()), ("7", 1));
    }
}

#[test]
fn the_outcome_is_on_disk_once_the_runtime_has_been_dropped() {
    let (place, log, gate) = (Place::sqlite(), Log::default(), Gate::default());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async {
        let queue = place.open().await;
        queue.push(SlowJob::new()).await.unwrap();
        worker(&queue, &log, &gate)
            .grace(Duration::ZERO)
            .run_until(log.until("began"))
            .await
            .unwrap();
    });
    gate.open();
    drop(runtime);
    let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get(1)?));
    let stored =
        place.sqlite_connection().query_row("SELECT status, result FROM retry_jobs", [], read);
    assert_eq!(stored, Ok(("succeeded".to_owned(), "7".to_owned())));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_thousand_run_at_once_and_leave_the_runtime_its_blocking_threads() {
    #[job(tries = 1)]
    fn meets(#[context] log: &Log, #[context] all: &std::sync::Arc<std::sync::Barrier>) {
        log.add("");
        all.wait();
    }

    let (place, log) = (Place::sqlite(), Log::default());
    let (queue, all) = (place.open().await, std::sync::Arc::new(std::sync::Barrier::new(2001)));
    queue.push_all((0..2000).map(|_| MeetsJob::new())).await.unwrap();
    let worker =
        Worker::new(&queue).register::<MeetsJob>().context(log.clone()).context(all.clone());
    let scenario = async {
        eventually("all run", async || log.entries().len() == 2000).await;
        tokio::net::lookup_host("localhost:1").await.unwrap().next().unwrap();
        tokio::task::spawn_blocking(move || all.wait()).await.unwrap();
    };
    in_time(worker.concurrency(2000).run_until(scenario)).await.unwrap();
    assert_eq!(count(&queue, State::Succeeded).await, 2000);
}
