use std::io::{self, ErrorKind};

use super::cause::{Cause, Link};
use super::{Class, classify_by_link};

classify_by_link!(io::Error, link);

fn link(error: &io::Error) -> Link<'_> {
    let class = match error.kind() {
        ErrorKind::TimedOut | ErrorKind::WouldBlock => Class::Timeout,
        ErrorKind::ConnectionRefused
        | ErrorKind::HostUnreachable
        | ErrorKind::NetworkUnreachable
        | ErrorKind::NetworkDown => Class::Connect,
        ErrorKind::ConnectionReset
        | ErrorKind::ConnectionAborted
        | ErrorKind::BrokenPipe
        | ErrorKind::NotConnected
        | ErrorKind::UnexpectedEof => Class::Disconnected,
        ErrorKind::Interrupted => Class::Transient,
        _ => Class::Io,
    };
    // `source()` would skip the payload.
    let payload = error.get_ref().map(|payload| Cause::of_error(payload));
    Link { io_kind: Some(error.kind()), ..Link::own(class | Class::Io, None).inheriting(payload) }
}
