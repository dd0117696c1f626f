//! The one decision step: given what failed and the time, wait or stop. It does no I/O.
//!
//! The attribute, the closure API, `Policy::start` and the queue's worker all drive
//! [`Progress::step`].

use core::num::NonZeroU32;
use core::time::Duration;

use crate::random::{Random, between};
use crate::time::nanos;
use crate::{Aborted, Attempt, Class, Classes, Decision, Policy, StopReason};

/// Wait this long, or stop for this reason.
pub type Verdict = Result<Duration, StopReason>;

/// Everything that is fixed for the length of a call.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// The name in tracing events.
    pub function: &'static str,
    pub policy: Policy,
    pub max_retry_after: Duration,
    /// Whether a hint over the limit is cut to it even when the tries are counted.
    pub cut_long_hints: bool,
    pub reset_after: Option<Duration>,
}

impl Rules {
    pub const fn new(function: &'static str, policy: Policy) -> Self {
        let max_retry_after = Duration::from_secs(60);
        Self { function, policy, max_retry_after, cut_long_hints: false, reset_after: None }
    }

    pub const fn max_retry_after(mut self, limit: Duration) -> Self {
        self.max_retry_after = limit;
        self
    }

    pub const fn reset_after(mut self, healthy: Option<Duration>) -> Self {
        self.reset_after = healthy;
        self
    }

    pub(crate) fn remaining(&self, elapsed: Duration) -> Option<Duration> {
        self.policy.deadline.map(|deadline| Duration::from_nanos(deadline).saturating_sub(elapsed))
    }

    /// Lets a wait begin only if it ends by the deadline.
    pub(crate) fn within_deadline(&self, wait: Duration, elapsed: Duration) -> Verdict {
        match self.remaining(elapsed) {
            Some(left) if left.is_zero() || wait > left => Err(StopReason::Deadline),
            _ => Ok(wait),
        }
    }
}

/// What is known of one failure, with no borrow of the error.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    classes: Classes,
    hint: Option<Duration>,
    ruling: Result<Decision, StopReason>,
    /// False when a guard refused the attempt.
    ran: bool,
}

impl Failure {
    /// A failure with no error to examine.
    pub const PLAIN: Self = Self::new(Classes::NONE, None);

    pub const fn new(classes: Classes, hint: Option<Duration>) -> Self {
        let cancelled = classes.contains(Class::Cancelled);
        let ruling = if cancelled { Err(StopReason::Cancelled) } else { Ok(Decision::Retry) };
        Self { classes, hint, ruling, ran: true }
    }

    /// Notes that the error was made from `aborted`, whatever its type says of it.
    pub fn made_from(&mut self, aborted: Option<Aborted>) {
        let refused = |reason| Self { ruling: Err(reason), ran: false, ..Self::PLAIN };
        match aborted {
            Some(Aborted::TimedOut) => self.classes |= Class::Timeout,
            Some(Aborted::CircuitOpen) => *self = refused(StopReason::CircuitOpen),
            Some(Aborted::Cancelled) => *self = refused(StopReason::Cancelled),
            None => {}
        }
    }

    #[inline]
    pub const fn is_retryable(&self) -> bool {
        self.ruling.is_ok()
    }

    #[inline]
    pub const fn has(&self, class: Class) -> bool {
        self.classes.contains(class)
    }

    pub(crate) const fn classes(&self) -> Classes {
        self.classes
    }

    /// Whether the error can have come from a service that is well.
    #[cfg(feature = "std")]
    pub(crate) const fn is_an_answer(&self) -> bool {
        !self.has(Class::Transient) && !self.has(Class::Cancelled)
    }

    /// The filters said no.
    #[inline]
    pub const fn reject(&mut self) {
        self.ruling = Err(StopReason::NotRetryable);
    }

    pub const fn decide(&mut self, decision: Decision) {
        self.ruling = match decision {
            Decision::Stop => Err(StopReason::Stopped),
            _ => Ok(decision),
        };
    }
}

/// The state of one call: three integers, so that a future stays small and a queue can store it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Attempts that have failed.
    pub failures: u32,
    /// The number of tries, once `Last` or `Extend` has changed the policy's.
    pub changed_limit: Option<NonZeroU32>,
    /// The back-off's last wait in nanoseconds, which `decorrelated` builds on.
    pub previous_wait: u64,
}

impl Progress {
    pub const START: Self = Self { failures: 0, changed_limit: None, previous_wait: 0 };

    /// All the state there is, without `decide` or `decorrelated`.
    #[inline]
    pub const fn after(failures: u32) -> Self {
        Self { failures, ..Self::START }
    }

    #[inline]
    pub(crate) fn limit(&self, rules: &Rules) -> Option<u32> {
        self.changed_limit.map(NonZeroU32::get).or(rules.policy.limit())
    }

    /// Whether the attempt that is about to run, or has just run, is the last.
    #[inline]
    pub fn is_last(&self, rules: &Rules) -> bool {
        self.limit(rules).is_some_and(|limit| self.failures >= limit - 1)
    }

    #[inline]
    pub fn attempt(&self, rules: &Rules, elapsed: Duration) -> Attempt {
        let number = self.failures.saturating_add(1);
        Attempt { number, is_last: self.is_last(rules), remaining: rules.remaining(elapsed) }
    }

    /// Counts a failure and decides what follows, `elapsed` after the call began.
    #[cold]
    #[inline(never)]
    pub fn step(&mut self, rules: &Rules, failure: &Failure, elapsed: Duration) -> Verdict {
        self.step_with(rules, failure, elapsed, crate::random::next)
    }

    fn step_with(
        &mut self,
        rules: &Rules,
        failure: &Failure,
        elapsed: Duration,
        random: Random,
    ) -> Verdict {
        self.failures = self.failures.saturating_add(failure.ran.into());
        let decision = failure.ruling?;
        self.change_limit(rules, decision);
        if self.limit(rules).is_some_and(|limit| self.failures >= limit) {
            return Err(StopReason::Exhausted);
        }

        self.previous_wait = rules.policy.backoff.wait(self.failures, self.previous_wait, random);
        let backoff = Duration::from_nanos(self.previous_wait);
        let wait = match (decision, failure.hint) {
            (Decision::RetryAfter(wait), _) => Duration::from_nanos(nanos(wait)),
            (_, Some(hint)) => backoff.max(hinted_wait(rules, hint, elapsed, random)?),
            (_, None) => backoff,
        };
        rules.within_deadline(wait, elapsed)
    }

    fn change_limit(&mut self, rules: &Rules, decision: Decision) {
        let limit = match (decision, self.limit(rules)) {
            (Decision::Last, limit) => {
                self.failures.saturating_add(1).min(limit.unwrap_or(u32::MAX))
            }
            (Decision::Extend, Some(limit)) => limit.saturating_add(1),
            _ => return,
        };
        self.changed_limit = NonZeroU32::new(limit);
    }
}

fn hinted_wait(rules: &Rules, hint: Duration, elapsed: Duration, random: Random) -> Verdict {
    let may_cut = rules.cut_long_hints || rules.policy.limit().is_none();
    if hint > rules.max_retry_after && !may_cut {
        return Err(StopReason::HintTooLong);
    }
    rules.within_deadline(hint, elapsed)?;

    let least = nanos(hint.min(rules.max_retry_after));
    if !rules.policy.backoff.is_random() {
        return Ok(Duration::from_nanos(least));
    }
    // The spread must not be what carries the wait past the deadline.
    let room = rules.remaining(elapsed).map_or(u64::MAX, nanos);
    Ok(Duration::from_nanos(between(least, least.saturating_add(least / 10).min(room), random)))
}
