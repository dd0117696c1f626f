//! Opens a connection. Nothing is written until the file is known to be one we may write.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use retry_core::retry;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::{OrStorageError, file_system, migrate, wal_reset};
use crate::error::{Error, ErrorKind, Result};
use crate::store::StoreOptions;
use crate::store::format::Outcome;

const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) const LOCK_POLL: Duration = Duration::from_millis(1);

// Retried, because switching to WAL fails at once on a locked file instead of calling the busy
// handler.
#[retry(deadline = "30s", backoff = "exp(2ms, max = 100ms, jitter = full)", on = [Contention])]
pub(super) fn connect(path: &Path, options: &StoreOptions) -> Result<(Connection, Outcome)> {
    check_path(path, options.create)?;
    file_system::check_is_local(path)?;
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, options.create);
    // With `./` before it, no relative path is taken for a `file:` URI.
    let mut connection =
        Connection::open_with_flags(Path::new(".").join(path), flags).or_storage_error()?;
    connection.busy_handler(Some(wait_for_lock)).or_storage_error()?;
    connection.set_prepared_statement_cache_capacity(128);
    // Plan without looking at parameters. Otherwise SQLite prepares a statement again at each use if it
    // compares a parameter with a column that a partial index tests, as `line = $1` does, or
    // if its `LIMIT` is a parameter.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).or_storage_error()?;

    let (_, steps) = migrate::inspect(&connection, options)?;
    if options.migration.only_script {
        return Ok((connection, migrate::script(&steps)));
    }
    set(&connection, "journal_mode", "wal")?;
    set(&connection, "synchronous", "2")?; // FULL
    set(&connection, "fullfsync", "1")?; // On macOS a plain fsync stops at the drive's cache.
    set(&connection, "journal_size_limit", "67108864")?;
    // Checkpoint rarely: a checkpoint writes each page once, however many commits have changed it.
    set(&connection, "wal_autocheckpoint", if wal_reset::is_affected() { "0" } else { "4000" })?;
    let outcome = if steps.is_empty() {
        Outcome::UpToDate
    } else {
        migrate::migrate(&mut connection, options)?
    };
    set(&connection, "temp_store", "2")?; // MEMORY, or each large batch would make a file.
    Ok((connection, outcome))
}

/// The busy handler. SQLite's own soon polls only every 100 ms, and would miss the gaps between
/// another process's transactions.
fn wait_for_lock(earlier_polls: i32) -> bool {
    thread_local!(static SINCE: Cell<Instant> = Cell::new(Instant::now()));
    if earlier_polls == 0 {
        SINCE.set(Instant::now());
    }
    std::thread::sleep(LOCK_POLL);
    SINCE.get().elapsed() < LOCK_TIMEOUT
}

/// Explains why a path cannot be opened. SQLite says only "unable to open database file", whatever
/// the reason.
fn check_path(path: &Path, create: bool) -> Result<()> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let problem = match path.metadata() {
        Ok(metadata) if metadata.is_dir() => "it is a directory".to_owned(),
        Ok(metadata) if !metadata.is_file() => "it is not a regular file".to_owned(),
        // SQLite would take a file of one byte for an empty database, and overwrite it.
        Ok(metadata) if metadata.len() == 1 => "the file is not a SQLite database".to_owned(),
        Ok(_) => return Ok(()),
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            return Err(Error::new(ErrorKind::NotAQueue, error.to_string()).caused_by(error));
        }
        Err(_) if !create => "there is no such file".to_owned(),
        Err(_) if is_unexpanded(path) => "its name has a variable that was not expanded".to_owned(),
        Err(_) if directory.is_none_or(Path::is_dir) => return Ok(()),
        Err(_) => "its directory does not exist".to_owned(),
    };
    Err(Error::new(ErrorKind::NotAQueue, problem))
}

/// Whether the file's name has a variable that a shell, a container's environment file or a
/// template did not expand: `$NAME`, `%NAME%` or `{{ name }}`.
fn is_unexpanded(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim().trim_matches(['"', '\'']);
    let starts_variable = |next: char| next.is_ascii_alphabetic() || "_{(".contains(next);
    name.split('$').skip(1).any(|rest| rest.starts_with(starts_variable))
        || name.starts_with('%') && name[1..].contains('%')
        || name.contains("{{")
}

/// SQLite ignores a pragma that it cannot honour, so each is read back.
fn set(connection: &Connection, pragma: &str, wanted: &str) -> Result<()> {
    use rusqlite::types::Value;

    connection.pragma_update(None, pragma, wanted).or_storage_error()?;
    let read = connection.pragma_query_value(None, pragma, |row| row.get(0));
    match read.or_storage_error()? {
        Value::Text(found) if found == wanted => Ok(()),
        Value::Integer(found) if found.to_string() == wanted => Ok(()),
        found => Err(Error::new(
            ErrorKind::Storage,
            format!("`PRAGMA {pragma} = {wanted}` had no effect: it is {found:?}"),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_connection_syncs_its_commits() {
        let directory = tempfile::tempdir().unwrap();
        for _ in 0..2 {
            let (connection, _) =
                connect(&directory.path().join("jobs.db"), &StoreOptions::default()).unwrap();
            let sql = "SELECT * FROM pragma_journal_mode, pragma_synchronous";
            let found = connection.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?)));
            assert_eq!(found, Ok(("wal".to_owned(), 2)));
        }
    }

    #[test]
    fn a_statement_is_not_prepared_again_for_each_parameter() {
        let directory = tempfile::tempdir().unwrap();
        let (connection, _) =
            connect(&directory.path().join("jobs.db"), &StoreOptions::default()).unwrap();
        let mut statement = connection.prepare("DELETE FROM retry_waiting WHERE line = ?").unwrap();
        for line in ["ready", "later", "key:a"] {
            statement.execute([line]).unwrap();
        }
        assert_eq!(statement.get_status(rusqlite::StatementStatus::RePrepare), 0);

        let mut statement = connection.prepare("SELECT job FROM retry_waiting LIMIT ?").unwrap();
        for limit in [1, 2, 3] {
            assert!(!statement.exists([limit]).unwrap());
        }
        assert_eq!(statement.get_status(rusqlite::StatementStatus::RePrepare), 0);
    }

    #[test]
    fn a_pragma_that_is_ignored_is_an_error() {
        let error = set(&Connection::open_in_memory().unwrap(), "journal_mode", "wal").unwrap_err();
        assert!(error.to_string().contains("had no effect"), "{error}");
    }
}
