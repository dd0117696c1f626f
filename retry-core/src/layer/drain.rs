//! Reads the body of a response that is being retried, so that its connection can serve the next try.

use core::pin::Pin;
use std::boxed::Box;

#[cfg(feature = "hyper")]
use hyper::body::{Body, Buf};

/// Reads what is left of a body.
pub type Drain = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

/// The most bytes to drain. Error pages are smaller than this, and for a larger body a new
/// connection is cheaper.
#[cfg(feature = "hyper")]
const LIMIT: usize = 64 << 10;

#[cfg(feature = "hyper")]
pub(crate) fn drain(mut body: impl Body + Unpin + Send + Sync + 'static) -> Option<Drain> {
    use core::future::poll_fn;

    let is_small = usize::try_from(body.size_hint().lower()).is_ok_and(|size| size <= LIMIT);
    let read = async move {
        let mut total = 0;
        while total <= LIMIT {
            let Some(Ok(frame)) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await else {
                break;
            };
            // An empty frame counts too, so that this ends whatever the server sends.
            total += frame.data_ref().map_or(0, Buf::remaining).max(1);
        }
    };
    is_small.then(|| Box::pin(read) as Drain)
}
