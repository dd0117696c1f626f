//! The error types that the walk along causes recognises without a registration.

use super::recogniser::{Recogniser, recognise_as};

/// Those of other crates implement `Classify` in `integration/`.
///
/// A client's inner errors are here too: `#[error(transparent)]` takes the outer one off the chain.
pub(super) const RECOGNISERS: &[Recogniser] = &[
    #[cfg(feature = "std")]
    recognise_as::<std::io::Error>,
    recognise_as::<crate::Aborted>,
    #[cfg(all(feature = "deadpool-013", feature = "tokio-postgres-07"))]
    recognise_as::<::deadpool::managed::PoolError<::tokio_postgres::Error>>,
    #[cfg(feature = "http")]
    recognise_as::<super::http_status::StatusError>,
    #[cfg(feature = "hyper")]
    recognise_as::<::hyper::Error>,
    #[cfg(feature = "hyper-util-01")]
    recognise_as::<::hyper_util::client::legacy::Error>,
    #[cfg(feature = "redis-1")]
    recognise_as::<::redis::RedisError>,
    #[cfg(feature = "redis-1")]
    recognise_as::<::redis::ServerError>,
    #[cfg(feature = "reqwest-012")]
    recognise_as::<reqwest_012::Error>,
    #[cfg(feature = "reqwest-013")]
    recognise_as::<::reqwest::Error>,
    #[cfg(feature = "reqwest-middleware-05")]
    recognise_as::<reqwest_middleware::Error>,
    #[cfg(feature = "rusqlite")]
    recognise_as::<::rusqlite::Error>,
    #[cfg(feature = "rusqlite")]
    recognise_as::<::rusqlite::ffi::Error>,
    #[cfg(feature = "sqlx-08")]
    recognise_as::<sqlx_core_08::Error>,
    #[cfg(feature = "sqlx-08")]
    recognise_as::<std::boxed::Box<dyn sqlx_core_08::error::DatabaseError>>,
    #[cfg(feature = "sqlx-09")]
    recognise_as::<sqlx_core::Error>,
    #[cfg(feature = "sqlx-09")]
    recognise_as::<std::boxed::Box<dyn sqlx_core::error::DatabaseError>>,
    #[cfg(feature = "tokio")]
    recognise_as::<::tokio::time::error::Elapsed>,
    #[cfg(feature = "tokio-postgres-07")]
    recognise_as::<::tokio_postgres::Error>,
    #[cfg(feature = "tokio-postgres-07")]
    recognise_as::<::tokio_postgres::error::DbError>,
    #[cfg(feature = "tonic-014")]
    recognise_as::<::tonic::Status>,
    #[cfg(feature = "tonic-014")]
    recognise_as::<::tonic::ConnectError>,
    #[cfg(feature = "tonic-014")]
    recognise_as::<::tonic::TimeoutExpired>,
    #[cfg(feature = "tower-05")]
    recognise_as::<::tower::timeout::error::Elapsed>,
    #[cfg(feature = "tower-05")]
    recognise_as::<::tower::load_shed::error::Overloaded>,
    #[cfg(feature = "ureq-3")]
    recognise_as::<::ureq::Error>,
];
