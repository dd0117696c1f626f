//! Taking over the jobs of a worker that has gone.
//!
//! A lease that has lapsed by the store's clock proves nothing: the store may have been out of
//! everyone's reach, or its clock may have jumped. So a lapse is watched for half a lease more, by a
//! monotonic clock that runs only between writes that succeed. The sum is kept on the row, where a
//! renewal voids it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::claim::{Claim, Claimant, Purpose, Token, by_id, lease_end};
use super::due::Candidate;
use super::sql::{Row, Value};
use super::{Access, Operation, Transaction};
use crate::JobId;
use crate::error::Result;
use crate::time::{self, Micros};

/// An outage that falls between two writes goes unseen, so they are this many to a lease.
const WRITES_PER_LEASE: i64 = 20;
/// The first writes come sooner, so that a process that lives for a moment still adds something.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const MAX_TAKEN: usize = 4096;

const LAPSED_OF_KINDS: &str = "
    SELECT id, state_time, lease, watched_lease, watched_for FROM retry_jobs
    WHERE state = 'running' AND kind = ANY($1) AND parked = 0 AND state_time <= $2
    LIMIT 20000 FOR UPDATE SKIP LOCKED";

const LAPSED_AND_CANCELLING: &str = "
    SELECT id, state_time, lease, watched_lease, watched_for FROM retry_jobs
    WHERE id = ANY($1) AND (state = 'running' AND cancelling = 1 AND state_time <= $2) IS TRUE
    FOR UPDATE SKIP LOCKED";

const MARK: &str =
    "UPDATE retry_jobs SET watched_lease = state_time, watched_for = $2 WHERE id = ANY($1)";

const TAKE_OVER: &str = "
    UPDATE retry_jobs SET claim = claim + 1, holder = $2 + claim + 1, lease = $3, state_time = $4,
        watched_lease = NULL, refunded_claim = CASE WHEN refunded_claim = claim THEN claim + 1 END
    WHERE id = ANY($1)
    RETURNING id, kind, state, coalesce(started_at, created_at) AS state_time, key, alone,
        yields_until, claim, progress, failures, args, checkpoint, on_death_of, worker, refunded_claim,
        CASE WHEN refunded_claim = claim THEN tries + 1 ELSE tries END AS tries";

const LOST: &str = "
    SELECT id, kind, state, coalesce(started_at, created_at) AS state_time, key, alone,
        yields_until, claim, progress, failures, args, checkpoint, on_death_of,
        CASE WHEN refunded_claim = claim THEN tries + 1 ELSE tries END AS tries
    FROM retry_jobs WHERE state = 'running' AND kind = ANY($1) AND holder - claim = ANY($2)";

/// Which lapses to watch.
pub(crate) enum Scope {
    /// Those of the claimant's kinds, but for the jobs that it runs itself.
    Kinds {
        except: HashSet<JobId>,
    },
    /// Those of these jobs that have been cancelled.
    Cancelling(Vec<JobId>),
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

/// The time since the watcher's last write, and the sums that it saw then.
#[derive(Default)]
pub(crate) struct Credit {
    sums: HashMap<JobId, Micros>,
    pub(crate) elapsed: Duration,
}

impl Credit {
    /// Adding to the earlier sum, and not to the stored one, keeps two watchers from counting the
    /// same time twice.
    fn add(&self, id: JobId, stored: Option<Micros>) -> Micros {
        match (stored, self.sums.get(&id)) {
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
    sums: HashMap<JobId, Micros>,
    /// Until the next write, if any lapse is left to watch.
    pause: Option<Duration>,
}

impl Operation for Watch {
    type Output = Watched;

    const ACCESS: Access = Access::Write;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Watched> {
        let Claimant { kinds, lease, .. } = &*self.claimant;
        let mut claims = Vec::new();
        if !self.lost.is_empty() {
            let values = [Value::Texts(kinds.clone()), Value::Ints(self.lost.clone())];
            for mut row in tx.query(LOST, &values).await? {
                let job = Candidate::read_any(&mut row, kinds)?;
                claims.push(Claim::read(row, job, Purpose::HandBack, tx.now())?);
            }
        }
        let mut lapsed = self.lapsed(tx).await?;
        for claim in &claims {
            lapsed.remove(&claim.id);
        }

        let (mut sums, mut pause, mut taken) = (HashMap::new(), None::<Micros>, Vec::new());
        let mut marks = BTreeMap::<Micros, Vec<JobId>>::new();
        for (id, mut row) in lapsed {
            // A worker of format 1 does not say how long its lease is.
            let length = row.take::<Option<Micros>>("lease")?.unwrap_or(time::span(*lease));
            let is_marked =
                row.take::<Option<Micros>>("watched_lease")? == Some(row.take("state_time")?);
            let sum = self
                .credit
                .add(id, row.take::<Option<Micros>>("watched_for")?.filter(|_| is_marked));
            if sum >= length / 2 && taken.len() < MAX_TAKEN {
                taken.push(id);
                continue;
            }
            let next = (length / 2 - sum).min(length / WRITES_PER_LEASE).max(0);
            pause = Some(pause.map_or(next, |pause| pause.min(next)));
            sums.insert(id, sum);
            marks.entry(sum).or_default().push(id);
        }
        for (sum, ids) in marks {
            tx.query(MARK, &[Value::ids(ids), sum.into()]).await?;
        }
        claims.extend(self.take_over(tx, taken).await?);
        let pause = pause.map(|pause| time::between(0, pause));
        Ok(Watched { claims, leased_at: tx.began().instant, sums, pause })
    }
}

impl Watch {
    async fn lapsed<T: Transaction>(&self, tx: &mut T) -> Result<HashMap<JobId, Row>> {
        let now = tx.now().into();
        match &self.scope {
            Scope::Kinds { except } => {
                let values = [Value::Texts(self.claimant.kinds.clone()), now];
                let mut lapsed = by_id(tx.query(LAPSED_OF_KINDS, &values).await?)?;
                lapsed.retain(|id, _| !except.contains(id));
                Ok(lapsed)
            }
            Scope::Cancelling(ids) => {
                by_id(tx.query(LAPSED_AND_CANCELLING, &[Value::ids(ids.clone()), now]).await?)
            }
            Scope::None => Ok(HashMap::new()),
        }
    }

    async fn take_over<T: Transaction>(&self, tx: &mut T, ids: Vec<JobId>) -> Result<Vec<Claim>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let Claimant { kinds, lease, .. } = &*self.claimant;
        let (now, end) = (tx.now(), lease_end(tx.now(), *lease));
        let values = [Value::ids(ids), self.token.into(), time::span(*lease).into(), end.into()];
        let read = |mut row: Row| {
            let worker = row.take::<Option<String>>("worker")?.unwrap_or_default();
            let was_refunded = row.take::<Option<i64>>("refunded_claim")?.is_some();
            let purpose =
                if was_refunded { Purpose::HandBack } else { Purpose::RecordLapse(worker) };
            let job = Candidate::read_any(&mut row, kinds)?;
            Claim::read(row, job, purpose, now)
        };
        tx.query(TAKE_OVER, &values).await?.into_iter().map(read).collect()
    }
}

/// A watcher's memory between its writes. No I/O.
#[derive(Default)]
pub(crate) struct Watcher {
    /// When its last write was answered, and the sums then. Kept only while its writes succeed.
    last: Option<(Instant, HashMap<JobId, Micros>)>,
    pause: Duration,
}

impl Watcher {
    /// For the write that is sent now. If that fails, the time is not counted.
    pub(crate) fn credit(&mut self, now: Instant) -> Credit {
        let Some((answered_at, sums)) = self.last.take() else {
            self.pause = Duration::ZERO;
            return Credit::default();
        };
        // A watcher that was held up itself has seen nothing meanwhile.
        Credit { sums, elapsed: now.saturating_duration_since(answered_at).min(2 * self.pause) }
    }

    /// Returns when to write again, if there is still a lapse to watch.
    pub(crate) fn succeeded(&mut self, watched: &mut Watched, now: Instant) -> Option<Instant> {
        self.pause = watched.pause?.min(FIRST_PAUSE.max(2 * self.pause));
        self.last = Some((now, std::mem::take(&mut watched.sums)));
        Some(now + self.pause)
    }
}
