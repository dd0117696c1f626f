//! `retryctl`: inspect a queue, and relaunch what failed.

mod arguments;
mod change;
mod explain;
mod export;
mod import;
mod output;
mod views;

use std::ffi::OsStr;
use std::process::ExitCode;
use std::{fmt, io};

use anyhow::{Result, bail};
use clap::Parser;
use retry_queue::__private::{self, Action};
use retry_queue::{Filter, ImportIds, JobId, JobRecord, Queue};

use crate::arguments::{Arguments, Command, Selection, StoreCommand};
use crate::change::change;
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
    let read = || Queue::options().create(false).upgrade(false).open(db);
    match command {
        StoreCommand::Stats => {
            let stats = read().await?.stats().await?;
            output.print(&stats, || views::stats(&stats))
        }
        StoreCommand::List { selection, limit, before } => {
            let queue = read().await?;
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
            let job = find(&read().await?, id).await?;
            output.print(&job, || views::show(&job))
        }
        StoreCommand::Relaunch(jobs) => change(Action::Relaunch, &jobs, open(false), output).await,
        StoreCommand::Cancel(jobs) => change(Action::Cancel, &jobs, open(false), output).await,
        StoreCommand::Purge(jobs) => change(Action::Purge, &jobs, open(false), output).await,
        StoreCommand::Export(selection) => {
            let queue = read().await?;
            export::export(&queue, checked(&queue, &selection).await?).await
        }
        StoreCommand::Migrate { sql } => {
            let script = __private::upgrade_script(&read().await?);
            if sql {
                let text = script.as_deref().unwrap_or("-- The store is up to date.");
                return output.print(&serde_json::json!({ "sql": script }), || text.to_owned());
            }
            open(false).await?;
            let text = if script.is_some() {
                "The store was upgraded."
            } else {
                "The store is up to date."
            };
            output.print(&serde_json::json!({ "upgraded": script.is_some() }), || text.to_owned())
        }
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
