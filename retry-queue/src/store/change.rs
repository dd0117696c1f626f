//! One batch of a relaunch, a cancel or a purge: finding its jobs, and changing them.

use std::collections::HashSet;

use super::keys::{self, Occasion};
use super::selection::{self, Selection, state_among};
use super::sql::{self, Value};
use super::{Access, Operation, Plan, Transaction};
use crate::error::Result;
use crate::time::Micros;
use crate::{Filter, JobId, State};

const HIGHEST_ID: &str = "SELECT max(id) AS id FROM retry_jobs";

// `$1` is the time. Each gains a `WHERE` from the filter.

const RELAUNCH: &str = "
    UPDATE retry_jobs SET state = 'queued', state_time = $1, tries = 0, parked = 0, alone = 0,
        progress = NULL, result = NULL";

/// A running job keeps its state, and so its key, until its worker lets go or its lapse is watched.
const CANCEL: &str = "
    UPDATE retry_jobs SET parked = 0,
        cancelling = CASE WHEN state = 'running' THEN 1 ELSE 0 END,
        claim = CASE WHEN state = 'running' THEN claim ELSE claim + 1 END,
        state_time = CASE WHEN state = 'running' THEN state_time ELSE $1 END,
        state = CASE WHEN state = 'running' THEN state ELSE 'cancelled' END";

const PURGE: &str = "DELETE FROM retry_jobs";

/// What to do to many jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// [`Queue::relaunch`](crate::Queue::relaunch)
    Relaunch,
    /// [`Queue::cancel`](crate::Queue::cancel)
    Cancel,
    /// [`Queue::purge`](crate::Queue::purge)
    Purge,
}

impl Action {
    /// The condition on the jobs that it may touch.
    fn eligible(self, filter: &Filter, now: Micros) -> String {
        use State::{Cancelled, Dead, Queued, Retrying, Running, Succeeded};
        match (self, &filter.states[..], &filter.ids) {
            (Self::Relaunch, [], None) => state_among(&[Dead]),
            (Self::Relaunch, [], _) => state_among(&[Dead, Cancelled, Retrying]),
            (Self::Relaunch, ..) => state_among(&[Dead, Cancelled, Retrying, Succeeded]),
            (Self::Cancel, ..) => format!(
                "{} AND NOT (cancelling = 1 AND state = 'running' AND state_time > {now})",
                state_among(&[Queued, Retrying, Running])
            ),
            (Self::Purge, ..) => state_among(&[Succeeded, Dead, Cancelled]),
        }
    }
}

/// Reads the ids of the next batch, which is the filter's page. Also returns the highest id that may
/// be changed, so that jobs which are pushed meanwhile are not chased.
pub(crate) struct FindBatch {
    pub(crate) action: Action,
    pub(crate) filter: Filter,
    pub(crate) highest: Option<JobId>,
}

impl Operation for FindBatch {
    type Output = (Vec<JobId>, JobId);

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        selection::plan(&self.filter)
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Self::Output> {
        let highest = match self.highest {
            Some(highest) => highest,
            None => {
                let found = sql::column::<Option<JobId>>(tx.query(HIGHEST_ID, &[]).await?, "id")?;
                found.into_iter().flatten().next().unwrap_or(JobId(0))
            }
        };
        let mut selection = Selection::new(tx, &self.filter);
        let eligible = self.action.eligible(&self.filter, tx.now());
        let also = format!("{eligible} AND id + 0 <= {}", selection.bind(highest.0));
        let sql = selection.ids(&also);
        Ok((sql::column(tx.query(&sql, &selection.values).await?, "id")?, highest))
    }
}

/// Changes those of `ids` that still meet the filter.
pub(crate) struct ChangeBatch {
    pub(crate) action: Action,
    pub(crate) filter: Filter,
    pub(crate) ids: Vec<JobId>,
}

pub(crate) struct Changed {
    pub(crate) count: usize,
    /// Cancelled jobs whose leases have lapsed, so that perhaps no worker will end them.
    pub(crate) lapsed: Vec<JobId>,
}

impl Operation for ChangeBatch {
    type Output = Changed;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Changed> {
        let now = tx.now();
        let mut selection = Selection::new(tx, &self.filter);
        let change = match self.action {
            Action::Relaunch => RELAUNCH,
            Action::Cancel => CANCEL,
            Action::Purge => PURGE,
        };
        selection.bind(now);
        let ids = selection.bind(Value::ids(self.ids.clone()));
        let conditions = selection.conditions(&self.action.eligible(&self.filter, now), true);
        let sql = format!(
            "{change} WHERE id = ANY({ids}) AND {conditions} RETURNING id, key, state, state_time"
        );
        if self.action == Action::Purge {
            let count = tx.query(&sql, &selection.values).await?.len();
            return Ok(Changed { count, lapsed: Vec::new() });
        }

        tx.lock_keys().await?;
        let rows = tx.query(&sql, &selection.values).await?;
        let (count, mut lapsed, mut keys) = (rows.len(), Vec::new(), HashSet::<String>::new());
        for mut row in rows {
            keys.extend(row.take::<Option<String>>("key")?);
            if row.take::<State>("state")? == State::Running
                && row.take::<Micros>("state_time")? <= now
            {
                lapsed.push(row.take("id")?);
            }
        }
        let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
        keys::unpark(tx, &keys, Occasion::Changed).await?;
        tx.announce();
        Ok(Changed { count, lapsed })
    }
}
