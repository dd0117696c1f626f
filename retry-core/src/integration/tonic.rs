use core::error::Error;
use core::time::Duration;
use std::string::ToString;

use tonic::{Code, ConnectError, Status, TimeoutExpired, transport};

use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::classify::hint::Hint;
use crate::{Class, Classes, Classify};

classify_by_link!(Status, status_link);
classify_by_link!(transport::Error, |_| Link::own(Classes::NONE, None).inheriting(None));
classify_by_link!(ConnectError, |_| Link::own(Class::Connect.into(), None).inheriting(None));

impl Classify for TimeoutExpired {
    crate::__downcast_method!();

    fn classes(&self) -> Classes {
        Class::Timeout.into()
    }
}

fn status_link(status: &Status) -> Link<'_> {
    let classes = match status.code() {
        Code::Unavailable => Class::Unavailable.into(),
        Code::ResourceExhausted => Class::Throttled.into(),
        Code::DeadlineExceeded => Class::Timeout.into(),
        Code::Aborted => Class::Contention.into(),
        Code::Cancelled => cancelled_classes(status),
        _ => Classes::NONE,
    };
    Link { hint: pushback(status), ..Link::own(classes, None).inheriting(None) }
}

/// tonic also gives this code to timeouts and lost connections, where nobody asked to stop.
fn cancelled_classes(status: &Status) -> Classes {
    // When a tonic server's timer fires first, only the text crosses the wire.
    if status.message() == TimeoutExpired(()).to_string() {
        return Class::Timeout.into();
    }
    let causes = status.source().map_or(Classes::NONE, Classes::of);
    if causes.contains(Class::Transient) { Classes::NONE } else { Class::Cancelled.into() }
}

/// In gRPC's retry protocol, a negative or unreadable pushback asks for no retry at all.
fn pushback(status: &Status) -> Option<Hint> {
    let value = status.metadata().get("grpc-retry-pushback-ms")?;
    let millis = value.to_str().ok().and_then(|text| text.parse().ok());
    Some(millis.map_or(Hint::Never, |millis| Hint::Wait(Duration::from_millis(millis))))
}
