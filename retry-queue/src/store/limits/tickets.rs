//! Tickets, which let the first jobs in a free key's line be claimed.
//!
//! While a key is free, the first fresh job and the first retry of each kind in its line have a
//! *ticket*: a second entry, in the ready line. Any code that frees a key or changes its line must
//! issue the tickets, and must hold [`Transaction::guard`] for the key.

use std::collections::{BTreeMap, BTreeSet};

use super::locks::holders;
use crate::error::Result;
use crate::store::jobs::Entry;
use crate::store::sql::{statements, values};
use crate::store::waiting::{self, Line, TicketState};
use crate::store::{Lock, Transaction};

statements!(NEXT_FIRST_AT_KEY);

/// Issues tickets for those of these keys that are free. Call it after their lines have changed.
pub(in crate::store) async fn issue<T: Transaction>(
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
    add(tx, firsts.iter().flatten().map(|job| (job, TicketState::default())).collect()).await
}

pub(super) async fn add<T: Transaction>(
    tx: &mut T,
    tickets: Vec<(&Entry, TicketState)>,
) -> Result<()> {
    if !tickets.is_empty() {
        tx.announce();
    }
    waiting::add(tx, tickets.into_iter().map(|(job, ticket)| (job, Line::Ready, ticket))).await
}

/// For each key, the first fresh job and the first retry of each kind that is under no hold.
pub(super) async fn firsts<T: Transaction>(tx: &mut T, keys: Vec<&str>) -> Result<Vec<Vec<Entry>>> {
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
