use std::io::{self, ErrorKind};
use std::string::ToString;

use super::cause::{Cause, Link};
use super::{Class, classify_by_link};

classify_by_link!(io::Error, link);

fn link(error: &io::Error) -> Link<'_> {
    let class = by_kind(error.kind())
        .or_else(|| by_code(error.raw_os_error()?))
        .or_else(|| is_failed_lookup(error).then_some(Class::Connect))
        .unwrap_or(Class::Io);
    // `source()` would skip the payload.
    let payload = error.get_ref().map(|payload| Cause::of_error(payload));
    Link { io_kind: Some(error.kind()), ..Link::own(class | Class::Io, None).inheriting(payload) }
}

fn by_kind(kind: ErrorKind) -> Option<Class> {
    Some(match kind {
        ErrorKind::TimedOut | ErrorKind::WouldBlock => Class::Timeout,
        ErrorKind::ConnectionRefused => Class::Connect,
        // Not `Connect`: a route or a local address can be lost after the request has left.
        ErrorKind::HostUnreachable
        | ErrorKind::NetworkUnreachable
        | ErrorKind::NetworkDown
        | ErrorKind::AddrNotAvailable => Class::Transient,
        ErrorKind::ConnectionReset
        | ErrorKind::ConnectionAborted
        | ErrorKind::BrokenPipe
        | ErrorKind::NotConnected
        | ErrorKind::UnexpectedEof => Class::Disconnected,
        ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy | ErrorKind::Deadlock => {
            Class::Contention
        }
        ErrorKind::Interrupted | ErrorKind::AddrInUse | ErrorKind::StaleNetworkFileHandle => {
            Class::Transient
        }
        _ => return None,
    })
}

/// Classifies the OS error codes that have no `ErrorKind`, or that share one with a permanent
/// failure.
#[cfg(unix)]
fn by_code(code: i32) -> Option<Class> {
    Some(match code {
        libc::EHOSTDOWN => Class::Transient,
        #[cfg(any(target_os = "linux", target_os = "android"))]
        libc::ENONET => Class::Transient,
        libc::ENETRESET => Class::Disconnected,
        libc::EMFILE | libc::ENFILE | libc::ENOBUFS | libc::ENOMEM | libc::ENOLCK => {
            Class::Transient
        }
        _ => return None,
    })
}

#[cfg(windows)]
fn by_code(code: i32) -> Option<Class> {
    const ERROR_TOO_MANY_OPEN_FILES: i32 = 4;
    const ERROR_NOT_ENOUGH_MEMORY: i32 = 8;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    const ERROR_LOCK_VIOLATION: i32 = 33;
    const WSAEMFILE: i32 = 10024;
    const WSAENETRESET: i32 = 10052;
    const WSAENOBUFS: i32 = 10055;
    const WSAEHOSTDOWN: i32 = 10064;
    const WSAHOST_NOT_FOUND: i32 = 11001;
    const WSATRY_AGAIN: i32 = 11002;
    const WSANO_DATA: i32 = 11004;

    Some(match code {
        WSAEHOSTDOWN => Class::Transient,
        WSAHOST_NOT_FOUND | WSATRY_AGAIN | WSANO_DATA => Class::Connect,
        WSAENETRESET => Class::Disconnected,
        ERROR_SHARING_VIOLATION | ERROR_LOCK_VIOLATION => Class::Contention,
        ERROR_TOO_MANY_OPEN_FILES | ERROR_NOT_ENOUGH_MEMORY | WSAEMFILE | WSAENOBUFS => {
            Class::Transient
        }
        _ => return None,
    })
}

#[cfg(not(any(unix, windows)))]
fn by_code(_: i32) -> Option<Class> {
    None
}

/// On Unix, `std` reports a failed DNS lookup only through this message.
fn is_failed_lookup(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|text| text.to_string().starts_with("failed to lookup address"))
}
