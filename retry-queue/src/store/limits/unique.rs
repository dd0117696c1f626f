//! Twins: jobs of one kind with one unique value. A waiting one absorbs a push, and two that wait are merged.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::keys;
use crate::JobId;
use crate::error::Result;
use crate::store::sql::{Value, statements, values};
use crate::store::waiting::{self, Entry};
use crate::store::{Lock, Transaction, jobs};

statements!(WAITING_TWINS, ABSORB, REDIRECT_MERGES, ADD_MERGE, SURVIVORS);

/// Bounds one merge. The next claim that meets the survivor merges more.
const TWINS_AT_ONCE: usize = 2000;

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
    pub(in crate::store) survivors: Vec<Entry>,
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

/// Leaves one waiting job of each of these values. Needs their guard.
pub(in crate::store) async fn merge<T: Transaction>(
    tx: &mut T,
    values: Vec<Lock<'_>>,
) -> Result<Merged> {
    let (mut merged, mut absorptions, mut gone) = (Merged::default(), Vec::new(), Vec::new());
    let mut redirects = Vec::new();
    for mut twins in waiting_twins(tx, values).await? {
        let mut survivor = twins[0].clone();
        if twins.len() > 1 {
            merged.changed.extend(twins.iter().map(|twin| twin.job));
            for twin in twins.drain(1..) {
                survivor.absorb(&twin);
                redirects.push(values![twin.job, survivor.job]);
                gone.push(twin);
            }
            absorptions.push((twins.remove(0), survivor.clone()));
        }
        merged.survivors.push(survivor);
    }
    waiting::guard(tx, &gone).await?;
    waiting::leave(tx, &gone).await?;
    tx.execute_each(REDIRECT_MERGES, &redirects, &[]).await?;
    tx.execute_each(ADD_MERGE, &redirects, &[]).await?;
    jobs::delete(tx, gone.iter().map(|twin| twin.job).collect()).await?;
    save_absorptions(tx, absorptions).await?;
    Ok(merged)
}

/// Stores that these jobs have absorbed a twin, each as it was before and is after.
pub(in crate::store) async fn save_absorptions<T: Transaction>(
    tx: &mut T,
    mut jobs: Vec<(Entry, Entry)>,
) -> Result<()> {
    let rows: Vec<_> =
        jobs.iter().map(|(_, job)| values![job.job, job.due_at, job.priority]).collect();
    jobs.retain(|(before, after)| before.place() != after.place());
    let (before, after): (Vec<Entry>, Vec<Entry>) = jobs.into_iter().unzip();
    waiting::guard(tx, &before).await?;
    waiting::leave(tx, &before).await?;
    tx.execute_each(ABSORB, &rows, &values![tx.now()]).await?;
    waiting::enter(tx, &after).await
}

/// A running or waiting job that has each of these values, if there is one.
pub(in crate::store) async fn unfinished<'a, T: Transaction>(
    tx: &mut T,
    values: &[Lock<'a>],
) -> Result<HashMap<Lock<'a>, JobId>> {
    let mut found = keys::holders(tx, values).await?;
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
