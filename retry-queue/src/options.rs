use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use crate::store::format::Migration;
use crate::store::jobs::Meta;
use crate::time::Clock;
use crate::{Error, Queue};

/// Settings for opening a [`Queue`], from [`Queue::options`].
///
/// ```no_run
/// # async fn example() -> Result<(), retry_queue::Error> {
/// let queue = retry_queue::Queue::options().create(false).open("jobs.db").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct OpenOptions {
    pub(crate) create: bool,
    pub(crate) upgrade: Option<bool>,
    pub(crate) migration: Migration,
    pub(crate) max_json_bytes: usize,
    pub(crate) max_connections: usize,
    pub(crate) clock: Option<Clock>,
    pub(crate) on_push: Vec<OnPush>,
}

pub(crate) type OnPush = Arc<dyn Fn(&mut Meta) + Send + Sync>;

impl OpenOptions {
    pub(crate) fn new() -> Self {
        Self {
            create: true,
            upgrade: None,
            migration: Migration::default(),
            max_json_bytes: 1 << 20,
            max_connections: 8,
            clock: None,
            on_push: Vec::new(),
        }
    }

    /// Whether to create the file and the tables if they are missing. On by default.
    pub fn create(mut self, create: bool) -> Self {
        self.create = create;
        self
    }

    /// Whether to bring a store of an older format up to date, which locks older programs out of it. By
    /// default a SQLite file is upgraded, and a PostgreSQL database is not.
    ///
    /// A store that is not upgraded gives [`ErrorKind::NeedsUpgrade`](crate::ErrorKind::NeedsUpgrade), and
    /// so does one in which an older worker holds a lease.
    pub fn upgrade(mut self, upgrade: bool) -> Self {
        self.upgrade = Some(upgrade);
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

    /// The size of the PostgreSQL connection pool: 8 by default, and at least 2. Beside them, a queue
    /// that has had a worker holds one to listen for pushes, and each worker up to five. SQLite ignores this.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.max_connections = connections.max(2);
        self
    }

    /// Replaces the store's clock, so that a test can pass a week in an instant.
    ///
    /// The clock decides what is due and which leases have lapsed. Moving it takes no job from a
    /// live worker.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.clock = Some(Arc::new(now));
        self
    }

    /// Adds [metadata](crate::JobRecord::meta) to every job that is pushed through this queue, such as the id of
    /// the current trace. Several hooks run in turn.
    ///
    /// `add` runs in the caller of the push, and so inside a job for its follow-ups. For a schedule it runs once,
    /// when that is given to its worker.
    pub fn on_push(
        mut self,
        add: impl Fn(&mut BTreeMap<String, String>) + Send + Sync + 'static,
    ) -> Self {
        self.on_push.push(Arc::new(add));
        self
    }

    /// Opens the queue, as [`Queue::open`] does.
    ///
    /// # Errors
    /// Those of [`Queue::open`].
    pub async fn open(self, location: impl AsRef<OsStr>) -> Result<Queue, Error> {
        Queue::open_keeping(location.as_ref(), &self, None).await
    }

    /// Opens an empty queue for a test, as [`Queue::temporary`] does.
    ///
    /// # Errors
    /// Those of [`Queue::temporary`].
    #[cfg(feature = "sqlite")]
    pub async fn temporary(self) -> Result<Queue, Error> {
        let directory = tempfile::tempdir().map_err(|error| {
            Error::new(
                crate::ErrorKind::Storage,
                format!("cannot make a temporary directory: {error}"),
            )
            .caused_by(error)
        })?;
        let path = directory.path().join("jobs.db");
        Queue::open_keeping(path.as_os_str(), &self.create(true), Some(Box::new(directory))).await
    }
}

impl fmt::Debug for OpenOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenOptions")
            .field("create", &self.create)
            .field("upgrade", &self.upgrade)
            .field("max_json_bytes", &self.max_json_bytes)
            .field("max_connections", &self.max_connections)
            .finish_non_exhaustive()
    }
}
