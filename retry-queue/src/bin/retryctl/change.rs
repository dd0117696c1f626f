//! `retryctl relaunch`, `cancel` and `purge`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use retry_queue::__operator::{
    Audience, ChangeRequest, Mode, check_states, ids_of, is_unfiltered, jobs, past_tense,
};
use retry_queue::{Change, Filter};

use crate::arguments::{Guarded, RelaunchArguments};
use crate::output::{Output, printable, spinner};
use crate::store::{Store, checked};
use crate::usage;

pub async fn relaunch(
    store: &Store,
    arguments: &RelaunchArguments,
    output: &mut Output,
) -> Result<()> {
    if !arguments.set.is_empty() && ids_of(&arguments.jobs.selection.0).len() != 1 {
        return usage("--set changes one job: give its id");
    }
    change(store, &arguments.options().into(), &arguments.jobs, arguments.limit, output).await
}

pub async fn change(
    store: &Store,
    change: &Change,
    Guarded { selection, yes, dry_run, counted, version }: &Guarded,
    limit: Option<u32>,
    output: &mut Output,
) -> Result<()> {
    let named = ids_of(&selection.0).to_vec();
    if is_unfiltered(&selection.0) && !yes && !dry_run && counted.is_none() {
        return usage(format!("give an id or a filter, or add --yes to {}", everything(change)));
    }
    if version.is_some() && named.len() != 1 {
        return usage("--version is that of one job: give its id");
    }
    check_states(change, &selection.0).or_else(usage)?;
    let queue = store.change(*dry_run).await?;
    let filter = checked(&queue, selection, output).await?;
    let request = ChangeRequest {
        change: change.clone(),
        filter: limit.into_iter().fold(filter, Filter::limit),
        mode: if *dry_run { Mode::DryRun } else { Mode::Change { counted: counted.clone() } },
        named,
        version: *version,
        audience: Audience::Terminal,
    };

    let progress = spinner("Looking for jobs");
    let is_interrupted = if *dry_run { Arc::default() } else { catch_interruption()? };
    let should_stop = |count| {
        progress.set_message(format!("{} {}", jobs(count), past_tense(change)));
        is_interrupted.load(Relaxed)
    };
    let report = request.run(&queue, should_stop).await?;
    drop(progress);

    let kinds = report.changed.kinds.iter().filter(|_| *dry_run);
    let kinds = kinds.map(|(kind, count)| format!("  {}: {count}", printable(kind)));
    output.print(&report, || {
        std::iter::once(report.to_string()).chain(kinds).collect::<Vec<_>>().join("\n")
    })?;
    report.remarks().try_for_each(|note| output.note(&printable(&note)))?;
    if let Some(token) = report.counted.as_ref().filter(|_| report.changed.count > 0) {
        output.note(&format!("To touch no others, replace --dry-run with --counted {token}."))?;
    }
    output.flush()?;
    ensure!(report.is_complete, "interrupted; run the command again for the rest");
    Ok(())
}

/// Describes what the command does when it has no filter.
fn everything(change: &Change) -> &'static str {
    match change {
        Change::Relaunch(_) => "relaunch every dead job",
        Change::Cancel => "cancel every unfinished job",
        _ => "delete every finished job",
    }
}

/// The first signal stops the change after its current batch, so that the count is right. A second
/// ends the process at once.
fn catch_interruption() -> Result<Arc<AtomicBool>> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in signal_hook::consts::TERM_SIGNALS {
        signal_hook::flag::register_conditional_default(*signal, is_interrupted.clone())?;
        signal_hook::flag::register(*signal, is_interrupted.clone())?;
    }
    Ok(is_interrupted)
}
