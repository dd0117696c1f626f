//! The same call through each library: 5 tries, waits that double from 100 ms with jitter, and
//! `Retry-After` obeyed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use layered::{Execute, Service, Stack};
use retry_core::{Budget, Classify, Throttle, retry};
use seatbelt::hedging::Hedging;
use seatbelt::retry::Retry;
use seatbelt::{RecoveryInfo, ResilienceContext};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, sleep};

use crate::server::{Refusal, Server};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const HEDGE_AFTER: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug)]
pub enum Contender {
    Plain,
    Throttled,
    Hedged,
    HedgedOnBudget,
    Backon,
    Seatbelt,
    SeatbeltHedged,
}

pub struct Results {
    /// Of the calls that succeeded.
    pub latencies: Vec<Duration>,
    pub took: Duration,
}

struct Client {
    server: Arc<Server>,
    throttle: Throttle,
    budget: Budget,
}

#[retry(tries = 5)]
impl Client {
    #[retry]
    async fn plain(&self) -> Result<(), Refusal> {
        self.server.request().await
    }

    #[retry(throttle = self.throttle)]
    async fn throttled(&self) -> Result<(), Refusal> {
        self.server.request().await
    }

    #[retry(hedge = HEDGE_AFTER)]
    async fn hedged(&self) -> Result<(), Refusal> {
        self.server.request().await
    }

    #[retry(hedge = HEDGE_AFTER, budget = self.budget)]
    async fn hedged_on_budget(&self) -> Result<(), Refusal> {
        self.server.request().await
    }

    async fn backon(&self) -> Result<(), Refusal> {
        let waits =
            ExponentialBuilder::new().with_min_delay(FIRST_WAIT).with_max_times(4).with_jitter();
        let obey = |error: &Refusal, wait: Option<Duration>| {
            Some(wait?.max(error.retry_after().unwrap_or_default()))
        };
        (|| self.server.request())
            .retry(waits.with_jitter_seed(fastrand::u64(..)))
            .adjust(obey)
            .await
    }
}

fn recovery(result: &Result<(), Refusal>) -> RecoveryInfo {
    match result.as_ref().map_err(Refusal::retry_after) {
        Ok(()) => RecoveryInfo::never(),
        Err(None) => RecoveryInfo::retry(),
        Err(Some(wait)) => RecoveryInfo::retry().delay(wait),
    }
}

pub async fn run(
    contender: Contender,
    server: &Arc<Server>,
    callers: usize,
    calls: usize,
) -> Results {
    let client = Client {
        server: server.clone(),
        throttle: Throttle::new(),
        budget: Budget::new(100, 0.09),
    };
    let (clock, server) = (tick::ClockControl::new(), server.clone());
    let context = ResilienceContext::new(clock.to_clock());
    let request = Execute::new(move |()| {
        let server = server.clone();
        async move { server.request().await }
    });
    let retry =
        Retry::layer("retry", &context).clone_input().recovery_with(|result, _| recovery(result));
    let retrying =
        (retry.max_retry_attempts(4).base_delay(FIRST_WAIT), request.clone()).into_service();
    let hedge =
        Hedging::layer("hedge", &context).clone_input().recovery_with(|result, _| recovery(result));
    let hedging = (hedge.hedging_delay(HEDGE_AFTER), request).into_service();

    let call = Rc::new(async move || match contender {
        Contender::Plain => client.plain().await,
        Contender::Throttled => client.throttled().await,
        Contender::Hedged => client.hedged().await,
        Contender::HedgedOnBudget => client.hedged_on_budget().await,
        Contender::Backon => client.backon().await,
        Contender::Seatbelt => retrying.execute(()).await,
        Contender::SeatbeltHedged => hedging.execute(()).await,
    });
    let (left, latencies, start) =
        (Rc::new(Cell::new(calls)), Rc::new(RefCell::new(Vec::new())), Instant::now());
    let caller = || {
        let (call, left, latencies) = (call.clone(), left.clone(), latencies.clone());
        async move {
            while left.replace(left.get().saturating_sub(1)) > 0 {
                let start = Instant::now();
                if call().await.is_ok() {
                    latencies.borrow_mut().push(start.elapsed());
                }
            }
        }
    };
    LocalSet::new()
        .run_until(async {
            // seatbelt has a clock of its own, which this keeps in step with tokio's.
            spawn_local(async move {
                if !matches!(contender, Contender::Seatbelt | Contender::SeatbeltHedged) {
                    return;
                }
                loop {
                    sleep(Duration::from_millis(1)).await;
                    clock.advance(Duration::from_millis(1));
                }
            });
            for task in (0..callers).map(|_| spawn_local(caller())).collect::<Vec<_>>() {
                task.await.expect("no caller panics");
            }
        })
        .await;
    Results { latencies: latencies.take(), took: start.elapsed() }
}
