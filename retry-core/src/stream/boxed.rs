//! A stream whose type mentions no closure.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll};
use std::boxed::Box;

use futures_core::{FusedStream, Stream};

use super::RetryStream;
use crate::driver::errors::Aborter;

/// A [`RetryStream`] that can be named in a field, from [`into_boxed`](RetryStream::into_boxed).
#[must_use = "a stream does nothing until it is polled"]
pub struct BoxRetryStream<'a, Cursor, T, E>(
    Pin<Box<dyn Resumable<Cursor, Item = Result<T, E>> + Send + 'a>>,
);

trait Resumable<Cursor>: FusedStream {
    fn cursor(&self) -> &Cursor;
}

impl<P, Cursor, Open, Advance, F, S, T, E, H: Aborter<E>> Resumable<Cursor>
    for RetryStream<P, Cursor, Open, Advance, F, S, T, E, H>
where
    Self: FusedStream,
{
    fn cursor(&self) -> &Cursor {
        &self.cursor
    }
}

impl<P, Cursor, Open, Advance, F, S, T, E, H: Aborter<E>>
    RetryStream<P, Cursor, Open, Advance, F, S, T, E, H>
{
    /// Boxes the stream, once, so that its type can be named whatever its closures capture. The result
    /// is also `Unpin`. Call it last.
    ///
    /// ```
    /// use futures_util::stream;
    /// use retry_core::{BoxRetryStream, Profile, RetryStream};
    /// use std::io;
    ///
    /// struct Subscription {
    ///     events: BoxRetryStream<'static, u64, String, io::Error>,
    /// }
    ///
    /// fn subscribe(topic: String) -> Subscription {
    ///     let open = async |_from| Ok(stream::iter([Ok(String::from("event"))]));
    ///     let events = RetryStream::new(Profile::new(), 0, open, |next, _| *next += 1);
    ///     Subscription { events: events.label(topic).into_boxed() }
    /// }
    /// assert_eq!(*subscribe("orders".into()).events.cursor(), 0);
    /// ```
    pub fn into_boxed<'a>(self) -> BoxRetryStream<'a, Cursor, T, E>
    where
        Self: Stream<Item = Result<T, E>> + Send + 'a,
    {
        BoxRetryStream(Box::pin(self))
    }
}

impl<Cursor, T, E> BoxRetryStream<'_, Cursor, T, E> {
    /// Where the stream would be opened again: past the last item that it gave.
    pub fn cursor(&self) -> &Cursor {
        self.0.cursor()
    }
}

impl<Cursor, T, E> Stream for BoxRetryStream<'_, Cursor, T, E> {
    type Item = Result<T, E>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.as_mut().poll_next(cx)
    }
}

impl<Cursor, T, E> FusedStream for BoxRetryStream<'_, Cursor, T, E> {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}

impl<Cursor: fmt::Debug, T, E> fmt::Debug for BoxRetryStream<'_, Cursor, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxRetryStream").field("cursor", self.cursor()).finish_non_exhaustive()
    }
}
