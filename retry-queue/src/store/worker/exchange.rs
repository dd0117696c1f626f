//! A worker's main transaction: it records the jobs that ended and claims the next ones.

use std::sync::Arc;
use std::time::Instant;

use super::claim::{self, ClaimRequest, Claimed};
use super::settlement::{self, Settled, Settlement};
use crate::error::Result;
use crate::store::leases::{self, Claimant, Token};
use crate::store::{Access, Operation, Transaction};

pub(crate) struct Exchange {
    pub(crate) claimant: Arc<Claimant>,
    pub(crate) settlements: Vec<Settlement>,
    /// The leases whose last jobs are among the settlements.
    pub(crate) ended_leases: Vec<Token>,
    pub(crate) request: Option<ClaimRequest>,
}

pub(crate) struct Receipt {
    pub(crate) settled: Settled,
    pub(crate) claimed: Option<Claimed>,
    pub(crate) leased_at: Instant,
}

impl Operation for Exchange {
    type Output = Receipt;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Receipt> {
        let settled = settlement::settle(tx, &self.claimant, &self.settlements).await?;
        let mut ended = self.ended_leases.clone();
        for end in self.settlements.iter().filter(|end| settled.locked.contains(&end.claim.id)) {
            ended.retain(|token| *token != end.claim.batch.token);
        }
        leases::remove(tx, ended).await?;
        let claimed = match &self.request {
            Some(request) => Some(claim::claim(tx, &self.claimant, request).await?),
            None => None,
        };
        Ok(Receipt { settled, claimed, leased_at: tx.began().instant })
    }
}
