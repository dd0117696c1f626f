//! retry-queue, with its default settings but for the concurrency.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use retry_queue::{Queue, Worker, job};
use tokio::task::JoinSet;

use crate::{CONCURRENCY, JOBS, PUSHERS, PUSHES_EACH};

#[job]
pub async fn noop(number: usize) {
    std::hint::black_box(number);
}

#[job(key = "busy")]
async fn endless() {
    std::future::pending::<()>().await;
}

#[job(rate = "1/h")]
async fn rated() {}

#[job]
async fn paused() {}

#[job(key = number % 5000)]
async fn keyed(number: usize) {
    std::hint::black_box(number);
}

/// What else the store holds or does.
#[derive(Clone, Copy)]
pub enum Burden {
    None,
    Finished(usize),
    BehindBusyKey(usize),
    Paused(usize),
    BehindRate(usize),
    /// The jobs are of 200 kinds, in turn.
    ManyKinds,
    /// Callers in `wait`, for jobs that are not due.
    Waiters(usize),
}

include!(concat!(env!("OUT_DIR"), "/kinds.rs"));

pub fn worker(queue: &Queue) -> Worker {
    Worker::new(queue).register::<NoopJob>().concurrency(CONCURRENCY)
}

/// The time from the worker's start until every job's success is on disk.
pub async fn drain(location: &str, burden: Burden) -> Result<Duration> {
    let queue = Queue::open(location).await?;
    let (mut earlier, mut waiters) = (0, JoinSet::new());
    match burden {
        Burden::None | Burden::ManyKinds => {}
        Burden::Waiters(callers) => {
            for _ in 0..callers {
                let id = queue.push_after(NoopJob::new(0), Duration::from_hours(1)).await?;
                let queue = queue.clone();
                waiters.spawn(async move { queue.wait(id).await });
            }
        }
        Burden::Finished(rows) => {
            insert_finished(location, rows).await?;
            earlier = rows;
        }
        Burden::Paused(jobs) => {
            queue.pause("paused").await?;
            queue.push_all((0..jobs).map(|_| PausedJob::new())).await?;
        }
        Burden::BehindRate(jobs) => {
            queue.push_all((0..=jobs).map(|_| RatedJob::new())).await?;
            earlier = 1;
        }
        Burden::BehindBusyKey(jobs) => {
            drop(queue.push_all((0..=jobs).map(|_| EndlessJob::new())).await?);
        }
    }
    let ids = queue.push_all((0..JOBS).map(NoopJob::new)).await?;

    // With a job that never ends there is no draining, so every run ends on the last job's success.
    let mut worker = worker(&queue).register::<EndlessJob>();
    if let Burden::Paused(_) | Burden::BehindRate(_) = burden {
        worker = worker.register::<PausedJob>().register::<RatedJob>();
    }
    if let Burden::ManyKinds = burden {
        let spread = "UPDATE retry_jobs SET kind = 'kind' || (id % 200) WHERE id % 200 > 0";
        execute(location, &[spread], &["VACUUM ANALYZE retry_jobs"]).await?;
        worker = with_many_kinds(worker);
    }
    let start = Instant::now();
    let last = async {
        while !queue
            .get(ids[JOBS - 1])
            .await
            .is_ok_and(|job| job.is_some_and(|job| job.state.is_finished()))
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    worker.grace(Duration::from_millis(5)).run_until(last).await?;
    let time = start.elapsed();

    let succeeded: u64 = queue.stats().await?.iter().map(|kind| kind.succeeded).sum();
    ensure!(succeeded == (earlier + JOBS) as u64, "{succeeded} jobs succeeded");
    Ok(time)
}

/// The time to drain jobs that have 5,000 keys between them, or none.
pub async fn drain_keyed(location: &str, jobs: usize, has_keys: bool) -> Result<Duration> {
    let queue = Queue::open(location).await?;
    if has_keys {
        queue.push_all((0..jobs).map(KeyedJob::new)).await?;
    } else {
        queue.push_all((0..jobs).map(NoopJob::new)).await?;
    }
    let start = Instant::now();
    worker(&queue).register::<KeyedJob>().drain().await?;
    let time = start.elapsed();
    ensure!(queue.stats().await?[0].succeeded == jobs as u64);
    Ok(time)
}

pub async fn insert_finished(location: &str, rows: usize) -> Result<()> {
    let now = std::time::UNIX_EPOCH.elapsed()?.as_micros();
    let sql = format!(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
         INSERT INTO retry_jobs (kind, state, state_time, created_at, tries, args)
         SELECT 'noop', 'succeeded', {now}, {now}, 1, '{{\"number\":' || n || '}}' FROM numbers"
    );
    // As in a table that grew over days. Its statistics then say that nothing is ever queued.
    execute(location, &[&sql], &["VACUUM ANALYZE retry_jobs", "CHECKPOINT"]).await
}

/// Runs SQL behind the queue's back.
pub async fn execute(location: &str, scripts: &[&str], then_on_postgres: &[&str]) -> Result<()> {
    if location.starts_with("postgres://") {
        let client = crate::connect(location).await?;
        for script in scripts.iter().chain(then_on_postgres) {
            client.batch_execute(script).await?;
        }
    } else {
        let pool = sqlx::SqlitePool::connect(&format!("{location}?mode=rwc")).await?;
        sqlx::raw_sql(sqlx::AssertSqlSafe(scripts.join(";"))).execute(&pool).await?;
        pool.close().await;
    }
    Ok(())
}

pub async fn push(location: &str) -> Result<Duration> {
    let queue = Queue::open(location).await?;
    let start = Instant::now();
    let pusher = |queue: Queue| async move {
        for number in 0..PUSHES_EACH {
            queue.push(NoopJob::new(number)).await?;
        }
        anyhow::Ok(())
    };
    let pushers: JoinSet<_> = (0..PUSHERS).map(|_| pusher(queue.clone())).collect();
    pushers.join_all().await.into_iter().collect::<Result<()>>()?;
    let time = start.elapsed();
    ensure!(queue.stats().await?[0].queued == (PUSHERS * PUSHES_EACH) as u64);
    Ok(time)
}
