use std::error::Error;
use std::io::Read;
use std::time::Duration;

use retry_core::Class::{
    Cancelled, Connect, Contention, Disconnected, Io, Timeout, Transient, Unavailable,
};
use retry_core::retry;
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteTypeInfo, SqliteValueRef};
use sqlx::{Connection, Executor, PgConnection, PgPool, Sqlite, SqliteConnection};
use tempfile::TempDir;
use test_postgres::Server;

use crate::servers::ClosedPort;
use crate::support::{assert_classes, classes_behind_transparent};

async fn session(server: &Server, sql: &'static str) -> PgConnection {
    let mut connection = PgConnection::connect(&server.url()).await.unwrap();
    connection.execute(sql).await.unwrap();
    connection
}

async fn error_of(server: &Server, sql: &'static str) -> sqlx::Error {
    session(server, "").await.execute(sql).await.unwrap_err()
}

/// Two connections to one SQLite file, neither of which waits for a lock.
async fn sqlite() -> (TempDir, SqliteConnection, SqliteConnection) {
    let directory = tempfile::tempdir().unwrap();
    let options = SqliteConnectOptions::new()
        .filename(directory.path().join("test.db"))
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .busy_timeout(Duration::ZERO);
    let mut first = SqliteConnection::connect_with(&options).await.unwrap();
    first.execute("CREATE TABLE t (n UNIQUE); INSERT INTO t VALUES (1)").await.unwrap();
    (directory, first, SqliteConnection::connect_with(&options).await.unwrap())
}

fn code(error: &sqlx::Error) -> String {
    error.as_database_error().unwrap().code().unwrap().into_owned()
}

#[tokio::test]
async fn a_refused_connection_is_connect() {
    let port = ClosedPort::new();
    assert_classes(PgConnection::connect(&port.url("postgres")).await.unwrap_err(), &[Connect, Io]);
}

#[tokio::test]
async fn a_pool_hides_a_refused_connection_in_a_timeout_that_is_still_connect() {
    let port = ClosedPort::new();
    let options = PgPoolOptions::new().acquire_timeout(Duration::from_millis(50));
    let error = options.connect(&port.url("postgres")).await.unwrap_err();
    assert!(matches!(error, sqlx::Error::PoolTimedOut) && error.source().is_none());
    assert_classes(error, &[Timeout, Connect]);
}

#[tokio::test]
async fn a_closed_pool_has_no_class() {
    let port = ClosedPort::new();
    let pool = PgPool::connect_lazy(&port.url("postgres")).unwrap();
    pool.close().await;
    assert_classes(pool.acquire().await.unwrap_err(), &[]);
}

#[tokio::test]
async fn a_serialization_failure_and_a_held_lock_are_contention() {
    let Some(server) = Server::start() else { return };
    server.psql("CREATE TABLE t AS SELECT 0 AS n");
    let mut connection = session(&server, "BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE t").await;
    server.psql("UPDATE t SET n = 1");

    let no_wait = error_of(&server, "BEGIN; LOCK t NOWAIT").await;
    assert_eq!(classes_behind_transparent(no_wait), Contention.into());

    let error = connection.execute("UPDATE t SET n = 2").await.unwrap_err();
    assert_eq!(code(&error), "40001");
    assert_classes(error, &[Contention]);
}

#[tokio::test]
async fn a_statement_timeout_and_a_cancel_differ_though_they_share_a_code() {
    let Some(server) = Server::start() else { return };
    let timeout = error_of(&server, "SET statement_timeout = 10; SELECT pg_sleep(600)").await;
    let cancel =
        error_of(&server, "SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(600)").await;
    assert_eq!(code(&timeout), code(&cancel));
    assert_classes(timeout, &[Timeout]);
    assert_classes(cancel, &[Cancelled]);
}

#[tokio::test]
async fn a_terminated_session_and_a_crashed_server_are_disconnected() {
    let Some(server) = Server::start() else { return };
    let terminated = error_of(&server, "SELECT pg_terminate_backend(pg_backend_pid())").await;
    assert_classes(terminated, &[Unavailable, Disconnected]);

    let mut connection = session(&server, "").await;
    server.stop();
    assert_classes(connection.execute("SELECT 1").await.unwrap_err(), &[Disconnected, Io]);
}

#[tokio::test]
async fn a_sqlstate_of_digits_is_not_read_as_a_sqlite_code() {
    let Some(server) = Server::start() else { return };
    // As a number, its low byte is SQLite's code for a locked table.
    let error = error_of(&server, "DO $$ BEGIN RAISE SQLSTATE '22022'; END $$").await;
    assert_eq!(code(&error), "22022");
    assert_classes(error, &[]);
}

#[tokio::test]
async fn a_transaction_on_a_pool_is_run_again_after_a_conflict() {
    #[retry(on = [Contention], attempt = attempt)]
    async fn increment(pool: &PgPool) -> sqlx::Result<u32> {
        let mut transaction = pool.begin_with("BEGIN ISOLATION LEVEL SERIALIZABLE").await?;
        let n: i32 = sqlx::query_scalar("TABLE t").fetch_one(&mut *transaction).await?;
        if attempt.number() == 1 {
            pool.execute("UPDATE t SET n = 10").await?;
        }
        sqlx::query("UPDATE t SET n = $1").bind(n + 1).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(attempt.number())
    }

    let Some(server) = Server::start() else { return };
    server.psql("CREATE TABLE t AS SELECT 0 AS n");
    let pool = PgPool::connect(&server.url()).await.unwrap();
    assert_eq!(tokio::spawn(async move { increment(&pool).await }).await.unwrap().unwrap(), 2);
    assert_eq!(server.psql("TABLE t"), "11");
}

#[tokio::test]
async fn a_locked_sqlite_file_is_contention() {
    let (_directory, mut holder, mut waiter) = sqlite().await;
    holder.execute("BEGIN IMMEDIATE").await.unwrap();
    assert_classes(waiter.execute("INSERT INTO t VALUES (2)").await.unwrap_err(), &[Contention]);
}

#[tokio::test]
async fn a_stale_sqlite_snapshot_is_contention() {
    let (_directory, mut writer, mut reader) = sqlite().await;
    reader.execute("BEGIN; SELECT n FROM t").await.unwrap();
    writer.execute("INSERT INTO t VALUES (2)").await.unwrap();

    let error = reader.execute("INSERT INTO t VALUES (3)").await.unwrap_err();
    assert_eq!(code(&error), "517");
    assert_classes(error, &[Contention]);
}

#[tokio::test]
async fn a_sqlite_interrupt_is_cancelled() {
    let (_directory, mut connection, _) = sqlite().await;
    connection.lock_handle().await.unwrap().set_progress_handler(1, || false);
    assert_classes(connection.execute("SELECT n FROM t").await.unwrap_err(), &[Cancelled]);
}

#[tokio::test]
async fn mistakes_that_a_retry_cannot_mend_have_no_class() {
    /// Fails with an io `UnexpectedEof`, which elsewhere means a lost connection.
    #[derive(Debug)]
    struct Header;
    impl sqlx::Type<Sqlite> for Header {
        fn type_info() -> SqliteTypeInfo {
            <[u8] as sqlx::Type<Sqlite>>::type_info()
        }
    }
    impl sqlx::Decode<'_, Sqlite> for Header {
        fn decode(value: SqliteValueRef<'_>) -> Result<Self, sqlx::error::BoxDynError> {
            <&[u8] as sqlx::Decode<Sqlite>>::decode(value)?.read_exact(&mut [0; 8])?;
            Ok(Self)
        }
    }

    let (_directory, mut connection, _) = sqlite().await;
    assert_classes(connection.execute("INSERT INTO t VALUES (1)").await.unwrap_err(), &[]);
    assert_classes(connection.execute("SELEKT").await.unwrap_err(), &[]);
    assert_classes(connection.fetch_one("SELECT 1 WHERE 0").await.err().unwrap(), &[]);
    let header = sqlx::query_scalar::<_, Header>("SELECT x'00'").fetch_one(&mut connection).await;
    assert_classes(header.unwrap_err(), &[]);
}

#[tokio::test]
async fn an_io_error_is_connect_only_if_nothing_but_connecting_can_meet_it() {
    let lookup = PgConnection::connect("postgres://no..name").await.unwrap_err();
    assert_classes(lookup, &[Connect, Io]);

    // Loopback cannot lose its route, so this one is built as sqlx builds it.
    let in_mid_query = std::io::Error::from(std::io::ErrorKind::HostUnreachable);
    assert_classes(sqlx::Error::from(in_mid_query), &[Transient, Io]);
}
