//! Slow and overloaded services, on a simulated clock and from fixed seeds.
//!
//! With no argument it prints every table; `limits`, `changes` or `hedging` prints one.

mod callers;
mod server;

use std::sync::Arc;
use std::time::Duration;

use callers::{Contender, Results};
use server::{Limiter, Server, Trouble};

const CALLERS: usize = 300;

fn main() {
    let part = std::env::args().nth(1);
    for (name, report) in [("limits", limits as fn()), ("changes", changes), ("hedging", hedging)] {
        if part.as_ref().is_none_or(|part| part == name) {
            report();
        }
    }
}

fn simulate(trouble: Trouble, contender: Contender, calls: usize) -> (Results, Arc<Server>) {
    retry_core::seed_jitter(1);
    fastrand::seed(1);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime starts").block_on(async {
        let server = Arc::new(Server::new(trouble));
        (callers::run(contender, &server, CALLERS, calls).await, server)
    })
}

fn variants() -> impl Iterator<Item = (Limiter, bool)> {
    [Limiter::Bucket, Limiter::SmallBucket, Limiter::Window]
        .into_iter()
        .flat_map(|limiter| [(limiter, false), (limiter, true)])
}

/// Each run has ten minutes of work at the limit.
fn limits() {
    let contenders =
        [Contender::Throttled, Contender::Plain, Contender::Backon, Contender::Seatbelt];
    println!("Calls lost, requests for each call, and share of the limit used");
    println!(
        "| Limiter | Retry-After | Limit | {} |",
        contenders.map(|it| format!("{it:?}")).join(" | ")
    );
    for ((limiter, hints), limit) in
        variants().flat_map(|it| [20, 200, 2000].map(|limit| (it, limit)))
    {
        let calls = 600 * limit as usize;
        let cells = contenders.map(|contender| {
            let trouble = Trouble::Limit { limiter, hints, limits: [limit; 3] };
            let (results, server) = simulate(trouble, contender, calls);
            let used = results.latencies.len() as f64
                / (f64::from(limit) * results.took.as_secs_f64().max(1.0));
            let lost = calls - results.latencies.len();
            format!(
                "{lost} ({:.0}%), {:.3}, {used:.2}",
                100.0 * lost as f64 / calls as f64,
                server.requests() as f64 / calls as f64
            )
        });
        println!("| {limiter:?} | {hints} | {limit} | {} |", cells.join(" | "));
    }
}

/// The throttle has followed once five seconds in a row have 0.9 of the new limit accepted, in no
/// more than 1.1 of it sent.
fn changes() {
    println!(
        "\n| Limiter | Retry-After | Limit | Seconds to follow a halving | and a lifting | Calls lost |"
    );
    for ((limiter, hints), limit) in variants().flat_map(|it| [40, 2000].map(|limit| (it, limit))) {
        let limits = [limit, limit / 2, limit];
        let calls = 3 * server::CHANGE_EVERY * limit as usize;
        let (results, server) =
            simulate(Trouble::Limit { limiter, hints, limits }, Contender::Throttled, calls);
        let seconds = server.by_second();
        let follows = [1, 2].map(|change| {
            let wanted = 5.0 * f64::from(limits[change]);
            let has_followed = |five: &[(u32, u32)]| {
                let (sent, accepted) =
                    five.iter().fold((0, 0), |sum, second| (sum.0 + second.0, sum.1 + second.1));
                f64::from(accepted) >= 0.9 * wanted && f64::from(sent) <= 1.1 * wanted
            };
            let found = seconds[change * server::CHANGE_EVERY..].windows(5).position(has_followed);
            found.map_or("never".to_owned(), |second| (second + 5).to_string())
        });
        println!(
            "| {limiter:?} | {hints} | {limit} | {} | {} |",
            follows.join(" | "),
            calls - results.latencies.len()
        );
    }
}

fn hedging() {
    const CALLS: usize = 200_000;
    println!("\n| Service | Caller | 99.9th percentile | Requests for each call |");
    for (trouble, contenders) in [
        (
            Trouble::SlowTail,
            &[
                Contender::Plain,
                Contender::Backon,
                Contender::Hedged,
                Contender::HedgedOnBudget,
                Contender::SeatbeltHedged,
            ][..],
        ),
        (
            Trouble::AllSlow,
            &[Contender::Hedged, Contender::HedgedOnBudget, Contender::SeatbeltHedged],
        ),
    ] {
        for contender in contenders {
            let (mut results, server) = simulate(trouble, *contender, CALLS);
            results.latencies.sort();
            let tail: Duration = results.latencies[CALLS * 999 / 1000];
            println!(
                "| {trouble:?} | {contender:?} | {tail:.0?} | {:.4} |",
                server.requests() as f64 / CALLS as f64
            );
        }
    }
}
