//! Who holds a unique value: the job that took it last, for as long as that is unfinished and decodes.

use std::collections::{BTreeSet, HashMap};

use super::Transaction;
use super::sql::{self, Row, Value};
use crate::JobId;
use crate::error::Result;

/// A kind and a value.
pub(super) type Unique<'a> = (&'a str, &'a str);
pub(super) type Holders<'a> = HashMap<Unique<'a>, JobId>;

/// Makes the row if there is none, since only a row can be locked.
const LOCK: &str = "
    INSERT INTO retry_unique (kind, value, job) VALUES ($1, $2, 0)
    ON CONFLICT (kind, value) DO UPDATE SET job = retry_unique.job RETURNING job";
const READ: &str =
    "SELECT coalesce((SELECT job FROM retry_unique WHERE kind = $1 AND value = $2), 0) AS job";
const UNFINISHED: &str = "
    SELECT id FROM retry_jobs WHERE id = ANY($1) AND (state IN ('queued', 'running', 'retrying')) IS TRUE
        AND coalesce(progress, '') NOT LIKE '%\"undecodable\":true%'";
const TAKE: &str =
    "UPDATE retry_unique SET job = $3, revision = revision + 1 WHERE kind = $1 AND value = $2";

/// Keeps others from taking these values until the transaction ends. They are in order, so that two
/// transactions do not deadlock.
pub(super) async fn lock<'a, T: Transaction>(
    tx: &mut T,
    values: &BTreeSet<Unique<'a>>,
) -> Result<Holders<'a>> {
    if !values.is_empty() {
        tx.will_lock_rows();
    }
    holders(tx, LOCK, values).await
}

pub(super) async fn read<'a, T: Transaction>(
    tx: &mut T,
    values: &BTreeSet<Unique<'a>>,
) -> Result<Holders<'a>> {
    holders(tx, READ, values).await
}

async fn holders<'a, T: Transaction>(
    tx: &mut T,
    sql: &str,
    values: &BTreeSet<Unique<'a>>,
) -> Result<Holders<'a>> {
    if values.is_empty() {
        return Ok(Holders::new());
    }
    let lists: Vec<[Value<'_>; 2]> =
        values.iter().map(|&(kind, value)| [kind.into(), value.into()]).collect();
    let rows: Vec<Row> = tx.query_each(sql, &lists).await?;
    let takers: Vec<JobId> = sql::column(rows, "job")?;
    let unfinished = sql::column(tx.query(UNFINISHED, &[Value::ids(takers.clone())]).await?, "id")?;
    let unfinished = BTreeSet::<JobId>::from_iter(unfinished);
    Ok(values.iter().copied().zip(takers).filter(|(_, job)| unfinished.contains(job)).collect())
}

/// Needs [`lock`].
pub(super) async fn take<T: Transaction>(
    tx: &mut T,
    takers: Vec<(Unique<'_>, JobId)>,
) -> Result<()> {
    let lists: Vec<[Value<'_>; 3]> = takers
        .into_iter()
        .map(|((kind, value), job)| [kind.into(), value.into(), job.0.into()])
        .collect();
    if !lists.is_empty() {
        tx.query_each(TAKE, &lists).await?;
    }
    Ok(())
}
