//! Which format a database holds, and what brings it to ours.

use crate::OpenOptions;
use crate::error::{Error, ErrorKind, Result};

/// What a database was found to hold.
#[derive(Clone, Copy)]
pub(super) enum Found {
    Nothing,
    ForeignTable,
    Queue {
        /// The oldest format whose programs can use the store: `retry_format.version`.
        oldest_reader: i64,
        /// The format of its tables. Format 1 has no such column.
        revision: Option<i64>,
    },
}

impl Found {
    /// Those of `migrations` that the database lacks. Migration n leads to format n, from 1.
    pub(super) fn missing(
        self,
        migrations: &'static [&str],
        options: &OpenOptions,
    ) -> Result<&'static [&'static str]> {
        let not_a_queue = |message| Err(Error::new(ErrorKind::NotAQueue, message));
        let known = migrations.len();
        let count = |format: i64| usize::try_from(format.max(1)).unwrap_or(usize::MAX);
        match self {
            Self::Nothing if options.create => Ok(migrations),
            Self::Nothing => not_a_queue("the database holds no queue"),
            Self::ForeignTable | Self::Queue { oldest_reader: ..=0, .. } => {
                not_a_queue("its table `retry_jobs` was not made by retry-queue")
            }
            Self::Queue { oldest_reader: format, .. } if count(format) > known => {
                let message = format!(
                    "the queue has format {format}, and this version of retry-queue reads up to \
                     format {known}: upgrade it"
                );
                Err(Error::new(ErrorKind::NewerFormat, message))
            }
            Self::Queue { revision, .. } => {
                Ok(migrations.get(count(revision.unwrap_or(1))..).unwrap_or_default())
            }
        }
    }

    /// Whether `open` is to run the missing migrations.
    pub(super) fn may_migrate(self, options: &OpenOptions) -> bool {
        options.upgrade || matches!(self, Self::Nothing)
    }
}

pub(super) fn needs_upgrade(why_not_now: &str) -> Error {
    let message = format!(
        "the queue has an older format, and {why_not_now}: have its owner run `retryctl migrate`"
    );
    Error::new(ErrorKind::NeedsUpgrade, message)
}
