use crate::{Class, Classes};

/// Corrects the classes of a cause, when the client says that the connection was already open.
///
/// "Connection refused" then does not prove that nothing was sent: it can come from a firewall in
/// mid-request, or from the source of the request's body.
pub(super) fn once_connected(classes: Classes) -> Classes {
    // An error such as an unreachable host has ended the connection, although its `ErrorKind` does
    // not say so.
    if classes == Class::Transient | Class::Io {
        return classes | Class::Disconnected;
    }
    let demote = |class| if class == Class::Connect { Class::Disconnected } else { class };
    classes.iter().map(demote).collect()
}
