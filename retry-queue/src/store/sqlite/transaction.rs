//! SQLite's side of [`Transaction`].

use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, params, params_from_iter};

use super::OrStorageError;
use crate::error::Result;
use crate::progress::JobProgress;
use crate::store::Transaction;
use crate::store::exchange::Settlement;
use crate::store::insert::NewJob;
use crate::store::sql::{Cell, Dialect, Parameter, Parameters, Row};
use crate::time::Micros;
use crate::{JobId, State};

const INSERT: &str = "
    INSERT INTO retry_jobs (id, kind, state, state_time, parked, key, alone, tries, created_at,
                            started_at, worker, progress, tags, result, failures, args)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

const SETTLE: &str = "
    UPDATE retry_jobs SET
        state = iif(cancelling AND ?3 <> 'succeeded', 'cancelled', ?3),
        state_time = iif(cancelling, ?10, ?4),
        claim = claim + 1, cancelling = 0, tries = ?5, alone = ?6, progress = ?7, result = ?8,
        failures = coalesce(?9, failures)
    WHERE id = ?1 AND claim = ?2";

/// `SETTLE` for many first claims that succeeded with no result, in one pass over the table.
const SUCCEED_FIRST_CLAIMS: &str = "
    UPDATE retry_jobs SET state = 'succeeded', state_time = ?2, claim = 2, cancelling = 0
    WHERE id IN (SELECT value FROM json_each(?1)) AND claim = 1";

const NOT_JUST_SUCCEEDED: &str = "
    SELECT value FROM json_each(?1) WHERE NOT EXISTS (
        SELECT 1 FROM retry_jobs
        WHERE id = value AND claim = 2 AND state = 'succeeded' AND state_time = ?2)";

const DUE: &str = "
    SELECT id, state, ?1, state_time, key, alone FROM retry_jobs INDEXED BY retry_jobs_by_time
    WHERE state = ?2 AND kind = ?3 AND parked = 0 AND state_time <= ?4
    ORDER BY state_time, id LIMIT ?5 + 0";

const KEY_IS_HELD: &str = "
    SELECT 1 FROM retry_jobs INDEXED BY retry_jobs_by_key WHERE key = ? AND state = 'running'";

const FIRST_OF_NEXT_KIND: &str = "
    SELECT id, kind FROM retry_jobs INDEXED BY retry_jobs_by_key
    WHERE key = ? AND state = ? AND kind > ? ORDER BY kind, state_time, id LIMIT 1";

const UNPARK: &str = "UPDATE retry_jobs SET parked = 0 WHERE id = ? AND parked";

pub(super) struct SqliteTransaction<'a> {
    // Exclusive only so that the transaction is `Send`.
    connection: &'a mut Connection,
    now: Micros,
    pub(super) announced: bool,
}

impl<'a> SqliteTransaction<'a> {
    pub(super) fn new(connection: &'a mut Connection, now: Micros) -> Self {
        Self { connection, now, announced: false }
    }

    fn rows(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let columns = statement.column_count();
        let read = |row: &rusqlite::Row<'_>| {
            Ok((0..columns).map(|column| cell(row.get_ref_unwrap(column))).collect())
        };
        statement.query_map(parameters, read)?.collect()
    }

    /// Returns the ids of those that were refused.
    fn succeed_first_claims(&self, ends: &[&Settlement]) -> rusqlite::Result<Vec<JobId>> {
        let ids: Vec<i64> = ends.iter().map(|end| end.claim.id.0).collect();
        let parameters = params![value(&Parameter::Ints(ids)), self.now];
        if self.connection.prepare_cached(SUCCEED_FIRST_CLAIMS)?.execute(parameters)? == ends.len()
        {
            return Ok(Vec::new());
        }
        Ok(self.rows(NOT_JUST_SUCCEEDED, parameters)?.iter_mut().map(Row::id).collect())
    }

    fn unpark_key(&self, key: &str) -> rusqlite::Result<()> {
        if self.connection.prepare_cached(KEY_IS_HELD)?.exists([key])? {
            return Ok(());
        }
        let mut first = self.connection.prepare_cached(FIRST_OF_NEXT_KIND)?;
        let mut unpark = self.connection.prepare_cached(UNPARK)?;
        for state in ["queued", "retrying"] {
            let mut kind = String::new();
            let read = |row: &rusqlite::Row<'_>| Ok((row.get::<_, i64>(0)?, row.get(1)?));
            while let Some((id, next)) = first.query_row([key, state, &kind], read).optional()? {
                unpark.execute([id])?;
                kind = next;
            }
        }
        Ok(())
    }
}

fn cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Integer(number) => Cell::Int(number),
        ValueRef::Text(text) => Cell::Text(String::from_utf8_lossy(text).into_owned()),
        _ => Cell::Null,
    }
}

fn value(parameter: &Parameter) -> Value {
    match parameter {
        Parameter::Int(number) => Value::Integer(*number),
        Parameter::Text(text) => Value::Text(text.clone()),
        Parameter::Ints(list) => Value::Text(serde_json::to_string(list).unwrap_or_default()),
        Parameter::Texts(list) => Value::Text(serde_json::to_string(list).unwrap_or_default()),
    }
}

impl Transaction for SqliteTransaction<'_> {
    const DIALECT: Dialect = Dialect::Sqlite;

    fn now(&self) -> Micros {
        self.now
    }

    async fn query(&mut self, sql: &str, parameters: &Parameters) -> Result<Vec<Row>> {
        self.rows(sql, params_from_iter(parameters.values.iter().map(value))).or_storage_error()
    }

    async fn insert(&mut self, jobs: &[NewJob]) -> Result<Vec<JobId>> {
        let mut statement = self.connection.prepare_cached(INSERT).or_storage_error()?;
        let insert = |job: &NewJob| {
            let id = statement.insert(params![
                job.id.map(i64::from),
                job.kind,
                job.state.as_str(),
                job.state_time.resolve(self.now),
                job.parked(self.now),
                job.key,
                job.alone,
                job.tries,
                job.created_at.resolve(self.now),
                job.started_at,
                job.worker,
                job.progress,
                job.tags,
                job.result,
                job.failures,
                job.args,
            ]);
            id.map(JobId).or_storage_error()
        };
        jobs.iter().map(insert).collect()
    }

    async fn settle(&mut self, ends: &[Settlement]) -> Result<Vec<JobId>> {
        let (plain, others): (Vec<_>, Vec<_>) = ends.iter().partition(|end| {
            let Settlement { claim, state, result, failure, .. } = end;
            let is_first = claim.fence == 1 && claim.progress.is_none();
            is_first && *state == State::Succeeded && result.is_none() && failure.is_none()
        });
        let mut refused = self.succeed_first_claims(&plain).or_storage_error()?;
        let mut statement = self.connection.prepare_cached(SETTLE).or_storage_error()?;
        for end in others {
            let changed = statement.execute(params![
                end.claim.id.0,
                end.claim.fence,
                end.state.as_str(),
                end.state_time.resolve(self.now),
                end.tries,
                end.alone(),
                end.progress.map(JobProgress::to_stored),
                end.result,
                end.failures(self.now),
                self.now,
            ]);
            refused.extend((changed.or_storage_error()? == 0).then_some(end.claim.id));
        }
        Ok(refused)
    }

    async fn due(&mut self, kinds: &[&'static str], limit: usize) -> Result<Vec<Row>> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let mut rows = Vec::new();
        for (position, kind) in (0_i64..).zip(kinds) {
            for state in ["running", "queued", "retrying"] {
                let due = self.rows(DUE, params![position, state, kind, self.now, limit]);
                rows.extend(due.or_storage_error()?);
            }
        }
        Ok(rows)
    }

    /// SQLite has one writer at a time.
    async fn lock_keys(&mut self) -> Result<()> {
        Ok(())
    }

    async fn unpark(&mut self, keys: &[&str]) -> Result<()> {
        keys.iter().try_for_each(|key| self.unpark_key(key)).or_storage_error()
    }

    fn announce(&mut self) {
        self.announced = true;
    }
}
