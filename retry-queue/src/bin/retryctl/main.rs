//! `retryctl`: inspect a queue, and relaunch what failed.

mod arguments;
mod change;
mod explain;
mod export;
mod import;
mod inspect;
mod job_view;
mod migrate;
mod output;
mod pause;
mod selection;
mod serve;
mod store;
mod tables;

use std::process::ExitCode;
use std::{fmt, io};

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser};
use retry_queue::{Change, JobId};

use crate::arguments::{Arguments, Command, StoreCommand};
use crate::output::Output;
use crate::store::Store;

/// A failure with an exit status of its own.
#[derive(Debug)]
enum Refusal {
    Usage(String),
    NoSuchJob(JobId),
    Stall(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(text) | Self::Stall(text) => f.write_str(text),
            Self::NoSuchJob(id) => write!(f, "there is no job {id}"),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Arguments { db, json, wide, command } = Arguments::try_parse().unwrap_or_else(|error| {
        // clap would repeat a URL that was given without `--db`, password and all.
        let message = error.to_string();
        if error.use_stderr() && message.split('\'').any(may_hold_a_password) {
            eprintln!("error: a URL is not expected there; name the store with --db");
            std::process::exit(2);
        }
        error.exit()
    });
    let mut output = Output::new(json, wide);
    let result = match (command, db) {
        (Command::Explain { text, waits }, _) => {
            explain::explain(&text.join(" "), waits, &mut output)
        }
        (Command::Store(command), Some(db)) => run(*command, &Store(db), &mut output).await,
        (Command::Completions { shell }, _) => completions(shell, &mut output),
        (Command::Store(_), None) => {
            usage("name the store with --db PATH_OR_URL, or in the variable RETRYCTL_DB")
        }
    };
    let Err(error) = result.and_then(|()| output.flush()) else { return ExitCode::SUCCESS };
    // A closed pipe is not an error, as in `retryctl export | head`.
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
        Some(Refusal::Stall(_)) => 4,
    })
}

/// Joins the error's causes, and stops at the queue's own error. That message already names its
/// cause, and its source may quote a job's arguments.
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

fn completions(shell: clap_complete::Shell, output: &mut Output) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "retryctl", &mut script);
    let script = String::from_utf8(script)?;
    output.print(&serde_json::json!({ "script": script }), || script.replace('\t', "    "))
}

async fn run(command: StoreCommand, store: &Store, output: &mut Output) -> Result<()> {
    match command {
        StoreCommand::Stats { max_lag, max_runtime } => {
            inspect::stats(&store.read().await?, max_lag, max_runtime, output).await
        }
        StoreCommand::Keys { key, limit } => {
            inspect::keys(&store.read().await?, key.as_deref(), limit, output).await
        }
        StoreCommand::Errors { selection, limit } => {
            inspect::errors(&store.read().await?, &selection, limit, output).await
        }
        StoreCommand::List { selection, limit, before } => {
            inspect::list(&store.read().await?, &selection, limit, before, output).await
        }
        StoreCommand::Show { id } => inspect::show(&store.read().await?, id, output).await,
        StoreCommand::Relaunch(arguments) => change::relaunch(store, &arguments, output).await,
        StoreCommand::Cancel(jobs) => {
            change::change(store, &Change::Cancel, &jobs, None, output).await
        }
        StoreCommand::Purge(jobs) => {
            change::change(store, &Change::Purge, &jobs, None, output).await
        }
        StoreCommand::Pause(kind) => pause::set_paused(store, &kind, true, output).await,
        StoreCommand::Resume(kind) => pause::set_paused(store, &kind, false, output).await,
        StoreCommand::Serve { listen, read_only } => {
            serve::serve(store, &listen, read_only, output).await
        }
        StoreCommand::Export(selection) => {
            export::export(&store.read().await?, &selection, output).await
        }
        StoreCommand::Import(arguments) => import::import(store, &arguments, output).await,
        StoreCommand::Migrate { sql, force } => migrate::migrate(store, sql, force, output).await,
    }
}
