use std::io;
use std::time::Duration;

use retry_core::Class::{Cancelled, Contention};
use retry_core::retry;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ffi};
use tempfile::TempDir;

use crate::support::{assert_classes, classes_behind_transparent};

/// Two connections to one file, neither of which waits for a lock.
fn open(journal_mode: &str) -> (TempDir, Connection, Connection) {
    let directory = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| {
        let connection = Connection::open(directory.path().join("test.db")).unwrap();
        connection.busy_timeout(Duration::ZERO).unwrap();
        connection
    });
    first.pragma_update(None, "journal_mode", journal_mode).unwrap();
    first.execute_batch("CREATE TABLE t (n UNIQUE); INSERT INTO t VALUES (1), (2)").unwrap();
    (directory, first, second)
}

fn insert(connection: &Connection, n: i32) -> rusqlite::Result<usize> {
    connection.execute("INSERT INTO t VALUES (?)", [n])
}

#[test]
fn a_locked_file_is_contention() {
    let (_directory, holder, waiter) = open("delete");
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_classes(insert(&waiter, 3).unwrap_err(), &[Contention]);
    assert_eq!(classes_behind_transparent(insert(&waiter, 3).unwrap_err()), Contention.into());
}

#[test]
fn a_stale_snapshot_is_contention() {
    let (_directory, writer, reader) = open("wal");
    reader.execute_batch("BEGIN").unwrap();
    reader.query_row("SELECT n FROM t", [], |_| Ok(())).unwrap();
    insert(&writer, 3).unwrap();

    let error = insert(&reader, 4).unwrap_err();
    assert_eq!(error.sqlite_error().unwrap().extended_code, ffi::SQLITE_BUSY_SNAPSHOT);
    assert_classes(error, &[Contention]);
}

#[test]
fn a_locked_table_is_contention() {
    let (_directory, connection, _) = open("delete");
    let drop_while_reading = |_: &rusqlite::Row<'_>| connection.execute("DROP TABLE t", []);
    let error = connection.query_row("SELECT n FROM t", [], drop_while_reading).unwrap_err();
    assert_eq!(error.sqlite_error_code(), Some(rusqlite::ErrorCode::DatabaseLocked));
    assert_classes(error, &[Contention]);
}

#[test]
fn an_interrupt_is_cancelled() {
    let (_directory, connection, _) = open("delete");
    let mut statement = connection.prepare("SELECT n FROM t").unwrap();
    let mut rows = statement.query([]).unwrap();
    rows.next().unwrap();
    connection.get_interrupt_handle().interrupt();
    assert_classes(rows.next().unwrap_err(), &[Cancelled]);
}

#[test]
fn mistakes_that_a_retry_cannot_mend_have_no_class() {
    let (_directory, connection, _) = open("delete");
    assert_classes(insert(&connection, 1).unwrap_err(), &[]);
    assert_classes(connection.execute("SELEKT", []).unwrap_err(), &[]);
    let no_rows = connection.query_row("SELECT 1 WHERE 0", [], |_| Ok(()));
    assert_classes(no_rows.unwrap_err(), &[]);
}

#[test]
fn a_value_that_ends_early_is_not_a_lost_connection() {
    #[derive(Debug)]
    struct Header;
    impl FromSql for Header {
        fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
            let read = io::Read::read_exact(&mut value.as_blob()?, &mut [0; 8]);
            read.map(|()| Self).map_err(|error| FromSqlError::Other(error.into()))
        }
    }

    let connection = Connection::open_in_memory().unwrap();
    let header = connection.query_row("SELECT x'00'", [], |row| row.get::<_, Header>(0));
    assert_classes(header.unwrap_err(), &[]);
}

#[test]
fn a_write_goes_through_once_the_lock_is_released() {
    #[retry(
        backoff = "none",
        on = [Contention],
        attempt = attempt,
        before_retry = |_| holder.execute_batch("COMMIT"),
    )]
    fn write(connection: &Connection, holder: &Connection) -> rusqlite::Result<u32> {
        insert(connection, 3)?;
        Ok(attempt.number())
    }

    let (_directory, holder, waiter) = open("delete");
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(write(&waiter, &holder), Ok(2));
}
