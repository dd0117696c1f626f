//! `cargo run --release --manifest-path benchmarks/queue/Cargo.toml [PART…]`
//!
//! The parts are `sqlite`, `postgres`, `burdens`, `held`, `footprint`, `incident`, `dashboard` and `recovery`.
//!
//! docs/benchmarks.md has the method and the figures.

mod apalis;
mod bare;
mod cases;
mod dashboard;
mod footprint;
mod held;
mod incident;
mod ours;
mod programs;
mod recovery;
mod river;

use std::fmt::Display;
use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result};
use cases::{CASES, CONCURRENCY, PUSHERS};
use ours::Burden;
use programs::Program;

const JOBS: usize = CASES[0].1;
const PUSHES_EACH: usize = CASES[5].1 / PUSHERS;
const ROUNDS: usize = 3;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [mode, location] = &arguments[..] {
        match mode.as_str() {
            footprint::CHILD => return footprint::drain_and_report_memory(location).await,
            recovery::CHILD => return recovery::work_for_ever(location).await,
            recovery::MIGRATING_CHILD => {
                return recovery::migrate_and_report_memory(location).await;
            }
            incident::CHILD => return incident::group_and_report_memory(location).await,
            _ => {}
        }
    }
    let wanted = |part: &str| arguments.is_empty() || arguments.iter().any(|name| name == part);
    // Beside the program: the system's temporary directory may be in memory.
    let beside = std::env::current_exe()?.with_file_name("");
    let directory = tempfile::tempdir_in(beside)?;
    let file = || format!("{}/{}.db", directory.path().display(), unique());

    if wanted("sqlite") {
        let peers: [Peer<'_>; 3] = [
            (0, "apalis-sqlite", &|at| Box::pin(apalis::drain(at))),
            (0, "River", &|at| Box::pin(river::drain(at))),
            (5, "apalis-sqlite", &|at| Box::pin(apalis::push(at))),
        ];
        compare("SQLite", &peers, file).await?;
    }
    if wanted("postgres") {
        let server = test_postgres::Server::start().context("PostgreSQL is not installed")?;
        let peers: [Peer<'_>; 2] = [
            (0, "River", &|at| Box::pin(river::drain(at))),
            (0, "bare SQL", &|at| Box::pin(bare::drain(at))),
        ];
        let name = format!("PostgreSQL {}", server.psql("SHOW server_version"));
        compare(&name, &peers, || empty_database(&server)).await?;
    }
    if wanted("burdens") {
        let server = test_postgres::Server::start().context("PostgreSQL is not installed")?;
        println!("SQLite, no-op jobs a second");
        burdens(file).await?;
        println!("PostgreSQL, the same");
        burdens(|| empty_database(&server)).await?;
    }
    if wanted("held") {
        println!("SQLite, no-op jobs a second beside 1,000,000 others");
        held::measure(|_| file()).await?;
        let server = test_postgres::Server::start().context("PostgreSQL is not installed")?;
        println!("PostgreSQL, the same");
        held::measure(|number| server.create_database(&format!("held{number}"))).await?;
    }
    if wanted("footprint") {
        let server = test_postgres::Server::start().context("PostgreSQL is not installed")?;
        println!("SQLite, one worker");
        footprint::memory(file).await?;
        footprint::idle(&file()).await?;
        println!("PostgreSQL, one worker");
        footprint::idle(&empty_database(&server)).await?;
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

/// The position of a case, and another queue that can run it.
type Peer<'a> = (
    usize,
    &'a str,
    &'a dyn for<'b> Fn(&'b str) -> Pin<Box<dyn Future<Output = Result<Duration>> + 'b>>,
);

/// The rows take turns, so that a slow spell of the machine falls on all of them.
async fn compare(store: &str, peers: &[Peer<'_>], location: impl Fn() -> String) -> Result<()> {
    let [today, released] = Program::build_both()?;
    for (position, (case, jobs)) in CASES.into_iter().enumerate() {
        let peers = || peers.iter().filter(|peer| peer.0 == position);
        let names =
            ["retry-queue", "its last release"].into_iter().chain(peers().map(|peer| peer.1));
        let mut rows: Vec<_> = names.map(|name| (name, Vec::new())).collect();
        for _ in 0..ROUNDS {
            rows[0].1.push(today.run(case, &location())?);
            rows[1].1.push(released.run(case, &location())?);
            for ((_, times), (_, _, run)) in rows[2..].iter_mut().zip(peers()) {
                times.push(run(&location()).await?);
            }
        }
        println!("{store}: {case}, jobs a second");
        report(jobs, rows);
    }
    Ok(())
}

async fn burdens(location: impl Fn() -> String) -> Result<()> {
    let burdens = [
        ("retry-queue", Burden::None),
        ("with 1,000,000 finished rows", Burden::Finished(1_000_000)),
        ("with 100,000 not yet due", Burden::NotDue(100_000)),
        ("with 100,000 behind a busy key", Burden::BehindBusyKey(100_000)),
        ("with 100,000 paused", Burden::Paused(100_000)),
        ("with 100,000 behind a rate", Burden::BehindRate(100_000)),
        ("with 1,000 callers in `wait`", Burden::Waiters(1000)),
        ("beside an old snapshot", Burden::OldSnapshot),
    ];
    let mut rows = burdens.map(|(name, _)| (name, Vec::new()));
    for _ in 0..ROUNDS {
        for ((_, times), (_, burden)) in rows.iter_mut().zip(burdens) {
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
        let [median, slowest, fastest] = [times.len() / 2, times.len() - 1, 0]
            .map(|round| jobs as f64 / times[round].as_secs_f64());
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
