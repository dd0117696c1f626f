//! A worker's main transaction: it hands in the jobs that ended and claims the next ones.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::insert::When;
use super::pick::{self, Candidate, RetryShare};
use super::sql::Parameters;
use super::{Access, Operation, Transaction};
use crate::error::Result;
use crate::progress::JobProgress;
use crate::time::{self, Micros};
use crate::{Failure, JobId, State, failure};

/// How often one exchange parks jobs and looks further, before it lets other writers in.
const MAX_LOOKS: usize = 5;
const MAX_PAGE: usize = 4096;

/// The right to run a job once and to record how that went.
#[derive(Debug)]
pub(crate) struct Claim {
    pub(crate) id: JobId,
    pub(crate) fence: i64,
    /// The position of its kind in [`Demand::kinds`].
    pub(crate) kind: usize,
    pub(crate) key: Option<String>,
    pub(crate) due_at: Micros,
    /// This try included.
    pub(crate) tries: u32,
    pub(crate) progress: Option<JobProgress>,
    /// If set, there is nothing to run: this worker's lease lapsed, and that is to be recorded.
    pub(crate) lapsed_worker: Option<String>,
    pub(crate) failures: Option<String>,
    pub(crate) args: String,
}

/// The end of a claim.
#[derive(Clone, Debug)]
pub(crate) struct Settlement {
    pub(crate) claim: Arc<Claim>,
    pub(crate) state: State,
    pub(crate) state_time: When,
    pub(crate) tries: u32,
    pub(crate) progress: Option<JobProgress>,
    pub(crate) result: Option<String>,
    pub(crate) failure: Option<Box<Failure>>,
}

impl Settlement {
    /// Puts the job back as it was, in its old place in the line.
    pub(crate) fn hand_back(claim: Arc<Claim>) -> Self {
        let tries = claim.tries.saturating_sub(1);
        Self {
            state: State::waiting_after(tries),
            state_time: When::At(claim.due_at),
            tries,
            progress: claim.progress,
            result: None,
            failure: None,
            claim,
        }
    }

    pub(super) fn alone(&self) -> bool {
        self.progress.is_some_and(|progress| progress.alone)
    }

    /// The job's new history, if this try failed.
    pub(super) fn failures(&self, now: Micros) -> Option<String> {
        let latest = Failure { at: time::to_system(now), ..self.failure.as_deref()?.clone() };
        let mut history = failure::read_history(self.claim.failures.as_deref());
        history.push(latest);
        failure::write_history(&history)
    }
}

/// What a worker has room for.
pub(crate) struct Demand {
    pub(crate) worker: Arc<str>,
    pub(crate) kinds: Arc<[&'static str]>,
    pub(crate) limit: usize,
    pub(crate) lease: Duration,
    pub(crate) share: RetryShare,
    pub(crate) worker_is_idle: bool,
}

pub(crate) struct Supply {
    pub(crate) claims: Vec<Claim>,
    pub(crate) remainder: Remainder,
    pub(crate) share: RetryShare,
}

/// What was left unclaimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remainder {
    Nothing,
    More,
    /// The next job must run alone.
    NeedsIdleWorker,
}

pub(crate) struct Exchange {
    pub(crate) settlements: Vec<Settlement>,
    pub(crate) demand: Option<Demand>,
}

pub(crate) struct Exchanged {
    /// Jobs whose settlement came after their claim had ended.
    pub(crate) refused: Vec<JobId>,
    pub(crate) supply: Option<Supply>,
}

impl Operation for Exchange {
    type Output = Exchanged;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Exchanged> {
        let refused = settle(tx, &self.settlements).await?;
        let supply = match &self.demand {
            Some(demand) => Some(supply(tx, demand).await?),
            None => None,
        };
        Ok(Exchanged { refused, supply })
    }
}

async fn settle<T: Transaction>(tx: &mut T, settlements: &[Settlement]) -> Result<Vec<JobId>> {
    if settlements.is_empty() {
        return Ok(Vec::new());
    }
    let keys: Vec<&str> = settlements.iter().filter_map(|end| end.claim.key.as_deref()).collect();
    if keys.is_empty() {
        return tx.settle(settlements).await;
    }
    tx.lock_keys().await?;
    let refused = tx.settle(settlements).await?;
    tx.unpark(&keys).await?;
    Ok(refused)
}

async fn supply<T: Transaction>(tx: &mut T, demand: &Demand) -> Result<Supply> {
    let mut share = demand.share;
    let mut page = demand.limit;
    let mut looks = 0;
    let (picked, remainder) = loop {
        let rows = tx.due(&demand.kinds, page).await?;
        let mut due = rows.into_iter().map(Candidate::read).collect::<Result<Vec<_>>>()?;
        due.sort_by_key(|job| (job.due_at, job.id));
        // Lapses go first and by themselves: a job that starts now may crash the process again.
        if due.iter().any(|job| job.state == State::Running) {
            due.retain(|job| job.state == State::Running);
            due.truncate(demand.limit);
            break (due, Remainder::More);
        }
        if !park_blocked(tx, &mut due).await? {
            break pick::pick(due, demand.limit, demand.worker_is_idle, &mut share);
        }
        looks += 1;
        if looks == MAX_LOOKS {
            break (Vec::new(), Remainder::More);
        }
        page = page.saturating_mul(8).min(MAX_PAGE).max(demand.limit);
    };
    Ok(Supply { claims: claim(tx, picked, demand).await?, remainder, share })
}

/// Returns whether any job was parked, which may have brought others into view.
async fn park_blocked<T: Transaction>(tx: &mut T, due: &mut Vec<Candidate>) -> Result<bool> {
    let keys: Vec<&str> = due.iter().filter_map(|job| job.key.as_deref()).collect();
    if keys.is_empty() {
        return Ok(false);
    }
    tx.lock_keys().await?;
    let mut values = Parameters::new(T::DIALECT);
    let among = values.text_among("key", &keys);
    let sql = format!("SELECT key FROM retry_jobs WHERE {among} AND state = 'running'");
    let held: HashSet<String> =
        tx.query(&sql, &values).await?.into_iter().map(|mut row| row.text()).collect();

    let blocked = pick::remove_blocked(due, &held);
    if blocked.is_empty() {
        return Ok(false);
    }
    let mut values = Parameters::new(T::DIALECT);
    let sql = format!("UPDATE retry_jobs SET parked = 1 WHERE {}", values.id_among(blocked));
    tx.query(&sql, &values).await?;
    Ok(true)
}

/// `picked` are either all waiting or all lapsed.
async fn claim<T: Transaction>(
    tx: &mut T,
    picked: Vec<Candidate>,
    demand: &Demand,
) -> Result<Vec<Claim>> {
    let Some(first) = picked.first() else { return Ok(Vec::new()) };
    let mut values = Parameters::new(T::DIALECT);
    let (start, lapsed_worker) = if first.state == State::Running {
        (String::new(), "coalesce(worker, '')")
    } else {
        let (now, worker) = (values.int(tx.now()), values.text(&demand.worker));
        let start = format!(
            ", state = 'running', tries = tries + 1, started_at = {now}, worker = {worker}"
        );
        (start, "NULL")
    };
    let sql = format!(
        "UPDATE retry_jobs SET claim = claim + 1, state_time = {} {start} WHERE {}
         RETURNING id, claim, tries, progress, {lapsed_worker}, failures, args",
        values.int(time::after(tx.now(), demand.lease)),
        values.id_among(picked.iter().map(|job| job.id)),
    );
    let rows = tx.query(&sql, &values).await?;
    let mut rows: HashMap<_, _> = rows.into_iter().map(|mut row| (row.id(), row)).collect();
    let claims = picked.into_iter().filter_map(|job| {
        let mut row = rows.remove(&job.id)?;
        Some(Claim {
            id: job.id,
            kind: job.kind,
            key: job.key,
            due_at: job.due_at,
            fence: row.int(),
            tries: row.int().try_into().unwrap_or(u32::MAX),
            progress: JobProgress::from_stored(row.optional_text()),
            lapsed_worker: row.optional_text(),
            failures: row.optional_text(),
            args: row.text(),
        })
    });
    Ok(claims.collect())
}
