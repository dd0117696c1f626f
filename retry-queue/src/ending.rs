//! How a job had ended before it was relaunched.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::{State, time};

/// How a job had ended (succeeded, dead or cancelled) before it was relaunched.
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

/// Encodes one ending as a line of JSON for the `actions` column. There, endings are objects and
/// actions are arrays.
pub(crate) fn line(ending: &Ending) -> String {
    format!("{}\n", serde_json::json!(ending))
}

/// Reads the endings from the `actions` column. A line that does not parse is skipped, because the
/// oldest one may have been truncated to keep the column small.
pub(crate) fn read(stored: Option<&str>) -> Vec<Ending> {
    let lines = stored.unwrap_or_default().lines().filter(|line| line.starts_with('{'));
    lines.filter_map(|line| serde_json::from_str(line).ok()).collect()
}
