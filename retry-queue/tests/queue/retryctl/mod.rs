//! The `retryctl` program.

pub mod commands;
mod import;
mod incident;
#[cfg(unix)]
mod signals;
