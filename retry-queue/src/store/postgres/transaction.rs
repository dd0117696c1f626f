//! PostgreSQL's side of [`Transaction`].

use std::collections::HashSet;
use std::time::Duration;

use deadpool_postgres::Object;
use retry_core::Class;
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::types::{ToSql, Type};

use super::LOCK_SPACE;
use super::error::{OrStorageError, timeout};
use crate::JobId;
use crate::error::{Error, Result};
use crate::progress::JobProgress;
use crate::store::Transaction;
use crate::store::exchange::Settlement;
use crate::store::insert::NewJob;
use crate::store::sql::{Cell, Dialect, Parameter, Parameters, Row};
use crate::time::Micros;

/// A statement that goes by an index and takes longer than this has lost its connection.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// A process that stalls inside a transaction must not hold its locks for long, and a commit must
/// reach the disk even where the server's default says otherwise.
const WRITE_SETTINGS: &str = "
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SELECT set_config('synchronous_commit', 'local', true)
    WHERE current_setting('synchronous_commit') = 'off';";

/// Leaves the planner nothing but nested index scans.
const BY_INDEX_SETTINGS: &str = "
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL enable_sort = off; SET LOCAL enable_incremental_sort = off;
    SET LOCAL enable_material = off; SET LOCAL jit = off;";

const NOW: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

const INSERT: &str = "
    INSERT INTO retry_jobs (id, kind, state, state_time, parked, key, alone, tries, created_at,
                            started_at, worker, progress, tags, result, failures, args)
    SELECT coalesce(id, nextval((SELECT pg_get_serial_sequence('retry_jobs', 'id')::regclass))),
           kind, state, state_time, parked, key, alone, tries, created_at,
           started_at, worker, progress, tags, result, failures, args
    FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
        AS job(id, kind, state, state_time, parked, key, alone, tries, created_at,
               started_at, worker, progress, tags, result, failures, args)
    RETURNING id";

const RESERVE_IDS: &str = "
    SELECT setval(ids, greatest($1, nextval(ids)))
    FROM pg_get_serial_sequence('retry_jobs', 'id') AS ids";

pub(super) const SETTLE: &str = "
    UPDATE retry_jobs AS job SET
        state = CASE WHEN cancelling = 1 AND ended.state <> 'succeeded'
                     THEN 'cancelled' ELSE ended.state END,
        state_time = CASE WHEN cancelling = 1 THEN $10 ELSE ended.state_time END,
        claim = job.claim + 1, cancelling = 0, tries = ended.tries, alone = ended.alone,
        progress = ended.progress, result = ended.result,
        failures = coalesce(ended.failures, job.failures)
    FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9)
        AS ended(id, claim, state, state_time, tries, alone, progress, result, failures)
    WHERE job.id = ended.id AND job.claim = ended.claim
    RETURNING job.id";

pub(super) const DUE: &str = "
    SELECT job.id, line.state, known.position - 1, job.state_time, job.key, job.alone
    FROM unnest($1) WITH ORDINALITY AS known(kind, position),
        unnest(ARRAY['running', 'queued', 'retrying']) AS line(state),
        LATERAL (
            SELECT id, state_time, key, alone FROM retry_jobs
            WHERE state = line.state AND kind = known.kind AND parked = 0 AND state_time <= $2
            ORDER BY state_time, id LIMIT $3
            FOR UPDATE SKIP LOCKED) AS job";

/// Hops along the key's index from one kind to the next, however many jobs each has.
pub(super) const UNPARK: &str = r#"
    WITH RECURSIVE firsts(key, state, kind, id, parked) AS (
        SELECT free.key COLLATE "C", line.state COLLATE "C", '' COLLATE "C", 0::bigint, 0
        FROM unnest($1) AS free(key), unnest(ARRAY['queued', 'retrying']) AS line(state)
        WHERE (SELECT id FROM retry_jobs WHERE key = free.key AND state = 'running'
               ORDER BY kind, state_time LIMIT 1) IS NULL
      UNION ALL
        SELECT previous.key, previous.state, next.kind, next.id, next.parked
        FROM firsts AS previous, LATERAL (
            SELECT kind, id, parked FROM retry_jobs
            WHERE key = previous.key AND state = previous.state AND kind > previous.kind
            ORDER BY kind, state_time, id LIMIT 1) AS next)
    UPDATE retry_jobs SET parked = 0
    WHERE id = ANY(ARRAY(SELECT id FROM firsts WHERE parked = 1))
    RETURNING id"#;

#[derive(Clone, Copy, Default)]
pub(super) struct Begin {
    pub(super) read_only: bool,
    pub(super) by_index: bool,
    pub(super) lock_keys: bool,
}

/// Where a transaction stands with the one advisory lock that guards all keys.
#[derive(Clone, Copy, PartialEq, Eq)]
enum KeyLock {
    MayWait,
    /// Rows are locked, and the lock's holder may need one: waiting could deadlock.
    MustNotWait,
    Held,
    Missed,
}

pub(super) struct PostgresTransaction {
    /// Goes back to the pool only once the transaction has ended cleanly.
    client: Option<Object>,
    by_index: bool,
    key_lock: KeyLock,
    now: Micros,
    announced: bool,
}

type Typed<'a> = (&'a (dyn ToSql + Sync), Type);

/// One field of each row, as an array for `unnest`.
fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

fn ints(column: &(impl ToSql + Sync)) -> Typed<'_> {
    (column, Type::INT8_ARRAY)
}

fn texts(column: &(impl ToSql + Sync)) -> Typed<'_> {
    (column, Type::TEXT_ARRAY)
}

impl PostgresTransaction {
    pub(super) async fn begin(client: Object, begin: Begin, now: Option<Micros>) -> Result<Self> {
        let Begin { read_only, by_index, lock_keys } = begin;
        let key_lock = if lock_keys { KeyLock::Held } else { KeyLock::MayWait };
        let mut tx = Self { client: Some(client), by_index, key_lock, now: 0, announced: false };
        let script = [
            "BEGIN ISOLATION LEVEL READ COMMITTED;",
            if read_only { "" } else { WRITE_SETTINGS },
            if by_index { BY_INDEX_SETTINGS } else { "" },
            &if lock_keys { key_lock_sql("pg_advisory_xact_lock") } else { String::new() },
            NOW,
        ];
        let server_now = tx.execute(&script.concat()).await?.and_then(|text| text.parse().ok());
        tx.now = now.or(server_now).unwrap_or_default();
        Ok(tx)
    }

    pub(super) async fn commit(self) -> Result<()> {
        let sql = if self.announced { "NOTIFY retry_jobs; COMMIT" } else { "COMMIT" };
        self.end(sql).await
    }

    pub(super) async fn roll_back(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    pub(super) fn must_lock_keys_first(&self) -> bool {
        self.key_lock == KeyLock::Missed
    }

    /// Runs a script, and returns the first column of its last row.
    pub(super) async fn execute(&self, script: &str) -> Result<Option<String>> {
        let messages = self.answer(self.client().simple_query(script)).await?;
        Ok(messages.iter().rev().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
            _ => None,
        }))
    }

    async fn end(mut self, sql: &str) -> Result<()> {
        self.execute(sql).await?;
        self.client = None;
        Ok(())
    }

    fn client(&self) -> &Object {
        self.client.as_ref().expect("only the transaction's end takes the client")
    }

    async fn answer<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let limit = if self.by_index { ANSWER_TIMEOUT } else { Duration::MAX };
        let answer = tokio::time::timeout(limit, request).await;
        answer.map_err(|_| timeout("the server did not answer"))?.or_storage_error()
    }

    pub(super) async fn rows(&self, sql: &str, parameters: &[Typed<'_>]) -> Result<Vec<Row>> {
        let rows = self.answer(self.client().query_typed(sql, parameters)).await?;
        let read = |row: &tokio_postgres::Row| (0..row.len()).map(|at| cell(row, at)).collect();
        rows.iter().map(read).collect::<Result<_, _>>().or_storage_error()
    }

    fn note_row_locks(&mut self) {
        if self.key_lock == KeyLock::MayWait {
            self.key_lock = KeyLock::MustNotWait;
        }
    }
}

impl Drop for PostgresTransaction {
    /// Closes a connection that is still in its transaction, which rolls that back.
    fn drop(&mut self) {
        drop(self.client.take().map(Object::take));
    }
}

/// The table's id in the lock's key keeps queues in different schemas apart.
fn key_lock_sql(function: &str) -> String {
    format!("SELECT {function}({LOCK_SPACE}, 'retry_jobs'::regclass::oid::integer);")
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

    fn now(&self) -> Micros {
        self.now
    }

    async fn query(&mut self, sql: &str, parameters: &Parameters) -> Result<Vec<Row>> {
        let typed = column(&parameters.values, |parameter| match parameter {
            Parameter::Int(number) => (number as _, Type::INT8),
            Parameter::Text(text) => (text as _, Type::TEXT),
            Parameter::Ints(list) => ints(list),
            Parameter::Texts(list) => texts(list),
        });
        self.rows(sql, &typed).await
    }

    async fn insert(&mut self, jobs: &[NewJob]) -> Result<Vec<JobId>> {
        if let Some(JobId(highest)) = jobs.iter().filter_map(|job| job.id).max() {
            self.rows(RESERVE_IDS, &[(&highest, Type::INT8)]).await?;
        }
        let now = self.now;
        let inserted = self
            .rows(
                INSERT,
                &[
                    ints(&column(jobs, |job| job.id.map(i64::from))),
                    texts(&column(jobs, |job| &job.kind)),
                    texts(&column(jobs, |job| job.state.as_str())),
                    ints(&column(jobs, |job| job.state_time.resolve(now))),
                    ints(&column(jobs, |job| i64::from(job.parked(now)))),
                    texts(&column(jobs, |job| &job.key)),
                    ints(&column(jobs, |job| i64::from(job.alone))),
                    ints(&column(jobs, |job| i64::from(job.tries))),
                    ints(&column(jobs, |job| job.created_at.resolve(now))),
                    ints(&column(jobs, |job| job.started_at)),
                    texts(&column(jobs, |job| &job.worker)),
                    texts(&column(jobs, |job| &job.progress)),
                    texts(&column(jobs, |job| &job.tags)),
                    texts(&column(jobs, |job| &job.result)),
                    texts(&column(jobs, |job| &job.failures)),
                    texts(&column(jobs, |job| &job.args)),
                ],
            )
            .await?;
        Ok(inserted.into_iter().map(|mut row| row.id()).collect())
    }

    async fn settle(&mut self, ends: &[Settlement]) -> Result<Vec<JobId>> {
        self.note_row_locks();
        let now = self.now;
        let settled = self
            .rows(
                SETTLE,
                &[
                    ints(&column(ends, |end| end.claim.id.0)),
                    ints(&column(ends, |end| end.claim.fence)),
                    texts(&column(ends, |end| end.state.as_str())),
                    ints(&column(ends, |end| end.state_time.resolve(now))),
                    ints(&column(ends, |end| i64::from(end.tries))),
                    ints(&column(ends, |end| i64::from(end.alone()))),
                    texts(&column(ends, |end| end.progress.map(JobProgress::to_stored))),
                    texts(&column(ends, |end| &end.result)),
                    texts(&column(ends, |end| end.failures(now))),
                    (&now, Type::INT8),
                ],
            )
            .await?;
        let settled: HashSet<JobId> = settled.into_iter().map(|mut row| row.id()).collect();
        Ok(ends.iter().map(|end| end.claim.id).filter(|id| !settled.contains(id)).collect())
    }

    async fn due(&mut self, kinds: &[&'static str], limit: usize) -> Result<Vec<Row>> {
        self.note_row_locks();
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.rows(DUE, &[texts(&kinds), (&self.now, Type::INT8), (&limit, Type::INT8)]).await
    }

    async fn lock_keys(&mut self) -> Result<()> {
        let function = match self.key_lock {
            KeyLock::Held => return Ok(()),
            KeyLock::MayWait => "pg_advisory_xact_lock",
            KeyLock::MustNotWait | KeyLock::Missed => "pg_try_advisory_xact_lock",
        };
        if self.execute(&key_lock_sql(function)).await?.as_deref() == Some("f") {
            self.key_lock = KeyLock::Missed;
            return Err(Error::storage("the keys are locked", Class::Contention.into()));
        }
        self.key_lock = KeyLock::Held;
        Ok(())
    }

    async fn unpark(&mut self, keys: &[&str]) -> Result<()> {
        if !keys.is_empty() {
            if !self.by_index {
                self.execute(BY_INDEX_SETTINGS).await?;
            }
            // The next job may be of a kind that only another worker knows.
            self.announced |= !self.rows(UNPARK, &[texts(&keys)]).await?.is_empty();
        }
        Ok(())
    }

    fn announce(&mut self) {
        self.announced = true;
    }
}
