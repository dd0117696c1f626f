//! Reading jobs, from a store that has been upgraded or not.

use std::collections::HashMap;

use super::selection::{self, Selection};
use super::sql::{Row, Value};
use super::{Access, Operation, Plan, Transaction};
use crate::error::Result;
use crate::progress::{JobProgress, is_default};
use crate::time::{self, Micros};
use crate::{Filter, JobId, JobRecord, Json, State, action, failure};

const COLUMNS: &str = "
    id, kind, state, state_time, args, key, tags, tries, created_at, started_at, worker, result, failures,
    progress";
const NEWER_COLUMNS: &str = "unique_value, checkpoint, actions, on_death_of";
const IN_THEIR_PLACE: &str =
    "NULL AS unique_value, NULL AS checkpoint, NULL AS actions, NULL AS on_death_of";

const STATES: &str = "SELECT id, state FROM retry_jobs WHERE id = ANY($1)";

/// Leaves out the filter's conditions on errors.
pub(crate) struct List {
    pub(crate) filter: Filter,
    pub(crate) is_upgraded: bool,
}

impl Operation for List {
    type Output = Vec<JobRecord>;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        selection::plan(&self.filter)
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobRecord>> {
        let mut selection = Selection::new(tx, &self.filter);
        let (ids, newer) = (
            selection.select("id", "TRUE"),
            if self.is_upgraded { NEWER_COLUMNS } else { IN_THEIR_PLACE },
        );
        let sql = format!("SELECT {COLUMNS}, {newer} FROM retry_jobs WHERE id IN ({ids})");
        let rows = tx.query(&sql, &selection.values).await?;
        let mut records = rows.into_iter().map(read_record).collect::<Result<Vec<_>>>()?;
        records.sort_by_key(|job| job.id);
        if self.filter.newest_first {
            records.reverse();
        }
        Ok(records)
    }
}

fn read_record(mut row: Row) -> Result<JobRecord> {
    let (state, state_time): (State, _) =
        (row.take("state")?, time::to_system(row.take("state_time")?));
    let tags = row.take::<Option<String>>("tags")?;
    let (created_at, actions): (_, Option<String>) =
        (row.take("created_at")?, row.take("actions")?);
    let mut progress = JobProgress::from_stored(row.take("progress")?);
    let shown = progress
        .as_mut()
        .map(|it| (it.postponement.take(), it.death_reason.take(), std::mem::take(&mut it.log)));
    let was_only_for_those = shown.as_ref().is_some_and(|shown| !is_default(shown));
    let (postponement, death_reason, log) = shown.unwrap_or_default();
    let started_at = row.take::<Option<Micros>>("started_at")?.map(time::to_system);
    let failures = failure::read_history(row.take::<Option<String>>("failures")?.as_deref());
    // An earlier note is of the run before a relaunch.
    let dropped_result = failures.last().is_some_and(|note| {
        state == State::Succeeded
            && note.error.starts_with(failure::RESULT_DROPPED)
            && Some(note.at) >= started_at
    });
    let no_result = if dropped_result { Json::DROPPED } else { Json::default() };
    Ok(JobRecord {
        postponement: postponement.map(|postponement| *postponement),
        death_reason,
        log,
        progress: progress.filter(|progress| !(was_only_for_those && is_default(progress))),
        unique: row.take("unique_value")?,
        // A worker of format 1 leaves it.
        checkpoint: row
            .take::<Option<String>>("checkpoint")?
            .filter(|_| state != State::Succeeded)
            .map(Json),
        actions: action::read(actions.as_deref(), created_at),
        on_death_of: row.take("on_death_of")?,
        state,
        due_at: state.is_waiting().then_some(state_time),
        finished_at: state.is_finished().then_some(state_time),
        id: row.take("id")?,
        kind: row.take("kind")?,
        args: Json(row.take("args")?),
        key: row.take("key")?,
        tags: tags.and_then(|tags| serde_json::from_str(&tags).ok()).unwrap_or_default(),
        tries: row.take("tries")?,
        created_at: time::to_system(created_at),
        started_at,
        worker: row.take("worker")?,
        result: row.take::<Option<String>>("result")?.map_or(no_result, Json),
        failures,
    })
}

/// Returns those of the jobs that have finished, and `None` for those that do not exist.
pub(crate) struct Ended {
    pub(crate) ids: Vec<JobId>,
    pub(crate) is_upgraded: bool,
}

impl Operation for Ended {
    type Output = HashMap<JobId, Option<JobRecord>>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Self::Output> {
        let mut ended: Self::Output = self.ids.iter().map(|id| (*id, None)).collect();
        for mut row in tx.query(STATES, &[Value::ids(self.ids.clone())]).await? {
            if !row.take::<State>("state")?.is_finished() {
                ended.remove(&row.take("id")?);
            }
        }
        if !ended.is_empty() {
            let filter = Filter::all().ids(ended.keys().copied());
            for job in (List { filter, is_upgraded: self.is_upgraded }).run(tx).await? {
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
