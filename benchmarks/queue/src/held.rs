//! A million jobs that are held back, and what they cost the others, an idle worker and an urgent job.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use retry_queue::{IntoPush, Push, Queue, Worker, job};

use crate::cases::{NoopJob, worker};
use crate::{JOBS, ROUNDS, footprint};

const HELD: usize = 1_000_000;
const HOUR: Duration = Duration::from_hours(1);
const KEYS: usize = 1000;

#[job(key = key, ordered)]
async fn in_order(key: usize) {
    std::hint::black_box(key);
}

#[job(key = key, key_rate = "1/h")]
async fn paced(key: usize) {
    std::hint::black_box(key);
}

#[job(concurrency = 1)]
async fn limited() {
    std::future::pending::<()>().await;
}

#[job(priority = -1)]
async fn bulk() {
    tokio::time::sleep(Duration::from_millis(20)).await;
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hold {
    Nothing,
    Priority,
    Order,
    Concurrency,
    KeyRate,
    Time,
}

fn knowing_all(queue: &Queue) -> Worker {
    let worker =
        worker(queue).register::<InOrderJob>().register::<PacedJob>().register::<LimitedJob>();
    worker.register::<BulkJob>().grace(Duration::from_millis(5))
}

async fn push_many<P: IntoPush>(queue: &Queue, job: impl Fn(usize) -> P) -> Result<()> {
    for first in (0..HELD).step_by(JOBS) {
        queue.push_all((first..first + JOBS).map(&job)).await?;
    }
    Ok(())
}

async fn fill(location: &str, hold: Hold) -> Result<Queue> {
    let queue = Queue::open(location).await?;
    match hold {
        Hold::Nothing => {}
        Hold::Priority => push_many(&queue, |_| BulkJob::new()).await?,
        Hold::Concurrency => push_many(&queue, |_| LimitedJob::new()).await?,
        Hold::KeyRate => push_many(&queue, |n| PacedJob::new(n % KEYS)).await?,
        Hold::Time => push_many(&queue, |n| Push::new(NoopJob::new(n)).after(HOUR)).await?,
        Hold::Order => {
            let wait = |n| if n < KEYS { HOUR } else { Duration::ZERO };
            push_many(&queue, |n| Push::new(InOrderJob::new(n % KEYS)).after(wait(n))).await?;
        }
    }
    // As in a store that filled over hours.
    crate::ours::execute(location, &[], &["VACUUM ANALYZE", "CHECKPOINT"]).await?;
    Ok(queue)
}

/// The time from the worker's start until the last job's success is on disk.
async fn drain(queue: &Queue) -> Result<Duration> {
    let last = queue.push_all((0..JOBS).map(NoopJob::new)).await?[JOBS - 1];
    let start = Instant::now();
    let mut time = Duration::ZERO;
    let ended = async {
        while !queue.get(last).await.is_ok_and(|job| job.is_some_and(|it| it.state.is_finished())) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        time = start.elapsed();
    };
    knowing_all(queue).run_until(ended).await?;
    Ok(time)
}

/// Each hold has a store of its own, and they take turns.
pub async fn measure(location: impl Fn(usize) -> String) -> Result<()> {
    use Hold::{Concurrency, KeyRate, Nothing, Order, Priority, Time};
    let mut stores = Vec::new();
    for (number, hold) in
        [Nothing, Priority, Order, Concurrency, KeyRate, Time].into_iter().enumerate()
    {
        let location = location(number);
        stores.push((hold, fill(&location, hold).await?, location, Vec::new()));
    }
    for _ in 0..ROUNDS {
        for (_, queue, _, times) in &mut stores {
            times.push(drain(queue).await?);
        }
    }
    crate::report(
        JOBS,
        stores.iter().map(|(hold, .., times)| (format!("held by {hold:?}"), times.clone())),
    );
    for (hold, queue, location, _) in &stores {
        let measure = async {
            if *hold == Priority {
                return urgent(location).await;
            }
            println!(
                "  idle beside {hold:?}: {:.2}% of a core",
                footprint::idle_share().await? * 100.0
            );
            Ok(())
        };
        tokio::select! {
            measured = measure => measured?,
            ended = knowing_all(queue).concurrency(16).run_until(std::future::pending::<()>()) => ended?,
        }
    }
    Ok(())
}

async fn urgent(location: &str) -> Result<()> {
    let (elsewhere, mut longest) = (Queue::open(location).await?, Duration::ZERO);
    for _ in 0..20 {
        let job = elsewhere.wait(elsewhere.push(NoopJob::new(0)).await?).await?;
        let started_at = job.started_at.context("it never started")?;
        longest = longest.max(started_at.duration_since(job.created_at)?);
    }
    println!("  from an urgent job's push to its claim, longest of 20: {longest:.1?}");
    Ok(())
}
