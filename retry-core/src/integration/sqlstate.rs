//! The five-character error codes of SQL servers, as PostgreSQL, PgBouncer and MySQL use them.

use crate::{Class, Classes};

const SERIALIZATION_FAILURE: &str = "40001";
const DEADLOCK_DETECTED: &str = "40P01";
const LOCK_NOT_AVAILABLE: &str = "55P03";
const OBJECT_IN_USE: &str = "55006";

const CANNOT_CONNECT_NOW: &str = "57P03";
const TOO_MANY_CONNECTIONS: &str = "53300";
const OUT_OF_MEMORY: &str = "53200";
const ADMIN_SHUTDOWN: &str = "57P01";
const CRASH_SHUTDOWN: &str = "57P02";
const READ_ONLY_TRANSACTION: &str = "25006";

const CONNECTION_EXCEPTION: &str = "08000";
const UNABLE_TO_ESTABLISH_CONNECTION: &str = "08001";
const CONNECTION_DOES_NOT_EXIST: &str = "08003";
const CONNECTION_REJECTED: &str = "08004";
const CONNECTION_FAILURE: &str = "08006";
const PROTOCOL_VIOLATION: &str = "08P01";
const COMMUNICATION_LINK_FAILURE: &str = "08S01";

const IDLE_IN_TRANSACTION_TIMEOUT: &str = "25P03";
const TRANSACTION_TIMEOUT: &str = "25P04";
const IDLE_SESSION_TIMEOUT: &str = "57P05";
const QUERY_CANCELED: &str = "57014";

pub(super) const GENERAL_ERROR: &str = "HY000";
const INTERRUPTED: &str = "70100";

pub(super) fn classes(code: &str, message: &str) -> Classes {
    let says = |words: &[&str]| words.iter().any(|words| message.contains(words));
    match code {
        SERIALIZATION_FAILURE | DEADLOCK_DETECTED | LOCK_NOT_AVAILABLE | OBJECT_IN_USE => {
            Class::Contention.into()
        }
        CANNOT_CONNECT_NOW | TOO_MANY_CONNECTIONS => Class::Unavailable | Class::Connect,
        ADMIN_SHUTDOWN | CRASH_SHUTDOWN => Class::Unavailable | Class::Disconnected,
        // MySQL also uses these codes for two permanent errors.
        CONNECTION_REJECTED if says(&["authentication protocol"]) => Classes::NONE,
        COMMUNICATION_LINK_FAILURE if says(&["max_allowed_packet"]) => Classes::NONE,
        CONNECTION_REJECTED | GENERAL_ERROR if says(&["Too many connections"]) => {
            Class::Unavailable | Class::Connect
        }
        // Not `Connect`: a server reports the first two about an outgoing connection of its own,
        // while it runs our statement.
        UNABLE_TO_ESTABLISH_CONNECTION
        | CONNECTION_REJECTED
        | OUT_OF_MEMORY
        | READ_ONLY_TRANSACTION => Class::Unavailable.into(),
        CONNECTION_EXCEPTION
        | CONNECTION_DOES_NOT_EXIST
        | CONNECTION_FAILURE
        | COMMUNICATION_LINK_FAILURE => Class::Disconnected.into(),
        IDLE_IN_TRANSACTION_TIMEOUT | TRANSACTION_TIMEOUT | IDLE_SESSION_TIMEOUT => {
            Class::Timeout | Class::Disconnected
        }

        // Each of these codes covers both retryable and permanent cases, and only the message tells
        // them apart.
        QUERY_CANCELED if message.ends_with("statement timeout") => Class::Timeout.into(),
        QUERY_CANCELED if message.ends_with("user request") => Class::Cancelled.into(),
        PROTOCOL_VIOLATION => pgbouncer_classes(message),
        GENERAL_ERROR | INTERRUPTED => mysql_classes(says),
        _ => Classes::NONE,
    }
}

/// PgBouncer has one code for all its errors, a wrong password included. Only the start of a
/// message is matched, as the rest may quote a name that the user chose.
fn pgbouncer_classes(message: &str) -> Classes {
    const TIME_LIMITS: &[&str] = &[
        // PgBouncer writes this with a space for a running query, and with an underscore for a
        // waiting one.
        "query timeout",
        "query_timeout",
        "query_wait_timeout",
        "transaction timeout",
        "idle transaction timeout",
        "client_idle_timeout",
        "suspend_timeout",
    ];
    const SESSION_ENDED: &[&str] = &[
        "server conn crashed",
        "server shutting down",
        "pooler is shutting down",
        "database removed",
        "database configuration changed",
    ];
    const LOGIN_REFUSED: &[&str] =
        &["no more connections allowed", "client connections exceeded", "client_login_timeout"];
    const NO_SERVER: &[&str] =
        &["server login has been failing", "pgbouncer cannot connect to server"];

    let is_among = |starts: &[&str]| starts.iter().any(|start| message.starts_with(start));
    let is_disabled = message.starts_with("database \"") && message.ends_with("\" is disabled");
    if is_among(TIME_LIMITS) {
        Class::Timeout | Class::Disconnected
    } else if is_among(SESSION_ENDED) {
        Class::Unavailable | Class::Disconnected
    } else if is_among(LOGIN_REFUSED) || is_disabled {
        Class::Unavailable | Class::Connect
    } else if is_among(NO_SERVER) {
        Class::Unavailable.into()
    } else {
        Classes::NONE
    }
}

fn mysql_classes(says: impl Fn(&[&str]) -> bool) -> Classes {
    if says(&["Lock wait timeout exceeded", "NOWAIT is set"]) {
        Class::Contention.into()
    } else if says(&["read-only option", "--read-only"]) {
        Class::Unavailable.into()
    } else if says(&["execution time exceeded", "max_statement_time"]) {
        Class::Timeout.into()
    } else if says(&["Connection was killed", "because of inactivity"]) {
        Class::Disconnected.into()
    } else if says(&["Query execution was interrupted"]) {
        Class::Cancelled.into()
    } else {
        Classes::NONE
    }
}
