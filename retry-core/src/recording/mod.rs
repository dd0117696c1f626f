//! The state that a test keeps for its thread under the feature `test-util`.
//!
//! Clocks, timers, jitter and guards read it, so it depends on none of them. `watch` connects it to the
//! drivers, and `test` is its public API.

pub(crate) mod callee;
pub(crate) mod disturbance;
pub(crate) mod faults;
pub(crate) mod fresh_guards;
pub(crate) mod inject;
pub(crate) mod log;
pub(crate) mod state;
