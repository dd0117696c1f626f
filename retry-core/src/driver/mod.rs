//! The one run-time driver of the engine. Closures, the layer, the middleware, streams and `Retries`
//! all go through it, and add only how an attempt starts.
//!
//! [`Driver`] turns an abort into an error, classifies, runs the hooks and reports. `future` is the async
//! loop around it, and `options` the methods that configure it.

pub(crate) mod errors;
pub(crate) mod future;
pub(crate) mod hooks;
pub(crate) mod options;
pub(crate) mod protocol;
pub(crate) mod setup;
pub(crate) mod wait;

use core::marker::PhantomData;
use core::ops::ControlFlow;
use core::time::Duration;

use errors::KeepsError;
use hooks::{Hook, Hooks};
use setup::Settings;

use crate::decision::{Admitted, Verdict};
use crate::engine::{Call, Failure, Permit, Question, Scope};
use crate::panics::Payload;
use crate::rules::Rules;
#[cfg(feature = "std")]
use crate::text::LabelTexts;
use crate::text::Text;
use crate::{Aborted, Attempt, Classification, Decision, StopReason};

/// The result of a call that is over, or the wait before its next attempt.
pub(crate) type Next<T, E> = ControlFlow<Result<T, E>, Duration>;

/// Drives one call, whose attempts take a request `Q` and return a `Result<T, E>`.
///
/// `S` holds its rules, guards and hooks, and `M` keeps the latest error for an `aborted` hook.
pub struct Driver<S, T, E, Q = (), M = ()> {
    pub(crate) setup: S,
    pub(crate) call: Call,
    pub(crate) previous: M,
    /// Boxed to keep every future small, as few calls ever compute a label.
    #[cfg(feature = "std")]
    label: Option<std::boxed::Box<LabelTexts>>,
    /// The `cancel_on` future has completed.
    pub(crate) is_cancelled: bool,
    types: PhantomData<fn(&T, &E, &Q)>,
}

impl<S, T, E, Q, M: Default> Driver<S, T, E, Q, M> {
    /// The call's clock starts at [`restart`](Self::restart).
    #[inline]
    pub(crate) fn new(setup: S) -> Self {
        Self {
            setup,
            call: Call::UNSTARTED,
            previous: M::default(),
            #[cfg(feature = "std")]
            label: None,
            is_cancelled: false,
            types: PhantomData,
        }
    }
}

/// Builds a `Scope`. It is a macro so that it borrows single fields, and `call` can still be
/// borrowed mutably.
macro_rules! scope {
    ($driver:ident) => {{
        let scope = $driver.setup.scope();
        Scope {
            is_cancelled: scope.is_cancelled || $driver.is_cancelled,
            #[cfg(feature = "std")]
            label: $driver.label.as_deref().map(|label| label as _),
            ..scope
        }
    }};
}

#[cfg_attr(not(feature = "test-util"), path = "unwatched.rs")]
pub(crate) mod watched;

impl<S: Settings, T, E, Q, M> Driver<S, T, E, Q, M> {
    #[inline]
    pub(crate) fn rules(&self) -> &Rules {
        self.setup.rules()
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        scope!(self).is_cancelled
    }

    /// Begins afresh, with all the tries, the first wait and a new deadline.
    #[inline]
    pub(crate) fn restart(&mut self) {
        self.call = Call::start(self.setup.rules());
    }

    #[inline(always)]
    #[expect(clippy::inline_always, reason = "a call that is not inlined builds the whole scope")]
    pub(crate) fn admit(&mut self, permit: &mut Permit) -> Admitted {
        self.call.admit(scope!(self), permit)
    }

    /// The hedge to start while the first attempt is slow, if one is allowed.
    #[cfg(feature = "std")]
    pub(crate) fn hedge(&mut self, permit: &mut Permit) -> Option<Attempt> {
        self.call.hedge(scope!(self), permit)
    }

    #[inline]
    pub(crate) fn attempt(&self) -> Attempt {
        self.call.attempt(self.rules())
    }

    #[inline]
    pub(crate) fn time_limit(&self) -> Option<Duration> {
        self.call.time_limit(self.rules())
    }
}

impl<S: Settings + Hooks<T, E, Q>, T, E, Q, M: KeepsError<E>> Driver<S, T, E, Q, M> {
    #[cold]
    pub(crate) fn error_for(&mut self, aborted: Aborted) -> E {
        let (mut previous, mut error) = (self.previous.take(), None);
        self.setup.run(&mut Hook::Aborted(aborted, &mut previous, &mut error));
        error.expect("each option that can abort requires a way to make the error")
    }

    /// Returns the failure, or `None` for a success. `of_value` is the protocol's classification of
    /// an `Ok` value, such as an HTTP 503.
    #[inline]
    pub(crate) fn examine(
        &mut self,
        outcome: &Result<T, E>,
        mut of_value: Classification,
    ) -> Option<Failure> {
        match outcome {
            Ok(value) => {
                self.setup.run(&mut Hook::ClassifyOk(value, &mut of_value));
                Failure::of_value(of_value).or_else(|| {
                    let mut is_good = true;
                    self.setup.run(&mut Hook::Until(value, &mut is_good));
                    (!is_good).then_some(Failure::PLAIN)
                })
            }
            Err(error) => Some(self.classify(error)),
        }
    }

    #[cold]
    pub(crate) fn classify(&mut self, error: &E) -> Failure {
        let mut classification = None;
        self.setup.run(&mut Hook::Classify(error, &mut classification));
        Failure::of_error(classification.unwrap_or_default())
    }

    /// Computes the label for the call's events, unless it has one already.
    #[cold]
    #[cfg_attr(not(feature = "std"), expect(unused_variables, clippy::unused_self))]
    pub(crate) fn compute_label(&mut self, request: &Q) {
        #[cfg(feature = "std")]
        if self.label.is_none() {
            let mut labels = LabelTexts::default();
            self.setup.run(&mut Hook::Label(request, &mut labels));
            self.label = (labels.label.is_some() || labels.origin.is_some()).then(|| labels.into());
        }
    }

    #[inline]
    pub(crate) fn succeed(&mut self, permit: &mut Permit) {
        self.call.succeed(scope!(self), permit);
        if self.rules().measures_success_time {
            let event = self.call.success_event(self.rules());
            self.setup.run(&mut Hook::OnSuccess(&event));
        }
    }

    /// Runs the hooks that the engine asks for. `of_value` is the text to log when the failure has
    /// no error value.
    #[cold]
    pub(crate) fn fail(
        &mut self,
        mut error: Option<&mut E>,
        failure: Failure,
        of_value: Text<'_>,
        permit: &mut Permit,
    ) -> Verdict {
        let mut failed = self.call.fail(self.setup.rules(), failure);
        // Dropping the permit removes the attempt from the throttle's queue.
        let mut permit = core::mem::take(permit);
        loop {
            let mut text = of_value;
            if let Some(error) = error.as_deref() {
                let mut source = None;
                self.setup.run(&mut Hook::Text(error, &mut text));
                self.setup.run(&mut Hook::Source(error, &mut source));
                text = text.caused_by(source);
            }
            match (
                self.call.ask(&mut failed, scope!(self), &mut permit, text),
                error.as_deref_mut(),
            ) {
                (Question::Filter, Some(error)) => {
                    let mut allows_retry = true;
                    self.setup.run(&mut Hook::When(error, &mut allows_retry));
                    failed.filter(allows_retry);
                }
                (Question::Decide, Some(error)) => {
                    let mut decision = Decision::Retry;
                    let attempt = self.call.failed_attempt(&failed, self.rules());
                    self.setup.run(&mut Hook::Decide(error, attempt, &mut decision));
                    failed.decide(decision);
                }
                (Question::Repair, Some(error)) => {
                    let mut repaired = None;
                    self.setup.run(&mut Hook::BeforeRetry(error, &mut repaired));
                    if let Some(repaired) = repaired {
                        failed.repaired(
                            repaired.map_err(|replacement| *error = replacement) == Ok(true),
                        );
                    }
                }
                (Question::Filter | Question::Decide | Question::Repair, None) => {}
                (Question::OnRetry, error) => {
                    let event = self.call.retry_event(&failed, self.rules(), error.as_deref());
                    self.setup.run(&mut Hook::OnRetry(&event));
                }
                (Question::Done(verdict), _) => return verdict,
            }
        }
    }

    /// Counts a caught panic as a failure, and returns the wait before the next attempt. If the
    /// call gives up, it resumes the panic.
    #[cold]
    pub(crate) fn after_panic(
        &mut self,
        panic: impl Payload,
        failure: Failure,
        permit: &mut Permit,
    ) -> Duration {
        self.fail(None, failure, panic.text(), permit).unwrap_or_else(|reason| {
            let event = self.call.give_up_event(self.rules(), None, reason);
            self.setup.run(&mut Hook::OnGiveUp(&event));
            panic.resume()
        })
    }

    #[cold]
    pub(crate) fn give_up(&mut self, outcome: Result<T, E>, reason: StopReason) -> Result<T, E> {
        let event = self.call.give_up_event(self.rules(), outcome.as_ref().err(), reason);
        self.setup.run(&mut Hook::OnGiveUp(&event));
        let mut outcome = Some(outcome);
        self.setup.run(&mut Hook::Fallback(&mut outcome));
        outcome.expect("a fallback puts its result back")
    }
}

/// For the ways to retry that have no request, and run one attempt at a time.
impl<S: Settings + Hooks<T, E, ()>, T, E, M: KeepsError<E>> Driver<S, T, E, (), M> {
    /// Handles an attempt's result. Returns the call's result, or the wait before the next attempt.
    #[inline]
    pub(crate) fn settle(
        &mut self,
        ran: Result<Result<Result<T, E>, impl Payload>, Aborted>,
        permit: &mut Permit,
    ) -> Next<T, E> {
        let (outcome, aborted) = match ran {
            Ok(Ok(outcome)) => (outcome, None),
            Ok(Err(panic)) => {
                self.compute_label(&());
                return ControlFlow::Continue(self.after_panic(panic, Failure::PLAIN, permit));
            }
            Err(aborted) => match self.after_fault(false) {
                Some(wait) => return ControlFlow::Continue(wait),
                None => (Err(self.error_for(aborted)), Some(aborted)),
            },
        };
        let failure = self.examine(&outcome, Classification::default());
        if let Some(wait) = self.after_fault(failure.is_none()) {
            return ControlFlow::Continue(wait);
        }
        let Some(failure) = failure else {
            self.succeed(permit);
            return ControlFlow::Break(outcome);
        };
        self.after_failure(outcome, failure, aborted, permit)
    }

    #[cold]
    pub(crate) fn after_failure(
        &mut self,
        mut outcome: Result<T, E>,
        failure: Failure,
        aborted: Option<Aborted>,
        permit: &mut Permit,
    ) -> Next<T, E> {
        self.compute_label(&());
        match self.fail(outcome.as_mut().err(), failure.made_from(aborted), Text::None, permit) {
            Ok(wait) => {
                self.previous.keep(outcome.err(), aborted);
                ControlFlow::Continue(wait)
            }
            Err(reason) => ControlFlow::Break(self.give_up(outcome, reason)),
        }
    }
}
