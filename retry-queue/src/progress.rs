//! The retry state that is stored with a job between tries, besides the count of tries.
//!
//! Cleared on relaunch, so never stale.

use std::num::NonZeroU32;
use std::time::SystemTime;

use retry_core::__private::Progress;
use serde::{Deserialize, Serialize};

use crate::time::{self, Micros};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobProgress {
    /// The limit on tries, if `Decision::Last` or `Decision::Extend` has changed it.
    pub(crate) limit: Option<NonZeroU32>,
    /// The previous wait, from which `decorrelated` back-off computes the next.
    pub(crate) previous_wait_ns: u64,
    /// How many of the latest tries in a row ended in a lapsed lease.
    pub(crate) lapses: u32,
    /// Whether the next try must run alone on its worker, because the job is suspected of crashing
    /// the process.
    pub(crate) alone: bool,
    /// How many times in a row the job has been postponed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) postponements: u32,
    /// How many runs did not count as tries, such as postponed ones.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) uncounted: u32,
    /// The last worker to claim the job could not decode its arguments. Such a job absorbs no
    /// duplicate push, and does not make its schedule skip a tick.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) undecodable: bool,
    /// When a worker first failed to decode them.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) undecodable_since: Option<Micros>,
    /// When the job first fell due, if it has a deadline.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) first_due: Option<Micros>,

    // A `JobRecord` shows these as fields of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) postponement: Option<Box<Postponement>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) death_reason: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) log: Vec<String>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl JobProgress {
    /// The engine's progress during try number `tries`.
    pub(crate) fn during_try(&self, tries: u32) -> Progress {
        Progress {
            failures: tries.saturating_sub(1),
            uncounted: self.uncounted,
            changed_limit: self.limit,
            previous_wait: self.previous_wait_ns,
        }
    }

    /// The job's latest postponement, unless the job has failed since.
    pub(crate) fn current_postponement(&self) -> Option<&Postponement> {
        self.postponement.as_deref().filter(|_| self.postponements > 0)
    }

    pub(crate) fn from_stored(text: Option<String>) -> Option<Box<Self>> {
        serde_json::from_str(&text?).ok()
    }

    pub(crate) fn to_stored(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// A wait that did not use up one of the job's tries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Postponement {
    /// How many times the job has been postponed since it was pushed or relaunched.
    pub count: u32,
    /// When the try that was last postponed began.
    #[serde(with = "time::required")]
    pub at: SystemTime,
    /// The message of that try's error.
    pub reason: String,
    /// The messages of its causes, outermost first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub causes: Vec<String>,
}
