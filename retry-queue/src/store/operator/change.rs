//! One batch of a relaunch, a cancel or a purge.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::selection::Selection;
use crate::counted::{Counted, Membership};
use crate::error::Result;
use crate::progress::JobProgress;
use crate::store::jobs::{self, Entry, Head, OrderRow};
use crate::store::leases::Running;
use crate::store::limits::{key_holds, lines, order, unique};
use crate::store::sql::{Value, statements, values};
use crate::store::{Access, Lock, Locks, Operation, Transaction};
use crate::time::{self, Micros};
use crate::{ActionKind, Change, Filter, JobId, Relaunch, State, action, ending};

statements!(LOCK_JOBS, RELAUNCH, CANCEL_WAITING, CANCEL_RUNNING, ADD_ACTION, DROP_TAGS);

/// Changes those of `ids` that still meet the filter, and are as they were counted.
pub(crate) struct ChangeBatch {
    pub(crate) change: Change,
    pub(crate) filter: Filter,
    pub(crate) counted: Option<Counted>,
    pub(crate) ids: Vec<JobId>,
    pub(crate) actor: Option<String>,
    /// For a spread relaunch: when the first job is to be due, and the interval between jobs.
    pub(crate) spread: Option<(Micros, Duration)>,
    pub(crate) new_args: Option<String>,
}

#[derive(Default)]
pub(crate) struct BatchChanged {
    /// The kind of each job.
    pub(crate) kinds: Vec<String>,
    pub(crate) duplicates: usize,
    /// Cancelled jobs whose leases have lapsed, so that perhaps no worker will end them.
    pub(crate) lapsed: Vec<JobId>,
}

impl Operation for ChangeBatch {
    type Output = BatchChanged;

    const ACCESS: Access = Access::ConfirmedWrite;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<BatchChanged> {
        // Wait for locked rows first. Waiting while holding the guard of all keys would stop every
        // worker.
        let mut ids = self.lock_jobs(tx).await?;
        if self.change != Change::Purge {
            tx.guard(Locks::All).await?;
            ids = self.lock_jobs(tx).await?;
        }
        let filter = Filter { ids: Some(ids), after: None, limit: None, ..self.filter.clone() };
        let mut selection = Selection::new(tx, &filter).await?;
        selection.only_eligible(&self.change, self.filter.ids.is_some());
        let mut found: Vec<(JobId, i64)> = selection.rows(tx, "id, version").await?;
        if let Some(counted) = &self.counted {
            found.retain(|(id, version)| counted.membership(*id, *version) == Membership::Counted);
        }
        let ids: Vec<JobId> = found.into_iter().map(|(id, _)| id).collect();
        let mut heads = jobs::heads(tx, &ids).await?;
        let mut jobs: Vec<Head> = ids.iter().filter_map(|id| heads.remove(id)).collect();

        let (changed, done) = match &self.change {
            Change::Relaunch(options) => {
                (self.relaunch(tx, &mut jobs, options).await?, Some(ActionKind::Relaunched))
            }
            Change::Cancel => {
                (self.cancel(tx, &mut jobs, &selection.running).await?, Some(ActionKind::Cancelled))
            }
            Change::Purge => (jobs::delete(tx, ids).await.map(|()| BatchChanged::default())?, None),
        };
        if let Some((done, actor)) = done.zip(self.actor.as_ref()) {
            let ids: Vec<_> = jobs.iter().map(|job| values![job.id]).collect();
            tx.execute_each(ADD_ACTION, &ids, &values![action::line(done, actor, Some(tx.now()))])
                .await?;
        }
        Ok(BatchChanged { kinds: jobs.into_iter().map(|job| job.kind).collect(), ..changed })
    }
}

impl ChangeBatch {
    /// Locks the jobs' rows, and returns their ids after following merges. While its row is locked,
    /// a job can still be claimed, but it cannot end.
    async fn lock_jobs<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobId>> {
        let ids = unique::follow_merges(tx, &self.ids).await?;
        tx.execute(LOCK_JOBS, &[Value::ids(ids.iter().copied())]).await?;
        Ok(ids)
    }

    /// A running job keeps its lease, and so its key, until its worker stops it or it is taken
    /// over.
    async fn cancel<T: Transaction>(
        &self,
        tx: &mut T,
        jobs: &mut Vec<Head>,
        running: &Running,
    ) -> Result<BatchChanged> {
        let waited = stop_waiting(tx, jobs.iter().collect()).await?;
        let states = &self.filter.states;
        jobs.retain(|job| {
            waited.contains(&job.id) || states.is_empty() || states.contains(&State::Running)
        });
        let ids = |has_waited: bool| -> Vec<_> {
            jobs.iter()
                .filter(|job| waited.contains(&job.id) == has_waited)
                .map(|job| values![job.id])
                .collect()
        };
        tx.execute_each(CANCEL_WAITING, &ids(true), &values![tx.now()]).await?;
        tx.execute_each(CANCEL_RUNNING, &ids(false), &[]).await?;
        order::advance(tx, jobs.iter().filter_map(|job| Some(job.order_row()?.order())).collect())
            .await?;
        let has_lapsed = |id: &JobId| running.get(id).is_some_and(|run| run.has_lapsed);
        let lapsed = jobs.iter().map(|job| job.id).filter(has_lapsed).collect();
        Ok(BatchChanged { lapsed, ..BatchChanged::default() })
    }

    async fn relaunch<T: Transaction>(
        &self,
        tx: &mut T,
        jobs: &mut Vec<Head>,
        options: &Relaunch,
    ) -> Result<BatchChanged> {
        let duplicates = duplicates(tx, jobs.iter().collect()).await?;
        let waited =
            stop_waiting(tx, jobs.iter().filter(|job| job.status.is_waiting()).collect()).await?;
        jobs.retain(|job| {
            waited.contains(&job.id) || (job.status.is_finished() && !duplicates.contains(&job.id))
        });

        let (mut rows, mut entries, mut in_place, mut to_back) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (position, job) in (0..).zip(jobs.iter()) {
            let tries = if options.keeps_tries { job.tries } else { 0 };
            // Keep only the state that the back-off needs. The deadline starts anew.
            let progress = job.progress().filter(|_| options.keeps_tries).map(|it| {
                let JobProgress { limit, previous_wait_ns, .. } = *it;
                JobProgress { limit, previous_wait_ns, ..JobProgress::default() }.to_stored()
            });
            let due_at = self.spread.map_or(tx.now(), |(first, step)| {
                time::after(first, step.saturating_mul(position))
            });
            let ending = job.ending().map(|it| ending::line(&it));
            rows.push(values![
                job.id,
                State::waiting_after(tries),
                tries,
                due_at,
                progress,
                ending
            ]);
            let is_retry = tries > 0;
            match job.order_row().map(|it| OrderRow { is_retry, ..it }) {
                Some(order_row) if job.status.is_finished() => to_back.push(order_row),
                Some(order_row) => in_place.push(order_row),
                None => entries.push(Entry {
                    is_retry,
                    due_at,
                    alone: false,
                    undecodable: false,
                    ..job.entry()
                }),
            }
        }
        tx.execute_each(RELAUNCH, &rows, &values![&self.new_args, options.restarts]).await?;
        if self.new_args.is_some() && !options.keeps_tags {
            for job in jobs.iter() {
                tx.execute(DROP_TAGS, &values![job.id]).await?;
            }
        }
        lines::enter(tx, &entries).await?;
        order::send_to_back(tx, &mut to_back).await?;
        order::join(tx, [in_place, to_back].concat()).await?;
        let holds = jobs.iter().filter_map(|job| Some((&*job.kind, job.key.as_deref()?)));
        key_holds::end_slow_downs(tx, holds.collect()).await?;
        tx.announce();
        Ok(BatchChanged { duplicates: duplicates.len(), ..BatchChanged::default() })
    }
}

/// Takes those of these jobs that are not running out of their lines and orders, and returns them.
async fn stop_waiting<T: Transaction>(tx: &mut T, jobs: Vec<&Head>) -> Result<HashSet<JobId>> {
    let entries: Vec<Entry> = jobs.iter().map(|job| job.entry()).collect();
    let mut waited = lines::leave(tx, &entries).await?;
    let (ordered, entries): (Vec<OrderRow>, Vec<Entry>) =
        jobs.iter().filter_map(|job| Some((job.order_row()?, job.entry()))).unzip();
    let (firsts, others): (Vec<&OrderRow>, Vec<&OrderRow>) =
        ordered.iter().partition(|it| waited.contains(&it.job));
    order::remove(tx, &firsts, false).await?;
    waited.extend(order::remove(tx, &others, true).await?);
    order::remove_reminders(tx, entries).await?;
    Ok(waited)
}

/// The finished jobs that a relaunch skips: an unfinished job, or an earlier one of these, has their unique value.
async fn duplicates<T: Transaction>(tx: &mut T, mut jobs: Vec<&Head>) -> Result<HashSet<JobId>> {
    jobs.retain(|job| job.status.is_finished());
    let mut with_values = Vec::new();
    for job in jobs {
        with_values
            .extend(job.unique.as_deref().map(|name| (Lock { name, kind: &job.kind }, job.id)));
    }
    let values: Vec<Lock<'_>> = with_values.iter().map(|(value, _)| *value).collect();
    let mut holders = unique::unfinished(tx, &values).await?;
    with_values.retain(|(value, id)| holders.entry(*value).or_insert(*id) != id);
    Ok(with_values.into_iter().map(|(_, id)| id).collect())
}

/// For a preview. Returns the unique value of each of these jobs that has one, or `None` if a relaunch of
/// them all would skip it.
pub(crate) struct FindDuplicates(pub(crate) Vec<JobId>);

impl Operation for FindDuplicates {
    type Output = HashMap<JobId, Option<String>>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Self::Output> {
        let heads = jobs::heads(tx, &self.0).await?;
        let duplicates =
            duplicates(tx, self.0.iter().filter_map(|id| heads.get(id)).collect()).await?;
        let value =
            |job: Head| Some((job.id, Some(job.unique?).filter(|_| !duplicates.contains(&job.id))));
        Ok(heads.into_values().filter(|job| job.status.is_finished()).filter_map(value).collect())
    }
}
