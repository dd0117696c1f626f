//! How long work stands still after a crash, an upgrade and a failover.

use std::future::pending;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use retry_queue::{Queue, State, Worker, job};
use test_postgres::{Relay, Server};
use tokio::time::sleep;

use crate::ours::{self, NoopJob};

/// The argument that makes this program a worker to be killed.
pub const CHILD: &str = "--work";
/// The argument that makes it upgrade a store, and no more.
pub const MIGRATING_CHILD: &str = "--migrate";
const LEASE: Duration = Duration::from_secs(3);

#[job(attempt = attempt)]
async fn hangs_at_first() {
    if attempt.number() == 1 {
        pending::<()>().await;
    }
}

fn worker(queue: &Queue) -> Worker {
    Worker::new(queue).register::<HangsAtFirstJob>().lease(LEASE)
}

pub async fn work_for_ever(location: &str) -> Result<()> {
    Ok(worker(&Queue::open(location).await?).run_until(pending::<()>()).await?)
}

/// The kills fall at different points between two renewals.
pub async fn crash(location: &str) -> Result<()> {
    let (queue, mut longest) = (Queue::open(location).await?, Duration::ZERO);
    for round in 0..5 {
        let id = queue.push(HangsAtFirstJob::new()).await?;
        let mut victim = Command::new(std::env::current_exe()?).args([CHILD, location]).spawn()?;
        while queue.list(State::Running).await?.is_empty() {
            sleep(Duration::from_millis(2)).await;
        }
        let kill_and_wait = async {
            sleep(LEASE * round / 23).await;
            victim.kill().and_then(|()| victim.wait())?;
            let killed_at = std::time::SystemTime::now();
            let started_at = queue.wait(id).await?.started_at.unwrap_or(killed_at);
            anyhow::Ok(started_at.duration_since(killed_at)?)
        };
        tokio::select! {
            pause = kill_and_wait => longest = longest.max(pause?),
            ended = worker(&queue).run_until(pending::<()>()) => ended?,
        }
    }
    let leases = longest.div_duration_f64(LEASE);
    println!("  from a kill to the job's next start, longest of 5: {leases:.2} leases");
    Ok(())
}

pub async fn upgrade(location: &str) -> Result<()> {
    let format_1 = if location.starts_with("postgres://") {
        include_str!("../../../retry-queue/tests/fixtures/format-1-postgres.sql")
    } else {
        include_str!("../../../retry-queue/tests/fixtures/format-1-sqlite.sql")
    };
    let fill = r#"
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000000)
        INSERT INTO retry_jobs (kind, state, state_time, created_at, tries, args, failures)
        SELECT 'noop', CASE n % 10 WHEN 0 THEN 'dead' WHEN 1 THEN 'queued' ELSE 'succeeded' END, n, n, 1,
            '{"number":' || n || '}',
            CASE n % 10 WHEN 0 THEN '[{"attempt":1,"at":"2026-01-01T00:00:00Z","error":"no order ' || n || '"}]' END
        FROM numbers"#;
    ours::execute(location, &[format_1, fill], &[]).await?;
    let start = Instant::now();
    let child =
        Command::new(std::env::current_exe()?).args([MIGRATING_CHILD, location]).output()?;
    anyhow::ensure!(child.status.success(), "{child:?}");
    let (time, memory) = (start.elapsed(), String::from_utf8(child.stdout)?);
    println!("  upgrading 1,000,000 rows of format 1: {time:.1?}, peak memory {}", memory.trim());
    Ok(())
}

pub async fn migrate_and_report_memory(location: &str) -> Result<()> {
    Queue::options().upgrade(true).open(location).await?;
    crate::footprint::print_peak_memory()
}

/// The old primary falls silent, as when its machine is lost. The worker has the default lease.
pub async fn failover(primary: &Server) -> Result<()> {
    let (standby, relay) = (primary.synchronous_standby(), Relay::start(primary.port()));
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", relay.port(), standby.port());
    let queue = Queue::open(format!("postgres://postgres@{hosts}/postgres")).await?;
    let measure = async {
        queue.wait(queue.push(NoopJob::new(0)).await?).await?;
        relay.silence_all();
        primary.stop();
        standby.promote();
        let (start, direct) = (Instant::now(), Queue::open(standby.url()).await?);
        direct.wait(direct.push(NoopJob::new(0)).await?).await?;
        println!("  from a standby's promotion to the next success: {:.1?}", start.elapsed());
        Ok(())
    };
    tokio::select! {
        measured = measure => measured,
        ended = ours::worker(&queue).run_until(pending::<()>()) => Ok(ended?),
    }
}
