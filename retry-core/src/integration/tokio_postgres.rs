use core::error::Error as _;
use std::string::ToString;

use tokio_postgres::error::{DbError, Error};

use super::connected::once_connected;
use super::sqlstate;
use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::{Class, Classes, Classify};

classify_by_link!(Error, link);

fn link(error: &Error) -> Link<'_> {
    if error.is_closed() {
        return Link::own(Class::Disconnected.into(), None);
    }
    // The other kinds are private, and show only in the text.
    let text = error.to_string();
    if text.starts_with("error connecting") {
        // For a failed DNS lookup or a missing Unix socket, the cause alone would not have the
        // class `Connect`.
        Link::own(Class::Connect.into(), None).inheriting(None)
    } else if text.starts_with("error deserializing") || text.starts_with("error serializing") {
        // A value that ends early is an io `UnexpectedEof`, but no connection was lost.
        Link::own(Classes::NONE, None)
    } else if text.starts_with("error communicating") {
        Link::own(once_connected(error.source().map_or(Classes::NONE, Classes::of)), None)
    } else if text.starts_with("timeout waiting") {
        Link::own(Class::Timeout.into(), None)
    } else {
        Link::own(Classes::NONE, None).inheriting(None)
    }
}

impl Classify for DbError {
    crate::__downcast_method!();

    fn classes(&self) -> Classes {
        sqlstate::classes(self.code().code(), self.message())
    }
}
