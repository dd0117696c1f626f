//! What an operator can do to many jobs at once.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::counted::Counted;
use crate::{JobId, Json};

/// What [`Queue::apply`](crate::Queue::apply) does to the jobs of a filter, and
/// [`Queue::preview`](crate::Queue::preview) would.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// As [`Queue::relaunch`](crate::Queue::relaunch), with options.
    Relaunch(Relaunch),
    /// As [`Queue::cancel`](crate::Queue::cancel).
    Cancel,
    /// As [`Queue::purge`](crate::Queue::purge).
    Purge,
}

/// How to relaunch jobs.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), retry_queue::Error> {
/// use retry_queue::{Filter, Queue, Relaunch};
/// use std::time::Duration;
///
/// # let queue = Queue::temporary().await?;
/// for group in queue.errors(Filter::all().error("connection refused")).await? {
///     let gently = Relaunch::new().spread(Duration::from_secs(600));
///     queue.apply(gently, Filter::all().cause(&group.group)).await?;
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Relaunch {
    pub(crate) spread: Duration,
    pub(crate) keeps_tries: bool,
    pub(crate) restarts: bool,
    pub(crate) keeps_tags: bool,
    pub(crate) arguments: Vec<(String, Json)>,
}

impl Relaunch {
    /// The jobs are due at once, with their tries reset and their checkpoints kept.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the jobs due one after another, evenly over this time.
    pub fn spread(mut self, time: Duration) -> Self {
        self.spread = time;
        self
    }

    /// Keeps each job's count of tries. The job is tried now, and if that fails its back-off
    /// continues from where it was.
    pub fn keep_tries(mut self) -> Self {
        self.keeps_tries = true;
        self
    }

    /// Drops the jobs' checkpoints.
    pub fn restart(mut self) -> Self {
        self.restarts = true;
        self
    }

    /// Replaces an argument, and drops the checkpoint and the tags, which came from the old arguments. The
    /// filter must name one job by its id, and that must have no key and no unique value.
    pub fn set(mut self, argument: impl Into<String>, value: Json) -> Self {
        self.arguments.push((argument.into(), value));
        self.restart()
    }

    /// Keeps the tags of a job whose arguments are [set](Self::set).
    pub fn keep_tags(mut self) -> Self {
        self.keeps_tags = true;
        self
    }
}

impl From<Relaunch> for Change {
    fn from(relaunch: Relaunch) -> Self {
        Self::Relaunch(relaunch)
    }
}

/// What a [`Change`] did, or would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Changed {
    /// How many jobs.
    pub count: u64,
    /// How many of each kind.
    pub kinds: BTreeMap<String, u64>,
    /// How many were not relaunched because an unfinished job has their unique value.
    pub skipped: u64,
    /// After [`Queue::apply_counted`](crate::Queue::apply_counted): how many jobs match now, but were left because
    /// the preview had not counted them. It is 0 if the filter has a limit.
    pub uncounted: u64,
    /// After [`Queue::apply_counted`](crate::Queue::apply_counted): how many of the counted jobs were left because
    /// they had changed or gone.
    pub stale: u64,
    /// The highest id that was looked at, for [`Filter::up_to`](crate::Filter::up_to).
    pub up_to: Option<JobId>,
    /// `None` unless this is a preview.
    #[serde(skip)]
    pub(crate) counted: Option<Counted>,
}
