//! The `Operation` trait, and the `Transaction` trait through which an operation reaches either
//! database.

use std::time::{Duration, Instant};

use super::sql::{Dialect, FromRow, Statement, Value};
use crate::JobId;
use crate::error::Result;
use crate::time::Micros;

/// Work that is done in one transaction. It is run again if the transaction was rolled back.
pub(crate) trait Operation: Send + Sync + 'static {
    type Output: Send;

    const ACCESS: Access;

    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    fn plan(&self) -> Plan {
        Plan::ByIndex
    }

    fn run<T: Transaction>(&self, tx: &mut T) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// What an operation needs of its transaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// All its statements see one snapshot.
    Read,
    /// A write that is safe to repeat, so that its caller need not know whether it committed.
    Write,
    /// A write whose caller must be told whether it committed, even if the server's answer is lost.
    ConfirmedWrite,
    /// A lease renewal, which takes priority over all other writes.
    Renewal,
}

/// How an operation's statements find their rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Plan {
    /// Each statement is written for one index, and must use it whatever the planner's statistics
    /// say, because a queue's tables change faster than the statistics are updated.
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
    /// By the real clock. It differs from `now` only if a test has replaced the store's clock.
    pub(crate) real_now: Micros,
    /// A monotonic time, taken no later than `now` was read.
    pub(crate) instant: Instant,
}

/// A lock that only one running job may hold: a key, or a unique value of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lock<'a> {
    pub(crate) name: &'a str,
    /// Empty for a key, which all kinds share.
    pub(crate) kind: &'a str,
}

impl<'a> Lock<'a> {
    pub(super) fn key(name: &'a str) -> Self {
        Self { name, kind: "" }
    }
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(crate) enum Locks<'a> {
    These(&'a [Lock<'a>]),
    All,
}

/// What a worker must know of a database.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    /// How often an idle worker looks for jobs.
    pub(crate) poll_interval: Duration,
    /// The database has a single write lock, as SQLite does. While that is held, no worker can take
    /// over a job.
    pub(crate) has_one_writer: bool,
}

/// All that differs between the databases, besides the text of their statements.
pub(crate) trait Transaction: Send {
    const DIALECT: Dialect;
    const TRAITS: Traits;

    fn began(&self) -> Began;

    fn now(&self) -> Micros {
        self.began().now
    }

    /// Reads the store's clock again. The result is no earlier than the time read by any
    /// transaction whose writes this one has seen.
    fn read_clock(&mut self) -> impl Future<Output = Result<Micros>> + Send {
        std::future::ready(Ok(self.now()))
    }

    /// How long after [`Self::now`] the caller will hear of the commit, if only small writes follow.
    fn time_to_commit(&self) -> Duration {
        Duration::ZERO
    }

    fn query<R: FromRow>(
        &mut self,
        statement: Statement<'_>,
        values: &[Value<'_>],
    ) -> impl Future<Output = Result<Vec<R>>> + Send;

    /// This and [`Self::execute_each`] may return before the statement has run. Statements still
    /// run in order, and an error is then returned by the next statement or by the commit.
    fn execute(
        &mut self,
        statement: Statement<'_>,
        values: &[Value<'_>],
    ) -> impl Future<Output = Result<()>> + Send {
        async move { self.query::<()>(statement, values).await.map(drop) }
    }

    /// Runs a statement for a batch of `rows`, whose parameters come before the `shared` ones. SQLite runs
    /// it once for each row. PostgreSQL runs it once, with each column as an array.
    fn query_each<R: FromRow, const N: usize>(
        &mut self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> impl Future<Output = Result<Vec<R>>> + Send;

    fn execute_each<const N: usize>(
        &mut self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> impl Future<Output = Result<()>> + Send {
        async move { self.query_each::<(), N>(statement, rows, shared).await.map(drop) }
    }

    /// As [`Self::query_each`], for a write to `retry_jobs`. Returns the id of each job that was written.
    /// A row's first value is that id, unless the statement makes a new one. PostgreSQL's statement must
    /// return it; SQLite's does not, as `RETURNING` would double its cost.
    fn write_jobs<const N: usize>(
        &mut self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> impl Future<Output = Result<Vec<JobId>>> + Send;

    /// Takes the *guard* of these locks, which keeps other transactions from starting, ending or
    /// moving the jobs that need them. It waits for a busy guard only as a transaction's first
    /// statement. Later, a busy guard makes the operation start again, so that two transactions
    /// cannot deadlock.
    fn guard(&mut self, locks: Locks<'_>) -> impl Future<Output = Result<()>> + Send;

    /// Deletes the commit tokens of [`Access::ConfirmedWrite`] that are too old to be looked up.
    fn forget_old_commits(&mut self) -> impl Future<Output = Result<()>> + Send {
        std::future::ready(Ok(()))
    }

    /// Ends the transactions of frozen processes, so that their locks do not block others.
    fn end_frozen_transactions(&mut self) -> impl Future<Output = Result<u64>> + Send {
        std::future::ready(Ok(0))
    }

    /// Wakes idle workers to look for jobs once the transaction commits.
    fn announce(&mut self);
}

/// Runs [`Transaction::end_frozen_transactions`], and returns how many transactions it ended.
pub(crate) struct EndFrozenTransactions;

impl Operation for EndFrozenTransactions {
    type Output = u64;

    const ACCESS: Access = Access::Read;

    fn plan(&self) -> Plan {
        Plan::Free
    }

    async fn run<T: Transaction>(&self, tx: &mut T) -> Result<u64> {
        tx.end_frozen_transactions().await
    }
}
