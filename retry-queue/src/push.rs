use std::time::{Duration, SystemTime};

use crate::store::jobs::{Meta, When};
use crate::{Job, time};

/// A job, with the time, priority or metadata of this one push. Every method that takes a job also
/// takes a `Push`.
///
/// ```
/// use retry_queue::{Push, Queue, job};
/// use std::time::Duration;
///
/// #[job(unique = order)]
/// async fn remind(order: u64, text: String) { println!("{order}: {text}") }
///
/// # #[tokio::main] async fn main() -> Result<(), retry_queue::Error> {
/// # let queue = Queue::temporary().await?;
/// let hour = Duration::from_secs(3600);
/// let first = queue.push(Push::new(RemindJob::new(17, "pay".into())).after(hour)).await?;
///
/// let later = Push::new(RemindJob::new(17, "pay now".into())).after(24 * hour).replace();
/// assert_eq!(queue.push(later).await?, first);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "this only describes a push; give it to `Queue::push`"]
pub struct Push<J> {
    pub(crate) job: J,
    pub(crate) due: When,
    pub(crate) priority: Option<i16>,
    pub(crate) meta: Meta,
    pub(crate) replaces: bool,
}

impl<J: Job> Push<J> {
    /// A push of `job` that is due at once.
    pub fn new(job: J) -> Self {
        Self { job, due: When::NOW, priority: None, meta: Meta::new(), replaces: false }
    }

    /// Makes the job due at this time, by the store's clock. A time that has passed means at once.
    pub fn at(self, time: impl Into<SystemTime>) -> Self {
        Self { due: When::NotBefore(time::from_system(time.into())), ..self }
    }

    /// Makes the job due this long after it is stored.
    pub fn after(self, delay: Duration) -> Self {
        Self { due: When::After(delay), ..self }
    }

    /// Overrides the job's own `priority`.
    pub fn priority(self, priority: i16) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Adds an entry to the job's [metadata](crate::JobRecord::meta), replacing any that
    /// [`on_push`](crate::OpenOptions::on_push) added under the same name. Names and values may
    /// have 8 KiB in all.
    pub fn meta(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.meta.insert(name.into(), value.into());
        self
    }

    /// Replaces a waiting duplicate: a job of this kind with the same `unique` value. That job gets
    /// the arguments, time, priority, key, tags and metadata of this push, with fresh tries and no
    /// checkpoint. It keeps its id and its history. A running duplicate is left to finish.
    ///
    /// The push is refused if the job has no `unique`.
    pub fn replace(self) -> Self {
        Self { replaces: true, ..self }
    }
}

/// A [`Job`], or a [`Push`] of one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    note = "put `#[retry_queue::job]` on a function: `fn send_mail` gains the type `SendMailJob`"
)]
pub trait IntoPush: Send {
    /// The type of the job.
    type Job: Job;

    /// The push, with the defaults for whatever has not been set.
    fn into_push(self) -> Push<Self::Job>;
}

#[diagnostic::do_not_recommend]
impl<J: Job> IntoPush for J {
    type Job = J;

    fn into_push(self) -> Push<J> {
        Push::new(self)
    }
}

#[diagnostic::do_not_recommend]
impl<J: Job> IntoPush for Push<J> {
    type Job = J;

    fn into_push(self) -> Self {
        self
    }
}
