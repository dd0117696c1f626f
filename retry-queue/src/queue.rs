use std::ffi::OsStr;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::bulk::{self, Action};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::store::insert::{Insert, NewJob, When};
use crate::store::list::{Count, List};
use crate::waiting::{self, Waiters};
use crate::{Filter, Job, JobId, JobRecord, Json, KindStats, OpenOptions, PushStatement};

/// A handle to a store of jobs. Clones are cheap and share their connections.
///
/// ```
/// use retry_queue::{Filter, Queue, State, Worker, job};
///
/// #[job(tries = 1, tags = [format!("order:{order}")])]
/// async fn ship(order: u64) -> Result<(), String> {
///     Err(format!("order {order} has no address"))
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), retry_queue::Error> {
/// # let directory = tempfile::tempdir().unwrap();
/// # let path = directory.path().join("jobs.db");
/// let queue = Queue::open(path).await?;
/// queue.push(ShipJob::new(17)).await?;
/// Worker::new(&queue).register::<ShipJob>().drain().await?;
///
/// let dead = queue.list(Filter::all().state(State::Dead).tag("order:17")).await?;
/// assert_eq!(dead[0].failures[0].error, "order 17 has no address");
/// assert_eq!(queue.relaunch(dead[0].id).await?, 1);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    store: Store,
    name: String,
    max_json_bytes: usize,
    waiters: Waiters,
}

/// What [`Queue::import`] does with the records' ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImportIds {
    /// Keeps them, and refuses the import if one is in use. No job can arrive twice.
    Keep,
    /// Gives each job a new one.
    New,
}

impl Queue {
    /// Opens the queue in a SQLite file, or at a `postgres://` URL under feature `postgres`.
    ///
    /// A missing file and missing tables are created, and older tables are upgraded. The tables' names start with `retry_`, and
    /// they can share a database with yours. A SQLite file is switched to WAL mode.
    ///
    /// # Errors
    /// If the location is malformed or unreachable, holds something else, or was written by a
    /// later version. Nothing is changed then.
    pub async fn open(location: impl AsRef<OsStr>) -> Result<Self, Error> {
        Self::options().open(location).await
    }

    /// Starts to open a queue with other settings.
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    pub(crate) async fn open_with(location: &OsStr, options: &OpenOptions) -> Result<Self> {
        let (store, name) = Store::open(location, options).await?;
        Ok(Self(Arc::new(Shared {
            store,
            name,
            max_json_bytes: options.max_json_bytes,
            waiters: Waiters::default(),
        })))
    }

    /// Stores a job that is due at once. When this returns, the job is on disk.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`](crate::ErrorKind::InvalidJob) if the arguments are over [the limit](OpenOptions::max_json_bytes)
    /// or hold a NaN or an infinity, or if the key or a tag is over 1 KiB or holds a NUL.
    /// [`ErrorKind::Storage`](crate::ErrorKind::Storage) if the database fails. If the connection was lost during the commit,
    /// or this future is dropped, the job may have been stored all the same.
    pub async fn push(&self, job: impl Job) -> Result<JobId, Error> {
        self.push_after(job, Duration::ZERO).await
    }

    /// Stores a job that is due after `delay`, by the store's clock.
    ///
    /// # Errors
    /// Those of [`push`](Self::push).
    pub async fn push_after(&self, job: impl Job, delay: Duration) -> Result<JobId, Error> {
        let mut job = self.encode(job)?;
        job.state_time = When::After(delay);
        Ok(self.insert(vec![job]).await?[0])
    }

    /// Stores all of the jobs in one transaction, or none, and returns their ids in order.
    ///
    /// # Errors
    /// Those of [`push`](Self::push).
    pub async fn push_all(
        &self,
        jobs: impl IntoIterator<Item = impl Job>,
    ) -> Result<Vec<JobId>, Error> {
        let jobs = jobs.into_iter().map(|job| self.encode(job)).collect::<Result<_>>()?;
        self.insert(jobs).await
    }

    /// Prepares a push to run inside your own transaction.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`](crate::ErrorKind::InvalidJob), as for [`push`](Self::push).
    pub fn push_statement(&self, job: impl Job) -> Result<PushStatement, Error> {
        let (sql, now) = self.store().push_statement()?;
        Ok(PushStatement { sql, now, job: self.encode(job)? })
    }

    /// The job with this id, if there is one.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn get(&self, id: JobId) -> Result<Option<JobRecord>, Error> {
        Ok(self.list(id).await?.pop())
    }

    /// The jobs that match. Page through many with [`Filter::limit`] and [`Filter::after`].
    ///
    /// # Errors
    /// If the database fails.
    pub async fn list(&self, filter: impl Into<Filter>) -> Result<Vec<JobRecord>, Error> {
        self.store().run(List(filter.into())).await
    }

    /// How many jobs are in each state, by kind in alphabetical order. It counts every row.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn stats(&self) -> Result<Vec<KindStats>, Error> {
        self.store().run(Count).await
    }

    /// Waits until the job has succeeded, died or been cancelled, in whichever process.
    ///
    /// It notices within about 100 ms, and outlasts a database that is busy or restarting. All who wait
    /// on one `Queue` share one query. Wrap it in `tokio::time::timeout` to give up.
    ///
    /// A job should not wait for another: it keeps its place meanwhile, and its worker may have no
    /// other. Push a follow-up job instead.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`](crate::ErrorKind::NotFound) if there is no such job, or if it was deleted meanwhile.
    pub async fn wait(&self, id: JobId) -> Result<JobRecord, Error> {
        waiting::wait(self, id).await
    }

    /// Queues jobs again under their own ids, with their tries reset and their history kept.
    /// Returns how many.
    ///
    /// | The filter names | It relaunches |
    /// |---|---|
    /// | no id and no state | dead jobs |
    /// | ids, and no state | those that are dead, cancelled or retrying |
    /// | states | jobs in those states, `Succeeded` included |
    ///
    /// A queued or running job is never touched, so to relaunch a job twice runs it once.
    ///
    /// This, [`cancel`](Self::cancel) and [`purge`](Self::purge) go in short batches, so that workers
    /// carry on meanwhile. Each job is touched once, and those pushed after the start not at all.
    ///
    /// # Errors
    /// If the database fails. The message says how many jobs had been changed by then.
    pub async fn relaunch(&self, filter: impl Into<Filter>) -> Result<u64, Error> {
        self.change(Action::Relaunch, filter.into()).await
    }

    /// Cancels the unfinished jobs that match, and returns how many.
    ///
    /// A running job stays `running` until its worker next renews the lease and drops it. A sync
    /// job runs to its end. Either is recorded as succeeded if it succeeds first. If its lease has
    /// lapsed, this waits half a lease for its worker to come back, and then ends the job itself.
    ///
    /// # Errors
    /// Those of [`relaunch`](Self::relaunch).
    pub async fn cancel(&self, filter: impl Into<Filter>) -> Result<u64, Error> {
        self.change(Action::Cancel, filter.into()).await
    }

    /// Deletes the finished jobs that match, and returns how many. Cancel a job to finish it.
    ///
    /// # Errors
    /// Those of [`relaunch`](Self::relaunch).
    pub async fn purge(&self, filter: impl Into<Filter>) -> Result<u64, Error> {
        self.change(Action::Purge, filter.into()).await
    }

    /// Stores records from another queue, with their states, schedules and history: all of them,
    /// or none. Returns their ids in order. A running job arrives due, its try not counted.
    ///
    /// # Errors
    /// [`ErrorKind::IdTaken`](crate::ErrorKind::IdTaken), or those of [`push`](Self::push).
    pub async fn import(
        &self,
        records: impl IntoIterator<Item = JobRecord>,
        ids: ImportIds,
    ) -> Result<Vec<JobId>, Error> {
        let convert = |record: JobRecord| {
            let id = record.id;
            let job = record.args.check_size(self.max_json_bytes());
            let job = job.and_then(|()| NewJob::imported(record));
            let mut job = job.map_err(|error| error.context(format_args!("job {id}")))?;
            job.id = job.id.filter(|_| ids == ImportIds::Keep);
            Ok(job)
        };
        let jobs = records.into_iter().map(convert).collect::<Result<_>>()?;
        self.insert(jobs).await
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn waiters(&self) -> &Waiters {
        &self.0.waiters
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn max_json_bytes(&self) -> usize {
        self.0.max_json_bytes
    }

    fn encode<J: Job>(&self, job: J) -> Result<NewJob> {
        let encode = || {
            let args = Json::encode(&job)?;
            args.check_size(self.max_json_bytes())?;
            let labels = job.__labels();
            NewJob::new(J::NAME.to_owned(), args.0, labels.key, &labels.tags)
        };
        encode().map_err(|error| error.context(format_args!("cannot push `{}`", J::NAME)))
    }

    async fn insert(&self, jobs: Vec<NewJob>) -> Result<Vec<JobId>> {
        self.store().run(Insert(jobs)).await
    }

    async fn change(&self, action: Action, filter: Filter) -> Result<u64> {
        bulk::change(self, action, filter, || false).await.map(|(count, _)| count)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue").field(&self.0.name).finish()
    }
}
