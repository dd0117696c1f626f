//! Stores of earlier formats.

mod fixtures;
#[cfg(all(unix, feature = "cli"))]
mod upgrade;
