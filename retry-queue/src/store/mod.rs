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
//!   Whatever removes that job calls [`Transaction::unpark`].

pub(crate) mod exchange;
pub(crate) mod insert;
pub(crate) mod lease;
mod location;
pub(crate) mod manage;
mod pick;
#[cfg(feature = "postgres")]
mod postgres;
mod sql;
mod sqlite;

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use self::exchange::Settlement;
use self::insert::NewJob;
use self::location::Location;
pub(crate) use self::pick::RetryShare;
use self::sql::{Dialect, Parameters, Row};
use crate::error::{Error, ErrorKind, Result};
use crate::time::Micros;
use crate::{JobId, OpenOptions};

/// What an operation needs of its transaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// Work that is done in one transaction. It is run again if that was rolled back.
pub(crate) trait Operation: Send + Sync + 'static {
    type Output: Send;

    const ACCESS: Access;

    /// Whether every statement is written for one index, and must use it whatever the planner's
    /// statistics say: a queue's table changes faster than they do.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    const BY_INDEX: bool = true;

    fn run<T: Transaction>(&self, tx: &mut T) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// All that differs between the databases.
pub(crate) trait Transaction: Send {
    const DIALECT: Dialect;

    /// The store's clock at the start of the transaction.
    fn now(&self) -> Micros;

    fn query(
        &mut self,
        sql: &str,
        parameters: &Parameters,
    ) -> impl Future<Output = Result<Vec<Row>>> + Send;

    /// Returns the jobs' ids, in order.
    fn insert(&mut self, jobs: &[NewJob]) -> impl Future<Output = Result<Vec<JobId>>> + Send;

    /// Ends each claim that still holds, and returns the ids of the others.
    fn settle(&mut self, ends: &[Settlement]) -> impl Future<Output = Result<Vec<JobId>>> + Send;

    /// Reserves the earliest `limit` unparked jobs whose `state_time` has come, for each kind and
    /// each unfinished state. A row is `id, state, kind's position, state_time, key, alone`.
    fn due(
        &mut self,
        kinds: &[&'static str],
        limit: usize,
    ) -> impl Future<Output = Result<Vec<Row>>> + Send;

    /// Waits until no other transaction can start, end, park or unpark a job that has a key.
    fn lock_keys(&mut self) -> impl Future<Output = Result<()>> + Send;

    /// For each of these keys that no running job holds, unparks the first waiting job of each
    /// kind and state. Needs [`Self::lock_keys`].
    fn unpark(&mut self, keys: &[&str]) -> impl Future<Output = Result<()>> + Send;

    /// Has idle workers look for jobs once the transaction commits.
    fn announce(&mut self);
}

pub(crate) enum Store {
    Sqlite(sqlite::Sqlite),
    #[cfg(feature = "postgres")]
    Postgres(Box<postgres::Postgres>),
}

impl Store {
    /// Also returns a name for the store that is safe to print.
    pub(crate) async fn open(location: &OsStr, options: &OpenOptions) -> Result<(Self, String)> {
        let (store, name) = match Location::parse(location)? {
            Location::File(path) => {
                let name = path.display().to_string();
                (sqlite::Sqlite::open(path, options).await.map(Self::Sqlite), name)
            }
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => {
                let target = postgres::Target::parse(&url)?;
                let name = target.to_string();
                (
                    postgres::Postgres::open(target, options)
                        .await
                        .map(Box::new)
                        .map(Self::Postgres),
                    name,
                )
            }
        };
        Ok((store.map_err(|error| error.context(format_args!("cannot open {name}")))?, name))
    }

    pub(crate) async fn run<O: Operation>(&self, operation: Arc<O>) -> Result<O::Output> {
        match self {
            Self::Sqlite(store) => store.run(operation).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => store.run(&*operation).await,
        }
    }

    /// Changes when jobs may have arrived. Not every arrival shows, so workers also poll.
    pub(crate) fn arrivals(&self) -> watch::Receiver<()> {
        match self {
            Self::Sqlite(store) => store.arrivals(),
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => store.arrivals(),
        }
    }

    pub(crate) fn writes_in_parallel(&self) -> bool {
        !matches!(self, Self::Sqlite(_))
    }

    pub(crate) fn poll_interval(&self) -> Duration {
        match self {
            Self::Sqlite(_) => Duration::from_millis(100),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Duration::from_secs(1),
        }
    }

    /// The SQL that inserts a job from [`NewJob::to_parameter`], and the time to pass it if the
    /// database's own clock is not the one in use.
    pub(crate) fn push_statement(&self) -> (&'static str, Option<Micros>) {
        match self {
            Self::Sqlite(store) => (sqlite::PUSH, Some(store.now())),
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => (store.push_sql, store.injected_now()),
        }
    }
}

/// What a database was found to hold.
enum Found {
    Nothing,
    ForeignTable,
    Format(i64),
}

impl Found {
    /// Those of `migrations` that the database lacks. Migration n leads to format n, from 1.
    fn missing(self, migrations: &'static [&str], create: bool) -> Result<&'static [&'static str]> {
        let not_a_queue = |message| Err(Error::new(ErrorKind::NotAQueue, message));
        let format = match self {
            Self::Nothing if create => return Ok(migrations),
            Self::Nothing => return not_a_queue("the database holds no queue"),
            Self::ForeignTable | Self::Format(..=0) => {
                return not_a_queue("its table `retry_jobs` was not made by retry-queue");
            }
            Self::Format(format) => usize::try_from(format).unwrap_or(usize::MAX),
        };
        migrations.get(format..).ok_or_else(|| {
            let known = migrations.len();
            let message = format!(
                "the queue has format {format}, and this version of retry-queue reads up to \
                 format {known}: upgrade it"
            );
            Error::new(ErrorKind::NewerFormat, message)
        })
    }
}
