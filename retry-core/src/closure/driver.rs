//! Answers the engine's questions for a closure, blocking or async alike.

use core::ops::ControlFlow;
use core::pin::Pin;
use core::time::Duration;

use super::Options;
use super::cancel::Cancel;
use super::hooks::Hooks;
use crate::driver::Permit;
use crate::driver::errors::{Aborter, Classifier};
use crate::engine::{Admitted, Call, Failure, Question, Verdict};
use crate::report::Text;
use crate::{Aborted, Attempt};

pub(super) struct Driver<'s, 'a, T, E, H, C, A: Aborter<E>, K> {
    options: &'s mut Options<'a, T, E, H, C, A>,
    pub(super) cancel: Cancel<'s, K>,
    call: Call,
    pub(super) permit: Permit,
    previous: A::Memory,
}

/// The attempt that may be running beside the one that has ended.
pub(super) trait Others {
    fn weigh(&mut self, failure: Failure) -> Failure {
        failure
    }

    fn end(&mut self, _succeeded: Option<&crate::engine::Rules>) {}
}

impl Others for () {}

#[cfg(feature = "std")]
impl<F: Future, D: Future> Others for Pin<&mut crate::hedge::Attempts<F, D>> {
    fn weigh(&mut self, failure: Failure) -> Failure {
        self.as_mut().weigh(failure)
    }

    fn end(&mut self, succeeded: Option<&crate::engine::Rules>) {
        match succeeded {
            Some(rules) => self.as_mut().succeeded(rules),
            None => self.as_mut().abandon(),
        }
    }
}

impl<'s, 'a, T, E, H, C, A, K> Driver<'s, 'a, T, E, H, C, A, K>
where
    H: Hooks<T, E>,
    C: Classifier<E>,
    A: Aborter<E>,
    K: Future,
{
    #[inline]
    pub(super) fn start(
        options: &'s mut Options<'a, T, E, H, C, A>,
        cancel_on: Pin<&'s mut K>,
    ) -> Self {
        Self {
            cancel: Cancel {
                #[cfg(feature = "std")]
                token: options.settings.cancel,
                future: Some(cancel_on),
            },
            call: Call::start(&options.settings.rules),
            options,
            permit: Permit::default(),
            previous: A::Memory::default(),
        }
    }

    #[inline]
    pub(super) fn admit(&mut self) -> Admitted {
        let settings = &self.options.settings;
        settings.guards.admit(
            &mut self.call,
            &settings.rules,
            &mut self.permit,
            self.cancel.is_cancelled(),
        )
    }

    #[cfg(feature = "std")]
    pub(super) fn hedge(&mut self) -> Option<Attempt> {
        let settings = &self.options.settings;
        settings.guards.hedge(
            &mut self.call,
            &settings.rules,
            &mut self.permit,
            self.cancel.is_cancelled(),
        )
    }

    #[inline]
    pub(super) fn attempt(&self) -> Attempt {
        self.call.attempt(&self.options.settings.rules)
    }

    #[inline]
    pub(super) fn time_limit(&self) -> Option<Duration> {
        self.call.time_limit(&self.options.settings.rules)
    }

    /// Breaks with the call's result, or continues with the wait before the next attempt.
    #[inline]
    pub(super) fn settle(
        &mut self,
        ran: Result<Result<T, E>, Aborted>,
        mut others: impl Others,
    ) -> ControlFlow<Result<T, E>, Duration> {
        let Options { settings, hooks, classifier, aborter } = &mut *self.options;
        let aborted = ran.as_ref().err().copied();
        let mut outcome =
            ran.unwrap_or_else(|aborted| Err(aborter.error(aborted, &mut self.previous)));
        let failure = match &outcome {
            Ok(value) => Failure::of_value(hooks.classify_ok(value))
                .or_else(|| (!hooks.accepts(value)).then_some(Failure::PLAIN)),
            Err(error) => Some(classifier.examine(error).made_from(aborted)),
        };
        let Some(failure) = failure else {
            others.end(Some(&settings.rules));
            settings.guards.succeed(&self.call, &settings.rules, &mut self.permit);
            if settings.rules.times_success {
                hooks.on_success(&self.call.success_event(&settings.rules));
            }
            return ControlFlow::Break(outcome);
        };
        match self.fail(&mut outcome, others.weigh(failure)) {
            Ok(wait) => {
                A::keep(&mut self.previous, outcome.err(), aborted);
                ControlFlow::Continue(wait)
            }
            Err(reason) => {
                others.end(None);
                let Options { settings, hooks, .. } = &mut *self.options;
                hooks.on_give_up(&self.call.give_up_event(
                    &settings.rules,
                    outcome.as_ref().err(),
                    reason,
                ));
                ControlFlow::Break(outcome.or_else(|error| hooks.fallback(error)))
            }
        }
    }

    #[cold]
    fn fail(&mut self, outcome: &mut Result<T, E>, failure: Failure) -> Verdict {
        let Self { options: Options { settings, hooks, .. }, cancel, call, .. } = self;
        let mut permit = core::mem::take(&mut self.permit);
        settings.guards.fail(call, &settings.rules, &mut permit, failure, |question, stage| match (
            question,
            outcome.as_ref().err(),
        ) {
            (Question::Filter, Some(error)) => stage.filter(hooks.retries(error)),
            (Question::Decide, Some(error)) => stage.decide(hooks.decide(error, stage.attempt())),
            (Question::Cancel, _) => stage.cancel(cancel.is_cancelled()),
            (Question::Repair, Some(error)) => {
                if let Some(repaired) = hooks.before_retry(error) {
                    stage.repaired(repaired.map_err(|error| *outcome = Err(error)).is_ok());
                }
            }
            (Question::Report, error) => stage.report(error.map_or(Text::None, settings.text)),
            (Question::OnRetry, error) => hooks.on_retry(&stage.retry_event(error)),
            _ => {}
        })
    }
}
