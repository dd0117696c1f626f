//! What a timeout or a lost connection would do to a call, for a test that is about to drop an attempt's result.

use core::time::Duration;

use super::{Call, Failure, Memory, Scope, Timing};
use crate::{Class, Classes, StopReason};

impl<M: Memory, T: Timing + Copy> Call<M, T> {
    /// The number of attempts before the one that is running or about to run.
    pub(crate) fn attempts_so_far(&self) -> u32 {
        self.progress().earlier_attempts()
    }

    /// Simulates a failure with the first of `classes` that the call retries, and returns the
    /// resulting call and its wait. It runs no hook and changes no guard.
    pub(crate) fn after_fault(
        &self,
        scope: Scope<'_>,
        classes: &[Class],
    ) -> Result<(Self, Duration), StopReason> {
        let mut verdicts = classes.iter().map(|class| self.after_failure(scope, *class));
        let is_retried = |verdict: &Result<_, _>| !matches!(verdict, Err(StopReason::NotRetryable));
        verdicts.find(is_retried).unwrap_or(Err(StopReason::NotRetryable))
    }

    fn after_failure(
        &self,
        scope: Scope<'_>,
        class: Class,
    ) -> Result<(Self, Duration), StopReason> {
        let Scope { rules, guards, is_cancelled, .. } = scope;
        let mut classes = Classes::from(class);
        // If `on` or `except` names `Io`, the real failure would be an `io::Error`, which has that
        // class too.
        if rules.on.into_iter().chain([rules.except]).any(|it| it.matches(Class::Io.into())) {
            classes |= Class::Io;
        }
        let mut call = *self;
        let failed = call.fail(rules, Failure::of_error(classes.into()));
        let mut progress = call.progress();
        let wait = progress.step(rules, &failed.failure, call.timing.elapsed(rules))?;
        if guards.budget.is_some_and(|budget| !budget.would_allow_retry()) {
            return Err(StopReason::Budget);
        }
        if is_cancelled {
            return Err(StopReason::Cancelled);
        }
        call.memory = M::store(progress);
        call.timing.count_wait(wait);
        Ok((call, wait))
    }
}
