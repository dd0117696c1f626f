//! What a change did, for people and as JSON.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::jobs;
use crate::{Change, Changed, Filter, State};

pub struct Report<'a> {
    pub change: &'a Change,
    pub changed: &'a Changed,
    pub is_dry_run: bool,
}

pub fn past_tense(change: &Change) -> &'static str {
    match change {
        Change::Relaunch(_) => "relaunched",
        Change::Cancel => "cancelled",
        Change::Purge => "purged",
    }
}

/// Why the change never touches a job in this state, if it does not.
pub fn spares(change: &Change, state: State) -> Option<&'static str> {
    match change {
        Change::Relaunch(_) if matches!(state, State::Queued | State::Running) => {
            Some("it is on its way already")
        }
        Change::Cancel if state.is_finished() => Some("it has finished"),
        Change::Purge if !state.is_finished() => Some("cancel it first"),
        _ => None,
    }
}

/// Refuses a filter that names a state which the change never touches.
pub fn check_states(change: &Change, states: &[State]) -> Result<(), String> {
    states.iter().try_for_each(|state| match spares(change, *state) {
        Some(reason) => Err(format!("a {state} job cannot be {}: {reason}", past_tense(change))),
        None => Ok(()),
    })
}

/// What someone who is about to make this change may not expect of it.
pub fn side_effect(change: &Change, states: &[State]) -> Option<&'static str> {
    (matches!(change, Change::Relaunch(_)) && states.contains(&State::Succeeded))
        .then_some("A job that succeeds again also pushes its follow-up jobs again.")
}

/// Whether it says nothing about the jobs themselves, so that a change needs consent.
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

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (would, Changed { count, skipped, .. }) =
            (if self.is_dry_run { "would be " } else { "" }, self.changed);
        write!(f, "{} {would}{}.", jobs(*count), past_tense(self.change))?;
        if *skipped > 0 {
            write!(
                f,
                " {} {would}skipped: an unfinished job has the same unique value.",
                jobs(*skipped)
            )?;
        }
        Ok(())
    }
}

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        map.serialize_entry(past_tense(self.change), &self.changed.count)?;
        if self.changed.skipped > 0 {
            map.serialize_entry("skipped", &self.changed.skipped)?;
        }
        if self.is_dry_run {
            map.serialize_entry("dry_run", &true)?;
            map.serialize_entry("kinds", &self.changed.kinds)?;
            map.serialize_entry("up_to", &self.changed.up_to)?;
        }
        map.end()
    }
}
