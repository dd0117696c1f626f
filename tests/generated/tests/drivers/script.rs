//! The body and the hooks of a call. They draw every answer from a seed, and write it down.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use retry_core::{
    Aborted, Attempt, Backoff, Breaker, Budget, CancelToken, Class, Classification, Decision,
    GiveUpEvent, Policy, Profile, RetryEvent, SuccessEvent, Throttle,
};

use crate::cases::Case;
use crate::errors::{Fault, HoldsFault, HoldsNumber};

pub const LABEL: &str = "https://shop.test/orders?token=hunter2";

pub struct Script {
    pub case: &'static Case,
    pub policy: Policy,
    pub profile: Arc<Profile>,
    /// The guards that are written at the call, and not held by the profile.
    pub budget: Budget,
    pub breaker: Breaker,
    pub throttle: Throttle,
    pub token: CancelToken,
    pub is_queued: bool,
    /// What a queue's clock shows.
    pub now: Mutex<Duration>,
    pub attempt_times: Mutex<Vec<Duration>>,
    pub log: Mutex<Vec<String>>,
    rng: Mutex<fastrand::Rng>,
}

impl Script {
    pub fn new(case: &'static Case, seed: u64) -> Self {
        Self {
            case,
            policy: case.policy.parse().unwrap(),
            profile: (case.profile)(seed).into(),
            budget: budget(seed),
            breaker: breaker(seed),
            throttle: Throttle::new(),
            token: CancelToken::new(),
            is_queued: false,
            now: Mutex::default(),
            attempt_times: Mutex::default(),
            log: Mutex::default(),
            rng: fastrand::Rng::with_seed(seed).into(),
        }
    }

    pub fn aborted<E: HoldsFault>(&self, aborted: Aborted, previous: Option<E>) -> E {
        self.note(format!("{aborted:?} after {:?}", previous.as_ref().map(E::fault)));
        previous.unwrap_or_else(|| E::new(aborted.into()))
    }

    pub fn attempt<E: HoldsFault>(&self) -> Result<u8, E> {
        self.note_time();
        if self.case.has("cancel") && self.one_in(20) {
            self.token.cancel();
        }
        if self.case.has("reset_after") && self.one_in(4) {
            pass(Duration::from_hours(1));
        }
        if self.case.has("catch_panics") && self.one_in(3) {
            self.note("panics");
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new("a bug"));
        }
        let throttled = |seconds| Err(Fault::Throttled(Duration::from_secs(seconds)));
        let cancelled = Err(Aborted::Cancelled.into());
        let others = [
            Ok(0),
            Ok(1),
            Ok(2),
            Err(Fault::Fatal),
            Err(Fault::Timeout),
            throttled(30),
            throttled(90),
            cancelled,
        ];
        self.answer("attempt", Err(Fault::Unavailable), &others).map_err(E::new)
    }

    pub async fn attempt_async<E: HoldsFault>(&self) -> Result<u8, E> {
        if self.case.has("timeout") && self.one_in(4) {
            self.note("hangs");
            self.note_time();
            if self.is_queued {
                // A worker needs a running clock, so the test skips to the timeout.
                tokio::time::pause();
                tokio::time::advance(Duration::from_secs(8)).now_or_never();
                tokio::time::resume();
            }
            std::future::pending::<()>().await;
        }
        if self.case.has("hedge") && self.one_in(2) {
            self.note("is slow");
            tokio::time::sleep(Duration::from_millis(if self.one_in(2) { 2300 } else { 5100 }))
                .await;
        }
        self.attempt()
    }

    pub fn when(&self, error: &impl HoldsFault) -> bool {
        self.answer(&format!("when {:?}", error.fault()), true, &[false, true, true])
    }

    pub fn decide(&self, attempt: Attempt) -> Decision {
        let soon = Decision::RetryAfter(Duration::from_secs(3));
        let (number, total, is_last) = (attempt.number(), attempt.total(), attempt.is_last());
        let question = format!(
            "decide {number} {total} {is_last} {:?} {:?}",
            attempt.backoff(),
            attempt.hint()
        );
        self.answer(
            &question,
            Decision::Retry,
            &[
                Decision::Stop,
                Decision::Last,
                Decision::Extend,
                soon,
                Decision::Postpone(Duration::from_secs(5)),
                Decision::Reset,
            ],
        )
    }

    pub fn repair<E: HoldsFault>(&self) -> Result<bool, E> {
        if self.one_in(6) {
            pass(Duration::from_secs(150));
        }
        self.answer("repair", Ok(true), &[Err(Fault::Fatal), Ok(false), Ok(true)]).map_err(E::new)
    }

    pub fn fallback<E: HoldsFault>(&self, error: E) -> Result<u8, E> {
        self.answer(&format!("fallback for {:?}", error.fault()), None, &[Some(9)]).ok_or(error)
    }

    pub fn retrying<E: HoldsFault>(&self, event: &RetryEvent<'_, E>) {
        self.note(format!(
            "{:?}",
            (
                event.error().map(E::fault),
                event.attempt(),
                event.tries_left(),
                self.case.comparable(event.wait())
            )
        ));
    }

    pub fn giving_up<E: HoldsFault>(&self, event: &GiveUpEvent<'_, E>) {
        self.note(format!("{:?}", (event.error().map(E::fault), event.attempts())));
        self.note(format!("reason {:?}", event.reason()));
    }

    pub fn succeeding(&self, event: &SuccessEvent) {
        self.note(format!("succeeded after {}", event.attempts()));
    }

    fn one_in(&self, n: u8) -> bool {
        self.rng.lock().unwrap().u8(..n) == 0
    }

    fn answer<T: Clone + Debug>(&self, question: &str, usual: T, others: &[T]) -> T {
        let index = self.rng.lock().unwrap().usize(..others.len() * 3);
        let answer = others.get(index).cloned().unwrap_or(usual);
        self.note(format!("{question}: {answer:?}"));
        answer
    }

    fn note_time(&self) {
        self.attempt_times.lock().unwrap().push(*self.now.lock().unwrap());
    }

    fn note(&self, line: impl Into<String>) {
        self.log.lock().unwrap().push(line.into());
    }
}

pub fn budget(seed: u64) -> Budget {
    Budget::new(fastrand::Rng::with_seed(seed).u32(4..20), 0.5)
}

pub fn breaker(seed: u64) -> Breaker {
    let (calls, forever) = (fastrand::Rng::with_seed(seed).u32(2..8), Duration::from_secs(1 << 30));
    Breaker::new().min_calls(calls).window(forever).open_for(forever)
}

pub fn classify<E: HoldsFault>(error: &E) -> Classification {
    match error.fault() {
        Fault::Fatal => (Class::Contention, Some(Duration::from_secs(11))).into(),
        Fault::Timeout => None.into(),
        other => Classification::of(&other),
    }
}

pub fn classify_ok<T: HoldsNumber>(value: &T) -> Option<Class> {
    (value.number() == 2).then_some(Class::Throttled)
}

/// Moves the recorder's clock, by a wait that it skips.
pub fn pass(time: Duration) {
    let policy = Policy::new().tries(2).backoff(Backoff::fixed(time));
    policy.retry(|| Err::<(), ()>(())).log(retry_core::LogLevel::Off).run().unwrap_err();
}
