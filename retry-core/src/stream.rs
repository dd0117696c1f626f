use core::borrow::Borrow;
use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};
use pin_project_lite::pin_project;

use crate::driver::errors::{Aborter, ByType, Classifier, With};
use crate::report::Text;
use crate::time::alarm::Alarm;
use crate::time::timer::{self, Timer};
use crate::{Aborted, Classification, Profile, Retries};

pin_project! {
    /// A stream that is opened again when it fails, from a cursor that its items advance: a download by
    /// offset, a subscription by event id.
    ///
    /// After each item the tries, the back-off and the deadline start afresh. For the guards, a
    /// connection that gives an item is one success. The profile's timeout limits the opening, and each
    /// wait for an item. The stream ends when the inner one does, or after an error that is not retried.
    ///
    /// It is a `Stream` if the error has `Display`, classes or [`classify`](Self::classify), and
    /// `From<Aborted>` or [`aborted`](Self::aborted).
    ///
    /// ```
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// use futures_util::{TryStreamExt, stream};
    /// use retry_core::{Profile, RetryStream};
    /// use std::io;
    ///
    /// // Each connection gives two of the five numbers, and is then cut.
    /// async fn connect(from: u32) -> io::Result<impl stream::Stream<Item = io::Result<u32>>> {
    ///     let cut = || Err(io::ErrorKind::ConnectionReset.into());
    ///     Ok(stream::iter((from..5).map(move |n| if n < from + 2 { Ok(n) } else { cut() })))
    /// }
    ///
    /// let numbers = RetryStream::new(Profile::new(), 0, connect, |next, number| *next = number + 1);
    /// assert_eq!(numbers.try_collect::<Vec<_>>().await.unwrap(), [0, 1, 2, 3, 4]);
    /// # });
    /// ```
    #[must_use = "a stream does nothing until it is polled"]
    pub struct RetryStream<P, Cursor, Open, Advance, F, S, C = ByType, A = ByType, M = ()> {
        retries: Retries<P>,
        cursor: Cursor,
        open: Open,
        advance: Advance,
        classifier: C,
        aborter: A,
        previous: M,
        #[pin]
        phase: Phase<F, S>,
        #[pin]
        alarm: Alarm,
    }
}

pin_project! {
    #[project = Projected]
    enum Phase<F, S> {
        New,
        Waiting { timer: Timer },
        Opening { #[pin] future: F },
        Reading { #[pin] stream: S, has_yielded: bool },
        Ended,
    }
}

impl<P: Borrow<Profile>, Cursor, Open, Advance, F, S> RetryStream<P, Cursor, Open, Advance, F, S> {
    /// `open` makes the stream from a cursor, and `advance` moves the cursor past an item. The profile
    /// is a `Profile`, an `Arc` of one or a reference.
    pub fn new<T, E>(profile: P, cursor: Cursor, open: Open, advance: Advance) -> Self
    where
        Cursor: Clone,
        Open: FnMut(Cursor) -> F,
        F: Future<Output = Result<S, E>>,
        S: Stream<Item = Result<T, E>>,
        Advance: FnMut(&mut Cursor, &T),
    {
        Self {
            retries: Retries::new(profile),
            cursor,
            open,
            advance,
            classifier: ByType,
            aborter: ByType,
            previous: (),
            phase: Phase::New,
            alarm: Alarm::new(None),
        }
    }
}

impl<P, Cursor, Open, Advance, T, E, F, S, C, A, M>
    RetryStream<P, Cursor, Open, Advance, F, S, C, A, M>
where
    S: Stream<Item = Result<T, E>>,
{
    /// Gives the classes and hint of an error, in place of what its type says.
    pub fn classify<G, R>(
        self,
        classify: G,
    ) -> RetryStream<P, Cursor, Open, Advance, F, S, With<G>, A, M>
    where
        G: FnMut(&E) -> R,
        R: Into<Classification>,
    {
        let Self { retries, cursor, open, advance, aborter, previous, phase, alarm, .. } = self;
        RetryStream {
            retries,
            cursor,
            open,
            advance,
            classifier: With(classify),
            aborter,
            previous,
            phase,
            alarm,
        }
    }

    /// Builds the error for a timeout or a guard's refusal, in place of `From<Aborted>`. It also gets the
    /// stream's latest error, if any.
    pub fn aborted<G>(
        self,
        build: G,
    ) -> RetryStream<P, Cursor, Open, Advance, F, S, C, With<G>, crate::__private::Previous<E>>
    where
        G: FnMut(Aborted, Option<E>) -> E,
    {
        let Self { retries, cursor, open, advance, classifier, phase, alarm, .. } = self;
        let previous = crate::__private::Previous::default();
        RetryStream {
            retries,
            cursor,
            open,
            advance,
            classifier,
            aborter: With(build),
            previous,
            phase,
            alarm,
        }
    }

    /// Where the stream would be opened again: past the last item that it gave.
    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }
}

impl<P, Cursor, Open, Advance, T, E, F, S, C, A> Stream
    for RetryStream<P, Cursor, Open, Advance, F, S, C, A, A::Memory>
where
    P: Borrow<Profile>,
    Cursor: Clone,
    Open: FnMut(Cursor) -> F,
    F: Future<Output = Result<S, E>>,
    S: Stream<Item = Result<T, E>>,
    Advance: FnMut(&mut Cursor, &T),
    E: fmt::Display,
    C: Classifier<E>,
    A: Aborter<E>,
{
    type Item = Result<T, E>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        loop {
            let failed: Poll<Result<E, Aborted>> = match this.phase.as_mut().project() {
                Projected::New => {
                    this.retries.reset();
                    this.phase.set(Phase::Waiting { timer: Timer::Done });
                    continue;
                }
                Projected::Waiting { timer } => {
                    ready!(Pin::new(&mut *timer).poll(cx));
                    match this.retries.ask_guards() {
                        Ok(Some(wait)) => {
                            *timer = timer::wait(wait);
                            continue;
                        }
                        Ok(None) => {
                            this.alarm.set(Alarm::new(this.retries.time_to_cut()));
                            this.phase
                                .set(Phase::Opening { future: (this.open)(this.cursor.clone()) });
                            continue;
                        }
                        Err(refusal) => Poll::Ready(Err(refusal)),
                    }
                }
                Projected::Opening { future } => match future.poll(cx) {
                    Poll::Ready(Ok(stream)) => {
                        this.alarm.set(Alarm::new(this.retries.time_to_cut()));
                        this.phase.set(Phase::Reading { stream, has_yielded: false });
                        continue;
                    }
                    Poll::Ready(Err(error)) => Poll::Ready(Ok(error)),
                    Poll::Pending => Poll::Pending,
                },
                Projected::Reading { stream, has_yielded } => match stream.poll_next(cx) {
                    Poll::Ready(Some(Ok(item))) => {
                        if !core::mem::replace(has_yielded, true) {
                            this.retries.succeeded();
                            *this.previous = A::Memory::default();
                        }
                        this.alarm.set(Alarm::new(this.retries.timeout()));
                        (this.advance)(this.cursor, &item);
                        return Poll::Ready(Some(Ok(item)));
                    }
                    Poll::Ready(None) => {
                        if !*has_yielded {
                            this.retries.succeeded();
                        }
                        this.phase.set(Phase::Ended);
                        continue;
                    }
                    Poll::Ready(Some(Err(error))) => Poll::Ready(Ok(error)),
                    Poll::Pending => Poll::Pending,
                },
                Projected::Ended => return Poll::Ready(None),
            };
            let failed = match failed {
                Poll::Ready(failed) => failed,
                Poll::Pending => {
                    ready!(this.alarm.as_mut().poll(cx).map(|()| Err(Aborted::TimedOut)))
                }
            };
            if matches!(*this.phase, Phase::Reading { has_yielded: true, .. }) {
                // The deadline counts from here, however long the stream has been well.
                this.retries.reset();
            }
            let aborted = failed.as_ref().err().copied();
            let error = failed.unwrap_or_else(|aborted| this.aborter.error(aborted, this.previous));
            let failure = this.classifier.examine(&error).made_from(aborted);
            let Ok(wait) = this.retries.fail(failure, Text::Display(&error)) else {
                this.phase.set(Phase::Ended);
                return Poll::Ready(Some(Err(error)));
            };
            A::keep(this.previous, Some(error), aborted);
            this.phase.set(Phase::Waiting { timer: timer::wait(wait) });
        }
    }
}

impl<P, Cursor, Open, Advance, F, S, C, A, M> FusedStream
    for RetryStream<P, Cursor, Open, Advance, F, S, C, A, M>
where
    Self: Stream,
{
    fn is_terminated(&self) -> bool {
        matches!(self.phase, Phase::Ended)
    }
}

impl<P, Cursor: fmt::Debug, Open, Advance, F, S, C, A, M> fmt::Debug
    for RetryStream<P, Cursor, Open, Advance, F, S, C, A, M>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryStream")
            .field("cursor", &self.cursor)
            .field("retries", &self.retries)
            .finish_non_exhaustive()
    }
}
