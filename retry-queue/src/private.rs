//! What `#[job]`'s code needs. Not public API: it may change in any release.

#![allow(missing_docs, clippy::missing_errors_doc, clippy::missing_panics_doc)]

use std::any::{Any, TypeId, type_name};
use std::cell::Cell;
use std::collections::HashMap;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::sync::Arc;
use std::time::{Duration, Instant};

use retry_core::__private::{
    self as core, Call, Clock, Failed, Permit, Progress, Rules, Scope, Text, Timing, Verdict,
};
use retry_core::{Aborted, Attempt, Backoff, Policy, StopReason};
pub use retry_macros::{begin_with, followed_by, under_job};
pub use {retry_core, serde};

use crate::secrets::Secrets;
pub use crate::store::jobs::Labels;
use crate::store::jobs::NewJob;
use crate::store::leases::{Claim, Purpose};
use crate::time::{self, Micros};
use crate::{Failure, IntoPush, Job, JobHandle, JobId, Json, Queue, job_arguments};

impl Labels {
    pub fn new<const N: usize>(
        key: Option<String>,
        tags: [String; N],
        unique: Option<String>,
        priority: i16,
    ) -> Self {
        Self { key, tags: tags.into(), unique, priority }
    }
}

/// What a job's `Debug` shows of a secret.
pub const MASK: &str = crate::secrets::MASK;

/// Called in a constant, so that a limit of zero is a compile error.
pub const fn concurrency(limit: u32) -> Option<u32> {
    assert!(limit > 0, "`concurrency` must be at least 1; to stop a kind, use `Queue::pause`");
    Some(limit)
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
    pub(crate) claim: &'a Arc<Claim>,
    queue: &'a Queue,
    secret_names: &'static [&'static str],
    pub(crate) handle: Option<JobHandle>,
    pub(crate) call: Call<Progress, SinceFirstDue>,
    /// The job's retry rules, which may depend on its arguments. They are kept here so that they
    /// can still be applied after the job panics.
    pub(crate) rules: Rules<Backoff>,
    /// False until the arguments have been decoded.
    pub(crate) has_begun: bool,
}

const LONGEST_HINT: Duration = Duration::from_secs(86_400);

/// The rules of a direct call, and of a job whose arguments do not decode.
const ONE_TRY: Rules<Backoff> = Rules::new("", Clock::Async, Policy::new().tries(1));

tokio::task_local! {
    /// The running job's name, attempt and handle, for its body to read. Only the outermost call of
    /// the job's function gets the handle.
    static CURRENT: (&'static str, Attempt, Cell<Option<JobHandle>>);
}

/// The time that counts against a job's deadline: how long the job had waited when it was claimed,
/// plus the time since then.
pub struct SinceFirstDue(Option<(Duration, Instant)>);

impl Timing for SinceFirstDue {
    fn start(_: &Rules) -> Self {
        Self(None)
    }

    fn elapsed(&self, _: &Rules) -> Duration {
        self.0.map_or(Duration::ZERO, |(at_claim, since)| at_claim.saturating_add(since.elapsed()))
    }
}

pub struct FollowUp(pub(crate) Result<Box<NewJob>, crate::Error>);

/// With a deadline and no `tries`, the deadline is the only limit.
pub fn unless_there_is_a_deadline(rules: Rules<Backoff>, tries: u32) -> Rules<Backoff> {
    let policy = rules.get_policy();
    if policy.get_deadline().is_some() { rules } else { rules.policy(policy.tries(tries)) }
}

impl<'a> Try<'a> {
    pub(crate) fn new(
        claim: &'a Arc<Claim>,
        queue: &'a Queue,
        secret_names: &'static [&'static str],
    ) -> Self {
        let first_tries = Progress { failures: claim.tries.saturating_sub(1), ..Progress::START };
        let progress = claim.progress.as_ref().map_or(first_tries, |it| it.during_try(claim.tries));
        let call = Call::resume(progress, SinceFirstDue(None));
        Self { claim, queue, secret_names, handle: None, call, rules: ONE_TRY, has_begun: false }
    }

    pub(crate) fn secrets(&self) -> Secrets {
        Secrets::of(&self.claim.args, self.secret_names)
    }

    /// The time from which the job's deadline counts, or `None` if it has no deadline.
    pub(crate) fn first_due(&self) -> Option<Micros> {
        let stored = self.claim.progress.as_ref().and_then(|progress| progress.first_due);
        let may_have_deadline = !self.has_begun || self.rules.get_policy().get_deadline().is_some();
        // If the job absorbed a duplicate push, the deadline restarts from that push. Otherwise the
        // later push could expire under the earlier one's deadline.
        let first_due =
            stored.unwrap_or(self.claim.entry.due_at).max(self.claim.absorbed_at.unwrap_or(0));
        may_have_deadline.then_some(first_due)
    }

    /// Takes the job's policy, and returns an ending if the function is not to be called.
    pub fn begin(&mut self, rules: Rules<Backoff>) -> Option<Ending> {
        // A server's retry-after hint delays the job by at most a day, and never makes it dead.
        (self.rules, self.has_begun) = (rules.cutting_hints_at(LONGEST_HINT), true);
        let waited = self.start_clock();
        if self.claim.purpose != Purpose::Run {
            return Some(Ending(Outcome::Lapsed));
        }
        (waited > rules.get_policy().get_deadline()).then_some(Ending(Outcome::TooLate))
    }

    /// The arguments do not decode, so the job is left for another worker, until `deadline`.
    pub(crate) fn leave(&mut self, deadline: Option<Duration>, problem: &crate::Error) -> Ending {
        if let Some(deadline) = deadline {
            self.rules = ONE_TRY.policy(Policy::new().deadline(deadline));
            self.start_clock();
        }
        let report = Box::new(Failure::new(&problem.to_string()));
        Ending(Outcome::Failed {
            judgement: Some(Judgement::Postpone(None)),
            report,
            key_hold: None,
        })
    }

    /// Starts the deadline's clock. Returns how long the job has waited since it first fell due, or
    /// `None` if it has no deadline.
    fn start_clock(&mut self) -> Option<Duration> {
        let waited = time::between(self.first_due()?, self.claim.batch.claimed_at);
        self.call =
            Call::resume(self.call.progress(), SinceFirstDue(Some((waited, Instant::now()))));
        Some(waited)
    }

    pub fn attempt(&self) -> Attempt {
        self.call.attempt(&self.rules)
    }

    pub fn time_limit(&self) -> Option<Duration> {
        self.call.time_limit(&self.rules)
    }

    pub fn engine(&mut self) -> (&mut Call<Progress, SinceFirstDue>, &Rules) {
        (&mut self.call, &self.rules)
    }

    /// Decides whether to retry after a failure that has no error for the filters to see, such as a
    /// panic or a lapsed lease.
    pub(crate) fn judge_without_error(&mut self) -> Judgement {
        // If the arguments' `Deserialize` panicked, another try would fare no better.
        if self.has_begun {
            let (call, rules) = self.engine();
            let mut failed = call.fail(rules, core::Failure::PLAIN);
            let verdict =
                call.conclude(&mut failed, Scope::new(rules), &mut Permit::new(), Text::None);
            Judgement::of(verdict, &failed)
        } else {
            Judgement::Stop(StopReason::NotRetryable)
        }
    }

    /// Lets the body find its attempt and handle without a change to the function's signature.
    pub fn scope<J: Job, F: Future>(
        &mut self,
        has_handle: bool,
        call: F,
    ) -> impl Future<Output = F::Output> + use<J, F> {
        self.handle = has_handle
            .then(|| JobHandle::new(self.queue.clone(), self.claim.clone(), self.secrets()));
        CURRENT.scope((J::NAME, self.attempt(), self.handle.clone().into()), call)
    }

    pub fn id(&self) -> JobId {
        self.claim.id
    }

    pub fn follow_up(&self, job: impl IntoPush) -> FollowUp {
        FollowUp(self.queue.encode(job).map(Box::new))
    }

    /// For an `on_dead` that names an argument.
    pub fn arguments_for_follow_up<J: Job>(&self) -> Result<J, FollowUp> {
        job_arguments::decode(&self.claim.args).map_err(|error| FollowUp(Err(error)))
    }

    /// The arguments again, for filters that name one after the call has consumed it.
    pub fn arguments<J: Job>(&self) -> J {
        serde_json::from_str(&self.claim.args).expect("the arguments decoded before the call")
    }
}

pub(crate) enum Judgement {
    Retry(Duration),
    /// Wait without using up a try. `Some` is the wait that `decide` chose. `None` means that a
    /// guard refused the job's call, or that its arguments do not decode.
    Postpone(Option<Duration>),
    Stop(StopReason),
}

impl Judgement {
    fn of(verdict: Verdict, failed: &Failed) -> Self {
        match verdict {
            _ if failed.waits_for_guard() => Self::Postpone(None),
            Ok(wait) if failed.is_postponed() => Self::Postpone(Some(wait)),
            Ok(wait) => Self::Retry(wait),
            Err(reason) => Self::Stop(reason),
        }
    }
}

pub fn current_attempt(name: &'static str) -> Attempt {
    match CURRENT.try_with(|(job, attempt, _)| (*job, *attempt)) {
        Ok((job, attempt)) if job == name => attempt,
        _ => Call::<Progress, ()>::start(&ONE_TRY).attempt(&ONE_TRY),
    }
}

pub fn current_handle(name: &'static str) -> JobHandle {
    let handle = CURRENT.try_with(|(job, _, handle)| (*job == name).then(|| handle.take())?);
    handle.ok().flatten().unwrap_or_else(JobHandle::detached)
}

/// `None` if the call timed out.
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
    Failed {
        /// `None` if there was no error for the filters to see.
        judgement: Option<Judgement>,
        report: Box<Failure>,
        /// For how long a server has asked not to be called.
        key_hold: Option<Duration>,
    },
    Lapsed,
    /// The deadline passed while the job was waiting.
    TooLate,
}

impl Outcome {
    pub(crate) fn unjudged(report: Failure) -> Self {
        Self::Failed { judgement: None, report: Box::new(report), key_hold: None }
    }
}

impl Ending {
    pub fn succeeded(value: &impl serde::Serialize) -> Self {
        Self(Outcome::Succeeded(Json::encode_result(value)))
    }

    pub fn failed(verdict: Verdict, failed: &Failed, mut report: Failure) -> Self {
        let judgement = Judgement::of(verdict, failed);
        report.classes =
            failed.classes().iter().map(|class| format!("{class:?}").to_lowercase()).collect();
        let key_hold = failed.slow_down().map(|wait| wait.min(LONGEST_HINT));
        Self(Outcome::Failed { judgement: Some(judgement), report: Box::new(report), key_hold })
    }

    /// A failure that has no error for the filters to see.
    pub(crate) fn plain(message: &str) -> Self {
        Self(Outcome::unjudged(Failure::new(message)))
    }

    pub fn rejected() -> Self {
        Self::plain("the job returned `None` or `false`")
    }

    pub fn timed_out() -> Self {
        Self::plain(&Aborted::TimedOut.to_string())
    }
}

pub fn report<E>(
    this: &Try<'_>,
    _: &E,
    text: Text<'_>,
    debug: Option<&dyn Debug>,
    source: Option<&(dyn Error + 'static)>,
) -> Failure {
    let secrets = this.secrets();
    let debug = debug.map(|error| format!("{error:?}"));
    let message = match (text, &debug) {
        (Text::Display(error) | Text::Caused(error, _), _) => error.to_string(),
        (_, Some(debug)) => debug.clone(),
        _ => "an error that implements neither Display nor Debug".to_owned(),
    };
    let causes = std::iter::successors(source, |cause| (*cause).source());
    Failure {
        error_type: Some(crate::failure::storable(type_name::<E>(), 200)),
        ..Failure::redacted(
            this.rules.redaction(),
            &secrets,
            message,
            causes.map(ToString::to_string),
        )
    }
    .with_backtrace_in(&secrets.mask(debug.unwrap_or_default()))
}
