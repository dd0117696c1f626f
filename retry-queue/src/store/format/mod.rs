//! Finds out which format a database has, and lists the migrations that bring it to format 3.

use std::fmt;

use super::StoreOptions;
use super::options::Migration;
use super::sql::Dialect;
use crate::error::{Error, ErrorKind, Result};

const FORMAT: i64 = 3;

/// What a database was found to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    Nothing,
    ForeignTable,
    Queue {
        /// The oldest format whose programs can use the store.
        version: i64,
        /// The format of its tables. Format 1 has no such column.
        revision: Option<i64>,
    },
}

/// One script of a migration, and what it does in the words of a progress report.
pub(super) type Step = (&'static str, &'static str);

/// What `open` did about the format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing.
    UpToDate,
    /// It made the tables.
    Created,
    /// It migrated them from an older format.
    Upgraded,
    /// It changed nothing, and returned the migration as a script.
    Script(String),
}

impl Migration {
    pub(super) fn report(&self, step: &str) {
        match &self.progress {
            Some(progress) => progress(step),
            None => tracing::info!(step, "upgrading the queue's store"),
        }
    }

    /// An upgrade stops old programs, so it is refused while one of them is running jobs.
    pub(super) fn check_leases(&self, live: i64) -> Result<()> {
        if live == 0 || self.force {
            return Ok(());
        }
        Err(needs_upgrade(format_args!(
            "an older worker has {live} running: stop it and wait for its lease to end, or run \
             `retryctl migrate --force`"
        )))
    }
}

impl Found {
    /// The scripts that the database needs. Fails if the database must not be changed.
    pub(super) fn steps(self, dialect: Dialect, options: &StoreOptions) -> Result<Vec<Step>> {
        let not_a_queue = |message| Err(Error::new(ErrorKind::NotAQueue, message));
        let may_create = options.create || options.migration.creates_tables;
        let may_upgrade = options.upgrade.unwrap_or(dialect == Dialect::Sqlite);
        match self {
            Self::Nothing if may_create => Ok(creation(dialect)),
            Self::Nothing => not_a_queue("the database holds no queue"),
            Self::ForeignTable | Self::Queue { version: ..=0, .. } => {
                not_a_queue("its table `retry_jobs` was not made by retry-queue")
            }
            Self::Queue { version: FORMAT, .. } => Ok(Vec::new()),
            Self::Queue { version, .. } if version > FORMAT => {
                let message = format!(
                    "the queue has format {version}, and this version of retry-queue reads up to \
                     format {FORMAT}: upgrade it"
                );
                Err(Error::new(ErrorKind::NewerFormat, message))
            }
            Self::Queue { revision, .. } if may_upgrade => {
                Ok(upgrade(dialect).split_off(usize::from(revision.is_some())))
            }
            Self::Queue { .. } => {
                Err(needs_upgrade("stop its older programs, and run `retryctl migrate`"))
            }
        }
    }

    /// The outcome of running [`Self::steps`].
    pub(super) fn outcome(self) -> Outcome {
        match self {
            Self::Queue { version: FORMAT, .. } => Outcome::UpToDate,
            Self::Queue { .. } => Outcome::Upgraded,
            Self::Nothing | Self::ForeignTable => Outcome::Created,
        }
    }
}

/// The scripts of one database, by their files' names.
macro_rules! scripts {
    ($dialect:expr, $($step:literal: $file:literal),*) => {
        match $dialect {
            Dialect::Sqlite => vec![$(($step, include_str!(concat!("sqlite/", $file)))),*],
            Dialect::Postgres => vec![$(($step, include_str!(concat!("postgres/", $file)))),*],
        }
    };
}

fn creation(dialect: Dialect) -> Vec<Step> {
    scripts!(dialect,
        "Creating the tables": "create.sql",
        "Creating the table of jobs": "create-jobs.sql",
        "Creating the indexes": "create-rest.sql"
    )
}

/// The migration from format 1. A store of format 2 skips the first step.
fn upgrade(dialect: Dialect) -> Vec<Step> {
    let mut steps = scripts!(dialect,
        "Adding the columns of format 2": "format-1-to-2.sql",
        "Setting the old layout aside": "format-2-set-aside.sql",
        "Converting the jobs": "format-2-convert-jobs.sql",
        "Creating the indexes": "create-rest.sql",
        "Lining up the unfinished jobs": "format-2-finish.sql"
    );
    // SQLite would rewrite its table for each column that is dropped, so it copies to a new one.
    if dialect == Dialect::Sqlite {
        steps.insert(2, creation(dialect)[1]);
    }
    steps
}

/// Joins the steps into one script, for `retryctl migrate --sql`.
pub(super) fn script(before: &str, steps: &[Step], after: &str) -> Outcome {
    if steps.is_empty() {
        return Outcome::UpToDate;
    }
    let scripts: Vec<&str> = steps.iter().map(|(_, script)| *script).collect();
    Outcome::Script(format!("{before}\n\n{}\n{after}\n", scripts.join("\n")))
}

pub(super) fn needs_upgrade(advice: impl fmt::Display) -> Error {
    Error::new(ErrorKind::NeedsUpgrade, format!("the queue has an older format: {advice}"))
}
