//! Answers the engine's questions for a closure, blocking or async alike.

use core::ops::ControlFlow;
use core::time::Duration;

use super::Settings;
use super::hooks::Hooks;
use crate::Aborted;
use crate::engine::{Call, Failure, Question, Verdict};
use crate::trace::Text;

pub(super) struct Driver<'s, 'a, T, E, H> {
    settings: &'s Settings<'a, T, E>,
    hooks: H,
    call: Call,
    #[cfg(feature = "std")]
    permit: crate::engine::Permit,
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
    pub(super) fn start(settings: &'s Settings<'a, T, E>, hooks: H) -> Self {
        Self {
            settings,
            hooks,
            call: Call::start(&settings.rules),
            #[cfg(feature = "std")]
            permit: crate::engine::Permit::default(),
        }
    }

    pub(super) fn admit(&mut self) -> Result<(), Aborted> {
        let settings = self.settings;
        let mut stage = self.call.admit(&settings.rules);
        while let Some(question) = stage.ask() {
            match question {
                Question::Cancel => stage.cancel(settings.is_cancelled()),
                #[cfg(feature = "std")]
                Question::Breaker => {
                    settings.breaker.into_iter().for_each(|b| stage.breaker(b, &mut self.permit));
                }
                _ => {}
            }
        }
        stage.finish()
    }

    pub(super) fn time_limit(&self) -> Option<Duration> {
        self.call.time_limit(&self.settings.rules, self.settings.timeout)
    }

    /// Breaks with the call's result, or continues with the wait before the next attempt.
    pub(super) fn settle(
        &mut self,
        ran: Result<Result<T, E>, Aborted>,
    ) -> ControlFlow<Result<T, E>, Duration> {
        let aborted = ran.as_ref().err().copied();
        let mut outcome = ran.unwrap_or_else(|aborted| {
            Err(self.settings.from_aborted.expect("set with every option that aborts")(aborted))
        });
        if outcome.as_ref().is_ok_and(|value| self.hooks.accepts(value)) {
            self.succeed();
            return ControlFlow::Break(outcome);
        }
        match self.fail(&mut outcome, aborted) {
            Ok(wait) => ControlFlow::Continue(wait),
            Err(reason) => {
                self.hooks.on_give_up(&self.call.give_up_event(outcome.as_ref().err(), reason));
                ControlFlow::Break(outcome.or_else(|error| self.hooks.fallback(error)))
            }
        }
    }

    fn succeed(&mut self) {
        let settings = self.settings;
        let mut stage = self.call.succeed(&settings.rules);
        while let Some(question) = stage.ask() {
            match question {
                #[cfg(target_has_atomic = "32")]
                Question::Budget => settings.budget.into_iter().for_each(|b| stage.budget(b)),
                #[cfg(feature = "std")]
                Question::Breaker => {
                    settings.breaker.into_iter().for_each(|b| stage.breaker(b, &mut self.permit));
                }
                _ => {}
            }
        }
        stage.finish();
    }

    #[cold]
    fn fail(&mut self, outcome: &mut Result<T, E>, aborted: Option<Aborted>) -> Verdict {
        let Self { settings, hooks, call, .. } = self;
        let failure = outcome.as_ref().err().map_or(Failure::PLAIN, settings.examine);
        let mut stage = call.fail(&settings.rules, failure.made_from(aborted));
        while let Some(question) = stage.ask() {
            match (question, outcome.as_ref().err()) {
                (Question::Filter, Some(error)) => stage.filter(
                    settings.on.is_none_or(|on| on.matches(stage.classes()))
                        && !settings.except.matches(stage.classes())
                        && hooks.retries(error),
                ),
                (Question::Decide, Some(error)) => {
                    stage.decide(hooks.decide(error, stage.attempt()));
                }
                #[cfg(target_has_atomic = "32")]
                (Question::Budget, _) => settings.budget.into_iter().for_each(|b| stage.budget(b)),
                #[cfg(feature = "std")]
                (Question::Breaker, _) => {
                    settings.breaker.into_iter().for_each(|b| stage.breaker(b, &mut self.permit));
                }
                (Question::Cancel, _) => stage.cancel(settings.is_cancelled()),
                (Question::Repair, Some(error)) => {
                    if let Some(repaired) = hooks.before_retry(error) {
                        stage.repaired(repaired.map_err(|error| *outcome = Err(error)).is_ok());
                    }
                }
                (Question::Report, error) => stage.report(error.map_or(Text::None, settings.text)),
                (Question::OnRetry, error) => hooks.on_retry(&stage.retry_event(error)),
                _ => {}
            }
        }
        stage.finish()
    }
}
