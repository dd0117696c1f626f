//! The SQLite store. One thread writes, and groups writes into shared commits. Another thread
//! reads.

mod connect;
mod connection_thread;
mod file_system;
mod identity;
mod migrate;
mod session;
mod transaction;
mod wal_reset;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rusqlite::ErrorCode;
use tokio::sync::watch;

use self::connection_thread::ConnectionThread;
use self::identity::Identity;
use self::session::Session;
use self::wal_reset::Checkpointer;
#[cfg(test)]
pub(crate) use self::{migrate::migrate, transaction::SqliteTransaction};
use super::format::Outcome;
use super::{Access, Operation, StoreOptions, Traits};
use crate::error::{Error, ErrorKind, Result};
use crate::time::{self, Clock, Micros};

pub(crate) const TRAITS: Traits =
    Traits { poll_interval: Duration::from_millis(100), has_one_writer: true };

pub(crate) const PUSH_STATEMENT: &str = include_str!("push-statement.sql");

pub(crate) struct Sqlite {
    // The reader is dropped first, so that the writer closes last and checkpoints the log into the
    // file.
    reader: Session,
    writer: Session,
    clock: Clock,
    arrivals: watch::Sender<()>,
}

impl Sqlite {
    pub(super) async fn open(path: PathBuf, options: &StoreOptions) -> Result<(Self, Outcome)> {
        let clock = options.clock.clone().unwrap_or_else(|| Arc::new(SystemTime::now));
        let arrivals = watch::Sender::new(());
        let start = |access| {
            let (path, options) = (path.clone(), options.clone());
            let (clock, arrivals) = (clock.clone(), arrivals.clone());
            Session::start(move || {
                let (connection, outcome) = connect::connect(&path, &options)?;
                let mut checkpointer = None;
                if access == Access::Write && wal_reset::is_affected() {
                    let (second, _) = connect::connect(&path, &options)?;
                    checkpointer = Some(Checkpointer::new(&connection, second, &path)?);
                }
                let identity = Identity::of(&path);
                Ok((
                    ConnectionThread {
                        checkpointer,
                        connection,
                        identity,
                        access,
                        clock,
                        arrivals,
                    },
                    outcome,
                ))
            })
        };
        let (writer, outcome) = start(Access::Write).await?;
        let (reader, _) = start(Access::Read).await?;
        Ok((Self { reader, writer, clock, arrivals }, outcome))
    }

    pub(super) async fn run<O: Operation>(&self, operation: Arc<O>) -> Result<O::Output> {
        match O::ACCESS {
            Access::Read => self.reader.run(operation).await,
            Access::Write | Access::ConfirmedWrite | Access::Renewal => {
                self.writer.run(operation).await
            }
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
