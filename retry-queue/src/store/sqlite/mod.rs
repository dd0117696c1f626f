//! The SQLite store: one thread writes and shares its commits, and another reads.

mod connect;
mod id_set;
mod identity;
mod server;
mod session;
mod transaction;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rusqlite::ErrorCode;
use tokio::sync::watch;

use self::identity::Identity;
use self::server::Server;
use self::session::Session;
#[cfg(test)]
pub(crate) use self::{connect::MIGRATIONS, transaction::SqliteTransaction};
use super::{Access, Operation, Traits};
use crate::OpenOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::time::{self, Clock, Micros};

pub(crate) const TRAITS: Traits =
    Traits { poll_interval: Duration::from_millis(100), has_one_writer: true };

pub(super) const PUSH: &str = "\
    INSERT INTO retry_jobs (kind, key, tags, args, actions, created_at, state_time) \
    SELECT job ->> 'kind', job ->> 'key', job ->> 'tags', job ->> 'args', job ->> 'actions', \
        job ->> 'now', (job ->> 'now') + (job ->> 'delay') \
    FROM (SELECT ? AS job) RETURNING id";

/// If the value is held, this asks for the holder's id, and so changes nothing and returns that.
pub(super) const PUSH_UNIQUE: &str = "\
    INSERT INTO retry_jobs (id, kind, key, tags, args, actions, unique_value, created_at, state_time) \
    SELECT ( \
            SELECT id FROM retry_unique AS taken JOIN retry_jobs ON id = taken.job \
            WHERE taken.kind = pushed ->> 'kind' AND value = pushed ->> 'unique_value' \
                AND state IN ('queued', 'running', 'retrying') \
                AND coalesce(progress, '') NOT LIKE '%\"undecodable\":true%'), \
        pushed ->> 'kind', pushed ->> 'key', pushed ->> 'tags', pushed ->> 'args', pushed ->> 'actions', \
        pushed ->> 'unique_value', pushed ->> 'now', (pushed ->> 'now') + (pushed ->> 'delay') \
    FROM (SELECT ? AS pushed) WHERE TRUE \
    ON CONFLICT (id) DO UPDATE SET tries = tries RETURNING id";

pub(crate) struct Sqlite {
    // Dropped first, so that the writer is the one to fold the log into the file.
    reader: Session,
    writer: Session,
    clock: Clock,
    arrivals: watch::Sender<()>,
}

impl Sqlite {
    /// Also returns the migrations that it was told to leave undone.
    pub(super) async fn open(
        path: PathBuf,
        options: &OpenOptions,
    ) -> Result<(Self, &'static [&'static str])> {
        let clock = options.clock.clone().unwrap_or_else(|| Arc::new(SystemTime::now));
        let arrivals = watch::Sender::new(());
        let start = |access| {
            let (path, options) = (path.clone(), options.clone());
            let (clock, arrivals) = (clock.clone(), arrivals.clone());
            Session::start(move || {
                let (connection, missing) = connect::connect(&path, &options)?;
                let identity = Identity::of(&path);
                Ok((Server { connection, identity, access, clock, arrivals }, missing))
            })
        };
        let (writer, missing) = start(Access::Write).await?;
        let (reader, _) = start(Access::Read).await?;
        Ok((Self { reader, writer, clock, arrivals }, missing))
    }

    pub(super) async fn run<O: Operation>(&self, operation: Arc<O>) -> Result<O::Output> {
        match O::ACCESS {
            Access::Read => self.reader.run(operation).await,
            Access::Write | Access::Renewal => self.writer.run(operation).await,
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
