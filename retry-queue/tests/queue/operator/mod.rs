//! Finding and changing jobs through `Queue`.

mod grouping;
pub mod monitor;
mod relaunching;
