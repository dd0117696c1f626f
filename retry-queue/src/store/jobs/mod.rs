//! The rows of `retry_jobs`: the types that describe a job, and reading and deleting its row.

pub(crate) mod checkpoint;
mod entry;
mod new_job;
mod order_row;

use std::collections::HashMap;

pub(crate) use self::entry::{Entry, SortKey};
pub use self::new_job::Labels;
pub(super) use self::new_job::invalid;
pub(crate) use self::new_job::{Decoder, Decoders, Meta, NewJob, When, check_label};
pub(super) use self::order_row::Order;
pub(crate) use self::order_row::OrderRow;
use super::Transaction;
use super::sql::{Value, row, statements, values};
use crate::cause::Cause;
use crate::error::Result;
use crate::progress::JobProgress;
use crate::time::{self, Micros};
use crate::{Ending, JobId, State};

statements!(HEADS, DELETE_JOB, DELETE_MERGED_JOBS, DELETE_MERGES);

row! {
    /// A job's row, without its large columns.
    pub(super) struct Head {
        pub(super) id: JobId,
        pub(super) kind: String,
        /// Never [`State::Running`].
        pub(super) status: State,
        pub(super) tries: u32,
        priority: i16,
        due_at: Option<Micros>,
        pub(super) key: Option<String>,
        pub(super) unique: Option<String>,
        pub(super) worker: Option<String>,
        progress: Option<String>,
        order_position: Option<i64>,
        finished_at: Option<Micros>,
    }
}

impl Head {
    pub(super) fn progress(&self) -> Option<Box<JobProgress>> {
        JobProgress::from_stored(self.progress.clone())
    }

    /// How the job ended, or `None` if it is unfinished.
    pub(super) fn ending(&self) -> Option<Ending> {
        let at = time::to_system(self.finished_at?);
        let reason = self.progress().and_then(|progress| progress.death_reason);
        Some(Ending { state: self.status, at, tries: self.tries, reason })
    }

    /// The job's row in `retry_order`, or `None` if it is not `ordered`.
    pub(super) fn order_row(&self) -> Option<OrderRow> {
        OrderRow::of(&self.entry(), self.order_position)
    }

    /// The job's entry in `retry_waiting`, or the entry that it had before it was claimed.
    pub(super) fn entry(&self) -> Entry {
        let progress = self.progress().unwrap_or_default();
        Entry {
            job: self.id,
            kind: self.kind.clone(),
            is_retry: self.status == State::Retrying,
            priority: self.priority,
            due_at: self.due_at.unwrap_or_default(),
            alone: progress.alone,
            undecodable: progress.undecodable,
            key: self.key.clone(),
            unique: self.unique.clone(),
        }
    }
}

pub(super) async fn heads<T: Transaction>(
    tx: &mut T,
    ids: &[JobId],
) -> Result<HashMap<JobId, Head>> {
    let rows: Vec<_> = ids.iter().map(|id| values![*id]).collect();
    let heads: Vec<Head> = tx.query_each(HEADS, &rows, &[]).await?;
    Ok(heads.into_iter().map(|head| (head.id, head)).collect())
}

impl Cause {
    /// The values of the columns `failed_at, cause_group, cause, error_text`.
    pub(super) fn columns(cause: Option<Self>) -> [Value<'static>; 4] {
        match cause {
            Some(Self { at, group, masked, searchable }) => values![at, group, masked, searchable],
            None => [Value::Int(None), Value::Text(None), Value::Text(None), Value::Text(None)],
        }
    }
}

/// Deletes jobs that are neither waiting nor running, and the duplicates that were merged into
/// them.
pub(super) async fn delete<T: Transaction>(tx: &mut T, ids: Vec<JobId>) -> Result<()> {
    let rows: Vec<_> = ids.into_iter().map(|id| values![id]).collect();
    tx.execute_each(DELETE_JOB, &rows, &[]).await?;
    tx.execute_each(DELETE_MERGED_JOBS, &rows, &[]).await?;
    tx.execute_each(DELETE_MERGES, &rows, &[]).await
}
