use core::pin::Pin;
use core::task::{Context, Poll};

/// Gives the output of `work`, or `None` if `interruption` ends first.
///
/// It borrows both pinned, as owning them would take `unsafe` or double the future's size.
#[must_use]
pub struct Race<'a, W, I> {
    pub work: Pin<&'a mut W>,
    pub interruption: Pin<&'a mut I>,
}

impl<W: Future, I: Future> Future for Race<'_, W, I> {
    type Output = Option<W::Output>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.work.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending => self.interruption.as_mut().poll(cx).map(|_| None),
        }
    }
}
