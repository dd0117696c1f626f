//! What a job is, what it may do, and how its tries end.

mod arguments;
mod attribute;
#[cfg(unix)]
mod checkpoints;
mod deadlines;
#[cfg(unix)]
mod deaths;
mod long_waits;
mod postponing;
mod pushing;
mod sync_jobs;
