//! Classes and hints for other crates' errors, one module to a crate.
//!
//! `http.rs` is public, so the crate's root declares it.

#[cfg(any(feature = "hyper", feature = "tokio-postgres-07"))]
mod connected;
#[cfg(feature = "deadpool-013")]
mod deadpool;
#[cfg(feature = "hyper")]
mod h2;
#[cfg(feature = "hyper")]
mod hyper;
#[cfg(feature = "hyper-util-01")]
mod hyper_util;
#[cfg(feature = "redis-1")]
mod redis;
#[cfg(any(feature = "reqwest-012", feature = "reqwest-013"))]
mod reqwest;
#[cfg(feature = "http")]
pub(crate) mod retry_after;
#[cfg(feature = "rusqlite")]
mod rusqlite;
#[cfg(any(feature = "sqlx-08", feature = "sqlx-09", feature = "tokio-postgres-07"))]
mod sqlstate;
#[cfg(any(feature = "sqlx-08", feature = "sqlx-09"))]
mod sqlx;
#[cfg(feature = "tokio")]
mod tokio;
#[cfg(feature = "tokio-postgres-07")]
mod tokio_postgres;
#[cfg(feature = "tonic-014")]
mod tonic;
#[cfg(feature = "tower-05")]
mod tower;
#[cfg(feature = "ureq-3")]
mod ureq;

use crate::classify::registry;

/// The types that the cause walk knows besides the standard library's.
///
/// A client's inner errors are here too: `#[error(transparent)]` takes the outer one off the chain.
pub(crate) const RECOGNISERS: &[registry::Recogniser] = &[
    #[cfg(all(feature = "deadpool-013", feature = "tokio-postgres-07"))]
    registry::recognise_as::<::deadpool::managed::PoolError<::tokio_postgres::Error>>,
    #[cfg(feature = "http")]
    registry::recognise_as::<crate::http::StatusError>,
    #[cfg(feature = "hyper")]
    registry::recognise_as::<::hyper::Error>,
    #[cfg(feature = "hyper-util-01")]
    registry::recognise_as::<::hyper_util::client::legacy::Error>,
    #[cfg(feature = "redis-1")]
    registry::recognise_as::<::redis::RedisError>,
    #[cfg(feature = "redis-1")]
    registry::recognise_as::<::redis::ServerError>,
    #[cfg(feature = "reqwest-012")]
    registry::recognise_as::<reqwest_012::Error>,
    #[cfg(feature = "reqwest-013")]
    registry::recognise_as::<::reqwest::Error>,
    #[cfg(feature = "reqwest-middleware-05")]
    registry::recognise_as::<reqwest_middleware::Error>,
    #[cfg(feature = "rusqlite")]
    registry::recognise_as::<::rusqlite::Error>,
    #[cfg(feature = "rusqlite")]
    registry::recognise_as::<::rusqlite::ffi::Error>,
    #[cfg(feature = "sqlx-08")]
    registry::recognise_as::<sqlx_core_08::Error>,
    #[cfg(feature = "sqlx-08")]
    registry::recognise_as::<std::boxed::Box<dyn sqlx_core_08::error::DatabaseError>>,
    #[cfg(feature = "sqlx-09")]
    registry::recognise_as::<sqlx_core::Error>,
    #[cfg(feature = "sqlx-09")]
    registry::recognise_as::<std::boxed::Box<dyn sqlx_core::error::DatabaseError>>,
    #[cfg(feature = "tokio")]
    registry::recognise_as::<::tokio::time::error::Elapsed>,
    #[cfg(feature = "tokio-postgres-07")]
    registry::recognise_as::<::tokio_postgres::Error>,
    #[cfg(feature = "tokio-postgres-07")]
    registry::recognise_as::<::tokio_postgres::error::DbError>,
    #[cfg(feature = "tonic-014")]
    registry::recognise_as::<::tonic::Status>,
    #[cfg(feature = "tonic-014")]
    registry::recognise_as::<::tonic::ConnectError>,
    #[cfg(feature = "tonic-014")]
    registry::recognise_as::<::tonic::TimeoutExpired>,
    #[cfg(feature = "tower-05")]
    registry::recognise_as::<::tower::timeout::error::Elapsed>,
    #[cfg(feature = "tower-05")]
    registry::recognise_as::<::tower::load_shed::error::Overloaded>,
    #[cfg(feature = "ureq-3")]
    registry::recognise_as::<::ureq::Error>,
];
