//! The end of a claim.

use std::sync::Arc;

use super::claim::Claim;
use super::insert::{NewJob, When};
use super::sql::Value;
use crate::progress::JobProgress;
use crate::time::{self, Micros};
use crate::{Failure, State, failure};

#[derive(Clone, Debug)]
pub(crate) struct Settlement {
    pub(crate) claim: Arc<Claim>,
    pub(crate) state: State,
    pub(crate) state_time: When,
    pub(crate) tries: u32,
    pub(crate) progress: Option<Box<JobProgress>>,
    pub(crate) result: Option<String>,
    pub(crate) failure: Option<Box<Failure>>,
    /// To be pushed if this is recorded as a death.
    pub(crate) on_dead: Option<Box<NewJob>>,
}

impl Settlement {
    /// The job is now in this state, with its try counted.
    pub(crate) fn new(claim: Arc<Claim>, state: State) -> Self {
        let (state_time, tries) = (When::NOW, claim.tries);
        Self {
            claim,
            state,
            state_time,
            tries,
            progress: None,
            result: None,
            failure: None,
            on_dead: None,
        }
    }

    /// Puts the job back as it was, in its old place in the line.
    pub(crate) fn hand_back(claim: Arc<Claim>) -> Self {
        let (tries, progress, due_at) =
            (claim.tries.saturating_sub(1), claim.progress.clone(), claim.due_at);
        let state = State::waiting_after(tries);
        Self { state_time: When::At(due_at), tries, progress, ..Self::new(claim, state) }
    }

    /// Roughly how much it adds to a statement.
    pub(crate) fn bytes(&self) -> usize {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let history =
            self.failure.as_ref().map(|latest| latest.bytes() + length(&self.claim.failures));
        let log = self.progress.iter().flat_map(|progress| &progress.log).map(String::len);
        let on_dead = self.on_dead.as_ref().map_or(0, |job| job.args.len());
        length(&self.result) + history.unwrap_or(0) + log.sum::<usize>() + on_dead
    }

    /// `id, claim, state, state_time, tries, alone, progress, result, failures`
    pub(super) fn values(&self, now: Micros) -> [Value<'_>; 9] {
        [
            self.claim.id.0.into(),
            self.claim.fence.into(),
            self.state.as_str().into(),
            self.state_time.resolve(now).into(),
            i64::from(self.tries).into(),
            i64::from(self.progress.as_ref().is_some_and(|progress| progress.alone)).into(),
            Value::Json(self.progress.as_deref().map(JobProgress::to_stored)),
            Value::Text(self.result.as_deref()),
            Value::Json(self.failures(now)),
        ]
    }

    /// The job's new history, if this try failed.
    fn failures(&self, now: Micros) -> Option<String> {
        let latest = Failure { at: time::to_system(now), ..self.failure.as_deref()?.clone() };
        let mut history = failure::read_history(self.claim.failures.as_deref());
        history.push(latest);
        failure::write_history(&history)
    }
}
