//! `retryctl`: inspect a queue, and relaunch what failed.

mod arguments;
mod explain;
mod import;
mod output;
mod views;

use std::ffi::OsStr;
use std::process::ExitCode;
use std::{fmt, io};

use anyhow::{Result, bail};
use clap::Parser;
use retry_queue::{Filter, ImportIds, JobId, JobRecord, Queue, State};

use crate::arguments::{Arguments, Command, Guarded, Selection, StoreCommand};
use crate::output::Output;

/// A failure with an exit status of its own.
#[derive(Debug)]
enum Refusal {
    Usage(String),
    NoSuchJob(JobId),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(advice) => f.write_str(advice),
            Self::NoSuchJob(id) => write!(f, "there is no job {id}"),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Arguments { db, json, command } = Arguments::try_parse().unwrap_or_else(|error| {
        // clap would repeat a URL that was given without `--db`, password and all.
        let message = error.to_string();
        if error.use_stderr() && message.split('\'').any(may_hold_a_password) {
            eprintln!("error: a URL is not expected there; name the store with --db");
            std::process::exit(2);
        }
        error.exit()
    });
    let mut output = Output::new(json);
    let result = match (command, db) {
        (Command::Explain { text, waits }, _) => {
            explain::explain(&text.join(" "), waits, &mut output)
        }
        (Command::Store(command), Some(db)) => run(command, &db, &mut output).await,
        (Command::Store(_), None) => {
            usage("name the store with --db PATH_OR_URL, or in the variable RETRYCTL_DB")
        }
    };
    let Err(error) = result.and_then(|()| output.flush()) else { return ExitCode::SUCCESS };
    // `retryctl export | head`
    if error
        .downcast_ref()
        .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {}", output::printable(&describe(&error)));
    ExitCode::from(match error.downcast_ref() {
        None => 1,
        Some(Refusal::Usage(_)) => 2,
        Some(Refusal::NoSuchJob(_)) => 3,
    })
}

/// The queue's message already names its cause, and its source may quote a job's arguments.
fn describe(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        parts.push(cause.to_string());
        if cause.is::<retry_queue::Error>() {
            break;
        }
    }
    parts.join(": ")
}

fn may_hold_a_password(word: &str) -> bool {
    (word.contains("://") && word.contains(['@', '='])) || word.to_lowercase().contains("password=")
}

fn usage<T>(advice: impl Into<String>) -> Result<T> {
    bail!(Refusal::Usage(advice.into()))
}

async fn run(command: StoreCommand, db: &OsStr, output: &mut Output) -> Result<()> {
    // Whoever exported the jobs may have raised the limit on their size.
    let open = |create| Queue::options().create(create).max_json_bytes(usize::MAX).open(db);
    match command {
        StoreCommand::Stats => {
            let stats = open(false).await?.stats().await?;
            output.print(&stats, || views::stats(&stats))
        }
        StoreCommand::List { selection, limit, before } => {
            let queue = open(false).await?;
            let filter = checked(&queue, &selection).await?.newest_first();
            let filter = before.into_iter().fold(filter, Filter::after);
            let mut jobs = queue.list(filter.limit(limit.saturating_add(1))).await?;
            let is_cut = jobs.len() > limit as usize;
            jobs.truncate(limit as usize);
            output.print(&jobs, || views::list(&jobs))?;
            if let Some(last) = jobs.last().filter(|_| is_cut) {
                output.note(&format!(
                    "There are more: add --before {}, or raise --limit.",
                    last.id
                ))?;
            }
            Ok(())
        }
        StoreCommand::Show { id } => {
            let job = find(&open(false).await?, id).await?;
            output.print(&job, || views::show(&job))
        }
        StoreCommand::Relaunch(jobs) => change(Change::Relaunch, &jobs, open(false), output).await,
        StoreCommand::Cancel(jobs) => change(Change::Cancel, &jobs, open(false), output).await,
        StoreCommand::Purge(jobs) => change(Change::Purge, &jobs, open(false), output).await,
        StoreCommand::Export(selection) => export(&open(false).await?, &selection, output).await,
        StoreCommand::Import { file, create, new_ids } => {
            // Read first, so that a bad file leaves no new store behind.
            let records = import::read(&file)?;
            let queue = open(create).await.map_err(|error| match error.kind() {
                retry_queue::ErrorKind::NotAQueue if !create => {
                    anyhow::anyhow!("{error} (to start a new store, add --create)")
                }
                _ => error.into(),
            })?;
            let ids = if new_ids { ImportIds::New } else { ImportIds::Keep };
            let ids = import::store(&queue, records, ids).await?;
            let summary = serde_json::json!({ "imported": ids.len(), "ids": ids });
            output.print(&summary, || views::imported(&ids, new_ids))
        }
    }
}

async fn find(queue: &Queue, id: JobId) -> Result<JobRecord> {
    queue.get(id).await?.ok_or_else(|| anyhow::anyhow!(Refusal::NoSuchJob(id)))
}

/// The selection's filter, once each job that it names is known to exist.
async fn checked(queue: &Queue, selection: &Selection) -> Result<Filter> {
    for id in &selection.ids {
        find(queue, *id).await?;
    }
    Ok(selection.filter())
}

#[derive(Clone, Copy)]
enum Change {
    Relaunch,
    Cancel,
    Purge,
}

impl Change {
    /// The past tense, and what the command takes when nothing narrows it.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Relaunch => ("relaunched", "relaunch every dead job"),
            Self::Cancel => ("cancelled", "cancel every unfinished job"),
            Self::Purge => ("purged", "delete every finished job"),
        }
    }

    /// Why it never touches a job in this state, if it does not.
    fn spares(self, state: State) -> Option<&'static str> {
        match self {
            Self::Relaunch if matches!(state, State::Queued | State::Running) => {
                Some("it is on its way already")
            }
            Self::Cancel if state.is_finished() => Some("it has finished"),
            Self::Purge if !state.is_finished() => Some("cancel it first"),
            _ => None,
        }
    }
}

async fn change(
    change: Change,
    Guarded { selection, yes }: &Guarded,
    queue: impl Future<Output = Result<Queue, retry_queue::Error>>,
    output: &mut Output,
) -> Result<()> {
    let (done, everything) = change.words();
    if selection.filter() == Filter::all() && !yes {
        return usage(format!("give an id or a filter, or add --yes to {everything}"));
    }
    for state in &selection.state {
        if let Some(reason) = change.spares(*state) {
            return usage(format!("a {state} job cannot be {done}: {reason}"));
        }
    }
    let queue = queue.await?;
    let mut notes = Vec::new();
    for id in &selection.ids {
        let state = find(&queue, *id).await?.state;
        let reason = match (change, state) {
            (Change::Relaunch, State::Succeeded) if selection.state.is_empty() => {
                Some("add --state succeeded to run it again")
            }
            _ => change.spares(state),
        };
        notes.extend(reason.map(|reason| format!("Job {id} ({state}) was left: {reason}.")));
    }
    let count = match change {
        Change::Relaunch => queue.relaunch(selection.filter()).await?,
        Change::Cancel => queue.cancel(selection.filter()).await?,
        Change::Purge => queue.purge(selection.filter()).await?,
    };
    output
        .print(&serde_json::json!({ done: count }), || format!("{} {done}.", views::jobs(count)))?;
    notes.iter().try_for_each(|note| output.note(note))
}

async fn export(queue: &Queue, selection: &Selection, output: &mut Output) -> Result<()> {
    let filter = checked(queue, selection).await?.limit(2000);
    let mut page = queue.list(filter.clone()).await?;
    while let Some(last) = page.last().map(|job| job.id) {
        page.iter().try_for_each(|job| output.json_line(job))?;
        page = queue.list(filter.clone().after(last)).await?;
    }
    Ok(())
}
