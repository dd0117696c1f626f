//! Runs an attempt and its hedge concurrently, inside the caller's future. Generated code and the
//! run-time driver both hedge through this.

use core::pin::Pin;
use core::task::{Context, Poll};
#[cfg(feature = "std")]
use std::boxed::Box;

use pin_project_lite::pin_project;

#[cfg(feature = "std")]
use crate::classify::hint::Hint;
use crate::engine::{Failure, Permit};
use crate::rules::Rules;
#[cfg(feature = "std")]
use crate::time::{Clock, Moment};

pin_project! {
    pub struct Attempts<F, D> {
        #[pin]
        first: Option<F>,
        // Ends when the first attempt has run for the hedge's delay.
        #[pin]
        delay: Option<D>,
        // Boxed, since few calls ever have one.
        hedge: Option<BoxedHedge<F>>,
    }
}

#[cfg(feature = "std")]
type BoxedHedge<F> = Box<Hedge<F>>;
#[cfg(not(feature = "std"))]
type BoxedHedge<F> = core::marker::PhantomData<fn() -> F>;

#[cfg(feature = "std")]
struct Hedge<F> {
    attempt: Option<Pin<Box<F>>>,
    /// The permits of the first attempt and of the hedge, in that order.
    permits: [Permit; 2],
    ended_last: bool,
    /// The hint of the attempt that failed first, and the time of that failure.
    hint: Option<(Hint, Moment)>,
}

impl<F: Future, D: Future> Attempts<F, D> {
    /// No attempt is running.
    #[cfg(feature = "std")]
    #[inline]
    pub const fn none() -> Self {
        Self { first: None, delay: None, hedge: None }
    }

    /// One running attempt. The driver keeps its permit until a hedge is added.
    #[inline]
    pub const fn one(attempt: F, delay: D) -> Self {
        Self { first: Some(attempt), delay: Some(delay), hedge: None }
    }

    #[cfg(feature = "std")]
    #[inline]
    pub fn is_running(&self) -> bool {
        self.first.is_some() || self.hedge.as_ref().is_some_and(|hedge| hedge.attempt.is_some())
    }

    /// The output of the next attempt to end, whose permit is then in `permit`. `None` means that
    /// the first attempt has run for the hedge's delay. It is returned at most once, because a
    /// hedge is not hedged itself, and a hedge that replaced a failed attempt would be a retry with
    /// no back-off.
    #[inline]
    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    pub fn poll_next(
        self: Pin<&mut Self>,
        permit: &mut Permit,
        cx: &mut Context<'_>,
    ) -> Poll<Option<F::Output>> {
        let mut this = self.project();
        if let Some(Poll::Ready(output)) = this.first.as_mut().as_pin_mut().map(|it| it.poll(cx)) {
            this.first.set(None);
            #[cfg(feature = "std")]
            if let Some(hedge) = this.hedge {
                (*permit, hedge.ended_last) = (core::mem::take(&mut hedge.permits[0]), false);
            }
            return Poll::Ready(Some(output));
        }
        #[cfg(feature = "std")]
        if let Some(hedge) = this.hedge {
            if let Some(Poll::Ready(output)) = hedge.attempt.as_mut().map(|it| it.as_mut().poll(cx))
            {
                hedge.attempt = None;
                (*permit, hedge.ended_last) = (core::mem::take(&mut hedge.permits[1]), true);
                return Poll::Ready(Some(output));
            }
        }
        #[cfg(feature = "test-util")]
        if crate::recording::state::take_hedge() && this.delay.is_some() {
            this.delay.set(None);
            return Poll::Ready(None);
        }
        if this.delay.as_mut().as_pin_mut().is_some_and(|delay| delay.poll(cx).is_ready()) {
            this.delay.set(None);
            return Poll::Ready(None);
        }
        Poll::Pending
    }

    /// Records in `failure` whether the other attempt is still running, and what remains of its
    /// hint if it has failed.
    #[cold]
    #[cfg_attr(not(feature = "std"), expect(unused_mut, clippy::unused_self))]
    pub fn merge_with_other_attempt(self: Pin<&mut Self>, mut failure: Failure) -> Failure {
        #[cfg(feature = "std")]
        {
            failure.other_attempt_is_running = self.is_running();
            if let Some(hedge) = self.project().hedge {
                let now = Clock::Async.now();
                let left = hedge.hint.map(|(hint, given_at)| hint.after(now.since(given_at)));
                let left = left.filter(|hint| !hint.duration().is_zero());
                failure.hint = Hint::longer(failure.hint, left);
                hedge.hint = failure.hint.map(|hint| (hint, now));
            }
        }
        failure
    }

    /// Drops the attempt that is still running. No guard counts it as a success or a failure.
    #[inline]
    pub fn abandon(self: Pin<&mut Self>) {
        let mut this = self.project();
        this.first.set(None);
        this.delay.set(None);
        *this.hedge = None;
    }

    #[inline]
    #[cfg_attr(not(feature = "std"), expect(unused_variables, clippy::unused_self))]
    pub fn succeeded(self: Pin<&mut Self>, rules: &Rules) {
        #[cfg(feature = "std")]
        if let Some(hedge) = &self.hedge {
            if hedge.ended_last {
                crate::report::hedge_won(rules);
            }
            self.abandon();
        }
    }
}

#[cfg(feature = "std")]
impl<F: Future, D: Future> Attempts<F, D> {
    /// Starts the first attempt, or its hedge if the first is running. `permits` are the first's
    /// and the hedge's.
    #[inline]
    pub fn start(mut self: Pin<&mut Self>, attempt: F, delay: D, permits: [&mut Permit; 2]) {
        if self.is_running() {
            self.add_hedge(attempt, permits);
        } else {
            self.set(Self::one(attempt, delay));
        }
    }

    #[cold]
    pub(crate) fn add_hedge(self: Pin<&mut Self>, attempt: F, permits: [&mut Permit; 2]) {
        let (attempt, permits) = (Some(Box::pin(attempt)), permits.map(core::mem::take));
        *self.project().hedge =
            Some(Box::new(Hedge { attempt, permits, ended_last: false, hint: None }));
    }

    /// As [`poll_next`](Self::poll_next).
    pub fn next(
        mut self: Pin<&mut Self>,
        permit: &mut Permit,
    ) -> impl Future<Output = Option<F::Output>> {
        core::future::poll_fn(move |cx| self.as_mut().poll_next(permit, cx))
    }
}
