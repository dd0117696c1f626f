//! What `retryctl` and the dashboard share, so that they say the same. Not public API.

#![allow(missing_docs, clippy::missing_errors_doc)]

mod backtrace;
mod escape;
#[cfg(feature = "cli")]
pub mod export;
mod input;
#[cfg(feature = "cli")]
pub mod migrate;
mod pause;
mod report;
mod text;

pub use self::backtrace::users_frames;
pub use self::escape::{json_line, printable};
pub use self::input::{parse_assignment, parse_duration, parse_group};
pub use self::pause::{PauseReport, set_paused};
pub use self::report::{Report, check_states, is_unfiltered, past_tense, side_effect, spares};
pub use self::text::{exactly, jobs, problem, relative, roughly, timestamp, when};
pub use crate::bulk::apply;
use crate::store::limits::pauses::PausedKinds;
use crate::store::operator::stats::KindsInUse;
use crate::{Error, Queue};

/// A note on each of these that no job has. That is no error, since a kind may have no jobs yet.
pub async fn unknown_kinds(queue: &Queue, kinds: &[String]) -> Result<Vec<String>, Error> {
    if kinds.is_empty() {
        return Ok(Vec::new());
    }
    let known = queue.store().run(KindsInUse).await?;
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    let note = |kind: &String| {
        let guess = retry_grammar::suggest(kind, &known, &[]);
        let guess = guess.map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default();
        format!("The store has no job of kind `{kind}`.{guess}")
    };
    Ok(kinds.iter().filter(|kind| !known.contains(&kind.as_str())).map(note).collect())
}

pub async fn paused_kinds(queue: &Queue) -> Result<Vec<String>, Error> {
    queue.store().run(PausedKinds).await
}
