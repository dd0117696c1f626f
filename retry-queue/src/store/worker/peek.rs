//! Asks when there will be work, without taking a write lock.

use std::sync::Arc;
use std::time::Duration;

use crate::error::Result;
use crate::store::leases::{self, Claimant, KindNames};
use crate::store::limits::concurrency::TakenSlots;
use crate::store::limits::rates::KindLimits;
use crate::store::sql::{Value, row, statements, values};
use crate::store::waiting::due::hidden_range;
use crate::store::{Access, Operation, Transaction};
use crate::time::{self, Micros};

statements!(from "../waiting": OUTLOOK, LEASE_ENDS, WAITS_FOR_A_RUNNING_JOB, WAITS_FOR_A_KEY_RATE);

pub(crate) struct Peek {
    pub(crate) claimant: Arc<Claimant>,
    /// Only a worker that drains needs to know of the jobs that wait for a key.
    pub(crate) is_draining: bool,
    /// The worker is about to claim, which will find any due jobs. The peek then reads only the
    /// leases.
    pub(crate) will_claim: bool,
}

pub(crate) struct Outlook {
    pub(crate) until_due: Option<Duration>,
    /// `None` if no job of the claimant's kinds is running, on any worker.
    pub(crate) until_lapse: Option<Duration>,
    /// Some jobs may be due but waiting: for a key, for a rate limit, or for the worker's next
    /// claim.
    pub(crate) has_held_jobs: bool,
}

row! {
    struct KindOutlook {
        position: usize,
        limits: KindLimits,
        has_ready_jobs: bool,
        has_jobs_in_sight: bool,
        next_fresh: Option<Micros>,
        next_retry: Option<Micros>,
        next_hold_end: Option<Micros>,
    }
}

impl Operation for Peek {
    type Output = Outlook;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Outlook> {
        let Claimant { kinds, limits, .. } = &*self.claimant;
        let (now, [hidden_from, hidden_to]) = (tx.now(), hidden_range(tx));
        let all: Vec<(KindNames, Micros, Micros)> = tx.query(LEASE_ENDS, &[]).await?;
        let ours = all.iter().filter(|(names, ..)| names.has_any(kinds));
        let until_lapse = ours.map(|(_, end, length)| leases::time_left(*end, *length, now)).min();
        let mut outlook = Outlook { until_due: None, until_lapse, has_held_jobs: self.will_claim };
        if self.will_claim {
            return Ok(outlook);
        }

        let values = values![Value::Texts(kinds.clone()), hidden_from, hidden_to];
        let (mut due_times, mut unpaused, mut rated_by_key) = (Vec::new(), Vec::new(), Vec::new());
        let may_be_full = until_lapse.is_some() && limits.iter().any(|it| it.concurrency.is_some());
        let taken = if may_be_full { TakenSlots::read(tx).await? } else { TakenSlots::default() };
        for kind in tx.query::<KindOutlook>(OUTLOOK, &values).await? {
            if kind.limits.is_paused {
                continue;
            }
            let (name, own) = (kinds[kind.position], limits[kind.position]);
            // No need to poll for a kind at its concurrency limit: workers are woken when one of
            // its jobs ends.
            if own.concurrency.is_some_and(|limit| taken.room(name, limit) == 0) {
                continue;
            }
            unpaused.push(name);
            rated_by_key.extend(own.key_interval.and(kind.next_hold_end).map(|_| name));
            let opens_at = own.interval.map_or(now, |it| kind.limits.opens_at(it, now));
            let next = [kind.has_jobs_in_sight.then_some(now), kind.next_fresh, kind.next_retry];
            let next = next.into_iter().flatten().min();
            outlook.has_held_jobs |= kind.has_ready_jobs || next.is_some_and(|time| time <= now);
            due_times
                .extend(next.map(|time| time.max(opens_at)).into_iter().chain(kind.next_hold_end));
        }
        outlook.until_due = due_times.into_iter().min().map(|time| time::between(now, time));

        if self.is_draining && !all.is_empty() && outlook.until_lapse.is_none() {
            let found = tx.query::<()>(WAITS_FOR_A_RUNNING_JOB, &[Value::Texts(unpaused)]).await?;
            outlook.has_held_jobs |= !found.is_empty();
        }
        if self.is_draining && !rated_by_key.is_empty() && !outlook.has_held_jobs {
            let found = tx.query::<()>(WAITS_FOR_A_KEY_RATE, &[Value::Texts(rated_by_key)]).await?;
            outlook.has_held_jobs = !found.is_empty();
        }
        Ok(outlook)
    }
}
