//! What only PostgreSQL has.

mod access;
#[cfg(feature = "cli")]
mod commits;
mod key_locks;
mod network;
mod server;
mod tls;
#[cfg(feature = "cli")]
mod urls;
