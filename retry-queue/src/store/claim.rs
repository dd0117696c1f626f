//! Claiming due jobs.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::due::{self, Candidate};
use super::kinds::{self, Open};
use super::pick::{self, RetryShare};
use super::sql::Row;
use super::{Transaction, keys};
use crate::JobId;
use crate::error::Result;
use crate::progress::JobProgress;
use crate::time::{self, Micros};

/// How often one transaction parks jobs and looks further, before it lets other writers in.
const MAX_LOOKS: usize = 5;
const MAX_PAGE: usize = 4096;

pub(crate) const DEFAULT_LEASE: Duration = Duration::from_secs(15);

/// The share of a lease that is stored as its end. The rest is for the writes of a take-over, so
/// that a crashed worker's jobs run again within one and a half leases.
const STORED_SHARE: f64 = 0.9;

const CLAIM: &str = "
    state = 'running', claim = claim + 1, holder = $2 + claim + 1, lease = $3, state_time = $4,
    tries = tries + 1, started_at = $5, worker = $6";
const CLAIMED: &str = "id, claim, tries, progress, failures, args, checkpoint, on_death_of";

const DELAY: &str = "UPDATE retry_jobs SET state_time = $2 WHERE id = $1";

/// The right to run a job once and to record how that went.
#[derive(Debug)]
pub(crate) struct Claim {
    pub(crate) id: JobId,
    pub(crate) fence: i64,
    /// The position of its kind in [`Claimant::kinds`].
    pub(crate) kind: usize,
    pub(crate) key: Option<String>,
    pub(crate) due_at: Micros,
    /// This try included.
    pub(crate) tries: u32,
    pub(crate) progress: Option<Box<JobProgress>>,
    pub(crate) failures: Option<String>,
    pub(crate) args: String,
    pub(crate) checkpoint: Option<String>,
    /// Another job's `on_dead` pushed it.
    pub(crate) reports_a_death: bool,
    /// By the store's clock.
    pub(crate) claimed_at: Micros,
    pub(crate) purpose: Purpose,
    /// Set where an async job would be dropped, so that a sync one can find out.
    pub(crate) should_stop: AtomicBool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Run,
    /// This worker's lease lapsed, and that is to be recorded as a failure.
    RecordLapse(String),
    /// The job was never started, or its try has been refunded.
    HandBack,
}

impl Claim {
    /// From a row with `claim`, `tries`, `progress`, `failures`, `args`, `checkpoint` and `on_death_of`.
    pub(super) fn read(
        mut row: Row,
        job: Candidate,
        purpose: Purpose,
        now: Micros,
    ) -> Result<Self> {
        Ok(Self {
            id: job.id,
            kind: job.kind,
            key: job.key,
            due_at: job.due_at,
            fence: row.take("claim")?,
            tries: row.take("tries")?,
            progress: JobProgress::from_stored(row.take("progress")?),
            failures: row.take("failures")?,
            args: row.take("args")?,
            checkpoint: row.take("checkpoint")?,
            reports_a_death: row.take::<Option<JobId>>("on_death_of")?.is_some(),
            claimed_at: now,
            purpose,
            should_stop: AtomicBool::new(false),
        })
    }

    pub(crate) fn runs_alone(&self) -> bool {
        self.purpose == Purpose::Run
            && self.progress.as_ref().is_some_and(|progress| progress.alone)
    }
}

/// Names one request for claims, so that they can be found again if its answer is lost.
pub(crate) type Token = i64;

/// Leaves room to add a claim's number.
pub(crate) const TOKENS: Token = 1 << 62;

/// Not from the thread's own generator, which a program may have seeded.
pub(crate) fn random_token() -> Token {
    let bits = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    bits.cast_signed().rem_euclid(TOKENS)
}

/// Who asks for claims.
#[derive(Debug)]
pub(crate) struct Claimant {
    pub(crate) worker: String,
    pub(crate) kinds: Vec<&'static str>,
    /// For each kind, the least time between two starts.
    pub(crate) intervals: Vec<Option<Micros>>,
    pub(crate) lease: Duration,
}

pub(super) fn lease_end(now: Micros, lease: Duration) -> Micros {
    time::after(now, lease.mul_f64(STORED_SHARE))
}

/// What a worker has room for.
pub(crate) struct ClaimRequest {
    pub(crate) claimant: Arc<Claimant>,
    pub(crate) token: Token,
    pub(crate) limit: usize,
    pub(crate) share: RetryShare,
    pub(crate) alone: Alone,
}

/// What to do about a job that must run alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alone {
    /// The worker is idle.
    Claim,
    /// The worker is busy. Hide the job from the others, so that only this one stops claiming.
    Reserve,
    /// Claim this reserved job, and no other.
    ClaimReserved(JobId),
}

pub(crate) struct Claimed {
    pub(crate) claims: Vec<Claim>,
    pub(crate) may_have_more: bool,
    pub(crate) reserved: Option<JobId>,
    pub(crate) share: RetryShare,
}

pub(super) async fn claim<T: Transaction>(tx: &mut T, request: &ClaimRequest) -> Result<Claimed> {
    let Claimant { kinds, lease, .. } = &*request.claimant;
    let mut share = request.share;
    let mut page = request.limit;
    let open = kinds::open(tx, &request.claimant).await?;
    for _ in 0..MAX_LOOKS {
        let (mut due, is_all) = match request.alone {
            Alone::ClaimReserved(id) => (due::reserved(tx, kinds, id).await?, false),
            Alone::Claim | Alone::Reserve => candidates(tx, kinds, &open, page).await?,
        };
        if let Alone::ClaimReserved(_) = request.alone {
            due.retain(|job| open.contains(job.kind));
        }
        let has_parked = keys::park_blocked(tx, &mut due).await?;
        let has_yielded = keys::remove_yielding(tx, &mut due);
        if has_parked || (has_yielded && !is_all && due.len() < request.limit && page < MAX_PAGE) {
            // That may have brought others into view.
            page = page.saturating_mul(8).min(MAX_PAGE).max(request.limit);
            continue;
        }

        keep_within_rates(&mut due, &open);
        let picked = pick::pick(due, request.limit, request.alone != Alone::Reserve, &mut share);
        if let Some(id) = picked.needs_idle_worker {
            // Longer than the worker waits for its other jobs.
            let until = time::after(tx.now(), lease.mul_f64(0.75));
            tx.query(DELAY, &[id.0.into(), until.into()]).await?;
        }
        if !open.rated.is_empty() {
            let started: Vec<usize> = picked.jobs.iter().map(|job| job.kind).collect();
            open.spend(tx, &request.claimant, &started).await?;
        }
        return Ok(Claimed {
            may_have_more: picked.left_some || (!is_all && !has_yielded),
            reserved: picked.needs_idle_worker,
            claims: start(tx, picked.jobs, request).await?,
            share,
        });
    }
    Ok(Claimed { claims: Vec::new(), may_have_more: true, reserved: None, share })
}

/// In order, and whether those are all that may start.
async fn candidates<T: Transaction>(
    tx: &mut T,
    kinds: &[&'static str],
    open: &Open,
    page: usize,
) -> Result<(Vec<Candidate>, bool)> {
    let (mut due, is_all) = due::earliest(tx, kinds, &open.unlimited, page).await?;
    for allowance in &open.rated {
        due.extend(
            due::earliest(tx, kinds, &[allowance.kind], allowance.starts.min(page)).await?.0,
        );
    }
    if !open.rated.is_empty() {
        due.sort_by_key(Candidate::place);
    }
    Ok((due, is_all))
}

fn keep_within_rates(due: &mut Vec<Candidate>, open: &Open) {
    for allowance in &open.rated {
        let mut seen = 0;
        due.retain(|job| {
            seen += usize::from(job.kind == allowance.kind);
            job.kind != allowance.kind || seen <= allowance.starts
        });
    }
}

async fn start<T: Transaction>(
    tx: &mut T,
    jobs: Vec<Candidate>,
    request: &ClaimRequest,
) -> Result<Vec<Claim>> {
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    let Claimant { worker, lease, .. } = &*request.claimant;
    let ids: Vec<JobId> = jobs.iter().map(|job| job.id).collect();
    let values = [
        request.token.into(),
        time::span(*lease).into(),
        lease_end(tx.now(), *lease).into(),
        tx.now().into(),
        worker.as_str().into(),
    ];
    let mut rows = by_id(tx.update(&ids, CLAIM, &values, CLAIMED).await?)?;
    let found = jobs.into_iter().filter_map(|job| Some((rows.remove(&job.id)?, job)));
    found.map(|(row, job)| Claim::read(row, job, Purpose::Run, tx.now())).collect()
}

pub(super) fn by_id(rows: Vec<Row>) -> Result<HashMap<JobId, Row>> {
    let mut found = HashMap::with_capacity(rows.len());
    for mut row in rows {
        found.insert(row.take("id")?, row);
    }
    Ok(found)
}
