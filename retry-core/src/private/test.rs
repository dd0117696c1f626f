//! What `#[retry]` adds to its code under the feature `test-util`. It adds no trait bounds, so code
//! that compiles without the feature compiles with it.

use core::any::Any;
use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use pin_project_lite::pin_project;

use super::lens::Lens;
use super::outcome::Split;
use super::plain::{Particulars, ToFilter, plain_call};
use super::probe::{Rank, probe_type};
use crate::Classify;
use crate::engine::{Call, Memory, Scope, Timing};
pub use crate::recording::disturbance::NeedsRealErrors;
use crate::recording::inject::Container;
pub use crate::recording::inject::downcast;
use crate::recording::state::Skipped;
use crate::rules::Rules;
pub use crate::watch::Ended;
use crate::watch::Watch;

/// Makes a function's output from the error of `Faults::fail`.
pub type Injector<R> = fn(&mut dyn Any) -> Option<R>;

impl<T, E: Classify> Rank<0, Result<T, E>> {
    pub fn __injector(&self) -> Injector<Result<T, E>> {
        |error| E::__downcast(error).map(Err)
    }
}

impl<T, E: Container> Rank<1, Result<T, E>> {
    pub fn __injector(&self) -> Injector<Result<T, E>> {
        |error| E::downcast(error).map(Err)
    }
}

impl<R> Rank<2, R> {
    pub fn __injector(&self) -> Injector<R> {
        |_| None
    }
}

pub fn begin<M: Memory, T: Timing + Copy>(call: &Call<M, T>, rules: &Rules) -> Watch {
    Watch::begin(call, Scope::new(rules), None, false)
}

/// As [`begin`], for an attempt that can be hedged. `has_delay` is whether a hedge's delay is set.
pub fn begin_hedged<M: Memory, T: Timing + Copy>(
    call: &Call<M, T>,
    rules: &Rules,
    has_delay: bool,
) -> Watch {
    begin(call, rules).with_hedge(call, rules, has_delay)
}

/// Runs a sync attempt. `injector` comes after `body`, because rustc may need the body to infer
/// `R`.
pub fn once<R>(
    watch: Watch,
    body: impl FnOnce() -> R,
    injector: impl FnOnce(Rank<0, R>) -> Injector<R>,
) -> R {
    let outcome = watch.injection().map_or_else(body, |it| it.make(injector(probe_type())));
    watch.end();
    outcome
}

/// As [`once`], for an async attempt.
pub fn watched<R, F: Future<Output = R>>(
    watch: Watch,
    work: F,
    injector: impl FnOnce(Rank<0, R>) -> Injector<R>,
) -> OrInjected<F> {
    OrInjected { work, watch, injector: injector(probe_type()) }
}

pin_project! {
    // With a parameter of its own for the output, rustc could not show that a hedged call is `Send`.
    pub struct OrInjected<F>
    where
        F: Future,
    {
        #[pin]
        work: F,
        watch: Watch,
        injector: Injector<F::Output>,
    }
}

impl<F: Future> Future for OrInjected<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let polled = match this.watch.injection() {
            Some(injection) => Poll::Ready(injection.make(*this.injector)),
            None => this.work.poll(cx),
        };
        this.watch.note_poll(polled)
    }
}

impl Call<u32, ()> {
    /// As `settle`, but `explore` may drop a successful result to simulate a lost response.
    pub fn settle_watched<R, T, E, L: Lens<E>>(
        &mut self,
        outcome: &R,
        split: impl Fn(&R) -> Split<'_, T, E>,
        describe: impl FnMut(ToFilter<'_, E>) -> Particulars<L, E>,
        rules: &Rules,
    ) -> Option<Duration> {
        let mut ended = Ended::take(self, Scope::new(rules));
        if split(outcome).is_ok() && ended.lose_answer(self, Scope::new(rules)) {
            return ended.wait();
        }
        self.settle(outcome, split, describe)
    }
}

/// Outside a recording, this calls the same `retry_blocking` as a build without `test-util`.
pub fn retry_blocking<R, T, E, L: Lens<E>>(
    mut body: impl FnMut() -> R,
    split: impl Fn(&R) -> Split<'_, T, E>,
    mut describe: impl FnMut(ToFilter<'_, E>) -> Particulars<L, E>,
    mut sleep: impl FnMut(Duration),
    rules: &Rules,
    injector: impl FnOnce(Rank<0, R>) -> Injector<R>,
) -> R {
    if !Skipped::now().is_recording() {
        return super::retry_blocking(body, split, describe, sleep);
    }
    let (mut call, injector) = (plain_call(), injector(probe_type()));
    loop {
        let outcome = once(begin(&call, rules), &mut body, |_| injector);
        let Some(wait) = call.settle_watched(&outcome, &split, &mut describe, rules) else {
            return outcome;
        };
        drop(outcome);
        sleep(wait);
    }
}
