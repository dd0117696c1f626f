//! Stores of every released format.

mod fixtures;
#[cfg(all(unix, feature = "cli"))]
mod upgrade;
