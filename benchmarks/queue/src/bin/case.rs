//! Runs one case at one location, and prints its time in seconds.

#[path = "../cases.rs"]
mod cases;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use cases::{CASES, NoopJob, PUSHERS, worker};
use retry_queue::{ImportIds, Queue, Worker, job};
use tokio::task::JoinSet;

#[job(key = number % 5000)]
async fn keyed(number: usize) {
    std::hint::black_box(number);
}

include!(concat!(env!("OUT_DIR"), "/kinds.rs"));

#[tokio::main]
async fn main() -> Result<()> {
    let (name, location) =
        std::env::args().nth(1).zip(std::env::args().nth(2)).context("case NAME LOCATION")?;
    println!("{}", run(&name, &location).await?.as_secs_f64());
    Ok(())
}

async fn run(name: &str, location: &str) -> Result<Duration> {
    let Some(case) = CASES.iter().position(|(known, _)| *known == name) else {
        bail!("no case {name}")
    };
    let (queue, jobs) = (Queue::open(location).await?, CASES[case].1);
    let worker = match case {
        0 => queue.push_all((0..jobs).map(NoopJob::new)).await.map(|_| worker(&queue))?,
        1 => queue
            .push_all((0..jobs).map(KeyedJob::new))
            .await
            .map(|_| worker(&queue).register::<KeyedJob>())?,
        2 => push_many_kinds(&queue, jobs).await.map(|()| with_many_kinds(worker(&queue)))?,
        3 => queue
            .push_all((0..jobs).map(NoopJob::new))
            .await
            .map(|_| worker(&queue).concurrency(16))?,
        4 => return push(&queue, jobs, 1, 1).await,
        5 => return push(&queue, jobs, PUSHERS, 1).await,
        _ => return push(&queue, jobs, 1, 1000).await,
    };
    let start = Instant::now();
    worker.drain().await?;
    let time = start.elapsed();
    ensure!(queue.stats().await?.iter().map(|kind| kind.succeeded).sum::<u64>() == jobs as u64);
    Ok(time)
}

/// The kinds take turns.
async fn push_many_kinds(queue: &Queue, jobs: usize) -> Result<()> {
    let record = |number: usize| {
        let kind = if number.is_multiple_of(200) {
            "noop".to_owned()
        } else {
            format!("kind{}", number % 200)
        };
        let record = serde_json::json!({
            "id": 1, "kind": kind, "state": "queued", "args": { "number": number }, "created_at": "2026-01-01T00:00:00Z",
        });
        serde_json::from_str(&record.to_string())
    };
    queue.import((0..jobs).map(record).collect::<Result<Vec<_>, _>>()?, ImportIds::New).await?;
    Ok(())
}

async fn push(queue: &Queue, jobs: usize, tasks: usize, at_once: usize) -> Result<Duration> {
    let start = Instant::now();
    let pusher = |queue: Queue| async move {
        for first in (0..jobs / tasks).step_by(at_once) {
            if at_once == 1 {
                queue.push(NoopJob::new(first)).await?;
            } else {
                queue.push_all((first..first + at_once).map(NoopJob::new)).await?;
            }
        }
        anyhow::Ok(())
    };
    let pushers: JoinSet<_> = (0..tasks).map(|_| pusher(queue.clone())).collect();
    pushers.join_all().await.into_iter().collect::<Result<()>>()?;
    let time = start.elapsed();
    ensure!(queue.stats().await?[0].queued == jobs as u64);
    Ok(time)
}
