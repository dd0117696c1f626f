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

/// What else the store holds.
#[derive(Clone, Copy)]
pub enum Burden {
    None,
    Finished(usize),
    BehindBusyKey(usize),
}

pub fn worker(queue: &Queue) -> Worker {
    Worker::new(queue).register::<NoopJob>().concurrency(CONCURRENCY)
}

/// The time from the worker's start until every job's success is on disk.
pub async fn drain(location: &str, burden: Burden) -> Result<Duration> {
    let queue = Queue::open(location).await?;
    let mut earlier = 0;
    match burden {
        Burden::None => {}
        Burden::Finished(rows) => {
            insert_finished(location, rows).await?;
            earlier = rows;
        }
        Burden::BehindBusyKey(jobs) => {
            drop(queue.push_all((0..=jobs).map(|_| EndlessJob::new())).await?);
        }
    }
    let ids = queue.push_all((0..JOBS).map(NoopJob::new)).await?;

    // With a job that never ends there is no draining, so every run ends on the last job's success.
    let worker = worker(&queue).register::<EndlessJob>();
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

async fn insert_finished(location: &str, rows: usize) -> Result<()> {
    let now = std::time::UNIX_EPOCH.elapsed()?.as_micros();
    let sql = format!(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
         INSERT INTO retry_jobs (kind, state, state_time, created_at, tries, args)
         SELECT 'noop', 'succeeded', {now}, {now}, 1, '{{\"number\":' || n || '}}' FROM numbers"
    );
    if location.starts_with("postgres://") {
        let client = crate::connect(location).await?;
        client.batch_execute(&sql).await?;
        // As in a table that grew over days. Its statistics then say that nothing is ever queued.
        client.batch_execute("VACUUM ANALYZE retry_jobs").await?;
        client.batch_execute("CHECKPOINT").await?;
    } else {
        let pool = sqlx::SqlitePool::connect(location).await?;
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&pool).await?;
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
