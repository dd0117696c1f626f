//! `concurrency`: how many jobs of a kind run at once, across all workers.
//!
//! A lease lists the slots that its jobs take. A slot is taken for as long as its job has the
//! version that was claimed, so anything that ends a claim frees the slot.

use std::collections::HashMap;

use super::rates::{self, AllowedStarts};
use crate::error::Result;
use crate::store::Transaction;
use crate::store::leases::{self, Claimant, Slot};
use crate::store::sql::{Value, corrupt_value, statements};

statements!(PLACES, KINDS_WITH_READY_JOBS);

/// For each kind with running jobs: how many slots are taken, and the highest limit among the
/// workers that took them.
#[derive(Default)]
pub(in crate::store) struct TakenSlots(HashMap<String, (u32, u32)>);

impl TakenSlots {
    pub(in crate::store) async fn read<T: Transaction>(tx: &mut T) -> Result<Self> {
        let mut slots = Vec::<Slot>::new();
        for listed in tx.query::<String>(PLACES, &[]).await? {
            slots.extend(serde_json::from_str::<Vec<Slot>>(&listed).map_err(|_| corrupt_value())?);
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

    /// Whether all of the kind's slots are taken, judged by the limits stored in the leases. This
    /// works for a kind that the caller has not registered.
    pub(in crate::store) fn is_full(&self, kind: &str) -> bool {
        self.0.get(kind).is_some_and(|(count, highest)| count >= highest)
    }
}

/// Caps each kind's allowed starts at its number of free slots, and locks the kinds that may still
/// start a job.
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
