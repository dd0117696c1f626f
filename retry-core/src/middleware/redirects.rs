//! Finds out whether an attempt was redirected.
//!
//! reqwest follows redirects without telling a middleware. A `POST` that ran, and was redirected to
//! a host that is down, then looks as if it was never sent.

use core::cell::Cell;
use core::future::poll_fn;
use core::pin::pin;

/// What the middleware knows of its client's redirects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Redirects {
    Unwatched,
    /// The client's policy is [`watched`].
    #[cfg_attr(target_arch = "wasm32", expect(dead_code))]
    Watched,
    AssumedAbsent,
}

std::thread_local! {
    /// A redirect policy is not told which request was redirected. It runs inside a poll of that
    /// request's future, so it sets this flag, and the attempt that is being polled reads it.
    static WAS_REDIRECTED: Cell<bool> = const { Cell::new(false) };
}

/// The same policy, which also tells [`watch`] of each redirect.
#[cfg(not(target_arch = "wasm32"))]
pub(super) fn watched(policy: reqwest::redirect::Policy) -> reqwest::redirect::Policy {
    reqwest::redirect::Policy::custom(move |redirect| {
        WAS_REDIRECTED.set(true);
        policy.redirect(redirect)
    })
}

/// The attempt's output, and whether a watched policy saw it redirected.
pub(super) async fn watch<F: Future>(attempt: F) -> (F::Output, bool) {
    let (mut attempt, mut was_redirected) = (pin!(attempt), false);
    let output = poll_fn(|cx| {
        let around = WAS_REDIRECTED.replace(false);
        let polled = attempt.as_mut().poll(cx);
        // Leave the flag set, so that an outer `RetryMiddleware` sees the redirect too.
        was_redirected |= WAS_REDIRECTED.get();
        WAS_REDIRECTED.set(around || was_redirected);
        polled
    });
    (output.await, was_redirected)
}
