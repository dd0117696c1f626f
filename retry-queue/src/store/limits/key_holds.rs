//! A server's "slow down" holds back the jobs of one kind and key. They stay in their key's line, and get
//! no ticket until the hold is lifted.

use std::collections::BTreeMap;

use super::keys;
use crate::error::Result;
use crate::store::sql::{statements, values};
use crate::store::{Lock, Locks, Transaction};
use crate::time::Micros;

statements!(HOLD_KEY, ENDED_HOLDS, LIFT_HOLD);

const LIFTED_AT_ONCE: usize = 4096;

/// A kind and a key.
pub(in crate::store) type Held<'a> = (&'a str, &'a str);

/// Never shortens a hold.
pub(in crate::store) async fn hold<T: Transaction>(
    tx: &mut T,
    ends: BTreeMap<Held<'_>, Micros>,
) -> Result<()> {
    let rows: Vec<_> = ends.into_iter().map(|((kind, key), end)| values![kind, key, end]).collect();
    tx.execute_each(HOLD_KEY, &rows, &[]).await
}

/// Lifts those of these holds that end by `time`.
pub(in crate::store) async fn lift<T: Transaction>(
    tx: &mut T,
    holds: Vec<Held<'_>>,
    time: Micros,
) -> Result<()> {
    let locks: Vec<Lock<'_>> = holds.iter().map(|(_, key)| Lock::key(key)).collect();
    tx.guard(Locks::These(&locks)).await?;
    let rows: Vec<_> = holds.into_iter().map(|(kind, key)| values![kind, key]).collect();
    let lifted: Vec<String> = tx.query_each(LIFT_HOLD, &rows, &values![time]).await?;
    keys::issue_tickets(tx, lifted.iter().map(String::as_str).collect()).await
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
