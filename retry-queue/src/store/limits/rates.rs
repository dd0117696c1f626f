//! `rate`: the rate limit on a kind's starts, across all workers.

use std::collections::{BTreeMap, HashMap};

use crate::error::Result;
use crate::store::Transaction;
use crate::store::leases::Claimant;
use crate::store::sql::{row, statements, values};
use crate::time::{self, Micros};

statements!(ADD_KIND, LOCK_KIND, SPEND_RATE, ALL_KIND_LIMITS);

/// A claim may catch up on starts that were allowed this recently, so that the time a claim takes
/// does not lower the rate.
const SLACK: Micros = 20_000;
/// A stored start that is this far in the future, longer than any transaction, was written before
/// the clock stepped back.
const CLOCK_STEPPED_BACK: Micros = 60_000_000;

row! {
    /// A kind's stored pause and rate limit.
    #[derive(Clone, Copy, Default)]
    pub(in crate::store) struct KindLimits {
        pub(in crate::store) is_paused: bool,
        pub(in crate::store) next_start: Option<Micros>,
        spacing: Option<Micros>,
    }
}

impl KindLimits {
    /// When a worker with this interval may start the next job. Each counts its own interval from the last
    /// start, so that workers which disagree are together no faster than the fastest.
    pub(in crate::store) fn opens_at(self, interval: Micros, now: Micros) -> Micros {
        let Some(next_start) = self.next_start else { return now };
        let last_start = next_start - self.spacing.unwrap_or(interval);
        match last_start.saturating_add(interval) {
            _ if last_start > now + CLOCK_STEPPED_BACK => now,
            next if next >= now - SLACK => next,
            _ if interval < SLACK => now - SLACK,
            _ => now,
        }
    }

    /// Whether no job of the kind can start now, as far as a worker that does not know the kind can tell.
    pub(in crate::store) fn is_closed(self, now: Micros) -> bool {
        self.is_paused || self.next_start > Some(now)
    }

    /// Whether workers start jobs as soon as the kind's rate allows, give or take a second.
    pub(in crate::store) fn is_spending_rate(self, now: Micros) -> bool {
        self.next_start > Some(now - 1_000_000)
    }
}

pub(in crate::store) async fn all<T: Transaction>(
    tx: &mut T,
) -> Result<BTreeMap<String, KindLimits>> {
    Ok(tx.query(ALL_KIND_LIMITS, &[]).await?.into_iter().collect())
}

/// Locks the kind's row, which keeps other workers from starting its jobs. Returns false if another
/// worker has the lock.
pub(super) async fn lock_kind<T: Transaction>(tx: &mut T, name: &str) -> Result<bool> {
    if !tx.query::<()>(LOCK_KIND, &values![name]).await?.is_empty() {
        return Ok(true);
    }
    if all(tx).await?.contains_key(name) {
        return Ok(false);
    }
    tx.execute(ADD_KIND, &values![name]).await?;
    Ok(!tx.query::<()>(LOCK_KIND, &values![name]).await?.is_empty())
}

/// How many jobs of each kind a claim may start, in the order of `Claimant::kinds`.
#[derive(Default)]
pub(in crate::store) struct AllowedStarts {
    /// How many more jobs may start. The claim counts these down.
    pub(in crate::store) starts: Vec<usize>,
    rated: Vec<Allowance>,
}

struct Allowance {
    kind: usize,
    starts: usize,
    from: Micros,
    interval: Micros,
}

/// Works out how many jobs of each kind the pauses and rate limits allow. Locks the row of each
/// rate-limited kind that may start a job.
pub(in crate::store) async fn allowed_starts<T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    stored: &HashMap<usize, KindLimits>,
) -> Result<AllowedStarts> {
    let (now, mut open) = (tx.now(), AllowedStarts::default());
    open.starts.resize(claimant.kinds.len(), 0);
    for (kind, (&name, own)) in claimant.kinds.iter().zip(&claimant.limits).enumerate() {
        let limits = stored.get(&kind).copied().unwrap_or_default();
        match own.interval {
            _ if limits.is_paused => {}
            None => open.starts[kind] = usize::MAX,
            Some(interval) if limits.opens_at(interval, now) > now => {}
            Some(interval) => {
                if limits.next_start.is_none() {
                    tx.execute(ADD_KIND, &values![name]).await?;
                }
                // Another worker may have started a job since the row was read.
                let locked = tx.query::<KindLimits>(LOCK_KIND, &values![name]).await?.pop();
                let from = locked.map(|limits| limits.opens_at(interval, now));
                if let Some(from) = from.filter(|from| *from <= now) {
                    let starts = usize::try_from((now - from) / interval + 1).unwrap_or(1);
                    open.starts[kind] = starts;
                    open.rated.push(Allowance { kind, starts, from, interval });
                }
            }
        }
    }
    Ok(open)
}

impl AllowedStarts {
    /// Returns the kinds that may start any number of jobs, and the kinds that may start a limited
    /// number.
    pub(in crate::store) fn unlimited_and_limited(&self) -> (Vec<usize>, Vec<usize>) {
        let open = (0..self.starts.len()).filter(|kind| self.starts[*kind] > 0);
        open.partition(|kind| self.starts[*kind] == usize::MAX)
    }

    pub(super) fn cap(&mut self, kind: usize, most: usize) {
        self.starts[kind] = self.starts[kind].min(most);
        for allowance in self.rated.iter_mut().filter(|allowance| allowance.kind == kind) {
            allowance.starts = self.starts[kind];
        }
    }

    /// Records the starts that were used. This is a claim's last statement.
    pub(in crate::store) async fn spend<T: Transaction>(
        &self,
        tx: &mut T,
        claimant: &Claimant,
    ) -> Result<()> {
        for &Allowance { kind, starts, from, interval } in &self.rated {
            let Some(earlier) = (starts - self.starts[kind]).checked_sub(1) else { continue };
            let scheduled_start = from + interval * Micros::try_from(earlier).unwrap_or(0);
            // A worker that is far from the server starts its job well after its transaction began.
            let actual_start = time::after(tx.now(), tx.time_to_commit());
            let next_start = scheduled_start.max(actual_start - SLACK).saturating_add(interval);
            tx.execute(SPEND_RATE, &values![claimant.kinds[kind], next_start, interval]).await?;
        }
        Ok(())
    }
}
