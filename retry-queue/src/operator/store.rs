//! What operators read from a store, beyond the methods of [`Queue`].

use crate::store::limits::pauses::PausedKinds;
use crate::store::operator::inspect::Inspect;
pub use crate::store::operator::keys::KeyStats;
use crate::store::operator::keys::TroubledKeys;
use crate::store::operator::stats::KindsInUse;
use crate::{Error, Filter, JobId, JobRecord, Queue};

/// The job with its secrets masked, its version, and what holds it.
pub async fn inspect(queue: &Queue, id: JobId) -> Result<JobRecord, Error> {
    let job = queue.store().run(Inspect(id)).await?;
    job.map(JobRecord::masked).ok_or_else(|| Error::not_found(id))
}

/// The keys that are held or failing, or the one key that is named.
pub async fn keys(queue: &Queue, only: Option<&str>, limit: u32) -> Result<Vec<KeyStats>, Error> {
    queue.store().run(TroubledKeys { limit, only: only.map(str::to_owned) }).await
}

pub fn ids_of(filter: &Filter) -> &[JobId] {
    filter.ids.as_deref().unwrap_or_default()
}

pub fn kinds_of(filter: &Filter) -> &[String] {
    &filter.kinds
}

/// A note for each of these kinds that has no jobs. That is not an error, since a kind may have no
/// jobs yet.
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
