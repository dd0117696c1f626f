//! apalis-sqlite at the fastest settings found for it, as durable as retry-queue: one connection,
//! batches of 1,000, and the file reopened after the push.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use apalis::prelude::*;
use apalis_sqlite::{Config, SqliteStorage};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use tokio::task::JoinSet;

use crate::{CONCURRENCY, JOBS, PUSHERS, PUSHES_EACH};

async fn open(file: &str) -> Result<(SqlitePool, SqliteStorage<usize>)> {
    let options = SqliteConnectOptions::new().filename(file).create_if_missing(true);
    let options = options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
    let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
    SqliteStorage::setup(&pool).await?;
    // `setup` changes it.
    sqlx::raw_sql("PRAGMA synchronous = FULL").execute(&pool).await?;
    let storage = SqliteStorage::new(&pool).with_config(Config::default().batch_size(CONCURRENCY));
    Ok((pool, storage))
}

async fn count(pool: &SqlitePool, status: &str) -> Result<usize> {
    let query = sqlx::query_scalar("SELECT count(*) FROM Jobs WHERE status = ?").bind(status);
    Ok(usize::try_from(query.fetch_one(pool).await.map(|jobs: i64| jobs)?)?)
}

pub async fn drain(file: &str) -> Result<Duration> {
    async fn noop(number: usize, calls: Data<Arc<AtomicUsize>>) {
        std::hint::black_box(number);
        calls.fetch_add(1, Relaxed);
    }

    let (pool, mut storage) = open(file).await?;
    storage.push_bulk((0..JOBS).collect()).await?;
    pool.close().await;

    let (pool, storage) = open(file).await?;
    let calls = Arc::new(AtomicUsize::new(0));
    let worker = WorkerBuilder::new("bench").backend(storage).data(calls.clone()).build(noop);
    let start = Instant::now();
    let done = async {
        // The store is left in peace until every job has been called.
        while calls.load(Relaxed) < JOBS || count(&pool, "Done").await? < JOBS {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(start.elapsed())
    };
    let mut running = JoinSet::from_iter([worker.run()]);
    tokio::select! {
        time = done => time,
        ended = running.join_next() => anyhow::bail!("the worker ended: {ended:?}"),
    }
}

pub async fn push(file: &str) -> Result<Duration> {
    let (pool, storage) = open(file).await?;
    let start = Instant::now();
    let pusher = |mut storage: SqliteStorage<usize>| async move {
        for number in 0..PUSHES_EACH {
            storage.push(number).await?;
        }
        anyhow::Ok(())
    };
    let pushers: JoinSet<_> = (0..PUSHERS).map(|_| pusher(storage.clone())).collect();
    pushers.join_all().await.into_iter().collect::<Result<()>>()?;
    let time = start.elapsed();
    ensure!(count(&pool, "Pending").await? == PUSHERS * PUSHES_EACH);
    Ok(time)
}
