//! Chooses which due jobs to claim. No I/O.

use std::collections::HashSet;

use super::due::Candidate;
use crate::store::Lock;

/// Gives retries their share of the claims that fresh jobs also want, however small the batches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RetryShare {
    share: f64,
    credit: f64,
}

impl RetryShare {
    pub(crate) fn new(share: f64) -> Self {
        // Starting with half a share of credit keeps rounding errors from shifting the retries'
        // turn.
        Self { share, credit: share / 2.0 }
    }

    fn retry_is_next(self) -> bool {
        self.credit + self.share >= 1.0
    }

    fn advance(&mut self) {
        self.credit += self.share - f64::from(u8::from(self.retry_is_next()));
    }
}

/// The chosen jobs, as indexes into the candidates.
#[derive(Default)]
pub(in crate::store) struct Picked {
    /// In the order to run them.
    pub(in crate::store) jobs: Vec<usize>,
    pub(in crate::store) left_some: bool,
    /// The next job, if it must run alone and cannot yet.
    pub(in crate::store) needs_idle_worker: Option<usize>,
}

/// Takes up to `limit` of `candidates`, which are in order, and of each kind no more than its `starts`.
pub(in crate::store) fn pick(
    candidates: &[Candidate],
    limit: usize,
    starts: &mut [usize],
    worker_is_idle: bool,
    share: &mut RetryShare,
) -> Picked {
    let side = |is_retry| {
        let jobs = candidates.iter().enumerate();
        jobs.filter(move |(_, job)| job.entry.is_retry == is_retry).peekable()
    };
    let (mut fresh, mut retries) = (side(false), side(true));
    let (mut picked, mut taken) = (Picked::default(), HashSet::<Lock<'_>>::new());
    while picked.jobs.len() < limit {
        // A job that cannot start does not compete, so it neither earns nor uses up the retries'
        // credit.
        let mut cannot_start = |(_, job): &(usize, &Candidate)| {
            let is_blocked = job.entry.locks().any(|lock| taken.contains(&lock));
            picked.left_some |= is_blocked;
            is_blocked || starts[job.kind] == 0
        };
        while fresh.next_if(&mut cannot_start).is_some() {}
        while retries.next_if(&mut cannot_start).is_some() {}
        let priority = |next: Option<&(usize, &Candidate)>| next.map(|(_, job)| job.entry.priority);
        let order = priority(retries.peek()).cmp(&priority(fresh.peek()));
        let is_retrys_turn = order.is_gt() || (order.is_eq() && share.retry_is_next());
        let next = if is_retrys_turn { retries.next() } else { fresh.next() };
        let Some((position, Candidate { kind, entry, .. })) = next else { return picked };
        if order.is_eq() {
            share.advance();
        }
        if entry.alone && !(worker_is_idle && picked.jobs.is_empty()) {
            picked.needs_idle_worker = Some(position);
            break;
        }
        starts[*kind] -= 1;
        taken.extend(entry.locks());
        picked.jobs.push(position);
        if entry.alone {
            break;
        }
    }
    Picked { left_some: true, ..picked }
}
