//! The dashboard on a large store, mounted in the worker's own process.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use retry_queue::{Dashboard, DashboardUser, Queue};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::{JOBS, ours, report};

/// The pages that the viewers keep open.
const PAGES: [&str; 5] = ["overview", "errors", "keys", "jobs?state=dead", "jobs/10"];
/// The slowest filter, and a confirmation that counts 100,000 jobs.
const OTHER_PAGES: [&str; 2] = ["jobs?error=nothing", "jobs/relaunch?state=dead"];
const VIEWERS: usize = 20;
const WINDOW: Duration = Duration::from_mins(1);

pub async fn measure(location: &str) -> Result<()> {
    let queue = Queue::open(location).await?;
    for page in PAGES.iter().chain(&OTHER_PAGES) {
        let (url, _server) = serve(&queue).await?;
        let mut times = [Duration::ZERO; 2];
        for time in &mut times {
            let start = Instant::now();
            reqwest::get(format!("{url}/{page}")).await?.error_for_status()?.text().await?;
            *time = start.elapsed();
        }
        println!(
            "  {page:32}{:5} ms at first, then {} ms",
            times[0].as_millis(),
            times[1].as_millis()
        );
    }

    // The rate of jobs varies by more than the effect that is looked for, so the CPU's time is measured too.
    let (url, _server) = serve(&queue).await?;
    reqwest::get(format!("{url}/overview")).await?.error_for_status()?;
    let oldest = Arc::new(AtomicU64::new(0));
    let (before, viewers) = (machine_ticks()?, watch(&url, &oldest));
    tokio::time::sleep(WINDOW).await;
    let after = machine_ticks()?;
    stop(viewers).await?;
    let share = (after.busy - before.busy) / (after.all - before.all);
    println!("  {VIEWERS} viewers keep the machine {:.1}% busy", share * 100.0);
    println!("  the oldest figure on a screen was {} ms old", oldest.swap(0, Relaxed));

    let (mut alone, mut watched) = (Vec::new(), Vec::new());
    // In this order, a machine that gets slower or faster favours neither side.
    for is_watched in [false, true, true, false] {
        let viewers = if is_watched { watch(&url, &oldest) } else { JoinSet::new() };
        for _ in 0..crate::ROUNDS {
            let times = if is_watched { &mut watched } else { &mut alone };
            times.push(drain(&queue, location).await?);
        }
        stop(viewers).await?;
    }
    // A count falls into only some of the drains, which a median would hide.
    let total = |times: &[Duration]| times.iter().sum::<Duration>().as_secs_f64();
    println!(
        "  in all, the watched drains took {:.3} times as long",
        total(&watched) / total(&alone)
    );
    report(3 * JOBS, [("jobs a second, no viewers", alone), ("with the viewers", watched)]);
    println!("  beside the drains, the oldest figure was {} ms old", oldest.load(Relaxed));
    Ok(())
}

/// Deletes its jobs afterwards, so that every drain meets a store of the same size.
async fn drain(queue: &Queue, location: &str) -> Result<Duration> {
    let ids = queue.push_all((0..3 * JOBS).map(ours::NoopJob::new)).await?;
    let start = Instant::now();
    ours::worker(queue).drain().await?;
    let time = start.elapsed();
    let delete = format!("DELETE FROM retry_jobs WHERE id >= {}", ids[0]);
    ours::execute(location, &[&delete], &["VACUUM ANALYZE retry_jobs, retry_waiting"]).await?;
    Ok(time)
}

/// A dashboard that has counted nothing yet. It stops when the set is dropped.
async fn serve(queue: &Queue) -> Result<(String, JoinSet<std::io::Result<()>>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (url, mut server) = (format!("http://{}", listener.local_addr()?), JoinSet::new());
    let dashboard = Dashboard::new(queue, |_| Some(DashboardUser::operator("bench")));
    server.spawn(axum::serve(listener, dashboard.into_router()).into_future());
    Ok((url, server))
}

/// Each viewer loads its page again when the page says to, as the page's script does.
/// `oldest` gets the greatest age, in milliseconds, that a figure reached before it was replaced.
fn watch(url: &str, oldest: &Arc<AtomicU64>) -> JoinSet<Result<()>> {
    let view = |url: String, oldest: Arc<AtomicU64>| async move {
        let client = reqwest::Client::new();
        let mut counted_at: Option<Instant> = None;
        loop {
            let page = client.get(&url).send().await?.error_for_status()?.text().await?;
            if let Some(counted_at) = counted_at {
                oldest.fetch_max(counted_at.elapsed().as_millis().try_into()?, Relaxed);
            }
            let age = milliseconds(&page, "data-age").max();
            counted_at = age.and_then(|age| Instant::now().checked_sub(age));
            let wait = milliseconds(&page, "data-refresh").next().context("no refresh")?;
            tokio::time::sleep(wait).await;
        }
    };
    let pages = PAGES.iter().cycle().take(VIEWERS);
    pages.map(|page| view(format!("{url}/{page}"), oldest.clone())).collect()
}

/// The values of an attribute in a page.
fn milliseconds(page: &str, attribute: &str) -> impl Iterator<Item = Duration> {
    let values = page.split(attribute).skip(1).filter_map(|rest| rest.split('"').nth(1));
    values.filter_map(|value| value.parse().ok()).map(Duration::from_millis)
}

async fn stop(mut viewers: JoinSet<Result<()>>) -> Result<()> {
    let failed = viewers.try_join_next();
    viewers.shutdown().await;
    failed.unwrap_or(Ok(Ok(())))?
}

struct Ticks {
    busy: f64,
    all: f64,
}

/// Of all processes, so that PostgreSQL's count.
fn machine_ticks() -> Result<Ticks> {
    let statistics = std::fs::read_to_string("/proc/stat")?;
    let ticks: Vec<f64> =
        statistics.split_whitespace().skip(1).take(7).map(str::parse).collect::<Result<_, _>>()?;
    let (all, idle) = (ticks.iter().sum::<f64>(), ticks[3] + ticks[4]);
    Ok(Ticks { busy: all - idle, all })
}
