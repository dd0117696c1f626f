//! The body and the hooks of a call. They draw every answer from a seed, and write it down.

use std::fmt::Debug;
use std::sync::Mutex;
use std::time::Duration;

use retry_core::{
    Aborted, Attempt, Backoff, Breaker, Budget, CancelToken, Classify, Decision, GiveUpEvent,
    Policy, RetryEvent,
};

use crate::sets::Set;

pub type Outcome = Result<u8, Fault>;

#[derive(Clone, Debug, PartialEq, thiserror::Error, Classify)]
pub enum Fault {
    #[error("down")]
    Unavailable,
    #[error("slow")]
    Timeout,
    #[error("slow down for {0:?}")]
    Throttled(#[classify(retry_after)] Duration),
    #[error("fatal")]
    Fatal,
    #[error(transparent)]
    Aborted(#[from] Aborted),
}

pub struct Script {
    pub set: &'static Set,
    pub policy: Policy,
    pub budget: Budget,
    pub breaker: Breaker,
    pub token: CancelToken,
    /// What a queue's clock shows.
    pub now: Mutex<Duration>,
    pub attempt_times: Mutex<Vec<Duration>>,
    pub log: Mutex<Vec<String>>,
    rng: Mutex<fastrand::Rng>,
}

impl Script {
    pub fn new(set: &'static Set, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let forever = Duration::from_secs(1 << 30);
        Self {
            set,
            policy: set.policy.parse().unwrap(),
            budget: Budget::new(rng.u32(4..20), 0.5),
            breaker: Breaker::new().min_calls(rng.u32(2..8)).window(forever).open_for(forever),
            token: CancelToken::new(),
            now: Mutex::default(),
            attempt_times: Mutex::default(),
            log: Mutex::default(),
            rng: rng.into(),
        }
    }

    pub fn attempt(&self) -> Outcome {
        self.attempt_times.lock().unwrap().push(*self.now.lock().unwrap());
        if self.set.has("cancel") && self.one_in(20) {
            self.token.cancel();
        }
        if self.set.has("reset_after") && self.one_in(4) {
            pass(Duration::from_hours(1));
        }
        let throttled = |seconds| Err(Fault::Throttled(Duration::from_secs(seconds)));
        let cancelled = Err(Aborted::Cancelled.into());
        let others = [
            Ok(0),
            Ok(1),
            Err(Fault::Fatal),
            Err(Fault::Timeout),
            throttled(30),
            throttled(90),
            cancelled,
        ];
        self.answer("attempt", Err(Fault::Unavailable), &others)
    }

    pub async fn attempt_async(&self) -> Outcome {
        if self.set.has("timeout") && self.one_in(4) {
            self.note("hangs");
            std::future::pending::<()>().await;
        }
        self.attempt()
    }

    pub fn when(&self) -> bool {
        self.answer("when", true, &[false, true, true])
    }

    pub fn decide(&self, attempt: Attempt) -> Decision {
        let soon = Decision::RetryAfter(Duration::from_secs(3));
        let question = format!("decide {} {}", attempt.number(), attempt.is_last());
        self.answer(
            &question,
            Decision::Retry,
            &[Decision::Stop, Decision::Last, Decision::Extend, soon],
        )
    }

    pub fn repair(&self) -> Result<(), Fault> {
        if self.one_in(6) {
            pass(Duration::from_secs(150));
        }
        self.answer("repair", Ok(()), &[Err(Fault::Fatal), Ok(()), Ok(())])
    }

    pub fn fallback(&self, error: Fault) -> Outcome {
        self.answer("fallback", Err(error), &[Ok(9)])
    }

    pub fn retrying(&self, event: &RetryEvent<'_, Fault>) {
        self.note(format!("{event:?}"));
    }

    pub fn giving_up(&self, event: &GiveUpEvent<'_, Fault>) {
        self.note(format!("{event:?}"));
        self.note(format!("reason {:?}", event.reason()));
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

    fn note(&self, line: impl Into<String>) {
        self.log.lock().unwrap().push(line.into());
    }
}

/// Moves the recorder's clock, by a wait that it skips.
pub fn pass(time: Duration) {
    let policy = Policy::new().tries(2).backoff(Backoff::fixed(time));
    policy.retry(|| Err::<(), ()>(())).run().unwrap_err();
}
