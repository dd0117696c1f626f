//! Storage. Each [`Operation`] is written once, over a [`Transaction`] of either database.
//! docs/architecture.md explains the tables.
//!
//! Each of these modules uses only those before it: `sql` and `transaction`; `jobs` (a job's row);
//! `leases` (running jobs); `waiting` (the lines of waiting jobs); `limits` (what holds a job back);
//! `push`; `schedules`; `import`; `worker` and `operator` (the transactions of each).
//!
//! | Term | Means |
//! |---|---|
//! | claim | A worker's right to run one job once |
//! | lease | The row that lists one batch of claims. It *lapses* unless the worker renews it. |
//! | settlement | The record of how a claim ended |
//! | exchange | A worker's transaction that records settlements and makes new claims |
//! | line | A sorted list of waiting jobs: ready, later, or waiting for one key or unique value |
//! | ticket | A second entry, in the ready line, for a job that is first in line for a free key |
//! | duplicate | A job with the same kind and `unique` value as another |
//! | guard | A transaction's lock on a key or unique value: see [`Transaction::guard`] |

pub(crate) mod format;
pub(crate) mod import;
pub(crate) mod jobs;
pub(crate) mod leases;
pub(crate) mod limits;
mod location;
pub(crate) mod operator;
pub(crate) mod options;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
pub(crate) mod push;
pub(crate) mod schedules;
#[cfg(all(test, feature = "sqlite"))]
pub(crate) mod simulated;
mod sql;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
mod transaction;
pub(crate) mod waiting;
pub(crate) mod worker;

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

use self::format::Outcome;
use self::location::Location;
pub(crate) use self::options::StoreOptions;
pub(crate) use self::transaction::{
    Access, Began, EndFrozenTransactions, Lock, Locks, Operation, Plan, Traits, Transaction,
};
use crate::error::Result;
use crate::time::Micros;

/// How long to wait for a PostgreSQL server. SQLite ignores these limits.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(crate) struct TimeLimits {
    /// For getting a working connection.
    pub(crate) connect: Duration,
    pub(crate) statement: Duration,
}

#[derive(Clone)]
pub(crate) enum Store {
    #[cfg(feature = "sqlite")]
    Sqlite(Arc<sqlite::Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(Arc<postgres::Postgres>),
}

pub(crate) struct Opened {
    pub(crate) store: Store,
    /// Safe to print.
    pub(crate) name: String,
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) outcome: Outcome,
}

impl Store {
    pub(crate) async fn open(location: &OsStr, options: &StoreOptions) -> Result<Opened> {
        let (opened, name): (Result<(Self, Outcome)>, String) = match Location::parse(location)? {
            #[cfg(feature = "sqlite")]
            Location::File(path) => {
                let name = path.display().to_string();
                let opened = sqlite::Sqlite::open(path, options).await;
                (opened.map(|(store, outcome)| (Self::Sqlite(store.into()), outcome)), name)
            }
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => {
                let variable = |name: &str| std::env::var(name).ok();
                let target = postgres::Target::parse(&url, variable)?;
                Box::pin(postgres::check_has_not_moved(&url, variable)).await?;
                let name = target.to_string();
                let opened = Box::pin(postgres::Postgres::open(target, options)).await;
                (opened.map(|(store, outcome)| (Self::Postgres(store.into()), outcome)), name)
            }
        };
        let (store, outcome) =
            opened.map_err(|error| error.context(format_args!("cannot open {name}")))?;
        if outcome == Outcome::Upgraded {
            options.migration.report("Grouping the failures by cause");
            operator::causes::group_migrated(&store).await?;
        }
        Ok(Opened { store, name, outcome })
    }

    /// A handle to the same store with its own pool of up to `connections`. On SQLite, it shares
    /// the existing connections.
    #[cfg_attr(not(feature = "postgres"), allow(unused_variables))]
    pub(crate) fn with_own_connections(&self, connections: usize) -> Self {
        match *self {
            // A second connection would starve behind the first one's transactions.
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => self.clone(),
            #[cfg(feature = "postgres")]
            Self::Postgres(ref store) => Self::Postgres(store.with_own_pool(connections).into()),
        }
    }

    pub(crate) async fn run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        self.run_within(Arc::new(operation), None).await
    }

    #[cfg_attr(not(feature = "postgres"), allow(unused_variables))]
    pub(crate) async fn run_within<O: Operation>(
        &self,
        operation: Arc<O>,
        limits: Option<TimeLimits>,
    ) -> Result<O::Output> {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref store) => store.run(operation).await,
            // Boxed, or it would add 15 KB to the future of every caller.
            #[cfg(feature = "postgres")]
            Self::Postgres(ref store) => Box::pin(store.run(&*operation, limits)).await,
        }
    }

    /// Changes when jobs may have arrived. Not every arrival shows, so workers also poll.
    pub(crate) fn arrivals(&self) -> tokio::sync::watch::Receiver<()> {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref store) => store.arrivals(),
            #[cfg(feature = "postgres")]
            Self::Postgres(ref store) => store.arrivals(),
        }
    }

    pub(crate) fn traits(&self) -> Traits {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => sqlite::TRAITS,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => postgres::TRAITS,
        }
    }

    /// The SQL that inserts a job from `NewJob::to_parameter`, and the time to pass it if the
    /// database's own clock is not the one in use.
    pub(crate) fn push_statement(&self) -> (&'static str, Option<Micros>) {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref store) => (sqlite::PUSH_STATEMENT, Some(store.now())),
            #[cfg(feature = "postgres")]
            Self::Postgres(ref store) => (store.push_statement(), store.injected_now()),
        }
    }
}
