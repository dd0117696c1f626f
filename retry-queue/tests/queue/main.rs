//! The queue as its users meet it. Tests inside `on_each_store!` run on SQLite and on PostgreSQL.

#[macro_use]
mod support;

mod arguments;
mod attribute;
#[cfg(unix)]
mod chaos;
#[cfg(unix)]
mod checkpoints;
mod consumer;
#[cfg(unix)]
mod crashes;
mod crawler;
#[cfg(feature = "cli")]
mod dashboard;
mod deadlines;
#[cfg(unix)]
mod deaths;
#[cfg(unix)]
mod endurance;
mod formats;
mod grouping;
#[cfg(unix)]
mod holding;
mod indexer;
mod leases;
mod monitor;
#[cfg(all(unix, feature = "postgres"))]
mod postgres;
#[cfg(all(unix, feature = "postgres"))]
mod postgres_access;
#[cfg(all(unix, feature = "postgres", feature = "cli"))]
mod postgres_commits;
#[cfg(all(unix, feature = "postgres"))]
mod postgres_keys;
#[cfg(all(unix, feature = "postgres"))]
mod postgres_network;
#[cfg(all(unix, feature = "postgres"))]
mod postgres_tls;
#[cfg(all(unix, feature = "postgres", feature = "cli"))]
mod postgres_urls;
mod postponing;
#[cfg(unix)]
mod process;
mod pushing;
mod relaunching;
mod retry_share;
#[cfg(feature = "cli")]
mod retryctl;
#[cfg(feature = "cli")]
mod retryctl_import;
#[cfg(feature = "cli")]
mod retryctl_incident;
#[cfg(all(unix, feature = "cli"))]
mod retryctl_signals;
#[cfg(unix)]
mod schedules;
#[cfg(feature = "cli")]
#[path = "../../../examples/shop/mod.rs"]
mod shop;
mod slow_downs;
mod sqlite_file;
mod stalls;
mod sync_jobs;
#[cfg(unix)]
mod unique;
#[cfg(all(unix, feature = "cli"))]
mod upgrade;
mod worker;
