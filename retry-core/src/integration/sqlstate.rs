//! The five-character error codes of SQL servers, with PostgreSQL's additions.

use crate::{Class, Classes};

const SERIALIZATION_FAILURE: &str = "40001";
const DEADLOCK_DETECTED: &str = "40P01";
const LOCK_NOT_AVAILABLE: &str = "55P03";

const CANNOT_CONNECT_NOW: &str = "57P03";
const TOO_MANY_CONNECTIONS: &str = "53300";
const ADMIN_SHUTDOWN: &str = "57P01";
const CRASH_SHUTDOWN: &str = "57P02";

const CONNECTION_EXCEPTION: &str = "08000";
const UNABLE_TO_ESTABLISH_CONNECTION: &str = "08001";
const CONNECTION_DOES_NOT_EXIST: &str = "08003";
const CONNECTION_FAILURE: &str = "08006";

const IDLE_IN_TRANSACTION_TIMEOUT: &str = "25P03";
const TRANSACTION_TIMEOUT: &str = "25P04";
const IDLE_SESSION_TIMEOUT: &str = "57P05";
const QUERY_CANCELED: &str = "57014";

pub(super) fn classes(code: &str, message: &str) -> Classes {
    match code {
        SERIALIZATION_FAILURE | DEADLOCK_DETECTED | LOCK_NOT_AVAILABLE => Class::Contention.into(),
        CANNOT_CONNECT_NOW | TOO_MANY_CONNECTIONS => Class::Unavailable | Class::Connect,
        ADMIN_SHUTDOWN | CRASH_SHUTDOWN => Class::Unavailable | Class::Disconnected,
        // Not `Connect`: a server says this of a connection of its own, while it runs our statement.
        UNABLE_TO_ESTABLISH_CONNECTION => Class::Unavailable.into(),
        CONNECTION_EXCEPTION | CONNECTION_DOES_NOT_EXIST | CONNECTION_FAILURE => {
            Class::Disconnected.into()
        }
        IDLE_IN_TRANSACTION_TIMEOUT | TRANSACTION_TIMEOUT | IDLE_SESSION_TIMEOUT => {
            Class::Timeout | Class::Disconnected
        }
        // One code serves two opposite cases, and only the text tells them apart.
        QUERY_CANCELED if message.ends_with("statement timeout") => Class::Timeout.into(),
        QUERY_CANCELED if message.ends_with("user request") => Class::Cancelled.into(),
        _ => Classes::NONE,
    }
}
