//! The body and the hooks of a call. They draw every answer from a seed, and write it down.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retry_core::{
    Aborted, Attempt, Backoff, Breaker, Budget, CancelToken, Class, Classification, Classify,
    Decision, GiveUpEvent, Policy, Profile, RetryEvent, SuccessEvent, Throttle,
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
    /// It has those of the set's options that a profile can have.
    pub profile: Arc<Profile>,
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
        let policy = set.policy.parse().unwrap();
        let mut profile =
            Profile::new().policy(policy).max_retry_after(Duration::from_secs(set.longest_hint));
        for option in set.options {
            profile = match *option {
                "on" => profile.on(&[Class::Transient]),
                "except" => profile.except(&[Class::Timeout]),
                "timeout" => profile.timeout(Duration::from_secs(7)),
                "reset_after" => profile.reset_after(Duration::from_mins(30)),
                "budget" => profile.budget(Budget::new(rng.u32(4..20), 0.5)),
                "breaker" => profile.breaker(
                    Breaker::new().min_calls(rng.u32(2..8)).window(forever).open_for(forever),
                ),
                "throttle" => profile.throttle(Throttle::new()),
                _ => profile,
            };
        }
        Self {
            set,
            policy,
            profile: profile.into(),
            token: CancelToken::new(),
            now: Mutex::default(),
            attempt_times: Mutex::default(),
            log: Mutex::default(),
            rng: rng.into(),
        }
    }

    pub fn budget(&self) -> &Budget {
        self.profile.get_budget().unwrap()
    }

    pub fn breaker(&self) -> &Breaker {
        self.profile.get_breaker().unwrap()
    }

    pub fn throttle(&self) -> &Throttle {
        self.profile.get_throttle().unwrap()
    }

    pub fn hedge(&self) -> Option<Duration> {
        self.set.has("hedge").then_some(Duration::from_secs(2))
    }

    pub fn classify(&self, error: &Fault) -> Classification {
        if self.set.has("classify") { classify(error) } else { Classification::of(error) }
    }

    pub fn classify_ok(&self, value: u8) -> Classification {
        if self.set.has("classify_ok") { classify_ok(&value).into() } else { None.into() }
    }

    pub fn aborted(&self, aborted: Aborted, previous: Option<Fault>) -> Fault {
        if !self.set.has("aborted") {
            return aborted.into();
        }
        self.note(format!("{aborted:?} after {previous:?}"));
        previous.unwrap_or(aborted.into())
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
            Ok(2),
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
        if self.set.has("hedge") && self.one_in(2) {
            self.note("is slow");
            tokio::time::sleep(Duration::from_millis(if self.one_in(2) { 2300 } else { 5100 }))
                .await;
        }
        self.attempt()
    }

    pub fn when(&self) -> bool {
        self.answer("when", true, &[false, true, true])
    }

    pub fn decide(&self, attempt: Attempt) -> Decision {
        let soon = Decision::RetryAfter(Duration::from_secs(3));
        let question =
            format!("decide {} {} {}", attempt.number(), attempt.total(), attempt.is_last());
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
        self.note(format!(
            "{:?}",
            (event.error(), event.attempt(), event.tries_left(), event.wait())
        ));
    }

    pub fn giving_up(&self, event: &GiveUpEvent<'_, Fault>) {
        self.note(format!("{:?}", (event.error(), event.attempts())));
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

    fn note(&self, line: impl Into<String>) {
        self.log.lock().unwrap().push(line.into());
    }
}

pub fn classify(error: &Fault) -> Classification {
    match error {
        Fault::Fatal => (Class::Contention, Some(Duration::from_secs(11))).into(),
        Fault::Timeout => None.into(),
        other => Classification::of(other),
    }
}

#[allow(clippy::trivially_copy_pass_by_ref, reason = "a classifying function takes a reference")]
pub fn classify_ok(value: &u8) -> Option<Class> {
    (*value == 2).then_some(Class::Throttled)
}

/// Moves the recorder's clock, by a wait that it skips.
pub fn pass(time: Duration) {
    let policy = Policy::new().tries(2).backoff(Backoff::fixed(time));
    policy.retry(|| Err::<(), ()>(())).log(retry_core::LogLevel::Off).run().unwrap_err();
}
