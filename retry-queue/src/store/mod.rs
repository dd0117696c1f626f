//! Storage. Each [`Operation`] is written once, over the few things that a [`Transaction`] of
//! either database can do.
//!
//! One table holds the jobs. Three of its columns carry the design:
//!
//! - `state_time` is a waiting job's due time, the end of a running job's lease, or a finished
//!   job's end. One index on it finds due jobs, lapsed leases and jobs to prune.
//! - `claim` grows whenever a job enters or leaves `running`. A worker's write names the value it
//!   was given, so a stale one matches no row.
//! - `parked` takes a due job out of the claims' sight while it waits for its key. A parked job
//!   always has ahead of it a running job with its key, or an unparked one with its key and kind.
//!   Whatever removes that job calls [`keys::unpark`].

#[cfg(feature = "axum-08")]
pub(crate) mod activity;
pub(crate) mod change;
pub(crate) mod checkpoint;
pub(crate) mod claim;
mod due;
pub(crate) mod exchange;
mod format;
pub(crate) mod insert;
mod keys;
pub(crate) mod kinds;
pub(crate) mod list;
mod location;
#[cfg(feature = "axum-08")]
pub(crate) mod names;
pub(crate) mod peek;
mod pick;
#[cfg(feature = "postgres")]
mod postgres;
pub(crate) mod prune;
pub(crate) mod renew;
pub(crate) mod scan;
mod selection;
pub(crate) mod settlement;
mod sql;
pub(crate) mod sqlite;
pub(crate) mod stats;
pub(crate) mod tick;
mod unique;
pub(crate) mod watch;

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::due::Line;
use self::insert::NewJob;
use self::location::Location;
pub(crate) use self::pick::RetryShare;
use self::settlement::Settlement;
use self::sql::{Dialect, Row, Value};
use crate::error::Result;
use crate::time::Micros;
use crate::{JobId, OpenOptions};

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "postgres"), expect(dead_code))]
pub(crate) enum Keys<'a> {
    These(&'a [&'a str]),
    All,
}

/// What an operation needs of its transaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write that goes before all others.
    Renewal,
}

/// Work that is done in one transaction. It is run again if that was rolled back.
pub(crate) trait Operation: Send + Sync + 'static {
    type Output: Send;

    const ACCESS: Access;

    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    fn plan(&self) -> Plan {
        Plan::ByIndex
    }

    fn run<T: Transaction>(&self, tx: &mut T) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// How an operation's statements find their rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Plan {
    /// Each is written for one index, and must use it whatever the planner's statistics say: a
    /// queue's table changes faster than they do.
    ByIndex,
    /// In the order of ids, perhaps to the end of the table.
    AlongIds,
    /// As the planner sees fit.
    Free,
}

/// When a transaction began.
#[derive(Clone, Copy)]
pub(crate) struct Began {
    /// By the store's clock.
    pub(crate) now: Micros,
    /// The same, unless a test has replaced that clock.
    pub(crate) real_now: Micros,
    /// No later than `now` was read.
    pub(crate) instant: Instant,
}

/// All that differs between the databases.
pub(crate) trait Transaction: Send {
    const DIALECT: Dialect;
    const TRAITS: Traits;

    fn began(&self) -> Began;

    fn now(&self) -> Micros {
        self.began().now
    }

    fn query(
        &mut self,
        sql: &str,
        values: &[Value<'_>],
    ) -> impl Future<Output = Result<Vec<Row>>> + Send;

    /// Runs one statement for each list of values, in order, and returns all their rows.
    fn query_each<const N: usize>(
        &mut self,
        sql: &str,
        lists: &[[Value<'_>; N]],
    ) -> impl Future<Output = Result<Vec<Row>>> + Send;

    /// Returns the jobs' ids, in order.
    fn insert(&mut self, jobs: &[&NewJob]) -> impl Future<Output = Result<Vec<JobId>>> + Send;

    /// Makes the `assignments`, whose `values` begin at `$2`, to these jobs, and returns their `columns`.
    fn update(
        &mut self,
        ids: &[JobId],
        assignments: &str,
        values: &[Value<'_>],
        columns: &str,
    ) -> impl Future<Output = Result<Vec<Row>>> + Send;

    /// Ends each claim that still holds, and returns the ids of the others.
    fn settle(&mut self, ends: &[Settlement]) -> impl Future<Output = Result<Vec<JobId>>> + Send;

    /// Locks and returns the next `limit` due jobs of each line, in order. A row has `line`, which
    /// is a position in `lines`, and `id`, `state_time`, `key`, `alone` and `yields_until`.
    fn due(
        &mut self,
        lines: &[Line],
        limit: usize,
    ) -> impl Future<Output = Result<Vec<Row>>> + Send;

    /// Waits until no other transaction can start, end, park or unpark a job that has one of these keys.
    fn lock_keys(&mut self, keys: Keys<'_>) -> impl Future<Output = Result<()>> + Send;

    /// Notes that the next statement locks rows, after which `lock_keys` must not wait.
    fn will_lock_rows(&mut self) {}

    /// For each of these keys that no running job holds, the first waiting job of each kind and
    /// state. A row has `key`, `kind`, `id`, `state_time`, `parked` and `yields_until`.
    fn firsts_in_line(&mut self, keys: &[&str]) -> impl Future<Output = Result<Vec<Row>>> + Send;

    /// Has idle workers look for jobs once the transaction commits.
    fn announce(&mut self);
}

/// What a worker must know of a database.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    /// How often an idle worker looks for jobs.
    pub(crate) poll_interval: Duration,
    /// One lock serves all writers, so while it is held nobody can take a job over.
    pub(crate) has_one_writer: bool,
}

/// How long a server may be silent. A file never is.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "postgres"), expect(dead_code))]
pub(crate) struct TimeLimits {
    /// For a working connection.
    pub(crate) connect: Duration,
    pub(crate) statement: Duration,
}

pub(crate) struct Store {
    database: Database,
    /// What `open` was told to leave undone.
    missing_migrations: &'static [&'static str],
}

#[derive(Clone)]
enum Database {
    Sqlite(Arc<sqlite::Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(Arc<postgres::Postgres>),
}

impl Store {
    /// Also returns a name for the store that is safe to print.
    pub(crate) async fn open(location: &OsStr, options: &OpenOptions) -> Result<(Self, String)> {
        let (opened, name) = match Location::parse(location)? {
            Location::File(path) => {
                let name = path.display().to_string();
                let opened = sqlite::Sqlite::open(path, options).await;
                (opened.map(|(store, missing)| (Database::Sqlite(store.into()), missing)), name)
            }
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => {
                let variable = |name: &str| std::env::var(name).ok();
                let target = postgres::Target::parse(&url, variable)?;
                Box::pin(postgres::check_has_not_moved(&url, variable)).await?;
                let name = target.to_string();
                let opened = Box::pin(postgres::Postgres::open(target, options)).await;
                (opened.map(|(store, missing)| (Database::Postgres(store.into()), missing)), name)
            }
        };
        let (database, missing_migrations) =
            opened.map_err(|error| error.context(format_args!("cannot open {name}")))?;
        Ok((Self { database, missing_migrations }, name))
    }

    /// The same store, through a connection that nothing else uses, where that helps.
    pub(crate) fn with_own_connection(&self) -> Self {
        let database = match &self.database {
            // A second connection would starve behind the first one's transactions.
            Database::Sqlite(store) => Database::Sqlite(store.clone()),
            #[cfg(feature = "postgres")]
            Database::Postgres(store) => Database::Postgres(store.with_own_connection().into()),
        };
        Self { database, ..*self }
    }

    pub(crate) async fn run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        self.run_within(Arc::new(operation), None).await
    }

    #[cfg_attr(not(feature = "postgres"), expect(unused_variables))]
    pub(crate) async fn run_within<O: Operation>(
        &self,
        operation: Arc<O>,
        limits: Option<TimeLimits>,
    ) -> Result<O::Output> {
        if O::ACCESS != Access::Read {
            self.check_writable()?;
        }
        match &self.database {
            Database::Sqlite(store) => store.run(operation).await,
            // Boxed, or it would add 15 KB to the future of every caller.
            #[cfg(feature = "postgres")]
            Database::Postgres(store) => Box::pin(store.run(&*operation, limits)).await,
        }
    }

    /// If not, it has only the tables and columns of format 1.
    pub(crate) fn is_upgraded(&self) -> bool {
        self.missing_migrations.is_empty()
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.is_upgraded() {
            return Ok(());
        }
        Err(format::needs_upgrade("it was opened for reading"))
    }

    /// A script that does what `open` was told to leave undone, if there is anything.
    #[cfg(feature = "cli")]
    pub(crate) fn upgrade_script(&self) -> Option<String> {
        let begin = match &self.database {
            Database::Sqlite(_) => "BEGIN IMMEDIATE;\n".to_owned(),
            #[cfg(feature = "postgres")]
            Database::Postgres(store) => store.begin_upgrade_script(),
        };
        let migrations = self.missing_migrations;
        (!migrations.is_empty()).then(|| format!("{begin}\n{}\nCOMMIT;\n", migrations.join("\n")))
    }

    /// Changes when jobs may have arrived. Not every arrival shows, so workers also poll.
    pub(crate) fn arrivals(&self) -> tokio::sync::watch::Receiver<()> {
        match &self.database {
            Database::Sqlite(store) => store.arrivals(),
            #[cfg(feature = "postgres")]
            Database::Postgres(store) => store.arrivals(),
        }
    }

    pub(crate) fn traits(&self) -> Traits {
        match &self.database {
            Database::Sqlite(_) => sqlite::TRAITS,
            #[cfg(feature = "postgres")]
            Database::Postgres(_) => postgres::TRAITS,
        }
    }

    /// The SQL that inserts a job from [`NewJob::to_parameter`], and the time to pass it if the
    /// database's own clock is not the one in use.
    pub(crate) fn push_statement(&self, is_unique: bool) -> Result<(&'static str, Option<Micros>)> {
        self.check_writable()?;
        Ok(match &self.database {
            Database::Sqlite(store) => {
                (if is_unique { sqlite::PUSH_UNIQUE } else { sqlite::PUSH }, Some(store.now()))
            }
            #[cfg(feature = "postgres")]
            Database::Postgres(store) => (store.push_sql(is_unique), store.injected_now()),
        })
    }
}
