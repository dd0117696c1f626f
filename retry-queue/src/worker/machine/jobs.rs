//! The claims that a worker holds, from their arrival until their outcomes are on disk.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Action;
use crate::JobId;
use crate::store::leases::renew::{HeldJob, LeaseStatus};
use crate::store::leases::timing::{GIVE_UP_AT, RENEW_AT, SAFE_AFTER_LOCK, TOO_OLD_TO_START};
use crate::store::leases::{Claim, Purpose, Token};
use crate::store::worker::settlement::Settlement;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::worker) struct ClaimId {
    pub(in crate::worker) store: usize,
    pub(in crate::worker) id: JobId,
    pub(in crate::worker) version: i64,
}

impl ClaimId {
    pub(super) fn of(store: usize, claim: &Claim) -> Self {
        Self { store, id: claim.id, version: claim.version }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting {
        since: Instant,
    },
    Running {
        since: Instant,
    },
    /// An async job that has been told to stop.
    Stopping,
    /// A sync job that has outlasted the grace period.
    Overdue {
        is_refunded: bool,
    },
    Ended,
}

struct Job {
    claim: Arc<Claim>,
    stage: Stage,
    is_blocking: bool,
    /// No later than when the store last wrote its lease.
    leased_at: Instant,
    /// Until then no other worker can take the job over.
    safe_until: Instant,
    /// The store has said that the claim is no longer ours.
    is_lost: bool,
}

impl Job {
    fn is_running(&self) -> bool {
        !matches!(self.stage, Stage::Waiting { .. } | Stage::Ended)
    }

    /// Whether a stopping worker must wait for this job. It waits for every async job, and for a
    /// sync job with a key, because the key would stay locked if the process exited.
    fn must_be_awaited(&self) -> bool {
        self.is_running() && (!self.is_blocking || self.claim.entry.key.is_some())
    }

    fn owes_refund(&self) -> bool {
        self.stage == Stage::Overdue { is_refunded: false } && !self.is_lost
    }

    fn warn_of_lost_lease(&self) {
        self.claim
            .in_span(|| tracing::warn!(id = self.claim.id.0, "job's lease could not be renewed"));
    }

    /// Tells the job to stop, and returns whether its future is to be dropped. A sync job can only
    /// be asked to stop.
    fn begin_to_stop(&mut self) -> bool {
        if matches!(self.stage, Stage::Running { .. }) {
            self.claim.should_stop.store(true, Relaxed);
        }
        let can = matches!(self.stage, Stage::Running { .. }) && !self.is_blocking;
        if can {
            self.stage = Stage::Stopping;
        }
        can
    }
}

pub(super) struct Ended {
    pub(super) claim: Arc<Claim>,
    pub(super) is_lost: bool,
    /// It is a sync job that a stopping worker waits for without a time limit.
    pub(super) was_awaited: bool,
}

pub(super) struct Jobs {
    blocking_kinds: Vec<bool>,
    lease: Duration,
    held: BTreeMap<ClaimId, Job>,
    /// For each store and lease, how many of its jobs the store still considers running.
    unsettled: BTreeMap<(usize, Token), usize>,
    waiting: VecDeque<ClaimId>,
    running: usize,
    stops: Vec<ClaimId>,
}

impl Jobs {
    pub(super) fn new(blocking_kinds: Vec<bool>, lease: Duration) -> Self {
        let (held, unsettled, waiting, stops) = Default::default();
        Self { blocking_kinds, lease, held, unsettled, waiting, running: 0, stops }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub(super) fn contains(&self, id: ClaimId) -> bool {
        self.held.contains_key(&id)
    }

    pub(super) fn running(&self) -> usize {
        self.running
    }

    /// How many slots are taken by running jobs, or by claimed jobs that have yet to start.
    pub(super) fn unfinished(&self) -> usize {
        self.running + self.waiting.len()
    }

    pub(super) fn is_unfinished(&self, id: ClaimId) -> bool {
        self.held.get(&id).is_some_and(|job| job.stage != Stage::Ended)
    }

    pub(super) fn has_started_since(&self, time: Instant) -> bool {
        self.held.values().any(|job| matches!(job.stage, Stage::Running { since } if since > time))
    }

    pub(super) fn must_be_awaited(&self) -> bool {
        self.held.values().any(Job::must_be_awaited)
    }

    pub(super) fn owes_refunds(&self) -> bool {
        self.held.values().any(Job::owes_refund)
    }

    pub(super) fn ids_in(&self, store: usize) -> HashSet<JobId> {
        self.held.keys().filter(|id| id.store == store).map(|id| id.id).collect()
    }

    /// Takes a claim, unless it is known already. It starts at the next [`Self::start_waiting`].
    pub(super) fn add(&mut self, store: usize, claim: Claim, leased_at: Instant, now: Instant) {
        let id = ClaimId::of(store, &claim);
        if self.contains(id) {
            return;
        }
        *self.unsettled.entry((store, claim.batch.token)).or_default() += 1;
        // A claim that only needs recording takes no slot, so it goes ahead of those that do.
        if claim.purpose == Purpose::Run {
            self.waiting.push_back(id);
        } else {
            self.waiting.push_front(id);
        }
        let job = Job {
            is_blocking: claim.purpose == Purpose::Run && self.blocking_kinds[claim.kind],
            claim: claim.into(),
            stage: Stage::Waiting { since: now },
            leased_at,
            safe_until: leased_at + self.lease.mul_f64(GIVE_UP_AT),
            is_lost: false,
        };
        self.held.insert(id, job);
    }

    /// Starts jobs until all `slots` are taken. Also returns the claims that are to be handed back
    /// instead.
    pub(super) fn start_waiting(
        &mut self,
        now: Instant,
        may_start: bool,
        slots: usize,
    ) -> (Vec<Action>, Vec<ClaimId>) {
        let (mut starts, mut not_started) = (Vec::new(), Vec::new());
        let too_old = self.lease.mul_f64(TOO_OLD_TO_START);
        while let Some(id) = self.waiting.pop_front() {
            let Some(job) = self.held.get_mut(&id) else { continue };
            let Stage::Waiting { since } = job.stage else { continue };
            let is_usable = match job.claim.purpose {
                // After a long wait, there is no telling whether the claim still holds.
                Purpose::Run => {
                    may_start
                        && !job.is_lost
                        && now < job.leased_at + too_old
                        && now < since + self.lease
                }
                // `slots` is 0 when the keeper calls this after the loop has returned, and the
                // keeper cannot run handlers.
                Purpose::RecordLapse(_) => slots > 0,
                Purpose::HandBack => false,
            };
            if !is_usable {
                not_started.push(id);
            } else if job.claim.purpose == Purpose::Run && self.running >= slots {
                self.waiting.push_front(id);
                break;
            } else {
                job.stage = Stage::Running { since: now };
                self.running += 1;
                starts.push(Action::Start {
                    id,
                    claim: job.claim.clone(),
                    is_blocking: job.is_blocking,
                });
            }
        }
        (starts, not_started)
    }

    /// Frees the job's slot. Its lease is still renewed until [`Self::remove`].
    pub(super) fn end(&mut self, id: ClaimId) -> Option<Ended> {
        let job = self.held.get_mut(&id).filter(|job| job.stage != Stage::Ended)?;
        let was_awaited = job.is_blocking && job.must_be_awaited();
        self.running -= usize::from(job.is_running());
        job.stage = Stage::Ended;
        Some(Ended { claim: job.claim.clone(), is_lost: job.is_lost, was_awaited })
    }

    /// Forgets a claim whose end the store has recorded.
    pub(super) fn remove(&mut self, id: ClaimId) {
        let Some(job) = self.held.remove(&id) else { return };
        if let Entry::Occupied(mut count) = self.unsettled.entry((id.store, job.claim.batch.token))
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    /// Leaves the job in its lease, to be taken over once that lapses.
    pub(super) fn abandon(&mut self, id: ClaimId) {
        self.held.remove(&id);
    }

    /// The leases that list no running job once these are recorded.
    pub(super) fn leases_ended_by(&self, store: usize, settlements: &[Settlement]) -> Vec<Token> {
        let mut counts = BTreeMap::<Token, usize>::new();
        for end in settlements {
            *counts.entry(end.claim.batch.token).or_default() += 1;
        }
        counts.retain(|token, count| self.unsettled.get(&(store, *token)) == Some(count));
        counts.into_keys().collect()
    }

    pub(super) fn take_stops(&mut self) -> impl Iterator<Item = ClaimId> {
        self.stops.drain(..)
    }

    /// Stops the async jobs whose leases are about to end, in the stores where they `may_be_lost`.
    pub(super) fn stop_expiring(&mut self, now: Instant, may_be_lost: impl Fn(usize) -> bool) {
        for (id, job) in &mut self.held {
            if now >= job.safe_until && may_be_lost(id.store) && job.begin_to_stop() {
                job.warn_of_lost_lease();
                self.stops.push(*id);
            }
        }
    }

    /// Ends the grace period.
    pub(super) fn stop_all(&mut self) {
        for (id, job) in &mut self.held {
            // Leave a claim that only records a lapse to finish. Handing it back would lose the
            // record of the failure.
            if matches!(job.stage, Stage::Running { .. }) && job.claim.purpose == Purpose::Run {
                job.claim.should_stop.store(true, Relaxed);
                job.stage = if job.is_blocking {
                    Stage::Overdue { is_refunded: false }
                } else {
                    Stage::Stopping
                };
                self.stops.push(*id);
            }
        }
    }

    /// The jobs of this store whose leases are to be renewed now. Empty until one lease is due for
    /// renewal.
    pub(super) fn to_renew(&self, store: usize, now: Instant) -> Vec<HeldJob> {
        let held = || self.held.iter().filter(move |(id, job)| id.store == store && !job.is_lost);
        let age = self.lease.mul_f64(RENEW_AT);
        let is_older = |job: &Job, age| job.owes_refund() || now >= job.leased_at + age;
        if !held().any(|(_, job)| is_older(job, age)) {
            return Vec::new();
        }
        // Include leases that are nearly due, which saves the store a commit.
        let due = held().filter(|(_, job)| is_older(job, age / 2));
        due.map(|(id, job)| HeldJob {
            id: id.id,
            version: id.version,
            token: job.claim.batch.token,
            refund: job.owes_refund(),
        })
        .collect()
    }

    /// Whether a request that was sent then may have made claims that are due for renewal.
    pub(super) fn is_due_for_renewal(&self, sent_at: Instant, now: Instant) -> bool {
        now >= sent_at + self.lease.mul_f64(RENEW_AT)
    }

    pub(super) fn renewed(
        &mut self,
        store: usize,
        lease: HeldJob,
        status: LeaseStatus,
        at: Instant,
    ) {
        let id = ClaimId { store, id: lease.id, version: lease.version };
        let Some(job) = self.held.get_mut(&id) else { return };
        match status {
            LeaseStatus::Renewed | LeaseStatus::Cancelling => {
                (job.leased_at, job.safe_until) = (at, at + self.lease.mul_f64(GIVE_UP_AT));
                if lease.refund && job.owes_refund() {
                    job.stage = Stage::Overdue { is_refunded: true };
                }
            }
            LeaseStatus::Locked => {
                job.safe_until = job.safe_until.max(at + self.lease.mul_f64(SAFE_AFTER_LOCK));
            }
            LeaseStatus::Ended => {
                job.is_lost = true;
                if job.is_running() {
                    job.warn_of_lost_lease();
                }
            }
        }
        if matches!(status, LeaseStatus::Cancelling | LeaseStatus::Ended) && job.begin_to_stop() {
            self.stops.push(id);
        }
    }
}
