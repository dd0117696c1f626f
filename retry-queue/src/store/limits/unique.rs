//! `unique`: jobs with the same kind and unique value are duplicates. A waiting job *absorbs* the
//! push of a duplicate, and two waiting duplicates are merged into one, the *survivor*.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{lines, locks};
use crate::JobId;
use crate::error::Result;
use crate::store::jobs::{self, Decoders, Entry};
use crate::store::sql::{Value, row, statements, values};
use crate::store::{Lock, Transaction, waiting};
use crate::time::Micros;

statements!(WAITING_DUPLICATES, LOCK_DUPLICATES, ABSORB, REPLACE_JOB, MARK_MERGED);
statements!(REDIRECT_MERGES, ADD_MERGE, FORGET_MERGE, SURVIVORS, MERGED_INTO);

/// The most duplicates that one merge reads. The next claim that meets the survivor merges more.
const DUPLICATES_AT_ONCE: usize = 2000;

row! {
    /// What a duplicate hands on to the job that absorbs it.
    #[derive(Clone, Copy, Default)]
    pub(in crate::store) struct Absorbed {
        /// When the duplicate was last pushed. The deadline counts from then.
        pub(in crate::store) pushed_at: Micros,
        /// The duplicate was not pushed by an `on_dead`, so the survivor's own `on_dead` must run
        /// if it dies.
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
    /// Takes on a duplicate's priority if that is higher, and its time if that is earlier and this is no retry.
    pub(in crate::store) fn absorb(&mut self, duplicate: &Self) {
        self.priority = self.priority.max(duplicate.priority);
        if !self.is_retry {
            self.due_at = self.due_at.min(duplicate.due_at);
        }
    }
}

#[derive(Default)]
pub(in crate::store) struct Merged {
    /// The one waiting job of each value that has any.
    survivors: Vec<Entry>,
    /// The jobs that took part in a merge. Any of their entries that were read before the merge are
    /// stale.
    pub(in crate::store) changed: HashSet<JobId>,
}

/// The waiting jobs, grouped by unique value. The first of each group is to survive a merge: a job
/// that has run, because it has a history, or else the oldest.
async fn waiting_duplicates<T: Transaction>(
    tx: &mut T,
    mut values: Vec<Lock<'_>>,
) -> Result<Vec<Vec<Entry>>> {
    values.sort_unstable();
    values.dedup();
    let rows: Vec<_> = values.iter().map(|value| values![value.kind, value.name]).collect();
    let mut found: Vec<(Entry, bool)> =
        tx.query_each(WAITING_DUPLICATES, &rows, &values![DUPLICATES_AT_ONCE]).await?;
    found.sort_by_key(|(entry, has_run)| (!has_run, entry.job));
    // A job with a ticket is found twice.
    found.dedup_by_key(|(entry, _)| entry.job);
    let mut by_value = BTreeMap::<_, Vec<Entry>>::new();
    for (entry, _) in found {
        by_value.entry((entry.kind.clone(), entry.unique.clone())).or_default().push(entry);
    }
    Ok(by_value.into_values().collect())
}

/// Locks those of these jobs that can be merged. A job is skipped, and later runs by itself, if
/// another transaction has locked its row (waiting would block the claim) or if its arguments do
/// not decode (it could not do its duplicate's work).
async fn lock_mergeable<T: Transaction>(
    tx: &mut T,
    jobs: Vec<&Entry>,
    decoders: &Decoders<'_>,
) -> Result<HashMap<JobId, Mergeable>> {
    let rows: Vec<_> = jobs.into_iter().map(|job| values![job.job]).collect();
    let found: Vec<(JobId, String, String, Mergeable)> =
        tx.query_each(LOCK_DUPLICATES, &rows, &[]).await?;
    let can_run = |kind: &str, args: &str| decoders.get(kind).is_none_or(|check| check(args));
    let mergeable = found.into_iter().filter(|(_, kind, args, _)| can_run(kind, args));
    Ok(mergeable.map(|(id, .., job)| (id, job)).collect())
}

/// Merges duplicates, so that one waiting job is left for each of these values. The caller must
/// hold their guard.
///
/// A merged job's row is kept until the survivor is deleted, as one of the user's tables may refer
/// to it.
pub(in crate::store) async fn merge<T: Transaction>(
    tx: &mut T,
    values: Vec<Lock<'_>>,
    decoders: &Decoders<'_>,
) -> Result<Merged> {
    let (mut merged, mut absorptions, mut gone) = (Merged::default(), Vec::new(), Vec::new());
    let (groups, mut redirects) = (waiting_duplicates(tx, values).await?, Vec::new());
    let mut replacements = Vec::new();
    let with_duplicates =
        groups.iter().filter(|duplicates| duplicates.len() > 1).flatten().collect();
    let mergeable = lock_mergeable(tx, with_duplicates, decoders).await?;
    for mut duplicates in groups {
        if duplicates.len() > 1 {
            duplicates.retain(|duplicate| mergeable.contains_key(&duplicate.job));
        }
        let Some(mut survivor) = duplicates.first().cloned() else { continue };
        if duplicates.len() > 1 {
            merged.changed.extend(duplicates.iter().map(|duplicate| duplicate.job));
            let replacing = duplicates
                .iter()
                .map(|duplicate| duplicate.job)
                .filter(|id| mergeable[id].replaces)
                .max();
            let replacing = replacing.filter(|id| *id != survivor.job);
            replacements.extend(replacing.map(|duplicate| values![survivor.job, duplicate]));
            let mut absorbed = Absorbed::default();
            // In the order of their pushes, so that a replacement undoes only the earlier ones.
            duplicates[1..].sort_by_key(|duplicate| duplicate.job);
            for duplicate in duplicates.drain(1..) {
                if replacing == Some(duplicate.job) {
                    survivor = Entry { job: survivor.job, ..duplicate.clone() };
                    absorbed.is_ordinary = false;
                }
                survivor.absorb(&duplicate);
                absorbed.add(mergeable[&duplicate.job].absorbed);
                redirects.push((duplicate.job, survivor.job));
                gone.push(duplicate);
            }
            absorptions.push((duplicates.remove(0), survivor.clone(), absorbed));
        }
        merged.survivors.push(survivor);
    }
    waiting::guard(tx, &gone).await?;
    lines::leave(tx, &gone).await?;
    let rows: Vec<_> = redirects.iter().map(|(job, survivor)| values![*job, *survivor]).collect();
    tx.execute_each(REDIRECT_MERGES, &rows, &[]).await?;
    add_merges(tx, redirects).await?;
    let rows: Vec<_> = gone.iter().map(|duplicate| values![duplicate.job]).collect();
    tx.execute_each(MARK_MERGED, &rows, &[]).await?;
    tx.execute_each(REPLACE_JOB, &replacements, &[]).await?;
    save_absorptions(tx, absorptions).await?;
    Ok(merged)
}

/// The job that is to absorb a push of each of these values, where there is one. The caller must
/// hold the guard of the values.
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

/// Saves jobs that have absorbed a duplicate. Each comes as its entry before and its entry after.
pub(in crate::store) async fn save_absorptions<T: Transaction>(
    tx: &mut T,
    jobs: Vec<(Entry, Entry, Absorbed)>,
) -> Result<()> {
    let (mut rows, mut before, mut after) = (Vec::new(), Vec::new(), Vec::new());
    for (old, new, duplicate) in jobs {
        rows.push(values![
            new.job,
            new.due_at,
            new.priority,
            duplicate.pushed_at,
            duplicate.is_ordinary
        ]);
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

/// Records that the first job of each pair was merged into the second.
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

/// The ids of the jobs that were merged into each of these, in order.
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
    let waiting = waiting_duplicates(tx, values.to_vec()).await?;
    let waiting: HashMap<Lock<'_>, JobId> = waiting
        .iter()
        .filter_map(|duplicates| Some((duplicates[0].unique_lock()?, duplicates[0].job)))
        .collect();
    found.extend(values.iter().filter_map(|value| Some((*value, *waiting.get(value)?))));
    Ok(found)
}

/// Maps each of these ids that was merged into another job to that job's id.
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
