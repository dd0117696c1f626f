//! Reading jobs. These statements name only columns of format 1, so they serve a store that has not
//! been upgraded.

use std::collections::{BTreeMap, HashMap};

use super::selection::{self, Selection};
use super::sql::{Row, Value};
use super::{Access, Operation, Plan, Transaction};
use crate::error::Result;
use crate::progress::JobProgress;
use crate::time::{self, Micros};
use crate::{Filter, JobId, JobRecord, Json, KindStats, State, failure};

const RECORDS: &str = "
    SELECT id, kind, state, state_time, args, key, tags, tries, created_at, started_at, worker,
        result, failures, progress
    FROM retry_jobs";

const STATES: &str = "SELECT id, state FROM retry_jobs WHERE id = ANY($1)";

const COUNT: &str = "
    SELECT kind, state, count(*) AS jobs, min(state_time) AS earliest FROM retry_jobs
    GROUP BY state, kind";

pub(crate) struct List(pub(crate) Filter);

impl Operation for List {
    type Output = Vec<JobRecord>;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        selection::plan(&self.0)
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobRecord>> {
        let mut selection = Selection::new(tx, &self.0);
        let sql = format!("{RECORDS} WHERE id IN ({})", selection.ids("TRUE"));
        let rows = tx.query(&sql, &selection.values).await?;
        let mut records = rows.into_iter().map(read_record).collect::<Result<Vec<_>>>()?;
        records.sort_by_key(|job| job.id);
        if self.0.newest_first {
            records.reverse();
        }
        Ok(records)
    }
}

fn read_record(mut row: Row) -> Result<JobRecord> {
    let (state, state_time): (State, _) =
        (row.take("state")?, time::to_system(row.take("state_time")?));
    let tags = row.take::<Option<String>>("tags")?;
    Ok(JobRecord {
        state,
        due_at: state.is_waiting().then_some(state_time),
        finished_at: state.is_finished().then_some(state_time),
        id: row.take("id")?,
        kind: row.take("kind")?,
        args: Json(row.take("args")?),
        key: row.take("key")?,
        tags: tags.and_then(|tags| serde_json::from_str(&tags).ok()).unwrap_or_default(),
        tries: row.take("tries")?,
        created_at: time::to_system(row.take("created_at")?),
        started_at: row.take::<Option<Micros>>("started_at")?.map(time::to_system),
        worker: row.take("worker")?,
        result: row.take::<Option<String>>("result")?.map(Json).unwrap_or_default(),
        failures: failure::read_history(row.take::<Option<String>>("failures")?.as_deref()),
        progress: JobProgress::from_stored(row.take("progress")?),
    })
}

/// Returns those of the jobs that have finished, and `None` for those that do not exist.
pub(crate) struct Ended(pub(crate) Vec<JobId>);

impl Operation for Ended {
    type Output = HashMap<JobId, Option<JobRecord>>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Self::Output> {
        let mut ended: Self::Output = self.0.iter().map(|id| (*id, None)).collect();
        for mut row in tx.query(STATES, &[Value::ids(self.0.clone())]).await? {
            if !row.take::<State>("state")?.is_finished() {
                ended.remove(&row.take("id")?);
            }
        }
        if !ended.is_empty() {
            for job in List(Filter::all().ids(ended.keys().copied())).run(tx).await? {
                // It may have been relaunched between the two statements.
                if job.state.is_finished() {
                    ended.insert(job.id, Some(job));
                } else {
                    ended.remove(&job.id);
                }
            }
        }
        Ok(ended)
    }
}

pub(crate) struct Count;

impl Operation for Count {
    type Output = Vec<KindStats>;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<KindStats>> {
        let mut kinds = BTreeMap::<String, KindStats>::new();
        for mut row in tx.query(COUNT, &[]).await? {
            let (kind, state): (_, State) =
                (kinds.entry(row.take("kind")?).or_default(), row.take("state")?);
            *kind.count_mut(state) = row.take("jobs")?;
            if state.is_waiting() {
                let due_at = time::to_system(row.take("earliest")?);
                kind.next_due_at = Some(kind.next_due_at.map_or(due_at, |at| at.min(due_at)));
            }
        }
        Ok(kinds.into_iter().map(|(kind, stats)| KindStats { kind, ..stats }).collect())
    }
}
