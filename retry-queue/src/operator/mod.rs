//! What `retryctl` and the dashboard share, so that they say the same. Not public API.

#![allow(missing_docs, clippy::missing_errors_doc)]

mod backtrace;
mod escape;
mod input;
mod pause;
mod report;
mod text;

pub use self::backtrace::users_frames;
pub use self::escape::{json_line, printable};
pub use self::input::{parse_assignment, parse_duration, parse_group};
pub use self::pause::{PauseReport, set_paused};
pub use self::report::{Report, check_states, is_unfiltered, past_tense, spares};
pub use self::text::{exactly, jobs, problem, relative, roughly, timestamp, when};
pub use crate::bulk::apply;
use crate::store::names::{KindsInUse, PausedKinds};
use crate::{Error, Queue};

pub async fn kinds_in_use(queue: &Queue) -> Result<Vec<String>, Error> {
    Ok(Vec::from_iter(queue.store().run(KindsInUse).await?))
}

pub async fn paused_kinds(queue: &Queue) -> Result<Vec<String>, Error> {
    if queue.store().is_upgraded() { queue.store().run(PausedKinds).await } else { Ok(Vec::new()) }
}

/// What `retryctl migrate` would run, for a queue that was opened for reading.
#[cfg(feature = "cli")]
pub fn upgrade_script(queue: &Queue) -> Option<String> {
    queue.store().upgrade_script()
}
