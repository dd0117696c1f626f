use std::ffi::OsStr;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::options::OnPush;
use crate::store::import::{CheckImport, Import, ImportedJob};
use crate::store::jobs::{Meta, NewJob, check_label};
use crate::store::limits::pauses::SetPaused;
use crate::store::operator::causes::{self, GroupByCause};
use crate::store::operator::list::List;
use crate::store::operator::stats::Count;
use crate::store::push::Push;
use crate::store::{Opened, Store};
use crate::wait::{self, Waiters};
use crate::{
    Change, Changed, ErrorGroup, Filter, ImportIds, IntoPush, Job, JobId, JobRecord, Json,
    KindStats, OpenOptions, PushStatement, Relaunch, bulk, failure, job_arguments,
};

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
/// let queue = Queue::temporary().await?;
/// queue.push(ShipJob::new(17)).await?;
/// Worker::new(&queue).register::<ShipJob>().drain().await?;
///
/// let dead = queue.list(Filter::all().state(State::Dead).tag("order:17")).await?;
/// assert_eq!(dead[0].failures[0].error, "order 17 has no address");
/// assert_eq!(queue.relaunch(dead[0].id).await?, 1);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Queue {
    shared: Arc<Shared>,
    actor: Option<Arc<str>>,
}

struct Shared {
    store: Store,
    name: String,
    max_json_bytes: usize,
    on_push: AssertUnwindSafe<Vec<OnPush>>,
    waiters: Arc<Waiters>,
    /// The last field, so that the store is closed before its files are deleted.
    _directory: Option<Directory>,
}

/// The directory of a temporary queue, which is deleted when this is dropped.
type Directory = Box<dyn Send + Sync + std::panic::RefUnwindSafe>;

impl Queue {
    /// Opens the queue in a SQLite file, or at a `postgres://` URL under feature `postgres`.
    ///
    /// A missing file and missing tables are created, and an older file is [upgraded](OpenOptions::upgrade).
    /// The tables' names start with `retry_`, and they can share a database with yours. A SQLite file is switched to WAL mode.
    ///
    /// # Errors
    /// If the location is malformed or unreachable, holds something else, or was written by a
    /// later version. Nothing is changed then.
    pub async fn open(location: impl AsRef<OsStr>) -> Result<Self, Error> {
        Self::options().open(location).await
    }

    /// Opens an empty queue for a test. Its files are deleted with its last handle.
    ///
    /// # Errors
    /// If there is no temporary directory to write in.
    #[cfg(feature = "sqlite")]
    pub async fn temporary() -> Result<Self, Error> {
        Self::options().temporary().await
    }

    /// Starts to open a queue with other settings.
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    async fn open_with(
        location: &OsStr,
        options: &OpenOptions,
        directory: Option<Directory>,
    ) -> Result<Self> {
        let Opened { store, name, .. } = Store::open(location, &options.store).await?;
        let (max_json_bytes, waiters) = (options.max_json_bytes, Arc::default());
        let on_push = AssertUnwindSafe(options.on_push.clone());
        let shared =
            Shared { store, name, max_json_bytes, on_push, waiters, _directory: directory };
        Ok(Self { shared: shared.into(), actor: None })
    }

    /// A handle to the same store, whose pushes, relaunches and cancels are recorded in each job's
    /// [`actions`](JobRecord::actions) under this name.
    #[must_use]
    pub fn acting_as(&self, name: impl AsRef<str>) -> Self {
        Self {
            shared: self.shared.clone(),
            actor: Some(failure::storable(name.as_ref(), 200).into()),
        }
    }

    /// Stores a job, which is due at once unless it is a [`Push`](crate::Push) that says otherwise. When this
    /// returns, the job is on disk.
    ///
    /// If a waiting job has the same kind and `unique` value, the push is a duplicate: that job
    /// absorbs it, and its id is returned. A running job does not absorb pushes.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`](crate::ErrorKind::InvalidJob) if the arguments are over [the limit](OpenOptions::max_json_bytes)
    /// or would not come back from JSON as they are, as a NaN or `Some(None)` would not, if the key or a tag is over 1 KiB or holds a NUL,
    /// or if the metadata is over 8 KiB.
    /// [`ErrorKind::Storage`](crate::ErrorKind::Storage) if the database fails, and the job is then not stored.
    /// After [`ErrorKind::OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown), or if this future is dropped, it may be.
    pub async fn push(&self, job: impl IntoPush) -> Result<JobId, Error> {
        let job = self.encode(job)?;
        Ok(self.store().run(Push(vec![job])).await?[0])
    }

    /// Stores a job that is due after `delay`, by the store's clock.
    ///
    /// # Errors
    /// Those of [`push`](Self::push).
    pub async fn push_after(&self, job: impl IntoPush, delay: Duration) -> Result<JobId, Error> {
        self.push(job.into_push().after(delay)).await
    }

    /// Stores all of the jobs in one transaction, or none, and returns their ids in order.
    ///
    /// # Errors
    /// Those of [`push`](Self::push).
    pub async fn push_all(
        &self,
        jobs: impl IntoIterator<Item = impl IntoPush>,
    ) -> Result<Vec<JobId>, Error> {
        let jobs = jobs.into_iter().map(|job| self.encode(job)).collect::<Result<_>>()?;
        self.store().run(Push(jobs)).await
    }

    /// Prepares a push to run inside your own transaction.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`](crate::ErrorKind::InvalidJob), as for [`push`](Self::push).
    pub fn push_statement(&self, job: impl IntoPush) -> Result<PushStatement, Error> {
        let job = self.encode(job)?;
        let (sql, now) = self.store().push_statement();
        Ok(PushStatement { sql, now, job })
    }

    /// The job with this id, if there is one, or the duplicate that it was merged into.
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
        let filter = filter.into();
        causes::prepare(self.store(), &filter).await?;
        self.store().run(List(filter)).await
    }

    /// Groups the jobs that match by kind and root cause, largest group first. Unless the filter names
    /// states, those are the jobs that are failing now: dead, retrying or postponed. Its limit is on the groups.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn errors(&self, filter: impl Into<Filter>) -> Result<Vec<ErrorGroup>, Error> {
        let filter = filter.into();
        causes::group_migrated(self.store()).await?;
        self.store().run(GroupByCause(filter)).await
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
    /// It notices within about 100 ms, and keeps waiting while the database is busy or restarting.
    /// All callers that wait on one `Queue` share one query. Wrap it in `tokio::time::timeout` to
    /// give up.
    ///
    /// A job should not wait for another: it occupies one of its worker's slots meanwhile, and the
    /// worker may have no other. Push a follow-up job instead.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`](crate::ErrorKind::NotFound) if there is no such job, or if it was deleted meanwhile.
    pub async fn wait(&self, id: JobId) -> Result<JobRecord, Error> {
        wait::wait(self.store(), &self.shared.waiters, self, id).await
    }

    /// Queues jobs again under their own ids, with their tries reset and their history kept.
    /// Returns how many.
    ///
    /// | The filter names | It relaunches |
    /// |---|---|
    /// | no id and no state | dead jobs |
    /// | ids, and no state | those that are dead, cancelled or retrying, or queued for a later time |
    /// | states | jobs in those states, `Succeeded` included |
    ///
    /// A job that is due or running is left as it is, so relaunching a job twice runs it once. A
    /// job is also skipped if an unfinished job has its unique value. [`apply`](Self::apply) has
    /// further options.
    ///
    /// This, [`cancel`](Self::cancel) and [`purge`](Self::purge) work in short batches, so that
    /// workers carry on meanwhile. Each job is changed at most once, and jobs pushed after the call
    /// began are left alone.
    ///
    /// # Errors
    /// If the database fails. The message says how many jobs had been changed by then.
    pub async fn relaunch(&self, filter: impl Into<Filter>) -> Result<u64, Error> {
        Ok(self.apply(Relaunch::new(), filter).await?.count)
    }

    /// Cancels the unfinished jobs that match, and returns how many.
    ///
    /// Unless the filter has ids or [`up_to`](Filter::up_to), that includes the [follow-ups](crate::JobHandle::then)
    /// which are pushed meanwhile, so that a chain ends.
    ///
    /// A running job stays `running` until its worker next renews the lease and drops it. A sync
    /// job runs to its end. Either is recorded as succeeded if it succeeds first. If its lease has
    /// lapsed, this waits half a lease for its worker to come back, and then ends the job itself.
    ///
    /// # Errors
    /// Those of [`relaunch`](Self::relaunch).
    pub async fn cancel(&self, filter: impl Into<Filter>) -> Result<u64, Error> {
        Ok(self.apply(Change::Cancel, filter).await?.count)
    }

    /// Deletes the finished jobs that match, and returns how many. Cancel a job to finish it.
    ///
    /// # Errors
    /// Those of [`relaunch`](Self::relaunch).
    pub async fn purge(&self, filter: impl Into<Filter>) -> Result<u64, Error> {
        Ok(self.apply(Change::Purge, filter).await?.count)
    }

    /// Relaunches with the options of a [`Relaunch`], cancels or purges, and says what that did.
    ///
    /// # Errors
    /// Those of [`relaunch`](Self::relaunch), and [`ErrorKind::InvalidJob`](crate::ErrorKind::InvalidJob) if
    /// an argument cannot be [set](Relaunch::set).
    pub async fn apply(
        &self,
        change: impl Into<Change>,
        filter: impl Into<Filter>,
    ) -> Result<Changed, Error> {
        bulk::apply(self.bulk_target(), &change.into(), &filter.into(), None, |_| false)
            .await
            .into_result()
    }

    /// As [`apply`](Self::apply), but touches only jobs that this [`preview`](Self::preview) counted, and that still
    /// match. Use it where someone has confirmed a number.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), retry_queue::Error> {
    /// use retry_queue::{Change, Queue, State};
    ///
    /// # let queue = Queue::temporary().await?;
    /// let preview = queue.preview(Change::Purge, State::Dead).await?;
    /// println!("Purge {} jobs?", preview.count);
    /// let purged = queue.apply_counted(Change::Purge, State::Dead, &preview).await?;
    /// println!("{} died meanwhile, and were left", purged.uncounted);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`apply`](Self::apply), and [`ErrorKind::InvalidJob`](crate::ErrorKind::InvalidJob) if `preview` is not from a preview.
    pub async fn apply_counted(
        &self,
        change: impl Into<Change>,
        filter: impl Into<Filter>,
        preview: &Changed,
    ) -> Result<Changed, Error> {
        let Some(counted) = &preview.counted else {
            return Err(Error::new(
                crate::ErrorKind::InvalidJob,
                "`apply_counted` needs the result of `preview`",
            ));
        };
        bulk::apply(self.bulk_target(), &change.into(), &filter.into(), Some(counted), |_| false)
            .await
            .into_result()
    }

    /// Says what [`apply`](Self::apply) would do, and changes nothing.
    ///
    /// # Errors
    /// Those of [`apply`](Self::apply).
    pub async fn preview(
        &self,
        change: impl Into<Change>,
        filter: impl Into<Filter>,
    ) -> Result<Changed, Error> {
        bulk::preview(self.bulk_target(), &change.into(), &filter.into()).await
    }

    /// Stops all workers from claiming jobs of this kind. Running jobs finish, and pushes go on. Returns
    /// false if it was paused already.
    ///
    /// # Errors
    /// If the database fails, or no job could have such a name.
    pub async fn pause(&self, kind: &str) -> Result<bool, Error> {
        check_label("name", kind).map_err(|error| error.context("cannot pause the kind"))?;
        self.store().run(SetPaused(kind.to_owned(), true)).await
    }

    /// Ends a [`pause`](Self::pause). Returns false if there was none.
    ///
    /// # Errors
    /// Those of [`pause`](Self::pause).
    pub async fn resume(&self, kind: &str) -> Result<bool, Error> {
        check_label("name", kind).map_err(|error| error.context("cannot resume the kind"))?;
        self.store().run(SetPaused(kind.to_owned(), false)).await
    }

    /// Stores records from another queue, with their states, schedules and history: all of them,
    /// or none. Returns their ids in order. A running job arrives due, its try not counted.
    ///
    /// # Errors
    /// [`ErrorKind::IdTaken`](crate::ErrorKind::IdTaken), [`ErrorKind::NotUnique`](crate::ErrorKind::NotUnique), or those of [`push`](Self::push).
    pub async fn import(
        &self,
        records: impl IntoIterator<Item = JobRecord>,
        ids: ImportIds,
    ) -> Result<Vec<JobId>, Error> {
        self.store().run(self.prepare_import(records, ids)?).await
    }

    /// Checks that [`import`](Self::import) would succeed, and stores nothing.
    ///
    /// # Errors
    /// Those of [`import`](Self::import).
    pub async fn preview_import(
        &self,
        records: impl IntoIterator<Item = JobRecord>,
        ids: ImportIds,
    ) -> Result<(), Error> {
        self.store().run(CheckImport(self.prepare_import(records, ids)?)).await
    }

    pub(crate) fn prepare_import(
        &self,
        records: impl IntoIterator<Item = JobRecord>,
        ids: ImportIds,
    ) -> Result<Import> {
        let convert = |record: JobRecord| {
            let id = record.id;
            let job = record.args.check_size(self.max_json_bytes());
            let job = job.and_then(|()| record.args.check_depth());
            let job = job.and_then(|()| record.checkpoint.iter().try_for_each(Json::check_depth));
            let job = job.and_then(|()| ImportedJob::new(record));
            job.map_err(|error| error.context(format_args!("job {id}")))
        };
        let jobs = records.into_iter().map(convert).collect::<Result<_>>()?;
        Ok(Import { jobs, ids, paused: Vec::new(), schedules: Vec::new() })
    }

    pub(crate) fn store(&self) -> &Store {
        &self.shared.store
    }

    pub(crate) fn actor(&self) -> Option<&str> {
        self.actor.as_deref()
    }

    pub(crate) fn bulk_target(&self) -> bulk::Target<'_> {
        bulk::Target {
            store: self.store(),
            actor: self.actor(),
            max_json_bytes: self.max_json_bytes(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.shared.name
    }

    pub(crate) fn max_json_bytes(&self) -> usize {
        self.shared.max_json_bytes
    }

    pub(crate) fn encode<J: Job>(&self, push: impl IntoPush<Job = J>) -> Result<NewJob> {
        let crate::Push { job, due, priority, meta: own_meta, replaces } = push.into_push();
        let mut meta = Meta::new();
        self.shared.on_push.iter().for_each(|add| add(&mut meta));
        meta.extend(own_meta);
        let encode = || {
            let args = job_arguments::encode(&job, self.max_json_bytes())?;
            let mut job = NewJob::new(J::NAME.to_owned(), args.0, job.__labels())?;
            (job.due, job.priority) = (due, priority.unwrap_or(job.priority));
            job.decoder = Some(job_arguments::decodes::<J>);
            let job = job.pushed_by(self.actor()).with_secrets(J::__SECRETS);
            job.ordered(J::__ORDERED)?.replacing(replaces)?.with_meta(&meta)
        };
        encode().map_err(|error: Error| error.context(format_args!("cannot push `{}`", J::NAME)))
    }
}

impl OpenOptions {
    /// Opens the queue, as [`Queue::open`] does.
    ///
    /// # Errors
    /// Those of [`Queue::open`].
    pub async fn open(self, location: impl AsRef<OsStr>) -> Result<Queue, Error> {
        Queue::open_with(location.as_ref(), &self, None).await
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
        Queue::open_with(path.as_os_str(), &self.create(true), Some(Box::new(directory))).await
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue").field(&self.shared.name).finish()
    }
}
