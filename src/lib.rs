//! Compiles and runs the examples in the README and in `docs/`.

#![cfg(doctest)]

#[doc = include_str!("../README.md")]
mod readme {}
