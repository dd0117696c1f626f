//! The queue as its users meet it. Tests inside `on_each_store!` run on SQLite and on PostgreSQL.

#[macro_use]
mod support;

#[cfg(feature = "cli")]
mod dashboard;
mod format;
mod jobs;
mod limits;
mod operator;
#[cfg(all(unix, feature = "postgres"))]
mod postgres;
#[cfg(unix)]
mod process;
#[cfg(feature = "cli")]
mod retryctl;
#[cfg(unix)]
mod schedules;
#[cfg(feature = "cli")]
#[path = "../../../examples/shop/mod.rs"]
mod shop;
mod sqlite_file;
mod workers;
