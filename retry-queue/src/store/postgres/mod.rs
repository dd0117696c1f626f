//! The PostgreSQL store. It keeps no state in a session, not even prepared statements, so that it
//! works through a pooler in transaction mode.

mod commit;
mod connect;
mod error;
mod key_locks;
mod listen;
mod migrate;
mod old_location;
mod parameters;
mod target;
mod tls;
mod transaction;
mod url;
mod values;

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use deadpool::Runtime;
use deadpool::managed::{Object, Pool, Timeouts};
use retry_core::{Class, Classify, retry};
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::connect::Connector;
use self::error::OrStorageError;
use self::key_locks::AdvisoryLocks;
pub(super) use self::old_location::check_has_not_moved;
pub(super) use self::target::Target;
use self::transaction::{Begin, PostgresTransaction};
use super::format::Outcome;
use super::sql::section;
use super::{Access, Operation, StoreOptions, TimeLimits, Traits};
use crate::error::{Error, Result};
use crate::time::{self, Clock, Micros};

pub(super) const TRAITS: Traits =
    Traits { poll_interval: Duration::from_secs(1), has_one_writer: false };

/// The first half of our advisory locks' keys: "rtry" in ASCII.
const LOCK_SPACE: i32 = 0x7274_7279;

const POOL_WAIT: Duration = Duration::from_secs(30);
/// A pooled connection that takes longer than this to begin a transaction is assumed to have died
/// while idle.
const STALE_AFTER: Duration = Duration::from_secs(2);

/// A statement of `session.sql`, which only PostgreSQL has.
const fn session_sql(name: &str) -> &'static str {
    section(include_str!("session.sql"), name).expect("session.sql has the statement")
}

pub(crate) struct Postgres {
    pool: Pool<Connector>,
    clock: Option<Clock>,
    /// The statement names the schema, as the user's connection may search another one first.
    push_statement: &'static str,
    arrivals: watch::Sender<()>,
    /// Started for the first worker, and stopped on drop.
    listener: OnceLock<JoinSet<()>>,
}

impl Postgres {
    pub(super) async fn open(target: Target, options: &StoreOptions) -> Result<(Self, Outcome)> {
        let store =
            Self::new(Connector::new(target), options.max_connections, options.clock.clone());
        let (schema, outcome) = migrate::migrate(&store, options).await?;
        let push_statement = intern(format!(include_str!("push-statement.sql"), schema = schema));
        Ok((Self { push_statement, ..store }, outcome))
    }

    fn new(connector: Connector, connections: usize, clock: Option<Clock>) -> Self {
        let pool = Pool::builder(connector).max_size(connections).runtime(Runtime::Tokio1).build();
        Self {
            pool: pool.expect("the pool has a runtime"),
            clock,
            push_statement: "",
            arrivals: watch::Sender::new(()),
            listener: OnceLock::new(),
        }
    }

    /// The same store with a new pool. The pool connects when it is first used, on the runtime that
    /// uses it.
    pub(super) fn with_own_pool(&self, connections: usize) -> Self {
        Self::new(self.pool.manager().clone(), connections, self.clock.clone())
    }

    pub(super) async fn run<O: Operation>(
        &self,
        operation: &O,
        limits: Option<TimeLimits>,
    ) -> Result<O::Output> {
        let begin = Begin::new(O::ACCESS, operation.plan(), limits);
        self.run_until_uncontended(operation, begin)
            .await
            .inspect_err(|error| self.clear_pool_if_disconnected(error))
    }

    /// A transaction that lost a conflict was rolled back, so it is safe to repeat.
    #[retry(tries = 5, backoff = "exp(5ms, jitter = full)", on = [Contention])]
    async fn run_until_uncontended<O: Operation>(
        &self,
        operation: &O,
        begin: Begin,
    ) -> Result<O::Output> {
        let mut locks = AdvisoryLocks::NONE;
        loop {
            let mut tx = self.begin(begin).await?;
            tx.wait_for(locks.clone()).await?;
            match operation.run(&mut tx).await {
                Ok(output) if O::ACCESS == Access::ConfirmedWrite => {
                    return commit::confirmed(self, tx).await.map(|()| output);
                }
                Ok(output) => return tx.commit("").await.map(|()| output),
                Err(error) => {
                    let missed = tx.missed_locks().ok_or(error)?;
                    // Each run may need different keys, so after a second conflict, take the global
                    // lock.
                    locks = if locks == AdvisoryLocks::NONE { missed } else { AdvisoryLocks::All };
                }
            }
            tx.roll_back().await?;
        }
    }

    async fn begin(&self, begin: Begin) -> Result<PostgresTransaction> {
        let timeouts =
            Timeouts { wait: Some(POOL_WAIT), create: begin.connect_limit, recycle: None };
        let search_path = self.pool.manager().target().search_path.as_deref();
        loop {
            let connection = self.pool.timeout_get(&timeouts).await.or_storage_error()?;
            let is_reused = Object::metrics(&connection).recycle_count > 0;
            let limit = if is_reused { STALE_AFTER } else { POOL_WAIT };
            let limit = begin.connect_limit.map_or(limit, |given| given.min(limit));
            let clock = self.clock.clone();
            match PostgresTransaction::begin(connection, begin, limit, search_path, clock).await {
                // The operation has not started and the dead connection has left the pool, so try
                // another.
                Err(error) if is_reused && is_connection_failure(&error) => {
                    self.clear_pool_if_disconnected(&error);
                }
                result => return result,
            }
        }
    }

    /// After a connection failure, closes the idle connections too. They lead to the same server,
    /// and would each fail in turn.
    fn clear_pool_if_disconnected(&self, error: &Error) {
        if is_connection_failure(error) {
            self.pool.retain(|_, _| false);
        }
    }

    pub(super) fn arrivals(&self) -> watch::Receiver<()> {
        let arrivals = self.arrivals.subscribe();
        self.listener.get_or_init(|| {
            let mut listener = JoinSet::new();
            listener.spawn(listen::listen(self.pool.manager().clone(), self.arrivals.clone()));
            listener
        });
        arrivals
    }

    pub(super) fn push_statement(&self) -> &'static str {
        self.push_statement
    }

    pub(super) fn injected_now(&self) -> Option<Micros> {
        self.clock.as_ref().map(|clock| time::from_system(clock()))
    }
}

/// `Unavailable` includes a primary that has been demoted.
fn is_connection_failure(error: &Error) -> bool {
    let classes = [Class::Disconnected, Class::Timeout, Class::Unavailable];
    classes.into_iter().any(|class| error.classes().contains(class))
}

/// Leaks one copy of the statement for each schema, because sqlx accepts only `'static` SQL unless
/// the user asserts that it is safe.
fn intern(sql: String) -> &'static str {
    static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let sql = known.get(sql.as_str()).copied().unwrap_or_else(|| sql.leak());
    known.insert(sql);
    sql
}
