//! Classes and hints for other crates' errors, one module to a crate.
//!
//! `classify/built_in.rs` lists the types, so that they are found among the causes of any error.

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
