//! The store of a simulation: SQLite in memory, or a real PostgreSQL.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::store::simulated::{At, Raw};
use crate::store::sqlite::{self, SqliteTransaction};
use crate::store::{Began, Operation};
use crate::worker::request::Runner;

pub(super) enum Database {
    Sqlite(Mutex<Connection>),
    #[cfg(feature = "postgres")]
    Postgres(crate::Queue, tokio::runtime::Runtime, #[expect(dead_code)] test_postgres::Server),
}

impl Database {
    pub(super) fn sqlite() -> Self {
        let mut connection = Connection::open_in_memory().unwrap();
        connection.set_prepared_statement_cache_capacity(256);
        sqlite::migrate(&mut connection, &crate::store::StoreOptions::default()).unwrap();
        Self::Sqlite(connection.into())
    }

    #[cfg(feature = "postgres")]
    pub(super) fn postgres() -> Option<Self> {
        let server = test_postgres::Server::start()?;
        server.psql("ALTER SYSTEM SET fsync = off");
        server.psql("SELECT pg_reload_conf()");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Some(Self::Postgres(
            runtime.block_on(crate::Queue::open(server.url())).unwrap(),
            runtime,
            server,
        ))
    }

    pub(super) fn run<O: Operation>(&self, operation: Arc<O>, began: Began) -> O::Output {
        match self {
            Self::Sqlite(connection) => {
                let mut connection = connection.lock().unwrap();
                At(began, operation)
                    .run(&mut SqliteTransaction::new(&mut connection, began))
                    .now_or_never()
                    .unwrap()
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(queue, runtime, _) => {
                runtime.block_on(queue.store().run(At(began, operation)))
            }
        }
        .unwrap()
    }

    pub(super) fn push_statement(&self) -> String {
        match self {
            Self::Sqlite(_) => sqlite::PUSH_STATEMENT.replace('?', "$1"),
            #[cfg(feature = "postgres")]
            Self::Postgres(queue, ..) => queue.store().push_statement().0.to_owned(),
        }
    }

    /// Empties the store. On SQLite the ids restart too, so that a seed always gives the same run.
    pub(super) fn clear(&self, began: Began) {
        let tables = [
            "jobs",
            "waiting",
            "order",
            "leases",
            "locks",
            "key_holds",
            "merges",
            "kinds",
            "schedules",
        ];
        let sequence = matches!(self, Self::Sqlite(_)).then(|| "sqlite_sequence".to_owned());
        for table in tables.iter().map(|table| format!("retry_{table}")).chain(sequence) {
            self.run(Raw(format!("DELETE FROM {table}"), None).into(), began);
        }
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
            Self::Runs(database, began) => Ok(database.run(operation, *began)),
            Self::Fails(error) => Err(error.clone()),
        })
    }
}
