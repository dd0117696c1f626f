//! Counts of jobs.

use std::collections::BTreeMap;

use super::held_keys::longest_held;
use crate::error::Result;
use crate::hold::Hold;
use crate::progress::JobProgress;
use crate::store::limits::concurrency::TakenSlots;
use crate::store::limits::rates;
use crate::store::schedules::AllSchedules;
use crate::store::sql::{row, statements, values};
use crate::store::{Access, Operation, Plan, Transaction, leases};
use crate::time::{self, Micros};
use crate::{KindStats, ScheduleStats};

statements!(COUNT_JOBS, COUNT_WAITING, COUNT_BEHIND);

pub(crate) struct Count;

type Kinds = BTreeMap<String, KindStats>;

row! {
    /// Some jobs of one kind, in whatever state.
    #[derive(Clone, Copy)]
    pub(super) struct Totals {
        pub(super) all: u64,
        pub(super) dead: u64,
        pub(super) cancelled: u64,
    }
}

row! {
    /// The fresh jobs, or the retries, of one kind.
    struct Waiting {
        kind: String,
        is_retry: bool,
        jobs: u64,
        due: u64,
        first_due: Micros,
        first_due_and_free: Option<Micros>,
        first_due_behind_twin: Option<Micros>,
        /// The stored progress of the first job that no worker could decode.
        undecodable_progress: Option<String>,
    }
}

row! {
    /// The fresh jobs, or the retries, of one kind that wait for an earlier `ordered` job.
    struct Behind {
        kind: String,
        is_retry: bool,
        jobs: u64,
        due: u64,
        first_due: Option<Micros>,
    }
}

impl Operation for Count {
    type Output = Vec<KindStats>;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<KindStats>> {
        let totals = tx.query(COUNT_JOBS, &[]).await?;
        from_totals(tx, totals).await
    }
}

/// `totals` may have several parts for a kind. They are the only figures that need all of `retry_jobs`.
pub(super) async fn from_totals<T: Transaction>(
    tx: &mut T,
    totals: Vec<(String, Totals)>,
) -> Result<Vec<KindStats>> {
    let (mut kinds, now) = (Kinds::new(), tx.now());
    for stored in AllSchedules.run(tx).await? {
        let (has_worker, next_tick_at) =
            (stored.has_worker(now), time::to_system(stored.next_tick_at));
        let schedule = ScheduleStats { schedule: stored.line, next_tick_at, has_worker };
        kinds.entry(stored.kind).or_default().schedules.push(schedule);
    }
    add_waiting(tx, &mut kinds).await?;
    for held in longest_held(tx, 1, None).await? {
        let (hold, wait) = (held.hold(), time::between(held.first_due, now));
        let waits = &mut kinds.entry(held.kind).or_default().waits;
        let longest =
            if matches!(hold, Hold::KeyRate { .. }) { &mut waits.rate } else { &mut waits.key };
        *longest = wait.max(*longest);
    }
    for run in leases::running(tx, None).await?.into_values() {
        let kind = kinds.entry(run.kind).or_default();
        kind.running += 1;
        kind.lapsed += u64::from(run.has_lapsed);
        let runtime = run.started.map(|(started_at, _)| time::between(started_at, now));
        kind.runtime = kind.runtime.max(runtime.unwrap_or_default());
    }
    // No index covers successes, so the succeeded jobs are counted as all those in no other state.
    for (kind, Totals { all, dead, cancelled }) in totals {
        let kind = kinds.entry(kind).or_default();
        kind.dead += dead;
        kind.cancelled += cancelled;
        kind.succeeded += all.saturating_sub(dead + cancelled);
    }
    let finish = |(kind, it): (String, KindStats)| {
        let succeeded = it.succeeded.saturating_sub(it.queued + it.retrying + it.running);
        KindStats { kind, succeeded, ..it }
    };
    Ok(kinds.into_iter().map(finish).collect())
}

async fn add_waiting<T: Transaction>(tx: &mut T, kinds: &mut Kinds) -> Result<()> {
    let (limits, taken, now) = (rates::all(tx).await?, TakenSlots::read(tx).await?, tx.now());
    let age = |time: Option<Micros>| time::between(time.unwrap_or(now), now);
    for (kind, _) in limits.iter().filter(|(_, limits)| limits.is_paused) {
        kinds.entry(kind.clone()).or_default().paused = true;
    }
    for waiting in tx.query::<Waiting>(COUNT_WAITING, &values![now]).await? {
        let limits = limits.get(&waiting.kind).copied().unwrap_or_default();
        let is_full = taken.is_full(&waiting.kind);
        let kind = kinds.entry(waiting.kind).or_default();
        *if waiting.is_retry { &mut kind.retrying } else { &mut kind.queued } = waiting.jobs;
        kind.due += waiting.due;
        kind.next_due_at =
            kind.next_due_at.into_iter().chain([time::to_system(waiting.first_due)]).min();
        kind.waits.key = kind.waits.key.max(age(waiting.first_due_behind_twin));
        let progress = JobProgress::from_stored(waiting.undecodable_progress);
        kind.waits.decoder =
            kind.waits.decoder.max(age(progress.and_then(|it| it.undecodable_since)));
        let first_due = waiting.first_due_and_free.filter(|_| !kind.paused);
        if is_full {
            kind.waits.limit = kind.waits.limit.max(age(first_due));
        } else if let Some(due_at) = first_due {
            kind.lag = kind.lag.max(age(limits.next_start.max(Some(due_at))));
            if limits.is_spending_rate(now) {
                kind.waits.rate = kind.waits.rate.max(age(first_due));
            }
        }
    }
    for Behind { kind, is_retry, jobs, due, first_due } in
        tx.query(COUNT_BEHIND, &values![now]).await?
    {
        let kind = kinds.entry(kind).or_default();
        *if is_retry { &mut kind.retrying } else { &mut kind.queued } += jobs;
        kind.due += due;
        kind.next_due_at = kind.next_due_at.into_iter().chain(first_due.map(time::to_system)).min();
    }
    Ok(())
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
