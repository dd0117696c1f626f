//! A worker's memory and idle cost, as Linux's /proc reports them.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use retry_queue::Queue;

use crate::ours::{NoopJob, worker};

/// The argument that makes this program a worker whose memory is its own.
pub const CHILD: &str = "--drain";

pub async fn memory(location: impl Fn() -> String) -> Result<()> {
    for backlog in [10_000, 100_000, 1_000_000] {
        let location = location();
        Queue::open(&location).await?.push_all((0..backlog).map(NoopJob::new)).await?;
        let child = Command::new(std::env::current_exe()?).args([CHILD, &location]).output()?;
        ensure!(child.status.success(), "{child:?}");
        println!("  peak memory, backlog {backlog:9}: {}", String::from_utf8(child.stdout)?.trim());
    }
    Ok(())
}

pub async fn drain_and_report_memory(location: &str) -> Result<()> {
    worker(&Queue::open(location).await?).drain().await?;
    print_peak_memory()
}

pub fn print_peak_memory() -> Result<()> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!("{}", peak.context("no peak in /proc/self/status")?);
    Ok(())
}

pub async fn idle(location: &str) -> Result<()> {
    let (queue, elsewhere) = (Queue::open(location).await?, Queue::open(location).await?);
    let measure = async {
        println!("  idle: {:.2}% of a core", idle_share().await? * 100.0);

        let mut longest = Duration::ZERO;
        for number in 0..20 {
            tokio::time::sleep(Duration::from_millis(50 + 7 * number)).await;
            let job = elsewhere.wait(elsewhere.push(NoopJob::new(0)).await?).await?;
            let started_at = job.started_at.context("it never started")?;
            longest = longest.max(started_at.duration_since(job.created_at)?);
        }
        println!("  from another connection's push to the claim, longest of 20: {longest:.1?}");
        Ok(())
    };
    tokio::select! {
        measured = measure => measured,
        ended = worker(&queue).run_until(std::future::pending::<()>()) => Ok(ended?),
    }
}

/// The share of a core that this process uses, once it has settled.
pub async fn idle_share() -> Result<f64> {
    const REST: Duration = Duration::from_secs(5);
    tokio::time::sleep(Duration::from_secs(1)).await;
    let before = cpu_time()?;
    tokio::time::sleep(REST).await;
    Ok(cpu_time()?.saturating_sub(before).div_duration_f64(REST))
}

fn cpu_time() -> Result<Duration> {
    let mut nanos = 0;
    for thread in std::fs::read_dir("/proc/self/task")? {
        let statistics = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanos += statistics.split(' ').next().unwrap_or_default().parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanos))
}
