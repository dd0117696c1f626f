//! PostgreSQL's side of [`Transaction`].

use std::collections::HashSet;
use std::iter::once;
use std::sync::Arc;
use std::time::{Duration, Instant};

use deadpool::managed::Object;
use retry_core::Class;
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use super::connect::{Connector, last_value};
use super::error::{OrStorageError, timeout};
use super::key_locks::Locks;
use super::statements;
use crate::JobId;
use crate::error::{Error, Result};
use crate::store::due::Line;
use crate::store::insert::NewJob;
use crate::store::settlement::Settlement;
use crate::store::sql::{self, Cell, Dialect, Row, Value};
use crate::store::{Access, Began, Keys, Plan, TimeLimits, Traits, Transaction};
use crate::time::Micros;

/// A statement that takes longer than this has lost its connection.
const BY_INDEX_LIMIT: Duration = Duration::from_secs(30);
const SCAN_LIMIT: Duration = Duration::from_secs(300);

/// A process that stalls inside a transaction must not hold its locks for long, and a commit must
/// reach the disk even where the server's default says otherwise.
const WRITE_SETTINGS: &str = "
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SELECT set_config('synchronous_commit', 'local', true)
    WHERE current_setting('synchronous_commit') = 'off';";

/// Leaves the planner nothing but nested index scans. Parallel workers would be forked for each page
/// of a scan, which takes longer than to read it.
const BY_INDEX_SETTINGS: &str = "
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL enable_sort = off; SET LOCAL enable_incremental_sort = off;
    SET LOCAL enable_material = off; SET LOCAL jit = off;
    SET LOCAL max_parallel_workers_per_gather = 0;";

const NOW: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

#[derive(Clone, Copy)]
pub(super) struct Begin {
    access: Access,
    plan: Plan,
    /// Beside the URL's limit for each host.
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
        [
            "BEGIN ISOLATION LEVEL READ COMMITTED;",
            &search_path.unwrap_or_default(),
            // Or the server would go on waiting for a lock after we have given up.
            &format!("SET LOCAL statement_timeout = {};", self.statement_limit.as_millis()),
            if self.access == Access::Read { "" } else { WRITE_SETTINGS },
            if self.plan == Plan::Free { "" } else { BY_INDEX_SETTINGS },
            NOW,
        ]
        .concat()
    }
}

pub(super) struct PostgresTransaction {
    /// Goes back to the pool only once the transaction has ended cleanly.
    connection: Option<Object<Connector>>,
    limit: Duration,
    held: Locks,
    /// Once it holds rows or keys that another lock's holder may need, waiting could deadlock.
    may_wait: bool,
    missed: Option<Locks>,
    began: Began,
    announced: bool,
}

type Typed<'a> = (Box<dyn ToSql + Send + Sync + 'a>, Type);

impl PostgresTransaction {
    /// `limit` is for this first exchange with the server.
    pub(super) async fn begin(
        connection: Object<Connector>,
        begin: Begin,
        limit: Duration,
        search_path: Option<&str>,
        injected_now: impl FnOnce() -> Option<Micros>,
    ) -> Result<Self> {
        let times = Began { now: 0, real_now: 0, instant: Instant::now() };
        let mut tx = Self {
            connection: Some(connection),
            limit,
            held: Locks::NONE,
            may_wait: true,
            missed: None,
            began: times,
            announced: false,
        };
        let real_now = tx.execute(&begin.script(search_path)).await?;
        tx.began.real_now = real_now.and_then(|text| text.parse().ok()).unwrap_or_default();
        tx.began.now = injected_now().unwrap_or(tx.began.real_now);
        tx.limit = begin.statement_limit;
        Ok(tx)
    }

    pub(super) async fn wait_for(&mut self, locks: Locks) -> Result<()> {
        if locks != Locks::NONE {
            self.execute(&locks.wait()).await?;
            (self.held, self.may_wait) = (locks, false);
        }
        Ok(())
    }

    pub(super) async fn commit(self) -> Result<()> {
        let sql = if self.announced { "NOTIFY retry_jobs; COMMIT" } else { "COMMIT" };
        self.end(sql).await
    }

    pub(super) async fn roll_back(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    /// The locks to wait for first when the operation is run again, if it failed for want of one.
    pub(super) fn missed_locks(&mut self) -> Option<Locks> {
        self.missed.take()
    }

    /// Runs a script, and returns the first column of its last row.
    pub(super) async fn execute(&self, script: &str) -> Result<Option<String>> {
        let messages = self.answer(self.client().simple_query(script)).await?;
        Ok(last_value(&messages).map(str::to_owned))
    }

    async fn end(mut self, sql: &str) -> Result<()> {
        self.execute(sql).await?;
        self.connection = None;
        Ok(())
    }

    fn client(&self) -> &Client {
        &self.connection.as_ref().expect("only the transaction's end takes the connection").client
    }

    async fn answer<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let answer = tokio::time::timeout(self.limit, request).await;
        answer.map_err(|_| timeout("the server did not answer"))?.or_storage_error()
    }

    async fn rows(&self, sql: &str, values: &[Typed<'_>]) -> Result<Vec<Row>> {
        let values: Vec<(&(dyn ToSql + Sync), Type)> =
            values.iter().map(|(value, ty)| (&**value as _, ty.clone())).collect();
        let rows = self.answer(self.client().query_typed(sql, &values)).await?;
        let names = rows.first().map_or(&[][..], tokio_postgres::Row::columns).iter();
        let columns: Arc<[String]> = names.map(|column| column.name().to_owned()).collect();
        let read = |row: &tokio_postgres::Row| {
            let cells = (0..row.len()).map(|at| cell(row, at)).collect::<Result<_, _>>()?;
            Ok(Row { columns: columns.clone(), cells })
        };
        rows.iter().map(read).collect::<Result<_, tokio_postgres::Error>>().or_storage_error()
    }
}

impl Drop for PostgresTransaction {
    /// Closes a connection that is still in its transaction, which rolls that back.
    fn drop(&mut self) {
        drop(self.connection.take().map(Object::take));
    }
}

fn typed<'a>(value: &'a Value<'_>) -> Typed<'a> {
    match value {
        Value::Int(number) => (Box::new(number), Type::INT8),
        Value::Text(text) => (Box::new(text), Type::TEXT),
        Value::Json(text) => (Box::new(text), Type::TEXT),
        Value::Ints(list) => (Box::new(list), Type::INT8_ARRAY),
        Value::Texts(list) => (Box::new(list), Type::TEXT_ARRAY),
    }
}

/// Each column of `rows`, which are not empty, as an array for `unnest`.
fn arrays<'a, const N: usize>(rows: &'a [[Value<'_>; N]]) -> Vec<Typed<'a>> {
    let array = |column: usize| -> Typed<'a> {
        let values = rows.iter().map(|row| &row[column]);
        if matches!(rows[0][column], Value::Int(_)) {
            let numbers =
                values.map(|value| if let Value::Int(number) = value { *number } else { None });
            return (Box::new(numbers.collect::<Vec<_>>()), Type::INT8_ARRAY);
        }
        let texts = values.map(|value| match value {
            Value::Text(text) => *text,
            Value::Json(text) => text.as_deref(),
            _ => None,
        });
        (Box::new(texts.collect::<Vec<_>>()), Type::TEXT_ARRAY)
    };
    (0..N).map(array).collect()
}

fn cell(row: &tokio_postgres::Row, at: usize) -> Result<Cell, tokio_postgres::Error> {
    let cell = match *row.columns()[at].type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(at)?.map(Cell::Int),
        Type::INT4 => row.try_get::<_, Option<i32>>(at)?.map(|number| Cell::Int(number.into())),
        _ => row.try_get::<_, Option<String>>(at)?.map(Cell::Text),
    };
    Ok(cell.unwrap_or(Cell::Null))
}

impl Transaction for PostgresTransaction {
    const DIALECT: Dialect = Dialect::Postgres;
    const TRAITS: Traits = super::TRAITS;

    fn began(&self) -> Began {
        self.began
    }

    async fn query(&mut self, sql: &str, values: &[Value<'_>]) -> Result<Vec<Row>> {
        let values: Vec<_> = values.iter().map(typed).collect();
        self.rows(sql, &values).await
    }

    async fn query_each<const N: usize>(
        &mut self,
        sql: &str,
        lists: &[[Value<'_>; N]],
    ) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        // The driver sends these without waiting for each answer.
        for lists in lists.chunks(256) {
            let lists: Vec<Vec<_>> =
                lists.iter().map(|values| values.iter().map(typed).collect()).collect();
            let asked: Vec<_> = lists.iter().map(|values| self.rows(sql, values)).collect();
            rows.extend(futures_util::future::try_join_all(asked).await?.into_iter().flatten());
        }
        Ok(rows)
    }

    async fn insert(&mut self, jobs: &[&NewJob]) -> Result<Vec<JobId>> {
        if let Some(JobId(highest)) = jobs.iter().filter_map(|job| job.id).max() {
            self.query(statements::RESERVE_IDS, &[highest.into()]).await?;
        }
        let rows: Vec<_> = jobs.iter().map(|job| job.values(self.now())).collect();
        sql::column(self.rows(statements::INSERT, &arrays(&rows)).await?, "id")
    }

    async fn update(
        &mut self,
        ids: &[JobId],
        assignments: &str,
        values: &[Value<'_>],
        columns: &str,
    ) -> Result<Vec<Row>> {
        let sql =
            format!("UPDATE retry_jobs SET {assignments} WHERE id = ANY($1) RETURNING {columns}");
        let ids = Value::ids(ids.iter().copied());
        let values: Vec<_> = once(&ids).chain(values).map(typed).collect();
        self.rows(&sql, &values).await
    }

    async fn settle(&mut self, ends: &[Settlement]) -> Result<Vec<JobId>> {
        self.will_lock_rows();
        let rows: Vec<_> = ends.iter().map(|end| end.values(self.now())).collect();
        let mut values = arrays(&rows);
        values.push((Box::new(self.now()), Type::INT8));
        let settled = sql::column(self.rows(statements::SETTLE, &values).await?, "id")?;
        let settled = HashSet::<JobId>::from_iter(settled);
        Ok(ends.iter().map(|end| end.claim.id).filter(|id| !settled.contains(id)).collect())
    }

    async fn due(&mut self, lines: &[Line], limit: usize) -> Result<Vec<Row>> {
        self.will_lock_rows();
        let values = [
            Value::Texts(lines.iter().map(|line| line.state.as_str()).collect()),
            Value::Texts(lines.iter().map(|line| line.kind).collect()),
            Value::Ints(lines.iter().map(|line| line.after.0).collect()),
            Value::ids(lines.iter().map(|line| line.after.1)),
            self.now().into(),
            limit.into(),
        ];
        self.query(statements::DUE, &values).await
    }

    async fn lock_keys(&mut self, keys: Keys<'_>) -> Result<()> {
        let wanted = self.held.and(keys);
        if self.may_wait {
            return self.wait_for(wanted).await;
        }
        if wanted != self.held && self.execute(&wanted.attempt()).await?.as_deref() != Some("t") {
            self.missed = Some(wanted);
            return Err(Error::storage("the keys are locked", Class::Contention.into()));
        }
        self.held = wanted;
        Ok(())
    }

    fn will_lock_rows(&mut self) {
        self.may_wait = false;
    }

    async fn firsts_in_line(&mut self, keys: &[&str]) -> Result<Vec<Row>> {
        self.query(statements::FIRSTS_IN_LINE, &[Value::Texts(keys.to_vec())]).await
    }

    fn announce(&mut self) {
        self.announced = true;
    }
}
