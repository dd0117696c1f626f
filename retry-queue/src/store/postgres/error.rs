//! Turns the driver's errors into the crate's, with readable messages.

use std::error::Error as _;

use deadpool::managed::{PoolError, TimeoutType};
use retry_core::{Class, Classify};
use rustls::CertificateError;
use tokio_postgres::error::DbError;

use crate::error::{Error, ErrorKind, Result};

/// Not a `From`, which would put the driver in the public interface.
pub(super) trait OrStorageError<T> {
    fn or_storage_error(self) -> Result<T>;
}

impl<T> OrStorageError<T> for Result<T, tokio_postgres::Error> {
    fn or_storage_error(self) -> Result<T> {
        self.map_err(|error| Error::new(ErrorKind::Storage, describe(&error)).caused_by(error))
    }
}

impl<T> OrStorageError<T> for Result<T, PoolError<Error>> {
    fn or_storage_error(self) -> Result<T> {
        self.map_err(|error| {
            let message = match error {
                PoolError::Backend(error) => return error,
                PoolError::Timeout(TimeoutType::Wait) => {
                    "no connection became free in time".to_owned()
                }
                PoolError::Timeout(_) => {
                    "the server did not accept a connection in time".to_owned()
                }
                _ => error.to_string(),
            };
            Error::storage(message, error.classes()).caused_by(error)
        })
    }
}

pub(super) fn invalid_url(problem: &str) -> Error {
    Error::new(ErrorKind::InvalidLocation, format!("invalid PostgreSQL URL: {problem}"))
}

pub(super) fn timeout(what: &str) -> Error {
    Error::storage(format!("{what} in time"), Class::Timeout.into())
}

/// The error as the server sent it, if it did.
pub(super) fn server_error(error: &Error) -> Option<&DbError> {
    error.source()?.downcast_ref::<tokio_postgres::Error>()?.as_db_error()
}

/// The driver's own message is as short as "db error". A server's `DETAIL` is left out, as it may
/// quote a job's arguments.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    if let Some(server_error) = error.as_db_error() {
        return server_error.message().to_owned();
    }
    let Some(cause) = error.source() else { return error.to_string() };
    match certificate_error(cause) {
        Some(webpki::Error::UnsupportedCertVersion) => {
            "the server's certificate is of X.509 version 1, which cannot be verified: issue one of \
             version 3, with a subjectAltName"
                .to_owned()
        }
        Some(webpki::Error::CaUsedAsEndEntity) => {
            "the server presented a CA certificate, which cannot be verified: issue a server \
             certificate, with `basicConstraints = CA:FALSE`"
                .to_owned()
        }
        _ => format!("{error}: {cause}"),
    }
}

/// Why webpki refused the server's certificate, where rustls has no variant of its own for the reason.
fn certificate_error<'a>(
    cause: &'a (dyn std::error::Error + 'static),
) -> Option<&'a webpki::Error> {
    // The `source` of an `io::Error` would skip the error that it wraps.
    match cause.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(CertificateError::Other(other)) => other.0.downcast_ref(),
        _ => None,
    }
}
