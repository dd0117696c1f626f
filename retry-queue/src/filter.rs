use std::time::Duration;

use crate::{JobId, State};

/// Selects jobs to list, relaunch, cancel or purge.
///
/// A job must meet every condition. Several ids, states or kinds mean any of them; several tags
/// mean all of them. A [`JobId`] or a [`State`] converts into a filter.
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

    /// Jobs that finished at least this long ago, or that were pushed then and are unfinished.
    pub fn older_than(mut self, age: Duration) -> Self {
        self.older_than = Some(age);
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
