//! "Failed with this": wait, or stop. [`Failed::ask`] is the order of it.

use core::time::Duration;

use super::failure::{Sequel, Subject};
use super::{Call, Failure, Memory, Question, Rules, Timing, Verdict};
use crate::report::{self, Report, Text};
use crate::{Attempt, Decision, RetryEvent, StopReason};

#[must_use]
pub struct Failed<'c, M, T> {
    call: &'c mut Call<M, T>,
    rules: &'c Rules,
    failure: Failure,
    /// Of the try that failed, or of the one before if a guard refused this one.
    number: u32,
    /// Meaningful from `Phase::Budget` on.
    verdict: Verdict,
    next: Phase,
}

#[derive(Clone, Copy)]
enum Phase {
    Filter,
    Decide,
    Step,
    Budget,
    Breaker,
    Throttle,
    Cancel,
    Repair,
    Report,
    OnRetry,
    Wait,
    Done,
}

impl<M: Memory, T: Timing> Call<M, T> {
    #[cold]
    #[inline(never)]
    pub fn fail<'c>(&'c mut self, rules: &'c Rules, mut failure: Failure) -> Failed<'c, M, T> {
        if self.timing.end_attempt(rules) {
            self.memory = M::store(self.progress().restarted());
        }
        if failure.is_retryable() && !failure.has_wanted_classes(rules) {
            failure.ruling = Err(StopReason::NotRetryable);
        }
        let number = self.progress().failures.saturating_add(failure.ran.into());
        Failed {
            call: self,
            rules,
            failure,
            number,
            verdict: Ok(Duration::ZERO),
            next: Phase::Filter,
        }
    }
}

impl<M: Memory, T: Timing> Failed<'_, M, T> {
    #[inline(never)]
    pub fn ask(&mut self) -> Option<Question> {
        loop {
            let Failure { subject, sequel, ran, .. } = self.failure;
            let is_undecided = subject != Subject::Value && self.failure.is_retryable();
            let counts = self.failure.is_retryable() && !self.failure.is_postponed();
            let will_retry = self.verdict.is_ok() && sequel == Sequel::Retry;
            let (question, next) = match self.next {
                Phase::Filter => (is_undecided.then_some(Question::Filter), Phase::Decide),
                Phase::Decide => (is_undecided.then_some(Question::Decide), Phase::Step),
                Phase::Step => {
                    self.step();
                    (None, Phase::Budget)
                }
                Phase::Budget => (counts.then_some(Question::Budget), Phase::Breaker),
                Phase::Breaker => (Some(Question::Breaker), Phase::Throttle),
                Phase::Throttle => (ran.then_some(Question::Throttle), Phase::Cancel),
                Phase::Cancel => (will_retry.then_some(Question::Cancel), Phase::Repair),
                Phase::Repair => (will_retry.then_some(Question::Repair), Phase::Report),
                Phase::Report => (Some(Question::Report), Phase::OnRetry),
                Phase::OnRetry => (will_retry.then_some(Question::OnRetry), Phase::Wait),
                Phase::Wait => {
                    self.call.timing.count_wait(self.verdict.unwrap_or_default());
                    (None, Phase::Done)
                }
                Phase::Done => return None,
            };
            self.next = next;
            if question.is_some() {
                return question;
            }
        }
    }

    /// Leaves any remaining questions unanswered.
    pub fn finish(&mut self) -> Verdict {
        while self.ask().is_some() {}
        self.verdict
    }

    /// Whether `on` is met without its patterns.
    pub fn has_wanted_class(&self) -> bool {
        self.failure.meets_on(self.rules)
    }

    /// Whether a guard inside the attempt refused, and neither the filters nor `decide` have asked for anything else.
    pub fn waits_for_guard(&self) -> bool {
        self.failure.is_refusal && self.failure.ruling == Ok(Decision::Retry)
    }

    /// Whether the filters and `decide` allow a retry.
    #[cfg(feature = "tower-05")]
    pub(crate) fn is_retryable(&self) -> bool {
        self.failure.is_retryable()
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

    /// The attempt that failed, for `decide`.
    pub fn attempt(&self) -> Attempt {
        self.call.attempt(self.rules)
    }

    pub fn decide(&mut self, decision: Decision) {
        self.failure.ruling = match decision {
            Decision::Stop => Err(StopReason::Stopped),
            _ => Ok(decision),
        };
    }

    #[cfg(target_has_atomic = "32")]
    pub fn budget(&mut self, budget: &crate::Budget) {
        if !budget.withdraw() {
            self.stop(StopReason::Budget);
        }
    }

    #[cfg(feature = "std")]
    pub fn breaker(&mut self, breaker: &crate::Breaker, permit: &mut super::Permit) {
        let failed = self.failure.is_retryable();
        // A transient error that the filters reject says nothing of the service, either way.
        let counts = (failed || self.failure.is_an_answer()) && !self.failure.is_postponed();
        let ticket = permit.ticket.take().filter(|_| counts);
        if ticket.is_some_and(|ticket| breaker.record(ticket, failed, self.rules)) {
            self.stop(StopReason::CircuitOpen);
        }
    }

    /// The throttle hears of a refusal whatever the filters say of it.
    #[cfg(feature = "std")]
    pub fn throttle(&mut self, throttle: &crate::Throttle, permit: &mut super::Permit) {
        if self.failure.classes.contains(crate::Class::Throttled) {
            let hold = self.failure.hint.and_then(crate::classify::hint::Hint::wait);
            let hold = hold.map(|wait| wait.min(self.rules.max_retry_after));
            throttle.refused(&permit.turn, hold, self.rules.clock);
        } else if self.failure.is_an_answer() {
            throttle.accepted(self.rules.clock);
        }
    }

    /// The next admission will end a cancelled call, so its retry is neither prepared nor announced.
    pub fn cancel(&mut self, is_cancelled: bool) {
        if is_cancelled {
            (self.verdict, self.next) = (Ok(Duration::ZERO), Phase::Done);
        }
    }

    /// The repair took time, so the deadline is checked again.
    pub fn repaired(&mut self, succeeded: bool) {
        if !succeeded {
            self.stop(StopReason::Stopped);
        }
        let elapsed = self.call.timing.elapsed(self.rules);
        self.verdict = self.verdict.and_then(|wait| self.rules.within_deadline(wait, elapsed));
    }

    pub fn report(&self, error: Text<'_>) {
        let Self { rules, number: attempt, verdict, failure, .. } = *self;
        let is_beside_another = failure.sequel == Sequel::OtherAttempt;
        report::failed(
            rules,
            &Report { attempt, verdict, classes: failure.classes, error, is_beside_another },
        );
    }

    pub fn retry_event<'e, E>(&self, error: Option<&'e E>) -> RetryEvent<'e, E> {
        let progress = self.call.progress();
        RetryEvent {
            error,
            attempt: self.number,
            since_first_failure: self.call.timing.since_first_failure(self.rules),
            tries_left: progress.limit(self.rules).map(|n| n.saturating_sub(progress.failures)),
            wait: self.verdict.unwrap_or_default(),
        }
    }

    fn step(&mut self) {
        let mut progress = self.call.progress();
        let elapsed = self.call.timing.elapsed(self.rules);
        self.verdict = progress.step(self.rules, &self.failure, elapsed);
        self.call.memory = M::store(progress);
    }

    /// The first reason to stop is the one that is reported. An attempt that has started may finish.
    fn stop(&mut self, reason: StopReason) {
        if self.failure.sequel != Sequel::OtherAttempt {
            self.verdict = self.verdict.and(Err(reason));
        }
    }
}
