//! Four worker processes take jobs that have one try each through everything that is no fault of theirs.

use std::time::Duration;

use retry_core::retry;
use retry_queue::{Filter, KindStats, Queue};

use crate::process::{FragileJob, Process};
use crate::support::{Place, in_time};

const LEASE: Duration = Duration::from_secs(3);

#[retry(tries = forever, backoff = "fixed(200ms)", on = [Transient])]
async fn stats(queue: &Queue) -> Result<KindStats, retry_queue::Error> {
    Ok(queue.stats().await?.remove(0))
}

/// A quarter of the jobs is pushed before each trouble, so that each finds the workers busy.
async fn endure(place: &Place, jobs: u64, relaunched: u64, fail_over: impl FnOnce()) {
    let (queue, program) = (place.open().await, std::env::current_exe().unwrap());
    place.add_dead_jobs(relaunched).await;
    let mut workers = Vec::new();
    for _ in 0..4 {
        workers.push(Process::start_program(&program, place, LEASE, &["WORKER_CLOCK_STEPS"]).await);
    }
    let push = async || {
        // The first of them outlast a lease.
        let length = |n| if n < 40 { 4000 } else { n % 40 };
        let ids = queue.push_all((0..jobs / 4).map(|n| FragileJob::new(length(n)))).await.unwrap();
        while queue.get(ids[0]).await.unwrap().unwrap().started_at.is_none() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };

    push().await;
    assert_eq!(queue.relaunch(Filter::all().kind("old")).await.unwrap(), relaunched);
    push().await;
    let lock = place.lock().await;
    tokio::time::sleep(3 * LEASE).await;
    drop(lock);
    push().await;
    std::fs::write(place.file("step-the-clock"), "").unwrap();
    tokio::time::sleep(LEASE).await;
    push().await;
    fail_over();

    let ended = loop {
        let now = stats(&queue).await.unwrap();
        if now.queued + now.running + now.retrying == 0 {
            break now;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    };
    assert_eq!((ended.succeeded, ended.dead), (jobs, 0));
    assert!(workers.iter_mut().all(Process::is_alive), "a worker exited");
}

#[cfg(feature = "postgres")]
async fn on_postgres(jobs: u64, relaunched: u64) {
    let Some(primary) = test_postgres::Server::start() else { return };
    let standby = primary.synchronous_standby();
    let ports = (primary.port(), standby.port());
    let place = Place::at(format!(
        "postgres://postgres@127.0.0.1:{},127.0.0.1:{}/postgres",
        ports.0, ports.1
    ));
    let fail_over = || {
        primary.stop();
        standby.promote();
    };
    endure(&place, jobs, relaunched, fail_over).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_sqlite_no_job_loses_its_one_try() {
    in_time(endure(&Place::sqlite(), 8000, 50_000, || {})).await;
}

#[cfg(feature = "postgres")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_postgres_no_job_loses_its_one_try() {
    in_time(on_postgres(8000, 50_000)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "takes minutes"]
async fn at_full_size() {
    endure(&Place::sqlite(), 100_000, 1_000_000, || {}).await;
    #[cfg(feature = "postgres")]
    on_postgres(100_000, 1_000_000).await;
}
