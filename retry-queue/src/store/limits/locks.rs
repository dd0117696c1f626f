//! The rows of `retry_locks`: the keys and unique values that running jobs hold.

use std::collections::HashMap;

use crate::JobId;
use crate::error::Result;
use crate::store::jobs::Entry;
use crate::store::sql::{statements, values};
use crate::store::waiting::Line;
use crate::store::{Lock, Transaction};

statements!(ADD_LOCK, LOCK_HOLDER, BLOCKERS);

/// Records that these jobs hold their keys and unique values.
pub(in crate::store) async fn acquire<T: Transaction>(tx: &mut T, jobs: Vec<&Entry>) -> Result<()> {
    let mut rows = Vec::new();
    for job in jobs {
        rows.extend(job.locks().map(|lock| values![lock.name, lock.kind, job.job]));
    }
    tx.execute_each(ADD_LOCK, &rows, &[]).await
}

/// The running job that has each of these locks, if one does.
pub(in crate::store) async fn holders<'a, T: Transaction>(
    tx: &mut T,
    locks: &[Lock<'a>],
) -> Result<HashMap<Lock<'a>, JobId>> {
    let rows: Vec<_> =
        locks.iter().enumerate().map(|(n, it)| values![n, it.name, it.kind]).collect();
    let found: Vec<(usize, JobId)> = tx.query_each(LOCK_HOLDER, &rows, &[]).await?;
    Ok(found.into_iter().map(|(number, job)| (locks[number], job)).collect())
}

/// Those of these jobs that cannot start now, and the line in which each is to wait.
pub(in crate::store) async fn blocked<T: Transaction>(
    tx: &mut T,
    mut jobs: Vec<&Entry>,
) -> Result<HashMap<JobId, Line>> {
    jobs.retain(|job| job.locks().next().is_some());
    let rows: Vec<_> =
        jobs.iter().map(|job| values![job.job, &job.kind, &job.key, &job.unique]).collect();
    let found: Vec<(JobId, bool, bool)> = tx.query_each(BLOCKERS, &rows, &[]).await?;
    let line = |(job, by_duplicate, by_key)| match (by_key, by_duplicate) {
        (true, _) => Some((job, Line::Key)),
        (_, true) => Some((job, Line::Unique)),
        _ => None,
    };
    Ok(found.into_iter().filter_map(line).collect())
}
