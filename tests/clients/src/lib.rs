//! Compiles and runs the examples in `docs/attribute/integrations.md`.

#![cfg(doctest)]

#[doc = include_str!("../../../docs/attribute/integrations.md")]
mod integrations {}
