use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use crate::store::StoreOptions;
use crate::store::jobs::Meta;

/// Settings for opening a [`Queue`](crate::Queue), from [`Queue::options`](crate::Queue::options).
///
/// ```no_run
/// # async fn example() -> Result<(), retry_queue::Error> {
/// let queue = retry_queue::Queue::options().create(false).open("jobs.db").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct OpenOptions {
    pub(crate) store: StoreOptions,
    pub(crate) max_json_bytes: usize,
    pub(crate) on_push: Vec<OnPush>,
}

pub(crate) type OnPush = Arc<dyn Fn(&mut Meta) + Send + Sync>;

impl OpenOptions {
    pub(crate) fn new() -> Self {
        Self { store: StoreOptions::default(), max_json_bytes: 1 << 20, on_push: Vec::new() }
    }

    /// Whether to create the file and the tables if they are missing. On by default.
    pub fn create(mut self, create: bool) -> Self {
        self.store.create = create;
        self
    }

    /// Whether to bring a store of an older format up to date, which locks older programs out of it. By
    /// default a SQLite file is upgraded, and a PostgreSQL database is not.
    ///
    /// A store that is not upgraded gives [`ErrorKind::NeedsUpgrade`](crate::ErrorKind::NeedsUpgrade), and
    /// so does one in which an older worker holds a lease.
    pub fn upgrade(mut self, upgrade: bool) -> Self {
        self.store.upgrade = Some(upgrade);
        self
    }

    /// The most JSON that a job's arguments, or its result, may take. 1 MiB by default.
    ///
    /// Larger arguments are refused at the push. A job with a larger result still succeeds, with
    /// the result `null` and a note among its failures.
    pub fn max_json_bytes(mut self, bytes: usize) -> Self {
        self.max_json_bytes = bytes;
        self
    }

    /// The size of the PostgreSQL connection pool: 8 by default, and at least 2. Outside the pool,
    /// a queue that has had a worker holds one connection to listen for pushes, and each worker
    /// holds up to five. SQLite ignores this.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.store.max_connections = connections.max(2);
        self
    }

    /// Replaces the store's clock, so that a test can pass a week in an instant.
    ///
    /// The clock decides what is due and which leases have lapsed. Moving it takes no job from a
    /// live worker.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.store.clock = Some(Arc::new(now));
        self
    }

    /// Adds [metadata](crate::JobRecord::meta) to every job that is pushed through this queue, such as the id of
    /// the current trace. Several hooks run in turn.
    ///
    /// `add` runs in the code that pushes, so for a follow-up it runs inside the job that calls
    /// `then`. For a schedule it runs once, when the schedule is added to its worker.
    pub fn on_push(
        mut self,
        add: impl Fn(&mut BTreeMap<String, String>) + Send + Sync + 'static,
    ) -> Self {
        self.on_push.push(Arc::new(add));
        self
    }
}

impl fmt::Debug for OpenOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenOptions")
            .field("create", &self.store.create)
            .field("upgrade", &self.store.upgrade)
            .field("max_json_bytes", &self.max_json_bytes)
            .field("max_connections", &self.store.max_connections)
            .finish_non_exhaustive()
    }
}
