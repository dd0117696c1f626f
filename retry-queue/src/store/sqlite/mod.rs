//! The SQLite store: one thread writes and shares its commits, and another reads.

mod connect;
mod session;
mod transaction;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use rusqlite::ErrorCode;
use tokio::sync::watch;

use self::session::Session;
use super::{Access, Operation};
use crate::OpenOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::time::{self, Clock, Micros};

pub(super) const PUSH: &str = "\
    INSERT INTO retry_jobs (kind, key, tags, args, created_at, state_time) \
    SELECT job ->> 'kind', job ->> 'key', job ->> 'tags', job ->> 'args', job ->> 'now', \
        (job ->> 'now') + (job ->> 'delay') \
    FROM (SELECT ? AS job) RETURNING id";

pub(crate) struct Sqlite {
    // Dropped first, so that the writer is the one to fold the log into the file.
    reader: Session,
    writer: Session,
    clock: Clock,
    arrivals: watch::Sender<()>,
}

impl Sqlite {
    pub(super) async fn open(path: PathBuf, options: &OpenOptions) -> Result<Self> {
        let clock = options.clock.clone().unwrap_or_else(|| Arc::new(SystemTime::now));
        let arrivals = watch::Sender::new(());
        let start = |access| {
            let (path, create) = (path.clone(), options.create);
            let connect = move || connect::connect(&path, create);
            Session::start(access, connect, clock.clone(), arrivals.clone())
        };
        let writer = start(Access::Write).await?;
        let reader = start(Access::Read).await?;
        Ok(Self { reader, writer, clock, arrivals })
    }

    pub(super) async fn run<O: Operation>(&self, operation: Arc<O>) -> Result<O::Output> {
        match O::ACCESS {
            Access::Read => self.reader.run(operation).await,
            Access::Write => self.writer.run(operation).await,
        }
    }

    pub(super) fn arrivals(&self) -> watch::Receiver<()> {
        self.arrivals.subscribe()
    }

    pub(super) fn now(&self) -> Micros {
        time::from_system((self.clock)())
    }
}

/// Not a `From`, which would put rusqlite in the public interface.
trait OrStorageError<T> {
    fn or_storage_error(self) -> Result<T>;
}

impl<T> OrStorageError<T> for rusqlite::Result<T> {
    fn or_storage_error(self) -> Result<T> {
        self.map_err(|error| {
            let (kind, message) = match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                    (ErrorKind::Storage, "another connection holds the database's lock".to_owned())
                }
                Some(ErrorCode::NotADatabase) => {
                    (ErrorKind::NotAQueue, "the file is not a SQLite database".to_owned())
                }
                Some(ErrorCode::SystemIoFailure) => (
                    ErrorKind::Storage,
                    format!("{error}: the disk may be full, over a quota, or failing"),
                ),
                _ => (ErrorKind::Storage, error.to_string()),
            };
            Error::new(kind, message).caused_by(error)
        })
    }
}
