//! A worker's main transaction: it records the jobs that ended and claims the next ones.

use std::time::Instant;

use super::claim::{self, ClaimRequest, Claimed};
use super::keys::{self, Occasion};
use super::settlement::Settlement;
use super::sql::{self, Value};
use super::{Access, Keys, Operation, Transaction, insert};
use crate::JobId;
use crate::error::Result;

const DEAD: &str = "SELECT id FROM retry_jobs WHERE id = ANY($1) AND (state = 'dead') IS TRUE";

pub(crate) struct Exchange {
    pub(crate) settlements: Vec<Settlement>,
    pub(crate) request: Option<ClaimRequest>,
}

pub(crate) struct Receipt {
    /// Jobs whose settlement came after their claim had ended.
    pub(crate) refused: Vec<JobId>,
    pub(crate) claimed: Option<Claimed>,
    pub(crate) leased_at: Instant,
}

impl Operation for Exchange {
    type Output = Receipt;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Receipt> {
        let refused = settle(tx, &self.settlements).await?;
        let claimed = match &self.request {
            Some(request) => Some(claim::claim(tx, request).await?),
            None => None,
        };
        Ok(Receipt { refused, claimed, leased_at: tx.began().instant })
    }
}

async fn settle<T: Transaction>(tx: &mut T, settlements: &[Settlement]) -> Result<Vec<JobId>> {
    if settlements.is_empty() {
        return Ok(Vec::new());
    }
    let keys: Vec<&str> = settlements.iter().filter_map(|end| end.claim.key.as_deref()).collect();
    if !keys.is_empty() {
        tx.lock_keys(Keys::These(&keys)).await?;
    }
    let refused = tx.settle(settlements).await?;
    keys::unpark(tx, &keys, Occasion::Freed).await?;
    push_on_dead(tx, settlements, &refused).await?;
    Ok(refused)
}

/// A settlement that is repeated is refused, so each death has one job. A cancel may have come first.
async fn push_on_dead<T: Transaction>(
    tx: &mut T,
    settlements: &[Settlement],
    refused: &[JobId],
) -> Result<()> {
    let deaths =
        settlements.iter().filter(|end| end.on_dead.is_some() && !refused.contains(&end.claim.id));
    let deaths: Vec<&Settlement> = deaths.collect();
    if deaths.is_empty() {
        return Ok(());
    }
    let ids = Value::ids(deaths.iter().map(|end| end.claim.id));
    let dead: Vec<JobId> = sql::column(tx.query(DEAD, &[ids]).await?, "id")?;
    let deaths = deaths.into_iter().filter(|end| dead.contains(&end.claim.id));
    let jobs: Vec<_> = deaths.filter_map(|end| end.on_dead.as_deref().cloned()).collect();
    insert::insert(tx, &jobs).await.map(drop)
}
