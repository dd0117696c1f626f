//! What a change did, for people and as JSON.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::rules::past_tense;
use super::text::{jobs, jobs_with_commas};
use crate::{Change, Changed, Error, JobId, State};

/// Where a message is shown, which decides how it writes options and numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Terminal,
    Api,
    Page,
}

pub struct Report {
    pub change: Change,
    pub changed: Changed,
    pub is_dry_run: bool,
    /// False if it was interrupted.
    pub is_complete: bool,
    /// The token of a dry run.
    pub counted: Option<String>,
    pub notes: Vec<Note>,
    pub(super) audience: Audience,
}

/// A remark that is shown with the count of changed jobs.
pub enum Note {
    Left(JobId, State, &'static str),
    /// The job does not have the version that was given.
    HasChanged(JobId, State),
    HasSucceeded(JobId),
    /// This many retrying jobs have the same cause as the dead jobs that are relaunched, and were
    /// left out.
    RetryingLeft(u64),
    Paused(String),
    FollowUpsAgain,
    CountNotKept(Error),
}

impl Audience {
    pub fn jobs(self, count: u64) -> String {
        if self == Self::Page { jobs_with_commas(count) } else { jobs(count) }
    }

    /// How this audience would give an option. `None` on a page, which has a button for that.
    fn option(self, name: &str, value: &str) -> Option<String> {
        match self {
            Self::Terminal => Some(format!("--{name} {value}")),
            Self::Api => Some(format!("`{name}={value}`")),
            Self::Page => None,
        }
    }
}

impl Report {
    pub(super) fn new(change: Change, is_dry_run: bool) -> Self {
        let (changed, counted, notes) = Default::default();
        Self {
            change,
            changed,
            is_dry_run,
            is_complete: true,
            counted,
            notes,
            audience: Audience::Terminal,
        }
    }

    /// The notes, as sentences.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        self.notes.iter().map(|note| match note {
            Note::Left(id, state, reason) => format!("Job {id} ({state}) was left: {reason}."),
            Note::HasChanged(id, state) => {
                format!("Job {id} ({state}) was left: it has changed since it was shown.")
            }
            Note::HasSucceeded(id) => match self.audience.option("state", "succeeded") {
                Some(option) => {
                    format!("Job {id} (succeeded) was left: add {option} to run it again.")
                }
                None => format!("Job {id} was left: it has succeeded."),
            },
            Note::RetryingLeft(count) => {
                let advice = self.audience.option("state", "dead,retrying");
                let advice = advice.map(|it| format!(" To relaunch those too, add {it}."));
                let jobs = self.audience.jobs(*count);
                format!(
                    "Left out: {jobs} with this cause still retrying.{}",
                    advice.unwrap_or_default()
                )
            }
            Note::Paused(kind) => {
                format!("`{kind}` is paused, so its jobs wait until it is resumed.")
            }
            Note::FollowUpsAgain => {
                "A job that succeeds again also pushes its follow-up jobs again.".to_owned()
            }
            Note::CountNotKept(error) => {
                format!("The count could not be stored, so no change can be held to it: {error}.")
            }
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Changed { count, skipped, uncounted, stale, .. } = self.changed;
        let would = if self.is_dry_run { "would be " } else { "" };
        write!(f, "{} {would}{}.", self.audience.jobs(count), past_tense(&self.change))?;
        for (count, fate) in [
            (skipped, "skipped: an unfinished job has the same unique value"),
            (uncounted, "left: matching now, but not counted"),
            (stale, "left: counted, but since changed, deleted or not matching"),
        ] {
            if count > 0 {
                write!(f, " {} {would}{fate}.", self.audience.jobs(count))?;
            }
        }
        Ok(())
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Changed { count, skipped, uncounted, stale, .. } = self.changed;
        let mut map = to.serialize_map(None)?;
        map.serialize_entry(past_tense(&self.change), &count)?;
        for (name, count) in [("skipped", skipped), ("uncounted", uncounted), ("stale", stale)] {
            if count > 0 {
                map.serialize_entry(name, &count)?;
            }
        }
        if self.is_dry_run {
            map.serialize_entry("dry_run", &true)?;
            map.serialize_entry("kinds", &self.changed.kinds)?;
            map.serialize_entry("up_to", &self.changed.up_to)?;
            map.serialize_entry("counted", &self.counted)?;
        }
        map.end()
    }
}
