//! What `#[job]`'s code and `retryctl` need. Not public API: it may change in any release.

#![allow(missing_docs, clippy::missing_panics_doc)]

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use retry_core::__private::{self as core, Call, Clock, Failed, Progress, Rules, Text};
use retry_core::{Aborted, Attempt, Policy, StopReason};
pub use retry_macros::followed_by;
pub use {retry_core, serde};

pub use crate::bulk::{Action, change};
use crate::store::claim::{Claim, Purpose};
use crate::{Failure, Job, Json, Queue};

pub struct Labels {
    pub(crate) key: Option<String>,
    pub(crate) tags: Vec<String>,
}

impl Labels {
    pub fn new<const N: usize>(key: Option<String>, tags: [String; N]) -> Self {
        Self { key, tags: tags.into() }
    }
}

pub fn label(value: &(impl Display + ?Sized)) -> String {
    value.to_string()
}

/// The values of `Worker::context`, by type.
#[derive(Default)]
pub struct Contexts(HashMap<TypeId, Box<dyn Any + Send + Sync>>);

impl Contexts {
    pub(crate) fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), Box::new(value));
    }

    pub fn missing<T: Any + Send + Sync>(&self) -> Option<&'static str> {
        (!self.0.contains_key(&TypeId::of::<T>())).then(type_name::<T>)
    }

    pub fn get<T: Any + Send + Sync>(&self) -> &T {
        let value = self.0.get(&TypeId::of::<T>()).and_then(|value| value.downcast_ref());
        value.expect("a worker checks its contexts before it starts")
    }
}

/// One claim, as the job's code sees it.
pub struct Try<'a> {
    pub(crate) claim: &'a Claim,
    pub(crate) call: Call<Progress, ()>,
    /// Kept here so that they outlive a panic. They may depend on the arguments.
    pub(crate) rules: Rules,
    /// False while the arguments have not decoded.
    has_begun: bool,
}

/// The rules of a direct call, and of a job whose arguments do not decode.
const ONE_TRY: Rules = Rules::new("", Clock::Async, Policy::new().tries(1));

tokio::task_local! {
    static ATTEMPT: (&'static str, Attempt);
}

impl<'a> Try<'a> {
    pub(crate) fn new(claim: &'a Claim) -> Self {
        let progress = claim.progress.unwrap_or_default().during_try(claim.tries);
        Self { claim, call: Call::resume(progress, ()), rules: ONE_TRY, has_begun: false }
    }

    /// Takes the job's policy, and returns an ending if the function is not to be called.
    pub fn begin(&mut self, rules: Rules) -> Option<Ending> {
        // A hint postpones a job by up to a day, and never ends it.
        let max_retry_after = Duration::from_secs(86_400);
        (self.rules, self.has_begun) =
            (Rules { max_retry_after, cut_long_hints: true, ..rules }, true);
        (self.claim.purpose != Purpose::Run).then_some(Ending(Outcome::Lapsed))
    }

    pub fn attempt(&self) -> Attempt {
        self.call.attempt(&self.rules)
    }

    pub fn time_limit(&self) -> Option<Duration> {
        self.call.time_limit(&self.rules)
    }

    pub fn fail(&mut self, failure: core::Failure) -> JobFailed<'_> {
        JobFailed(self.call.fail(&self.rules, failure))
    }

    /// For a failure that has no error for the filters to see.
    pub(crate) fn judge_without_error(&mut self) -> Judgement {
        // If the arguments did not decode, another try would fare no better.
        if self.has_begun {
            self.fail(core::Failure::PLAIN).finish()
        } else {
            Judgement::Stop(StopReason::NotRetryable)
        }
    }

    /// Lets the body find its attempt without a change to the function's signature.
    pub fn scope<J: Job, F: Future>(&self, call: F) -> impl Future<Output = F::Output> + use<J, F> {
        ATTEMPT.scope((J::NAME, self.attempt()), call)
    }

    /// The arguments again, for filters that name one after the call has consumed it.
    pub fn arguments<J: Job>(&self) -> J {
        serde_json::from_str(&self.claim.args).expect("the arguments decoded before the call")
    }
}

/// The engine's stage for a job's failure.
pub struct JobFailed<'a>(Failed<'a, Progress, ()>);

pub enum Judgement {
    Retry(Duration),
    /// No failure of the job's: `decide` has said to wait this long, or else a guard refused its call.
    Postpone(Option<Duration>),
    Stop(StopReason),
}

impl JobFailed<'_> {
    pub fn finish(mut self) -> Judgement {
        let verdict = self.0.finish();
        if self.0.waits_for_guard() {
            return Judgement::Postpone(None);
        }
        match verdict {
            Ok(wait) if self.0.is_postponed() => Judgement::Postpone(Some(wait)),
            Ok(wait) => Judgement::Retry(wait),
            Err(reason) => Judgement::Stop(reason),
        }
    }
}

impl<'a> Deref for JobFailed<'a> {
    type Target = Failed<'a, Progress, ()>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for JobFailed<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// What `retryctl migrate` would run, for a queue that was opened for reading.
pub fn upgrade_script(queue: &Queue) -> Option<String> {
    queue.store().upgrade_script()
}

pub fn current_attempt(name: &'static str) -> Attempt {
    match ATTEMPT.try_with(|current| *current) {
        Ok((job, attempt)) if job == name => attempt,
        _ => Call::<Progress, ()>::start(&ONE_TRY).attempt(&ONE_TRY),
    }
}

/// `None` if the call was cut.
pub async fn within<F: Future>(timeout: Option<Duration>, call: F) -> Option<F::Output> {
    match timeout {
        Some(timeout) => tokio::time::timeout(timeout, call).await.ok(),
        None => Some(call.await),
    }
}

/// How a try ended.
pub struct Ending(pub(crate) Outcome);

pub(crate) enum Outcome {
    Succeeded(Result<Json, crate::Error>),
    /// With no judgement if there was no error for the filters to see.
    Failed(Option<Judgement>, Box<Failure>),
    Lapsed,
}

impl Ending {
    pub fn succeeded(value: &impl serde::Serialize) -> Self {
        Self(Outcome::Succeeded(Json::encode(value)))
    }

    pub fn failed(judgement: Judgement, report: Failure) -> Self {
        Self(Outcome::Failed(Some(judgement), Box::new(report)))
    }

    /// A failure that has no error for the filters to see.
    pub(crate) fn plain(message: &str) -> Self {
        Self(Outcome::Failed(None, Box::new(Failure::new(message))))
    }

    pub fn rejected() -> Self {
        Self::plain("the job returned `None` or `false`")
    }

    pub fn timed_out() -> Self {
        Self::plain(&Aborted::TimedOut.to_string())
    }
}

pub fn report(
    text: Text<'_>,
    debug: Option<&dyn Debug>,
    source: Option<&(dyn Error + 'static)>,
) -> Failure {
    let debug = debug.map(|error| format!("{error:?}"));
    let message = match (text, &debug) {
        (Text::Display(error), _) => error.to_string(),
        (_, Some(debug)) => debug.clone(),
        _ => "an error that implements neither Display nor Debug".to_owned(),
    };
    let causes = std::iter::successors(source, |cause| (*cause).source());
    Failure::new(&message)
        .with_causes(causes.map(ToString::to_string))
        .with_backtrace_in(debug.as_deref().unwrap_or_default())
}
