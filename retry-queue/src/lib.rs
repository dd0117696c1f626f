//! Retries that outlive the process: a durable job queue on SQLite or PostgreSQL.
//!
//! ```
//! use retry_queue::{Queue, State, Worker, job};
//!
//! #[job(tries = forever, backoff = "steps(20m, 2h, 8h, 24h x3, 7d)", tags = [doc])]
//! async fn index(doc: String) -> std::io::Result<usize> {
//!     Ok(doc.len())
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), retry_queue::Error> {
//! # let directory = tempfile::tempdir().unwrap();
//! # let path = directory.path().join("jobs.db");
//! let queue = Queue::open(path).await?; // or "postgres://…"
//! let id = queue.push(IndexJob::new("a.xml".into())).await?;
//!
//! Worker::new(&queue).register::<IndexJob>().drain().await?;
//!
//! let job = queue.wait(id).await?;
//! assert_eq!((job.state, job.result.decode()?), (State::Succeeded, 5));
//! # Ok(()) }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Define a job | [`macro@job`], which lists every option |
//! | Push, inspect, relaunch, cancel | [`Queue`] |
//! | Give one push a time, a priority or metadata | [`Push`] |
//! | Find out why jobs are failing | [`Queue::errors`] |
//! | Run jobs, and push them on a schedule | [`Worker`] |
//! | Resume a job where it failed, or chain another to it | [`JobHandle`] |
//! | Push inside your own transaction | [`PushStatement`] |
//!
//! Delivery is at least once: a job whose worker dies runs again, so make it safe to repeat.
//! Everything here needs a tokio runtime.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite`, on by default | Files, and `Queue::temporary` |
//! | `postgres` | `postgres://` URLs, with TLS through rustls |
//! | `axum-08` | `Dashboard`: web pages and a JSON API, as a router for axum 0.8 |
//! | `metrics-024`, `metrics-025` | Tries, their length and their delay, through the `metrics` facade 0.24 or 0.25 |
//! | `cli` | The `retryctl` program |

// Without a database feature every `open` fails, so most of the crate is unreachable.
#![cfg_attr(not(any(feature = "sqlite", feature = "postgres")), allow(unused, clippy::pedantic))]

mod action;
mod bulk;
mod cause;
mod change;
mod counted;
#[cfg(feature = "axum-08")]
mod dashboard;
mod ending;
mod error;
mod failure;
mod filter;
mod handle;
mod hold;
mod job;
mod job_arguments;
mod job_id;
mod job_info;
mod json;
mod options;
mod progress;
mod push;
mod push_statement;
mod queue;
mod record;
mod secrets;
mod state;
mod stats;
mod store;
mod time;
mod wait;
mod worker;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

#[cfg(feature = "axum-08")]
#[doc(hidden)]
#[path = "operator/mod.rs"]
pub mod __operator;

pub use action::{Action, ActionKind};
pub use cause::ErrorGroup;
pub use change::{Change, Changed, Relaunch};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use dashboard::tokens::Tokens as __Tokens;
#[cfg(feature = "axum-08")]
pub use dashboard::{Dashboard, DashboardUser};
pub use ending::Ending;
pub use error::{Error, ErrorKind};
pub use failure::Failure;
pub use filter::Filter;
pub use handle::JobHandle;
pub use job::Job;
pub use job_id::JobId;
pub use job_info::JobInfo;
pub use json::Json;
pub use options::OpenOptions;
pub use progress::Postponement;
pub use push::{IntoPush, Push};
pub use push_statement::PushStatement;
pub use queue::Queue;
pub use record::JobRecord;
#[doc = include_str!("job.md")]
pub use retry_macros::job;
pub use state::State;
pub use stats::{KindStats, LongestWaits, ScheduleStats};
pub use store::import::ImportIds;
pub use worker::Worker;
