//! Counts of jobs.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::store::limits::places::Taken;
use crate::store::limits::rates;
use crate::store::schedules::AllSchedules;
use crate::store::sql::{row, statements};
use crate::store::{Access, Operation, Plan, Transaction, leases};
use crate::time::{self, Micros};
use crate::{KindStats, ScheduleStats};

statements!(COUNT_JOBS, COUNT_WAITING, COUNT_BEHIND);

pub(crate) struct Count;

row! {
    /// The fresh jobs, or the retries, of one kind.
    struct Waiting {
        kind: String,
        is_retry: bool,
        jobs: u64,
        first_due: Micros,
        first_due_and_free: Option<Micros>,
    }
}

impl Operation for Count {
    type Output = Vec<KindStats>;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<KindStats>> {
        let (mut kinds, limits, now) =
            (BTreeMap::<String, KindStats>::new(), rates::all(tx).await?, tx.now());
        for stored in AllSchedules.run(tx).await? {
            let (has_worker, next_tick_at) =
                (stored.has_worker(now), time::to_system(stored.next_tick_at));
            let schedule = ScheduleStats { schedule: stored.line, next_tick_at, has_worker };
            kinds.entry(stored.kind).or_default().schedules.push(schedule);
        }
        for (kind, _) in limits.iter().filter(|(_, limits)| limits.is_paused) {
            kinds.entry(kind.clone()).or_default().paused = true;
        }
        let taken = Taken::read(tx).await?;
        for waiting in tx.query::<Waiting>(COUNT_WAITING, &[]).await? {
            let next_start = limits.get(&waiting.kind).and_then(|limits| limits.next_start);
            let is_full = taken.is_full(&waiting.kind);
            let kind = kinds.entry(waiting.kind).or_default();
            *if waiting.is_retry { &mut kind.retrying } else { &mut kind.queued } = waiting.jobs;
            kind.next_due_at =
                kind.next_due_at.into_iter().chain([time::to_system(waiting.first_due)]).min();
            if let Some(due_at) = waiting.first_due_and_free.filter(|_| !kind.paused && !is_full) {
                kind.lag = kind.lag.max(time::between(due_at.max(next_start.unwrap_or(0)), now));
            }
        }
        for (kind, is_retry, jobs) in tx.query::<(String, bool, u64)>(COUNT_BEHIND, &[]).await? {
            let kind = kinds.entry(kind).or_default();
            *if is_retry { &mut kind.retrying } else { &mut kind.queued } += jobs;
        }
        for run in leases::running(tx, None).await?.into_values() {
            let kind = kinds.entry(run.kind).or_default();
            kind.running += 1;
            kind.lapsed += u64::from(run.has_lapsed);
        }
        // No index knows of a success, so the succeeded are the rest.
        for (kind, all, dead, cancelled) in
            tx.query::<(String, u64, u64, u64)>(COUNT_JOBS, &[]).await?
        {
            let kind = kinds.entry(kind).or_default();
            (kind.dead, kind.cancelled) = (dead, cancelled);
            kind.succeeded =
                all.saturating_sub(dead + cancelled + kind.queued + kind.retrying + kind.running);
        }
        Ok(kinds.into_iter().map(|(kind, stats)| KindStats { kind, ..stats }).collect())
    }
}

/// The kinds that have jobs, found by hopping along the index.
#[cfg(feature = "axum-08")]
pub(crate) struct KindsInUse;

#[cfg(feature = "axum-08")]
impl Operation for KindsInUse {
    type Output = Vec<String>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<String>> {
        statements!(NEXT_KIND);
        let mut kinds = Vec::<String>::new();
        loop {
            let previous = [kinds.last().map_or("", String::as_str).into()];
            let Some(kind) = tx.query(NEXT_KIND, &previous).await?.pop() else { return Ok(kinds) };
            kinds.push(kind);
        }
    }
}
