//! One job as an operator sees it: with its version, and with what holds it back.

use super::list::List;
use crate::error::Result;
use crate::hold::Hold;
use crate::store::limits::concurrency::TakenSlots;
use crate::store::limits::{locks, rates};
use crate::store::sql::{statements, values};
use crate::store::{Access, Lock, Operation, Transaction, leases};
use crate::time::{self, Micros};
use crate::{JobId, JobRecord};

statements!(HOLD_OF_KEY, FIRST_OF_ORDER);

pub(crate) struct Inspect(pub(crate) JobId);

impl Operation for Inspect {
    type Output = Option<JobRecord>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Option<JobRecord>> {
        let Some(mut job) = List(self.0.into()).run(tx).await?.pop() else { return Ok(None) };
        job.version = leases::versions(tx, vec![job.id]).await?.get(&job.id).map(|it| it.version);
        if job.state.is_waiting() {
            job.held_by = holds(tx, &job).await?;
        } else if leases::running(tx, Some(&[job.id])).await?.values().any(|run| run.has_lapsed) {
            job.held_by = vec![Hold::LapsedLease];
        }
        Ok(Some(job))
    }
}

/// What holds a waiting job back. A hold that may end before the job is due, such as a running job
/// with its key, is left out until the job is due.
async fn holds<T: Transaction>(tx: &mut T, job: &JobRecord) -> Result<Vec<Hold>> {
    let (now, due_at) = (tx.now(), job.due_at.map_or(0, time::from_system));
    let limits = rates::all(tx).await?.remove(&job.kind).unwrap_or_default();
    let mut holds = Vec::from_iter(limits.is_paused.then_some(Hold::Pause));
    holds.extend(job.progress.as_ref().is_some_and(|it| it.undecodable).then_some(Hold::Decoder));

    let mut first_of_order = None;
    if let Some(key) = &job.key {
        if job.ordered {
            let first = tx.query::<JobId>(FIRST_OF_ORDER, &values![key, &job.kind]).await?.pop();
            first_of_order = first.filter(|first| *first != job.id);
            holds.extend(first_of_order.map(|job| Hold::Order { job }));
        }
        let hold = tx.query::<(Micros, Micros)>(HOLD_OF_KEY, &values![&job.kind, key]).await?.pop();
        if let Some((ends_at, rate_until)) = hold.filter(|(end, _)| *end > now.max(due_at)) {
            let until = time::to_system(ends_at);
            let is_rate = rate_until >= ends_at;
            holds.push(if is_rate { Hold::KeyRate { until } } else { Hold::SlowDown { until } });
        }
    }
    if due_at > now {
        return Ok(holds);
    }

    let key = job.key.as_deref().map(Lock::key);
    let unique = job.unique.as_deref().map(|name| Lock { name, kind: &job.kind });
    let locks: Vec<Lock<'_>> = key.into_iter().chain(unique).collect();
    let holders = locks::holders(tx, &locks).await?;
    let holder = |lock: Option<Lock<'_>>| holders.get(&lock?).copied();
    holds.extend(
        holder(key).filter(|job| Some(*job) != first_of_order).map(|job| Hold::Key { job }),
    );
    holds.extend(holder(unique).map(|job| Hold::Unique { job }));
    let next_start = limits.next_start.filter(|_| limits.is_spending_rate(now));
    holds.extend(next_start.map(|next| Hold::Rate { next_start: time::to_system(next.max(now)) }));
    holds.extend(TakenSlots::read(tx).await?.is_full(&job.kind).then_some(Hold::Concurrency));
    Ok(holds)
}
