//! How a job had ended before it was relaunched.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::{State, time};

/// A success, a death or a cancel that a relaunch has followed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ending {
    /// Succeeded, dead or cancelled.
    pub state: State,
    /// When it ended.
    #[serde(with = "time::required")]
    pub at: SystemTime,
    /// How many tries the job had had.
    pub tries: u32,
    /// Why a dead job was not tried again, such as "no tries left".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// One stored line. It shares a column with the lines of actions, which are arrays where this is an object.
pub(crate) fn line(ending: &Ending) -> String {
    format!("{}\n", serde_json::json!(ending))
}

/// The oldest line may have been cut, to keep the column small.
pub(crate) fn read(stored: Option<&str>) -> Vec<Ending> {
    let lines = stored.unwrap_or_default().lines().filter(|line| line.starts_with('{'));
    lines.filter_map(|line| serde_json::from_str(line).ok()).collect()
}
