use core::error::Error;

use super::connected::once_connected;
use super::h2;
use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::{Class, Classes};

classify_by_link!(hyper::Error, link);

fn link(error: &hyper::Error) -> Link<'_> {
    let mut classes =
        error.source().and_then(|cause| cause.downcast_ref()).map_or(Classes::NONE, h2::classes);
    if error.is_timeout() {
        classes |= Class::Timeout;
    }
    // None of these has an io cause. "Canceled" is hyper's word for a connection that went away
    // under a waiting request; nobody asked to stop.
    if error.is_incomplete_message() || error.is_closed() || error.is_canceled() {
        classes |= Class::Disconnected;
    }
    let beneath = error.source().map_or(Classes::NONE, Classes::of);
    let corrected = once_connected(beneath);
    if corrected != beneath {
        return Link::own(classes | corrected, None);
    }
    Link::own(classes, None).inheriting(None)
}
