//! Claiming ready jobs.

use std::sync::Arc;

use crate::error::Result;
use crate::store::jobs::Entry;
use crate::store::leases::{self, Batch, Claim, Claimant, Purpose, Token, timing};
use crate::store::limits::rates::{self, KindLimits};
use crate::store::limits::{concurrency, key_holds, lines, locks, order, tickets, unique};
use crate::store::sql::{Value, row, statements, values};
use crate::store::waiting::due::{self, Candidate, Cursor, LONGEST_HIDDEN};
use crate::store::waiting::{self, Line, RetryShare, TicketState, pick};
use crate::store::{Lock, Transaction};
use crate::time;

statements!(from "../waiting": KINDS_TO_TEND);

/// How many times one claim sets blocked jobs aside and reads more, before it settles for what it
/// has.
const MAX_LOOKS: usize = 5;
const MAX_PAGE: usize = 4096;

/// What a worker has room for.
pub(crate) struct ClaimRequest {
    pub(crate) token: Token,
    pub(crate) limit: usize,
    pub(crate) share: RetryShare,
    pub(crate) alone: Alone,
}

/// Finds a reserved job again while it is hidden from other workers.
pub(crate) type Reservation = Cursor;

/// What to do about a job that must run alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alone {
    /// The worker is idle.
    Claim,
    /// The worker is busy. Hide the job from the others, so that only this one stops claiming.
    Reserve,
    /// Claim this reserved job, and no other.
    ClaimReserved(Reservation),
}

pub(crate) struct Claimed {
    pub(crate) claims: Vec<Claim>,
    pub(crate) may_have_more: bool,
    pub(crate) reserved: Option<Reservation>,
    pub(crate) share: RetryShare,
}

row! {
    /// A kind that needs attention before a claim: it is paused, has a rate limit, has jobs that
    /// have come due, or has a key hold that has ended.
    struct KindToTend {
        position: usize,
        limits: KindLimits,
        has_due_jobs: bool,
        has_ended_hold: bool,
    }
}

pub(super) async fn claim<T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    request: &ClaimRequest,
) -> Result<Claimed> {
    let kinds = &claimant.kinds;
    let to_tend: Vec<KindToTend> =
        tx.query(KINDS_TO_TEND, &values![Value::Texts(kinds.clone()), tx.now()]).await?;
    let limits = to_tend.iter().map(|kind| (kind.position, kind.limits)).collect();
    let mut allowed = rates::allowed_starts(tx, claimant, &limits).await?;
    let ended = to_tend.iter().filter(|kind| kind.has_ended_hold);
    key_holds::lift_ended(tx, ended.map(|kind| kinds[kind.position]).collect()).await?;
    let come_due =
        to_tend.iter().filter(|kind| kind.has_due_jobs && allowed.starts[kind.position] > 0);
    let come_due: Vec<&str> = come_due.map(|kind| kinds[kind.position]).collect();
    promote(tx, &come_due).await?;
    concurrency::cap_starts(tx, claimant, &mut allowed).await?;

    let (due, is_all) = match request.alone {
        Alone::ClaimReserved(job) if allowed.starts[job.kind()] == 0 => (Vec::new(), false),
        Alone::ClaimReserved(job) => {
            let mut due = job.job(tx, kinds).await?;
            set_aside_blocked(tx, claimant, &mut due).await?;
            (due, false)
        }
        Alone::Claim | Alone::Reserve => candidates(tx, claimant, &allowed, request.limit).await?,
    };
    let (mut share, is_idle) = (request.share, request.alone != Alone::Reserve);
    let picked = pick::pick(&due, request.limit, &mut allowed.starts, is_idle, &mut share);
    let reserved = picked.needs_idle_worker.map(|position| &due[position]);
    if let Some(Candidate { entry, .. }) = reserved {
        let length = time::span(claimant.lease.mul_f64(timing::RESERVED_FOR)).min(LONGEST_HIDDEN);
        let ticket =
            TicketState { hidden_until: Some(tx.began().real_now + length), was_offered: false };
        waiting::remove(tx, vec![(entry, Line::Ready)]).await?;
        waiting::add(tx, std::iter::once((entry, Line::Ready, ticket))).await?;
    }
    let reserved = reserved.map(Cursor::before);

    let mut due: Vec<Option<Candidate>> = due.into_iter().map(Some).collect();
    let jobs = picked.jobs.iter().filter_map(|position| due[*position].take()).collect();
    let claims = start(tx, claimant, request.token, jobs).await?;
    allowed.spend(tx, claimant).await?;
    let may_have_more = picked.left_some || !is_all || !come_due.is_empty();
    Ok(Claimed { claims, may_have_more, reserved, share })
}

/// Moves the jobs of these kinds that have come due out of [`Line::Later`].
async fn promote<T: Transaction>(tx: &mut T, kinds: &[&str]) -> Result<()> {
    let due = waiting::take_due(tx, kinds).await?;
    waiting::guard(tx, &due).await?;
    let (reminders, jobs): (Vec<Entry>, Vec<Entry>) = due.into_iter().partition(Entry::is_reminder);
    order::advance(tx, reminders.iter().filter_map(Entry::order).collect()).await?;
    lines::enter(tx, &jobs).await
}

/// The first jobs that nothing holds back, in claim order, and whether there are no more.
async fn candidates<T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    allowed: &rates::AllowedStarts,
    limit: usize,
) -> Result<(Vec<Candidate>, bool)> {
    let (kinds, mut looks, mut spare) = (&claimant.kinds, 0, 0);
    let (unlimited, limited) = allowed.unlimited_and_limited();
    loop {
        let page = limit.max(limit.saturating_add(spare).min(MAX_PAGE));
        let (mut due, unread_rank) = due::first(tx, kinds, &unlimited, page).await?;
        for &kind in &limited {
            let page = page.min(allowed.starts[kind] + spare);
            due.extend(due::first(tx, kinds, &[kind], page).await?.0);
            due.sort_by_key(|job| job.entry.sort_key());
        }
        // Drop the candidates whose priority is lower than an unread job's could be, so that they
        // do not overtake it.
        due.retain(|job| unread_rank.is_none_or(|rank| job.entry.sort_key().0 <= rank));
        looks += 1;
        // Setting jobs aside may have brought others into view.
        match set_aside_blocked(tx, claimant, &mut due).await? {
            0 => return Ok((due, unread_rank.is_none())),
            _ if looks == MAX_LOOKS => return Ok((due, false)),
            count => spare = (8 * spare).max(count),
        }
    }
}

/// Removes from `due` the jobs that took part in a merge of duplicates, and those whose key or
/// unique value another job holds. Returns how many it removed.
async fn set_aside_blocked<T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    due: &mut Vec<Candidate>,
) -> Result<usize> {
    let count = due.len();
    if due.iter().all(|job| job.entry.locks().next().is_none()) {
        return Ok(0);
    }
    waiting::guard(tx, due.iter().map(|job| &job.entry)).await?;
    let values: Vec<Lock<'_>> = due.iter().filter_map(|job| job.entry.unique_lock()).collect();
    let changed = unique::merge(tx, values, &claimant.decoders).await?.changed;
    due.retain(|job| !changed.contains(&job.entry.job));

    let blocked = locks::blocked(tx, due.iter().map(|job| &job.entry).collect()).await?;
    let (mut tickets, mut duplicates) = (Vec::new(), Vec::new());
    for Candidate { entry, .. } in due.extract_if(.., |job| blocked.contains_key(&job.entry.job)) {
        if blocked[&entry.job] == Line::Key { tickets.push(entry) } else { duplicates.push(entry) }
    }
    waiting::remove(tx, tickets.iter().map(|entry| (entry, Line::Ready)).collect()).await?;
    lines::leave(tx, &duplicates).await?;
    waiting::add(tx, duplicates.iter().map(|entry| (entry, Line::Unique, TicketState::default())))
        .await?;
    Ok(count - due.len())
}

async fn start<T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    token: Token,
    jobs: Vec<Candidate>,
) -> Result<Vec<Claim>> {
    let entries = || jobs.iter().map(|job| &job.entry);
    let at_keys = entries().filter(|entry| entry.key.is_some()).map(|entry| (entry, Line::Key));
    waiting::remove_claimed(tx, &jobs).await?;
    waiting::remove(tx, at_keys.collect()).await?;

    let mut bodies = leases::bodies(tx, entries().map(|entry| entry.job).collect()).await?;
    // A job may have been pushed since this transaction began, and must not seem to start before that.
    let last_due = entries().map(|entry| entry.due_at).max().unwrap_or_default();
    let claimed_at = last_due.clamp(tx.now(), time::after(tx.now(), tx.time_to_commit()));
    let batch = Arc::new(Batch { token, claimed_at, worker: Some(claimant.worker.clone()) });
    let (mut claims, mut deleted) = (Vec::with_capacity(jobs.len()), Vec::<Entry>::new());
    for Candidate { kind, entry, .. } in jobs {
        match bodies.remove(&entry.job) {
            Some(body) => claims.push(Claim::new(entry, kind, body, batch.clone(), Purpose::Run)),
            None => deleted.push(entry),
        }
    }
    locks::acquire(tx, claims.iter().map(|claim| &claim.entry).collect()).await?;
    // If a job's row was deleted by hand, pass its key on to the next job.
    let passed = deleted.iter().filter_map(|entry| entry.key.as_deref());
    tickets::issue(tx, passed.collect()).await?;
    order::advance(tx, deleted.iter().filter_map(Entry::order).collect()).await?;
    key_holds::spend_rates(tx, claimant, &claims).await?;
    leases::create(tx, claimant, &batch, &claims).await?;
    Ok(claims)
}
