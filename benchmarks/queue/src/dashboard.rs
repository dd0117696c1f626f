//! The dashboard on a large store, mounted in the worker's own process.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use retry_queue::{Dashboard, DashboardUser, Queue};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::{JOBS, ours, report};

const PAGES: [&str; 4] = ["overview", "errors", "jobs?state=dead", "jobs/10"];
const VIEWERS: usize = 20;
const WINDOW: Duration = Duration::from_mins(1);

pub async fn measure(location: &str) -> Result<()> {
    let queue = Queue::open(location).await?;
    for page in PAGES {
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
    let (before, viewers) = (machine_ticks()?, watch(&url));
    tokio::time::sleep(WINDOW).await;
    let after = machine_ticks()?;
    stop(viewers).await?;
    let share = (after.busy - before.busy) / (after.all - before.all);
    println!("  {VIEWERS} viewers keep the machine {:.1}% busy", share * 100.0);

    let (mut alone, mut watched) = (Vec::new(), Vec::new());
    for _ in 0..crate::ROUNDS {
        alone.push(drain(&queue).await?);
        let viewers = watch(&url);
        watched.push(drain(&queue).await?);
        stop(viewers).await?;
    }
    report(3 * JOBS, [("jobs a second, no viewers", alone), ("with the viewers", watched)]);
    Ok(())
}

async fn drain(queue: &Queue) -> Result<Duration> {
    queue.push_all((0..3 * JOBS).map(ours::NoopJob::new)).await?;
    let start = Instant::now();
    ours::worker(queue).drain().await?;
    Ok(start.elapsed())
}

/// A dashboard that has counted nothing yet. It stops when the set is dropped.
async fn serve(queue: &Queue) -> Result<(String, JoinSet<std::io::Result<()>>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (url, mut server) = (format!("http://{}", listener.local_addr()?), JoinSet::new());
    let dashboard = Dashboard::new(queue, |_| Some(DashboardUser::operator("bench")));
    server.spawn(axum::serve(listener, dashboard.into_router()).into_future());
    Ok((url, server))
}

/// Each loads its page again when the page says to, as its script does.
fn watch(url: &str) -> JoinSet<Result<()>> {
    let view = |url: String| async move {
        let client = reqwest::Client::new();
        loop {
            let page = client.get(&url).send().await?.error_for_status()?.text().await?;
            let wait = page.split("data-refresh=\"").nth(1).and_then(|rest| rest.split('"').next());
            tokio::time::sleep(Duration::from_millis(wait.context("no refresh")?.parse()?)).await;
        }
    };
    PAGES.iter().cycle().take(VIEWERS).map(|page| view(format!("{url}/{page}"))).collect()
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
