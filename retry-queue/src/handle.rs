use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use retry_core::retry;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind, Result};
use crate::secrets::Secrets;
use crate::store::Store;
use crate::store::jobs::NewJob;
use crate::store::jobs::checkpoint::SaveCheckpoint;
use crate::store::leases::Claim;
use crate::{IntoPush, JobId, Json, Postponement, Queue, failure};

const MAX_LOG_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 500;
const MAX_FOLLOW_UPS: usize = 1000;

/// Gives a running job access to its own record and queue, from `#[job(handle = name)]`. Clones
/// share one state.
///
/// ```
/// # async fn write_page(_: u64, _: u32) -> anyhow::Result<bool> { Ok(false) }
/// #[retry_queue::job(handle = job)]
/// async fn export(report: u64) -> anyhow::Result<()> {
///     let mut page: u32 = job.checkpoint()?.unwrap_or(0);
///     while write_page(report, page).await? {
///         page += 1;
///         job.save(&page).await?;
///     }
///     Ok(())
/// }
/// ```
///
/// When the function is called directly, there is no id and no queue, and a checkpoint lasts for the call.
#[derive(Clone)]
pub struct JobHandle(Arc<Shared>);

#[derive(Default)]
struct Shared {
    stored: Option<(Queue, Arc<Claim>)>,
    checkpoint: Mutex<Option<Json>>,
    log: Mutex<VecDeque<String>>,
    secrets: Secrets,
    follow_ups: Mutex<FollowUps>,
    was_told_to_stop: AtomicBool,
}

#[derive(Default)]
struct FollowUps {
    jobs: Vec<NewJob>,
    has_ended: bool,
}

impl JobHandle {
    pub(crate) fn detached() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn new(queue: Queue, claim: Arc<Claim>, secrets: Secrets) -> Self {
        let checkpoint = claim.checkpoint.clone().map(Json).into();
        Self(Arc::new(Shared {
            stored: Some((queue, claim)),
            checkpoint,
            secrets,
            ..Shared::default()
        }))
    }

    /// The job's id.
    #[must_use]
    pub fn id(&self) -> Option<JobId> {
        self.claim().map(|claim| claim.id)
    }

    /// The queue that the job came from. A job pushed directly to it is kept even if this try
    /// fails. To push only on success, use [`then`](Self::then).
    #[must_use]
    pub fn queue(&self) -> Option<&Queue> {
        self.0.stored.as_ref().map(|(queue, _)| queue)
    }

    /// The job's [metadata](crate::JobRecord::meta).
    #[must_use]
    pub fn meta(&self) -> &BTreeMap<String, String> {
        const NONE: &BTreeMap<String, String> = &BTreeMap::new();
        self.claim().map_or(NONE, |claim| &claim.meta)
    }

    /// Pushes `job` in the transaction that records this try's success, so that a crash can neither
    /// lose the follow-up nor push it twice.
    ///
    /// ```
    /// use retry_queue::{Push, job};
    /// use std::time::Duration;
    ///
    /// #[job(handle = job)]
    /// async fn poll(feed: String) -> anyhow::Result<()> {
    ///     println!("reading {feed}");
    ///     job.then(Push::new(PollJob::new(feed)).after(Duration::from_secs(600)))?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// A failure of this try, or a cancel, drops the push. Under a `#[retry]` on the job's function, so does the
    /// failure of the attempt that made it. In a direct call this does nothing.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`] as for [`Queue::push`], or past 1,000 jobs in one try.
    /// [`ErrorKind::ClaimEnded`] if the try is over.
    pub fn then(&self, job: impl IntoPush) -> Result<(), Error> {
        let Some(queue) = self.queue() else { return Ok(()) };
        let mut job = queue.encode(job)?;
        job.follows = self.id();
        let mut follow_ups = lock(&self.0.follow_ups);
        let (kind, problem) = if follow_ups.has_ended {
            (ErrorKind::ClaimEnded, "this try is over")
        } else if follow_ups.jobs.len() == MAX_FOLLOW_UPS {
            (ErrorKind::InvalidJob, "a try may have 1,000 follow-ups; use `Queue::push_all`")
        } else {
            follow_ups.jobs.push(job);
            return Ok(());
        };
        Err(Error::new(kind, format!("cannot follow up with `{}`: {problem}", job.kind)))
    }

    /// Drops the follow-ups of a failed attempt. The `#[retry]` on the job's function calls this.
    #[doc(hidden)]
    pub fn __attempt_failed(&self) {
        lock(&self.0.follow_ups).jobs.clear();
    }

    /// How often the job has been postponed, and why it last was.
    #[must_use]
    pub fn postponement(&self) -> Option<&Postponement> {
        self.claim()?.progress.as_ref()?.postponement.as_deref()
    }

    /// The checkpoint that was saved last, in this try or an earlier one.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`] if it does not fit `T`. It stays stored until the job is relaunched with
    /// [`restart`](crate::Relaunch::restart).
    pub fn checkpoint<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let saved = lock(&self.0.checkpoint).clone();
        // The error gets no source, so that this message is the root cause that operators see.
        let explain = |error: Error| {
            let error = self.0.secrets.mask(error.to_string());
            let advice = "to drop it, relaunch the job with `--restart`";
            Error::new(
                ErrorKind::InvalidJob,
                format!("the checkpoint does not decode: {error}; {advice}"),
            )
        };
        saved.map(|json| json.decode()).transpose().map_err(explain)
    }

    /// Saves a checkpoint, which is on disk when this returns. While the store is busy or
    /// restarting, the save is retried.
    ///
    /// A checkpoint survives retries, crashes, exports and a relaunch. A success drops it, and so does saving `None`.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`] as for [arguments](Queue::push), [`ErrorKind::ClaimEnded`] if this try no
    /// longer has the job, or the database's.
    pub fn save<T: Serialize + ?Sized>(
        &self,
        value: &T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        let (this, json) = (self.clone(), Json::encode_checkpoint(&value));
        async move { this.save_to(this.queue().map(Queue::store), json).await }
    }

    /// As [`save`](Self::save), for a sync job.
    ///
    /// # Errors
    /// Those of [`save`](Self::save).
    ///
    /// # Panics
    /// In an async job.
    pub fn save_blocking<T: Serialize + ?Sized>(&self, value: &T) -> Result<(), Error> {
        let json = Json::encode_checkpoint(&value);
        let Some(store) = self.queue().map(Queue::store) else {
            *lock(&self.0.checkpoint) = Some(json?).filter(|json| *json != Json::default());
            return Ok(());
        };
        if let (Ok(runtime), false) = (tokio::runtime::Handle::try_current(), self.should_stop()) {
            return runtime.block_on(self.save_to(Some(store), json));
        }
        // The worker's runtime may be shutting down, which closes the pool's connections. So use a
        // runtime and a connection of our own.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime
            .map_err(|error| Error::new(ErrorKind::Storage, error.to_string()).caused_by(error))?;
        runtime.block_on(self.save_to(Some(&store.with_own_connections(1)), json))
    }

    /// Adds a line to this try's log. The last 20 lines are kept, of up to 500 bytes each. A crash
    /// loses them.
    pub fn log(&self, text: impl fmt::Display) {
        let line = failure::storable(&self.0.secrets.mask(text.to_string()), MAX_LINE_BYTES);
        let mut log = lock(&self.0.log);
        if log.len() == MAX_LOG_LINES {
            log.pop_front();
        }
        log.push_back(line);
    }

    /// Whether an async job would have been dropped by now: it was cancelled, its worker's grace period is
    /// over, or its lease could not be kept.
    ///
    /// A sync job should then return any error, which costs it no try.
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        let should_stop = self.should_stop();
        self.0.was_told_to_stop.fetch_or(should_stop, Relaxed);
        should_stop
    }

    pub(crate) fn was_told_to_stop(&self) -> bool {
        self.0.was_told_to_stop.load(Relaxed)
    }

    pub(crate) fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut *lock(&self.0.log)).into()
    }

    pub(crate) fn take_follow_ups(&self) -> Vec<NewJob> {
        let ended = FollowUps { has_ended: true, ..FollowUps::default() };
        std::mem::replace(&mut *lock(&self.0.follow_ups), ended).jobs
    }

    fn claim(&self) -> Option<&Claim> {
        self.0.stored.as_ref().map(|(_, claim)| &**claim)
    }

    fn should_stop(&self) -> bool {
        self.claim().is_some_and(|claim| claim.should_stop.load(Relaxed))
    }

    async fn save_to(&self, store: Option<&Store>, json: Result<Json>) -> Result<()> {
        let save = async {
            let json = json?;
            if let (Some(store), Some((queue, claim))) = (store, &self.0.stored) {
                json.check_size(queue.max_json_bytes())?;
                let save = SaveCheckpoint {
                    id: claim.id,
                    version: claim.version,
                    json: json.clone().into_stored(),
                };
                if !self.write(store, &Arc::new(save)).await? {
                    return Err(Error::new(
                        ErrorKind::ClaimEnded,
                        "this try no longer has the job",
                    ));
                }
            }
            *lock(&self.0.checkpoint) = json.into_stored().map(Json);
            Ok(())
        };
        save.await.map_err(|error| error.context("cannot save the checkpoint"))
    }

    /// Retries while the store is down, because an outage should not fail the job.
    #[retry(tries = forever, backoff = "exp(50ms, max = 2s, jitter = equal)", on = [Transient], when = |_| !self.is_cancelled())]
    async fn write(&self, store: &Store, save: &Arc<SaveCheckpoint>) -> Result<bool> {
        store.run_within(save.clone(), None).await
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for JobHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobHandle").field("id", &self.id()).finish_non_exhaustive()
    }
}
