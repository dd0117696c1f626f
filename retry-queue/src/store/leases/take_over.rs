//! Taking over the jobs of a worker that has gone.
//!
//! A lease that has lapsed by the store's clock does not prove that its worker is dead: the store
//! may have been unreachable for everyone, or its clock may have jumped. So other workers *watch* a
//! lapsed lease for half a lease more, on a monotonic clock that counts only the time between
//! writes that succeed. The sum of the watched time is stored on the lease, and a renewal resets
//! it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Batch, Claim, Claimant, JobVersion, KindNames, Lease, Purpose, Token, timing};
use crate::JobId;
use crate::error::Result;
use crate::store::sql::{statements, values};
use crate::store::{Access, Operation, Transaction, jobs};
use crate::time::{self, Micros};

statements!(LEASE_ENDS, TAKE_OVER);

/// A watcher's pauses start this short and then double, so that even a short-lived process adds
/// some watched time.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const MAX_TAKEN: usize = 4096;

/// Which lapses to watch.
pub(crate) enum Scope {
    /// Leases with jobs of the claimant's kinds, except the jobs that it runs itself.
    Kinds {
        except: HashSet<JobId>,
    },
    /// The leases of these jobs, if the jobs have been cancelled.
    Cancelling(HashSet<JobId>),
    None,
}

pub(crate) struct Watch {
    pub(crate) claimant: Arc<Claimant>,
    pub(crate) token: Token,
    pub(crate) scope: Scope,
    /// The claimant's requests whose answers were lost. Their claims are returned, to be handed back.
    pub(crate) lost: Vec<Token>,
    pub(crate) credit: Credit,
}

/// The time since the watcher's last write, and how long each lease had been watched by then.
#[derive(Default)]
pub(crate) struct Credit {
    sums: HashMap<Token, Micros>,
    pub(crate) elapsed: Duration,
}

impl Credit {
    /// The lease's new watched time. Adding to the sum that this watcher last saw, and not to the
    /// stored one, keeps two watchers from counting the same time twice.
    fn add(&self, lease: Token, stored: Option<Micros>) -> Micros {
        match (stored, self.sums.get(&lease)) {
            (Some(stored), Some(&earlier)) => {
                stored.max(earlier.min(stored) + time::span(self.elapsed))
            }
            (stored, _) => stored.unwrap_or(0),
        }
    }
}

pub(crate) struct Watched {
    pub(crate) claims: Vec<Claim>,
    pub(crate) leased_at: Instant,
    sums: HashMap<Token, Micros>,
    /// The pause before the next write, if any lapsed lease is left to watch.
    pause: Option<Duration>,
}

impl Operation for Watch {
    type Output = Watched;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Watched> {
        let mut claims = self.lost_claims(tx).await?;
        let mut lapsed = self.lapsed(tx).await?;
        let versions = super::versions(tx, Lease::ids(&lapsed)).await?;
        let (mut sums, mut pauses, mut to_take_over) = (HashMap::new(), Vec::new(), Vec::new());
        for lease in &mut lapsed {
            lease.keep_running(&versions);
            let wanted =
                lease.jobs.iter().map(|(id, ..)| *id).filter(|id| self.wants(&versions[id]));
            let wanted: Vec<JobId> = wanted.collect();
            if wanted.is_empty() {
                continue;
            }
            let sum = self.credit.add(lease.token, lease.watched_for);
            let share = |share: f64| time::between(0, lease.length).mul_f64(share);
            let left = share(timing::WATCH_FOR).saturating_sub(time::between(0, sum));
            let pause = share(timing::WATCH_EVERY);
            pauses.push((lease.token, if left.is_zero() { pause } else { pause.min(left) }));
            to_take_over.extend(wanted.into_iter().filter(|_| left.is_zero()));
            sums.insert(lease.token, sum);
            lease.watched_for = Some(sum);
        }
        to_take_over.truncate(MAX_TAKEN);
        claims.extend(self.take_over(tx, &mut lapsed, to_take_over).await?);

        let still_wanted =
            lapsed.iter().filter(|it| it.jobs.iter().any(|job| self.wants(&versions[&job.0])));
        let still_wanted: HashSet<Token> = still_wanted.map(|lease| lease.token).collect();
        let pause =
            pauses.into_iter().filter(|it| still_wanted.contains(&it.0)).map(|it| it.1).min();
        super::save(tx, lapsed).await?;
        Ok(Watched { claims, leased_at: tx.began().instant, sums, pause })
    }
}

impl Watch {
    fn wants(&self, job: &JobVersion) -> bool {
        match &self.scope {
            Scope::Kinds { except } => {
                !except.contains(&job.id) && self.claimant.kinds.contains(&job.kind.as_str())
            }
            Scope::Cancelling(ids) => job.is_cancelling && ids.contains(&job.id),
            Scope::None => false,
        }
    }

    async fn lost_claims<T: Transaction>(&self, tx: &mut T) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        for mut lease in super::read(tx, self.lost.clone()).await? {
            let ids = Lease::ids(std::slice::from_ref(&lease));
            lease.keep_running(&super::versions(tx, ids).await?);
            let batch = Arc::new(Batch { token: lease.token, claimed_at: tx.now(), worker: None });
            let listed: HashMap<JobId, i64> = lease.jobs.iter().map(|job| (job.0, job.1)).collect();
            let found =
                self.claims(tx, listed.keys().map(|id| (*id, true)).collect(), &batch).await?;
            // The job may have been taken over between the statements.
            claims.extend(found.into_iter().filter(|claim| listed[&claim.id] == claim.version));
        }
        claims.sort_by_key(|claim| claim.id);
        Ok(claims)
    }

    /// Locks the lapsed leases that may have jobs in scope.
    async fn lapsed<T: Transaction>(&self, tx: &mut T) -> Result<Vec<Lease>> {
        if matches!(self.scope, Scope::None) {
            return Ok(Vec::new());
        }
        let (now, is_for_any_kind) = (tx.now(), matches!(self.scope, Scope::Cancelling(_)));
        let mut all: Vec<(Token, KindNames, Micros, Micros)> = tx.query(LEASE_ENDS, &[]).await?;
        all.retain(|(token, kinds, end, length)| {
            super::time_left(*end, *length, now).is_zero()
                && !self.lost.contains(token)
                && (is_for_any_kind || kinds.has_any(&self.claimant.kinds))
        });
        let mut leases = super::lock(tx, all.iter().map(|lease| lease.0).collect()).await?;
        leases.retain(|lease| lease.has_lapsed(now));
        Ok(leases)
    }

    /// Moves these jobs from their leases to a new one. A job whose row is locked stays where it is.
    async fn take_over<T: Transaction>(
        &self,
        tx: &mut T,
        leases: &mut [Lease],
        ids: Vec<JobId>,
    ) -> Result<Vec<Claim>> {
        let free = super::lock_versions(tx, ids).await?;
        let (mut rows, mut taken) = (Vec::new(), Vec::new());
        for Lease { jobs, started_at, worker, .. } in leases {
            let is_free =
                |job: &mut super::ListedJob| free.get(&job.0).is_some_and(|it| it.version == job.1);
            for (id, _, is_refunded) in jobs.extract_if(.., is_free) {
                rows.push(values![id, *started_at, worker.clone()]);
                taken.push((id, is_refunded));
            }
        }
        tx.execute_each(TAKE_OVER, &rows, &[]).await?;
        let batch = Arc::new(Batch { token: self.token, claimed_at: tx.now(), worker: None });
        let claims = self.claims(tx, taken, &batch).await?;
        super::create(tx, &self.claimant, &batch, &claims).await?;
        Ok(claims)
    }

    /// Builds claims for running jobs. Each id comes with whether the job's try is refunded.
    async fn claims<T: Transaction>(
        &self,
        tx: &mut T,
        jobs: Vec<(JobId, bool)>,
        batch: &Arc<Batch>,
    ) -> Result<Vec<Claim>> {
        let ids: Vec<JobId> = jobs.iter().map(|(id, _)| *id).collect();
        let (mut heads, mut bodies) = (jobs::heads(tx, &ids).await?, super::bodies(tx, ids).await?);
        let claim = |(id, is_refunded): (JobId, bool)| {
            let (head, body) = (heads.remove(&id)?, bodies.remove(&id)?);
            let kind = self.claimant.kinds.iter().position(|kind| *kind == head.kind).unwrap_or(0);
            let worker = head.worker.clone().unwrap_or_default();
            let purpose =
                if is_refunded { Purpose::HandBack } else { Purpose::RecordLapse(worker) };
            Some(Claim::new(head.entry(), kind, body, batch.clone(), purpose))
        };
        Ok(jobs.into_iter().filter_map(claim).collect())
    }
}

/// A watcher's memory between its writes. No I/O.
#[derive(Default)]
pub(crate) struct Watcher {
    /// When the last write was answered, and how long each lease had been watched by then. Cleared
    /// if a write fails.
    last: Option<(Instant, HashMap<Token, Micros>)>,
    pause: Duration,
}

impl Watcher {
    /// The time to add with the write that is sent now. If that write fails, the time is not
    /// counted.
    pub(crate) fn credit(&mut self, now: Instant) -> Credit {
        let Some((answered_at, sums)) = self.last.take() else {
            self.pause = Duration::ZERO;
            return Credit::default();
        };
        // Cap the time, because a watcher that was itself stalled did not observe the store
        // meanwhile.
        Credit { sums, elapsed: now.saturating_duration_since(answered_at).min(2 * self.pause) }
    }

    /// Returns when to write again, if there is still a lapse to watch.
    pub(crate) fn succeeded(&mut self, watched: &mut Watched, now: Instant) -> Option<Instant> {
        self.pause = watched.pause?.min(FIRST_PAUSE.max(2 * self.pause));
        self.last = Some((now, std::mem::take(&mut watched.sums)));
        Some(now + self.pause)
    }
}
