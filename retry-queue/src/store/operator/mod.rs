//! What an operator asks of a store: lists, counts, causes, and changes to the jobs of a filter.

pub(crate) mod causes;
pub(crate) mod change;
#[cfg(feature = "axum-08")]
pub(crate) mod counts;
mod held_keys;
#[cfg(feature = "axum-08")]
pub(crate) mod inspect;
#[cfg(feature = "axum-08")]
pub(crate) mod keys;
pub(crate) mod list;
pub(crate) mod scan;
mod selection;
pub(crate) mod stats;
#[cfg(feature = "axum-08")]
pub(crate) mod survey;
