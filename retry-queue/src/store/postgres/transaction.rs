//! PostgreSQL's side of [`Transaction`].

use std::time::{Duration, Instant};

use deadpool::managed::Object;
use futures_util::future::{self, BoxFuture};
use retry_core::Class;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::connect::{Connector, last_value};
use super::error::{OrStorageError, timeout};
use super::key_locks::AdvisoryLocks;
use super::values::{self, Typed};
use super::{LOCK_SPACE, session_sql};
use crate::JobId;
use crate::error::{Error, Result};
use crate::store::sql::{Dialect, FromRow, Statement, Value};
use crate::store::{Access, Began, Locks, Plan, TimeLimits, Traits, Transaction};
use crate::time::{self, Clock, Micros};

const NOW: &str = session_sql("NOW");
const COMMIT_TO_DISK: &str = session_sql("COMMIT_TO_DISK");
const PLAN_BY_INDEX: &str = session_sql("PLAN_BY_INDEX");
const FORGET_COMMITS: Statement<'_> = Statement::of_text(session_sql("FORGET_COMMITS"));

/// For this long, a missing commit token proves that its transaction did not commit. Tokens are
/// kept for twice as long.
pub(super) const TRUSTED_FOR: Micros = 30 * 60 * 1_000_000;
const FORGOTTEN_AT_ONCE: usize = 20_000;

const END_FROZEN_TRANSACTIONS: Statement<'_> =
    Statement::of_text(session_sql("END_FROZEN_TRANSACTIONS"));

/// The first half of the advisory lock whose second half is a transaction's time limit.
const TIME_LIMIT_SPACE: i32 = LOCK_SPACE + 1;

/// A statement that takes longer than this is assumed to have lost its connection.
const BY_INDEX_LIMIT: Duration = Duration::from_secs(30);
const SCAN_LIMIT: Duration = Duration::from_secs(300);
/// How long the server lets a write transaction idle between two statements: its statement time
/// limit, clamped to this range.
const IDLE_LIMITS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(5));

/// A batch is split so that no statement exceeds these limits by more than one row.
const MAX_ROWS: usize = 8192;
const MAX_BYTES: usize = 32 << 20;
/// A write up to this size, whose rows nobody reads, is sent with the next statement. That saves a round trip.
const MAX_DEFERRED_BYTES: usize = 64 << 10;
/// `join_all` polls only a short list strictly in order.
const MAX_DEFERRED: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Begin {
    access: Access,
    plan: Plan,
    /// Applies in addition to the URL's limit for each host.
    pub(super) connect_limit: Option<Duration>,
    statement_limit: Duration,
}

impl Begin {
    pub(super) fn new(access: Access, plan: Plan, limits: Option<TimeLimits>) -> Self {
        let usual = if plan == Plan::ByIndex { BY_INDEX_LIMIT } else { SCAN_LIMIT };
        Self {
            access,
            plan,
            connect_limit: limits.map(|limits| limits.connect),
            statement_limit: limits.map_or(usual, |limits| limits.statement.min(usual)),
        }
    }

    fn script(self, search_path: Option<&str>) -> String {
        let search_path = search_path.map(|path| {
            let escaped = path.replace('\\', "\\\\").replace('\'', "''");
            format!("SELECT set_config('search_path', E'{escaped}', true);")
        });
        let (limit, idle_limit) = (
            self.statement_limit.as_millis(),
            self.statement_limit.clamp(IDLE_LIMITS.0, IDLE_LIMITS.1).as_millis(),
        );
        let begin = match self.access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ;".to_owned(),
            // A process that freezes inside a write must not hold its locks for long.
            _ => format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; {COMMIT_TO_DISK}
                 SET LOCAL idle_in_transaction_session_timeout = {idle_limit};
                 SELECT pg_advisory_xact_lock_shared({TIME_LIMIT_SPACE}, {limit});"
            ),
        };
        [
            &*begin,
            &search_path.unwrap_or_default(),
            // Without the limit, the server would go on waiting for a lock after we have given up.
            &format!("SET LOCAL statement_timeout = {limit}; SET LOCAL jit = off;"),
            if self.plan == Plan::Free { "" } else { PLAN_BY_INDEX },
            NOW,
        ]
        .concat()
    }
}

pub(crate) struct PostgresTransaction {
    /// Goes back to the pool only once the transaction has ended cleanly.
    connection: Option<Object<Connector>>,
    limit: Duration,
    deferred: Vec<(String, Vec<Typed>)>,
    held: AdvisoryLocks,
    /// Whether the transaction may still wait for a guard. After its first statement it may hold
    /// rows that the guard's holder needs, so waiting could deadlock.
    may_wait: bool,
    missed: Option<AdvisoryLocks>,
    began: Began,
    server_time: Micros,
    round_trip: Duration,
    clock: Option<Clock>,
    announced: bool,
}

impl PostgresTransaction {
    /// `limit` is for this first exchange with the server.
    pub(super) async fn begin(
        connection: Object<Connector>,
        begin: Begin,
        limit: Duration,
        search_path: Option<&str>,
        clock: Option<Clock>,
    ) -> Result<Self> {
        let mut tx = Self {
            connection: Some(connection),
            limit,
            deferred: Vec::new(),
            held: AdvisoryLocks::NONE,
            may_wait: true,
            missed: None,
            began: Began { now: 0, real_now: 0, instant: Instant::now() },
            server_time: 0,
            round_trip: Duration::ZERO,
            clock,
            announced: false,
        };
        let server_time = tx.script(&begin.script(search_path)).await?;
        tx.server_time = server_time.and_then(|text| text.parse().ok()).unwrap_or_default();
        (tx.began.real_now, tx.began.now) =
            (tx.server_time, tx.injected_now().unwrap_or(tx.server_time));
        (tx.round_trip, tx.limit) = (tx.began.instant.elapsed(), begin.statement_limit);
        Ok(tx)
    }

    /// When it began, by the server's own clock.
    pub(super) fn server_time(&self) -> Micros {
        self.server_time
    }

    pub(super) async fn wait_for(&mut self, guards: AdvisoryLocks) -> Result<()> {
        if guards != AdvisoryLocks::NONE {
            self.script(&guards.wait()).await?;
            (self.held, self.may_wait) = (guards, false);
        }
        Ok(())
    }

    pub(super) async fn set_statement_limit(&mut self, limit: Duration) -> Result<()> {
        self.limit = limit;
        self.script(&format!("SET LOCAL statement_timeout = {}", limit.as_millis())).await.map(drop)
    }

    /// Runs `last_statement` in the same exchange with the server.
    pub(super) async fn commit(self, last_statement: &str) -> Result<()> {
        let notify = if self.announced { "NOTIFY retry_jobs;" } else { "" };
        self.end(&format!("{last_statement}{notify}COMMIT")).await
    }

    pub(super) async fn roll_back(mut self) -> Result<()> {
        self.deferred.clear();
        self.end("ROLLBACK").await
    }

    /// If the operation failed because a guard was busy, the locks to wait for before it runs
    /// again.
    pub(super) fn missed_locks(&mut self) -> Option<AdvisoryLocks> {
        self.missed.take()
    }

    /// Runs a script, and returns the first column of its last row.
    pub(super) async fn script(&mut self, script: &str) -> Result<Option<String>> {
        let deferred = std::mem::take(&mut self.deferred);
        let messages = self.answer(&deferred, self.client().simple_query(script)).await?;
        Ok(last_value(&messages).map(str::to_owned))
    }

    async fn end(mut self, sql: &str) -> Result<()> {
        self.script(sql).await?;
        self.connection = None;
        Ok(())
    }

    fn injected_now(&self) -> Option<Micros> {
        self.clock.as_ref().map(|clock| time::from_system(clock()))
    }

    fn client(&self) -> &Client {
        &self.connection.as_ref().expect("only the transaction's end takes the connection").client
    }

    /// Sends the `deferred` writes and then `request`, without waiting in between.
    async fn answer<T>(
        &self,
        deferred: &[(String, Vec<Typed>)],
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        // The driver sends each request when it is first polled, and these poll in order.
        let writes =
            future::join_all(deferred.iter().map(|(text, values)| self.send(text, values)));
        let answers = tokio::time::timeout(self.limit, future::join(writes, request)).await;
        let (writes, answer) = answers.map_err(|_| timeout("the server did not answer"))?;
        // Report a failed write first: after it the server refuses each statement, and treats
        // `COMMIT` as a rollback.
        writes.into_iter().find_map(Result::err).map_or(answer, Err).or_storage_error()
    }

    async fn send(&self, text: &str, values: &[Typed]) -> Result<Vec<Row>, tokio_postgres::Error> {
        let values: Vec<(&(dyn ToSql + Sync), Type)> =
            values.iter().map(|(value, ty)| (&**value as _, ty.clone())).collect();
        self.client().query_typed(text, &values).await
    }

    /// Boxed and not generic, or each operation's future would hold a copy for every statement that it has.
    fn rows<'a>(
        &'a mut self,
        statement: Statement<'a>,
        values: Vec<Typed>,
    ) -> BoxFuture<'a, Result<Vec<Row>>> {
        self.may_wait = false;
        Box::pin(async move {
            let deferred = std::mem::take(&mut self.deferred);
            self.answer(&deferred, self.send(statement.text(Dialect::Postgres), &values)).await
        })
    }
}

impl Drop for PostgresTransaction {
    /// Closes a connection that is still in its transaction, which rolls that back.
    fn drop(&mut self) {
        drop(self.connection.take().map(Object::take));
    }
}

impl Transaction for PostgresTransaction {
    const DIALECT: Dialect = Dialect::Postgres;
    const TRAITS: Traits = super::TRAITS;

    fn began(&self) -> Began {
        self.began
    }

    async fn read_clock(&mut self) -> Result<Micros> {
        if let Some(now) = self.injected_now() {
            return Ok(now);
        }
        Ok(self.query(Statement::of_text(NOW), &[]).await?.swap_remove(0))
    }

    fn time_to_commit(&self) -> Duration {
        // A test's clock need not move with real time.
        if self.clock.is_some() {
            Duration::ZERO
        } else {
            self.began.instant.elapsed() + self.round_trip
        }
    }

    async fn query<R: FromRow>(
        &mut self,
        statement: Statement<'_>,
        values: &[Value<'_>],
    ) -> Result<Vec<R>> {
        self.rows(statement, values.iter().map(values::typed).collect())
            .await?
            .iter()
            .map(values::read)
            .collect()
    }

    async fn query_each<R: FromRow, const N: usize>(
        &mut self,
        statement: Statement<'_>,
        mut rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> Result<Vec<R>> {
        let mut found = Vec::new();
        while !rows.is_empty() {
            let mut bytes = 0;
            let has_room = |row: &&[Value<'_>; N]| {
                let had_room = bytes < MAX_BYTES;
                bytes += values::bytes(*row);
                had_room
            };
            let (part, rest) =
                rows.split_at(rows.iter().take(MAX_ROWS).take_while(has_room).count());
            for row in self.rows(statement, values::batch(part, shared)).await? {
                found.push(values::read(&row)?);
            }
            rows = rest;
        }
        Ok(found)
    }

    async fn execute(&mut self, statement: Statement<'_>, values: &[Value<'_>]) -> Result<()> {
        self.execute_each(statement, &[[]], values).await
    }

    async fn execute_each<const N: usize>(
        &mut self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> Result<()> {
        let bytes = values::bytes(rows.as_flattened()) + values::bytes(shared);
        if rows.is_empty() || bytes > MAX_DEFERRED_BYTES || self.deferred.len() == MAX_DEFERRED {
            return self.query_each::<(), N>(statement, rows, shared).await.map(drop);
        }
        self.may_wait = false;
        let text = statement.text(Dialect::Postgres).to_owned();
        self.deferred.push((text, values::batch(rows, shared)));
        Ok(())
    }

    async fn write_jobs<const N: usize>(
        &mut self,
        statement: Statement<'_>,
        rows: &[[Value<'_>; N]],
        shared: &[Value<'_>],
    ) -> Result<Vec<JobId>> {
        self.query_each(statement, rows, shared).await
    }

    async fn guard(&mut self, locks: Locks<'_>) -> Result<()> {
        if matches!(locks, Locks::These([])) {
            return Ok(());
        }
        let wanted = self.held.and(locks);
        if self.may_wait {
            return Box::pin(self.wait_for(wanted)).await;
        }
        if wanted != self.held
            && Box::pin(self.script(&wanted.attempt())).await?.as_deref() != Some("t")
        {
            self.missed = Some(wanted);
            return Err(Error::storage("the keys are locked", Class::Contention.into()));
        }
        self.held = wanted;
        Ok(())
    }

    async fn forget_old_commits(&mut self) -> Result<()> {
        let before = self.server_time - 2 * TRUSTED_FOR;
        let values = [before.into(), FORGOTTEN_AT_ONCE.into()];
        while self.query::<()>(FORGET_COMMITS, &values).await?.len() == FORGOTTEN_AT_ONCE {}
        Ok(())
    }

    async fn end_frozen_transactions(&mut self) -> Result<u64> {
        Ok(self
            .query(END_FROZEN_TRANSACTIONS, &[i64::from(TIME_LIMIT_SPACE).into()])
            .await?
            .swap_remove(0))
    }

    fn announce(&mut self) {
        self.announced = true;
    }
}
