//! SQLite's side of [`Transaction`].

use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, ToSql};

use super::OrStorageError;
use crate::JobId;
use crate::error::Result;
use crate::store::sql::{Cells, Dialect, FromRow, Statement, Value, corrupt_value};
use crate::store::{Began, Locks, Traits, Transaction};

pub(crate) struct SqliteTransaction<'a> {
    // `&mut` only so that the transaction is `Send`.
    connection: &'a mut Connection,
    began: Began,
    pub(super) announced: bool,
}

impl<'a> SqliteTransaction<'a> {
    pub(crate) fn new(connection: &'a mut Connection, began: Began) -> Self {
        Self { connection, began, announced: false }
    }

    /// Calls `run` for each of `rows`, with the statement's parameters bound.
    fn for_each<const N: usize>(
        &self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
        mut run: impl FnMut(&mut CachedStatement<'_>, &[Value<'_>; N]) -> Result<()>,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut statement =
            self.connection.prepare_cached(statement.text(Dialect::Sqlite)).or_storage_error()?;
        // To SQLite `$2` is a name, whose index depends on where it first appears.
        let mut of_rows = Vec::with_capacity(N);
        for index in 1..=statement.parameter_count() {
            let number =
                statement.parameter_name(index).and_then(|name| name[1..].parse::<usize>().ok());
            match number.expect("parameters are numbered") - 1 {
                position if position < N => of_rows.push((index, position)),
                position => bind(&mut statement, index, &shared[position - N])?,
            }
        }
        for row in rows {
            of_rows
                .iter()
                .try_for_each(|&(index, position)| bind(&mut statement, index, &row[position]))?;
            run(&mut statement, row)?;
        }
        Ok(())
    }
}

/// `Value` does not implement `ToSql`, whose method differs among the supported versions of rusqlite.
fn bind(statement: &mut CachedStatement<'_>, index: usize, value: &Value<'_>) -> Result<()> {
    let mut set = |value: &dyn ToSql| statement.raw_bind_parameter(index, value);
    match value {
        Value::Int(number) => set(number),
        Value::Text(text) => set(&text.as_deref()),
        Value::Ints(list) => set(&serde_json::to_string(list).unwrap_or_default()),
        Value::Texts(list) => set(&serde_json::to_string(list).unwrap_or_default()),
    }
    .or_storage_error()
}

struct RowCells<'a, 'b>(&'a rusqlite::Row<'b>, std::ops::RangeFrom<usize>);

impl RowCells<'_, '_> {
    fn next(&mut self) -> ValueRef<'_> {
        self.0.get_ref_unwrap(self.1.next().unwrap_or_default())
    }
}

impl Cells for RowCells<'_, '_> {
    fn next_int(&mut self) -> Result<Option<i64>> {
        match self.next() {
            ValueRef::Null => Ok(None),
            ValueRef::Integer(number) => Ok(Some(number)),
            _ => Err(corrupt_value()),
        }
    }

    fn next_text(&mut self) -> Result<Option<String>> {
        match self.next() {
            ValueRef::Null => Ok(None),
            // Lossy on purpose: an error for one row of invalid UTF-8 would fail every claim and
            // listing that reads it, and so stop the jobs beside it too.
            ValueRef::Text(text) => Ok(Some(String::from_utf8_lossy(text).into_owned())),
            _ => Err(corrupt_value()),
        }
    }
}

impl Transaction for SqliteTransaction<'_> {
    const DIALECT: Dialect = Dialect::Sqlite;
    const TRAITS: Traits = super::TRAITS;

    fn began(&self) -> Began {
        self.began
    }

    async fn query<R: FromRow>(
        &mut self,
        statement: Statement<'_>,
        values: &[Value<'_>],
    ) -> Result<Vec<R>> {
        self.query_each(statement, &[[]], values).await
    }

    async fn query_each<R: FromRow, const N: usize>(
        &mut self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> Result<Vec<R>> {
        let mut found = Vec::new();
        self.for_each(statement, rows, shared, |statement, _| {
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next().or_storage_error()? {
                found.push(R::read(&mut RowCells(row, 0..))?);
            }
            Ok(())
        })?;
        Ok(found)
    }

    async fn write_jobs<const N: usize>(
        &mut self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> Result<Vec<JobId>> {
        let mut ids = Vec::with_capacity(rows.len());
        self.for_each(statement, rows, shared, |statement, row| {
            if statement.raw_execute().or_storage_error()? > 0 {
                let given = if let Value::Int(id) = row[0] { id } else { None };
                ids.push(JobId(given.unwrap_or_else(|| self.connection.last_insert_rowid())));
            }
            Ok(())
        })?;
        Ok(ids)
    }

    /// Does nothing, because SQLite has one writer at a time.
    async fn guard(&mut self, _: Locks<'_>) -> Result<()> {
        Ok(())
    }

    fn announce(&mut self) {
        self.announced = true;
    }
}
