use crate::{Class, Classes};

/// The classes of an error whose client says that the connection was open, from those of its cause.
///
/// A refusal then does not show that nothing was sent: it can come from a firewall in mid-request, or
/// from the source of the request's body.
pub(super) fn once_connected(classes: Classes) -> Classes {
    // Such as an unreachable host. It has ended the connection, though its kind does not say so.
    if classes == Class::Transient | Class::Io {
        return classes | Class::Disconnected;
    }
    let demote = |class| if class == Class::Connect { Class::Disconnected } else { class };
    classes.iter().map(demote).collect()
}
