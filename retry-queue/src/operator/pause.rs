//! Pausing and resuming a kind, and what that did.

use std::fmt;

use serde::Serialize;

use super::escape::printable;
use super::store::paused_kinds;
use crate::progress::is_default;
use crate::{Error, ErrorKind, Queue};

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
        (false, true) => queue.pause(kind).await.map_err(|error| failed(error, kind, "paused"))?,
        (false, false) => {
            queue.resume(kind).await.map_err(|error| failed(error, kind, "resumed"))?
        }
    };
    Ok(PauseReport { kind: kind.to_owned(), paused, changed, dry_run })
}

fn failed(error: Error, kind: &str, done: &str) -> Error {
    let kind = printable(kind);
    match error.kind() {
        ErrorKind::OutcomeUnknown => {
            error.context(format_args!("it is not known whether `{kind}` was {done}"))
        }
        _ => error.context(format_args!("`{kind}` was not {done}")),
    }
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
