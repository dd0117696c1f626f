//! `cargo run --release --manifest-path benchmarks/queue/Cargo.toml [PART…]`
//!
//! The parts are `sqlite`, `footprint`, `postgres`, `keys`, `incident`, `dashboard` and `recovery`.
//!
//! docs/benchmarks.md has the method and the figures.

mod apalis;
mod bare;
mod dashboard;
mod footprint;
mod incident;
mod ours;
mod recovery;
mod river;

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result};
use ours::Burden;

const JOBS: usize = 100_000;
const CONCURRENCY: usize = 1000;
const PUSHERS: usize = 64;
const PUSHES_EACH: usize = 100;
const ROUNDS: usize = 3;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [mode, location] = &arguments[..]
        && mode == footprint::CHILD
    {
        return footprint::drain_and_report_memory(location).await;
    }
    if let [mode, location] = &arguments[..]
        && mode == recovery::CHILD
    {
        return recovery::work_for_ever(location).await;
    }
    if let [mode, location] = &arguments[..]
        && mode == incident::CHILD
    {
        return incident::group_and_report_memory(location).await;
    }
    let wanted = |part: &str| arguments.is_empty() || arguments.iter().any(|name| name == part);
    // Beside the program: the system's temporary directory may be in memory.
    let beside = std::env::current_exe()?.with_file_name("");
    let directory = tempfile::tempdir_in(beside)?;
    let file = || format!("{}/{}.db", directory.path().display(), unique());

    if wanted("sqlite") {
        println!("SQLite, no-op jobs a second");
        drains("apalis-sqlite", apalis::drain, file).await?;

        println!("SQLite, single pushes a second from {PUSHERS} tasks");
        let (mut ours, mut peer) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(ours::push(&file()).await?);
            peer.push(apalis::push(&file()).await?);
        }
        report(PUSHERS * PUSHES_EACH, [("retry-queue", ours), ("apalis-sqlite", peer)]);
    }
    if wanted("footprint") {
        println!("SQLite, one worker");
        footprint::memory(file).await?;
        footprint::idle(&file()).await?;
    }
    if wanted("postgres") {
        let server = test_postgres::Server::start().context("PostgreSQL is not installed")?;
        let database = || empty_database(&server);
        println!("PostgreSQL {}, no-op jobs a second", server.psql("SHOW server_version"));
        drains("bare SQL", bare::drain, database).await?;
        println!("PostgreSQL, one worker");
        footprint::idle(&database()).await?;
    }
    if wanted("keys") {
        let server = test_postgres::Server::start().context("PostgreSQL is not installed")?;
        println!("SQLite, 50,000 no-op jobs, a second");
        keys(file).await?;
        println!("PostgreSQL, the same");
        keys(|| empty_database(&server)).await?;
    }
    if wanted("incident") || wanted("dashboard") {
        let server = test_postgres::Server::start().context("PostgreSQL is not installed")?;
        let stores: [(&str, &dyn Fn() -> String); 2] =
            [("SQLite", &file), ("PostgreSQL", &|| empty_database(&server))];
        for (name, new_location) in stores {
            if wanted("incident") {
                println!("{name}, 100,000 rows of which 10,000 are dead");
                incident::memory(&incident::fill(new_location(), 100_000).await?)?;
            }
            println!("{name}, 1,000,000 rows of which 100,000 are dead");
            let location = incident::fill(new_location(), 1_000_000).await?;
            if wanted("incident") {
                incident::memory(&location)?;
                incident::queries(&location).await?;
            }
            if wanted("dashboard") {
                dashboard::measure(&location).await?;
            }
        }
    }
    if wanted("recovery") {
        let server = test_postgres::Server::start().context("PostgreSQL is not installed")?;
        println!("SQLite");
        recovery::crash(&file()).await?;
        recovery::upgrade(&file()).await?;
        println!("PostgreSQL");
        recovery::crash(&server.create_database("crash")).await?;
        recovery::upgrade(&server.create_database("upgrade")).await?;
        recovery::failover(&server).await?;
    }
    Ok(())
}

fn empty_database(server: &test_postgres::Server) -> String {
    // Or the vacuum of one run would slow the next.
    server.psql("DROP DATABASE IF EXISTS bench WITH (FORCE)");
    server.create_database("bench")
}

async fn keys(location: impl Fn() -> String) -> Result<()> {
    const JOBS: usize = 50_000;
    let (mut without, mut with) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        without.push(ours::drain_keyed(&location(), JOBS, false).await?);
        with.push(ours::drain_keyed(&location(), JOBS, true).await?);
    }
    report(JOBS, [("without keys", without), ("over 5,000 keys", with)]);
    Ok(())
}

/// The rows take turns, so that a slow spell of the machine falls on all of them.
async fn drains(
    rival: &str,
    rival_drain: impl AsyncFn(&str) -> Result<Duration>,
    location: impl Fn() -> String,
) -> Result<()> {
    let burdens = [
        ("with 1,000,000 finished rows", Burden::Finished(1_000_000)),
        ("with 100,000 behind a busy key", Burden::BehindBusyKey(100_000)),
        ("with 100,000 paused", Burden::Paused(100_000)),
        ("with 100,000 behind a rate", Burden::BehindRate(100_000)),
        ("with 200 kinds", Burden::ManyKinds),
        ("with 1,000 callers in `wait`", Burden::Waiters(1000)),
    ];
    let names = ["retry-queue", rival, "River"].into_iter().chain(burdens.map(|(name, _)| name));
    let mut rows: Vec<_> = names.map(|name| (name, Vec::new())).collect();
    for _ in 0..ROUNDS {
        rows[0].1.push(ours::drain(&location(), Burden::None).await?);
        rows[1].1.push(rival_drain(&location()).await?);
        rows[2].1.push(river::drain(&location()).await?);
        for ((_, times), (_, burden)) in rows[3..].iter_mut().zip(burdens) {
            times.push(ours::drain(&location(), burden).await?);
        }
    }
    report(JOBS, rows);
    Ok(())
}

/// Prints each row's median, slowest and fastest rate, and its median time against the first's.
fn report(jobs: usize, rows: impl IntoIterator<Item = (impl Display, Vec<Duration>)>) {
    let mut first = None;
    for (name, mut times) in rows {
        times.sort();
        let [median, slowest, fastest] =
            [ROUNDS / 2, ROUNDS - 1, 0].map(|round| jobs as f64 / times[round].as_secs_f64());
        let ratio = *first.get_or_insert(median) / median;
        println!("  {name:32}{median:7.0}  ({slowest:.0} to {fastest:.0})  time x{ratio:.2}");
    }
}

fn unique() -> usize {
    use std::sync::atomic::{AtomicUsize, Ordering};

    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

async fn connect(url: &str) -> Result<tokio_postgres::Client> {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}
