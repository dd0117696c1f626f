//! One batch of a relaunch, a cancel or a purge.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::keys::{self, Occasion};
use super::selection::{Selection, state_among};
use super::sql::Value;
use super::{Access, Keys, Operation, Transaction, unique};
use crate::error::Result;
use crate::progress::JobProgress;
use crate::time::Micros;
use crate::{ActionKind, Change, Filter, JobId, Relaunch, State, action};

// `$1` is the time, and `$2` a line for `actions`, or NULL. Each gains a `WHERE` from the filter.

/// Keeps about the latest hundred.
macro_rules! add_action {
    () => {
        "actions = coalesce(CASE WHEN length(actions) > 4000 THEN substr(actions, length(actions) - 4000)
                                 ELSE coalesce(actions, '') END || $2, actions)"
    };
}

/// `$3` says whether to drop the checkpoint. A worker of format 1 leaves that of a job that succeeds.
const RELAUNCH: &str = concat!(
    "UPDATE retry_jobs SET state = 'queued', state_time = $1, tries = 0, parked = 0, alone = 0,
        progress = NULL, result = NULL,
        checkpoint = CASE WHEN $3 = 1 OR state = 'succeeded' THEN NULL ELSE checkpoint END, ",
    add_action!()
);

/// A running job keeps its state, and so its key, until its worker lets go or its lapse is watched.
const CANCEL: &str = concat!(
    "UPDATE retry_jobs SET parked = 0,
        cancelling = CASE WHEN state = 'running' THEN 1 ELSE 0 END,
        claim = CASE WHEN state = 'running' THEN claim ELSE claim + 1 END,
        state_time = CASE WHEN state = 'running' THEN state_time ELSE $1 END,
        state = CASE WHEN state = 'running' THEN state ELSE 'cancelled' END, ",
    add_action!()
);

const PURGE: &str = "DELETE FROM retry_jobs";

const UNIQUE_VALUES: &str = "
    SELECT id, kind, unique_value FROM retry_jobs WHERE id = ANY($1) AND unique_value IS NOT NULL ORDER BY id";
const TRIES: &str = "SELECT id, tries, progress FROM retry_jobs WHERE id = ANY($1)";

/// After `RELAUNCH`, for the options that give each job something of its own.
const ADJUST: &str = "
    UPDATE retry_jobs SET state = $2, state_time = $3, tries = $4, progress = $5, args = coalesce($6, args)
    WHERE id = $1";

impl Change {
    /// The condition on the jobs that it may touch.
    pub(super) fn eligible(&self, filter: &Filter, now: Micros) -> String {
        use State::{Cancelled, Dead, Queued, Retrying, Running, Succeeded};
        match (self, &filter.states[..], &filter.ids) {
            (Self::Relaunch(_), [], None) => state_among(&[Dead]),
            (Self::Relaunch(_), [], _) => state_among(&[Dead, Cancelled, Retrying]),
            (Self::Relaunch(_), ..) => state_among(&[Dead, Cancelled, Retrying, Succeeded]),
            (Self::Cancel, ..) => format!(
                "{} AND NOT (cancelling = 1 AND state = 'running' AND state_time > {now})",
                state_among(&[Queued, Retrying, Running])
            ),
            (Self::Purge, ..) => state_among(&[Succeeded, Dead, Cancelled]),
        }
    }
}

/// Changes those of `ids` that still meet the filter.
pub(crate) struct ChangeBatch {
    pub(crate) change: Change,
    pub(crate) filter: Filter,
    pub(crate) ids: Vec<JobId>,
    pub(crate) actor: Option<String>,
    /// When each is to be due, if the relaunch is spread.
    pub(crate) due_times: HashMap<JobId, Micros>,
    pub(crate) new_args: Option<String>,
}

#[derive(Default)]
pub(crate) struct BatchChanged {
    /// The kind of each job.
    pub(crate) kinds: Vec<String>,
    pub(crate) twins: usize,
    /// Cancelled jobs whose leases have lapsed, so that perhaps no worker will end them.
    pub(crate) lapsed: Vec<JobId>,
}

/// A job's id, kind and unique value.
pub(crate) type WithValue = (JobId, String, String);

impl Operation for ChangeBatch {
    type Output = BatchChanged;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<BatchChanged> {
        match &self.change {
            Change::Relaunch(options) => self.relaunch(tx, options).await,
            Change::Cancel => {
                tx.lock_keys(Keys::All).await?;
                let (changed, _, keys) = self.update(tx, self.ids.clone()).await?;
                reorder(tx, &keys).await.map(|()| changed)
            }
            Change::Purge => Ok(self.update(tx, self.ids.clone()).await?.0),
        }
    }
}

impl ChangeBatch {
    async fn relaunch<T: Transaction>(
        &self,
        tx: &mut T,
        options: &Relaunch,
    ) -> Result<BatchChanged> {
        let with_values = unique_values(tx, &self.ids).await?;
        let values = with_values.iter().map(|(_, kind, value)| (&**kind, &**value)).collect();
        let mut holders = unique::lock(tx, &values).await?;
        let mut twins = HashSet::new();
        for (id, kind, value) in &with_values {
            if holders.entry((kind, value)).or_insert(*id) != id {
                twins.insert(*id);
            }
        }
        let ids: Vec<JobId> = self.ids.iter().copied().filter(|id| !twins.contains(id)).collect();

        tx.lock_keys(Keys::All).await?;
        let mut kept = HashMap::new();
        if options.keeps_tries {
            for mut row in tx.query(TRIES, &[Value::ids(ids.clone())]).await? {
                kept.insert(
                    row.take::<JobId>("id")?,
                    (row.take::<u32>("tries")?, JobProgress::from_stored(row.take("progress")?)),
                );
            }
        }
        let (changed, ids, keys) = self.update(tx, ids).await?;
        unique::take(tx, holders.into_iter().filter(|(_, holder)| ids.contains(holder)).collect())
            .await?;
        if options.keeps_tries || !self.due_times.is_empty() || self.new_args.is_some() {
            let adjust = |id: &JobId| {
                let (tries, progress) = kept.remove(id).unwrap_or_default();
                // Only what shapes the next waits. The deadline starts anew.
                let progress = progress.map(|it| JobProgress {
                    limit: it.limit,
                    previous_wait_ns: it.previous_wait_ns,
                    ..JobProgress::default()
                });
                [
                    id.0.into(),
                    State::waiting_after(tries).as_str().into(),
                    self.due_times.get(id).copied().unwrap_or(tx.now()).into(),
                    i64::from(tries).into(),
                    Value::Json(progress.as_ref().map(JobProgress::to_stored)),
                    Value::Text(self.new_args.as_deref()),
                ]
            };
            let lists: Vec<_> = ids.iter().map(adjust).collect();
            tx.query_each(ADJUST, &lists).await?;
        }
        reorder(tx, &keys).await?;
        Ok(BatchChanged { twins: twins.len(), ..changed })
    }

    /// Also returns the ids and the keys of the jobs that it changed.
    async fn update<T: Transaction>(
        &self,
        tx: &mut T,
        ids: Vec<JobId>,
    ) -> Result<(BatchChanged, BTreeSet<JobId>, HashSet<String>)> {
        let (statement, done, restarts) = match &self.change {
            Change::Relaunch(options) => (RELAUNCH, Some(ActionKind::Relaunched), options.restarts),
            Change::Cancel => (CANCEL, Some(ActionKind::Cancelled), false),
            Change::Purge => (PURGE, None, false),
        };
        let (mut selection, now) = (Selection::new(tx, &self.filter), tx.now());
        selection.bind(now);
        selection.bind(Value::Json(
            done.zip(self.actor.as_ref()).map(|(done, by)| action::line(done, by, Some(now))),
        ));
        selection.bind(i64::from(restarts));
        let ids = selection.bind(Value::ids(ids));
        let conditions = selection.conditions(&self.change.eligible(&self.filter, now), true);
        let sql = format!(
            "{statement} WHERE id = ANY({ids}) AND {conditions} RETURNING id, kind, key, state, state_time"
        );

        let (mut changed, mut ids, mut keys) =
            (BatchChanged::default(), BTreeSet::new(), HashSet::new());
        for mut row in tx.query(&sql, &selection.values).await? {
            let id = row.take("id")?;
            ids.insert(id);
            changed.kinds.push(row.take("kind")?);
            keys.extend(row.take::<Option<String>>("key")?);
            if row.take::<State>("state")? == State::Running
                && row.take::<Micros>("state_time")? <= now
            {
                changed.lapsed.push(id);
            }
        }
        Ok((changed, ids, keys))
    }
}

/// For jobs that have joined or left the lines of these keys.
async fn reorder<T: Transaction>(tx: &mut T, keys: &HashSet<String>) -> Result<()> {
    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    tx.announce();
    keys::unpark(tx, &keys, Occasion::Changed).await
}

async fn unique_values<T: Transaction>(tx: &mut T, ids: &[JobId]) -> Result<Vec<WithValue>> {
    let rows = tx.query(UNIQUE_VALUES, &[Value::ids(ids.iter().copied())]).await?;
    rows.into_iter()
        .map(|mut row| Ok((row.take("id")?, row.take("kind")?, row.take("unique_value")?)))
        .collect()
}

/// For a preview: those of the jobs that have a unique value, and whether another job holds it.
pub(crate) struct FindTwins(pub(crate) Vec<JobId>);

impl Operation for FindTwins {
    type Output = Vec<(WithValue, bool)>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Self::Output> {
        let jobs = unique_values(tx, &self.0).await?;
        let holders =
            unique::read(tx, &jobs.iter().map(|(_, kind, value)| (&**kind, &**value)).collect())
                .await?;
        let is_held = |(id, kind, value): &WithValue| {
            holders.get(&(&**kind, &**value)).is_some_and(|holder| holder != id)
        };
        Ok(jobs.iter().map(|job| (job.clone(), is_held(job))).collect())
    }
}
