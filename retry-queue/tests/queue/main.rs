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
#[cfg(unix)]
mod endurance;
mod indexer;
mod leases;
mod monitor;
#[cfg(all(unix, feature = "postgres"))]
mod postgres;
#[cfg(all(unix, feature = "postgres"))]
mod postgres_access;
#[cfg(all(unix, feature = "postgres"))]
mod postgres_network;
#[cfg(all(unix, feature = "postgres"))]
mod postgres_tls;
mod postponing;
#[cfg(unix)]
mod process;
mod pushing;
#[cfg(feature = "cli")]
mod retryctl;
#[cfg(feature = "cli")]
mod retryctl_import;
#[cfg(all(unix, feature = "cli"))]
mod retryctl_signals;
mod sqlite_file;
mod stalls;
mod sync_jobs;
#[cfg(all(unix, feature = "cli"))]
mod upgrade;
mod worker;
