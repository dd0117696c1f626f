//! Retry, breaker and timeout around a call that suspends once.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use layered::{Execute, Service, Stack};
use retry_core::{Aborted, Breaker, Policy, retry};
use seatbelt::{RecoveryInfo, ResilienceContext};

use crate::calls::{Call, drive};
use crate::contenders::{Error, Outcome, work};

const LIMIT: Duration = Duration::from_secs(5);
static BREAKER: Breaker = Breaker::new();

impl From<Aborted> for Error {
    fn from(_: Aborted) -> Self {
        Self::Fatal
    }
}

async fn suspends() -> Outcome {
    let mut is_first = true;
    poll_fn(|_| if std::mem::take(&mut is_first) { Poll::Pending } else { Poll::Ready(()) }).await;
    work(&Cell::new(0))
}

#[retry(timeout = "5s", breaker = BREAKER)]
async fn attribute() -> Outcome {
    suspends().await
}

fn closure() -> impl Future<Output = Outcome> {
    Policy::new().retry_async(suspends).timeout(LIMIT).breaker(&BREAKER).run()
}

pub fn recovery(outcome: &Outcome) -> RecoveryInfo {
    if outcome.is_ok() { RecoveryInfo::never() } else { RecoveryInfo::retry() }
}

fn seatbelt() -> impl Service<(), Out = Outcome> {
    let context = ResilienceContext::new(tick::Clock::new_tokio());
    let retry = seatbelt::retry::Retry::layer("retry", &context).clone_input();
    let breaker = seatbelt::breaker::Breaker::layer("breaker", &context);
    (
        retry.recovery_with(|outcome, _| recovery(outcome)),
        breaker
            .recovery_with(|outcome, _| recovery(outcome))
            .rejected_input_error(|(), _| Error::Fatal),
        seatbelt::timeout::Timeout::layer("timeout", &context)
            .timeout(LIMIT)
            .timeout_error(|_| Error::Fatal),
        Execute::new(|()| suspends()),
    )
        .into_service()
}

pub fn contenders() -> Vec<(&'static str, Call)> {
    let service = seatbelt();
    vec![
        ("suspending bare", Box::new(|_| drive(suspends()))),
        (
            "tokio's timeout alone",
            Box::new(|_| {
                drive(async {
                    tokio::time::timeout(LIMIT, suspends()).await.map_err(|_| Error::Fatal)?
                })
            }),
        ),
        ("guarded retry-core, attribute", Box::new(|_| drive(attribute()))),
        ("guarded retry-core, closure", Box::new(|_| drive(closure()))),
        ("guarded seatbelt", Box::new(move |_| drive(service.execute(())))),
    ]
}

pub fn sizes() -> [(&'static str, usize); 3] {
    [
        ("attribute", size_of_val(&attribute())),
        ("closure", size_of_val(&closure())),
        ("seatbelt", size_of_val(&seatbelt().execute(()))),
    ]
}
