//! Renewing leases.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use super::{Claimant, Lease, Token, lease_end};
use crate::JobId;
use crate::error::Result;
use crate::store::{Access, Operation, Transaction};

pub(crate) struct Renew {
    pub(crate) claimant: Arc<Claimant>,
    pub(crate) jobs: Vec<HeldJob>,
    /// Claim requests that have had no answer. They may have created leases, which must be renewed
    /// too.
    pub(crate) unanswered: Vec<Token>,
}

/// A job that the worker believes to be its own.
#[derive(Clone, Copy)]
pub(crate) struct HeldJob {
    pub(crate) id: JobId,
    pub(crate) version: i64,
    pub(crate) token: Token,
    /// Refund the job's try, so that it is not counted if the lease lapses.
    pub(crate) refund: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeaseStatus {
    Renewed,
    /// Renewed, but an operator has asked for it to stop.
    Cancelling,
    /// The claim still holds, but another transaction has locked the lease's row, so it can be
    /// neither renewed nor taken over.
    Locked,
    Ended,
}

pub(crate) struct Renewed {
    /// In the order of [`Renew::jobs`].
    pub(crate) statuses: Vec<LeaseStatus>,
    pub(crate) at: Instant,
}

impl Operation for Renew {
    type Output = Renewed;

    const ACCESS: Access = Access::Renewal;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Renewed> {
        let tokens = self.jobs.iter().map(|job| job.token).chain(self.unanswered.iter().copied());
        let mut leases = super::lock(tx, Vec::from_iter(tokens.collect::<HashSet<_>>())).await?;
        let renewed: HashSet<Token> = leases.iter().map(|lease| lease.token).collect();
        let mut ids = Lease::ids(&leases);
        ids.extend(self.jobs.iter().filter(|job| !renewed.contains(&job.token)).map(|job| job.id));
        let versions = super::versions(tx, ids).await?;

        let refunds: HashSet<JobId> =
            self.jobs.iter().filter(|job| job.refund).map(|job| job.id).collect();
        for lease in &mut leases {
            lease.keep_running(&versions);
            (lease.ends_at, lease.watched_for) = (lease_end(tx.now(), self.claimant.lease), None);
            for (id, _, is_refunded) in &mut lease.jobs {
                *is_refunded |= refunds.contains(id);
            }
        }
        super::save(tx, leases).await?;

        let status =
            |job: &HeldJob| match versions.get(&job.id).filter(|it| it.version == job.version) {
                None => LeaseStatus::Ended,
                Some(_) if !renewed.contains(&job.token) => LeaseStatus::Locked,
                Some(stored) if stored.is_cancelling => LeaseStatus::Cancelling,
                Some(_) => LeaseStatus::Renewed,
            };
        Ok(Renewed { statuses: self.jobs.iter().map(status).collect(), at: tx.began().instant })
    }
}
