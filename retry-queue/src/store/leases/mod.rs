//! Running jobs. A claim writes one lease for its whole batch, which lists each job with the version that its
//! row had. A job runs for as long as a lease lists its present version, so its own row is written only once.

mod claim;
pub(crate) mod renew;
pub(crate) mod take_over;
pub(crate) mod timing;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(super) use self::claim::bodies;
pub(crate) use self::claim::{Batch, Claim, Claimant, Limits, Purpose};
use super::Transaction;
use super::sql::{Cells, FromRow, Value, corrupt_value, row, statements, values};
use crate::JobId;
use crate::error::Result;
use crate::time::{self, Micros};

statements!(ADD_LEASE, ALL_LEASES, READ_LEASES, LOCK_LEASES, SAVE_LEASE, REMOVE_LEASE);
statements!(VERSIONS, LOCK_VERSIONS);

pub(crate) const DEFAULT_LEASE: Duration = Duration::from_secs(15);

/// Identifies one request for claims and the lease that it creates, so that the claims can be found
/// again if the answer is lost.
pub(crate) type Token = i64;

/// Avoids the thread's random generator, which a program may have seeded. The top bits are clear,
/// so that a worker can increment the token without overflow.
pub(crate) fn random_token() -> Token {
    (std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()) >> 2).cast_signed()
}

fn lease_end(now: Micros, lease: Duration) -> Micros {
    time::after(now, lease.mul_f64(timing::STORED_END))
}

/// How long until a lease lapses. A lease that ends more than twice its length from now was written
/// before the clock stepped back, and counts as lapsed. That is safe, because a take-over first
/// watches the lease, and a live worker renews it meanwhile.
pub(super) fn time_left(ends_at: Micros, length: Micros, now: Micros) -> Duration {
    if ends_at - now > 2 * length { Duration::ZERO } else { time::between(now, ends_at) }
}

/// The kinds of a lease's jobs.
#[derive(Serialize, Deserialize)]
pub(super) struct KindNames(BTreeSet<String>);

impl KindNames {
    pub(super) fn has_any(&self, kinds: &[&str]) -> bool {
        self.0.iter().any(|name| kinds.contains(&name.as_str()))
    }
}

/// A job's id, the version that was claimed, and whether its try has been refunded.
type ListedJob = (JobId, i64, bool);

/// One concurrency slot: a job's id, the version that was claimed, its kind, and the `concurrency`
/// that its worker has for that kind.
pub(super) type Slot = (JobId, i64, String, u32);

/// The concurrency slots that these claims take, as JSON for the lease's `places` column.
fn slots(claimant: &Claimant, claims: &[Claim]) -> Option<String> {
    let slot = |claim: &Claim| -> Option<Slot> {
        let limit = claimant.limits.get(claim.kind)?.concurrency?;
        Some((claim.id, claim.version, claim.entry.kind.clone(), limit))
    };
    let slots: Vec<Slot> = claims.iter().filter_map(slot).collect();
    (!slots.is_empty()).then(|| serde_json::json!(slots).to_string())
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("numbers and text are always JSON")
}

fn from_json<T: serde::de::DeserializeOwned>(cells: &mut impl Cells) -> Result<T> {
    serde_json::from_str(&String::read(cells)?).map_err(|_| corrupt_value())
}

impl FromRow for KindNames {
    fn read(cells: &mut impl Cells) -> Result<Self> {
        from_json(cells)
    }
}

impl FromRow for Vec<ListedJob> {
    fn read(cells: &mut impl Cells) -> Result<Self> {
        from_json(cells)
    }
}

row! {
    struct Lease {
        token: Token,
        ends_at: Micros,
        length: Micros,
        watched_for: Option<Micros>,
        started_at: Option<Micros>,
        worker: Option<String>,
        kinds: KindNames,
        jobs: Vec<ListedJob>,
    }
}

row! {
    /// The columns of a job's row that show whether a claim on it still holds.
    pub(super) struct JobVersion {
        id: JobId,
        pub(super) version: i64,
        pub(super) is_cancelling: bool,
        kind: String,
    }
}

type Versions = HashMap<JobId, JobVersion>;

impl Lease {
    fn has_lapsed(&self, now: Micros) -> bool {
        time_left(self.ends_at, self.length, now).is_zero()
    }

    fn ids(leases: &[Self]) -> Vec<JobId> {
        leases.iter().flat_map(|lease| &lease.jobs).map(|(id, ..)| *id).collect()
    }

    /// Forgets the jobs whose claims have ended.
    fn keep_running(&mut self, versions: &Versions) {
        self.jobs
            .retain(|(id, claimed, _)| versions.get(id).is_some_and(|it| it.version == *claimed));
        self.kinds =
            KindNames(self.jobs.iter().map(|(id, ..)| versions[id].kind.clone()).collect());
    }
}

async fn read<T: Transaction>(tx: &mut T, tokens: Vec<Token>) -> Result<Vec<Lease>> {
    if tokens.is_empty() {
        Ok(Vec::new())
    } else {
        tx.query(READ_LEASES, &[Value::Ints(tokens)]).await
    }
}

/// Locks and reads these leases, skipping those that another transaction has locked.
async fn lock<T: Transaction>(tx: &mut T, tokens: Vec<Token>) -> Result<Vec<Lease>> {
    if tokens.is_empty() {
        Ok(Vec::new())
    } else {
        tx.query(LOCK_LEASES, &[Value::Ints(tokens)]).await
    }
}

/// Saves the leases, and deletes those that no longer list any job.
async fn save<T: Transaction>(tx: &mut T, leases: Vec<Lease>) -> Result<()> {
    let (empty, others): (Vec<Lease>, Vec<Lease>) =
        leases.into_iter().partition(|it| it.jobs.is_empty());
    let row = |it: Lease| {
        values![it.token, it.ends_at, it.watched_for, to_json(&it.kinds), to_json(&it.jobs)]
    };
    let rows: Vec<_> = others.into_iter().map(row).collect();
    tx.execute_each(SAVE_LEASE, &rows, &[]).await?;
    remove(tx, empty.iter().map(|lease| lease.token).collect()).await
}

pub(super) async fn remove<T: Transaction>(tx: &mut T, tokens: Vec<Token>) -> Result<()> {
    let rows: Vec<_> = tokens.into_iter().map(|token| values![token]).collect();
    tx.execute_each(REMOVE_LEASE, &rows, &[]).await
}

pub(super) async fn create<T: Transaction>(
    tx: &mut T,
    claimant: &Claimant,
    batch: &Batch,
    claims: &[Claim],
) -> Result<()> {
    if claims.is_empty() {
        return Ok(());
    }
    let kinds: BTreeSet<&str> = claims.iter().map(|claim| &*claim.entry.kind).collect();
    let listed = |claim: &Claim| (claim.id, claim.version, claim.purpose == Purpose::HandBack);
    let jobs: Vec<ListedJob> = claims.iter().map(listed).collect();
    let (end, length) = (lease_end(tx.now(), claimant.lease), time::span(claimant.lease));
    let (started_at, worker) = (batch.started_at(), &batch.worker);
    let (kinds, jobs, slots) = (to_json(&kinds), to_json(&jobs), slots(claimant, claims));
    let values = values![batch.token, end, length, started_at, worker, kinds, jobs, slots];
    tx.execute(ADD_LEASE, &values).await
}

pub(super) async fn versions<T: Transaction>(tx: &mut T, ids: Vec<JobId>) -> Result<Versions> {
    let rows: Vec<_> = ids.into_iter().map(|id| values![id]).collect();
    Ok(tx
        .query_each::<JobVersion, 1>(VERSIONS, &rows, &[])
        .await?
        .into_iter()
        .map(|it| (it.id, it))
        .collect())
}

/// As [`versions`], but locks the jobs' rows, and leaves out those that another transaction has locked.
pub(super) async fn lock_versions<T: Transaction>(tx: &mut T, ids: Vec<JobId>) -> Result<Versions> {
    let rows: Vec<_> = ids.into_iter().map(|id| values![id]).collect();
    let found: Vec<JobVersion> = tx.query_each(LOCK_VERSIONS, &rows, &[]).await?;
    Ok(found.into_iter().map(|it| (it.id, it)).collect())
}

/// The state of a running job. It comes from the lease, because a claim does not update the job's
/// row.
pub(super) struct Run {
    pub(super) kind: String,
    /// When the try started, and on which worker. `None` after a take-over, when the job's row has
    /// both.
    pub(super) started: Option<(Micros, String)>,
    pub(super) is_refunded: bool,
    pub(super) has_lapsed: bool,
}

pub(super) type Running = HashMap<JobId, Run>;

/// The running jobs, or those of them that are `among` these.
pub(super) async fn running<T: Transaction>(
    tx: &mut T,
    among: Option<&[JobId]>,
) -> Result<Running> {
    let mut leases: Vec<Lease> = tx.query(ALL_LEASES, &[]).await?;
    if let Some(among) = among.map(BTreeSet::from_iter) {
        for lease in &mut leases {
            lease.jobs.retain(|(id, ..)| among.contains(id));
        }
    }
    let (versions, mut running) = (versions(tx, Lease::ids(&leases)).await?, Running::new());
    for mut lease in leases {
        lease.keep_running(&versions);
        let (has_lapsed, started) =
            (lease.has_lapsed(tx.now()), lease.started_at.zip(lease.worker));
        for (id, _, is_refunded) in lease.jobs {
            let kind = versions[&id].kind.clone();
            running.insert(id, Run { kind, started: started.clone(), is_refunded, has_lapsed });
        }
    }
    Ok(running)
}
