use std::time::Duration;

use crate::{JobId, State};

/// Selects jobs to list, relaunch, cancel or purge.
///
/// A job must meet every condition. Several ids, states, kinds, keys, priorities or causes mean any of them;
/// several tags or error texts mean all of them. A [`JobId`] or a [`State`] converts into a filter.
///
/// ```
/// use retry_queue::{Filter, State};
///
/// let latest_failures = Filter::all().state(State::Dead).tag("order:17").newest_first().limit(20);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Filter {
    pub(crate) ids: Option<Vec<JobId>>,
    pub(crate) states: Vec<State>,
    pub(crate) kinds: Vec<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) older_than: Option<Duration>,
    pub(crate) since: Option<Duration>,
    pub(crate) keys: Vec<String>,
    pub(crate) priorities: Vec<i16>,
    pub(crate) min_tries: Option<u32>,
    pub(crate) causes: Vec<String>,
    /// In lower case.
    pub(crate) error_texts: Vec<String>,
    pub(crate) only_follow_ups: bool,
    pub(crate) up_to: Option<JobId>,
    pub(crate) after: Option<JobId>,
    pub(crate) limit: Option<u32>,
    pub(crate) newest_first: bool,
}

impl Filter {
    /// Every job, in the order of their ids.
    pub fn all() -> Self {
        Self {
            ids: None,
            states: Vec::new(),
            kinds: Vec::new(),
            tags: Vec::new(),
            older_than: None,
            since: None,
            keys: Vec::new(),
            priorities: Vec::new(),
            min_tries: None,
            causes: Vec::new(),
            error_texts: Vec::new(),
            only_follow_ups: false,
            up_to: None,
            after: None,
            limit: None,
            newest_first: false,
        }
    }

    /// The job with this id.
    pub fn id(self, id: JobId) -> Self {
        self.ids([id])
    }

    /// The jobs with these ids. An empty list selects none.
    pub fn ids(mut self, ids: impl IntoIterator<Item = JobId>) -> Self {
        self.ids.get_or_insert_default().extend(ids);
        self
    }

    /// Jobs in this state.
    pub fn state(mut self, state: State) -> Self {
        self.states.push(state);
        self
    }

    /// Jobs of this kind, such as [`IndexJob::NAME`](crate::Job::NAME).
    pub fn kind(mut self, kind: impl Into<String>) -> Self {
        self.kinds.push(kind.into());
        self
    }

    /// Jobs with exactly this tag.
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.tags.push(tag.into());
        self
    }

    /// Finished jobs that ended at least this long ago, and unfinished jobs that were pushed at
    /// least this long ago.
    pub fn older_than(mut self, age: Duration) -> Self {
        self.older_than = Some(age);
        self
    }

    /// Jobs that finished within this time, or that are unfinished and were last tried or pushed within it.
    pub fn since(mut self, age: Duration) -> Self {
        self.since = Some(age);
        self
    }

    /// Jobs with this key.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.keys.push(key.into());
        self
    }

    /// Jobs with this priority.
    pub fn priority(mut self, priority: i16) -> Self {
        self.priorities.push(priority);
        self
    }

    /// Jobs that have had at least this many tries.
    pub fn min_tries(mut self, tries: u32) -> Self {
        self.min_tries = Some(tries);
        self
    }

    /// The jobs of the group with this [id](crate::ErrorGroup::group). Unless states are named, those are
    /// the jobs that are failing now: dead, retrying or postponed.
    pub fn cause(mut self, group: impl AsRef<str>) -> Self {
        self.causes.push(group.as_ref().trim().to_lowercase());
        self
    }

    /// Jobs whose latest error, or one of its causes, contains this text, ignoring case. States are
    /// as for [`cause`](Self::cause).
    pub fn error(mut self, text: impl AsRef<str>) -> Self {
        self.error_texts.push(text.as_ref().to_lowercase());
        self
    }

    /// Jobs whose id is no higher than this.
    pub fn up_to(mut self, id: JobId) -> Self {
        self.up_to = Some(id);
        self
    }

    /// Jobs that come after this one in the filter's order: the next page of a listing.
    pub fn after(mut self, id: JobId) -> Self {
        self.after = Some(id);
        self
    }

    /// No more than this many jobs.
    pub fn limit(mut self, jobs: u32) -> Self {
        self.limit = Some(jobs);
        self
    }

    /// Starts from the highest id.
    pub fn newest_first(mut self) -> Self {
        self.newest_first = true;
        self
    }

    pub(crate) fn is_about_errors(&self) -> bool {
        !self.causes.is_empty() || !self.error_texts.is_empty()
    }
}

impl From<JobId> for Filter {
    fn from(id: JobId) -> Self {
        Self::all().id(id)
    }
}

impl From<State> for Filter {
    fn from(state: State) -> Self {
        Self::all().state(state)
    }
}
