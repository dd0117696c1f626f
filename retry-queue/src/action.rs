//! The record of who pushed, relaunched or cancelled a job.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::ending::{self, Ending};
use crate::time::{self, Micros};

/// Something that was done to a job through [`Queue::acting_as`](crate::Queue::acting_as).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Action {
    /// What was done.
    pub kind: ActionKind,
    /// The name that the queue was acting as.
    pub by: String,
    /// When it was done.
    #[serde(with = "time::required")]
    pub at: SystemTime,
}

/// The sort of an [`Action`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ActionKind {
    /// The job was stored.
    Pushed,
    /// It was queued again.
    Relaunched,
    /// It was told to stop.
    Cancelled,
}

impl fmt::Display for ActionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pushed => "pushed",
            Self::Relaunched => "relaunched",
            Self::Cancelled => "cancelled",
        })
    }
}

/// Encodes one action as a line of JSON, which SQL can append to the job's `actions` column without
/// reading it. A push passes no time, because its time is the job's `created_at`.
pub(crate) fn line(kind: ActionKind, by: &str, at: Option<Micros>) -> String {
    format!("{}\n", serde_json::json!([kind, by, at]))
}

/// Reads the actions from the `actions` column. A line that does not parse is skipped, because the
/// oldest one may have been truncated to keep the column small.
pub(crate) fn read(stored: Option<&str>, created_at: Micros) -> Vec<Action> {
    let read_line = |line| {
        let (kind, by, at): (_, _, Option<Micros>) = serde_json::from_str(line).ok()?;
        Some(Action { kind, by, at: time::to_system(at.unwrap_or(created_at)) })
    };
    stored.unwrap_or_default().lines().filter_map(read_line).collect()
}

/// Encodes actions and endings, oldest first, for the `actions` column, which holds both.
pub(crate) fn write(actions: &[Action], endings: &[Ending]) -> Option<String> {
    let actions =
        actions.iter().map(|it| (it.at, line(it.kind, &it.by, Some(time::from_system(it.at)))));
    let mut lines: Vec<_> = endings.iter().map(|it| (it.at, ending::line(it))).collect();
    let mut text = String::new();
    // Merge instead of sorting, so that each list keeps its own order even if the clock has stepped
    // back.
    lines.reverse();
    for (at, action) in actions {
        while let Some((_, ending)) = lines.pop_if(|(ended_at, _)| *ended_at <= at) {
            text += &ending;
        }
        text += &action;
    }
    text.extend(lines.into_iter().rev().map(|(_, ending)| ending));
    (!text.is_empty()).then_some(text)
}
