//! Deleting succeeded jobs that are past their retention.

use std::sync::Arc;
use std::time::Duration;

use super::claim::Claimant;
use super::sql::{self, Value};
use super::{Access, Operation, Transaction};
use crate::error::Result;
use crate::time;

const BATCH: usize = 2000;

const EXPIRED: &str = "
    SELECT id FROM retry_jobs
    WHERE state = 'succeeded' AND kind = ANY($1) AND parked = 0 AND state_time <= $2
    LIMIT $3 FOR UPDATE SKIP LOCKED";
const DELETE: &str = "DELETE FROM retry_jobs WHERE id = ANY($1)";

/// Deletes one batch, and returns whether more may remain.
pub(crate) struct Prune {
    pub(crate) claimant: Arc<Claimant>,
    pub(crate) retention: Duration,
}

impl Operation for Prune {
    type Output = bool;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<bool> {
        let ended_by = tx.now() - time::span(self.retention);
        let values = [Value::Texts(self.claimant.kinds.clone()), ended_by.into(), BATCH.into()];
        let ids: Vec<i64> = sql::column(tx.query(EXPIRED, &values).await?, "id")?;
        let count = ids.len();
        if count > 0 {
            tx.query(DELETE, &[Value::Ints(ids)]).await?;
        }
        Ok(count == BATCH)
    }
}
