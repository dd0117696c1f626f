//! Compiles and runs the examples in the README and in `docs/`.

#![cfg(all(doctest, feature = "full"))]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("../docs/tutorial.md")]
mod tutorial {}

#[doc = include_str!("../docs/options.md")]
mod options {}

#[doc = include_str!("../docs/profiles.md")]
mod profiles {}

#[doc = include_str!("../docs/without-attribute.md")]
mod without_attribute {}

#[doc = include_str!("../docs/backoff.md")]
mod backoff {}

#[doc = include_str!("../docs/classification.md")]
mod classification {}

#[doc = include_str!("../docs/functions.md")]
mod functions {}

#[doc = include_str!("../docs/production.md")]
mod production {}

#[doc = include_str!("../docs/recipes.md")]
mod recipes {}

#[doc = include_str!("../docs/testing.md")]
mod testing {}

#[doc = include_str!("../docs/migrating.md")]
mod migrating {}

#[doc = include_str!("../docs/queue.md")]
mod queue {}

#[doc = include_str!("../docs/jobs.md")]
mod jobs {}

#[doc = include_str!("../docs/scheduling.md")]
mod scheduling {}

#[doc = include_str!("../docs/postgres.md")]
mod postgres {}

#[doc = include_str!("../docs/dashboard.md")]
mod dashboard {}
