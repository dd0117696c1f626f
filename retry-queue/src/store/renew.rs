//! Renewing leases.

use std::sync::Arc;
use std::time::Instant;

use super::claim::{Claimant, Token, by_id, lease_end};
use super::sql::{self, Value};
use super::{Access, Operation, Transaction};
use crate::JobId;
use crate::error::Result;

/// A row that someone has locked must delay no other.
const LOCK_HELD: &str =
    "SELECT id, claim, cancelling FROM retry_jobs WHERE id = ANY($1) FOR UPDATE SKIP LOCKED";
const READ_HELD: &str = "SELECT id, claim FROM retry_jobs WHERE id = ANY($1)";
const LOCK_UNANSWERED: &str = "
    SELECT id FROM retry_jobs
    WHERE state = 'running' AND kind = ANY($1) AND holder - claim = ANY($2)
    FOR UPDATE SKIP LOCKED";
const RENEW: &str =
    "UPDATE retry_jobs SET state_time = $2, watched_lease = NULL WHERE id = ANY($1)";
const REFUND: &str = "
    UPDATE retry_jobs SET tries = tries - 1, refunded_claim = claim
    WHERE id = ANY($1) AND coalesce(refunded_claim, -1) <> claim";

pub(crate) struct Renew {
    pub(crate) claimant: Arc<Claimant>,
    pub(crate) leases: Vec<Lease>,
    /// Requests that may have made claims of which the worker has not heard.
    pub(crate) unanswered: Vec<Token>,
}

#[derive(Clone, Copy)]
pub(crate) struct Lease {
    pub(crate) id: JobId,
    pub(crate) fence: i64,
    /// Give its try back, so that a lapse costs nothing.
    pub(crate) refund: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Renewed,
    /// Renewed, but an operator has asked for it to stop.
    Cancelling,
    /// Still ours. Someone has locked the row, so it can be neither renewed nor taken over.
    Locked,
    Ended,
}

pub(crate) struct Renewed {
    /// In the order of [`Renew::leases`].
    pub(crate) standings: Vec<Standing>,
    pub(crate) at: Instant,
}

impl Operation for Renew {
    type Output = Renewed;

    const ACCESS: Access = Access::Renewal;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Renewed> {
        let standings = self.standings(tx).await?;
        let is_ours =
            |standing: &Standing| matches!(standing, Standing::Renewed | Standing::Cancelling);
        let ours = self.leases.iter().zip(&standings).filter(|(_, standing)| is_ours(standing));
        let ours: Vec<&Lease> = ours.map(|(lease, _)| lease).collect();

        let mut ids: Vec<JobId> = ours.iter().map(|lease| lease.id).collect();
        if !self.unanswered.is_empty() {
            let values =
                [Value::Texts(self.claimant.kinds.clone()), Value::Ints(self.unanswered.clone())];
            ids.extend(sql::column::<JobId>(tx.query(LOCK_UNANSWERED, &values).await?, "id")?);
        }
        let end = lease_end(tx.now(), self.claimant.lease);
        tx.query(RENEW, &[Value::ids(ids), end.into()]).await?;
        if ours.iter().any(|lease| lease.refund) {
            let refunded = ours.iter().filter(|lease| lease.refund).map(|lease| lease.id);
            let refunded = Value::ids(refunded);
            tx.query(REFUND, &[refunded]).await?;
        }
        Ok(Renewed { standings, at: tx.began().instant })
    }
}

impl Renew {
    async fn standings<T: Transaction>(&self, tx: &mut T) -> Result<Vec<Standing>> {
        let ids = [Value::ids(self.leases.iter().map(|lease| lease.id))];
        let mut held = Vec::new();
        for (id, mut row) in by_id(tx.query(LOCK_HELD, &ids).await?)? {
            let standing =
                if row.take("cancelling")? { Standing::Cancelling } else { Standing::Renewed };
            held.push(((id, row.take::<i64>("claim")?), standing));
        }
        let mut standings = std::collections::HashMap::new();
        if held.len() < self.leases.len() {
            for (id, mut row) in by_id(tx.query(READ_HELD, &ids).await?)? {
                standings.insert((id, row.take("claim")?), Standing::Locked);
            }
        }
        standings.extend(held);
        let standing = |lease: &Lease| standings.get(&(lease.id, lease.fence)).copied();
        Ok(self.leases.iter().map(|lease| standing(lease).unwrap_or(Standing::Ended)).collect())
    }
}
