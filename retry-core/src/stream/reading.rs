//! Opens, reads and reopens the inner stream.

use core::borrow::Borrow;
use core::fmt;
use core::ops::ControlFlow;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};
use pin_project_lite::pin_project;

use super::RetryStream;
use crate::driver::errors::Aborter;
use crate::driver::hooks::Hooks;
use crate::driver::wait::Wait;
use crate::sleep::alarm::Alarm;
use crate::{Aborted, Classification, Profile};

pin_project! {
    #[project = Projected]
    pub(super) enum Phase<F, S> {
        New,
        Waiting { #[pin] wait: Wait<Alarm> },
        Admitting,
        Opening { #[pin] future: F },
        Reading { #[pin] stream: S, has_yielded: bool },
        Ended,
    }
}

impl<P, Cursor, Open, Advance, F, S, T, E, H> Stream
    for RetryStream<P, Cursor, Open, Advance, F, S, T, E, H>
where
    P: Borrow<Profile>,
    Cursor: Clone,
    Open: FnMut(Cursor) -> F,
    F: Future<Output = Result<S, E>>,
    S: Stream<Item = Result<T, E>>,
    Advance: FnMut(&mut Cursor, &T),
    E: fmt::Display,
    H: Hooks<T, E, ()> + Aborter<E>,
{
    type Item = Result<T, E>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        let driver = this.driver;
        let sleep = |wait| Alarm::new(Some(wait));
        loop {
            let polled = match this.phase.as_mut().project() {
                Projected::New => {
                    this.overrides.clone().apply_to(&mut driver.setup);
                    driver.restart();
                    this.phase.set(Phase::Admitting);
                    continue;
                }
                Projected::Waiting { wait } => {
                    ready!(wait.poll(cx));
                    this.phase.set(Phase::Admitting);
                    continue;
                }
                Projected::Admitting => match driver.admit(this.permit) {
                    Ok(Some(wait)) => {
                        let wait = Wait::new(wait, sleep, &driver.setup);
                        this.phase.set(Phase::Waiting { wait });
                        continue;
                    }
                    Ok(None) => {
                        this.alarm.set(Alarm::new(driver.time_limit()));
                        this.phase.set(Phase::Opening { future: (this.open)(this.cursor.clone()) });
                        continue;
                    }
                    Err(refusal) => Poll::Ready(Err(refusal)),
                },
                Projected::Opening { future } => match future.poll(cx) {
                    Poll::Ready(Ok(stream)) => {
                        this.alarm.set(Alarm::new(driver.time_limit()));
                        this.phase.set(Phase::Reading { stream, has_yielded: false });
                        continue;
                    }
                    Poll::Ready(Err(error)) => Poll::Ready(Ok(Err(error))),
                    Poll::Pending => Poll::Pending,
                },
                Projected::Reading { stream, has_yielded } => match stream.poll_next(cx) {
                    Poll::Ready(Some(item)) => Poll::Ready(Ok(item)),
                    Poll::Ready(None) if *this.reopens_at_end => {
                        Poll::Ready(Err(Aborted::StreamEnded))
                    }
                    Poll::Ready(None) => {
                        if !*has_yielded {
                            driver.succeed(this.permit);
                        }
                        this.phase.set(Phase::Ended);
                        continue;
                    }
                    Poll::Pending => Poll::Pending,
                },
                Projected::Ended => return Poll::Ready(None),
            };
            let ran = match polled {
                Poll::Ready(ran) => ran,
                Poll::Pending => {
                    ready!(this.alarm.as_mut().poll(cx).map(|()| Err(Aborted::TimedOut)))
                }
            };

            let had_yielded = matches!(*this.phase, Phase::Reading { has_yielded: true, .. });
            let aborted = ran.as_ref().err().copied();
            let mut item = ran.unwrap_or_else(|aborted| Err(driver.error_for(aborted)));
            if let Some(failure) = driver.examine(&item, Classification::default()) {
                if had_yielded && driver.rules().reset_after.get().is_none() {
                    // The deadline counts from this failure, however long the stream was healthy
                    // before it.
                    driver.restart();
                }
                match driver.after_failure(item, failure, aborted, this.permit) {
                    ControlFlow::Break(last) => item = last,
                    ControlFlow::Continue(wait) => {
                        let wait = Wait::new(wait, sleep, &driver.setup);
                        this.phase.set(Phase::Waiting { wait });
                        continue;
                    }
                }
            } else if !had_yielded {
                driver.succeed(this.permit);
                driver.previous = H::Previous::default();
            }

            match (&item, this.phase.as_mut().project()) {
                (Ok(value), Projected::Reading { has_yielded, .. }) => {
                    *has_yielded = true;
                    this.alarm.set(Alarm::new(driver.rules().timeout.get()));
                    (this.advance)(this.cursor, value);
                }
                _ => this.phase.set(Phase::Ended),
            }
            return Poll::Ready(Some(item));
        }
    }
}

impl<P, Cursor, Open, Advance, F, S, T, E, H: Aborter<E>> FusedStream
    for RetryStream<P, Cursor, Open, Advance, F, S, T, E, H>
where
    Self: Stream,
{
    fn is_terminated(&self) -> bool {
        matches!(self.phase, Phase::Ended)
    }
}
