//! The PostgreSQL store. It keeps no state in a session, not even prepared statements, so that it
//! works through a pooler in transaction mode.

mod error;
mod listen;
mod target;
mod tls;
mod transaction;

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use deadpool_postgres::{Manager, Pool, Runtime};
use retry_core::retry;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::error::OrStorageError;
pub(super) use self::target::Target;
use self::transaction::{Begin, PostgresTransaction};
use super::sql::{Dialect, Parameters};
use super::{Access, Found, Operation, Transaction};
use crate::OpenOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::time::{self, Clock, Micros};

const MIGRATIONS: &[&str] = &[include_str!("format-1.sql")];

/// The first half of our advisory locks' keys: "rtry" in ASCII.
const LOCK_SPACE: i32 = 0x7274_7279;

const PUSH: &str = "\
    WITH pushed AS ( \
        INSERT INTO retry_jobs (kind, key, tags, args, created_at, state_time) \
        SELECT kind, key, tags, args, time, time + delay \
        FROM json_to_record($1::text::json) \
                AS job(kind text, key text, tags text, args text, now bigint, delay bigint), \
            coalesce(now, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) AS time \
        RETURNING id) \
    SELECT id FROM pushed, pg_notify('retry_jobs', '')";

pub(crate) struct Postgres {
    target: Target,
    pool: Pool,
    clock: Option<Clock>,
    /// Names the schema, as the user's connection may search another one first.
    pub(super) push_sql: &'static str,
    arrivals: watch::Sender<()>,
    /// Started for the first worker, and stopped on drop.
    listener: OnceLock<JoinSet<()>>,
}

impl Postgres {
    pub(super) async fn open(target: Target, options: &OpenOptions) -> Result<Self> {
        let pool = Pool::builder(Manager::new(target.config.clone(), target.tls.clone()))
            .max_size(options.max_connections)
            .create_timeout(target.config.get_connect_timeout().copied())
            .wait_timeout(Some(Duration::from_secs(30)))
            .runtime(Runtime::Tokio1)
            .build()
            .map_err(|error| Error::new(ErrorKind::Storage, error.to_string()))?;
        let (clock, arrivals) = (options.clock.clone(), watch::Sender::new(()));
        let mut store =
            Self { target, pool, clock, push_sql: PUSH, arrivals, listener: OnceLock::new() };
        let schema = store.migrate(options.create).await?;
        store.push_sql =
            intern(PUSH.replace("INTO retry_jobs", &format!("INTO {schema}.retry_jobs")));
        Ok(store)
    }

    /// A transaction that lost a conflict was rolled back, so it is safe to repeat.
    pub(super) async fn run<O: Operation>(&self, operation: &O) -> Result<O::Output> {
        self.run_until_uncontended(operation, &mut false).await
    }

    #[retry(tries = 5, backoff = "exp(5ms, jitter = full)", on = [Contention])]
    async fn run_until_uncontended<O: Operation>(
        &self,
        operation: &O,
        lock_keys_first: &mut bool,
    ) -> Result<O::Output> {
        loop {
            let begin = Begin {
                read_only: O::ACCESS == Access::Read,
                by_index: O::BY_INDEX,
                lock_keys: *lock_keys_first,
            };
            let mut tx = self.begin(begin).await?;
            match operation.run(&mut tx).await {
                Ok(output) => return tx.commit().await.map(|()| output),
                Err(_) if tx.must_lock_keys_first() => *lock_keys_first = true,
                Err(error) => return Err(error),
            }
            tx.roll_back().await?;
        }
    }

    pub(super) fn arrivals(&self) -> watch::Receiver<()> {
        let arrivals = self.arrivals.subscribe();
        self.listener.get_or_init(|| {
            let mut listener = JoinSet::new();
            listener.spawn(listen::listen(self.target.clone(), self.arrivals.clone()));
            listener
        });
        arrivals
    }

    pub(super) fn injected_now(&self) -> Option<Micros> {
        self.clock.as_ref().map(|clock| time::from_system(clock()))
    }

    async fn begin(&self, begin: Begin) -> Result<PostgresTransaction> {
        loop {
            let client = self.pool.get().await.or_storage_error()?;
            let reused = deadpool_postgres::Object::metrics(&client).recycle_count > 0;
            match PostgresTransaction::begin(client, begin, self.injected_now()).await {
                // The server may have closed it while it lay in the pool. It has now left it.
                Err(error) if reused && error::is_disconnection(&error) => {}
                result => return result,
            }
        }
    }

    /// Returns the quoted name of the schema that holds the queue.
    async fn migrate(&self, create: bool) -> Result<String> {
        let mut tx = self.begin(Begin::default()).await?;
        // One character that the server cannot store would fail a worker's whole batch, for ever.
        let encoding = tx.execute("SHOW server_encoding").await?.unwrap_or_default();
        if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
            let message = format!("the database's encoding is {encoding}, and a queue needs UTF8");
            return Err(Error::new(ErrorKind::Storage, message));
        }
        // Workers that start together take turns, and all but the first find nothing to do.
        tx.execute(&format!("SELECT pg_advisory_xact_lock({LOCK_SPACE}, 0)")).await?;
        for migration in inspect(&mut tx).await?.missing(MIGRATIONS, create)? {
            tx.execute(migration).await?;
        }
        let sql =
            "SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'retry_jobs'::regclass";
        let schema = tx.execute(sql).await?.unwrap_or_default();
        tx.commit().await.map(|()| schema)
    }
}

/// sqlx takes only static SQL without a promise from the user. This keeps one copy for each schema.
fn intern(sql: String) -> &'static str {
    static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let sql = known.get(sql.as_str()).copied().unwrap_or_else(|| sql.leak());
    known.insert(sql);
    sql
}

async fn inspect(tx: &mut PostgresTransaction) -> Result<Found> {
    let none = Parameters::new(Dialect::Postgres);
    // Not `to_regclass`, whose cache may predate the lock that we waited for.
    let sql = "SELECT tablename::text FROM pg_tables
               WHERE tablename IN ('retry_format', 'retry_jobs')
                 AND schemaname = ANY(current_schemas(false))
               ORDER BY tablename LIMIT 1";
    match tx.query(sql, &none).await?.pop().map(|mut row| row.text()).as_deref() {
        None => Ok(Found::Nothing),
        Some("retry_format") => {
            let version = tx.query("SELECT max(version) FROM retry_format", &none).await?.pop();
            Ok(Found::Format(version.map_or(0, |mut row| row.int())))
        }
        Some(_) => Ok(Found::ForeignTable),
    }
}
