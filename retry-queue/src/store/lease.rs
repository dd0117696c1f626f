//! A worker's other transactions: renewing leases, looking ahead, and pruning.

use std::sync::Arc;
use std::time::Duration;

use super::sql::Parameters;
use super::{Access, Operation, Transaction};
use crate::error::Result;
use crate::{JobId, State, time};

/// Extends the leases of those `(job, fence)` claims that still hold.
pub(crate) struct Renew {
    pub(crate) claims: Vec<(JobId, i64)>,
    pub(crate) lease: Duration,
}

pub(crate) struct Renewed {
    pub(crate) claim: (JobId, i64),
    pub(crate) cancelling: bool,
}

impl Operation for Renew {
    type Output = Vec<Renewed>;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<Renewed>> {
        let claims: Vec<_> =
            self.claims.iter().map(|(id, fence)| format!("({id}, {fence})")).collect();
        let mut values = Parameters::new(T::DIALECT);
        let sql = format!(
            "UPDATE retry_jobs SET state_time = {} FROM (VALUES {}) AS held
             WHERE id = held.column1 AND claim = held.column2 RETURNING id, claim, cancelling",
            values.int(time::after(tx.now(), self.lease)),
            claims.join(", "),
        );
        let rows = tx.query(&sql, &values).await?.into_iter();
        Ok(rows
            .map(|mut row| Renewed { claim: (row.id(), row.int()), cancelling: row.flag() })
            .collect())
    }
}

/// Asks when there will be work of these kinds, without taking a write lock.
pub(crate) struct Look(pub(crate) Arc<[&'static str]>);

#[derive(Default)]
pub(crate) struct Outlook {
    /// Until the next job is due or the next lease lapses.
    pub(crate) next: Option<Duration>,
    /// Whether a job is running, on any worker, or waiting for its key.
    pub(crate) in_progress: bool,
}

impl Operation for Look {
    type Output = Outlook;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Outlook> {
        let mut values = Parameters::new(T::DIALECT);
        let kinds: Vec<_> = self.0.iter().map(|kind| format!("({})", values.text(kind))).collect();
        let sql = format!(
            "SELECT line.column1, line.column2, (
                 SELECT state_time FROM retry_jobs
                 WHERE state = line.column1 AND kind = known.column1 AND parked = line.column2
                 ORDER BY state_time LIMIT 1)
             FROM (VALUES {}) AS known, (VALUES
                 ('queued', 0), ('retrying', 0), ('running', 0), ('queued', 1), ('retrying', 1)
             ) AS line",
            kinds.join(", "),
        );
        let mut outlook = Outlook::default();
        for mut row in tx.query(&sql, &values).await? {
            let (state, parked) = (row.state()?, row.flag());
            let Some(state_time) = row.optional_int() else { continue };
            outlook.in_progress |= parked || state == State::Running;
            if !parked {
                let wait = time::between(tx.now(), state_time);
                outlook.next = Some(outlook.next.map_or(wait, |next| next.min(wait)));
            }
        }
        Ok(outlook)
    }
}

/// Deletes a batch of succeeded jobs that are past their retention. Returns whether more remain.
pub(crate) struct Prune {
    pub(crate) kinds: Arc<[&'static str]>,
    pub(crate) retention: Duration,
}

impl Operation for Prune {
    type Output = bool;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<bool> {
        const BATCH: usize = 2000;
        let mut more = false;
        for kind in self.kinds.iter() {
            let mut values = Parameters::new(T::DIALECT);
            // The outer condition spares a job that was relaunched in between. It is written so
            // that no planner takes it for a way into the index.
            let sql = format!(
                "DELETE FROM retry_jobs WHERE state || '' = 'succeeded' AND id IN (
                     SELECT id FROM retry_jobs
                     WHERE state = 'succeeded' AND kind = {} AND parked = 0 AND state_time <= {}
                     ORDER BY state_time LIMIT {BATCH})
                 RETURNING id",
                values.text(kind),
                values.int(tx.now() - time::span(self.retention)),
            );
            more |= tx.query(&sql, &values).await?.len() == BATCH;
        }
        Ok(more)
    }
}
