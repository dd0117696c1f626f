//! Turns the tries, the back-off, the hint and the deadline into a wait or a reason to stop.

use core::num::NonZeroU32;
use core::time::Duration;

use super::Failure;
use super::hinted_wait::hinted_wait;
use crate::classify::hint::Hint;
use crate::decision::Verdict;
use crate::rules::Rules;
use crate::time::nanos;
use crate::{Decision, StopReason};

/// A call's counters. They are four integers, so that a queue can store them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Attempts that have failed.
    pub failures: u32,
    /// Attempts that used up no try: postponed, before a reset, or a hedge that is still running.
    pub uncounted: u32,
    /// The number of tries, once `Last`, `Extend` or `last_try` has changed the policy's.
    pub changed_limit: Option<NonZeroU32>,
    /// The back-off's last wait in nanoseconds, which `decorrelated` builds on.
    pub previous_wait: u64,
}

/// The part of its [`Progress`] that a call keeps.
pub trait Memory: Copy {
    fn store(progress: Progress) -> Self;
    fn load(self) -> Progress;
}

impl Memory for Progress {
    #[inline]
    fn store(progress: Progress) -> Self {
        progress
    }

    #[inline]
    fn load(self) -> Progress {
        self
    }
}

/// A call without `decide`, `reset_after`, `hedge` or `decorrelated` needs to keep only its count
/// of failures.
impl Memory for u32 {
    #[inline]
    fn store(progress: Progress) -> Self {
        progress.failures
    }

    #[inline]
    fn load(self) -> Progress {
        Progress { failures: self, ..Progress::START }
    }
}

impl Progress {
    pub const START: Self =
        Self { failures: 0, uncounted: 0, changed_limit: None, previous_wait: 0 };

    #[inline]
    pub(super) fn limit(&self, rules: &Rules) -> Option<u32> {
        self.changed_limit.map(NonZeroU32::get).or(rules.limit())
    }

    #[inline]
    pub(super) fn is_last(&self, rules: &Rules) -> bool {
        self.limit(rules).is_some_and(|limit| self.failures >= limit - 1)
    }

    /// The number of attempts before the one that is running or about to run.
    #[inline]
    pub(super) fn earlier_attempts(&self) -> u32 {
        self.failures.saturating_add(self.uncounted)
    }

    /// The progress after a reset: all tries are available again, and the back-off starts from its
    /// first wait.
    pub(super) fn restarted(&self) -> Self {
        Self { uncounted: self.earlier_attempts(), ..Self::START }
    }

    /// Counts a failure and decides what follows, `elapsed` after the call began.
    pub(super) fn step(&mut self, rules: &Rules, failure: &Failure, elapsed: Duration) -> Verdict {
        let was_last_try = self.changed_limit.is_some()
            && self.is_last(rules)
            && rules.until_last_try(elapsed) == Some(Duration::ZERO);
        let counter = if failure.is_postponed() { &mut self.uncounted } else { &mut self.failures };
        *counter = counter.saturating_add(failure.ran.into());
        // The hedge was counted when it started.
        self.uncounted = self.uncounted.saturating_sub(failure.other_attempt_is_running.into());
        let decision = failure.ruling?;
        if decision == Decision::Reset {
            *self = self.restarted();
        }
        self.change_limit(rules, decision);
        if failure.other_attempt_is_running {
            return Ok(Duration::ZERO);
        }
        if was_last_try {
            return Err(StopReason::Deadline);
        }
        if self.limit(rules).is_some_and(|limit| self.failures >= limit) {
            return Err(StopReason::Exhausted);
        }
        if failure.obstacle.is_some() {
            return Err(StopReason::NotRetryable);
        }

        let least = Duration::from_nanos(match decision {
            Decision::Postpone(wait) => nanos(wait),
            _ => {
                self.previous_wait = rules.backoff.wait(self.failures.max(1), self.previous_wait);
                self.previous_wait
            }
        });
        let wait = match (decision, failure.hint) {
            (Decision::RetryAfter(wait), _) => Duration::from_nanos(nanos(wait)),
            (_, Some(hint)) => least.max(hinted_wait(rules, hint, elapsed)?),
            (_, None) => least,
        };
        self.fit_to_deadline(rules, wait, failure, elapsed)
    }

    /// Shortens `wait` for a last attempt if `last_try` calls for that, and checks it against the deadline.
    pub(super) fn fit_to_deadline(
        &mut self,
        rules: &Rules,
        mut wait: Duration,
        failure: &Failure,
        elapsed: Duration,
    ) -> Verdict {
        if let Some(room) = rules.until_last_try(elapsed).filter(|room| wait >= *room) {
            let least = match failure.hint {
                // Never shorten a `RetryAfter`: `decide` may have taken it from a server's hint.
                _ if matches!(failure.ruling, Ok(Decision::RetryAfter(_))) => wait,
                Some(Hint::Wait(hint)) => hint.min(rules.longest_hint()),
                Some(Hint::Advice(hint)) if Some(hint) < rules.remaining(elapsed) => hint,
                _ => Duration::ZERO,
            };
            wait = wait.min(least).max(room);
            self.change_limit(rules, Decision::Last);
        }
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
