//! A server's "slow down", or a start under a `key_rate`, holds back the jobs of one kind and key. They stay in
//! their key's line, and get no ticket until the hold is lifted.

use std::collections::BTreeMap;

use super::tickets;
use crate::error::Result;
use crate::store::leases::{Claim, Claimant};
use crate::store::sql::{statements, values};
use crate::store::{Lock, Locks, Transaction};
use crate::time::{self, Micros};

statements!(HOLD_KEY, END_SLOW_DOWN, ENDED_HOLDS, LIFT_HOLD);

const LIFTED_AT_ONCE: usize = 4096;

/// A kind and a key.
pub(in crate::store) type KindAndKey<'a> = (&'a str, &'a str);

/// Holds each kind and key until the given time. An existing hold is never shortened.
pub(in crate::store) async fn hold<T: Transaction>(
    tx: &mut T,
    ends: BTreeMap<KindAndKey<'_>, Micros>,
) -> Result<()> {
    let rows: Vec<_> =
        ends.into_iter().map(|((kind, key), end)| values![kind, key, end, 0_i64]).collect();
    tx.execute_each(HOLD_KEY, &rows, &[]).await
}

/// Starts the `key_rate` interval of each of these jobs that has one. The jobs are starting, so
/// their keys have no hold yet.
pub(in crate::store) async fn spend_rates<T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    claims: &[Claim],
) -> Result<()> {
    let (start, mut rows) = (time::after(tx.now(), tx.time_to_commit()), Vec::new());
    for Claim { kind, entry, .. } in claims {
        if let Some((interval, key)) = claimant.limits[*kind].key_interval.zip(entry.key.as_ref()) {
            rows.push(values![&entry.kind, key, start + interval, start + interval]);
        }
    }
    tx.execute_each(HOLD_KEY, &rows, &[]).await
}

/// Ends the "slow down" of these holds, and keeps only the part that is due to `key_rate`.
pub(in crate::store) async fn end_slow_downs<T: Transaction>(
    tx: &mut T,
    holds: Vec<KindAndKey<'_>>,
) -> Result<()> {
    let rows: Vec<_> = holds.iter().map(|(kind, key)| values![*kind, *key]).collect();
    tx.execute_each(END_SLOW_DOWN, &rows, &[]).await?;
    lift(tx, holds, tx.now()).await
}

/// Lifts those of these holds that end by `time`.
async fn lift<T: Transaction>(tx: &mut T, holds: Vec<KindAndKey<'_>>, time: Micros) -> Result<()> {
    let locks: Vec<Lock<'_>> = holds.iter().map(|(_, key)| Lock::key(key)).collect();
    tx.guard(Locks::These(&locks)).await?;
    let rows: Vec<_> = holds.into_iter().map(|(kind, key)| values![kind, key]).collect();
    let lifted: Vec<String> = tx.query_each(LIFT_HOLD, &rows, &values![time]).await?;
    tickets::issue(tx, lifted.iter().map(String::as_str).collect()).await
}

pub(in crate::store) async fn lift_ended<T: Transaction>(
    tx: &mut T,
    kinds: Vec<&str>,
) -> Result<()> {
    let (now, limit) = (tx.now(), LIFTED_AT_ONCE.div_ceil(kinds.len().max(1)));
    let kinds: Vec<_> = kinds.into_iter().map(|kind| values![kind]).collect();
    let ended: Vec<(String, String)> =
        tx.query_each(ENDED_HOLDS, &kinds, &values![now, limit]).await?;
    lift(tx, ended.iter().map(|(kind, key)| (&**kind, &**key)).collect(), now).await
}
