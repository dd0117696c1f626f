//! The jobs that a worker is running, and their leases.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};

use super::handler::Crew;
use crate::JobId;
use crate::store::exchange::{Claim, Settlement};
use crate::store::lease::Renewed;

// Shares of the lease. A job is dropped by `GIVE_UP_AT + CHECK_EVERY`, before the lease ends.
pub(super) const CHECK_EVERY: f64 = 0.05;
const RENEW_AT: f64 = 0.2;
const GIVE_UP_AT: f64 = 0.85;

pub(super) type Joined = Result<(task::Id, Settlement), JoinError>;

pub(super) struct Running {
    crew: Arc<Crew>,
    lease: Duration,
    admitted: Vec<Admitted>,
    tasks: JoinSet<Settlement>,
    jobs: HashMap<task::Id, Job>,
    has_loner: bool,
}

pub(super) struct Admitted {
    pub(super) lane: usize,
    pub(super) claim: Arc<Claim>,
    pub(super) leased_at: Instant,
    pub(super) max_result_bytes: usize,
}

struct Job {
    lane: usize,
    claim: Arc<Claim>,
    task: AbortHandle,
    blocking: bool,
    /// When the lease was last asked for, which is no later than when it began.
    leased_at: Instant,
    lease_lost: bool,
}

impl Job {
    /// A blocking job cannot be stopped.
    fn stop(&self) {
        if !self.blocking {
            self.task.abort();
        }
    }

    fn lose_lease(&mut self) {
        tracing::warn!(id = self.claim.id.0, "job's lease could not be renewed");
        self.lease_lost = true;
        self.stop();
    }
}

impl Running {
    pub(super) fn new(crew: Arc<Crew>, lease: Duration) -> Self {
        let (tasks, jobs) = (JoinSet::new(), HashMap::new());
        Self { crew, lease, admitted: Vec::new(), tasks, jobs, has_loner: false }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.admitted.is_empty()
    }

    pub(super) fn room(&self, concurrency: usize) -> usize {
        let taken = self.jobs.len() + self.admitted.len();
        if self.has_loner { 0 } else { concurrency.saturating_sub(taken) }
    }

    /// Gives a job its place. It starts at the next [`Self::start_admitted`].
    pub(super) fn admit(&mut self, job: Admitted) {
        let Claim { lapsed_worker, progress, .. } = &*job.claim;
        self.has_loner |= lapsed_worker.is_none() && progress.is_some_and(|job| job.alone);
        self.admitted.push(job);
    }

    pub(super) fn start_admitted(&mut self) {
        for Admitted { lane, claim, leased_at, max_result_bytes } in self.admitted.drain(..) {
            let blocking = claim.lapsed_worker.is_none() && self.crew.handlers[claim.kind].blocking;
            let run = self.crew.clone().run(claim.clone(), max_result_bytes);
            let task = if blocking {
                self.tasks.spawn_blocking(|| run.now_or_never().expect("a sync job never suspends"))
            } else {
                self.tasks.spawn(run)
            };
            let job = Job { lane, claim, task, blocking, leased_at, lease_lost: false };
            self.jobs.insert(job.task.id(), job);
        }
    }

    pub(super) async fn next(&mut self) -> Option<Joined> {
        self.tasks.join_next_with_id().await
    }

    pub(super) fn try_next(&mut self) -> Option<Joined> {
        self.tasks.try_join_next_with_id()
    }

    /// Forgets a job that has ended, and returns what to tell which lane, if anything.
    pub(super) fn finish(&mut self, joined: Joined) -> Option<(usize, Settlement)> {
        let task = joined.as_ref().map_or_else(JoinError::id, |(task, _)| *task);
        let job = self.jobs.remove(&task)?;
        self.has_loner &= !self.is_empty();
        match joined {
            Ok((_, settlement)) => Some((job.lane, settlement)),
            Err(stopped) if stopped.is_cancelled() && !job.lease_lost => {
                Some((job.lane, Settlement::hand_back(job.claim)))
            }
            // Whoever finds the lapsed lease records the failure.
            Err(_) => None,
        }
    }

    /// Stops the async jobs whose leases are about to end. A blocking job's may yet be renewed.
    pub(super) fn drop_expiring(&mut self, now: Instant) {
        let limit = self.lease.mul_f64(GIVE_UP_AT);
        let droppable = self.jobs.values_mut().filter(|job| !job.blocking && !job.lease_lost);
        droppable.filter(|job| now - job.leased_at >= limit).for_each(Job::lose_lease);
    }

    /// The claims of this lane that are due for renewal, by their tasks.
    pub(super) fn to_renew(&self, lane: usize, now: Instant) -> HashMap<(JobId, i64), task::Id> {
        let age = self.lease.mul_f64(RENEW_AT);
        let held = self.jobs.iter().filter(|(_, job)| job.lane == lane && !job.lease_lost);
        held.filter(|(_, job)| now - job.leased_at >= age)
            .map(|(task, job)| ((job.claim.id, job.claim.fence), *task))
            .collect()
    }

    pub(super) fn renewed(
        &mut self,
        mut asked: HashMap<(JobId, i64), task::Id>,
        asked_at: Instant,
        granted: Vec<Renewed>,
    ) {
        for Renewed { claim, cancelling } in granted {
            if let Some(job) = asked.remove(&claim).and_then(|task| self.jobs.get_mut(&task)) {
                job.leased_at = asked_at;
                if cancelling {
                    job.stop();
                }
            }
        }
        for refused in asked.into_values() {
            self.jobs.get_mut(&refused).into_iter().for_each(Job::lose_lease);
        }
    }

    /// Ends the grace period. Async jobs are handed back once they have been dropped. Blocking
    /// ones are returned, to be handed back now, unless that would let a key be used twice.
    pub(super) fn stop_all(&mut self) -> Vec<(usize, Settlement)> {
        self.jobs.values().for_each(|job| job.task.abort());
        let abandoned = self.jobs.extract_if(|_, job| job.blocking && job.claim.key.is_none());
        abandoned.map(|(_, job)| (job.lane, Settlement::hand_back(job.claim))).collect()
    }
}
