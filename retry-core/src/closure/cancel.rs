//! What can cancel a closure's call: a token, a future, or both.

use core::future::poll_fn;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use crate::time::alarm::Limited;

pub type Never = core::future::Pending<()>;

pub(super) struct Cancel<'a, K> {
    #[cfg(feature = "std")]
    pub(super) token: Option<&'a crate::CancelToken>,
    /// `None` once it has ended.
    pub(super) future: Option<Pin<&'a mut K>>,
}

impl<K: Future> Cancel<'_, K> {
    #[inline]
    pub(super) fn is_cancelled(&mut self) -> bool {
        #[cfg(feature = "std")]
        if self.token.is_some_and(crate::CancelToken::is_cancelled) {
            return true;
        }
        poll_future(&mut self.future, &mut Context::from_waker(Waker::noop())).is_ready()
    }

    pub(super) async fn cancelled(&mut self) {
        let token = async {
            #[cfg(feature = "std")]
            if let Some(token) = self.token {
                return token.cancelled().await;
            }
            core::future::pending::<()>().await;
        };
        let _ =
            Limited { work: token, alarm: poll_fn(|cx| poll_future(&mut self.future, cx)) }.await;
    }
}

#[inline]
fn poll_future<K: Future>(future: &mut Option<Pin<&mut K>>, cx: &mut Context<'_>) -> Poll<()> {
    future.take_if(|future| future.as_mut().poll(cx).is_ready());
    if future.is_none() { Poll::Ready(()) } else { Poll::Pending }
}
