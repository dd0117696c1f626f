//! Up to two attempts that run side by side, inside the caller's future.

use core::future::poll_fn;
use core::pin::Pin;
use core::task::{Context, Poll};
use std::boxed::Box;

use pin_project_lite::pin_project;

use crate::classify::hint::Hint;
use crate::engine::{Failure, Permit, Rules};
use crate::report;
use crate::time::{Clock, Moment};

pin_project! {
    pub struct Attempts<F, D> {
        #[pin]
        first: Option<F>,
        // Boxed, since few calls ever have one.
        second: Option<Pin<Box<F>>>,
        // Ends when an attempt that runs alone has been running for the hedge's delay.
        #[pin]
        delay: Option<D>,
        permits: [Permit; 2],
        is_hedge: [bool; 2],
        hedge_ended_last: bool,
        // Of an attempt that failed beside another, and when it did.
        hint: Option<(Hint, Moment)>,
    }
}

impl<F, D> Default for Attempts<F, D> {
    #[inline]
    fn default() -> Self {
        let (permits, is_hedge) = Default::default();
        Self {
            first: None,
            second: None,
            delay: None,
            permits,
            is_hedge,
            hedge_ended_last: false,
            hint: None,
        }
    }
}

impl<F: Future, D: Future> Attempts<F, D> {
    #[inline]
    pub fn is_running(&self) -> bool {
        self.first.is_some() || self.second.is_some()
    }

    #[inline]
    pub fn start(self: Pin<&mut Self>, attempt: F, permit: Permit, delay: D) {
        let is_hedge = self.is_running();
        let mut this = self.project();
        let slot = usize::from(this.first.is_some());
        if slot == 0 {
            this.first.set(Some(attempt));
        } else {
            *this.second = Some(Box::pin(attempt));
        }
        (this.permits[slot], this.is_hedge[slot]) = (permit, is_hedge);
        // A hedge gets no hedge. One that replaced a failed attempt would be a retry with no back-off.
        this.delay.set((!is_hedge).then_some(delay));
    }

    /// The next attempt to end, or `None` when it is time to ask for a hedge.
    pub fn next(mut self: Pin<&mut Self>) -> impl Future<Output = Option<(F::Output, Permit)>> {
        poll_fn(move |cx| self.as_mut().poll_next(cx))
    }

    #[inline]
    pub fn poll_next(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<(F::Output, Permit)>> {
        let mut this = self.project();
        let mut ended = |slot: usize, output| {
            *this.hedge_ended_last = this.is_hedge[slot];
            Poll::Ready(Some((output, core::mem::take(&mut this.permits[slot]))))
        };
        if let Some(Poll::Ready(output)) =
            this.first.as_mut().as_pin_mut().map(|first| first.poll(cx))
        {
            this.first.set(None);
            return ended(0, output);
        }
        if let Some(Poll::Ready(output)) =
            this.second.as_mut().map(|second| second.as_mut().poll(cx))
        {
            *this.second = None;
            return ended(1, output);
        }
        if this.delay.as_mut().as_pin_mut().is_some_and(|delay| delay.poll(cx).is_ready()) {
            this.delay.set(None);
            return Poll::Ready(None);
        }
        Poll::Pending
    }

    /// Adds what the other attempt means for a failure.
    #[cold]
    pub fn weigh(self: Pin<&mut Self>, mut failure: Failure) -> Failure {
        let is_running = self.is_running();
        let this = self.project();
        failure.hint = Hint::longer(failure.hint, hint_left(this.hint.take()));
        if !is_running {
            return failure;
        }
        *this.hint = failure.hint.map(|hint| (hint, Clock::Async.now()));
        failure.beside_another_attempt()
    }

    /// Drops the attempt that is still running, which then counts for no guard.
    #[inline]
    pub fn abandon(self: Pin<&mut Self>) {
        let mut this = self.project();
        this.first.set(None);
        this.delay.set(None);
        (*this.second, *this.permits) = Default::default();
    }

    #[inline]
    pub fn succeeded(self: Pin<&mut Self>, rules: &Rules) {
        if self.hedge_ended_last {
            report::hedge_won(rules);
        }
        self.abandon();
    }
}

fn hint_left(hint: Option<(Hint, Moment)>) -> Option<Hint> {
    let left = hint.map(|(hint, given_at)| hint.after(Clock::Async.now().since(given_at)));
    left.filter(|hint| !hint.duration().is_zero())
}
