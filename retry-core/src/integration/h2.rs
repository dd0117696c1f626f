//! HTTP/2 failures, which hyper carries as a cause. h2's types stay out of our API.

use h2::Reason;

use crate::{Class, Classes, Classify};

pub(super) fn classes(error: &h2::Error) -> Classes {
    // h2 has no `source()`.
    if let Some(io) = error.get_io() {
        return super::connected::once_connected(io.classes());
    }
    match error.reason().filter(|_| error.is_remote()) {
        // The protocol promises that a refused stream was not processed.
        Some(Reason::REFUSED_STREAM) if error.is_reset() => Class::Connect.into(),
        Some(Reason::ENHANCE_YOUR_CALM) => Class::Throttled | Class::Disconnected,
        // A `GOAWAY` is not `Connect`. h2 fails only the streams that the server has not processed,
        // but hyper gives the same error to a request that it queued just before the frame arrived,
        // and that request is still sent.
        Some(Reason::NO_ERROR | Reason::CANCEL | Reason::INTERNAL_ERROR) => {
            Class::Disconnected.into()
        }
        _ => Classes::NONE,
    }
}
