//! Compiles and runs the examples in `docs/integrations.md`.

#![cfg(doctest)]

#[doc = include_str!("../../../docs/integrations.md")]
mod integrations {}
