//! An operator's transactions: listing, counting, relaunching, cancelling and purging.

use std::collections::{BTreeMap, HashSet};

use super::sql::{Parameters, Row};
use super::{Access, Operation, Transaction};
use crate::error::Result;
use crate::progress::JobProgress;
use crate::time::{self, Micros};
use crate::{Filter, JobRecord, Json, KindStats, State, failure};

const FINISHED: &str = "state IN ('succeeded', 'dead', 'cancelled')";

/// The `WHERE`, `ORDER BY` and `LIMIT` that select the filter's jobs among those meeting `base`.
fn selection(filter: &Filter, base: &str, now: Micros, values: &mut Parameters) -> String {
    let mut conditions = vec![base.to_owned()];
    if let Some(ids) = &filter.ids {
        conditions.push(values.id_among(ids.iter().copied()));
    }
    if !filter.states.is_empty() {
        conditions.push(state_among(&filter.states));
    }
    if !filter.kinds.is_empty() {
        conditions.push(values.text_among("kind", &filter.kinds));
    }
    conditions.extend(filter.tags.iter().map(|tag| values.has_tag(tag)));
    if let Some(age) = filter.older_than {
        let then = values.int(now - time::span(age));
        conditions
            .push(format!("CASE WHEN {FINISHED} THEN state_time ELSE created_at END <= {then}"));
    }
    let (beyond, direction) = if filter.newest_first { ("<", "DESC") } else { (">", "ASC") };
    if let Some(id) = filter.after {
        conditions.push(format!("id {beyond} {}", values.int(id.0)));
    }
    let limit = filter.limit.map(|jobs| format!("LIMIT {jobs}")).unwrap_or_default();
    format!("WHERE {} ORDER BY id {direction} {limit}", conditions.join(" AND "))
}

fn state_among(states: &[State]) -> String {
    let names: Vec<_> = states.iter().map(|state| format!("'{state}'")).collect();
    format!("state IN ({})", names.join(", "))
}

pub(crate) struct List(pub(crate) Filter);

impl Operation for List {
    type Output = Vec<JobRecord>;

    const ACCESS: Access = Access::Read;
    const BY_INDEX: bool = false;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<JobRecord>> {
        let mut values = Parameters::new(T::DIALECT);
        let sql = format!(
            "SELECT state, state_time, id, kind, args, key, tags, tries, created_at, started_at,
                    worker, result, failures, progress
             FROM retry_jobs WHERE id IN (SELECT id FROM retry_jobs {}) ORDER BY id",
            selection(&self.0, "TRUE", tx.now(), &mut values),
        );
        let rows = tx.query(&sql, &values).await?;
        let mut records = rows.into_iter().map(read_record).collect::<Result<Vec<_>>>()?;
        if self.0.newest_first {
            records.reverse();
        }
        Ok(records)
    }
}

fn read_record(mut row: Row) -> Result<JobRecord> {
    let (state, state_time) = (row.state()?, time::to_system(row.int()));
    Ok(JobRecord {
        state,
        due_at: state.is_waiting().then_some(state_time),
        finished_at: state.is_finished().then_some(state_time),
        id: row.id(),
        kind: row.text(),
        args: Json(row.text()),
        key: row.optional_text(),
        tags: serde_json::from_str(&row.text()).unwrap_or_default(),
        tries: row.count(),
        created_at: time::to_system(row.int()),
        started_at: row.optional_int().map(time::to_system),
        worker: row.optional_text(),
        result: row.optional_text().map(Json).unwrap_or_default(),
        failures: failure::read_history(row.optional_text().as_deref()),
        progress: JobProgress::from_stored(row.optional_text()),
    })
}

pub(crate) struct Count;

impl Operation for Count {
    type Output = Vec<KindStats>;

    const ACCESS: Access = Access::Read;
    const BY_INDEX: bool = false;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<Vec<KindStats>> {
        let sql =
            "SELECT kind, state, count(*), min(state_time) FROM retry_jobs GROUP BY state, kind";
        let mut kinds = BTreeMap::<String, KindStats>::new();
        for mut row in tx.query(sql, &Parameters::new(T::DIALECT)).await? {
            let (kind, state) = (kinds.entry(row.text()).or_default(), row.state()?);
            *kind.count_mut(state) = row.count();
            if state.is_waiting() {
                let due_at = time::to_system(row.int());
                kind.next_due_at = Some(kind.next_due_at.map_or(due_at, |at| at.min(due_at)));
            }
        }
        Ok(kinds.into_iter().map(|(kind, stats)| KindStats { kind, ..stats }).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Relaunch,
    Cancel,
    Purge,
}

/// Returns how many jobs it changed.
pub(crate) struct Change(pub(crate) Action, pub(crate) Filter);

impl Change {
    /// The start of the statement, and the condition on the jobs that it may touch.
    fn statement(&self, now: Micros) -> (String, String) {
        let Self(action, filter) = self;
        match action {
            Action::Relaunch => {
                let states: &[State] = match (&filter.states[..], &filter.ids) {
                    ([], None) => &[State::Dead],
                    ([], _) => &[State::Dead, State::Cancelled, State::Retrying],
                    _ => &[State::Dead, State::Cancelled, State::Retrying, State::Succeeded],
                };
                let update = format!(
                    "UPDATE retry_jobs SET state = 'queued', state_time = {now}, tries = 0,
                     parked = 0, alone = 0, progress = NULL, result = NULL"
                );
                (update, state_among(states))
            }
            // A job under a live lease keeps its state, and so its key, until its worker lets go.
            Action::Cancel => {
                let leased = format!("state = 'running' AND state_time > {now}");
                let update = format!(
                    "UPDATE retry_jobs SET parked = 0,
                     cancelling = CASE WHEN {leased} THEN 1 ELSE 0 END,
                     claim = CASE WHEN {leased} THEN claim ELSE claim + 1 END,
                     state_time = CASE WHEN {leased} THEN state_time ELSE {now} END,
                     state = CASE WHEN {leased} THEN state ELSE 'cancelled' END"
                );
                let unfinished = state_among(&[State::Queued, State::Retrying, State::Running]);
                (update, format!("{unfinished} AND NOT ({leased} AND cancelling = 1)"))
            }
            Action::Purge => ("DELETE FROM retry_jobs".to_owned(), FINISHED.to_owned()),
        }
    }
}

impl Operation for Change {
    type Output = u64;

    const ACCESS: Access = Access::Write;
    const BY_INDEX: bool = false;

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<u64> {
        let Self(action, filter) = self;
        let (start, eligible) = self.statement(tx.now());
        let mut values = Parameters::new(T::DIALECT);
        let selection = selection(filter, &eligible, tx.now(), &mut values);
        // PostgreSQL checks only the outer condition again on a row that changed meanwhile. As an
        // `IS TRUE` it does not lure SQLite away from the ids.
        let sql = format!(
            "{start} WHERE ({eligible}) IS TRUE AND id IN (SELECT id FROM retry_jobs {selection})
             RETURNING key"
        );
        if *action == Action::Purge {
            return Ok(tx.query(&sql, &values).await?.len() as u64);
        }
        tx.lock_keys().await?;
        let rows = tx.query(&sql, &values).await?;
        let changed = rows.len() as u64;
        let keys: HashSet<_> = rows.into_iter().filter_map(|mut row| row.optional_text()).collect();
        tx.unpark(&keys.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        tx.announce();
        Ok(changed)
    }
}
