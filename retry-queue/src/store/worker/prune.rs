//! Deletes succeeded jobs that are past their retention, along with orphaned locks, abandoned
//! schedules and old commit tokens.
//!
//! A success writes no indexed column, so no index finds jobs by when they succeeded. But no job
//! succeeds before it is due, so a pass reads the jobs that were due before the cut-off, page by
//! page.

use std::sync::Arc;
use std::time::Duration;

use crate::JobId;
use crate::error::Result;
use crate::store::leases::Claimant;
use crate::store::limits::release::release_orphaned;
use crate::store::sql::{statements, values};
use crate::store::{Access, Operation, Transaction, jobs, schedules};
use crate::time::{self, Micros};

statements!(from "../jobs": OLDEST, LOCK_SUCCEEDED);

const PAGE: usize = 2000;

/// For each kind that a pass has not finished: its index in `Claimant::kinds`, and the due time and
/// id of the last job read.
pub(crate) type PrunePass = Vec<(usize, Micros, JobId)>;

/// Reads one page, and returns what is left of the pass.
pub(crate) struct Prune {
    pub(crate) claimant: Arc<Claimant>,
    pub(crate) retention: Duration,
    /// Empty to start a new pass.
    pub(crate) pass: PrunePass,
}

impl Operation for Prune {
    type Output = PrunePass;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<PrunePass> {
        let (kinds, mut pass) = (&self.claimant.kinds, self.pass.clone());
        if pass.is_empty() {
            release_orphaned(tx).await?;
            schedules::forget_unannounced(tx).await?;
            tx.forget_old_commits().await?;
            pass.extend((0..kinds.len()).map(|kind| (kind, -1, JobId(0))));
        }
        let (cut_off, limit) =
            (tx.now() - time::span(self.retention), PAGE.div_ceil(pass.len().max(1)));
        let cursors: Vec<_> =
            pass.iter().map(|&(kind, due_at, id)| values![kind, kinds[kind], due_at, id]).collect();
        let mut page: Vec<(usize, Micros, JobId, bool)> =
            tx.query_each(OLDEST, &cursors, &values![cut_off, limit]).await?;

        let expired: Vec<_> = page.iter().filter(|job| job.3).map(|job| values![job.2]).collect();
        let expired = tx.query_each(LOCK_SUCCEEDED, &expired, &[]).await?;
        jobs::delete(tx, expired).await?;

        page.sort_unstable();
        let full = page.chunk_by(|one, other| one.0 == other.0).filter(|jobs| jobs.len() == limit);
        Ok(full
            .map(|jobs| jobs[limit - 1])
            .map(|(kind, due_at, id, _)| (kind, due_at, id))
            .collect())
    }
}
