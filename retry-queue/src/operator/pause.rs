//! Pausing and resuming a kind, and what that did.

use std::fmt;

use serde::Serialize;

use super::{paused_kinds, printable};
use crate::progress::is_default;
use crate::{Error, Queue};

#[derive(Serialize)]
pub struct PauseReport {
    kind: String,
    paused: bool,
    pub changed: bool,
    #[serde(skip_serializing_if = "is_default")]
    dry_run: bool,
}

pub async fn set_paused(
    queue: &Queue,
    kind: &str,
    paused: bool,
    dry_run: bool,
) -> Result<PauseReport, Error> {
    let changed = match (dry_run, paused) {
        (true, _) => paused != paused_kinds(queue).await?.iter().any(|name| name == kind),
        (false, true) => queue.pause(kind).await?,
        (false, false) => queue.resume(kind).await?,
    };
    Ok(PauseReport { kind: kind.to_owned(), paused, changed, dry_run })
}

impl fmt::Display for PauseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match (self.changed, self.paused, self.dry_run) {
            (false, true, _) => "was paused already",
            (false, false, _) => "was not paused",
            (true, true, true) => "would be paused",
            (true, false, true) => "would be resumed",
            (true, true, false) => "is paused. Running jobs finish, and pushes go on",
            (true, false, false) => "is resumed",
        };
        write!(f, "`{}` {outcome}.", printable(&self.kind))
    }
}
