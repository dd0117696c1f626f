//! Finding and changing jobs through `Queue`.

mod counted;
mod grouping;
pub mod monitor;
mod relaunching;
#[cfg(feature = "cli")]
mod stalls;
