//! The engine's driver for one request to a tower service.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tower::Service;

use super::RetryLayer;
use super::protocol::{Repeat, Treatment};
use crate::engine::{Call, Failure, Permit, Question};
use crate::hedge::Attempts;
use crate::report::{self, Text};
use crate::time::alarm::{Alarm, Limited};
use crate::time::timer::{self, AsyncWait, Timer};
use crate::{Aborted, Class, StopReason};

type Sent<F> = Attempts<Limited<F>, Alarm>;

pin_project! {
    pub(super) struct Driver<S, O, Request>
    where
        S: Service<Request>,
        O: Treatment<Request, S::Response, S::Error>,
    {
        #[pin]
        sent: Sent<S::Future>,
        state: State<S, O, Request, O::Memory>,
    }
}

struct State<S, O, Request, Memory> {
    service: S,
    layer: RetryLayer<O>,
    /// `None` once the last copy has been sent.
    request: Option<Request>,
    repeat: Repeat,
    phase: Phase,
    call: Call,
    permit: Permit,
    previous: Memory,
}

enum Phase {
    /// The service is ready.
    Ready,
    Sent,
    Waiting(Timer),
    /// The wait is over. The timer is the deadline's, once the service has said that it is not ready.
    NotReady(Option<Timer>),
}

impl<S, O, Request> Driver<S, O, Request>
where
    S: Service<Request>,
    O: Treatment<Request, S::Response, S::Error>,
{
    #[inline]
    pub(super) fn new(
        ready_service: S,
        layer: RetryLayer<O>,
        request: Option<Request>,
        repeat: Repeat,
    ) -> Self {
        let state = State {
            service: ready_service,
            repeat,
            request,
            phase: Phase::Ready,
            call: Call::start(&layer.profile.rules),
            layer,
            permit: Permit::default(),
            previous: O::Memory::default(),
        };
        Self { sent: Attempts::default(), state }
    }

    /// Takes over after a first attempt that was made without it. Returns the call's result, if it is over.
    pub(super) fn after_failure(
        self: Pin<&mut Self>,
        outcome: Result<S::Response, O::Error>,
        failure: Failure,
    ) -> Option<Result<S::Response, O::Error>>
    where
        S: Clone,
    {
        let this = self.project();
        this.state.fail(outcome, failure, None, this.sent)
    }
}

impl<S, O, Request> Future for Driver<S, O, Request>
where
    S: Service<Request> + Clone,
    O: Treatment<Request, S::Response, S::Error>,
{
    type Output = Result<S::Response, O::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let (mut sent, state) = (this.sent, this.state);
        loop {
            let ran = match &mut state.phase {
                Phase::Waiting(timer) => {
                    ready!(Pin::new(&mut *timer).poll(cx));
                    state.phase = Phase::NotReady(None);
                    continue;
                }
                Phase::NotReady(deadline) => {
                    let (error, reason) = match state.service.poll_ready(cx) {
                        Poll::Ready(Ok(())) => {
                            state.phase = Phase::Ready;
                            continue;
                        }
                        Poll::Ready(Err(error)) => (O::convert(error), StopReason::NotRetryable),
                        Poll::Pending => {
                            if deadline.is_none() {
                                let left = state.call.attempt(&state.layer.profile.rules).remaining;
                                *deadline = left.map(AsyncWait::timer);
                            }
                            let Some(deadline) = deadline else { return Poll::Pending };
                            ready!(Pin::new(deadline).poll(cx));
                            let error =
                                state.layer.options.aborted(Aborted::TimedOut, &mut state.previous);
                            (error, StopReason::Deadline)
                        }
                    };
                    let ended = state.fail(Err(error), Failure::unsent(reason), None, sent);
                    return Poll::Ready(ended.expect("it is not retryable"));
                }
                Phase::Ready => match state.send(sent.as_mut()) {
                    Ok(()) => continue,
                    Err(refusal) => Err(refusal),
                },
                Phase::Sent => match ready!(sent.as_mut().poll_next(cx)) {
                    Some((ran, permit)) => {
                        state.permit = permit;
                        ran
                    }
                    None => {
                        state.hedge(sent.as_mut(), cx);
                        continue;
                    }
                },
            };
            if let Some(outcome) = state.settle(ran, sent.as_mut()) {
                return Poll::Ready(outcome);
            }
        }
    }
}

impl<S, O, Request> State<S, O, Request, O::Memory>
where
    S: Service<Request> + Clone,
    O: Treatment<Request, S::Response, S::Error>,
{
    #[inline]
    fn send(&mut self, sent: Pin<&mut Sent<S::Future>>) -> Result<(), Aborted> {
        let profile = &*self.layer.profile;
        if let Some(wait) =
            profile.guards().admit(&mut self.call, &profile.rules, &mut self.permit, false)?
        {
            self.release_readiness();
            self.phase = Phase::Waiting(timer::wait(wait));
            return Ok(());
        }
        let may_need_it = self.call.may_retry(&profile.rules);
        let copy = self
            .request
            .as_ref()
            .filter(|_| may_need_it)
            .and_then(|it| self.layer.options.copy(it));
        let request = core::mem::replace(&mut self.request, copy).expect("a retry has a request");
        self.start(sent, request);
        Ok(())
    }

    #[inline]
    fn start(&mut self, sent: Pin<&mut Sent<S::Future>>, request: Request) {
        let alarm = Alarm::new(self.call.time_limit(&self.layer.profile.rules));
        let delay = self.layer.hedge.filter(|_| self.repeat != Repeat::IfItHasNotRun);
        let work = self.service.call(request);
        sent.start(Limited { work, alarm }, core::mem::take(&mut self.permit), Alarm::new(delay));
        self.phase = Phase::Sent;
    }

    /// A service that is not ready has enough to do.
    #[cold]
    fn hedge(&mut self, sent: Pin<&mut Sent<S::Future>>, cx: &mut Context<'_>) {
        let copy = self.request.as_ref().and_then(|request| self.layer.options.copy(request));
        let profile = &*self.layer.profile;
        let copy = copy.filter(|_| {
            matches!(self.service.poll_ready(cx), Poll::Ready(Ok(())))
                && profile
                    .guards()
                    .hedge(&mut self.call, &profile.rules, &mut self.permit, false)
                    .is_some()
        });
        match copy {
            Some(request) => self.start(sent, request),
            None => self.release_readiness(),
        }
    }

    /// Returns the call's result, if it is over.
    #[inline]
    fn settle(
        &mut self,
        ran: Result<Result<S::Response, S::Error>, Aborted>,
        sent: Pin<&mut Sent<S::Future>>,
    ) -> Option<Result<S::Response, O::Error>> {
        let RetryLayer { profile, options, .. } = &mut self.layer;
        let aborted = ran.as_ref().err().copied();
        let outcome = match ran {
            Ok(outcome) => outcome.map_err(O::convert),
            Err(aborted) => Err(options.aborted(aborted, &mut self.previous)),
        };
        let Some(failure) = options.examine(&outcome) else {
            sent.succeeded(&profile.rules);
            profile.guards().succeed(&self.call, &profile.rules, &mut self.permit);
            return Some(outcome);
        };
        self.fail(outcome, failure.made_from(aborted), aborted, sent)
    }

    #[cold]
    fn fail(
        &mut self,
        outcome: Result<S::Response, O::Error>,
        failure: Failure,
        aborted: Option<Aborted>,
        mut sent: Pin<&mut Sent<S::Future>>,
    ) -> Option<Result<S::Response, O::Error>> {
        let (classes, obstacle) = (failure.classes(), self.obstacle(&outcome, &failure));
        let failure = sent.as_mut().weigh(obstacle.map_or(failure, |_| failure.not_repeatable()));
        let (profile, mut permit) = (&*self.layer.profile, core::mem::take(&mut self.permit));
        let verdict = profile.guards().fail(
            &mut self.call,
            &profile.rules,
            &mut permit,
            failure,
            |question, stage| match (question, &outcome) {
                (Question::Filter, _) => {
                    stage.filter(self.repeat == Repeat::AfterAnyFailure || !classes.is_empty());
                }
                (Question::Report, outcome) => {
                    if let Some(why) = obstacle.filter(|_| stage.is_retryable()) {
                        report::cannot_repeat(&profile.rules, why);
                    }
                    stage.report(
                        outcome.as_ref().map_or_else(|error| Text::Display(error), |_| Text::None),
                    );
                }
                _ => {}
            },
        );
        let Ok(wait) = verdict else {
            sent.abandon();
            return Some(outcome);
        };
        O::keep(&mut self.previous, outcome.err(), aborted);
        if !sent.is_running() {
            self.phase = Phase::Waiting(timer::wait(wait));
        }
        None
    }

    /// Why the request cannot be sent again after this failure, though there are tries left.
    fn obstacle(
        &self,
        outcome: &Result<S::Response, O::Error>,
        failure: &Failure,
    ) -> Option<&'static str> {
        let rules = &self.layer.profile.rules;
        let Some(request) = &self.request else {
            return self.call.may_retry(rules).then_some("its body cannot be copied");
        };
        let has = |class| failure.classes().contains(class);
        // A peer that cuts a stream to slow us down may have begun the request.
        let was_turned_away = (has(Class::Connect)
            || has(Class::Throttled) && !has(Class::Disconnected))
            && !outcome
                .as_ref()
                .is_ok_and(|response| self.layer.options.has_run(request, response));
        (self.repeat == Repeat::IfItHasNotRun && !was_turned_away)
            .then_some("it may have run, and is not idempotent")
    }

    /// A service may keep a place for the request that it has said it is ready for.
    fn release_readiness(&mut self) {
        self.service = self.service.clone();
    }
}
