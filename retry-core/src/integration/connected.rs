use crate::{Class, Classes};

/// The classes of a failure on an open connection. A host can become unreachable after the request
/// has left, when `Connect` would be a false promise that it is safe to repeat.
pub(super) fn once_connected(classes: Classes) -> Classes {
    let demote = |class| if class == Class::Connect { Class::Disconnected } else { class };
    classes.iter().map(demote).collect()
}
