//! SQLite in memory, at whatever time the simulation says.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::store::sqlite::{MIGRATIONS, SqliteTransaction};
use crate::store::{Began, Operation};
use crate::worker::request::Runner;

pub(super) struct Database(Mutex<Connection>);

/// A job's row.
#[derive(Debug)]
pub(super) struct Stored {
    pub(super) id: i64,
    pub(super) state: String,
    pub(super) tries: u32,
    pub(super) kind: String,
    pub(super) created_at: i64,
    pub(super) on_death_of: Option<i64>,
}

impl Database {
    pub(super) fn new() -> Self {
        let connection = Connection::open_in_memory().unwrap();
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(&MIGRATIONS.concat()).unwrap();
        Self(connection.into())
    }

    pub(super) fn clear(&self) {
        self.0
            .lock()
            .unwrap()
            .execute_batch("DELETE FROM retry_jobs; DELETE FROM sqlite_sequence; DELETE FROM retry_kinds; DELETE FROM retry_schedules")
            .unwrap();
    }

    pub(super) fn jobs(&self) -> Vec<Stored> {
        let connection = self.0.lock().unwrap();
        let mut statement = connection
            .prepare_cached(
                "SELECT id, state, tries, kind, created_at, on_death_of FROM retry_jobs",
            )
            .unwrap();
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Stored {
                id: row.get(0)?,
                state: row.get(1)?,
                tries: row.get(2)?,
                kind: row.get(3)?,
                created_at: row.get(4)?,
                on_death_of: row.get(5)?,
            })
        };
        statement.query_map([], read).unwrap().map(Result::unwrap).collect()
    }
}

/// What becomes of a request.
pub(super) enum Fate<'a> {
    Runs(&'a Database, Began),
    Fails(Error),
}

impl Runner for Fate<'_> {
    fn run<O: Operation>(
        &self,
        operation: Arc<O>,
    ) -> impl Future<Output = Result<O::Output>> + Send {
        std::future::ready(match self {
            Self::Runs(database, began) => {
                let mut connection = database.0.lock().unwrap();
                let output = operation
                    .run(&mut SqliteTransaction::new(&mut connection, *began))
                    .now_or_never();
                Ok(output.unwrap().unwrap())
            }
            Self::Fails(error) => Err(error.clone()),
        })
    }
}
