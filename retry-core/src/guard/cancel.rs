use core::fmt;
use core::panic::{RefUnwindSafe, UnwindSafe};
use core::pin::Pin;
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::{Context, Poll};
use std::sync::{Arc, OnceLock};

use event_listener::{Event, EventListener};

/// Tells sync and async calls to stop retrying. Clones share one state.
///
/// A call with `cancel = token` checks it before every attempt, ends a wait at once, and fails
/// with [`Aborted::Cancelled`](crate::Aborted::Cancelled). A running attempt is not interrupted.
///
/// ```
/// # #[cfg(feature = "macros")] {
/// use retry_core::{CancelToken, retry};
/// use std::{io, thread};
///
/// static SHUTDOWN: CancelToken = CancelToken::new();
///
/// #[retry(tries = forever, backoff = "fixed(1h)", cancel = SHUTDOWN)]
/// fn connect() -> io::Result<()> {
///     Err(io::ErrorKind::ConnectionRefused.into())
/// }
///
/// let caller = thread::spawn(connect);
/// SHUTDOWN.cancel();
/// assert_eq!(caller.join().unwrap().unwrap_err().to_string(), "the call was cancelled");
/// # }
/// ```
#[derive(Default)]
pub struct CancelToken(
    // Made on first use, so that `new` can be `const`.
    OnceLock<Arc<Shared>>,
);

#[derive(Default)]
struct Shared {
    cancelled: AtomicBool,
    /// Notified after `cancelled` is set.
    event: Event,
}

impl CancelToken {
    /// A token that is not cancelled.
    #[must_use]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Cancels this token and all its clones, for good.
    pub fn cancel(&self) {
        let shared = self.shared();
        shared.cancelled.store(true, Ordering::Release);
        // The wakers run under the event's lock, so one that polls or drops its waiter in `wake`
        // would deadlock.
        shared.event.notify(usize::MAX);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    #[must_use]
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.get().is_some_and(|shared| shared.cancelled.load(Ordering::Acquire))
    }

    /// Waits until the token is cancelled.
    pub async fn cancelled(&self) {
        self.waiter().await;
    }

    pub(crate) fn waiter(&self) -> Waiter {
        Waiter { shared: Arc::clone(self.shared()), listener: None }
    }

    fn shared(&self) -> &Arc<Shared> {
        self.0.get_or_init(Arc::default)
    }
}

impl Clone for CancelToken {
    fn clone(&self) -> Self {
        Self(OnceLock::from(Arc::clone(self.shared())))
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}

/// Ends when its token is cancelled.
pub(crate) struct Waiter {
    shared: Arc<Shared>,
    /// Made at the first poll, because it allocates.
    listener: Option<EventListener>,
}

impl Future for Waiter {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { shared, listener } = self.get_mut();
        // Listen before reading the flag, so that a `cancel` between the two is not missed.
        let listener = listener.get_or_insert_with(|| shared.event.listen());
        // The flag stays set, so a listener that has finished is never polled again, which would panic.
        if shared.cancelled.load(Ordering::Acquire) {
            return Poll::Ready(());
        }
        Pin::new(listener).poll(cx)
    }
}

const _: () = {
    const fn has_auto_traits<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    has_auto_traits::<CancelToken>();
    has_auto_traits::<Waiter>();
};
