//! SQLite's side of [`Transaction`].

use std::iter::once;
use std::sync::Arc;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement, ToSql};

use super::OrStorageError;
use super::id_set::IdSet;
use crate::error::Result;
use crate::store::due::Line;
use crate::store::insert::{NewJob, inserted_columns};
use crate::store::settlement::Settlement;
use crate::store::sql::{self, Cell, Dialect, Row, Value};
use crate::store::{Began, Keys, Traits, Transaction};
use crate::{JobId, State};

const INSERT: &str = concat!(
    "INSERT INTO retry_jobs (id, ",
    inserted_columns!(),
    ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
);

const SETTLE: &str = "
    UPDATE retry_jobs SET
        state = iif(cancelling AND ?3 <> 'succeeded', 'cancelled', ?3),
        state_time = iif(cancelling, ?10, ?4),
        claim = claim + 1, cancelling = 0, tries = ?5, alone = ?6, progress = ?7, result = ?8,
        failures = coalesce(?9, failures), checkpoint = iif(?3 = 'succeeded', NULL, checkpoint)
    WHERE id = ?1 AND claim = ?2";

/// `SETTLE` for many first claims that succeeded with no result. An [`IdSet`]'s condition follows.
const SUCCEED_FIRST_CLAIMS: &str = "
    UPDATE retry_jobs SET state = 'succeeded', state_time = ?2, claim = 2, tries = 1, cancelling = 0,
        checkpoint = NULL
    WHERE claim = 1 AND";

const NOT_JUST_SUCCEEDED: &str = "
    SELECT value FROM json_each(?1) WHERE NOT EXISTS (
        SELECT 1 FROM retry_jobs
        WHERE id = value AND claim = 2 AND state = 'succeeded' AND state_time = ?2)";

const DUE: &str = "
    SELECT ?1 AS line, id, state_time, key, alone, yields_until
    FROM retry_jobs INDEXED BY retry_jobs_by_time
    WHERE state = ?2 AND kind = ?3 AND parked = 0 AND state_time BETWEEN ?4 AND ?6
        AND (state_time > ?4 OR id > ?5)
    ORDER BY state_time, id LIMIT ?7 + 0";

const KEY_IS_HELD: &str = "
    SELECT 1 FROM retry_jobs INDEXED BY retry_jobs_by_key WHERE key = ? AND state = 'running'";

const FIRST_OF_NEXT_KIND: &str = "
    SELECT kind AS position, kind, key, id, state_time, parked, yields_until
    FROM retry_jobs INDEXED BY retry_jobs_by_key
    WHERE key = ? AND state = ? AND kind > ? ORDER BY kind, state_time, id LIMIT 1";

pub(crate) struct SqliteTransaction<'a> {
    // Exclusive only so that the transaction is `Send`.
    connection: &'a mut Connection,
    began: Began,
    pub(super) announced: bool,
}

impl<'a> SqliteTransaction<'a> {
    pub(crate) fn new(connection: &'a mut Connection, began: Began) -> Self {
        Self { connection, began, announced: false }
    }

    /// Returns the ids of those that were refused.
    fn succeed_first_claims(&self, ends: &[&Settlement]) -> Result<Vec<JobId>> {
        let ids = ends.iter().map(|end| end.claim.id);
        let changed =
            self.update_each(&IdSet::new(ids.clone()), SUCCEED_FIRST_CLAIMS, &[self.now().into()])?;
        if changed == ends.len() {
            return Ok(Vec::new());
        }
        sql::column(self.rows(NOT_JUST_SUCCEEDED, &[Value::ids(ids), self.now().into()])?, "value")
    }

    /// `start` is the statement up to the condition on ids. Returns how many rows it changed.
    fn update_each(&self, ids: &IdSet, start: &str, values: &[Value<'_>]) -> Result<usize> {
        let sql = translate(&format!("{start} {}", ids.condition));
        let mut statement = self.connection.prepare_cached(&sql).or_storage_error()?;
        ids.parts.iter().map(|part| execute(&mut statement, once(part).chain(values))).sum()
    }

    fn rows(&self, sql: &str, values: &[Value<'_>]) -> Result<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(sql).or_storage_error()?;
        let mut rows = Vec::new();
        read_into(&mut rows, &mut statement, values)?;
        Ok(rows)
    }
}

/// `rows` holds only rows of this statement.
fn read_into(
    rows: &mut Vec<Row>,
    statement: &mut Statement<'_>,
    values: &[Value<'_>],
) -> Result<()> {
    bind(statement, values)?;
    let mut found = statement.raw_query();
    while let Some(row) = found.next().or_storage_error()? {
        let names = || row.as_ref().column_names().into_iter().map(str::to_owned).collect();
        let columns: Arc<[String]> = rows.first().map_or_else(names, |first| first.columns.clone());
        let cells = (0..columns.len()).map(|column| cell(row.get_ref_unwrap(column))).collect();
        rows.push(Row { columns, cells });
    }
    Ok(())
}

fn cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Integer(number) => Cell::Int(number),
        ValueRef::Text(text) => Cell::Text(String::from_utf8_lossy(text).into_owned()),
        _ => Cell::Null,
    }
}

/// `Value` does not implement `ToSql`, whose method differs among the supported versions of rusqlite.
fn bind<'a>(
    statement: &mut Statement<'_>,
    values: impl IntoIterator<Item = &'a Value<'a>>,
) -> Result<()> {
    for (index, value) in (1_usize..).zip(values) {
        let mut set = |value: &dyn ToSql| statement.raw_bind_parameter(index, value);
        match value {
            Value::Int(number) => set(number),
            Value::Text(text) => set(text),
            Value::Json(text) => set(text),
            Value::Ints(list) => set(&serde_json::to_string(list).unwrap_or_default()),
            Value::Texts(list) => set(&serde_json::to_string(list).unwrap_or_default()),
        }
        .or_storage_error()?;
    }
    Ok(())
}

/// Returns how many rows it changed.
fn execute<'a>(
    statement: &mut Statement<'_>,
    values: impl IntoIterator<Item = &'a Value<'a>>,
) -> Result<usize> {
    bind(statement, values)?;
    statement.raw_execute().or_storage_error()
}

/// A shared statement in SQLite's dialect: lists are JSON, and the one writer locks no rows.
fn translate(sql: &str) -> String {
    let sql = sql.replace('$', "?").replace("FOR UPDATE SKIP LOCKED", "");
    let mut parts = sql.split("= ANY(");
    let mut translated = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        translated += "IN (SELECT value FROM json_each(";
        translated += &part.replacen(')', "))", 1);
    }
    translated
}

impl Transaction for SqliteTransaction<'_> {
    const DIALECT: Dialect = Dialect::Sqlite;
    const TRAITS: Traits = super::TRAITS;

    fn began(&self) -> Began {
        self.began
    }

    async fn query(&mut self, sql: &str, values: &[Value<'_>]) -> Result<Vec<Row>> {
        self.rows(&translate(sql), values)
    }

    async fn query_each<const N: usize>(
        &mut self,
        sql: &str,
        lists: &[[Value<'_>; N]],
    ) -> Result<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(&translate(sql)).or_storage_error()?;
        let mut rows = Vec::new();
        for values in lists {
            read_into(&mut rows, &mut statement, values)?;
        }
        Ok(rows)
    }

    async fn insert(&mut self, jobs: &[&NewJob]) -> Result<Vec<JobId>> {
        let mut statement = self.connection.prepare_cached(INSERT).or_storage_error()?;
        let insert = |job: &&NewJob| {
            execute(&mut statement, &job.values(self.now()))?;
            Ok(JobId(self.connection.last_insert_rowid()))
        };
        jobs.iter().map(insert).collect()
    }

    /// In two statements, as `RETURNING` would copy every row to a temporary table.
    async fn update(
        &mut self,
        ids: &[JobId],
        assignments: &str,
        values: &[Value<'_>],
        columns: &str,
    ) -> Result<Vec<Row>> {
        let ids = IdSet::new(ids.iter().copied());
        self.update_each(&ids, &format!("UPDATE retry_jobs SET {assignments} WHERE"), values)?;
        let select = format!("SELECT {columns} FROM retry_jobs WHERE {}", ids.condition);
        let parts: Vec<_> = ids.parts.into_iter().map(|part| [part]).collect();
        self.query_each(&select, &parts).await
    }

    async fn settle(&mut self, ends: &[Settlement]) -> Result<Vec<JobId>> {
        let (plain, others): (Vec<_>, Vec<_>) = ends.iter().partition(|end| {
            let Settlement { claim, state, result, failure, progress, .. } = end;
            let is_first = claim.fence == 1 && claim.tries == 1 && claim.progress.is_none();
            is_first
                && *state == State::Succeeded
                && result.is_none()
                && failure.is_none()
                && progress.is_none()
        });
        let mut refused = self.succeed_first_claims(&plain)?;
        let mut statement = self.connection.prepare_cached(SETTLE).or_storage_error()?;
        for end in others {
            let values = end.values(self.now());
            let changed = execute(&mut statement, values.iter().chain([&self.now().into()]))?;
            refused.extend((changed == 0).then_some(end.claim.id));
        }
        Ok(refused)
    }

    async fn due(&mut self, lines: &[Line], limit: usize) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let mut statement = self.connection.prepare_cached(DUE).or_storage_error()?;
        for (position, Line { state, kind, after: (time, id), .. }) in (0_i64..).zip(lines) {
            let values = [
                position.into(),
                state.as_str().into(),
                Value::Text(Some(kind)),
                (*time).into(),
                id.0.into(),
                self.now().into(),
                limit.into(),
            ];
            read_into(&mut rows, &mut statement, &values)?;
        }
        Ok(rows)
    }

    /// SQLite has one writer at a time.
    async fn lock_keys(&mut self, _: Keys<'_>) -> Result<()> {
        Ok(())
    }

    async fn firsts_in_line(&mut self, keys: &[&str]) -> Result<Vec<Row>> {
        let mut is_held = self.connection.prepare_cached(KEY_IS_HELD).or_storage_error()?;
        let mut first = self.connection.prepare_cached(FIRST_OF_NEXT_KIND).or_storage_error()?;
        let mut rows = Vec::new();
        for key in keys {
            if is_held.exists([key]).or_storage_error()? {
                continue;
            }
            for state in ["queued", "retrying"] {
                let mut kind = String::new();
                loop {
                    let known = rows.len();
                    read_into(&mut rows, &mut first, &[*key, state, &kind].map(Value::from))?;
                    let Some(row) = rows.get_mut(known) else { break };
                    kind = row.take("position")?;
                }
            }
        }
        Ok(rows)
    }

    fn announce(&mut self) {
        self.announced = true;
    }
}
