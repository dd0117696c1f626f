//! What an operation is, and the few things that it can do in either database.

use std::time::{Duration, Instant};

use super::sql::{Dialect, FromRow, Statement, Value};
use crate::JobId;
use crate::error::Result;
use crate::time::Micros;

/// Work that is done in one transaction. It is run again if that was rolled back.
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
    /// A write that goes before all others.
    Renewal,
}

/// How an operation's statements find their rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Plan {
    /// Each is written for one index, and must use it whatever the planner's statistics say: a
    /// queue's tables change faster than they do.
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

/// What only one job may have at a time: a key, or a unique value of one kind.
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
    /// One lock serves all writers, so while it is held nobody can take a job over.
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

    /// Reads the store's clock again. No transaction whose writes this one has seen read it later.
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

    /// This and [`Self::execute_each`] may return before the statement has run. It still runs in its turn,
    /// and its error is that of the next statement, or of the commit.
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

    /// Keeps other transactions from starting, ending or moving the jobs that need these locks. Only a
    /// transaction's first statement waits for them. A later one makes the operation start again, so that
    /// no two can deadlock.
    fn guard(&mut self, locks: Locks<'_>) -> impl Future<Output = Result<()>> + Send;

    /// Deletes what [`Access::ConfirmedWrite`] has stored, once nobody can ask for it any more.
    fn forget_old_commits(&mut self) -> impl Future<Output = Result<()>> + Send {
        std::future::ready(Ok(()))
    }

    /// Ends the transactions of processes that stand still, so that their locks hold up no others.
    fn end_frozen_transactions(&mut self) -> impl Future<Output = Result<u64>> + Send {
        std::future::ready(Ok(0))
    }

    /// Has idle workers look for jobs once the transaction commits.
    fn announce(&mut self);
}

/// Returns how many it ended.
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
