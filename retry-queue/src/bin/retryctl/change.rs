//! `retryctl relaunch`, `cancel` and `purge`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use retry_queue::__private::{self, Action};
use retry_queue::{Filter, Queue, State};

use crate::arguments::Guarded;
use crate::output::Output;
use crate::{find, usage, views};

/// The past tense, and what the command takes when nothing narrows it.
fn words(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Relaunch => ("relaunched", "relaunch every dead job"),
        Action::Cancel => ("cancelled", "cancel every unfinished job"),
        Action::Purge => ("purged", "delete every finished job"),
    }
}

/// Why it never touches a job in this state, if it does not.
fn spares(action: Action, state: State) -> Option<&'static str> {
    match action {
        Action::Relaunch if matches!(state, State::Queued | State::Running) => {
            Some("it is on its way already")
        }
        Action::Cancel if state.is_finished() => Some("it has finished"),
        Action::Purge if !state.is_finished() => Some("cancel it first"),
        _ => None,
    }
}

pub async fn change(
    action: Action,
    Guarded { selection, yes }: &Guarded,
    queue: impl Future<Output = Result<Queue, retry_queue::Error>>,
    output: &mut Output,
) -> Result<()> {
    let (done, everything) = words(action);
    if selection.filter() == Filter::all() && !yes {
        return usage(format!("give an id or a filter, or add --yes to {everything}"));
    }
    for state in &selection.state {
        if let Some(reason) = spares(action, *state) {
            return usage(format!("a {state} job cannot be {done}: {reason}"));
        }
    }
    let queue = queue.await?;
    let mut notes = Vec::new();
    for id in &selection.ids {
        let state = find(&queue, *id).await?.state;
        let reason = match (action, state) {
            (Action::Relaunch, State::Succeeded) if selection.state.is_empty() => {
                Some("add --state succeeded to run it again")
            }
            _ => spares(action, state),
        };
        notes.extend(reason.map(|reason| format!("Job {id} ({state}) was left: {reason}.")));
    }
    let is_interrupted = catch_interruption()?;
    let (count, is_complete) =
        __private::change(&queue, action, selection.filter(), || is_interrupted.load(Relaxed))
            .await?;
    output
        .print(&serde_json::json!({ done: count }), || format!("{} {done}.", views::jobs(count)))?;
    notes.iter().try_for_each(|note| output.note(note))?;
    output.flush()?;
    ensure!(is_complete, "interrupted; run the command again for the rest");
    Ok(())
}

/// The first signal stops the change after its batch, so that the count is right. A second ends it.
fn catch_interruption() -> Result<Arc<AtomicBool>> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in signal_hook::consts::TERM_SIGNALS {
        signal_hook::flag::register_conditional_default(*signal, is_interrupted.clone())?;
        signal_hook::flag::register(*signal, is_interrupted.clone())?;
    }
    Ok(is_interrupted)
}
