//! Chooses which due jobs to claim. No I/O.

use std::collections::HashSet;

use super::exchange::Remainder;
use super::sql::Row;
use crate::error::Result;
use crate::time::Micros;
use crate::{JobId, State};

/// A job whose `state_time` has come. If it is running, its lease has lapsed.
pub(super) struct Candidate {
    pub(super) id: JobId,
    pub(super) state: State,
    pub(super) kind: usize,
    pub(super) due_at: Micros,
    pub(super) key: Option<String>,
    pub(super) alone: bool,
}

impl Candidate {
    pub(super) fn read(mut row: Row) -> Result<Self> {
        Ok(Self {
            id: row.id(),
            state: row.state()?,
            kind: row.count(),
            due_at: row.int(),
            key: row.optional_text(),
            alone: row.flag(),
        })
    }
}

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

/// Removes and returns the candidates that must wait for their key: it is held, or they are not
/// first in its line. `candidates` are in order of due time.
pub(super) fn remove_blocked(
    candidates: &mut Vec<Candidate>,
    held: &HashSet<String>,
) -> Vec<JobId> {
    let mut lines = HashSet::new();
    let mut blocked = Vec::new();
    candidates.retain(|job| {
        let Some(key) = &job.key else { return true };
        let first = !held.contains(key) && lines.insert((key.clone(), job.kind, job.state));
        blocked.extend((!first).then_some(job.id));
        first
    });
    blocked
}

/// Takes up to `limit` of `candidates`, which are in order of due time, in the order to run them.
pub(super) fn pick(
    candidates: Vec<Candidate>,
    limit: usize,
    worker_is_idle: bool,
    share: &mut RetryShare,
) -> (Vec<Candidate>, Remainder) {
    let (fresh, retries): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|job| job.state == State::Queued);
    let (mut fresh, mut retries) = (fresh.into_iter().peekable(), retries.into_iter().peekable());
    let mut keys = HashSet::new();
    let mut picked = Vec::new();
    let mut passed_over = false;
    while picked.len() < limit {
        let contested = fresh.peek().is_some() && retries.peek().is_some();
        let next = if contested && share.retry_is_next() {
            retries.next()
        } else {
            fresh.next().or_else(|| retries.next())
        };
        let Some(job) = next else {
            return (picked, if passed_over { Remainder::More } else { Remainder::Nothing });
        };
        if job.key.as_ref().is_some_and(|key| !keys.insert(key.clone())) {
            passed_over = true;
            continue;
        }
        let alone = job.alone;
        if alone && !(worker_is_idle && picked.is_empty()) {
            return (picked, Remainder::NeedsIdleWorker);
        }
        if contested {
            share.advance();
        }
        picked.push(job);
        if alone {
            break;
        }
    }
    (picked, Remainder::More)
}
