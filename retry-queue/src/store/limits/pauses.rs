//! Pausing a kind. Its jobs are left as they are, so any number of them cost the other kinds nothing.

use crate::error::Result;
use crate::store::sql::{statements, values};
use crate::store::{Access, Operation, Transaction};

statements!(ADD_KIND, SET_PAUSED);

/// Pauses or resumes a kind. Returns whether that changed anything.
pub(crate) struct SetPaused(pub(crate) String, pub(crate) bool);

impl Operation for SetPaused {
    type Output = bool;

    const ACCESS: Access = Access::ConfirmedWrite;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<bool> {
        let Self(kind, is_paused) = self;
        if *is_paused {
            tx.execute(ADD_KIND, &values![kind]).await?;
        }
        tx.announce();
        Ok(!tx.query::<()>(SET_PAUSED, &values![kind, *is_paused]).await?.is_empty())
    }
}

/// Lists the paused kinds in alphabetical order.
#[cfg(feature = "axum-08")]
pub(crate) struct PausedKinds;

#[cfg(feature = "axum-08")]
impl Operation for PausedKinds {
    type Output = Vec<String>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<String>> {
        let kinds = super::rates::all(tx).await?.into_iter();
        Ok(kinds.filter(|(_, limits)| limits.is_paused).map(|(kind, _)| kind).collect())
    }
}
