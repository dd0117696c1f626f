//! What happens around one attempt of a closure, blocking or async alike.
//!
//! The order is that of the code that `#[retry]` generates; the tests hold the two together.

use core::time::Duration;

use super::Settings;
use super::hooks::Hooks;
#[cfg(feature = "std")]
use crate::guard::breaker;
#[cfg(target_has_atomic = "32")]
use crate::guard::budget;
use crate::step::{Failure, Progress, Verdict};
use crate::time::{Clock, Stopwatch};
use crate::trace::{Text, report_success};
use crate::{Aborted, StopReason};

pub(super) struct Driver<'s, 'a, T, E, H> {
    settings: &'s Settings<'a, T, E>,
    hooks: H,
    progress: Progress,
    watch: Stopwatch,
    #[cfg(feature = "std")]
    clock: Clock,
    #[cfg(feature = "std")]
    ticket: Option<breaker::Ticket>,
}

impl<T, E> Settings<'_, T, E> {
    #[cfg_attr(not(feature = "std"), expect(clippy::unused_self))]
    fn is_cancelled(&self) -> bool {
        #[cfg(feature = "std")]
        if let Some(token) = self.cancel {
            return token.is_cancelled();
        }
        false
    }

    pub(super) async fn cancelled(&self) {
        #[cfg(feature = "std")]
        if let Some(token) = self.cancel {
            return token.cancelled().await;
        }
        core::future::pending::<()>().await;
    }
}

impl<'s, 'a, T, E, H: Hooks<T, E>> Driver<'s, 'a, T, E, H> {
    pub(super) fn start(settings: &'s Settings<'a, T, E>, hooks: H, clock: Clock) -> Self {
        Self {
            settings,
            hooks,
            progress: Progress::START,
            watch: Stopwatch::start(&settings.rules, clock),
            #[cfg(feature = "std")]
            clock,
            #[cfg(feature = "std")]
            ticket: None,
        }
    }

    /// Asks the guards whether an attempt may run.
    pub(super) fn admit(&mut self) -> Result<(), Aborted> {
        if self.settings.is_cancelled() {
            return Err(Aborted::Cancelled);
        }
        #[cfg(feature = "std")]
        if let Some(breaker) = self.settings.breaker {
            self.ticket = Some(breaker::admit(breaker, self.clock)?);
        }
        self.watch.begin_attempt(&self.settings.rules);
        Ok(())
    }

    pub(super) fn time_limit(&self) -> Option<Duration> {
        self.watch.cut_at_deadline(&self.settings.rules, self.settings.timeout)
    }

    /// Returns the call's result, or else the wait before the next attempt.
    pub(super) fn settle(
        &mut self,
        ran: Result<Result<T, E>, Aborted>,
    ) -> Result<Result<T, E>, Duration> {
        let Settings { rules, from_aborted, text, .. } = self.settings;
        let aborted = ran.as_ref().err().copied();
        let mut outcome = ran.unwrap_or_else(|aborted| {
            Err(from_aborted.expect("set along with every option that aborts")(aborted))
        });
        if outcome.as_ref().is_ok_and(|value| self.hooks.accepts(value)) {
            self.succeed();
            return Ok(outcome);
        }

        let mut verdict = self.judge(outcome.as_ref().err(), aborted);
        if verdict.is_ok() && self.settings.is_cancelled() {
            return Err(Duration::ZERO);
        }
        if let (Ok(_), Err(error)) = (verdict, &outcome) {
            verdict = self.hooks.before_retry(error).map_or_else(
                |error| {
                    outcome = Err(error);
                    Err(StopReason::Stopped)
                },
                |()| self.watch.recheck(rules, verdict),
            );
        }

        let error = outcome.as_ref().err();
        self.progress.report(rules, &verdict, error.map_or(Text::None, text));
        match verdict {
            Ok(wait) => {
                self.hooks.on_retry(&self.progress.retry_event(rules, error, wait));
                self.watch.count_wait(wait);
                Err(wait)
            }
            Err(reason) => {
                self.hooks.on_give_up(&self.progress.give_up_event(error, reason));
                Ok(outcome.or_else(|error| self.hooks.fallback(error)))
            }
        }
    }

    fn succeed(&mut self) {
        #[cfg(target_has_atomic = "32")]
        if let Some(budget) = self.settings.budget {
            budget::deposit(budget);
        }
        #[cfg(feature = "std")]
        if let Some(breaker) = self.settings.breaker {
            breaker::record_success(breaker, self.ticket.take());
        }
        report_success(self.progress.failures, &self.settings.rules);
    }

    #[cold]
    fn judge(&mut self, error: Option<&E>, aborted: Option<Aborted>) -> Verdict {
        let Settings { rules, examine, on, except, .. } = self.settings;
        self.watch.reset_if_healthy(rules, &mut self.progress);
        let mut failure = error.map_or(Failure::PLAIN, examine);
        failure.made_from(aborted);
        if let Some(error) = error.filter(|_| failure.is_retryable()) {
            let classes = failure.classes();
            if on.is_none_or(|on| on.matches(classes))
                && !except.matches(classes)
                && self.hooks.retries(error)
            {
                failure.decide(
                    self.hooks.decide(error, self.progress.attempt(rules, self.watch.elapsed())),
                );
            } else {
                failure.reject();
            }
        }

        let verdict = self.progress.step(rules, &failure, self.watch.elapsed());
        #[cfg(target_has_atomic = "32")]
        let verdict = self
            .settings
            .budget
            .map_or(verdict, |budget| budget::withdraw(budget, &failure, verdict));
        #[cfg(feature = "std")]
        let verdict = self.settings.breaker.map_or(verdict, |breaker| {
            breaker::record_failure(breaker, self.ticket.take(), &failure, verdict)
        });
        verdict
    }
}
