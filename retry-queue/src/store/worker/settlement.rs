//! A *settlement* records how a claim ended: the job succeeded, failed, was postponed or was handed
//! back.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crate::cause::Cause;
use crate::error::Result;
use crate::progress::JobProgress;
use crate::store::jobs::{Entry, NewJob, When};
use crate::store::leases::{self, Claim, Claimant};
use crate::store::limits::release::release;
use crate::store::limits::{key_holds, lines, order, unique};
use crate::store::sql::{Value, statements, values};
use crate::store::{Lock, Locks, Transaction, push};
use crate::time::{self, Micros};
use crate::{Failure, JobId, State, failure};

statements!(from "../leases": SUCCEED, END_TRY);

#[derive(Clone, Debug)]
pub(crate) struct Settlement {
    pub(crate) claim: Arc<Claim>,
    pub(crate) state: State,
    /// When the job is next due, if it is to wait again.
    pub(crate) due: When,
    pub(crate) tries: u32,
    pub(crate) progress: Option<Box<JobProgress>>,
    pub(crate) result: Option<String>,
    pub(crate) failure: Option<Box<Failure>>,
    /// To be pushed if this is recorded as a death.
    pub(crate) on_dead: Option<Box<NewJob>>,
    /// To be pushed if this is recorded as a success, and no cancel came first.
    pub(crate) follow_ups: Vec<NewJob>,
    /// For how long no job of this kind and key is to start.
    pub(crate) key_hold: Option<Duration>,
}

/// The settlements that were not recorded.
#[derive(Default)]
pub(crate) struct Settled {
    /// Their claims had ended.
    pub(crate) refused: HashSet<JobId>,
    /// Someone has locked their jobs' rows. They are to be sent again.
    pub(crate) locked: HashSet<JobId>,
}

impl Settlement {
    /// The job is now in this state, with its try counted.
    pub(crate) fn new(claim: Arc<Claim>, state: State) -> Self {
        let (progress, result, failure, on_dead, follow_ups, key_hold) = Default::default();
        let (due, tries) = (When::NOW, claim.tries);
        Self { claim, state, due, tries, progress, result, failure, on_dead, follow_ups, key_hold }
    }

    /// Puts the job back as it was, in its old position in the line, without counting the try.
    pub(crate) fn hand_back(claim: Arc<Claim>) -> Self {
        let (tries, progress) = (claim.tries.saturating_sub(1), claim.progress.clone());
        let due = When::At(claim.entry.due_at);
        Self { due, tries, progress, ..Self::new(claim, State::waiting_after(tries)) }
    }

    /// Roughly how many bytes the settlement adds to a statement.
    pub(crate) fn bytes(&self) -> usize {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let history =
            self.failure.as_ref().map(|latest| 2 * latest.bytes() + length(&self.claim.failures));
        let log = self.progress.iter().flat_map(|progress| &progress.log).map(String::len);
        let pushes = self.pushes().map(NewJob::bytes).sum::<usize>();
        length(&self.result) + history.unwrap_or(0) + log.sum::<usize>() + pushes
    }

    /// The keys and unique values that recording it touches.
    pub(crate) fn locks(&self) -> impl Iterator<Item = Lock<'_>> {
        self.claim.entry.locks().chain(self.pushes().flat_map(NewJob::locks))
    }

    fn pushes(&self) -> impl Iterator<Item = &NewJob> {
        self.on_dead.as_deref().into_iter().chain(&self.follow_ups)
    }

    /// A plain success changes no indexed column, and has a cheaper statement of its own.
    fn is_plain_success(&self) -> bool {
        self.state == State::Succeeded && self.failure.is_none() && self.follow_ups.is_empty()
    }

    fn stored_progress(&self) -> Option<String> {
        self.progress.as_deref().map(JobProgress::to_stored)
    }

    /// The parameters of `END_TRY`. `state` is the settlement's own state, unless the job was
    /// cancelled first.
    fn columns(&self, state: State, now: Micros) -> [Value<'_>; 15] {
        let Self { claim, progress, .. } = self;
        let failure =
            self.failure.as_deref().map(|it| Failure { at: time::to_system(now), ..it.clone() });
        let postponement = progress.as_ref().and_then(|it| it.current_postponement());
        let cause = Cause::of(&claim.entry.kind, postponement, failure.as_ref());
        let failures = failure.and_then(|latest| {
            let mut history = failure::read_history(claim.failures.as_deref());
            history.push(latest);
            failure::write_history(&history)
        });
        let due_at = match state {
            State::Dead | State::Cancelled => None,
            State::Succeeded => Some(claim.entry.due_at),
            _ => Some(self.due.resolve(now)),
        };
        let [failed_at, group, cause, text] = Cause::columns(cause);
        values![
            claim.id,
            state,
            self.tries,
            due_at,
            state.is_finished().then_some(now),
            claim.batch.started_at(),
            &claim.batch.worker,
            self.stored_progress(),
            state.is_waiting() && postponement.is_some(),
            &self.result,
            failures,
            failed_at,
            group,
            cause,
            text,
        ]
    }

    fn next_entry(&self, now: Micros) -> Entry {
        let progress = self.progress.as_deref();
        Entry {
            is_retry: self.state == State::Retrying,
            due_at: self.due.resolve(now),
            alone: progress.is_some_and(|it| it.alone),
            undecodable: progress.is_some_and(|it| it.undecodable),
            ..self.claim.entry.clone()
        }
    }
}

/// Records these settlements. It is idempotent: a settlement that was already recorded is refused.
pub(super) async fn settle<T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    ends: &[Settlement],
) -> Result<Settled> {
    let locks: Vec<Lock<'_>> = ends.iter().flat_map(Settlement::locks).collect();
    tx.guard(Locks::These(&locks)).await?;
    let (recorded, settled) = record(tx, claimant, ends).await?;

    let now = tx.now();
    let (mut returning, mut follow_ups, mut holds) = (Vec::new(), Vec::new(), BTreeMap::new());
    for &(end, state, is_cancelling) in &recorded {
        let Entry { kind, key, .. } = &end.claim.entry;
        returning.extend(state.is_waiting().then(|| end.next_entry(now)));
        follow_ups.extend(end.on_dead.as_deref().filter(|_| state == State::Dead));
        follow_ups
            .extend(end.follow_ups.iter().filter(|_| state == State::Succeeded && !is_cancelling));
        if let (Some(key), Some(length)) = (key, end.key_hold) {
            holds.insert((&**kind, &**key), time::after(now, length));
        }
    }
    key_holds::hold(tx, holds).await?;
    lines::enter(tx, &returning).await?;
    let frees_a_slot = |end: &Settlement| {
        claimant.limits.get(end.claim.kind).is_some_and(|it| it.concurrency.is_some())
    };
    if returning.iter().any(|job| job.due_at <= now) || ends.iter().any(frees_a_slot) {
        tx.announce();
    }
    let finished = recorded.iter().filter(|(_, state, _)| state.is_finished());
    order::finish(tx, finished.filter_map(|(end, ..)| end.claim.order_row.as_deref()).collect())
        .await?;
    let values = returning.iter().filter_map(Entry::unique_lock).collect();
    unique::merge(tx, values, &claimant.decoders).await?;
    push::push(tx, &follow_ups).await?;
    // Release the keys last, so that the next job for each key is chosen among all that now wait
    // for it.
    let freed = recorded.iter().flat_map(|(end, ..)| end.claim.entry.locks()).collect();
    release(tx, freed, &claimant.kinds).await?;
    Ok(settled)
}

/// Writes the jobs' rows. Returns the settlements that were accepted, the state that each led to, and whether
/// it had been cancelled.
async fn record<'a, T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    ends: &'a [Settlement],
) -> Result<(Vec<(&'a Settlement, State, bool)>, Settled)> {
    let (plain, mut others): (Vec<&Settlement>, Vec<&Settlement>) =
        ends.iter().partition(|end| end.is_plain_success());
    let (now, mut rows) = (tx.now(), Vec::with_capacity(plain.len()));
    for end in &plain {
        let Claim { id, version, batch, .. } = &*end.claim;
        rows.push(values![
            *id,
            *version,
            end.tries,
            batch.claimed_at,
            end.stored_progress(),
            &end.result
        ]);
    }
    let succeeded = tx.write_jobs(SUCCEED, &rows, &values![&claimant.worker, now]).await?;
    let mut recorded: Vec<_> = plain.iter().map(|end| (*end, State::Succeeded, false)).collect();
    if succeeded.len() < plain.len() {
        let succeeded = HashSet::<JobId>::from_iter(succeeded);
        others.extend(
            recorded.extract_if(.., |(end, ..)| !succeeded.contains(&end.claim.id)).map(|it| it.0),
        );
    }

    let ids = |ends: &[&Settlement]| ends.iter().map(|end| end.claim.id).collect();
    let versions = leases::lock_versions(tx, ids(&others)).await?;
    let (mut rows, mut unrecorded) = (Vec::new(), Vec::new());
    for end in others {
        let Some(job) = versions.get(&end.claim.id).filter(|job| job.version == end.claim.version)
        else {
            unrecorded.push(end);
            continue;
        };
        let is_cancelled = job.is_cancelling && end.state != State::Succeeded;
        let state = if is_cancelled { State::Cancelled } else { end.state };
        rows.push(end.columns(state, now));
        recorded.push((end, state, job.is_cancelling));
    }
    tx.execute_each(END_TRY, &rows, &[]).await?;

    let (versions, mut settled) =
        (leases::versions(tx, ids(&unrecorded)).await?, Settled::default());
    for Settlement { claim, .. } in unrecorded {
        let is_ours = versions.get(&claim.id).is_some_and(|job| job.version == claim.version);
        if is_ours { &mut settled.locked } else { &mut settled.refused }.insert(claim.id);
    }
    Ok((recorded, settled))
}
