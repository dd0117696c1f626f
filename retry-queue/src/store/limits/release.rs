//! Releases the keys and unique values of jobs that have ended, and decides which job gets each key next.
//! The caller must hold [`Transaction::guard`] for them.

use std::collections::HashSet;

use super::concurrency::TakenSlots;
use super::{lines, order, rates, tickets};
use crate::error::Result;
use crate::store::jobs::Entry;
use crate::store::sql::{statements, values};
use crate::store::waiting::{self, Line, TicketState};
use crate::store::{Lock, Locks, Transaction};
use crate::{JobId, time};

statements!(REMOVE_LOCK, LOCKS_OF_DELETED_JOBS);

/// Frees these locks. The caller runs jobs of `own_kinds`, and is about to claim.
pub(in crate::store) async fn release<T: Transaction>(
    tx: &mut T,
    locks: Vec<Lock<'_>>,
    own_kinds: &[&str],
) -> Result<()> {
    let rows: Vec<_> = locks.iter().map(|lock| values![lock.name, lock.kind]).collect();
    let (keys, values): (Vec<Lock<'_>>, Vec<Lock<'_>>) =
        locks.iter().partition(|it| it.kind.is_empty());
    // Do this first, so that a waiting duplicate is in its key's line when that key's tickets are
    // issued.
    lines::resume_duplicates(tx, &values).await?;
    tx.execute_each(REMOVE_LOCK, &rows, &[]).await?;

    let (mut uncontested, mut contested) = (Vec::new(), Vec::new());
    for firsts in tickets::firsts(tx, keys.iter().map(|key| key.name).collect()).await? {
        // A key is contested only if this worker cannot run one of the kinds that wait for it.
        // Otherwise its next claim chooses among them as among any other jobs.
        let has_unknown_kind = firsts.iter().any(|job| !own_kinds.contains(&job.kind.as_str()));
        if has_unknown_kind && firsts.len() > 1 {
            contested.push(firsts);
        } else {
            uncontested.extend(firsts);
        }
    }
    tickets::add(tx, uncontested.iter().map(|job| (job, TicketState::default())).collect()).await?;
    if contested.is_empty() { Ok(()) } else { take_turns(tx, &contested, own_kinds).await }
}

/// Keeps this worker from starving kinds that it cannot run. If a key's earliest job is of such a
/// kind, the key's other tickets are hidden for two poll intervals, so that another worker can
/// claim that job. A job that is not claimed in that time is not favoured again until a worker has
/// tried to claim it.
async fn take_turns<T: Transaction>(
    tx: &mut T,
    keys: &[Vec<Entry>],
    own_kinds: &[&str],
) -> Result<()> {
    let tickets = keys.iter().flatten().map(|job| (job, Line::Ready)).collect();
    let earlier = waiting::take(tx, tickets).await?.into_iter();
    let offered: HashSet<JobId> = earlier.filter(|(_, it)| *it).map(|(job, _)| job).collect();
    let (limits, taken, now) = (rates::all(tx).await?, TakenSlots::read(tx).await?, tx.now());
    let until = time::after(tx.began().real_now, 2 * T::TRAITS.poll_interval);
    let mut tickets = Vec::new();
    for firsts in keys {
        let can_start = |job: &&Entry| {
            !offered.contains(&job.job)
                && !taken.is_full(&job.kind)
                && limits.get(&job.kind).is_none_or(|it| !it.is_closed(now))
        };
        let earliest = firsts.iter().filter(can_start).min_by_key(|job| job.sort_key());
        let favoured = earliest.filter(|job| !own_kinds.contains(&job.kind.as_str()));
        for job in firsts {
            let is_favoured = favoured.map(|favoured| favoured.kind == job.kind);
            let was_offered = offered.contains(&job.job) || is_favoured == Some(true);
            let hidden_until = (is_favoured == Some(false)).then_some(until);
            tickets.push((job, TicketState { hidden_until, was_offered }));
        }
    }
    tickets::add(tx, tickets).await
}

/// Frees the locks of running jobs whose rows were deleted by hand.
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
