//! `retryctl relaunch`, `cancel` and `purge`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use retry_queue::__operator::{
    self, Report, check_states, is_unfiltered, jobs, past_tense, side_effect, spares,
};
use retry_queue::{Change, Filter, Queue, State};

use crate::arguments::{Guarded, RelaunchArguments, Selection};
use crate::output::{Output, printable, spinner};
use crate::store::{Store, find, note_unknown_kinds};
use crate::usage;

pub async fn relaunch(
    store: &Store,
    arguments: &RelaunchArguments,
    output: &mut Output,
) -> Result<()> {
    if !arguments.set.is_empty() && arguments.jobs.selection.ids.len() != 1 {
        return usage("--set changes one job: give its id");
    }
    change(store, &arguments.options().into(), &arguments.jobs, arguments.limit, output).await
}

pub async fn change(
    store: &Store,
    change: &Change,
    Guarded { selection, yes, dry_run }: &Guarded,
    limit: Option<u32>,
    output: &mut Output,
) -> Result<()> {
    let (done, filter) =
        (past_tense(change), limit.into_iter().fold(selection.filter(), Filter::limit));
    if is_unfiltered(&filter) && !yes && !dry_run {
        return usage(format!("give an id or a filter, or add --yes to {}", everything(change)));
    }
    check_states(change, &selection.state).or_else(usage)?;
    let queue = store.change(*dry_run).await?;
    let mut notes = spared(&queue, change, selection).await?;
    notes.extend(side_effect(change, &selection.state).map(str::to_owned));
    // Before a purge can make a kind unknown.
    note_unknown_kinds(&queue, &selection.kind, output).await?;

    let progress = spinner("Looking for jobs");
    let (changed, is_complete) = if *dry_run {
        (queue.preview(change.clone(), filter).await?, true)
    } else {
        let is_interrupted = catch_interruption()?;
        let should_stop = |count| {
            progress.set_message(format!("{} {done}", jobs(count)));
            is_interrupted.load(Relaxed)
        };
        __operator::apply(&queue, change, &filter, should_stop).await?
    };
    drop(progress);

    let report = Report { change, changed: &changed, is_dry_run: *dry_run };
    let kinds = changed.kinds.iter().filter(|_| *dry_run);
    let kinds = kinds.map(|(kind, count)| format!("  {}: {count}", printable(kind)));
    output.print(&report, || {
        std::iter::once(report.to_string()).chain(kinds).collect::<Vec<_>>().join("\n")
    })?;
    notes.iter().try_for_each(|note| output.note(note))?;
    output.flush()?;
    ensure!(is_complete, "interrupted; run the command again for the rest");
    Ok(())
}

/// What the command takes when nothing narrows it.
fn everything(change: &Change) -> &'static str {
    match change {
        Change::Relaunch(_) => "relaunch every dead job",
        Change::Cancel => "cancel every unfinished job",
        _ => "delete every finished job",
    }
}

/// A note on each job that was named, and will be left as it is.
async fn spared(queue: &Queue, change: &Change, selection: &Selection) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for id in &selection.ids {
        let state = find(queue, *id).await?.state;
        let reason = match (change, state) {
            (Change::Relaunch(_), State::Succeeded) if selection.state.is_empty() => {
                Some("add --state succeeded to run it again")
            }
            _ => spares(change, state),
        };
        notes.extend(reason.map(|reason| format!("Job {id} ({state}) was left: {reason}.")));
    }
    Ok(notes)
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
