//! Avoids the WAL-reset bug of SQLite before 3.51.3. Another crate in the build can force such a
//! version.
//!
//! The bug needs a checkpoint that starts while another connection commits. So on such a version
//! the queue turns automatic checkpoints off, and the writer checkpoints through a second
//! connection while it holds the write lock.

use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::OrStorageError;
use crate::error::Result;

/// The log is truncated to this size when it restarts, so a longer log is due for a checkpoint.
const LOG_LIMIT: u64 = 8 << 20;

pub(super) fn is_affected() -> bool {
    rusqlite::version_number() < 3_051_003
}

pub(super) struct Checkpointer {
    connection: Connection,
    log: PathBuf,
}

impl Checkpointer {
    /// `connection` is a second one to the file that `writer` has open.
    pub(super) fn new(writer: &Connection, connection: Connection, path: &Path) -> Result<Self> {
        let settings =
            format!("PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {LOG_LIMIT}");
        writer.execute_batch(&settings).or_storage_error()?;
        let mut log = path.canonicalize().unwrap_or_else(|_| path.to_owned()).into_os_string();
        log.push("-wal");
        Ok(Self { connection, log: log.into() })
    }

    /// Checkpoints if the log is long. A checkpoint that fails is tried again after the next
    /// commit.
    pub(super) fn after_commit(&self, writer: &Connection) {
        let is_due = self.log.metadata().is_ok_and(|log| log.len() > LOG_LIMIT);
        // A `FULL` checkpoint would take the lock itself, but goes on without it if it is busy.
        if is_due && writer.execute_batch("BEGIN IMMEDIATE").is_ok() {
            let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
            let _ = writer.execute_batch("ROLLBACK");
        }
    }
}

#[cfg(test)]
#[test]
fn the_log_is_folded_into_the_file_only_under_the_write_lock() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("jobs.db");
    let connect = || Connection::open(&path).unwrap();
    let (writer, rival, size) = (connect(), connect(), || path.metadata().unwrap().len());
    writer.execute_batch("PRAGMA journal_mode = wal; PRAGMA busy_timeout = 0").unwrap();
    let checkpointer = Checkpointer::new(&writer, connect(), &path).unwrap();
    writer.execute_batch("CREATE TABLE large AS SELECT zeroblob(10000000)").unwrap();

    rival.execute_batch("BEGIN IMMEDIATE").unwrap();
    checkpointer.after_commit(&writer);
    assert!(size() < 100_000);
    rival.execute_batch("COMMIT").unwrap();
    checkpointer.after_commit(&writer);
    assert!(size() > 10_000_000);
    writer.execute_batch("CREATE TABLE small (x)").unwrap();
    assert_eq!(checkpointer.log.metadata().unwrap().len(), LOG_LIMIT);
}
