//! The queue as its users meet it. Tests inside `on_each_store!` run on SQLite and on PostgreSQL.

#[macro_use]
mod support;

mod attribute;
#[cfg(unix)]
mod chaos;
mod consumer;
#[cfg(unix)]
mod crashes;
mod crawler;
mod indexer;
mod monitor;
#[cfg(all(unix, feature = "postgres"))]
mod postgres;
#[cfg(all(unix, feature = "postgres"))]
mod postgres_access;
#[cfg(unix)]
mod process;
mod pushing;
#[cfg(feature = "cli")]
mod retryctl;
#[cfg(feature = "cli")]
mod retryctl_import;
mod sqlite_file;
mod worker;
