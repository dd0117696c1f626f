//! `concurrency`: how many jobs of a kind run at once, across all workers.
//!
//! A lease lists the places that its jobs take. A place is taken for as long as its job has the version that was
//! claimed, so whatever ends a claim frees it.

use std::collections::HashMap;

use super::rates::{self, AllowedStarts};
use crate::error::Result;
use crate::store::Transaction;
use crate::store::leases::{self, Claimant, Slot};
use crate::store::sql::{Value, foreign_value, statements};

statements!(PLACES, KINDS_WITH_READY_JOBS);

/// For each kind that has any: how many places are taken, and the highest limit of the workers that took them.
#[derive(Default)]
pub(in crate::store) struct TakenSlots(HashMap<String, (u32, u32)>);

impl TakenSlots {
    pub(in crate::store) async fn read<T: Transaction>(tx: &mut T) -> Result<Self> {
        let mut slots = Vec::<Slot>::new();
        for listed in tx.query::<String>(PLACES, &[]).await? {
            slots.extend(serde_json::from_str::<Vec<Slot>>(&listed).map_err(|_| foreign_value())?);
        }
        let versions = leases::versions(tx, slots.iter().map(|(id, ..)| *id).collect()).await?;
        let mut taken = Self::default();
        for (id, version, kind, limit) in slots {
            if versions.get(&id).is_some_and(|job| job.version == version) {
                let (count, highest) = taken.0.entry(kind).or_default();
                (*count, *highest) = (*count + 1, limit.max(*highest));
            }
        }
        Ok(taken)
    }

    /// How many more jobs a worker with this limit may start.
    pub(in crate::store) fn room(&self, kind: &str, limit: u32) -> usize {
        limit.saturating_sub(self.0.get(kind).map_or(0, |(count, _)| *count)) as usize
    }

    /// As far as a worker that does not know the kind can tell.
    pub(in crate::store) fn is_full(&self, kind: &str) -> bool {
        self.0.get(kind).is_some_and(|(count, highest)| count >= highest)
    }
}

/// Leaves each kind no more starts than it has free places, and locks those of which it leaves any.
pub(in crate::store) async fn cap_starts<T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    allowed: &mut AllowedStarts,
) -> Result<()> {
    let limits = claimant.limits.iter().enumerate().filter(|(kind, _)| allowed.starts[*kind] > 0);
    let limited: Vec<(usize, &str, u32)> = limits
        .filter_map(|(kind, it)| Some((kind, claimant.kinds[kind], it.concurrency?)))
        .collect();
    if limited.is_empty() {
        return Ok(());
    }
    // A kind that is idle or full is not locked, so that it costs the others little.
    let names = Value::Texts(limited.iter().map(|(_, name, _)| *name).collect());
    let ready: Vec<String> = tx.query(KINDS_WITH_READY_JOBS, &[names]).await?;
    let mut taken =
        if ready.is_empty() { TakenSlots::default() } else { TakenSlots::read(tx).await? };
    let mut locked = Vec::new();
    for &(kind, name, limit) in &limited {
        let is_wanted = ready.iter().any(|it| it == name) && taken.room(name, limit) > 0;
        if is_wanted && rates::lock_kind(tx, name).await? {
            locked.push(kind);
        }
    }
    if !locked.is_empty() {
        // Another worker may have started a job before the lock was ours.
        taken = TakenSlots::read(tx).await?;
    }
    for (kind, name, limit) in limited {
        allowed.cap(kind, if locked.contains(&kind) { taken.room(name, limit) } else { 0 });
    }
    Ok(())
}
