//! The ways in which a command opens its store, and looks up what it was given.

use std::ffi::OsString;

use anyhow::{Result, anyhow};
use retry_queue::__operator::{ids_of, inspect, kinds_of, unknown_kinds};
use retry_queue::{Error, ErrorKind, Filter, JobId, JobRecord, OpenOptions, Queue};

use crate::Refusal;
use crate::output::{Output, printable};
use crate::selection::Selection;

pub struct Store(pub OsString);

impl Store {
    pub async fn read(&self) -> Result<Queue, Error> {
        options().open(&self.0).await
    }

    /// Changes are recorded under the user's login name.
    pub async fn write(&self, create: bool) -> Result<Queue, Error> {
        let name = whoami::username().unwrap_or_else(|_| "retryctl".to_owned());
        Ok(options().create(create).open(&self.0).await?.acting_as(name))
    }

    pub async fn change(&self, is_dry_run: bool) -> Result<Queue, Error> {
        if is_dry_run { self.read().await } else { self.write(false).await }
    }
}

/// Only `migrate` upgrades a store.
pub fn options() -> OpenOptions {
    // Whoever exported the jobs may have raised the limit on their size.
    Queue::options().create(false).upgrade(false).max_json_bytes(usize::MAX)
}

/// With its secrets masked.
pub async fn find(queue: &Queue, id: JobId) -> Result<JobRecord> {
    inspect(queue, id).await.map_err(|error| match error.kind() {
        ErrorKind::NotFound(id) => anyhow!(Refusal::NoSuchJob(id)),
        _ => error.into(),
    })
}

/// The selection's filter, once each job that it names is known to exist.
pub async fn checked(queue: &Queue, selection: &Selection, output: &mut Output) -> Result<Filter> {
    for id in ids_of(&selection.0) {
        find(queue, *id).await?;
    }
    note_unknown_kinds(queue, kinds_of(&selection.0), output).await?;
    Ok(selection.0.clone())
}

pub async fn note_unknown_kinds(
    queue: &Queue,
    kinds: &[String],
    output: &mut Output,
) -> Result<()> {
    unknown_kinds(queue, kinds).await?.iter().try_for_each(|note| output.note(&printable(note)))
}
