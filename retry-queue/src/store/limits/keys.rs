//! The locks that running jobs hold, and who gets a key next.
//!
//! While a key is free, the first job of each kind in its line has a ticket, and so has the first retry.
//! Whatever frees a key or changes its line issues them. All of this needs [`Transaction::guard`].

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::places::Taken;
use super::{order, rates};
use crate::JobId;
use crate::error::Result;
use crate::store::sql::{statements, values};
use crate::store::waiting::{self, Entry, Line, Turn};
use crate::store::{Lock, Locks, Transaction};
use crate::time;

statements!(ADD_LOCK, REMOVE_LOCK, LOCK_HOLDER, LOCKS_OF_DELETED_JOBS, BLOCKERS, NEXT_FIRST_AT_KEY);

/// Gives these jobs their keys and unique values.
pub(in crate::store) async fn lock<T: Transaction>(tx: &mut T, jobs: Vec<&Entry>) -> Result<()> {
    let mut rows = Vec::new();
    for job in jobs {
        rows.extend(job.locks().map(|lock| values![lock.name, lock.kind, job.job]));
    }
    tx.execute_each(ADD_LOCK, &rows, &[]).await
}

/// Frees these locks. The caller runs jobs of `own_kinds`, and is about to claim.
pub(in crate::store) async fn release<T: Transaction>(
    tx: &mut T,
    locks: Vec<Lock<'_>>,
    own_kinds: &[&str],
) -> Result<()> {
    let rows: Vec<_> = locks.iter().map(|lock| values![lock.name, lock.kind]).collect();
    let (keys, values): (Vec<Lock<'_>>, Vec<Lock<'_>>) =
        locks.iter().partition(|it| it.kind.is_empty());
    // First, so that a twin is in its key's line when that key's tickets are issued.
    waiting::resume_twins(tx, &values).await?;
    tx.execute_each(REMOVE_LOCK, &rows, &[]).await?;

    let (mut uncontested, mut contested) = (Vec::new(), Vec::new());
    for firsts in firsts(tx, keys.iter().map(|key| key.name).collect()).await? {
        // A worker that knows all the kinds chooses among them as among any other jobs.
        let has_stranger = firsts.iter().any(|job| !own_kinds.contains(&job.kind.as_str()));
        if has_stranger && firsts.len() > 1 {
            contested.push(firsts);
        } else {
            uncontested.extend(firsts);
        }
    }
    add_tickets(tx, uncontested.iter().map(|job| (job, Turn::default())).collect()).await?;
    if contested.is_empty() { Ok(()) } else { take_turns(tx, &contested, own_kinds).await }
}

/// Where a key's earliest job is of a kind that only another worker can know, hides the other tickets for
/// two polls. A job that lets that chance pass gets no second one, until a worker has asked for it.
async fn take_turns<T: Transaction>(
    tx: &mut T,
    keys: &[Vec<Entry>],
    own_kinds: &[&str],
) -> Result<()> {
    let tickets = keys.iter().flatten().map(|job| (job, Line::Ready)).collect();
    let earlier = waiting::take(tx, tickets).await?.into_iter();
    let offered: HashSet<JobId> = earlier.filter(|(_, it)| *it).map(|(job, _)| job).collect();
    let (limits, taken, now) = (rates::all(tx).await?, Taken::read(tx).await?, tx.now());
    let until = time::after(tx.began().real_now, 2 * T::TRAITS.poll_interval);
    let mut tickets = Vec::new();
    for firsts in keys {
        let can_start = |job: &&Entry| {
            !offered.contains(&job.job)
                && !taken.is_full(&job.kind)
                && limits.get(&job.kind).is_none_or(|it| !it.is_closed(now))
        };
        let earliest = firsts.iter().filter(can_start).min_by_key(|job| job.place());
        let favoured = earliest.filter(|job| !own_kinds.contains(&job.kind.as_str()));
        for job in firsts {
            let is_favoured = favoured.map(|favoured| favoured.kind == job.kind);
            let was_offered = offered.contains(&job.job) || is_favoured == Some(true);
            let hidden_until = (is_favoured == Some(false)).then_some(until);
            tickets.push((job, Turn { hidden_until, was_offered }));
        }
    }
    add_tickets(tx, tickets).await
}

/// For keys whose lines have changed.
pub(in crate::store) async fn issue_tickets<T: Transaction>(
    tx: &mut T,
    keys: BTreeSet<&str>,
) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    let locks: Vec<Lock<'_>> = keys.iter().map(|key| Lock::key(key)).collect();
    let held = holders(tx, &locks).await?;
    let free = locks.iter().filter(|lock| !held.contains_key(lock)).map(|lock| lock.name);
    let firsts = firsts(tx, free.collect()).await?;
    add_tickets(tx, firsts.iter().flatten().map(|job| (job, Turn::default())).collect()).await
}

async fn add_tickets<T: Transaction>(tx: &mut T, tickets: Vec<(&Entry, Turn)>) -> Result<()> {
    if !tickets.is_empty() {
        tx.announce();
    }
    waiting::add(tx, tickets.into_iter().map(|(job, turn)| (job, Line::Ready, turn))).await
}

/// For each key, the first fresh job and the first retry of each kind that is under no hold.
async fn firsts<T: Transaction>(tx: &mut T, keys: Vec<&str>) -> Result<Vec<Vec<Entry>>> {
    let start: Vec<_> = keys.iter().map(|key| values![Line::Key.name(key), "", false]).collect();
    let mut found: Vec<(Entry, bool)> = tx.query_each(NEXT_FIRST_AT_KEY, &start, &[]).await?;
    let mut by_key = BTreeMap::<String, Vec<Entry>>::new();
    while !found.is_empty() {
        let mut previous = Vec::with_capacity(found.len());
        for (job, is_held) in found {
            let key = job.key.clone().unwrap_or_default();
            previous.push(values![Line::Key.name(&key), job.kind.clone(), job.is_retry]);
            by_key.entry(key).or_default().extend((!is_held).then_some(job));
        }
        found = tx.query_each(NEXT_FIRST_AT_KEY, &previous, &[]).await?;
    }
    Ok(by_key.into_values().collect())
}

/// The running job that has each of these locks, if one does.
pub(in crate::store) async fn holders<'a, T: Transaction>(
    tx: &mut T,
    locks: &[Lock<'a>],
) -> Result<HashMap<Lock<'a>, JobId>> {
    let rows: Vec<_> =
        locks.iter().enumerate().map(|(n, it)| values![n, it.name, it.kind]).collect();
    let found: Vec<(usize, JobId)> = tx.query_each(LOCK_HOLDER, &rows, &[]).await?;
    Ok(found.into_iter().map(|(number, job)| (locks[number], job)).collect())
}

/// Those of these jobs that cannot start now, and the line in which each is to wait.
pub(in crate::store) async fn blocked<T: Transaction>(
    tx: &mut T,
    mut jobs: Vec<&Entry>,
) -> Result<HashMap<JobId, Line>> {
    jobs.retain(|job| job.locks().next().is_some());
    let rows: Vec<_> =
        jobs.iter().map(|job| values![job.job, &job.kind, &job.key, &job.unique]).collect();
    let found: Vec<(JobId, bool, bool)> = tx.query_each(BLOCKERS, &rows, &[]).await?;
    let line = |(job, by_twin, by_key)| match (by_key, by_twin) {
        (true, _) => Some((job, Line::Key)),
        (_, true) => Some((job, Line::Unique)),
        _ => None,
    };
    Ok(found.into_iter().filter_map(line).collect())
}

/// Frees the locks of running jobs that were deleted behind the queue's back.
pub(in crate::store) async fn release_orphaned<T: Transaction>(tx: &mut T) -> Result<()> {
    if tx.query::<()>(LOCKS_OF_DELETED_JOBS, &[]).await?.is_empty() {
        return Ok(());
    }
    tx.guard(Locks::All).await?;
    let orphaned: Vec<(String, String)> = tx.query(LOCKS_OF_DELETED_JOBS, &[]).await?;
    let keys = orphaned.iter().filter(|(_, kind)| kind.is_empty());
    order::advance_keys(tx, keys.map(|(key, _)| key.as_str()).collect()).await?;
    release(tx, orphaned.iter().map(|(name, kind)| Lock { name, kind }).collect(), &[]).await
}
