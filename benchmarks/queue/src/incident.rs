//! The queries of an incident, on a large store.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use retry_queue::{Filter, Queue, State};

use crate::{ROUNDS, footprint, ours};

/// The argument that makes this program group a store's errors, and no more.
pub const CHILD: &str = "--errors";

/// Jobs of five kinds that ended within ten hours. Every tenth is dead, after three failures of one of three causes.
pub async fn fill(location: String, rows: usize) -> Result<String> {
    let queue = Queue::open(&location).await?;
    let now = std::time::UNIX_EPOCH.elapsed()?.as_micros();
    let failure = r#"'{"attempt":1,"at":"2026-01-01T00:00:00Z","worker":"host:1","error":"charging order ' || n
        || '","causes":["connecting to 10.0.4.' || (n % 200) || ':8443","'
        || CASE n % 3 WHEN 0 THEN 'connection refused' WHEN 1 THEN 'timed out' ELSE 'HTTP 503 for ' || n END
        || '"],"backtrace":null}'"#;
    let sql = format!(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows}),
         jobs AS (SELECT n, {now} - CAST({rows} - n AS bigint) * 36000 AS time, {failure} AS failure FROM numbers)
         INSERT INTO retry_jobs (
             kind, status, due_at, finished_at, created_at, tries, args, key, tags, cause_group, failures)
         SELECT 'kind' || (n / 10 % 5), CASE n % 10 WHEN 0 THEN 'dead' ELSE 'succeeded' END,
             CASE WHEN n % 10 > 0 THEN time END, time, time,
             CASE n % 10 WHEN 0 THEN 3 ELSE 1 END, '{{\"number\":' || n || '}}', 'customer' || (n % 5000),
             '[\"order:' || n || '\"]',
             CASE n % 10 WHEN 0 THEN '' END, CASE n % 10 WHEN 0 THEN '[' || failure || ',' || failure || ',' || failure || ']' END
         FROM jobs"
    );
    ours::execute(&location, &[&sql], &[]).await?;
    // This works out each cause, as after a migration.
    queue.errors(Filter::all()).await?;
    ours::execute(&location, &[], &["VACUUM ANALYZE retry_jobs", "CHECKPOINT"]).await?;
    Ok(location)
}

pub fn memory(location: &str) -> Result<()> {
    let child = Command::new(std::env::current_exe()?).args([CHILD, location]).output()?;
    ensure!(child.status.success(), "{child:?}");
    println!("  peak memory of `errors`: {}", String::from_utf8(child.stdout)?.trim());
    Ok(())
}

pub async fn group_and_report_memory(location: &str) -> Result<()> {
    ensure!(Queue::open(location).await?.errors(Filter::all()).await?.len() == 15);
    footprint::print_peak_memory()
}

pub async fn queries(location: &str) -> Result<()> {
    let queue = Queue::open(location).await?;
    let group = queue.errors(Filter::all()).await?.remove(0).group;
    time("errors", async || Ok(queue.errors(Filter::all()).await?.len())).await?;
    time("stats", async || Ok(queue.stats().await?.len())).await?;
    let (all, hour) = (Filter::all, Duration::from_hours(1));
    // A filter that matches nothing has to read the most.
    for (name, filter) in [
        ("", all()),
        ("--state dead", all().state(State::Dead)),
        ("--state succeeded", all().state(State::Succeeded)),
        ("--state queued, no match", all().state(State::Queued)),
        ("--state running, no match", all().state(State::Running)),
        ("--state cancelled, no match", all().state(State::Cancelled)),
        ("--kind", all().kind("kind1")),
        ("--kind, no match", all().kind("none")),
        ("--tag", all().tag("order:17")),
        ("--key", all().key("customer17")),
        ("--cause", all().cause(group)),
        ("--cause, no match", all().cause("00000000")),
        ("--error, no match", all().error("nothing")),
        ("--min-tries, no match", all().min_tries(9)),
        ("--since, no match", all().since(Duration::ZERO)),
        ("--older-than, no match", all().older_than(24 * hour)),
    ] {
        let list = async || Ok(queue.list(filter.clone().newest_first().limit(51)).await?.len());
        time(&format!("list {name}"), list).await?;
    }
    Ok(())
}

async fn time(name: &str, query: impl AsyncFn() -> Result<usize>) -> Result<()> {
    let (mut longest, mut rows) = (Duration::ZERO, 0);
    for _ in 0..ROUNDS {
        let start = Instant::now();
        rows = query().await?;
        longest = longest.max(start.elapsed());
    }
    println!("  {name:32}{:5} ms at most, {rows} rows", longest.as_millis());
    Ok(())
}
