//! Saving a running job's checkpoint.

use crate::JobId;
use crate::error::Result;
use crate::store::sql::{statements, values};
use crate::store::{Access, Operation, Transaction};

statements!(SAVE_CHECKPOINT);

/// Returns false, and saves nothing, if the claim has ended.
pub(crate) struct SaveCheckpoint {
    pub(crate) id: JobId,
    pub(crate) version: i64,
    pub(crate) json: Option<String>,
}

impl Operation for SaveCheckpoint {
    type Output = bool;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<bool> {
        let saved: Vec<()> =
            tx.query(SAVE_CHECKPOINT, &values![self.id, self.version, &self.json]).await?;
        Ok(!saved.is_empty())
    }
}
