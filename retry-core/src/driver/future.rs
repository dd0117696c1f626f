//! The async loop around the driver, for closures, the layer and the middleware.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};
use core::time::Duration;

use pin_project_lite::pin_project;

use super::Driver;
use super::errors::KeepsError;
use super::hooks::{Hook, Hooks};
use super::protocol::Protocol;
use super::setup::Settings;
use super::wait::{OptionalFuture, Wait, has_ended};
use super::watched::{Injection, Watch, Watched};
use crate::attempts::Attempts;
use crate::decision::Obstacle;
use crate::engine::{Failure, Permit};
use crate::panics::Payload;
use crate::sleep::alarm::Limited;
use crate::text::Text;
use crate::{Aborted, Attempt, Classification, StopReason};

/// How an attempt starts, which is all that differs between closures, the layer and the middleware.
pub trait Source {
    /// Whether its events name the server of a request.
    #[cfg(feature = "std")]
    const HAS_ORIGIN: bool = false;

    type Request;
    type Value;
    type Error;
    /// `Infallible`, unless panics are caught.
    type Panic: Payload;
    type Future: Future;
    type Sleep: Future<Output = ()>;
    /// Ends when an attempt is slow enough to hedge.
    type Delay: Future;
    type Protocol: Protocol<Self::Value>;

    fn protocol(&mut self) -> &mut Self::Protocol;

    fn start(&mut self, request: Self::Request, attempt: impl FnOnce() -> Attempt) -> Self::Future;

    fn finish(
        &mut self,
        output: <Self::Future as Future>::Output,
    ) -> Result<Outcome<Self>, Self::Panic>;

    fn sleep(&mut self, wait: Duration) -> Self::Sleep;

    fn hedge_delay(&mut self) -> Self::Delay;

    #[cfg(feature = "test-util")]
    fn has_hedge(&self) -> bool;

    /// Whether another attempt can start. It is not called before the first attempt.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    /// Called when `poll_ready` succeeded but no attempt starts, so that the source can release the
    /// capacity that it reserved.
    fn release_readiness(&mut self) {}
}

pub type Outcome<S> = Result<<S as Source>::Value, <S as Source>::Error>;

type Running<S> = Attempts<
    Limited<Watched<<S as Source>::Future>, OptionalFuture<<S as Source>::Sleep>>,
    <S as Source>::Delay,
>;

pin_project! {
    /// A call in progress. `O` is the driver's setup, `M` stores the latest error if a hook needs
    /// it, and `K` is the future of `cancel_on`.
    #[must_use = "a future does nothing until it is polled"]
    pub struct RetryFuture<S: Source, O, M, K = core::future::Pending<()>> {
        #[pin]
        phase: Phase<S>,
        // `None` once that future has completed.
        #[pin]
        cancel_on: Option<K>,
        state: State<S, O, M>,
    }
}

pin_project! {
    #[project = Projected]
    enum Phase<S: Source> {
        New,
        Running { #[pin] attempts: Running<S> },
        Refused { aborted: Aborted },
        // A test makes the attempt fail.
        Injected { injection: Injection },
        Waiting { #[pin] wait: Wait<S::Sleep> },
        // The wait is over, and the source has until the deadline to get ready.
        NotReady { #[pin] deadline: Option<Wait<S::Sleep>> },
        Ended,
    }
}

struct State<S: Source, O, M> {
    source: S,
    driver: Driver<O, S::Value, S::Error, S::Request, M>,
    permit: Permit,
    /// `None` once a request that cannot be copied has been sent.
    request: Option<S::Request>,
}

impl<S: Source, O, M: Default, K> RetryFuture<S, O, M, K> {
    /// The call begins at the first poll.
    #[inline]
    pub(crate) fn new(source: S, setup: O, request: S::Request, cancel_on: K) -> Self {
        let state = State::new(source, setup, request);
        Self { phase: Phase::New, cancel_on: Some(cancel_on), state }
    }
}

#[cfg(feature = "tower-05")]
impl<S: Source, O, M> RetryFuture<S, O, M>
where
    O: Settings + Hooks<S::Value, S::Error, S::Request>,
    M: KeepsError<S::Error>,
{
    /// The call begins now, as a tower service's does.
    #[inline]
    pub(crate) fn started(source: S, setup: O, request: S::Request) -> Self {
        let mut state = State::new(source, setup, request);
        state.driver.restart();
        Self { phase: state.admit(), cancel_on: Some(core::future::pending()), state }
    }
}

impl<S: Source, O, M, K: Future> Future for RetryFuture<S, O, M, K>
where
    O: Settings + Hooks<S::Value, S::Error, S::Request>,
    M: KeepsError<S::Error>,
{
    type Output = Outcome<S>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Outcome<S>> {
        let this = self.project();
        let (mut phase, mut cancel_on, state) = (this.phase, this.cancel_on, this.state);
        loop {
            state.driver.is_cancelled = has_ended(cancel_on.as_mut(), cx);
            let next = match phase.as_mut().project() {
                Projected::New => {
                    state.driver.restart();
                    state.enter(phase.as_mut());
                    continue;
                }
                Projected::Running { mut attempts } => {
                    let Some(ran) = ready!(attempts.as_mut().poll_next(&mut state.permit, cx))
                    else {
                        #[cfg(feature = "std")]
                        state.hedge(attempts, cx);
                        continue;
                    };
                    // The attempt itself may have cancelled the call.
                    state.driver.is_cancelled = has_ended(cancel_on.as_mut(), cx);
                    state.settle(ran, attempts)
                }
                Projected::Refused { aborted } => {
                    let error = state.driver.error_for(*aborted);
                    state.fail(Err(error), Failure::PLAIN, Some(*aborted), None)
                }
                Projected::Injected { injection } => {
                    let error = state.driver.injected(*injection);
                    let failure = state.driver.classify(&error);
                    state.fail(Err(error), failure, None, None)
                }
                Projected::Waiting { wait } => {
                    state.source.protocol().poll_idle(cx);
                    if !state.driver.is_cancelled {
                        ready!(wait.poll(cx));
                    }
                    state.source.protocol().end_wait();
                    phase.set(Phase::NotReady { deadline: None });
                    continue;
                }
                Projected::NotReady { deadline } => match ready!(state.poll_ready(deadline, cx)) {
                    Ok(()) => {
                        state.enter(phase.as_mut());
                        continue;
                    }
                    Err((error, reason)) => {
                        state.fail(Err(error), Failure::unsent(reason), None, None)
                    }
                },
                Projected::Ended => panic!("a retry's future was polled after it had ended"),
            };
            match next {
                Next::End(outcome) => {
                    phase.set(Phase::Ended);
                    return Poll::Ready(outcome);
                }
                Next::Wait(wait) => phase.set(state.wait(wait)),
                Next::OtherAttempt => {}
            }
        }
    }
}

enum Next<S: Source> {
    End(Outcome<S>),
    Wait(Duration),
    OtherAttempt,
}

impl<S: Source, O, M: Default> State<S, O, M> {
    #[inline]
    fn new(source: S, setup: O, request: S::Request) -> Self {
        Self { source, driver: Driver::new(setup), permit: Permit::new(), request: Some(request) }
    }
}

impl<S: Source, O, M> State<S, O, M>
where
    O: Settings + Hooks<S::Value, S::Error, S::Request>,
    M: KeepsError<S::Error>,
{
    /// Asks the guards, once the source is ready.
    #[inline(always)]
    #[expect(
        clippy::inline_always,
        reason = "a phase is large, and is built in place only if inlined"
    )]
    fn admit(&mut self) -> Phase<S> {
        match self.driver.admit(&mut self.permit) {
            Ok(None) => {
                let copy = self.copy();
                if copy.is_none() {
                    self.compute_label();
                }
                let request = core::mem::replace(&mut self.request, copy);
                let watch = self.watch(false);
                if let Some(injection) = watch.injection() {
                    self.source.release_readiness();
                    return Phase::Injected { injection };
                }
                let request = request.expect("a request that was not copied is not retried");
                #[cfg(feature = "test-util")]
                let watch = watch.with_hedge(
                    &self.driver.call,
                    self.driver.rules(),
                    self.source.has_hedge(),
                );
                let attempt = self.start(request, None, watch);
                Phase::Running { attempts: Attempts::one(attempt, self.source.hedge_delay()) }
            }
            Ok(Some(wait)) => {
                self.source.release_readiness();
                self.wait(wait)
            }
            Err(aborted) => Phase::Refused { aborted },
        }
    }

    #[inline(never)]
    fn enter(&mut self, mut phase: Pin<&mut Phase<S>>) {
        phase.set(self.admit());
    }

    #[inline]
    fn copy(&mut self) -> Option<S::Request> {
        let mut copy = None;
        self.driver.setup.run(&mut Hook::Copy(self.request.as_ref()?, &mut copy));
        copy
    }

    #[inline]
    fn start(
        &mut self,
        request: S::Request,
        hedge: Option<Attempt>,
        watch: Watch,
    ) -> Limited<Watched<S::Future>, OptionalFuture<S::Sleep>> {
        let alarm = self.driver.time_limit().map(|limit| self.source.sleep(limit));
        let work = self.source.start(request, || hedge.unwrap_or_else(|| self.driver.attempt()));
        Limited { work: watch.around(work), alarm: OptionalFuture { future: alarm } }
    }

    #[inline]
    fn watch(&mut self, is_hedge: bool) -> Watch {
        let no_copy = self.request.is_none().then_some(Obstacle::NoCopy);
        self.driver.watch(no_copy.or(self.source.protocol().obstacle_after_timeout()), is_hedge)
    }

    /// Retries as after a timeout, when `explore` has cut an attempt short or dropped its result.
    fn retry_after_fault(&mut self, wait: Duration, attempts: Pin<&mut Running<S>>) -> Next<S> {
        attempts.abandon();
        self.source.protocol().restrict(Failure::PLAIN.made_from(Some(Aborted::TimedOut)));
        Next::Wait(wait)
    }

    /// Starts a hedge, unless the source is not ready: a busy service should get no extra load.
    #[cfg(feature = "std")]
    #[cold]
    fn hedge(&mut self, attempts: Pin<&mut Running<S>>, cx: &mut Context<'_>) {
        let Some(copy) = self.copy() else { return };
        self.compute_label();
        let mut permit = Permit::new();
        let is_ready = matches!(self.source.poll_ready(cx), Poll::Ready(Ok(())));
        match is_ready.then(|| self.driver.hedge(&mut permit)).flatten() {
            Some(attempt) => {
                let watch = self.watch(true);
                let attempt = self.start(copy, Some(attempt), watch);
                attempts.add_hedge(attempt, [&mut self.permit, &mut permit]);
            }
            None => self.source.release_readiness(),
        }
    }

    #[inline]
    fn settle(
        &mut self,
        ran: Result<<S::Future as Future>::Output, Aborted>,
        attempts: Pin<&mut Running<S>>,
    ) -> Next<S> {
        let (outcome, aborted) = match ran.map(|output| self.source.finish(output)) {
            Ok(Ok(outcome)) => (outcome, None),
            Ok(Err(panic)) => {
                self.compute_label();
                let failure = attempts.merge_with_other_attempt(Failure::PLAIN);
                let wait = self.driver.after_panic(panic, failure, &mut self.permit);
                return if failure.other_attempt_is_running {
                    Next::OtherAttempt
                } else {
                    Next::Wait(wait)
                };
            }
            Err(aborted) => match self.driver.after_fault(false) {
                Some(wait) => return self.retry_after_fault(wait, attempts),
                None => (Err(self.driver.error_for(aborted)), Some(aborted)),
            },
        };
        let mut classes = Classification::default();
        if let Ok(value) = &outcome {
            #[cfg(feature = "std")]
            if attempts.is_running() && self.source.protocol().is_conflict(value) {
                self.driver.call.count_hedge_conflict();
                return Next::OtherAttempt;
            }
            classes = self.source.protocol().classify(value);
        }
        let failure = self.driver.examine(&outcome, classes);
        if let Some(wait) = self.driver.after_fault(failure.is_none()) {
            return self.retry_after_fault(wait, attempts);
        }
        let Some(failure) = failure else {
            #[cfg(feature = "std")]
            if S::HAS_ORIGIN && self.permit.is_probe() {
                self.compute_label();
            }
            attempts.succeeded(self.driver.rules());
            self.driver.succeed(&mut self.permit);
            return Next::End(outcome);
        };
        self.fail(outcome, failure, aborted, Some(attempts))
    }

    /// `attempts` is `None` if no attempt was made.
    #[cold]
    #[inline(never)]
    fn fail(
        &mut self,
        mut outcome: Outcome<S>,
        failure: Failure,
        aborted: Option<Aborted>,
        mut attempts: Option<Pin<&mut Running<S>>>,
    ) -> Next<S> {
        self.compute_label();
        let mut failure = self.source.protocol().restrict(failure.made_from(aborted));
        if let (Ok(value), None) = (&outcome, failure.hint) {
            failure.hint = self.source.protocol().hint(value);
        }
        if self.request.is_none() {
            failure.obstacle = Some(Obstacle::NoCopy);
        }
        if let Some(attempts) = &mut attempts {
            failure = attempts.as_mut().merge_with_other_attempt(failure);
        }
        let description =
            outcome.as_ref().ok().and_then(|value| self.source.protocol().describe(value));
        let text = description.as_ref().map_or(Text::None, |text| Text::Display(text));
        match self.driver.fail(outcome.as_mut().err(), failure, text, &mut self.permit) {
            Ok(wait) => {
                if let (Some(request), false) = (&mut self.request, self.driver.is_cancelled()) {
                    self.driver.setup.run(&mut Hook::Amend(request, &outcome));
                }
                let error = outcome.map(|value| self.source.protocol().discard(value)).err();
                self.driver.previous.keep(error, aborted);
                if failure.other_attempt_is_running { Next::OtherAttempt } else { Next::Wait(wait) }
            }
            Err(reason) => {
                attempts.into_iter().for_each(Attempts::abandon);
                Next::End(self.driver.give_up(outcome, reason))
            }
        }
    }

    fn compute_label(&mut self) {
        self.request.iter().for_each(|request| self.driver.compute_label(request));
    }

    fn wait(&mut self, wait: Duration) -> Phase<S> {
        Phase::Waiting { wait: Wait::new(wait, |it| self.source.sleep(it), &self.driver.setup) }
    }

    /// Waits until the source is ready, or until a cancel, which the next `admit` reports. An error
    /// ends the call.
    fn poll_ready(
        &mut self,
        mut deadline: Pin<&mut Option<Wait<S::Sleep>>>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), (S::Error, StopReason)>> {
        if self.driver.is_cancelled() {
            return Poll::Ready(Ok(()));
        }
        if let Poll::Ready(readiness) = self.source.poll_ready(cx) {
            return Poll::Ready(readiness.map_err(|error| (error, StopReason::NotRetryable)));
        }
        if deadline.is_none() {
            let sleep = self.driver.attempt().remaining.map(|left| self.source.sleep(left));
            deadline.set(Some(Wait::until(sleep, &self.driver.setup)));
        }
        ready!(deadline.as_pin_mut().map_or(Poll::Pending, |deadline| deadline.poll(cx)));
        Poll::Ready(if self.driver.is_cancelled() {
            Ok(())
        } else {
            Err((self.driver.error_for(Aborted::TimedOut), StopReason::Deadline))
        })
    }
}

impl<S: Source, O, M, K> fmt::Debug for RetryFuture<S, O, M, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryFuture").finish_non_exhaustive()
    }
}
