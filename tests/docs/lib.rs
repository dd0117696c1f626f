//! Compiles and runs the examples in the README and in `docs/`. Those that need other crates' clients are in
//! `tests/clients`.

#![cfg(all(doctest, feature = "full"))]

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/tutorial.md")]
mod tutorial {}

#[doc = include_str!("../../docs/attribute/backoff.md")]
mod backoff {}

#[doc = include_str!("../../docs/attribute/classification.md")]
mod classification {}

#[doc = include_str!("../../docs/attribute/functions.md")]
mod functions {}

#[doc = include_str!("../../docs/attribute/migrating.md")]
mod migrating {}

#[doc = include_str!("../../docs/attribute/platforms.md")]
mod platforms {}

#[doc = include_str!("../../docs/attribute/production.md")]
mod production {}

#[doc = include_str!("../../docs/attribute/profiles.md")]
mod profiles {}

#[doc = include_str!("../../docs/attribute/recipes.md")]
mod recipes {}

#[doc = include_str!("../../docs/attribute/testing.md")]
mod testing {}

#[doc = include_str!("../../docs/attribute/without-attribute.md")]
mod without_attribute {}

#[doc = include_str!("../../docs/queue/dashboard.md")]
mod dashboard {}

#[doc = include_str!("../../docs/queue/jobs.md")]
mod jobs {}

#[doc = include_str!("../../docs/queue/overview.md")]
mod overview {}

#[doc = include_str!("../../docs/queue/postgres.md")]
mod postgres {}

#[doc = include_str!("../../docs/queue/scheduling.md")]
mod scheduling {}

#[doc = include_str!("../../docs/queue/sqlite.md")]
mod sqlite {}
