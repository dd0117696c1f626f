//! What a job is, what it may do, and how its tries end.

mod arguments;
mod attribute;
#[cfg(unix)]
mod checkpoints;
mod deadlines;
#[cfg(unix)]
mod deaths;
mod follow_ups;
mod long_waits;
mod metadata;
#[cfg(feature = "metrics-025")]
mod metrics;
mod postponing;
mod pushing;
mod secrets;
mod sync_jobs;
