use core::error::Error as _;

use redis::{ErrorKind, RedisError, ServerError};

use crate::classify::cause::Link;
use crate::classify::classify_by_link;
use crate::{Class, Classes, Classify};

classify_by_link!(RedisError, link);

fn link(error: &RedisError) -> Link<'_> {
    if let Some(replies) = error.clone().into_server_errors() {
        // If any command of a pipeline or a transaction failed permanently, a retry would fail too.
        let all = replies.iter().try_fold(Classes::NONE, |all, (_, reply)| {
            let classes = reply.classes();
            (!classes.is_empty()).then_some(all | classes)
        });
        return Link::own(all.unwrap_or_default(), None);
    }
    let classes = match error.kind() {
        // This covers a missing Unix socket, of which the cause says only "not found".
        ErrorKind::Io if error.is_connection_refusal() => Class::Connect.into(),
        // The cluster client keeps only the text of what went wrong with its nodes.
        ErrorKind::Io if error.source().is_none() => Class::Unavailable.into(),
        ErrorKind::ClusterConnectionNotFound
        | ErrorKind::MasterNameNotFoundBySentinel
        | ErrorKind::NoValidReplicasFoundBySentinel => Class::Unavailable.into(),
        // The client rewords some replies, such as the one to the `SELECT` of a new connection.
        ErrorKind::Server(_) => {
            reply_classes(error.code().unwrap_or_default(), error.detail().unwrap_or_default())
        }
        _ => Classes::NONE,
    };
    Link::own(classes, None).inheriting(None)
}

impl Classify for ServerError {
    crate::__downcast_method!();

    fn classes(&self) -> Classes {
        reply_classes(self.code(), self.details().unwrap_or_default())
    }
}

fn reply_classes(code: &str, detail: &str) -> Classes {
    match code {
        // Not `Connect`: earlier commands of the same pipeline or script may have run.
        "LOADING" | "BUSY" | "READONLY" | "MASTERDOWN" | "NOREPLICAS" | "CLUSTERDOWN"
        | "TRYAGAIN" => Class::Unavailable.into(),
        // The server sends this on accepting the connection, before it reads any command.
        "ERR" if detail.starts_with("max number of clients") => Class::Unavailable | Class::Connect,
        // `BUSY`, once the client has reworded it.
        "ERR" if detail.contains(" is busy running a ") => Class::Unavailable.into(),
        "UNBLOCKED" if detail.contains("instance state changed") => Class::Unavailable.into(),
        "UNBLOCKED" if detail.contains("CLIENT UNBLOCK") => Class::Cancelled.into(),
        // When `EXEC` itself is refused, the reason is quoted.
        "EXECABORT" => detail
            .strip_prefix("Transaction discarded because of: ")
            .and_then(|reason| reason.split_once(' '))
            .map_or(Classes::NONE, |(code, detail)| reply_classes(code, detail)),
        _ => Classes::NONE,
    }
}
