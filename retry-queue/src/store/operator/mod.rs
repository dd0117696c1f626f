//! What an operator asks of a store: lists, counts, causes, and changes to the jobs of a filter.

#[cfg(feature = "axum-08")]
pub(crate) mod activity;
pub(crate) mod causes;
pub(crate) mod change;
pub(crate) mod list;
pub(crate) mod scan;
mod selection;
pub(crate) mod stats;
