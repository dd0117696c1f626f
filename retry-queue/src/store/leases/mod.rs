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
use super::sql::{Cells, FromRow, Value, foreign_value, row, statements, values};
use crate::JobId;
use crate::error::Result;
use crate::time::{self, Micros};

statements!(ADD_LEASE, ALL_LEASES, READ_LEASES, LOCK_LEASES, SAVE_LEASE, REMOVE_LEASE);
statements!(VERSIONS, LOCK_VERSIONS);

pub(crate) const DEFAULT_LEASE: Duration = Duration::from_secs(15);

/// Names one request for claims and its lease, so that they can be found again if the answer is lost.
pub(crate) type Token = i64;

/// Not from the thread's own generator, which a program may have seeded. It leaves room to count on from.
pub(crate) fn random_token() -> Token {
    (std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()) >> 2).cast_signed()
}

fn lease_end(now: Micros, lease: Duration) -> Micros {
    time::after(now, lease.mul_f64(timing::STORED_END))
}

/// How long until a lease lapses. One that ends further off than it is long was written before the clock
/// stepped back, and counts as lapsed: the watch of a take-over still protects a live holder.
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

/// A job's id, the version that was claimed, its kind, and that kind's limit on its worker.
pub(super) type Slot = (JobId, i64, String, u32);

/// What a lease of these claims stores.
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
    serde_json::from_str(&String::read(cells)?).map_err(|_| foreign_value())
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
    /// What says whether a claim still holds.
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

/// Leaves out those that another transaction has locked.
async fn lock<T: Transaction>(tx: &mut T, tokens: Vec<Token>) -> Result<Vec<Lease>> {
    if tokens.is_empty() {
        Ok(Vec::new())
    } else {
        tx.query(LOCK_LEASES, &[Value::Ints(tokens)]).await
    }
}

/// Removes those that list no job any more.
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

/// What a running job's lease says, in place of its row.
pub(super) struct Run {
    pub(super) kind: String,
    /// `None` where the job's row has them.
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
