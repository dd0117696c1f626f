//! What retries do to a server that goes down and recovers, under four strategies.
//!
//! Run it with `cargo run -F full --example outage`. For each strategy, 1,000 callers make a call a second
//! for three seconds, to a server on loopback that is down during the second one.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_core::{Aborted, Breaker, Budget, Classify, retry};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

const CALLERS: usize = 1000;
const ROUNDS: usize = 3;
const CALLS: usize = CALLERS * ROUNDS;
/// The callers share these, as they would an HTTP client's pool.
const CONNECTIONS: usize = 25;

// The story is told in ticks, so that a busy machine slows it down and skips nothing.
const TICK: Duration = Duration::from_millis(10);
const TICKS_PER_ROUND: usize = 100;
/// The callers arrive together, within the first row of each round.
const TICKS_PER_ROW: usize = 20;
const OUTAGE: std::ops::Range<usize> = TICKS_PER_ROUND..2 * TICKS_PER_ROUND;

#[derive(Debug, thiserror::Error, Classify)]
enum CallError {
    /// A variant that is named like a class has that class.
    #[error("the server is down")]
    Unavailable,
    #[error(transparent)]
    Aborted(#[from] Aborted),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Every caller comes back at the same moments, in waves.
#[retry(tries = 4, backoff = "exp(400ms, max = 1s)", on = [Unavailable])]
async fn plain(connection: &Connection) -> Result<(), CallError> {
    connection.request().await
}

/// About as many requests, but the waves are spread out.
#[retry(tries = 4, backoff = "exp(400ms, max = 1s, jitter = 50%)", on = [Unavailable])]
async fn with_jitter(connection: &Connection) -> Result<(), CallError> {
    connection.request().await
}

static BUDGET: Budget = Budget::new(100, 0.1);

/// Every call gets its first try, but retries stop once failures outweigh successes.
#[retry(tries = 4, backoff = "exp(400ms, max = 1s, jitter = 50%)", on = [Unavailable], budget = BUDGET)]
async fn with_budget(connection: &Connection) -> Result<(), CallError> {
    connection.request().await
}

static BREAKER: Breaker =
    Breaker::new().window(Duration::from_millis(500)).open_for(Duration::from_millis(200));

/// Calls fail without reaching the server, until a probe finds that it is back.
#[retry(tries = 4, backoff = "exp(400ms, max = 1s, jitter = 50%)", on = [Unavailable], breaker = BREAKER)]
async fn with_breaker(connection: &Connection) -> Result<(), CallError> {
    connection.request().await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    println!("{CALLERS} callers make {CALLS} calls, four times over. This takes about 10 s.\n");
    let plain = run(|connection| async move { plain(&connection).await }).await?;
    let jitter = run(|connection| async move { with_jitter(&connection).await }).await?;
    let budget = run(|connection| async move { with_budget(&connection).await }).await?;
    let breaker = run(|connection| async move { with_breaker(&connection).await }).await?;
    print_table([&plain, &jitter, &budget, &breaker]);

    let limit = CALLS * 11 / 10;
    assert!(plain.requests() > limit && jitter.requests() > limit, "retries add load");
    assert!((CALLS..=limit).contains(&budget.requests()), "a budget adds at most a tenth");
    assert!(breaker.requests_while_down() < budget.requests_while_down(), "a breaker sheds load");
    println!("\nWith a budget, requests stayed within 1.1 times the calls made.");
    println!("The price of a budget or a breaker: calls fail that a retry would have saved.");
    Ok(())
}

/// What one strategy did to the server.
struct Report {
    /// The tick at which each request arrived.
    arrivals: Vec<usize>,
    successes: usize,
}

impl Report {
    fn requests(&self) -> usize {
        self.arrivals.len()
    }

    fn requests_while_down(&self) -> usize {
        self.arrivals.iter().filter(|tick| OUTAGE.contains(tick)).count()
    }

    fn requests_in_row(&self, row: usize) -> usize {
        self.arrivals.iter().filter(|&tick| tick / TICKS_PER_ROW == row).count()
    }
}

async fn run<F>(call: impl Fn(Connection) -> F) -> anyhow::Result<Report>
where
    F: Future<Output = Result<(), CallError>> + Send + 'static,
{
    let server = Arc::new(Server::default());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut connections = Vec::new();
    for _ in 0..CONNECTIONS {
        let stream = TcpStream::connect(listener.local_addr()?).await?;
        connections.push(Connection(Arc::new(stream.into())));
        tokio::spawn(Arc::clone(&server).serve(listener.accept().await?.0));
    }

    let mut clock = tokio::time::interval(TICK);
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut calls, mut started, mut successes) = (JoinSet::new(), 0, 0);
    for tick in 0.. {
        clock.tick().await;
        server.tick.store(tick, Relaxed);
        if started < CALLS && tick % TICKS_PER_ROUND < TICKS_PER_ROW {
            for connection in connections.iter().cycle().take(CALLERS / TICKS_PER_ROW) {
                calls.spawn(call(connection.clone()));
                started += 1;
            }
        }
        while let Some(result) = calls.try_join_next() {
            match result? {
                Ok(()) => successes += 1,
                Err(CallError::Io(error)) => return Err(error.into()),
                Err(CallError::Unavailable | CallError::Aborted(_)) => {}
            }
        }
        if started == CALLS && calls.is_empty() {
            break;
        }
    }
    let arrivals = server.arrivals.lock().unwrap().clone();
    Ok(Report { arrivals, successes })
}

fn print_table(reports: [&Report; 4]) {
    let print_row = |label: &str, cell: &dyn Fn(&Report) -> usize| {
        let [plain, jitter, budget, breaker] = reports.map(cell);
        println!("{label:<20}{plain:>9}{jitter:>9}{budget:>9}{breaker:>9}");
    };
    println!("requests received       plain   jitter   budget  breaker");
    let last_tick = reports.iter().filter_map(|report| report.arrivals.last()).max();
    for row in 0..=last_tick.map_or(0, |tick| tick / TICKS_PER_ROW) {
        let tick = row * TICKS_PER_ROW;
        let seconds = TICK.as_secs_f64() * f64::from(u32::try_from(tick).unwrap());
        let state = if OUTAGE.contains(&tick) { "DOWN" } else { "" };
        print_row(&format!("  {seconds:.1} s  {state}"), &|report| report.requests_in_row(row));
    }
    print_row("in all", &Report::requests);
    print_row("while down", &Report::requests_while_down);
    print_row("per 100 calls", &|report| (report.requests() * 100).div_ceil(CALLS));
    print_row("calls that succeeded", &|report| report.successes);
}

/// A request is one byte, and so is the answer: whether the server is up.
#[derive(Clone)]
struct Connection(Arc<tokio::sync::Mutex<TcpStream>>);

impl Connection {
    async fn request(&self) -> Result<(), CallError> {
        let mut stream = self.0.lock().await;
        stream.write_u8(0).await?;
        if stream.read_u8().await? == 1 { Ok(()) } else { Err(CallError::Unavailable) }
    }
}

#[derive(Default)]
struct Server {
    tick: AtomicUsize,
    arrivals: Mutex<Vec<usize>>,
}

impl Server {
    async fn serve(self: Arc<Self>, mut stream: TcpStream) -> io::Result<()> {
        loop {
            stream.read_u8().await?;
            let tick = self.tick.load(Relaxed);
            self.arrivals.lock().unwrap().push(tick);
            stream.write_u8(u8::from(!OUTAGE.contains(&tick))).await?;
        }
    }
}
