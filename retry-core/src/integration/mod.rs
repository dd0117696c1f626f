//! Classes and hints for other crates' errors, one module to a crate.

#[cfg(feature = "tokio")]
mod tokio;

use crate::classify::registry::Recogniser;

/// The types that the cause walk knows besides the standard library's.
pub(crate) const RECOGNISERS: &[Recogniser] = &[
    #[cfg(feature = "tokio")]
    crate::classify::registry::recognise_as::<::tokio::time::error::Elapsed>,
];
