//! Puts the driver's errors into words and classes.

use std::error::Error as _;
use std::io;

use deadpool_postgres::{PoolError, TimeoutType};
use retry_core::{Class, Classes, Classify};
use tokio_postgres::error::SqlState;

use crate::error::{Error, Result};

/// Not a `From`, which would put the driver in the public interface.
pub(super) trait OrStorageError<T> {
    fn or_storage_error(self) -> Result<T>;
}

impl<T> OrStorageError<T> for Result<T, tokio_postgres::Error> {
    fn or_storage_error(self) -> Result<T> {
        self.map_err(|error| Error::storage(describe(&error), classes(&error)))
    }
}

impl<T> OrStorageError<T> for Result<T, PoolError> {
    fn or_storage_error(self) -> Result<T> {
        self.or_else(|error| match error {
            PoolError::Backend(error) => Err(error).or_storage_error(),
            PoolError::Timeout(TimeoutType::Wait) => Err(timeout("no connection became free")),
            PoolError::Timeout(_) => Err(timeout("the server did not accept a connection")),
            other => Err(Error::storage(other.to_string(), Classes::NONE)),
        })
    }
}

pub(super) fn timeout(what: &str) -> Error {
    Error::storage(format!("{what} in time"), Class::Timeout.into())
}

pub(super) fn is_disconnection(error: &Error) -> bool {
    error.classes().contains(Class::Disconnected)
}

/// The driver's own message is as short as "db error". A server's `DETAIL` is left out, as it may
/// quote a job's arguments.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn classes(error: &tokio_postgres::Error) -> Classes {
    let io = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    let class = match error.code() {
        Some(&SqlState::T_R_DEADLOCK_DETECTED | &SqlState::T_R_SERIALIZATION_FAILURE) => {
            Class::Contention
        }
        Some(&SqlState::CANNOT_CONNECT_NOW | &SqlState::TOO_MANY_CONNECTIONS) => Class::Unavailable,
        Some(
            &SqlState::ADMIN_SHUTDOWN
            | &SqlState::CRASH_SHUTDOWN
            | &SqlState::IDLE_SESSION_TIMEOUT
            | &SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
        ) => Class::Disconnected,
        None if error.is_closed() => Class::Disconnected,
        _ => return io.map_or(Classes::NONE, Classify::classes),
    };
    class.into()
}
