use std::io;
use std::string::ToString;

use ureq::{Error, Timeout};

use crate::classify::cause::{Cause, Link};
use crate::classify::classify_by_link;
use crate::classify::http_status::status_classes;
use crate::{Class, Classes, Classify};

classify_by_link!(Error, link);

fn link(error: &Error) -> Link<'_> {
    // ureq has no `source()`, so the walk is told where the cause is.
    let caused_by = |cause| Link::own(Classes::NONE, None).inheriting(Some(Cause::of_error(cause)));
    let classes = match error {
        Error::Io(cause) => return caused_by(cause),
        Error::Other(cause) => return caused_by(&**cause),
        Error::StatusCode(status) => status_classes(*status),
        Error::Timeout(Timeout::Resolve | Timeout::Connect) => Class::Timeout | Class::Connect,
        Error::Timeout(_) => Class::Timeout.into(),
        Error::HostNotFound | Error::ConnectionFailed => Class::Connect.into(),
        Error::ConnectProxyFailed(reason) => tunnel_classes(reason),
        _ => failed_read(&error.to_string()).map_or(Classes::NONE, read_classes),
    };
    Link::own(classes, None)
}

/// The request is sent only once the proxy's tunnel is open, so it was not sent. A proxy that
/// answers 403 or 407 will do so again.
fn tunnel_classes(reason: &str) -> Classes {
    let status = reason.strip_prefix("proxy server responded ").and_then(|rest| rest.get(..3));
    match status.and_then(|status| status.parse().ok()).map(status_classes) {
        Some(Classes::NONE) => Classes::NONE,
        classes => classes.unwrap_or_default() | Class::Connect,
    }
}

/// The text inside `Error::Json` and `Error::Decompress`, which also wrap a failure of the
/// connection under the body. Matching on those variants would need ureq's features, and enabling
/// `gzip` changes the requests that ureq sends.
fn failed_read(text: &str) -> Option<&str> {
    const WRAPPERS: [&str; 3] =
        ["json: ", "gzip decompression failed: ", "brotli decompression failed: "];
    let inner = WRAPPERS.iter().find_map(|wrapper| text.strip_prefix(wrapper))?;
    failed_read(inner).or(Some(inner))
}

/// Only the start of the text counts, as the rest of a JSON error may quote the body.
fn read_classes(text: &str) -> Classes {
    if text.starts_with("timeout: ") {
        Class::Timeout.into()
    } else if text.starts_with("Peer disconnected") || text.starts_with("peer closed connection") {
        Class::Disconnected | Class::Io
    } else {
        os_error(text).map_or(Classes::NONE, |error| error.classes())
    }
}

fn os_error(text: &str) -> Option<io::Error> {
    let (code, _) = text.split_once("(os error ")?.1.split_once(')')?;
    let error = io::Error::from_raw_os_error(code.parse().ok()?);
    text.starts_with(&error.to_string()).then_some(error)
}
