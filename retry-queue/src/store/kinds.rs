//! What holds a whole kind back: a pause, or its rate. Its jobs' rows are left as they are, so any
//! number of them cost the other kinds nothing.

use std::collections::HashMap;

use super::claim::Claimant;
use super::{Access, Operation, Transaction};
use crate::error::Result;
use crate::time::Micros;

/// Starts that fell due this recently are made up for, so that the time a claim takes does not lower the rate.
const SLACK: Micros = 20_000;

const HOLDS: &str = "SELECT kind, paused, next_start FROM retry_kinds";
const ADD: &str = "INSERT INTO retry_kinds (kind) VALUES ($1) ON CONFLICT (kind) DO NOTHING";
const LOCK: &str = "SELECT next_start FROM retry_kinds WHERE kind = $1 FOR UPDATE SKIP LOCKED";
const SPEND: &str = "UPDATE retry_kinds SET next_start = $2 WHERE kind = $1";
const SET_PAUSED: &str =
    "UPDATE retry_kinds SET paused = $2 WHERE kind = $1 AND paused <> $2 RETURNING kind";

#[derive(Clone, Copy, Default)]
pub(super) struct Hold {
    pub(super) is_paused: bool,
    pub(super) next_start: Option<Micros>,
}

pub(super) async fn holds<T: Transaction>(tx: &mut T) -> Result<HashMap<String, Hold>> {
    let rows = tx.query(HOLDS, &[]).await?.into_iter();
    rows.map(|mut row| {
        Ok((
            row.take("kind")?,
            Hold { is_paused: row.take("paused")?, next_start: row.take("next_start")? },
        ))
    })
    .collect()
}

/// When the next job of a kind with this interval may start.
pub(super) fn next_start(stored: Option<Micros>, interval: Micros, now: Micros) -> Micros {
    match stored {
        // Further off than an interval, it was written before the clock stepped back or the rate was raised.
        Some(next) if (now - SLACK..=now + interval).contains(&next) => next,
        Some(next) if next < now && interval < SLACK => now - SLACK,
        _ => now,
    }
}

/// The kinds that may be claimed, each by its position among the claimant's.
#[derive(Default)]
pub(super) struct Open {
    pub(super) unlimited: Vec<usize>,
    pub(super) rated: Vec<Allowance>,
}

pub(super) struct Allowance {
    pub(super) kind: usize,
    pub(super) starts: usize,
    from: Micros,
    interval: Micros,
}

/// Locks the rates that it gives allowances of.
pub(super) async fn open<T: Transaction>(tx: &mut T, claimant: &Claimant) -> Result<Open> {
    let (holds, now, mut open) = (holds(tx).await?, tx.now(), Open::default());
    for (kind, (&name, &interval)) in claimant.kinds.iter().zip(&claimant.intervals).enumerate() {
        let hold = holds.get(name).copied();
        match (hold.unwrap_or_default(), interval) {
            (Hold { is_paused: true, .. }, _) => {}
            (_, None) => open.unlimited.push(kind),
            (Hold { next_start: stored, .. }, Some(interval))
                if next_start(stored, interval, now) > now => {}
            (_, Some(interval)) => {
                tx.will_lock_rows();
                if hold.is_none() {
                    tx.query(ADD, &[name.into()]).await?;
                }
                let Some(mut row) = tx.query(LOCK, &[name.into()]).await?.pop() else { continue };
                // Another worker's transaction may have begun after this one, and ended since.
                let stored: Option<Micros> = row.take("next_start")?;
                let from = next_start(stored, interval, now);
                if from <= now && stored == hold.and_then(|hold| hold.next_start) {
                    let starts = usize::try_from((now - from) / interval + 1).unwrap_or(1);
                    open.rated.push(Allowance { kind, starts, from, interval });
                }
            }
        }
    }
    Ok(open)
}

impl Open {
    pub(super) fn contains(&self, kind: usize) -> bool {
        self.unlimited.contains(&kind) || self.rated.iter().any(|allowance| allowance.kind == kind)
    }

    /// `started` has the kind of each job that was claimed.
    pub(super) async fn spend<T: Transaction>(
        &self,
        tx: &mut T,
        claimant: &Claimant,
        started: &[usize],
    ) -> Result<()> {
        for Allowance { kind, from, interval, .. } in &self.rated {
            let spent: Micros =
                started.iter().filter(|other| *other == kind).map(|_| interval).sum();
            if spent > 0 {
                tx.query(SPEND, &[claimant.kinds[*kind].into(), (from + spent).into()]).await?;
            }
        }
        Ok(())
    }
}

/// Returns whether that was a change.
pub(crate) struct SetPaused(pub(crate) String, pub(crate) bool);

impl Operation for SetPaused {
    type Output = bool;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<bool> {
        let Self(kind, is_paused) = self;
        if *is_paused {
            tx.query(ADD, &[kind.as_str().into()]).await?;
        }
        tx.announce();
        Ok(!tx
            .query(SET_PAUSED, &[kind.as_str().into(), i64::from(*is_paused).into()])
            .await?
            .is_empty())
    }
}
