//! "Failed with this": wait, or stop. [`Failed::ask`] is the order of it.

use core::time::Duration;

use super::{Call, Failure, Memory, Question, Rules, Timing, Verdict};
use crate::trace::{self, Text};
use crate::{Attempt, Classes, Decision, RetryEvent, StopReason};

#[must_use]
pub struct Failed<'c, M, T> {
    call: &'c mut Call<M, T>,
    rules: &'c Rules,
    failure: Failure,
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
    pub fn fail<'c>(&'c mut self, rules: &'c Rules, failure: Failure) -> Failed<'c, M, T> {
        if self.timing.end_attempt(rules) {
            *self = Self::start(rules);
        }
        let verdict = Ok(Duration::ZERO);
        Failed { call: self, rules, failure, verdict, next: Phase::Filter }
    }
}

impl<M: Memory, T: Timing> Failed<'_, M, T> {
    #[inline(never)]
    pub fn ask(&mut self) -> Option<Question> {
        loop {
            let (is_retryable, will_retry) = (self.failure.is_retryable(), self.verdict.is_ok());
            let (question, next) = match self.next {
                Phase::Filter => (is_retryable.then_some(Question::Filter), Phase::Decide),
                Phase::Decide => (is_retryable.then_some(Question::Decide), Phase::Step),
                Phase::Step => {
                    self.step();
                    (None, Phase::Budget)
                }
                Phase::Budget => (is_retryable.then_some(Question::Budget), Phase::Breaker),
                Phase::Breaker => (Some(Question::Breaker), Phase::Cancel),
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

    pub fn classes(&self) -> Classes {
        self.failure.classes
    }

    /// Whether a guard inside the attempt refused. A job waits that out, whatever its `on` says.
    pub fn is_refusal(&self) -> bool {
        self.failure.is_refusal
    }

    /// Whether it was a refusal, and neither the filters nor `decide` have asked for anything else.
    pub fn waits_for_guard(&self) -> bool {
        self.failure.is_refusal && self.failure.ruling == Ok(Decision::Retry)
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
        let ticket = permit.0.take().filter(|_| failed || self.failure.is_an_answer());
        if ticket.is_some_and(|ticket| breaker.record(ticket, failed)) {
            self.stop(StopReason::CircuitOpen);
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
        trace::failed(self.rules, self.call.progress().failures, &self.verdict, error);
    }

    pub fn retry_event<'e, E>(&self, error: Option<&'e E>) -> RetryEvent<'e, E> {
        let progress = self.call.progress();
        RetryEvent {
            error,
            attempt: progress.failures,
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

    /// The first reason to stop is the one that is reported.
    fn stop(&mut self, reason: StopReason) {
        self.verdict = self.verdict.and(Err(reason));
    }
}
