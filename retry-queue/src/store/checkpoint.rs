use super::sql::Value;
use super::{Access, Operation, Transaction};
use crate::JobId;
use crate::error::Result;

const SAVE: &str =
    "UPDATE retry_jobs SET checkpoint = $3 WHERE id = $1 AND claim = $2 RETURNING id";

/// Returns false, and saves nothing, if the claim has ended.
pub(crate) struct SaveCheckpoint {
    pub(crate) id: JobId,
    pub(crate) fence: i64,
    pub(crate) json: Option<String>,
}

impl Operation for SaveCheckpoint {
    type Output = bool;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<bool> {
        let values = [self.id.0.into(), self.fence.into(), Value::Text(self.json.as_deref())];
        Ok(!tx.query(SAVE, &values).await?.is_empty())
    }
}
