//! Which jobs a change may touch, and the reasons that are given for the others.

use std::time::SystemTime;

use crate::{Change, Filter, JobRecord, State};

pub fn verb(change: &Change) -> &'static str {
    match change {
        Change::Relaunch(_) => "relaunch",
        Change::Cancel => "cancel",
        Change::Purge => "purge",
    }
}

pub fn past_tense(change: &Change) -> &'static str {
    match change {
        Change::Relaunch(_) => "relaunched",
        Change::Cancel => "cancelled",
        Change::Purge => "purged",
    }
}

/// Why the change never touches a job in this state, if it does not. `is_named` is whether ids were given.
pub fn why_state_is_skipped(change: &Change, state: State, is_named: bool) -> Option<&'static str> {
    match (change, state) {
        (Change::Relaunch(_), State::Running) => Some("it is on its way already"),
        (Change::Relaunch(_), State::Queued) if !is_named => {
            Some("it is on its way already, unless its id is given to make it due now")
        }
        (Change::Cancel, _) if state.is_finished() => Some("it has finished"),
        (Change::Purge, _) if !state.is_finished() => Some("cancel it first"),
        _ => None,
    }
}

/// Why the change does not touch this job when it is named by its id, if it does not.
pub fn why_job_is_skipped(change: &Change, job: &JobRecord) -> Option<&'static str> {
    let is_due = job.state == State::Queued && job.due_at <= Some(SystemTime::now());
    match change {
        Change::Relaunch(options) if is_due && options.arguments.is_empty() => {
            Some("it is due already")
        }
        Change::Cancel if job.cancelling => Some("it has been told to stop already"),
        _ => why_state_is_skipped(change, job.state, true),
    }
}

/// Refuses a filter that names a state which the change never touches.
pub fn check_states(change: &Change, filter: &Filter) -> Result<(), String> {
    let check = |state: &State| match why_state_is_skipped(change, *state, filter.ids.is_some()) {
        Some(reason) => Err(format!("a {state} job cannot be {}: {reason}", past_tense(change))),
        None => Ok(()),
    };
    filter.states.iter().try_for_each(check)
}

/// Whether the filter has no condition on the jobs themselves, so that a change needs explicit
/// confirmation.
pub fn is_unfiltered(filter: &Filter) -> bool {
    let min_tries = filter.min_tries.filter(|tries| *tries > 0);
    Filter {
        limit: None,
        up_to: None,
        after: None,
        newest_first: false,
        min_tries,
        ..filter.clone()
    } == Filter::all()
}
