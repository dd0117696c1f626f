//! Twins: jobs of one kind with one unique value. A waiting one absorbs a push, and two that wait are merged.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{lines, locks};
use crate::JobId;
use crate::error::Result;
use crate::store::jobs::{self, Decoders, Entry};
use crate::store::sql::{Value, row, statements, values};
use crate::store::{Lock, Transaction, waiting};
use crate::time::Micros;

statements!(WAITING_TWINS, LOCK_TWINS, ABSORB, REPLACE_JOB, MARK_MERGED);
statements!(REDIRECT_MERGES, ADD_MERGE, FORGET_MERGE, SURVIVORS, MERGED_INTO);

/// Bounds one merge. The next claim that meets the survivor merges more.
const TWINS_AT_ONCE: usize = 2000;

row! {
    /// What a twin hands on to the job that absorbs it.
    #[derive(Clone, Copy, Default)]
    pub(in crate::store) struct Absorbed {
        /// When it was last pushed. The deadline counts from then.
        pub(in crate::store) pushed_at: Micros,
        /// It is not the job of an `on_dead`, so its own death is to be reported.
        pub(in crate::store) is_ordinary: bool,
    }
}

row! {
    struct Mergeable {
        absorbed: Absorbed,
        replaces: bool,
    }
}

impl Absorbed {
    pub(in crate::store) fn add(&mut self, other: Self) {
        self.pushed_at = self.pushed_at.max(other.pushed_at);
        self.is_ordinary |= other.is_ordinary;
    }
}

impl Entry {
    /// Takes on a twin's priority if that is higher, and its time if that is earlier and this is no retry.
    pub(in crate::store) fn absorb(&mut self, twin: &Self) {
        self.priority = self.priority.max(twin.priority);
        if !self.is_retry {
            self.due_at = self.due_at.min(twin.due_at);
        }
    }
}

#[derive(Default)]
pub(in crate::store) struct Merged {
    /// The one waiting job of each value that has any.
    survivors: Vec<Entry>,
    /// The jobs that took part in a merge. Entries of theirs that were read before are stale.
    pub(in crate::store) changed: HashSet<JobId>,
}

/// The waiting jobs of each of these values that has any, with the one that is to survive a merge first:
/// one that has run, as it has a history, or else the oldest.
async fn waiting_twins<T: Transaction>(
    tx: &mut T,
    mut values: Vec<Lock<'_>>,
) -> Result<Vec<Vec<Entry>>> {
    values.sort_unstable();
    values.dedup();
    let rows: Vec<_> = values.iter().map(|value| values![value.kind, value.name]).collect();
    let mut found: Vec<(Entry, bool)> =
        tx.query_each(WAITING_TWINS, &rows, &values![TWINS_AT_ONCE]).await?;
    found.sort_by_key(|(entry, has_run)| (!has_run, entry.job));
    // A job with a ticket is found twice.
    found.dedup_by_key(|(entry, _)| entry.job);
    let mut by_value = BTreeMap::<_, Vec<Entry>>::new();
    for (entry, _) in found {
        by_value.entry((entry.kind.clone(), entry.unique.clone())).or_default().push(entry);
    }
    Ok(by_value.into_values().collect())
}

/// Locks those of these jobs that can be merged. A row that someone else has locked must hold nothing up, and
/// arguments that do not decode cannot stand in for a twin's. Such a job is left to run by itself.
async fn lock_mergeable<T: Transaction>(
    tx: &mut T,
    jobs: Vec<&Entry>,
    decoders: &Decoders<'_>,
) -> Result<HashMap<JobId, Mergeable>> {
    let rows: Vec<_> = jobs.into_iter().map(|job| values![job.job]).collect();
    let found: Vec<(JobId, String, String, Mergeable)> =
        tx.query_each(LOCK_TWINS, &rows, &[]).await?;
    let can_run = |kind: &str, args: &str| decoders.get(kind).is_none_or(|check| check(args));
    let mergeable = found.into_iter().filter(|(_, kind, args, _)| can_run(kind, args));
    Ok(mergeable.map(|(id, .., job)| (id, job)).collect())
}

/// Leaves one waiting job of each of these values. Needs their guard.
///
/// A merged job's row stays until its survivor's goes, as a table of the user's may refer to it.
pub(in crate::store) async fn merge<T: Transaction>(
    tx: &mut T,
    values: Vec<Lock<'_>>,
    decoders: &Decoders<'_>,
) -> Result<Merged> {
    let (mut merged, mut absorptions, mut gone) = (Merged::default(), Vec::new(), Vec::new());
    let (groups, mut redirects) = (waiting_twins(tx, values).await?, Vec::new());
    let mut replacements = Vec::new();
    let with_twins = groups.iter().filter(|twins| twins.len() > 1).flatten().collect();
    let mergeable = lock_mergeable(tx, with_twins, decoders).await?;
    for mut twins in groups {
        if twins.len() > 1 {
            twins.retain(|twin| mergeable.contains_key(&twin.job));
        }
        let Some(mut survivor) = twins.first().cloned() else { continue };
        if twins.len() > 1 {
            merged.changed.extend(twins.iter().map(|twin| twin.job));
            let replacing =
                twins.iter().map(|twin| twin.job).filter(|id| mergeable[id].replaces).max();
            let replacing = replacing.filter(|id| *id != survivor.job);
            replacements.extend(replacing.map(|twin| values![survivor.job, twin]));
            let mut absorbed = Absorbed::default();
            // In the order of their pushes, so that a replacement undoes only the earlier ones.
            twins[1..].sort_by_key(|twin| twin.job);
            for twin in twins.drain(1..) {
                if replacing == Some(twin.job) {
                    survivor = Entry { job: survivor.job, ..twin.clone() };
                    absorbed.is_ordinary = false;
                }
                survivor.absorb(&twin);
                absorbed.add(mergeable[&twin.job].absorbed);
                redirects.push((twin.job, survivor.job));
                gone.push(twin);
            }
            absorptions.push((twins.remove(0), survivor.clone(), absorbed));
        }
        merged.survivors.push(survivor);
    }
    waiting::guard(tx, &gone).await?;
    lines::leave(tx, &gone).await?;
    let rows: Vec<_> = redirects.iter().map(|(job, survivor)| values![*job, *survivor]).collect();
    tx.execute_each(REDIRECT_MERGES, &rows, &[]).await?;
    add_merges(tx, redirects).await?;
    let rows: Vec<_> = gone.iter().map(|twin| values![twin.job]).collect();
    tx.execute_each(MARK_MERGED, &rows, &[]).await?;
    tx.execute_each(REPLACE_JOB, &replacements, &[]).await?;
    save_absorptions(tx, absorptions).await?;
    Ok(merged)
}

/// The job that is to absorb a push of each of these values, where there is one. Needs their guard.
pub(in crate::store) async fn absorbers<T: Transaction>(
    tx: &mut T,
    values: Vec<Lock<'_>>,
    decoders: &Decoders<'_>,
) -> Result<Vec<Entry>> {
    let mut jobs = merge(tx, values, decoders).await?.survivors;
    let mergeable = lock_mergeable(tx, jobs.iter().collect(), decoders).await?;
    jobs.retain(|job| mergeable.contains_key(&job.job));
    Ok(jobs)
}

/// Stores that these jobs have absorbed a twin, each as it was before and is after.
pub(in crate::store) async fn save_absorptions<T: Transaction>(
    tx: &mut T,
    jobs: Vec<(Entry, Entry, Absorbed)>,
) -> Result<()> {
    let (mut rows, mut before, mut after) = (Vec::new(), Vec::new(), Vec::new());
    for (old, new, twin) in jobs {
        rows.push(values![new.job, new.due_at, new.priority, twin.pushed_at, twin.is_ordinary]);
        if old != new {
            before.push(old);
            after.push(new);
        }
    }
    waiting::guard(tx, &before).await?;
    lines::leave(tx, &before).await?;
    tx.execute_each(ABSORB, &rows, &[]).await?;
    lines::enter(tx, &after).await
}

/// Has the first id of each pair lead to the second.
pub(in crate::store) async fn add_merges<T: Transaction>(
    tx: &mut T,
    merges: Vec<(JobId, JobId)>,
) -> Result<()> {
    let rows: Vec<_> = merges.into_iter().map(|(job, survivor)| values![job, survivor]).collect();
    tx.execute_each(ADD_MERGE, &rows, &[]).await
}

/// As [`follow_merges`], for jobs that this transaction has pushed. Nobody has seen the ids of the merged
/// ones, so nothing is kept of them.
pub(in crate::store) async fn forget_merged<T: Transaction>(
    tx: &mut T,
    ids: &[JobId],
) -> Result<Vec<JobId>> {
    let survivors = survivors(tx, ids).await?;
    let rows: Vec<_> = survivors.keys().map(|id| values![*id]).collect();
    tx.execute_each(FORGET_MERGE, &rows, &[]).await?;
    jobs::delete(tx, survivors.keys().copied().collect()).await?;
    Ok(ids.iter().map(|id| *survivors.get(id).unwrap_or(id)).collect())
}

/// The ids that lead to each of these jobs, in order.
pub(in crate::store) async fn merged_into<T: Transaction>(
    tx: &mut T,
    survivors: Vec<JobId>,
) -> Result<HashMap<JobId, Vec<JobId>>> {
    let rows: Vec<_> = survivors.into_iter().map(|id| values![id]).collect();
    let mut merges: Vec<(JobId, JobId)> = tx.query_each(MERGED_INTO, &rows, &[]).await?;
    merges.sort_unstable();
    let mut by_survivor = HashMap::<JobId, Vec<JobId>>::new();
    for (job, survivor) in merges {
        by_survivor.entry(survivor).or_default().push(job);
    }
    Ok(by_survivor)
}

/// A running or waiting job that has each of these values, if there is one.
pub(in crate::store) async fn unfinished<'a, T: Transaction>(
    tx: &mut T,
    values: &[Lock<'a>],
) -> Result<HashMap<Lock<'a>, JobId>> {
    let mut found = locks::holders(tx, values).await?;
    let waiting = waiting_twins(tx, values.to_vec()).await?;
    let waiting: HashMap<Lock<'_>, JobId> =
        waiting.iter().filter_map(|twins| Some((twins[0].unique_lock()?, twins[0].job))).collect();
    found.extend(values.iter().filter_map(|value| Some((*value, *waiting.get(value)?))));
    Ok(found)
}

/// For those of these ids whose jobs were merged into another, that job's.
pub(in crate::store) async fn survivors<T: Transaction>(
    tx: &mut T,
    ids: &[JobId],
) -> Result<HashMap<JobId, JobId>> {
    Ok(tx.query(SURVIVORS, &[Value::ids(ids.iter().copied())]).await?.into_iter().collect())
}

/// These ids, with that of each merged job replaced by its survivor's.
pub(in crate::store) async fn follow_merges<T: Transaction>(
    tx: &mut T,
    ids: &[JobId],
) -> Result<Vec<JobId>> {
    let survivors = survivors(tx, ids).await?;
    Ok(ids.iter().map(|id| *survivors.get(id).unwrap_or(id)).collect())
}
