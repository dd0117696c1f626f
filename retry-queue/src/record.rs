//! A job as it is read from a store.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::hold::Hold;
use crate::json::Json;
use crate::progress::{JobProgress, is_default};
use crate::secrets::{Secrets, mask_arguments};
use crate::{Action, Ending, Failure, JobId, Postponement, State, time};

/// Everything a store holds about one job.
///
/// With `serde_json` it reads and writes one line of `retryctl export`. The serialized form
/// includes the job's secrets, and the `Debug` output masks them. To show a record to people, use
/// [`masked`](Self::masked).
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a job as a JSON object")]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "each is a field of an export")]
pub struct JobRecord {
    /// Its id in this store.
    pub id: JobId,
    /// The job's `name`.
    pub kind: String,
    /// Where it is in its life.
    pub state: State,
    /// The arguments, as an object by name.
    pub args: Json,
    /// At most one job with this key runs at a time.
    pub key: Option<String>,
    /// Searchable labels.
    #[serde(default)]
    pub tags: Vec<String>,
    /// Tries since it was pushed or last relaunched, a running one included.
    #[serde(default)]
    pub tries: u32,
    /// When it was pushed.
    #[serde(with = "time::required")]
    pub created_at: SystemTime,
    /// When a queued or retrying job may start.
    #[serde(default, with = "time::optional")]
    pub due_at: Option<SystemTime>,
    /// When its latest try began.
    #[serde(default, with = "time::optional")]
    pub started_at: Option<SystemTime>,
    /// When a finished job ended.
    #[serde(default, with = "time::optional")]
    pub finished_at: Option<SystemTime>,
    /// The worker of its latest try.
    pub worker: Option<String>,
    /// What a succeeded job returned. `null` for other jobs.
    #[serde(default)]
    pub result: Json,
    /// Its ten latest failures, oldest first.
    #[serde(default)]
    pub failures: Vec<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) progress: Option<Box<JobProgress>>,
    /// Its `unique` value. While the job waits, it absorbs duplicates: pushes of the same kind with
    /// the same value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unique: Option<String>,
    /// What it has saved through its [`JobHandle`](crate::JobHandle).
    #[serde(default, skip_serializing_if = "is_default")]
    pub checkpoint: Option<Json>,
    /// Its latest postponement since it was pushed or relaunched.
    #[serde(default, skip_serializing_if = "is_default")]
    pub postponement: Option<Postponement>,
    /// Why a dead job was not tried again, such as "no tries left".
    #[serde(default, skip_serializing_if = "is_default")]
    pub death_reason: Option<String>,
    /// The last lines that its latest try logged, if that try did not fail. A failed try's lines
    /// are in [`Failure::log`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Vec<String>,
    /// Who pushed, relaunched or cancelled it, oldest first: see [`Queue::acting_as`](crate::Queue::acting_as).
    #[serde(default, skip_serializing_if = "is_default")]
    pub actions: Vec<Action>,
    /// How it had ended before each relaunch, oldest first. About the latest hundred endings and actions are kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_endings: Vec<Ending>,
    /// The job whose `on_dead` pushed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_death_of: Option<JobId>,
    /// The job whose [`then`](crate::JobHandle::then) pushed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows: Option<JobId>,
    /// Of the jobs that may start, one with a higher priority goes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i16,
    /// Whether it waits for the earlier jobs of its kind and key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ordered: bool,
    /// Text that travels with it, from [`Push::meta`](crate::Push::meta) and
    /// [`OpenOptions::on_push`](crate::OpenOptions::on_push).
    #[serde(default, skip_serializing_if = "is_default")]
    pub meta: BTreeMap<String, String>,
    /// The names of its `#[secret]` arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secrets: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) masked: bool,
    /// The position of an `ordered` job, where that is not its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) order_position: Option<JobId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replaces: bool,
    #[serde(default, with = "time::optional", skip_serializing_if = "Option::is_none")]
    pub(crate) absorbed_at: Option<SystemTime>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) merged_ids: Vec<JobId>,
    /// It is running, and has been told to stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cancelling: bool,
    /// This and `held_by` are filled in only when an operator inspects a single job. An import
    /// ignores them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) version: Option<i64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) held_by: Vec<Hold>,
}

impl JobRecord {
    /// Whether it is waiting after a postponement, and not after a failure.
    #[must_use]
    pub fn is_postponed(&self) -> bool {
        self.state.is_waiting() && self.progress.as_ref().is_some_and(|it| it.postponements > 0)
    }

    /// The record with `***` for its secret arguments, and for their values in its result and checkpoint. If it
    /// had any, it can no longer be [imported](crate::Queue::import).
    #[must_use]
    pub fn masked(self) -> Self {
        if self.secrets.is_empty() {
            return self;
        }
        let secrets = Secrets::of(self.args.as_str(), &self.secrets);
        Self {
            args: mask_arguments(&self.args, &self.secrets),
            result: secrets.mask_json(self.result),
            checkpoint: self.checkpoint.map(|json| secrets.mask_json(json)),
            masked: true,
            ..self
        }
    }
}

impl fmt::Debug for JobRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = self.clone().masked();
        let json = if f.alternate() {
            serde_json::to_string_pretty(&job)
        } else {
            serde_json::to_string(&job)
        };
        write!(f, "JobRecord {}", json.map_err(|_| fmt::Error)?)
    }
}
