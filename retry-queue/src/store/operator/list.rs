//! Reading jobs.

use std::collections::HashMap;

use super::selection::{self, Selection};
use crate::error::Result;
use crate::progress::{JobProgress, is_default};
use crate::store::import::NOT_IMPORTED;
use crate::store::leases::Run;
use crate::store::limits::unique;
use crate::store::sql::{row, statements, values};
use crate::store::{Access, Operation, Plan, Transaction};
use crate::time::{self, Micros};
use crate::{Filter, JobId, JobRecord, Json, State, action, ending, failure};

statements!(STATUSES);

row! {
    /// The fields are named as the columns are.
    struct Stored {
        id: JobId,
        kind: String,
        status: State,
        tries: u32,
        created_at: Micros,
        due_at: Option<Micros>,
        started_at: Option<Micros>,
        finished_at: Option<Micros>,
        absorbed_at: Option<Micros>,
        cancelling: bool,
        on_death_of: Option<JobId>,
        follows: Option<JobId>,
        priority: i16,
        order_position: Option<i64>,
        replaces: bool,
        meta: Option<String>,
        secrets: Option<String>,
        key: Option<String>,
        unique_value: Option<String>,
        worker: Option<String>,
        tags: Option<String>,
        progress: Option<String>,
        actions: Option<String>,
        args: String,
        result: Option<String>,
        checkpoint: Option<String>,
        failures: Option<String>,
    }
}

pub(crate) struct List(pub(crate) Filter);

impl Operation for List {
    type Output = Vec<JobRecord>;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        selection::plan(&self.0)
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobRecord>> {
        let mut selection = Selection::new(tx, &self.0).await?;
        let rows: Vec<Stored> = selection.rows(tx, Stored::COLUMNS).await?;
        let with_values = rows.iter().filter(|row| row.unique_value.is_some());
        let mut merged = unique::merged_into(tx, with_values.map(|row| row.id).collect()).await?;
        let record = |row: Stored| {
            let (run, merged_ids) = (selection.running.remove(&row.id), merged.remove(&row.id));
            row.into_record(run, merged_ids.unwrap_or_default())
        };
        Ok(rows.into_iter().map(record).collect())
    }
}

impl Stored {
    fn into_record(mut self, run: Option<Run>, merged_ids: Vec<JobId>) -> JobRecord {
        if let Some(Run { started, is_refunded, .. }) = run {
            (self.status, self.tries) =
                (State::Running, self.tries.saturating_add((!is_refunded).into()));
            if let Some((time, worker)) = started {
                (self.started_at, self.worker) = (Some(time), Some(worker));
            }
        }
        let mut progress = JobProgress::from_stored(self.progress);
        let shown = progress.as_mut().map(|it| {
            (it.postponement.take(), it.death_reason.take(), std::mem::take(&mut it.log))
        });
        let was_only_for_those = shown.as_ref().is_some_and(|shown| !is_default(shown));
        let (postponement, death_reason, log) = shown.unwrap_or_default();
        let started_at = self.started_at.map(time::to_system);
        let failures = failure::read_history(self.failures.as_deref());
        // A note from before the latest try began belongs to the run before a relaunch.
        let dropped_result = failures.last().is_some_and(|note| {
            self.status == State::Succeeded
                && note.error.starts_with(failure::RESULT_DROPPED)
                && Some(note.at) >= started_at
        });
        let no_result = if dropped_result { Json::DROPPED } else { Json::default() };
        JobRecord {
            id: self.id,
            kind: self.kind,
            state: self.status,
            args: Json(self.args),
            key: self.key,
            tags: decoded(self.tags),
            priority: self.priority,
            ordered: self.order_position.is_some(),
            order_position: self.order_position.filter(|position| *position > 0).map(JobId),
            replaces: self.replaces && self.status.is_waiting(),
            meta: decoded(self.meta),
            secrets: decoded(self.secrets),
            masked: false,
            tries: self.tries,
            created_at: time::to_system(self.created_at),
            due_at: self.due_at.filter(|_| self.status.is_waiting()).map(time::to_system),
            started_at,
            finished_at: self.finished_at.map(time::to_system),
            worker: self.worker,
            result: self.result.map_or(no_result, Json),
            failures,
            progress: progress.filter(|progress| !(was_only_for_those && is_default(progress))),
            unique: self.unique_value,
            checkpoint: self.checkpoint.map(Json),
            postponement: postponement.map(|postponement| *postponement),
            death_reason,
            log,
            actions: action::read(self.actions.as_deref(), self.created_at),
            earlier_endings: ending::read(self.actions.as_deref()),
            version: None,
            held_by: Vec::new(),
            on_death_of: self.on_death_of.filter(|id| *id != NOT_IMPORTED),
            follows: self.follows.filter(|id| *id != NOT_IMPORTED),
            absorbed_at: self.absorbed_at.map(time::to_system),
            merged_ids,
            cancelling: self.cancelling && self.status == State::Running,
        }
    }
}

/// A corrupt column reads as its default, so that the job can still be listed.
fn decoded<T: serde::de::DeserializeOwned + Default>(column: Option<String>) -> T {
    column.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
}

/// Returns those of the jobs that have finished, and `None` for those that do not exist.
pub(crate) struct Ended(pub(crate) Vec<JobId>);

impl Operation for Ended {
    type Output = HashMap<JobId, Option<JobRecord>>;

    const ACCESS: Access = Access::Read;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Self::Output> {
        let survivors = unique::follow_merges(tx, &self.0).await?;
        let ids: Vec<_> = survivors.iter().map(|id| values![*id]).collect();
        let statuses: HashMap<JobId, State> =
            tx.query_each(STATUSES, &ids, &[]).await?.into_iter().collect();
        let finished =
            statuses.iter().filter(|(_, status)| status.is_finished()).map(|(id, _)| *id);
        let (finished, mut records) = (finished.collect::<Vec<_>>(), HashMap::new());
        if !finished.is_empty() {
            records.extend(
                List(Filter::all().ids(finished)).run(tx).await?.into_iter().map(|it| (it.id, it)),
            );
        }
        let has_ended =
            |(_, id): &(JobId, JobId)| statuses.get(id).is_none_or(|it| it.is_finished());
        let ended = self.0.iter().copied().zip(survivors).filter(has_ended);
        Ok(ended.map(|(asked, id)| (asked, records.get(&id).cloned())).collect())
    }
}
