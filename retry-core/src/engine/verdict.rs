//! What follows a failed attempt: a wait, or a reason to stop. [`Call::ask`] is the order of it.

use core::time::Duration;

use super::failure::Subject;
use super::{Call, Failure, Memory, Permit, Scope, Timing};
use crate::classify::hint::Hint;
use crate::decision::Verdict;
use crate::report::{self, Report};
use crate::rules::Rules;
use crate::text::Text;
use crate::{Attempt, Classes, Decision, RetryEvent, StopReason};

/// The hook that the engine needs next. A driver matches every variant, so it cannot forget one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Do the patterns of `on` and `except`, and `when`, allow a retry? Answer with `filter`.
    Filter,
    /// What does the `decide` hook say? Answer with `decide`.
    Decide,
    /// Run `before_retry`, and pass its result to `repaired`.
    Repair,
    /// Run `on_retry` with `retry_event`.
    OnRetry,
    /// There is nothing more to ask.
    Done(Verdict),
}

/// The state of one failure while the engine decides whether to retry it.
#[must_use]
pub struct Failed {
    pub(super) failure: Failure,
    /// The number of the try that failed, or of the one before if a guard refused this one.
    number: u32,
    has_wanted_class: bool,
    /// Meaningful once `Phase::Count` has run.
    verdict: Verdict,
    next: Phase,
}

#[derive(Clone, Copy)]
enum Phase {
    Filter,
    Decide,
    Count,
    /// `before_retry` has run. That took time, so the deadline is checked again.
    Repaired,
    Report,
    Wait,
    /// A fault that `explore` simulated. The call has already counted it.
    #[cfg(feature = "test-util")]
    Disturbed {
        has_run_hook: bool,
    },
}

impl<M: Memory, T: Timing> Call<M, T> {
    #[cold]
    #[inline(never)]
    pub fn fail(&mut self, rules: &Rules, mut failure: Failure) -> Failed {
        if self.timing.end_attempt(rules) {
            self.memory = M::store(self.progress().restarted());
        }
        if failure.is_retryable() && !failure.passes_class_filters(rules) {
            failure.ruling = Err(StopReason::NotRetryable);
        }
        Failed {
            failure,
            number: self.progress().failures.saturating_add(failure.ran.into()),
            has_wanted_class: failure.has_wanted_class(rules),
            verdict: Ok(Duration::ZERO),
            next: Phase::Filter,
        }
    }

    /// Advances until a hook must run, or the verdict is known. `error` is the text of the call's
    /// present error.
    #[inline(never)]
    pub fn ask(
        &mut self,
        failed: &mut Failed,
        scope: Scope<'_>,
        permit: &mut Permit,
        error: Text<'_>,
    ) -> Question {
        let rules = scope.rules;
        loop {
            let is_undecided = failed.wants_filter();
            let (question, next) = match failed.next {
                Phase::Filter => (is_undecided.then_some(Question::Filter), Phase::Decide),
                Phase::Decide => (is_undecided.then_some(Question::Decide), Phase::Count),
                Phase::Count => {
                    let mut progress = self.progress();
                    failed.verdict =
                        progress.step(rules, &failed.failure, self.timing.elapsed(rules));
                    self.memory = M::store(progress);
                    failed.record_in_guards(scope, permit);
                    // The next `admit` ends a cancelled call, so skip `before_retry`, the event and
                    // `on_retry`.
                    if failed.will_retry() && scope.is_cancelled {
                        return Question::Done(Ok(Duration::ZERO));
                    }
                    (failed.will_retry().then_some(Question::Repair), Phase::Report)
                }
                Phase::Repaired => {
                    let (mut progress, elapsed) = (self.progress(), self.timing.elapsed(rules));
                    let fit =
                        |wait| progress.fit_to_deadline(rules, wait, &failed.failure, elapsed);
                    failed.verdict = failed.verdict.and_then(fit);
                    self.memory = M::store(progress);
                    (None, Phase::Report)
                }
                Phase::Report => {
                    failed.report(scope, error);
                    (failed.will_retry().then_some(Question::OnRetry), Phase::Wait)
                }
                #[cfg(feature = "test-util")]
                Phase::Disturbed { has_run_hook } => {
                    let question = if has_run_hook {
                        Question::Done(failed.verdict)
                    } else {
                        Question::OnRetry
                    };
                    (Some(question), Phase::Disturbed { has_run_hook: true })
                }
                Phase::Wait => {
                    self.timing.count_wait(failed.verdict.unwrap_or_default());
                    if failed.will_retry() {
                        report::will_wait(rules);
                    }
                    return Question::Done(failed.verdict);
                }
            };
            failed.next = next;
            if let Some(question) = question {
                return question;
            }
        }
    }

    /// Advances to the verdict without running hooks, for a driver that has none left to run.
    #[inline(never)]
    pub fn conclude(
        &mut self,
        failed: &mut Failed,
        scope: Scope<'_>,
        permit: &mut Permit,
        error: Text<'_>,
    ) -> Verdict {
        loop {
            if let Question::Done(verdict) = self.ask(failed, scope, permit, error) {
                return verdict;
            }
        }
    }

    /// For the `decide` hook.
    pub fn failed_attempt(&self, failed: &Failed, rules: &Rules) -> Attempt {
        Attempt { hint: failed.failure.hint.and_then(Hint::wait), ..self.attempt(rules) }
    }

    /// For the `on_retry` hook.
    pub fn retry_event<'e, E>(
        &self,
        failed: &Failed,
        rules: &Rules,
        error: Option<&'e E>,
    ) -> RetryEvent<'e, E> {
        let progress = self.progress();
        RetryEvent {
            error,
            attempt: failed.number,
            since_first_failure: self.timing.since_first_failure(rules),
            tries_left: progress.limit(rules).map(|n| n.saturating_sub(progress.failures)),
            wait: failed.verdict.unwrap_or_default(),
        }
    }
}

impl Failed {
    /// The state after `explore` has simulated a fault in try `number`. Only `on_retry` is left to
    /// run.
    #[cfg(feature = "test-util")]
    pub(crate) fn disturbed(number: u32, wait: Duration) -> Self {
        let next = Phase::Disturbed { has_run_hook: false };
        Self { failure: Failure::PLAIN, number, has_wanted_class: true, verdict: Ok(wait), next }
    }

    /// Whether the filters and `decide` must still be asked: the failure is not a classified `Ok`
    /// value or the end of a stream, and is retryable so far.
    pub(crate) fn wants_filter(&self) -> bool {
        self.failure.subject != Subject::Value && self.failure.is_retryable()
    }

    /// Whether the error's classes satisfy `on`, so that its patterns need not be tested.
    pub fn has_wanted_class(&self) -> bool {
        self.has_wanted_class
    }

    pub fn classes(&self) -> Classes {
        self.failure.classes
    }

    /// Whether a breaker or throttle inside a job's attempt refused a call, and the filters and
    /// `decide` left the decision at `Retry`.
    pub fn waits_for_guard(&self) -> bool {
        self.failure.is_guard_refusal && self.failure.ruling == Ok(Decision::Retry)
    }

    /// The hint of a `Throttled` error: how long the server asks its callers to wait. `None` if the
    /// error came from one of this crate's guards.
    pub fn slow_down(&self) -> Option<Duration> {
        let Failure { classes, hint, is_guard_refusal, .. } = self.failure;
        hint?.wait().filter(|_| classes.contains(crate::Class::Throttled) && !is_guard_refusal)
    }

    /// Whether `decide` has said to postpone.
    pub fn is_postponed(&self) -> bool {
        self.failure.is_postponed()
    }

    pub fn filter(&mut self, allows_retry: bool) {
        if !allows_retry {
            self.failure.ruling = Err(StopReason::NotRetryable);
        }
    }

    pub fn decide(&mut self, decision: Decision) {
        self.failure.ruling = match decision {
            Decision::Stop => Err(StopReason::Stopped),
            _ => Ok(decision),
        };
    }

    pub fn repaired(&mut self, goes_on: bool) {
        self.next = Phase::Repaired;
        if !goes_on {
            self.stop(StopReason::Stopped);
        }
    }

    fn will_retry(&self) -> bool {
        self.verdict.is_ok() && !self.failure.other_attempt_is_running
    }

    #[cfg_attr(not(feature = "std"), allow(unused_variables))]
    fn record_in_guards(
        &mut self,
        Scope { rules, guards, label, .. }: Scope<'_>,
        permit: &mut Permit,
    ) {
        let failure = self.failure;
        let counts = failure.is_retryable() && !failure.is_postponed() && !failure.is_clean_end;
        #[cfg(target_has_atomic = "32")]
        if counts && guards.budget.is_some_and(|budget| !budget.withdraw()) {
            self.stop(StopReason::Budget);
        }
        #[cfg(feature = "std")]
        if let Some((breaker, ticket)) = guards.breaker.zip(permit.ticket.take()) {
            // If the filters reject a transient error, the breaker counts it as neither a success
            // nor a failure.
            let shows_health = failure.is_clean_end
                || !failure.is_retryable() && failure.may_be_from_healthy_service();
            if (counts || shows_health) && breaker.record(ticket, counts, rules, label) {
                self.stop(StopReason::CircuitOpen);
            }
        }
        // The throttle records a `Throttled` error even if the filters reject it.
        #[cfg(feature = "std")]
        if let Some(throttle) = guards.throttle.filter(|_| failure.ran) {
            if failure.classes.contains(crate::Class::Throttled) {
                let hold = failure.hint.and_then(Hint::wait);
                let hold = hold.map(|wait| wait.min(rules.longest_throttle_wait()));
                throttle.refused(&permit.turn, hold, rules.clock);
            } else if failure.may_be_from_healthy_service() {
                throttle.accepted(rules.clock);
            }
        }
    }

    fn report(&self, Scope { rules, label, .. }: Scope<'_>, error: Text<'_>) {
        let Self { number: attempt, verdict, failure, .. } = *self;
        let is_not_retryable = verdict == Err(StopReason::NotRetryable);
        let asks_for_a_class = failure.needs_a_class || rules.on.is_some_and(|on| !on.is_empty());
        let report = Report {
            attempt,
            verdict,
            classes: failure.classes,
            error,
            other_attempt_is_running: failure.other_attempt_is_running,
            ran: failure.ran,
            obstacle: failure.obstacle.filter(|_| is_not_retryable && failure.is_retryable()),
            is_unknown_type: is_not_retryable
                && failure.is_unknown_type
                && asks_for_a_class
                && !self.has_wanted_class,
        };
        report::failed(rules, label, &report);
    }

    /// The first reason to stop is the one that is reported. Nothing is stopped while the other
    /// attempt of a hedged pair is running.
    fn stop(&mut self, reason: StopReason) {
        if !self.failure.other_attempt_is_running {
            self.verdict = self.verdict.and(Err(reason));
        }
    }
}
