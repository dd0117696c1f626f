//! retry-queue, with its default settings but for the concurrency.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use retry_queue::{ImportIds, Queue, job};
use tokio::task::JoinSet;

use crate::JOBS;
pub use crate::cases::{NoopJob, worker};

#[job(key = "busy")]
async fn endless() {
    std::future::pending::<()>().await;
}

#[job(rate = "1/h")]
async fn rated() {}

#[job]
async fn paused() {}

/// What else the store holds or does.
#[derive(Clone, Copy)]
pub enum Burden {
    None,
    Finished(usize),
    BehindBusyKey(usize),
    Paused(usize),
    BehindRate(usize),
    /// Jobs that are due in an hour.
    NotDue(usize),
    /// Callers in `wait`, for jobs that are not due.
    Waiters(usize),
    /// Another program's transaction, which keeps the rows that are deleted meanwhile from being cleared.
    OldSnapshot,
}

/// The time from the worker's start until every job's success is on disk.
pub async fn drain(location: &str, burden: Burden) -> Result<Duration> {
    let queue = Queue::open(location).await?;
    let (mut earlier, mut waiters, mut snapshot) = (0, JoinSet::new(), None);
    match burden {
        Burden::None => {}
        Burden::OldSnapshot => snapshot = Some(open_snapshot(location).await?),
        Burden::NotDue(jobs) => {
            let record = queue
                .get(queue.push_after(NoopJob::new(0), Duration::from_hours(1)).await?)
                .await?;
            queue.import(record.into_iter().cycle().take(jobs), ImportIds::New).await?;
        }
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
    drop(snapshot);

    let succeeded: u64 = queue.stats().await?.iter().map(|kind| kind.succeeded).sum();
    ensure!(succeeded == (earlier + JOBS) as u64, "{succeeded} jobs succeeded");
    Ok(time)
}

/// It lasts until the connection that is returned is dropped.
async fn open_snapshot(location: &str) -> Result<Box<dyn Send>> {
    if location.starts_with("postgres://") {
        let client = crate::connect(location).await?;
        client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await?;
        return Ok(Box::new(client));
    }
    let mut connection = <sqlx::SqliteConnection as sqlx::Connection>::connect(location).await?;
    sqlx::raw_sql("BEGIN; SELECT count(*) FROM retry_jobs").execute(&mut connection).await?;
    Ok(Box::new(connection))
}

pub async fn insert_finished(location: &str, rows: usize) -> Result<()> {
    let now = std::time::UNIX_EPOCH.elapsed()?.as_micros();
    let sql = format!(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
         INSERT INTO retry_jobs (kind, status, due_at, finished_at, created_at, tries, args)
         SELECT 'noop', 'succeeded', {now}, {now}, {now}, 1, '{{\"number\":' || n || '}}' FROM numbers"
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
