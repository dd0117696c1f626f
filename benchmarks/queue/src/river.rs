//! River with 1,000 workers and a fetch cooldown of 1 ms, as durable as retry-queue.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use riverqueue::migrate::{PostgresMigrator, SqliteMigrator};
use riverqueue::{
    Client, ClientBuilder, Job, JobArgs, QueueConfig, WorkContext, WorkOutcome, Workers,
};
use serde::{Deserialize, Serialize};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use crate::{CONCURRENCY, JOBS};

const UNFINISHED: &str = "SELECT count(*) FROM river_job WHERE state IN ('available', 'running')";

#[derive(Clone, Debug, Deserialize, JobArgs, Serialize)]
#[river(kind = "noop")]
struct Noop {
    number: usize,
}

pub async fn drain(location: &str) -> Result<Duration> {
    if location.starts_with("postgres://") {
        let pool = sqlx::PgPool::connect(location).await?;
        PostgresMigrator::new(pool.clone()).migrate_up().await?;
        let unfinished = async || Ok(sqlx::query_scalar(UNFINISHED).fetch_one(&pool).await?);
        return work(Client::builder(pool.clone()), unfinished).await;
    }
    let options = SqliteConnectOptions::new().filename(location).create_if_missing(true);
    let options = options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
    let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
    SqliteMigrator::new(pool.clone()).migrate_up().await?;
    let unfinished = async || Ok(sqlx::query_scalar(UNFINISHED).fetch_one(&pool).await?);
    work(Client::builder(pool.clone()), unfinished).await
}

async fn work(
    builder: ClientBuilder,
    unfinished: impl AsyncFn() -> Result<i64>,
) -> Result<Duration> {
    let (calls, mut workers) = (Arc::new(AtomicUsize::new(0)), Workers::new());
    let counter = calls.clone();
    workers.add_fn(move |_: WorkContext, job: Job<Noop>| {
        std::hint::black_box(job.args.number);
        counter.fetch_add(1, Relaxed);
        async { Ok::<_, Infallible>(WorkOutcome::Complete) }
    })?;
    let queue = QueueConfig::new(CONCURRENCY).with_fetch_cooldown(Duration::from_millis(1));
    let client = builder.workers(workers).queue("default", queue).build()?;
    for first in (0..JOBS).step_by(1000) {
        client.insert_many((first..first + 1000).map(|number| Noop { number })).await?;
    }

    let (start, mut running) = (Instant::now(), client.start()?);
    // The store is left in peace until every job has been called.
    while calls.load(Relaxed) < JOBS || unfinished().await? > 0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let time = start.elapsed();
    running.stop().await?;
    Ok(time)
}
