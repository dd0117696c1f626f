//! Chooses which due jobs to claim. No I/O.

use std::collections::HashSet;

use super::due::Candidate;
use crate::{JobId, State};

/// Gives retries their share of the claims that fresh jobs also want, however small the batches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RetryShare {
    share: f64,
    credit: f64,
}

impl RetryShare {
    pub(crate) fn new(share: f64) -> Self {
        // Half a claim's start keeps rounding errors from moving a turn.
        Self { share, credit: share / 2.0 }
    }

    fn retry_is_next(self) -> bool {
        self.credit + self.share >= 1.0
    }

    fn advance(&mut self) {
        self.credit += self.share - f64::from(u8::from(self.retry_is_next()));
    }
}

pub(super) struct Picked {
    /// In the order to run them.
    pub(super) jobs: Vec<Candidate>,
    pub(super) left_some: bool,
    /// The next job, if it must run alone and cannot yet.
    pub(super) needs_idle_worker: Option<JobId>,
}

/// Takes up to `limit` of `candidates`, which are in order of due time.
pub(super) fn pick(
    candidates: Vec<Candidate>,
    limit: usize,
    worker_is_idle: bool,
    share: &mut RetryShare,
) -> Picked {
    let (fresh, retries): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|job| job.state == State::Queued);
    let (mut fresh, mut retries) = (fresh.into_iter().peekable(), retries.into_iter().peekable());
    let mut keys = HashSet::new();
    let mut jobs = Vec::new();
    let mut passed_over = false;
    while jobs.len() < limit {
        let contested = fresh.peek().is_some() && retries.peek().is_some();
        let next = if contested && share.retry_is_next() {
            retries.next()
        } else {
            fresh.next().or_else(|| retries.next())
        };
        let Some(job) = next else {
            return Picked { jobs, left_some: passed_over, needs_idle_worker: None };
        };
        if job.key.as_ref().is_some_and(|key| !keys.insert(key.clone())) {
            passed_over = true;
            continue;
        }
        if contested {
            share.advance();
        }
        let alone = job.alone;
        if alone && !(worker_is_idle && jobs.is_empty()) {
            return Picked { jobs, left_some: true, needs_idle_worker: Some(job.id) };
        }
        jobs.push(job);
        if alone {
            break;
        }
    }
    Picked { jobs, left_some: true, needs_idle_worker: None }
}
